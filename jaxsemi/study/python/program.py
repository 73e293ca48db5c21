"""The arms of a plan that have plain Python, ready to be called for any replications."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from jaxsemi.core.background import in_background
from jaxsemi.core.errors import InputError, at_key
from jaxsemi.core.function_model import ModelOfFunction
from jaxsemi.core.parameters.functions import FromFunction
from jaxsemi.core.user.python import is_python
from jaxsemi.core.user.supplied import asked_for
from jaxsemi.results.samples import Arm, Columns, Samples, merge
from jaxsemi.study.cells import Cell
from jaxsemi.study.device.devices import Device
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.plan import Plan
from jaxsemi.study.python import generators
from jaxsemi.study.python.bridge import Bridge
from jaxsemi.study.python.calls import Function, PythonCell
from jaxsemi.study.python.columns import as_table
from jaxsemi.study.python.pickling import pickled_with_code
from jaxsemi.study.python.pool import Pool, worker_count
from jaxsemi.study.python.worker import Answer, Piece


class MixedCell:
    """A cell, divided into its plain Python and its JAX. A cell wholly in Python has no bridge."""

    def __init__(self, cell: Cell, executor: Executor, seed: int) -> None:
        self.cell, model = cell, cell.model
        cell.check_estimators()
        estimators: dict[str, Function] = {}
        for name, estimator in cell.estimators.items():
            if is_python(estimator):
                with at_key(f"estimators.{name}"):
                    estimators[name] = _function(estimator, cell.level)
        self.in_jax = [name for name in cell.estimators if name not in estimators]
        optional = model.optional if isinstance(model, ModelOfFunction) else None
        drawing = _function(model) if is_python(model) else None
        self.python = PythonCell(
            drawing, estimators, seed, cell.level, optional, bool(self.in_jax), cell.controls
        )
        if self.in_jax or not drawing:
            self.bridge = Bridge(cell.only(self.in_jax), executor, seed)
        if not drawing:
            self.bridge.check_draws(not any(each.takes_rng for each in estimators.values()))

    def piece(self, index: int, replications: range) -> Piece:
        return Piece(
            index, replications, () if self.python.model else self.bridge.draw(replications)
        )

    def tables(self, answer: Answer) -> Iterator[tuple[str, Columns]]:
        """Each estimator's, once JAX has done its part of a worker's answer."""
        yield from answer.tables.items()
        rows = answer.replications
        for name, outcomes in answer.outcomes.items():
            with at_key(f"estimators.{name}"):
                yield name, as_table(rows, outcomes, self.bridge.measure(rows, outcomes))
        if self.in_jax:
            found = list(self.bridge.assess(rows, answer.drawn))
            for name, place in zip(self.in_jax, self.bridge.places, strict=True):
                batches = [(positions, measures[place]) for positions, (_, measures) in found]
                yield name, as_table(rows, answer.drawn, batches)


class PythonProgram:
    """As `Program` is for the arms that are wholly JAX. Close it to end work that is under way."""

    def __init__(self, plan: Plan, devices: list[Device], arms: Collection[Arm]) -> None:
        self._real, self.cells = np.dtype(plan.precision), {}
        for index in dict.fromkeys(cell for cell, _ in arms):
            cell = plan.cells[index]
            with cell.named_in_errors():
                chosen = cell.only([name for name in cell.estimators if (index, name) in arms])
                self.cells[index] = MixedCell(chosen, Executor.of(plan, devices), plan.seed)
        self.lanes = worker_count()
        self._pool = Pool(pickled({index: cell.python for index, cell in self.cells.items()}))
        self.close = self._pool.close

    def __call__(self, ranges: Mapping[int, range]) -> Samples:
        """Run these replications of each of these cells, in two shares for each worker."""
        shares: list[dict[int, range]] = [{} for _ in range(2 * self.lanes)]
        for turn, (cell, wanted) in enumerate(ranges.items()):
            # A piece costs a call to JAX, so cells are divided only if they are few.
            count = min(-(-4 * len(shares) // len(ranges)), len(shares), len(wanted))
            for number in range(count):
                part = wanted[number * len(wanted) // count : (number + 1) * len(wanted) // count]
                shares[(turn * count + number) % len(shares)][cell] = part
        running = [in_background(partial(self._run, share))[0] for share in shares if share]
        return merge(chunk for share in running for chunk in share.result())

    def _run(self, share: Mapping[int, range]) -> list[Samples]:
        chunks = []
        for answer in self._pool.run(lambda: [self.cells[i].piece(i, share[i]) for i in share]):
            mixed = self.cells[answer.cell]
            for name, table in mixed.tables(answer):
                with at_key(f"estimators.{name}"):
                    mixed.cell.model.check_sample(table)
                reals = {key: x.astype(self._real) for key, x in table.items() if x.dtype == float}
                chunks.append({(answer.cell, name): table | reals})
        return chunks


def pickled(code: Any) -> bytes:
    """As it is now, with a stand-in for each generator that it holds."""
    return pickled_with_code(code, generators.stand_in)


def _function(part: Any, level: float | None = None) -> Function:
    """Of a model, or with the study's level, of an estimator."""
    keywords = part.keywords() if isinstance(part, FromFunction) else {}
    keywords = {name: x.item() if isinstance(x, np.generic) else x for name, x in keywords.items()}
    keywords = {name: str(x) if isinstance(x, str) else x for name, x in keywords.items()}
    asked = asked_for(part.function) if level else []
    if "key" in asked:
        raise InputError("a function in plain Python draws from `rng`; rename its argument `key`")
    keywords |= {"level": level} if "level" in asked else {}
    return Function(type(part).__name__, partial(part.function, **keywords), "rng" in asked)
