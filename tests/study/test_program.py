"""No result depends on the batches, the padding, the transform, or what else is in the study."""

import jax
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.study.device.executor import _compile
from jaxsemi.study.device.trial import Trial
from tests.checks import assert_figures, figures, slow

ESTIMATORS = {"d9": js.Projection(9, shrinkage=0.1), "lse": js.Selection()}
GRID = {"observation.periods": [30, 100], "noise.diffusion": [0.2, 0.5, 1.0]}
CELL = 4


@pytest.fixture(scope="module")
def whole():
    settings = {"baseline": "lse", "worst_over": ["noise.diffusion"], "seed": 7, "controls": False}
    return js.Study(js.PeriodicModel(), ESTIMATORS, GRID, replications=300, **settings).run()


@pytest.mark.parametrize(
    "changes", [slow({"batch_size": 7}), {"observation.transform": "matmul", "batch_size": 1}]
)
def test_one_cell_and_estimator_alone_gives_the_same_replications(whole, changes):
    study = js.Study(js.PeriodicModel(), {"d9": ESTIMATORS["d9"]}, replications=50, seed=7)
    alone = study.set(changes).run().samples[0, "d9"]
    np.testing.assert_allclose(alone["risk"], whole.samples[CELL, "d9"]["risk"][:50], rtol=2e-5)


def test_any_range_of_any_cell_can_be_run_again(whole):
    again = whole.study.program()({CELL: range(123, 290), 1: range(5000)})
    assert again[CELL, "d9"]["replication"].tolist() == list(range(123, 290))
    for cell, part, start in ((CELL, slice(None), 123), (1, slice(300), 0)):
        values = again[cell, "d9"]["risk"][part]
        np.testing.assert_allclose(
            values, whole.samples[cell, "d9"]["risk"][start:][: len(values)], rtol=2e-5
        )
    assert len(np.unique(again[1, "d9"]["risk"])) > 4990


def test_the_risk_function_is_the_studys_mean(whole):
    risk = js.risk(js.PeriodicModel(), ESTIMATORS["d9"], jax.random.key(7), 300, controls=False)
    assert float(risk) == pytest.approx(figures(whole, "d9", "risk")[0][CELL], rel=1e-5)


def test_new_values_reuse_the_executable_and_change_the_result(whole):
    other = whole.study.set({"seed": 8, "noise.reversion": 3.0, "signal.formula": "t"})
    compiled = _compile.cache_info().misses
    assert not np.allclose(other.run().samples[0, "lse"]["risk"], whole.samples[0, "lse"]["risk"])
    assert _compile.cache_info().misses == compiled


def test_a_new_study_sees_a_changed_value_that_a_function_reads():
    factor = [1.0]

    def scaled(data):
        return factor[0] * data.coefficients[:1]

    model = js.PeriodicModel(js.Coefficients([2.0]), js.White(0.0))
    for factor[0], risk in ((1.0, 0.0), (3.0, 16.0)):
        assert_figures(
            js.Study(model, {"scaled": scaled}, replications=2).run(), "scaled", "risk", risk
        )


def test_the_summary_agrees_with_pandas(whole):
    table = whole.replications.pivot(
        index=[*GRID, "replication"], columns="estimator", values="risk"
    )
    differences = (table["d9"] - table["lse"]).astype(float).groupby(list(GRID))
    expected = differences.mean(), differences.sem()
    np.testing.assert_allclose(figures(whole, "d9", "risk_difference"), expected, rtol=1e-5)

    pairs = table.loc[100, 0.5].to_numpy(float)
    left_out = pairs.sum(0) - pairs
    jackknife = np.std(left_out[:, 0] / left_out[:, 1]) * 299**0.5
    ratios, errors = figures(whole, "d9", "risk_ratio")
    assert ratios[CELL] == pytest.approx(pairs[:, 0].sum() / pairs[:, 1].sum())
    assert errors[CELL] == pytest.approx(jackknife, rel=0.02)


def test_the_worst_risk_stands_at_the_least_favourable_cell(whole):
    worst = whole.summary.query("measure == 'worst_risk' and estimator == 'lse'")
    assert worst[list(GRID)].to_numpy().tolist() == [[30, 1.0], [100, 1.0]]
    assert worst["value"].tolist() == figures(whole, "lse", "risk")[0][[2, 5]].tolist()


def test_float64_gives_the_same_risk_and_leaves_jax_as_it_was():
    model = js.PeriodicModel(js.Coefficients([1.0]), js.Levy())
    result = js.Study(model, {"d9": js.Projection(9)}, precision="float64").run()
    assert result.samples[0, "d9"]["risk"].dtype == np.float64
    assert_figures(result, "d9", "risk", 9 * 0.5 / 100)
    assert not jax.config.jax_enable_x64


def test_an_estimator_of_another_model_is_refused_before_running():
    with pytest.raises(js.InputError, match="not an estimator for the 'autoregression' model"):
        js.Study(js.load("ar-m1").model, {"d5": js.Projection(5)}).run()
    with pytest.raises(js.InputError, match="does not say what mean to fit"):
        js.Study(js.PeriodicModel(), {"ls": "least-squares"}).run()


@pytest.mark.parametrize("name", ["paper", "ar-m7"])
def test_programs_lower_for_cuda(name):
    trial = Trial.prepare(js.load(name).cells[0], None)
    traced = jax.jit(jax.vmap(lambda key: trial(key))).trace(jax.random.split(jax.random.key(0), 4))
    lowered = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert lowered.count("dot_general") == lowered.count("precision = [HIGHEST, HIGHEST]") > 0


def test_work_on_a_fixed_design_does_not_shrink_the_batches():
    def batch(estimator):
        study = js.Study(lambda key: (js.normal(key, (300,)), 0.0), {"e": estimator})
        return study.program().batches[0]

    fixed = np.linspace(0, 1, 300)
    alone = batch(lambda y: y.mean())
    assert batch(lambda y: jax.numpy.outer(fixed, fixed)[1] @ y) == alone
    assert batch(lambda y: jax.numpy.outer(fixed, y).max()) < alone
