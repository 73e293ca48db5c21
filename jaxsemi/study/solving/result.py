"""What solving gives back."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxsemi.report.labels import cell_label, grid_labels, printable
from jaxsemi.report.tables import FigureTable
from jaxsemi.report.terminal import table_text
from jaxsemi.study.solving.search import Point
from jaxsemi.study.study import Study

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Solution(NamedTuple):
    """One estimator's answer in one cell. It is NaN if the target is out of reach."""

    cell: int
    estimator: str
    measure: str
    value: float
    lower: float
    upper: float
    note: str
    points: dict[float, Point]
    """The measure at each value that was tried."""


@dataclass(frozen=True, repr=False)
class Solved:
    """The values at which a measure reaches its target, with 95% intervals.

    >>> import jaxsemi as js
    >>> def observation(key, sd=1.0):
    ...     return sd * js.normal(key), 0.0
    >>> study = js.Study(observation, {"x": lambda x: x})
    >>> solved = js.solve(study, "sd", measure="mse", target=4, bounds=(1, 5))
    >>> round(solved.values["sd"], 1)
    2.0
    """

    study: Study
    """The one that was searched."""
    solutions: list[Solution]

    @property
    def path(self) -> str:
        return str(self.study.solve.parameter)

    @property
    def values(self) -> dict[str, Any]:
        """By path: the answer, or with several cells or estimators, a list in `table`'s order."""
        return self._by_path([solution.value for solution in self.solutions])

    @property
    def intervals(self) -> dict[str, Any]:
        """As `values`, with a pair `(lower, upper)` for each."""
        return self._by_path([(solution.lower, solution.upper) for solution in self.solutions])

    @property
    def notes(self) -> list[str]:
        """Where the target is out of reach, the interval is too wide, or replications failed."""
        return [
            printable(f"{self.title(each)}: {each.note}.") for each in self.solutions if each.note
        ]

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The grid paths, `estimator`, the parameter, then `lower, upper, replications, note`."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, list[Any]]:
        """The same as `table`, without pandas."""
        fields = {"estimator": "estimator", self.path: "value", "lower": "lower", "upper": "upper"}
        grid = self.study.outline().grid_columns([*fields, "replications", "note"])
        found = {
            path: [values[each.cell] for each in self.solutions] for path, values in grid.items()
        }
        found |= {name: [getattr(each, fields[name]) for each in self.solutions] for name in fields}
        spent = [sum(x.replications for x in each.points.values()) for each in self.solutions]
        return found | {"replications": spent, "note": [each.note for each in self.solutions]}

    def title(self, solution: Solution) -> str:
        """Its estimator, and its place on the grid."""
        where = cell_label(grid_labels(self.study.outline()), solution.cell)
        return f"{solution.estimator}, {where}" if where else solution.estimator

    def plot(self) -> "Figure":
        """A panel for each search: the points tried, the target, and the answer's interval."""
        from jaxsemi.study.solving.figure import plot_searches

        searches = {self.title(solution): solution for solution in self.solutions}
        return plot_searches(searches, self.path, float(self.study.solve.target or 0))

    def __repr__(self) -> str:
        labels, rows = grid_labels(self.study.outline()), list[Any]()
        for each, spent in zip(self.solutions, self.columns()["replications"], strict=True):
            answer = [f"{each.value:.6g}" if each.value % 1 == 0 else f"{each.value:.4g}"]
            answer.append(f"{each.lower:.4g} to {each.upper:.4g}")
            answer = ["none", ""] if math.isnan(each.value) else answer
            where = [column[each.cell] for column in labels.values()]
            rows.append([*where, printable(each.estimator), *answer, f"{spent:,}"])
        headers = [*labels, "estimator", self.path, "95% interval", "replications"]
        title = f"Where {self.solutions[0].measure} reaches {self.study.solve.target:g}"
        table = FigureTable(
            printable(title),
            list(map(printable, headers)),
            rows,
            len(headers) - 1,
            notes=self.notes,
        )
        return table_text(table)

    def _by_path(self, each: list[Any]) -> dict[str, Any]:
        return {self.path: each[0] if len(each) == 1 else each}
