"""What `fit_ar` returns."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxsemi.fit.ar.estimation.estimates import Estimation
from jaxsemi.fit.ar.estimation.outcomes import PLAIN
from jaxsemi.fit.ar.findings import HORIZON, ARFindings
from jaxsemi.fit.ar.summary import summarise
from jaxsemi.fit.forecast_tables import forecast_file
from jaxsemi.fit.outputs import save_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ARFit(ARFindings):
    """An autoregression fitted by several estimators. Its figures are the `preferred` one's.

    `fit_ar` makes one.

    >>> import numpy as np, jaxsemi as js
    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> fit = js.fit_ar(np.convolve(noise, 0.6 ** np.arange(30))[:300], order=1)
    >>> fit.parameters.index.tolist(), len(fit.forecast(6))
    (['intercept', 'ar1'], 6)
    """

    def summary(self, horizon: int = 0) -> str:
        """The estimates side by side, the tests, the warnings, and `horizon` forecasts."""
        return summarise(self, horizon)

    def __repr__(self) -> str:
        return self.summary()

    def plot(self, horizon: int = HORIZON) -> "Figure":
        """The series with its forecasts, the residuals, and their autocorrelation."""
        from jaxsemi.fit.ar.figure import draw

        return draw(self, self.forecast(horizon) if self.can_forecast else None)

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
            tables["forecast.csv"] = forecast_file(self.forecast(horizon))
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
            "residual_checks": self.checks.record(),
            "driving_rows": series.rows[self.drivers].tolist(),
            "without_driving_rows": self.without_drivers
            and _estimation_record(self.without_drivers),
        }
        return {**record, "notes": self.notes, "warnings": self.warnings}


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
