"""The times of a table, from one column or from several."""

import re

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError, located
from jaxsemi.series.parsing.cells import MONTH, MONTHS, NUMBER, Conventions, bad_cell, present
from jaxsemi.series.parsing.dates import duration, parse_by_format, parse_dates, with_clocks
from jaxsemi.series.parsing.numbers import parse_numbers
from jaxsemi.series.times import Times
from jaxsemi.series.wording import time_name

_PART = r"\d{1,4}(\.0*)?|[A-Za-z]{3,}\.?|[QqMmWw]\d\d?"
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EVIDENT_DATE = rf"""(?ix) \d+ [-/.] \w+ [-/.] \d+ .* | \d{{4}} \W? [-qmw]\d\d? | q\d \W? \d{{4}}
    | \d\d? [-/] \d{{4}} | (19|20)\d\d (0[1-9]|1[0-2]) [0-3]\d
    | (\w+,?\s)? (\d+\W)? {MONTH} \W* \d\d? (\w\w)? \b.*"""
_PARTS = {
    "year": (r"y+|yr|year|jahr", 1000, 9999),
    "quarter": (r"q|qtr|quarter", 1, 4),
    "month": (r"mo|mon|month|monat", 1, 12),
    "week": (r"wk|week", 1, 53),
    "day of year": (r"doy|yday|jday|day.?of.?year", 1, 366),
    "day": (r"d+|dy|day|tag", 1, 31),
    "hour": (r"h+|hr|hour", 0, 24),
    "minute": (r"min|minute", 0, 59),
    "second": (r"sec|second", 0, 60),
}
"""The parts of a time, with the names of their columns and their ranges."""
_IN_ORDER = "list year, month, day, hour in this order"
_NEXT = {"month": "day", "day": "hour", "day of year": "hour", "hour": "minute", "minute": "second"}


def read_times(columns: list[pd.Series], given: Conventions) -> Times:
    """From numbers, timestamps, a date and a time of day, or parts such as year and quarter."""
    with located("in " + ", ".join(repr(cells.name) for cells in columns)):
        if given.time_format == "none" and len(columns) == 1:
            return Times.of(parse_numbers(columns[0], given))
        if form := given.time_format:
            first, *rest = (cells.astype("str") for cells in columns)
            text = first.str.cat(rest, "," if "," in form else " ") if rest else first
            return Times(*parse_by_format(text, form))
        if len(columns) == 1:
            return _from_one(columns[0], given)
        columns = [*columns[:-1], _with_colons(columns[-1])]
        clock = next((cells for cells in columns if _mostly(cells, r"\d\d?:\d\d.*")), None)
        dates = _assembled([cells for cells in columns if cells is not clock], given)
        return Times.of(dates) if clock is None else Times(*with_clocks(dates, clock, clock))


def holds_dates(cells: pd.Series) -> bool:
    return _mostly(cells, _EVIDENT_DATE) if is_text(cells) else cells.dtype.kind not in "iufm"


def _with_colons(cells: pd.Series) -> pd.Series:
    """Clock times such as 18.30.00 or 18.30. Decimal hours would have .5, or pass .59."""
    if not _mostly(cells, r"\d\d?[.h]\d\d(\.\d\d)?"):
        return cells
    clock = cells.dropna().str.fullmatch(r"([01]?\d|2[0-4])[.h][0-5]\d(\.[0-5]\d)?").all()
    halves = cells.dropna().str.fullmatch(r"\d+\.[05]0").all()
    return cells.str.replace("[.h]", ":", regex=True) if clock and not halves else cells


def is_text(cells: pd.Series) -> bool:
    return cells.dtype.kind not in "iufMm" and not isinstance(cells.dtype, pd.PeriodDtype)


def _mostly(cells: pd.Series, pattern: str) -> bool:
    sample = present(cells[:1000]).dropna()[:50] if is_text(cells) else []
    return sum(re.fullmatch(pattern, cell) is not None for cell in sample) > len(sample) / 2


def _from_one(cells: pd.Series, given: Conventions) -> Times:
    if cells.dtype.kind not in "iuf" and not is_text(cells):
        return Times.of(cells)
    if is_text(cells) and not _mostly(cells, f"(?ix) {NUMBER}") and cells.notna().any():
        return Times(*parse_dates(cells, given))
    values = parse_numbers(cells, given)
    if (dates := _compact_dates(_undotted(values), cells)) is None:
        return Times.of(values)
    first = dates.notna().argmax()
    given.notes.append(f"Read times such as {cells.iloc[first]} as {time_name(dates[first])}.")
    return Times.of(dates)


def _undotted(values: np.ndarray) -> np.ndarray:
    """Months written 2024.01 or 01.2024, as 202401. As decimals they are uneven or unsorted."""
    if not (known := np.isfinite(values)).any() or values[known].max() >= 2200:
        return values
    whole, fraction = np.divmod(values, 1)
    parts = (10_000 * fraction, whole) if values[known].max() < 13 else (whole, 100 * fraction)
    years, months = np.round(parts, 6)
    distinct = np.unique(years[known])
    yearly = 1 < len(distinct) <= known.sum() / 3 and np.ptp(distinct) < 2 * len(distinct)
    dated = np.isin(years, range(1600, 2200)) & np.isin(months, range(1, 13))
    return 100 * years + months if yearly and dated[known].all() else values


