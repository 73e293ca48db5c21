"""The sieve's estimate of σ²(b), and weights from it, for studies and fits alike. NumPy or JAX."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.smoothers.legendre import LegendreBasis, column_degrees
from jaxsemi.autoregression.smoothers.ranks import thinned, typical_variance
from jaxsemi.core.tracing.array_api import ArrayLike, namespace, repeat

if TYPE_CHECKING:
    from jaxtyping import Float

REWEIGHTINGS = 2
"""The times that weighted least squares estimates σ² and fits again."""
SCORING_STEPS = 4
LARGEST_SQUARE = 30.0
"""The cap on z², which keeps one huge shock from setting its neighbours' weights."""
LOG_RANGE = math.log(50)
"""σ̂² stays within this log-factor of the typical variance."""
MOST_LEVERAGE = 10
"""Times the average. Restrained weights take no row beyond this, or its leverage without them."""
FEWEST_ROWS = 12_000
"""A long series gives the sieve at least so many. Its basis has then stopped growing."""
_BLOCK = 4096


class SieveVariance:
    """σ²(b) for one data set, as a log-linear series in Ψ."""

    reweightings = REWEIGHTINGS

    def __init__(self, conditions: Float[ArrayLike, "q n"], penalty: ArrayLike = 1.0) -> None:
        self.conditions, self.penalty = conditions, penalty
        self.count, self.length = conditions.shape
        self.basis_at, self.degrees = (
            LegendreBasis(conditions),
            column_degrees(*conditions.shape[::-1]),
        )
        self.basis = self.basis_at(conditions)
        self.whitener = whitener(self.basis, self.degrees)
        self.orthonormal = matmul(self.whitener, self.basis)

    def variances(self, residuals: Float[ArrayLike, " n"]) -> Float[ArrayLike, " n"]:
        xp = namespace(residuals)
        if not self.count:
            return xp.ones_like(residuals)
        return xp.exp(log_variances(self.orthonormal, self.degrees, residuals, self.penalty)[0])


class ThinnedVariance:
    """The same from some of the rows of a long series, for which one round of weights is enough."""

    reweightings = 1

    def __init__(self, conditions: ArrayLike, penalty: ArrayLike, rows: np.ndarray) -> None:
        self.conditions, self.rows = conditions, rows
        self.sieve = SieveVariance(conditions.take(rows, axis=1), penalty)

    def variances(self, residuals: Float[ArrayLike, " n"]) -> Float[ArrayLike, " n"]:
        xp, sieve, rows = namespace(residuals), self.sieve, self.rows
        own, terms = log_variances(sieve.orthonormal, sieve.degrees, residuals[rows], sieve.penalty)
        coefficients = matmul(terms, sieve.whitener)
        # NumPy works in blocks of the basis that stay in the processor's cache.
        edges = range(_BLOCK, len(residuals), _BLOCK) if xp is np else ()
        blocks = xp.split(self.conditions, list(edges), axis=1)
        every = xp.concatenate([matmul(coefficients, sieve.basis_at(block)) for block in blocks])
        every = every.clip(-LOG_RANGE, LOG_RANGE)
        if xp is not np:
            return xp.exp(every.at[rows].set(own))
        every[rows] = own
        return np.exp(every)


def sieve_for_weights(
    lags: Float[ArrayLike, "p n"], penalty: ArrayLike = 1.0
) -> SieveVariance | ThinnedVariance:
    """For weighted least squares, which needs only some 24√(np) rows to learn σ²(x) from."""
    rows = thinned(lags.shape[1], max(FEWEST_ROWS, round(24 * math.sqrt(lags.size))))
    is_long = len(rows) < lags.shape[1]
    return ThinnedVariance(lags, penalty, rows) if is_long else SieveVariance(lags, penalty)


def whitener(columns: Float[ArrayLike, "k n"], degrees: np.ndarray) -> Float[ArrayLike, "k k"]:
    """W such that, with B = W·columns, BᵀB is the hat matrix of a regression with a light ridge."""
    return inverse_root(gram(columns) + np.diag(2.0 * degrees**2))


