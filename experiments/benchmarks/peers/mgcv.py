"""R's mgcv, through Rscript. On Debian it is the package r-cran-mgcv."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Problem(NamedTuple):
    """Values at times counted in periods, and the times at which to predict."""

    cycles: np.ndarray
    values: np.ndarray
    wanted: np.ndarray


class Answer(NamedTuple):
    predictions: np.ndarray
    seconds: float
    """Of the fit alone: without R's start, the reading or the prediction."""


def available() -> bool:
    """Whether R and mgcv are installed. If they are not, says so."""
    probe = ["Rscript", "-e", "library(mgcv)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode:
        return True
    print("Skipping mgcv: it needs Rscript and the R package mgcv.", file=sys.stderr)
    return False


def solve(model: str, problems: Sequence[Problem], repeats: int = 1) -> list[Answer]:
    """Fit one of the models of mgcv.R to each problem, and time the best of some repeats."""
    tables = (
        pd.DataFrame(
            {
                "series": number,
                "u": np.append(cycles, wanted),
                "y": np.append(values, np.nan * wanted),
            }
        )
        for number, (cycles, values, wanted) in enumerate(problems)
    )
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "given.csv"), Path(folder, "found.csv")
        pd.concat(tables).to_csv(given, index=False)
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, model, given, found, str(repeats)], check=True)
        answers = pd.read_csv(found).groupby("series")
    return [Answer(rows["prediction"].to_numpy(), rows["seconds"].iloc[0]) for _, rows in answers]
