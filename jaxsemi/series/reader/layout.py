"""Finding the header and the first row of data among titles, units and other lines."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jaxsemi.series.parsing.cells import Look, look_of, plain_name

HEAD = 200
"""The rows that are examined."""

Row = Sequence[str]


class Layout(NamedTuple):
    header: int | None
    start: int
    """The first row of data."""
    width: int
    """The usual number of cells in a row of data."""
    names: list[str]


def find_layout(rows: Sequence[Row], wanted: Sequence[str] = ()) -> Layout | None:
    """The layout of the first rows of a table, or None if they hold no numbers or dates.

    The header is the row with the `wanted` names. Failing that, it is the fullest row of words
    just above the data.

    >>> find_layout([["Pond logger"], [], ["time", "depth"], ["s", "m"], ["0", "1.5"]])
    Layout(header=2, start=4, width=2, names=['time', 'depth'])
    """
    looks = [[look_of(cell) for cell in row] for row in rows]
    sample = [row for row in looks if Look.DATUM in row]
    sample = sample[len(sample) // 2 :]
    if not sample:
        return None
    width = Counter(map(len, sample)).most_common(1)[0][0]
    columns = [column for column in range(width) if _holds_data(sample, column)] or range(width)
    found = [{row[column] for column in columns if column < len(row)} for row in looks]
    labels = [Look.DATUM not in kinds and bool(kinds - {Look.EMPTY}) for kinds in found]
    first = _first_run(found)
    asked, order = set(map(plain_name, wanted)), (*range(first, -1, -1), *range(first, len(rows)))
    header = next((row for row in order if asked and asked <= {*map(plain_name, rows[row])}), None)
    if header is None:
        header = _fullest_labels(rows, labels, first)
    if header is None:
        full = (number for number, row in enumerate(rows) if len(row) == width and any(row))
        return Layout(None, min(first, next(full, first)), width, [])
    start = header + 1
    for number in range(start, min(header + 5, len(rows))):
        if Look.DATUM in found[number]:
            break
        start = number + 1 if labels[number] else start
    # In a header of several rows, a column goes by whichever of its names was asked for.
    asked -= set(map(plain_name, rows[header]))
    names = list(rows[header])
    for row in rows[max(header - 2, 0) : start]:
        for column, name in enumerate(row if len(row) == len(names) else ()):
            names[column] = name if plain_name(name) in asked else names[column]
    return Layout(header, start, width, names)


def filled(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    return max((number for number, cell in enumerate(row, 1) if cell.strip()), default=0)


def _holds_data(sample: list[list[Look]], column: int) -> bool:
    counts = Counter(row[column] for row in sample if column < len(row))
    return counts[Look.DATUM] > counts[Look.WORD] + counts[Look.GARBLED]


def _first_run(found: list[set[Look]]) -> int:
    """Where three rows of nothing but data first follow each other."""
    used = [number for number, kinds in enumerate(found) if kinds - {Look.EMPTY}]
    clean = [found[number] <= {Look.DATUM, Look.EMPTY} for number in used]
    return next((row for place, row in enumerate(used) if all(clean[place : place + 3])), 0)


def _fullest_labels(rows: Sequence[Row], labels: list[bool], first: int) -> int | None:
    """Among the last three of the rows of labels that stand together above the data."""
    above = [row for row in range(first) if labels[row]][-3:]
    block = [row for row in above if all(labels[row : above[-1]])]
    return max(block, key=lambda row: len({*map(str.strip, rows[row])} - {""}), default=None)
