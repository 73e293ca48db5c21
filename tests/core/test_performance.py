import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import jaxsemi as js
from tests.checks import assert_figures, figures

SIZE, CENTRE, COUNT = 9, 0.5, 40_000


class Shift(js.EstimandModel):
    centre: float = CENTRE

    def simulate(self, key):
        return self.centre + js.normal(key, (SIZE,))

    def estimand(self):
        return self.centre


class Line(Shift):
    def estimand(self):
        return {"slope": 2.0, "intercept": 1.0}


def wald(x):
    return js.Estimate(x.mean(), x.std(ddof=1) / 3)


def student(x):
    margin = stats.t.ppf(0.975, SIZE - 1) * x.std(ddof=1) / 3
    return js.Estimate(x.mean(), interval=(x.mean() - margin, x.mean() + margin))


def one_sided(x):
    return js.Estimate(x.mean(), interval=(x.mean() - special.ndtri(0.95) / 3, jnp.inf))


@pytest.fixture(scope="module")
def result():
    estimators = {"wald": wald, "student": student, "one-sided": one_sided}
    estimators["first"] = lambda x: x[0] + 0.1
    return js.Study(Shift(), estimators, replications=COUNT, baseline="wald").run()


CRITICAL = stats.t.ppf(0.975, SIZE - 1)
POWER = stats.nct.sf(CRITICAL, 8, 3 * CENTRE) + stats.nct.cdf(-CRITICAL, 8, 3 * CENTRE)


@pytest.mark.parametrize(
    ("estimator", "measure", "expected"),
    [
        ("first", "bias", 0.1),
        ("first", "mse", 1.01),
        ("first", "empirical_se", 1.0),
        ("first", "relative_precision", 1 / 9),
        ("wald", "model_se", 1 / 3),
        ("wald", "coverage", 1 - 2 * stats.t.sf(1.96, 8)),
        ("student", "coverage", 0.95),
        ("student", "rejection_rate", POWER),
        ("one-sided", "coverage", 0.95),
        ("one-sided", "failures", 0),
    ],
)
def test_measures_equal_their_closed_forms(result, estimator, measure, expected):
    assert_figures(result, estimator, measure, expected)


@pytest.mark.parametrize(
    ("measure", "wrong"), [("coverage", 0.95), ("model_se", 0.9693 / 3)], ids=["nominal", "mean"]
)
def test_the_comparison_can_tell_wrong_values(result, measure, wrong):
    value, mcse = figures(result, "wald", measure)
    assert abs(value - wrong) > 9 * mcse


def test_standard_errors_are_the_published_ones_for_normal_estimates(result):
    assert figures(result, "first", "empirical_se")[1] == pytest.approx((2 * COUNT) ** -0.5, 0.06)
    published = 2 / 9 * ((1 - 1 / 9) / COUNT) ** 0.5
    assert figures(result, "first", "relative_precision")[1] == pytest.approx(published, 0.06)


@pytest.mark.ci
def test_standard_errors_hold_for_heavy_tails_too():
    own, other = np.random.default_rng(0).laplace(size=(2, 1000, 2000))
    samples = [
        ({"bias": x, "model_se": x}, {"bias": x + y}) for x, y in zip(own, other, strict=True)
    ]
    found = [Shift().summarise(None, pair[0]) | Shift().compare(*pair) for pair in samples]
    for measure in found[0]:
        values, errors = np.transpose([each[measure] for each in found])
        assert errors.mean() == pytest.approx(values.std(), rel=0.11)
    # Negative control: the formula for normal estimates is a third too small here.
    assert np.std([each["empirical_se"].value for each in found]) > 1.4 * (2 / 4000) ** 0.5


def test_named_estimands_are_matched_by_name():
    estimate = js.Estimate({"intercept": 1.5, "slope": 2.0}, {"slope": 0.1, "intercept": 0.1})
    measures = Line().measure(estimate)
    names = ["mse", "bias[intercept]", "coverage[intercept]", "coverage[slope]"]
    assert [measures[name] for name in names] == [0.25, 0.5, 0, 1]


@pytest.mark.parametrize(
    ("model", "estimate", "message"),
    [
        (Shift(), (1.0, 0.1), r"js\.Estimate\(value, standard_error\)"),
        (Line(), 1.0, "one value for each of slope, intercept"),
        (Line(), {"slope": 1.0}, "a dict with the keys slope, intercept"),
        (Shift(), None, "not this NoneType"),
    ],
)
def test_an_estimate_of_the_wrong_form_is_explained(model, estimate, message):
    with pytest.raises(js.InputError, match=message):
        model.measure(estimate)


@pytest.mark.ci
def test_the_autoregression_has_the_same_measures():
    model = js.AutoregressionModel(js.Autoregression("a*x1", {"a": 0.5}), js.Stretch(1000))

    def least_squares(rows):
        lagged, now = rows.series[:-1], rows.series[1:]
        return js.Estimate(lagged @ now / (lagged @ lagged), (lagged @ lagged) ** -0.5)

    result = js.Study(model, {"ls": least_squares}, replications=2000).run()
    for measure in ("empirical_se[a]", "model_se[a]"):
        assert_figures(result, "ls", measure, (0.75 / 1000) ** 0.5, slack=0.005)