def log_variances(
    orthonormal: Float[ArrayLike, "k n"],
    degrees: np.ndarray,
    residuals: Float[ArrayLike, " n"],
    penalty: ArrayLike = 1.0,
) -> tuple[Float[ArrayLike, " n"], Float[ArrayLike, " k"]]:
    """A log-linear fit to e² by Fisher scoring, with each term kept as far as it stands out.

    Returns log σ̂² at each row, up to a constant and without that row's own part, and the terms.
    """
    xp, squares = (
        namespace(orthonormal, residuals, penalty),
        residuals**2 / typical_variance(residuals),
    )

    def excess(logarithm: ArrayLike) -> ArrayLike:
        return xp.minimum(squares * xp.exp(-logarithm), LARGEST_SQUARE) - 1

    def improve(state: tuple[ArrayLike, ...]) -> tuple[ArrayLike, ...]:
        errors = excess(logarithm := state[0])
        terms = matmul(orthonormal, logarithm + errors)
        noise = matmul(errors, errors) / len(errors) + 1e-3
        kept, slopes = threshold(terms, noise, degrees, penalty)
        change = (matmul(kept, orthonormal) - logarithm).clip(-1.5, 1.5)
        return (logarithm + change).clip(-LOG_RANGE, LOG_RANGE), kept, slopes

    start = xp.zeros_like(squares), *[xp.zeros_like(squares, shape=len(degrees))] * 2
    logarithm, kept, slopes = repeat(improve, start, SCORING_STEPS)
    # A row that helped to set its own weight would make the standard errors too small.
    self_influence = matmul(slopes, orthonormal**2) * excess(logarithm)
    return logarithm - self_influence.clip(-1.5, 1.5), kept


def threshold(
    terms: ArrayLike, noise: ArrayLike, degrees: np.ndarray, penalty: ArrayLike
) -> tuple[ArrayLike, ArrayLike]:
    """Each term times the probability that it is real, and the derivative of that product.

    The prior odds fall with the degree, so a function that is constant costs almost nothing.
    """
    xp, evidence = namespace(terms, penalty), terms**2 / noise
    log_odds = evidence / 2 - penalty * degrees
    chance = xp.where(degrees == 0, 1.0, 0.5 + xp.tanh(log_odds / 2) / 2)
    return chance * terms, chance * (1 + (1 - chance) * evidence)


def restrained(
    variances: Float[ArrayLike, " n"],
    residuals: Float[ArrayLike, " n"],
    directions: Float[ArrayLike, "d n"],
) -> Float[ArrayLike, " n"]:
    """The variances, raised where a weight lifts its row's leverage far above the average.

    A smoother extrapolates at lags unlike all the others, and may give one such row the whole fit.
    `directions` is the design of least squares, made orthonormal.
    """
    xp, (size, count), weights = namespace(variances), directions.shape, 1 / variances
    root = inverse_root(matmul(directions * weights, directions.T))
    leverages = weights * (matmul(root, directions) ** 2).sum(axis=0)
    limits = xp.maximum((directions**2).sum(axis=0), MOST_LEVERAGE * size / count)
    shares = limits / xp.maximum(leverages, limits)
    # Each row's part in the variance of θ̂, and the factor on the sum if weights take those shares.
    parts = leverages * weights * residuals**2
    factor = (parts * shares**2).sum() / ((leverages * shares).sum() / size) ** 2 / parts.sum()
    # It must pay by about a fifth. A ramp keeps the estimate continuous, for its gradients.
    return variances / (1 + xp.clip((0.85 - factor) / 0.1, 0, 1) * (shares - 1))


def rescaled(
    shape: Float[ArrayLike, " n"], residuals: Float[ArrayLike, " n"]
) -> Float[ArrayLike, " n"]:
    """The multiple of these variances with which the standardised residuals have mean square 1."""
    return shape * (residuals**2 / shape).mean()
