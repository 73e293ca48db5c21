"""Continuous distributions. As in SciPy, each also takes `loc` and `scale`."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import jax.numpy as jnp
from jax.scipy import special
from jax.scipy import stats as densities
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.kernels import draws, fisher, threefry
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.kernels.gamma import gamma_factors
from jaxsemi.core.kernels.student import t_quantile, t_tail
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.stats.distributions.base import Distribution


class Continuous(Distribution):
    """The law of loc + scale·Z. A subclass describes Z, and by default draws it by inversion."""

    defaults: ClassVar = {"loc": (0.0, "a number"), "scale": (1.0, "at least 0")}

    def logpdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """The logarithm of the density."""
        return self._apply(self._logpdf, x, args, kwargs)

    def pdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """The density."""
        return jnp.exp(self.logpdf(x, *args, **kwargs))

    @abstractmethod
    def _log_density(self, z: Array, /, *args: Any, **kwargs: Any) -> Array: ...

    @abstractmethod
    def _standard_tail(self, z: Array, upper: bool, /, *args: Any, **kwargs: Any) -> Array: ...

    @abstractmethod
    def _inverse(self, q: ArrayLike, upper: bool, /, *args: Any, **kwargs: Any) -> Array: ...

    def _draw(self, key: PRNGKeyArray, shape: Shape, /, *args: Any, **kwargs: Any) -> Array:
        return self._inverse(draws.uniform(key, shape), False, *args)

    def _rvs(self, key: PRNGKeyArray, shape: Shape, *parameters: Any) -> Array:
        *shapes, loc, scale = parameters
        return loc + scale * self._draw(key, shape, *shapes)

    def _logpdf(self, x: ArrayLike, *parameters: Any) -> Array:
        *shapes, loc, scale = parameters
        return self._log_density(jnp.asarray(x - loc) / scale, *shapes) - jnp.log(scale)

    def _tail(self, x: ArrayLike, *parameters: Any, upper: bool) -> Array:
        *shapes, loc, scale = parameters
        return self._standard_tail(jnp.asarray(x - loc) / scale, upper, *shapes)

    def _quantile(self, q: ArrayLike, *parameters: Any, upper: bool) -> Array:
        *shapes, loc, scale = parameters
        quantile = loc + scale * self._inverse(q, upper, *shapes)
        return jnp.where((q >= 0) & (q <= 1), quantile, jnp.nan)


class Symmetric(Continuous):
    """A law that its lower tail describes."""

    _cdf: Any
    _ppf: Any

    def _standard_tail(self, z: Array, upper: bool, *shapes: Any) -> Array:
        return self._cdf(-z if upper else z, *shapes)

    def _inverse(self, q: ArrayLike, upper: bool, *shapes: Any) -> Array:
        return -self._ppf(q, *shapes) if upper else self._ppf(q, *shapes)


class Normal(Symmetric):
    """`norm(loc, scale)`: the normal law.

    Args:
        loc, scale: The mean and the standard deviation.

    >>> from jaxsemi import stats
    >>> round(float(stats.norm.ppf(0.975)), 3)
    1.96
    """

    _draw = staticmethod(draws.normal)
    _log_density = staticmethod(densities.norm.logpdf)

    def _cdf(self, z: Array) -> Array:
        return special.erfc(-z / math.sqrt(2)) / 2

    def _ppf(self, q: ArrayLike) -> Array:
        return special.ndtri(jnp.asarray(q))


class Student(Symmetric):
    """`t(df)`: Student's law. `df` may be any positive number, or infinite.

    Args:
        df: The degrees of freedom.
        loc, scale: The law is that of loc + scale·Z, where Z has 0 and 1 for them.

    >>> from jaxsemi import stats
    >>> round(float(stats.t.ppf(0.975, df=9)), 3)
    2.262
    """

    ranges: ClassVar = {"df": "positive"}
    _ppf = staticmethod(t_quantile)

    def _draw(self, key: PRNGKeyArray, shape: Shape, df: ArrayLike) -> Array:
        """One coordinate of a point of the bivariate t law, from its radius and its angle."""
        bits, df = draws.words(key, (2, *shape)), fisher.finite(df)
        square = df * jnp.expm1(2 / df * draws.to_exponential(bits[0]))
        return jnp.sqrt(square) * draws.to_cosine(bits[1])

    def _log_density(self, z: Array, df: ArrayLike) -> Array:
        df = fisher.finite(df)
        peak = fisher.log_density(0.0, 0.5, df / 2) + (df + 1) / 2 * jnp.log1p(1 / df)
        return peak - (df + 1) / 2 * jnp.log1p(z**2 / df)

    def _cdf(self, z: Array, df: ArrayLike) -> Array:
        return t_tail(-z, df)


class Cauchy(Symmetric):
    """`cauchy(loc, scale)`: the Cauchy law.

    Args:
        loc, scale: The median, and half the distance between the quartiles.

    >>> from jaxsemi import stats
    >>> round(float(stats.cauchy.cdf(1.0)), 3)
    0.75
    """

    _log_density = staticmethod(densities.cauchy.logpdf)

    def _cdf(self, z: Array) -> Array:
        return jnp.arctan2(1, -z) / math.pi

    def _ppf(self, q: ArrayLike) -> Array:
        return jnp.sin(math.pi * (q - 0.5)) / jnp.sin(math.pi * jnp.minimum(q, 1 - q))


class Laplace(Symmetric):
    """`laplace(loc, scale)`: the double exponential law.

    Args:
        loc, scale: The mean, and the mean distance from it.

    >>> from jaxsemi import stats
    >>> round(float(stats.laplace.sf(1.0)), 3)
    0.184
    """

    _log_density = staticmethod(densities.laplace.logpdf)
    _cdf = staticmethod(densities.laplace.cdf)

    def _ppf(self, q: ArrayLike) -> Array:
        return jnp.where(q < 0.5, 1, -1) * jnp.log(2 * jnp.where(q < 0.5, q, 1 - q))


class Logistic(Symmetric):
    """`logistic(loc, scale)`: the logistic law.

    Args:
        loc, scale: The mean, and √3/π times the standard deviation.

    >>> from jaxsemi import stats
    >>> round(float(stats.logistic.cdf(1.0)), 3)
    0.731
    """

    _log_density = staticmethod(densities.logistic.logpdf)
    _cdf, _ppf = staticmethod(special.expit), staticmethod(special.logit)


class Uniform(Continuous):
    """`uniform(loc, scale)`: the uniform law from loc to loc + scale.

    Args:
        loc, scale: The lower end and the length, by default 0 and 1.

    >>> from jaxsemi import stats
    >>> round(float(stats.uniform.cdf(0.5, loc=-1, scale=2)), 3)
    0.75
    """

    _log_density = staticmethod(densities.uniform.logpdf)

    def _standard_tail(self, z: Array, upper: bool) -> Array:
        return jnp.clip(1 - z if upper else z, 0, 1)

    def _inverse(self, q: ArrayLike, upper: bool) -> Array:
        return 1 - q if upper else q


class Exponential(Continuous):
    """`expon(scale=...)`: the exponential law, whose mean is its scale.

    Args:
        loc, scale: The lower end, and the mean distance from it: 1 over the rate.

    >>> from jaxsemi import stats
    >>> round(float(stats.expon.ppf(0.5, scale=10)), 3)
    6.931
    """

    _log_density = staticmethod(densities.expon.logpdf)

    def _draw(self, key: PRNGKeyArray, shape: Shape) -> Array:
        return draws.to_exponential(draws.words(key, shape))

    def _standard_tail(self, z: Array, upper: bool) -> Array:
        return jnp.exp(-jnp.maximum(z, 0)) if upper else -jnp.expm1(-jnp.maximum(z, 0))

    def _inverse(self, q: ArrayLike, upper: bool) -> Array:
        return -jnp.log(q) if upper else -jnp.log1p(-q)


class Weibull(Continuous):
    """`weibull_min(c, scale=...)`: the Weibull law, with P(Z > z) = exp(−zᶜ).

    Args:
        c: The shape; 1 gives the exponential law.
        loc, scale: The law is that of loc + scale·Z, where Z has 0 and 1 for them.

    >>> from jaxsemi import stats
    >>> round(float(stats.weibull_min.sf(2.0, c=1.5, scale=3)), 3)
    0.58
    """

    ranges: ClassVar = {"c": "positive"}

    def _draw(self, key: PRNGKeyArray, shape: Shape, c: ArrayLike) -> Array:
        return jnp.exp(jnp.log(expon._draw(key, shape)) / c)

    def _log_density(self, z: Array, c: ArrayLike) -> Array:
        return jnp.where(z < 0, -jnp.inf, jnp.log(c) + special.xlogy(c - 1, abs(z)) - abs(z) ** c)

    def _standard_tail(self, z: Array, upper: bool, c: ArrayLike) -> Array:
        return expon._standard_tail(jnp.exp(c * _log(z)), upper)

    def _inverse(self, q: ArrayLike, upper: bool, c: ArrayLike) -> Array:
        return expon._inverse(q, upper) ** (1 / c)


class LogNormal(Continuous):
    """`lognorm(s, scale=...)`: the law whose logarithm is normal, with mean ln scale and sd s.

    Args:
        s: The standard deviation of the logarithm.
        loc, scale: The lower end, and the median's distance from it.

    >>> from jaxsemi import stats
    >>> round(float(stats.lognorm.ppf(0.5, s=1, scale=3)), 3)
    3.0
    """

    ranges: ClassVar = {"s": "positive"}

    def _draw(self, key: PRNGKeyArray, shape: Shape, s: ArrayLike) -> Array:
        return jnp.exp(s * draws.normal(key, shape))

    def _log_density(self, z: Array, s: ArrayLike) -> Array:
        return jnp.where(z <= 0, -jnp.inf, densities.norm.logpdf(_log(z), 0, s) - _log(z))

    def _standard_tail(self, z: Array, upper: bool, s: ArrayLike) -> Array:
        return norm._standard_tail(_log(z) / s, upper)

    def _inverse(self, q: ArrayLike, upper: bool, s: ArrayLike) -> Array:
        return jnp.exp(s * norm._inverse(q, upper))


class Ratio(Continuous):
    """A law whose logarithm is Fisher's z, shifted: `_as_fisher` gives a, b and exp(shift)."""

    _as_fisher: Any

    def _draw(self, key: PRNGKeyArray, shape: Shape, *shapes: Any) -> Array:
        a, b, factor = self._as_fisher(*shapes)
        first, second = threefry.split(key)
        value, exponent = gamma_factors(first, a, shape)
        if b is not math.inf:
            b = fisher.finite(b)
            below, lower = gamma_factors(second, b, shape)
            value, exponent = value * b / below, exponent - lower
        return factor / a * value * jnp.exp(exponent)

    def _log_density(self, z: Array, *shapes: Any) -> Array:
        a, b, factor = self._as_fisher(*shapes)
        log_z = _log(jnp.where(z == 0, jnp.finfo(z.dtype).tiny ** 0.5, z))
        inside = fisher.log_density(log_z - jnp.log(factor), a, b) - log_z
        inside = jnp.where((z == 0) & (a != 1), (1 - a) * jnp.inf, inside)
        return jnp.where(z < 0, -jnp.inf, inside)

    def _standard_tail(self, z: Array, upper: bool, *shapes: Any) -> Array:
        a, b, factor = self._as_fisher(*shapes)
        u = _log(z) - jnp.log(factor)
        return fisher.cdf(-u, b, a) if upper else fisher.cdf(u, a, b)

    def _inverse(self, q: ArrayLike, upper: bool, *shapes: Any) -> Array:
        a, b, factor = self._as_fisher(*shapes)
        below, above = (1 - q, q) if upper else (q, 1 - q)
        return factor * jnp.exp(fisher.quantile(below, above, a, b))


