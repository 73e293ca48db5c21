"""The figures of a search, and of tuned values against the grid."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxsemi.core.performance import NORMAL_975
from jaxsemi.report.figures.style import COLOURS, MARKERS, panel_grid, styled
from jaxsemi.report.labels import label, printable

MOST_PANELS, PANEL_SIZE = 5, (4, 3)
STEPS, RESULT = COLOURS[:2]


def plot_against_grid(columns: Mapping[str, list[Any]], paths: Sequence[str]) -> Figure:
    """A panel for each column of numbers, along the path with the most values; lines for others."""
    labels = {path: [printable(label(value)) for value in columns[path]] for path in paths}
    across = max(paths, key=lambda path: len(set(labels[path])), default="")
    names = [n for n in columns if n not in (*paths, "mcse") and isinstance(columns[n][0], float)]
    count, names = len(columns["mcse"]), [*names[:-1][:MOST_PANELS], names[-1]]
    is_numeric = all(type(value) in (int, float) for value in columns.get(across, [None]))
    positions = np.array(columns[across] if is_numeric else labels.get(across, [""]))
    lines: dict[str, list[int]] = {}
    for row in np.argsort(positions) if is_numeric else range(count):
        name = ", ".join(f"{printable(p)} = {labels[p][row]}" for p in paths if p != across)
        lines.setdefault(name, []).append(row)
    with styled():
        figure, panels = panel_grid(len(names), PANEL_SIZE)
        for panel, name in zip(panels, names, strict=True):
            values, errors = np.array(columns[name]), np.array(columns["mcse"]) * NORMAL_975
            for number, (line, rows) in enumerate(lines.items()):
                style = {"color": COLOURS[number % 7], "marker": MARKERS[number % 9], "label": line}
                bars = errors[rows] if name == names[-1] else None
                panel.errorbar(positions[rows], values[rows], bars, markersize=4, **style)
            panel.set(title=printable(name), xlabel=printable(across))
            if is_numeric and positions.max() > 8 * positions.min() > 0:
                panel.set_xscale("log")
                panel.set_xticks(np.unique(positions), [f"{x:g}" for x in np.unique(positions)])
                panel.minorticks_off()
        if len(lines) > 1:
            panels[0].legend()
    return figure


def plot_search(tuned: Any) -> Figure:
    """The objective at each step, and the path of each parameter. A vector shares one panel."""
    groups: dict[str, list[str]] = {}
    for path in [x for x in tuned.values or tuned.least_favourable if x in tuned.visits[0].values]:
        groups.setdefault(path.partition("[")[0], []).append(path)
    shown = list(groups.items())[:MOST_PANELS]
    with styled():
        figure, panels = panel_grid(1 + len(shown), PANEL_SIZE)
        _draw_objective(panels[0], tuned)
        for panel, (name, paths) in zip(panels[1:], shown, strict=True):
            _draw_values(panel, tuned, paths)
            panel.set_title(printable(name))
        for panel in panels:
            panel.locator_params(axis="x", integer=True)
    return figure


def objective_in_words(tuned: Any) -> str:
    study = tuned.study
    over_cells = f"{study.tune.objective} " if len(study.cells) > 1 else ""
    return printable(f"{over_cells}{tuned.measure} of {tuned.estimator}")


def _draw_objective(panel: Any, tuned: Any) -> None:
    objectives = np.array([visit.objective for visit in tuned.visits])
    panel.plot(objectives, "o-", color=STEPS, markersize=3, linewidth=0.6, label="in the search")
    fresh, error = tuned.after
    panel.axhline(fresh, color=RESULT, linewidth=1, label="result, on fresh ones ± 2 s.e.")
    panel.axhspan(*(fresh + np.nan_to_num(error) * np.array([-2, 2])), color=RESULT, alpha=0.2)
    # A step that was taken back may lie far above the rest.
    low, high = min(objectives.min(), fresh), max(objectives[0], np.median(objectives), fresh)
    if objectives.max() - high > high - low > 0:
        panel.set_ylim(low - 0.1 * (high - low), high + 0.5 * (high - low))
    panel.set(
        title=objective_in_words(tuned),
        xlabel="step" if tuned.visits[0].values else "fiftieth of the steps",
    )
    panel.legend()


def _draw_values(panel: Any, tuned: Any, paths: list[str]) -> None:
    found = tuned.values | tuned.least_favourable
    if len(paths) == 1:
        panel.plot(
            [visit.values[paths[0]] for visit in tuned.visits], "o-", color=STEPS, markersize=3
        )
        panel.axhline(found[paths[0]], color=RESULT, linewidth=1, label=f"{found[paths[0]]:.4g}")
    else:
        panel.plot([tuned.start[path] for path in paths], "o", color="0.7", label="start")
        panel.plot([found[path] for path in paths], "o-", color=RESULT, label="result")
    panel.set_xlabel("step" if len(paths) == 1 else "entry")
    panel.legend()
