"""One replication again, with everything that a study throws away."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.core.parameters.interval import Interval
from jaxsemi.core.parameters.paths import describe
from jaxsemi.core.parameters.values import convert
from jaxsemi.core.scores import Measures, as_columns
from jaxsemi.core.tracing.closure import Closure, Signature, arrays_in
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.code import blaming_user_code
from jaxsemi.core.user.tracing import trace_user_code
from jaxsemi.study.cells import Cell
from jaxsemi.study.device.devices import find_devices
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.device.loop import key_of, replication_keys
from jaxsemi.study.device.trial import Procedure
from jaxsemi.study.plan import Plan


class Replay(NamedTuple):
    """What one replication drew, and what each estimator made of it, by name.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"median": js.median}, {"n": [5, 20]}, replications=200)
    >>> replay = study.replay(17, cell={"n": 5})
    >>> replay.data.shape, replay.measures["median"]["failed"]
    ((5,), 0.0)
    """

    cell: Cell
    """The model and the estimators, with that cell's values."""
    key: jax.Array
    """The replication's random key."""
    data: Any
    """What the model drew."""
    estimates: dict[str, Any]
    """What each estimator returned."""
    measures: dict[str, dict[str, float]]
    """As the table of replications has them, with `failed` as 0 or 1."""


def replay(
    plan: Plan,
    replication: int,
    cell: int | Mapping[str, Any],
    estimator: str | None,
    jit: bool,
) -> Replay:
    """`Study.replay`."""
    with at_key("replication"):
        replication = convert(replication, int, Interval.parse("[0, 2e9]"))
    if estimator is not None and estimator not in plan.cells[0].estimators:
        raise unknown("estimator", estimator, plan.cells[0].estimators)
    chosen = _find_cell(plan.cells, cell)
    names = list(plan.cells[0].estimators) if estimator is None else [estimator]
    executor = Executor.of(plan, find_devices())
    with precision(executor.x64):
        key = replication_keys(key_of(plan.seed), jnp.uint32(replication))
        in_python = [name for name in names if chosen.needs_python(name)]
        in_jax = [name for name in names if name not in in_python]
        found = [_in_jax(chosen.only(in_jax), executor, key, jit)] if in_jax else []
    if in_python:
        from jaxsemi.study.python.program import MixedCell
        from jaxsemi.study.python.replay import replay_in_python

        mixed = MixedCell(chosen.only(in_python), executor, plan.seed)
        found.append(replay_in_python(mixed, replication, raises=not jit))
    estimates, measures = (found[0][field] | found[-1][field] for field in (1, 2))
    ordered = ({name: each[name] for name in names} for each in (estimates, measures))
    return Replay(chosen, key, found[0][0], *ordered)


def _in_jax(cell: Cell, executor: Executor, key: jax.Array, jit: bool) -> tuple[Any, Any, Any]:
    procedure, places = Procedure.prepare(cell)
    steps = partial(_steps, design=cell.model.design())
    if jit:
        closure = trace_user_code(steps, procedure, key)
        found = executor.call(Closure.__call__, closure, procedure, key)
    else:
        with jax.disable_jit(), blaming_user_code():
            found = steps(Signature.of(procedure).filled(jax.device_put(arrays_in(procedure))), key)
    data, estimates, measures = jax.device_get(found)
    named = dict(zip(cell.estimators, places, strict=True))
    return (
        data,
        {name: estimates[place] for name, place in named.items()},
        {name: _as_numbers(measures[place]) for name, place in named.items()},
    )


def _as_numbers(measures: Measures) -> dict[str, float]:
    return {name: float(value) for name, value in as_columns(measures).items()}


def _steps(procedure: Procedure, key: jax.Array, design: Any) -> tuple[Any, list[Any], list[Any]]:
    data, estimates, measures = procedure.run(key)
    seen = design.unpadded(lambda data: data)(data) if hasattr(design, "unpadded") else data
    return seen, estimates, measures


def _find_cell(cells: Sequence[Cell], given: int | Mapping[str, Any]) -> Cell:
    if not isinstance(given, Mapping):
        with at_key("cell"):
            return cells[convert(given, int, Interval.parse((0, len(cells) - 1)))]
    for path in given.keys() - cells[0].point.keys():
        raise unknown("grid path", path, cells[0].point)
    wanted = describe(given).items()
    found = [cell for cell in cells if all(describe(cell.point[p]) == value for p, value in wanted)]
    if len(found) != 1:
        raise InputError(
            f"cell: {len(found)} cells have {dict(given)}; name one, or give its number"
        )
    return found[0]
