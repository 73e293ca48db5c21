"""The cells of a grid: each is a model and its estimators."""

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import equinox as eqx
import jax

from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.parameters import paths
from jaxsemi.core.parameters.component import Component, Declaration, declarations
from jaxsemi.core.parameters.values import Word
from jaxsemi.core.protocols import Estimator, Model
from jaxsemi.core.scores import loss_among
from jaxsemi.core.user.code import blaming_user_code
from jaxsemi.core.user.python import is_python
from jaxsemi.core.user.supplied import DEFAULT_LEVEL
from jaxsemi.results.outline import GridPoint, axis_paths

Grid = Mapping[str, Sequence[Any]]
MOST_CELLS = 10_000
_NEW_ESTIMATOR = re.compile(r"estimators\.([^.*]+)(\.kind)?")


class Named(Word):
    """The name that a user gave to a value on the grid. Results show the name alone."""

    value: Any


@dataclass(frozen=True)
class Cell:
    """A model and its estimators, addressed by the paths of a config.

    `estimators.NAME.penalty` is in an estimator, `estimators.*.penalty` in each one that has that
    parameter, and any other path in the model.

    >>> import jaxsemi as js
    >>> study = js.Study(js.PeriodicModel(), {"d5": js.Projection(5)}, {"noise.reversion": [2]})
    >>> cell = study.cells[0]
    >>> dict(cell.point), cell.get("estimators.d5.dimension")
    ({'noise.reversion': 2}, 5)
    """

    model: Model
    """With this cell's values."""
    estimators: Mapping[str, Estimator]
    """By name, with this cell's values."""
    point: Mapping[str, Any] = field(default_factory=dict)
    """Where it lies on the grid."""
    level: float = DEFAULT_LEVEL
    measure: str | None = None
    """The one whose mean is the risk, if it is not the model's loss."""
    controls: bool = True

    def loss_among(self, names: Collection[str]) -> str | None:
        """Which of an estimator's measures has the risk as its mean, if any."""
        return loss_among(names, self.measure or self.model.loss, self.measure is not None)

    def needs_python(self, estimator: str) -> bool:
        return is_python(self.model) or is_python(self.estimators[estimator])

    def __str__(self) -> str:
        return str(GridPoint(paths.describe(self.point)))

    def get(self, path: str) -> Any:
        """The value at a path; for a default that depends on the design, its value here."""
        values = [self._get(name, rest) for name, rest in self.owners(path)]
        if any(paths.describe(value) != paths.describe(values[0]) for value in values[1:]):
            raise InputError("the estimators have different values here; name each in place of *")
        return values[0]

    def declaration(self, path: str) -> Declaration:
        name, rest = self.owners(path)[0]
        return paths.declaration_at(self.model if name is None else self.estimators[name], rest)

    def replace(self, changes: Mapping[str, Any]) -> "Cell":
        """The cell with new values, which may be traced."""
        added = [found[1] for path in changes if (found := _NEW_ESTIMATOR.fullmatch(path))]
        grouped: dict[str | None, dict[str, Any]] = {}
        for path, value in changes.items():
            for name, rest in self.owners(path, added):
                grouped.setdefault(name, {})[rest] = (
                    value.value if isinstance(value, Named) else value
                )
        model = paths.replace(self.model, grouped.pop(None)) if None in grouped else self.model
        estimators = dict(self.estimators)
        for name, inner in grouped.items():
            with at_key(f"estimators.{name}"):
                whole = inner.pop("", estimators.get(str(name)))
                if whole is None:
                    whole, inner = inner, {}
                estimators[str(name)] = paths.replace(Estimator.build(whole), inner)
        return replace(self, model=model, estimators=estimators)

    def only(self, names: Sequence[str]) -> "Cell":
        """With just these estimators."""
        return replace(self, estimators={name: self.estimators[name] for name in names})

    def real_paths(self, given: Sequence[str]) -> list[str]:
        """The real scalars that some paths name; a vector or a table stands for all its entries."""
        found = []
        for path in given:
            with located(path):
                value = self.get(path)
                if isinstance(value, Mapping):
                    found += self.real_paths([f"{path}.{name}" for name in value])
                elif eqx.is_inexact_array(value) and self.declaration(path).differentiable:
                    found += [f"{path}[{i}]" for i in range(len(value))] if value.ndim else [path]
                else:
                    shown = "a table" if isinstance(value, Component) else repr(value)
                    raise InputError(
                        f"it cannot be differentiated: it is {shown}, not a real parameter; "
                        "give it a real value if it takes one, or compare its values in a grid"
                    )
        return list(dict.fromkeys(found))

    def check_estimators(self) -> None:
        """Refuse an estimator that could only fail."""
        for name, estimator in self.estimators.items():
            with jax.core.eval_context(), at_key(f"estimators.{name}"), blaming_user_code():
                self.model.check_estimator(estimator)
                if self.level != DEFAULT_LEVEL and getattr(estimator, "level", 0) == DEFAULT_LEVEL:
                    raise InputError(
                        f"its level is {DEFAULT_LEVEL}, and the study's is {self.level}; write the "
                        "argument as `level=None` to get the study's, or give it another name"
                    )

    def named_in_errors(self) -> AbstractContextManager[None]:
        return located(f"where {self}") if self.point else nullcontext()

    def places(self, path: str) -> list[tuple[str | None, ...]]:
        """What a path names, in a form that is the same however the path is spelled."""
        return [(name, *(paths.steps(rest) if rest else ())) for name, rest in self.owners(path)]

    def owners(self, path: str, added: Collection[str] = ()) -> list[tuple[str | None, str]]:
        """The estimators that a path is in (None for the model), each with the rest of it."""
        head, _, rest = path.partition(".")
        if head != "estimators":
            return [(None, path)]
        # A name may itself hold dots, so the longest that fits is meant.
        for name in sorted(self.estimators, key=len, reverse=True):
            if f"{rest}.".startswith(f"{name}."):
                return [(name, rest[len(name) + 1 :])]
        name, _, rest = rest.partition(".")
        if name == "*" and rest:
            key = paths.steps(rest)[0]
            declared = {name: declarations(type(item)) for name, item in self.estimators.items()}
            if owners := [name for name in declared if key in declared[name]]:
                return [(name, rest) for name in owners]
            raise unknown("key", key, sorted(set().union(*declared.values())))
        if name in added:
            return [(name, rest)]
        raise unknown("estimator", name, self.estimators)

    def _get(self, name: str | None, rest: str) -> Any:
        owner = self.model if name is None else self.estimators[name].resolved(self.model.design())
        if name is None and rest.isidentifier() and rest not in declarations(type(owner)):
            theirs = {key: declarations(type(item)) for key, item in self.estimators.items()}
            if any(rest in keys for keys in theirs.values()):
                raise paths.unknown_key(rest, {"estimators": theirs})
        return paths.get(owner, rest) if rest else owner


