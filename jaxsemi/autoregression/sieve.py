"""The sieve variant: series estimates whose size is chosen from the data, at a cost linear in n."""

import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression import legendre
from jaxsemi.autoregression.algebra import gram, inverse_root
from jaxsemi.autoregression.ranks import ranks, typical_variance
from jaxsemi.autoregression.sieve_score import SieveScore
from jaxsemi.autoregression.variant import ScoreEstimator, Variant, standardise
from jaxsemi.core.arrays import matmul
from jaxsemi.core.parameters import parameter

LARGEST_RESOLUTION = 7
SCORING_STEPS = 4
LARGEST_SQUARE = 30.0
"""The cap on z², which keeps one huge shock from setting its neighbours' weights."""
LOG_RANGE = math.log(50)
"""σ̂² stays within this log-factor of the typical variance."""


def resolution(length: int) -> int:
    """K = n^(1/5), which sets the size of every basis. The cap keeps the cost linear in n."""
    return min(round(length**0.2), LARGEST_RESOLUTION)


class Sieve(Variant):
    """Legendre series in the ranks for σ²(b) and ρ(b), and score matching for the score."""

    kind: ClassVar[str] = "sieve"
    variance_penalty: float = parameter(
        1.0, "(0, inf)", "Scales the evidence that a term of log σ² needs in order to be kept."
    )
    score_penalty: float = parameter(
        1.0, "(0, inf)", "Scales the price of each degree of freedom in the estimated score."
    )

    def given(self, conditions: Float[Array, "q n"]) -> "SieveSmoother":
        return SieveSmoother(self, conditions)

    def footprint(self, length: int, conditions: int) -> int:
        columns = len(_exponents(length, conditions))
        return length * (3 * columns + 4 * (2 * resolution(length) + 2) * (1 + conditions))


class SieveSmoother:
    """The sieve's estimates for one data set."""

    def __init__(self, settings: Sieve, conditions: Float[Array, "q n"]) -> None:
        self.settings, self.conditions = settings, conditions
        self.count, self.length = conditions.shape
        self.sandwich = False
        exponents = _exponents(self.length, self.count)
        self.degrees = exponents.sum(axis=1)
        self.basis = legendre.basis(jax.vmap(ranks)(conditions), exponents)
        self.orthonormal = _orthonormalise(self.basis, 2.0 * self.degrees**2)

    def variances(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        """A log-linear fit to e² by Fisher scoring, with each term kept as far as it stands out."""
        if not self.count:
            return jnp.ones_like(residuals)
        squares = residuals**2 / typical_variance(residuals)

        def excess(logarithm: Array) -> Array:
            return jnp.minimum(squares * jnp.exp(-logarithm), LARGEST_SQUARE) - 1

        def improve(logarithm: Array, _: None) -> tuple[Array, Array]:
            errors = excess(logarithm)
            terms = matmul(self.orthonormal, logarithm + errors)
            kept, slopes = self._threshold(terms, jnp.mean(errors**2))
            change = jnp.clip(matmul(kept, self.orthonormal) - logarithm, -1.5, 1.5)
            return jnp.clip(logarithm + change, -LOG_RANGE, LOG_RANGE), slopes

        logarithm, slopes = jax.lax.scan(improve, jnp.zeros_like(squares), length=SCORING_STEPS)
        # A row that helped to set its own weight would make the standard errors too small.
        own_share = matmul(slopes[-1], self.orthonormal**2) * excess(logarithm)
        return jnp.exp(logarithm - jnp.clip(own_share, -1.5, 1.5))

    def expectations(self, columns: Float[Array, "d n"]) -> Float[Array, "d n"]:
        """The projection on Ψ and on b itself, which is exact for a column linear in b."""
        design = jnp.concatenate([self.basis[:1], standardise(self.conditions), self.basis[1:]])
        ridge = np.concatenate([np.zeros(1 + self.count), 2.0 * self.degrees[1:] ** 2])
        orthonormal = _orthonormalise(design, ridge)
        return matmul(matmul(columns, orthonormal.T), orthonormal)

    def score_estimator(self, pilot: Float[Array, " n"], odd: bool) -> ScoreEstimator:
        modifiers = np.flatnonzero((self.degrees > 0) & (self.degrees <= 2))
        return SieveScore(
            pilot,
            odd,
            resolution(self.length),
            self.basis[modifiers],
            self.degrees[modifiers],
            self.settings.score_penalty,
        )

    def _threshold(self, terms: Array, noise: Array) -> tuple[Array, Array]:
        """Each term times the probability that it is real, and the derivative of that product.

        The prior odds fall with the degree, so a constant variance costs almost nothing.
        """
        hurdles = self.settings.variance_penalty * (2.0 + 1.0 * self.degrees)
        evidence = terms**2 / jnp.maximum(noise, 1e-3)
        chance = jnp.where(self.degrees == 0, 1.0, jax.nn.sigmoid((evidence - hurdles) / 2))
        return chance * terms, chance * (1 + (1 - chance) * evidence)


def _exponents(length: int, conditions: int) -> np.ndarray:
    size = resolution(length)
    degree = max(1, min(2 * size, length // (10 * max(conditions, 1))))
    return legendre.exponents(conditions, degree, min(size, degree))


def _orthonormalise(columns: Float[Array, "k n"], ridge: np.ndarray) -> Float[Array, "k n"]:
    """B such that BᵀB is the hat matrix of the ridge regression on the columns."""
    return matmul(inverse_root(gram(columns) + np.diag(ridge)), columns)
