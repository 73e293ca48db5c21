"""The sieve variant: series estimates whose size is chosen from the data, at a cost linear in n."""

from functools import partial
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import matmul
from jaxsemi.autoregression.smoothers.legendre import column_degrees, resolution
from jaxsemi.autoregression.smoothers.mixture import mixture_score
from jaxsemi.autoregression.smoothers.sieve_score import SieveScore
from jaxsemi.autoregression.smoothers.sieve_variance import (
    SieveVariance,
    sieve_for_weights,
    threshold,
    whitener,
)
from jaxsemi.autoregression.smoothers.variant import (
    Score,
    ScoreEstimator,
    Stratum,
    VarianceSmoother,
    Variant,
    standardise,
    within,
)
from jaxsemi.core.parameters.component import parameter

MEAN_PENALTY = 4.0
"""For ρ. It is higher than for σ², since a ρ that fits noise costs more than one that is flat."""
FEWEST_FOR_MIXTURE = 400


class Sieve(Variant):
    """Legendre series in the ranks for σ²(b) and ρ(b), and score matching for the score.

    >>> import jaxsemi as js
    >>> estimator = js.OneStep(depends_on=[], variant=js.Sieve(score_penalty=2.0))
    """

    kind: ClassVar[str] = "sieve"
    variance_penalty: float = parameter(
        1.0, "(0, inf)", "Scales the evidence that a term of log σ² needs in order to be kept."
    )
    score_penalty: float = parameter(
        1.0, "(0, inf)", "Scales the evidence that the score needs to leave a textbook law's."
    )

    def given(self, conditions: Float[Array, "q n"]) -> "SieveSmoother":
        return SieveSmoother(self, conditions)

    def for_weights(self, lags: Float[Array, "p n"]) -> VarianceSmoother:
        return sieve_for_weights(lags, self.variance_penalty)

    def footprint(self, length: int, conditions: int) -> int:
        columns, steps = len(column_degrees(length, conditions)), 2 * resolution(length) + 2
        return length * (2 * (columns - conditions) + steps * (3 + 2 * conditions))

    def variance_footprint(self, length: int, conditions: int) -> int:
        return 3 * length * len(column_degrees(length, conditions))


class SieveSmoother(SieveVariance):
    """The sieve's estimates for one data set."""

    def __init__(self, settings: Sieve, conditions: Float[Array, "q n"]) -> None:
        super().__init__(conditions, settings.variance_penalty)
        self.settings = settings
        low = np.count_nonzero(self.degrees <= 2)
        # Each modifier multiplies every step of the score, so squares wait for a longer series.
        modifying = slice(1, low if low <= 1 + resolution(self.length) else 1 + self.count)
        self.modifiers = self.basis[modifying], self.degrees[modifying]
        self.coarse = self.orthonormal[:low]

    def expectations(
        self, columns: Float[Array, "d n"], rows: Stratum = None
    ) -> Float[Array, "d n"]:
        """The regression on 1 and b, plus the terms in Ψ that stand out."""
        design = jnp.concatenate([self.basis[:1], standardise(self.conditions), self.basis[1:]])
        design = within(design, rows)
        degrees = np.concatenate([np.zeros(self.count, int), self.degrees])
        orthonormal = matmul(whitener(design, degrees), design)
        terms = matmul(columns, orthonormal.T)
        unexplained = (columns - matmul(terms, orthonormal)) ** 2 + 1e-6 * columns**2
        noise = jnp.mean(unexplained, axis=1, keepdims=True, where=rows)
        return matmul(threshold(terms, noise, degrees, MEAN_PENALTY)[0], orthonormal)

    def score_estimator(
        self, pilot: Float[Array, " n"], scales: Float[Array, " n"], odd: bool, rows: Stratum = None
    ) -> ScoreEstimator:
        size, penalty = resolution(self.length), self.settings.score_penalty
        may_move = self.count and rows is None and self.length >= FEWEST_FOR_MIXTURE
        rival = partial(mixture_score, self.conditions, scales, odd) if may_move else None
        estimate = SieveScore(pilot, odd, size, *self.modifiers, penalty, rows, rival)
        if odd or not self.count:
            return estimate
        coarse = self.coarse
        if rows is not None:
            coarse = within(coarse, rows)
            coarse = matmul(
                whitener(coarse, self.degrees[: len(coarse)] / self.length**0.5), coarse
            )

        def centred(standardised: Array) -> Score:
            """Less its regression on Ψ(2), since a score has mean 0 given b."""
            values, slopes = estimate(standardised)
            return Score(values - matmul(matmul(coarse, values), coarse), slopes)

        return centred
