"""A series that is ready to fit: finite float64 values, in order of time."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError
from jaxsemi.series.numbers import suspected_code
from jaxsemi.series.times import Times
from jaxsemi.series.wording import counted, listed

ROW = "row"


@dataclass(frozen=True)
class TimeSeries:
    """Observations in order of time, with an account of what was read and what was skipped."""

    times: Times
    values: np.ndarray
    errors: np.ndarray | None
    """The standard deviation of each measurement, where it is known."""
    rows: np.ndarray
    """Each observation's line in its file, from 1, or position in its array, from 0."""
    remarks: tuple[str, ...] = ()
    time_name: str = "time"
    value_name: str = "value"
    source: Path | None = None
    index: pd.Index | None = None
    """The index of the user's pandas object, into which `rows` point."""
    hints: tuple[str, ...] = ()
    """Other ways to read the file, which may be what the user meant."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, chosen: Any) -> Self:
        errors = None if self.errors is None else self.errors[chosen]
        times, values, rows = self.times[chosen], self.values[chosen], self.rows[chosen]
        return replace(self, times=times, values=values, errors=errors, rows=rows)

    @property
    def notes(self) -> list[str]:
        """Sentences for the summary of a fit."""
        repeats = np.diff(self.times.ticks) == 0
        if not repeats.any():
            return [*self.remarks, *self.hints]
        copies = np.count_nonzero(repeats & (np.diff(self.values) == 0))
        return [
            *self.remarks,
            *self.hints,
            f"Kept all {len(self):,} rows at {len(self) - repeats.sum():,} distinct times: "
            f"{copies:,} repeat a time with the same value, and {repeats.sum() - copies:,} with "
            "another.",
        ]

    @property
    def timed(self) -> bool:
        """False if the times only count the rows."""
        return self.time_name != ROW

    @property
    def from_pandas(self) -> bool:
        """Whether the user gave pandas objects, and so expects them back."""
        return self.index is not None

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

    def row_name(self, position: int) -> str:
        return f"{'line' if self.source else 'position'} {self.rows[position]}"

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
            raise InputError(
                f"the values span {spread:.3g}, too far from 1 to square; rescale them"
            )

    def tidied(self) -> Self:
        """Without its incomplete rows, and sorted. Equal times are sorted by value."""
        series = self._without(~np.isfinite(self.times.ticks) | self.times.clock.isna(), "time")
        series = series._without(np.isnan(series.values), "value")
        series._refuse(np.isinf(series.values), "the value is infinite; remove it")
        if series.errors is not None:
            series = series._without(np.isnan(series.errors), "measurement error")
        if series.errors is not None:
            usable = np.isfinite(series.errors) & (series.errors > 0)
            series._refuse(~usable, "a measurement error must be positive; correct or remove it")
        steps = np.diff(series.times.ticks)
        if (steps > 0).all():
            return series
        ordered = series[np.lexsort((series.values, series.times.ticks))]
        return ordered.noting("Sorted the rows by time.") if (steps < 0).any() else ordered

    def _without(self, missing: np.ndarray, what: str) -> Self:
        if not missing.any():
            return self
        places = f"{'line' if self.source else 'position'} {listed(self.rows[missing])}"
        note = f"Skipped {counted(int(missing.sum()), 'row')} with a missing {what} ({places})."
        return self[~missing].noting(note)

    def _refuse(self, bad: np.ndarray, reason: str) -> None:
        if bad.any():
            raise InputError(f"{self.row_name(int(bad.argmax()))}: {reason}")


def as_series(times: Any, values: Any = None, *, sigma: Any = None, tz: Any = None) -> TimeSeries:
    """A series from times and values, from a pandas Series, or from evenly spaced values alone.

    A `TimeSeries` passes through. `sigma` is one measurement error, or one for each value.

    >>> as_series([2, 0, 1], [5.0, 3.0, float("nan")]).values
    array([3., 5.])
    """
    if isinstance(times, TimeSeries):
        if values is not None:
            raise InputError("this series has its values already; name the other arguments")
        if sigma is None and tz is None:
            return times
        errors = times.errors if sigma is None else _errors(sigma, len(times))
        return replace(times, times=times.times.in_zone(tz), errors=errors).tidied()
    frames = [given for given in (values, times) if isinstance(given, pd.Series | pd.DataFrame)]
    if values is None:
        values = times.squeeze("columns") if isinstance(times, pd.DataFrame) else times
        times = values.index if isinstance(values, pd.Series) else None
    numbers = _floats(values, "values")
    positions = np.arange(len(numbers))
    when = Times.of(positions if times is None else times).in_zone(tz)
    if len(when) != len(numbers):
        raise InputError(f"there are {len(when):,} times and {len(numbers):,} values")
    return TimeSeries(
        when,
        numbers,
        None if sigma is None else _errors(sigma, len(numbers)),
        positions,
        time_name=ROW if times is None else _name_of(times, "time"),
        value_name=_name_of(values, "value"),
        index=frames[0].index if frames else None,
        remarks=_doubts(numbers),
    ).tidied()


def _doubts(values: np.ndarray) -> tuple[str, ...]:
    code = suspected_code(values)
    if code is None:
        return ()
    doubt = f"{code:.15g} looks like a code for a missing value; if it is, replace it with NaN."
    warnings.warn(doubt, stacklevel=4)
    return (doubt,)


def _name_of(given: Any, default: str) -> str:
    name = getattr(given, "name", None)
    return default if name is None else str(name)


def _errors(sigma: Any, count: int) -> np.ndarray:
    errors = _floats(sigma if isinstance(sigma, Iterable) else [sigma] * count, "sigma")
    if len(errors) != count:
        raise InputError(f"sigma has {len(errors):,} entries for {count:,} values")
    return errors


def _floats(given: Any, what: str) -> np.ndarray:
    if np.ndim(given) != 1:
        raise InputError(f"{what}: expected one column of numbers, not shape {np.shape(given)}")
    column = pd.Series(
        np.asarray(given) if hasattr(given, "device") and not np.ma.isMA(given) else given
    )
    if column.dtype.kind in "mMc":
        raise InputError(f"{what}: expected real numbers, not {column.dtype}; times come first")
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: expected numbers ({error})") from None