class Gamma(Ratio):
    """`gamma(a, scale=...)`: the gamma law of shape a, whose mean is a·scale.

    Args:
        a: The shape.
        loc, scale: The lower end, and 1 over the rate.

    >>> from jaxsemi import stats
    >>> round(float(stats.gamma.cdf(2.0, a=2)), 3)
    0.594
    """

    ranges: ClassVar = {"a": "positive"}

    def _as_fisher(self, a: ArrayLike) -> Any:
        return a, math.inf, a


class ChiSquared(Ratio):
    """`chi2(df)`: the χ² law.

    Args:
        df: The degrees of freedom.
        loc, scale: The law is that of loc + scale·Z, where Z has 0 and 1 for them.

    >>> from jaxsemi import stats
    >>> round(float(stats.chi2.sf(3.84, df=1)), 3)
    0.05
    """

    ranges: ClassVar = {"df": "positive"}

    def _as_fisher(self, df: ArrayLike) -> Any:
        return df / 2, math.inf, df


class Snedecor(Ratio):
    """`f(dfn, dfd)`: the F law.

    Args:
        dfn, dfd: The degrees of freedom of the numerator and of the denominator.
        loc, scale: The law is that of loc + scale·Z, where Z has 0 and 1 for them.

    >>> from jaxsemi import stats
    >>> round(float(stats.f.sf(3.0, dfn=2, dfd=27)), 3)
    0.067
    """

    ranges: ClassVar = {"dfn": "positive", "dfd": "positive"}

    def _as_fisher(self, dfn: ArrayLike, dfd: ArrayLike) -> Any:
        return dfn / 2, dfd / 2, 1.0


