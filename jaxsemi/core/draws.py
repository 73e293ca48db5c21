"""Random numbers at half the cost of `jax.random`'s.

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
from jax.extend.random import threefry2x32_p
from jaxtyping import Array, Float, PRNGKeyArray, UInt32
from numpy.polynomial import Chebyshev, Polynomial

Shape = tuple[int, ...]


def word_pairs(key: PRNGKeyArray, count: int) -> tuple[UInt32[Array, " n"], UInt32[Array, " n"]]:
    """Two independent arrays of 32 random bits."""
    first, second = jax.random.key_data(key)[:2]
    counters = jax.lax.iota(np.uint32, count)
    # A high word of 1 keeps these apart from the keys that `split` makes of the same key.
    return tuple(threefry2x32_p.bind(first, second, jnp.ones_like(counters), counters))


def words(key: PRNGKeyArray, shape: Shape) -> UInt32[Array, "..."]:
    """32 random bits in each entry."""
    count = math.prod(shape)
    bits = jnp.stack(word_pairs(key, -(-count // 2)), axis=-1).reshape(-1)[:count].reshape(shape)
    # Otherwise XLA may do the work that follows on pairs, which a CPU cannot vectorise.
    return jax.lax.optimization_barrier(bits)


def to_uniform(bits: UInt32[Array, "..."]) -> Float[Array, "..."]:
    """Uniform on (0, 1), never at either end."""
    kept = _kept_bits()
    top = bits if kept == 32 else (bits >> (32 - kept)).astype(np.int32)
    return (top.astype(float) + 0.5) * 2.0**-kept


def to_normal(bits: UInt32[Array, "..."]) -> Float[Array, "..."]:
    """Standard normal, by inversion: one polynomial, at a third of the cost of `erf_inv`."""
    level, ratio = to_uniform(bits), _quantile_ratio(_kept_bits())
    offset, scale = ratio.mapparms()
    position = offset + scale * jnp.sqrt(2 - jnp.log(4 * level * (1 - level)))
    value = 0.0
    for coefficient in ratio.coef[::-1]:
        value = value * position + coefficient
    return (2 * level - 1) * value


def _kept_bits() -> int:
    return 32 if jax.enable_x64.value else 23


@cache
def _quantile_ratio(bits: int) -> Polynomial:
    """Φ⁻¹(u)/(2u − 1), which is smooth in √(2 − ln 4u(1 − u)), to the precision in use."""

    def ratio(positions: np.ndarray) -> np.ndarray:
        product = np.exp(2 - positions**2)
        spread = np.sqrt(1 - product)
        return np.array([-NormalDist().inv_cdf(u) for u in product / (2 + 2 * spread)]) / spread

    domain = np.sqrt([2, 2 + (bits - 1) * math.log(2)])
    fit = Chebyshev.interpolate(ratio, 14 if bits < 32 else 26, domain)
    return fit.convert(domain, Polynomial)


def uniform(key: PRNGKeyArray, shape: Shape = ()) -> Float[Array, "..."]:
    """Uniform on (0, 1)."""
    return to_uniform(words(key, shape))


def normal(key: PRNGKeyArray, shape: Shape = ()) -> Float[Array, "..."]:
    """Standard normal."""
    return to_normal(words(key, shape))
