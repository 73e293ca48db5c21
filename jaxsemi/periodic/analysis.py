"""From the noise's Fourier integrals to θ̂ (3.5) and σ̂ (4.3)."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core import draws
from jaxsemi.core.arrays import Table, bucket, matmul, pad_to, safe_sqrt
from jaxsemi.core.memory import require_memory
from jaxsemi.noise.gamma import standard_gamma
from jaxsemi.periodic.bases import by_index, by_wave, wave_norms
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign
from jaxsemi.periodic.expansion import (
    basis_cells,
    change_of_basis,
    expected_coefficients,
    is_trigonometric,
    seen_waves,
)
from jaxsemi.periodic.observation import variance_terms, variance_weights
from jaxsemi.periodic.signals import Signal

MOST_SIGNAL_TERMS = 2**20
"""The energy of S beyond so many terms is lost in the rounding of σ̂."""


class Analysis(eqx.Module):
    """θ̂ = the signal's coefficients as they are seen + the noise's integrals / n.

    Integrals and trigonometric tables have a row of cosine terms and a row of sine terms.
    """

    waves: Table
    """The signal's trigonometric coefficients."""
    scale: Table
    variance_weights: Table | None
    signal: Table
    """E θ̂_j."""
    kept: Table | None
    """1 for the trigonometric coefficients that are kept, if some are not."""
    change: Table | None
    """The matrix from the integrals to the coefficients of another basis."""

    @classmethod
    def prepare(
        cls, signal: Signal, design: PeriodicDesign, full: PeriodicDesign, kept_only: bool = False
    ) -> tuple["Analysis", int, int | None]:
        """Also the highest frequency that it needs, and the cells over which to sum.

        With `kept_only`, σ̂ lacks the terms beyond the kept coefficients.
        """
        n, count = design.periods, (design if kept_only else full).available
        require_memory(300 * count, f"{count:,} coefficients", "lower observation.periods")
        cells, highest, kept, change = design.samples_per_period, count // 2, None, None
        if not is_trigonometric(design):
            cells = basis_cells(design)
            highest, change = cells // 2, change_of_basis(design, cells) / n
        elif count > design.available:
            kept = pad_to(np.ones(design.available), design.size)
        size = bucket(2 * highest) + 1
        if change is not None:
            spare = [(0, 0), (0, size // 2 - highest), (0, design.size - design.available)]
            change = np.pad(change, spare).reshape(-1, design.size)
        waves = seen_waves(signal, design, count)[:count]
        seen = waves if change is None else expected_coefficients(signal, design)
        weights = None if design.why_no_variance else by_wave(variance_weights(full, size))
        observed = by_wave(pad_to(np.ones(count), size))
        analysis = cls(
            waves=by_wave(pad_to(waves, size)),
            scale=observed * wave_norms(size // 2 + 1) / n,
            variance_weights=weights,
            signal=pad_to(seen[: design.available], design.size),
            kept=kept,
            change=change,
        )
        return analysis, highest, cells

    @property
    def frequencies(self) -> int:
        return self.scale.shape[-1]

    def __call__(self, integrals: Float[Array, "2 frequencies"]) -> PeriodicData:
        waves, variance = self.scale * integrals, None
        if self.variance_weights is not None:
            variance = jnp.sum(self.variance_weights * (self.waves + waves) ** 2)
        if self.change is not None:
            noise = matmul(integrals.reshape(-1), self.change)
        elif self.kept is not None:
            noise = self.kept * by_index(waves)[: len(self.kept)]
        else:
            noise = by_index(waves)
        return PeriodicData.of(self.signal, noise, variance)


class WhiteRemainder(eqx.Module):
    """The terms of σ̂ beyond the kept coefficients. In white noise they are one noncentral χ²."""

    signal_norm: Table
    deviation: Table
    terms: Table
    weight: Table

    @classmethod
    def prepare(
        cls, signal: Signal, diffusion: Table, kept: int, full: PeriodicDesign
    ) -> "WhiteRemainder":
        skipped, weight = variance_terms(full)
        first, last = max(skipped, kept), full.available
        waves = seen_waves(signal, full, min(last, MOST_SIGNAL_TERMS))
        return cls(
            signal_norm=safe_sqrt((waves[first:last] ** 2).sum()),
            deviation=diffusion / full.periods**0.5,
            terms=np.float64(last - first),
            weight=np.float64(weight),
        )

    def __call__(self, key: PRNGKeyArray) -> Float[Array, ""]:
        along_key, across_key = jax.random.split(key)
        along = self.signal_norm + self.deviation * draws.normal(along_key)
        across = 2 * standard_gamma(across_key, (self.terms - 1) / 2, 1)[0]
        return self.weight * (along**2 + self.deviation**2 * across)
