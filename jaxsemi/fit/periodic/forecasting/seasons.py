"""Exponential smoothing of each phase, for a seasonal shape that drifts.

With s steps in a cycle and B the step back, the model is

    (1 − φB)(1 − Bˢ)y = (1 − θB)(1 − ΘBˢ)ε.

Θ near 1 keeps the shape fixed, and Θ = 0 repeats the last cycle. With φ = 1 the latest growth goes
on, as in Box and Jenkins's airline model; a smaller φ damps it. Having three parameters and no
fitted curve, the model suits short series.
"""

import numpy as np

from jaxsemi.fit.periodic.estimation.noise import recurse
from jaxsemi.fit.periodic.forecasting.lags import Outlook, convolved

_SEASONAL_WEIGHTS = (0, 0.3, 0.5, 0.7, 0.85, 0.97)
"""The values of Θ."""
_WEIGHTS = (-0.3, 0, 0.25, 0.5, 0.7, 0.85)
"""The values of θ."""
_PARAMETERS = 3


def seasonal_outlook(values: np.ndarray, rows: np.ndarray, slots: int, steps: int) -> Outlook:
    """The average over θ and Θ, by the likelihood of some `rows` after the first cycle."""
    scores, outlooks, ahead = [], [], np.arange(steps)
    for seasonal_weight in _SEASONAL_WEIGHTS:
        surprises, variances, levels = _by_phase(values, slots, seasonal_weight)
        spreads, levels = np.resize(variances[-slots:] ** 0.5, steps), np.resize(levels, steps)
        echoes = np.where(ahead % slots, 0, np.where(ahead, 1 - seasonal_weight, 1))
        for weight in _WEIGHTS:
            pairs = np.array([surprises[1:], surprises[:-1]])
            (now, before), pivots = _innovations(pairs, weight)
            used = rows - slots - 1
            decay = np.clip(now[used] @ before[used] / (before[used] @ before[used] or 1), 0, 1)
            errors = now - decay * before
            volume = np.log(variances[used + 1] * pivots[used]).sum()
            scores.append(-(len(used) * np.log(errors[used] @ errors[used] + 1e-300) + volume) / 2)
            first = decay * surprises[-1] - weight * errors[-1] / pivots[-2] ** 0.5
            path = levels + convolved(first * decay**ahead * spreads, echoes)
            response = np.append(1, (decay - weight) * decay ** ahead[:-1])
            errors = np.append(np.zeros(slots + 1), spreads[0] * errors)
            outlooks.append((path, errors, convolved(response, echoes)))
    chances = np.exp(scores - np.logaddexp.reduce(scores))
    path, errors, response = (chances @ np.array(part) for part in zip(*outlooks, strict=True))
    return Outlook(path, errors, response, _PARAMETERS)


def _by_phase(values: np.ndarray, slots: int, weight: float) -> tuple[np.ndarray, ...]:
    """Each phase smoothed on its own, from the second cycle on.

    Returns the standardised errors; their variances, and those of one more cycle; and each
    phase's next value.
    """
    changes = values[slots:] - values[:-slots]
    table = np.append(changes, np.zeros(-len(changes) % slots)).reshape(-1, slots).T
    errors, pivots = _innovations(table.copy(), weight)
    errors, variances = errors.T.ravel()[: len(changes)], pivots.repeat(slots)[: len(values)]
    unspent = weight * errors[-slots:] / variances[-2 * slots : -slots] ** 0.5
    return errors, variances, values[-slots:] - unspent


def _innovations(values: np.ndarray, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """The standardised prediction errors of values that are εₜ − weight·εₜ₋₁, on the last axis.

    They are exact from the first value on. Their variances follow, with that of the next.
    """
    powers = float(weight) ** (2 * np.minimum(np.arange(1, values.shape[-1] + 2), 200))
    pivots = (1 - powers * weight**2) / (1 - powers)
    return recurse(weight / pivots[:-2], values) / pivots[:-1] ** 0.5, pivots
