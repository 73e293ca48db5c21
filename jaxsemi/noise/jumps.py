"""Pure-jump Lévy processes z, compensated, with Π(x²) = 1 (2.3)."""

import math
from abc import abstractmethod
from typing import ClassVar

from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.parameters.component import Component, has_user_code, parameter
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.parameters.overrides import overridden
from jaxsemi.core.tracing.arrays import ArrayLike, safe_sqrt
from jaxsemi.core.user.code import is_user_defined
from jaxsemi.noise.laws import Law, Normal, StudentT
from jaxsemi.noise.train import JumpTrain, PoissonTrain


class Jumps(Component):
    """A Lévy process as the engines see it: jumps at a finite rate, and a Gaussian remainder.

    For one of your own, define `drawn_rate` and `sizes`. It is compensated and scaled as a law is.

    >>> import jax, jaxsemi as js
    >>> class Signs(js.Jumps):
    ...     def drawn_rate(self): return 1.0
    ...     def sizes(self, key, count): return jax.random.rademacher(key, (count,), float)
    """

    default_kind: ClassVar[str] = "compound-poisson"
    is_levy: ClassVar[bool] = True
    overridable: ClassVar[tuple[str, ...]] = (
        "drawn_rate",
        "sizes",
        "drift",
        "gaussian_share",
        "fourth_cumulant",
        "caveats",
    )

    @abstractmethod
    def drawn_rate(self) -> ArrayLike:
        """How many jumps are drawn in a period, on average."""

    @abstractmethod
    def sizes(self, key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
        """Independent sizes of drawn jumps."""

    def drift(self) -> ArrayLike:
        """The mean of the drawn jumps' sum over a period, which the compensator takes away."""
        return 0.0

    def normalised(self) -> "tuple[ArrayLike, Jumps]":
        """A factor, and a process that is this one, with Π(x²) = 1, when multiplied by it."""
        if not is_user_defined(self):
            return 1.0, self.refreshed()
        size = _SizesOf(self).refreshed()
        process = CompoundPoisson(self.drawn_rate(), sized_for=self.sized_for)._with(size=size)
        share = self.gaussian_share()
        return 1.0 if share is None else safe_sqrt(1 - share), process

    def train(self, scale: ArrayLike, periods: int) -> JumpTrain:
        """The drawn jumps of so many periods, multiplied by the scale."""
        return PoissonTrain.prepare(self, scale, periods, self.drawn_rate(), self.sized_for)

    def factored(self) -> "tuple[ArrayLike, Jumps]":
        """A number, and a process whose sizes are these divided by it."""
        return 1.0, self

    def gaussian_share(self) -> ArrayLike | None:
        """The part of Π(x²) in jumps too small to draw; None if every jump is drawn."""
        return None

    def fourth_cumulant(self) -> float:
        """Π(x⁴); NaN if it is not known."""
        return math.nan

    def meets_conditions(self) -> bool:
        """Whether z is known to be a Lévy process with Π(x⁸) < ∞, as (2.3) asks."""
        return self.is_levy and not has_user_code(self)

    def caveats(self, periods: float) -> list[str]:
        """Reasons to distrust standard errors that rest on this many periods in all."""
        jumps = self.drawn_rate() * periods
        if jumps >= 100:
            return _SizesOf(self).caveats(jumps) if is_user_defined(self) else []
        return [
            f"Only about {jumps:.3g} jumps occur in all replications together, "
            "so standard errors may be far too small."
        ]

    def sizing(self) -> float | None:
        return float(self.drawn_rate())


def size_caveats(size: Law, jumps: float) -> list[str]:
    """Reasons to distrust standard errors that rest on so many draws of a size."""
    heavy = "The jump sizes have no fourth moment, so standard errors may be far too small."
    return size.caveats(jumps) + ([heavy] if size.fourth_moment() == math.inf else [])


class _SizesOf(Law):
    """The law of the sizes that a user's process draws."""

    jumps: Jumps

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
        return self.jumps.sizes(key, math.prod(shape)).reshape(shape)

    def mean(self) -> ArrayLike:
        if "drift" in overridden(type(self.jumps)):
            return self.jumps.drift() / self.jumps.drawn_rate()
        return super().mean()

    def _name(self) -> str:
        return f"{type(self.jumps).__name__}.sizes"


class CompoundPoisson(Jumps):
    """Jumps at Poisson times, scaled so that Var z₁ = 1 whatever the rate and the law.

    >>> import jaxsemi as js
    >>> noise = js.OULevy(jumps=js.CompoundPoisson(rate=0.5, size=js.StudentT(df=6)))
    """

    kind: ClassVar[str] = "compound-poisson"
    rate: float = parameter(1.0, "[0, inf)", "λ, the mean number of jumps a period.", discrete=True)
    size: Given[Law] = parameter(Normal(), help="The law of the sizes, up to scale.")

    def drawn_rate(self) -> ArrayLike:
        return self.rate

    def sizes(self, key: PRNGKeyArray, count: int) -> Float[Array, " count"]:
        return self._scale() * self.size.sample(key, (count,))

    def drift(self) -> ArrayLike:
        return self.rate * self._scale() * self.size.mean()

    def fourth_cumulant(self) -> float:
        return self.rate * self._scale() ** 4 * self.size.fourth_moment()

    def meets_conditions(self) -> bool:
        is_heavy = isinstance(self.size, StudentT) and self.size.df <= 8
        return super().meets_conditions() and not is_heavy

    def caveats(self, periods: float) -> list[str]:
        return super().caveats(periods) + size_caveats(self.size, self.rate * periods)

    def factored(self) -> tuple[ArrayLike, Jumps]:
        return self._rarity(), CompoundPoisson(1.0, self.size)

    def _rarity(self) -> ArrayLike:
        return (self.rate + (self.rate == 0)) ** -0.5

    def _scale(self) -> ArrayLike:
        return self._rarity() * (self.size.variance() + self.size.mean() ** 2) ** -0.5
