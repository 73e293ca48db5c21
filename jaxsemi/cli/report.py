"""`jaxsemi report`: tables and figures from a folder of results."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `run` wrote.")],
    format: Annotated[
        str, typer.Option(metavar="html|markdown|latex", help="The last two are also printed.")
    ] = "html",
) -> None:
    """Write a report of whatever a folder holds, with its figures as PDF and PNG."""
    from jaxsemi.report.terminal import print_summary
    from jaxsemi.report.writing import write_report
    from jaxsemi.study.store.stored import open_result

    result = open_result(folder)
    path = write_report(result, folder, format)
    if format == "html":
        print_summary(result)
    else:
        print(path.read_text(encoding="utf-8"), end="")
    print(f"Saved {path}", file=sys.stderr)
