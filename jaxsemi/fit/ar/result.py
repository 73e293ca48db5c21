"""What `fit_ar` returns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxsemi.fit.ar.contradiction import ConstraintTest
from jaxsemi.fit.ar.equations import Process
from jaxsemi.fit.ar.estimates import Estimate, Estimation
from jaxsemi.fit.ar.forecasts import can_forecast, forecast
from jaxsemi.fit.ar.linear import PLAIN, WEIGHTED
from jaxsemi.fit.ar.model import Model
from jaxsemi.fit.ar.order import OrderChoice
from jaxsemi.fit.ar.summary import summarise
from jaxsemi.fit.outputs import save_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HORIZON = 10


@dataclass(frozen=True, repr=False)
class ARFit:
    """An autoregression fitted by several estimators. Its own figures are the `preferred` one's.

    That names the most precise estimator whose assumptions the data do not contradict.
    """

    process: Process
    model: Model
    estimation: Estimation
    tests: dict[str, ConstraintTest]
    """Whether the data contradict the constraint."""
    preferred: str
    order_choice: OrderChoice | None
    drivers: list[int]
    """The positions, in order of time, of observations that drive the fit on their own."""
    without_drivers: Estimation | None
    notes: list[str]
    """What was read, skipped and chosen."""
    warnings: list[str]

    @property
    def estimates(self) -> dict[str, Estimate]:
        """By estimator: `least-squares`, `weighted-least-squares` and perhaps `one-step`."""
        return self.estimation.estimates

    @property
    def _chosen(self) -> Estimate:
        """The preferred estimate. Least squares has no σ̂(x), and borrows that of the weights."""
        scales = self.estimates[WEIGHTED if self.preferred == PLAIN else self.preferred].scales
        return replace(self.estimates[self.preferred], scales=scales)

    @property
    def order(self) -> int:
        return self.model.mean.order

    @property
    def observations(self) -> int:
        """The number of equations."""
        return len(self.estimation.ends)

    @property
    def parameters(self) -> pd.Series:
        return self._chosen.parameters

    @property
    def standard_errors(self) -> pd.Series:
        return self._chosen.standard_errors

    @property
    def residuals(self) -> np.ndarray | pd.Series:
        """One for each equation, after the transform: a Series if the data were pandas objects."""
        return self._like_input(self._chosen.residuals)

    @property
    def fitted(self) -> np.ndarray | pd.Series:
        """The one-step-ahead predictions, in the form of `residuals`."""
        return self.process.values[self.estimation.ends] - self.residuals

    @property
    def can_forecast(self) -> bool:
        """False if a gap falls among the last lags."""
        return can_forecast(self.process, self.order)

    def forecast(self, horizon: int = HORIZON, level: float = 0.95) -> pd.DataFrame:
        """`forecast`, `lower` and `upper` at the next times, in the units of the data."""
        return forecast(
            self.process, self.model, self._chosen, self.estimation.ends, horizon, level
        )

    def summary(self, horizon: int = 0) -> str:
        """The estimates side by side, the tests, the warnings, and `horizon` forecasts."""
        return summarise(self, horizon)

    def __repr__(self) -> str:
        return self.summary()

    def plot(self, horizon: int = HORIZON) -> "Figure":
        """The series with its forecasts, the residuals, and their autocorrelation."""
        from jaxsemi.fit.ar.figure import draw

        return draw(self, self._chosen, self.forecast(horizon) if self.can_forecast else None)

    def save(self, folder: str | Path, horizon: int = HORIZON) -> Path:
        """Write `fit.json`, `fitted.csv`, `forecast.csv` and `fit.png`."""
        ends, estimate = self.estimation.ends, self._chosen
        columns = {
            "time": self.process.series.times.labels[ends],
            "value": self.process.values[ends],
            "fitted": self.process.values[ends] - estimate.residuals,
            "residual": estimate.residuals,
            "scale": estimate.scales,
        }
        tables = {"fitted.csv": pd.DataFrame(columns)}
        if self.can_forecast:
            times = self.process.spacing.ahead(horizon).rename("time")
            tables["forecast.csv"] = self.forecast(horizon).set_axis(times).reset_index()
        source = self.process.series.source
        return save_fit(folder, self.record(), tables, self.plot(horizon), source)

    def record(self) -> dict[str, Any]:
        """The contents of `fit.json`."""
        series, choice = self.process.series, self.order_choice
        record = {
            **_estimation_record(self.estimation),
            "model": "autoregression",
            "series": self.process.label,
            "rows": len(series),
            "gaps": int(np.count_nonzero(~self.process.spacing.linked)),
            "order": self.order,
            "preferred": self.preferred,
            "order_selection": choice and choice._asdict(),
            "constraint_tests": {
                name: {**test._asdict(), "contradicted": test.contradicted}
                for name, test in self.tests.items()
            },
            "driving_rows": series.rows[self.drivers].tolist(),
            "without_driving_rows": self.without_drivers
            and _estimation_record(self.without_drivers),
        }
        return {**record, "notes": self.notes, "warnings": self.warnings}

    def _like_input(self, values: np.ndarray) -> np.ndarray | pd.Series:
        series = self.process.series
        if series.index is None:
            return values
        index = series.index[series.rows[self.estimation.ends]]
        return pd.Series(values, index, name=series.value_name)


def _estimation_record(estimation: Estimation) -> dict[str, Any]:
    estimates = {}
    for name, estimate in estimation.estimates.items():
        mean, error = estimate.mean or (None, None)
        estimates[name] = {
            "parameters": estimate.parameters.to_dict(),
            "standard_errors": estimate.standard_errors.to_dict(),
            "mean": mean,
            "mean_standard_error": error,
            "innovation_variance": estimate.innovation_variance,
        }
    classical = zip(
        estimation.estimates[PLAIN].names, estimation.classical_errors.tolist(), strict=True
    )
    estimates[PLAIN]["classical_standard_errors"] = dict(classical)
    return {"observations": len(estimation.ends), "estimates": estimates}
