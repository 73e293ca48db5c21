"""A cell of a user's code compiled in stages: its model, and then each estimator.

A stage is known by its steps. So an estimator is compiled once for all the models that give it data
of one shape, and an edit compiles only the stage that it changes.
"""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Jaxpr, Var
from jaxtyping import Array

from jaxsemi.core.tracing.arrays import ArrayLike, power_of_two
from jaxsemi.core.tracing.closure import Closure, Signature, Trace
from jaxsemi.core.tracing.digests import INCOMPARABLE
from jaxsemi.core.tracing.internals import pruned
from jaxsemi.study.device.executor import Code, Executor, Request
from jaxsemi.study.device.groups import CPU_CAPACITY
from jaxsemi.study.device.layout import Layout
from jaxsemi.study.device.loop import Indices, Share, collect, replication_keys
from jaxsemi.study.device.trial import Trial, following, footprint_of

HANDED_BYTES = 2**21
"""The model hands on about so much at a time, which stays in the cache."""
MOST_BRANCHES = 4


class _Stage(NamedTuple):
    """A trace, with where its arguments come from."""

    trace: Trace
    sources: list[int]
    """Positions among the cell's arrays, followed by the arrays that the model hands on."""
    footprint: int


class Staged:
    """One cell, on one device.

    Args:
        whole: the closure from a key to the data, the measures and the log-probability.
    """

    requests: list[Request]
    _branch: int

    def __init__(
        self,
        executor: Executor,
        cell: int,
        trial: Trial,
        whole: Closure,
        key: ArrayLike,
        replications: int,
    ) -> None:
        self.cells, self._places = [cell], trial.places
        self._stages = _cut(whole.trace, executor.x64)
        handed = self._stages[0].trace.result.shapes()
        size = sum(shape.size * shape.dtype.itemsize for shape in handed)
        most = min(CPU_CAPACITY, power_of_two(HANDED_BYTES // (size + 1) + 1))
        # What a model or an estimator declares may lie inside a loop, where a trace hides it.
        is_declared = trial.footprint > max(stage.footprint for stage in self._stages)
        footprints = (trial.footprint if is_declared else each.footprint for each in self._stages)
        batches = [min(executor.batch_size(each, replications), most) for each in footprints]
        self._batch = max(batches)
        self.capacity = self._batch * (most // self._batch)

        *self._arrays, self._key = executor.place([*whole.captured, key])
        stored = [jax.ShapeDtypeStruct((1, self.capacity, *x.shape), x.dtype) for x in handed]
        arrays, count = [*whole.captured, *stored], len(whole.captured)
        model, *estimators = (
            ([arrays[source] for source in stage.sources], key, batch, self.capacity)
            for stage, batch in zip(self._stages, batches, strict=True)
        )
        self._model = Signature.of(model), self._stages[0].trace.result
        self._estimators = []
        for stage, operands in zip(self._stages[1:], estimators, strict=True):
            is_handed = tuple(source >= count for source in stage.sources)
            signature = Signature.of((stage.trace, is_handed, *operands))
            self._estimators.append(Request(_estimate, signature, (2,), is_short=True))

    @staticmethod
    def join_models(units: list["Staged"]) -> None:
        """Make the requests. Models that take and give arrays alike are branches of one stage.

        They are often alike inside too, and XLA compiles a loop once for all of an executable.
        """
        alike: dict[Any, dict[Trace, None]] = {}
        for unit in units:
            alike.setdefault(unit._model, {})[unit._stages[0].trace] = None
        for unit in units:
            traces, (operands, _) = list(alike[unit._model]), unit._model
            bundle, unit._branch = divmod(traces.index(unit._stages[0].trace), MOST_BRANCHES)
            branches = traces[bundle * MOST_BRANCHES :][:MOST_BRANCHES]
            signature = Signature.of((branches, *operands.filled(operands.shapes())))
            unit.requests = [
                Request(_simulate, signature, (3,), is_short=True),
                *unit._estimators,
            ]

    @staticmethod
    def suits(whole: Closure) -> bool:
        """A call to plain Python, such as a print, would be made in every stage."""
        return not whole.trace.digest.startswith(INCOMPARABLE)

    def load(self, codes: Mapping[Request, Code]) -> dict[int, Layout]:
        self._codes = [codes[request] for request in self.requests]
        layouts = [code.result.leaves[1] for code in self._codes[1:]]
        return {self.cells[0]: Layout.stacked(layouts, self._places)}

    def __call__(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        def run(position: int, arrays: list[Any], share: np.ndarray) -> list[Array]:
            given = [arrays[source] for source in self._stages[position].sources]
            return self._codes[position].call([*given, self._key], share)

        # An estimator's last batch must have real data throughout, or it might never end.
        start, count = shares[0, 0].tolist()
        filled = start, math.ceil(count / self._batch) * self._batch, self._branch
        arrays = [*self._arrays, *run(0, self._arrays, np.array([filled], np.uint32))]
        tables = [run(position, arrays, shares[0])[0] for position in range(1, len(self._stages))]
        yield np.concatenate([np.asarray(table)[..., :count] for table in tables], axis=1)


def is_edited(whole: Closure, executor: Executor) -> bool:
    """Whether this process first met the same model with other estimators."""
    first = _first_meeting(_cut(whole.trace, executor.x64)[0].trace)
    return first.setdefault("digest", whole.trace.digest) != whole.trace.digest


@lru_cache(maxsize=256)
def _first_meeting(model: Trace) -> dict[str, str]:
    return {}


def _simulate(
    models: list[Trace], arrays: list[Array], key: Array, batch: int, capacity: int, order: Array
) -> list[Array]:
    """The order is a share, and then which of the models to take."""
    branches = [jax.vmap(partial(Closure(arrays, model))) for model in models]

    def of_batch(indices: Indices) -> list[Array]:
        return jax.lax.switch(order[2], branches, replication_keys(key, indices))

    return collect(of_batch, order[:2], batch, capacity, axis=0)


def _estimate(
    estimator: Trace,
    is_handed: tuple[bool, ...],
    arrays: list[Array],
    key: Array,
    batch: int,
    capacity: int,
    share: Share,
) -> tuple[Array, Layout]:
    layouts, axes = [], [0 if flag else None for flag in is_handed]

    def rows(captured: list[Array], key: Array) -> Array:
        vector, layout = Layout.flatten([Closure(captured, estimator)(key)])
        layouts.append(layout)
        return vector

    def of_batch(indices: Indices) -> Array:
        captured = [
            jax.lax.dynamic_slice_in_dim(array[0], indices[0] - share[0], batch) if flag else array
            for array, flag in zip(arrays, is_handed, strict=True)
        ]
        return jax.vmap(rows, (axes, 0), -1)(captured, replication_keys(key, indices))

    return collect(of_batch, share, batch, capacity), layouts[0]


@lru_cache(maxsize=256)
def _cut(whole: Trace, x64: bool) -> list[_Stage]:
    """The model's stage, and each estimator's. What is not handed on, a stage computes itself."""
    jaxpr, count = whole.jaxpr, len(whole.jaxpr.invars) - 1
    data, measures, _ = whole.result.filled(whole.result.shapes())
    drawn = _drawn(pruned(jaxpr, jaxpr.outvars[: len(data)]), x64)
    unread = {variable: Var(variable.aval) for variable in drawn}
    steps = [step.replace(outvars=[unread.get(x, x) for x in step.outvars]) for step in jaxpr.eqns]
    opened = jaxpr.replace(invars=[*jaxpr.invars[:-1], *drawn, jaxpr.invars[-1]], eqns=steps)
    rest = Closure(list(range(count + len(drawn))), Trace.of(opened, whole.result))
    estimators = [rest.part(lambda out, i=i: out[1][i]) for i in range(len(measures))]  # type: ignore[misc]

    read = sorted({source for each in estimators for source in each.captured if source >= count})
    handed: list[Any] = [drawn[source - count] for source in read]
    shapes = Signature.of([jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in handed])
    model = Closure(list(range(count)), Trace.of(jaxpr.replace(outvars=handed), shapes))
    places = {source: place for place, source in enumerate([*range(count), *read])}
    least = 32 * max((shape.size for shape in shapes.shapes()), default=0)
    stages = []
    for each in (model.part(lambda out: out), *estimators):
        varying = [place for place, source in enumerate(each.captured) if source >= count]
        footprint = max(footprint_of(each.trace, varying), least)
        stages.append(_Stage(each.trace, [places[x] for x in each.captured], footprint))
    return stages


def _drawn(model: Jaxpr, x64: bool) -> list[Any]:
    """Those of a model's variables that can be handed on, and that depend on the key.

    Work on a fixed design stays with its reader, who then does it once a batch.
    """
    random = following(model, model.invars[-1:])
    widened = (np.float32, np.complex64) if x64 else ()
    return [x for x in random if isinstance(x.aval.dtype, np.dtype) and x.aval.dtype not in widened]
