"""Forecasts, with intervals from simulated futures.

Each future has its own θ, drawn around the estimate, and shocks drawn from the standardised
residuals and scaled by σ̂(x). So the intervals allow for skew, heavy tails, a changing variance
and the error of the fit.
"""

from collections.abc import Callable
from numbers import Integral

import numpy as np
import pandas as pd

from jaxsemi.autoregression.mean import Mean
from jaxsemi.core.errors import InputError
from jaxsemi.fit.ar.equations import Process
from jaxsemi.fit.ar.estimates import Estimate, Model

FUTURES = 4000
LONGEST_HORIZON = 5000
_KNOTS = np.linspace(0, 1, 7)
_ROWS_FOR_SCALE = 20_000


def forecast(
    process: Process, model: Model, fit: Estimate, ends: np.ndarray, horizon: int, level: float
) -> pd.DataFrame:
    """In the units of the data. After a logarithm, the forecast is a geometric mean."""
    order, transform = model.mean.order, process.transform
    check_horizon(horizon)
    if not 0 < level < 1:
        raise InputError(f"level {level} is outside (0, 1); 0.95 gives 95% intervals")
    if not can_forecast(process, order):
        raise InputError("a gap falls among the last lags, so there is no forecast; lower --order")
    generator, latest = np.random.default_rng(0), process.values[: -order - 1 : -1]
    stride = 1 + len(ends) // _ROWS_FOR_SCALE
    lags = process.lags(ends[::stride], order)
    scale_at = _scale_function(lags, fit.scales[::stride])
    shocks = (fit.residuals - fit.residuals.mean())[::stride] / scale_at(lags)

    def noise(recent: np.ndarray) -> np.ndarray:
        return scale_at(recent) * generator.choice(shocks, FUTURES)

    with np.errstate(all="ignore"):
        futures = _run(model.mean, _draws(fit, generator), latest, horizon, noise)
        # A linear mean carries expectations forward exactly.
        expected = _run(model.mean, fit.values[:, None], latest, horizon, lambda _: 0.0)
        paths = np.hstack([expected if model.linear else futures.mean(axis=1)[:, None], futures])
        if transform.differences:
            paths = transform.forward(process.series.values[-1:]) + np.cumsum(paths, axis=0)
        lower, upper = np.quantile(paths[:, 1:], [(1 - level) / 2, (1 + level) / 2], axis=1)
        columns = {"forecast": paths[:, 0], "lower": lower, "upper": upper}
        columns = {name: transform.backward(column) for name, column in columns.items()}
    return pd.DataFrame(columns, process.spacing.ahead(horizon).rename(process.series.time_name))


def check_horizon(horizon: int) -> None:
    if not isinstance(horizon, Integral) or not 1 <= int(horizon) <= LONGEST_HORIZON:
        raise InputError(f"the horizon must be from 1 to {LONGEST_HORIZON:,} steps, not {horizon}")


def can_forecast(process: Process, order: int) -> bool:
    return bool(process.history[-1] >= order - 1)


def _run(
    mean: Mean, parameters: np.ndarray, latest: np.ndarray, horizon: int, noise: Callable
) -> np.ndarray:
    """The recursion, as (horizon, futures). `parameters` is (d, futures)."""
    recent, steps = np.tile(latest, (parameters.shape[1], 1)), []
    for _ in range(horizon):
        steps.append(mean(parameters, recent) + noise(recent))
        recent = np.column_stack([steps[-1], recent[:, :-1]])
    return np.array(steps)


def _draws(fit: Estimate, generator: np.random.Generator) -> np.ndarray:
    normals = generator.standard_normal((len(fit.values), FUTURES))
    return fit.values[:, None] + fit.root @ normals


def _scale_function(lags: np.ndarray, scales: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """σ̂ at new lags: additive and piecewise linear in the logarithm, and flat beyond the data."""
    knots = np.quantile(lags, _KNOTS, axis=0)
    widths = np.where(np.diff(knots, axis=0) > 0, np.diff(knots, axis=0), np.inf)

    def ramps(points: np.ndarray) -> np.ndarray:
        return np.clip((points[:, None] - knots[:-1]) / widths, 0, 1).reshape(len(points), -1)

    design, logarithms = ramps(lags), np.log(scales)
    centre = design.mean(axis=0)
    design -= centre
    slopes = np.linalg.solve(design.T @ design + np.eye(len(centre)), design.T @ logarithms)
    return lambda points: np.clip(
        np.exp(logarithms.mean() + (ramps(points) - centre) @ slopes), scales.min(), scales.max()
    )
