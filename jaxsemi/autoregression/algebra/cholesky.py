"""The inverse Cholesky factor in JAX, by elimination, which needs no LAPACK and batches well."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS
from jaxsemi.autoregression.algebra.products import matmul
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel

WRITTEN_OUT = 3
"""Up to this size no loop is used. XLA then fuses the steps, and shares them between estimators."""


@kernel
def inverse_root(matrix: Float[Array, "k k"]) -> Float[Array, "k k"]:
    """The inverse of the Cholesky factor, with a row of zeros for a dependent column."""
    return _written_out(matrix) if 0 < len(matrix) <= WRITTEN_OUT else _looped(matrix)


def inverse_norm(square: Array, floor: Array) -> Array:
    """1/√square, or 0 for a column that is lost in rounding."""
    kept = square > floor
    return kept * jax.lax.rsqrt(jnp.where(kept, square, 1.0))


def _written_out(matrix: Float[Array, "k k"]) -> Float[Array, "k k"]:
    """Row j of W is the unit vector, less its parts along the rows before it, scaled."""
    rounding, rows = ROUNDINGS * jnp.finfo(matrix.dtype).eps, list[ArrayLike]()
    for index, unit in enumerate(np.eye(len(matrix), dtype=matrix.dtype)):
        row, square = unit, matrix[index, index]
        for earlier in rows:
            share = matmul(earlier, matrix[index])
            row, square = row - share * earlier, square - share**2
        rows.append(row * inverse_norm(square, rounding * matrix[index, index]))
    return stacked(rows)


def stacked(rows: list[ArrayLike]) -> Array:
    """As `jnp.stack`, which XLA would make a loop of its own."""
    table = rows[0][None]
    for index, row in enumerate(rows[1:], 1):
        table = jnp.where(np.arange(len(rows))[:, None] == index, row, table)
    return table


@jax.custom_jvp
def _looped(matrix: Float[Array, "k k"]) -> Float[Array, "k k"]:
    return _inverse_roots(matrix[..., None])[..., 0]


@_looped.defjvp
def _looped_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    root = _looped(*primals)
    change = matmul(matmul(root, tangents[0]), root.T)
    return root, matmul(change * (np.eye(len(root)) / 2 - np.tri(len(root))), root)


@custom_vmap
@kernel
def _inverse_roots(matrices: Float[Array, "k k batch"]) -> Float[Array, "k k batch"]:
    """Elimination in place: each column that is cleared makes room for a column of W."""
    size, at = len(matrices), partial(jax.lax.dynamic_index_in_dim, keepdims=False)
    places, rounding = np.arange(size, dtype=np.uint32)[:, None], jnp.finfo(matrices.dtype).eps

    # Each step is handed the last pivot row: XLA does not vectorise one that has to index for it.
    def eliminate(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        (rest, row), is_last = state, places == index - 1
        cleared = jnp.where(is_last, 0, rest) - row[:, None] * row
        rest = jnp.where((places < index)[:, None], jnp.where(is_last[:, None], row, rest), cleared)
        row, floor = at(rest, index), ROUNDINGS * rounding * at(at(matrices, index), index)
        return rest, jnp.where(places == index, 1.0, row) * inverse_norm(at(row, index), floor)

    start = matrices, jnp.zeros_like(matrices[0])
    rows, _ = jax.lax.fori_loop(np.uint32(0), np.uint32(size + 1), eliminate, start)
    return jnp.where(np.tri(size, dtype=bool)[..., None], rows, 0.0)


@_inverse_roots.def_vmap
def _inverse_roots_of_batch(count: int, _: list[bool], matrices: Array) -> tuple[Array, bool]:
    """With the batch last, one vector instruction serves many matrices."""
    last = jnp.moveaxis(matrices, 0, -1)
    roots = _inverse_roots(last.reshape(*last.shape[:2], -1))
    return jnp.moveaxis(roots.reshape(last.shape), -1, 0), True
