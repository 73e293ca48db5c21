"""`tune` for paths that name a pytree, such as a network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError, at_key
from jaxsemi.study.tuning.problem import Problem
from jaxsemi.study.tuning.result import Found, Visit
from jaxsemi.study.tuning.surface import Surface
from jaxsemi.study.tuning.training import Training

STEPS = 4000
TRAINED_AGAINST, SCORED_AGAINST = 16, 64
"""How many values of one parameter an adversary chooses from, less one. Several get four times."""


def learn(
    problem: Problem, surface: Surface, optimizer: Any, report: Callable[[Visit], object]
) -> Found:
    """An adversary's values are a fixed set, which is to training as more cells of the grid."""
    study, adversary, cells = problem.study, problem.adversary, problem.cells
    with at_key("tune"):
        if problem.limits:
            raise InputError("constraints on measures are not available when a pytree is learned")
    scale = 1 if len(problem.opponent.paths) == 1 else 4

    def answers(count: int) -> list[dict[str, float]]:
        return (
            list(map(problem.opponent.named, adversary.spread(scale * count)))
            if adversary
            else [{}]
        )

    def against(chosen: list[dict[str, float]], values: dict[str, Any]) -> tuple[list[Any], Any]:
        mixtures = np.kron(np.eye(len(chosen)), problem.objective.mixtures)
        moved = [cell.replace(values | answer) for answer in chosen for cell in cells]
        return moved, problem.objective._replace(mixtures=mixtures)

    def least_favourable(values: dict[str, Any]) -> dict[str, float]:
        if len(chosen := answers(SCORED_AGAINST)) == 1:
            return chosen[0]
        moved, objective = against(chosen, values)
        worst = objective.worst(surface.losses(moved, range(study.replications)))
        return chosen[worst // len(problem.objective.mixtures)]

    visits: list[Visit] = []

    def record(objective: float) -> None:
        visits.append(Visit(0, objective, {}))
        report(visits[-1])

    scalars = zip(problem.tuner.paths, problem.tuner.ranges, strict=True)
    ranges = dict.fromkeys(problem.trees, (-np.inf, np.inf))
    ranges |= {
        path: (r.low + 1e-9 * (not r.includes_low), r.high - 1e-9 * (not r.includes_high))
        for path, r in scalars
    }
    moved, objective = against(answers(TRAINED_AGAINST), {})
    training = Training(surface.executor, moved, ranges, objective, study.seed, study.tune.batch)
    values = training.run(study.tune.steps or STEPS, optimizer, record)
    values |= {path: float(values[path]) for path in problem.tuner.paths}
    return Found(values, least_favourable({}), least_favourable(values), [], visits, [])
