"""Costly work that few replications of a batch need."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_batching import custom_vmap
from jaxtyping import Array

from jaxsemi.core.kernels.fusion import when_any

PARTS = 8


def seldom(function: Callable[..., Any]) -> Callable[..., Any]:
    """`f(is_needed, *arrays)`, which is `function(*arrays)` if needed, and otherwise may be 0.

    Under `vmap`, a batch is taken in parts, and one in which nothing is needed is skipped.
    """
    function = jax.jit(function)

    @jax.jit
    def whole(is_needed: Array, *arrays: Array) -> Any:
        zeros = jax.tree.map(jnp.zeros_like, function.eval_shape(*arrays))
        return when_any(is_needed, partial(function, *arrays), zeros)

    in_parts = custom_vmap(whole)

    @in_parts.def_vmap
    def _(size: int, is_batched: list[bool], *arguments: Array) -> tuple[Any, Any]:
        pairs = zip(arguments, is_batched, strict=True)
        members = [
            x if has_batch else jnp.broadcast_to(x, (size, *x.shape)) for x, has_batch in pairs
        ]
        part = size // PARTS if size > PARTS else None
        results = jax.lax.map(lambda member: whole(*member), members, batch_size=part)
        return results, jax.tree.map(lambda _: True, results)

    # A rule for `vmap` has no transpose, so derivatives take the batch whole.
    result = jax.custom_jvp(in_parts)
    result.defjvp(partial(jax.jvp, whole))
    return result
