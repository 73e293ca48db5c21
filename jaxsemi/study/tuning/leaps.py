"""Looking further afield, once a search on differences has come to rest.

A rate moves in steps, so where it is nearly flat the sign of its difference is noise, and a search
stalls. Points that are far apart still compare well.
"""

import contextlib

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.study.tuning.limits import LimitedMeasures
from jaxsemi.study.tuning.notes import CLEAR_GAIN
from jaxsemi.study.tuning.problem import Problem
from jaxsemi.study.tuning.surface import Losses, Surface

LEAPS = np.outer([-1, 1], [1 / 8, 1 / 4, 3 / 8, 1 / 2, 1, 2]).ravel()
"""Along one coordinate."""


def clearly_better(
    problem: Problem,
    surface: Surface,
    measures: LimitedMeasures | None,
    values: np.ndarray,
    answer: np.ndarray,
) -> np.ndarray | None:
    """The best of some distant values, among those that gain clearly and may keep the limits."""
    box, own = problem.tuner.coordinates, range(surface.replications)
    if not len(axes := np.eye(len(values))[surface.stepped[: len(values)]]):
        return None

    def losses(values: np.ndarray) -> list[Losses]:
        wanted = [(index, surface.measure) for index in problem.counted]
        return surface.losses_at(np.concatenate([values, answer]), wanted, own)

    def may_keep_limits(values: np.ndarray) -> bool:
        return not measures or measures.misses(values, own).max() < CLEAR_GAIN / len(own) ** 0.5

    points = [box.of(values) + leap * axis for axis in axes for leap in LEAPS]
    here, best, most = losses(values), None, 0.0
    for other in map(box.values, np.unique(np.clip(points, box.low, box.high), axis=0)):
        with contextlib.suppress(InputError):  # The model may refuse values so far away.
            there = losses(other)
            if _failures(there) <= _failures(here):
                gain, error = problem.objective.compare(here, there)[2]
                if gain > max(most, CLEAR_GAIN * error) and may_keep_limits(other):
                    best, most = other, gain
    return best


def _failures(cells: list[Losses]) -> int:
    return int(np.isnan(cells).sum())
