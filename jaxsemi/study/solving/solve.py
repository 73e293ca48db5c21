"""`solve`: from a study to the value of one parameter at which a measure reaches a target."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxsemi.core.background import interruptibly
from jaxsemi.core.compile_cache import mending_cache
from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.parameters import paths
from jaxsemi.core.parameters.component import declarations
from jaxsemi.core.performance import unknown_measure
from jaxsemi.report.measures import PAIRED
from jaxsemi.results.messages import messages_in
from jaxsemi.results.samples import Samples, merge, successes
from jaxsemi.results.summary import rows_of
from jaxsemi.study.cells import Cell
from jaxsemi.study.run.engines import Compiled, LocalEngine
from jaxsemi.study.run.stopping import watched
from jaxsemi.study.settings import Solving
from jaxsemi.study.solving.result import Solution, Solved
from jaxsemi.study.solving.search import Point, RootSearch
from jaxsemi.study.study import Study

MORE_REPLICATIONS = 100
"""By default, one value gets at most so many times the study's replications."""


def solve(
    study: Study,
    parameter: str | None = None,
    *,
    device: str | None = None,
    progress: Callable[[str], object] = lambda text: None,
    **settings: Any,
) -> Solved:
    """Find where a measure reaches a target, as for the sample size that gives 80% power.

    The measure must be monotone between the bounds. There is an answer, with a 95% interval, for
    each cell of the grid and each estimator. It works with plain Python code too.

    Args:
        study: with a grid or several estimators, there is an answer for each.
        parameter: its path. For a whole number, the answer is the first that reaches the target.
        device: "cpu" or "gpu"; by default the GPUs, if there are any.
        progress: called with a line of text after each run.
        settings: the other keys of `[solve]`: `measure`, `target`, `bounds` and so on.

    Returns:
        The answers, as `values`, `intervals` and `table`, and a `plot` of each search.

    >>> import jaxsemi as js
    >>> def sample(key, spread=1.0):
    ...     return spread * js.normal(key, (4,)), 0.0
    >>> study = js.Study(sample, {"mean": lambda x: x.mean()})
    >>> solved = js.solve(study, "spread", measure="rmse", target=1, bounds=(0.1, 10))
    >>> round(solved.values["spread"], 1)
    2.0
    """
    settings |= {} if parameter is None else {"parameter": parameter}
    study = paths.replace(study, {f"solve.{key}": value for key, value in settings.items()})
    with at_key("solve"):
        for key in ("parameter", "target", "bounds"):
            if (given := getattr(study.solve, key)) is None or np.size(given) == 0:
                raise InputError(f"{key!r} is required. {declarations(Solving)[key].help}")
        path = str(study.solve.parameter)
        is_whole = _is_whole(study.cells[0], path)
        bounds = _bounds(study, path, is_whole)
        names = _estimators(study, path)
    study = study.set({path: bounds[0]})  # Which takes it off the grid.
    most = study.solve.replications or min(MORE_REPLICATIONS * study.replications, 10**7)
    solutions = []
    with mending_cache():
        for index, cell in enumerate(study.cells):
            for name in names:
                with (
                    cell.named_in_errors(),
                    _Curve(study, cell, name, most, device, progress) as curve,
                ):
                    target, tolerance = float(study.solve.target or 0), study.solve.tolerance
                    search = RootSearch(curve, target, bounds, is_whole, tolerance, most)
                    root = search.run()
                points = dict(sorted(search.points.items()))
                notes = filter(None, [root.note, curve.left_out(points)])
                root = root._replace(note="; ".join(notes))
                solutions.append(Solution(index, name, curve.measure, *root, points))
    if all(math.isnan(solution.value) for solution in solutions):
        raise InputError(f"solve: {solutions[0].measure} of {names[0]!r}: {solutions[0].note}")
    return Solved(study, solutions)


