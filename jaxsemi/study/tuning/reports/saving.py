"""Writing what tuning found. It replaces only an untouched tuning of the same config."""

import hashlib
import os
from functools import partial
from pathlib import Path

import tomli_w

from jaxsemi.core.errors import InputError
from jaxsemi.core.files import in_free_folder, refuse_to_overwrite, write_file, writing_to
from jaxsemi.core.formats import as_csv
from jaxsemi.core.parameters.component import Component, parts_of, trees_in
from jaxsemi.core.parameters.trees import as_file, in_short, is_tree
from jaxsemi.core.user.code import CODE_FOLDERS, user_files
from jaxsemi.report.figures.style import Picture
from jaxsemi.study.study import Study
from jaxsemi.study.tuning.result import Tuned, TunedCells

CONFIG, TRACE, FIGURE = "tuned.toml", "trace.csv", "tuning.png"
ELSEWHERE = "choose another folder"


def tuning_folder(study: Study, wanted: Path | None) -> Path:
    """Where this study's tuning may go: by default `results/NAME`, with a suffix if need be."""
    return in_free_folder(study.name, wanted, partial(_checked, study))


def save_tuning(tuned: Tuned | TunedCells, folder: str | Path | None = None) -> Path:
    """Write `tuned.toml`, `trace.csv`, `tuning.png` and any trained weights.

    With `per_cell`, `trace.csv` is the table of tuned values.

    Args:
        tuned: what `tune` returned.
        folder: by default `results/` and the study's name.

    Returns:
        The folder.

    >>> import jaxsemi as js
    >>> def observation(key, theta=1.0):
    ...     return theta + js.normal(key), theta
    >>> def shrunk(x, factor=1.0):
    ...     return factor * x
    >>> study = js.Study(observation, {"shrunk": shrunk}, replications=20_000)
    >>> tuned = js.tune(study, ["estimators.shrunk.factor"])
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     (js.save_tuning(tuned, folder) / "tuned.toml").exists()
    True
    """
    folder = tuning_folder(tuned.original, None if folder is None else Path(folder))
    tables, weights = _tables(tuned, folder)
    columns = tuned.columns() if isinstance(tuned, TunedCells) else tuned.trace_columns()
    with writing_to(folder, ELSEWHERE):
        for name, data in weights.items():
            write_file(folder / name, data)
        write_file(folder / CONFIG, f"{_heading(tuned.original, tables)}\n{tables}".encode())
        write_file(folder / FIGURE, Picture(FIGURE, "", tuned.plot()).png)
        write_file(folder / TRACE, as_csv(columns))
    return folder


def _tables(tuned: Tuned | TunedCells, folder: Path) -> tuple[str, dict[str, bytes]]:
    """The config, with the way to any user's files that it names; and the files of its weights.

    A file is named by its contents, so it never takes the place of other weights.
    """
    study, weights = tuned.study, {}
    tables = tomli_w.dumps(study.config() | {"name": f"{study.name}-tuned"})
    parts = (x for x in parts_of([study.model, study.estimators]) if isinstance(x, Component))
    values = [tree for part in parts for tree in trees_in(part).values()]
    for cell in tuned.cells if isinstance(tuned, TunedCells) else ():
        values += cell.values.values()
    for tree in filter(is_tree, values):
        name = f"weights-{in_short(tree).rpartition(' ')[2]}.npz"
        tables, weights[name] = tables.replace(f'"{in_short(tree)}"', f'"{name}"'), as_file(tree)
    named = [file for module, file in user_files().items() if f'"{module}:' in tables]
    ways = sorted({os.path.relpath(file.parent, folder.resolve()) for file in named})
    return tomli_w.dumps({CODE_FOLDERS: ways} if ways else {}) + tables, weights


def _heading(study: Study, tables: str) -> str:
    """Its check changes with the config that was tuned, and with any edit to the result."""
    check = hashlib.sha256((tomli_w.dumps(study.config()) + tables).encode()).hexdigest()[:16]
    return f"# The tuned values, ready for `jaxsemi run`. Check: {check}"


def _checked(study: Study, folder: Path) -> Path:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot write to {folder}: {nearest} is not a folder that you may change")
    text = (folder / CONFIG).read_text("utf-8", "replace") if (folder / CONFIG).is_file() else ""
    heading, _, tables = text.partition("\n")
    is_ours = heading == _heading(study, tables)
    files = [folder / name for name in (CONFIG, TRACE, FIGURE)]
    refuse_to_overwrite(files, lambda _: is_ours, "an unedited tuning of this config", ELSEWHERE)
    return folder
