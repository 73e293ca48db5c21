"""The ways in which a line of text is split into cells, and choosing among them."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from jaxsemi.core.errors import InputError
from jaxsemi.series.parsing.cells import Look, look_of, plain_name
from jaxsemi.series.reader.layout import Layout, filled, find_layout


class Dialect(NamedTuple):
    form: str
    separator: str
    rewrites: tuple[tuple[str, str], ...] = ()
    """Patterns and their replacements, which put one separator between aligned columns."""

    @property
    def aligned(self) -> bool:
        return bool(self.rewrites)

    def prepare(self, text: str) -> str:
        if not self.aligned:
            mark = self.separator
            return text.replace(f'{mark} "', f'{mark}"') if '"' in text else text
        held = pa.scalar(text, pa.large_string())
        for pattern, replacement in (r"(?m)^[ \t]+|[ \t]+(# .*)?$", ""), *self.rewrites:
            held = pc.replace_substring_regex(held, pattern, replacement)
        return held.as_py()


_SPACES = (r"[ \t]{2,}|\t", " ")
DIALECTS = (
    Dialect("tab-separated text", "\t"),
    Dialect("semicolon-separated text", ";"),
    Dialect("bar-separated text", "|"),
    Dialect("comma-separated text", ","),
    Dialect("aligned text", " ", (_SPACES,)),
    # A timestamp, or a name, may have a space of its own.
    Dialect("aligned text", " ", (_SPACES, (r"([-/.]\d+) (\d\d?:\d\d)", r"\1T\2"))),
    Dialect("aligned text", "\t", ((r"[ \t]{2,}", "\t"),)),
)


class Head(NamedTuple):
    """The first rows of a file, split in one dialect."""

    dialect: Dialect
    rows: list[list[str]]
    lines: list[int]
    """The lines before each row, and after the last."""
    layout: Layout

    def merit(self, wanted: Sequence[str]) -> tuple[bool, bool, float, bool]:
        """The right dialect gives a name for each column, and cuts no number or date in two."""
        body, width, header = self.rows[self.layout.start :], self.layout.width, self.layout.names
        used = max(map(filled, body[:20]), default=0)
        named = used <= len(header) and filled(header) <= width
        looks = [look_of(cell) for row in body for cell in row]
        data, garbled = looks.count(Look.DATUM), looks.count(Look.GARBLED)
        clean = round(data / max(data + garbled, 1), 1)
        found = set(map(plain_name, wanted)) <= set(map(plain_name, header))
        return found, named and width > 1, clean, named if header else width > 1


def choose_dialect(text: str, wanted: Sequence[str], tabs: bool) -> Head:
    """The best reading of the first lines of a file. On a tie, the earlier dialect wins."""
    tried = [DIALECTS[0], *(dialect for dialect in DIALECTS[1:] if dialect.separator in text)]
    tried += [DIALECTS[-1]] if re.search(r"\S  +\S", text) else []
    heads = []
    for dialect in tried[:1] if tabs else tried:
        rows, lines = split_rows(text, dialect)
        if layout := find_layout(rows, wanted):
            heads.append(Head(dialect, rows, lines, layout))
    if not heads:
        raise InputError("it has no rows of numbers; check that this is the right file")
    return max(heads, key=lambda head: head.merit(wanted))


def split_rows(text: str, dialect: Dialect) -> tuple[list[list[str]], list[int]]:
    lines = (line + "\n" for line in dialect.prepare(text).split("\n"))
    reader = csv.reader(lines, delimiter=dialect.separator)
    rows, ends = [], [0]
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error as error:
        raise InputError(f"line {ends[-1] + 1} cannot be read as a row ({error})") from None
    return rows, ends
