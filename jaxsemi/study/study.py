"""A study: a model, its estimators, a grid, and a number of replications."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import equinox as eqx
import numpy as np

from jaxsemi.core.compile_cache import mending_cache
from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.parameters import paths
from jaxsemi.core.parameters.component import (
    Component,
    declarations,
    parameter,
    refuse_fixed_argument,
)
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.protocols import Estimator, Model
from jaxsemi.core.user.supplied import DEFAULT_LEVEL
from jaxsemi.results.outline import Outline
from jaxsemi.results.presentation import Presentation
from jaxsemi.results.samples import Arm
from jaxsemi.study.cells import Cell, expand, grid_paths, grid_without
from jaxsemi.study.device.devices import find_devices
from jaxsemi.study.device.trial import NO_GRADIENT
from jaxsemi.study.grids import (
    as_axis,
    completed,
    first_values,
    null_cells,
    scenarios_in,
    with_names,
    written_out,
)
from jaxsemi.study.plan import Plan, Precision
from jaxsemi.study.replay import Replay, replay
from jaxsemi.study.result import Result
from jaxsemi.study.run.at_once import run_at_once
from jaxsemi.study.run.program import Program
from jaxsemi.study.run.runner import Progress, Runner, open_engine
from jaxsemi.study.run.schedule import seconds_in
from jaxsemi.study.settings import Solving, Tuning
from jaxsemi.study.shard import Shard

Kept = TypeVar("Kept")
SHARED_KEYS = {"level", "measure", "summaries", "null", "mcse", "watch", "controls", "solve"}
"""In a config, these are the model's keys if it has parameters of the same names."""


