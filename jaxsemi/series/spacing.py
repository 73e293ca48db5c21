"""Even spacing, for lags: which rows are one step apart, and which times come next."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.offsets import BDay, CDay, Day

from jaxsemi.core.durations import SECONDS
from jaxsemi.core.errors import InputError
from jaxsemi.series.series import TimeSeries
from jaxsemi.series.times import Times
from jaxsemi.series.wording import counted

_JITTER = 0.25
"""The share of a step by which a time may miss its place."""
_UNITS = ("week", "day", "hour", "minute", "second")


@dataclass(frozen=True)
class Spacing:
    name: str
    """The step, such as `1 month`."""
    steps: np.ndarray
    """The steps from each row to the next."""
    last: Any
    step: Any
    """A number, a duration or an offset of the calendar, to add to the `last` time."""
    shifts: tuple[pd.DateOffset, ...] = ()
    """What then moves a date to its day of the month, and off a weekend."""
    zone: Any = None
    """The zone whose clock those dates read."""

    def ahead(self, count: int) -> pd.Index:
        """The times of so many steps after the last."""
        later = pd.Index([self.last + self.step * k for k in range(1, count + 1)])
        later, summer = sum(self.shifts, later), np.ones(count, bool)
        return later.tz_localize(self.zone, summer, "shift_forward") if self.zone else later

    @cached_property
    def linked(self) -> np.ndarray:
        """Whether each row is followed by the next after one step, with no gap."""
        return np.abs(self.steps - 1) <= _JITTER


def evenly_spaced(series: TimeSeries) -> tuple[TimeSeries, Spacing]:
    """The series with one row for each time, and its spacing. Gaps are allowed, and noted.

    >>> from jaxsemi.series.arrays import as_series
    >>> months = ["2024-01", "2024-02", "2024-03", "2024-06"]
    >>> _, spacing = evenly_spaced(as_series(months, range(4)))
    >>> spacing.name, spacing.linked
    ('1 month', array([ True,  True, False]))
    """
    series = _one_for_each_time(series)
    series.require(2)
    spacing = usual_spacing(series.times)
    steps, name = spacing.steps, series.times.name
    astray = (np.abs(steps - np.maximum(steps.round(), 1)) > _JITTER) & (steps < 5)
    if astray.mean() > 0.1:
        first = int(astray.argmax())
        raise InputError(
            f"the times are not evenly spaced: the usual step is {spacing.name}, but "
            f"{astray.mean():.0%} of the steps are no multiple of it, as from {name(first)} to "
            f"{name(first + 1)}; resample the series, or take the rows as even with --time none"
        )
    if not len(gaps := np.flatnonzero(~spacing.linked)):
        return series.noting(f"The step is {spacing.name}, with none missing."), spacing
    longest = gaps[steps[gaps].argmax()]
    note = (
        f"The step is {spacing.name}, with {counted(len(gaps), 'gap')}, which no lag bridges; "
        f"the longest is from {name(longest)} to {name(longest + 1)}."
    )
    return series.noting(note), spacing


def usual_spacing(times: Times) -> Spacing:
    """The way of counting steps that links the most rows, or the first on a tie."""
    if not times.dated:
        step, steps = _usual_step(np.diff(times.ticks))
        return Spacing(f"{step:.6g}", steps, times.clock[-1], step)
    clock, zone = times.clock, times.zone if times.in_one_zone else None
    days = (clock[1:] - clock[:-1]).min() / pd.Timedelta(days=1)
    ways = (
        _by_months(clock, zone) if days >= 24 else None,
        _by_duration(clock, zone) if days > 0 else None,
        _by_duration(times.instants, None) if days <= 0 or times.zone is not None else None,
        _by_business_days(clock, zone) if days >= 0.75 else None,
    )
    return max(filter(None, ways), key=lambda way: way.linked.sum())


def _one_for_each_time(series: TimeSeries) -> TimeSeries:
    times, repeats = series.times, series.repeats
    if (differ := repeats & ~series.copies).any():
        first = int(differ.argmax())
        advice = "remove one, choose a series with --where, or add a column to --time"
        if times.dated and times.zone is None:
            advice += "; or if the clocks went back then, give the time zone with --tz"
        raise InputError(
            f"the time {times.name(first)} is repeated with different values "
            f"({series.row_name(first)} and {series.row_name(first + 1)}), and lags need one value "
            f"for each time; {advice}"
        )
    return series.without_copies() if repeats.any() else series


def _usual_step(lengths: np.ndarray) -> tuple[float, np.ndarray]:
    """The length that most intervals have, and each interval in that unit."""
    if (lengths == lengths[0]).all():
        return float(lengths[0]), np.ones(len(lengths))
    guesses = np.unique(np.quantile(lengths, [0.1, 0.3, 0.5, 0.7], method="lower"))
    near = max((np.abs(lengths - guess) <= _JITTER * guess for guess in guesses), key=np.sum)
    step = float(np.median(lengths[near]))
    return step, lengths / step


def _by_duration(readings: pd.DatetimeIndex, zone: Any) -> Spacing:
    ticks, steps = _usual_step(np.diff(readings.asi8))
    step = pd.Timedelta(round(ticks), readings.unit)
    seconds = step.total_seconds()
    unit = next((unit for unit in _UNITS if not seconds % SECONDS[unit]), None)
    name = counted(int(seconds // SECONDS[unit]), unit) if unit else f"{seconds:.6g} seconds"
    return Spacing(name, steps, readings[-1], step, (), zone)


def _by_months(clock: pd.DatetimeIndex, zone: Any) -> Spacing | None:
    """Dates that keep to one part of the month, give or take a weekend."""
    to_end = clock.days_in_month - clock.day
    lengths = np.diff(clock.year * 12 + clock.month)
    if min(np.ptp(clock.day), np.ptp(to_end)) > 4 or not lengths.all():
        return None
    months = int(np.bincount(lengths).argmax())
    # The usual day, counted from whichever end of the month is the steadier.
    from_end = np.bincount(to_end).max() > np.bincount(clock.day).max()
    days = pd.Series(-to_end if from_end else clock.day - 1)
    shifts: tuple[pd.DateOffset, ...] = (Day(usual := days.mode()[0]),)
    if np.ptp(days) and (clock.day_of_week < 5).all():
        onwards = BDay(1 if days.mean() > usual else -1)
        shifts += (-onwards, onwards)
    name = {3: "1 quarter", 12: "1 year"}.get(months, counted(months, "month"))
    # Months are counted exactly: eleven of them are not a year.
    steps = np.where(lengths % months, lengths // months + 0.5, lengths / months)
    step = pd.DateOffset(months=months, day=31 if from_end else 1)
    return Spacing(name, steps, clock[-1].as_unit("us"), step, shifts, zone)


def _by_business_days(clock: pd.DatetimeIndex, zone: Any) -> Spacing | None:
    """Days of a week that has one or two days off."""
    working = np.bincount(clock.day_of_week, minlength=7) > 0
    days = clock.to_numpy().astype("datetime64[D]")
    if working.sum() not in (5, 6) or np.ptp(days) < np.timedelta64(14, "D"):
        return None
    steps, step = np.busday_count(days[:-1], days[1:], working), CDay(weekmask=tuple(working))
    return Spacing("1 business day", steps, clock[-1], step, (), zone)
