"""From a series to the equations Xᵢ = r(x) + εᵢ: the transform, and lags that bridge no gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxsemi.fit.transforms import Transform, transform_named
from jaxsemi.series.series import TimeSeries
from jaxsemi.series.spacing import Spacing, evenly_spaced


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
        transform = transform_named(name, differences=True)
        series, spacing = evenly_spaced(series)
        values = transform.levels(series)
        if transform.differences:
            values = np.diff(values, prepend=values[0])
        places = np.arange(len(values))
        starts = np.maximum.accumulate(places * np.concatenate([[False], ~spacing.linked]))
        return cls(series, spacing, transform, values, places - starts - transform.differences)

    @property
    def label(self) -> str:
        return self.transform.prefix + self.series.value_name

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
