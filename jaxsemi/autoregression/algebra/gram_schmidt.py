"""Least squares in JAX, by modified Gram–Schmidt, which needs no LAPACK and batches well."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.cholesky import WRITTEN_OUT, inverse_norm, stacked
from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS, LinearFit
from jaxsemi.autoregression.algebra.products import diagonal, matmul
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel


@kernel
def regress(target: Float[Array, " n"], design: Float[Array, "d n"]) -> LinearFit:
    """A dependent column gets the coefficient 0."""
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
        factor = inverse_norm(matmul(column, column), floors[index])
        columns[index], rows[index] = factor * column, factor * rows[index]
        for later in range(index + 1, len(design)):
            share = matmul(columns[later], columns[index])
            columns[later] -= share * columns[index]
            rows[later] = rows[later] - share * rows[index]
        terms.append(matmul(target, columns[index])[None])
        target -= terms[-1] * columns[index]
    return jnp.stack(columns), stacked(rows), stacked(terms)[:, 0], target


def _sweeps_looped(target: Array, design: Array, floors: Array) -> tuple[Array, ...]:
    """As `_sweeps_written_out`, with the target as one more column."""
    order = jnp.arange(len(design) + 1)

    def sweep(state: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        products = matmul(state[0], state[0][index])
        factor = inverse_norm(products[index], floors[index])
        projections = products * factor
        shares = jnp.where(order > index, projections * factor, 0.0)[:, None]
        factors = jnp.where(order == index, factor, 1.0)[:, None]
        columns, rows = (factors * table - shares * table[index] for table in state)
        return (columns, rows), projections[-1]

    start = jnp.concatenate([design, target[None]]), jnp.eye(len(order), len(design))
    (columns, rows), terms = jax.lax.scan(sweep, start, order[:-1])
    return columns[:-1], rows[:-1], terms, columns[-1]
