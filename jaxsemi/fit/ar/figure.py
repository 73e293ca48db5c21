"""The figure of an autoregression."""

from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsemi.fit.ar.findings import ARFindings
from jaxsemi.fit.time_axes import mark_times
from jaxsemi.report.figures.style import NotebookFigure
from jaxsemi.series.times import Times

_SHOWN = 320
"""The steps before the forecast."""
_MARGINS = {"left": 0.1, "right": 0.98, "bottom": 0.08, "top": 0.94, "hspace": 0.33}
"""Fixed, since a layout engine would take nearly as long as the drawing."""
_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.titlesize": "medium",
    "legend.frameon": False,
}


def draw(fit: ARFindings, forecast: pd.DataFrame | None) -> Figure:
    series = fit.process.series
    with matplotlib.rc_context(_STYLE):
        figure = NotebookFigure(figsize=(10, 6.5))
        axes = figure.subplot_mosaic("aa;bc", width_ratios=[3, 2], gridspec_kw=_MARGINS)
        _draw_series(axes["a"], fit, forecast)
        fit.checks.draw(axes["b"], axes["c"], series.times.clock[fit.estimation.ends])
        axes["b"].set_xlabel(series.time_name)
    return figure


def _draw_series(axes: Axes, fit: ARFindings, forecast: pd.DataFrame | None) -> None:
    series = fit.process.series
    recent = np.count_nonzero(np.cumsum(fit.process.spacing.steps[::-1]) < _SHOWN)
    first = max(len(series) - 1 - max(int(recent), 30), 0)
    times, values = np.asarray(series.times.clock), series.values
    gaps = np.flatnonzero(~fit.process.spacing.linked[first:]) + 1
    broken = (
        np.insert(times[first:], gaps, times[first:][gaps]),
        np.insert(values[first:], gaps, np.nan),
    )
    axes.plot(*broken, ".-", color="0.25", linewidth=0.8, markersize=2, label="data")
    if drivers := [position for position in fit.drivers if position >= first]:
        axes.plot(times[drivers], values[drivers], "o", color="C3", label="drives the fit")
    if forecast is not None:
        ahead = Times.of(forecast.index).clock
        axes.plot(ahead, forecast.forecast, ".-", color="C0", markersize=3, label="forecast")
        band = ahead, forecast.lower, forecast.upper
        axes.fill_between(*band, color="C0", alpha=0.25, linewidth=0, label="95% interval")
    mark_times(axes, series.times.dated)
    shown = f" (the last {len(series) - first} rows)" if first else ""
    axes.set_title(f"Order {fit.order}, {fit.preferred}{shown}")
    axes.set(xlabel=series.time_name, ylabel=series.value_name)
    axes.legend(ncols=4, loc="lower right", bbox_to_anchor=(1, 0.98))
