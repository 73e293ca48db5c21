"""An interval for a new observation, from past errors as far as they go."""

import numpy as np
from scipy.special import stdtrit

from jaxsemi.fit.periodic.forecasting.lags import convolved

_PRIOR_ERRORS = 20
"""Student's law counts for as much as so many independent past errors."""
_MEMORIES = np.array([1, 3, 9, 1e6])[:, None]
"""In cycles, or in twelves of steps if those are longer."""


def volatility(errors: np.ndarray, rows: np.ndarray, cycle: float) -> np.ndarray:
    """After each step, the size that errors have lately had, relative to that of all `rows`.

    It is a running mean that starts from 1. Its memories are averaged by how well each foretold
    the next error, under Laplace's law; the longest stands for a size that never changes.
    """
    seen, sizes = np.zeros((2, len(errors)))
    seen[rows], sizes[rows] = 1, np.abs(errors[rows]) / (np.abs(errors[rows]).mean() or 1.0)
    memories = _MEMORIES * max(cycle, 12)
    weights, prior = np.exp(-np.arange(len(errors)) / memories), memories / 4
    means = (convolved(sizes, weights) + prior) / (convolved(seen, weights) + prior)
    foretold = means[:, rows - 1]
    scores = -np.sum(sizes[rows] / foretold + np.log(foretold), axis=1)
    return np.exp(scores - np.logaddexp.reduce(scores)) @ means


def margins(
    errors: np.ndarray, independent: np.ndarray, scales: np.ndarray, freedom: float, level: float
) -> np.ndarray:
    """How far each step's interval reaches below its forecast, and above.

    Args:
        errors: past errors, with a column for each step, and NaN where there is none.
        independent: about how many of each column are independent of each other.
        scales: each step's standard deviation under the model.
        freedom: the degrees of freedom of the scales.
        level: the share of observations to hold.
    """
    ordered, counts = np.sort(errors, axis=0), np.isfinite(errors).sum(axis=0)
    tail = (1 - level) / 2
    # A new error falls below the r-th of n with probability r/(n + 1).
    ranks = np.maximum(np.rint(tail * (counts + 1)).astype(int), 1)
    ends = np.take_along_axis(ordered, np.array([ranks - 1, counts - ranks]), axis=0)
    seen = np.nan_to_num(ends * [[-1], [1]]).clip(0)
    trust = independent / (independent + _PRIOR_ERRORS * 0.025 / tail)
    return trust * seen + (1 - trust) * stdtrit(freedom, 1 - tail) * scales
