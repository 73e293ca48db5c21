"""Dates and times of day written as text. A column is read in one way, or refused."""

import re
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from jaxsemi.core.errors import InputError
from jaxsemi.series.parsing.cells import MONTHS, Conventions, bad_cell, cast

_CLOCK_START = r"(?:^|[Tt\s,_]+)\d\d?:\d"
_CLOCK = (
    r"(?i)^[T\s,_]*(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]m)?\s*(?P<utc>Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<offset_hour>\d\d?):?(?P<offset_minute>\d\d)?)?$"
)
_DOTTED = r"(\d[-/.]\d+[Tt\s,_]+\d\d?)[.h](\d\d)(?:\.(\d\d))?$"
_LONGEST_DATE = 40
_UNIX_LIMITS = {"s": 5e10, "ms": 5e13, "us": 5e16, "ns": 9e18}
ORDERS = {"dmy": ["%d-%m-%Y", "%d-%m-%y"], "mdy": ["%m-%d-%Y", "%m-%d-%y"], "ymd": ["%y-%m-%d"]}
_PLAIN = [
    *["%Y-%m-%d", "%Y-%m", "%m-%Y", "%Y-m-%m", "%G-w-%V-%u"],
    *["%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%b-%Y", "%Y-%b", "%d-%b-%y", "%b-%d-%y"],
]
"""Forms that can be read in one way only."""


def parse_dates(text: pd.Series, given: Conventions) -> tuple[pd.Index, pd.Index]:
    """The instants, and the local clock as written.

    >>> parse_dates(pd.Series(["13/02/2024 5:30 pm +01:00"]), Conventions())[0][0]
    Timestamp('2024-02-13 16:30:00+0000', tz='UTC')
    """
    if (plain := cast(text, pa.timestamp("us"))) is not None:
        return (clock := pd.DatetimeIndex(plain, copy=False)), clock
    if any(re.search(_DOTTED, cell) for cell in text[:20].dropna()):
        text = text.str.replace(_DOTTED, r"\1:\2:\3", regex=True).str.removesuffix(":")
    days, clocks = _split(text)
    return with_clocks(_read_days(days, given, text), clocks, text)


def with_clocks(dates: pd.Index, clocks: pd.Series, text: pd.Series) -> tuple[pd.Index, pd.Index]:
    """The instants and the local clock, from dates and times of day. A refusal quotes `text`."""
    codes, distinct = pd.factorize(clocks)
    times, offsets = (part.take(codes, fill_value=pd.NaT) for part in _read_clocks(distinct))
    if (bad := times.isna() & (codes >= 0)).any():
        raise bad_cell(text, bad, "has no time of day such as 17:00 or 5:00 pm; see --time-format")
    clock = dates.normalize() + times
    if offsets.isna().all():
        return clock, clock
    if (bad := offsets.isna() & (codes >= 0)).any():
        raise bad_cell(text, bad, "has no offset from UTC, though other times do; add it")
    return (clock - offsets).tz_localize("UTC"), clock


