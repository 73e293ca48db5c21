"""Writing what tuning found. It replaces only an untouched tuning of the same config."""

import csv
import hashlib
import itertools
import tempfile
from pathlib import Path

import tomli_w

from jaxsemi.core.errors import InputError
from jaxsemi.report.tuning import plot_tuning
from jaxsemi.study.study import Study
from jaxsemi.study.tuning.result import Tuned

CONFIG, TRACE, FIGURE = "tuned.toml", "trace.csv", "tuning.png"


def tuning_folder(study: Study, wanted: str | Path | None = None) -> Path:
    """Where this study's tuning may go: by default `results/NAME`, with a suffix if need be."""
    if wanted is None:
        suffixes = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        folders = (Path("results", study.name + suffix) for suffix in suffixes)
        return next(folder for folder in folders if not _obstacle(study, folder))
    if obstacle := _obstacle(study, Path(wanted)):
        raise InputError(f"{obstacle}; choose another folder")
    return Path(wanted)


def save_tuning(tuned: Tuned, folder: str | Path | None = None) -> Path:
    """Write `tuned.toml`, `trace.csv` and `tuning.png`, and return the folder."""
    folder = tuning_folder(tuned.original, folder)
    tables = tomli_w.dumps(tuned.study.config() | {"name": f"{tuned.study.name}-tuned"})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".unfinished-") as name:
            staging = Path(name)
            (staging / CONFIG).write_bytes(f"{_heading(tuned.original, tables)}\n{tables}".encode())
            with (staging / TRACE).open("w", newline="", encoding="utf-8") as file:
                rows = tuned.trace_rows()
                csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
            plot_tuning(tuned).savefig(staging / FIGURE, dpi=130)
            for name in (CONFIG, TRACE, FIGURE):
                (staging / name).replace(folder / name)
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}); choose another") from None
    return folder


def _heading(study: Study, tables: str) -> str:
    """Its check changes with the config that was tuned, and with any edit to the result."""
    check = hashlib.sha256((tomli_w.dumps(study.config()) + tables).encode()).hexdigest()[:16]
    return f"# The tuned values, ready for `jaxsemi run`. Check: {check}"


def _obstacle(study: Study, folder: Path) -> str | None:
    if folder.is_file():
        return f"{folder} is a file"
    if (folder / CONFIG).is_file():
        heading, _, tables = (folder / CONFIG).read_text("utf-8", "replace").partition("\n")
        if heading == _heading(study, tables):
            return None
        return f"{folder / CONFIG} is from another config, or has been edited"
    taken = [folder / name for name in (CONFIG, TRACE, FIGURE) if (folder / name).exists()]
    return f"{taken[0]} would be overwritten" if taken else None
