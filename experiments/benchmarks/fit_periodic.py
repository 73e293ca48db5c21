"""Fitting a real series, against mgcv's bam with AR(1) errors."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import jaxsemi as js
from experiments.benchmarks.harness import Line, command_usage, warm_seconds
from experiments.benchmarks.peers import mgcv
from experiments.simulated_series import SETTINGS, SHAPES, Series, red_noise, spikes


def even(rng: np.random.Generator, rows: int, slots: int) -> Series:
    cycles = np.arange(rows) / slots
    noise = red_noise(rng, cycles, 0.1) + 0.3 * rng.normal(size=rows) + spikes(rng, rows, 5)
    return Series(cycles, 2 * SHAPES["fast rise"](cycles) + noise)


def weekly(rng: np.random.Generator, rows: int) -> Series:
    """Half-hourly, with days that differ from each other, so that it needs hundreds of columns."""
    cycles = np.arange(rows) / 336
    heights = np.array([1, 1.1, 1.2, 1.2, 1.5, 0.7, 0.4])[np.arange(rows) // 48 % 7]
    noise = 0.2 * red_noise(rng, cycles, 0.03) + 0.05 * rng.normal(size=rows)
    return Series(cycles, heights * SHAPES["fast rise"](7 * cycles) + noise)


def run() -> Iterator[Line]:
    rng = np.random.default_rng(0)
    cases = {
        name: SETTINGS[name](rng, SHAPES["skewed"])
        for name in ("light curve", "monthly with a trend", "uneven times with outages")
    } | {"half-hourly": even(rng, 10_000, 48), "daily": even(rng, 30_000, 365)}
    cases["half-hourly with a weekly period"] = weekly(rng, 10_000)
    problems = [mgcv.Problem(cycles, values, cycles[:1]) for cycles, values, _ in cases.values()]
    answers = mgcv.solve("bam", problems, repeats=3) if mgcv.available() else [None] * len(cases)
    for (name, (cycles, values, _)), answer in zip(cases.items(), answers, strict=True):
        case = f"{name}, {len(values):,} rows, warm"
        ours = warm_seconds(partial(js.fit_periodic, cycles, values, period=1))
        yield Line(case, ours, "mgcv bam", answer.seconds, 2) if answer else Line(case, ours)

    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 100_000, 1_000_000):
            cycles, values, _ = even(rng, rows, 24 if rows == 1000 else 1440)
            path = Path(folder, "series.csv")
            pd.DataFrame({"time": cycles, "value": values}).to_csv(path, index=False)
            options = "--time", "time", "--value", "value", "--period", "1"
            usage = command_usage("fit", "periodic", path, *options, "--out", Path(folder, "fit"))
            yield Line(f"command with its held-out check and files, {rows:,} rows", usage.seconds)
        yield Line(f"its peak memory, {rows:,} rows", usage.peak_gib, unit="GiB")
