"""Drawing a plot of any kind."""

from collections.abc import Callable
from typing import Any

from matplotlib.mathtext import MathTextParser

from jaxsemi.core.errors import InputError
from jaxsemi.report.excerpts import Excerpt, stored_columns
from jaxsemi.report.figures.curves import curves, lollipops
from jaxsemi.report.figures.distributions import ecdfs, histograms
from jaxsemi.report.figures.heat_maps import heat_maps
from jaxsemi.report.figures.nested_loops import nested_loops
from jaxsemi.report.figures.scatters import scatters
from jaxsemi.report.figures.style import Picture, styled
from jaxsemi.report.figures.zip_plots import with_intervals, zip_plots
from jaxsemi.report.measures import NAMES, by_stem, plain_names, stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import Plot

OF_SUMMARY: dict[str, Callable[[Excerpt, Any], Picture]] = {
    "curve": curves,
    "lollipop": lollipops,
    "nested-loop": nested_loops,
    "heat": heat_maps,
    "zip": zip_plots,
}
OF_REPLICATIONS: dict[str, Callable[[Excerpt, Any], Picture]] = {
    "distribution": histograms,
    "ecdf": ecdfs,
    "scatter": scatters,
    "bland-altman": scatters,
}
_COLUMN_NAMES = {"bias": "Estimate − truth", "mse": "Squared error", "interval_width": "Width"}
"""In one replication, these columns are not what their means are called."""


def draw(result: Findings, plot: Plot) -> Picture:
    """A plot for a paper."""
    return draw_excerpt(plot_excerpt(result, plot), plot)


def draw_excerpt(excerpt: Excerpt, plot: Plot) -> Picture:
    for text in excerpt.labels.values() if plot.math else ():
        _check_math(text)
    with styled(plot.math):
        return (OF_SUMMARY | OF_REPLICATIONS)[plot.kind](excerpt, plot)


def plot_excerpt(result: Findings, plot: Plot, for_print: bool = True) -> Excerpt:
    """What a plot shows. With no measures named, that is the study's subject, or the estimates."""
    rows, usual = result.rows, list(by_stem(result))
    if plot.kind == "zip":
        rows, usual = with_intervals(result), ["coverage"]
        if not rows:
            raise InputError("a zip plot needs estimators that give standard errors or intervals")
    elif plot.kind in OF_REPLICATIONS:
        rows = stored_columns(result)
        stored = dict.fromkeys(stem(row.measure) for row in rows)
        first = ["p_value"] if plot.kind == "ecdf" else []
        usual = [*first, "estimate", "bias", "p_value", result.outline.loss, *stored]
        usual = [name for name in usual if name in stored]
    names = (NAMES if for_print else plain_names(result)) | (
        _COLUMN_NAMES if plot.kind in OF_REPLICATIONS else {}
    )
    names |= result.outline.report.labels if for_print else {}
    return Excerpt.of(result, plot, plot.measures or usual[:1], names, rows)


def _check_math(text: str) -> None:
    try:
        MathTextParser("path").parse(text)
    except ValueError as error:
        reason = str(error).strip().splitlines()[-1]
        raise InputError(f"labels: matplotlib cannot set {text!r} ({reason})") from None
