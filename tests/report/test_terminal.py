import re
import subprocess
import sys

import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.report.digits import Digits
from jaxsemi.report.labels import grid_labels
from jaxsemi.report.terminal import print_summary, summary_text
from jaxsemi.results.samples import TEXTS


@pytest.mark.parametrize("grid", [{}, {"size": [10, 40]}])
@pytest.mark.parametrize("width", [20, 70, 500])
def test_every_figure_is_whole_at_any_width(made_up, grid, width):
    result = made_up(tuple("abcde"), grid=grid, baseline="a")
    text = summary_text(result, width)
    shown, _, rest = text.partition("The summary also")
    for row in result.rows:
        is_named = row.measure == "failures" or row.measure in rest
        assert is_named or str(Digits.of(row.value, row.mcse)) in shown
    assert "mse" not in rest.replace("rmse", "")
    assert width == 20 or all(len(line) <= width for line in text.splitlines()[1:])


def test_figures_stand_under_their_estimator_and_beside_their_cell(made_up, capsys):
    result = made_up(grid={"size": [10, 40]}, report={"tables": ["model_se"]})
    print_summary(result)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[2:4] == [["model_se"], ["size", "a", "b"]]
    numbers = next(line for line in lines if line[:1] == ["40"])
    figures = re.sub(r"± \S+", "", " ".join(numbers[1:])).split()
    assert list(map(float, figures)) == pytest.approx([40**-0.5, 2 * 40**-0.5], rel=1e-4)


def test_the_least_favourable_cell_is_named(made_up):
    grid = {"size": [10, 40], "spread": [1.0, 3.0, 2.0]}
    text = summary_text(made_up(grid=grid, worst_over=["spread"]))
    lines = text.partition("\nworst_risk\n")[2].partition("\n\n")[0].splitlines()
    assert "least favourable spread" in lines[0]
    expected = [[size, name, "3"] for size in ("10", "40") for name in "ab"]
    assert [line.split()[:3] for line in lines[2:]] == expected


def test_failures_gaps_and_typos_are_told_whichever_tables_are_chosen(made_up):
    result = made_up(failing=[1, 2], grid={"size": [10, 40]}, report={"tables": ["mse", "bais"]})
    result.samples.popitem()
    text = summary_text(result)
    assert "b failed in 2 of 400 replications where size = 10" in text
    assert "no replications yet" in text
    assert "did you mean 'bias'" in text


def test_a_caveat_is_shown_with_its_cell(made_up):
    result = made_up(grid={"size": [10, 40]})
    result.caveats[1] = ["Tails are heavy."]
    assert "Caution where size = 40: Tails are heavy." in repr(result)


def test_control_characters_do_not_reach_the_terminal(made_up):
    text = summary_text(made_up(("\x1b[2J", "[bold]"), report={"note": "\x07"}))
    assert "\x1b" not in text and "\x07" not in text and "[bold]" in text


def test_different_grid_values_never_share_a_label():
    signals = [{"kind": "coefficients", "values": [1.0] * 50 + [last]} for last in (1.0, 2.0)]
    study = js.Study(js.PeriodicModel(), {"a": js.Projection(3)}, {"signal": signals})
    assert len(set(grid_labels(study.outline())["signal"])) == 2


def test_the_x_of_a_figure_must_be_on_the_grid():
    with pytest.raises(js.InputError, match=r"report\.x: unknown grid path"):
        js.load("paper", {"grid": {}}).set({"report": {"x": "periods"}})
    study = js.load("paper", {"report.x": "observation.periods"})
    assert study.set({"observation.periods": 50}).report.x is None


def test_printing_needs_neither_pandas_nor_matplotlib():
    script = "import sys, jaxsemi.report.terminal; print({'pandas', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_study_opens_with_what_it_is_about(made_up):
    def subject(result):
        return result.table().body.headers[1]

    assert subject(made_up()) == "Coverage"
    assert subject(made_up(baseline="a")) == "MSE"
    assert subject(made_up(measure="bias")) == "Bias"
    tests = made_up()
    for name in "ab":
        columns = tests.samples[0, name]
        rejections = {"rejection_rate": 1 - columns["coverage"]}
        tests.samples[0, name] = {x: columns[x] for x in ("replication", "failed")} | rejections
    assert tests.table().body.rows[0][0] == "Rejection rate"


def test_errors_are_counted_over_the_cells_and_shown_as_text(made_up):
    result = made_up(failing=[3, 7], grid={"size": [10, 40]})
    for cell in range(2):
        texts = np.where(result.samples[cell, "b"]["failed"], f"<b>No root</b> at {cell}.5", "")
        result.samples[cell, "b"][TEXTS[0]] = texts.astype(object)
    text = " ".join(repr(result).split())
    assert "(4 times, first in replication 3 where size = 10): <b>No root</b> at 0.5" in text
    assert "and at most as often in 1 other cell;" in text
    assert "&lt;b&gt;No root" in result._repr_html_()


def test_a_note_stands_below_its_own_table(made_up):
    first = {"measures": "coverage", "percent": True, "caption": "First"}
    tables = {"a": first, "b": {"measures": "bias", "caption": "Second"}}
    result = made_up(grid={"size": [10, 40]}, report={"table": tables})
    for text in repr(result), result._repr_html_():
        assert text.index("First") < text.index("are percentages") < text.index("Second")


def test_computed_values_on_a_grid_are_rounded_while_they_stay_apart(made_up):
    def shown(values):
        return [row[0] for row in made_up(grid={"spread": values}).table("bias").body.rows]

    assert shown([1 / 3, 0.1 + 0.2, 1.2345678]) == ["0.333333", "0.3", "1.2345678"]
    assert shown([1 / 3, 1 / 3 + 1e-9]) == ["0.333333333333", "0.333333334333"]
