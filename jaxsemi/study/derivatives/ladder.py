"""Choosing the step of a difference, on a pilot, from a ladder of steps that halve.

Write S(h) for the second-order difference with step h: central, or one-sided where the range ends.
The slope is Richardson's S(h) + C, where C = (S(h) − S(2h))/3, and C stands for the step's error.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxsemi.core.tracing.arrays import ArrayLike, power_of_two
from jaxsemi.study.derivatives.family import Family, losses
from jaxsemi.study.device.loop import collect

FIRST_PILOT = np.uint32(2**31)
"""The pilot's replications come after any of a study's."""
RUNGS, CONFIRMING, MOST_ASCENTS = 64, 4, 10
NO_STEP = (
    "no step gives a difference that smaller ones agree with, so the risk seems to jump at this "
    "value, as at a threshold that the data can equal; move it, or compare values in a grid"
)

_OFFSETS = np.array([-4, -2, -1, 0, 1, 2, 4])
_NODES = np.array([[1, 2, 4, 5], [3, 4, 5, 6], [3, 2, 1, 0]])
"""Of a central, a forward and a backward difference, among those offsets."""
_SHORT = np.array([[0, -1, 1, 0], [-3, 4, -1, 0], [3, -4, 1, 0]]) / 2
_LONG = np.array([[-1, 0, 0, 1], [-3, 0, 4, -1], [3, 0, -4, 1]]) / 4
_WEIGHTS = np.stack([(4 * _SHORT - _LONG) / 3, (_SHORT - _LONG) / 3], axis=1)


class Stencil(NamedTuple):
    """Where to evaluate a risk, and how to weigh it there. It is NaN if no step will do."""

    moves: Float[ArrayLike, "... 4"]
    weights: Float[ArrayLike, "... 2 4"]
    """For the slope, and for its step's error."""


class _Rungs(NamedTuple):
    """What the pilot shows at each step."""

    step: Array
    side: Array
    slope: Array
    error: Array
    """The slope's standard error."""
    bias: Array
    """|C|, the step's error."""
    spread: Array
    """How far one step moves a replication's loss."""


