"""A risk and its gradient as sums over replications, in memory that does not grow with them."""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, namespace
from jaxsemi.study.derivatives.family import Family, losses
from jaxsemi.study.derivatives.ladder import NO_STEP, for_needed, pilot_size, stencils
from jaxsemi.study.derivatives.regression import regress
from jaxsemi.study.derivatives.rule import Rule
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.device.loop import Indices, Share, replication_keys, total
from jaxsemi.study.device.trial import Trial


class Risk(NamedTuple):
    """The mean loss of a family's first estimator, over the replications that did not fail."""

    value: ArrayLike
    counted: ArrayLike
    gradient: Float[ArrayLike, " d"]
    refusals: dict[str, ArrayLike]
    """Reasons not to use it, each with whether it applies."""


def mean_loss(
    executor: Executor, family: Family, rule: Rule, key: ArrayLike, replications: range
) -> Risk:
    """With its gradient in the family's values, each entry by its rule."""
    if not family.fixed.has_controls:
        return _mean(executor, family, family, rule, key, replications)
    regression, counted, refusals = regress(executor, family, key, replications)
    found = Risk(regression.intercept, counted, namespace(counted).zeros(0), refusals)
    if not family.parameters:
        return found
    moving = _mean(executor, regression.applied_to(family), family, rule, key, replications)
    return found._replace(gradient=moving.gradient, refusals=refusals | moving.refusals)


def _mean(
    executor: Executor,
    family: Family,
    plain: Family,
    rule: Rule,
    key: ArrayLike,
    replications: range,
) -> Risk:
    """A difference's step is chosen on the `plain` loss, as in a study."""
    footprint, is_smooth = family.fixed.footprint, ~family.by_entry(rule.stepped)
    smooth = family.only(not stepped for stepped in rule.stepped)
    task = gradient_sums if is_smooth.any() else _loss_sums
    (loss, counted, *slopes), refusals = executor.total(
        task, (smooth, key), replications, footprint
    )
    xp = namespace(loss)
    with np.errstate(all="ignore"):
        value, gradient = loss / counted, xp.zeros(len(is_smooth))
        if slopes:
            pathwise, weighted_score, score = slopes
            covariance = (weighted_score - value * score) / xp.maximum(counted - 1, 1)
            slope = pathwise / counted + covariance
            gradient = xp.where(is_smooth, slope[np.cumsum(is_smooth) - 1], 0)

        needed = rule.differenced(plain, executor, key, gradient)
        if is_traced(needed) or needed.any():
            pilot = min(pilot_size(family), max(len(replications), 1024))
            batch = executor.batch_size(footprint, pilot)
            moves, weights = executor.call(stencils, plain, key, needed, pilot, batch)
            operands = family, key, needed, xp.nan_to_num(moves)
            totals, counts = executor.total(_sums_at_nodes, operands, replications, footprint)
            risks = totals / counts
            differences = xp.sum(weights[:, 0] * (risks - risks[:, :1]), axis=1)
            gradient = xp.where(needed, differences, gradient)
            refusals = refusals | {NO_STEP: xp.isnan(moves).any()}
    return Risk(value, counted, gradient, refusals)


def _sum_and_count(found: Float[Array, " batch"], wanted: Bool[Array, " batch"]) -> list[Array]:
    counted = wanted & ~jnp.isnan(found)
    return [jnp.where(counted, found, 0).sum(), counted.sum(dtype=np.int32)]


def _loss_sums(family: Family, key: ArrayLike, batch: int, share: Share) -> Any:
    trial = family.trial()

    def terms(indices: Indices, wanted: Array) -> list[Array]:
        return _sum_and_count(losses(trial, key, indices), wanted)

    return total(terms, trial.unless_refused(share), batch), trial.refusals


def _sums_at_nodes(
    family: Family, key: ArrayLike, needed: Array, moves: Array, batch: int, share: Share
) -> Any:
    def at_node(direction: Array, move: Array) -> Any:
        return _loss_sums(family.moved(move * direction), key, batch, share)[0]

    return for_needed(lambda way, row: jax.lax.map(partial(at_node, way), row), needed, moves)


def gradient_sums(family: Family, key: ArrayLike, batch: int, share: Share) -> Any:
    """The batches' gradients in the tables are summed, and only then taken back to the values."""

    def tables(move: Array) -> tuple[Trial, Trial]:
        def moves(leaf: Any) -> bool:
            return isinstance(leaf, type(move)) and eqx.is_inexact_array(leaf)

        return eqx.partition(family.moved(move).trial(), moves)

    moving, pull_back, fixed = eqx.filter_vjp(tables, jnp.zeros(len(family.values())), has_aux=True)

    def terms(indices: Indices, wanted: Array) -> list[Any]:
        def log_probs(moving: Trial) -> Array:
            procedure = eqx.combine(moving, fixed).procedure
            return jax.vmap(lambda key: procedure.log_prob(key))(replication_keys(key, indices))

        found, pathwise = _pathwise(moving, fixed, key, indices, wanted)
        counted, score = wanted & ~jnp.isnan(found), jax.vjp(log_probs, moving)[1]
        scores = *score(jnp.where(counted, found, 0)), *score(counted.astype(float))
        return [*_sum_and_count(found, wanted), pathwise, *scores]

    trial = eqx.combine(moving, fixed)
    loss, counted, *slopes = total(terms, trial.unless_refused(share), batch)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *slopes)
    return [loss, counted, *jax.vmap(pull_back, axis_size=3)(stacked)[0]], trial.refusals


def _pathwise(
    moving: Trial, fixed: Trial, key: ArrayLike, indices: Indices, wanted: Array
) -> tuple[Array, Trial]:
    """The losses, and the gradient of the sum of the wanted ones.

    A failed replication's NaN would reach the gradient even with no weight on it. So a batch with
    failures is run again, with a sound replication in the place of each.
    """

    def attempt(state: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        sound = ~jnp.isnan(state[1])
        stand_ins = jnp.where(sound, indices, indices[jnp.argmax(sound)])

        def summed(moving: Trial) -> tuple[Array, Array]:
            found = jnp.where(sound, losses(eqx.combine(moving, fixed), key, stand_ins), jnp.nan)
            return _sum_and_count(found, wanted)[0], found

        gradient, found = jax.grad(summed, has_aux=True)(moving)
        any_sound = ~jnp.isnan(found).all()
        gradient = jax.tree.map(lambda slope: jnp.where(any_sound, slope, 0), gradient)
        return any_sound & (jnp.isnan(found) == sound).any(), found, gradient

    start = jnp.array(True), jnp.zeros(len(indices)), jax.tree.map(jnp.zeros_like, moving)
    return jax.lax.while_loop(lambda state: state[0], attempt, start)[1:]
