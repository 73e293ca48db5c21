"""Random numbers at a fraction of the cost of `jax.random`'s.

Threefry turns a counter into two words, of which `jax.random` returns only the exclusive or. These
functions use both. Draws run along the first axis, so asking for more leaves the first ones as
they were: padding an array changes no result.
"""

import math
from functools import cache
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt, UInt32
from numpy.polynomial import Chebyshev, Polynomial

from jaxsemi.core.kernels import threefry
from jaxsemi.core.kernels.elementary import log_of_positive, long_polynomial
from jaxsemi.core.kernels.fusion import unfused
from jaxsemi.core.tracing.arrays import polynomial
from jaxsemi.core.tracing.internals import kernel

Shape = tuple[int, ...]


def word_pairs(key: PRNGKeyArray, count: int) -> tuple[UInt32[Array, " n"], UInt32[Array, " n"]]:
    """Two independent arrays of 32 random bits."""
    return threefry.two_arrays(key, count)


def words(key: PRNGKeyArray, shape: Shape | int) -> UInt[Array, "..."]:
    """Random bits in each entry: 32, and 64 in float64."""
    count = int(np.prod(shape))
    return threefry.rows(key, -(-count // 2)).ravel()[:count].reshape(shape)


def to_uniform(bits: UInt[Array, "..."]) -> Float[Array, "..."]:
    """Uniform on (0, 1), never at either end."""
    width = 8 * bits.dtype.itemsize
    kept = min(width, _fraction_bits())
    if width == 64:  # Few CPUs convert a vector of long integers, so they become a fraction's bits.
        above_one = jax.lax.bitcast_convert_type((bits >> 12) | np.uint64(0x3FF << 52), np.float64)
        return above_one - (1 - 2.0**-53)
    top = bits if kept == width else (bits >> (width - kept)).astype(np.int32)
    return (top.astype(float) + 0.5) * 2.0**-kept


@kernel
def to_normal(bits: UInt[Array, "..."]) -> Float[Array, "..."]:
    """Standard normal, by inversion: one polynomial, at a fifth of the cost of `erf_inv`."""
    ratio = _quantile_ratio(_fraction_bits())
    offset, scale = ratio.mapparms()
    position = offset + scale * _depth_in_tail(bits)
    return (2 * to_uniform(bits) - 1) * long_polynomial(ratio.coef, position)


@kernel
def to_cosine(bits: UInt[Array, "..."]) -> Float[Array, "..."]:
    """cos πu for a uniform u. On a CPU, `jnp.cos` takes one number at a time."""
    centred = 0.5 - to_uniform(bits)
    return centred * polynomial(_sine_ratio(_fraction_bits()).coef, centred**2)


@kernel
@unfused
def to_exponential(bits: UInt[Array, "..."]) -> Float[Array, "..."]:
    """Standard exponential, and never 0. The far tail keeps all the bits."""
    return jnp.maximum(
        -log_of_positive((bits.astype(float) + 0.5) * 256.0**-bits.dtype.itemsize), 1e-12
    )


def uniform(key: PRNGKeyArray, shape: Shape | int = ()) -> Float[Array, "..."]:
    """Independent draws from the uniform law on (0, 1). Use each key once.

    Args:
        key: a JAX random key.
        shape: that of the array; by default a scalar.

    Returns:
        An array of that shape.

    >>> import jax, jaxsemi as js
    >>> js.uniform(jax.random.key(0), 5).shape
    (5,)
    """
    return to_uniform(words(key, shape))


def normal(key: PRNGKeyArray, shape: Shape | int = ()) -> Float[Array, "..."]:
    """Independent standard normal draws. Use each key once.

    They reach 8.2 in float64, and 5.3 in float32.

    Args:
        key: a JAX random key.
        shape: that of the array; by default a scalar.

    Returns:
        An array of that shape.

    >>> import jax, jaxsemi as js
    >>> js.normal(jax.random.key(0), (2, 3)).shape
    (2, 3)
    """
    return to_normal(words(key, shape))


def indices(key: PRNGKeyArray, size: int, count: int) -> Int[Array, " count"]:
    """Draws from 0 to size − 1, whose probabilities are equal to within a share of 2⁻¹⁶."""
    if size > 2**16:
        return jax.random.randint(key, (count,), 0, size)
    return jax.lax.mulhi(short_words(key, count), np.uint32(size)).astype(np.int32)


def short_words(key: PRNGKeyArray, count: int) -> UInt32[Array, " count"]:
    """32 random bits each, in the order that is quickest, so asking for more changes them."""
    return jnp.concatenate(word_pairs(key, -(-count // 2)))[:count]


def _fraction_bits() -> int:
    return 52 if jax.enable_x64.value else 23


@unfused
def _depth_in_tail(bits: UInt[Array, "..."]) -> Float[Array, "..."]:
    """√(2 − ln 4u(1 − u))."""
    level = to_uniform(bits)
    return jnp.sqrt(2 - log_of_positive(4 * level * (1 - level)))


def ratio_at(depths: np.ndarray) -> np.ndarray:
    """Φ⁻¹(u)/(2u − 1), which is smooth in the depth √(2 − ln 4u(1 − u))."""
    product = np.exp(2 - depths**2)
    spread = np.sqrt(1 - product)
    return np.array([-NormalDist().inv_cdf(u) for u in product / (2 + 2 * spread)]) / spread


@cache
def _quantile_ratio(bits: int) -> Polynomial:
    """`ratio_at`, to the precision in use."""
    domain = np.sqrt([2, 2 + (bits - 1) * math.log(2)])
    fit = Chebyshev.interpolate(ratio_at, 14 if bits < 32 else 32, domain)
    return fit.convert(domain, Polynomial)


@cache
def _sine_ratio(bits: int) -> Polynomial:
    """sin(πx)/x as a function of x², for |x| ≤ ½."""
    degree = 4 if bits < 32 else 8
    fit = Chebyshev.interpolate(lambda square: np.pi * np.sinc(np.sqrt(square)), degree, (0, 0.25))
    return fit.convert(kind=Polynomial)
