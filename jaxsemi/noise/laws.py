"""Laws for jump sizes and for innovations."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.errors import InputError, at_key
from jaxsemi.core.kernels import draws
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.parameters.component import Component, declarations, parameter
from jaxsemi.core.parameters.overrides import overridden
from jaxsemi.core.parameters.values import Vector, Word, convert
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, namespace
from jaxsemi.noise.gamma import standard_gamma
from jaxsemi.noise.moments import Moments, measure


class Law(Component):
    """A law on the line, up to location and scale. For one of your own, define `sample`.

    Its mean and variance are then measured from its draws. If you define `mean` and `variance`,
    they are checked against the draws. The draws should be differentiable in the parameters.
    As the innovations of an autoregression, a law may have a formula in the lags for any real.

    >>> import jax, jaxsemi as js
    >>> class Exponential(js.Law):
    ...     def sample(self, key, shape): return 2 * jax.random.exponential(key, shape)
    >>> round(float(Exponential().variance()), 3)
    4.0
    """

    overridable: ClassVar = (
        "sample",
        "mean",
        "variance",
        "fisher_information",
        "fourth_moment",
        "log_density",
    )
    measured: Moments | None = eqx.field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        """Text in the place of a real is kept as a `Word`, and all else is checked as usual."""
        kept = {}
        for name, declared in declarations(type(self)).items():
            value, allowed = getattr(self, name), declared.range
            is_list = declared.annotation == Vector and isinstance(value, list | tuple)
            entries = value if is_list else [value] if declared.annotation is float else []
            if declared.differentiable and any(isinstance(entry, str) for entry in entries):
                with at_key(name):
                    held = [
                        Word(entry) if isinstance(entry, str) else convert(entry, float, allowed)
                        for entry in entries
                    ]
                kept[name] = tuple(held) if is_list else held[0]
                inside = np.mean(np.clip([-1e9, 1e9], allowed.low, allowed.high))
                object.__setattr__(self, name, [inside] * len(held) if is_list else inside)
        super().__post_init__()
        vars(self).update(kept)

    def formulas(self) -> dict[str, tuple[Any, ...]]:
        """The entries of each parameter that has a formula among them."""
        values = {name: getattr(self, name) for name in declarations(type(self))}
        return {
            name: entries
            for name, value in values.items()
            if declarations(type(self))[name].annotation in (float, Vector)
            for entries in [value if isinstance(value, tuple) else (value,)]
            if any(isinstance(entry, str) for entry in entries)
        }

    @abstractmethod
    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        """Independent draws. Lengthening the first axis leaves the earlier ones as they were."""

    def mean(self) -> ArrayLike:
        return self._moments().mean

    def variance(self) -> ArrayLike:
        return self._moments().variance

    def fisher_information(self) -> float:
        """∫ f′²/f for the standardised law: infinite at a jump or a cusp; NaN if not known."""
        return math.nan

    def fourth_moment(self) -> float:
        """E Y⁴, about zero; NaN if it is not known."""
        return math.nan

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        """log f at one value of `sample`, which some variance bounds need; NaN if not known."""
        return math.nan * value

    def standardised(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        """Draws with mean 0 and variance 1."""
        law = self.refreshed()
        return (law.sample(key, shape) - law.mean()) / law.variance() ** 0.5

    def refreshed(self) -> Self:
        """A user's law with its moments measured and checked, once for all replications."""
        for name in self.formulas():
            raise InputError(
                f"{self._name()}: {name}: expected a number, not {getattr(self, name)!r}; "
                "only the innovations of an autoregression take formulas"
            )
        is_plain = hasattr(self, "kind") and not overridden(type(self))
        if is_plain or self.measured or (self.states_moments() and is_traced(self)):
            return self
        law = super().refreshed()
        law = law._with(measured=(found := measure(law.sample)))
        found.check(self._name(), law.mean(), law.variance())
        return law

    def caveats(self, count: float) -> list[str]:
        """A warning if the error in measured moments could show in so many draws."""
        if self.states_moments():
            return []
        found = self._moments()
        if (error := max(found.mean_error, found.variance_error / 10)) * count**0.5 < 0.3:
            return []
        return [
            f"The moments of {self._name()} are measured to about {error:.0e} of its spread, "
            "which standard errors leave out; define its mean() and variance()."
        ]

    def _moments(self) -> Moments:
        return self.refreshed().measured or measure(self.sample)

    def _name(self) -> str:
        return type(self).__name__

    def states_moments(self) -> bool:
        return type(self).mean is not Law.mean and type(self).variance is not Law.variance


