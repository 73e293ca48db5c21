"""Generalised linear models."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy import special
from jax.tree_util import Partial
from jaxtyping import Array

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, matmul
from jaxsemi.core.tracing.internals import kernel as traced_once
from jaxsemi.stats import inputs
from jaxsemi.stats.fits.algebra import combine, gram, inverse_root, sandwich, whiten
from jaxsemi.stats.fits.covariance import KINDS, Regression, meat
from jaxsemi.stats.fits.newton import Proposal, downhill, solve, where_determined
from jaxsemi.stats.fits.result import Fit


class Family(NamedTuple):
    """Functions of the response y, its mean μ and its weight w, which divides the variance."""

    support: str
    admits: Callable[[Array], Array]
    variance: Callable[[Array], ArrayLike]
    rest: Callable[[Array, Array], Array]
    """The log-likelihood, less w times a link's `kernel`."""
    has_scale: bool = False


class Link(NamedTuple):
    """A family with a link, as functions of the linear predictor η."""

    mean: Callable[[Array], Array]
    predictor: Callable[[Array], Array]
    kernel: Callable[[Array, Array], Array]
    """The part of the log-likelihood of y that depends on η. Autodiff supplies the rest."""


@jax.custom_jvp
def _softplus(eta: Array) -> Array:
    """ln(1 + exp η), with a derivative that shares its one exponential."""
    return jnp.maximum(eta, 0) + jnp.log1p(jnp.exp(-abs(eta)))


_softplus.defjvp(lambda eta, change: (_softplus(*eta), change[0] * special.expit(*eta)))


def _probit(y: Array, eta: Array) -> Array:
    return y * special.log_ndtr(eta) + (1 - y) * special.log_ndtr(-eta)


def _cloglog(y: Array, eta: Array) -> Array:
    return y * jnp.log(-jnp.expm1(-jnp.exp(eta))) - (1 - y) * jnp.exp(eta)


def _log_binomial(y: Array, w: Array) -> Array:
    return special.gammaln(w + 1) - special.gammaln(w * y + 1) - special.gammaln(w - w * y + 1)


def _log_gamma(y: Array, w: Array) -> Array:
    return w * jnp.log(w * y) - jnp.log(y) - special.gammaln(w)


def _log_normal(y: Array, w: Array) -> Array:
    return jnp.log(w / (2 * math.pi)) / 2


FAMILIES = {
    "binomial": Family(
        "in [0, 1]", lambda y: (y >= 0) & (y <= 1), lambda m: m * (1 - m), _log_binomial
    ),
    "poisson": Family(
        "at least 0", lambda y: y >= 0, lambda m: m, lambda y, w: -w * special.gammaln(y + 1)
    ),
    "gamma": Family("positive", lambda y: y > 0, jnp.square, _log_gamma, True),
    "gaussian": Family("finite", jnp.isfinite, jnp.ones_like, _log_normal, True),
}
LINKS = {
    "binomial": {
        "logit": Link(special.expit, special.logit, lambda y, eta: y * eta - _softplus(eta)),
        "probit": Link(special.ndtr, special.ndtri, _probit),
        "cloglog": Link(
            lambda eta: -jnp.expm1(-jnp.exp(eta)), lambda m: jnp.log(-jnp.log1p(-m)), _cloglog
        ),
    },
    "poisson": {"log": Link(jnp.exp, jnp.log, lambda y, eta: y * eta - jnp.exp(eta))},
    "gamma": {
        "inverse": Link(jnp.reciprocal, jnp.reciprocal, lambda y, eta: jnp.log(eta) - y * eta),
        "log": Link(jnp.exp, jnp.log, lambda y, eta: -y * jnp.exp(-eta) - eta),
    },
    "gaussian": {
        "identity": Link(jnp.positive, jnp.positive, lambda y, eta: -((y - eta) ** 2) / 2),
        "log": Link(jnp.exp, jnp.log, lambda y, eta: -((y - jnp.exp(eta)) ** 2) / 2),
    },
}
"""The first link of each family is its default."""


