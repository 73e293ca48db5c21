"""Minimising under limits on other measures, by a linear programme at each step.

A rate on fixed replications is a staircase, which defeats a line search. So steps rest on
gradients, and each coordinate has a reach that halves when it turns back (a move limit).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from jaxsemi.core.errors import InputError
from jaxsemi.study.tuning.limits import LimitedMeasures
from jaxsemi.study.tuning.optimisers.coordinates import Coordinates
from jaxsemi.study.tuning.optimisers.descent import Descent, Function

FIRST_REACH, LONGEST_REACH, SHORTEST_STEP = 0.25, 1.0, 2e-3
FAR = 0.5
"""In standard deviations of a measure: the most that a step may newly miss a limit by."""
MORE_REPLICATIONS, MOST_REPLICATIONS, CORRECTIONS = 64, 10**6, 12


class _Linearised(NamedTuple):
    """The objective and the limits to first order, in the box's coordinates."""

    point: np.ndarray
    value: float
    gradient: np.ndarray
    misses: np.ndarray
    slopes: np.ndarray
    """Of the misses."""


def descend_within(
    measures: LimitedMeasures, function: Function, box: Coordinates, start: np.ndarray, steps: int
) -> Descent:
    """The values that make the function least, among those that keep the measures' limits."""

    def linearised(point: np.ndarray) -> _Linearised:
        values, scale = box.values(point), box.slopes(point)
        value, _, gradient = function(values)
        misses, slopes = measures.misses_and_slopes(values)
        return _Linearised(point, value, gradient * scale, misses, slopes * scale)

    last, is_settled, refusal = _walk(linearised, box, box.of(start), steps)
    values = box.values(_corrected(last, measures, box))
    return Descent(values, function(values), is_settled, refusal)


def _walk(
    linearised: Callable[[np.ndarray], _Linearised], box: Coordinates, start: np.ndarray, steps: int
) -> tuple[_Linearised, bool, str | None]:
    """Where it ends, whether it has settled, and why the model refused its last step, if it did."""
    here, refusal = linearised(start), None
    reach, last = np.full(len(start), FIRST_REACH), np.zeros(len(start))
    for _ in range(steps):
        step = _best_step(here, box, reach)
        if np.abs(step).max() < SHORTEST_STEP:
            return here, True, refusal
        try:
            there, refusal = linearised(here.point + step), None
        except InputError as error:
            there, refusal = None, str(error)
        if there is None or _is_too_far(here, there):
            reach = np.minimum(reach, np.abs(step).max()) / 2
            continue
        is_stride = (step * last > 0) & (np.abs(step) > 0.99 * reach)
        reach = np.minimum(np.where(is_stride, 1.3 * reach, reach), LONGEST_REACH)
        reach = np.where(step * last < 0, np.minimum(reach, np.abs(step)) / 2, reach)
        here, last = there, step
    return here, False, refusal


def _is_too_far(here: _Linearised, there: _Linearised) -> bool:
    """Whether a step is well past a limit, or by both its value and its slope, past the best."""
    has_risen = there.value > here.value and there.gradient @ (there.point - here.point) >= 0
    return there.misses.max() > max(here.misses.max(), FAR) or (
        here.misses.max() <= 0 and has_risen
    )


def _corrected(here: _Linearised, measures: LimitedMeasures, box: Coordinates) -> np.ndarray:
    """A point nearby, at which the limits hold on many more replications.

    Otherwise each would be met only up to the Monte Carlo error of the search. The search's slopes
    are noisy, so each step mends them (Broyden's rule), and is kept only if it comes closer.
    """
    count = measures.replications
    more = max(count, min(MORE_REPLICATIONS * count, MOST_REPLICATIONS))
    many = range(2 * count, 2 * count + more)
    is_binding = here.misses > -1 / count**0.5
    here = here._replace(misses=measures.misses(box.values(here.point), many))

    def distance(misses: np.ndarray) -> float:
        is_counted = is_binding | (misses > 0)
        return abs(misses[is_counted].max()) if is_counted.any() else 0.0

    for _ in range(CORRECTIONS):
        is_binding |= here.misses > 0
        needed = distance(here.misses)
        steepness = np.abs(here.slopes[is_binding]).sum(axis=1).max(initial=0)
        if needed < 0.2 / more**0.5 or not steepness:
            break
        reach = np.full(len(here.point), min(2 * needed / steepness, FIRST_REACH))
        if not (step := _best_step(here, box, reach)).any():
            break
        misses = measures.misses(box.values(here.point + step), many)
        surprise = misses - here.misses - here.slopes @ step
        here = here._replace(slopes=here.slopes + np.outer(surprise, step) / (step @ step))
        if distance(misses) < needed:
            here = here._replace(point=here.point + step, misses=misses)
    return here.point


def _best_step(here: _Linearised, box: Coordinates, reach: np.ndarray) -> np.ndarray:
    """Within reach. Meeting the limits comes first, as far as that is possible."""
    gradient, count = here.gradient, len(here.misses)
    low, high = np.maximum(box.low - here.point, -reach), np.minimum(box.high - here.point, reach)
    is_used = (gradient != 0) | here.slopes.any(axis=0)
    costs = [*gradient / (np.abs(gradient).max() or 1), *[1e5] * count]
    bounds = [*zip(low * is_used, high * is_used, strict=True), *[(0, None)] * count]
    sides = np.hstack([here.slopes, -np.eye(count)])
    return linprog(costs, sides, -here.misses, bounds=bounds).x[:-count]
