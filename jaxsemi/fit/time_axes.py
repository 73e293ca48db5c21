"""Ticks for an axis of times, few enough that their labels do not touch."""

from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

_DIGITS_PER_INCH = 11


def mark_times(axes: Axes, dated: bool) -> None:
    """Call it after drawing. Numbers, such as Julian dates, are written in full."""
    inches = axes.bbox.width / axes.figure.dpi
    if dated:
        ticks = AutoDateLocator(minticks=3, maxticks=6) if inches < 6 else AutoDateLocator()
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
        return
    axes.ticklabel_format(axis="x", useOffset=False, scilimits=(-5, 14))
    labels = axes.xaxis.get_major_formatter().format_ticks(list(axes.get_xticks()))
    room = _DIGITS_PER_INCH * inches / (max(map(len, labels)) + 2)
    axes.locator_params(axis="x", nbins=min(max(int(room), 2), 9))
