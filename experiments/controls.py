"""What control variates gain, and whether their 95% bars still cover.

    python -m experiments.controls [REPLICATIONS]

One long run of each case is cut into studies of 200 to 1000. The gain is the plain
mean's squared standard error over the controlled one's, each averaged over the studies of 1000. The
truth is the long run's own risk, whose error is a small part of a short study's.
"""

import sys
from collections.abc import Iterator

import numpy as np

import jaxsemi as js
from jaxsemi.results.controls import controlled, controlled_mean, controls_in
from jaxsemi.results.samples import Columns

SIZES = 200, 300, 500, 1000
PERIODS = {
    "paper": (100, 200, 500, 1000),
    "square wave": (80, 90, 100, 1000),
    "reversion 1e4": (100, 1000),
}


def cases() -> Iterator[tuple[str, js.Study]]:
    square = {"signal": js.Expression("0.4*sign(sin(2*pi*t))")}
    changes = {"paper": {}, "square wave": square, "reversion 1e4": {"noise.reversion": 1e4}}
    for name, change in changes.items():
        for periods in PERIODS[name]:
            model = js.replace(js.PeriodicModel(observation=js.Continuous(periods)), change)
            yield f"{name}, n = {periods}", js.Study(model, {"selection": js.Selection()})
    model = js.PeriodicModel(noise=js.OULevy(1e4))
    yield "reversion 1e4, projection", js.Study(model, {"fixed": js.Projection(20)})
    for law in ("normal", "laplace", "gamma"):
        model = js.AutoregressionModel(js.Autoregression("a*x1", {"a": 0.5}, innovations=law))
        yield f"AR(1), {law}", js.Study(model, {"least squares": js.LeastSquares()})
    processes = {
        "AR(2)": js.Autoregression("a*x1 + b*x2", {"a": 0.5, "b": -0.2}),
        "AR(1), ARCH": js.Autoregression("a*x1", {"a": 0.5}, "sqrt(1 + 0.3*x1**2)"),
    }
    for name, process in processes.items():
        yield name, js.Study(js.AutoregressionModel(process), {"least squares": js.LeastSquares()})


def studies(columns: Columns, loss: str, size: int) -> np.ndarray:
    """For each, the controlled risk and its error, then the plain ones."""
    found = []
    for start in range(0, len(columns[loss]) - size + 1, size):
        part = {name: values[start : start + size] for name, values in columns.items()}
        risk = controlled_mean(controlled(part[loss], controls_in(part)), part[loss].dtype)
        found.append([*risk, *js.Statistic.mean_of(part[loss])])
    return np.array(found).T


def main(replications: int = 400_000) -> None:
    print(
        f"| Case | Gain | 95% bars cover at N = {' | '.join(map(str, SIZES))} | Plain bars, 1000 |"
    )
    print("|---" + "|--:" * (len(SIZES) + 2) + "|")
    for name, study in cases():
        (columns,) = study.set({"replications": replications}).run().samples.values()
        truth = studies(columns, study.model.loss, replications)[0, 0]
        found = [studies(columns, study.model.loss, size) for size in SIZES]
        gain = np.mean(found[-1][3] ** 2) / np.mean(found[-1][1] ** 2)
        figures = [each[:2] for each in found] + [found[-1][2:]]
        covers = (np.mean(abs(risks - truth) <= 1.96 * errors) for risks, errors in figures)
        print(f"| {name} | {gain:.1f} |", *(f"{share:.1%} |" for share in covers), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
