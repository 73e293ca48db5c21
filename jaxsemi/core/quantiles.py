"""Sample quantiles without a sort, which on a CPU is XLA's slowest common operation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float, Int

from jaxsemi.core.arrays import Table, is_traced
from jaxsemi.core.errors import InputError


def median(values: Table) -> Float[Array, ""]:
    """As `jnp.median`, over all entries, and many times quicker on a CPU.

    >>> float(median(jnp.array([7.0, -1.0, 2.0, 3.0])))
    2.5
    """
    return quantile(values, 0.5)


def quantile(values: Table, level: Table) -> Float[Array, "..."]:
    """As `jnp.quantile`, over all entries: linear between order statistics, NaN if any is NaN.

    >>> quantile(jnp.arange(5.0), [0.25, 0.875]).tolist()
    [1.0, 3.5]
    """
    values = jnp.ravel(jnp.asarray(values, float))
    if not len(values):
        raise InputError("a quantile needs at least one value")
    if not is_traced(level) and not np.all((np.asarray(level) >= 0) & (np.asarray(level) <= 1)):
        raise InputError(f"a quantile's level must be in [0, 1], not {level}")
    position = (jnp if is_traced(level) else np).asarray(level, float) * (len(values) - 1)
    rank = (position // 1).astype(np.int32)
    low, high = jnp.vectorize(_neighbours, excluded={0})(values, rank)
    fraction = position - rank
    between = jnp.where(fraction > 0, (1 - fraction) * low + fraction * high, low)
    valid = ~jnp.isnan(values).any() & (rank >= 0) & (position <= len(values) - 1)
    return jnp.where(valid, jnp.where(low == high, low, between), jnp.nan)


@jax.custom_jvp
def _neighbours(values: Float[Array, " n"], rank: Int[Array, ""]) -> tuple[Array, Array]:
    """The order statistic of this rank, from 0, and the next, or the same one if it is the last."""
    low = lax.platform_dependent(values, rank, cpu=_bisect, default=lambda x, k: jnp.sort(x)[k])
    above = values > low
    repeated = jnp.sum(~above) > jnp.minimum(rank + 1, len(values) - 1)
    return low, jnp.where(repeated, low, jnp.min(jnp.where(above, values, jnp.inf)))


@_neighbours.defjvp
def _neighbours_jvp(primals: Any, tangents: Any) -> Any:
    found = _neighbours(*primals)
    ties = [primals[0] == value for value in found]
    return found, tuple(jnp.sum(tangents[0] * tie) / jnp.sum(tie) for tie in ties)


@custom_vmap
def _bisect(values: Float[Array, "n *batch"], rank: Int[Array, " *batch"]) -> Array:
    """Fix the answer's bits from the top, each by counting the values below a trial."""
    width = 8 * values.dtype.itemsize
    integer = np.dtype(f"int{width}").type
    ordered = _same_order(lax.bitcast_convert_type(values, integer))

    def next_bit(index: Array, low: Array) -> Array:
        trial = low + (integer(1) << (width - 1 - index).astype(integer))
        return jnp.where(jnp.sum(ordered < trial, axis=0, dtype=np.int32) <= rank, trial, low)

    least = jnp.full(values.shape[1:], np.iinfo(integer).min, integer)
    found = lax.fori_loop(np.int32(0), np.int32(width), next_bit, least)
    return lax.bitcast_convert_type(_same_order(found), values.dtype)


@_bisect.def_vmap
def _bisect_batch(size: int, batched: list[bool], *arguments: Array) -> tuple[Array, bool]:
    """With the batch last, one vector instruction counts for many replications."""
    values, rank = (
        jnp.moveaxis(array if has_batch else jnp.broadcast_to(array, (size, *array.shape)), 0, -1)
        for array, has_batch in zip(arguments, batched, strict=True)
    )
    return jnp.moveaxis(_bisect(values, rank), -1, 0), True


def _same_order(bits: Array) -> Array:
    """Floats' bits as integers in the floats' order. It is its own inverse."""
    return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
