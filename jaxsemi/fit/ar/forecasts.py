"""Forecasts, with intervals from simulated futures.

Each future has its own θ, drawn around the estimate, and shocks drawn from the standardised
residuals and scaled by σ̂(x). So the intervals allow for skew, heavy tails, a changing variance
and the error of the fit.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError
from jaxsemi.fit.ar.estimation.equations import Process
from jaxsemi.fit.ar.estimation.estimates import AREstimate
from jaxsemi.fit.ar.estimation.model import Specification
from jaxsemi.fit.forecast_tables import check_horizon, forecast_table

FUTURES = 4000
_KNOTS = np.linspace(0, 1, 7)
_ROWS_FOR_SCALE = 20_000


def forecast(
    process: Process,
    model: Specification,
    fit: AREstimate,
    ends: np.ndarray,
    horizon: int,
    level: float,
) -> pd.DataFrame:
    """In the units of the data. After a logarithm, the forecast is a geometric mean."""
    order, transform = model.mean.order, process.transform
    check_horizon(horizon, level)
    if not can_forecast(process, order):
        raise InputError("a gap falls among the last lags, so there is no forecast; lower --order")
    with np.errstate(all="ignore"):
        paths = _paths(process, model, fit, ends, horizon)
        if transform.differences:
            paths = transform.forward(process.series.values[-1:]) + np.cumsum(paths, axis=0)
        lower, upper = np.quantile(paths[:, 1:], [(1 - level) / 2, (1 + level) / 2], axis=1)
        columns = {"forecast": paths[:, 0], "lower": lower, "upper": upper}
        columns = {name: transform.backward(column) for name, column in columns.items()}
    return forecast_table(columns, process.spacing.ahead(horizon), process.series)


def can_forecast(process: Process, order: int) -> bool:
    return bool(process.history[-1] >= order - 1)


def _paths(
    process: Process, model: Specification, fit: AREstimate, ends: np.ndarray, horizon: int
) -> np.ndarray:
    """For each step ahead, the forecast and then the futures."""
    generator, order = np.random.default_rng(0), model.mean.order
    latest, reach = process.values[: -order - 1 : -1], 3 * np.ptp(process.values)
    shocks, scale_at = _shocks(process, fit, ends, order)
    # The error of θ̂ enters to first order, as in its covariance: a full draw would bias a curve.
    nudge = 1.0 if model.linear else 1e-3
    misses = fit.root @ generator.normal(size=(len(fit.root), FUTURES))
    nudged = fit.values[:, None] + nudge * misses
    recent, paths = np.tile(latest, (1 + FUTURES, 1)), np.empty((horizon, 1 + FUTURES))
    for step in paths:
        step[:] = model.mean(fit.values, recent)
        futures = step[1:]
        if not model.linear:  # A linear mean carries the forecast itself forward exactly.
            step[0] = futures.mean()
        futures += (model.mean(nudged, recent[1:]) - futures) / nudge
        futures += scale_at(recent[1:]) * generator.choice(shocks, FUTURES)
        recent = np.column_stack([step, recent])[:, :order]
        if not model.linear:
            _replace_lost(recent[1:], model.mean(fit.values, recent[1:]), reach, generator)
    return paths


def _replace_lost(
    recent: np.ndarray, means: np.ndarray, reach: float, generator: np.random.Generator
) -> None:
    """A formula may blow up, or be undefined, beyond the data. Such a future copies another."""
    kept = np.abs(means - np.median(means[np.isfinite(means)])) <= reach
    if kept.any():
        recent[~kept] = recent[generator.choice(np.flatnonzero(kept), np.count_nonzero(~kept))]


def _shocks(
    process: Process, fit: AREstimate, ends: np.ndarray, order: int
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Standardised residuals, and the function σ̂ that scales them."""
    stride = 1 + len(ends) // _ROWS_FOR_SCALE
    lags = process.lags(ends[::stride], order)
    scale_at = _scale_function(lags, fit.scales[::stride])
    shocks = fit.residuals[::stride] / scale_at(lags)
    return shocks - shocks.mean(), scale_at


def _scale_function(lags: np.ndarray, scales: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """σ̂ at new lags: additive and piecewise linear in the logarithm, and flat beyond the data."""
    if not lags.size:
        return lambda points: np.full(len(points), scales[0])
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
