"""What a result shows unasked: its heading, its main tables, and what to keep in mind."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from jaxsemi.core.errors import InputError
from jaxsemi.report.excerpts import ESTIMAND, ESTIMATOR, MEASURE, Excerpt
from jaxsemi.report.labels import printable
from jaxsemi.report.measures import (
    by_stem,
    curve_measures,
    entries_in,
    entry,
    main_measures,
    plain_names,
    stem,
    user_summaries,
)
from jaxsemi.report.published import beside_published
from jaxsemi.report.remarks import messages, remarks
from jaxsemi.report.tables import FigureTable, arranged, pivot, table_excerpt, worst_cases
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import TableLayout
from jaxsemi.results.summary import Row

MOST_TABLES, MOST_ROWS, SCREEN_LINES = 3, 100, 40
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
            excerpt = table_excerpt(result, layout)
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
    groups, drawn, outline = by_stem(result), curve_measures(result), result.outline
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
    together = not named and len(chosen) > MOST_TABLES and lines <= SCREEN_LINES
    if not named and not together and outline.grid:
        count = min(MOST_TABLES, max(SCREEN_LINES * len(outline.estimators) // max(lines, 1), 1))
        asked = {*_ASKED_FOR, *user_summaries(result)}
        chosen = {x: chosen[x] for n, x in enumerate(chosen) if n < count or x in asked}
    rows = [row for family in chosen.values() for row in family]
    found = tables(result, rows, together)
    return rows, found if named else list(map(_shortened, found))


def _shortened(table: FigureTable) -> FigureTable:
    hidden = len(table.rows[MOST_ROWS:])
    notes = [f"{hidden:,} more rows are not shown."] if hidden else []
    return replace(table, rows=table.rows[:MOST_ROWS], notes=notes)


def _others(result: Findings, shown: set[str]) -> list[str]:
    groups, drawn, stems = by_stem(result), curve_measures(result), set(map(stem, shown))
    left = [name for name, rows in groups.items() if any(x.measure not in shown for x in rows)]
    along = [name for name in left if name in drawn]
    rest = [f"{x}[…]" if x in stems else x for x in left if x not in (*drawn, "failures")]
    found = []
    if along:
        count = len(entries_in(groups[along[0]]))
        found.append(f"The estimand is a curve of {count:,} points, each with {', '.join(along)}.")
    if rest:
        found.append(f"The summary also has {', '.join(rest)}.")
    where = " See the report, or ask `table` or `plot` for any of them."
    return [printable(" ".join(found) + where)] if found else []


def _table(result: Findings, rows: list[Row]) -> FigureTable:
    names = list(dict.fromkeys(row.measure for row in rows))
    excerpt = Excerpt.of(result, TableLayout(), names, plain_names(result), rows)
    if not result.outline.grid:
        side = [MEASURE, ESTIMAND] if entries_in(rows) else [MEASURE]
        table = pivot(excerpt, side, [ESTIMATOR])
    else:
        side = [factor for factor in excerpt.levels if factor not in (ESTIMATOR, MEASURE)]
        side = side if entries_in(rows) else side[:-1]
        if MEASURE in excerpt.varying:
            return pivot(excerpt, [*side, ESTIMATOR], [MEASURE])
        table = pivot(excerpt, side, [ESTIMATOR])
    if stem(names[0]) == "d_risk":
        headers = ["by" if header == ESTIMAND else header for header in table.headers]
        return replace(table, headers=headers)
    return table
