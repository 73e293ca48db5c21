"""A series from the user's arrays, lists or pandas objects."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.series.missing_codes import suspected_code
from jaxsemi.series.series import ROW, TimeSeries
from jaxsemi.series.times import Times, as_column


def as_series(times: Any, values: Any = None, *, sigma: Any = None, tz: Any = None) -> TimeSeries:
    """A series from times and values, from a pandas Series, or from evenly spaced values alone.

    A `TimeSeries` passes through. `sigma` is one measurement error, or one for each value.

    >>> as_series([2, 0, 1], [5.0, 3.0, float("nan")]).values
    array([3., 5.])
    """
    if isinstance(times, TimeSeries):
        if values is not None:
            raise InputError("this series has its values already; name the other arguments")
        errors = times.errors if sigma is None else _errors(sigma, len(times))
        return replace(times, times=times.times.in_zone(tz), errors=errors).tidied()
    if values is None:
        values = times.squeeze("columns") if hasattr(times, "columns") else times
        times = _index(values)
    index = _index(times) if _index(values) is None else _index(values)
    times, sigma = _aligned(times, index), _aligned(sigma, index)
    numbers = _floats(values, "values")
    positions, doubts = np.arange(len(numbers)), []
    when = Times.of(positions if times is None else times).in_zone(tz)
    if len(when) != len(numbers):
        raise InputError(f"there are {len(when):,} times and {len(numbers):,} values")
    if (code := suspected_code(numbers)) is not None:
        doubts = [f"{code:.15g} looks like a code for a missing value; if so, replace it with NaN."]
        warnings.warn(doubts[0], stacklevel=3)
    errors = None if sigma is None else _errors(sigma, len(numbers))
    names = ROW if times is None else _name(times, "time"), _name(values, "value")
    return TimeSeries(when, numbers, errors, positions, (*doubts,), *names, index=index).tidied()


def _index(given: Any) -> Any:
    """That of a pandas Series, and otherwise None."""
    return given.index if hasattr(given, "iloc") else None


def _aligned(column: Any, index: Any) -> Any:
    """A pandas Series with these labels in another order is matched by label."""
    if _index(column) is None or index is None or len(column) != len(index):
        return column
    same = column.index.is_unique and column.index.symmetric_difference(index).empty
    return column.reindex(index) if same else column


def _name(given: Any, default: str) -> str:
    return default if getattr(given, "name", None) is None else str(given.name)


def _errors(sigma: Any, count: int) -> np.ndarray:
    errors = _floats(sigma if isinstance(sigma, Iterable) else [sigma] * count, "sigma")
    if len(errors) != count:
        raise InputError(f"sigma has {len(errors):,} entries for {count:,} values")
    if np.isnan(errors).all():
        raise InputError("every entry of sigma is missing; leave it out")
    return errors


def _floats(given: Any, what: str) -> np.ndarray:
    if isinstance(given, str | Path):
        raise InputError(f"{what}: expected numbers; a file is read with jaxsemi.read_series")
    if np.ndim(given) != 1:
        raise InputError(f"{what}: expected one column of numbers, not shape {np.shape(given)}")
    if (column := as_column(given)).dtype.kind in "mMc":
        raise InputError(f"{what}: expected real numbers, not {column.dtype}; times come first")
    try:
        return np.asarray(column, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: expected numbers ({error})") from None
