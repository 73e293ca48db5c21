"""What a result shows unasked: its heading, its main tables, and what to keep in mind."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.report.excerpts import ESTIMAND, ESTIMATOR, MEASURE, Excerpt
from jaxsemi.report.labels import grid_labels, printable
from jaxsemi.report.measures import (
    by_stem,
    entry,
    is_curve,
    main_measures,
    own_summaries,
    plain_names,
    stem,
)
from jaxsemi.report.published import beside_published
from jaxsemi.report.tables import FigureTable, arranged, excerpt_for, pivot, worst_cases
from jaxsemi.results.findings import Findings
from jaxsemi.results.messages import Message, pattern_of
from jaxsemi.results.presentation import TableLayout
from jaxsemi.results.summary import Row

MOST_TABLES, MOST_ROWS, MOST_MESSAGES = 3, 100, 6
SCREEN, LONGEST_MESSAGE = 40, 300
"""In lines, and in characters."""
_ASKED_FOR = ("worst_risk", "d_risk", "risk_ratio", "size_adjusted_power")
"""Measures that only a setting of the study brings."""


def heading(result: Findings) -> str:
    """For example `paper: 1,000 replications in each of 4 cells`."""
    counts = {int(row.value) + row.replications for row in result.rows if row.measure == "failures"}
    amount = " to ".join(f"{count:,}" for count in sorted({min(counts or [0]), max(counts or [0])}))
    cells = len({row.cell for row in result.rows})
    where = f" in each of {cells:,} cells" if cells > 1 else ""
    noun = "replication" if amount == "1" else "replications"
    return f"{printable(result.outline.name)}: {amount} {noun}{where}"


def note(result: Findings) -> str:
    return printable(" ".join(result.outline.report.note.split()))


def curves(result: Findings) -> list[str]:
    """The measures that are given at every point of a curve."""
    groups = by_stem(result)
    return [name for name in groups if is_curve(_entries(groups[name]))]


def tables(result: Findings, rows: Sequence[Row], together: bool = False) -> list[FigureTable]:
    """A table for each measure of these rows, or one for them all. With no grid, always one."""
    worst = [row for row in rows if row.measure == "worst_risk"]
    groups: dict[str, list[Row]] = {}
    has_grid = bool(result.outline.grid)
    for row in rows:
        if row.measure != "worst_risk":
            # A derivative's brackets hold a path, so it shares no rows with an estimand's measures.
            is_apart = (has_grid and not together) or stem(row.measure) == "d_risk"
            groups.setdefault(stem(row.measure) if is_apart else "", []).append(row)
    found = [_table(result, group) for group in groups.values()]
    return found + ([worst_cases(result, worst)] if worst else [])


def glance(result: Findings) -> tuple[str, list[FigureTable], list[str]]:
    """For a terminal or a notebook: a heading, the tables, and the sentences to go below them."""
    title, settings = heading(result), result.outline.report
    found: list[FigureTable] = []
    rows = []
    for layout in () if settings.tables else settings.table.values():
        with suppress(InputError):  # Writing the report says what is wrong with it.
            excerpt = excerpt_for(result, layout)
            found.append(arranged(excerpt, layout))
            rows += [item.row for item in excerpt.items]
    if not found:
        title += ", ± one Monte Carlo standard error"
        rows, found = _usual_tables(result)
    sentences = [*remarks(result), *messages(result)]
    sentences += [*_others(result, {row.measure for row in rows}), note(result)]
    return title, found + beside_published(result), list(filter(None, sentences))


def _usual_tables(result: Findings) -> tuple[list[Row], list[FigureTable]]:
    """The measures in `report.tables`; by default the main ones, as far as they fit on a screen."""
    groups, drawn, outline = by_stem(result), curves(result), result.outline
    known = {*groups, *(row.measure for family in groups.values() for row in family)}
    named = [name for name in outline.report.tables if name in known]
    chosen, main = {}, main_measures(result)
    has_total = any(row.measure == name for name in main[:1] for row in groups[name])
    slopes = ["d_risk"] if "d_risk" in groups else []
    for name in [*named, *slopes] if named else main:
        exact = [row for row in groups[stem(name)] if row.measure == name]
        is_brief = name in drawn or (exact and (named or (outline.grid and has_total)))
        parts = [row for row in groups[stem(name)] if has_total or entry(row.measure)]
        if family := exact if is_brief else parts or exact:
            chosen[name] = family
    lines = max(map(len, chosen.values()), default=0)
    together = not named and len(chosen) > MOST_TABLES and lines <= SCREEN
    if not named and not together and outline.grid:
        count = min(MOST_TABLES, max(SCREEN * len(outline.estimators) // max(lines, 1), 1))
        asked = {*_ASKED_FOR, *own_summaries(result)}
        chosen = {x: chosen[x] for n, x in enumerate(chosen) if n < count or x in asked}
    rows = [row for family in chosen.values() for row in family]
    found = tables(result, rows, together)
    return rows, found if named else list(map(_shortened, found))


def _shortened(table: FigureTable) -> FigureTable:
    hidden = len(table.rows[MOST_ROWS:])
    notes = [f"{hidden:,} more rows are not shown."] if hidden else []
    return replace(table, rows=table.rows[:MOST_ROWS], notes=notes)


def _others(result: Findings, shown: set[str]) -> list[str]:
    groups, drawn, stems = by_stem(result), curves(result), set(map(stem, shown))
    left = [name for name, rows in groups.items() if any(x.measure not in shown for x in rows)]
    along = [name for name in left if name in drawn]
    rest = [f"{x}[…]" if x in stems else x for x in left if x not in (*drawn, "failures")]
    found = []
    if along:
        count = len(_entries(groups[along[0]]))
        found.append(f"The estimand is a curve of {count:,} points, each with {', '.join(along)}.")
    if rest:
        found.append(f"The summary also has {', '.join(rest)}.")
    where = " See the report, or ask `table` or `plot` for any of them."
    return [printable(" ".join(found) + where)] if found else []


def remarks(result: Findings) -> list[str]:
    """What a reader must know before trusting the figures: failures, caveats, gaps."""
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


def _table(result: Findings, rows: list[Row]) -> FigureTable:
    names = list(dict.fromkeys(row.measure for row in rows))
    excerpt = Excerpt.of(result, TableLayout(), names, plain_names(result), rows)
    if not result.outline.grid:
        side = [MEASURE, ESTIMAND] if _entries(rows) else [MEASURE]
        table = pivot(excerpt, side, [ESTIMATOR])
    else:
        side = [factor for factor in excerpt.levels if factor not in (ESTIMATOR, MEASURE)]
        side = side if _entries(rows) else side[:-1]
        if MEASURE in excerpt.varying:
            return pivot(excerpt, [*side, ESTIMATOR], [MEASURE])
        table = pivot(excerpt, side, [ESTIMATOR])
    if stem(names[0]) == "d_risk":
        headers = ["by" if header == ESTIMAND else header for header in table.headers]
        return replace(table, headers=headers)
    return table


def _entries(rows: Iterable[Row]) -> list[str]:
    return list(filter(None, dict.fromkeys(entry(row.measure) for row in rows)))


def _where(labels: dict[str, list[str]], cell: int) -> str:
    point = ", ".join(f"{path} = {column[cell]}" for path, column in labels.items())
    return f" where {point}" if point else ""


def _unknown_measures(result: Findings) -> list[str]:
    settings = result.outline.report
    known = dict.fromkeys(name for row in result.rows for name in (stem(row.measure), row.measure))
    drawn = ([names] if isinstance(names, str) else names for names in settings.measures)
    named = dict.fromkeys([*settings.tables, *(name for names in drawn for name in names)])
    return [f"report: {unknown('measure', name, known)}" for name in named if name not in known]
