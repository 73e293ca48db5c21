"""`fit_ar` against statsmodels, and the reader against pandas when it is told the file's form."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from scipy.signal import lfilter

import jaxsemi as js
from experiments.benchmarks.harness import Line, Usage, command_usage, process_usage, warm_seconds
from experiments.benchmarks.peers import ar_statsmodels

SIZES = (1000, 100_000)
LONGEST = 1_000_000
DAY_FIRST = "%d.%m.%Y %H:%M"


def simulated(rows: int) -> pd.Series:
    values = lfilter([1], [1, -0.5, -0.2], np.random.default_rng(0).laplace(size=rows))
    times = pd.date_range("1995", periods=rows, freq="15min", name="time")
    return pd.Series(values.round(4), times, name="value")


def run() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as name:
        # Commands go first, while this process is small: a child starts from its parent's memory.
        for rows in SIZES:
            simulated(rows).to_csv(file := Path(name, "iso.csv"))
            yield from commands(file, rows)
        (series := simulated(LONGEST)).to_csv(file)
        usage = command(file)
        yield Line(f"jaxsemi fit ar, {LONGEST:,} rows, cold", usage.seconds)
        yield Line(f"jaxsemi fit ar, {LONGEST:,} rows, peak memory", usage.peak_gib, unit="GiB")
        yield from reading(Path(name), series)
    for rows in SIZES:
        values = simulated(rows).to_numpy()
        for order, label in (2, "order 2"), (None, "order chosen"):
            repeats = 50 if rows < 10_000 else 5
            ours = warm_seconds(partial(js.fit_ar, values, order), repeats)
            theirs = warm_seconds(partial(ar_statsmodels.fit, values, order), repeats)
            yield Line(f"fit_ar, {rows:,} rows, {label}, warm", ours, "statsmodels", theirs, 2)


def command(file: Path, cache: Path | None = None) -> Usage:
    out = file.parent / "fit"
    return command_usage("fit", "ar", file, "--value", "value", "--out", out, cache=cache)


def commands(file: Path, rows: int) -> Iterator[Line]:
    theirs = process_usage(["-m", ar_statsmodels.__name__, file, file.parent]).seconds
    for state in ("cold", "repeated"):
        ours = command(file, file.parent / f"cache-{rows}").seconds
        yield Line(f"jaxsemi fit ar, {rows:,} rows, {state}", ours, "statsmodels script", theirs, 2)


def reading(folder: Path, series: pd.Series) -> Iterator[Line]:
    series.to_csv(folder / "german.csv", sep=";", decimal=",", date_format=DAY_FIRST)
    forms = {
        "ISO dates": ("iso.csv", {"engine": "pyarrow"}),
        "day-first dates and decimal commas": (
            "german.csv",
            {"sep": ";", "decimal": ",", "parse_dates": ["time"], "date_format": DAY_FIRST},
        ),
    }
    for label, (name, options) in forms.items():
        ours = warm_seconds(partial(js.read_series, folder / name, "value", "time"), 2)
        theirs = warm_seconds(partial(pd.read_csv, folder / name, **options), 2)
        yield Line(
            f"read_series, {len(series):,} rows, {label}", ours, "pandas.read_csv", theirs, 2
        )
        if options.get("engine") == "pyarrow":
            one_thread = pyarrow.csv.ReadOptions(use_threads=False)
            bare = warm_seconds(partial(pyarrow.csv.read_csv, folder / name, one_thread), 2)
            yield Line("the same", ours, "Arrow's parser alone, on one thread", bare)
