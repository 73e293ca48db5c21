"""The Parquet files in `replications/`. Each says in its footer which replications it holds.

Arrays pass to and from Arrow as bare buffers, because Arrow's own conversions import pandas, which
takes longer than a small study.
"""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxsemi.core.errors import InputError
from jaxsemi.core.files import replacing
from jaxsemi.results.samples import TEXTS, Columns, measure_names, span

PARTS = "replications"
INDEX_KEY, CHECKSUM_KEY = b"jaxsemi", b"jaxsemi.crc32"


class Entry(NamedTuple):
    """What a file's footer says of one block."""

    fingerprint: str
    replications: range
    measures: list[str]

    def continues(self, earlier: "Entry") -> bool:
        is_alike = (self.fingerprint, self.measures) == (earlier.fingerprint, earlier.measures)
        return is_alike and self.replications.start == earlier.replications.stop


class StoredBlock(NamedTuple):
    """Consecutive replications of one cell and estimator."""

    fingerprint: str
    columns: Columns

    def entry(self) -> Entry:
        return Entry(self.fingerprint, span(self.columns), measure_names(self.columns))


class PartColumns(NamedTuple):
    """The columns that every file of a folder has."""

    labels: Mapping[str, np.ndarray]
    """The grid paths and `estimator`, with an entry for each fingerprint."""
    positions: Mapping[str, int]
    """Of each fingerprint among those entries."""
    measures: Sequence[str]
    real: np.dtype


def part_files(folder: Path) -> list[Path]:
    return sorted((folder / PARTS).glob("[!._]*.parquet"))


def write_part(path: Path, blocks: Sequence[StoredBlock], layout: PartColumns, writer: str) -> None:
    """One file. A measure that an estimator does not have is null in its rows."""
    counts = [len(block.columns["failed"]) for block in blocks]
    positions = [layout.positions[block.fingerprint] for block in blocks]
    table = {name: _repeated(values[positions], counts) for name, values in layout.labels.items()}
    for name in ("replication", "failed", *layout.measures):
        kind = pa.string() if name in TEXTS else pa.from_numpy_dtype(layout.real)
        table[name] = _joined([block.columns.get(name) for block in blocks], counts, kind)
    index = [
        {"fingerprint": mark, "first": held.start, "count": len(held), "measures": measures}
        for mark, held, measures in map(StoredBlock.entry, blocks)
    ]
    whole = pa.Table.from_arrays(list(table.values()), list(table))
    options = {
        "compression": "none",  # Monte Carlo draws do not compress.
        "use_dictionary": list(layout.labels),
        "column_encoding": {"replication": "DELTA_BINARY_PACKED"},
        "write_page_checksum": True,
        "write_statistics": False,
        "store_schema": False,  # So that text is read as text, not as categories.
    }
    footer = json.dumps(index).encode()
    # Some readers take every file in the folder for a part, so an unfinished one lies above it.
    with (
        replacing(path, f"../{writer}") as file,
        pq.ParquetWriter(file, whole.schema, **options) as out,
    ):
        out.write_table(whole)
        out.add_key_value_metadata({INDEX_KEY: footer, CHECKSUM_KEY: str(zlib.crc32(footer))})


def read_index(path: Path) -> list[Entry]:
    """What a file holds, without reading its rows."""
    with _opened(path) as (_, index):
        return index


def read_part(path: Path) -> list[StoredBlock]:
    with _opened(path) as (file, index):
        names = ["failed", *dict.fromkeys(name for entry in index for name in entry.measures)]
        # Other programs read the labels, so their checksums are verified too.
        file.scan_contents([name for name in file.schema.names if name not in names])
        arrays = {name: _to_numpy(file.read([name], use_threads=False)[name]) for name in names}
        if len(arrays["failed"]) != sum(len(entry.replications) for entry in index):
            raise ValueError("rows are missing")
    blocks, row = [], 0
    for fingerprint, held, measures in index:
        columns = {"replication": np.arange(held.start, held.stop, dtype=np.int32)}
        columns |= {name: arrays[name][row : row + len(held)] for name in ("failed", *measures)}
        blocks.append(StoredBlock(fingerprint, columns))
        row += len(held)
    return blocks


