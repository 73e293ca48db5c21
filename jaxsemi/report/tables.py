"""Figures arranged in rows and columns, for every format to write in its own way."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.report.digits import Digits, decimal_places
from jaxsemi.report.excerpts import ESTIMATOR, MEASURE, Excerpt
from jaxsemi.report.labels import grid_labels, printable
from jaxsemi.report.measures import COUNTS, NAMES, PROPORTIONS, counted_among, main_measures, stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import TableLayout
from jaxsemi.results.summary import Row


@dataclass(frozen=True)
class FigureTable:
    """Some columns of labels, then columns of figures, with None where there is no figure."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str | Digits | None]]
    labels: int
    """How many of the columns are labels."""
    above: Sequence[Sequence[str]] = ()
    """Rows of outer headers, outermost first, with an entry for every column."""
    notes: Sequence[str] = ()
    """Sentences that go straight below it."""

    def split(self, most: int) -> Iterator["FigureTable"]:
        """Tables of at most so many columns of figures, each with all the labels."""
        for first in range(self.labels, len(self.headers), most):
            kept = [*range(self.labels), *range(first, min(first + most, len(self.headers)))]
            headers, *rows = ([row[i] for i in kept] for row in (self.headers, *self.rows))
            above = [[row[i] for i in kept] for row in self.above]
            yield replace(self, headers=headers, rows=rows, above=above)

    def spans(self) -> Iterator[list[tuple[str, int, int]]]:
        """For each row of outer headers: each header, its first column and how many it spans."""
        for depth, row in enumerate(self.above, 1):
            paths = list(zip(*self.above[:depth], strict=True))
            runs = itertools.groupby(range(self.labels, len(row)), paths.__getitem__)
            spans = [list(run) for _, run in runs]
            yield [(row[span[0]], span[0], len(span)) for span in spans]

    def sparse_rows(self) -> Iterator[list[str | Digits | None]]:
        """The rows, with None for an outer label that repeats the one above it."""
        for previous, row in zip([(), *self.rows], self.rows, strict=False):
            same = 0
            while same < self.labels - 1 and previous[: same + 1] == row[: same + 1]:
                same += 1
            yield [*[None] * same, *row[same:]]


def plain_digits(row: Row) -> Digits:
    """A count of failures is shown as the fact that it is."""
    return Digits.of(row.value, 0.0 if stem(row.measure) in COUNTS else row.mcse)


def pivot(
    excerpt: Excerpt,
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    write: Callable[[Row], Digits] = plain_digits,
) -> FigureTable:
    """A table with these factors down the side and along the top, and a place for every other.

    Those others go to the side that was left empty. With neither given, the measures are the
    columns or, if there is only one, the estimators. A measure with no place is the title.
    """
    if not rows and not columns:
        columns = [MEASURE if MEASURE in excerpt.varying else ESTIMATOR]
    rest = [factor for factor in excerpt.varying if factor not in (*rows, *columns)]
    rows, columns = ([*rest, *rows], columns) if columns else (rows, rest or [MEASURE])
    if not rows:
        rows = [ESTIMATOR if ESTIMATOR not in columns else MEASURE]
    keys = list(excerpt.groups(columns))
    lines = []
    for key, items in excerpt.groups(rows).items():
        found = {item.at(columns): write(item.row) for item in items}
        lines.append([*map(excerpt.text, rows, key), *map(found.get, keys)])
    *above, last = zip(*(map(excerpt.setting, columns, key) for key in keys), strict=True)
    is_placed = MEASURE in (*rows, *columns)
    title = "" if is_placed else excerpt.text(MEASURE, excerpt.levels[MEASURE][0])
    above = [(*[""] * len(rows), *row) for row in above]
    return FigureTable(title, [*map(excerpt.name, rows), *last], lines, len(rows), above)


def table_excerpt(result: Findings, layout: TableLayout) -> Excerpt:
    """What a paper's table shows."""
    names = NAMES | result.outline.report.labels
    return Excerpt.of(result, layout, layout.measures or main_measures(result), names)


