"""Writing a fit to a folder, where it replaces an earlier fit and nothing else."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsemi import __version__
from jaxsemi.core.files import Occupied, refuse_to_overwrite, replacing, writing_to
from jaxsemi.core.formats import as_csv, as_json

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

RECORD, FIGURE = "fit.json", "fit.png"
USUAL_FILES = ["fitted.csv", FIGURE, RECORD]


def save_fit(
    folder: str | Path,
    record: Mapping[str, Any],
    tables: "Mapping[str, pd.DataFrame]",
    figure: "Figure",
    source: Path | None = None,
) -> Path:
    """Write `fit.json`, `fit.png` and each table, without its index, under its file name.

    `source` is the data file, which is never written to.
    """
    from jaxsemi.report.figures.style import saved  # Checking a folder needs no matplotlib.

    folder, names = Path(folder), [*tables, FIGURE, RECORD]
    earlier = check_folder(folder, names, source)
    record = as_json({**record, "jaxsemi": __version__, "files": names}, lambda number: None)
    with writing_to(folder):
        with ExitStack() as stack:  # No file takes its place until all are written.
            files = {name: stack.enter_context(replacing(folder / name)) for name in names[::-1]}
            for name, table in tables.items():
                files[name].write(as_csv(dict(table.items())))
            files[FIGURE].write(saved(figure, "png", dpi=130))
            files[RECORD].write(json.dumps(record, indent=2).encode() + b"\n")
        for path in earlier:
            if path.name not in names:
                path.unlink()
    return folder


def check_folder(folder: Path, names: list[str], source: Path | None) -> list[Path]:
    """The files of an earlier fit in the folder. Refuses if `names` would replace anything else."""

    def is_source(path: Path) -> bool:
        return bool(source and source.exists() and path.exists() and path.samefile(source))

    paths = [folder / name for name in names]
    for path in filter(is_source, paths):
        raise Occupied(f"{path} is the data file, and would be overwritten")
    earlier = [path for path in _earlier_files(folder) if not is_source(path)]
    refuse_to_overwrite(paths, lambda path: path in earlier, "from an earlier fit")
    return earlier


def _earlier_files(folder: Path) -> list[Path]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        names = record["files"] if "jaxsemi" in record else []
    except (OSError, ValueError, TypeError, KeyError):
        return []
    return [path for path in folder.iterdir() if path.name in names and path.is_file()]
