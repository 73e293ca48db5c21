"""A series that is ready to fit: finite float64 values, in order of time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.series.times import Times
from jaxsemi.series.wording import counted, listed

ROW = "row"


@dataclass(frozen=True)
class TimeSeries:
    """Observations in order of time, with an account of what was read and what was skipped.

    `read_series` makes one, and `fit_periodic` and `fit_ar` take it.

    >>> import numpy as np, jaxsemi as js
    >>> js.fit_periodic(np.arange(48), np.tile([5.5, 7.0, 6.5, 4.0], 12), 4).series.values[:2]
    array([5.5, 7. ])
    """

    times: Times
    """When each value was observed."""
    values: np.ndarray
    """One for each time."""
    errors: np.ndarray | None
    """The standard deviation of each measurement, where it is known."""
    rows: np.ndarray
    """Each observation's line in its file, from 1, or position in its array, from 0."""
    remarks: tuple[str, ...] = ()
    time_name: str = "time"
    value_name: str = "value"
    source: Path | None = None
    """The file that was read, if any."""
    index: Any = None
    """The index of the user's pandas object, into which `rows` point."""
    hints: tuple[str, ...] = ()
    """Other ways to read the file, which may be what the user meant."""
    possible_times: tuple[str, ...] = ()
    """The file's other columns that vary, if none was named or recognised as the times."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: Any) -> Self:
        errors = None if self.errors is None else self.errors[chosen]
        times, values, rows = self.times[chosen], self.values[chosen], self.rows[chosen]
        return replace(self, times=times, values=values, errors=errors, rows=rows)

    @property
    def repeats(self) -> np.ndarray:
        """For each row after the first, whether it has the time of the row before."""
        return np.diff(self.times.ticks) == 0

    @property
    def copies(self) -> np.ndarray:
        """The `repeats` that have its value too."""
        return self.repeats & (np.diff(self.values) == 0)

    def without_copies(self) -> Self:
        note = f"Skipped {counted(self.copies.sum(), 'row')} with an earlier row's time and value."
        return self[np.append(True, ~self.copies)].noting(note)

    @property
    def notes(self) -> list[str]:
        """Sentences for the summary of a fit."""
        repeats, copies = self.repeats.sum(), self.copies.sum()
        kept = (
            f"Kept all {len(self):,} rows at {len(self) - repeats:,} distinct times: "
            f"{copies:,} repeat a time with the same value, and {repeats - copies:,} with another."
        )
        return [*self.remarks, *self.hints, *([kept] if repeats else [])]

    @property
    def timed(self) -> bool:
        """False if the times only count the rows."""
        return self.time_name != ROW

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add the file and the hints to any refusal."""
        try:
            yield
        except InputError as error:
            place = f"{self.source}: " if self.source else ""
            raise InputError(place + ". ".join([str(error), *self.hints])) from error.__cause__

    def noting(self, *remarks: str) -> Self:
        return replace(self, remarks=(*self.remarks, *remarks))

    def row_name(self, chosen: Any) -> str:
        """Where one observation stands in the file or the array, or where several do."""
        return f"{'line' if self.source else 'position'} {listed(np.ravel(self.rows[chosen]))}"

    def require(self, needed: int, purpose: str = "a fit") -> None:
        """Refuse a series that is too short, or constant."""
        if len(self) < needed:
            raise InputError(
                f"there are only {counted(len(self), 'usable row')}, and {purpose} needs at least "
                f"{needed}; supply a longer series"
            )
        if not (spread := float(self.values.max()) - float(self.values.min())):
            raise InputError(
                f"the values do not vary: all {len(self):,} are {self.values[0]:.12g}, so there is "
                f"nothing to fit; check that {self.value_name!r} is the right column"
            )
        if not 1e-140 < spread < 1e140:
            raise InputError(f"the values span {spread:.3g}, which cannot be squared; rescale them")

    def tidied(self) -> Self:
        """Without its incomplete rows, and sorted. Equal times are sorted by value."""
        series = self._without(~np.isfinite(np.asarray(self.times.clock)), "time")
        series = series._without(np.isnan(series.values), "value")
        series._refuse(np.isinf(series.values), "the value is infinite; remove it")
        if (errors := series.errors) is not None:
            unusable = np.isinf(errors) | (errors <= 0)
            series._refuse(unusable, "a measurement error must be positive; correct or remove it")
            series = series._without(np.isnan(errors), "measurement error")
        steps = np.diff(series.times.ticks)
        if (steps > 0).all():
            return series
        ordered = series[np.lexsort((series.values, series.times.ticks))]
        return ordered.noting("Sorted the rows by time.") if (steps < 0).any() else ordered

    def _without(self, missing: np.ndarray, what: str) -> Self:
        if not missing.any():
            return self
        note = f"Skipped {counted(missing.sum(), 'row')} with a missing {what}"
        return self[~missing].noting(f"{note} ({self.row_name(missing)}).")

    def _refuse(self, bad: np.ndarray, reason: str) -> None:
        if bad.any():
            raise InputError(f"{self.row_name(int(bad.argmax()))}: {reason}")
