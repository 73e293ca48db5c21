"""Control variates: a mean, estimated as the intercept of a regression on quantities of mean 0."""

import math
from collections.abc import Sequence

import numpy as np

from jaxsemi.core.controls import CONTROL, CONTROL_SLOPE
from jaxsemi.core.protocols import Statistic
from jaxsemi.results.samples import Columns

PER_TERM = 20
"""The replications that the regression needs for each of its terms. With fewer, means are plain."""
FEWEST_UNSEEN, MOST_UNSEEN = 5, 90
"""The ends of the allowance for rare events. With a lower top, bars cover under 93% on a square
wave, where selection seldom leaves the best weights (experiments/controls.py)."""


def controls_in(columns: Columns, prefix: str = f"{CONTROL}[") -> list[np.ndarray]:
    """The controls of an arm. There are none once a replication has failed: those that are left
    are a selection, over which a control's mean need not be 0."""
    found = [values for name, values in columns.items() if name.startswith(prefix)]
    return [] if not found or columns["failed"].any() else found


def without_controls(columns: Columns) -> Columns:
    stems = f"{CONTROL}[", f"{CONTROL_SLOPE}["
    return {name: values for name, values in columns.items() if not name.startswith(stems)}


def controlled(values: np.ndarray, controls: Sequence[np.ndarray]) -> np.ndarray:
    """Stand-ins for the values, whose plain mean is the intercept and has its standard error.

    So differences, ratios and averages of them need no rules of their own. The error is the
    jackknife's (HC3). Where a control explains all but a rare event, the residuals may not show
    that event, so the squared error keeps a share, `_unseen`/N, of what the controls explain.

    >>> x = np.random.default_rng(0).normal(size=1000)
    >>> np.round(Statistic.mean_of(controlled(5 + 2 * x, [x])), 3).tolist()
    [5.0, 0.004]
    """
    count = len(values)
    if not controls or count < PER_TERM * (len(controls) + 1):
        return values
    basis, origin = _orthonormal(controls)
    mean = np.add.reduce(values, dtype=np.float64) / count
    if not (len(basis) and math.isfinite(mean)):
        return values
    slopes = basis @ (centred := values - mean)
    explained = slopes @ basis
    weights = 1 + count * origin @ basis
    kept = np.maximum(1 - 1 / count - np.einsum("ij,ij->j", basis, basis), 1e-9)
    errors = weights * (centred - explained) / kept
    errors += math.sqrt(_unseen(errors, slopes @ slopes / count) / count) * explained
    return errors + (mean + slopes @ origin - errors.sum() / count)


def controlled_pair(
    first: np.ndarray, second: np.ndarray, own: list[np.ndarray], others: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Both on the controls of both, so that what cancels in their plain difference still does."""
    is_shared = len(own) == len(others) and all(map(np.array_equal, own, others))
    controls = own if is_shared else own + others
    found = controlled(first, controls)
    return found, found if np.array_equal(first, second) else controlled(second, controls)


def controlled_mean(stand_ins: np.ndarray, precision: np.dtype) -> Statistic:
    """Its error is never below the rounding of the values, which a control can take it past."""
    value, error = Statistic.mean_of(stand_ins)
    return Statistic(value, math.hypot(error, 4 * float(np.finfo(precision).eps) * value))


def _unseen(residuals: np.ndarray, variance: float) -> float:
    """How many replications to allow for, each off by as much as the controls explain.

    The residuals' variance rests in effect on m = (Σe²)²/Σe⁴ of them. If those are few, it is
    probably too small, and the allowance is 90/m. Residuals that are negligible beside the
    explained `variance`, as rounding errors are, show no event at all.

    >>> [round(_unseen(np.arange(1000.0) < events, 1e-3)) for events in (0, 1, 3, 100)]
    [5, 90, 30, 5]
    """
    squares = np.square(residuals, dtype=np.float64)
    shares = squares / (squares.sum() + variance / 10 or 1.0)
    return max(FEWEST_UNSEEN, MOST_UNSEEN * float(shares @ shares))


def _orthonormal(controls: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The centred controls as orthonormal rows, and the point where all are 0 in those terms.

    One that is not finite, is constant or follows from the others is left out.
    """
    basis, origin, rank = np.empty((len(controls), len(controls[0]))), np.empty(len(controls)), 0
    for control in controls:
        zero = -np.add.reduce(control, dtype=np.float64) / len(control)
        if not math.isfinite(zero):
            continue
        row = control + zero
        size = left = row @ row
        if rank:
            shares = basis[:rank] @ row
            row, zero = row - shares @ basis[:rank], zero - shares @ origin[:rank]
            left = row @ row
        if left > 1e-9 * size + 1e-12 * zero**2 * len(row):
            basis[rank], origin[rank] = row / math.sqrt(left), zero / math.sqrt(left)
            rank += 1
    return basis[:rank], origin[:rank]
