"""What a reader must know before trusting the figures: failures, caveats, errors and warnings."""

from collections.abc import Collection

from jaxsemi.core.errors import unknown
from jaxsemi.report.labels import cell_label, grid_labels, printable
from jaxsemi.report.measures import stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.messages import Message, pattern_of
from jaxsemi.results.summary import Row

MOST_MESSAGES, LONGEST_MESSAGE = 6, 300


def remarks(result: Findings) -> list[str]:
    """The whole study's failures and caveats, what it has yet to run, and unknown measures."""
    outline, found = result.outline, cautions(result, result.outline.arms())
    done = {(row.cell, row.estimator) for row in result.rows}
    if missing := len(outline.arms()) - len(done):
        found.append(f"{missing:,} pairs of a cell and an estimator have no replications yet.")
    return found + [printable(remark) for remark in _unknown_measures(result)]


def cautions(result: Findings, arms: Collection[tuple[int, str]]) -> list[str]:
    """The failures and caveats of some cells and estimators."""
    arms, labels = set(arms), grid_labels(result.outline)
    failing: dict[str, list[Row]] = {}
    for row in result.rows:
        if row.measure == "failures" and row.value and (row.cell, row.estimator) in arms:
            failing.setdefault(row.estimator, []).append(row)
    found = [_about_failures(rows, labels) for rows in failing.values()]
    affected: dict[str, list[int]] = {}
    shown = {cell for cell, _ in arms}
    for cell, reasons in result.caveats.items():
        for reason in reasons if cell in shown else ():
            affected.setdefault(reason, []).append(cell)
    for reason, cells in affected.items():
        more = f" and {len(cells) - 3} more" if len(cells) > 3 else ""
        places = ";".join(_where(labels, cell) for cell in cells[:3]) + more
        found.append(f"Caution{'' if len(cells) == len(shown) else places}: {reason}")
    return list(map(printable, found))


def _about_failures(rows: list[Row], labels: dict[str, list[str]]) -> str:
    """One estimator's, by the cell where it fared worst."""
    worst = max(rows, key=lambda row: row.value / (row.value + row.replications))
    more = len(rows) - 1
    others = f", and no more often in {more:,} other cell{'s' if more > 1 else ''}" if more else ""
    return (
        f"{worst.estimator} failed in {worst.value:,.0f} of {worst.value + worst.replications:,.0f}"
        f" replications{_where(labels, worst.cell)}{others}; its figures leave those out."
    )


def messages(result: Findings, most: int = MOST_MESSAGES) -> list[str]:
    """The errors and then the warnings of plain-Python code, the most frequent first."""
    groups: dict[tuple[str, str, str], list[Message]] = {}
    for message in result.message_rows:
        key = message.kind, message.estimator, pattern_of(message.text)
        groups.setdefault(key, []).append(message)
    counts = {key: sum(message.count for message in group) for key, group in groups.items()}
    order = sorted(groups, key=lambda key: (key[0], -counts[key]))
    labels, found = grid_labels(result.outline), []
    for key in order[:most]:
        (kind, estimator, _), first, count = key, groups[key][0], counts[key]
        times = "once, in" if count == 1 else f"{count:,} times, first in"
        place = f"replication {first.replication}{_where(labels, first.cell)}"
        brief = " ".join(first.text.split())
        brief = brief if len(brief) <= LONGEST_MESSAGE else brief[: LONGEST_MESSAGE - 1] + "…"
        found.append(printable(f"{kind.capitalize()} from {estimator} ({times} {place}): {brief}"))
    if rest := order[most:]:
        total = sum(counts[key] for key in rest)
        found.append(f"`result.messages` has {len(rest):,} more, given {total:,} times in all.")
    return found


def _where(labels: dict[str, list[str]], cell: int) -> str:
    return f" where {cell_label(labels, cell)}" if labels else ""


def _unknown_measures(result: Findings) -> list[str]:
    settings = result.outline.report
    known = dict.fromkeys(name for row in result.rows for name in (stem(row.measure), row.measure))
    drawn = ([names] if isinstance(names, str) else names for names in settings.measures)
    named = dict.fromkeys([*settings.tables, *(name for names in drawn for name in names)])
    return [f"report: {unknown('measure', name, known)}" for name in named if name not in known]
