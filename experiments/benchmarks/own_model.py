"""A user's own study (mean, median and Huber's estimator), and reports.

Each side ends with bias, MSE and coverage, with their standard errors.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import jaxsemi as js
from experiments.benchmarks.harness import Line, command_usage, seconds, warm_seconds
from experiments.benchmarks.peers import location
from jaxsemi.core.limits import cores

CONFIG = Path(__file__).parents[1] / "own_model" / "location.toml"
LARGE = 840_000
"""Replications that make 10⁷ rows, over 4 cells and 3 estimators."""


def run() -> Iterator[Line]:
    yield Line("10,000 replications, first call", seconds(lambda: js.load(CONFIG).run().rows))
    for replications in (10_000, 200_000):
        yield from _against_numpy(js.load(CONFIG, {"replications": replications}))
    with tempfile.TemporaryDirectory() as name:
        yield from _commands(Path(name))


def _against_numpy(study: js.Study) -> Iterator[Line]:
    shares, count = list(study.grid["share"]), study.replications
    case, ours = f"{count:,} replications, warm", warm_seconds(lambda: study.run().rows)
    if count <= 10_000:
        loop = warm_seconds(lambda: location.looped(shares, count, cores()), 2)
        yield Line(case, ours, "a NumPy loop under joblib", loop, 10)
    plain = warm_seconds(lambda: location.vectorised(shares, count), 3)
    yield Line(case, ours, "vectorised NumPy", plain, 2)
    threaded = warm_seconds(lambda: location.vectorised(shares, count, cores()), 3)
    yield Line(case, ours, "vectorised NumPy, a thread a core", threaded, 2)


def _commands(folder: Path) -> Iterator[Line]:
    small, large, cache = folder / "small", folder / "large", folder / "cache"
    usage = command_usage("run", CONFIG, "--out", small, cache=cache)
    yield Line("`jaxsemi run` with its report, cold", usage.seconds)
    yield Line("`jaxsemi report`, 120,000 rows", command_usage("report", small).seconds)
    command_usage("run", CONFIG, "--out", large, "--set", f"replications={LARGE}", cache=cache)
    usage = command_usage("report", large)
    yield Line("`jaxsemi report`, 10⁷ rows", usage.seconds)
    yield Line("`jaxsemi report`, 10⁷ rows", usage.peak_gib, "the limit", 1.5, 1, "GiB")
