"""What `fit_periodic` finds."""

import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError
from jaxsemi.fit.periodic.estimation.timing import Timing
from jaxsemi.fit.periodic.held_out import HeldOut, hold_out
from jaxsemi.fit.periodic.methods import METHODS
from jaxsemi.fit.periodic.preparation import folded
from jaxsemi.fit.periodic.search.result import PeriodSearch
from jaxsemi.fit.residual_checks import ResidualChecks
from jaxsemi.fit.transforms import TRANSFORMS, Transform
from jaxsemi.series.periods import Period
from jaxsemi.series.series import TimeSeries
from jaxsemi.series.times import Times

CURVE_POINTS = 480


class FittedNoise(NamedTuple):
    """Standard deviations, in the unit of the values, without the jumps that were filtered out."""

    total: float
    red: float
    white: float
    """For a row with the median measurement error."""
    correlation_time: float
    """In periods: the lag at which the red part's correlation is 1/e."""


class PeriodicFindings:
    """The curve, its bands, the noise and the jumps, which `PeriodicFit` shows and saves."""

    def __init__(
        self,
        series: TimeSeries,
        period: Period,
        method: str,
        search: PeriodSearch | None = None,
        transform: Transform = TRANSFORMS["none"],
    ) -> None:
        self.series, self.period, self.method = series, period, method
        self.search = search
        """How the period was found or refined; None if it was used as given."""
        self.transform = transform
        """What made `series` from the data. Only the forecasts undo it."""
        self.data_name = series.value_name.removeprefix(transform.prefix)
        self.observations = folded(series, period)
        self.cycles = self.observations.cycles
        self.solution = METHODS[method](self.observations)

    def predict(self, times: Any) -> Any:
        """The periodic part plus the trend: a Series if pandas came in, and otherwise an array."""
        cycles = self.period.cycles(times)
        if self.without_data(cycles).any():
            warnings.warn("some times fall at phases where there are no data", stacklevel=2)
        values = self.solution(cycles)
        if self.series.index is not None or isinstance(times, pd.Series | pd.Index):
            return pd.Series(values, Times.of(times).instants, name=self.series.value_name)
        return values if np.ndim(times) else values[0]

    def bands(self, times: Any) -> pd.DataFrame:
        """`predict` with its 95% band, which is for the curve and not for a new observation."""
        columns = self._band(self.period.cycles(times), trend=True)
        return pd.DataFrame(columns, index=Times.of(times).instants)

    def curve(self, points: int | None = None) -> pd.DataFrame:
        """One cycle at the series' mean level, with its 95% band; NaN at phases without data."""
        if points is None:
            points = CURVE_POINTS * (1 + self.solution.smooth.curve.columns.harmonics // 60)
        if points < 1:
            raise InputError(f"a curve needs at least 1 point, not {points}")
        phases = np.arange(points) / points
        return pd.DataFrame({"phase": phases, **self._band(phases, trend=False)})

    @cached_property
    def fitted(self) -> pd.DataFrame:
        """Each row with its fit, the trend within that, its residual and its jump, if any."""
        band, smooth = self._band(self.cycles, trend=True), self.solution.smooth
        return pd.DataFrame(
            {
                "time": self.series.times.instants,
                "value": self.series.values,
                "phase": self.cycles % 1,
                "fitted": band["estimate"],
                "lower": band["lower"],
                "upper": band["upper"],
                "trend": band["estimate"] - self.solution(self.cycles, trend=False),
                "residual": self.series.values - band["estimate"],
                "jump": self.solution.unit * smooth.residuals.jumps.sizes,
            }
        )

    @cached_property
    def jumps(self) -> pd.DataFrame:
        """The jumps, largest first. A spike lasts one row; a shock decays with the red noise."""
        found = self.solution.smooth.residuals.jumps
        rows = np.argsort(-np.abs(found.sizes), kind="stable")[: found.number]
        return pd.DataFrame(
            {
                "time": self.series.times.instants[rows],
                "size": self.solution.unit * found.sizes[rows],
                "kind": np.where(found.spikes[rows] != 0, "spike", "shock"),
            }
        )

    @property
    def noise(self) -> FittedNoise:
        """The fitted noise."""
        smooth = self.solution.smooth
        ratio, time = smooth.residuals.shape
        white = self.solution.unit * smooth.variance**0.5
        if smooth.filtered:  # A long tail throws the likelihood's scale far out.
            white = self.solution.unit * smooth.errors.std() / (1 + ratio) ** 0.5
        spreads = (float(white * share**0.5) for share in (1 + ratio, ratio, 1))
        return FittedNoise._make([*spreads, time if ratio else 0.0])

    @cached_property
    def checks(self) -> ResidualChecks:
        """Whether the residuals hold leftover `correlation`, or a `variance` that changes.

        They are the one-step errors of the fitted noise, and lags count rows.
        """
        sampling, smooth = self.solution.sampling, self.solution.smooth
        errors, count = smooth.noise(sampling).whiten(smooth.errors), len(self.cycles)
        scales = np.full(count, smooth.variance**0.5)
        causes = {
            "through the cycle": sampling.phases,
            "with the level": self.solution(self.cycles),
        }
        parameters = 2 if smooth.residuals.shape.ratio else 0
        return ResidualChecks.of(errors, scales, np.ones(count - 1), parameters, causes)

    @cached_property
    def gaps(self) -> list[tuple[float, float]]:
        """The start and end of each stretch of phases without data."""
        return self.solution.sampling.gaps()

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The check on held-out cycles, which takes five more fits; None if too few would stay."""
        return hold_out(METHODS[self.method], self.observations)

    def without_data(self, cycles: np.ndarray) -> np.ndarray:
        """Whether each of some times, counted in cycles, lies in one of the `gaps`."""
        inside = np.zeros(len(cycles), bool)
        for start, end in self.gaps:
            inside |= (cycles - start - 2e-6) % 1 < (end - start) % 1 - 4e-6
        return inside

    def _band(self, cycles: np.ndarray, trend: bool) -> dict[str, np.ndarray]:
        estimate = np.where(self.without_data(cycles), np.nan, self.solution(cycles, trend))
        below, above = self.margins(cycles) if trend else self.solution.margins(cycles, trend)
        return {"estimate": estimate, "lower": estimate - below, "upper": estimate + above}

    def margins(self, cycles: np.ndarray) -> np.ndarray:
        """How far the 95% band reaches below and above, at times counted in cycles."""
        return np.hypot(self.solution.margins(cycles), self.margin_for_period(cycles))

    def margin_for_period(self, cycles: np.ndarray) -> np.ndarray:
        """The part of the `margins` that is due to the error of an estimated period."""
        fit, search = self.solution, self.search
        if search is None or search.calendar:
            return np.zeros(len(cycles))
        error = search.standard_error / search.estimate
        timing = Timing.of(fit.sampling, fit.smooth)._replace(error=error)
        return fit.unit * timing.margin(fit.smooth.curve, cycles)
