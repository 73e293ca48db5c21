"""What tuning found, as text."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsemi.report.digits import Digits
from jaxsemi.report.labels import cell_label, grid_labels, printable
from jaxsemi.report.tables import FigureTable
from jaxsemi.report.terminal import table_text, with_notes
from jaxsemi.study.result import Result
from jaxsemi.study.tuning.figures import objective_in_words
from jaxsemi.study.tuning.problem import sign_of
from jaxsemi.study.tuning.result import Tuned, TunedCells, shown


def tuning_text(tuned: Tuned | TunedCells) -> str:
    """The values, the measures on fresh replications, and the notes."""
    if isinstance(tuned, TunedCells):
        return repr(tuned)
    study, parts = tuned.study, []
    for values, header in [(tuned.values, "tuned"), (tuned.least_favourable, "least favourable")]:
        rows = [
            [printable(path), shown(tuned.start[path]), shown(value)]
            for path, value in values.items()
        ]
        if rows:
            parts.append(table_text(FigureTable("", ["parameter", "start", header], rows, 1)))

    figures = {"at the start": tuned.before, "tuned": tuned.after, "gain": tuned.gain}
    figures = figures if tuned.values else {"least favourable": tuned.after}
    if tuned.gain_over_baseline is not None:
        figures[f"gain over {printable(str(study.baseline))}"] = tuned.gain_over_baseline
    title = f"On {study.replications:,} fresh replications, ± one Monte Carlo standard error"
    risks: list[Any] = [[name, Digits.of(*figure)] for name, figure in figures.items()]
    parts.append(table_text(FigureTable(title, ["", objective_in_words(tuned)], risks, 1)))
    limits: list[Any] = [[printable(text), Digits.of(*x)] for text, x in tuned.constraints.items()]
    if limits:
        parts.append(table_text(FigureTable("", ["constraint", "tuned"], limits, 1)))
    if tuned.held_out:
        parts.append(table_text(_held_out(tuned, tuned.held_out)))

    notes = list(tuned.notes)
    if tuned.worst_cell is not None and study.grid:
        point = cell_label(grid_labels(study.outline()), tuned.worst_cell)
        notes.insert(0, f"The worst cell has {point}.")
    return with_notes("\n\n".join(parts), notes)


def plot_tuning(tuned: Tuned | TunedCells) -> Figure:
    """The figure of a search, or with `per_cell`, of the tuned values against the grid.

    Args:
        tuned: what `tune` returned.

    Returns:
        A matplotlib figure, the same as `tuned.plot()`.

    >>> import jaxsemi as js
    >>> def observation(key, theta=1.0):
    ...     return theta + js.normal(key), theta
    >>> def shrunk(x, factor=1.0):
    ...     return factor * x
    >>> study = js.Study(observation, {"shrunk": shrunk}, replications=20_000)
    >>> tuned = js.tune(study, ["estimators.shrunk.factor"])
    >>> figure = js.plot_tuning(tuned)
    """
    return tuned.plot()


def _held_out(tuned: Tuned, result: Result) -> FigureTable:
    """Each estimator's worst cell, with the best estimator first."""
    labels, loss = grid_labels(result.outline), tuned.measure
    sign = sign_of(tuned.study, loss)
    ordered = sorted((r for r in result.rows if r.measure == loss), key=lambda r: sign * r.value)
    rows: list[Any] = []
    for worst in sorted({row.estimator: row for row in ordered}.values(), key=ordered.index):
        risks = [row.value for row in ordered if row.estimator == worst.estimator]
        where = ", ".join(column[worst.cell] for column in labels.values())
        figures = Digits.of(worst.value, worst.mcse), f"{np.mean(risks):.3g}"
        rows.append([printable(worst.estimator), where, *figures])
    title = f"On the {len(result.outline.cells)} cells that were held out"
    return FigureTable(title, ["estimator", "worst cell", f"worst {loss}", "mean"], rows, 2)
