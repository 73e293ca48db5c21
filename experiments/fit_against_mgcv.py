"""The held-out error of `fit_periodic`, beside mgcv's and that of harmonic regression.

    python -m experiments.fit_against_mgcv [FOLDER]

The series are simulated, or else are the CSV files of FOLDER, whose first two columns are the time
in periods and the value. Every fifth cycle is predicted from the others, in turn. Where cycles
have six rows or more, each one's mean error is taken out, so that the shape is what is judged.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import jaxsemi as js
from experiments.benchmarks.peers import mgcv
from experiments.simulated_series import SETTINGS, SHAPES, Series

Predictor = Callable[[list[mgcv.Problem]], list[np.ndarray]]


def harmonic_regression(problem: mgcv.Problem) -> np.ndarray:
    """Least squares on a line and as many harmonics as minimise BIC."""
    cycles, values, wanted = problem
    slots, count = round(1 / np.median(np.diff(cycles))), len(values)
    most = min(50, (slots - 1) // 2 if slots > 3 else count // 5)

    def columns(times: np.ndarray) -> np.ndarray:
        waves = np.exp(2j * np.pi * np.outer(times, np.arange(1, most + 1))).view(float)
        return np.column_stack([np.ones(len(times)), times, waves])

    orthogonal, triangle = np.linalg.qr(columns(cycles))
    scores = values @ orthogonal
    sizes = np.arange(4, len(scores) + 1, 2)
    squares = values @ values - np.cumsum(scores**2)[sizes - 1]
    size = sizes[np.argmin(count * np.log(squares) + sizes * np.log(count))]
    return columns(wanted)[:, :size] @ np.linalg.solve(triangle[:size, :size], scores[:size])


PEERS: dict[str, Predictor] = {
    "gam": lambda problems: [answer.predictions for answer in mgcv.solve("gam", problems)],
    "bam": lambda problems: [answer.predictions for answer in mgcv.solve("bam", problems)],
    "harmonic": lambda problems: list(map(harmonic_regression, problems)),
}


def held_out_errors(group: list[Series]) -> dict[str, float]:
    """The root mean square error of each method, over a group of series."""
    folds = [(series, _cycle(series) % 5 == fold) for series in group for fold in range(5)]
    problems = [mgcv.Problem(u[~held], y[~held], u[held]) for (u, y, _), held in folds]
    ours = [
        js.fit_periodic(
            u[~held], y[~held], 1, sigma=None if sigma is None else sigma[~held]
        ).predict(u[held])
        for (u, y, sigma), held in folds
    ]
    predictions = {"jaxsemi": ours} | {name: peer(problems) for name, peer in PEERS.items()}
    return {
        name: float(np.sqrt(np.mean(np.concatenate(list(map(_misses, folds, found))) ** 2)))
        for name, found in predictions.items()
    }


def _cycle(series: Series) -> np.ndarray:
    return np.floor(series.cycles - series.cycles[0] + 1e-9).astype(int)


def _misses(fold: tuple[Series, np.ndarray], predictions: np.ndarray) -> np.ndarray:
    series, held = fold
    misses, cycle = pd.Series(series.values[held] - predictions), _cycle(series)
    if len(cycle) >= 6 * len(np.unique(cycle)):
        misses -= misses.groupby(cycle[held]).transform("mean")
    return misses.to_numpy()


def groups(folder: str | None) -> Iterator[tuple[str, list[Series]]]:
    if folder is None:
        rng = np.random.default_rng(0)
        for name, draw in SETTINGS.items():
            yield name, [draw(rng, shape) for shape in list(SHAPES.values()) * 2]
    else:
        for path in sorted(Path(folder).glob("*.csv")):
            cycles, values = pd.read_csv(path).iloc[:, :2].dropna().to_numpy(float).T
            yield path.stem, [Series(cycles - cycles[0], values)]


def main(folder: str | None = None) -> None:
    print(f"| series | jaxsemi | {' | '.join(PEERS)} | jaxsemi / best |\n|---|" + "--:|" * 5)
    for name, group in groups(folder):
        ours, *theirs = held_out_errors(group).values()
        figures = " | ".join(f"{error:.4g}" for error in (ours, *theirs))
        print(f"| {name} | {figures} | {ours / min(theirs):.3f} |", flush=True)


if __name__ == "__main__" and mgcv.available():
    main(*sys.argv[1:])
