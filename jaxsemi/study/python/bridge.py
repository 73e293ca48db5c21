"""The JAX half of a cell that has plain Python too: its draws, its estimators or its measures."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import as_ours
from jaxsemi.core.scores import Measures
from jaxsemi.core.tracing.closure import Closure, Signature, arrays_in
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.keys import refuse_reuse
from jaxsemi.core.user.tracing import trace_user_code
from jaxsemi.study.cells import Cell
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.device.loop import key_of, replication_keys
from jaxsemi.study.device.trial import Procedure, footprint_of, map_in_order, require_key_used
from jaxsemi.study.python.calls import Outcome
from jaxsemi.study.python.columns import Batch, is_missing

MOST_SHAPES = 8
BATCH = 64
Step = Callable[[Procedure, Any, PRNGKeyArray], Any]
_COMPILING = threading.RLock()


class Bridge:
    """For a cell with only the estimators that are JAX's."""

    def __init__(self, cell: Cell, executor: Executor, seed: int) -> None:
        self._executor, self._seed, self._design = executor, seed, cell.model.design()
        with precision(executor.x64):
            self.procedure, self.places = Procedure.prepare(cell)
        self._closures: dict[tuple[str, Signature], Closure] = {}

    def check_draws(self, must_be_random: bool) -> None:
        """Refuse a model that uses a key twice, or not at all."""
        trace = self._closure(self._draw, None).trace
        refuse_reuse(trace)
        if must_be_random:
            require_key_used(trace)

    def draw(self, replications: range) -> list[Outcome]:
        """Each replication's data, truth and control variates, as NumPy arrays."""
        closure, positions = self._closure(self._draw, None), range(len(replications))
        arrays = self._mapped(closure, np.array(replications), [])
        drawn = (closure.trace.result.filled(x[i] for x in arrays) for i in positions)
        return [Outcome((data, truth), controls=controls) for data, truth, controls in drawn]

    def assess(self, replications: range, drawn: Sequence[Outcome]) -> Iterator[tuple[Any, Any]]:
        """For data from Python: batches of positions, with the estimates and their measures."""
        advice = "; pad them to one size, or mark every estimator with @js.python"
        return self._batches(self._assess, replications, drawn, "the data", advice)

    def measure(self, replications: range, outcomes: Sequence[Outcome]) -> Iterator[Batch]:
        """The model's measures of estimates from Python."""
        return self._batches(self._measure, replications, outcomes, "the estimates", "")

    def _draw(self, procedure: Procedure, _: None, key: PRNGKeyArray) -> Any:
        data, truth, given = procedure.draw(key)
        seen = map_in_order(lambda leaf: leaf, self._unpadded(lambda data: data)(data), OrderedDict)
        return seen, truth, procedure.control(data, given)[0]

    def _assess(self, procedure: Procedure, drawn: Any, key: PRNGKeyArray) -> Any:
        return procedure.assess(key, *drawn)

    def _measure(self, procedure: Procedure, estimate: Any, key: PRNGKeyArray) -> Measures:
        return procedure.measure(self._unpadded(lambda _: estimate)(procedure.draw(key)[0]))

    def _unpadded(self, estimator: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return getattr(self._design, "unpadded", lambda plain: plain)(estimator)

    def _batches(
        self, step: Step, replications: range, outcomes: Sequence[Outcome], what: str, advice: str
    ) -> Iterator[tuple[list[int], Any]]:
        alike: dict[Signature, dict[int, Any]] = {}
        with precision(self._executor.x64):
            for position, outcome in enumerate(outcomes):
                if not is_missing(outcome):
                    value = _as_arrays(as_ours(outcome.value), what)
                    alike.setdefault(Signature.of(value), {})[position] = value
        for members in alike.values():
            closure = self._closure(step, next(iter(members.values())))
            if len(self._closures) > MOST_SHAPES:
                raise InputError(
                    f"the sizes of {what} vary between replications, and JAX needs fixed sizes"
                    + advice
                )
            stacked = map(np.stack, zip(*map(arrays_in, members.values()), strict=True))
            arrays = self._mapped(closure, np.array(replications)[list(members)], list(stacked))
            yield list(members), closure.trace.result.filled(arrays)

    def _closure(self, step: Step, example: Any) -> Closure:
        with _COMPILING, precision(self._executor.x64):
            if (name := (step.__name__, Signature.of(example))) not in self._closures:
                key = jax.eval_shape(jax.random.key, 0)
                whole = trace_user_code(step, self.procedure, example, key).given(self.procedure)
                for index in range(len(self.procedure.estimators)) if step == self._assess else ():
                    refuse_reuse(whole.part(partial(_measures_of, index)).trace)
                self._closures[name] = whole.part(lambda result: result)
        return self._closures[name]

    def _mapped(self, closure: Closure, indices: np.ndarray, arrays: list[Any]) -> list[np.ndarray]:
        """In batches of one size, so that there is one program. The last repeats a replication."""
        drawn = range(len(closure.captured), len(closure.captured) + len(arrays))
        size, parts = self._executor.batch_size(footprint_of(closure.trace, drawn), BATCH), []
        for start in range(0, len(indices), size):
            rows = np.minimum(np.arange(start, start + size), len(indices) - 1)
            batch = indices[rows].astype(np.uint32), [array[rows] for array in arrays]
            with _COMPILING:
                parts.append(self._executor.call(_run_batch, closure, key_of(self._seed), *batch))
        return [np.concatenate(pieces)[: len(indices)] for pieces in zip(*parts, strict=True)]


def _measures_of(index: int, result: Any) -> Any:
    return result[1][index]


def _run_batch(closure: Closure, key: Any, indices: Any, arrays: list[Any]) -> list[Any]:
    return jax.vmap(lambda *one: arrays_in(closure(*one)))(arrays, replication_keys(key, indices))


def _as_arrays(value: Any, what: str) -> Any:
    """A DataFrame becomes a dict of its columns, and a Series with text for an index, a dict."""

    def is_leaf(node: Any) -> bool:
        return isinstance(node, Mapping) or (isinstance(node, list) and all(map(np.isscalar, node)))

    def convert(leaf: Any) -> Any:
        keys = list(leaf.keys()) if hasattr(leaf, "keys") else []
        if isinstance(leaf, Mapping) or hasattr(leaf, "columns") or str in map(type, keys[:1]):
            return OrderedDict((key, _as_arrays(leaf[key], what)) for key in keys)
        if isinstance(leaf, str):
            return leaf
        if (array := np.asarray(leaf)).dtype.kind not in "biufc":
            raise InputError(
                f"JAX code gets {what}, so they must be numbers, arrays, or tuples or dicts of "
                f"them, not this {type(leaf).__name__} of {array.dtype}"
            )
        return array

    return jax.tree.map(convert, value, is_leaf=is_leaf)
