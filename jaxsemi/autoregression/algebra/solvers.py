"""Each solver by LAPACK for NumPy's arrays, and by our own elimination for JAX's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS, LinearFit
from jaxsemi.core.tracing.array_api import ArrayLike

if TYPE_CHECKING:
    from jaxtyping import Float


def inverse_root(matrix: Float[ArrayLike, "k k"]) -> Float[ArrayLike, "k k"]:
    """The inverse W of the Cholesky factor: W·matrix·Wᵀ = I, and matrix⁻¹ = WᵀW.

    Only in JAX may a column depend on those before it. It then gets a row of zeros.
    """
    if isinstance(matrix, np.ndarray):
        return np.linalg.inv(np.linalg.cholesky(matrix))
    from jaxsemi.autoregression.algebra import cholesky

    return cholesky.inverse_root(matrix)


def regress(target: Float[ArrayLike, " n"], design: Float[ArrayLike, "d n"]) -> LinearFit:
    """Least squares, without the normal equations, which would square the condition number."""
    if not (isinstance(target, np.ndarray) and isinstance(design, np.ndarray)):
        from jaxsemi.autoregression.algebra import gram_schmidt

        return gram_schmidt.regress(target, design)
    triangle = np.asarray(np.linalg.qr(design.T, mode="r"))
    floors = ROUNDINGS * np.finfo(triangle.dtype).eps * np.linalg.norm(triangle, axis=0)
    singular = ~(np.abs(triangle.diagonal()) > floors).all()
    whitener = np.zeros_like(triangle) if singular else np.linalg.inv(triangle).T
    orthonormal = whitener @ design
    terms = orthonormal @ target
    terms += orthonormal @ (target - terms @ orthonormal)  # What rounding in the basis left.
    residuals = target - terms @ orthonormal
    return LinearFit(terms @ whitener, residuals, orthonormal, whitener, terms @ terms, singular)