def parse_by_format(text: pd.Series, form: str) -> tuple[pd.Index, pd.Index]:
    """The instants and the local clock, by the codes of `strptime`, or `%s` for Unix time."""
    form = re.sub("(?<!%)%[-#]", "%", form)  # As in %-d. Leading zeros are optional anyway.
    given, codes, used = text, form, re.findall("%[^%]", form.replace("%%", ""))
    if twice := [code for code in used if used.count(code) > 1]:
        raise InputError(f"--time-format has {twice[0]} twice; %m is the month, and %M the minute")
    if ("%I" in used) != ("%p" in used):
        raise InputError("--time-format needs %I with %p for AM and PM, or %H alone for 24 hours")
    # A week stands for its Monday.
    if re.search("%[VUW]", form) and not re.search("%[uwaA]", form):
        given, codes = text + " 1", (form.replace("%Y", "%G") if "%V" in form else form) + " %u"
    try:
        if form == "%s":
            instants = _since_1970(pd.to_numeric(text, "coerce"))
        else:
            instants = pd.to_datetime(given, "coerce", format=codes, utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--time-format {form!r} cannot be used ({error})") from None
    if (bad := instants.isna() & text.notna()).any():
        raise bad_cell(text, bad, f"does not fit --time-format {form}")
    instants = pd.DatetimeIndex(instants)
    clock = instants.tz_localize(None)
    if "%z" in form:
        clock = pd.DatetimeIndex(pd.to_datetime(given, format=codes.split("%z")[0], exact=False))
    return instants if re.search("%[zZs]", form) else clock, clock


def _since_1970(counts: pd.Series) -> pd.Series:
    """In the longest unit that puts most of the times before the year 3500."""
    sizes = counts.abs()
    unit = next((unit for unit, limit in _UNIX_LIMITS.items() if sizes.median() < limit), "s")
    return pd.to_datetime(counts.where(sizes < _UNIX_LIMITS[unit]), "coerce", unit=unit, utc=True)


def _split(text: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each cell's date, and the rest. Cutting is much quicker than capturing with a pattern."""
    cells = pa.array(text, pa.large_string())
    found = pc.find_substring_regex(cells, _CLOCK_START).fill_null(-1).to_numpy()
    cuts = np.where(found < 0, _LONGEST_DATE, np.minimum(found, _LONGEST_DATE))
    choices, places = pd.factorize(cuts)
    before = [pc.utf8_slice_codeunits(cells, 0, place) for place in places]
    after = [pc.utf8_slice_codeunits(cells, place, 2**20) for place in places]
    return pc.choose(choices, *before).to_pandas(), pc.choose(choices, *after).to_pandas()


def _read_days(cells: pd.Series, given: Conventions, text: pd.Series) -> pd.DatetimeIndex:
    """A million timestamps have few distinct days, and each is parsed once."""
    day_of, days = pd.factorize(cells)
    if (days == "").all():
        raise bad_cell(text, text.notna(), "has no date; name both columns, as in --time Date,Time")
    spelled = _respelled(days)
    # Trying a form costs little on the first days, and a wrong form fails there.
    readings = {
        form: pd.to_datetime(spelled, format=form, errors="coerce")
        for form in _possible_forms(days, given.date_order)
        if pd.to_datetime(spelled[:20], format=form, errors="coerce").notna().any()
    }
    complete = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not complete:
        failures = (dates.isna()[day_of] & text.notna() for dates in readings.values())
        like = "like the others" if readings else "or a number"
        advice = "describe it with --time-format, as in %Y%m%d:%H%M, or if it is missing use --na"
        bad = min(failures, key=np.sum, default=text.notna())
        raise bad_cell(text, bad, f"is not a date {like}; {advice}")
    form, dates = _one_reading(complete, days)
    if "%y" in form and np.ptp(dates.year) > 90:
        raise InputError(f"the year of {days[0]!r} leaves the century open; use four digits")
    if form not in _PLAIN:
        given.notes.append(f"Read dates such as {days[0]} as {_in_words(dates[0])}.")
    return dates.take(day_of, fill_value=pd.NaT)


def _possible_forms(days: pd.Index, order: str | None) -> list[str]:
    if order is None and days.str.fullmatch(r"\d\d?\.\d\d?\.\d+").all():
        return ORDERS["dmy"]  # Nobody puts the month first among dots.
    # Jan-05 is a month of 2005 only if its neighbours are other months, and not other days.
    months = days.str[:3]
    monthly = ["%b-%y"] if (months[1:] != months[:-1]).all() else []
    return [*_PLAIN, *monthly, *(ORDERS[order] if order else chain(*ORDERS.values()))]


def _respelled(days: pd.Index) -> pd.Index:
    """Lower case, with dashes between the parts and months as three letters."""
    for pattern, replacement in (
        (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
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


def _one_reading(readings: dict[str, pd.Index], days: pd.Index) -> tuple[str, pd.Index]:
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


def _read_clocks(clocks: pd.Index) -> tuple[pd.TimedeltaIndex, pd.TimedeltaIndex]:
    """The time since midnight, and the offset from UTC. Each is NaT where it cannot be read."""
    found = pc.extract_regex(pa.array(clocks.where(clocks != "", "0:00")), _CLOCK)
    parts = pa.Table.from_struct_array(found).to_pandas(use_threads=False)
    numbers = parts[["hour", "minute", "second", "offset_hour", "offset_minute"]].replace("", "0")
    numbers["second"] = numbers.second.str.replace(",", ".")
    numbers, half = numbers.astype("float64[pyarrow]").astype(float), parts.half.str.lower()
    hour, minute, second, offset_hour, offset_minute = (numbers[name] for name in numbers)
    possible = (minute < 60) & (second < 61) & (hour <= np.where(half == "", 24, 12))
    hour = hour.where(half == "", hour % 12 + 12 * (half == "pm"))
    offset = (3600 * offset_hour + 60 * offset_minute).mask(parts.utc + parts.sign == "")
    since = (3600 * hour + 60 * minute + second).where(possible)
    return duration(since), duration(offset.mask(parts.sign == "-", -offset))


def duration(seconds: ArrayLike) -> pd.TimedeltaIndex:
    return pd.TimedeltaIndex(np.rint(1e6 * np.asarray(seconds)).astype("timedelta64[us]"))
