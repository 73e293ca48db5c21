"""Trial runs on the host, which tell whether a recursion is fit to be simulated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.arrays import ArrayLike

Lags = list[np.ndarray]
OfLags = Callable[[Lags], np.ndarray]

CHAINS = 1024
DECILES = np.array([0.1, 0.9])
LONGEST_SETTLING = 2**16
ADVICE = "choose parameters with which the mean pulls large values back, such as |theta1| < 1"


class Settled(NamedTuple):
    time: int
    lags: Lags
    """Where the chains then are."""


def settle(mean: OfLags, scale: OfLags, order: int) -> Settled:
    """The first T = 32, 64, … at which chains started at 0 are spread as they are at 2T.

    The innovations are normal here whatever their law, which saves compiling a program.
    """
    generator = np.random.default_rng(0)
    pool = generator.normal(size=64 * CHAINS)
    lags = [np.zeros(CHAINS)] * order

    def advance(steps: int) -> np.ndarray:
        for offset in generator.integers(len(pool) - CHAINS, size=steps):
            scales = scale(lags)
            if np.any(scales < 0):
                raise InputError("the scale becomes negative; use a formula that stays above 0")
            lags[:] = [mean(lags) + scales * pool[offset : offset + CHAINS], *lags[:-1]]
        return _deciles(lags[0])

    time = 32 << (order // 4).bit_length()
    with np.errstate(all="ignore"):
        earlier = advance(time)
        while time <= LONGEST_SETTLING:
            later = advance(time)
            if is_settled(earlier, later):
                return Settled(time, lags)
            time, earlier = 2 * time, later
    raise InputError(
        f"the process has not settled after {time:,} steps, so it has a unit root or is very "
        f"close to one; {ADVICE}"
    )


def is_settled(earlier: ArrayLike, later: ArrayLike) -> ArrayLike:
    """Whether the chains' `DECILES` at one time are much as they were at half that time."""
    return abs(later - earlier).sum() < 0.16 * (earlier[1] - earlier[0])


def is_bounded(values: np.ndarray) -> np.ndarray:
    """False where a chain has exploded: for NaN, or a value whose square float32 cannot hold."""
    return np.abs(values) < 1e18


def _deciles(values: np.ndarray) -> np.ndarray:
    """The first and last deciles. A few chains may escape: a study counts those as failures."""
    escaped = ~is_bounded(values)
    if escaped.mean() > 0.1:
        raise InputError(
            f"the process is explosive, or its mean or scale is not finite where it goes; {ADVICE}"
        )
    deciles = np.quantile(values[~escaped], DECILES)
    if deciles[0] == deciles[1] and np.abs(deciles[0]) < 1e12:
        raise InputError("the process does not move; the scale must be above 0, at x = 0 too")
    return deciles
