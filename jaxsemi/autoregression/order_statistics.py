"""Several order statistics from one sort along the last axis, with their derivatives."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def order_statistics(values: Array, positions: tuple[int, ...]) -> Array:
    # On a CPU, XLA sorts integers four times as fast as floats. Flipping the low bits of the
    # negative ones puts the bit patterns in the order of the numbers.
    integer = np.dtype(f"int{8 * values.dtype.itemsize}")

    def flip(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ np.iinfo(integer).max, bits)

    ordered = jax.lax.sort(flip(values.view(integer)), is_stable=False)
    return flip(ordered[..., np.array(positions)]).view(values.dtype)


@order_statistics.defjvp
def _order_statistics_jvp(positions: tuple[int, ...], primals: Any, tangents: Any) -> Any:
    found = order_statistics(primals[0], positions)
    matches = (found[..., None] == primals[0][..., None, :]).astype(found.dtype)
    return found, jnp.sum(matches * tangents[0][..., None, :], -1) / jnp.maximum(matches.sum(-1), 1)
