"""Sample quantiles, ranks and a robust scale, each continuous in the data. NumPy or JAX."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from jaxsemi.core.tracing.array_api import ArrayLike, namespace

if TYPE_CHECKING:
    from jaxtyping import Float

RANK_LEVELS = (1 - np.cos(np.linspace(0, math.pi, 17))) / 2
"""The levels of the knots. They are closest in the tails, where quantiles are furthest apart."""
_SHARES = np.diff(RANK_LEVELS)


def quantiles(
    values: Float[ArrayLike, "*q n"], levels: np.ndarray
) -> Float[ArrayLike, "*q levels"]:
    """Approximate quantiles, to place knots at: order statistics of the `thinned` rows."""
    rows = thinned(values.shape[-1])
    positions = np.rint(levels * (len(rows) - 1)).astype(np.uint32)
    if namespace(values) is np:
        return np.sort(values[..., rows])[..., positions]
    from jaxsemi.autoregression.smoothers.order_statistics import order_statistics

    return order_statistics(values[..., rows], positions)


@lru_cache(maxsize=8)
def thinned(length: int, count: int | None = None) -> np.ndarray:
    """By default about 8√n rows, since sorting all would cost more than the rest of an estimator.

    Steps of the golden ratio cover the series evenly, and fall in with no season.
    """
    count = count or min(round(8 * math.sqrt(length)), 2**16)
    if 2 * count > length:
        return np.arange(length)
    return np.unique((np.arange(count) * (math.sqrt(5) - 1) / 2 % 1 * length).astype(int))


def ranks(
    values: Float[ArrayLike, "q n"], knots: Float[ArrayLike, "q 17"]
) -> Float[ArrayLike, "q n"]:
    """u in [0, 1]: the distribution function, linear between its quantiles at `RANK_LEVELS`.

    Tied values share the middle of their levels. Unlike a count, u has a derivative.
    """
    if namespace(values) is np:
        return np.reshape(list(map(_ranks_of_one, values, knots)), values.shape)
    from jaxsemi.autoregression.smoothers.order_statistics import interpolated

    return interpolated(values, knots, _SHARES)


def _ranks_of_one(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    gaps, lows = np.diff(knots), knots[:-1, None]
    ramps = values.clip(lows, knots[1:, None])
    ramps -= lows
    steps = (1 + np.sign(values - lows[gaps == 0])) / 2
    return _SHARES / np.where(gaps > 0, gaps, 1.0) @ ramps + _SHARES[gaps == 0] @ steps


def typical_variance(residuals: Float[ArrayLike, "*q n"]) -> Float[ArrayLike, "*q 1"]:
    """The variance for normal residuals, from a winsorised mean |e| that ignores a huge shock."""
    xp, sizes, length = namespace(residuals), abs(residuals), residuals.shape[-1]
    spread = sizes.sum(-1, keepdims=True) / length
    for _ in range(2):
        spread = xp.minimum(sizes, 5 * spread).sum(-1, keepdims=True) / length
    return math.pi / 2 * spread**2
