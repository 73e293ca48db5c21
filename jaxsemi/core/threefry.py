"""JAX's own hash, Threefry-2x32 (Salmon et al., 2011), which JAX runs on a CPU in ten loops.

A loop of XLA's has one output, so here the two words leave as the bits of one complex number.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Complex64, PRNGKeyArray, UInt32

from jaxsemi.core.passes import own_pass

Words = UInt32[Array, "..."]
Pairs = Complex64[Array, "..."]

_ROTATIONS = np.uint32([[13, 15, 26, 6], [17, 29, 16, 24]])
_PARITY = np.uint32(0x1BD11BDA)


def stream(key: PRNGKeyArray, count: int) -> Pairs:
    """Random pairs. Their counters' high word is 1, which keeps them apart from split keys."""
    return _hash(jax.random.key_data(key), np.uint32(1), lax.iota(np.uint32, count))


def fold_in(key: PRNGKeyArray, indices: Array) -> PRNGKeyArray:
    """`jax.random.fold_in`, for each index."""
    pairs = _hash(jax.random.key_data(key), np.uint32(0), indices.astype(np.uint32))
    return jax.random.wrap_key_data(jnp.stack(apart(pairs), axis=-1), impl="threefry2x32")


def split(key: PRNGKeyArray, count: int = 2) -> PRNGKeyArray:
    """`jax.random.split`."""
    return fold_in(key, lax.iota(np.uint32, count))


def apart(pairs: Pairs) -> tuple[Words, Words]:
    """The first words and the second words."""
    return tuple(lax.bitcast_convert_type(part, np.uint32) for part in (pairs.real, pairs.imag))


@own_pass
def side_by_side(pairs: Pairs) -> UInt32[Array, "... 2"]:
    """Each pair's words, along a last axis."""
    return jnp.stack(apart(pairs), axis=-1)


@own_pass
def _hash(key: Words, high: Words, low: Words) -> Pairs:
    schedule = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    left, right = high + schedule[0], low + schedule[1]
    for stage in range(1, 6):
        for bits in _ROTATIONS[(stage - 1) % 2]:
            left = left + right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        left = left + schedule[stage % 3]
        right = right + (schedule[(stage + 1) % 3] + np.uint32(stage))
    return lax.complex(*(lax.bitcast_convert_type(word, np.float32) for word in (left, right)))
