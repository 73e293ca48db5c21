"""`tune`: from a study to the values that make a measure best."""

from collections.abc import Callable
from typing import Any

import optax

from jaxsemi.core.errors import at_key, located, unknown
from jaxsemi.core.parameters import paths
from jaxsemi.core.parameters.trees import is_tree
from jaxsemi.results.outline import GridPoint
from jaxsemi.study.cells import grid_paths
from jaxsemi.study.study import Study
from jaxsemi.study.tuning import notes
from jaxsemi.study.tuning.learning import learn
from jaxsemi.study.tuning.problem import Problem
from jaxsemi.study.tuning.result import Tuned, TunedCells, Visit
from jaxsemi.study.tuning.search import search
from jaxsemi.study.tuning.surface import Losses, Surface


def tune(
    study: Study,
    parameters: list[str] | None = None,
    *,
    optimizer: optax.GradientTransformation | None = None,
    device: str | None = None,
    progress: Callable[[Visit], object] = lambda visit: None,
    **settings: Any,
) -> Any:
    """Optimise a measure by its gradient, and find the gain on replications that it never saw.

    Numbers are tuned on the study's replications. A pytree, such as a network, is trained on new
    ones at every step.

    Args:
        study: its values are the start, and the search uses its replications.
        parameters: the paths to tune; by default those of the study's `[tune]` table.
        optimizer: any optax optimiser. The default needs no learning rate.
        device: "cpu" or "gpu"; by default a GPU, if there is one.
        progress: called after each step, or in training, after each fiftieth of them.
        settings: the other keys of `[tune]`, such as `objective="worst"`, `per_cell=True`, or
            `measure="interval_width", constraints=["coverage >= 0.95"]`.

    Returns:
        A `Tuned`, or with `per_cell`, a `TunedCells`.

    >>> import jaxsemi as js
    >>> study = js.Study(js.PeriodicModel(), {"d20": js.Projection(20, shrinkage=0.02)})
    >>> tuned = js.tune(study, ["estimators.d20.shrinkage"])
    >>> round(tuned.values["estimators.d20.shrinkage"], 2), round(tuned.gain.value, 2)
    (0.18, 0.03)
    """
    settings |= {} if parameters is None else {"parameters": parameters}
    study = paths.replace(study, {f"tune.{key}": value for key, value in settings.items()})
    if not study.tune.per_cell:
        return _tune(study, optimizer, device, progress)
    apart = grid_paths(study.grid) if study.tune.per_cell is True else list(study.tune.per_cell)
    for path in set(apart).difference(grid_paths(study.grid)):
        with at_key("tune.per_cell"):
            raise unknown("grid path", path, grid_paths(study.grid))
    groups: dict[str, list[Any]] = {}
    for cell in study.cells:
        where = GridPoint({path: paths.describe(cell.point[path]) for path in apart})
        groups.setdefault(str(where), []).append(cell.point)
    found, alone = [], paths.replace(study, {"null": {}})
    for place, points in groups.items():
        with located(f"where {place}"):
            found.append(_tune(alone.set({"grid": points}), optimizer, device, progress))
    return TunedCells(study, apart, found)


def _tune(study: Study, optimizer: Any, device: str | None, progress: Any) -> Tuned:
    problem = Problem.of(study)
    if study.tune.held_out:
        _held_out(study)  # A mistake in it is found before the work is done.
    moved = problem.tuner.paths + problem.opponent.paths
    surface = Surface(problem.plan, problem.estimator, moved, device)
    problem = problem.aimed_at(surface.measure)
    found = (learn if problem.trees else search)(problem, surface, optimizer, progress)

    def fresh(changes: dict[str, Any], name: str = problem.estimator) -> list[Losses]:
        cells = [
            problem.plan.cells[index].replace(changes).only([name]) for index in problem.counted
        ]
        return surface.losses(cells, surface.following)

    # With no values, each cell keeps its own: a default may differ from cell to cell.
    chosen, objective = found.values | found.last_answer, problem.objective
    before, after = fresh(found.first_answer), fresh(chosen)
    old, new, gain = objective.compare(before, after)
    tuned, over_baseline = study.set(chosen), None
    if study.baseline not in (None, problem.estimator):
        over_baseline = objective.compare(fresh(chosen, str(study.baseline)), after)[2]
    start = {path: study.cells[0].get(path) for path in chosen}
    caveats = (reason for cell in tuned.cells for reason in cell.model.caveats(study.replications))
    is_worst = study.tune.objective == "worst"
    return Tuned(
        original=study,
        study=tuned,
        estimator=problem.estimator,
        measure=surface.measure,
        start={path: value if is_tree(value) else float(value) for path, value in start.items()},
        values=found.values,
        least_favourable=found.last_answer,
        before=old,
        after=new,
        gain=gain,
        gain_over_baseline=over_baseline,
        worst_cell=problem.counted[objective.worst(after)] if is_worst else None,
        constraints={limit.in_words(study.cells): mean for limit, mean in found.limits},
        held_out=_held_out(tuned).run(device) if study.tune.held_out else None,
        notes=[
            *found.notes,
            *notes.on_the_limits(found.limits, study.cells),
            *(notes.on_the_gain(gain) if found.values and not problem.limits else ()),
            *(notes.on_the_failures(before, after) if found.values else ()),
            *dict.fromkeys(caveats),
        ],
        visits=found.visits,
    )


def _held_out(study: Study) -> Study:
    """On the grid that was held out, and about the measure that is tuned."""
    grid, measure = {**study.grid, **study.tune.held_out}, study.tune.measure or study.measure
    changes = {"grid": grid, "worst_over": grid_paths(grid), "name": f"{study.name}, held out"}
    with at_key("tune.held_out"):
        return paths.replace(study, {"measure": measure, "null": {}}).set(changes)
