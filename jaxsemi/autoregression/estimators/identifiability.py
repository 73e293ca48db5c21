"""What would make an estimator fail in every replication, found before any is run."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS
from jaxsemi.autoregression.bounds.samples import keyed, stationary_samples
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.mean import place_name
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.stationarity import is_bounded
from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.identity import Keyed

Derivatives = Callable[[Any, Any], Any]
"""D as (d, rows), from θ and the lags."""


def require_identifiable(
    process: Autoregression, start: dict[str, float], constraint: Constraint
) -> None:
    first = tuple(float(start.get(name, 0.0)) for name in process.form.mean.names)
    _check(keyed(process), first, constraint, jax.enable_x64.value)


@lru_cache(maxsize=1024)
def _check(key: Keyed, start: tuple[float, ...], constraint: Constraint, x64: bool) -> None:
    process = key.value
    mean = process.form.mean
    with precision(True), jax.ensure_compile_time_eval(), np.errstate(all="ignore"):
        problems = partial(_problems, process, np.array(start), constraint, x64)
        # The trial run needs no compiling, but its innovations are normal, so it only suspects.
        lags = _trial_lags(key)
        if not any(problems(lags, partial(_differences, mean), reach=3, tolerance=1e-6)):
            return
    with precision(True), np.errstate(all="ignore"):
        lags = stationary_samples(key)[0].lags
        for message in problems(lags, mean.derivatives, reach=1, tolerance=1e-13):
            raise InputError(message)


@lru_cache(maxsize=1)
def _trial_lags(key: Keyed) -> np.ndarray:
    return np.column_stack(key.value.trial_run().lags)


def _problems(
    process: Autoregression,
    start: np.ndarray,
    constraint: Constraint,
    x64: bool,
    lags: np.ndarray,
    derivatives: Derivatives,
    reach: float,
    tolerance: float,
) -> Iterator[str]:
    """`reach` stretches the lags, to stand for those that a short run does not see."""
    lags, names = lags[is_bounded(lags).all(axis=1)], np.array(process.form.mean.names)
    noise = np.mean(np.square(process.form.scale_at(list(lags.T), process.parameters))) ** 0.5
    level = np.median(np.abs(lags))
    if not x64 and noise < ROUNDINGS * np.finfo(np.float32).eps * level:
        yield (
            f"a series near {level:.3g} with noise of {noise:.3g} is lost in float32's rounding; "
            'set precision = "float64", or centre it'
        )
    # A little off the truth, where a parameter that is 0 may hide another.
    theta = process.theta + np.linspace(0.01, 0.02, len(names)) * (np.abs(process.theta) + 0.1)
    if (alike := _dependent(np.asarray(derivatives(theta, lags)), tolerance)).any():
        yield (
            f"the data cannot determine {', '.join(names[alike])}: where the process goes, the "
            "mean's derivatives in them are 0 or depend on one another; remove or fix a parameter"
        )
    if (stuck := _stuck(start, theta, lambda theta: derivatives(theta, lags))).any():
        yield (
            f"start: the mean's derivative in {', '.join(names[stuck])} is 0 there, so the search "
            "cannot move; give a start near the true values"
        )
    stretched = np.median(lags) + reach * (lags - np.median(lags))
    for row in stretched[~np.isfinite(constraint.fold(stretched)[0]).all(axis=0)][:1]:
        place = place_name(row)
        yield f"depends_on is not finite at {place}, where the process goes; define it everywhere"


def _differences(mean: Any, theta: np.ndarray, lags: np.ndarray) -> np.ndarray:
    steps = np.diag(1e-6 * (np.abs(theta) + 0.1))
    return np.array([mean(theta + step, lags) - mean(theta - step, lags) for step in steps])


def _dependent(columns: np.ndarray, tolerance: float) -> np.ndarray:
    """Which of them take part in a linear dependence."""
    columns = columns[:, np.isfinite(columns).all(axis=0)]
    columns = np.nan_to_num(columns / np.linalg.norm(columns, axis=1, keepdims=True))
    _, sizes, directions = np.linalg.svd(np.linalg.qr(columns.T, "r"))
    return (np.abs(directions[np.sum(sizes > tolerance) :]) > 1e-3).any(axis=0)


def _stuck(start: np.ndarray, goal: np.ndarray, derivatives: Callable[..., Any]) -> np.ndarray:
    """The parameters whose derivative stays 0, though all others move to the goal."""
    stuck = np.ones(len(start), bool)
    while stuck.any():
        flat = stuck & ~np.asarray(derivatives(np.where(stuck, start, goal))).any(axis=1)
        if np.array_equal(flat, stuck):
            break
        stuck = flat
    return stuck
