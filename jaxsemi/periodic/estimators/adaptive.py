"""The adaptive estimator: an average over priors, after a filter for jumps where they are seen."""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.core.limits import require_memory
from jaxsemi.core.protocols import Estimator
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.periodic.bases import midpoints
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign, PeriodicEstimate, resolved_by
from jaxsemi.periodic.estimators.adaptive_spectrum import Spectrum
from jaxsemi.periodic.estimators.adaptive_structure import Structure

WIDEST = 4097
"""The most coefficients that are estimated."""
CONTRASTS = 8
REJECTION = 4.0
"""The filter halves a residual of this many standard deviations, and drops larger ones."""
MEAN_LOG_NORMAL = -0.6352
"""E ln|N(0, 1)|."""


class Adaptive(Estimator):
    """The posterior mean over a family of priors, with a filter for jumps on paths.

    It has no settings, and follows any change in the units or the offset of y.

    >>> import jaxsemi as js
    >>> study = js.Study(js.PeriodicModel(observation=js.Path()), {"adaptive": js.Adaptive()})
    """

    kind: ClassVar[str] = "adaptive"
    design_type: ClassVar[type] = PeriodicDesign

    def __call__(self, data: Any) -> PeriodicEstimate:
        # Compiled as a whole: run a step at a time, each of its many steps would be compiled.
        return eqx.filter_jit(self.prepare(data.design))(data)

    def prepare(self, design: PeriodicDesign) -> "AdaptiveTables":
        width, samples = min(design.size, WIDEST), design.samples_per_period
        if samples is None or not design.has_increments:
            observed, path = min(design.available, width), None
        else:
            # A path resolves as many coefficients as it has cells, however few its periods.
            observed = min(width, resolved_by(samples))
            path = JumpFilter.prepare(design, observed, width)
        return AdaptiveTables(
            Spectrum.prepare(design, observed, width, 0 if path is None else path.replicates),
            Structure.prepare(design.basis, observed),
            path,
        )


class JumpFilter(eqx.Module):
    """Takes the jumps out of a path's increments."""

    basis: ArrayLike
    """φ_j at the cells' midpoints, from j = 1."""
    contrasts: ArrayLike
    """The mean over periods, then slow cosines of the same norm, which cancel the signal."""

    @classmethod
    def prepare(cls, design: PeriodicDesign, observed: int, width: int) -> "JumpFilter":
        periods, samples = design.periods, design.samples_per_period or 1
        require_memory(40 * samples * width, "the adaptive basis", "lower samples_per_period")
        basis = np.zeros((samples, width))
        basis[:, :observed] = design.basis.evaluate(midpoints(samples), observed)
        orders = np.arange(min(periods, 1 + CONTRASTS))[:, None]
        waves = np.cos(np.pi * orders * midpoints(periods)) * np.sqrt(1 + (orders > 0))
        return cls(basis, waves / periods)

    @property
    def replicates(self) -> int:
        return len(self.contrasts) - 1

    def coefficients(self, increments: Float[Array, "n p"]) -> Float[Array, "rows width"]:
        """θ̂ in the first row; in the others, noise of the same variance and no signal."""
        return self.contrasts @ increments @ self.basis

    def jumps(self, increments: Float[Array, "n p"], pilot: Float[Array, " width"]) -> Array:
        """The coefficients of r − ψ(r)/Eψ′ for the residuals r, with ψ(u) = u/(1 + (u/4)⁸)."""
        residuals = increments - self.basis @ pilot / len(self.basis)
        # The geometric mean is nearly as robust as the median here, and needs no sorting.
        scale = jnp.exp(jnp.mean(jnp.log(jnp.abs(residuals) + 1e-18)) - MEAN_LOG_NORMAL)
        kept = 1 / (1 + jnp.clip(residuals / (REJECTION * scale), -100, 100) ** 8)
        slope = jnp.maximum(jnp.mean(kept * (8 * kept - 7)), 0.5)
        return self.coefficients(residuals * (1 - kept / slope))


class AdaptiveTables(eqx.Module):
    """The adaptive estimator for one design. It works on the coefficients after the mean θ₁."""

    spectrum: Spectrum
    structure: Structure
    path: JumpFilter | None

    @property
    def footprint(self) -> int:
        return self.structure.footprint

    def __call__(self, data: PeriodicData) -> PeriodicEstimate:
        observed, rounding = data.first(self.spectrum.width)
        with jax.default_matmul_precision("highest"):
            if self.path is None or data.increments is None:
                noise = self._noise(observed[None, 1:])
            else:
                rows = self.path.coefficients(data.increments)
                observed = jnp.append(observed[0], rows[0, 1:])
                rounding = jnp.zeros_like(rounding).at[0].set(rounding[0])
                noise = self._path_noise(self.path, data.increments, rows)
        return PeriodicEstimate(observed, rounding - jnp.append(0, noise), data.noise_variance)

    def _noise(self, rows: Float[Array, "rows j"]) -> Float[Array, " j"]:
        """The posterior mean of the noise in the first row."""
        deviations, shrinkage = self.spectrum(rows)
        return self.structure(rows[0], deviations, shrinkage)

    def _path_noise(self, path: JumpFilter, increments: Array, rows: Array) -> Float[Array, " j"]:
        _, shrinkage = self.spectrum(rows[:, 1:])
        unit = jax.lax.stop_gradient(jnp.abs(increments).max()) + 1e-20
        pilot = rows[0] * (1 - jnp.append(0, shrinkage))
        jumps = unit * path.jumps(increments / unit, pilot / unit)[:, 1:]
        # Jumps that lean one way at some phases are part of S: what recurs among them is kept.
        _, jump_shrinkage = self.spectrum(jumps, sceptical=True)
        return self._noise(rows[:, 1:] - jumps) + jump_shrinkage * jumps[0]
