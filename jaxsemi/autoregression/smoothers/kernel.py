"""The kernel variant: Nadaraya–Watson averages and a kernel score, at a cost of O(n²)."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.smoothers.ranks import RANK_LEVELS, quantiles, ranks, typical_variance
from jaxsemi.autoregression.smoothers.sieve_variance import REWEIGHTINGS
from jaxsemi.autoregression.smoothers.variant import (
    Score,
    ScoreEstimator,
    Stratum,
    Variant,
    standardise,
    within,
)
from jaxsemi.core.parameters.component import parameter
from jaxsemi.core.tracing.arrays import ArrayLike, pad_to

BLOCK = 32
"""Rows are smoothed this many at a time, so no n × n matrix is ever held."""
LARGEST_SQUARE = 45.0
"""The cap on e² in typical variances, which is |e| at ten medians for normal residuals."""


class Kernel(Variant):
    """Gaussian kernels in the ranks and the residuals, each row left out of its own estimate.

    >>> import jaxsemi as js
    >>> estimator = js.OneStep(depends_on=[], variant=js.Kernel(bandwidth=0.5))
    """

    kind: ClassVar[str] = "kernel"
    bandwidth: float = parameter(
        0.3, "(0, inf)", "For σ²(b) and ρ(b): the bandwidth in ranks is this times n^(−1/(4+q))."
    )
    score_bandwidth: float = parameter(
        1.2, "(0, inf)", "For the score: the bandwidth in robust s.d. is this times n^(−1/(5+q))."
    )
    score_ridge: float = parameter(
        3.0, "(0, inf)", "Added to the kernel sum under the score, to calm it where data are few."
    )

    def given(self, conditions: Float[Array, "q n"]) -> "KernelSmoother":
        return KernelSmoother(self, conditions)

    def footprint(self, length: int, conditions: int) -> int:
        return length * (4 * BLOCK + 4 * conditions)


class KernelSmoother:
    """The kernel estimates for one data set."""

    reweightings = REWEIGHTINGS

    def __init__(self, settings: Kernel, conditions: Float[Array, "q n"]) -> None:
        self.settings, self.conditions = settings, conditions
        self.count, self.length = conditions.shape
        self.ranks = ranks(conditions, quantiles(conditions, RANK_LEVELS))

    def variances(self, residuals: Float[Array, " n"]) -> Float[Array, " n"]:
        if not self.count:
            return jnp.ones_like(residuals)
        squares = jnp.minimum(residuals**2 / typical_variance(residuals), LARGEST_SQUARE)
        squares /= jnp.mean(squares)
        return jnp.maximum(1 + self._average(squares[None] - 1)[0], 0.1)

    def expectations(
        self, columns: Float[Array, "d n"], rows: Stratum = None
    ) -> Float[Array, "d n"]:
        """The regression on 1 and b, plus the local average of its residuals."""
        design = within(jnp.vstack([jnp.ones(self.length), standardise(self.conditions)]), rows)
        orthonormal = matmul(inverse_root(gram(design)), design)
        linear = matmul(matmul(columns, orthonormal.T), orthonormal)
        return linear + self._average(columns - linear, rows) if self.count else linear

    def score_estimator(
        self, pilot: Float[Array, " n"], scales: Float[Array, " n"], odd: bool, rows: Stratum = None
    ) -> ScoreEstimator:
        pooled = jnp.concatenate([pilot, -pilot]) if odd else pilot
        lower, upper = quantiles(pooled, np.array([0.25, 0.75]))
        spread = jnp.clip((upper - lower) / 1.349, 1e-3, jnp.std(pooled))
        return partial(self._score, spread=spread, odd=odd, stratum=rows)

    def _score(self, z: Array, spread: Array, odd: bool, stratum: Stratum) -> Score:
        """L = −f′/f for the kernel density f of z given b, from the sums aₖ = Σ kernel·δᵏ."""
        rank_width = self.length ** (-1 / (5 + self.count))
        width = self.settings.score_bandwidth * spread * rank_width
        scaled = z / width

        def moments(rows: Array, closeness: Array) -> Array:
            total = jnp.zeros((len(rows), 3))
            for sign in (1, -1) if odd else (1,):
                gaps = scaled[rows, None] - sign * scaled
                kernel = within(_exp(closeness - gaps**2 / 2), stratum)
                sums = [jnp.sum(kernel * gaps**power, axis=1) for power in range(3)]
                total += jnp.stack(sums, axis=1)
            return total

        a0, a1, a2 = self._in_blocks(moments, rank_width)
        density = a0 + self.settings.score_ridge
        values = a1 / (width * density)
        slopes = (a0 - a2) / (width**2 * density) + values**2
        values -= 0.0 if odd else jnp.mean(values, where=stratum)
        # Smoothing flattens the score; this restores E[L²] = E[L′].
        factor = jnp.mean(slopes, where=stratum) / jnp.mean(values**2, where=stratum)
        return Score(factor * values, factor * slopes)

    def _average(self, columns: Float[Array, "k n"], rows: Stratum = None) -> Float[Array, "k n"]:
        """Nadaraya–Watson averages of centred columns; 0 for a row with no neighbours."""
        with_ones = within(jnp.vstack([columns, jnp.ones(self.length)]), rows)
        width = self.settings.bandwidth * self.length ** (-1 / (4 + self.count))
        sums = self._in_blocks(lambda _, closeness: matmul(_exp(closeness), with_ones.T), width)
        return sums[:-1] / (sums[-1] + 0.1)

    def _in_blocks(self, sums: Callable[[Array, Array], Array], width: ArrayLike) -> Array:
        """`sums(rows, closeness)` for all rows; closeness is the log-kernel in the ranks."""
        everyone, scaled = jnp.arange(self.length), self.ranks / width

        @jax.checkpoint
        def block(rows: Array) -> Array:
            distances = sum((variable[rows, None] - variable) ** 2 for variable in scaled)
            return sums(rows, jnp.where(rows[:, None] == everyone, -1e3, -distances / 2))

        blocks = pad_to(np.arange(self.length), -(-self.length // BLOCK) * BLOCK).reshape(-1, BLOCK)
        return jax.lax.map(block, blocks).reshape(blocks.size, -1)[: self.length].T


def _exp(exponents: Array) -> Array:
    """exp, stopping short of the subnormal numbers that slow a CPU down."""
    return jnp.exp(jnp.maximum(exponents, -50.0))
