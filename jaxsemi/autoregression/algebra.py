"""Small linear algebra by elimination, which stays on the device and batches well.

A design is held as (columns, rows), so that sums over the data run along memory.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.lax import rsqrt, scan
from jaxtyping import Array, Bool, Float

from jaxsemi.core.arrays import matmul

ROUNDINGS = 100
"""What is left of a column counts as nothing if it is under this many rounding errors."""


def gram(columns: Float[Array, "k n"]) -> Float[Array, "k k"]:
    """Σ FᵢFᵢᵀ over the rows i."""
    return matmul(columns, columns.T)


def inverse_root(matrix: Float[Array, "k k"]) -> Float[Array, "k k"]:
    """The inverse W of the Cholesky factor: W·matrix·Wᵀ = I, and matrix⁻¹ = WᵀW."""
    size = len(matrix)
    floors = ROUNDINGS * jnp.finfo(matrix.dtype).eps * jnp.diag(matrix)

    def pivot_row(rest: Array, index: Array | int) -> Array:
        kept = rest[index, index] > floors[index]
        return kept * rest[index] * rsqrt(jnp.where(kept, rest[index, index], 1.0))

    # Each step is handed its pivot row: XLA does not vectorise one that has to index for it.
    def eliminate(state: tuple[Array, Array], following: Array) -> tuple[Any, Array]:
        rest, row = state
        rest -= row[:size, None] * row
        return (rest, pivot_row(rest, following)), row[size:]

    augmented = jnp.concatenate([matrix, jnp.eye(size)], axis=1)
    following = (jnp.arange(size) + 1) % size
    return scan(eliminate, (augmented, pivot_row(augmented, 0)), following)[1]


class Regression(NamedTuple):
    """A target regressed on the columns of a design."""

    coefficients: Float[Array, " d"]
    residuals: Float[Array, " n"]
    orthonormal: Float[Array, "d n"]
    """The design with its columns made orthonormal: whitener · design."""
    whitener: Float[Array, "d d"]
    explained: Float[Array, ""]
    """The fall in the sum of squares."""
    singular: Bool[Array, ""]
    """Whether a column depends on those before it. Its coefficient is then 0."""


def regress(target: Float[Array, " n"], design: Float[Array, "d n"]) -> Regression:
    """Least squares by modified Gram–Schmidt.

    The normal equations would square the condition number, which float32 cannot afford for an
    intercept beside a series near a unit root.
    """
    size = len(design)
    order = jnp.arange(size + 1)
    floors = (ROUNDINGS * jnp.finfo(design.dtype).eps) ** 2 * jnp.sum(design**2, axis=1)

    def sweep(state: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], Array]:
        products = matmul(state[0], state[0][index])
        kept = products[index] > floors[index]
        inverse_norm = kept * rsqrt(jnp.where(kept, products[index], 1.0))
        projections = products * inverse_norm
        shares = jnp.where(order > index, projections * inverse_norm, 0.0)[:, None]
        factors = jnp.where(order == index, inverse_norm, 1.0)[:, None]
        columns, transform = (factors * table - shares * table[index] for table in state)
        return (columns, transform), jnp.stack([projections[-1], ~kept])

    start = jnp.concatenate([design, target[None]]), jnp.eye(size + 1)
    (columns, transform), notes = scan(sweep, start, order[:size], unroll=size <= 3)
    return Regression(
        coefficients=-transform[-1, :size],
        residuals=columns[-1],
        orthonormal=columns[:size],
        whitener=transform[:size, :size],
        explained=jnp.sum(notes[:, 0] ** 2),
        singular=jnp.any(notes[:, 1] > 0),
    )
