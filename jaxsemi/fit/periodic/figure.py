"""The figure of a periodic fit."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsemi.fit.periodic.findings import PeriodicFindings
from jaxsemi.fit.time_axes import mark_times
from jaxsemi.report.figures.style import NotebookFigure
from jaxsemi.series.times import Times

MOST_POINTS = 20_000
MARGINS = {"left": 0.11, "right": 0.95, "hspace": 0.48, "wspace": 0.2}
"""Fixed, since a layout engine would take nearly as long as the drawing."""
DATA, CURVE, JUMP = "#8a8f98", "#0b5cad", "#d1495b"


def draw(fit: PeriodicFindings, forecast: pd.DataFrame | None) -> Figure:
    """The curve, the folded data, the series, any forecasts, and the residuals."""
    periodogram, ahead = ["pp"] if fit.search else [], [] if forecast is None else ["ff"]
    panels = [*periodogram, "aa", "bb", "cc", *ahead, "rl"]
    height = 2.5 * len(panels)
    figure = NotebookFigure(figsize=(9, height))
    margins = {"bottom": 0.55 / height, "top": 1 - 0.4 / height}
    named = figure.subplot_mosaic(";".join(panels), gridspec_kw=MARGINS | margins)
    # On the scale of spiky data a curve can look flat, so it has a panel of its own.
    alone, folded, whole = (named[name] for name in "abc")
    rows = fit.fitted.assign(time=fit.series.times.clock)
    if len(rows) > MOST_POINTS:
        rows = rows.sample(MOST_POINTS, random_state=0).sort_index()
    _draw_points(folded, rows["phase"], rows["value"] - rows["trend"], rows["jump"] != 0)
    _draw_cycle(alone, fit, f"One period ({fit.period.text})")
    _draw_cycle(folded, fit, "With the data, trend removed")
    handles = folded.get_legend_handles_labels()
    alone.legend(
        *handles,
        frameon=False,
        ncols=4,
        loc="lower right",
        bbox_to_anchor=(1, 0.98),
        columnspacing=1,
    )
    _draw_points(whole, rows["time"], rows["value"], rows["jump"] != 0)
    whole.plot(rows["time"], rows["trend"] + fit.curve()["estimate"].mean(), color=CURVE)
    whole.set_title("Series and trend", loc="left", y=1)
    fit.checks.draw(named["r"], named["l"], fit.series.times.clock)
    if fit.search:
        fit.search.draw(named["p"])
    if forecast is not None:
        _draw_forecast(named["f"], fit, forecast)
    for name, axes in named.items():
        axes.spines[["top", "right"]].set_visible(False)
        if name in "abcf":
            label = fit.data_name if name == "f" else fit.series.value_name
            axes.set_ylabel(label, parse_math=False)
        if name in "cfr":
            axes.set_xlabel(fit.series.time_name, parse_math=False)
        if name in "cf":
            mark_times(axes, fit.series.times.dated)
    return figure


def _draw_forecast(axes: Axes, fit: PeriodicFindings, forecast: pd.DataFrame) -> None:
    """After the last three cycles, or three times its own length."""
    ahead, series = Times.of(forecast.index).clock, fit.series
    shown = max(int(np.sum(fit.cycles > fit.cycles[-1] - 3)), 3 * len(forecast))
    recent = series[-min(shown, MOST_POINTS) :]
    values = fit.transform.backward(recent.values)
    axes.plot(recent.times.clock, values, ".-", color=DATA, linewidth=0.6, markersize=3)
    axes.plot(ahead, forecast["forecast"], ".-", color=CURVE, markersize=3)
    axes.fill_between(ahead, forecast["lower"], forecast["upper"], color=CURVE, alpha=0.25, lw=0)
    axes.set_title("Forecasts, with 95% intervals", loc="left", y=1)


def _draw_cycle(axes: Axes, fit: PeriodicFindings, title: str) -> None:
    curve = fit.curve()
    band = curve["phase"], curve["lower"], curve["upper"]
    axes.fill_between(*band, color=CURVE, alpha=0.3, linewidth=0, label="95% band", zorder=3)
    axes.plot(curve["phase"], curve["estimate"], color=CURVE, label="curve", zorder=4)
    if fit.gaps:
        empty, height = curve["estimate"].isna(), axes.get_xaxis_transform()
        axes.fill_between(band[0], 0, 1, empty, color="0.93", transform=height, label="no data")
    weekly = fit.period.phase_name(0).startswith("Mon")
    ticks = np.arange(7) / 7 if weekly else np.arange(4) / 4
    axes.set_xticks(ticks, [fit.period.phase_name(tick) for tick in ticks])
    axes.set_xlim(-0.005, 1)
    axes.set_title(title, loc="left", y=1)


def _draw_points(axes: Axes, across: pd.Series, values: pd.Series, jumped: pd.Series) -> None:
    size = float(np.clip(120 / np.sqrt(len(values)), 2, 6))
    axes.plot(across[~jumped], values[~jumped], ".", color=DATA, ms=size, mew=0)
    if jumped.any():
        axes.plot(
            across[jumped], values[jumped], ".", color=JUMP, ms=size + 2, mew=0, label="jumps"
        )
