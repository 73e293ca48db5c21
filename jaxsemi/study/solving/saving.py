"""Writing what solving found. It replaces only the answers to the same config."""

from pathlib import Path

import tomli_w

from jaxsemi.core.files import in_free_folder, refuse_to_overwrite, write_file, writing_to
from jaxsemi.core.formats import as_csv
from jaxsemi.report.figures.style import Picture
from jaxsemi.study.solving.result import Solved
from jaxsemi.study.study import Study

CONFIG, TABLE, FIGURE = "solved.toml", "solved.csv", "solving.png"


def solving_folder(study: Study, wanted: Path | None = None) -> Path:
    """Where this study's answers may go: by default `results/NAME`, with a suffix if need be."""

    def checked(folder: Path) -> Path:
        is_ours = (folder / CONFIG).is_file() and (folder / CONFIG).read_bytes() == _config(study)
        files = [folder / name for name in (CONFIG, TABLE, FIGURE)]
        refuse_to_overwrite(files, lambda _: is_ours, "from solving this config")
        return folder

    return in_free_folder(study.name, wanted, checked)


def save_solved(solved: Solved, study: Study, folder: Path) -> None:
    """Write the study's config, the table and the figure."""
    with writing_to(folder):
        write_file(folder / CONFIG, _config(study))
        write_file(folder / TABLE, as_csv(solved.columns()))
        write_file(folder / FIGURE, Picture(FIGURE, "", solved.plot()).png)


def _config(study: Study) -> bytes:
    return tomli_w.dumps(study.config()).encode()
