"""Tests of whether the data contradict a constraint, for studies and fits alike. NumPy or JAX.

A constraint makes Σ g(x)·h(ε) vanish on average, for suitable functions g of the lags and h of
the innovation. Each test takes a few bounded ones, at the residuals of weighted least squares,
which is right whether or not the constraint holds. Comparing the two estimates (Hausman's test)
would have no null distribution under Gaussian noise, where their variances are equal.
"""

from typing import NamedTuple

import jax.scipy.special
import numpy as np
import scipy.special

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.estimators.least_squares import Fit, Regression
from jaxsemi.autoregression.mixing.moments import Invariance, moments_to_test
from jaxsemi.autoregression.smoothers.legendre import additive_polynomials
from jaxsemi.core.tracing.arrays import ArrayLike, namespace

LEVEL = 0.05
CONDITIONING_DEGREE = 5
RIDGE = 3e-5
"""The share of a column's sum of squares below which what is new in it counts for nothing."""


class Verdict(NamedTuple):
    """The outcome of one test."""

    statistic: ArrayLike
    """Close to χ² if the constraint holds."""
    degrees_of_freedom: ArrayLike
    p_value: ArrayLike

    @property
    def contradicted(self) -> ArrayLike:
        return self.p_value < LEVEL


class Moments(NamedTuple):
    """Functions of a row that have mean 0 under the constraint, as (k, n), with slopes in e."""

    values: ArrayLike
    slopes: ArrayLike
    ridges: ArrayLike = None
    """The sum of squares at which each is as good as 0, if that is not a share of its own."""


def constraint_tests(
    regression: Regression, weighted: Fit, constraint: Constraint
) -> dict[str, Verdict]:
    """A test for each part of the constraint, by its name. Only a mixing group needs JAX."""
    lags, residuals = regression.lags, weighted.residuals
    spread, found = 2 * abs(residuals).mean(), {}
    if constraint.group.mixes:
        invariance = Invariance(constraint.group, lags.T, weighted.variances)
        found["invariance"] = Moments(*moments_to_test(invariance, residuals))
    elif merged := constraint.merged_lags:
        # Given b, the lags tell nothing of the innovation's spread or skew.
        features = additive_polynomials(lags.T[np.array(merged)], 2)[1:]
        conditions, signs = constraint.fold(lags)
        given = _span(additive_polynomials(conditions, CONDITIONING_DEGREE))
        left = features - matmul(matmul(features, given.T), given)
        left *= left.std(axis=1, keepdims=True) > 0.05
        shapes, slopes = _powers(signs * residuals, spread, (2, 3))
        shapes -= matmul(matmul(shapes, given.T), given)
        found[_name(constraint)] = _products(left, shapes, signs * slopes)
    if constraint.has_flip or constraint.has_strata:
        rows = constraint.flipped(lags) if constraint.has_strata else 1.0
        features = rows * additive_polynomials(lags.T[:1], 2)
        found["symmetry"] = _products(features, *_powers(residuals, spread, (1, 3)))
    influences = regression.influences(weighted)
    return {name: _test(moments, regression, influences) for name, moments in found.items()}


def _name(constraint: Constraint) -> str:
    if constraint.depends_on is None:
        return "invariance"
    formulas = constraint.depends_on if isinstance(constraint.depends_on, tuple) else ["B(x)"]
    return f"dependence on {' and '.join(formulas)} alone" if formulas else "independence"


def _powers(
    residuals: ArrayLike, spread: ArrayLike, powers: tuple[int, ...]
) -> tuple[ArrayLike, ArrayLike]:
    """h = tanh(e/spread)ᵏ for each power k, and h′."""
    xp = namespace(residuals)
    squashed = xp.tanh(residuals / spread)
    lower = xp.stack([squashed ** (power - 1) for power in powers])
    return lower * squashed, np.array(powers)[:, None] * lower * (1 - squashed**2) / spread


def _products(features: ArrayLike, *shapes_and_slopes: ArrayLike) -> Moments:
    length = features.shape[1]
    return Moments(*((features[:, None] * part).reshape(-1, length) for part in shapes_and_slopes))


def _span(columns: ArrayLike, ridges: ArrayLike = None) -> ArrayLike:
    """The columns made orthonormal. One that adds nothing to those before it shrinks to 0."""
    xp, products = namespace(columns), gram(columns)
    ridges = RIDGE * products.diagonal() if ridges is None else ridges
    return matmul(inverse_root(products + xp.diag(ridges + (ridges == 0))), columns)


def _test(moments: Moments, regression: Regression, influences: ArrayLike) -> Verdict:
    """Whether they all have mean 0, allowing for the error in θ̂."""
    xp, sensitivities = regression.xp, matmul(moments.slopes, regression.linear.orthonormal.T)
    standardised = _span(moments.values - matmul(sensitivities, influences), moments.ridges)
    statistic = (standardised.sum(axis=1) ** 2).sum()
    freedom = xp.maximum(xp.round((standardised**2).sum()), 1)
    special = scipy.special if xp is np else jax.scipy.special
    return Verdict(statistic, freedom, special.gammaincc(freedom / 2, statistic / 2))
