"""Periods: from times to cycles u, whose fractional part is the phase, and back.

Phase 0 is where users expect it: at multiples of a numeric period, at midnight, on Monday, on
1 January. Cycle 0 holds the first observation.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from typing import Any, Literal

import numpy as np

from jaxsemi.core.durations import SECONDS, count_and_unit
from jaxsemi.core.errors import InputError
from jaxsemi.series.times import Times

_DAY = SECONDS["day"]
_MONTHS = {"mo": 1, "month": 1, "q": 3, "quarter": 3, "y": 12, "yr": 12, "year": 12}
_LONGEST_STEPS = {"min": 0.04, "h": 0.9, "d": 6, "w": 27, "mo": 88, "q": 360, "y": math.inf}
"""In days: the steps up to which a period with no unit was probably meant in each."""
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_A_MONDAY = datetime(1970, 1, 5)


@dataclass(frozen=True)
class Period(ABC):
    """Build one with `period_for`."""

    text: str
    zone: tzinfo | None
    """The zone of the data, in which new times are read too."""

    def cycles(self, times: Any) -> np.ndarray:
        """u, in float64, for the data's `Times` or for new times of any kind."""
        times = Times.of(times)
        if times.dated == isinstance(self, NumericPeriod):
            wanted = "numbers" if times.dated else "dates"
            raise InputError(f"the data's times are {wanted}, so these must be {wanted} too")
        return self._cycles(times.in_zone(self.zone))

    @abstractmethod
    def _cycles(self, times: Times) -> np.ndarray: ...

    @abstractmethod
    def phase_name(self, phase: float) -> str:
        """A phase in the user's terms, such as `17:00`, `Mon 09:00` or `1 July`."""


@dataclass(frozen=True)
class NumericPeriod(Period):
    """A period in the unit of the time column."""

    length: float
    origin: float

    def _cycles(self, times: Times) -> np.ndarray:
        return (times.ticks - self.origin) / self.length

    def phase_name(self, phase: float) -> str:
        return f"{phase * self.length:.4g}"


@dataclass(frozen=True)
class FixedPeriod(Period):
    """A duration. It follows the local clock if it fits into days, and elapsed time otherwise."""

    seconds: float
    origin: datetime

    def _cycles(self, times: Times) -> np.ndarray:
        since = _reading(times, self.seconds) - self.origin
        return np.asarray(since / timedelta(seconds=1)) / self.seconds

    def phase_name(self, phase: float) -> str:
        elapsed = phase * self.seconds
        if self.seconds <= 3600:
            return f"{elapsed:.3g} s" if self.seconds <= 60 else f"{elapsed / 60:.3g} min"
        days, minutes = divmod(round(elapsed / 60), 1440)
        clock = f"{minutes // 60:02}:{minutes % 60:02}"
        if self.seconds == 7 * _DAY:
            return f"{_A_MONDAY + timedelta(days):%a} {clock}"
        return clock if self.seconds <= _DAY else f"day {days + 1} {clock}"


@dataclass(frozen=True)
class CalendarPeriod(Period):
    """A whole number of months."""

    months: int
    origin: int
    """In months since January 1970."""
    unit: Literal["M", "Y"]
    """`M` makes months equally long, as monthly data need; `Y` keeps the days of a year equal."""

    def _cycles(self, times: Times) -> np.ndarray:
        clock = times.clock.to_numpy()
        whole = clock.astype(f"datetime64[{self.unit}]")
        length = (whole + np.timedelta64(1, self.unit)).astype(clock.dtype) - whole
        units = whole.astype(np.int64) + (clock - whole) / length
        return (units * _MONTHS["y" if self.unit == "Y" else "mo"] - self.origin) / self.months

    def phase_name(self, phase: float) -> str:
        years, months = divmod(phase * self.months + 1e-9, 12)
        starts = np.linspace(0, 365, 13) if self.unit == "Y" else _MONTH_STARTS
        days = float(np.interp(months, range(13), starts))
        date = datetime(2001, 1, 1) + timedelta(days)
        year = f", year {years + 1:.0f}" if self.months > 12 else ""
        return f"day {int(days) + 1}" if self.months < 12 else f"{date.day} {date:%B}{year}"


def period_for(period: float | str | timedelta, times: Times) -> Period:
    """The period that a number, or text such as `15min`, `1d` or `1y`, means for sorted times.

    >>> times = Times.of(["2024-03-01 06:00", "2024-03-02 18:00"])
    >>> day = period_for("1d", times)
    >>> day.cycles(times), day.phase_name(0.75)
    (array([0.25, 1.75]), '18:00')
    """
    if isinstance(period, timedelta | np.timedelta64):
        period = f"{period / np.timedelta64(1, 's'):.15g}s"
    text = str(period).strip()
    count, unit = count_and_unit(text)
    if not 0 < count < math.inf or unit not in ("", *SECONDS, *_MONTHS):
        raise InputError(
            f"period {text!r} is not understood; give a positive number in the unit of the times, "
            "or one with a unit: 30s, 15min, 1h, 1d, 1w, 1mo, 1y; or give none, to search for it"
        )
    if unit and not times.dated:
        raise InputError(
            f"period {text!r} needs dates, and the times are numbers such as {times.name(0)}; give "
            "it as a number in their unit (a year is 1 in years, 365.25 in days; a day is 86400 "
            "in seconds)"
        )
    if not times.dated:
        return NumericPeriod(text, None, count, math.floor(times.ticks[0] / count + 1e-9) * count)
    if not unit:
        step = np.median(np.diff(times.clock.unique()) / np.timedelta64(1, "D"))
        likely = next(name for name, days in _LONGEST_STEPS.items() if not step > days)
        raise InputError(f"the times are dates, so {text!r} needs a unit, as in {text}{likely}")
    zone, first = times.zone if times.in_one_zone else None, times.clock[0]
    if unit in SECONDS:
        seconds = count * SECONDS[unit]
        first = _reading(times[:1], seconds)[0]
        passed = (first - _A_MONDAY).total_seconds() % seconds
        return FixedPeriod(text, zone, seconds, first - timedelta(seconds=passed))
    if (months := round(count * _MONTHS[unit])) != count * _MONTHS[unit]:
        raise InputError(f"period {text!r} is not a whole number of months; give it in days")
    origin = (12 * (first.year - 1970) + first.month - 1) // months * months
    monthly = np.ptp(times.clock.day) <= 3 or months % 12
    return CalendarPeriod(text, zone, months, origin, "M" if monthly else "Y")


def _reading(times: Times, seconds: float) -> Any:
    """A tide does not change with the clocks; a day, its parts and its multiples do."""
    if times.zone is None or _DAY % seconds == 0 or seconds % _DAY == 0:
        return times.clock
    return times.instants.tz_convert(None)
