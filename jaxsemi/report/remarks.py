"""What a reader must know before trusting the figures: failures, caveats, errors and warnings."""

from collections.abc import Callable, Collection

from jaxsemi.core.errors import unknown
from jaxsemi.report.excerpts import ESTIMATOR, factor_of
from jaxsemi.report.labels import grid_labels, printable
from jaxsemi.report.measures import COUNTS, counted_among, stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.messages import Message, pattern_of
from jaxsemi.results.summary import Row

MOST_MESSAGES, LONGEST_MESSAGE = 6, 300
Setting = Callable[[str, str], str]
"""Writes a factor's level, as in `n = 10`."""


def _plain(factor: str, level: str) -> str:
    return level if factor == ESTIMATOR else f"{factor} = {level}"


def remarks(result: Findings) -> list[str]:
    """The whole study's failures and caveats, what it has yet to run, and unknown measures."""
    outline, found = result.outline, cautions(result, result.outline.arms())
    has_errors = any(message.kind == "error" for message in result.message_rows)
    if not has_errors and any(row.measure == "failures" and row.value for row in result.rows):
        found.append(
            "A replication fails if its estimate is not finite, as NaN in the data makes it, or "
            "has not converged. `result.failures()` lists them, for `study.replay`."
        )
    done = {(row.cell, row.estimator) for row in result.rows}
    if missing := len(outline.arms()) - len(done):
        found.append(f"{missing:,} pairs of a cell and an estimator have no replications yet.")
    return found + [printable(remark) for remark in _unknown_measures(result)]


def cautions(
    result: Findings, arms: Collection[tuple[int, str]], setting: Setting = _plain
) -> list[str]:
    """The failures, missing intervals and caveats of some cells and estimators."""
    arms, labels = set(arms), grid_labels(result.outline)
    lacking: dict[tuple[str, str], list[Row]] = {}
    for row in result.rows:
        if stem(row.measure) in COUNTS and row.value and (row.cell, row.estimator) in arms:
            lacking.setdefault((row.estimator, stem(row.measure)), []).append(row)
    found = [_about_count(rows, labels, setting) for rows in lacking.values()]
    affected: dict[str, list[int]] = {}
    shown = {cell for cell, _ in arms}
    for cell, reasons in result.caveats.items():
        for reason in reasons if cell in shown else ():
            for name in result.outline.estimators:
                reason = reason.replace(f" of {name!r} ", f" of {setting(ESTIMATOR, name)} ")
            affected.setdefault(reason, []).append(cell)
    for reason, cells in affected.items():
        more = f" and {len(cells) - 3} more" if len(cells) > 3 else ""
        places = ";".join(_where(labels, cell, setting) for cell in cells[:3]) + more
        found.append(f"Caution{'' if len(cells) == len(shown) else places}: {reason}")
    return list(map(printable, found))


def _about_count(rows: list[Row], labels: dict[str, list[str]], setting: Setting) -> str:
    """One estimator's failures or missing intervals, by the cell where it fared worst."""
    worst = max(rows, key=lambda row: row.value / counted_among(row))
    more = len({row.cell for row in rows}) - 1
    others = f", and at most as often in {more:,} other cell{'s' * (more > 1)}" if more else ""
    event, among, figures = "failed", "replications", "figures"
    if worst.measure != "failures":
        event, among = "gave no interval", "replications that it completed"
        figures = "coverage and other figures of intervals"
    return (
        f"{setting(ESTIMATOR, worst.estimator)} {event} in {worst.value:,.0f} of "
        f"{counted_among(worst):,.0f} {among}{_where(labels, worst.cell, setting)}{others}; "
        f"its {figures} leave those out."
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


def _where(labels: dict[str, list[str]], cell: int, setting: Setting = _plain) -> str:
    places = (setting(factor_of(path), column[cell]) for path, column in labels.items())
    return f" where {', '.join(places)}" if labels else ""


def _unknown_measures(result: Findings) -> list[str]:
    settings = result.outline.report
    known = dict.fromkeys(name for row in result.rows for name in (stem(row.measure), row.measure))
    drawn = ([names] if isinstance(names, str) else names for names in settings.measures)
    named = dict.fromkeys([*settings.tables, *(name for names in drawn for name in names)])
    return [f"report: {unknown('measure', name, known)}" for name in named if name not in known]