def glm(
    y: ArrayLike,
    X: ArrayLike,
    family: str,
    *,
    link: str | None = None,
    offset: ArrayLike = None,
    weights: ArrayLike = None,
    cov_type: str = "nonrobust",
    groups: ArrayLike = None,
) -> Fit:
    """A generalised linear model, link(E yᵢ) = xᵢᵀb + offsetᵢ, by maximum likelihood.

    Args:
        y: The n responses. For "binomial" they are 0 or 1, or shares with the trials as weights.
        X: The covariates, n by p. There is no intercept unless `add_constant` puts one in.
        family: "binomial", "poisson", "gamma" or "gaussian". The last two have Pearson's scale.
        link: "logit", "probit" or "cloglog" for "binomial"; "inverse" or "log" for "gamma";
            "identity" or "log" for "gaussian". The default is the first.
        offset: A known part of the linear predictor, such as the logarithm of an exposure.
        weights: They divide the variance. A row of weight 0 is left out.
        cov_type: "nonrobust" for the inverse of Fisher's information, or a sandwich as in `ols`.
        groups: A number for each row, which names its cluster.

    Returns:
        A `Fit`. It has not `converged` if there is no maximum, as under separation.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> counts = jnp.array([1.0, 3.0, 8.0])
    >>> round(float(stats.glm(counts, jnp.ones(3), "poisson").fittedvalues[0]), 3)
    4.0
    """
    family = inputs.option("family", family, FAMILIES)
    link = inputs.option(f"{family} link", link or next(iter(LINKS[family])), LINKS[family])
    kind = inputs.option("cov_type", cov_type, KINDS)
    data, law = Regression.of(y, X, weights, groups, kind), FAMILIES[family]
    # A row that is left out gets a response that every family admits.
    data = data._replace(y=jnp.where(data.prior == 0, 0.5, data.y))
    if not is_traced(data.y) and not (law.admits(data.y) | jnp.isnan(data.y)).all():
        raise InputError(f"a {family} response must be {law.support}")
    offset = 0.0 if offset is None else inputs.column("offset", offset, len(data.y))
    params, cov, converged, llf, fitted = _fit(data, offset, family, link, kind)
    return Fit(params, cov, converged, None, llf, fitted, jnp.ravel(jnp.asarray(y)) - fitted)


@partial(traced_once, static=["family", "name", "kind"])
def _fit(data: Regression, offset: ArrayLike, family: str, name: str, kind: str) -> Any:
    law, link, w = FAMILIES[family], LINKS[family][name], data.prior
    y = jnp.where(law.admits(data.y), data.y, jnp.nan)
    columns, whitener, is_regular = whiten(data.kept(data.columns), w)
    shift = data.kept(offset * jnp.ones_like(y))
    # The start is the fit that comes closest to a constant mean.
    mean = jnp.sum(w * y) / jnp.sum(w * jnp.ones_like(y))
    start = matmul(columns, w * (link.predictor(mean) - shift))
    start = jnp.where(jnp.isfinite(start), start, 0)
    objective = Partial(partial(_propose, law, link), y, columns, shift, w)
    whitened, found = solve(objective, start)

    eta = _predictor(whitened, columns, shift, w)
    mean = link.mean(eta)
    variance = jnp.maximum(law.variance(mean), jnp.finfo(y.dtype).tiny)
    kernel, score = _with_slope(partial(link.kernel, y), eta)
    scale = jnp.sum(w * (y - mean) ** 2 / variance) / data.df if law.has_scale else 1.0
    # Fisher's information is the expected curvature, and the curvature is linear in y.
    curvature = -w * _derivatives(link, mean, eta)[2]
    root, _ = inverse_root(gram(columns, curvature))
    cov = matmul(root.T, root)
    if kind != "nonrobust":
        cov = sandwich(cov, meat(kind, data, columns, w * score, curvature, root))
    cov = sandwich(whitener.T, cov) * (scale if kind == "nonrobust" else 1)
    llf = jnp.sum(data.kept(w / scale * kernel + law.rest(y, jnp.where(w == 0, 1, w) / scale)))
    params = where_determined(is_regular, matmul(whitened, whitener))
    fitted = link.mean(combine(params, data.columns) + offset)
    return params, where_determined(is_regular, cov), found & is_regular, llf, fitted


def _propose(
    law: Family, link: Link, y: Array, columns: Array, offset: Array, w: ArrayLike, at: Array
) -> Proposal:
    kernel, score, curvature = _derivatives(link, y, _predictor(at, columns, offset, w))
    squares = matmul(columns**2, (w * score) ** 2) if law.has_scale else None
    gradient, hessian = matmul(columns, -w * score), gram(columns, -w * curvature)
    return downhill(at, -jnp.sum(w * kernel), gradient, hessian, squares)


def _predictor(at: Array, columns: Array, offset: Array, w: ArrayLike) -> Array:
    return jnp.where(w == 0, 1, combine(at, columns) + offset)


def _derivatives(link: Link, y: Array, eta: Array) -> tuple[Array, Array, Array]:
    """The kernel, and its first two derivatives in η."""
    (kernel, score), (_, curvature) = _with_slope(
        partial(_with_slope, partial(link.kernel, y)), eta
    )
    return kernel, score, curvature


def _with_slope(function: Callable[[Array], Any], eta: Array) -> tuple[Any, Any]:
    return jax.jvp(function, (eta,), (jnp.ones_like(eta),))
