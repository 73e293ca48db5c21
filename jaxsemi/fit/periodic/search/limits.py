"""Which periods are searched, and how they are written."""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxsemi.core.durations import SECONDS
from jaxsemi.core.errors import InputError
from jaxsemi.fit.periodic.estimation.sampling import quantile
from jaxsemi.series.periods import period_for
from jaxsemi.series.times import Times

FEWEST_CYCLES = 2.0
MOST_CYCLES_IF_UNEVEN = 20_000
MOST_CYCLES = 2_000_000
_CALENDAR = ("1min", "1h", "1d", "1w", "1mo", "1q", "1y")
_CALENDAR_NUMBERS = tuple(map(str, (1, 4, 7, 12, 24, 48, 96, 168, 365.25, 1440, 86400, 604800)))
"""What hours, days, weeks and years come to in the usual units."""


class Span(NamedTuple):
    """The times as shares of their span, in which a frequency is a number of cycles."""

    times: Times
    shares: np.ndarray
    length: float
    """In seconds, for dates."""
    nyquist: float
    """The frequency beyond which all is an alias; infinite, unless the times are on a grid."""

    @classmethod
    def of(cls, times: Times) -> Self:
        since = times.instants - times.instants[0]
        elapsed = np.asarray(since.total_seconds() if times.dated else since)
        if len(steps := np.diff(np.unique(elapsed))) < 5:
            raise InputError("a search for the period needs at least 6 distinct times")
        usual, least = quantile(steps, 0.5), steps.min()
        # Months are not quite equal, and a logger's clock may jitter.
        monthly = times.dated and least >= 28 * SECONDS["d"]
        if np.mean(np.abs(steps / usual - 1) < 0.11) > (0.5 if monthly else 0.9):
            nyquist = elapsed[-1] / (2 * usual)
        elif np.abs(steps / least - np.rint(steps / least)).max() < 0.01:
            nyquist = elapsed[-1] / (2 * least)
        else:
            nyquist = np.inf
        return cls(times, elapsed / elapsed[-1], float(elapsed[-1]), nyquist)

    def limits(self, wanted: Any) -> tuple[float, float]:
        """The lowest and highest frequency, for a range of periods or by default.

        Uneven times resolve far more than their usual step suggests, so the default goes to a
        twentieth of the short steps.
        """
        if wanted is None:
            steps = np.diff(np.unique(self.shares))
            beyond = min(20 / quantile(steps, 0.1), MOST_CYCLES_IF_UNEVEN)
            highest = min(max(0.5 / quantile(steps, 0.5), beyond), self.nyquist, MOST_CYCLES)
            return FEWEST_CYCLES, max(highest, FEWEST_CYCLES + 0.5)
        ends = wanted.split("..") if isinstance(wanted, str) else wanted
        if not is_range(wanted) or len(ends) != 2:
            raise InputError(
                f"{wanted!r} is no range of periods; give two, as in 0.2..10 or 2h..3d"
            )
        lowest, highest = sorted(self.frequency(end) for end in ends)
        lowest = max(lowest, FEWEST_CYCLES)
        if not lowest < highest <= MOST_CYCLES:
            longest, shortest = (self.text(end) for end in (FEWEST_CYCLES, MOST_CYCLES))
            raise InputError(
                f"these times allow a search among periods from {shortest} to {longest}, which is "
                "half their span; give a range within that"
            )
        return lowest, highest

    def frequency(self, period: Any) -> float:
        return float(np.ptp(period_for(period, self.times).cycles(self.times[[0, -1]])))

    def calendar_periods(self) -> tuple[str, ...]:
        if self.times.dated:
            return _CALENDAR
        return _CALENDAR_NUMBERS if self.nyquist < np.inf else ()

    def unit(self, frequency: float) -> tuple[str, float]:
        """The unit that suits this period, and the span in that unit."""
        if not self.times.dated:
            return "", self.length
        fitting = (
            unit for unit in ("d", "h", "min") if self.length / frequency > 2 * SECONDS[unit]
        )
        unit = next(fitting, "s")
        return unit, self.length / SECONDS[unit]

    def text(self, frequency: float, digits: int = 4) -> str:
        unit, length = self.unit(frequency)
        return f"{length / frequency:.{digits}g}{unit}"


def is_calendar(text: str) -> bool:
    return text.removesuffix(".0") in (*_CALENDAR, *_CALENDAR_NUMBERS)


def is_range(period: Any) -> bool:
    return isinstance(period, tuple | list) or (isinstance(period, str) and ".." in period)
