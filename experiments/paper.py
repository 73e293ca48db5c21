"""Section 6 of Pchelintsev and Pergamenshchikov (2019): Tables 1 and 2, and Figures 1 and 2.

Run it with `make paper`, or `python -m experiments.paper`.
"""

import math
import sys
from typing import Any

import equinox as eqx
import jax
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxsemi as js
from jaxsemi.cli.options import load_study
from jaxsemi.cli.run import run_into
from jaxsemi.core.performance import NORMAL_975
from jaxsemi.report.digits import Digits
from jaxsemi.report.figures.style import COLOURS, GREY, Picture, styled
from jaxsemi.report.overview import heading
from jaxsemi.report.tables import FigureTable
from jaxsemi.report.terminal import table_text, terminal_width, with_notes
from jaxsemi.study.cells import Cell

PERIODS = [100, 200, 500, 1000]
PUBLISHED = {
    "lse": [0.0457, 0.0216, 0.0133, 0.0098],
    "improved": [0.0289, 0.0089, 0.0021, 0.0011],
    "improved-same-weights": [0.0391, 0.0159, 0.0098, 0.0066],
}
PUBLISHED_RATIOS = {
    "improved": [1.6, 2.4, 6.3, 8.9],
    "improved-same-weights": [1.2, 1.4, 1.3, 1.5],
}
TIMES = np.linspace(0, 1, 400, endpoint=False)


def figures(result: js.Result, estimator: str, measure: str) -> np.ndarray:
    """The values for each n, and below them their standard errors."""
    rows = [row for row in result.rows if (row.estimator, row.measure) == (estimator, measure)]
    return np.array([(row.value, row.mcse) for row in rows]).T


def table(title: str, rows: list[list[Any]], labels: int) -> FigureTable:
    headers = ["", ""][:labels] + [f"n = {n}" for n in PERIODS]
    return FigureTable(title, headers, rows, labels)


def risk_table(result: js.Result, title: str, improved: str) -> FigureTable:
    rows: list[list[Any]] = []
    for label, name in (("improved", improved), ("least squares", "lse")):
        rows.append([label, "computed", *map(Digits.of, *figures(result, name, "risk"))])
        rows.append(["", "published", *(Digits.of(value, 0) for value in PUBLISHED[name])])
    ratio, error = figures(result, improved, "risk_ratio")
    rows.append(["LS / improved", "computed", *map(Digits.of, 1 / ratio, error / ratio**2)])
    rows.append(["", "published", *(Digits.of(value, 0) for value in PUBLISHED_RATIOS[improved])])
    return table(title, rows, labels=2)


def largest_shrinkage(cell: Cell) -> tuple[int, float]:
    """The largest d, and its c_n, among the improved estimator's weight vectors."""
    selection, design = cell.estimators["improved"], cell.model.design()
    dimension = int(selection.candidates(design).head.sum(axis=1).max())
    return dimension, float(selection.shrinkage_constant(dimension, design))


def explanation(result: js.Result) -> tuple[FigureTable, str]:
    dimensions, constants = zip(*map(largest_shrinkage, result.study.cells), strict=True)
    best = figures(result, "improved", "best_fixed_risk")[0]
    facts = {
        "largest d on the grid of weights": dimensions,
        "largest shrinkage constant c_n": constants,
        "exact risk of the best fixed weights": best,
    }
    rows = [[name, *(Digits.of(value, 0) for value in values)] for name, values in facts.items()]
    reason = (
        "The published rows do not follow from the published formulas. The constant c_n of (3.10) "
        f"is 0 until d reaches 7, and on the grid of Section 6 d is at most {max(dimensions)}, so "
        "nothing is shrunk and the improved estimator is the least-squares one. At "
        f"n = {PERIODS[-1]} the best weights of that grid have "
        f"{best[-1] / PUBLISHED['improved'][-1]:.1f} times the risk that Table 1 prints. "
        "`jaxsemi run shrinkage` shows the gain where d is large enough."
    )
    return table("Why they differ", rows, labels=1), reason


