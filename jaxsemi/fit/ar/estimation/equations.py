"""From a series to the equations Xᵢ = r(x) + εᵢ: the transform, and lags that bridge no gap."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.series.series import TimeSeries
from jaxsemi.series.spacing import Spacing, evenly_spaced


class Transform(NamedTuple):
    label: str
    """With a place for the name of the values."""
    forward: Callable[[np.ndarray], np.ndarray] = np.asarray
    backward: Callable[[np.ndarray], np.ndarray] = np.asarray
    differences: int = 0

    @property
    def logarithmic(self) -> bool:
        return self.forward is not np.asarray


TRANSFORMS = {
    "none": Transform("{}"),
    "log": Transform("log {}", np.log, np.exp),
    "log10": Transform("log10 {}", np.log10, partial(np.power, 10.0)),
    "diff": Transform("change in {}", differences=1),
    "log-diff": Transform("change in log {}", np.log, np.exp, differences=1),
}


@dataclass(frozen=True)
class Process:
    """The series as it is modelled: evenly spaced, and transformed."""

    series: TimeSeries
    spacing: Spacing
    transform: Transform
    values: np.ndarray
    """X, for each observation."""
    history: np.ndarray
    """For each observation, how many values of X come just before it with no gap."""

    @classmethod
    def of(cls, series: TimeSeries, name: str | None) -> Self:
        if (transform := TRANSFORMS.get(name or "none")) is None:
            raise unknown("transform", name, TRANSFORMS)
        series, spacing = evenly_spaced(series)
        with np.errstate(all="ignore"):
            values = transform.forward(series.values)
        if not np.isfinite(values).all():
            first = int(np.isfinite(values).argmin())
            raise InputError(
                f"{series.row_name(first)}: {series.values[first]:g} has no logarithm; "
                "--transform needs positive values, so use diff or none"
            )
        if transform.differences:
            values = np.diff(values, prepend=values[0])
        places = np.arange(len(values))
        starts = np.maximum.accumulate(places * np.concatenate([[False], ~spacing.linked]))
        return cls(series, spacing, transform, values, places - starts - transform.differences)

    @property
    def label(self) -> str:
        return self.transform.label.format(self.series.value_name)

    def ends(self, order: int) -> np.ndarray:
        """The observations that have `order` lags, and so give an equation each."""
        return np.flatnonzero(self.history >= order)

    def lags(self, ends: np.ndarray, order: int) -> np.ndarray:
        return lagged(self.values, ends, order)

    def observation_name(self, position: int) -> str:
        series = self.series
        when = f"{series.time_name} {series.times.name(position)}, " if series.timed else ""
        return f"{series.row_name(position)} ({when}value {series.values[position]:.6g})"


def lagged(values: np.ndarray, ends: np.ndarray, order: int) -> np.ndarray:
    """One row for each equation, with the latest lag first."""
    return values[ends - np.arange(1, order + 1)[:, None]].T


def standardised(values: np.ndarray) -> tuple[float, float]:
    """A centre and a scale. Neither can overflow, as a sum of squares might."""
    centre = float(np.mean(values))
    return centre, float(np.mean(np.abs(values - centre))) or 1.0
