"""Sample quantiles, ranks and a robust scale, each continuous in the data."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.core.either import library, matmul

RANK_LEVELS = (1 - np.cos(np.linspace(0, math.pi, 17))) / 2
"""The levels of the knots. They are closest in the tails, where quantiles are furthest apart."""


def quantiles(values: Float[Array, " n"], levels: np.ndarray) -> Float[Array, " levels"]:
    """Approximate quantiles, to place knots at: order statistics of the `thinned` rows."""
    rows = thinned(len(values))
    positions = np.rint(levels * (len(rows) - 1)).astype(int)
    if library(values) is np:
        return np.sort(values[rows])[positions]
    return _order_statistics(values[rows], tuple(positions))


def thinned(length: int) -> np.ndarray:
    """About 8√n rows, since sorting them all would cost more than the rest of an estimator.

    Steps of the golden ratio cover the series evenly, and fall in with no season.
    """
    count = round(8 * math.sqrt(length))
    if 2 * count > length:
        return np.arange(length)
    return np.unique((np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * length).astype(int))


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _order_statistics(values: Array, positions: tuple[int, ...]) -> Array:
    # On a CPU, XLA sorts integers four times as fast as floats. Flipping the low bits of the
    # negative ones puts the bit patterns in the order of the numbers.
    integer = np.dtype(f"int{8 * values.dtype.itemsize}")

    def flip(bits: Array) -> Array:
        return jnp.where(bits < 0, bits ^ np.iinfo(integer).max, bits)

    ordered = jax.lax.sort(flip(values.view(integer)), is_stable=False)
    return flip(ordered[np.array(positions)]).view(values.dtype)


@_order_statistics.defjvp
def _order_statistics_jvp(positions: tuple[int, ...], primals: Any, tangents: Any) -> Any:
    found = _order_statistics(primals[0], positions)
    matches = (found[:, None] == primals[0]).astype(found.dtype)
    return found, matmul(matches, tangents[0]) / jnp.maximum(matches.sum(axis=1), 1)


def ranks(values: Float[Array, " n"]) -> Float[Array, " n"]:
    """u in [0, 1]: the empirical distribution function, linear between 17 quantiles.

    Tied values share the middle of their levels. Unlike a count, u has a derivative.
    """
    xp, knots = library(values), quantiles(values, RANK_LEVELS)
    gaps = xp.diff(knots)
    slopes = (gaps > 0) / xp.where(gaps > 0, gaps, 1.0)
    total = xp.zeros_like(values)
    for index, share in enumerate(np.diff(RANK_LEVELS).tolist()):
        excess = values - knots[index]
        ramp = xp.clip(excess * slopes[index], 0, 1)
        total += share * xp.where(gaps[index] > 0, ramp, (1 + xp.sign(excess)) / 2)
    return total


def typical_variance(residuals: Float[Array, " n"]) -> Float[Array, ""]:
    """The variance for normal residuals, from a winsorised mean |e| that ignores a huge shock."""
    xp = library(residuals)
    sizes = xp.abs(residuals)
    spread = xp.mean(sizes)
    for _ in range(2):
        spread = xp.mean(xp.minimum(sizes, 5 * spread))
    return math.pi / 2 * spread**2
