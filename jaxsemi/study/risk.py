"""The risk as a JAX function of every real parameter."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.arrays import is_traced
from jaxsemi.core.errors import at_key
from jaxsemi.core.interval import Interval
from jaxsemi.core.protocols import Estimator, Model
from jaxsemi.core.values import convert
from jaxsemi.study.devices import batch_size, find_devices
from jaxsemi.study.trial import Trial, replication_keys


def risk(
    model: Model,
    estimator: Estimator | Callable[[Any], Any],
    key: PRNGKeyArray,
    replications: int = 1000,
) -> Float[Array, ""]:
    """The mean loss over replications: what a study with `key = jax.random.key(seed)` reports.

    `jit`, `vmap`, `grad` and `jacfwd` work on it, in memory that does not grow with the number of
    replications. Any that fail are left out, with a warning.

    >>> import jaxsemi as js
    >>> def shrunk(c):
    ...     return js.risk(js.PeriodicModel(), js.Projection(20, shrinkage=c), jax.random.key(0))
    >>> bool(jax.grad(shrunk)(0.02) < 0)
    True
    """
    with at_key("replications"):
        replications = convert(replications, int, Interval.parse("[1, 2e9]"))
    trial = Trial.prepare(model, {"estimator": Estimator.build(estimator)})
    value, failures = mean_loss(trial, key, replications)
    warn = partial(_warn_of_failures, replications)
    jax.debug.callback(warn, failures) if is_traced(failures) else warn(failures)
    return value


def mean_loss(trial: Trial, key: PRNGKeyArray, replications: int) -> tuple[Array, Array]:
    """The risk of the trial's first estimator, and how many replications failed."""
    batch = batch_size(trial.footprint(), replications, find_devices()[0])
    return _mean_loss(trial, key, np.int32(replications), batch)


def _warn_of_failures(replications: int, failures: Any) -> None:
    if failures:
        message = f"{failures} of {replications} replications failed, and the risk leaves them out"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


@eqx.filter_jit
def _mean_loss(trial: Trial, key: PRNGKeyArray, count: Array, batch: int) -> tuple[Array, Array]:
    def indices(number: Array) -> Array:
        return number * batch + jnp.arange(batch, dtype=np.int32)

    def losses(number: Array) -> tuple[Array, Array]:
        measures = jax.vmap(trial)(replication_keys(key, indices(number)))[0]
        counted = (measures["failed"] == 0) & (indices(number) < count)
        return jnp.where(counted, measures[trial.loss], 0.0), counted

    def log_probs(number: Array) -> Array:
        return jax.vmap(trial.log_prob)(replication_keys(key, indices(number)))

    # As pytrees, these expose all that they depend on, even what a user's function closes over.
    functions = tuple(eqx.filter_closure_convert(f, np.int32(0)) for f in (losses, log_probs))
    value, counted = _average(functions, (count + batch - 1) // batch)
    return value, count - counted


def _sum_over(batches: Array, terms: Callable[[Array], Any]) -> Any:
    terms = jax.jit(terms)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(terms, np.int32(0)))
    return jax.lax.fori_loop(
        np.int32(0),
        batches,
        lambda number, total: jax.tree.map(jnp.add, total, terms(number)),
        zeros,
    )


def _totals(loss: Array, counted: Array) -> tuple[Array, Array]:
    return loss.sum(), counted.sum(dtype=np.int32)


@eqx.filter_custom_jvp
def _average(functions: Any, batches: Array) -> tuple[Array, Array]:
    total, count = _sum_over(batches, lambda number: _totals(*functions[0](number)))
    return total / count, count


@_average.def_jvp
def _average_jvp(primals: Any, tangents: Any) -> Any:
    """Sums each batch's gradient as it goes, so nothing is stored or recomputed.

    Discrete draws add their score, times the loss less its mean.
    """
    (functions, batches), (directions, _) = primals, tangents
    moves = jax.tree.map(lambda d: d is not None, directions, is_leaf=lambda d: d is None)
    moving, fixed = eqx.partition(functions, moves)

    def terms(number: Array) -> Any:
        def loss_of(moving: Any) -> tuple[Array, tuple[Array, Array]]:
            loss, counted = eqx.combine(moving[0], fixed[0])(number)
            return loss.sum(), (loss, counted)

        pathwise, (loss, counted) = jax.grad(loss_of, has_aux=True)(moving)
        _, score = jax.vjp(lambda moving: eqx.combine(moving[1], fixed[1])(number), moving)
        return *_totals(loss, counted), pathwise, *score(loss), *score(counted.astype(float))

    total, count, pathwise, weighted_score, score = _sum_over(batches, terms)
    mean = total / count

    def along(direction: Array, pathwise: Array, weighted_score: Array, score: Array) -> Array:
        covariance = (weighted_score - mean * score) / jnp.maximum(count - 1, 1)
        return jnp.sum((pathwise / count + covariance) * direction).real

    slopes = map(along, *map(jax.tree.leaves, (directions, pathwise, weighted_score, score)))
    return (mean, count), (sum(slopes, jnp.zeros(())), np.zeros((), jax.dtypes.float0))
