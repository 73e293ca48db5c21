"""The figures that a report draws unasked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxsemi.report import measures
from jaxsemi.report.excerpts import ESTIMAND, ESTIMATOR, factor_of
from jaxsemi.report.figures.charts import scenarios
from jaxsemi.report.figures.curves import curve_chart
from jaxsemi.report.figures.plots import draw_excerpt, plot_excerpt
from jaxsemi.report.figures.style import Picture, styled
from jaxsemi.report.figures.zip_plots import with_intervals
from jaxsemi.report.labels import grid_labels
from jaxsemi.report.measures import by_stem, curve_measures, is_curve, is_number, stem
from jaxsemi.results.findings import Findings
from jaxsemi.results.outline import axis_paths
from jaxsemi.results.presentation import Curve, Distribution, NestedLoop, Plot, Zip

MOST_PANELS, MOST_SCENARIOS, MOST_ESTIMATORS = 12, 4, 6


def default_pictures(result: Findings) -> Iterator[tuple[str, Picture]]:
    """Each with the measure that it is about."""
    settings, groups = result.outline.report, by_stem(result)
    known = {*groups, *(row.measure for row in result.rows)}
    drawn = set()
    for names, x in _curves(result):
        if stem(names[0]) in groups and names[0].removesuffix("[*]") in known:
            lines = tuple(name for name in names[1:] if name in known)
            plot = Curve((names[0],), x=tuple(x), lines=lines, log=settings.log)
            picture = _curve(result, plot)
            if picture.name not in drawn or settings.measures:
                drawn.add(picture.name)
                yield names[0], picture
    if with_intervals(result):
        yield "coverage", _some_of(result, Zip())
    if "bias" in groups or "mean_estimate" in groups:
        yield "estimate", _some_of(result, Distribution())


def _curves(result: Findings) -> Iterator[tuple[Sequence[str], Sequence[str]]]:
    """The config's; by default the subject against each axis, the loss, ratios and curves."""
    outline, across, drawn = result.outline, _across(result), curve_measures(result)
    if outline.report.measures:
        for given in outline.report.measures:
            names = [given] if isinstance(given, str) else given
            yield names, [ESTIMAND] if names[0] in drawn and not outline.report.x else across[0]
        return
    groups, main = by_stem(result), measures.main_measures(result)
    for name in dict.fromkeys([*main[:1], outline.loss, "risk_ratio"]):
        lines = measures.REFERENCES if name == outline.loss else ()
        if name not in drawn or any(row.measure == name for row in groups[name]):
            yield from (([name, *lines], x) for x in (across if name == main[0] else across[:1]))
    for name in drawn:
        if name in (*main, "mean_estimate"):
            yield [f"{name}[*]"], [ESTIMAND]


def _across(result: Findings) -> list[list[str]]:
    """Each axis that varies, those with numbers first. With no path, the plot chooses."""
    outline, labels = result.outline, grid_labels(result.outline)

    def unfitness(paths: list[str]) -> tuple[bool, bool, int]:
        values, is_effect = labels[paths[0]], paths[0] in measures.null_paths(result)
        return not all(map(is_number, values)), not is_effect, -len(set(values))

    axes = ([p for p in axis_paths(axis) if len(set(labels[p])) > 1] for axis in outline.grid)
    best = [[outline.report.x]] if outline.report.x else sorted(filter(None, axes), key=unfitness)
    return [[factor_of(*paths)] if len(paths) == 1 else [] for paths in best] or [[]]


def _curve(result: Findings, plot: Curve) -> Picture:
    """One that would need too many panels gives way to a plot that has room for every cell."""
    excerpt = plot_excerpt(result, plot, for_print=False)
    if curve_chart(excerpt, plot).panel_count <= MOST_PANELS:
        return draw_excerpt(excerpt, plot)
    if is_curve(excerpt.levels[ESTIMAND]):
        return _some_of(result, plot, MOST_PANELS)
    return draw_excerpt(excerpt, NestedLoop(log=plot.log))


def _some_of(result: Findings, plot: Plot, most: int = MOST_SCENARIOS) -> Picture:
    """A plot of evenly spaced scenarios, which says on its face if it leaves any out."""
    whole = plot_excerpt(result, plot, for_print=False)
    factors = scenarios(whole)
    if plot.kind != "zip" and is_curve(whole.levels[ESTIMAND]):
        factors.remove(ESTIMAND)
    groups = list(whole.groups(factors).values())
    places = sorted({round(place) for place in np.linspace(0, len(groups) - 1, most)})
    names = whole.levels[ESTIMATOR]
    kept = names[:MOST_ESTIMATORS] if plot.kind == "zip" or ESTIMAND not in factors else names
    items = [item for place in places for item in groups[place] if item.row.estimator in kept]
    picture = draw_excerpt(
        replace(whole, items=items, levels=whole.levels | {ESTIMATOR: kept}), plot
    )
    counts = {"scenarios": (len(places), len(groups)), "estimators": (len(kept), len(names))}
    parts = [
        f"{some} of {every:,} {noun}" for noun, (some, every) in counts.items() if some < every
    ]
    if not parts:
        return picture
    with styled():
        picture.figure.suptitle(" and ".join(parts), x=0.99, ha="right", fontsize=8, color="0.35")
    rest = f'These are {" and ".join(parts)}; `plot` with the kind "{plot.kind}" draws any.'
    return replace(picture, caption=f"{picture.caption} {rest}")
