"""The figure of some searches for a root."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from jaxsemi.core.performance import NORMAL_975
from jaxsemi.report.figures.style import COLOURS, GREY, panel_grid, styled
from jaxsemi.report.labels import printable
from jaxsemi.study.solving.search import is_logarithmic


def plot_searches(searches: Mapping[str, Any], path: str, target: float) -> Figure:
    """A panel for each solution, under its title."""
    with styled():
        figure, panels = panel_grid(len(searches), (3.8, 2.9))
        for panel, (title, solution) in zip(panels, searches.items(), strict=True):
            _draw(panel, solution, path, target)
            labels = map(printable, (title, path, solution.measure))
            panel.set(**dict(zip(("title", "xlabel", "ylabel"), labels, strict=True)))
    return figure


def _draw(panel: Any, solution: Any, path: str, target: float) -> None:
    tried = list(solution.points)
    values, errors = np.transpose([point[:2] for point in solution.points.values()])
    panel.axhline(target, color=GREY, linewidth=0.8, linestyle="--", label=f"target {target:g}")
    panel.errorbar(tried, values, NORMAL_975 * errors, fmt="o", color=COLOURS[0], markersize=3)
    if not math.isnan(solution.value):
        label = printable(f"{path.rpartition('.')[2]} = {solution.value:.4g}")
        panel.axvline(solution.value, color=COLOURS[1], linewidth=1, label=label)
        panel.axvspan(solution.lower, solution.upper, color=COLOURS[1], alpha=0.2, linewidth=0)
    if is_logarithmic(tried[0], tried[-1]):
        panel.set_xscale("log", subs=[2, 5])
        is_narrow = tried[-1] < 300 * tried[0]
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("{x:g}" if is_narrow else NullFormatter())
    else:
        panel.locator_params("x", integer=all(float(value).is_integer() for value in tried))
    panel.legend(loc="lower right" if values[-1] >= values[0] else "lower left")
