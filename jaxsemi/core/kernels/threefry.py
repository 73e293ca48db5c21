"""JAX's own hash, Threefry-2x32 (Salmon et al., 2011), which JAX runs on a CPU in ten loops.

A loop of XLA's has one output, so here the two words leave as the bits of one complex number.
A 64-bit word would do too, but a vector would then hold half as many hashes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray, UInt, UInt32

from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels.fusion import unfused
from jaxsemi.core.tracing.internals import kernel

Words = UInt32[Array, "..."]
Packed = Array

_ROTATIONS = np.array([[13, 15, 26, 6], [17, 29, 16, 24]], np.uint32)
_PARITY = np.uint32(0x1BD11BDA)
_FOR_KEYS, _FOR_DRAWS = np.uint32(0), np.uint32(1)
"""A counter's high word, which keeps the draws from a key apart from the keys split off it."""
DRAW, SPLIT = "jaxsemi_draw", "jaxsemi_split"
"""How a trace shows that a key has been used up."""


def two_arrays(key: PRNGKeyArray, count: int) -> tuple[Words, Words]:
    """The first and the second words of so many hashes."""
    if _is_foreign(key):
        return tuple(jax.random.bits(key, (2, count), np.uint32))
    return hashed(_used(key, DRAW), _FOR_DRAWS, range(count))


def rows(key: PRNGKeyArray, count: int) -> UInt[Array, "count 2"]:
    """The same words, with a row for each hash. In float64 each has 32 more bits below it."""
    if _is_foreign(key):
        return _joined(*jax.random.bits(key, (2 * count,), np.uint32).reshape(count, 2).T)
    return hashed(_used(key, DRAW), _FOR_DRAWS, range(padded(count)), _side_by_side)[:count]


def fold_in(key: Array, indices: Array | range) -> PRNGKeyArray:
    """`jax.random.fold_in`, for each index."""
    return as_keys(hashed(jax.random.key_data(key), _FOR_KEYS, indices))


def split(key: PRNGKeyArray, count: int = 2) -> PRNGKeyArray:
    """`jax.random.split`."""
    if _is_foreign(key):
        return jax.random.split(key, count)
    return fold_in(_used(key, SPLIT), range(count))


def require_one_key(key: Any) -> None:
    """Refuse a seed, or an array of keys, where one key is needed."""
    is_typed = isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not (is_typed or (getattr(key, "dtype", None) == np.uint32 and key.shape[-1:] == (2,))):
        raise InputError("expected a random key first, such as jax.random.key(0)")
    if key.ndim > (0 if is_typed else 1):
        raise InputError(
            f"expected one random key, not {len(key)}; ask for many draws with a shape, as in "
            f"js.normal(key, ({len(key)},)), or use jax.vmap over the keys"
        )


def _is_foreign(key: PRNGKeyArray) -> bool:
    """Whether the key is of another generator, which then makes its own bits."""
    return str(getattr(key, "dtype", "")).startswith("key<") and str(key.dtype) != "key<fry>"


def _used(key: PRNGKeyArray, mark: str) -> Words:
    require_one_key(key)
    with jax.named_scope(mark):
        return jax.random.key_data(key)


def padded(count: int) -> int:
    """So many hashes fill whole vectors. Those left over would be made one at a time."""
    return count + -count % 16 if 4 < count < 1024 else count


def as_keys(words: tuple[Words, ...]) -> PRNGKeyArray:
    return jax.random.wrap_key_data(jnp.stack(words, axis=-1), impl="threefry2x32")


def hashed(keys: Array, high: np.uint32, low: Any, unpack: Any = None) -> Any:
    """The two words of each counter's hash. The keys and the counters broadcast.

    Args:
        keys: with their two words along the last axis, or packed.
        high, low: the counters' words. A range is counted inside the loop, and so never stored.
    """
    counters = Partial(_counting(len(low))) if isinstance(low, range) else Partial(jnp.asarray, low)
    # As floats, some words are NaN, which must not stop a user who is looking for a real one.
    with jax.debug_nans(False), jax.debug_infs(False):
        return _threefry_words(keys, high, counters, Partial(unpack or apart))


@cache
def _counting(count: int) -> Callable[[], Words]:
    return lambda: lax.iota(np.uint32, count)


@kernel
def _threefry_words(
    keys: Array, high: Words, counters: Any, unpack: Callable[[Packed], Any]
) -> Any:
    return unpack(_hash(keys, high, counters))


HASHING = _threefry_words.__name__
"""The name of that step in a trace."""


@unfused
def _hash(keys: Array, high: Words, counters: Callable[[], Array]) -> Packed:
    key = apart(keys) if jnp.iscomplexobj(keys) else (keys[..., 0], keys[..., 1])
    schedule = key[0], key[1], key[0] ^ key[1] ^ _PARITY
    left, right = high + schedule[0], counters().astype(np.uint32) + schedule[1]
    for stage in range(1, 6):
        for bits in _ROTATIONS[(stage - 1) % 2]:
            left = left + right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        left = left + schedule[stage % 3]
        right = right + (schedule[(stage + 1) % 3] + np.uint32(stage))
    return lax.complex(*(lax.bitcast_convert_type(word, np.float32) for word in (left, right)))


def apart(packed: Packed) -> tuple[Words, ...]:
    return tuple(lax.bitcast_convert_type(part, np.uint32) for part in (packed.real, packed.imag))


@unfused
def _side_by_side(packed: Packed) -> UInt[Array, "... 2"]:
    return _joined(*apart(packed))


def _joined(*pair: Words) -> UInt[Array, "... 2"]:
    """The lower bits only matter far out in a tail. They are the other word, scrambled."""
    if jax.enable_x64.value:
        lower = (word * np.uint32(0x9E3779B1) for word in reversed(pair))
        pair = tuple((x.astype(np.uint64) << 32) | y for x, y in zip(pair, lower, strict=True))
    return jnp.stack(pair, axis=-1)
