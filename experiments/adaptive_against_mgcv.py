"""The risk of the adaptive estimator, beside the paper's selection and mgcv's cyclic spline.

    python -m experiments.adaptive_against_mgcv [REPLICATIONS]

All three see the same paths: those of the config `signals`, for its nine signals and for others.
"""

import sys

import jax
import numpy as np

import jaxsemi as js
from experiments.benchmarks.peers import mgcv
from jaxsemi.periodic.bases import midpoints

OTHER_SIGNALS = (
    "0.6*exp(-30*(t-0.28)**2) + 0.9*exp(-120*(t-0.77)**2)",
    "0.7*(abs(t-0.43) < 0.17)",
    "1.2*exp(-9*mod(t-0.31, 1))",
    "0.35*sin(2*pi*t + 0.8) + 0.3*sin(8*pi*t + 2.1)",
    "0.5*sin(2*pi*t + 1.5*sin(2*pi*t + 0.4))",
    "1.3/(1 + 900*(t-0.61)**2)",
    "0.8*maximum(sin(2*pi*(t-0.07)), 0)**2",
    "0.45*sin(2*pi*(t + 2*t**2))",
    "0.5*(t > 0.22) - 0.9*(t > 0.58) + 0.4*(t > 0.71)",
    "0.4*tanh(3*cos(2*pi*t + 2))",
    "0.6*sqrt(abs(sin(pi*(t-0.37))))",
    "0.45*cos(12*pi*t + 1)*exp(cos(2*pi*t) - 1)",
)
"""None of these was used in choosing the estimator's priors."""

TIMES = midpoints(2048)


def spline_problems(model: js.PeriodicModel, keys: jax.Array) -> list[mgcv.Problem]:
    """Each path's mean rate of change in each cell of the period."""
    increments = np.asarray(jax.vmap(model.prepare().simulate)(keys).increments, float)
    cells = increments.shape[-1]
    return [mgcv.Problem(midpoints(cells), cells * path.mean(axis=0), TIMES) for path in increments]


def risks(formulas: tuple[str, ...], replications: int) -> np.ndarray:
    """A row for each signal, with the risks of selection, mgcv and the adaptive estimator."""
    study = js.load("signals").set({"grid.signal.formula": formulas, "replications": replications})
    summary = study.run().summary.query("measure == 'risk'").set_index("estimator")["value"]
    keys = jax.vmap(jax.random.fold_in, (None, 0))(
        jax.random.key(study.seed), np.arange(replications)
    )
    spline = []
    for cell in study.cells:
        curves = [
            answer.predictions for answer in mgcv.solve("cyclic", spline_problems(cell.model, keys))
        ]
        spline.append(np.mean((np.array(curves) - cell.model.signal(TIMES)) ** 2))
    return np.column_stack([summary["selection"], spline, summary["adaptive"]])


def main(replications: int = 60) -> None:
    bundled = tuple(cell.model.signal.formula for cell in js.load("signals").cells)
    for formulas in (bundled, OTHER_SIGNALS):
        table = risks(formulas, replications)
        rows = [*table, np.exp(np.log(table).mean(axis=0))]
        print("\n| signal | selection | mgcv | adaptive | selection / adaptive | mgcv / adaptive |")
        print("|---|" + "--:|" * 5)
        for name, row in zip([*map("`{}`".format, formulas), "geometric mean"], rows, strict=True):
            figures = [*map("{:.4f}".format, row), *map("{:.2f}".format, row[:2] / row[2])]
            print(f"| {name} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__" and mgcv.available():
    main(*map(int, sys.argv[1:]))
