"""What tuning gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxsemi.core.parameters.paths import describe, replace
from jaxsemi.core.parameters.trees import in_short, is_tree
from jaxsemi.core.protocols import Statistic
from jaxsemi.report.labels import label, printable
from jaxsemi.report.tables import FigureTable
from jaxsemi.report.terminal import table_text
from jaxsemi.results.outline import GridPoint
from jaxsemi.study.result import Result
from jaxsemi.study.study import Study
from jaxsemi.study.tuning.limits import Limit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Visit(NamedTuple):
    """One evaluation of the objective; in training, its mean over a fiftieth of the steps."""

    round: int
    """From 0. An adversary's new values begin a new round."""
    objective: float
    values: dict[str, float]


class Found(NamedTuple):
    """What a search or a training ends with."""

    values: dict[str, Any]
    first_answer: dict[str, float]
    """The adversary's values against the start."""
    last_answer: dict[str, float]
    limits: list[tuple[Limit, Statistic]]
    visits: list[Visit]
    notes: list[str]


@dataclass(frozen=True, repr=False)
class Tuned:
    """The tuned values, and what they gain on replications that the search never saw.

    `tune` makes one.

    >>> import jaxsemi as js
    >>> def observation(key, theta=1.0):
    ...     return theta + js.normal(key), theta
    >>> def shrunk(x, factor=1.0):
    ...     return factor * x
    >>> study = js.Study(observation, {"shrunk": shrunk}, replications=20_000)
    >>> tuned = js.tune(study, ["estimators.shrunk.factor"])
    >>> round(tuned.values["estimators.shrunk.factor"], 1), round(tuned.gain.value, 1)
    (0.5, 0.5)
    """

    original: Study
    """The study before tuning."""
    study: Study
    """With the tuned values, and the least favourable ones, ready to run."""
    estimator: str
    """The name of the one that was tuned."""
    measure: str
    """The name of what was made small, or large."""
    start: dict[str, Any]
    """The values before tuning, by path."""
    values: dict[str, Any]
    """By path: a number, or a trained pytree."""
    least_favourable: dict[str, float]
    """The adversary's values against the tuned estimator."""
    before: Statistic
    """The measure at the start, on fresh replications."""
    after: Statistic
    """The measure with the tuned values, on the same ones."""
    gain: Statistic
    """How much better `after` is than `before`, with the paired difference's standard error."""
    gain_over_baseline: Statistic | None
    """The same against the study's `baseline`, in the cells of the tuned study."""
    worst_cell: int | None
    """Of `study.cells`, after tuning, if the objective is the worst risk."""
    constraints: dict[str, Statistic]
    """Each constrained measure, on the fresh replications."""
    held_out: Result | None
    """The run on the `held_out` grid, if there is one."""
    notes: list[str]
    """What to know before trusting the values."""
    visits: list[Visit]

    @cached_property
    def trace(self) -> "pd.DataFrame":
        """The path taken: `step, round, objective`, then each parameter."""
        import pandas as pd

        return pd.DataFrame(self.trace_columns())

    def trace_columns(self) -> dict[str, list[Any]]:
        """The same as `trace`, without pandas."""
        return _as_columns(
            [
                {"step": step, "round": visit.round, "objective": visit.objective} | visit.values
                for step, visit in enumerate(self.visits)
            ]
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row: the tuned values, then the measure on fresh replications and its `mcse`."""
        return TunedCells(self.original, [], [self]).table

    def plot(self) -> "Figure":
        """The objective at each step, and the path of each parameter."""
        from jaxsemi.study.tuning.figures import plot_search

        return plot_search(self)

    def __repr__(self) -> str:
        found = self.values | self.least_favourable
        parts = [f"{path}={shown(value)}" for path, value in found.items()]
        if self.constraints:
            parts.append(f"{self.measure} {self.after.value:.4g} ± {self.after.mcse:.2g}")
        elif self.values:
            parts.append(f"gain {self.gain.value:.3g} ± {self.gain.mcse:.2g}")
        limits = [f"{text}: {x.value:.4g} ± {x.mcse:.2g}" for text, x in self.constraints.items()]
        return "\n".join([f"Tuned({', '.join(parts)})", *limits, *self.notes])


@dataclass(frozen=True, repr=False)
class TunedCells:
    """What `tune` gives with `per_cell`: tuned values as functions of the grid.

    >>> import jaxsemi as js
    >>> def observation(key, theta=1.0):
    ...     return theta + js.normal(key), theta
    >>> def shrunk(x, factor=1.0):
    ...     return factor * x
    >>> study = js.Study(observation, {"shrunk": shrunk}, {"theta": [1.0, 2.0]}, 20_000)
    >>> tuned = js.tune(study, ["estimators.shrunk.factor"], per_cell=True)
    >>> tuned.table["estimators.shrunk.factor"].round(1).tolist()
    [0.5, 0.8]
    """

    original: Study
    """The study before tuning."""
    paths: list[str]
    """Those of the grid along which the values may differ."""
    cells: list[Tuned]
    """The search for each."""

    @property
    def values(self) -> dict[str, list[Any]]:
        """By path, a list in the order of `table`."""
        return {path: [each.values[path] for each in self.cells] for path in self.cells[0].values}

    @property
    def notes(self) -> list[str]:
        pairs = zip(self._points(), self.cells, strict=True)
        return [f"Where {GridPoint(point)}: {note}" for point, each in pairs for note in each.notes]

    @cached_property
    def study(self) -> Study:
        """With each cell's tuned values in its scenario, ready to run."""
        chosen = [(each, each.values | each.least_favourable) for each in self.cells]
        grid = [{**cell.point, **values} for each, values in chosen for cell in each.study.cells]
        over, null = self.original.worst_over, self.original.null
        changes = {"grid": grid, "tune": {}, "worst_over": [*over, *chosen[0][1]] if over else []}
        # A null cell with other tuned values gives no critical value for this one.
        return replace(self.original, {"null": {} if null.keys() & self.paths else null}).set(
            changes
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The grid paths, the tuned paths, then the measure on fresh replications and `mcse`."""
        import pandas as pd

        return pd.DataFrame(self.columns())

    def columns(self) -> dict[str, list[Any]]:
        """The same as `table`, without pandas."""
        rows = [
            point
            | {path: in_short(x) if is_tree(x) else x for path, x in each.values.items()}
            | each.least_favourable
            | {each.measure: each.after.value, "mcse": each.after.mcse}
            for point, each in zip(self._points(), self.cells, strict=True)
        ]
        return _as_columns(rows)

    def plot(self) -> "Figure":
        """Each tuned value, and the measure, against the grid."""
        from jaxsemi.study.tuning.figures import plot_against_grid

        return plot_against_grid(self.columns(), self.paths)

    def __repr__(self) -> str:
        columns = {printable(name): list(map(shown, x)) for name, x in self.columns().items()}
        rows = list(zip(*columns.values(), strict=True))
        return table_text(FigureTable("", list(columns), rows, len(self.paths), notes=self.notes))

    def _points(self) -> list[dict[str, Any]]:
        firsts = (each.study.cells[0].point for each in self.cells)
        return [describe({path: point[path] for path in self.paths}) for point in firsts]


def _as_columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in rows[0]}


def shown(value: Any) -> str:
    """A tuned value, in a few characters."""
    if is_tree(value):
        return in_short(value).partition(", ")[0]
    return f"{value:.4g}" if isinstance(value, float) else printable(label(value))
