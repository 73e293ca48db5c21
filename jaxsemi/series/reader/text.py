"""Delimited and aligned text. Python looks at the first lines, and Arrow reads the rest."""

import csv
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from charset_normalizer import from_bytes

from jaxsemi.core.errors import InputError
from jaxsemi.series.parsing.cells import SPREADSHEET_ERRORS, Look, bad_cell, look_of
from jaxsemi.series.reader.dialects import Dialect, Head, choose_dialect, split_rows
from jaxsemi.series.reader.layout import HEAD, filled
from jaxsemi.series.reader.table import Table
from jaxsemi.series.wording import counted, listed

_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "latin_1"]
_ERRORS = "|".join(re.escape(error[1:]) for error in SPREADSHEET_ERRORS)
_COMMENT = re.compile(rf"\n[ \t]*#(?!{_ERRORS})(.*)")
_FIRST_LINES = re.compile(rf"(?:\s*+.+){{0,{HEAD}}}")


def read_text(data: bytes, wanted: Sequence[str], tabs: bool = False) -> Table:
    """With `tabs`, no other separator is tried."""
    # A table is no prose: with no sample to judge, the library goes by what decodes.
    text = str(from_bytes(data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS).best())
    if "\0" in text:
        raise InputError("it has zero bytes, so it is damaged or not text; save it as CSV")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    bare, comments = _COMMENT.subn("\n", "\n" + text) if "#" in text else ("\n" + text, 0)
    head = choose_dialect(next(_FIRST_LINES.finditer(bare, 1, 2**22))[0], wanted, tabs)
    dialect, start = head.dialect, head.lines[head.layout.start]
    body = bare.split("\n", start + 1)[-1]
    header = _header(head, text.split("\n", start)[:-1] if comments else [], body[:1], wanted)
    width = max(head.layout.width, len(header))
    cells = _read_cells(dialect.prepare(body), dialect, width, start + 1)
    names = (*(" ".join(name.split()) for name in header), *[""] * (width - len(header)))
    notes = [f"Skipped {counted(comments, 'comment line')}."] if comments else []
    above = (row for row in range(head.layout.start) if row != head.layout.header)
    if lines := [head.lines[row] + 1 for row in above if filled(head.rows[row])]:
        notes += [f"Skipped {counted(len(lines), 'line')} above the data (line {listed(lines)})."]
    return Table(names, cells, dialect.form, tuple(notes), dialect.separator).trimmed()


def _header(head: Head, above: list[str], first: str, wanted: Sequence[str]) -> list[str]:
    """The names of the columns, if there are as many as the rows need."""
    _, start, width, header = head.layout
    if not header:
        commented = [line.strip()[1:] for line in above if re.match(r"\s*#.*\w", line)]
        names = split_rows(commented[-1], head.dialect)[0][0] if commented else []
        return names if len(names) == width else []
    rows = [row for row in head.rows[start:][:20] if row]
    used, count = max(map(filled, rows), default=0), len(header)
    if count == width or (not head.dialect.aligned and used <= count):
        return header
    # R leaves the column of row names unnamed. Between commas, a cut number would look the same.
    counting = [row[0] for row in rows] == [str(number + 1) for number in range(len(rows))]
    words = all(look_of(row[0]) is Look.WORD for row in rows)
    unnamed = words or first == '"' or (counting and head.dialect.separator != ",")
    if count == width - 1 and unnamed:
        return ["row names", *header]
    by_number = head.dialect.aligned or count == 1
    if by_number and not wanted:
        return []
    quotes = "put quotes around any entry that holds the separator, such as a decimal comma"
    advice = "give the columns by number" if by_number else quotes
    line = head.lines[head.layout.header or 0] + 1
    raise InputError(f"line {line} has {counted(count, 'name')} for rows of {used} cells; {advice}")


def _read_cells(body: str, dialect: Dialect, width: int, first_line: int) -> pd.DataFrame:
    ragged: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    data = body.encode() or b"\n"
    one_block, as_text = min(len(data) + 1, 2**30), dict.fromkeys(names, pa.large_string())
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pa.csv.ReadOptions(use_threads=False, block_size=one_block, column_names=names),
        pa.csv.ParseOptions(
            delimiter=dialect.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(check_utf8=False, column_types=as_text),
    ).to_pandas(use_threads=False)
    cells.columns = range(width)
    if ragged:
        cells.index = np.delete(np.arange(len(cells) + len(ragged)), list(ragged))
        ends_in_data = Look.DATUM in map(look_of, cells[width - 1][:20])
        rows = [
            _fitted(text, dialect, width, first_line + row, ends_in_data)
            for row, text in ragged.items()
        ]
        cells = pd.concat([cells, pd.DataFrame(rows, list(ragged), dtype="str")]).sort_index()
    cells.index = pd.Index(cells.index + first_line, name="line")
    return _checked_quotes(cells, dialect.separator) if '"' in body else cells


def _fitted(text: str, dialect: Dialect, width: int, line: int, ends_in_data: bool) -> list[str]:
    """A row of another length, padded or cut, where that cannot move a datum to a wrong column."""
    if len(text) > csv.field_size_limit() or text.count("\n") > 1:
        raise InputError(f"line {line}: a quotation mark is not closed; close or remove it")
    row = next(csv.reader([text], delimiter=dialect.separator), [])
    row = row[: filled(row)]
    is_data = bool(row) and look_of(row[0]) is not Look.WORD
    is_data |= sum(look_of(cell) is Look.DATUM for cell in row) >= max(2, len(row) / 2)
    last, *beyond = [look_of(cell) for cell in row[width - 1 : width + 1]] or [Look.EMPTY]
    if is_data and ends_in_data and last is not Look.WORD and beyond == [Look.WORD]:
        return row[:width]  # The rest is a remark.
    if is_data and (len(row) > width or (dialect.aligned and 1 < len(row) < width)):
        advice = "write NA in an empty cell" if dialect.aligned else "check its separators"
        raise InputError(f"line {line} has {len(row)} cells, and the others have {width}; {advice}")
    if len(row) > width or dialect.aligned:
        row = [text]
    return row + [""] * (width - len(row))


def _checked_quotes(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    """A stray quotation mark swallows rows. A true cell of several lines moves the line numbers."""
    breaks = np.zeros(len(cells), int)
    row_like = rf"\n(?:[^\n]*{re.escape(separator)}){{{cells.shape[1] - 1}}}"
    for column in cells:
        if cells[column].str.contains("\n", regex=False).any():
            if (swallowed := cells[column].str.contains(row_like)).any():
                complaint = "opens a quotation that takes in other rows; remove the stray mark"
                raise bad_cell(cells[column], swallowed, complaint)
            breaks += cells[column].str.count("\n").to_numpy()
    return cells.set_axis(cells.index + np.cumsum(breaks) - breaks)