def grid_paths(grid: Grid) -> list[str]:
    return [path for axis in grid for path in axis_paths(axis)]


def expand(base: Cell, grid: Grid) -> list[Cell]:
    """A cell for every combination of the axes, the last axis varying fastest."""
    count = math.prod(map(len, grid.values()))
    if count > MOST_CELLS:
        raise InputError(f"grid: {count:,} cells is over the limit of {MOST_CELLS:,}")
    with located("grid"):
        _refuse_overlap(base, grid)
    cells = []
    for settings in itertools.product(*(_settings(axis, grid[axis]) for axis in grid)):
        point = {path: value for setting in settings for path, value in setting.items()}
        with located("grid"):
            cell = base.replace(point)
        cells.append(replace(cell, point=point))
    return cells


def first_point(grid: Grid) -> dict[str, Any]:
    """Each path's value in the first cell."""
    return {path: value for axis in grid for path, value in _settings(axis, grid[axis])[0].items()}


def grid_without(grid: Grid, path: str, cell: Cell) -> dict[str, Any]:
    """The grid with a path, and everything under it, taken off its axes."""
    kept = {}
    for axis, values in grid.items():
        names = axis_paths(axis)
        left = [i for i, name in enumerate(names) if not all(_within(name, path, cell))]
        if len(left) == len(names):
            kept[axis] = values
        elif left:
            rows = [[row[i] for i in left] if len(left) > 1 else row[left[0]] for row in values]
            distinct = [row for i, row in enumerate(rows) if row not in rows[:i]]
            kept[", ".join(names[i] for i in left)] = distinct
    for name in grid_paths(kept):
        if any(_within(path, name, cell)):
            raise InputError(
                f"{path}: the grid replaces all of {name}, so this would have no effect; "
                f"set {name} as a whole, or edit the grid"
            )
    return kept


def _within(inner: str, outer: str, cell: Cell) -> list[bool]:
    """For each place that one path names, whether it is at or under one that the other names."""
    return [
        any(place[: len(around)] == around for around in cell.places(outer))
        for place in cell.places(inner)
    ]


def _refuse_overlap(base: Cell, grid: Grid) -> None:
    """One of the two values would be shown in the results, and the other used."""
    taken: dict[Any, str] = {}
    for path in grid_paths(grid):
        for place in base.places(path):
            if place in taken:
                raise InputError(f"{path} is on more than one axis, once as {taken[place]}")
            taken[place] = path


def _settings(axis: str, values: Sequence[Any]) -> list[dict[str, Any]]:
    names = axis_paths(axis)
    rows = [[value] for value in values] if len(names) == 1 else list(values)
    with located(f"grid: {axis}"):
        if not rows:
            raise InputError("the list is empty")
        if not all(isinstance(row, list | tuple) and len(row) == len(names) for row in rows):
            raise InputError(f"each entry must be a list of {len(names)} values")
        described = paths.describe(values)
        for index, value in enumerate(described):
            if value in described[:index] and not callable(values[index]):
                raise InputError(f"{value!r} is listed twice")
    return [dict(zip(names, row, strict=True)) for row in rows]
