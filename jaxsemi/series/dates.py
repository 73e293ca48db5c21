"""Dates and times of day written as text. A column is read in one way, or refused."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.series.cells import MONTHS, bad_cell

_STAMP = (
    r"(?i)^(?P<date>.*?)(?:(?:^|[T\s,_]+)(?P<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[ap]m)?)"
    r"\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)?)?$"
)
_CLOCK = r"(?i)(?P<hour>\d+):(?P<minute>\d\d):?(?P<second>[\d.]*)\s*(?P<half>[ap]?)"
_ORDERS = {"ymd": ["%Y-%m-%d"], "dmy": ["%d-%m-%Y", "%d-%m-%y"], "mdy": ["%m-%d-%Y", "%m-%d-%y"]}
_SHORT_YMD = "%y-%m-%d"
_PLAIN = [
    *["%Y-%m-%d", "%Y-%m", "%m-%Y", "%Y-m-%m", "%G-w-%V-%u"],
    *["%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b", "%d-%b-%y", "%b-%d-%y"],
]
"""Forms that can be read in one way only."""
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"


def parse_dates(text: pd.Series, order: str | None = None) -> tuple[pd.Index, pd.Index, list[str]]:
    """The instants, the local clock as written, and notes. `order` is `dmy`, `mdy` or `ymd`.

    >>> parse_dates(pd.Series(["13/02/2024 5:30 pm +01:00"]))[0][0]
    Timestamp('2024-02-13 16:30:00+0000', tz='UTC')
    """
    if order is not None and order not in _ORDERS:
        raise unknown("date order", order, _ORDERS)
    cells = pa.array(text, pa.large_string())
    try:
        clock = pd.DatetimeIndex(cells.cast(pa.timestamp("us")).to_numpy(zero_copy_only=False))
        return clock, clock, []
    except pa.ArrowInvalid:
        pass
    parts = pc.extract_regex(pc.replace_substring(cells, "\n", " "), _STAMP)
    (days, day_of), (clocks, clock_of), (offsets, offset_of) = map(_distinct, parts.flatten())
    dates, notes = _read_days(days, order, text, day_of)
    clock = _spread(dates, day_of) + _spread(_read_clocks(clocks), clock_of)
    if (bad := clock.isna() & text.notna().to_numpy()).any():
        raise bad_cell(text, bad, "has an impossible time of day; correct it")
    if (offsets == "").all():
        return clock, clock, notes
    shifts = _spread(pd.TimedeltaIndex(offsets.map(_read_offset)), offset_of)
    if (bad := shifts.isna() & text.notna().to_numpy()).any():
        raise bad_cell(text, bad, "has no offset from UTC, though other times do; add it")
    return (clock - shifts).tz_localize("UTC"), clock, notes


def _distinct(part: pa.Array) -> tuple[pd.Series, np.ndarray]:
    """A million timestamps have few distinct days, and each is parsed once."""
    encoded = part.dictionary_encode()
    return encoded.dictionary.to_pandas(), encoded.indices.fill_null(-1).to_numpy()


def _spread(distinct: pd.Index, codes: np.ndarray) -> pd.Index:
    return distinct.take(codes, allow_fill=True, fill_value=pd.NaT)


def _read_days(
    days: pd.Series, order: str | None, text: pd.Series, day_of: np.ndarray
) -> tuple[pd.DatetimeIndex, list[str]]:
    if (days == "").all():
        raise bad_cell(text, text.notna(), "has no date; name both columns, as in --time Date,Time")
    dotted = order is None and days.str.fullmatch(r"\d\d?\.\d\d?\.\d+").all()
    forms = [form for name in _ORDERS if order in (None, name) for form in _ORDERS[name]]
    forms = (
        _ORDERS["dmy"] if dotted else [*_PLAIN, *forms, *[_SHORT_YMD] * (order in (None, "ymd"))]
    )
    spelled = _respelled(days)
    # Trying a form costs little on the first days, and a wrong form fails there.
    readings = {
        form: pd.DatetimeIndex(pd.to_datetime(spelled, format=form, errors="coerce"))
        for form in dict.fromkeys(forms)
        if pd.to_datetime(spelled[:20], format=form, errors="coerce").notna().any()
    }
    complete = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not complete:
        failed = min((dates.isna() for dates in readings.values()), key=np.sum, default=day_of >= 0)
        like = "like the others" if readings else "or a number"
        advice = "write dates as 2024-01-31 17:00, or name a code for a missing one with --na"
        bad = np.append(failed, False)[day_of] if readings else failed
        raise bad_cell(text, bad, f"is not a date {like}; {advice}")
    form, dates = _one_reading(complete, days)
    if "%y" in form and np.ptp(dates.year) > 90:
        raise InputError(
            f"years as short as in {days[0]!r} leave the century open; use four digits"
        )
    told = form.lower() in ("%d-%m-%y", "%m-%d-%y") and (form != "%Y-%m-%d")
    return dates, [f"Read dates such as {days[0]} as {_in_words(dates[0])}."] * told


def _respelled(days: pd.Series) -> pd.Series:
    """Lower case, with dashes between the parts and months as three letters."""
    for pattern, replacement in (
        (_WEEKDAY, ""),
        (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
        (rf"({'|'.join(MONTHS)})[a-z]*", r"-\1-"),
        (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
        (r"^q(\d)\W*(\d{4})$", r"\2q\1"),
        *((rf"^(\d{{4}})\W*q{quarter}$", rf"\1-{3 * quarter - 2}") for quarter in (1, 2, 3, 4)),
        (r"^(\d{4})\W*w(\d+)$", r"\1-w-\2-1"),
        (r"^(\d{4})m", r"\1-m-"),
        (r"[-/.,\s]+", "-"),
    ):
        days = days.str.lower().str.replace(pattern, replacement, regex=True)
    return days.str.strip("-")


def _one_reading(
    readings: dict[str, pd.DatetimeIndex], days: pd.Series
) -> tuple[str, pd.DatetimeIndex]:
    """A reading that puts the rows in order beats one that does not. Nothing else is guessed."""
    ordered = {
        form: dates
        for form, dates in readings.items()
        if dates.is_monotonic_increasing or dates.is_monotonic_decreasing
    }
    (form, dates), *rivals = (ordered or readings).items()
    for other_form, other in rivals:
        if (differ := np.flatnonzero(dates != other)).size:
            first = differ[0]
            one, two = (re.sub("[%-]", "", name).lower() for name in (form, other_form))
            raise InputError(
                f"{days[first]!r} may be {_in_words(dates[first])} or {_in_words(other[first])}; "
                f"say which with --date-order {one} or --date-order {two}"
            )
    return form, dates


def _in_words(date: pd.Timestamp) -> str:
    return f"{date.day} {date.month_name()} {date.year}"


def _read_clocks(clocks: pd.Series) -> pd.TimedeltaIndex:
    spelled = pa.array(clocks.replace("", "0:00").str.replace(",", "."), pa.large_string())
    *fields, half = (part.to_pandas() for part in pc.extract_regex(spelled, _CLOCK).flatten())
    hour, minute, second = (field.replace("", "0").astype(float) for field in fields)
    possible = (minute < 60) & (second < 61) & (hour <= np.where(half == "", 24, 12))
    hour = hour.where(half == "", hour % 12 + 12 * (half.str.lower() == "p"))
    micros = ((hour * 3600 + minute * 60 + second) * 1e6).round()
    return pd.TimedeltaIndex(micros.where(possible).to_numpy().astype("timedelta64[us]"))


def _read_offset(offset: str) -> pd.Timedelta:
    if not offset:
        return pd.NaT
    match = re.search(r"([-+])(\d\d?):?(\d\d)?$", offset)
    sign, hours, minutes = match.groups("0") if match else ("+", "0", "0")
    return pd.Timedelta(minutes=int(f"{sign}1") * (60 * int(hours) + int(minutes)))
