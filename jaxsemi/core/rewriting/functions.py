"""Functions of a number that XLA computes slowly, with its answers at every special value."""

import math
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array
from numpy.polynomial import Chebyshev, Polynomial

from jaxsemi.core.kernels import draws, fisher
from jaxsemi.core.kernels.elementary import exp, log_of_positive, long_polynomial, nearest_whole
from jaxsemi.core.kernels.fusion import anywhere, unfused

_QUARTER_TURN = 1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21
"""π/2 in parts, of which the first two have 33 bits, and so exact products with under 2²⁰ turns."""


@jax.jit
def log(x: Array) -> Array:
    """For float64, where XLA calls the C library for each number."""
    special = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, x, jnp.nan))
    return jnp.where((x > 0) & (x < jnp.inf), log_of_positive(x), special)


@jax.jit
def log1p(x: Array) -> Array:
    """The logarithm of the rounded sum, and the first-order effect of its rounding."""
    total = 1 + x
    # The comparison keeps XLA from simplifying (1 + x) − 1.
    lost = x - (jnp.where(total > 0, total, 0) - 1)
    return log(total) + jnp.where((total > 0) & (total < 2**53), lost / total, 0)


@jax.jit
def logistic(x: Array) -> Array:
    return 1 / (1 + exp(-x))


@jax.jit
def erf(x: Array) -> Array:
    return jnp.where(abs(x) < 0.5, _small_erf(x), jnp.sign(x) * (1 - _tail(x)))


@jax.jit
def erfc(x: Array) -> Array:
    tail = _tail(x)
    return jnp.where(abs(x) < 0.5, 1 - _small_erf(x), jnp.where(x > 0, tail, 2 - tail))


def _small_erf(x: Array) -> Array:
    terms = [(-1) ** k / math.factorial(k) / (2 * k + 1) for k in range(12)]
    return x * long_polynomial(2 / math.sqrt(math.pi) * np.array(terms), x * x)


@unfused
def _tail(x: Array) -> Array:
    """erfc |x|, for |x| ≥ ½."""
    t = 1 / (3 + abs(x))
    return exp(-x * x) * t * _evaluated(_scaled_tail(), t)


@cache
def _scaled_tail() -> Polynomial:
    """exp(x²)·erfc(x)/t as a function of t = 1/(3 + x)."""
    from scipy.special import erfcx

    domain = 0, 1 / 3.5
    return Chebyshev.interpolate(lambda t: erfcx(1 / t - 3) / t, 21, domain).convert(
        domain, Polynomial
    )


def _evaluated(fit: Polynomial, x: Array) -> Array:
    offset, scale = fit.mapparms()
    return long_polynomial(fit.coef, offset + scale * x)


@partial(jax.jit, static_argnames="name")
def circular(x: Array, name: str) -> Array:
    """`sin`, `cos` or `tan`, from the series for what is left after whole quarter turns."""

    def by_series() -> Array:
        turns, rest = nearest_whole(x * (2 / math.pi)), x
        for part in _QUARTER_TURN:
            rest = rest - turns * part
        terms = (-1) ** (np.arange(2, 20) // 2) / np.cumprod(np.arange(2.0, 20))
        sine = jnp.where(x == 0, x, rest + rest**3 * long_polynomial(terms[1::2], rest**2))
        cosine = 1 + rest**2 * long_polynomial(terms[::2], rest**2)
        quarter = turns.astype(np.int32) + (name == "cos")
        value = jnp.where(quarter & 1, cosine, sine)
        if name == "tan":
            return value / jnp.where(quarter & 1, -sine, cosine)
        return jnp.where(quarter & 2, -value, value)

    return lax.cond(anywhere(abs(x) > 2**20), lambda: getattr(lax, name)(x), by_series)


@jax.jit
def erf_inv(x: Array) -> Array:
    """With a relative error under 10⁻¹², where XLA's reaches 10⁻¹⁰."""
    inside = x * _evaluated(_inverse_ratio(), _shallowness(x))
    return jnp.where(abs(x) < 1, inside, jnp.where(abs(x) == 1, x * jnp.inf, jnp.nan))


@unfused
def _shallowness(x: Array) -> Array:
    return 1 / (2 + jnp.sqrt(2 - log_of_positive((1 - x) * (1 + x))))


@cache
def _inverse_ratio() -> Polynomial:
    """erf⁻¹(x)/x as a function of the shallowness."""
    domain = 1 / (2 + np.sqrt([2 + 52 * math.log(2), 2]))
    fit = Chebyshev.interpolate(lambda t: draws.ratio_at(1 / t - 2) / 2**0.5, 32, domain)
    return fit.convert(domain, Polynomial)


@jax.jit
def power(x: Array, y: Array) -> Array:
    """By the logarithm, unless an exponent is whole or half: such powers are often exact."""

    def by_logarithm() -> Array:
        return exp(y * log(jnp.where(x == -jnp.inf, jnp.inf, x)))

    is_plain = jnp.sum(jnp.floor(2 * y) < 2 * y, dtype=np.int32) == y.size
    return lax.cond(is_plain, by_logarithm, lambda: lax.pow(x, y))


@jax.jit
def betainc(a: Array, b: Array, x: Array) -> Array:
    """This stops when it has converged, where XLA's nearly always takes 600 terms."""
    at_zero, at_one = (a == 0) | (b == math.inf), (b == 0) | (a == math.inf)
    value = fisher.cdf(log(x * b / ((1 - x) * a)), a, b)
    value = jnp.where(at_zero, x > 0, jnp.where(at_one, x == 1, value))
    is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & ~(at_zero & at_one)
    return jnp.where(is_valid, value, jnp.nan)
