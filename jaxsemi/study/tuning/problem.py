"""A study's `[tune]` table, checked and resolved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.parameters.interval import Interval
from jaxsemi.core.parameters.paths import steps
from jaxsemi.core.parameters.trees import is_tree
from jaxsemi.study.cells import Cell, grid_paths
from jaxsemi.study.plan import Plan
from jaxsemi.study.study import Study
from jaxsemi.study.tuning.limits import Limit, is_limit, limits_in
from jaxsemi.study.tuning.objective import Objective
from jaxsemi.study.tuning.optimisers.adversary import Adversary, short_name
from jaxsemi.study.tuning.optimisers.coordinates import Coordinates

LARGER_IS_BETTER = ("coverage", "rejection_rate")


@dataclass(frozen=True)
class ParameterSet:
    """The parameters that one side moves: the tuner, or the adversary."""

    paths: list[str]
    ranges: list[Interval]
    start: np.ndarray

    @classmethod
    def of(cls, study: Study, given: Sequence[str]) -> "ParameterSet":
        cell = study.cells[0]
        paths = cell.real_paths(given)
        for other in study.cells[1:]:
            with located(f"where {other}"):
                if other.real_paths(given) != paths:
                    raise InputError("the cells differ in how many values these paths name")
        _require_off_grid(study, paths)
        ranges = [_range(study, cell, path) for path in paths]
        start = [np.clip(cell.get(p), r.low, r.high) for p, r in zip(paths, ranges, strict=True)]
        return cls(paths, ranges, np.array(start, float))

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.start, self.ranges)

    def named(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(self.paths, values.tolist(), strict=True))


@dataclass(frozen=True)
class Problem:
    """What is moved, by whom, and to what end."""

    study: Study
    estimator: str
    tuner: ParameterSet
    trees: list[str]
    """The tuned paths that name a pytree, which are not among the tuner's."""
    opponent: ParameterSet
    """What the adversary moves."""
    adversary: Adversary | None
    limits: list[Limit]
    counted: list[int]
    """The cells of the objective: all but those that a constraint singles out."""
    objective: Objective

    @classmethod
    def of(cls, study: Study) -> "Problem":
        with at_key("tune"):
            trees, tuner = _tuned(study)
            opponent = _opposed(study, tuner)
            _require_bounds_used(study, tuner.paths + opponent.paths)
            estimator = _chosen_estimator(study, [*trees, *tuner.paths, *opponent.paths])
            limits, adversary = _constraints(study, opponent)
            apart = {limit.cell for limit in limits if limit.is_singled_out}
            counted = [i for i in range(len(study.cells)) if i not in apart] or sorted(apart)
            objective = _objective(study, counted)
        return cls(study, estimator, tuner, trees, opponent, adversary, limits, counted, objective)

    @cached_property
    def plan(self) -> Plan:
        """With the measure that is tuned."""
        measure = self.study.tune.measure or self.study.measure
        cells = tuple(replace(cell, measure=measure) for cell in self.study.cells)
        return replace(self.study.plan(), cells=cells)

    def aimed_at(self, measure: str) -> "Problem":
        """With the direction of the measure, whose name only the estimator's outcome settles."""
        return replace(self, objective=self.objective._replace(sign=sign_of(self.study, measure)))

    @property
    def cells(self) -> list[Cell]:
        """Those of the objective, with only the tuned estimator."""
        return [self.plan.cells[index].only([self.estimator]) for index in self.counted]


def sign_of(study: Study, measure: str) -> float:
    """−1 if tuning makes this measure large, and 1 if small."""
    is_good, asked = measure.partition("[")[0] in LARGER_IS_BETTER, study.tune.maximise
    return -1.0 if (is_good if asked is None else asked) else 1.0


def _objective(study: Study, counted: list[int]) -> Objective:
    settings = study.tune
    if len(settings.prior) not in (0, len(study.cells)):
        raise InputError(f"prior: give one weight for each of the {len(study.cells)} cells")
    weights = np.array(settings.prior or [1.0] * len(study.cells), float)[None, counted]
    mixtures = np.eye(len(counted)) if settings.objective == "worst" else weights / weights.sum()
    return Objective(mixtures)


