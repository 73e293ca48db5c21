"""Semi-Markov jumps, which come at the times of a renewal process."""

import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from jaxsemi.core.parameters.component import parameter, same_as
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.tracing.arrays import ArrayLike, Tree, bucket, guard, without_derivative
from jaxsemi.core.user.discontinuities import into_discrete_draw
from jaxsemi.noise.jumps import CompoundPoisson, Jumps, size_caveats
from jaxsemi.noise.laws import Law
from jaxsemi.noise.train import JumpPiece, JumpTrain, require_few, room_for
from jaxsemi.noise.waits import GammaWaits, Waits

_NO_DENSITY = (
    "the times of the jumps are differentiated by their score, so the law of the waits needs a "
    "method log_density(waits)"
)


class Renewal(Jumps):
    """Semi-Markov jumps (Barbu, Beltaief and Pergamenshchikov, 2019), with independent waits.

        z_t = (Y₁ + … + Y_N)/√λ,   N = the number of k with τ₁ + … + τ_k ≤ t

    The sizes Y are standardised, and the waits τ have mean 1/λ. So Var z_t/t tends to 1.

    >>> import jax, jaxsemi as js
    >>> noise = js.Levy(jumps=js.Renewal(rate=1 / 3, waits=js.GammaWaits(1.5)))  # τ is χ²₃
    >>> noise.increments(jax.random.key(0), 10, 4).shape
    (10, 4)
    """

    kind: ClassVar[str] = "renewal"
    is_levy: ClassVar[bool] = False
    overridable: ClassVar = ("caveats",)
    rate: float = parameter(
        1.0, "[1e-9, inf)", "λ, the number of jumps a period in the long run.", discrete=True
    )
    waits: Given[Waits] = parameter(
        GammaWaits(), help="The law of the times between jumps, up to scale."
    )
    size: Given[Law] = same_as(CompoundPoisson, "size")

    def drawn_rate(self) -> ArrayLike:
        return self.rate

    def sizes(self, key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
        centred = self.size.sample(key, (count,)) - self.size.mean()
        return centred * (self.rate * self.size.variance()) ** -0.5

    def normalised(self) -> tuple[ArrayLike, Jumps]:
        return 1.0, self.refreshed()

    def train(self, scale: ArrayLike, periods: int) -> JumpTrain:
        require_few(self.rate * periods)
        mean, dispersion = self._moments()
        rate_room, room = (room_for(value, self.sized_for) for value in (self.rate, dispersion))
        capacity = 16 * math.ceil(_count_ceiling(rate_room * bucket(periods), room) / 16)
        outgrown = _count_ceiling(self.rate * periods, dispersion) > capacity
        unit = guard(1 / (self.rate * mean), outgrown, "jump rate, or law of the waits,")
        return RenewalTrain(self, scale, np.uint32(periods), capacity, self.waits, unit)

    def caveats(self, periods: float) -> list[str]:
        return super().caveats(periods) + size_caveats(self.size, self.rate * periods)

    def sizing(self) -> float:
        return float(max(self.rate, self._moments()[1]))

    def _moments(self) -> tuple[ArrayLike, ArrayLike]:
        """The mean of the waits' draws, and Eτ²/(Eτ)²."""
        mean, variance = self.waits.moments()
        return mean, 1 + variance / mean**2


def _count_ceiling(mean: ArrayLike, dispersion: ArrayLike) -> ArrayLike:
    """So many waits fall short of n with probability under 10⁻⁹, whatever their law.

    For K positive waits of mean 1, P(sum ≤ K − x) ≤ exp(−x²/(2K·Eτ²)).
    """
    margin = 2 * math.log(1e9) * dispersion
    return (margin**0.5 + (margin + 4 * mean) ** 0.5) ** 2 / 4 + 1


class _Time(NamedTuple):
    """In fixed point, so that a sum of waits keeps its phase however late it is."""

    period: UInt32[Array, "..."]
    """From 0, and n once the observation has ended."""
    phase: UInt32[Array, "..."]

    @classmethod
    def zero(cls) -> "_Time":
        return cls(*jnp.zeros(2, np.uint32))

    def last(self) -> "_Time":
        return _Time(self.period[-1], self.phase[-1])


class RenewalTrain(JumpTrain):
    """Jumps at the sums of the waits. Their times are differentiated by the score alone."""

    waits: Waits
    unit: ArrayLike
    """The periods that a draw of 1 lasts."""

    def fold(self, key: PRNGKeyArray, add: Callable[[Tree, JumpPiece], Tree], start: Tree) -> Tree:
        keys = self._keys(key)

        def add_piece(index: ArrayLike, state: tuple[_Time, Tree]) -> tuple[_Time, Tree]:
            before, total = state
            times = self._after(before, self._draw(keys[1 + 2 * index]))
            used = times.period < self.periods
            left = jnp.where(used, self.periods - 1 - times.period, 0).astype(np.int32)
            piece = JumpPiece(self._sizes(keys[2 + 2 * index], used), times.phase, left)
            return times.last(), add(total, piece)

        return self._over_pieces(add_piece, (_Time.zero(), start))[1]

    def log_prob(self, key: PRNGKeyArray) -> Float[Array, ""]:
        """Of every wait that starts before n."""
        keys = self._keys(key)

        def add_piece(index: ArrayLike, state: tuple[_Time, Array]) -> tuple[_Time, Array]:
            before, total = state
            waits = self._draw(keys[1 + 2 * index])
            times = self._after(before, waits)
            started = jnp.append(before.period, times.period[:-1]) < self.periods
            return times.last(), total + self._log_density(waits, started)

        return self._over_pieces(add_piece, (_Time.zero(), jnp.zeros(())))[1]

    def _draw(self, key: PRNGKeyArray) -> Float[Array, " jumps"]:
        """A piece's waits, in periods. None is 0, so that it has a logarithm."""
        waits, unit = into_discrete_draw((self.waits, self.unit))
        return unit * jnp.maximum(waits.sample(key, (self.length,)), 1e-25)

    def _after(self, before: _Time, waits: Float[Array, " jumps"]) -> _Time:
        whole = jnp.floor(waits)
        fractions = ((waits - whole) * 2.0**32).astype(np.uint32)
        phase = before.phase + jnp.cumsum(fractions, dtype=np.uint32)
        # The phase wraps around just where it ends up below the fraction that was added.
        steps = jnp.minimum(whole, 2.0**30).astype(np.uint32) + (phase < fractions)
        period = before.period + jnp.cumsum(steps, dtype=np.uint32)
        # The periods may wrap around too, but only after one has passed n.
        ended = jax.lax.cummax(period) >= self.periods
        return _Time(jnp.where(ended, self.periods, period), phase)

    def _log_density(self, waits: Array, counted: Bool[Array, " jumps"]) -> Float[Array, ""]:
        densities = self.waits.log_density(waits / self.unit)
        if densities is None:
            moving = sum(map(jnp.sum, jax.tree.leaves((self.waits, self.unit))))
            return without_derivative(0.0 * moving, _NO_DENSITY)
        return jnp.sum(jnp.where(counted, densities - jnp.log(self.unit), 0.0))
