"""Refusing a derivative that would miss the rows which cross a jump."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from jaxsemi.autoregression.stationarity import OfLags
from jaxsemi.core.errors import InputError


def if_continuous(series: Array, jumping: Callable[[], str | None]) -> Array:
    """The series. If it is differentiated, `jumping` is asked to name anything that jumps."""

    def derivative(primals: Any, tangents: Any) -> tuple[Array, Array]:
        with jax.ensure_compile_time_eval():
            name = jumping()
        if name:
            raise InputError(
                f"{name} jumps as the lags move, so a derivative with respect to the process "
                "would be biased; make it continuous, or put the parameter on a grid"
            )
        return primals[0], tangents[0]

    identity = jax.custom_jvp(lambda series: series)
    identity.defjvp(derivative)
    return identity(series)


def has_jump(function: OfLags, order: int) -> bool:
    """Whether bisection along a few long lines finds a step that does not shrink."""
    directions, offsets = np.random.default_rng(0).normal(size=(2, order, 8, 1))
    grid = np.sinh(np.linspace(-9, 9, 513))

    def at(positions: np.ndarray) -> np.ndarray:
        return np.asarray(function(list(offsets + directions * positions)))

    left, widths, steps = np.tile(grid[:-1], (8, 1)), np.diff(grid), []
    with np.errstate(all="ignore"):
        for _ in range(14):
            widths = widths / 2
            low, middle, high = (at(left + count * widths) for count in range(3))
            first, second = np.abs(middle - low), np.abs(high - middle)
            left = left + widths * (second > first)
            steps.append(np.maximum(first, second))
    # The size near the origin keeps rounding in a vanishing tail from passing for a step.
    sizes = np.abs(middle)
    visible = steps[-1] > 1e-3 * (sizes + np.nanmean(sizes[:, np.abs(grid[1:]) < 3]))
    return bool(np.any(visible & (steps[-1] > 0.6 * steps[-5])))
