"""Discrete choices that can be differentiated."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.core.tracing.arrays import ArrayLike, Tree, is_traced, matmul


@jax.custom_jvp
def select(costs: Float[Array, " options"], options: Tree, temperature: ArrayLike) -> Tree:
    """The option of least cost, the first on a tie: hard forward and soft backward.

    `argmin` has derivative zero, so plain autodiff misses what a parameter does by switching the
    choice. Here the derivative also moves weight between options as a softmin at `temperature`
    would. For a quadratic loss its mean is exact as the temperature goes to zero.

    Args:
        costs: one for each option.
        options: an array, or a pytree of arrays, with the options along the first axis.
        temperature: in the units of the costs, and small beside their spread.

    Returns:
        That option, without the first axis.

    >>> import jax.numpy as jnp, jaxsemi as js
    >>> int(js.select(jnp.array([2.0, 1.0, 1.0]), jnp.array([10.0, 20.0, 30.0]), 0.1))
    20
    """
    return _take(options, _argmin(costs))


@select.defjvp
def _select_jvp(primals: Any, tangents: Any) -> Any:
    costs, options, temperature = primals
    cost_tangents, option_tangents, _ = tangents
    best = _argmin(costs)
    temperature = jnp.maximum(temperature, 1e-30)
    weights = jax.nn.softmax((costs[best] - costs) / temperature)
    moves = cost_tangents - cost_tangents[best]
    flow = weights * (jnp.sum(weights * moves) - moves) / temperature

    def tangent(option: Array, option_tangent: Array) -> Array:
        if not jnp.issubdtype(option.dtype, jnp.inexact):
            return option_tangent[best]
        switching = matmul(flow, option.reshape(len(flow), -1)).reshape(option.shape[1:])
        return option_tangent[best] + switching

    return _take(options, best), jax.tree.map(tangent, options, option_tangents)


def _argmin(costs: Array) -> Array:
    """By blocks where that is possible: a CPU vectorises `min`, but not `argmin`."""
    if len(costs) < 64 or len(costs) % 16:
        return jnp.argmin(costs)
    blocks = costs.reshape(-1, 16)
    block = jnp.argmin(blocks.min(axis=1))
    return 16 * block + jnp.argmin(blocks[block])


def _take(options: Tree, index: Array) -> Tree:
    return jax.tree.map(lambda option: jnp.asarray(option)[index], options)


def step(value: ArrayLike, width: float) -> ArrayLike:
    """1 where `value` ≥ 0 and else 0, with the derivative of a ramp from −width to width."""
    hard = (value >= 0) * 1.0
    if not is_traced(value):
        return hard
    ramp = jnp.clip(value / (2 * width), -0.5, 0.5)
    return hard + (ramp - jax.lax.stop_gradient(ramp))
