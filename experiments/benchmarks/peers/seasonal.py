"""statsmodels' two seasonal forecasters, for evenly spaced values with `slots` rows a cycle.

Each is fitted to some values, and gives a function that forecasts a cycle ahead from those values
or from a longer history that begins with them.
"""

import warnings
from collections.abc import Callable

import numpy as np
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.holtwinters import ExponentialSmoothing

Forecaster = Callable[[np.ndarray], np.ndarray]


def autoreg(values: np.ndarray, slots: int) -> Forecaster:
    """A line, a dummy for each slot, and the best by AIC of three sets of lags."""
    choices = [1, 2], [*range(1, 7)], [*range(1, min(slots - 1, 13)), slots - 1, slots, slots + 1]
    fits = (
        AutoReg(values, lags, "ct", True, period=slots, hold_back=max(slots + 1, 6)).fit()
        for lags in choices
        if len(lags) + 2 * slots + 5 < len(values)
    )
    fit = min(fits, key=lambda fit: fit.aic)
    (level, slope), dummies, weights = np.split(fit.params, [2, slots + 1])
    lags, seasons = np.array(fit.model.ar_lags), np.append(0, dummies)

    def forecast(history: np.ndarray) -> np.ndarray:
        path = np.append(history, np.zeros(slots))
        for row in range(len(history), len(path)):
            line = level + slope * (row + 1)
            path[row] = line + seasons[row % slots] + weights @ path[row - lags]
        return path[-slots:]

    np.testing.assert_allclose(forecast(values)[:3], fit.forecast(3), rtol=1e-6)
    return forecast


def holt_winters(values: np.ndarray, slots: int, trend: str | None = None) -> Forecaster:
    """Additive. The first states are estimated too, unless there are many slots."""
    form = {"seasonal": "add", "seasonal_periods": slots}
    start = "estimated" if slots <= 24 else "heuristic"
    with warnings.catch_warnings(action="ignore"):
        found = (
            ExponentialSmoothing(values, trend, **form, initialization_method=start).fit().params
        )
    parts = ["level", "seasonal", *(["trend"] if trend else [])]
    states = {f"initial_{part}": found[f"initial_{part}".replace("onal", "ons")] for part in parts}
    weights = {f"smoothing_{part}": found[f"smoothing_{part}"] for part in parts}

    def forecast(history: np.ndarray) -> np.ndarray:
        model = ExponentialSmoothing(
            history, trend, **form, initialization_method="known", **states
        )
        return model.fit(**weights, optimized=False).forecast(slots)

    return forecast
