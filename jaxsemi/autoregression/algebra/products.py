"""Matrix products in NumPy or JAX. Small traced ones are written so that XLA can fuse them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from jaxsemi.core.limits import LONGEST_PLAIN_SUM
from jaxsemi.core.tracing import array_api
from jaxsemi.core.tracing.array_api import ArrayLike, is_traced

if TYPE_CHECKING:
    from jaxtyping import Float

FEW_TERMS, FEW_SUMS = 3, 36


def matmul(left: ArrayLike, right: ArrayLike) -> ArrayLike:
    """left @ right, in full precision. The right side is a vector or one matrix.

    XLA stores both sides of a product, each by a loop that must be compiled, and calls a routine
    that is made for large tables. A few terms, or a few sums, are quicker written out.
    """
    terms, sums = len(right), math.prod((*left.shape[:-1], *right.shape[1:]))
    is_small = 0 < terms <= FEW_TERMS or (sums <= FEW_SUMS and terms <= LONGEST_PLAIN_SUM)
    if not (is_small and is_traced(left, right)):
        return array_api.matmul(left, right)
    products = (left[..., None, :] if right.ndim == 2 else left) * right.T
    if 0 < terms <= FEW_TERMS:
        first, *others = array_api.namespace(products).unstack(products, axis=-1)
        return sum(others, first)
    return products.sum(axis=-1)


def gram(columns: Float[ArrayLike, "k n"]) -> Float[ArrayLike, "k k"]:
    """Σ FᵢFᵢᵀ over the rows i."""
    return matmul(columns, columns.T)


def diagonal(matrix: Float[ArrayLike, "k k"]) -> Float[ArrayLike, " k"]:
    """By a sum, which XLA fuses with what is done to it, unlike a gather."""
    return matrix.sum(axis=1, where=np.eye(len(matrix), dtype=bool))