def arranged(excerpt: Excerpt, layout: TableLayout) -> FigureTable:
    """A paper's table, with the same decimal places down each measure, and a note on its errors."""
    measures = {key[0]: items for key, items in excerpt.groups([MEASURE]).items()}
    digits = layout.digits
    given = digits if isinstance(digits, dict) else dict.fromkeys(measures, digits)
    percent = _in_percent(layout, measures)
    counts = set(COUNTS).difference(percent)
    for key, names in (("digits", given), ("percent", percent)):
        for name in set(names) - set(measures):
            with at_key(key):
                raise unknown("measure of this table", name, measures)

    def scaled(row: Row) -> tuple[float, float]:
        whole = counted_among(row) if stem(row.measure) in COUNTS else 1
        scale = 100 / whole if stem(row.measure) in percent else 1
        return scale * row.value, scale * row.mcse

    figures = {name: [scaled(item.row) for item in items] for name, items in measures.items()}
    places = {name: decimal_places(figures[name]) for name in measures}
    places |= {name: count for name, count in given.items() if count is not None}
    errors = {
        name: max((error for _, error in figures[name] if error > 0), default=0.0)
        for name in measures
        if name not in counts
    }

    def write(row: Row) -> Digits:
        name = stem(row.measure)
        found = Digits.fixed(*scaled(row), 0 if name in counts else places[name])
        is_bare = layout.errors == "none" or not errors.get(name)
        return found._replace(
            error="" if is_bare else found.error, in_parentheses=layout.errors == "parentheses"
        )

    marked = {f"{MEASURE}={n}": f"{excerpt.text(MEASURE, n)} (%)" for n in percent}
    excerpt = replace(excerpt, labels={**excerpt.labels, **marked})
    body = pivot(excerpt, layout.rows, layout.columns, write)
    title = printable(layout.caption) or body.title
    # A caption takes the place of a title such as "Coverage (%)", the only sign of the unit.
    unit = ["The figures are percentages."] if percent and body.title not in ("", title) else []
    return replace(body, title=title, notes=unit + _about_errors(excerpt, layout, errors))


def _in_percent(layout: TableLayout, measures: Iterable[str]) -> Sequence[str]:
    """The measures that the layout lists, or with `percent=True` those that are proportions."""
    if not isinstance(layout.percent, bool):
        return layout.percent
    found = [name for name in measures if name in PROPORTIONS and layout.percent]
    if layout.percent and not found:
        raise InputError("percent: the table has no rate or relative error; list the measures")
    return found


def worst_cases(result: Findings, rows: Sequence[Row]) -> FigureTable:
    """The rows of `worst_risk`, each with its least favourable cell."""
    labels, over = grid_labels(result.outline), list(result.outline.worst_over)
    fixed = [path for path in labels if path not in over]
    headers = [*fixed, "estimator", *(f"least favourable {path}" for path in over), "worst_risk"]
    names = list(result.outline.estimators)

    def family(row: Row) -> tuple[int, ...]:
        places = (labels[path].index(labels[path][row.cell]) for path in fixed)
        return (*places, names.index(row.estimator))

    lines: list[list[str | Digits | None]] = [
        [
            *(labels[path][row.cell] for path in fixed),
            printable(row.estimator),
            *(labels[path][row.cell] for path in over),
            plain_digits(row),
        ]
        for row in sorted(rows, key=family)
    ]
    return FigureTable("worst_risk", [printable(text) for text in headers], lines, len(headers) - 1)


def _about_errors(excerpt: Excerpt, layout: TableLayout, largest: dict[str, float]) -> list[str]:
    largest = {name: error for name, error in largest.items() if error}
    if not largest:
        return []
    if layout.errors != "none":
        place = "in parentheses" if layout.errors == "parentheses" else "after ±"
        return [f"Monte Carlo standard errors are {place}."]
    each = (f"{error:.2g} for {excerpt.text(MEASURE, name)}" for name, error in largest.items())
    return [f"The largest Monte Carlo standard error is {', '.join(each)}."]
