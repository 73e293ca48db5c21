"""Times of any kind, as instants and as readings of the local clock."""

from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.series.wording import time_name


def as_column(given: Any) -> Any:
    """Numbers as a float64 array, with NaN where one is missing; all else as a pandas Index."""
    if not hasattr(given, "to_numpy") and (array := np.atleast_1d(given)).dtype.kind in "biuf":
        return np.ma.filled(array.astype(np.float64), np.nan)
    import pandas as pd  # Importing it takes several times as long as a fit to plain numbers.

    index = pd.Index(given if np.ndim(given) else np.atleast_1d(given))
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if isinstance(index.dtype, pd.ArrowDtype):
        index = pd.Index(index.array.__arrow_array__().to_pandas())
    kind = pd.api.types.infer_dtype(index)
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return index.to_numpy(np.float64, na_value=np.nan)
    return index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index


@dataclass(frozen=True)
class Times:
    """An array of numbers, or an index of dates. The views differ only with a zone or an offset."""

    instants: Any
    """For order and elapsed time."""
    clock: Any
    """What the local clock showed, with no zone: for the phase of a day, a week or a year."""

    @classmethod
    def of(cls, given: Any) -> Self:
        """From numbers, dates, pandas periods, durations (as seconds) or text."""
        if isinstance(given, cls):
            return given
        if np.ndim(given) > 1 or getattr(given, "nlevels", 1) > 1:
            raise InputError("the times have several columns or levels; keep the right one")
        column = as_column(given)
        if column.dtype.kind == "m":
            column = column.total_seconds().to_numpy()
        if column.dtype.kind in "fM":
            return cls(column, column.tz_localize(None) if column.dtype.kind == "M" else column)
        from jaxsemi.series.parsing import cells, dates

        text = cells.present(column.to_series(range(len(column))))
        return cls(*dates.parse_dates(text, cells.Conventions()))

    @property
    def dated(self) -> bool:
        return self.clock.dtype.kind == "M"

    @property
    def zone(self) -> tzinfo | None:
        return self.instants.tz if self.dated else None

    @property
    def in_one_zone(self) -> bool:
        """False with no zone, and where each time came with an offset of its own."""
        return self.zone is not None and self.instants.tz_localize(None).equals(self.clock)

    @property
    def labels(self) -> Any:
        """For output: with the zone where there is one, and otherwise as they were written."""
        return self.instants if self.in_one_zone else self.clock

    @property
    def ticks(self) -> np.ndarray:
        """The instants as plain numbers: whole ticks of their resolution, for dates."""
        return self.instants.asi8 if self.dated else self.instants

    def __len__(self) -> int:
        return len(self.clock)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(self.instants[chosen], self.clock[chosen])

    def name(self, position: int) -> str:
        return time_name(self.clock[position])

    def in_zone(self, zone: str | tzinfo | None) -> Self:
        """Convert instants to a zone, or take times that have none for its local clock."""
        if zone is None:
            return self
        if not self.dated:
            raise InputError("a time zone needs dates, and these times are numbers; drop --tz")
        zone = _find_zone(zone) if isinstance(zone, str) else zone
        if self.zone is not None:
            return self.of(self.instants.tz_convert(zone))
        instants = self.clock.tz_localize(zone, ambiguous=self._first_pass(), nonexistent="NaT")
        if len(skipped := np.flatnonzero(instants.isna() & self.clock.notna())):
            raise InputError(
                f"{self.name(skipped[0])} does not exist in {zone}, where the clocks went forward; "
                "if these times ignore daylight saving, drop --tz"
            )
        return type(self)(instants, self.clock)

    def _first_pass(self) -> np.ndarray:
        """For the hour that the clocks repeat: whether a row belongs to its first occurrence."""
        forwards = -1 if len(self) > 1 and self.clock[0] > self.clock[-1] else 1
        clock = self.clock[::forwards]
        later = np.append(True, clock.asi8[1:] > np.maximum.accumulate(clock.asi8)[:-1])
        shuffled = np.count_nonzero(np.diff(clock.asi8) < 0) > len(clock) / 10
        return (~clock.duplicated() if shuffled else later[: len(clock)])[::forwards]


def _find_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        near = sorted(zone for zone in available_timezones() if name.lower() in zone.lower())[:3]
        raise unknown("time zone", name, near or ["UTC", "Europe/Berlin", "Asia/Tokyo"]) from None
