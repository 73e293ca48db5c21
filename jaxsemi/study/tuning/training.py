"""Learning a pytree's weights by stochastic gradient descent, on new replications at each step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.trees import like, weights_of, with_weights
from jaxsemi.core.tracing.closure import Signature
from jaxsemi.core.tracing.internals import precision
from jaxsemi.study.cells import Cell
from jaxsemi.study.derivatives.family import Family
from jaxsemi.study.derivatives.rule import Rule
from jaxsemi.study.derivatives.sums import gradient_sums
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.device.groups import stacked
from jaxsemi.study.device.trial import Traces, Trial
from jaxsemi.study.tuning.objective import Objective

RATES = (0.001, 0.005, 0.025)
"""Adam's learning rates. Each gets a short trial, and the best goes on."""
TRIAL_SHARE, REPORTS = 0.08, 50
RESPONSE, LONGEST_ODDS = 0.1, 8.0
"""A risk 1% above the objective raises its log-weight by this share of 1% a step; and the widest
gap in log-weight, so that a cell which falls behind can return."""
_ADAM = optax.chain(optax.scale_by_adam(b2=0.99), optax.scale(-1.0))


class _Task(eqx.Module):
    """The cells as families of the weights. Those of one shape are stacked."""

    groups: list[Family]
    numbers: list[np.ndarray]
    """Of each group's cells."""
    mixtures: np.ndarray
    """The objective's, with its sign."""
    limits: Any
    key: np.ndarray
    optimizer: Any
    batch: int = eqx.field(static=True)

    def risks(self, weights: Any, step: Array) -> tuple[Array, Array]:
        """Each cell's risk and gradient, on the replications that it has at this step."""
        leaves, count = jax.tree.leaves(weights), self.mixtures.shape[1]
        risks, gradients = jnp.zeros(count), jnp.zeros((count, sum(x.size for x in leaves)))

        def of_cell(family: Family, number: Array) -> tuple[Array, Array]:
            share = jnp.stack([(step * count + number) * self.batch, self.batch]).astype(np.uint32)
            loss, counted, slope, *_ = gradient_sums(
                family.holding(leaves), self.key, self.batch, share
            )[0]
            return loss / jnp.maximum(counted, 1), slope / jnp.maximum(counted, 1)

        for group, numbers in zip(self.groups, self.numbers, strict=True):
            found, slopes = eqx.filter_vmap(of_cell)(group, numbers)
            risks, gradients = risks.at[numbers].set(found), gradients.at[numbers].set(slopes)
        return risks, gradients


class _State(NamedTuple):
    weights: Any
    optimizer: Any
    odds: Any
    """The log-weights of the objective's sums. They follow the risks, to find the worst case."""


