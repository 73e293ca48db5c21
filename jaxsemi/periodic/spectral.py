"""The `continuous` and `folded` observations, which are drawn a frequency at a time."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxsemi.core.arrays import Table, pad_to
from jaxsemi.core.parameters import parameter
from jaxsemi.noise.processes import Noise
from jaxsemi.periodic.bases import by_index, by_wave, trigonometric_coefficients, wave_norms
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign
from jaxsemi.periodic.fourier_noise import FourierNoise
from jaxsemi.periodic.observation import Engine, Observation, sampled_design, variance_weights
from jaxsemi.periodic.signals import Signal
from jaxsemi.periodic.transform import Route


class Continuous(Observation):
    """All of y is observed, and gives θ̂_j for j ≤ n (3.4)."""

    kind: ClassVar[str] = "continuous"

    def design(self) -> PeriodicDesign:
        return PeriodicDesign(self.periods, self.periods, self.basis)

    def engine(self, signal: Signal, noise: Noise) -> Engine:
        seen = signal.fourier_coefficients(self.periods)
        return SpectralEngine.prepare(seen, noise, self.design(), self.transform)


class Folded(Observation):
    """The increments of y over p cells a period, summed over the periods."""

    kind: ClassVar[str] = "folded"
    samples_per_period: int = parameter(128, "[1, 1e7]", "p, the number of cells in a period.")

    def design(self) -> PeriodicDesign:
        return sampled_design(self.periods, self.samples_per_period, self.basis)

    def engine(self, signal: Signal, noise: Noise) -> Engine:
        seen = trigonometric_coefficients(signal.cell_means(self.samples_per_period))
        return SpectralEngine.prepare(seen, noise, self.design(), self.transform)


class SpectralEngine(eqx.Module):
    """θ̂ = the signal's coefficients as they are seen + the noise's integrals / n (3.5).

    Its tables have a row of cosine terms and a row of sine terms.
    """

    signal: Table
    noise: FourierNoise
    scale: Table
    variance_weights: Table | None

    @classmethod
    def prepare(
        cls, seen: Table, noise: Noise, design: PeriodicDesign, route: Route
    ) -> "SpectralEngine":
        n, available, frequencies = design.periods, design.available, design.size // 2 + 1
        drive = noise.as_ou_levy().drive(n)
        observed = by_wave(pad_to(np.ones(available), design.size))
        return cls(
            signal=by_wave(pad_to(seen[:available], design.size)),
            noise=FourierNoise.prepare(
                drive, n, available // 2, frequencies, design.samples_per_period, route
            ),
            scale=observed * wave_norms(frequencies) / n,
            variance_weights=None if design.why_no_variance else by_wave(variance_weights(design)),
        )

    @property
    def footprint(self) -> int:
        return self.noise.footprint

    def __call__(self, key: PRNGKeyArray) -> PeriodicData:
        noise = self.scale * self.noise(key)
        variance = None
        if self.variance_weights is not None:
            variance = jnp.sum(self.variance_weights * (self.signal + noise) ** 2)
        return PeriodicData.of(by_index(self.signal), by_index(noise), variance)

    def log_prob(self, key: PRNGKeyArray) -> Table:
        return self.noise.log_prob(key)
