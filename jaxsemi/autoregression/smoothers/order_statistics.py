"""Order statistics and ranks in JAX, by counting, which a CPU vectorises, and never by a sort."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxsemi.core.kernels.fusion import unfused
from jaxsemi.core.tracing.arrays import rows_of
from jaxsemi.core.tracing.internals import kernel

AT_ONCE = 1024
"""The values that are ranked together, lest a table of all pairs be stored."""


@unfused
@partial(jnp.vectorize, excluded={1}, signature="(m)->(k)")
def order_statistics(values: Float[Array, "*q m"], positions: UInt32[Array, " k"]) -> Array:
    """Each is the largest value that has no more than `position` values below it. m ≤ 2¹⁶."""
    size, fixed = np.uint32(len(values)), jax.lax.stop_gradient(values)
    below = jax.lax.map(lambda x: jnp.sum(fixed < x, dtype=np.uint32), fixed, batch_size=AT_ONCE)
    # A CPU vectorises the maximum of whole numbers, but not of reals.
    keys = below * size + np.arange(size, dtype=np.uint32)
    return rows_of(values, jnp.where(below <= positions[:, None], keys, 0).max(axis=1) % size)


@unfused
def interpolated(
    values: Float[Array, "q n"], knots: Float[Array, "q knots"], rises: Float[Array, " k"]
) -> Float[Array, "q n"]:
    """From 0, it rises by so much between knots: in a line, or by a step if they tie."""
    gaps, total = jnp.diff(knots), jnp.zeros_like(values)
    slopes = (gaps > 0) / jnp.where(gaps > 0, gaps, 1.0)
    for index in range(len(rises)):
        total += rises[index] * _ramp(values, *(x[:, index, None] for x in (knots, slopes)))
    return total


@kernel
def _ramp(values: Array, knot: Array, slope: Array) -> Array:
    excess = values - knot
    return jnp.where(slope > 0, jnp.clip(excess * slope, 0, 1), (1 + jnp.sign(excess)) / 2)