class Beta(Ratio):
    """`beta(a, b)`: the beta law. Its odds z/(1 − z) are a ratio of gamma variables.

    Args:
        a, b: The shapes; the mean is a/(a + b).
        loc, scale: The lower end and the length of its range, by default 0 and 1.

    >>> from jaxsemi import stats
    >>> round(float(stats.beta.cdf(0.4, a=2, b=3)), 3)
    0.525
    """

    ranges: ClassVar = {"a": "positive", "b": "positive"}

    def _as_fisher(self, a: ArrayLike, b: ArrayLike) -> Any:
        return a, b, a / b

    def _draw(self, key: PRNGKeyArray, shape: Shape, *shapes: Any) -> Array:
        return _from_odds(super()._draw(key, shape, *shapes))

    def _log_density(self, z: Array, *shapes: Any) -> Array:
        a, b = shapes
        log_beta = -fisher.log_density(0.0, a, b) - a * jnp.log1p(b / a) - b * jnp.log1p(a / b)
        inside = special.xlogy(a - 1, z) + special.xlog1py(b - 1, -z) - log_beta
        return jnp.where((z < 0) | (z > 1), -jnp.inf, inside)

    def _standard_tail(self, z: Array, upper: bool, *shapes: Any) -> Array:
        odds = jnp.where(z >= 1, jnp.inf, z / jnp.where(z >= 1, 1, 1 - z))
        return super()._standard_tail(odds, upper, *shapes)

    def _inverse(self, q: ArrayLike, upper: bool, *shapes: Any) -> Array:
        return _from_odds(super()._inverse(q, upper, *shapes))


def _log(z: Array) -> Array:
    """ln z, which is −∞ with a derivative of 0 for z ≤ 0."""
    return jnp.where(z <= 0, -jnp.inf, jnp.log(jnp.where(z <= 0, 1, z)))


def _from_odds(odds: Array) -> Array:
    return jnp.where(odds == jnp.inf, 1, odds / (1 + odds))


norm = Normal("norm")
t = Student("t")
cauchy = Cauchy("cauchy")
laplace = Laplace("laplace")
logistic = Logistic("logistic")
uniform = Uniform("uniform")
expon = Exponential("expon")
weibull_min = Weibull("weibull_min")
lognorm = LogNormal("lognorm")
gamma = Gamma("gamma")
chi2 = ChiSquared("chi2")
f = Snedecor("f")
beta = Beta("beta")
