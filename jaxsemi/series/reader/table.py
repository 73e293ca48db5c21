"""A table as it stands in a file, before its cells are given a meaning."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.series.parsing.cells import MONTHS, Look, look_of, plain_name, present
from jaxsemi.series.wording import counted, listed

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|mean|average|avg|median|min|max)\W*", re.I)
_LONGEST_FOOTER = 30


@dataclass(frozen=True)
class Table:
    names: tuple[str, ...]
    cells: pd.DataFrame
    """Columns numbered from 0. The index is each row's place in the file."""
    form: str
    """How it was stored, for the notes."""
    notes: tuple[str, ...] = ()
    separator: str = ""

    @property
    def wide(self) -> bool:
        """Whether it has a column for each month."""
        return set(MONTHS) <= {name[:3].lower() for name in self.names}

    def has(self, name: str) -> bool:
        return plain_name(name) in map(plain_name, self.names)

    def find(self, column: str) -> int:
        """The position of a column, given by its name or by its number from 1."""
        column = column.strip()
        for same in (str, plain_name):
            found = [place for place, name in enumerate(self.names) if same(name) == same(column)]
            if len(found) == 1:
                return found[0]
            if found and column:
                numbers = listed([place + 1 for place in found])
                raise InputError(f"columns {numbers} are all named {column!r}; give one by number")
        if column.isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        numbers = f"give a number from 1 to {len(self.names)}"
        if not any(self.names):
            raise InputError(f"no row names the columns, so {column!r} is unknown; {numbers}")
        if self.wide:
            numbers += ", or read the months as one series: --time YEAR --value JAN..DEC"
        names = [name for name in self.names if name]
        raise InputError(f"{unknown('column', column, names[:30])} (or {numbers})")

    def __getitem__(self, column: int) -> pd.Series:
        return self.cells[column].rename(self.names[column] or f"column {column + 1}")

    def where(self, column: str, wanted: str) -> Self:
        """The rows whose `column` equals `wanted`, as text or as a number."""
        cells = self[self.find(column)].astype("str").str.strip()
        levels = cells.dropna().unique()
        equal = pd.to_numeric(levels, errors="coerce") == pd.to_numeric(wanted, errors="coerce")
        chosen = cells.isin([wanted.strip(), *levels[np.asarray(equal, bool)]])
        if not chosen.any():
            raise InputError(f"no row has {column}={wanted}; that column has {listed(levels, 10)}")
        note = f"Kept the {chosen.sum():,} of {len(cells):,} rows where {column} is {wanted}."
        return replace(self, cells=self.cells[chosen.to_numpy()], notes=(*self.notes, note))

    def stacked(self, year: str, first: str, last: str) -> Self:
        """From a column for each year, date, month or quarter: the times, then the values."""
        start, end = sorted([self.find(first), self.find(last)])
        names, values = self.names[start : end + 1], self.cells.loc[:, start:end].to_numpy().ravel()
        if all(look_of(name) is Look.DATUM for name in names) and len(names[0]) > 3:
            if len(self.cells) != 1:
                example = f"--where '{self.names[0] or 1}={self.cells.iloc[0, 0]}'"
                raise InputError(f"each row is a series; choose one, as with {example}")
            times: dict[str, object] = {"time": list(names)}
        elif len(names) in (4, 12) and names[0][:3].lower() not in MONTHS[1:]:
            months = np.tile(np.arange(1, 13, 12 // len(names)), len(self.cells))
            times = {"year": self[self.find(year)].array.repeat(len(names)), "month": months}
        else:
            raise InputError(f"{first}..{last} must span dates, 4 quarters, or January to December")
        columns = dict(enumerate([*times.values(), values]))
        cells = pd.DataFrame(columns, self.cells.index.repeat(len(names)))
        return replace(self, names=(*times, f"{first}..{last}"), cells=cells)

    def trimmed(self) -> Self:
        """Cells that are all text, less blank rows, repeats of the header and any footer."""
        return self._without_blanks()._without_headers()._without_footer()

    def _without_blanks(self) -> Self:
        blank = np.ones(len(self.cells), bool)
        for column in self.cells:
            blank &= ((self.cells[column] == "") | self.cells[column].str.isspace()).to_numpy()
            if not blank.any():
                return self
        if len(self.names) == 1 and not blank.all():
            # This is how a spreadsheet writes a missing value, unless all lines are double-spaced.
            inside = slice(blank.argmin(), len(blank) - blank[::-1].argmin())
            blank[inside] &= blank[inside].mean() > 0.4
        return replace(self, cells=self.cells[~blank])

    def _without_headers(self) -> Self:
        """Files that were joined end to end repeat their header. A new title starts a new table."""
        named = [column for column, name in enumerate(self.names) if look_of(name) is Look.WORD]
        repeats = np.full(len(self.cells), bool(named))
        for column in named[-2:]:
            repeats &= (self.cells[column] == self.names[column]).to_numpy()
            if not repeats.any():
                return self
        for row in np.flatnonzero(repeats[1:-1]) + 1:
            title = list(map(look_of, self.cells.iloc[row - 1]))
            titled = Look.WORD in title and Look.DATUM not in title
            first, following = (self.cells.iloc[place, 0].strip() for place in (0, row + 1))
            if titled or (look_of(first) is Look.DATUM and len(following) < len(first) - 1):
                later = np.arange(len(repeats)) >= row - titled
                return self._skipping(later, "of a second table")._without_headers()
        return self._skipping(repeats, "that repeat the header")

    def _without_footer(self) -> Self:
        rows = self.cells.iloc[-2 * _LONGEST_FOOTER :].to_numpy().tolist()
        count = 0
        while count < min(len(rows) - 1, _LONGEST_FOOTER) and _is_footer(rows[-1 - count], rows):
            count += 1
        return self._skipping(np.arange(len(self.cells))[::-1] < count, "below the data")

    def _skipping(self, rows: np.ndarray, why: str) -> Self:
        if not rows.any():
            return self
        skipped = self.cells[rows]
        text = " ".join(present(skipped.iloc[0]).dropna())[:40]
        place = f"{skipped.index.name} {listed(skipped.index)}"
        note = f"Skipped {counted(len(skipped), 'line')} {why} ({place}: {text!r})."
        return replace(self, cells=self.cells[~rows], notes=(*self.notes, note))


def _is_footer(row: list[str], last_rows: list[list[str]]) -> bool:
    """A lone total, or words where the other rows have data."""
    looks = [look_of(cell) for cell in row]
    first = next((column for column, cell in enumerate(row) if cell.strip()), 0)
    if _TOTAL.fullmatch(row[first].strip()):
        return sum(other[first] == row[first] for other in last_rows) == 1
    if look_of(last_rows[0][first]) is Look.DATUM and looks[first] is Look.WORD:
        return looks.count(Look.DATUM) < 2
    return Look.WORD in looks and Look.DATUM not in looks