def _compact_dates(values: np.ndarray, cells: pd.Series) -> pd.DatetimeIndex | None:
    """Whole numbers such as 20240131, if all are dates. As numbers they would jump each month."""
    if not len(given := values[np.isfinite(values)]) or (given % 1).any():
        return None
    digits = len(f"{given[0]:.0f}")
    years, rest = np.divmod(values, 10.0 ** max(digits - 4, 0))
    if np.nanmin(years) >= 1600 and np.nanmax(years) < 2200:
        if digits in _COMPACT:
            text = pd.Series(values).where(np.isfinite(values)).astype("Int64").astype("str")
            dates = pd.DatetimeIndex(pd.to_datetime(text, "coerce", format=_COMPACT[digits]))
            if dates.notna().sum() == len(given):
                return dates
        part = {5: "quarter", 6: "week", 7: "day of year"}.get(digits)
        several = np.nanmin(years) < np.nanmax(years)
        if part and several and 1 <= np.nanmin(rest) < np.nanmax(rest) <= _PARTS[part][2]:
            return _days({"year": years, part: rest}, cells)
    # Other packed times, such as 230131 or 0945, leap to the next hundred again and again.
    steps = np.diff(np.unique(given))
    leaps = (steps > 40) & (steps < 100)
    if given.min() >= 0 and (given % 100).max() < 60 and 3 <= leaps.sum() <= np.sum(steps <= 40):
        advice = "describe it with --time-format, as in %y%m%d; `none` keeps plain numbers"
        raise bad_cell(cells, values == given[0], f"seems to be a packed time; {advice}")
    return None


def _part_values(cells: pd.Series, given: Conventions) -> tuple[np.ndarray, str | None]:
    """Its numbers, and which part they are if the name or the spelling says."""
    if _mostly(cells, r"[A-Za-z]{3,}\.?"):
        months = cells.str[:3].str.lower().map({name: i for i, name in enumerate(MONTHS, 1)})
        if (bad := months.isna() & cells.notna()).any():
            raise bad_cell(cells, bad, "is not the English name of a month; use its number")
        return months.to_numpy(np.float64), "month"
    for part in ("quarter", "month", "week"):
        if _mostly(cells, rf"(?i){part[0]}\d\d?"):
            return parse_numbers(cells.str[1:], given), part
    return parse_numbers(cells, given), part_named(cells)


def part_named(cells: pd.Series) -> str | None:
    """The part of a time, such as `month`, that a column's name says it is."""
    name = str(cells.name).strip("# ").lower()
    return next((part for part, (names, _, _) in _PARTS.items() if re.fullmatch(names, name)), None)


def _assembled(columns: list[pd.Series], given: Conventions) -> pd.Index:
    """Unnamed parts go from the largest to the smallest, and their range tells what they are."""
    parts: dict[str, np.ndarray] = {}
    dates, previous = None, ""
    if not _mostly(columns[0][:200].astype("str"), _PART):
        dates, previous = _from_one(columns.pop(0), given).clock, "day"
        if dates.dtype.kind != "M":
            raise InputError("the first must hold a date, or a year of four digits")
    for cells in columns:
        values, part = _part_values(cells, given)
        top = np.nanmax(values, initial=0)
        if part is None and dates is None and 1000 <= top <= 9999 and "year" not in parts:
            part = "year"
        if part in (None, "day") and previous == "year":
            sizes = {"quarter": top == 4, "month": top <= 12, "week": top in (52, 53)}
            guess = next((name for name in sizes if sizes[name]), "day of year")
            part = guess if part is None else "day of year" if top > 31 else part
        previous = part = part or _NEXT.get(previous, "")
        if part == "hour" and top > 24:
            values, parts["minute"] = np.divmod(values, 100)
        if not part or part in parts:
            raise InputError(f"{cells.name!r} is unclear; {_IN_ORDER}")
        _, low, high = _PARTS[part]
        fraction = (values % 1 > 0) & (part not in ("hour", "minute", "second"))
        if (bad := (values < low) | (values > high) | fraction).any():
            raise bad_cell(cells, bad, f"is not a {part} from {low} to {high}; see --time-format")
        parts[part] = values
    dates = _days(parts, columns[0]) if dates is None else dates
    seconds = 3600 * parts.get("hour", 0) + 60 * parts.get("minute", 0) + parts.get("second", 0)
    return dates + duration(np.broadcast_to(seconds, len(dates)))


def _days(parts: dict[str, np.ndarray], first: pd.Series) -> pd.DatetimeIndex:
    if "year" not in parts or ("day" in parts and "month" not in parts and "week" in parts):
        raise InputError(_IN_ORDER)
    month = parts.get("month", 3 * parts.get("quarter", 1) - 2)
    starts = ((parts["year"] - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = pd.DatetimeIndex(starts.astype("datetime64[us]"))
    if "week" in parts:  # Week 1 is the one with 4 January in it.
        days = 3 - (dates.day_of_week.to_numpy() + 3) % 7 + 7 * (parts["week"] - 1)
        return dates + days.astype("timedelta64[D]")
    day = parts.get("day of year", parts.get("day", np.ones(len(dates))))
    last = dates.days_in_month if "month" in parts else 365 + dates.is_leap_year
    if (bad := day > last).any():
        raise bad_cell(first, bad, "begins a date that does not exist; correct it")
    return dates + (day - 1).astype("timedelta64[D]")
