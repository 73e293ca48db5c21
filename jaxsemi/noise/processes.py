"""The noise ξ of (1.1)."""

import math
from abc import abstractmethod
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import Component, parameter, same_as
from jaxsemi.core.parameters.functions import FromFunction
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.tracing.array_api import require_real
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, known, refuse_if, safe_sqrt
from jaxsemi.noise.jumps import CompoundPoisson, Jumps
from jaxsemi.noise.path import BYTES_PER_CELL, Drive, ExactPath

_NO_JUMPS = "a jump rate of 0 leaves no jumps to scale; set jump_scale = 0 too"


class GivenPath(eqx.Module):
    """Increments from a user's code."""

    noise: "Noise"
    shape: tuple[int, int] = eqx.field(static=True)

    @property
    def footprint(self) -> int:
        return 2 * BYTES_PER_CELL * math.prod(self.shape)

    def __call__(self, key: PRNGKeyArray) -> Float[Array, "periods samples"]:
        increments = require_real(jnp.asarray(self.noise.increments(key, *self.shape)), "the noise")
        if increments.shape not in (self.shape, (math.prod(self.shape),)):
            raise InputError(
                f"noise: its increments have shape {increments.shape}; return one for each cell, "
                f"as (periods, samples) = {self.shape} or as one flat array"
            )
        return increments.reshape(self.shape)

    def log_prob(self, key: PRNGKeyArray) -> ArrayLike:
        return 0.0


PathSampler = GivenPath | ExactPath


class Noise(Component):
    """A square-integrable semimartingale. For one of your own, define `increments`.

    >>> import jaxsemi as js
    >>> class Uniform(js.Noise):
    ...     def increments(self, key, periods, samples):
    ...         return (js.uniform(key, (periods, samples)) - 0.5) * (12 / samples) ** 0.5
    """

    default_kind: ClassVar[str] = "ou-levy"
    overridable: ClassVar = ("increments", "caveats")

    @abstractmethod
    def increments(
        self, key: PRNGKeyArray, periods: int, samples: int
    ) -> Float[Array, "periods samples"]:
        """The increments of ξ over cells of length 1/samples: a row for each period, or flat."""

    def sampler(self, periods: int, samples: int) -> PathSampler:
        """`increments`, with any tables built once."""
        if (exact := self.as_ou_levy()) is None:
            return GivenPath(self, (periods, samples))
        return ExactPath.prepare(exact.drive(periods), periods, samples)

    def as_ou_levy(self) -> "OULevy | None":
        """The same noise as a case of (2.1), if it is one: then there are closed forms."""
        return None

    def caveats(self, periods: float) -> list[str]:
        """Reasons to distrust standard errors that rest on this many periods in all."""
        exact = self.as_ou_levy()
        return exact.jumps.caveats(periods) if exact and exact.has_jumps() else []


class NoiseOfFunction(Noise, FromFunction):
    """`function(key, periods, samples, **parameters)` returns the increments."""

    inputs: ClassVar[int] = 3

    def increments(self, key: PRNGKeyArray, periods: int, samples: int) -> Array:
        return self.apply(key, periods, samples)


class ExactNoise(Noise):
    """A case of (2.1), which is drawn with no time-stepping error."""

    @abstractmethod
    def _general_form(self) -> "OULevy": ...

    def as_ou_levy(self) -> "OULevy":
        return self._general_form()

    def increments(self, key: PRNGKeyArray, periods: int, samples: int) -> Array:
        return ExactPath.prepare(self._general_form().drive(periods), periods, samples)(key)


class OULevy(ExactNoise):
    """dξ = aξ dt + ϱ₁ dw + ϱ₂ dz, from ξ₀ = 0 (2.1, 2.2). The defaults are Section 6's.

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(noise=js.OULevy(reversion=2.0, jumps=js.VarianceGamma()))
    """

    kind: ClassVar[str] = "ou-levy"
    reversion: float = parameter(1.0, "[0, 1e6]", "−a, the rate of return to zero.")
    diffusion: float = parameter(0.5, "[0, inf)", "ϱ₁, the scale of the Brownian part.")
    jump_scale: float = parameter(0.5, "[0, inf)", "ϱ₂, the scale of the jump part.")
    jumps: Given[Jumps] = parameter(CompoundPoisson(), help="The jump process z.")

    def __check_init__(self) -> None:
        rate, scale = known(self.jumps.drawn_rate()), known(self.jump_scale)
        if rate == 0 and scale:
            raise InputError(_NO_JUMPS)

    def sizing(self) -> float | None:
        """Only a quick reversion needs finer cells, where a basis is met by quadrature."""
        return 2.0 ** math.ceil(math.log2(self.reversion)) if self.reversion > 64 else None

    def _general_form(self) -> "OULevy":
        return self

    def variance(self) -> ArrayLike:
        """σ_Q = ϱ₁² + ϱ₂²."""
        return self.diffusion**2 + self.jump_scale**2

    def has_jumps(self) -> bool:
        factors = (self.jump_scale, self.jumps.drawn_rate())
        return all(is_traced(factor) or factor > 0 for factor in factors)

    def is_levy_driven(self) -> bool:
        """Whether u has independent, stationary increments, as the closed forms need."""
        return self.jumps.is_levy or not self.has_jumps()

    def is_white(self) -> bool:
        return not (is_traced(self.reversion) or self.reversion > 0 or self.has_jumps())

    def drive(self, periods: int) -> Drive:
        if not self.has_jumps():
            return Drive(-self.reversion, self.diffusion, None)
        diffusion, share = self.diffusion, self.jumps.gaussian_share()
        if share is not None:
            diffusion = safe_sqrt(self.diffusion**2 + share * self.jump_scale**2)
        rate, scale = self.jumps.drawn_rate(), self.jump_scale
        if is_traced(rate):
            scale = refuse_if(scale, (rate == 0) & (scale > 0), _NO_JUMPS)
        factor, process = self.jumps.normalised()
        return Drive(-self.reversion, diffusion, process.train(factor * scale, periods))


class Levy(ExactNoise):
    """ξ = ϱ₁w + ϱ₂z: Lévy noise, with no reversion.

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(noise=js.Levy(diffusion=0.3, jump_scale=0.6))
    """

    kind: ClassVar[str] = "levy"
    diffusion: float = same_as(OULevy, "diffusion")
    jump_scale: float = same_as(OULevy, "jump_scale")
    jumps: Given[Jumps] = same_as(OULevy, "jumps")

    def __check_init__(self) -> None:
        self._general_form()

    def _general_form(self) -> OULevy:
        return OULevy(0.0, self.diffusion, self.jump_scale, self.jumps)


class White(ExactNoise):
    """ξ = ϱ₁w: Gaussian white noise.

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(noise=js.White(diffusion=1.0))
    """

    kind: ClassVar[str] = "white"
    diffusion: float = same_as(OULevy, "diffusion")

    def _general_form(self) -> OULevy:
        return OULevy(0.0, self.diffusion, 0.0)
