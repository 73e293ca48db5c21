"""Every estimator, run once in float64 on a real series."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxsemi.autoregression.estimators.averaged import averaged
from jaxsemi.autoregression.estimators.least_squares import Fit, Regression, weighted_least_squares
from jaxsemi.autoregression.smoothers.sieve_variance import sieve_for_weights
from jaxsemi.core.limits import require_memory
from jaxsemi.fit.ar.estimation.equations import Process, lagged, standardised
from jaxsemi.fit.ar.estimation.model import Specification
from jaxsemi.fit.ar.estimation.outcomes import AVERAGED, ONE_STEP, PLAIN, WEIGHTED, checked


@dataclass(frozen=True)
class AREstimate:
    """One estimator's result, in the units of the transformed series.

    >>> import numpy as np, jaxsemi as js
    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> fit = js.fit_ar(np.convolve(noise, 0.6 ** np.arange(30))[:300], order=1)
    >>> fit.estimates["least-squares"].standard_errors.index.tolist()
    ['intercept', 'ar1']
    """

    names: tuple[str, ...]
    """Of the parameters."""
    values: np.ndarray
    """Their estimates, in that order."""
    root: np.ndarray
    """A square root of the covariance, which an offset in the data would make ill-conditioned."""
    residuals: np.ndarray
    """One for each equation."""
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
    estimates: dict[str, AREstimate]
    classical_errors: np.ndarray
    """The standard errors of least squares if the variance is constant."""
    regression: Regression
    weighted: Fit
    """Weighted least squares, in the units of `regression`, which may be standardised."""

    @property
    def directions(self) -> np.ndarray:
        """An orthonormal basis, (n, d), for the columns of D = ∂r/∂θ at least squares."""
        return self.regression.linear.orthonormal.T


def estimate(model: Specification, process: Process, ends: np.ndarray) -> Estimation:
    mean = model.mean
    needed = 64 * len(ends) * (mean.order + len(mean.names))
    require_memory(needed, f"order {mean.order} on {len(ends):,} equations", "lower --order")
    centre, scale = standardised(process.values[ends]) if model.unit_free else (0.0, 1.0)
    values = (process.values - centre) / scale
    lags, response = lagged(values, ends, mean.order), values[ends]
    regression = _regression(model, lags, response)
    fits = _fits(model, regression)
    restore = np.eye(len(mean.names))
    if model.unit_free:
        restore[0] = [scale, *[-centre] * mean.order]
    estimates = {name: _in_units(fit, model, restore, centre, scale) for name, fit in fits.items()}
    spreads = np.linalg.norm(restore @ regression.linear.whitener.T, axis=1)
    classical = spreads * regression.plain.variances[0] ** 0.5
    return Estimation(ends, estimates, classical, regression, fits[WEIGHTED])


def _regression(model: Specification, lags: np.ndarray, response: np.ndarray) -> Regression:
    if model.linear:
        return Regression(model.mean, lags, response)
    from jaxsemi.fit.ar.estimation.compiled import best_regression

    return best_regression(model.mean, model.starts, lags, response)


def _fits(model: Specification, regression: Regression) -> dict[str, Fit]:
    plain = weighted = checked(regression.plain, PLAIN, not model.linear)
    if model.mean.order:
        weighted = weighted_least_squares(regression, sieve_for_weights(regression.lags.T))
    fits = {PLAIN: plain, WEIGHTED: checked(weighted, WEIGHTED, not model.linear)}
    if model.constraint:
        from jaxsemi.fit.ar.estimation.compiled import efficient

        fits[ONE_STEP] = checked(
            efficient(regression, model.constraint), ONE_STEP, not model.linear
        )
        fits[AVERAGED] = averaged(regression, weighted, fits[ONE_STEP])
    return fits


def _in_units(
    fit: Fit, model: Specification, restore: np.ndarray, centre: float, scale: float
) -> AREstimate:
    """Undo X → (X − centre)/scale, which moves only the intercept."""
    values, mean = restore @ fit.parameters, None
    values[0] += centre
    if model.linear and np.abs(roots(values[1:])).max(initial=0) < 1:
        remainder = 1 - values[1:].sum()
        level = fit.parameters[0] / remainder
        gradient = np.array([1.0, *[level] * model.mean.order]) / remainder
        mean = centre + scale * level, scale * np.sqrt(gradient @ fit.covariance @ gradient)
    spreads = np.sqrt(fit.covariance.diagonal())
    sizes, axes = np.linalg.eigh(fit.covariance / np.outer(spreads, spreads))
    root = restore @ (spreads[:, None] * (axes * np.sqrt(sizes.clip(0))) @ axes.T)
    scales = scale * np.sqrt(fit.variances)
    return AREstimate(model.mean.names, values, root, scale * fit.residuals, scales, mean)


def roots(coefficients: np.ndarray) -> np.ndarray:
    """Those of zᵖ − ar1·zᵖ⁻¹ − …, which are inside the unit circle for a stationary series."""
    companion = np.eye(len(coefficients), k=-1)
    companion[:1] = coefficients
    return np.linalg.eigvals(companion)
