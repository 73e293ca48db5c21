"""What a user must know before trusting tuned values."""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.protocols import Statistic
from jaxsemi.study.cells import Cell
from jaxsemi.study.tuning.limits import Limit
from jaxsemi.study.tuning.optimisers.coordinates import REACH
from jaxsemi.study.tuning.optimisers.descent import Descent, Function
from jaxsemi.study.tuning.problem import Problem
from jaxsemi.study.tuning.surface import Losses

CLEAR_GAIN, CLEAR_MISS = 2.0, 3.0
"""Standard errors."""
FAR = 2.0
"""A move, in coordinates, after which a parameter may be running away."""
MOST_NAMED = 4


def on_the_values(
    problem: Problem, descent: Descent, answer: np.ndarray, function: Function
) -> Iterator[str]:
    """Of where a descent on the function ended, and of the adversary's last answer."""
    groups: dict[str, list[str]] = {}
    for index, path in enumerate(problem.tuner.paths):
        if remark := _remark(problem, descent, function, index):
            groups.setdefault(remark, []).append(path)
    for remark, paths in groups.items():
        more = f" and {len(paths) - MOST_NAMED} more" if len(paths) > MOST_NAMED else ""
        yield f"{', '.join(paths[:MOST_NAMED])}{more}: {remark}."
    opponent = problem.opponent
    for path, coordinate in zip(opponent.paths, opponent.coordinates.of(answer), strict=True):
        if coordinate > REACH / 4:
            yield f"{path}: the adversary took it very far; check its bounds and constraints."
    if descent.refusal:
        yield f"The search ends at the edge of what the model allows. Beyond it, {descent.refusal}"
    if not descent.settled:
        yield "The search had not settled when its steps ran out; tune again from these values."


def on_the_limits(limits: Sequence[tuple[Limit, Statistic]], cells: list[Cell]) -> Iterator[str]:
    for limit, (value, error) in limits:
        is_fixed = error <= 1e-6 * abs(value)  # Then only the search's own tolerance is left.
        slack = abs(limit.bound) / 1000 if is_fixed else CLEAR_MISS * error
        if limit.sign * (value - limit.bound) > slack:
            yield (
                f"{limit.in_words(cells)} does not hold on fresh replications: it is {value:.4g} ± "
                f"{error:.2g}. It may be out of reach; try another start, or wider bounds."
            )


def on_the_gain(gain: Statistic) -> Iterator[str]:
    if gain.value < -CLEAR_GAIN * gain.mcse:
        yield "The tuned values are worse on fresh replications; keep the start, or use more."
    elif not gain.value > CLEAR_GAIN * gain.mcse:
        yield "The gain is within noise: under two standard errors on fresh replications."


def on_the_failures(before: Sequence[Losses], after: Sequence[Losses]) -> Iterator[str]:
    old, new = (sum(np.isnan(cell).sum() for cell in cells) for cells in (before, after))
    if old or new:
        yield (
            f"{old:,} fresh replications failed before tuning and {new:,} after; "
            "the risks leave them out."
        )


def _remark(problem: Problem, descent: Descent, function: Function, index: int) -> str | None:
    tuner, values, reached = problem.tuner, descent.values, descent.objective
    allowed, box = tuner.ranges[index], tuner.coordinates
    point = box.of(values)
    if values[index] == tuner.start[index] and reached.gradient[index] == 0:
        return (
            "the risk is flat here, so it did not move; check that it is in use, or start elsewhere"
        )
    if point[index] in (box.low[index], box.high[index]) and abs(point[index]) < REACH:
        end = allowed.low if point[index] == box.low[index] else allowed.high
        return f"ends at the bound {end:g}"
    moved = point[index] - box.of(tuner.start)[index]
    if abs(moved) > FAR and not problem.limits:
        point[index] = np.clip(point[index] + FAR * np.sign(moved), box.low[index], box.high[index])
        with contextlib.suppress(InputError):
            further = function(box.values(point)).value
            if further <= reached.value + 1e-6 * abs(reached.value):
                end = allowed.high if moved > 0 else allowed.low
                return f"ends on its way to the bound {end:g}, and the risk is no higher further on"
    return None