class _Centred(Law):
    """A built-in law with mean 0 and, unless it says otherwise, variance 1."""

    def mean(self) -> ArrayLike:
        return 0.0

    def variance(self) -> ArrayLike:
        return 1.0


class Normal(_Centred):
    """The standard normal law.

    >>> import jaxsemi as js
    >>> round(float(js.Normal().variance()), 3)
    1.0
    """

    kind: ClassVar[str] = "normal"

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return draws.normal(key, shape)

    def fisher_information(self) -> float:
        return 1.0

    def fourth_moment(self) -> float:
        return 3.0

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        return jax.scipy.stats.norm.logpdf(value)


class Laplace(_Centred):
    """The two-sided exponential law.

    >>> import jaxsemi as js
    >>> round(float(js.Laplace().variance()), 3)
    1.0
    """

    kind: ClassVar[str] = "laplace"

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        centred = 2 * draws.uniform(key, shape) - 1
        return -jnp.sign(centred) * jnp.log(1 - jnp.abs(centred)) / math.sqrt(2)

    def fisher_information(self) -> float:
        return 2.0

    def fourth_moment(self) -> float:
        return 6.0

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        return -math.sqrt(2) * jnp.abs(value) - math.log(2) / 2


class Uniform(_Centred):
    """The uniform law on an interval around 0.

    >>> import jaxsemi as js
    >>> process = js.Autoregression("a*x1", {"a": 0.5}, innovations=js.Uniform())
    """

    kind: ClassVar[str] = "uniform"

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return math.sqrt(3) * (2 * draws.uniform(key, shape) - 1)

    def fisher_information(self) -> float:
        return math.inf

    def fourth_moment(self) -> float:
        return 1.8


class StudentT(_Centred):
    """Student's t law.

    >>> import jaxsemi as js
    >>> round(float(js.StudentT(df=6.0).variance()), 3)
    1.5
    """

    kind: ClassVar[str] = "student-t"
    df: float = parameter(5.0, "(2, inf)", "Degrees of freedom; the variance needs more than 2.")

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        # The polar form of the bivariate t needs no rejection, so it is smooth in df.
        radial, angular = draws.word_pairs(key, math.prod(shape))
        excess = jnp.expm1(2 / self.df * draws.to_exponential(radial))
        return (jnp.sqrt(self.df * excess) * draws.to_cosine(angular)).reshape(shape)

    def variance(self) -> ArrayLike:
        return self.df / (self.df - 2)

    def fisher_information(self) -> float:
        return float(self.variance() * (self.df + 1) / (self.df + 3))

    def fourth_moment(self) -> float:
        return 3 * self.variance() * self.df / (self.df - 4) if self.df > 4 else math.inf

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        return jax.scipy.stats.t.logpdf(value, self.df)


class Gamma(Law):
    """The gamma law. As a jump size it is positive, and the process is compensated.

    >>> import jaxsemi as js
    >>> round(float(js.Gamma(shape=4.0).variance()), 3)
    4.0
    """

    kind: ClassVar[str] = "gamma"
    shape: float = parameter(5.0, "[0.01, 1e6]", "The shape; the skewness is 2/√shape.")

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        return standard_gamma(key, self.shape, math.prod(shape)).reshape(shape)

    def mean(self) -> ArrayLike:
        return self.shape

    def variance(self) -> ArrayLike:
        return self.shape

    def fisher_information(self) -> float:
        return float(self.shape / (self.shape - 2)) if self.shape > 2 else math.inf

    def fourth_moment(self) -> float:
        return math.prod(self.shape + order for order in range(4))

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        return jax.scipy.stats.gamma.logpdf(value, self.shape)


