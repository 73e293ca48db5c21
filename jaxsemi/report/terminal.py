"""Tables as plain text."""

import math
import shutil
import sys
import textwrap
from collections.abc import Sequence

from jaxsemi.report.columns import aligned
from jaxsemi.report.overview import glance
from jaxsemi.report.tables import FigureTable
from jaxsemi.results.findings import Findings

PROSE_WIDTH = 100


def print_summary(result: Findings) -> None:
    """Print the tables, each figure ± its Monte Carlo standard error."""
    print(summary_text(result, terminal_width()))


def terminal_width() -> float:
    """A pipe or a file has no limit."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf


def summary_text(result: Findings, width: float = math.inf) -> str:
    """The heading, the tables, then what to keep in mind while reading them."""
    heading, tables, sentences = glance(result)
    return with_notes(
        "\n\n".join([heading, *(table_text(x, width) for x in tables)]), sentences, width
    )


def with_notes(text: str, notes: Sequence[str], width: float = math.inf) -> str:
    """The text, and after a blank line each note, wrapped."""
    longest = int(min(width, PROSE_WIDTH))
    wrapper = textwrap.TextWrapper(longest, break_long_words=False, break_on_hyphens=False)
    return "\n".join([text, "", *map(wrapper.fill, notes)]) if notes else text


def table_text(table: FigureTable, width: float = math.inf) -> str:
    """Columns that do not fit go below, with the labels again: no number is ever cut."""
    for most in range(len(table.headers) - table.labels, 0, -1):
        text = "\n\n".join(map(_block, table.split(most)))
        if max(map(len, text.splitlines())) <= width:
            break
    return with_notes(f"{table.title}\n{text}" if table.title else text, table.notes, width)


def _block(table: FigureTable) -> str:
    """The headers, a rule and the entries, with decimal points in line."""
    columns, outer = [], [{first: text for text, first, _ in row} for row in table.spans()]
    for index, header in enumerate(table.headers):
        texts = ["" if row[index] is None else str(row[index]) for row in table.rows]
        if index >= table.labels:
            leads = [len(text.partition(" ")[0].partition(".")[0]) for text in texts]
            texts = [" " * (max(leads) - n) + text for n, text in zip(leads, texts, strict=True)]
        headers = [*(row.get(index, "") for row in outer), header]
        columns.append([*headers, "-" * max(map(len, [*headers, *texts])), *texts])
    return aligned(list(zip(*columns, strict=True)), str.ljust)
