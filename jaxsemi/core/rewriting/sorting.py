"""Sorting many rows at once by a network, and searching them. XLA compares a pair at a time."""

from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, Integer

from jaxsemi.core.kernels.fusion import unfused, when_any
from jaxsemi.core.tracing.arrays import power_of_two, rows_of
from jaxsemi.core.tracing.internals import precision, sealed

FEWEST_ROWS, LONGEST = 2, 2**14
_IN_CACHE = 2**13
"""About how many keys go through the network together."""


def sort(*operands: Array, dimension: int, num_keys: int, is_stable: bool) -> list[Array]:
    """`lax.sort`, always stable. It needs 64-bit integers, whatever the precision in use."""
    with precision(True):
        return sealed(partial(_sort, dimension, num_keys), operands, *operands)


def _sort(dimension: int, num_keys: int, *operands: Array) -> list[Array]:
    moved = [jnp.moveaxis(operand, dimension, -1) for operand in operands]
    tables = [operand.reshape(-1, operand.shape[-1]) for operand in moved]
    for position in reversed(range(num_keys)):
        tables = _sorted_by(position, tables) if len(tables) > 1 else [_sorted(tables[0])]
    return [jnp.moveaxis(table.reshape(moved[0].shape), -1, dimension) for table in tables]


@jax.jit
def _sorted(values: Array) -> Array:
    """With nothing carried along, the values are their own keys. Zeros go by their signs."""
    if not jnp.issubdtype(values.dtype, jnp.floating):
        return _network(values)
    whole = np.iinfo(f"int{8 * values.dtype.itemsize}")

    def mirrored(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ whole.max, bits)

    keys = jnp.where(jnp.isnan(values), whole.max, lax.bitcast_convert_type(values, whole.dtype))
    return lax.bitcast_convert_type(mirrored(_network(mirrored(keys))), values.dtype)


@partial(jax.jit, static_argnums=0)
def _sorted_by(position: int, tables: list[Array]) -> list[Array]:
    """Each key goes through the network as one integer, with its place in the lowest bits.

    A 64-bit key loses those bits. If that leaves two keys out of order, XLA sorts after all.
    """
    keys = tables[position]
    rows, size = keys.shape
    bits = (size - 1).bit_length()
    whole = _as_integers(keys)
    packed = whole & -(1 << bits) if keys.dtype == np.float64 else whole << bits
    places = _network(packed | jnp.arange(size)) & ((1 << bits) - 1)
    tables = _taken(tables, places + size * jnp.arange(rows)[:, None])
    if keys.dtype.itemsize < 8:
        return tables

    def by_xla() -> list[Array]:
        return list(lax.sort([tables[position], *tables], is_stable=True)[1:])

    keys = tables[position]
    return when_any(keys[:, 1:] < keys[:, :-1], by_xla, tables)


def searchsorted(table: Array, wanted: Array, *, side: str) -> Array:
    """`jnp.searchsorted` in one row, or in a row for each of the wanted values' first axis."""
    size, passes = table.shape[-1], jnp.less if side == "left" else jnp.less_equal
    rows, keys = unfused(lambda *each: [_as_integers(x) for x in each])(
        table.ravel(), wanted.ravel()
    )
    starts = jnp.arange(0, len(rows), size, dtype=np.int32).repeat(len(keys) * size // len(rows))

    @unfused
    def advance(rows: Array, keys: Array, places: Array, step: Any) -> Array:
        return jnp.where(passes(rows_of(rows, places + step - 1), keys), places + step, places)

    places, left = starts, size + 1
    while left > 1:  # The answer is one of so many places, from this one on.
        places, left = advance(rows, keys, places, np.int32(left // 2)), left - left // 2
    return (places - starts).reshape(wanted.shape)


def _as_integers(keys: Array) -> Int[Array, "..."]:
    """In the same order. As in `lax.sort`, the two zeros are equal, and NaN comes last."""
    if not jnp.issubdtype(keys.dtype, jnp.floating):
        return keys.astype(np.int64)
    whole = np.iinfo(f"int{8 * keys.dtype.itemsize}")
    bits = lax.bitcast_convert_type(keys, whole.dtype)
    signed = jnp.where(keys == 0, 0, jnp.where(bits < 0, -(bits & whole.max), bits))
    return jnp.where(jnp.isnan(keys), whole.max, signed).astype(np.int64)


@unfused
def _taken(tables: list[Array], places: Array) -> list[Array]:
    return [rows_of(table.ravel(), places) for table in tables]


@unfused
def _network(values: Integer[Array, "rows size"]) -> Integer[Array, "rows size"]:
    """With the rows last, one vector instruction compares for many of them."""
    rows, size = values.shape
    # A row of one vector would be unrolled, and then not vectorised.
    width = max(128 // values.itemsize, power_of_two(min(rows, _IN_CACHE // size)))
    blocks = jnp.pad(values, ((0, -rows % width), (0, 0))).reshape(-1, width, size)
    stages = _stages(size)

    @unfused
    def two_stages(block: Array, first: Array) -> Array:
        for partners in (rows_of(jnp.asarray(stages), first + i) for i in range(2)):
            others, is_first = rows_of(block, partners), (partners > jnp.arange(size))[:, None]
            block = jnp.where(is_first, jnp.minimum(block, others), jnp.maximum(block, others))
        return block

    def turn(number: Array, block: Array) -> Array:
        """Each half writes the other's input, so that nothing is copied."""
        return two_stages(two_stages(block, 4 * number), 4 * number + 2)

    def through(block: Array) -> Array:
        return lax.fori_loop(np.int32(0), np.int32(len(stages) // 4), turn, block.T).T

    return lax.map(through, blocks).reshape(-1, size)[:rows]


@cache
def _stages(size: int) -> Int[np.ndarray, "stages size"]:
    """Each place's partner in each stage of Batcher's merge exchange, filled to a multiple of 4."""
    places, stages = np.arange(size, dtype=np.int32), []
    powers = [2**power for power in reversed(range((size - 1).bit_length()))]
    for bit in powers:
        for gap, side in [(bit, 0), *((larger - bit, bit) for larger in powers if larger > bit)]:
            first = places[(places & bit == side) & (places + gap < size)]
            stages.append(places.copy())
            stages[-1][first], stages[-1][first + gap] = first + gap, first
    return np.array(stages + [places] * (-len(stages) % 4))