class Study(Component):
    """A simulation study: every estimator on the same data sets, in every cell of a grid.

    `run()` gives a `Result`, which has each measure with its Monte Carlo standard error.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0  # The data, and the true value.
    >>> study = js.Study(sample, {"median": js.median}, grid={"n": [10, 40]})
    >>> study
    Study('study', estimators=['median'], grid={'n': [10, 40]}, replications=1000, seed=0)
    >>> table = study.run().table(["bias", "rmse"])
    """

    model: Given[Model] = parameter(
        help="A model, or a function that draws one data set. In a config it is the model's kind, "
        "and its own keys stand beside this one."
    )
    estimators: Given[dict[str, Estimator]] = parameter(
        help="By name: estimators, or functions of the data. In a config, a table for each."
    )
    grid: Given[dict[str, tuple[Any | Component, ...]]] = parameter(
        {},
        help="A list of values for each path, and every combination is a cell; "
        "or a list of scenarios, each a table of values.",
    )
    replications: int = parameter(1000, "[1, 2e9]", "N, the number of data sets in each cell.")
    relative_mcse: float | None = parameter(
        None,
        "(0, 1)",
        "Stop each cell once what it watches has this relative standard error.",
        differentiable=False,
    )
    seed: int = parameter(0, "[0, 4294967295]", "Replication i uses fold_in(key(seed), i).")
    baseline: str | None = parameter(
        None, help="The estimator that the others are compared with, in pairs."
    )
    gradients: Given[tuple[str, ...]] = parameter(
        (), help="Paths of real parameters, for d_risk[path]."
    )
    worst_over: Given[tuple[str, ...]] = parameter(
        (), help="Grid paths over which worst_risk is the maximum."
    )
    precision: Precision = parameter(
        "auto",
        help="Of the work on the device: by default float64 with any code of your own, and "
        "float32 without. Summaries are always float64.",
    )
    batch_size: int | None = parameter(
        None, "[1, 65536]", "Replications run at once; by default sized for the device."
    )
    name: str = parameter("study", help="For titles and the default folder; a config's file name.")
    report: Given[Presentation] = parameter({}, help="What the tables and figures show.")
    tune: Given[Tuning] = parameter({}, help="What `jaxsemi tune` moves; `run` ignores it.")
    level: float = parameter(
        DEFAULT_LEVEL, "(0, 1)", "Of intervals; tests reject at 1 − level.", differentiable=False
    )
    measure: str | None = parameter(
        None,
        help="The measure that the study is about, whose mean is then the risk; "
        "by default the model's loss.",
    )
    summaries: Given[dict[str, Callable[..., Any]]] = parameter(
        {}, help="Figures of your own, by name: functions of one estimator's table of replications."
    )
    null: Given[dict[str, Any | Component]] = parameter(
        {}, help="The grid values at which the null hypothesis holds, for size_adjusted_power."
    )
    mcse: float | None = parameter(
        None,
        "(0, inf)",
        "Stop each cell once what it watches has this standard error.",
        differentiable=False,
    )
    watch: Given[tuple[str, ...]] = parameter(
        (), help="The figures that `mcse` and `relative_mcse` apply to; by default the risk."
    )
    controls: bool = parameter(
        True, help="Regress risks on the model's control variates, for smaller standard errors."
    )
    solve: Solving = parameter({}, help="What `jaxsemi solve` looks for; `run` ignores it.")
    _memo: dict[Any, Any] = eqx.field(
        static=True, init=False, repr=False, compare=False, default_factory=dict
    )

    def __post_init__(self) -> None:
        first, scenarios = first_values(self.grid), scenarios_in(self.grid)
        with at_key("model"):
            vars(self)["model"] = completed(Model, self.model, first, "")
        if isinstance(self.estimators, Mapping):
            vars(self)["estimators"] = dict(self.estimators)
            for name, given in self.estimators.items():
                prefixes = "estimators.*.", f"estimators.{name}."
                with at_key(f"estimators.{name}"):
                    self.estimators[name] = completed(Estimator, given, first, *prefixes)
        vars(self)["grid"] = {} if scenarios else with_names(self.grid)
        super().__post_init__()
        if scenarios:
            vars(self)["grid"] = with_names(as_axis(scenarios, Cell(self.model, self.estimators)))

    def __repr__(self) -> str:
        """The outline only: `config()` has every setting."""
        shown = {"estimators": list(self.estimators), "grid": paths.describe(self.grid)}
        shown |= {"replications": self.replications, "seed": self.seed}
        return f"Study({self.name!r}, {', '.join(f'{key}={x}' for key, x in shown.items())})"

    def __check_init__(self) -> None:
        if not self.estimators:
            raise InputError("estimators: a study needs at least one")
        if self.baseline is not None and self.baseline not in self.estimators:
            with at_key("baseline"):
                raise unknown("estimator", self.baseline, self.estimators)
        for path in self.worst_over:
            if path not in grid_paths(self.grid):
                with at_key("worst_over"):
                    raise unknown("grid path", path, grid_paths(self.grid))
        if self.report.x not in (None, *grid_paths(self.grid)):
            with at_key("report.x"):
                raise unknown("grid path", self.report.x, grid_paths(self.grid))
        for path in grid_paths(self.grid):
            if path in declarations(Study).keys() - declarations(type(self.model)):
                raise InputError(
                    f"grid: {path} is the same in every cell; run a study for each value"
                )
        for cell in self.cells:
            with located("gradients"):
                cell.real_paths(self.gradients)
        if self.gradients and self.plan().python_arms:
            raise InputError(f"gradients: {NO_GRADIENT}")
        if self.watch and not self.plan().stops_early:
            raise InputError("watch: give the precision to stop at, as mcse or relative_mcse")
        with at_key("report.published"):
            for name, figures in self.report.published.items():
                if name not in self.estimators:
                    raise unknown("estimator", name, self.estimators)
                if any(np.size(given) != len(self.cells) for given in figures.values()):
                    raise InputError(f"{name}: give each measure one figure for each cell")
        with at_key("null"):
            null_cells(self.cells, self.null)

    @property
    def cells(self) -> list[Cell]:
        base = Cell(self.model, self.estimators, {}, self.level, self.measure, self.controls)
        return self._once("cells", lambda: expand(base, self.grid))

    def arms(self) -> list[Arm]:
        """Every pair of a cell and an estimator, in the order of the summary."""
        return self.plan().arms()

    def plan(self) -> Plan:
        """What there is to compute."""
        if "plan" not in self._memo:
            numbers = self.replications, self.seed, self.precision, self.gradients, self.batch_size
            stopping = self.relative_mcse, self.mcse, self.watch
            figures = self.summaries, null_cells(self.cells, self.null)
            self._memo["plan"] = Plan(tuple(self.cells), *numbers, *stopping, *figures)
        return self._memo["plan"]

    def outline(self) -> Outline:
        """The design as plain data, as a result and its folder hold it."""
        if "outline" not in self._memo:
            points, model = [paths.describe(cell.point) for cell in self.cells], self.model
            scoring = self.measure or model.loss, model.unaveraged, self.level
            self._memo["outline"] = Outline(self.config(), points, *scoring)
        return self._memo["outline"]

    def set(self, changes: Mapping[str, Any]) -> "Study":
        """A copy with new values at a config's paths, each of which leaves the grid."""
        in_study: dict[str, Any] = {}
        in_cell: dict[str, Any] = {}
        grid, model_keys = self.grid, declarations(type(self.model))
        study_keys = keys_beside(model_keys)
        for path, value in changes.items():
            head, _, rest = path.partition(".")
            if head == "grid" and rest:
                grid = grid | {rest.strip("\"'"): value}
            elif head == "model" and (rest or isinstance(value, str)):
                in_cell[rest or "kind"] = value
            elif head in study_keys and not (head == "estimators" and rest):
                in_study[path] = value
            elif head == "estimators" or head in model_keys or "model" in changes:
                in_cell[path] = value
            else:
                refuse_fixed_argument(type(self.model), head)
                parts = {name: getattr(self.model, name) for name in model_keys}
                raise paths.unknown_key(head, dict.fromkeys(study_keys) | parts)
        cell = Cell(self.model, self.estimators).replace(in_cell)
        for path in in_cell:
            grid = grid_without(grid, path, cell)
        updated = {"model": cell.model, "estimators": cell.estimators, "grid": grid}
        updated["worst_over"] = [path for path in self.worst_over if path in grid_paths(grid)]
        if (
            in_cell
            or grid is not self.grid
            or in_study.keys() & {"model", "estimators", "grid", "level"}
        ):
            updated["report.published"] = {}  # They are of another design.
        updated["null"] = self.null if set(self.null) <= set(grid_paths(grid)) else {}
        if self.report.x not in (None, *grid_paths(grid)):
            updated["report.x"] = None
        return paths.replace(self, updated | in_study)

    def config(self) -> dict[str, Any]:
        """The config that gives this study, with every default written out."""
        config = paths.describe(self)
        config["grid"] = {axis: written_out(values) for axis, values in self.grid.items()}
        for key in config["model"].keys() & config.keys():
            default = paths.describe(declarations(Study)[key].default)
            if key not in SHARED_KEYS or config[key] != default:
                return config
        model = config.pop("model")
        return {"model": model.pop("kind"), **model, **config} | model

    def program(self, device: str | None = None) -> Program:
        """The whole study compiled for a kind of device.

        It is kept for the next call, unless it has a user's code, which may change at any time.
        """
        if self.plan().has_user_code:
            return Program(self.plan(), find_devices(device))
        return self._once(("program", device), lambda: Program(self.plan(), find_devices(device)))

    def run(
        self,
        device: str | None = None,
        *,
        out: str | Path | None = None,
        shard: str | tuple[int, int] = (0, 1),
        scheduler: Any = None,
        time_limit: float | str | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Run every replication.

        Args:
            device: "cpu" or "gpu"; by default the GPUs, if there are any.
            out: a folder to store them in as they finish. What it holds is not computed again.
            shard: `(I, K)` computes only the I-th of K shares, counted from 0.
            scheduler: the address of a Dask scheduler, or a client, whose workers do the work.
            time_limit: seconds, or text such as "10min", after which no more work is started.
                Work that is stuck is given up within 30 seconds of it.
            progress: called with the rows computed so far, and the rows planned.
        """
        plan, outline = self.plan(), self.outline()
        has_options = any(option is not None for option in (out, scheduler, time_limit, progress))
        with mending_cache():
            if shard == (0, 1) and not (has_options or plan.python_arms):
                found = run_at_once(plan, outline, lambda: self.program(device))
            else:
                share, limit = Shard.parse(shard), seconds_in(time_limit)
                with open_engine(plan, device, scheduler) as engine:
                    runner = Runner(plan, outline, engine, share, limit, progress)
                    found = (
                        runner.in_memory() if out is None else runner.into(Path(out).expanduser())
                    )
        return Result(outline, found.samples, found.sum_up, found.run, found.folder, self)

    def replay(
        self,
        replication: int,
        cell: int | Mapping[str, Any] = 0,
        estimator: str | None = None,
        *,
        jit: bool = True,
    ) -> Replay:
        """One replication again, with its data and estimates.

        Args:
            cell: its number, or its values on the grid.
            estimator: by default all.
            jit: without it, `print` and a debugger see numbers inside a model or an estimator,
                and an exception in plain Python code is raised.

        >>> import jaxsemi as js
        >>> study = js.Study(js.PeriodicModel(), {"d5": js.Projection(5)})
        >>> study.replay(17).data.coefficients.shape
        (100,)
        """
        return replay(self.plan(), replication, cell, estimator, jit)

    def _once(self, key: object, make: Callable[[], Kept]) -> Kept:
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]


def keys_beside(model_keys: Collection[str]) -> list[str]:
    """The keys of a config that are the study's, beside a model that has these."""
    return [key for key in declarations(Study) if not (key in SHARED_KEYS and key in model_keys)]
