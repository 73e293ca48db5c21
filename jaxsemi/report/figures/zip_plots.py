"""Zip plots of coverage (Morris, White and Crowther 2019, section 6)."""

import numpy as np
from matplotlib.axes import Axes

from jaxsemi.core.errors import InputError
from jaxsemi.core.performance import interval_errors
from jaxsemi.report.excerpts import Excerpt
from jaxsemi.report.figures.charts import Chart, scenarios
from jaxsemi.report.figures.style import COLOURS, Picture
from jaxsemi.report.measures import stem
from jaxsemi.report.tables import plain_digits
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import Plot
from jaxsemi.results.samples import successes
from jaxsemi.results.summary import Row

RANKED, DRAWN = 100_000, 400
"""Of an estimator's intervals, the first so many are ranked, and so many of those drawn."""


def with_intervals(result: Findings) -> list[Row]:
    """The figures of coverage whose intervals are stored."""
    rows = (row for row in result.rows if stem(row.measure) == "coverage" and row.replications)
    return [row for row in rows if _ends(result, row, count=0)]


def zip_plots(excerpt: Excerpt, plot: Plot) -> Picture:
    """The panels of one scenario share their axis, as the intervals' widths vary with it."""
    if plot.x or plot.colour:
        raise InputError("a zip plot has a panel for each coverage, and takes no x and no colour")
    chart = Chart.of(excerpt, plot, [])
    (level,) = chart.nominals(excerpt.items)
    each = (2.1, 2.0) if chart.facets else (4.2, 3.2)
    figure, panels = chart.panels(each, (0.6, 0.4), shared=False)
    reaches = {}
    for axes, ((_, row),), _, _, _ in panels:
        reaches[row[:3]] = _draw(axes, 100 * level, *_ends(excerpt.result, row))
        axes.set_title(f"{axes.get_title()}\n{plain_digits(row)}".strip())
    widest: dict[tuple[int, str, str], float] = {}
    for items in excerpt.groups(scenarios(excerpt)).values():
        rows = [item.row[:3] for item in items]
        widest |= dict.fromkeys(rows, max(reaches[row] for row in rows))
    for axes, ((_, row),), _, _, _ in panels:
        reach = (widest if plot.common else reaches)[row[:3]] or 1
        axes.set_xlim(-reach, reach)
    figure.supxlabel("interval − true value", fontsize="medium")
    figure.supylabel("centile of |z|", fontsize="medium")
    caption = (
        f": the {100 * level:.4g}% intervals, ranked by how far they are from the true value. "
        "Orange ones miss it, and start at the dashed line if the coverage is right."
    )
    return chart.picture(figure, {}, caption)


def _draw(axes: Axes, level: float, lower: np.ndarray, upper: np.ndarray) -> float:
    """Returns how far from 0 the axis should reach."""
    lower, upper = lower.astype(float), upper.astype(float)
    with np.errstate(all="ignore"):
        ranked = np.argsort(np.abs(lower + upper) / (upper - lower) + (lower * upper > 0))
    count = min(len(ranked), DRAWN)
    centiles = (np.arange(count) + 0.5) / max(count, 1)
    chosen = ranked[(centiles * len(ranked)).astype(int)]
    lower, upper = lower[chosen], upper[chosen]
    ends = np.abs([lower, upper])
    usual, most = np.quantile(ends[ends < 1e29], [0.8, 0.995]) if np.any(ends < 1e29) else (0, 0)
    reach = 1.1 * float(min(most, 5 * usual or most))  # A few wild intervals run off the panel.
    misses = lower * upper > 0
    for part, colour in ((~misses, COLOURS[5]), (misses, COLOURS[1])):
        # One path with gaps is far quicker to draw than a line for each interval.
        x = np.column_stack([lower, upper, np.nan * lower])[part].clip(-1e3 * reach, 1e3 * reach)
        y = np.repeat(100 * centiles[part], 3)
        axes.plot(x.ravel(), y, color=colour, linewidth=0.4, snap=False)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axhline(level, color="black", linewidth=0.6, linestyle="--")
    axes.set(ylim=(0, 100), yticks=(0, 50, level))
    axes.locator_params("x", nbins=4)
    return reach


def _ends(result: Findings, row: Row, count: int = RANKED) -> tuple[np.ndarray, ...]:
    """The errors in the lower and upper ends of the first intervals; nothing if there are none."""
    first = {name: x[:count] for name, x in result.samples[row.cell, row.estimator].items()}
    return interval_errors(successes(first), row.measure.removeprefix("coverage")) or ()