class Training:
    """Trains the values at some paths, for an objective over some cells."""

    def __init__(
        self,
        executor: Executor,
        cells: Sequence[Cell],
        ranges: dict[str, tuple[float, float]],
        objective: Objective,
        seed: int,
        batch: int | None,
    ) -> None:
        self._executor, self._objective, self._paths = executor, objective, list(ranges)
        self._trees, self._cells = [cells[0].get(path) for path in ranges], len(cells)
        key = np.array([1, seed], np.uint32)  # No study's replications come from it.
        alike: dict[Signature, dict[int, Family]] = {}
        traces: Traces = {}
        with precision(executor.x64):
            for number, cell in enumerate(cells):
                family = self._family(cell, traces)
                held = family.holding([None] * len(family.parameters))
                if (signature := Signature.of(held)) not in alike:
                    _require_continuous(family, executor, key)
                alike.setdefault(signature, {})[number] = held
        groups = [jax.tree.map(stacked, *members.values()) for members in alike.values()]
        fitting = np.clip(2**25 // max(group.fixed.footprint + 1 for group in groups), 64, 4096)
        self._batch = batch or max(int(fitting) // len(cells), 4)
        numbers = [np.array(list(members)) for members in alike.values()]
        limits = [np.array(pair) for pair in ranges.values()]
        mixtures = objective.sign * objective.mixtures
        self._task = _Task(groups, numbers, mixtures, limits, key, _ADAM, self._batch)

    def run(self, steps: int, optimizer: Any, report: Callable[[float], object]) -> dict[str, Any]:
        """The trained values, by path. `report` is given the objective every so many steps."""
        if 2 * steps * self._cells * self._batch > 2**32:
            raise InputError("tune: steps × batch × cells is over the limit of 2×10⁹")
        task = replace(self._task, optimizer=optimizer or _ADAM)
        with precision(self._executor.x64):
            weights = eqx.filter(self._trees, eqx.is_inexact_array)
            start = jax.tree.map(lambda x: jnp.asarray(x, float), weights)
            state = _State(start, task.optimizer.init(start), jnp.zeros(len(task.mixtures)))
        # A user's optimiser has its own rate and schedule.
        state, rate = (state, None) if optimizer else self._best_trial(state, steps)
        for part in self._parts(task, state, rate, range(steps), REPORTS):
            state, objective = part
            if np.isnan(objective):
                raise InputError(
                    "the risk or its gradient is not finite in most steps; look for a root or a "
                    "logarithm of 0, rescale the network's inputs, or lower the learning rate"
                )
            report(self._objective.sign * objective)
        trained = {}
        for path, old, new in zip(self._paths, self._trees, state.weights, strict=True):
            pairs = zip(weights_of(old).values(), jax.tree.leaves(new), strict=True)
            trained[path] = with_weights(old, [like(before, after) for before, after in pairs])
        return trained

    def _best_trial(self, state: _State, steps: int) -> tuple[_State, float]:
        """Of Adam's rates, the one that does best in a short run, with the state that it leaves."""
        trial = range(steps, steps + max(int(TRIAL_SHARE * steps), 2))
        ends = [list(self._parts(self._task, state, rate, trial, 2))[-1] for rate in RATES]
        best = int(np.argmin(np.nan_to_num([objective for _, objective in ends], nan=np.inf)))
        return ends[best][0], RATES[best]

    def _parts(
        self, task: _Task, state: _State, rate: float | None, steps: range, count: int
    ) -> Iterator[tuple[_State, float]]:
        """The state after each part of some steps, and the objective in it: NaN if most failed."""
        ends, size = np.array([steps.start, steps.stop]), None if rate is None else np.array(rate)
        for span in pairwise(
            np.unique(np.linspace(steps.start, steps.stop, count + 1).astype(int))
        ):
            operands = task, state, size, np.array(span), ends
            state, risks, skipped = self._executor.call(_steps, *operands)
            yield state, float((task.mixtures @ risks).max()) if skipped <= 0.5 else np.nan

    def _family(self, cell: Cell, traces: Traces) -> Family:
        def prepare(*leaves: Any) -> Trial:
            values = dict(zip(self._paths, with_weights(self._trees, leaves), strict=True))
            return Trial.prepare(replace(cell, controls=False).replace(values), traces)

        return Family.of(prepare, *(np.asarray(x, float) for x in weights_of(self._trees).values()))


def _require_continuous(family: Family, executor: Executor, key: np.ndarray) -> None:
    """A comparison, as in a leaky ReLU, is let through if no replication jumps at it."""
    rule = Rule.of(family, executor)
    doubted = Rule((False,) * len(rule.stepped), rule.scored, rule.stepped)
    if any(rule.scored) or doubted.differenced(family, executor, key, np.zeros(1)).any():
        raise InputError(
            "the measure jumps as these weights move, as a coverage or a hard threshold does, so "
            "they have no gradient to learn from; train on a continuous measure, such as mse"
        )


def _steps(task: _Task, state: _State, rate: Array | None, span: Array, ends: Array) -> Any:
    """The state after a span of steps, each cell's mean risk, and the share that was skipped.

    A `rate` scales the optimiser's steps, and decays to 0 between the `ends`.
    """
    stepper = optax.with_extra_args_support(task.optimizer)

    def step(number: Array, carry: Any) -> Any:
        (weights, memory, odds), total, skipped = carry
        shares = jax.nn.softmax(odds) @ task.mixtures

        def evaluate(weights: Any) -> tuple[Array, Any, Array]:
            risks, gradients = task.risks(weights, number)
            return shares @ risks, ravel_pytree(weights)[1](shares @ gradients), risks

        # What a line search calls.
        value_fn = jax.custom_jvp(lambda weights: evaluate(weights)[0])
        value_fn.defjvp(lambda at, way: _along(*evaluate(at[0])[:2], way[0]))

        value, gradient, risks = evaluate(weights)
        extras = {"value": value, "grad": gradient, "value_fn": value_fn}
        # The executor has widened any float32 in the state, which an optimiser may insist on.
        fresh = jax.eval_shape(stepper.init, weights)
        memory = jax.tree.map(lambda held, first: held.astype(first.dtype), memory, fresh)
        update, new_memory = stepper.update(gradient, memory, weights, **extras)
        decay = (1 + jnp.cos(jnp.pi * (number - ends[0]) / (ends[1] - ends[0]))) / 2
        size = 1 if rate is None else rate * decay
        moved = [
            jax.tree.map(
                lambda x, step, low=low, high=high: jnp.clip(x + size * step, low, high), *pair
            )
            for (low, high), *pair in zip(task.limits, weights, update, strict=True)
        ]
        sums = task.mixtures @ risks
        raised = odds + RESPONSE * (0.1 + decay) * jnp.clip((sums - value) / abs(value), -3, 3)
        new = _State(
            moved, new_memory, jnp.maximum(jnp.nan_to_num(raised - raised.max()), -LONGEST_ODDS)
        )
        is_sound = jnp.isfinite(ravel_pytree([moved, risks])[0]).all()
        kept = jax.tree.map(lambda a, b: jnp.where(is_sound, a, b).astype(b.dtype), new, carry[0])
        return kept, total + jnp.where(is_sound, risks, 0), skipped + ~is_sound

    start = state, jnp.zeros(task.mixtures.shape[1]), jnp.zeros(())
    state, total, skipped = jax.lax.fori_loop(span[0], span[1], step, start)
    return state, total / (span[1] - span[0] - skipped), skipped / (span[1] - span[0])


def _along(value: Array, gradient: Any, way: Any) -> tuple[Array, Array]:
    return value, ravel_pytree(gradient)[0] @ ravel_pytree(way)[0]
