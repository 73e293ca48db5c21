"""The default optimiser: BFGS steps inside a trust region, with no learning rate.

A risk on fixed keys is jagged wherever a selection switches, while its gradient is smoothed. That
defeats a line search. So a step is taken back only when the value and the gradient both say that it
went too far.
"""

from typing import Any, NamedTuple

import numpy as np
import optax
from scipy.optimize import lsq_linear

FIRST_RADIUS = 0.25
LARGEST_RADIUS = 2.0
NEGLIGIBLE = 1e-6
"""A fall in the objective, relative to its value, that is not worth another step."""
LEAST_SHARE = 0.1
"""Of the fall that the gradient promised."""
PATIENCE = 8
"""Steps that may go by without such a fall, unless they are long or steep."""


class _Point(NamedTuple):
    position: np.ndarray
    value: float
    gradient: np.ndarray


class _State(NamedTuple):
    base: _Point | None = None
    """The last point that was kept."""
    hessian: Any = None
    radius: float = FIRST_RADIUS
    lowest: float = np.inf
    idle: int = 0


def trust_region(low: np.ndarray, high: np.ndarray) -> optax.GradientTransformationExtraArgs:
    """An optax optimiser for the box from `low` to `high`. Once it has converged, it stays still.

    Its first step measures the curvature along every axis at once, so a quadratic with no cross
    terms, such as the risk of a weight vector, is solved as soon as the radius allows.
    """

    def update(gradient: Any, state: Any, position: Any, *, value: float, **_: Any) -> Any:
        here = _Point(position, value, gradient)
        if state.base is None:
            return -np.sign(gradient) * state.radius, _State(here, lowest=value)
        step = position - state.base.position
        if not step.any() or state.idle > PATIENCE:
            return np.zeros_like(step), state
        state = _learn(state, here, step)
        if state.base is not here:
            return (_fraction_to_keep(state.base, here, step) - 1) * step, state
        return _next_step(state, low - position, high - position), state

    return optax.GradientTransformationExtraArgs(lambda _: _State(), update)


def _learn(state: Any, here: _Point, step: np.ndarray) -> _State:
    """The state after a step from the base to here."""
    length, descending = np.abs(step).max(), here.gradient @ step < 0
    striding = descending and length > 0.99 * state.radius
    improved = here.value < state.lowest - NEGLIGIBLE * abs(here.value)
    steep = max(abs(end.gradient @ step) for end in (state.base, here)) > 0.01 * abs(state.lowest)
    idle = 0 if improved or steep or (striding and length > FIRST_RADIUS / 2) else state.idle + 1
    state = state._replace(lowest=min(state.lowest, here.value), idle=idle)
    # A slope that has gone, with little to show for it, means that the step leapt over the valley.
    promised = -(state.base.gradient @ step)
    leapt = max(-(here.gradient @ step), state.base.value - here.value) < LEAST_SHARE * promised
    if (here.value > state.base.value and not descending) or (leapt and steep):
        return state._replace(radius=length / 2)
    change = here.gradient - state.base.gradient
    hessian = _diagonal(here, step, change) if state.hessian is None else state.hessian
    radius = min(3 * state.radius, LARGEST_RADIUS) if striding else state.radius
    return state._replace(base=here, hessian=_bfgs(hessian, step, change), radius=radius)


def _diagonal(here: _Point, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Each axis's secant curvature; where that is not positive, one that allows a long step."""
    secant = np.divide(change, step, out=np.zeros_like(step), where=step != 0)
    curvature = np.maximum(secant, np.abs(here.gradient) / (2 * LARGEST_RADIUS))
    return np.diag(np.where(curvature > 0, curvature, curvature.max() or 1.0))


def _bfgs(hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """With Powell's damping, which keeps it positive definite."""
    expected = hessian @ step
    believed, seen = step @ expected, step @ change
    if seen < 0.1 * believed:
        change = expected + 0.9 * believed / (believed - seen) * (change - expected)
    return (
        hessian
        + np.outer(change, change / (step @ change))
        - np.outer(expected, expected / believed)
    )


def _fraction_to_keep(base: _Point, here: _Point, step: np.ndarray) -> float:
    """Of a step that went too far: up to where the secant of the slope is zero, within reason."""
    before, after = min(base.gradient @ step, 0.0), here.gradient @ step
    return float(np.clip(before / min(before - after, -1e-300), 0.1, 0.5))


def _next_step(state: Any, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """To the least value of the quadratic model, inside the box and the radius."""
    gradient, size = state.base.gradient, np.diag(state.hessian).max()
    curvatures, axes = np.linalg.eigh(state.hessian / size)
    roots = np.sqrt(np.maximum(curvatures, 1e-14))
    box = np.maximum(low, -state.radius), np.minimum(high, state.radius)
    target = -(gradient / size) @ axes / roots
    step = lsq_linear(
        (axes * roots).T, target, box, method="bvls", tol=1e-14, max_iter=20 * len(low)
    ).x
    worthwhile = -gradient @ step > NEGLIGIBLE * abs(state.base.value)
    return step * (worthwhile or np.abs(step).max() > FIRST_RADIUS / 2)
