"""A period that was rounded, made exact enough for the number of cycles."""

from dataclasses import replace
from decimal import Decimal

import numpy as np

from jaxsemi.core.durations import count_and_unit
from jaxsemi.fit.periodic.estimation.timing import Timing
from jaxsemi.fit.periodic.methods import ScaledFit
from jaxsemi.fit.periodic.search.limits import FEWEST_CYCLES, MOST_CYCLES, Span, is_calendar
from jaxsemi.fit.periodic.search.result import PeriodSearch
from jaxsemi.fit.periodic.search.searching import is_slight, search_between
from jaxsemi.series.periods import CalendarPeriod, Period
from jaxsemi.series.series import TimeSeries

_WIDEST = 0.06
"""The last digit of 1 or of 0.6 is too wide a licence."""
_FALSE_ALARM = 1e-3
_SHORT = 2000


def refined(series: TimeSeries, period: Period, fit: ScaledFit) -> PeriodSearch | None:
    """The search within the period's last digit, if it clearly finds a better one."""
    count, unit = count_and_unit(period.text)
    if isinstance(period, CalendarPeriod) or (unit and count % 1 == 0 and count < 100):
        return None
    digits = Decimal(period.text.lower().rstrip("abcdefghijklmnopqrstuvwxyz ")).as_tuple()
    leeway, cycles = min(10.0 ** int(digits.exponent) / count, _WIDEST), fit.sampling.span
    lowest, highest = max(cycles / (1 + leeway), FEWEST_CYCLES), cycles / (1 - leeway)
    if not (1e-4 < highest - lowest < MOST_CYCLES and _in_doubt(fit, is_calendar(period.text))):
        return None
    span = Span.of(series.times)
    search = search_between(series, span, (lowest, highest), [period.text])
    shortest, longest = search.limits
    inside = shortest + search.standard_error < search.estimate < longest - search.standard_error
    if search.calendar or search.false_alarm > _FALSE_ALARM or not inside:
        return None
    return replace(search, given=period.text)


def is_a_multiple(fit: ScaledFit) -> bool:
    """Whether only high harmonics carry the curve. Some such period lies near almost any other."""
    curve = fit.smooth.curve
    powers = curve.coefficients[curve.columns.periodic] ** 2
    return bool(powers[:4].sum() < 0.05 * powers.sum())


def _in_doubt(fit: ScaledFit, calendar: bool) -> bool:
    """A slight error shows as a drift of phase, and a large one leaves little of the curve.

    A search costs ten fits or more. A period such as 24 is seldom wrong, so it is doubted less.
    Any other is always checked in a short series, where the few rows on a sharp edge that would
    show the drift pass for spikes.
    """
    if np.count_nonzero(np.diff(fit.sampling.elapsed)) < 10:
        return False
    if not calendar and len(fit.sampling.cycles) <= _SHORT:
        return True
    timing, smooth = Timing.of(fit.sampling, fit.smooth), fit.smooth
    score = abs(timing.step) / max(timing.error, calendar * timing.sandwich_error, 1e-300)
    slight = is_slight(abs(timing.step) * fit.sampling.span, score**2 / 2, len(smooth.errors))
    drifts = score > 3 and not (calendar and slight)
    curve = smooth.curve.periodic_part(fit.sampling.cycles)
    return bool(drifts or curve.var() < smooth.errors.var() / (100 if calendar else 2))
