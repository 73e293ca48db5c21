"""The figures that one table or plot shows, each placed by its values of the factors.

The *factors* are the grid's paths, the estimand, the estimator and the measure. A *level* is a
factor's value, as text.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.core.parameters.paths import dotted
from jaxsemi.core.performance import unknown_measure
from jaxsemi.report.labels import grid_labels, label, printable
from jaxsemi.report.measures import NAMES, entry, is_number, stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.outline import Outline
from jaxsemi.results.presentation import Plot, TableLayout
from jaxsemi.results.samples import measure_names
from jaxsemi.results.summary import Row

ESTIMAND, ESTIMATOR, MEASURE = BUILT_IN = ("estimand", "estimator", "measure")
TOTAL, WORST = "all", "worst"
"""The estimand of a measure with no brackets, and the level of a path that `worst_risk` spans."""


class Item(NamedTuple):
    """A row of the summary, with its level of each factor."""

    levels: dict[str, str]
    row: Row

    def at(self, factors: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.levels[factor] for factor in factors)


@dataclass(frozen=True)
class Excerpt:
    """Some of a result's figures, with each factor's levels in order, and the labels to use."""

    result: Findings
    items: list[Item]
    levels: dict[str, list[str]]
    labels: Mapping[str, str]

    @classmethod
    def of(
        cls,
        result: Findings,
        layout: TableLayout | Plot,
        measures: Sequence[str],
        names: Mapping[str, str],
        rows: Sequence[Row] | None = None,
    ) -> "Excerpt":
        """The measures that pass the layout's `where`.

        Args:
            names: the labels to use where the layout has none.
            rows: those to choose from; by default the summary.
        """
        outline = result.outline
        where = dotted(layout.where, lambda path, _: path in outline.cells[0].point)
        placed = (*layout.x, layout.colour, *layout.panels) if isinstance(layout, Plot) else ()
        placed += (*layout.rows, *layout.columns) if isinstance(layout, TableLayout) else ()
        by_entry = ESTIMAND in (*placed, *where)
        chosen = _named(result.rows if rows is None else rows, measures, by_entry)
        items, levels = _with_levels(result.outline, chosen, measures)
        _check_placed([factor for factor in placed if factor is not None], levels)
        _check_labels(layout.labels, levels, result)
        for factor, wanted in where.items():
            with at_key("where"):
                _check_placed([factor], levels)
                levels[factor] = _kept(result, factor, wanted, levels[factor])
            kept = set(levels[factor])
            items = [item for item in items if item.levels[factor] in kept]
        if not items:
            raise InputError(f"where: no figure of {', '.join(measures)} has all of these values")
        present = {factor: {item.levels[factor] for item in items} for factor in levels}
        levels = {key: [x for x in values if x in present[key]] for key, values in levels.items()}
        return cls(result, items, levels, {**names, **layout.labels})

    @property
    def varying(self) -> list[str]:
        return [factor for factor, levels in self.levels.items() if len(levels) > 1]

    def groups(
        self, factors: Sequence[str], items: Iterable[Item] | None = None
    ) -> dict[tuple[str, ...], list[Item]]:
        """The items by their levels of these factors, in order, the last changing fastest."""
        groups: dict[tuple[str, ...], list[Item]] = {}
        for item in self.items if items is None else items:
            groups.setdefault(item.at(factors), []).append(item)
        ranks = [{level: n for n, level in enumerate(self.levels[factor])} for factor in factors]
        order = sorted(groups, key=lambda key: list(map(dict.__getitem__, ranks, key)))
        return {key: groups[key] for key in order}

    def name(self, factor: str) -> str:
        return printable(self.labels.get(factor, factor))

    def text(self, factor: str, level: str) -> str:
        """A level, for a place where its factor is named or needs no name."""
        return printable(self.labels.get(f"{factor}={level}", self.labels.get(level, level)))

    def setting(self, factor: str, level: str) -> str:
        """A level that stands alone, such as `n = 10`."""
        is_named = factor in (ESTIMATOR, MEASURE) or f"{factor}={level}" in self.labels
        is_named |= factor == ESTIMAND and not level[0].isdigit()
        return f"{'' if is_named else f'{self.name(factor)} = '}{self.text(factor, level)}"

    def sample(self, row: Row, most: int | None = None) -> np.ndarray:
        """A stored column over the first replications, with NaN for those that failed."""
        columns = self.result.samples[row.cell, row.estimator]
        return np.where(columns["failed"][:most], np.nan, columns[row.measure][:most].astype(float))


def _with_levels(
    outline: Outline, rows: Sequence[Row], measures: Sequence[str]
) -> tuple[list[Item], dict[str, list[str]]]:
    """Each row with its level of every factor, and each factor's levels in order."""
    grid = {factor_of(path): column for path, column in grid_labels(outline).items()}
    worst = dict.fromkeys(map(factor_of, outline.worst_over), WORST)
    items = []
    for row in rows:
        place = {path: column[row.cell] for path, column in grid.items()}
        place |= worst if row.measure == "worst_risk" else {}
        place |= {ESTIMAND: entry(row.measure) or TOTAL, ESTIMATOR: row.estimator}
        items.append(Item(place | {MEASURE: stem(row.measure)}, row))
    levels = {path: [*column, WORST] if path in worst else column for path, column in grid.items()}
    levels[ESTIMAND] = [item.levels[ESTIMAND] for item in items]
    levels |= {ESTIMATOR: list(outline.estimators), MEASURE: list(map(stem, measures))}
    return items, {factor: list(dict.fromkeys(values)) for factor, values in levels.items()}


