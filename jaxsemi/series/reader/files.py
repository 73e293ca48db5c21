"""Opening a file of any supported format as a table."""

import csv
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from io import BytesIO, StringIO
from lzma import LZMAError, LZMAFile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.core.limits import require_memory
from jaxsemi.series.reader.table import Table
from jaxsemi.series.reader.text import read_text
from jaxsemi.series.wording import listed

_PARQUET, _ZIP, _OLD_WORKBOOK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CODECS = {b"\x1f\x8b\x08": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f": "zstd", b"\xfd7z": "xz"}
_CLUTTER = re.compile(r"/$|^__MACOSX/|\.DS_Store$")
_SMALLER = "save just the columns that you need"
_DAMAGE = OSError, EOFError, RuntimeError, BadZipFile, LZMAError, zlib.error, pa.ArrowException


def read_table(path: Path, wanted: Sequence[str], sheet: str | None = None) -> Table:
    """The format is told from the first bytes. `wanted` names help to find the header."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("it cannot be read, as it is a folder or a pipe; name a file")
        require_memory(5 * path.stat().st_size, "reading it", _SMALLER)
        data = _unpacked(path.read_bytes())
        if data.startswith((_ZIP, _OLD_WORKBOOK)):
            return _read_workbook(data, wanted, sheet)
        if sheet is not None:
            raise InputError("it is not a workbook; drop --sheet")
        return _read_parquet(data) if data.startswith(_PARQUET) else read_text(data, wanted)
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise InputError(f"it cannot be read ({cause}); check the name and the file") from None


def _unpacked(data: bytes) -> bytes:
    """The contents of a compressed file, or of the one file in a zip that is no workbook."""
    file, codec = BytesIO(data), _CODECS.get(data[:3])
    archive = ZipFile(file) if data.startswith(_ZIP) else None
    if archive and not {"[Content_Types].xml", "mimetype"} & {*archive.namelist()}:
        if len(names := [name for name in archive.namelist() if not _CLUTTER.search(name)]) != 1:
            raise InputError(f"it holds {len(names)} files ({listed(names)}); unpack the right one")
        stream = archive.open(names[0])
    elif codec:
        stream = LZMAFile(file) if codec == "xz" else pa.input_stream(file, codec)  # noqa: SIM115
    else:
        return data
    contents = bytearray()
    while block := stream.read(2**26):
        contents += block
        require_memory(5 * len(contents), "reading it", _SMALLER)
    return bytes(contents)


def _read_parquet(data: bytes) -> Table:
    frame = pd.read_parquet(BytesIO(data))
    frame = frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True)
    cells = frame.set_axis(range(frame.shape[1]), axis="columns")
    cells.index = pd.RangeIndex(1, len(cells) + 1, name="row")
    return Table(tuple(map(str, frame.columns)), cells, "Parquet")


def _read_workbook(data: bytes, wanted: Sequence[str], sheet: str | None) -> Table:
    """The sheet that is named, or else the first that has the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
        names = workbook.sheet_names
        if sheet not in (None, *names):
            raise unknown("sheet", sheet, names)
        tables, searched = [], names if sheet is None else [sheet]
        others = f" of {len(names)}; --sheet chooses another" if len(searched) > 1 else ""
        for name in searched:
            rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            writer = csv.writer(text := StringIO(), "unix", delimiter="\t")
            writer.writerows(map(_as_text, row) for row in rows)
            with suppress(InputError):  # A sheet may hold no table.
                table = read_text(text.getvalue().encode(), wanted, tabs=True)
                tables.append(replace(table, form=f"sheet {name!r}{others}"))
                if all(map(table.has, wanted)):
                    return tables[-1]
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook ({error}); save it as CSV") from None
    if not tables:
        raise InputError("no sheet has rows of numbers; check that this is the right file")
    return tables[0]


def _as_text(entry: object) -> str:
    if isinstance(entry, timedelta):  # Python would write 24:00 as "1 day, 0:00:00".
        return f"{entry // timedelta(hours=1)}:{str(entry).split(':', 1)[1]}"
    return str(entry).removesuffix(".0").replace("\n", " ")
