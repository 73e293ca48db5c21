"""Drawing a measure against a grid path."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from jaxsemi.core.performance import NORMAL_975
from jaxsemi.report.charts import Chart, Panel, Points
from jaxsemi.report.labels import printable
from jaxsemi.report.style import COLOURS, GREY, MARKERS, Picture

MOST_PANELS = 12
WIDE_RANGE = 4
"""Positive values whose largest is this many times their least get a logarithmic axis."""
DASHES: Any = ("--", ":", "-.")
_PLAIN = ticker.FuncFormatter(lambda value, _: f"{value:.7g}".replace("-", "−"))


def draw_chart(chart: Chart) -> Picture:
    """Call it inside `styled`."""
    panels = dict(list(chart.panels.items())[:MOST_PANELS])
    columns = len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    rows = math.ceil(len(panels) / columns)
    size = (6.4, 4.0) if len(panels) == 1 else (2.6 * columns + 2, 2.6 * rows + 0.9)
    figure = Figure(figsize=size, layout="constrained")
    points = [point for panel in panels.values() for own in panel.values() for point in own]
    places = list(dict.fromkeys(x for x, _, _ in points))
    legend: dict[str, Any] = {}
    for index, (title, panel) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        legend |= _draw_panel(axes, chart, panel, places)
        axes.set_title("\n".join(textwrap.fill(line, 42) for line in title.splitlines()))
        axes.set_xlabel(chart.x if index >= len(panels) - columns else "")
        axes.set_ylabel("" if index % columns else textwrap.fill(chart.y, 36))
        _set_x(axes, chart, places)
        _set_y(axes, chart, [value for own in panel.values() for _, value, _ in own])
    if chart.x == "estimator":
        legend = {name: line for name, line in legend.items() if name not in chart.series}
    if legend:
        across = max(1, min(4, int(14 * size[0]) // (max(map(len, legend)) + 8)))
        # A label that starts with an underscore would be dropped.
        names = [f" {name}" for name in legend]
        figure.legend(list(legend.values()), names, loc="outside lower center", ncols=across)
    caption = f"{chart.y}, by {chart.x}. Bars are 95% Monte Carlo intervals."
    if len(panels) < len(chart.panels):
        caption += f" These are the first {len(panels)} of {len(chart.panels):,} panels."
    return Picture(f"{chart.measures[0]}-by-{chart.x}", caption, figure)


def _draw_panel(axes: Axes, chart: Chart, panel: Panel, places: list[Any]) -> dict[str, Any]:
    """Returns the legend's entries."""
    named, legend = isinstance(places[0], str), {}

    def arrays(points: Points) -> np.ndarray:
        numbers = [(places.index(x) if named else x, *rest) for x, *rest in points]
        return np.array(sorted(numbers), float).T

    def colour(series: str) -> str:
        return COLOURS[chart.series.index(series) % len(COLOURS)]

    main = {series: own for (measure, series), own in panel.items() if measure == chart.measures[0]}
    for position, (series, points) in enumerate(main.items()):
        x, value, error = arrays(points)
        style: Any = {"color": colour(series), "linewidth": 1.2, "markersize": 4}
        marker = MARKERS[chart.series.index(series) % len(MARKERS)]
        drawn = axes.errorbar(x, value, NORMAL_975 * error, fmt=marker + "-" * (not named), **style)
        legend[series] = drawn.lines[0]
        # Side by side, so that equal values do not hide each other.
        shift = (position - (len(main) - 1) / 2) * min(5 if named else 3, 20 / len(main))
        moved = axes.transData + ScaledTranslation(shift / 72, 0, axes.figure.dpi_scale_trans)
        for artist in drawn.get_children() if chart.x != "estimator" else ():
            artist.set_transform(moved)

    for index, measure in enumerate(chart.measures[1:]):
        lines = {series: arrays(own) for (name, series), own in panel.items() if name == measure}
        shared = len(lines) >= len(main) and len({x[:2].tobytes() for x in lines.values()}) == 1
        dashes = DASHES[index % len(DASHES)]
        for series, (x, value, _) in lines.items():
            look: Any = {"color": GREY if shared else colour(series), "linewidth": 1, "zorder": 1}
            if named or len(x) == 1:
                half = 0.35 if named else 0.02 * abs(x)
                axes.hlines(value, x - half, x + half, linestyles=dashes, **look)
            else:
                axes.plot(x, value, linestyle=dashes, **look)
        legend[printable(measure)] = axes.plot([], [], dashes, color=GREY, linewidth=1)[0]
    if chart.neutral is not None:
        axes.axhline(chart.neutral, color="0.7", linewidth=0.8, zorder=0)
    return legend


def _set_x(axes: Axes, chart: Chart, places: list[Any]) -> None:
    if isinstance(places[0], str):
        crowded = sum(map(len, places)) > (60 if len(chart.panels) == 1 else 30)
        slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        axes.set_xticks(range(len(places)), [textwrap.fill(x, 28) for x in places], **slant)
        axes.set_xlim(-0.5, len(places) - 0.5)
        return
    gaps = np.diff(sorted(places))
    logarithmic = _is_logarithmic(chart, "x", places) and (chart.log != "auto" or _uneven(gaps))
    if logarithmic:
        axes.set_xscale("log")
        axes.minorticks_off()
    spacing = np.diff(np.log(sorted(places))) if logarithmic else gaps
    if len(places) == 1 or spacing.min() > spacing.sum() / 9:
        axes.set_xticks(places)
    axes.xaxis.set_major_formatter(_PLAIN)


def _set_y(axes: Axes, chart: Chart, values: list[float]) -> None:
    finite = [value for value in values if math.isfinite(value)]
    if finite and _is_logarithmic(chart, "y", finite) and chart.neutral != 0:
        axes.set_yscale("log")
        span = max(finite) / min(finite)
        steps = (1,) if span > 1000 else (1, 2, 5) if span > 12 else (1, 1.5, 2, 3, 5, 7)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=steps))
        axes.yaxis.set_major_formatter(_PLAIN)
        axes.minorticks_off()
    axes.grid(axis="y", color="0.93")
    axes.set_axisbelow(True)


def _is_logarithmic(chart: Chart, axis: str, values: Sequence[float]) -> bool:
    wide = max(values) >= WIDE_RANGE * min(values)
    return min(values) > 0 and (wide if chart.log == "auto" else axis in chart.log)


def _uneven(gaps: np.ndarray) -> bool:
    return bool(gaps[-1] > 1.5 * gaps[0])
