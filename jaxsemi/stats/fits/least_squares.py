"""Least squares, with weights and robust standard errors."""

import math
from functools import partial

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.arrays import ArrayLike, matmul
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.stats import inputs
from jaxsemi.stats.fits.algebra import combine, gram, inverse_root, sandwich, whiten
from jaxsemi.stats.fits.covariance import KINDS, Regression, meat
from jaxsemi.stats.fits.newton import where_determined
from jaxsemi.stats.fits.result import Fit


def add_constant(*covariates: ArrayLike) -> Float[Array, "n p"]:
    """A column of ones, and then the covariates, each a vector or a matrix.

    Args:
        covariates: Each has a row for each of the n observations.

    Returns:
        The design matrix, for `ols` or `glm`.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> stats.add_constant(jnp.array([5.0, 7.0])).tolist()
    [[1.0, 5.0], [1.0, 7.0]]
    """
    blocks = list(map(inputs.design, covariates))
    if len(lengths := sorted({block.shape[1] for block in blocks})) != 1:
        raise InputError(f"expected covariates of one length, but their lengths are {lengths}")
    return jnp.vstack([jnp.ones(lengths[0]), *blocks]).T


def ols(
    y: ArrayLike,
    X: ArrayLike,
    *,
    weights: ArrayLike = None,
    cov_type: str = "nonrobust",
    groups: ArrayLike = None,
    use_t: bool | None = None,
) -> Fit:
    """Least squares: the b that minimises Σ wᵢ(yᵢ − xᵢᵀb)².

    Args:
        y: The n responses.
        X: The covariates, n by p. There is no intercept unless `add_constant` puts one in.
        weights: The wᵢ. A row of weight 0 is left out, so a mask fits a subset.
        cov_type: "nonrobust" for σ²(XᵀWX)⁻¹; "HC0" to "HC3"; or "cluster", with `groups`.
        groups: A number for each row, which names its cluster.
        use_t: Whether intervals and tests use t with n − p degrees of freedom, or one less than
            the clusters. By default only "nonrobust" does, as in statsmodels.

    Returns:
        A `Fit`. If the columns are collinear, it is NaN and has not `converged`.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> x = jnp.arange(5.0)
    >>> stats.ols(1 + 2 * x, stats.add_constant(x)).params.round(3).tolist()
    [1.0, 2.0]
    """
    kind = inputs.option("cov_type", cov_type, KINDS)
    data = Regression.of(y, X, weights, groups, kind)
    params, cov, converged, llf, fitted = _fit(data, kind)
    df = data.df if kind != "cluster" else data.clusters - 1
    df = df if use_t or (use_t is None and kind == "nonrobust") else None
    return Fit(params, cov, converged, df, llf, fitted, jnp.ravel(jnp.asarray(y)) - fitted)


@partial(kernel, static=["kind"])
def _fit(data: Regression, kind: str) -> tuple[Array, ...]:
    columns, whitener, is_regular = whiten(data.kept(data.columns), data.prior)
    root, _ = inverse_root(gram(columns, data.prior))
    inverse = matmul(root.T, root)
    whitened = matmul(inverse, matmul(columns, data.prior * data.y))
    residuals = data.y - combine(whitened, columns)
    squares = jnp.sum(data.prior * residuals**2)
    if kind == "nonrobust":
        cov = inverse * squares / data.df
    else:
        cov = sandwich(inverse, meat(kind, data, columns, data.prior * residuals, data.prior, root))
    params = where_determined(is_regular, matmul(whitened, whitener))
    log_weights = jnp.sum(jnp.log(jnp.where(data.prior == 0, 1, data.prior)))
    llf = (log_weights - data.rows * (jnp.log(2 * math.pi * squares / data.rows) + 1)) / 2
    cov = where_determined(is_regular & (data.df > 0), sandwich(whitener.T, cov))
    return params, cov, jnp.isfinite(params).all(), llf, combine(params, data.columns)