def pilot_size(family: Family) -> int:
    """It does not depend on a study's replications, so that a study can be extended."""
    return int(np.clip(power_of_two(2**23 // (family.fixed.footprint + 1)), 512, 8192))


def for_needed(function: Callable[..., Any], needed: Bool[Array, " d"], *rows: Any) -> Any:
    """`function(direction, *row)` for each entry of a family's values; zeros if not needed."""
    function = jax.jit(function)

    def skip(*arguments: Any) -> Any:
        return jax.tree.map(jnp.zeros_like, function.eval_shape(*arguments))

    def one(entry: Any) -> Any:
        index, is_needed, row = entry
        return jax.lax.cond(is_needed, function, skip, jnp.arange(len(needed)) == index, *row)

    return jax.lax.map(one, (jnp.arange(len(needed)), needed, rows))


def stencils(
    family: Family, key: ArrayLike, needed: Bool[Array, " d"], count: int, batch: int
) -> Stencil:
    """For each entry of the family's values, from a pilot of `count` replications."""
    values = family.values()

    def stencil(direction: Array) -> Stencil:
        def pilot(move: Array, is_allowed: Array) -> Array:
            trial = family.moved(move * direction).trial()
            is_allowed &= ~trial.is_refused()
            share = jnp.stack([FIRST_PILOT, jnp.where(is_allowed, count, 0).astype(np.uint32)])
            found = collect(
                lambda indices: losses(trial, key, indices), share, batch, count + batch
            )
            return jnp.where(is_allowed, found[:count], jnp.nan)

        return _descend(pilot, jnp.sum(values * direction), count)

    return for_needed(stencil, needed)


def _descend(pilot: Callable[[Array, Array], Array], value: Array, count: int) -> Stencil:
    def is_allowed(move: Array, ascents: Array) -> Array:
        """A rate or a probability may have no declared range, so 0 and ±1 are not crossed."""
        new = value + move
        keeps_sign = jnp.where(value == 0, new >= 0, new * jnp.sign(value) > 0)
        is_seen = (move == 0) | (abs(move) > 100 * jnp.finfo(value.dtype).eps * abs(value))
        return is_seen & keeps_sign & ((abs(value) >= 1) | (abs(new) < 1) | (ascents > 0))

    def turn(state: Any) -> Any:
        index, ascents, step, found, rungs = state
        moves = step * jnp.arange(-1, 2)
        # The losses at the value itself are kept from the first turn.
        wanted = is_allowed(moves, ascents) & ((moves != 0) | (index == 0))
        inner = jax.lax.map(lambda node: pilot(*node), (moves, wanted))
        inner = inner.at[1].set(jnp.where(index == 0, inner[1], found[3]))
        found = jnp.concatenate([found[1:3], inner, found[4:6]])
        rungs = jax.tree.map(lambda all_, new: all_.at[index].set(new), rungs, _rung(found, step))
        # The first step must be large enough to move a fair share of the replications.
        moved = jnp.mean((abs(inner[::2] - inner[1]) > 0).any(axis=0))
        ascends = (index == 0) & (ascents < MOST_ASCENTS) & (moved < 0.05)
        ascends &= jnp.isfinite(inner[::2]).any()
        found = jnp.where(ascends, jnp.nan, found)
        return index + ~ascends, ascents + ascends, step * jnp.where(ascends, 8, 0.5), found, rungs

    def goes_on(state: Any) -> Array:
        index, ascents, *_, rungs = state
        return (index < RUNGS) & (
            index <= jnp.maximum(_coarsest_sound(rungs), 3 * ascents) + CONFIRMING
        )

    unknown = _Rungs(*jnp.full((len(_Rungs._fields), RUNGS), jnp.nan))
    start = 0, 0, 0.22 * jnp.maximum(abs(value), 1), jnp.full((7, count), jnp.nan), unknown
    rungs = jax.lax.while_loop(goes_on, turn, start)[-1]
    # One rung further, as a study has more replications than the pilot to show a bias with.
    chosen = jax.tree.map(lambda x: x.at[_coarsest_sound(rungs) + 1].get(mode="fill"), rungs)
    side = jnp.nan_to_num(chosen.side).astype(int)
    offsets, weights = jnp.asarray(_OFFSETS[_NODES])[side], jnp.asarray(_WEIGHTS)[side]
    return Stencil(chosen.step * offsets, weights / chosen.step)


def _rung(found: Float[Array, "7 count"], step: Array) -> _Rungs:
    """From the losses at each offset, which are NaN for a failure or outside the range."""
    counted, risks = ~jnp.isnan(found), jnp.nanmean(found, axis=1, keepdims=True)
    terms = risks + jnp.where(counted, found - risks, 0) / counted.mean(axis=1, keepdims=True)
    slopes, corrections = (
        jnp.sum(_WEIGHTS[..., None] * terms[_NODES][:, None], 2).swapaxes(0, 1) / step
    )
    # Where nothing moves any more, a range that was not declared has ended.
    is_still = ((found[:-1] == found[1:]) | ~(counted[:-1] | counted[1:])).all(axis=1)
    left, right = is_still[1], is_still[4]
    is_fit = jnp.stack([left == right, left | ~right, right | ~left])
    is_fit &= jnp.isfinite(slopes).all(axis=1)
    side = jnp.argmax(is_fit)
    slope = jnp.where(is_fit.any(), slopes[side].mean(), jnp.nan)
    rounding = 1e-5 * abs(slope) + 100 * jnp.finfo(found.dtype).eps * abs(risks[3, 0]) / step
    error = slopes[side].std() / found.shape[1] ** 0.5 + rounding
    spread = jnp.sqrt(jnp.nanmean((terms[2:5:2] - terms[3]) ** 2))
    return _Rungs(step, 1.0 * side, slope, error, abs(corrections[side].mean()), spread)


def _coarsest_sound(rungs: _Rungs) -> Array:
    """The first rung whose bias is lost in its noise, and with which all finer ones agree."""
    # Halving a step that is in scale moves the losses a half as far, or 1/√2 if they jump.
    coarser = jnp.roll(rungs.spread, 1)
    is_in_scale = (rungs.spread >= 0.2 * coarser) & (rungs.spread <= 0.85 * coarser)
    # A fine step catches so few jumps that its own standard error is too small.
    finer_by = np.arange(RUNGS) - np.arange(RUNGS)[:, None]
    errors = jnp.maximum(rungs.error, rungs.error[:, None] * 2 ** (finer_by / 2))
    disagrees = (finer_by > 0) & (abs(rungs.slope - rungs.slope[:, None]) > 3.5 * errors)
    is_sound = is_in_scale & (rungs.bias <= 0.6 * rungs.error) & ~disagrees.any(axis=1)
    is_sound &= jnp.isfinite(rungs.slope) & ~(
        jnp.isnan(jnp.roll(rungs.slope, -1)) & jnp.isfinite(jnp.roll(rungs.step, -1))
    )
    return jnp.where(is_sound.any(), jnp.argmax(is_sound), RUNGS)
