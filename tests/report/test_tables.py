import itertools
import re

import pytest

import jaxsemi as js
from jaxsemi.report.digits import Digits

FACTORS = ["size", "spread", "estimator", "measure"]


@pytest.fixture(scope="module")
def result(made_up):
    return made_up(grid={"size": [4, 100], "spread": [1.0, 3.0]})


def test_rows_columns_labels_and_digits_are_as_asked(result):
    table = result.table(
        "model_se",
        rows="size",
        columns="estimator",
        where={"spread": 3, "estimator": ["b", "a"]},
        labels={"size": "n", "a": "First"},
        digits=2,
        errors="none",
    )
    assert table.markdown().splitlines()[2:6] == [
        "| n | b | First |",
        "|:--|--:|--:|",
        "| 4 | 3.00 | 1.50 |",
        "| 100 | 0.60 | 0.30 |",
    ]


def test_an_error_stands_in_parentheses_and_scales_with_a_percentage(result):
    row = next(row for row in result.rows if row.measure == "coverage")
    layout = {"where": {"size": 4, "spread": 1}, "digits": 1, "percent": "coverage"}
    frame = result.table(["bias", "coverage"], **layout).frame()
    assert frame.loc["a", "Coverage (%)"] == f"{100 * row.value:.1f} ({100 * row.mcse:.1f})"


def test_percent_true_scales_the_rates_alone(result):
    def text(percent):
        return result.table(["bias", "coverage"], percent=percent).text()

    assert text(True) == text("coverage") != text(False) == text(())
    with pytest.raises(js.InputError, match="list the measures"):
        result.table("bias", percent=True)


def test_a_caption_does_not_hide_that_figures_are_percentages(result):
    assert "Coverage (%)" in result.table("coverage", percent="coverage").text()
    assert "are percentages" in result.table("coverage", percent="coverage", caption="A").latex()
    assert "are percentages" not in result.table("coverage", caption="A").latex()


@pytest.mark.parametrize("split", range(4))
@pytest.mark.parametrize("order", list(itertools.permutations(FACTORS))[::5])
def test_any_layout_has_every_figure_once(result, order, split):
    measures, placed = ["bias", "mse"], order[:3]
    table = result.table(measures, rows=placed[:split], columns=placed[split:], digits=6)
    expected = [
        str(Digits.fixed(row.value, row.mcse, 6)._replace(in_parentheses=True))
        for row in result.rows
        if row.measure in measures
    ]
    assert sorted(table.frame().to_numpy().ravel()) == sorted(expected)
    text = table.latex()
    width = len(re.search(r"\\begin{tabular}{(\w+)}", text)[1])
    for line in re.findall(r".*\\\\$", text, re.MULTILINE):
        spans = map(int, re.findall(r"multicolumn{(\d+)}", line))
        assert line.count("&") + 1 + sum(span - 1 for span in spans) == width


def test_failures_of_the_figures_shown_go_with_the_table(made_up):
    result = made_up(failing=[1, 2])
    assert "b failed in 2 of 400" in result.table(caption="Bias").latex()
    assert "failed" not in result.table(where={"estimator": "a"}).latex()


def test_dollars_are_text_unless_math_is_asked_for(result):
    labels = {"spread": r"$\sigma$ in %"}
    assert r"\$\textbackslash{}sigma\$ in \%" in result.table(labels=labels).latex()
    assert r"$\sigma$ in \%" in result.table(labels=labels, math=True).latex()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"measures": "bais"}, "did you mean 'bias'"),
        ({"rows": "sise"}, "did you mean 'size'"),
        ({"where": {"size": 5}}, "size is never 5; choose from 4, 100"),
        ({"labels": {"sprad": "σ"}}, "did you mean 'spread'"),
        ({"measures": "bias", "digits": {"mse": 2}}, "digits"),
        ({"row": "size"}, "did you mean 'rows'"),
    ],
)
def test_a_mistake_gets_one_message(result, layout, message):
    with pytest.raises(js.InputError, match=message):
        result.table(**layout)


def test_a_configs_tables_are_written_and_a_faulty_one_costs_no_other(made_up, tmp_path):
    tables = {"main": {"measures": ["bias"], "caption": "Bias"}, "bad": {"rows": ["n"]}}
    result = made_up(report={"table": tables, "measures": ["none"]})
    report = js.write_report(result, tmp_path, "markdown").read_text()
    assert r"\label{tab:main}" in (tmp_path / "tables/main.tex").read_text()
    assert "report.table.bad: unknown factor 'n'" in report
