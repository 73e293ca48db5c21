"""Writing a fit to a folder, where it replaces an earlier fit and nothing else."""

import json
import os
import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from jaxsemi import __version__
from jaxsemi.core.errors import InputError
from jaxsemi.core.files import default_folders, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECORD, FIGURE = "fit.json", "fit.png"
USUAL_FILES = ["fitted.csv", FIGURE, RECORD]


def save_fit(
    folder: str | Path,
    record: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    figure: "Figure",
    source: Path | None = None,
) -> Path:
    """Write `fit.json`, `fit.png` and each table, without its index, under its file name.

    `source` is the data file, which is never written to. Column names must be our own, and not
    the user's, which a spreadsheet might take for formulas.
    """
    folder, names = Path(folder), [*tables, FIGURE, RECORD]
    earlier = check_folder(folder, names, source)
    text = json.dumps(_plain({**record, "jaxsemi": __version__, "files": names}), indent=2)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:  # No file takes its place until all are written.
            files = {
                name: stack.enter_context(replacing(folder / name, f"{name}-{os.getpid()}"))
                for name in reversed(names)
            }
            for name, table in tables.items():
                _write_csv(table, files[name])
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
                figure.savefig(
                    files[FIGURE], format="png", dpi=130, pil_kwargs={"compress_level": 3}
                )
            files[RECORD].write(text.encode() + b"\n")
        for path in earlier:
            if path.name not in names:
                path.unlink()
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}); change --out") from None
    return folder


def check_folder(folder: Path, names: list[str], source: Path | None) -> list[Path]:
    """The files of an earlier fit in the folder. Refuses if `names` would replace anything else."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give --out a folder")
    earlier = [path for path in _earlier_files(folder) if not (source and _same(path, source))]
    for path in (folder / name for name in names):
        if path.exists() and path not in earlier:
            what = "the data file" if source and _same(path, source) else "not from an earlier fit"
            raise InputError(f"{path} is {what}, and would be overwritten; change --out")
    return earlier


def unused_folder(name: str) -> Path:
    """`results/NAME`, with a suffix if that is taken."""
    return next(folder for folder in default_folders(name) if not folder.exists())


def _same(path: Path, source: Path) -> bool:
    return source.exists() and path.samefile(source)


def _earlier_files(folder: Path) -> list[Path]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        names = record["files"] if "jaxsemi" in record else []
    except (OSError, ValueError, TypeError, KeyError):
        return []
    return [path for path in folder.iterdir() if path.name in names and path.is_file()]


def _write_csv(table: pd.DataFrame, file: IO[bytes]) -> None:
    columns = {name: _shortened(pa.array(table[name], from_pandas=True)) for name in table}
    file.write(",".join(columns).encode() + b"\n")
    pyarrow.csv.write_csv(pa.table(columns), file, pa.csv.WriteOptions(include_header=False))


def _shortened(column: pa.Array) -> pa.Array:
    """Timestamps without fractions of a second, where they have none."""
    if not pa.types.is_timestamp(column.type):
        return column
    seconds = column.cast(pa.timestamp("s", column.type.tz), safe=False)
    return seconds if seconds.cast(column.type).equals(column) else column


def _plain(value: Any) -> Any:
    """Strict JSON: NumPy's types as Python's, and null for a number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
