"""The paper's study: 1000 replications × 4 values of n."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import jaxsemi as js
from experiments.benchmarks.harness import (
    Line,
    command_usage,
    on_gpu,
    process_usage,
    seconds,
    single_threaded_workers,
    warm_seconds,
)

FINUFFT = "NumPy + FINUFFT"


def run() -> Iterator[Line]:
    yield from _on_gpu() if on_gpu() else _on_cpu()


def _on_cpu() -> Iterator[Line]:
    from experiments.benchmarks.peers import section6_euler, section6_finufft

    study = js.load("paper")
    yield Line("Python, first call", seconds(study.run))
    with single_threaded_workers(section6_finufft.CORES) as workers:
        _check(section6_finufft.study(workers, 1000), study.run())
        ours = warm_seconds(study.run, 20)
        theirs = warm_seconds(lambda: section6_finufft.study(workers, 1000), 10)
    yield Line("Python, warm", ours, FINUFFT, theirs, 5)

    product = warm_seconds(study.set({"observation.transform": "matmul"}).run)
    yield Line("Python, warm, by FFT", ours, "by matrix product", product, 1)

    cores = section6_finufft.CORES
    _check(section6_euler.study(200, cores), study.run())
    theirs = seconds(lambda: section6_euler.study(1000, cores))
    yield Line("Python, warm", ours, "Numba Euler, 1024 steps a period", theirs, 50)

    with tempfile.TemporaryDirectory() as scratch:
        yield from _commands(Path(scratch), section6_finufft.__name__)


def _commands(folder: Path, peer: str) -> Iterator[Line]:
    """Whole processes, which store their replications. All but the first find the compiled code."""

    def ours(replications: int, *options: str) -> float:
        out = tempfile.mkdtemp(dir=folder)
        arguments = "run", "paper", f"--set={replications=}", f"--out={out}", *options
        return command_usage(*arguments, cache=folder).seconds

    def theirs(replications: int) -> float:
        return process_usage(["-m", peer, str(replications), folder / "losses.npy"]).seconds

    case, peers = "`jaxsemi run`, 100,000 replications", min(theirs(10**5) for _ in range(2))
    yield Line(f"{case}, first", ours(10**5), FINUFFT, peers)
    for label, options in {"repeat": (), "repeat, `--no-report`": ("--no-report",)}.items():
        best = min(ours(10**5, *options) for _ in range(2))
        yield Line(f"{case}, {label}", best, FINUFFT, peers, 5)

    importing = min(process_usage(["-c", "import jax"]).seconds for _ in range(2))
    computing = warm_seconds(js.load("paper", {"replications": 10**5}).run, 2)
    yield Line("only `import jax`, and those replications", importing + computing, FINUFFT, peers)
    yield Line("`jaxsemi run`, a million, repeat", ours(10**6), FINUFFT, theirs(10**6), 5)


def _on_gpu() -> Iterator[Line]:
    from experiments.benchmarks.peers import section6_cupy

    for replications, goal, repeats in ((1000, 0.002, 50), (1_000_000, 1.0, 3)):
        study = js.load("paper", {"replications": replications})
        yield Line(f"{replications:,} replications, first call", seconds(study.run))
        _check(section6_cupy.study(replications), study.run())
        ours = warm_seconds(study.run, repeats)
        theirs = warm_seconds(lambda count=replications: section6_cupy.study(count), repeats)
        yield Line(f"{replications:,} replications, warm", ours, "CuPy", theirs, 2)
        yield Line(f"{replications:,} replications, warm", ours, "the goal on an H100", goal, 1)
    product = warm_seconds(study.set({"observation.transform": "matmul"}).run, 2)
    yield Line(f"{replications:,} replications, by FFT", ours, "by matrix product", product, 1)


def _check(losses: np.ndarray, result: js.Result) -> None:
    """A peer counts only if it computes the same risks."""
    rows = [row for row in result.rows if (row.estimator, row.measure) == ("lse", "risk")]
    for row, own in zip(rows, losses, strict=True):
        peer = js.Statistic.mean_of(own)
        if abs(peer.value - row.value) > 5 * np.hypot(peer.mcse, row.mcse):
            raise RuntimeError(f"the peer has a risk of {peer}, and jaxsemi {row}")
