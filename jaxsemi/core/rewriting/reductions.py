"""Running sums and the places of extremes, as a few passes that a CPU vectorises."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jaxsemi.core.kernels.fusion import unfused

Combine = Callable[..., Array]
_ROWS = 64
"""So many rows fill the vectors, and hide the cost of a step."""


def place_of(extreme: Combine, values: Array, *, axes: tuple[int], index_dtype: Any) -> Array:
    """`lax.argmin` or `lax.argmax`: the first NaN, or else the first of the extreme values."""
    (axis,) = axes

    @unfused
    def run(values: Array) -> Array:
        is_found = (values == extreme(values, axis, keepdims=True)) | jnp.isnan(values)
        places = lax.broadcasted_iota(np.int32, values.shape, axis)
        return jnp.where(is_found, places, values.shape[axis]).min(axis)

    return run(values).astype(index_dtype)


def running(combine: Combine, values: Array, *, axis: int, reverse: bool) -> Array:
    """As `lax.cumsum` and its like. A few long rows are cut into many short ones."""
    moved = jnp.moveaxis(jnp.flip(values, axis) if reverse else values, axis, -1)
    size = moved.shape[-1]
    pieces = min(-(-_ROWS * size // moved.size), math.isqrt(size))
    rows = jnp.pad(moved.reshape(-1, size), ((0, 0), (0, -size % pieces)))
    found = _along_rows(combine, rows.reshape(len(rows) * pieces, -1))
    if pieces > 1:
        found = found.reshape(len(rows), pieces, -1)
        earlier = _along_rows(combine, found[:, :-1, -1])[..., None]
        found = jnp.concatenate([found[:, :1], combine(earlier, found[:, 1:])], axis=1)
    found = jnp.moveaxis(found.reshape(rows.shape)[:, :size].reshape(moved.shape), -1, axis)
    return jnp.flip(found, axis) if reverse else found


def _along_rows(combine: Combine, rows: Array) -> Array:
    """A column at a time, so that one vector instruction serves many rows."""
    start = jnp.full(len(rows), _neutral(combine, rows.dtype))
    return lax.scan(lambda total, column: (combine(total, column),) * 2, start, rows.T)[1].T


def _neutral(combine: Combine, dtype: np.dtype) -> np.ndarray:
    """The number that changes nothing."""
    low, high = (
        (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else (-np.inf, np.inf)
    )
    return np.array({lax.add: 0, lax.mul: 1, lax.max: low, lax.min: high}[combine], dtype)
