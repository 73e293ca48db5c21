"""Ranks, and the runs of tied values in a sorted array."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxsemi.core.kernels.fusion import when_any
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.stats.inputs import option, stepped


def rankdata(a: ArrayLike, method: str = "average", axis: int | None = None) -> Array:
    """Ranks from 1, as reals. All are NaN if any value is.

    Args:
        a: The values.
        method: What tied values get: the "average", "min" or "max" of their ranks; "ordinal" ranks
            in the order of appearance; or "dense" ranks, which leave no gaps.
        axis: The axis to rank along. By default the array is flattened.

    Returns:
        The ranks, in the shape of `a`, or flat if there is no `axis`.

    >>> import jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> stats.rankdata(jnp.array([0.0, 2.0, 3.0, 2.0])).tolist()
    [1.0, 2.5, 4.0, 2.5]
    """
    method = option("method", method, ("average", "min", "max", "ordinal", "dense"))
    values = stepped(a)
    if axis is None:
        return _ranks(values.ravel(), method)
    return jnp.apply_along_axis(_ranks, axis, values, method)


def runs(is_tied: Bool[Array, " gaps"]) -> tuple[Int[Array, " n"], Int[Array, " n"]]:
    """The first and last place of each entry's run, given which entries equal the next."""
    places = lax.iota(np.int32, len(is_tied) + 1)

    def with_ties() -> tuple[Array, Array]:
        ends = jnp.where(jnp.pad(is_tied, (0, 1)), len(is_tied), places)
        starts = jnp.where(jnp.pad(is_tied, (1, 0)), 0, places)
        return lax.cummax(starts), lax.cummin(ends, reverse=True)

    return when_any(is_tied, with_ties, (places, places))


@partial(kernel, static=["method"])
def _ranks(values: Array, method: str) -> Float[Array, " n"]:
    share = {"min": 0.0, "average": 0.5, "max": 1.0}.get(method)
    ordered, order = lax.sort_key_val(values, lax.iota(np.int32, len(values)))
    is_tied = ordered[1:] == ordered[:-1]
    if share is None:
        ranks = jnp.cumsum(jnp.pad(~is_tied | (method == "ordinal"), (1, 0)), dtype=float)
    else:
        first, last = runs(is_tied)
        ranks = first + share * (last - first).astype(float)
    ranks = jnp.where(jnp.isnan(ordered[-1]), jnp.nan, ranks + 1)
    return jnp.zeros_like(ranks).at[order].set(ranks, unique_indices=True, mode="promise_in_bounds")
