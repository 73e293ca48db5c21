import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.report.figures.defaults import default_pictures
from tests.checks import figures

GRID = {"label": ["p", "q"], "size": [1000, 10, 100]}


def drawn(result):
    return next(default_pictures(result))[1].figure


def titles(figure):
    return [axes.get_title() for axes in figure.axes]


def rules(axes):
    """The heights of the lines that cross the whole panel."""
    return [line.get_ydata()[0] for line in axes.lines if list(line.get_xdata()) == [0, 1]]


def test_by_default_the_loss_is_drawn_against_each_axis_numbers_first(made_up):
    found = [picture.name for _, picture in default_pictures(made_up(grid=GRID, baseline="a"))]
    assert found[:3] == ["mse-by-size", "mse-by-label", "risk_ratio-by-size"]


def test_points_and_bars_are_the_figures_with_their_intervals(made_up):
    result = made_up(grid={"size": GRID["size"]})
    (axes,) = result.plot("mse").axes
    values, errors = (array[[1, 2, 0]] for array in figures(result, "b", "mse"))
    points, _, (bars,) = axes.containers[1]
    np.testing.assert_allclose(points.get_xydata(), np.column_stack([[10, 100, 1000], values]))
    tops = [segment[1, 1] for segment in bars.get_segments()]
    np.testing.assert_allclose(tops, values + 1.96 * errors, rtol=1e-4)
    assert axes.get_xscale() == axes.get_yscale() == "log"


def test_names_get_a_row_each_and_never_overlap(made_up):
    names = [f"{count}*sin(2*pi*t) + 0.25*sin(6*pi*t) + 0.15*cos(14*pi*t)" for count in range(9)]
    result = made_up(grid={"label": names})
    figure = result.plot("mse")
    figure.draw_without_rendering()
    (axes,) = figure.axes
    values, _ = figures(result, "b", "mse")
    np.testing.assert_allclose(axes.containers[1][0].get_xdata(), values)
    assert axes.containers[1][0].get_ydata().round().tolist() == list(range(9))
    boxes = [label.get_window_extent() for label in axes.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_config_chooses_measures_references_and_axes(made_up):
    report = {"x": "size", "measures": [["empirical_se", "model_se"]], "log": "x"}
    figure = drawn(made_up(grid=GRID, report=report))
    assert titles(figure) == ["label = p", "label = q"]
    axes = figure.axes[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "linear")
    reference = next(line for line in axes.lines if line.get_linestyle() == "--")
    np.testing.assert_allclose(reference.get_ydata(), np.array([10, 100, 1000]) ** -0.5)


def test_scenarios_get_a_row_each_and_are_joined_only_if_asked(made_up):
    result = made_up(grid=[{"size": 10, "spread": 1.0}, {"size": 20, "spread": 3.0}])
    rows = [label.get_text() for label in drawn(result).axes[0].get_yticklabels()]
    assert rows == ["size = 10, spread = 1", "size = 20, spread = 3"]
    (axes,) = result.plot(x="size").axes
    assert axes.get_xlabel() == "size (with spread)"


def test_a_lone_estimator_leaves_colour_to_another_path(made_up):
    figure = made_up(("a",), grid=GRID).plot()
    names = [text.get_text().strip() for text in figure.legends[0].get_texts()]
    assert (names, len(figure.axes)) == (["label = p", "label = q"], 1)


@pytest.mark.parametrize(("scale", "coverage"), [(1.0, 0.95), (0.5, 0.673)])
def test_a_zip_plot_turns_orange_at_the_coverage(made_up, scale, coverage):
    result = made_up(("a",), replications=20_000)
    result.samples[0, "a"]["model_se"] *= scale
    covering, missing = result.plot(kind="zip").axes[0].lines[:2]
    assert max(covering.get_ydata()) < min(missing.get_ydata())
    allowed = 4.5 * (coverage * (1 - coverage) / 20_000) ** 0.5 + 1 / 400
    assert min(missing.get_ydata()) / 100 == pytest.approx(coverage, abs=allowed)


def test_every_panel_is_drawn_on_common_axes_with_the_nominal_line(made_up):
    spreads = np.arange(1.0, 15).tolist()
    figure = made_up(grid={"size": [10, 40], "spread": spreads}).plot("coverage", x="size")
    assert titles(figure) == [f"spread = {spread:g}" for spread in spreads]
    assert len({axes.get_ylim() for axes in figure.axes}) == 1
    assert all(rules(axes) == [0.95] for axes in figure.axes)


def test_too_many_panels_are_refused_and_a_report_draws_every_cell_in_a_nested_loop(made_up):
    result = made_up(replications=20, grid={"size": [10, 40], "spread": list(range(1, 102))})
    with pytest.raises(js.InputError, match="101 panels"):
        result.plot(x="size")
    result = made_up(replications=20, grid={"size": [10, 40], "spread": list(range(1, 14))})
    figure = next(x.figure for _, x in default_pictures(result) if x.name.endswith("nested-loop"))
    assert len(figure.axes[0].lines[0].get_ydata()) == 2 * 26


def test_a_nested_loop_steps_through_the_cells_in_the_order_asked(made_up):
    result = made_up(grid={"size": [10, 40], "spread": [1.0, 2.0, 3.0]})
    axes, key = result.plot("model_se", kind="nested-loop", x=["spread", "size"]).axes
    expected = [spread / size**0.5 for spread in (1, 2, 3) for size in (10, 40)]
    np.testing.assert_allclose(axes.lines[0].get_ydata()[::2], expected)
    assert [text.get_text() for text in key.texts] == ["spread: 1, 2, 3", "size: 10, 40"]


def test_a_lollipop_runs_from_the_nominal_value_to_the_figure(made_up):
    result = made_up(("a",), grid={"size": [10, 40]})
    (axes,) = result.plot("coverage", kind="lollipop").axes
    stems = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(stems, [(0.95, x) for x in figures(result, "a", "coverage")[0]])


def test_a_histogram_leaves_out_failures_and_counts_what_is_beyond_its_edge(made_up):
    result = made_up(("a",), failing=[0])
    result.samples[0, "a"]["bias"][:4] = 1e6
    (axes,) = result.plot("bias", kind="distribution").axes
    assert [text.get_text() for text in axes.texts] == ["3 →"]
    assert axes.get_xlim()[1] < 2


def test_a_scatter_pairs_the_replications(made_up):
    (axes,) = made_up(failing=[5]).plot("bias", kind="scatter").axes
    x, y = axes.lines[-1].get_xydata().T
    assert len(x) == 399 and np.allclose(y, 2 * x)


@pytest.mark.parametrize("kind", ["curve", "heat", "ecdf", "bland-altman"])
def test_users_text_is_drawn_as_text(awkward, kind):
    assert awkward.plot(kind=kind)._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"kind": "lolipop"}, "did you mean 'lollipop'"),
        ({"x": "sise"}, "did you mean 'size'"),
        ({"x": "size", "colour": "size"}, "placed twice"),
        ({"size": [3]}, "a width and a height"),
        ({"labels": {"size": "$\\bad{$"}, "math": True}, "cannot set"),
    ],
)
def test_a_mistake_gets_one_message(made_up, layout, message):
    with pytest.raises(js.InputError, match=message):
        made_up(grid=GRID).plot(**layout)
