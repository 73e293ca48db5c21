"""Writing a report to a folder, in one of the formats."""

import logging
from pathlib import Path

from jaxsemi.core.errors import unknown
from jaxsemi.core.files import refuse_to_overwrite, write_file, writing_to
from jaxsemi.report.contents import Contents
from jaxsemi.report.markup import MARK, render
from jaxsemi.results.findings import Findings

FILES = {"html": "report.html", "markdown": "report.md", "latex": "report.tex"}
_COMMENTS = {".tex": f"% {MARK}\n", ".md": f"[//]: # ({MARK})\n\n"}


def write_report(result: Findings, folder: str | Path, format: str = "html") -> Path:
    """Write the report, with its figures as PDF and PNG in `figures/`.

    The tables of a config's `[report.table.NAME]` also go to `tables/`, as LaTeX and Markdown.

    Args:
        result: what `run` or `open_result` returned.
        folder: where to write; it is made if need be.
        format: "html" (one file that needs no other), "markdown" or "latex".

    Returns:
        The path of the report.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"median": js.median}, {"n": [5, 20]}, replications=200)
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     js.write_report(study.run(), folder, format="latex").name
    'report.tex'
    """
    if format not in FILES:
        raise unknown("format", format, FILES)

    def is_ours(file: Path) -> bool:
        return MARK.encode() in file.read_bytes()

    path = Path(folder).expanduser() / FILES[format]
    with writing_to(path, "choose another folder"):
        report = Contents.of(result)
        texts = {path: render(path.name, report=report)}
        for name, table in report.fragments.items():
            for suffix, text in (".tex", table.latex(f"tab:{name}")), (".md", table.markdown()):
                texts[path.parent / "tables" / f"{name}{suffix}"] = _COMMENTS[suffix] + text
        refuse_to_overwrite(texts, is_ours, "a report by jaxsemi", "move it")
        for picture in report.pictures:
            picture.save(path.parent)
        for file, text in texts.items():
            write_file(file, text.encode())
    for fault in report.faults:
        logging.getLogger("jaxsemi").warning("Left out of the report: %s", fault)
    return path
