"""One estimator's risk in every cell, and its gradient, as functions of some parameters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxsemi.core.performance import unknown_measure
from jaxsemi.core.protocols import Statistic
from jaxsemi.core.tracing.internals import precision
from jaxsemi.results.controls import controlled, controls_in
from jaxsemi.results.samples import Columns, measure_names
from jaxsemi.study.cells import Cell
from jaxsemi.study.derivatives.family import Family
from jaxsemi.study.derivatives.rule import Rule
from jaxsemi.study.derivatives.sums import Risk, mean_loss
from jaxsemi.study.device.devices import find_devices
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.device.loop import key_of
from jaxsemi.study.device.trial import require_none
from jaxsemi.study.plan import Plan
from jaxsemi.study.run.program import Program

Losses = np.ndarray
"""Of one cell's replications, with NaN for any that failed."""


def mean_of(losses: Losses) -> Statistic:
    return Statistic.mean_of(losses[~np.isnan(losses)])


class Surface:
    """Every call uses the same keys, and reverse mode, so its cost does not grow with the paths."""

    def __init__(
        self, plan: Plan, estimator: str, paths: Sequence[str], device: str | None
    ) -> None:
        cells = tuple(cell.only([estimator]) for cell in plan.cells)
        self._plan = replace(plan, cells=cells, asked_precision=plan.precision, gradients=())
        self._estimator, self._paths, self._devices = estimator, paths, find_devices(device)[:1]
        self.executor, self._traces = Executor.of(plan, self._devices), plan.new_traces()
        self._families: dict[Any, tuple[Family, Rule]] = {}
        self.stepped = np.zeros(len(paths), bool)
        """Which paths have needed a difference so far."""
        self.replications = plan.replications
        self.following = range(plan.replications, 2 * plan.replications)
        """As many replications again, which no search sees."""
        # This checks every cell before the search starts.
        self.measure = _column(cells[0], self._samples(cells, range(1))[0])

    def risk(
        self, index: int, values: np.ndarray, measure: str | None = None, with_gradient: bool = True
    ) -> Risk:
        """In one cell, on the study's own replications; or the mean of another measure."""
        # Plain numbers pass every constructor's checks, and size the arrays anew when they must.
        cell = self._at(index, values, measure)
        shape = index, measure, jax.tree.structure((cell.model, cell.estimators))
        with precision(self.executor.x64):
            if shape not in self._families:
                family = Family.along(cell, [self._estimator], self._paths, self._traces)
                discrete = tuple(cell.declaration(path).discrete for path in self._paths)
                self._families[shape] = family, Rule.of(family, self.executor, discrete)
            family, rule = self._families[shape]
            self.stepped |= np.array(rule.stepped, bool) & (measure is None)
            family = family.holding(values)
            if not with_gradient:
                family, rule = family.only([False] * len(values)), Rule((), (), ())
            key = key_of(self._plan.seed)
            risk = mean_loss(self.executor, family, rule, key, range(self.replications))
        require_none(risk.refusals)
        return risk

    def losses(self, cells: Sequence[Cell], replications: range) -> list[Losses]:
        """Of any cells that have one estimator."""
        return list(map(_losses, cells, self._samples(cells, replications)))

    def losses_at(
        self, values: np.ndarray, wanted: Sequence[tuple[int, str]], replications: range
    ) -> list[Losses]:
        """For each pair of a cell and a measure."""
        cells = [self._at(index, values, None) for index in range(len(self._plan.cells))]
        found = self._samples(cells, replications)
        return [_losses(replace(cells[i], measure=measure), found[i]) for i, measure in wanted]

    def _at(self, index: int, values: np.ndarray, measure: str | None) -> Cell:
        cell = self._plan.cells[index].replace(dict(zip(self._paths, values, strict=True)))
        return replace(cell, measure=measure or cell.measure)

    def _samples(self, cells: Sequence[Cell], replications: range) -> list[Columns]:
        program = Program(replace(self._plan, cells=tuple(cells)), self._devices)
        samples = program(dict.fromkeys(range(len(cells)), replications))
        return [samples[index, next(iter(cell.estimators))] for index, cell in enumerate(cells)]


def _column(cell: Cell, rows: Columns) -> str:
    if (name := cell.loss_among(rows)) is None:
        raise unknown_measure("measure that is a mean", cell.measure, measure_names(rows))
    return name


def _losses(cell: Cell, rows: Columns) -> Losses:
    losses = np.where(rows["failed"], np.nan, rows[_column(cell, rows)].astype(float))
    return controlled(losses, controls_in(rows))