def tables_text(result: js.Result, width: float = math.inf) -> str:
    facts, reason = explanation(result)
    tables = [
        risk_table(result, "Table 1. Risks, each estimator selecting its own weights", "improved"),
        risk_table(result, "Table 2. Risks with the same weights", "improved-same-weights"),
        facts,
    ]
    title = f"{heading(result)}, ± one Monte Carlo standard error"
    text = "\n\n".join([title, *(table_text(table, width) for table in tables)])
    return with_notes(text, [reason], width)


def draw_estimates(axes: Axes, study: js.Study, periods: int) -> None:
    """The signal, and its estimates from the study's first replication."""
    cell = study.cells[PERIODS.index(periods)]
    data = cell.model.simulate(jax.random.fold_in(jax.random.key(study.seed), 0))
    axes.plot(TIMES, cell.model.signal(TIMES), color="black", linewidth=2.2, label="signal S")
    for name, label, dashes, colour in (
        ("lse", "least-squares selection", "-", COLOURS[0]),
        ("improved", "improved selection", (0, (3, 4)), COLOURS[1]),
    ):
        estimate = eqx.filter_jit(cell.estimators[name].prepare(cell.model.design()))(data)
        curve = cell.model.curve(estimate, TIMES)
        axes.plot(TIMES, curve, linestyle=dashes, color=colour, linewidth=1.6, label=label)
    axes.set(xlabel="t", xlim=(0, 1))
    axes.set_title(f"The signal and its estimates, n = {periods}", loc="left")
    axes.legend(loc="lower left")


def draw_risks(axes: Axes, result: js.Result) -> None:
    risk, error = figures(result, "lse", "risk")
    best = figures(result, "lse", "best_fixed_risk")[0]
    look = {"color": COLOURS[0], "markersize": 4, "linewidth": 1.2, "zorder": 3}
    ours = axes.errorbar(PERIODS, risk, NORMAL_975 * error, fmt="o", **look)
    lines = {"computed, either selection": ours}
    lines["best fixed weights, exact"] = axes.plot(PERIODS, best, color=COLOURS[0], lw=1)[0]
    for name, label, marker in (("lse", "least squares", "^"), ("improved", "improved", "v")):
        style = {"color": GREY, "markersize": 4, "markerfacecolor": "white", "linewidth": 0.8}
        lines[f"published, {label}"] = axes.plot(PERIODS, PUBLISHED[name], f"{marker}:", **style)[0]
    axes.set(xscale="log", yscale="log", xlabel="n")
    axes.set_xticks(PERIODS, map(str, PERIODS))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_title(f"Risk over {result.study.replications} replications", loc="left")
    axes.legend(lines.values(), lines, loc="lower left")


def pictures(result: js.Result) -> list[Picture]:
    drawn = []
    with styled():
        for number, periods in ((1, 500), (2, 1000)):
            figure = Figure(figsize=(5.6, 3.8), layout="constrained")
            draw_estimates(figure.subplots(), result.study, periods)
            drawn.append(Picture(f"figure-{number}", f"Figure {number}", figure))
        figure = Figure(figsize=(9, 3.4), layout="constrained")
        left, right = figure.subplots(1, 2)
        draw_estimates(left, result.study, 1000)
        draw_risks(right, result)
    return [*drawn, Picture("overview", "Figure 2, and Table 1", figure)]


def main() -> None:
    result = run_into(None, load_study("paper", None))
    print(tables_text(result, terminal_width()))
    (result.folder / "tables.txt").write_text(tables_text(result) + "\n", encoding="utf-8")
    for picture in pictures(result):
        picture.save(result.folder)
    js.write_report(result, result.folder)
    print(f"\nSaved in {result.folder}: tables.txt, report.html and figures/", file=sys.stderr)


if __name__ == "__main__":
    main()
