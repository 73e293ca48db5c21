"""Cox's proportional hazards model."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array

from jaxsemi.core.errors import InputError
from jaxsemi.core.kernels.fusion import anywhere
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, matmul
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.stats import inputs
from jaxsemi.stats.fits.algebra import combine, gram, inverse_root, whiten
from jaxsemi.stats.fits.newton import Proposal, downhill, solve, where_determined
from jaxsemi.stats.fits.result import Fit
from jaxsemi.stats.ranks import runs


def cox(time: ArrayLike, X: ArrayLike, status: ArrayLike = None, *, ties: str = "efron") -> Fit:
    """Cox's model, hazardᵢ(t) = h(t)·exp(xᵢᵀb), by maximum partial likelihood.

    Args:
        time: The n times of an event or of censoring.
        X: The covariates, n by p or just n. They must not include a constant.
        status: 1 for an event and 0 for censoring. By default nothing is censored.
        ties: "efron", as in R, or "breslow", as in statsmodels.

    Returns:
        A `Fit` of the log hazard ratios. It has not `converged` if one is infinite.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> fit = stats.cox(jnp.array([1.0, 2.0, 3.0]), jnp.array([1.0, 0.0, 1.0]))
    >>> round(float(fit.params[0]), 3)
    -0.347
    """
    is_efron = inputs.option("ties", ties, ("efron", "breslow")) == "efron"
    columns = inputs.design(X)
    time = inputs.column("time", time, columns.shape[1])
    status = jnp.ones_like(time) if status is None else inputs.column("status", status, len(time))
    if not is_traced(status) and not ((status == 0) | (status == 1)).all():
        raise InputError("status must be 1 for an event and 0 for censoring")
    params, cov, converged, llf = _fit(
        inputs.stepped(time), columns, inputs.stepped(status), is_efron
    )
    return Fit(params, cov, converged, llf=llf)


class _Sample(NamedTuple):
    """From the latest time to the earliest, so that those at risk are all who come before."""

    columns: Array
    events: Array
    first: Array
    """The place of the first of the events that are tied with this one."""
    last: Array
    gone: Array
    """The share of those tied events that Efron's method takes out of this one's risk set."""
    has_ties: Array

    def at_risk(self, values: Array) -> Array:
        """The sum of some values over each event's risk set."""
        return lax.cond(self.has_ties, self._over_ties, lambda sums: sums, jnp.cumsum(values))

    def _over_ties(self, sums: Array) -> Array:
        sums = jnp.pad(sums, (1, 0))
        before, after = (inputs.take_rows(sums, ends) for ends in (self.first, self.last + 1))
        return self.gone * before + (1 - self.gone) * after

    def exposure(self, values: Array) -> Array:
        """The transpose: for each subject, the sum over the events that they are at risk for."""
        return jax.linear_transpose(self.at_risk, values)(values)[0]


@partial(kernel, static=["is_efron"])
def _fit(time: Array, columns: Array, status: Array, is_efron: bool) -> Any:
    is_event, limits = status == 1, jnp.finfo(time.dtype)
    is_valid = jnp.all((is_event | (status == 0)) & ~jnp.isnan(time))
    # One who is censored at the time of an event was at risk for it.
    later = jnp.where(time == 0, limits.tiny, jnp.nextafter(time, jnp.inf))
    places = lax.iota(np.int32, len(time))
    ordered, order = lax.sort_key_val(-jnp.where(is_event, time, later), places)
    is_event, rows = inputs.take_rows((is_event, columns.T), order)
    first, last = runs((ordered[1:] == ordered[:-1]) & is_event[1:] & is_event[:-1])
    gone = (places - first).astype(float) / (last + 1 - first) * is_efron
    centred = rows.T - rows[0, :, None]  # Which leaves exactly 0 of a constant.
    columns, whitener, is_regular = whiten(centred - centred.mean(axis=1, keepdims=True))
    sample = _Sample(columns, is_event.astype(float), first, last, gone, anywhere(first < last))
    whitened, found = solve(Partial(_propose, sample), jnp.zeros(len(columns)))
    value, _, hessian = _expansion(sample, whitened)
    root = matmul(inverse_root(hessian)[0], whitener)
    is_regular &= is_valid
    params = where_determined(is_regular, matmul(whitened, whitener))
    return params, where_determined(is_regular, gram(root.T)), found & is_regular, -value


def _expansion(sample: _Sample, at: Array) -> tuple[Array, Array, Array]:
    """Minus the log partial likelihood, its gradient and its Hessian."""
    columns, events, eta = sample.columns, sample.events, combine(at, sample.columns)
    risks = jnp.exp(eta)
    totals = sample.at_risk(risks)
    means = jax.vmap(sample.at_risk)(columns * risks) / totals
    expected = risks * sample.exposure(events / totals)
    hessian = gram(columns, expected) - gram(means, events)
    return jnp.sum(events * (jnp.log(totals) - eta)), matmul(columns, expected - events), hessian


def _propose(sample: _Sample, at: Array) -> Proposal:
    return downhill(at, *_expansion(sample, at))
