"""Laws of the time between two jumps of a renewal process."""

import math
from abc import abstractmethod
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels import draws
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.parameters.component import Component, parameter
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, namespace
from jaxsemi.core.user.identity import compiled
from jaxsemi.noise.gamma import log_gamma, standard_gamma
from jaxsemi.noise.moments import measure

_SHAPE = "Above 1 the jumps are regular; below 1 they cluster."


class Waits(Component):
    """A law of positive times, up to scale. For one of your own, define `sample`.

    Its mean and variance are then measured from its draws. Gradients also need `log_density`.

    >>> import jax, jaxsemi as js
    >>> class Shifted(js.Waits):
    ...     def sample(self, key, shape): return 1 + jax.random.exponential(key, shape)
    >>> [round(float(moment), 3) for moment in Shifted().moments()]
    [2.0, 1.0]
    """

    default_kind: ClassVar[str] = "gamma"
    overridable: ClassVar = ("sample", "log_density", "moments")

    @abstractmethod
    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        """Independent draws."""

    def log_density(self, waits: Array) -> Array | None:
        """ln f at some draws, if it is known. f must be continuous above 0."""
        return None

    def moments(self) -> tuple[ArrayLike, ArrayLike]:
        """The mean and the variance."""
        found = measure(self.sample)
        found.check(type(self).__name__, found.mean, found.variance)
        if not is_traced(found):
            with jax.core.eval_context():
                arguments = jax.random.key(0), (2**16,)
                if compiled(self.sample, *arguments)(*arguments).min() < 0:
                    raise InputError(f"{type(self).__name__}: a wait cannot be negative")
        return found.mean, found.variance


class GammaWaits(Waits):
    """The gamma law. A shape of 1 gives Poisson times, and m/2 the χ² law on m degrees.

    >>> import jaxsemi as js
    >>> regular = js.Renewal(waits=js.GammaWaits(shape=4.0))
    """

    kind: ClassVar[str] = "gamma"
    shape: float = parameter(1.0, "[0.1, 1000]", _SHAPE, discrete=True)

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return standard_gamma(key, self.shape, math.prod(shape)).reshape(shape)

    def log_density(self, waits: Array) -> Array:
        return (self.shape - 1) * jnp.log(waits) - waits - log_gamma(self.shape)

    def moments(self) -> tuple[ArrayLike, ArrayLike]:
        return self.shape, self.shape


class WeibullWaits(Waits):
    """P(τ > t) = exp(−t^shape). A shape of 1 gives Poisson times.

    >>> import jaxsemi as js
    >>> clustered = js.Renewal(waits=js.WeibullWaits(shape=0.7))
    """

    kind: ClassVar[str] = "weibull"
    shape: float = parameter(1.0, "[0.3, 100]", _SHAPE, discrete=True)

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return jnp.exp(jnp.log(draws.to_exponential(draws.words(key, shape))) / self.shape)

    def log_density(self, waits: Array) -> Array:
        log_waits = jnp.log(waits)
        return jnp.log(self.shape) + (self.shape - 1) * log_waits - jnp.exp(self.shape * log_waits)

    def moments(self) -> tuple[ArrayLike, ArrayLike]:
        first, second = (namespace(self).exp(log_gamma(1 + k / self.shape)) for k in (1, 2))
        return first, second - first**2


class LognormalWaits(Waits):
    """ln τ is normal.

    >>> import jaxsemi as js
    >>> jumps = js.Renewal(waits=js.LognormalWaits(spread=0.5))
    """

    kind: ClassVar[str] = "lognormal"
    spread: float = parameter(1.0, "[0.01, 2]", "The standard deviation of ln τ.", discrete=True)

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return jnp.exp(self.spread * draws.normal(key, shape))

    def log_density(self, waits: Array) -> Array:
        return jax.scipy.stats.norm.logpdf(jnp.log(waits), 0, self.spread) - jnp.log(waits)

    def moments(self) -> tuple[ArrayLike, ArrayLike]:
        xp, variance = namespace(self), self.spread**2
        return xp.exp(variance / 2), xp.exp(variance) * xp.expm1(variance)
