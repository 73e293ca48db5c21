"""Telling from a sample that the process breaks a constraint of signed maps."""

import math

import numpy as np

from jaxsemi.autoregression.bounds.samples import StationarySample
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.constraints.local_fit import is_function_of


def violation(constraint: Constraint, sample: StationarySample) -> str | None:
    """How the process breaks the constraint, if it does."""
    (conditions, signs), flipped = constraint.fold(sample.lags), constraint.flipped(sample.lags)
    if not is_function_of(sample.scales, conditions):
        return "its scale varies with more than b"
    if sample.shapes is None:
        is_symmetric = not np.any(flipped | (signs < 0)) or _is_symmetric(sample.innovations)
    else:
        shapes = np.where(signs < 0, sample.shapes[::-1], sample.shapes).round(9)
        if not all(is_function_of(heights, conditions) for heights in shapes):
            return "its shape varies with more than b"
        is_symmetric = np.allclose(shapes[:, flipped], shapes[::-1, flipped], atol=1e-4)
    return None if is_symmetric else "its innovations are not symmetric"


def _is_symmetric(draws: np.ndarray) -> bool:
    """Whether some odd functions, less their linear parts, average 0 within 5 standard errors."""
    frequencies = np.array([[1.0], [2.0], [4.0]])
    angles = frequencies * draws
    odd = np.sin(angles) - angles * np.cos(angles).mean(axis=1, keepdims=True)
    return bool(np.all(np.abs(odd.mean(axis=1)) < 5 * odd.std(axis=1) / math.sqrt(len(draws))))
