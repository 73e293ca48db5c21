"""From the user's data to rows that can be fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.fit.periodic.estimation.sampling import FEWEST_ROWS, Observations, quantile
from jaxsemi.fit.transforms import Transform
from jaxsemi.series.arrays import as_series
from jaxsemi.series.periods import Period
from jaxsemi.series.series import TimeSeries

WILD = 1e6


def checked_series(times: Any, values: Any, sigma: Any, tz: Any) -> TimeSeries:
    series = _without_copies(as_series(times, values, sigma=sigma, tz=tz))
    series.require(FEWEST_ROWS, "a periodic fit")
    _refuse_wild_values(series)
    return series


def transformed(series: TimeSeries, transform: Transform) -> TimeSeries:
    """To first order, an error σ in y is an error σ/y in ln y, and σ/y · log e in any base."""
    if not transform.logarithmic:
        return series
    values, errors = transform.levels(series), series.errors
    if errors is not None:
        errors = errors / series.values * transform.forward(np.array(np.e))
    name = transform.prefix + series.value_name
    return replace(series, values=values, errors=errors, value_name=name)


def with_fair_errors(series: TimeSeries, residuals: np.ndarray) -> TimeSeries:
    """Logarithms, with errors that do not follow their own rows' noise.

    Unless σ is proportional to y, σ/y is small where the noise is high, and would lift the curve.
    Ordinary rows tell how strong that dependence is. A row far below the curve keeps its error.

    Args:
        residuals: from a first fit, in natural logarithms.
    """
    assert series.errors is not None
    stated = errors = series.errors
    is_far = np.abs(residuals) > 5 * np.median(np.abs(residuals))
    noise = np.where(is_far & (residuals < 0), 0, residuals)
    for _ in range(2):  # The second time, which errors are large no longer depends on the noise.
        is_ordinary = ~is_far & (errors < 3 * np.median(errors))
        moments = np.cov(residuals[is_ordinary], np.log(stated[is_ordinary]), bias=True)[0]
        errors = stated * np.exp(np.clip(-moments[1] / (moments[0] or 1), 0, 1) * noise)
    return replace(series, errors=errors)


def folded(series: TimeSeries, period: Period) -> Observations:
    """The rows, with their times counted in periods."""
    cycles = period.cycles(series.times)
    _require_phases(cycles, period.text)
    return Observations(cycles, _elapsed(series, cycles), series.values, series.errors)


def _without_copies(series: TimeSeries) -> TimeSeries:
    """Rows that were merely written twice would pass for proof that there is no noise."""
    many = series.copies.sum() > max(0.9 * series.repeats.sum(), len(series) / 20)
    return series.without_copies() if many else series


def _elapsed(series: TimeSeries, cycles: np.ndarray) -> np.ndarray:
    """Elapsed time in periods, where it differs from the local clock."""
    if series.times.zone is None:
        return cycles
    ticks = series.times.ticks - series.times.ticks[0]
    if np.array_equal(ticks, series.times.clock.asi8 - series.times.clock.asi8[0]):
        return cycles
    return ticks / ticks[-1] * np.ptp(cycles)


def _require_phases(cycles: np.ndarray, period: str) -> None:
    span = np.ptp(cycles)
    if span < 0.5:
        raise InputError(
            f"the times span only {span:.2g} of the period {period}, so nothing is seen to repeat; "
            "check the period and its unit"
        )
    if span > 1e10:
        raise InputError(
            f"the times span {span:.2g} periods of {period}, too many to keep the phase; check "
            "the period and its unit"
        )
    if np.ptp((cycles - cycles[0] + 0.5) % 1) < 0.02:
        raise InputError(
            f"all the times fall at the same phase of the period {period}, so its shape cannot be "
            "seen; the period must be longer than the step between rows"
        )


def _refuse_wild_values(series: TimeSeries) -> None:
    """A fill value such as 1e36 would leave no digits for the rest of the data."""
    distances = np.abs(series.values - quantile(series.values, 0.5))
    ordered = np.sort(distances[distances > 0])
    leaps = np.flatnonzero(ordered[1:] > WILD * ordered[:-1])
    if len(leaps) and leaps[-1] > len(ordered) / 2:
        row = int(distances.argmax())
        raise InputError(
            f"{series.row_name(row)}: {series.values[row]:.6g} is over a million times further out "
            "than the other values; if it marks a missing value, give it to --na or make it NaN"
        )
