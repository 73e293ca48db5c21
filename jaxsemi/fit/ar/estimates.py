"""The study's own estimators, run once in float64 on a real series."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from jaxsemi.autoregression.constraint import Constraint
from jaxsemi.autoregression.least_squares import Fit, least_squares, weighted_least_squares
from jaxsemi.autoregression.mean import LinearMean, Mean
from jaxsemi.autoregression.one_step import one_step
from jaxsemi.core.errors import InputError
from jaxsemi.core.memory import require_memory
from jaxsemi.fit.ar.compiling import compiled
from jaxsemi.fit.ar.equations import Process, standardised
from jaxsemi.fit.ar.weights import LatestLags, affordable_sieve

PLAIN, WEIGHTED, ONE_STEP = "least-squares", "weighted-least-squares", "one-step"
_MOST_UNCOMPILED = 10**7
"""Beyond this n·p², a linear fit is quicker compiled than in NumPy, even when it runs once."""


class Model(NamedTuple):
    """What is fitted."""

    mean: Mean
    constraint: Constraint
    starts: np.ndarray
    """Values of θ to start from. The best end is kept."""
    formula: str | None
    """The user's mean, if there is one."""
    unit_free: bool
    """Whether it means the same in any units, and so can be fitted to standardised values."""

    @property
    def linear(self) -> bool:
        """Whether the mean is the usual intercept + ar1·x1 + …"""
        return self.formula is None


linear_mean = cache(LinearMean.of_order)


@dataclass(frozen=True)
class Estimate:
    """One estimator's result, in the units of the transformed series."""

    names: tuple[str, ...]
    values: np.ndarray
    root: np.ndarray
    """A square root of the covariance, which an offset in the data would make ill-conditioned."""
    residuals: np.ndarray
    scales: np.ndarray
    """σ̂(x), for each equation."""
    mean: tuple[float, float] | None
    """For a stationary linear fit: intercept/(1 − ar1 − …), and its standard error."""

    @property
    def covariance(self) -> np.ndarray:
        """It allows for a variance that changes with the lags."""
        return self.root @ self.root.T

    @property
    def parameters(self) -> pd.Series:
        return pd.Series(self.values, self.names)

    @property
    def standard_errors(self) -> pd.Series:
        return pd.Series(np.linalg.norm(self.root, axis=1), self.names)

    @property
    def innovation_variance(self) -> float:
        return float(np.mean(self.residuals**2))


class Estimation(NamedTuple):
    """Every estimator on one set of equations."""

    ends: np.ndarray
    estimates: dict[str, Estimate]
    directions: np.ndarray
    """An orthonormal basis, (n, d), for the columns of D = ∂r/∂θ at least squares."""
    classical_errors: np.ndarray
    """The standard errors of least squares if the variance is constant."""


def _least_squares(mean: Mean, lags: Any, response: Any, start: Any) -> tuple[Fit, jax.Array]:
    fit = least_squares(mean, lags, response, start)
    return fit, mean.derivatives(fit.parameters, lags)


def estimate(model: Model, process: Process, ends: np.ndarray) -> Estimation:
    mean = model.mean
    needed = 64 * len(ends) * (mean.order + len(mean.names))
    require_memory(needed, f"order {mean.order} on {len(ends):,} equations", "lower --order")
    centre, scale = standardised(process.values[ends]) if model.unit_free else (0.0, 1.0)
    data = (
        (process.lags(ends, mean.order) - centre) / scale,
        (process.values[ends] - centre) / scale,
    )
    fits, design = _run(model, *data)
    restore = np.eye(len(mean.names))
    if model.unit_free:
        restore[0] = [scale, *[-centre] * mean.order]
    estimates = {name: _in_units(fit, model, restore, centre, scale) for name, fit in fits.items()}
    directions, triangle = np.linalg.qr(design.T)
    classical = (
        np.linalg.norm(restore @ np.linalg.inv(triangle), axis=1) * fits[PLAIN].variances[0] ** 0.5
    )
    return Estimation(ends, estimates, directions, classical)


def _run(model: Model, lags: np.ndarray, response: np.ndarray) -> tuple[dict[str, Fit], np.ndarray]:
    """The fits, and D at least squares."""
    in_numpy = model.linear and lags.size * model.mean.order <= _MOST_UNCOMPILED

    def call(function: Callable[..., Any], **arguments: Any) -> Any:
        if in_numpy and function is not one_step:
            with np.errstate(all="ignore"):  # A fit that fails says so itself.
                return function(model.mean, lags, response, **arguments)
        program = compiled(function, lags.size, *{"constraint"}.intersection(arguments), "mean")
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, program(model.mean, lags, response, **arguments))

    tries = (call(_least_squares, start=start) for start in model.starts)
    plain, design = min(tries, key=lambda tried: (tried[0].failed, tried[0].variances[0]))
    _check(plain, PLAIN, model)
    start, variant = plain.parameters, affordable_sieve(*lags.shape)
    fits = {PLAIN: plain, WEIGHTED: call(weighted_least_squares, variant=variant, start=start)}
    if not (constraint := model.constraint).is_empty:
        # To leave out some of what the law depends on would be to declare another constraint.
        variant = variant if constraint.depends_on is None else LatestLags(constraint.dimension)
        fits[ONE_STEP] = call(one_step, constraint=constraint, variant=variant, start=start)
    for name, fit in fits.items():
        _check(fit, name, model)
    return fits, design


def _check(fit: Fit, name: str, model: Model) -> None:
    if not fit.failed and (fit.covariance.diagonal() > 0).all():
        return
    if model.linear:
        raise InputError(
            f"{name} has no unique solution: the lags depend on each other, or give each value "
            "exactly; lower --order, or check that this is the right column"
        )
    cause = (
        "cannot tell the parameters apart" if fit.singular and fit.converged else "did not converge"
    )
    raise InputError(
        f"{name} {cause}; check that the mean is finite at these values and has no spare "
        "parameter, and give starting values with --start NAME=VALUE"
    )


def _in_units(fit: Fit, model: Model, restore: np.ndarray, centre: float, scale: float) -> Estimate:
    """Undo X → (X − centre)/scale, which moves only the intercept."""
    values, mean = restore @ fit.parameters, None
    values[0] += centre
    if model.linear and np.abs(roots(values[1:])).max() < 1:
        remainder = 1 - values[1:].sum()
        level = fit.parameters[0] / remainder
        gradient = np.array([1.0, *[level] * model.mean.order]) / remainder
        mean = centre + scale * level, scale * np.sqrt(gradient @ fit.covariance @ gradient)
    spreads = np.sqrt(fit.covariance.diagonal())
    sizes, axes = np.linalg.eigh(fit.covariance / np.outer(spreads, spreads))
    root = restore @ (spreads[:, None] * (axes * np.sqrt(sizes.clip(0))) @ axes.T)
    scales = scale * np.sqrt(fit.variances)
    residuals = scale * np.asarray(fit.residuals)
    return Estimate(model.mean.names, values, root, residuals, scales, mean)


def roots(coefficients: np.ndarray) -> np.ndarray:
    """Those of zᵖ − ar1·zᵖ⁻¹ − …, which are inside the unit circle for a stationary series."""
    companion = np.eye(len(coefficients), k=-1)
    companion[0] = coefficients
    return np.linalg.eigvals(companion)
