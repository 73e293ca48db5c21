"""Tests, levels, scenarios, summaries and stopping, against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxsemi as js
from jaxsemi.core.errors import InputError
from jaxsemi.results.derived import MissingColumn, own_summary


def sample(key, effect=0.0, n=6):
    return effect + js.normal(key, (n,)), effect


def student(x):
    return js.Estimate(x.mean(), x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)


def liberal(x):
    """The z test, with half the right standard error."""
    return js.Test(jax.scipy.stats.norm.sf(2 * x.mean() * len(x) ** 0.5), x.mean())


def noisy(x, key, level):
    value = x.mean() + js.normal(key)
    return js.Estimate(value, interval=(value - level, value + level), converged=x[0] < 2)


def figure(result, estimator, measure, cell=0):
    return next(row for row in result.rows if row[:3] == (cell, estimator, measure))


def assert_near(row, truth):
    assert 0 < row.mcse < 0.02
    assert abs(row.value - truth) < 4.5 * row.mcse, (row, truth)


@pytest.fixture(scope="module")
def study():
    return js.Study(
        sample,
        {"student": student, "liberal": liberal, "noisy": noisy},
        [{}, {"effect": 0.8}],
        20_000,
        level=0.9,
        null={"effect": 0},
        summaries={"q": lambda rows: np.quantile(rows["estimate"], [0.05, 0.5])},
        baseline="student",
    )


@pytest.fixture(scope="module")
def result(study):
    return study.run()


def test_measures_agree_with_closed_forms(result):
    se, t = 6**-0.5, stats.t.ppf(0.95, 5)
    scale = stats.chi(5, scale=5**-0.5)
    expected = {
        "coverage": 0.9,
        "miss_below": 0.05,
        "miss_above": 0.05,
        "bias_eliminated_coverage": 0.9,
        "rmse": se,
        "mean_estimate": 0.8,
        "relative_bias": 0.0,
        "relative_se_error": 0.0,
        "median_absolute_error": stats.norm.ppf(0.75) * se,
        "interval_width": 2 * t * se * scale.mean(),
        "median_interval_width": 2 * t * se * scale.median(),
        "rejection_rate": stats.nct.sf(t, 5, 0.8 / se) + stats.nct.cdf(-t, 5, 0.8 / se),
        "q[0]": 0.8 + stats.norm.ppf(0.05) * se,
    }
    expected["size_adjusted_power"] = expected["rejection_rate"]
    for measure, truth in expected.items():
        assert_near(figure(result, "student", measure, 1), truth)
    assert not result.caveats


def test_a_tests_size_is_adjusted(result):
    assert_near(figure(result, "liberal", "rejection_rate"), stats.norm.sf(stats.norm.isf(0.1) / 2))
    power = stats.norm.sf(stats.norm.isf(0.1) - 0.8 * 6**0.5)
    assert_near(figure(result, "liberal", "size_adjusted_power", 1), power)


def test_failures_under_the_null_and_missing_intervals_keep_their_own_counts():
    def draw(key, effect=0.0):
        return (effect + js.normal(key), effect), effect

    def half(data):  # Under the null it fails on one side, which leaves the size as it is.
        return js.Estimate(data[0], 1.0, converged=(data[1] > 0) | (data[0] > 0))

    def shy(data):
        return js.Estimate(data[0], jnp.where(data[0] > data[1], 1.0, jnp.nan))

    grid, null = {"effect": [0.0, 2.0]}, {"effect": 0.0}
    result = js.Study(draw, {"half": half, "shy": shy}, grid, 20_000, null=null).run()
    assert_near(figure(result, "half", "size_adjusted_power", 1), stats.norm.sf(1.96 - 2))
    assert_near(size := figure(result, "half", "type_1_error", 1), 0.05)
    assert size[3:] == figure(result, "half", "rejection_rate", 0)[3:]
    missing = figure(result, "shy", "missing_intervals").value
    for measure in ("coverage", "median_interval_width", "relative_se_error"):
        assert figure(result, "shy", measure).replications == 20_000 - missing

    labels, shy_only = {"shy": "Shy", "effect": "δ"}, {"estimator": "shy", "effect": 0}
    note = f"Shy gave no interval in {missing:,.0f} of 20,000 replications that it completed"
    assert (
        f"{note} where δ = 0;" in result.table("coverage", where=shy_only, labels=labels).markdown()
    )
    counts = ["failures", "missing_intervals"]
    shares = result.table(counts, where={"effect": 0}, percent=counts, errors="none").frame()
    assert [float(shares.iat[i, i]) for i in range(2)] == pytest.approx([50, 50], abs=2)


def test_an_estimator_has_its_own_key_and_the_studys_level(result):
    assert figure(result, "noisy", "interval_width").value == pytest.approx(1.8)
    failures = figure(result, "noisy", "failures")
    assert abs(failures.value - 20_000 * stats.norm.sf(2)) < 4.5 * failures.mcse
    estimates = {name: result.samples[0, name]["estimate"] for name in ("noisy", "student")}
    own = estimates["noisy"] - estimates["student"]
    assert abs(np.corrcoef(own, estimates["student"])[0, 1]) < 4.5 / 20_000**0.5
    assert own.std() == pytest.approx(1, abs=0.03)


def test_the_errors_of_derived_figures_match_their_spread(study, result):
    """Forty slices of the replications are as forty seeds."""
    from jaxsemi.results.summary import summarise

    slices = (
        {
            arm: {k: x[i::40] for k, x in result.samples[arm].items()}
            for arm in [(0, "student"), (1, "student")]
        }
        for i in range(40)
    )
    code = study.plan().code._replace(summaries={})
    rows = pd.DataFrame(
        row for part in slices for row in summarise(result.outline, part, code).rows
    )
    by = rows.query("cell == 1 and measure != 'failures'").groupby("measure")
    assert (by["mcse"].mean() / by["value"].std()).between(0.6, 1.7).all()
    exact = 1.2533 * 6**-0.5 / 20_000**0.5
    assert figure(result, "student", "q[1]").mcse == pytest.approx(exact, rel=0.5)


def test_risk_is_the_mean_of_any_measure(result):
    model = js.Model.build(sample)
    rate = js.risk(model, student, jax.random.key(0), 20_000, measure="coverage", level=0.9)
    assert rate == pytest.approx(figure(result, "student", "coverage").value)


def test_stopping_watches_any_figure(study):
    watched = {"mcse": 0.005, "watch": ["coverage", "empirical_se"], "summaries": {}, "null": {}}
    result = study.set(watched).run()
    assert figure(result, "noisy", "coverage").mcse <= 0.005
    assert 0.2 / 0.005**2 < figure(result, "noisy", "coverage").replications < 20_000
    with pytest.raises(InputError, match="did you mean 'coverage'"):
        study.set(watched | {"watch": "coverag"}).run()


def test_a_random_truth_a_curve_and_a_law_as_a_parameter():
    def model(key, law=js.Normal()):  # noqa: B008
        first, second = jax.random.split(key)
        curve = js.normal(first, (3,))
        return curve + law.sample(second, (3,)), curve

    grid = {"law": ["normal", js.StudentT(9)]}
    result = js.Study(model, {"half": lambda x: x / 2}, grid, 20_000).run()
    for cell, variance in enumerate([1, 9 / 7]):
        assert_near(figure(result, "half", "mse", cell), 3 * (1 + variance) / 4)
        assert_near(figure(result, "half", "bias[2]", cell), 0.0)


def test_with_no_truth_a_few_replications_may_carry_the_mean():
    study = js.Study(
        lambda key: (js.uniform(key), None),
        {"wild": lambda u: u**-4, "tame": jnp.sqrt},
        summaries={"typo": lambda rows: rows.estimat.mean()},
    )
    result = study.run()
    assert_near(figure(result, "tame", "mean_estimate"), 2 / 3)
    carried, typo = result.caveats[0]
    assert "'wild' comes from 5 of 1,000" in carried
    assert "no column 'estimat'" in typo


def test_a_summary_of_a_vector_is_told_where_its_entries_are():
    sample = {"estimate[0]": np.ones(3), "estimate[1]": np.ones(3)}
    with pytest.raises(MissingColumn, match=r'rows.filter\(like="estimate\["\)'):
        own_summary(lambda rows: rows["estimate"].mean(), sample)
    with pytest.raises(MissingColumn, match=r"among estimate\[…\]$"):
        own_summary(lambda rows: rows["error"].mean(), sample)
    total = own_summary(lambda rows: rows.filter(like="estimate[").sum(axis=1).mean(), sample)
    assert total[""].value == 2


def test_scenarios_are_a_list_a_table_or_a_configs_tables(tmp_path):
    def model(key, n, level=1.0):
        return js.normal(key, (n,)), level

    scenarios = [{"n": 3, "level": 1.0}, {"n": 5, "level": 2.0}]
    for grid in (scenarios, pd.DataFrame(scenarios), [{"n": 3}, scenarios[1]]):
        study = js.Study(model, {"mean": jnp.mean}, grid, level=0.8)
        assert [cell.point for cell in study.cells] == scenarios
    assert (study.set({"level": 3}).model.level, study.set({"level": 3}).level) == (3, 0.8)

    text = 'model = "periodic"\nestimators.d.kind = "projection"\n'
    for dimension in (3, 5):
        text += f"[[grid]]\nestimators.d.dimension = {dimension}\nnoise.reversion = {dimension}\n"
    (tmp_path / "s.toml").write_text(text)
    cells = js.load(tmp_path / "s.toml").cells
    assert [cell.get("estimators.d.dimension") for cell in cells] == [3, 5]


@pytest.mark.ci
def test_a_float32_mean_over_two_axes_keeps_its_digits():
    def gini(x):
        return abs(x[:, None] - x).mean()

    study = js.Study(sample, {"gini": gini}, {"n": [6000]}, 2, precision="float32")
    x = np.sort(np.asarray(study.replay(0).data, float))
    exact = 2 * (2 * np.arange(6000) - 5999) @ x / 6000**2
    assert study.run().replications["estimate"][0] == pytest.approx(exact, rel=1e-5)
