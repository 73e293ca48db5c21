"""The sieve variant: series estimates whose size is chosen from the data, at a cost linear in n."""

import math
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression import legendre
from jaxsemi.autoregression.algebra import gram, inverse_root
from jaxsemi.autoregression.ranks import ranks, typical_variance
from jaxsemi.autoregression.sieve_score import SieveScore
from jaxsemi.autoregression.variant import Score, ScoreEstimator, Variant, standardise
from jaxsemi.core.arrays import Table
from jaxsemi.core.either import each, library, matmul, scan, sigmoid
from jaxsemi.core.parameters import parameter

LARGEST_RESOLUTION = 7
SCORING_STEPS = 4
MEAN_PENALTY = 4.0
"""For ρ. It is higher than for σ², since a ρ that fits noise costs more than one that is flat."""
TAIL_DEGREE = 4
"""The tail column needs as much evidence as a polynomial of this degree."""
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
        1.0, "(0, inf)", "Scales the evidence that the score needs to leave a textbook law's."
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
        exponents = _exponents(self.length, self.count)
        polynomials = legendre.basis(each(ranks, conditions), exponents)
        degrees = exponents.sum(axis=1)
        low = np.count_nonzero(degrees <= 2)
        # Each modifier multiplies every step of the score, so squares wait for a longer series.
        modifying = slice(1, low if low <= 1 + resolution(self.length) else 1 + self.count)
        self.modifiers = polynomials[modifying], degrees[modifying]
        tails = each(_tail, conditions)
        self.basis = library(conditions).vstack([polynomials[:low], tails, polynomials[low:]])
        self.degrees = np.insert(degrees, low, [TAIL_DEGREE] * self.count)
        self.orthonormal = _orthonormalise(self.basis, self.degrees)
        self.coarse = self.orthonormal[:low]

    def variances(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        """A log-linear fit to e² by Fisher scoring, with each term kept as far as it stands out."""
        penalty = self.settings.variance_penalty
        xp = library(residuals, self.orthonormal, penalty)
        if not self.count:
            return xp.ones_like(residuals)
        squares = residuals**2 / typical_variance(residuals)

        def excess(logarithm: Array) -> Array:
            return xp.minimum(squares * xp.exp(-logarithm), LARGEST_SQUARE) - 1

        def improve(logarithm: Array, _: Array) -> tuple[Array, Array]:
            errors = excess(logarithm)
            terms = matmul(self.orthonormal, logarithm + errors)
            kept, slopes = _threshold(terms, xp.mean(errors**2) + 1e-3, self.degrees, penalty)
            change = xp.clip(matmul(kept, self.orthonormal) - logarithm, -1.5, 1.5)
            return xp.clip(logarithm + change, -LOG_RANGE, LOG_RANGE), slopes

        logarithm, slopes = scan(improve, xp.zeros_like(squares), np.arange(SCORING_STEPS))
        # A row that helped to set its own weight would make the standard errors too small.
        own_share = matmul(slopes[-1], self.orthonormal**2) * excess(logarithm)
        return xp.exp(logarithm - xp.clip(own_share, -1.5, 1.5))

    def expectations(self, columns: Float[Array, "d n"]) -> Float[Array, "d n"]:
        """The regression on 1 and b, plus the terms in Ψ that stand out."""
        design = jnp.concatenate([self.basis[:1], standardise(self.conditions), self.basis[1:]])
        degrees = np.concatenate([np.zeros(self.count, int), self.degrees])
        orthonormal = _orthonormalise(design, degrees)
        terms = matmul(columns, orthonormal.T)
        unexplained = (columns - matmul(terms, orthonormal)) ** 2 + 1e-6 * columns**2
        noise = jnp.mean(unexplained, axis=1, keepdims=True)
        return matmul(_threshold(terms, noise, degrees, MEAN_PENALTY)[0], orthonormal)

    def score_estimator(self, pilot: Float[Array, " n"], odd: bool) -> ScoreEstimator:
        size, penalty = resolution(self.length), self.settings.score_penalty
        estimate = SieveScore(pilot, odd, size, *self.modifiers, penalty)
        if odd or not self.count:
            return estimate

        def centred(standardised: Array) -> Score:
            """Less its regression on Ψ(2), since a score has mean 0 given b."""
            values, slopes = estimate(standardised)
            return Score(values - matmul(matmul(self.coarse, values), self.coarse), slopes)

        return centred


def _tail(values: Float[Array, " n"]) -> Float[Array, " n"]:
    """A column that keeps growing where ranks cannot, as log σ² does under ARCH."""
    centred = standardise(values[None])[0]
    return library(values).log1p(centred**2 / (3 * typical_variance(centred) + 1e-12)) * 4


def _threshold(
    terms: Array, noise: Array, degrees: np.ndarray, penalty: Table
) -> tuple[Array, Array]:
    """Each term times the probability that it is real, and the derivative of that product.

    The prior odds fall with the degree, so a function that is constant costs almost nothing.
    """
    evidence = terms**2 / noise
    chance = sigmoid(evidence / 2 - penalty * degrees)
    chance = library(chance).where(degrees == 0, 1.0, chance)
    return chance * terms, chance * (1 + (1 - chance) * evidence)


def _exponents(length: int, conditions: int) -> np.ndarray:
    size = resolution(length)
    degree = max(1, min(2 * size, length // (10 * max(conditions, 1))))
    return legendre.exponents(conditions, degree, min(size, degree))


def _orthonormalise(columns: Float[Array, "k n"], degrees: np.ndarray) -> Float[Array, "k n"]:
    """B such that BᵀB is the hat matrix of the regression on the columns, with a light ridge."""
    return matmul(inverse_root(gram(columns) + np.diag(2.0 * degrees**2)), columns)
