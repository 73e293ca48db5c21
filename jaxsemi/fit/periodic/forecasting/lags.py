"""A long autoregression for evenly spaced residuals, with few free coefficients.

The next residual is regressed on a line, on the latest residuals, on their means over ever longer
stretches, and on those at about the same phase of earlier cycles. Each group of coefficients has a
Gaussian prior whose variance maximises the marginal likelihood, so a group that does not help
drops out.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import fft

_LATEST = ((1, 2), (3, 4), (5, 6, 7, 8))
_SINGLE_CYCLES = 7
_CYCLES_AVERAGED = (4, 8, 16)
_OFFSETS = range(-2, 4)
_HUBER = 3
"""An equation whose error is over so many times the mean size counts for less."""
_ROUNDS = 20


class Outlook(NamedTuple):
    """What one model says of the steps ahead."""

    path: np.ndarray
    errors: np.ndarray
    """Its errors so far, one step ahead."""
    response: np.ndarray
    """The effect of an error of 1 on its own step, and on each later one."""
    parameters: float
    """Their effective number."""


class Lags(NamedTuple):
    """eₜ = level + slope·t + Σₖ weightₖ·eₜ₋ₖ + errorₜ, where t is 0 at the last residual."""

    weights: np.ndarray
    level: float
    slope: float
    before: float
    """What stands for the residuals before the first."""
    errors: np.ndarray
    parameters: float

    @classmethod
    def fit(cls, residuals: np.ndarray, rows: np.ndarray, cycle: float) -> Self:
        """From the equations of some `rows`. `cycle` is the number of steps in a period."""
        count, (filters, groups) = len(residuals), _filters(len(residuals), cycle)
        size, before = residuals.std() or 1.0, residuals[: max(round(cycle), 8)].mean()
        line = size * np.array([np.ones(count), np.arange(1 - count, 1) / count + 0.5])
        design = np.vstack([convolved(residuals - before, filters) + before, line])
        groups = np.append(groups, groups[-1] + [1, 2])
        used, response = design[:, rows], residuals[rows]
        misses = np.abs(response - _shrunk(used, response, groups)[0] @ used)
        roots = np.sqrt(np.minimum(1, _HUBER * misses.mean() / (misses + 1e-300)))
        coefficients, parameters = _shrunk(roots * used, roots * response, groups)
        # The forecast is a mean, so large errors count in full in its level.
        coefficients[-2] += np.mean(response - coefficients @ used) / size
        level, slope = size * coefficients[-2:]
        weights, errors = coefficients[:-2] @ filters[:, 1:], residuals - coefficients @ design
        return cls(weights, level + slope / 2, slope / count, before, errors, parameters)

    def outlook(self, history: np.ndarray, steps: int) -> Outlook:
        padded = np.append(np.full(len(self.weights), self.before), history)
        path = self._continued(padded, self.level + self.slope * np.arange(1, steps + 1))
        response = self._continued(np.zeros(len(self.weights)), np.eye(1, steps)[0])
        return Outlook(path, self.errors, response, self.parameters)

    def _continued(self, history: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        reach, backwards = len(self.weights), self.weights[::-1].copy()
        path = np.append(history[-reach:], inputs)
        for step in range(len(inputs)):
            path[reach + step] += path[step : reach + step] @ backwards
        return path[reach:]


def convolved(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σₖ weightₖ·valueₜ₋ₖ along the last axis, from k = 0."""
    count = values.shape[-1]
    size = fft.next_fast_len(count + weights.shape[-1], real=True)
    return fft.irfft(fft.rfft(values, size) * fft.rfft(weights, size), size)[..., :count]


def _filters(count: int, cycle: float) -> tuple[np.ndarray, np.ndarray]:
    """The weights by lag of each regressor, which is a mean of some lags; and its group."""
    groups: list[list[Any]] = [[[lag] for lag in lags] for lags in _LATEST]
    longest = min(count / 3, max(16 * cycle, 64))
    groups += [[np.arange(2**power) + 1] for power in range(3, int(np.log2(longest)) + 1)]
    cycles = np.rint(cycle * np.arange(1, min(16, count / cycle / 2) + 0.01)).astype(int)
    averaged = (cycles[:many] for many in _CYCLES_AVERAGED if many <= len(cycles))
    for lags in (*cycles[:_SINGLE_CYCLES, None], *averaged):
        groups.append([lags + offset for offset in _OFFSETS if lags[0] + offset > 0])
    means = [lags for group in groups for lags in group]
    filters = np.zeros((len(means), 1 + max(map(max, means))))
    for weights, lags in zip(filters, means, strict=True):
        weights[lags] = 1 / len(lags)
    return filters, np.repeat(np.arange(len(groups)), list(map(len, groups)))


def _shrunk(
    design: np.ndarray, response: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, float]:
    """The posterior mean and the effective number of parameters, by MacKay's iteration."""
    gram, moments, total = design @ design.T, design @ response, response @ response
    priors, noise = np.where(groups == 0, 1.0, 0.01), total / len(response)
    if not total:
        return np.zeros(len(groups)), 0.0
    for _ in range(_ROUNDS):
        root = np.sqrt(priors / noise)
        inverse = np.linalg.inv(root[:, None] * gram * root + np.eye(len(root)))
        mean, kept = root * (inverse @ (root * moments)), 1 - inverse.diagonal()
        squares = max(total - mean @ (2 * moments - gram @ mean), 1e-8 * total)
        noise = squares / max(len(response) - kept.sum(), 1)
        variances = np.bincount(groups, mean**2) / (np.bincount(groups, kept) + 1e-9)
        priors = variances.clip(0, 4)[groups]
    return mean, float(kept.sum())
