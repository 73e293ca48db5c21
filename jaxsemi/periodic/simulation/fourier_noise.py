"""Exact draws of the noise's Fourier integrals, at a cost of one draw a coefficient and a jump."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.kernels import draws, threefry
from jaxsemi.core.kernels.fusion import unfused
from jaxsemi.core.tracing.arrays import ArrayLike, namespace, pad_to
from jaxsemi.noise.decay import mean_decay
from jaxsemi.noise.path import Drive
from jaxsemi.noise.train import JumpPiece, JumpTrain, locate
from jaxsemi.periodic.simulation import spreading
from jaxsemi.periodic.simulation.response import continuous_response, sampled_response
from jaxsemi.periodic.simulation.transform import FourierSums, Route

_stored_normals = unfused(draws.to_normal)


class FourierNoise(eqx.Module):
    """Draws I_k = ∫₀ⁿ e^(2πikt) dξ for k ≤ highest, or the same sums from p samples a period.

    Each table has a row of real parts and a row of imaginary parts. `response` has the formulas.
    """

    from_first: ArrayLike
    from_second: ArrayLike
    """What I_k gains from each of its two standard normal draws."""
    from_last_value: ArrayLike
    regression: ArrayLike
    """What ξ_n gains from each draw. Frequency 0 has a draw to spare, for the residual."""
    jumps: "_JumpSums | None"

    @classmethod
    def prepare(
        cls, drive: Drive, n: int, highest: int, frequencies: int, p: int | None, route: Route
    ) -> "FourierNoise":
        """Tables for k ≤ highest, padded with zeros to `frequencies` columns."""
        a = drive.slope
        response = (
            continuous_response(a, n, highest) if p is None else sampled_response(a, n, highest, p)
        )
        xp = namespace(a)
        first, second = _directions(highest, p)
        deviation = xp.sqrt(response.variance)
        on_first = (response.covariance * first.conj()).real / abs(first) ** 2 / deviation
        on_second = 2 * (response.covariance * second.conj()).real / deviation
        on_second = on_second + response.residual * (np.arange(highest + 1) == 0)

        def rows(values: ArrayLike) -> ArrayLike:
            return pad_to(namespace(values).stack([values.real, values.imag], 1), frequencies).T

        jumps = None
        if drive.jumps is not None:
            gain = response.passed * spreading.deconvolution(frequencies)[: highest + 1]
            sums = FourierSums.prepare(spreading.grid_points(frequencies), frequencies, route)
            compensator = drive.jumps.drift * n * mean_decay(a * n)
            samples = None if p is None else np.uint32(p)
            factor, train = drive.jumps.factored()
            gains = rows(factor * gain), rows(1j * factor * gain)
            jumps = _JumpSums(train, factor, a, compensator, samples, sums, *gains)
        return cls(
            from_first=rows(drive.diffusion * deviation * first * response.passed),
            from_second=rows(drive.diffusion * deviation * second * response.passed),
            from_last_value=rows(response.leaked),
            regression=rows(drive.diffusion * (on_first + 1j * on_second)),
            jumps=jumps,
        )

    @property
    def footprint(self) -> int:
        frequencies = self.regression.shape[-1]
        return 96 * frequencies + (self.jumps.train.footprint if self.jumps else 0)

    def __call__(self, key: PRNGKeyArray) -> Float[Array, "2 frequencies"]:
        brownian_key, jump_key = threefry.split(key)
        bits = draws.word_pairs(brownian_key, self.regression.shape[-1])
        first, second = map(_stored_normals, bits)
        integrals = self.from_first * first + self.from_second * second
        last_value = jnp.sum(self.regression[0] * first + self.regression[1] * second)
        if self.jumps is not None:
            jump_integrals, jump_last_value = self.jumps(jump_key)
            integrals, last_value = integrals + jump_integrals, last_value + jump_last_value
        return integrals + self.from_last_value * last_value

    def log_prob(self, key: PRNGKeyArray) -> ArrayLike:
        return self.jumps.train.log_prob(threefry.split(key)[1]) if self.jumps else 0.0


def _directions(highest: int, p: int | None) -> tuple[np.ndarray, np.ndarray]:
    """U_k = s.d. × (first·Z + second·Z′). It is real at k = 0, and imaginary at k = p/2."""
    first, second = np.full(highest + 1, 0.5**0.5 + 0j), np.full(highest + 1, 0.5**0.5 * 1j)
    first[0], second[0] = 1, 0
    if 2 * highest == p:
        first[-1], second[-1] = 1j, 0
    return first, second


class _JumpSums(eqx.Module):
    """What the jumps add to each I_k directly, and to ξ_n."""

    train: JumpTrain
    factor: ArrayLike
    slope: ArrayLike
    compensator: ArrayLike
    samples: ArrayLike | None
    sums: FourierSums
    from_real: ArrayLike
    from_imaginary: ArrayLike
    """What I_k gains from each part of the grid's Fourier sum."""

    def __call__(self, key: PRNGKeyArray) -> tuple[Float[Array, "2 frequencies"], Array]:
        empty = jnp.zeros(spreading.grid_points(self.sums.frequencies) + spreading.WIDTH)
        grid, last_value = self.train.fold(key, self._add, (empty, jnp.zeros(())))
        real, imaginary = self.sums(spreading.wrap(grid))
        integrals = self.from_real * real + self.from_imaginary * imaginary
        return integrals, self.factor * last_value - self.compensator

    def _add(self, total: tuple[Array, Array], piece: JumpPiece) -> tuple[Array, Array]:
        grid, last_value = total
        phase, size = piece.phase, piece.size
        if self.samples is not None:
            # A sampled jump decays to the end of its cell, and is seen at the cell's midpoint.
            remainder = locate(phase, self.samples)[1]
            size = size * jnp.exp(self.slope * remainder / self.samples)
            to_midpoint = jnp.round((remainder - 0.5) / self.samples * 2.0**32).astype(np.int32)
            phase = phase + to_midpoint.astype(np.uint32)
        decayed = jnp.sum(_decayed(piece, self.slope))
        return spreading.spread(grid, phase, size), last_value + decayed


@unfused
def _decayed(piece: JumpPiece, slope: ArrayLike) -> Float[Array, " jumps"]:
    """What is left of each jump at time n: at least e⁻⁶⁰, since subnormal numbers are slow."""
    return piece.size * jnp.exp(jnp.maximum(slope * piece.age(), -60))
