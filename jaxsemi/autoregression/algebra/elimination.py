"""Cholesky and Gram–Schmidt in JAX, by elimination, which stays on the device and batches well."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS, LinearFit
from jaxsemi.autoregression.algebra.products import diagonal, matmul
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel

WRITTEN_OUT = 3
"""Up to this size no loop is used. XLA then fuses the steps, and shares them between estimators."""


@kernel
def inverse_root(matrix: Float[Array, "k k"]) -> Float[Array, "k k"]:
    """The inverse of the Cholesky factor, with a row of zeros for a dependent column."""
    return _written_out(matrix) if 0 < len(matrix) <= WRITTEN_OUT else _looped(matrix)


def _inverse_norm(square: Array, floor: Array) -> Array:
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
        rows.append(row * _inverse_norm(square, rounding * matrix[index, index]))
    return _stacked(rows)


def _stacked(rows: list[ArrayLike]) -> Array:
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
        return rest, jnp.where(places == index, 1.0, row) * _inverse_norm(at(row, index), floor)

    start = matrices, jnp.zeros_like(matrices[0])
    rows, _ = jax.lax.fori_loop(np.uint32(0), np.uint32(size + 1), eliminate, start)
    return jnp.where(np.tri(size, dtype=bool)[..., None], rows, 0.0)


@_inverse_roots.def_vmap
def _inverse_roots_of_batch(count: int, _: list[bool], matrices: Array) -> tuple[Array, bool]:
    """With the batch last, one vector instruction serves many matrices."""
    last = jnp.moveaxis(matrices, 0, -1)
    roots = _inverse_roots(last.reshape(*last.shape[:2], -1))
    return jnp.moveaxis(roots.reshape(last.shape), -1, 0), True


@kernel
def regress(target: Float[Array, " n"], design: Float[Array, "d n"]) -> LinearFit:
    """Least squares by modified Gram–Schmidt. A dependent column gets the coefficient 0."""
    floors = (ROUNDINGS * jnp.finfo(design.dtype).eps) ** 2 * jnp.sum(design**2, axis=1)
    sweeps = _sweeps_written_out if len(design) <= WRITTEN_OUT else _sweeps_looped
    orthonormal, whitener, terms, residuals = sweeps(target, design, floors)
    singular = jnp.any(diagonal(whitener) == 0)
    explained = matmul(terms, terms)
    return LinearFit(matmul(terms, whitener), residuals, orthonormal, whitener, explained, singular)


def _sweeps_written_out(target: Array, design: Array, floors: Array) -> tuple[Array, ...]:
    """The orthonormal columns, the whitener, the target's part along each, and what is left."""
    columns, terms = list(design), []
    rows: list[ArrayLike] = list(np.eye(len(design), dtype=design.dtype))
    for index in range(len(design)):
        column = columns[index]
        factor = _inverse_norm(matmul(column, column), floors[index])
        columns[index], rows[index] = factor * column, factor * rows[index]
        for later in range(index + 1, len(design)):
            share = matmul(columns[later], columns[index])
            columns[later] -= share * columns[index]
            rows[later] = rows[later] - share * rows[index]
        terms.append(matmul(target, columns[index])[None])
        target -= terms[-1] * columns[index]
    return jnp.stack(columns), _stacked(rows), _stacked(terms)[:, 0], target


def _sweeps_looped(target: Array, design: Array, floors: Array) -> tuple[Array, ...]:
    """The same."""
    order = jnp.arange(len(design) + 1)

    def sweep(state: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        products = matmul(state[0], state[0][index])
        factor = _inverse_norm(products[index], floors[index])
        projections = products * factor
        shares = jnp.where(order > index, projections * factor, 0.0)[:, None]
        factors = jnp.where(order == index, factor, 1.0)[:, None]
        columns, rows = (factors * table - shares * table[index] for table in state)
        return (columns, rows), projections[-1]

    start = jnp.concatenate([design, target[None]]), jnp.eye(len(order), len(design))
    (columns, rows), terms = jax.lax.scan(sweep, start, order[:-1])
    return columns[:-1], rows[:-1], terms, columns[-1]