def stored_columns(result: Findings) -> list[Row]:
    """A row with no figure for each column of each arm's replications."""
    arms = [arm for arm in result.outline.arms() if arm in result.samples]
    return [
        Row(*arm, name, math.nan, math.nan, len(result.samples[arm]["failed"]))
        for arm in arms
        for name in measure_names(result.samples[arm])
    ]


def factor_of(path: str) -> str:
    """A grid path's name as a factor."""
    return f"grid.{path}" if path in BUILT_IN else path


def _named(rows: Sequence[Row], measures: Sequence[str], by_entry: bool) -> list[Row]:
    """`mse` means the sum over the estimand's entries, unless the entries are wanted.

    They are if it is written `mse[*]`, or stands beside a measure that has only entries.
    """
    known = dict.fromkeys(row.measure for row in rows)
    families: dict[str, list[str]] = {}
    for name in filter(entry, known):
        families.setdefault(stem(name), []).append(name)
    by_entry |= any(name not in known for name in measures)
    wanted: dict[str, list[Row]] = {}
    for name in measures:
        family = families.get(name.removesuffix("[*]")) if by_entry else None
        if not family and name not in known:
            names = known if entry(name) else dict.fromkeys(map(stem, known))
            raise unknown_measure("measure", name, names)
        wanted |= {member: [] for member in family or [name]}
    for row in rows:
        if row.measure in wanted:
            wanted[row.measure].append(row)
    return [row for found in wanted.values() for row in found]


def _kept(result: Findings, factor: str, wanted: Any, levels: list[str]) -> list[str]:
    """The levels that a user means, who may write a value as the config or as a table has it."""
    meant = {level: level for level in levels}
    if factor in result.outline.cells[0].point and factor not in BUILT_IN:
        cells = zip(result.outline.cells, grid_labels(result.outline)[factor], strict=True)
        meant = {label(cell.point[factor]): level for cell, level in cells} | meant
    wanted = wanted.tolist() if hasattr(wanted, "tolist") else wanted
    is_several = isinstance(wanted, list | tuple | range) and label(wanted) not in meant
    names = [x if isinstance(x, str) else label(x) for x in (wanted if is_several else [wanted])]
    names = [label(float(x)) if x not in meant and is_number(x) else x for x in names]
    for name in names:
        if name not in meant:
            raise InputError(f"{factor} is never {name}; choose from {', '.join(levels[:40])}")
    return list(dict.fromkeys(meant[name] for name in names))


def _check_placed(factors: list[str], levels: Mapping[str, list[str]]) -> None:
    for factor in factors:
        if factor not in levels:
            raise unknown("factor", factor, levels)
        if factors.count(factor) > 1:
            raise InputError(f"the factor {factor!r} is placed twice")


def _check_labels(labels: Iterable[str], levels: Mapping[str, list[str]], result: Findings) -> None:
    if labels:
        pairs = [(factor, level) for factor in levels for level in levels[factor]]
        known = {*levels, *NAMES, *(stem(row.measure) for row in result.rows)}
        known |= {text for factor, level in pairs for text in (level, f"{factor}={level}")}
        for name in labels:
            if name not in known:
                with at_key("labels"):
                    raise unknown("name", name, sorted(known - set(NAMES)))