class _Curve(ExitStack):
    """One estimator's measure at any value of the parameter, each on its own replications."""

    def __init__(
        self,
        study: Study,
        cell: Cell,
        name: str,
        most: int,
        device: str | None,
        progress: Callable[[str], object],
    ) -> None:
        super().__init__()
        self._study, self._name, self._device, self._progress = study, name, device, progress
        self.measure = study.solve.measure or ""
        is_paired = self.measure.startswith(PAIRED) and study.baseline
        self._cell = cell.only([name, str(study.baseline)] if is_paired else [name])
        self._plan = replace(study.plan(), replications=most, gradients=(), null_cells={})
        self._runs: dict[float, tuple[Any, Compiled, list[Samples]]] = {}
        self._used, self._first_error = 0, ""

    def __call__(self, value: float, count: int) -> Point:
        path = str(self._study.solve.parameter)
        with located(f"at {path} = {value:g}"):
            if value not in self._runs:
                plan = replace(self._plan, cells=(self._cell.replace({path: value}),))
                engine = self.enter_context(LocalEngine(plan, self._device))
                self._runs[value] = plan, engine.compile(plan.arms()), []
            plan, program, chunks = self._runs[value]
            held = sum(len(chunk[0, self._name]["failed"]) for chunk in chunks)
            if new := range(self._used, self._used + count - held):
                chunks[:] = [merge([*chunks, interruptibly(partial(program.call, {0: new}))])]
                self._used = new.stop
            point = self._point(plan, chunks[0])
        self._progress(f"{path} = {value:.6g}: {self.measure} = {point.value:.4g}")
        return point

    def left_out(self, points: dict[float, Point]) -> str:
        """A note on the replications that gave no value, if there were any."""
        missing, total = np.sum([(x.missing, x.replications) for x in points.values()], axis=0)
        note = f"{missing:,} of {total:,} replications gave no value, and are left out"
        return note + self._first_error if missing else ""

    def _point(self, plan: Any, samples: Samples) -> Point:
        outline, arm = self._study.outline(), (0, self._name)
        sample, total = successes(samples[arm]), len(samples[arm]["failed"])
        errors = (f" ({x.text})" for x in messages_in(arm, samples[arm]) if x.kind == "error")
        error = next(errors, "")
        self._first_error = self._first_error or error
        if not len(sample["failed"]):
            raise InputError(
                f"every replication of {self._name!r} fails{error}; mend that, or narrow the bounds"
            )
        rows = list(watched(plan, outline, samples, arm, self.measure or None))
        if len(rows) != 1:
            known = [row.measure for row in rows or rows_of(outline, samples, arm, plan.code, [])]
            with at_key("solve.measure"):
                raise unknown_measure(f"measure (for estimator {self._name})", self.measure, known)
        self.measure = rows[0].measure
        values = sample.get(self.measure, np.full(1, 0.5))
        is_rate = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
        missing = 0 if self.measure == "failures" else total - rows[0].replications
        return Point(rows[0].value, rows[0].mcse, total, is_rate, missing)


def _is_whole(cell: Cell, path: str) -> bool:
    with at_key("parameter"):
        value = cell.get(path)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"{path} must be one number, and it is {value!r:.60}")
    return isinstance(value, int)


def _bounds(study: Study, path: str, is_whole: bool) -> tuple[float, float]:
    low, high = map(float, study.solve.bounds)
    if is_whole and (low % 1 or high % 1):
        raise InputError(
            f"bounds: {path} is a whole number; if it should be a real, write its default as one, "
            "as in 1.0"
        )
    ends = (int(low), int(high)) if is_whole else (low, high)
    with at_key("bounds"):
        for end in ends:
            study.cells[0].replace({path: end})
    return ends


def _estimators(study: Study, path: str) -> list[str]:
    """The one that is named, or those that the parameter can move."""
    owners = [name for name, _ in study.cells[0].owners(path) if name] or list(study.estimators)
    if study.solve.estimator not in (None, *owners):
        with at_key("estimator"):
            raise unknown("estimator", study.solve.estimator, owners)
    if (study.solve.measure or "").startswith(PAIRED):
        moved = study.estimators if study.baseline in owners else owners
        owners = [name for name in moved if name != study.baseline] or owners
    return [study.solve.estimator] if study.solve.estimator else owners
