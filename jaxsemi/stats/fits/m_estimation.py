"""Estimators that minimise a sum or solve an equation, with standard errors by autodiff."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import Partial
from jaxtyping import Array

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.arrays import ArrayLike, matmul
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.core.user.code import call_for_user
from jaxsemi.stats import inputs
from jaxsemi.stats.fits.algebra import ROUNDINGS, gram, inverse_root, sandwich
from jaxsemi.stats.fits.newton import Proposal, downhill, solve
from jaxsemi.stats.fits.result import Fit

Terms = Callable[[Array], Array]


def m_estimator(loss: Terms, start: ArrayLike) -> Fit:
    """The θ that minimises Σ ρᵢ(θ), with the sandwich covariance H⁻¹(Σ ψᵢψᵢᵀ)H⁻¹.

    Here ψᵢ is the gradient of ρᵢ, and H is the Hessian of the sum. So the loss must curve: Huber's
    does, and the absolute value does not.

    Args:
        loss: From θ to the n losses, one for each observation. It reads the data as a closure.
        start: A number or a vector, near the minimum if there are several.

    Returns:
        A `Fit`, whose `params` is always a vector.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> x = jnp.array([1.0, 2.0, 6.0])
    >>> fit = stats.m_estimator(lambda centre: (x - centre) ** 2, 0.0)
    >>> round(float(fit.params[0]), 3), round(float(fit.bse[0]), 3)
    (3.0, 1.247)
    """
    params, cov, converged, _ = _minimum(*_traced(loss, start, False), 1, True)
    return Fit(params, cov, converged)


def mle(loglike: Terms, start: ArrayLike, *, cov_type: str = "nonrobust") -> Fit:
    """Maximum likelihood: the θ that maximises Σ ℓᵢ(θ).

    Args:
        loglike: From θ to the n log-likelihoods, one for each observation. A step to where it is
            NaN is taken back, but a positive parameter is best written as an exponential.
        start: A number or a vector, at which the likelihood is positive.
        cov_type: "nonrobust" for the inverse of the observed information; "HC0" for the sandwich.

    Returns:
        A `Fit`, whose `params` is always a vector.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> times = jnp.array([1.0, 2.0, 9.0])
    >>> round(float(stats.mle(lambda rate: jnp.log(rate) - rate * times, 1.0).params[0]), 3)
    0.25
    """
    is_robust = inputs.option("cov_type", cov_type, ("nonrobust", "HC0")) == "HC0"
    params, cov, converged, total = _minimum(*_traced(loglike, start, False), -1, is_robust)
    return Fit(params, cov, converged, llf=total)


def z_estimator(equations: Terms, start: ArrayLike) -> Fit:
    """The θ that solves Σ ψᵢ(θ) = 0, with the sandwich covariance J⁻¹(Σ ψᵢψᵢᵀ)J⁻ᵀ.

    Here J is the Jacobian of the sum. Stack the equations of a nuisance fit with those of the
    estimate that uses it, and the standard error allows for both.

    Args:
        equations: From θ to the ψᵢ, as an array with n rows and a column for each entry of θ.
        start: A number or a vector, near the solution.

    Returns:
        A `Fit`, whose `params` is always a vector.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> x, y = jnp.array([1.0, 2.0, 5.0]), jnp.array([3.0, 4.0, 9.0])
    >>> round(float(stats.z_estimator(lambda ratio: y - ratio * x, 1.0).params[0]), 3)
    2.0
    """
    return Fit(*_root(*_traced(equations, start, True)))


def _traced(function: Terms, start: ArrayLike, is_equation: bool) -> tuple[Closure, Array]:
    """The function of a vector, as a pytree of the data that it reads."""
    start = jnp.asarray(start, float)
    if start.ndim > 1 or not start.size:
        raise InputError(f"start must be a number or a vector, but has the shape {start.shape}")

    def terms(at: Array) -> Array:
        values = jnp.asarray(call_for_user(function, at.reshape(start.shape)), float)
        values = values[:, None] if is_equation and values.ndim == 1 else values
        if not values.ndim or values.shape[1:] != ((start.size,) if is_equation else ()):
            wanted = f"a row of {start.size}" if is_equation else "one value"
            raise InputError(
                f"the function must return {wanted} for each observation, without summing them, "
                f"but it returns the shape {values.shape}"
            )
        return values

    return Closure.of(terms, start.ravel(), fresh=False), start.ravel()


@partial(kernel, static=["sign", "is_robust"])
def _minimum(terms: Closure, start: Array, sign: int, is_robust: bool) -> Any:
    params, found = solve(Partial(partial(_propose_minimum, sign), terms), start)
    value, slopes, hessian = _expansion(sign, terms, params)
    root, is_regular = inverse_root(hessian)
    cov = matmul(root.T, root)
    return (
        params,
        sandwich(cov, gram(slopes)) if is_robust else cov,
        found & is_regular,
        sign * value,
    )


def _expansion(sign: int, terms: Closure, at: Array) -> tuple[Array, Array, Array]:
    """The sum, each term's gradient as a column, and the Hessian of the sum."""
    values, slopes = _with_slopes(terms, at)
    hessian = jax.hessian(lambda at: terms(at).sum())(at)
    return sign * values.sum(), sign * slopes, sign * hessian


def _propose_minimum(sign: int, terms: Closure, at: Array) -> Proposal:
    value, slopes, hessian = _expansion(sign, terms, at)
    return downhill(at, value, slopes.sum(axis=1), hessian, jnp.sum(slopes**2, axis=1))


@kernel
def _root(terms: Closure, start: Array) -> Any:
    scales = jax.lax.stop_gradient(jnp.sum(terms(start) ** 2, axis=0))
    params, found = solve(Partial(_propose_root, terms, scales + (scales == 0)), start)
    values, slopes = _with_slopes(terms, params)
    cov = sandwich(jnp.linalg.inv(slopes.sum(axis=1).T), gram(values.T))
    return params, cov, found & jnp.isfinite(cov).all()


def _propose_root(terms: Closure, scales: Array, at: Array) -> Proposal:
    values, slopes = _with_slopes(terms, at)
    total, jacobian = values.sum(axis=0), slopes.sum(axis=1).T
    step = -jnp.linalg.solve(jacobian, total)
    rounding = ROUNDINGS * jnp.finfo(at.dtype).eps * matmul(abs(jacobian), abs(at))
    size = jnp.where(abs(total) <= rounding, 0, total**2 / jnp.sum(values**2, axis=0))
    return Proposal(jnp.sum(total**2 / scales), step, size.sum(), jnp.array(True))


def _with_slopes(terms: Closure, at: Array) -> tuple[Array, Array]:
    """The terms, and their derivatives with a first axis for the entries of θ."""
    along = jax.vmap(lambda way: jax.jvp(terms, (at,), (way,)), out_axes=(None, 0))
    return along(jnp.eye(len(at), dtype=at.dtype))
