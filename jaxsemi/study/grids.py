"""The ways to write a grid: as axes, or as a list or a table of scenarios."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError, located, unknown
from jaxsemi.core.parameters.component import REQUIRED, declarations
from jaxsemi.core.parameters.paths import describe
from jaxsemi.core.parameters.registry import find_kind, function_member
from jaxsemi.results.outline import GridPoint, axis_paths
from jaxsemi.study.cells import Cell, Named, first_point


def with_names(grid: Any) -> Any:
    """The grid with a `Named` for each value in a dict of them, or in a table `{name, value}`."""
    if not isinstance(grid, Mapping):
        return grid
    axes = dict(grid)
    for axis, values in grid.items():
        if isinstance(values, Mapping):
            if len(axis_paths(axis)) > 1:
                raise InputError(f"grid: {axis}: only the values of a single path can have names")
            axes[axis] = [{"name": name, "value": value} for name, value in values.items()]
    return {axis: _read_names(values) for axis, values in axes.items()}


def _read_names(given: Any) -> Any:
    if isinstance(given, Mapping) and given.keys() == {"name", "value"}:
        named = Named(given["name"])
        named.value = given["value"]
        return named
    return type(given)(map(_read_names, given)) if type(given) in (list, tuple) else given


def written_out(values: Any) -> Any:
    """An axis as a config gives it, from which `with_names` makes it again."""
    if isinstance(values, Named):
        return {"name": str(values), "value": describe(values.value)}
    return list(map(written_out, values)) if isinstance(values, list | tuple) else describe(values)


def scenarios_in(grid: Any) -> list[Mapping[str, Any]] | None:
    """The rows of a list or a DataFrame; None for a grid of axes."""
    rows = grid.to_dict("records") if hasattr(grid, "columns") else grid
    if not isinstance(rows, list | tuple):
        return None
    if not (rows and all(isinstance(row, Mapping) for row in rows)):
        raise InputError('grid: write scenarios as tables, such as [{"n": 10}, {"n": 40}]')
    return list(rows)


def as_axis(scenarios: list[Mapping[str, Any]], base: Cell) -> dict[str, Any]:
    """Scenarios as one axis of paths that move together. What one leaves out keeps its value."""
    paths = list(dict.fromkeys(path for row in scenarios for path in row))
    with located("grid"):
        rows = [[row[p] if p in row else base.get(p) for p in paths] for row in scenarios]
    rows = [[x.item() if isinstance(x, np.generic) else x for x in row] for row in rows]
    return {", ".join(paths): rows if len(paths) > 1 else [row[0] for row in rows]} if paths else {}


def first_values(grid: Any) -> Mapping[str, Any]:
    """Each path's value in the first cell, as far as a grid that is not yet checked shows it."""
    if scenarios := scenarios_in(grid):
        first = {path: _read_names(value) for path, value in scenarios[0].items()}
    else:
        axes = with_names(grid).items() if isinstance(grid, Mapping) else ()
        lists = {axis: list(row) for axis, row in axes if hasattr(row, "__len__")}
        first = first_point({axis: row for axis, row in lists.items() if isinstance(axis, str)})
    return {path: x.value if isinstance(x, Named) else x for path, x in first.items()}


def completed(family: Any, given: Any, values: Mapping[str, Any], *prefixes: str) -> Any:
    """A function or a config's table, with these values for required parameters that it lacks.

    Args:
        prefixes: what stands before a parameter's name in the paths of `values`.
    """
    if isinstance(given, family | type):
        return given
    if isinstance(given, str | Mapping):
        present = {"kind": given} if isinstance(given, str) else dict(given)
        kind = find_kind(family, present.get("kind"))
    elif callable(given) and not getattr(given, "args", ()):
        function, present = (given.func, given.keywords) if type(given) is partial else (given, {})
        member = function_member(family)
        if not member.finds_parameters(function):
            return given
        kind = member.class_for(function)
    else:
        return given
    required = [name for name, known in declarations(kind).items() if known.default is REQUIRED]
    lacking = [(name, prefix + name) for name in required for prefix in prefixes]
    found = {name: values[path] for name, path in lacking if path in values and name not in present}
    if not found:
        return given
    return partial(given, **found) if callable(given) else present | found


def as_on_the_grid(cells: Sequence[Cell], wanted: Mapping[str, Any]) -> dict[str, Any]:
    """Values of some grid paths as results show them: by name, where the grid gives one."""
    found = describe(wanted)
    for path, value in found.items():
        if path not in cells[0].point:
            raise unknown("grid path", path, cells[0].point)
        named = {str(x): x.value for cell in cells if isinstance(x := cell.point[path], Named)}
        if value not in list(named):
            found[path] = next((name for name in named if describe(named[name]) == value), value)
    return found


def null_cells(cells: Sequence[Cell], null: Mapping[str, Any]) -> dict[int, int]:
    """For each cell, the one that differs from it only in having the values of `null`."""
    if not null:
        return {}
    points, wanted = [describe(cell.point) for cell in cells], as_on_the_grid(cells, null)
    nulls = [(index, point) for index, point in enumerate(points) if point | wanted == point]
    found = {}
    for cell, point in enumerate(points):
        found[cell] = next((index for index, other in nulls if other == point | wanted), -1)
        if found[cell] < 0:
            raise InputError(f"the grid has {cells[cell]}, but not {GridPoint(point | wanted)}")
    return found