class NormalMixture(Law):
    """A finite mixture of normal laws.

    >>> import jaxsemi as js
    >>> round(float(js.NormalMixture(weights=(0.9, 0.1), scales=(1.0, 3.0)).variance()), 3)
    1.8
    """

    kind: ClassVar[str] = "normal-mixture"
    weights: Vector = parameter((0.9, 0.1), "(0, inf)", "Weights; they are divided by their sum.")
    means: Vector = parameter((0.0, 0.0), None, "The mean of each component.")
    scales: Vector = parameter((1.0, 3.0), "(0, inf)", "The standard deviation of each.")

    def __check_init__(self) -> None:
        if not len(self.weights) == len(self.means) == len(self.scales):
            raise InputError("weights, means and scales must have the same length")

    def sample(self, key: PRNGKeyArray, shape: Shape) -> Float[Array, "..."]:
        label_bits, value_bits = draws.word_pairs(key, math.prod(shape))
        level, normal = draws.to_uniform(label_bits), draws.to_normal(value_bits)
        edges = jnp.cumsum(self._probabilities())
        values = self.means[0] + self.scales[0] * normal
        for index in range(1, len(self.weights)):
            chosen = level > edges[index - 1]
            values = jnp.where(chosen, self.means[index] + self.scales[index] * normal, values)
        return _follow_quantile(jax.lax.stop_gradient(values), self).reshape(shape)

    def mean(self) -> ArrayLike:
        return self._probabilities() @ self.means

    def variance(self) -> ArrayLike:
        return self._probabilities() @ ((self.means - self.mean()) ** 2 + self.scales**2)

    def fisher_information(self) -> float:
        nodes = self.means[:, None] + self.scales[:, None] * np.linspace(-10, 10, 4001)
        points = np.unique(nodes)
        scores, densities = self._components(points)
        density, slope = densities.sum(-1), (densities * scores / self.scales).sum(-1)
        return float(self.variance() * np.trapezoid(slope**2 / density, points))

    def fourth_moment(self) -> float:
        return self._probabilities() @ (
            self.means**4 + 6 * (self.means * self.scales) ** 2 + 3 * self.scales**4
        )

    def log_density(self, value: Float[Array, ""]) -> ArrayLike:
        each = jax.scipy.stats.norm.logpdf(value, self.means, self.scales)
        return jax.nn.logsumexp(each + jnp.log(self._probabilities()))

    def _probabilities(self) -> ArrayLike:
        return self.weights / self.weights.sum()

    def _components(self, values: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        """Each component's standard score and weighted density at the values."""
        scores = (values[:, None] - self.means) / self.scales
        heights = self._probabilities() / (self.scales * math.sqrt(2 * math.pi))
        return scores, heights * namespace(scores, heights).exp(-(scores**2) / 2)


@jax.custom_jvp
def _follow_quantile(values: Array, law: NormalMixture) -> Array:
    """The draws, moving with the law as their quantiles do: dx = −dF(x)/f(x).

    A label has no derivative, so this is what gives the weights theirs.
    """
    return values


@_follow_quantile.defjvp
def _follow_quantile_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    values, law = primals
    # The upper tail is differentiated through 1 − F, which does not cancel there.
    side = jnp.where(values > law._probabilities() @ law.means, -1.0, 1.0)

    def tail(law: NormalMixture) -> Array:
        scores = side[:, None] * law._components(values)[0]
        return jnp.sum(law._probabilities() * jax.scipy.special.ndtr(scores), axis=-1)

    change = jax.jvp(tail, (law,), (tangents[1],))[1]
    return values, -side * change / law._components(values)[1].sum(-1)
