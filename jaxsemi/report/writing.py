"""Writing a report and its figures to a folder."""

import os
from pathlib import Path

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.study.result import Result
from jaxsemi.study.store.files import replacing

FILES = {"html": "report.html", "markdown": "report.md", "latex": "report.tex"}


def write_report(result: Result, folder: str | Path, format: str = "html") -> Path:
    """Write the report, with its figures as PDF and PNG in `figures/`, and return its path.

    Args:
        format: "html" (one file that needs no other), "markdown" or "latex".
    """
    if format not in FILES:
        raise unknown("format", format, FILES)
    from jaxsemi.report.contents import Contents
    from jaxsemi.report.markup import render

    report, path = Contents.of(result), Path(folder).expanduser() / FILES[format]
    files = {}
    for picture in report.pictures:
        stem = path.with_name("figures") / picture.name
        files |= {stem.with_suffix(".png"): picture.png, stem.with_suffix(".pdf"): picture.pdf}
    files[path] = render(path.name, report=report).encode()
    try:
        for target, data in files.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            # Shards of one run may end together, each writing the report.
            with replacing(target, f"report-{os.getpid()}") as file:
                file.write(data)
    except OSError as error:
        raise InputError(f"cannot write the report to {path.parent}: {error.strerror}") from None
    return path
