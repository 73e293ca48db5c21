"""Sample quantiles without a sort, which on a CPU is XLA's slowest common operation."""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float, Int, UInt16

from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels.fusion import SLOW_TO_COMPILE, when_any
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced
from jaxsemi.core.tracing.internals import kernel

MOST_UNROLLED = 128
"""A count over so few values is written out, which XLA fuses into one pass."""


def median(values: ArrayLike) -> Float[Array, ""]:
    """As `jnp.median`, over all entries, and many times quicker on a CPU.

    Args:
        values: an array of any shape.

    Returns:
        A scalar.

    >>> import jax.numpy as jnp, jaxsemi as js
    >>> float(js.median(jnp.array([7.0, -1.0, 2.0, 3.0])))
    2.5
    """
    return quantile(values, 0.5)


def quantile(values: ArrayLike, level: ArrayLike) -> Float[Array, "..."]:
    """As `jnp.quantile`, over all entries: linear between order statistics, NaN if any is NaN.

    Args:
        values: an array of any shape.
        level: a share between 0 and 1, or several.

    Returns:
        A quantile for each level.

    >>> import jax.numpy as jnp, jaxsemi as js
    >>> js.quantile(jnp.arange(5.0), [0.25, 0.875]).tolist()
    [1.0, 3.5]
    """
    values = jnp.ravel(jnp.asarray(values, float))
    if not len(values):
        raise InputError("a quantile needs at least one value")
    if not is_traced(level) and not np.all((np.asarray(level) >= 0) & (np.asarray(level) <= 1)):
        raise InputError(f"a quantile's level must be in [0, 1], not {level}")
    position = (jnp if is_traced(level) else np).asarray(level, float) * (len(values) - 1)
    rank = (position // 1).astype(np.int32)
    low, high = _neighbours_at(values, rank)
    fraction = position - rank
    between = jnp.where(fraction > 0, (1 - fraction) * low + fraction * high, low)
    valid = (rank >= 0) & (position <= len(values) - 1)
    return jnp.where(valid, jnp.where(low == high, low, between), jnp.nan)


@kernel
def _neighbours_at(values: Float[Array, " n"], ranks: Int[Array, "..."]) -> tuple[Array, Array]:
    return jnp.vectorize(_neighbours, excluded={0})(values, ranks)


@jax.custom_jvp
def _neighbours(values: Float[Array, " n"], rank: Int[Array, ""]) -> tuple[Array, Array]:
    """The values of this rank, from 0, and of the next, if any. Both are NaN if a value is."""
    # A long count is vectorised along the values, and a short one across the batch.
    bisect = _bisect if len(values) <= MOST_UNROLLED else _bisect.fun
    with jax.named_scope(SLOW_TO_COMPILE):
        return lax.platform_dependent(values, rank, cpu=bisect, default=_by_sorting)


@_neighbours.defjvp
def _neighbours_jvp(primals: Any, tangents: Any) -> tuple[Any, Any]:
    found = _neighbours(*primals)
    ties = [primals[0] == value for value in found]
    return found, tuple(jnp.sum(tangents[0] * own) / jnp.sum(own) for own in ties)


def _by_sorting(values: Float[Array, " n"], rank: Int[Array, ""]) -> tuple[Array, Array]:
    ordered = jnp.sort(values)
    ordered = jnp.where(jnp.isnan(ordered[-1]), jnp.nan, ordered)
    return ordered[rank], ordered[jnp.minimum(rank + 1, len(values) - 1)]


@custom_vmap
def _bisect(values: Float[Array, "n *#batch"], rank: Int[Array, "*#batch"]) -> tuple[Array, Array]:
    """Fix the answer's bits from the top, 16 at a time so that a vector holds twice as many."""
    width = 8 * values.dtype.itemsize
    word = np.dtype(f"uint{width}").type
    sign = word(1 << (width - 1))
    bits = lax.bitcast_convert_type(values, word)
    # These whole numbers are in the order of the values, with NaN first.
    ordered = jnp.where(jnp.isnan(values), word(0), jnp.where(bits >= sign, ~bits, bits | sign))

    def add_digit(index: Array, low: Array) -> Array:
        shift = (width - 16 * (index + 1)).astype(word)
        digits = jnp.minimum((jnp.maximum(ordered, low) - low) >> shift, 0xFFFF).astype(np.uint16)
        return low + (_ranked_digit(digits, rank).astype(word) << shift)

    least = jnp.zeros(jnp.broadcast_shapes(values.shape[1:], rank.shape), word)
    low = lax.fori_loop(np.int32(0), np.int32(2), add_digit, least)
    if width > 32:
        # The top 32 bits nearly always leave the answer as the next word up.
        following, _, below = _next_up(ordered, low - 1, rank - 1)
        finish = partial(lax.fori_loop, np.int32(2), np.int32(4), add_digit, low)
        low = when_any((below != rank) | (low == 0), finish, following)
    high, has_nan, _ = _next_up(ordered, low, rank)

    def value_of(found: Array) -> Array:
        bits = jnp.where(found >= sign, found ^ sign, ~found)
        return jnp.where(has_nan, jnp.nan, lax.bitcast_convert_type(bits, values.dtype))

    return value_of(low), value_of(high)


def _next_up(ordered: Array, low: Array, rank: Array) -> tuple[Array, Array, Array]:
    """In one pass: the word of the next rank, whether any is 0, and how many are at most `low`."""
    # Subtraction wraps around, so the least difference is that of the next larger word.
    terms = jnp.broadcast_arrays(ordered - (low + 1), (ordered <= low).astype(np.int32), ordered)
    most = ~np.zeros((), ordered.dtype)

    def combine(left: Any, right: Any) -> list[Array]:
        return [lax.min(left[0], right[0]), left[1] + right[1], lax.min(left[2], right[2])]

    gap, at_most, least = lax.reduce(list(terms), [most, np.int32(0), most], combine, (0,))
    is_tied = at_most > jnp.minimum(rank + 1, len(ordered) - 1)
    return jnp.where(is_tied, low, low + gap + 1), least == 0, at_most


def _ranked_digit(digits: UInt16[Array, "n *batch"], rank: Int[Array, "*#batch"]) -> Array:
    """A bit is set if, with it, no more than `rank` of the digits are below."""

    def add_bit(index: Array, low: Array) -> Array:
        trial = low + (np.uint16(0x8000) >> index.astype(np.uint16))
        if len(digits) > MOST_UNROLLED:
            return jnp.where(jnp.sum(digits < trial, axis=0, dtype=np.int32) <= rank, trial, low)
        below = (lax.lt(row, trial).astype(np.int16) for row in jnp.unstack(digits))
        return jnp.where(reduce(lax.add, below) <= rank.astype(np.int16), trial, low)

    return lax.fori_loop(np.int32(0), np.int32(16), add_bit, jnp.zeros_like(digits[0]))


@_bisect.def_vmap
def _bisect_batch(size: int, batched: list[bool], *arguments: Array) -> tuple[Any, Any]:
    """With the batch last, one vector instruction counts for many replications."""
    values, rank = (
        jnp.moveaxis(array, 0, -1) if has_batch else array[..., None]
        for array, has_batch in zip(arguments, batched, strict=True)
    )
    return tuple(jnp.moveaxis(own, -1, 0) for own in _bisect(values, rank)), (True, True)