def read_parts(paths: Sequence[Path]) -> list[StoredBlock]:
    """Their blocks, with those that continue one another read into one, so none is held twice."""
    runs: list[list[Entry]] = []
    entries = (entry for path in paths for entry in read_index(path))
    for entry in sorted(entries, key=lambda x: (x.fingerprint, x.replications.start)):
        if not (runs and entry.continues(runs[-1][-1])):
            runs.append([])
        runs[-1].append(entry)
    blocks = [StoredBlock(run[0].fingerprint, {}) for run in runs]
    places: dict[Any, list[tuple[Columns, range]]] = {}
    for run, block in zip(runs, blocks, strict=True):
        whole = range(run[0].replications.start, run[-1].replications.stop)
        for mark, held, measures in run:
            places.setdefault((mark, held, *measures), []).append((block.columns, whole))
    for path in paths:
        for block in read_part(path):
            mark, held, measures = block.entry()
            columns, whole = places[mark, held, *measures].pop()
            for name, values in block.columns.items():
                if name not in columns:
                    columns[name] = np.empty(len(whole), values.dtype)
                columns[name][held.start - whole.start : held.stop - whole.start] = values
    return blocks


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, list[Entry]]]:
    """A file and its index. It may have no checksums, but any that it has must be right."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            footer = file.metadata.metadata
            checksum = zlib.crc32(footer[INDEX_KEY])
            if int(footer.get(CHECKSUM_KEY, checksum)) != checksum:
                raise ValueError("its index fails its checksum")
            index = []
            for entry in json.loads(footer[INDEX_KEY]):
                held = range(entry["first"], entry["first"] + entry["count"])
                index.append(Entry(entry["fingerprint"], held, entry["measures"]))
            yield file, index
    except (OSError, ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise InputError(
            f"{path} is damaged, or was not written by jaxsemi ({' '.join(str(error).split())}); "
            "move it away, and the next run computes what is missing"
        ) from None


def has_layout(path: Path, layout: PartColumns) -> bool:
    """Whether the file's columns, and their types, are those that `write_part` would give it."""
    schema = pq.read_schema(path)
    types = [pa.from_numpy_dtype(values.dtype) for values in layout.labels.values()]
    names = [*layout.labels, "replication", "failed", *layout.measures]
    return schema.names == names and schema.types[: len(types)] == types


def _repeated(values: np.ndarray, counts: Sequence[int]) -> Any:
    if values.dtype.kind != "U":
        return _to_arrow(np.repeat(values, counts))
    distinct, codes = np.unique(values, return_inverse=True)
    encoded = [text.encode() for text in distinct]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    texts = pa.Array.from_buffers(pa.string(), len(encoded), buffers)
    indices = _to_arrow(np.repeat(codes.astype(np.int32), counts))
    return pa.DictionaryArray.from_arrays(indices, texts, safe=False)


def _joined(pieces: Sequence[np.ndarray | None], counts: Sequence[int], kind: Any) -> Any:
    """`kind` is the type of the pieces that are missing."""
    return pa.chunked_array(
        pa.nulls(count, kind) if piece is None else _to_arrow(piece)
        for piece, count in zip(pieces, counts, strict=True)
    )


def _to_arrow(values: np.ndarray) -> Any:
    if values.dtype == object:
        return pa.array(values, pa.string()) if values.any() else pa.nulls(len(values), pa.string())
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _to_numpy(column: Any) -> np.ndarray:
    if column.type == pa.string():
        return np.array(column.to_pylist(), object)
    data = column.combine_chunks().buffers()[1]
    if column.type == pa.bool_():
        bits = np.frombuffer(data, np.uint8)
        return np.unpackbits(bits, count=len(column), bitorder="little").view(bool)
    return np.frombuffer(data, f"f{column.type.byte_width}", len(column))
