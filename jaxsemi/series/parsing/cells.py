"""What one cell of a table looks like, and the error that points at one."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxsemi.core.errors import InputError

_MARKERS = "NA N/A NaN NaT null nil none missing <NA> - -- --- – — . .. ... ? * \\N"
SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV")
MISSING = frozenset(
    spelling
    for marker in ("", *_MARKERS.split(), *SPREADSHEET_ERRORS)
    for spelling in (marker, marker.lower(), marker.upper(), marker.capitalize())
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

NUMBER = r"""[-+−]? [$€£¥]?
    ( \d* [.,]? \d+ \.? | \d{1,3} ([.,'’\s] \d{3})+ ([.,] \d+)? | inf | infinity )
    (e [-+]? \d+)? \s? [%$€£¥]?"""
MONTH = rf"({'|'.join(MONTHS)})[a-z]*\.?"
_DATE = rf"""([a-z]+,?\s)? (
    \d+ [-/.] \d+ ([-/.] \d+)? | \d{{8}} | \d{{4}} [-\s]? [qmw]\d+ | q\d [-\s]? \d{{4}}
    | (\d+ [a-z]{{0,2}} [-/.\s]*)? {MONTH} ([-/.,\s]* \d+ [a-z]{{0,2}}){{1,2}} )"""
_CLOCK = r"\d+ : \d\d (: \d\d ([.,] \d+)?)? \s? ([ap]m)? \s? ([a-z]{1,4} | [-+] [\d:]+)?"
_DATUM = re.compile(rf"(?ix) {NUMBER} | {_DATE} ([t\s,]+ {_CLOCK})? | {_CLOCK}")


@dataclass
class Conventions:
    """What is known of how a table's cells are written. Reading them adds to the `notes`."""

    separator: str = ""
    decimal: str | None = None
    date_order: str | None = None
    time_format: str | None = None
    notes: list[str] = field(default_factory=list)


class Look(Enum):
    EMPTY = auto()
    DATUM = auto()
    """A number, a date or a time of day."""
    WORD = auto()
    GARBLED = auto()
    """Digits and punctuation that make no datum, as when a line is split at the wrong places."""


@lru_cache(maxsize=4096)
def look_of(cell: str) -> Look:
    """
    >>> [look_of(cell).name for cell in ("5,78", "31 Jan 2024", "degC", "n/a", "00:00;5")]
    ['DATUM', 'DATUM', 'WORD', 'EMPTY', 'GARBLED']
    """
    cell = cell.strip()
    if cell in MISSING:
        return Look.EMPTY
    if len(cell) < 60 and _DATUM.fullmatch(cell):
        return Look.DATUM
    return Look.GARBLED if re.fullmatch(r"[\W\d]*\d\W*", cell[:60]) else Look.WORD


def plain_name(name: str) -> str:
    """A column's name without its case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


def present(cells: pd.Series, codes: tuple[str, ...] = ()) -> pd.Series:
    """Trimmed text, with nothing where it says that the entry is missing."""
    cells = cells.astype("str").str.strip()
    if cells.str.len().min() > max(map(len, markers := [*MISSING, *codes])):  # As timestamps are.
        return cells
    return cells.mask(missing) if (missing := cells.isin(markers)).any() else cells


def cast(text: pd.Series, kind: pa.DataType) -> np.ndarray | None:
    """Arrow's reading of every cell, if it has one."""
    cells = pa.array(text.astype("str"), pa.large_string())
    try:
        cells[:100].cast(kind)  # A failure would cost a message for every row.
        return cells.cast(kind).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def bad_cell(cells: pd.Series, bad: np.ndarray | pd.Series, complaint: str) -> InputError:
    """The error for the first cell that is `bad`. The index holds the cells' places."""
    first = int(np.argmax(bad))
    place = f"{cells.index.name or 'position'} {cells.index[first]}"
    return InputError(f"{place}: {str(cells.iloc[first])[:60]!r} {complaint}")
