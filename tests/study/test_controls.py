"""Control variates, against closed forms, a regression by hand, and plain means."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.results.controls import controlled
from tests.checks import TOLERANCE, assert_figures, assert_mean, figures

KEY = jax.random.key(0)
SLOW = pytest.mark.slow


def sample(key, spread=2.0, error=0.0):
    """The mean of 4 has risk spread²/4, and 0.9 times it has 0.81·spread²/4 + 0.01."""
    x = 1 + spread * js.normal(key, (4,))
    return x, 1.0, (x.mean() - 1) ** 2 - spread**2 / 4 + error


def shrunk(x, factor=0.9):
    return factor * x.mean()


ESTIMATORS = {"shrunk": shrunk, "mean": jnp.mean}
RISK, SLOPES = 0.82, {"spread": 0.81, "estimators.shrunk.factor": 1.6}


@pytest.fixture(scope="module")
def result():
    return js.Study(sample, ESTIMATORS, baseline="mean", gradients=list(SLOPES)).run()


def test_the_risk_is_the_intercept_and_the_plain_mean_is_kept(result):
    rows = result.replications.query("estimator == 'shrunk'")
    (risk,), (error,) = figures(result, "shrunk", "mse")
    (plain,), (plain_error,) = figures(result, "shrunk", "plain_risk")
    assert risk == pytest.approx(np.polyfit(rows["control_variate[0]"], rows["mse"], 1)[1])
    assert plain == pytest.approx(rows["mse"].mean())
    assert abs(risk - RISK) < TOLERANCE * error < TOLERANCE * plain_error / 4
    assert figures(result, "mean", "mse")[0] == pytest.approx(1.0)
    assert not any("control" in row.measure for row in result.rows)


def test_comparisons_and_gradients_are_controlled(result):
    assert_figures(result, "shrunk", "risk_difference", RISK - 1)
    assert_figures(result, "shrunk", "risk_ratio", RISK)
    for path, slope in SLOPES.items():
        assert_figures(result, "shrunk", f"d_risk[{path}]", slope)
    plain = result.replications.query("estimator == 'shrunk'")["d_risk[spread]"].sem()
    assert figures(result, "shrunk", "d_risk[spread]")[1] < plain / 4


def test_js_risk_is_the_studys_and_its_gradient_is_its_slope(result):
    model = result.study.model

    def risk(spread):
        return js.risk(js.replace(model, {"spread": spread}), shrunk, KEY)

    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(risk))
        (low, _), (value, slope), (high, _) = map(both, (1.999, 2.0, 2.001))
    assert float(value) == pytest.approx(figures(result, "shrunk", "mse")[0][0])
    assert float(slope) == pytest.approx((float(high) - float(low)) / 0.002, rel=1e-6)


def test_a_control_that_is_not_centred_is_refused():
    study = js.Study(sample, {"shrunk": shrunk}, {"error": [0.0, 0.05]})
    with pytest.raises(js.InputError, match=r"error = 0.05.*control_variate\[0\] must have mean 0"):
        study.run()


@SLOW
def test_js_risk_and_a_long_run_test_their_own_replications():
    study = js.Study(sample, {"shrunk": shrunk}, replications=2_000_000)
    with pytest.raises(js.InputError, match="must have mean 0"):
        js.risk(study.set({"error": 0.5}).model, shrunk, KEY)
    found = study.set({"error": 0.009}).run()
    assert_figures(found, "shrunk", "mse", RISK)
    assert "the means are plain" in found.caveats[0][0]


@SLOW
def test_they_can_be_turned_off_and_are_not_used_after_a_failure():
    def fragile(x):
        return jnp.where(x.mean() > 2, jnp.nan, x.mean())

    for estimator, controls in ((shrunk, False), (fragile, True)):
        found = js.Study(sample, {"e": estimator}, controls=controls).run()
        plain = found.replications["mse"].mean()
        assert figures(found, "e", "mse")[0] == pytest.approx(plain)
        assert "plain_risk" not in set(found.summary["measure"])
    with pytest.warns(RuntimeWarning, match="failed"):
        assert js.risk(sample, fragile, KEY) == pytest.approx(plain)


@SLOW
def test_stopping_and_tuning_use_them():
    study = js.Study(sample, {"shrunk": shrunk}, replications=100_000, relative_mcse=0.01)
    few, many = (len(study.set({"controls": on}).run().replications) for on in (True, False))
    assert few < many / 10
    study = js.Study(js.PeriodicModel(), {"w": js.Weighted([0.5, 0.5, 0.5])})
    tuned = js.tune(study, ["estimators.w.weights"])
    squares = np.array([-0.184485, -0.001822, 0.351415]) ** 2
    ideal = squares / (squares + js.coefficient_variances(study.model)[:3])
    np.testing.assert_allclose(list(tuned.values.values()), ideal, atol=5e-3)


class Exceeds(js.Model):
    """Its loss is smooth in the level, and its control jumps."""

    level: float = 0.3

    def simulate(self, key):
        return js.uniform(key)

    def measure(self, estimate):
        return {"loss": self.level * estimate}

    def control_variates(self, data):
        return {"below": (data < self.level) - self.level}


@SLOW
def test_a_control_that_jumps_does_not_bias_a_gradient():
    found = js.Study(Exceeds(), {"x": jnp.sum}, replications=50_000, gradients=["level"]).run()
    assert_figures(found, "x", "d_risk[level]", 0.5)
    slope = jax.grad(lambda model: js.risk(model, jnp.sum, KEY, 50_000))(Exceeds()).level
    assert slope == pytest.approx(0.5, abs=0.03)


@js.python
def python_sample(rng, error=0.0):
    x = 1 + 2 * rng.normal(size=4)
    return x, 1.0, [(x.mean() - 1) ** 2 - 1 + error, x.mean() - 1]


@SLOW
@pytest.mark.parametrize("model", [sample, python_sample])
def test_plain_python_has_them_too(model):
    found = js.Study(model, {"python": js.python(shrunk), "jax": shrunk}).run()
    for name in ("python", "jax"):
        assert_figures(found, name, "mse", RISK)
        assert figures(found, name, "mse")[1] < figures(found, name, "plain_risk")[1] / 4


@pytest.mark.parametrize(("chance", "size", "spread"), [(0.01, 4, 0), (0.05, 3, 1.1)])
def test_bars_cover_where_the_residual_is_a_rare_event(chance, size, spread):
    rng = np.random.default_rng(0)
    controls = rng.chisquare(4, (1000, 200)) - 4
    events = size * rng.lognormal(0, spread, controls.shape)
    losses = 10 + controls + events * (rng.random(controls.shape) < chance)
    found = [
        js.Statistic.mean_of(controlled(y, [x])) for y, x in zip(losses, controls, strict=True)
    ]
    values, errors = np.transpose(found)
    assert_mean(values, risk := 10 + chance * size * np.exp(spread**2 / 2))
    assert np.mean(abs(values - risk) < 1.96 * errors) > 0.92


def test_repeated_constant_and_missing_controls_change_nothing():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    useless = [2 * x, np.zeros(500), np.full(500, 0.1), np.full(500, np.nan)]
    np.testing.assert_allclose(controlled(x + y, [x, *useless]), controlled(x + y, [x]))


def test_the_papers_study_needs_far_fewer_replications():
    found = js.load("paper", {"observation.periods": 100, "replications": 20_000}).run()
    assert_figures(found, "lse", "risk", 0.02567, slack=0.004)
    assert figures(found, "lse", "plain_risk")[1] ** 2 > 35 * figures(found, "lse", "risk")[1] ** 2
    controls = found.replications.query("estimator == 'lse'")["control_variate[0]"]
    assert_mean(controls, 0.0)


@SLOW
@pytest.mark.parametrize(
    "changes",
    [
        {"noise.reversion": 1e4, "signal": js.Expression("1000 + t")},
        {"observation": js.Folded(30, 8), "loss_derivative": 1},
        {"observation": js.Continuous(30, basis="cosine")},
    ],
)
def test_fixed_weights_get_their_closed_form_and_its_gradient(changes):
    model, fixed = js.replace(js.PeriodicModel(), changes), js.Weighted([1, 0.9, 0.5, 0.2])
    found = js.Study(model, {"e": fixed}, gradients=["noise.reversion"]).run()
    at = model.noise.reversion * np.array([0.999, 1, 1.001])
    low, exact, high = (js.exact_risk(js.replace(model, {"noise.reversion": a}), fixed) for a in at)
    assert figures(found, "e", "risk")[0] == pytest.approx(exact, rel=1e-4)
    slope = (high - low) / (at[2] - at[0])
    assert figures(found, "e", "d_risk[noise.reversion]")[0] == pytest.approx(slope, rel=0.01)


@SLOW
def test_the_autoregressions_are_centred_even_in_a_short_series():
    process = js.Autoregression(
        "a*x1 + b*tanh(x2)", {"a": 0.4, "b": -0.3}, "1 + 0.5*tanh(x1)", innovations="gamma"
    )
    model = js.AutoregressionModel(process, {"length": 12})
    estimators = {"ls": js.LeastSquares(), "wls": js.WeightedLeastSquares()}
    table = js.Study(model, estimators, replications=50_000).run().replications
    for _, rows in table.groupby("estimator"):
        assert_mean(rows.filter(like="control_variate"), 0.0)


@SLOW
def test_least_squares_needs_far_fewer_replications():
    model = js.AutoregressionModel(js.Autoregression("a*x1", {"a": 0.5}))
    found = js.Study(model, {"ls": js.LeastSquares()}, replications=20_000).run()
    assert_figures(found, "ls", "scaled_mse", 0.75, slack=0.003)
    errors = (figures(found, "ls", name)[1] for name in ("plain_risk", "scaled_mse"))
    assert np.divide(*errors) ** 2 > 15


def test_a_series_may_be_longer_than_the_root_of_an_int32():
    model = js.load("ar-m1", {"observation.length": 50_000}).model
    assert not js.Study(model, {"ls": "least-squares"}, replications=2).run().failures()
