"""Distributions of whole numbers. Counts are drawn by inversion, so they rise with their mean."""

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels import draws, fisher, threefry
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.kernels.fusion import anywhere, when_any
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.stats.distributions.base import Distribution
from jaxsemi.stats.distributions.continuous import gamma
from jaxsemi.stats.inputs import stepped

_AT_ONCE = 8
"""Terms of a distribution function that one pass over the draws adds up."""


class Discrete(Distribution):
    """A law of whole numbers."""

    def logpmf(self, k: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """ln P(X = k)."""
        return self._apply(self._logpmf, k, args, kwargs)

    def pmf(self, k: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """P(X = k)."""
        return jnp.exp(self.logpmf(k, *args, **kwargs))

    @abstractmethod
    def _logpmf(self, k: ArrayLike, /, *args: Any, **kwargs: Any) -> Array: ...


class Binomial(Discrete):
    """`binom(n, p)`: the number of successes in n trials. Draws are reals, and so can be NaN.

    Args:
        n: The number of trials.
        p: The chance of success in each.

    >>> from jaxsemi import stats
    >>> round(float(stats.binom.cdf(2, n=10, p=0.5)), 3)
    0.055
    """

    ranges: ClassVar = {"n": "a whole number, at least 0", "p": "in [0, 1]"}

    def _trials(self, *parameters: Any) -> tuple[ArrayLike, ArrayLike]:
        """n and p."""
        return parameters

    def _rvs(self, key: PRNGKeyArray, shape: Shape, *parameters: Any) -> Array:
        n, p = self._trials(*parameters)
        is_short = not is_traced(n) and np.all(n * math.log(2) < _longest_walk())
        is_short = is_short or (not is_traced(n, p) and np.all(n * p < _longest_walk() / 2))
        level, n, p = draws.uniform(key, shape), stepped(n), stepped(p)
        flip = p > 0.5  # The rarer outcome is the one that is counted.
        level, p = jnp.where(flip, 1 - level, level), jnp.where(flip, 1 - p, p)
        count = (_walk if is_short else _walk_or_search)(level, n, p)
        return jnp.where(flip, n - count, count)

    def _logpmf(self, k: ArrayLike, *parameters: Any) -> Array:
        n, p = self._trials(*parameters)
        return jnp.where((k < 0) | (k > n) | (k % 1 > 0), -jnp.inf, _log_term(k, n - k, p))

    def _tail(self, x: ArrayLike, *parameters: Any, upper: bool) -> Array:
        return _tail(jnp.floor(stepped(x)), *self._trials(*parameters), upper)

    def _quantile(self, q: ArrayLike, *parameters: Any, upper: bool) -> Array:
        q, n, p = jnp.broadcast_arrays(*map(stepped, (q, *self._trials(*parameters))))
        below, above = (1 - q, q) if upper else (q, 1 - q)
        count = _search(below, above, n, p, (below > 0) & (above > 0))
        most = jnp.where(_most(n) < fisher.finite(jnp.inf), n, jnp.inf)
        count = jnp.where(below == 0, -1, jnp.where(above == 0, most, count))
        return jnp.where((q >= 0) & (q <= 1), count, jnp.nan)


class Poisson(Binomial):
    """`poisson(mu)`: the Poisson law of mean mu. Draws are reals, and so can be NaN.

    Args:
        mu: The mean.

    >>> from jaxsemi import stats
    >>> round(float(stats.poisson.pmf(0, mu=2)), 3)
    0.135
    """

    ranges: ClassVar = {"mu": "at least 0"}

    def _trials(self, *parameters: Any) -> tuple[ArrayLike, ArrayLike]:
        """So many that the binomial law cannot be told from its limit."""
        n = fisher.finite(math.inf)
        return n, parameters[0] / n


class Bernoulli(Binomial):
    """`bernoulli(p)`: 1.0 with probability p, and otherwise 0.0.

    Args:
        p: The chance of a 1.

    >>> from jaxsemi import stats
    >>> round(float(stats.bernoulli.pmf(0, p=0.3)), 3)
    0.7
    """

    ranges: ClassVar = {"p": "in [0, 1]"}

    def _trials(self, *parameters: Any) -> tuple[ArrayLike, ArrayLike]:
        return 1.0, parameters[0]

    def _rvs(self, key: PRNGKeyArray, shape: Shape, *parameters: Any) -> Array:
        return (draws.uniform(key, shape) < stepped(parameters[0])).astype(float)


class NegativeBinomial(Binomial):
    """`nbinom(n, p)`: counts that vary more than Poisson's. Draws are reals, and so can be NaN.

    For the mean μ and the variance μ + μ²/n, give p = n/(n + μ).

    Args:
        n: The successes to wait for, which need not be whole. The count is of the failures.
        p: The chance of success in each trial.

    >>> from jaxsemi import stats
    >>> round(float(stats.nbinom.pmf(0, n=2, p=0.5)), 3)
    0.25
    """

    ranges: ClassVar = {"n": "positive", "p": "in (0, 1]"}

    def _trials(self, *parameters: Any) -> tuple[ArrayLike, ArrayLike]:
        """The binomial law's formulas hold with both of its parameters negative."""
        n, p = parameters
        return -n, (p - 1) / p

    def _rvs(self, key: PRNGKeyArray, shape: Shape, *parameters: Any) -> Array:
        (n, p), (rate_key, count_key) = parameters, threefry.split(key)
        return poisson.rvs(count_key, gamma.rvs(rate_key, n, size=shape) * (1 - p) / p)

    def _logpmf(self, k: ArrayLike, *parameters: Any) -> Array:
        n, p = parameters
        value = _log_term(n, k, p) + jnp.log(jnp.divide(n, n + k))
        return jnp.where((k < 0) | (k % 1 > 0), -jnp.inf, value)


class Integers(Discrete):
    """`randint(low, high)`: equally likely integers from low to high − 1.

    Args:
        low, high: The least value, and one more than the largest.

    >>> from jaxsemi import stats
    >>> round(float(stats.randint.cdf(2, low=1, high=7)), 3)
    0.333
    """

    ranges: ClassVar = {"low": "a whole number", "high": "a whole number"}

    def _parameters(self, args: Any, kwargs: Any) -> tuple[list[ArrayLike], ArrayLike]:
        (low, high), _ = super()._parameters(args, kwargs)
        if not is_traced(low, high) and np.any(high <= low):
            raise InputError(f"high must be above low, but they are {high} and {low}")
        return [low, high], True  # Draws must stay integers, to serve as indices.

    def _rvs(self, key: PRNGKeyArray, shape: Shape, low: ArrayLike, high: ArrayLike) -> Array:
        low, span = stepped(low).astype(int), high - low
        if is_traced(span) or np.ndim(span):
            return low + jax.random.randint(key, shape, 0, stepped(span).astype(int))
        return low + draws.indices(key, int(span), math.prod(shape)).reshape(shape)

    def _logpmf(self, k: ArrayLike, low: ArrayLike, high: ArrayLike) -> Array:
        return jnp.where((k < low) | (k >= high) | (k % 1 > 0), -jnp.inf, -jnp.log(high - low))

    def _tail(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, upper: bool) -> Array:
        edge = jnp.clip(jnp.floor(stepped(x)) + 1, low, high)
        return (high - edge if upper else edge - low) / (high - low)

    def _quantile(self, q: ArrayLike, low: ArrayLike, high: ArrayLike, upper: bool) -> Array:
        count = jnp.ceil(stepped(1 - q if upper else q) * (high - low))
        return jnp.where((q >= 0) & (q <= 1), low + count - 1, jnp.nan)


def _log_term(successes: ArrayLike, failures: ArrayLike, p: ArrayLike) -> Array:
    """The logarithm of a binomial probability, for counts that need not be whole."""
    is_inside = (successes > 0) & (failures > 0) & (p > 0) & (p < 1)
    a, b = jnp.where(is_inside, successes, 1), jnp.where(is_inside, failures, 1)
    odds = jnp.where(is_inside, p, 0.5) / jnp.where(is_inside, 1 - p, 0.5)
    inside = fisher.log_density(jnp.log(odds * b / a), a, b)
    at_ends = special.xlogy(successes, p) + special.xlog1py(failures, -p)
    return jnp.where(is_inside, inside + jnp.log(1 / a + 1 / b), at_ends)


def _most(n: ArrayLike) -> Array:
    """The largest count. A negative n stands for the negative binomial law."""
    return jnp.where(n < 0, fisher.finite(jnp.inf), n)


def _tail(k: Array, n: ArrayLike, p: ArrayLike, upper: ArrayLike) -> Array:
    """P(X > k) = I_p(k + 1, n − k), or the rest. With a negative n, −p is the odds of failure."""
    is_outside = (k < 0) | (k >= _most(n))
    a, b = jnp.where(is_outside, 1, k + 1), jnp.where(n < 0, -n, jnp.where(is_outside, 1, n - k))
    u = jnp.log(abs(p) * b / (jnp.where(n < 0, 1, 1 - p) * a))
    tail = fisher.cdf(jnp.where(upper, u, -u), jnp.where(upper, a, b), jnp.where(upper, b, a))
    return jnp.where(is_outside, (k < 0) == upper, tail)


def _longest_walk() -> float:
    """The largest −ln P(X = 0) for which that probability is far from underflow."""
    return -0.7 * math.log(jnp.finfo(jnp.result_type(float)).tiny)


@kernel
def _walk(level: Array, n: Array, p: Array) -> Array:
    """How many values of the distribution function are below the level, counted from 0."""
    odds, eps = p / (1 - p), jnp.finfo(level.dtype).eps

    def add_terms(state: Any) -> Any:
        k, term, total, count = state
        for offset in range(_AT_ONCE):
            total = total + term
            count = count + ((total < level) & ((term > eps / 64) | (k < n * p)))
            term = term * ((n - (k + offset)) * odds * (1 / (k + offset + 1)))
        return k + _AT_ONCE, term, total, count

    first = jnp.exp(n * jnp.log1p(-p))
    state = jnp.zeros(()), first, jnp.zeros_like(first), jnp.zeros_like(level)
    return lax.while_loop(lambda state: anywhere(state[3] == state[0]), add_terms, state)[3]


@kernel
def _walk_or_search(level: Array, n: Array, p: Array) -> Array:
    is_long = -n * jnp.log1p(-p) > _longest_walk()
    walked = _walk(level, n, jnp.where(is_long, 0, p))
    searched = partial(_search, level, 1 - level, n, p, is_long)
    return when_any(is_long, lambda: jnp.where(is_long, searched(), walked), walked)


@kernel
def _search(below: Array, above: Array, n: Array, p: Array, wanted: Array) -> Array:
    """The quantile, by steps that double from the Cornish–Fisher value, and then by halving."""
    upper, level = above < below, jnp.minimum(below, above)
    z = jnp.where(upper, -1, 1) * special.ndtri(level)
    guess = jnp.round(n * p + z * jnp.sqrt(n * p * (1 - p)) + (1 - 2 * p) * (z**2 - 1) / 6)
    slack = 1 + 16 * jnp.finfo(level.dtype).eps  # So that the quantile of cdf(k) is k.

    def is_open(low: Array, high: Array, k: Array) -> Array:
        return wanted & (low < k) & (k < high)

    def narrow(state: Any) -> Any:
        low, high, k, step = state
        tail, active = _tail(k, n, p, upper), is_open(low, high, k)
        reached = jnp.where(upper, tail <= level * slack, tail * slack >= level)
        low, high = jnp.where(active & ~reached, k, low), jnp.where(active & reached, k, high)
        middle = jnp.floor((low + high) / 2)
        step = jnp.maximum(step, k * jnp.finfo(k.dtype).eps)
        k = jnp.where(reached, jnp.maximum(k - step, middle), jnp.minimum(k + step, middle))
        return low, high, k, 2 * step

    one, most = jnp.ones_like(guess), _most(n)
    state = -one, most * one, jnp.clip(guess, 0, jnp.minimum(most - 1, most * (2 - slack))), one
    return lax.while_loop(lambda state: jnp.any(is_open(*state[:3])), narrow, state)[1]


bernoulli = Bernoulli("bernoulli")
binom = Binomial("binom")
nbinom = NegativeBinomial("nbinom")
poisson = Poisson("poisson")
randint = Integers("randint")
