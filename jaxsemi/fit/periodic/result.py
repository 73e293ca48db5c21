"""The result of a periodic fit."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jaxsemi.fit.forecast_tables import forecast_file, forecast_text
from jaxsemi.fit.outputs import save_fit
from jaxsemi.fit.periodic.findings import PeriodicFindings
from jaxsemi.fit.periodic.forecasting.forecasts import forecast
from jaxsemi.fit.periodic.summary import describe, record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PeriodicFit(PeriodicFindings):
    """A periodic curve, a trend and the noise around them. Made by `fit_periodic`.

    >>> import numpy as np, jaxsemi as js
    >>> hours = np.arange(240.0)
    >>> values = 5 + np.sin(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 0.1, 240)
    >>> fit = js.fit_periodic(hours, values, period=24)
    >>> fit.predict([246, 258]).round(1)
    array([6., 4.])
    """

    def __repr__(self) -> str:
        return self.summary()

    def forecast(self, horizon: int = 10, level: float = 0.95) -> pd.DataFrame:
        """`forecast`, `lower` and `upper` for new observations, with the noise carried forward.

        The times go on by the series' usual step, and skip phases that have no data. After a
        logarithm all three are in the units of the data, and the forecast is a geometric mean.
        """
        return forecast(self, horizon, level).apply(self.transform.backward)

    def summary(self, horizon: int = 0) -> str:
        """What was read and what was found, in words, and `horizon` forecasts."""
        if not horizon:
            return describe(self)
        title = f"Forecasts of {self.data_name}, with 95% intervals:"
        return "\n\n".join([describe(self), title, forecast_text(self.forecast(horizon))])

    def plot(self, horizon: int = 0) -> "Figure":
        """The curve, the series, the residuals, and any periodogram and forecasts."""
        from jaxsemi.fit.periodic.figure import draw

        return draw(self, self.forecast(horizon) if horizon else None)

    def save(self, folder: str | Path, horizon: int = 0) -> Path:
        """Write `fit.json`, `fit.png`, and a CSV file for each table."""
        tables = {"curve.csv": self.curve(), "fitted.csv": self.fitted, "jumps.csv": self.jumps}
        if self.search:
            tables["periodogram.csv"] = self.search.periodogram
        if horizon:
            tables["forecast.csv"] = forecast_file(self.forecast(horizon))
        return save_fit(folder, record(self), tables, self.plot(horizon), self.series.source)