def _tuned(study: Study) -> tuple[list[str], ParameterSet]:
    """The tuned paths that name a pytree, and the numbers that the others name."""
    if not (study.tune.parameters or study.tune.adversary):
        raise InputError(
            "there is nothing to tune; give the [tune] table a list such as "
            f'parameters = ["estimators.{next(iter(study.estimators))}.PARAMETER"]'
        )
    trees, numbers = list[str](), list[str]()
    with at_key("parameters"):
        for path in study.tune.parameters:
            with located(path):
                (trees if is_tree(study.cells[0].get(path)) else numbers).append(path)
        _require_off_grid(study, trees)
        return trees, ParameterSet.of(study, numbers)


def _opposed(study: Study, tuner: ParameterSet) -> ParameterSet:
    with at_key("adversary"):
        opponent = ParameterSet.of(study, study.tune.adversary)
        for path, allowed in zip(opponent.paths, opponent.ranges, strict=True):
            if path in tuner.paths:
                raise InputError(f"{path} is among the tuned parameters too")
            if not (study.tune.constraints or np.isfinite(allowed.high - allowed.low)):
                raise InputError(f"{path} has no limit; give it 'bounds' or 'constraints'")
    return opponent


def _constraints(study: Study, opponent: ParameterSet) -> tuple[list[Limit], Adversary | None]:
    """The constraints are limits on measures, or else they bind the adversary."""
    texts, names = study.tune.constraints, list(map(short_name, opponent.paths))
    on_measures = [text for text in texts if is_limit(text, names)]
    with at_key("constraints"):
        limits = [limit for text in on_measures for limit in limits_in(text, study.cells)]
        if limits and names:
            raise InputError(
                f"{on_measures[0]!r} has none of the names {', '.join(names)}; "
                "to constrain a measure, put the adversary's values in the grid"
            )
    return limits, Adversary(names, opponent.coordinates, opponent.start, texts) if names else None


def _require_off_grid(study: Study, paths: Sequence[str]) -> None:
    for path in paths:
        if any(_overlap(path, axis) for axis in grid_paths(study.grid)):
            raise InputError(f"{path}: the grid sets it; take it out of the grid")


def _require_bounds_used(study: Study, moved: Sequence[str]) -> None:
    for path in study.tune.bounds:
        if not any(_overlap(path, other) for other in moved):
            with at_key("bounds"):
                raise unknown("path", path, [*study.tune.parameters, *study.tune.adversary])


def _chosen_estimator(study: Study, paths: Sequence[str]) -> str:
    """The estimator that is named, or the only one, or the only one that the paths are in."""
    owners = {name for path in paths for name, _ in study.cells[0].owners(path) if name}
    name, choices = study.tune.estimator, owners or set(study.estimators)
    with at_key("estimator"):
        if name is None and len(choices) > 1:
            raise InputError(f"say whose risk to tune: {', '.join(sorted(choices))}")
        name = name or choices.pop()
        if name not in study.estimators:
            raise unknown("estimator", name, study.estimators)
        for path in paths:
            if not {name, None} & {owner for owner, _ in study.cells[0].owners(path)}:
                raise InputError(f"{path} is not in {name!r}, so it cannot change that risk")
    return name


def _overlap(first: str, second: str) -> bool:
    """Whether one path is at or under the other."""
    return all(a == b or "*" in (a, b) for a, b in zip(steps(first), steps(second), strict=False))


def _range(study: Study, cell: Cell, path: str) -> Interval:
    allowed = cell.declaration(path).range
    for bounded, (low, high) in study.tune.bounds.items():
        if _overlap(path, bounded):
            if low >= allowed.high or high <= allowed.low:
                raise InputError(f"{path}: its bounds lie outside its range, {allowed}")
            ends = float(max(low, allowed.low)), float(min(high, allowed.high))
            allowed = Interval(*ends, ends[0] in allowed, ends[1] in allowed)
    return allowed
