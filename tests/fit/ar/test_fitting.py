import json
import pickle
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from statsmodels.tsa.ar_model import AutoReg, ar_select_order

import jaxsemi as js
from jaxsemi import InputError, fit_ar
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.fit.ar.caveats import driving_observations
from jaxsemi.fit.ar.estimation.compiled import affordable_conditions
from jaxsemi.fit.ar.estimation.equations import Process
from jaxsemi.fit.ar.estimation.estimates import estimate
from jaxsemi.fit.ar.estimation.order import choose_order
from jaxsemi.series.arrays import as_series
from tests.checks import assert_mean, assert_mean_differs

BOTH = ["independent", "symmetric"]


@pytest.mark.parametrize("step", ["BMS", "B", "h"])
def test_a_fit_can_be_pickled(simulate, step):
    times = pd.date_range("1990", periods=402, freq=step, tz="Europe/Berlin")
    fit = fit_ar(pd.Series(10 + simulate(0), times), 2, transform="log10")
    assert pickle.loads(pickle.dumps(fit)).summary(3) == fit.summary(3)


@pytest.mark.parametrize(
    ("transform", "level", "advice"),
    [(None, 99, "log may"), ("diff", 99, "log-diff may"), ("log-diff", 99, ""), (None, 0, "")],
)
def test_a_logarithm_is_advised_only_where_it_can_be_taken(transform, level, advice):
    values = level + np.random.default_rng(0).normal(size=400) * np.linspace(1, 5, 400)
    lines = fit_ar(values, 0, transform=transform).summary().splitlines()
    (sentence,) = (line for line in lines if "the variance changes" in line)
    assert sentence.partition("--transform ")[2].startswith(advice)
    assert ("--transform" in sentence) == bool(advice)


def test_least_squares_is_that_of_statsmodels(simulate):
    values = simulate(0)
    fit, model = fit_ar(values, 2), AutoReg(values, 2)
    plain, peer = fit.record()["estimates"]["least-squares"], model.fit()
    assert fit.observations == peer.nobs == 400
    assert list(plain["parameters"]) == ["intercept", "ar1", "ar2"]
    np.testing.assert_allclose(list(plain["parameters"].values()), peer.params, rtol=1e-10)
    np.testing.assert_allclose(list(plain["classical_standard_errors"].values()), peer.bse)
    np.testing.assert_allclose(list(plain["standard_errors"].values()), model.fit("HC0").bse)
    assert plain["innovation_variance"] == pytest.approx(peer.sigma2)
    assert plain["mean"] == pytest.approx(peer.params[0] / (1 - peer.params[1:].sum()))


def rivers():
    """Rough after a rise and calm after a fall. One reading in each is far too low."""
    levels = np.random.default_rng(16).normal(size=(10_000, 8))
    for t in range(2, len(levels)):
        rise = levels[t - 1] - levels[t - 2]
        levels[t] = 0.995 * levels[t - 1] + np.exp(rise.clip(-1, 1)) * levels[t]
    levels[np.abs(levels).argmin(axis=0), range(8)] = -10
    return levels.T


def assert_same(study, fitted):
    np.testing.assert_allclose(list(study.value.values()), fitted.values, rtol=1e-8)
    np.testing.assert_allclose(list(study.standard_error.values()), fitted.standard_errors, 1e-8)
    assert tuple(study.value) == fitted.names


@pytest.mark.parametrize(
    "case",
    ["tied", *(pytest.param(case, marks=pytest.mark.slow) for case in ("restrained", "long"))],
)
def test_a_study_assesses_the_weights_that_are_fitted(simulate, case):
    values = simulate(0, tilt=0.7, length=30_002 if case == "long" else 402)
    values = {"tied": values.round(), "restrained": rivers()[0], "long": values}[case]
    with jax.enable_x64(True):
        study = js.WeightedLeastSquares(order=2)(values)
    assert_same(study, fit_ar(values, 2).estimates["weighted-least-squares"])


@pytest.mark.slow
def test_a_study_assesses_the_average_and_the_tests_that_are_fitted(simulate):
    values, both = simulate(0), {"depends_on": [], "symmetries": [["x1", "x2", "-e"]]}
    fit = fit_ar(values, 2, constraint=BOTH)
    with jax.enable_x64(True):
        assert_same(js.Averaged(order=2, **both)(values), fit.estimates["averaged"])
        p_values = js.ConstraintTest(order=2, **both)(values).p_value
    assert p_values == pytest.approx({name: test.p_value for name, test in fit.tests.items()})


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e100)])
def test_offset_and_units_change_nothing(simulate, offset, scale):
    values = simulate(1, tilt=0.5)
    fit, moved = (fit_ar(v, 2, constraint=BOTH) for v in (values, offset + scale * values))
    for name, first in fit.estimates.items():
        other = moved.estimates[name]
        np.testing.assert_allclose(other.values[1:], first.values[1:], rtol=1e-5)
        np.testing.assert_allclose(other.standard_errors[1:], first.standard_errors[1:], 1e-5)
        np.testing.assert_allclose(np.subtract(other.mean, [offset, 0]) / scale, first.mean, 1e-5)
    np.testing.assert_allclose((moved.forecast() - offset) / scale, fit.forecast(), atol=1e-4)
    assert moved.tests["symmetry"].statistic == pytest.approx(fit.tests["symmetry"].statistic, 1e-4)


def test_lags_bridge_no_gap(simulate):
    values = simulate(2, length=405)
    values[200] = np.nan
    rows = np.column_stack([values[2:], np.ones(403), values[1:-1], values[:-2]])
    rows = rows[~np.isnan(rows).any(axis=1)]
    present = np.flatnonzero(~np.isnan(values))
    for fit in fit_ar(values, 2), fit_ar(values[present][::-1], 2, times=present[::-1]):
        assert fit.observations == len(rows) == 400
        expected = np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]
        np.testing.assert_allclose(fit.estimates["least-squares"].values, expected)
        assert "1 gap" in fit.summary()


@pytest.mark.parametrize(
    ("transform", "undo"),
    [
        ("log", np.exp),
        ("log10", lambda values: 10**values),
        ("diff", lambda values: np.cumsum([5, *values])),
        ("log-diff", lambda values: np.exp(np.cumsum([0, *values]))),
    ],
)
def test_transforms_are_undone_in_forecasts(simulate, transform, undo):
    values = simulate(3) / 10
    plain, fit = fit_ar(values, 2), fit_ar(undo(values), 2, transform=transform)
    np.testing.assert_allclose(fit.parameters, plain.parameters, rtol=1e-8)
    expected = undo(np.append(values, plain.forecast(4).forecast))[-4:]
    np.testing.assert_allclose(fit.forecast(4).forecast, expected, rtol=1e-8)
    np.testing.assert_allclose(
        fit.forecast(1).lower, undo(np.append(values, plain.forecast(1).lower))[-1], 1e-5
    )


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_orders_are_compared_on_a_common_sample(simulate, criterion):
    values = simulate(4, length=5000)
    choice = choose_order(Process.of(as_series(values), None), 6, criterion)
    peer = getattr(ar_select_order(values, 6, criterion), criterion)
    expected = np.array([peer[tuple(range(1, p + 1)) or 0] for p in range(7)])
    np.testing.assert_allclose(choice.values, expected - expected.min(), atol=1e-6)
    assert choice.equations == 4994


def test_the_chosen_order_is_fitted_to_all_its_equations(simulate):
    values = simulate(5)
    for t in range(2, len(values)):
        values[t] -= 0.6 * values[t - 2]
    fit = fit_ar(values, max_order=2)
    assert (fit.order, fit.observations) == (2, 400)
    assert "BIC chose order 2" in fit.summary()


@pytest.fixture(scope="module")
def futures(simulate):
    """Fits to series whose variance changes, with the three values that follow each."""
    return [(fit_ar(v[:402], 2), v[402:]) for v in simulate(6, 250, "skewed", 0.7, 405)]


def test_weights_lower_the_error(futures):
    errors = np.array(
        [[(e.values[1] - 0.5) ** 2 for e in fit.estimates.values()] for fit, _ in futures]
    )
    plain, weighted = errors.mean(axis=0)
    assert weighted < plain


def test_a_mean_of_the_right_form_keeps_its_weights(futures):
    assert np.mean([fit.preferred == "weighted-least-squares" for fit, _ in futures]) > 0.95


def test_weights_do_not_bias_the_forecasts_if_the_mean_has_another_form():
    """The series is calm where the mean bends, so the weights favour one part of the curve."""
    values = np.random.default_rng(14).normal(size=4000)
    for t in range(1, len(values)):
        values[t] = abs(values[t - 1]) / 2 + (0.3 if values[t - 1] < 0 else 1.5) * values[t]
    fit = fit_ar(values, 1)
    assert abs(fit.estimates["weighted-least-squares"].mean[0] - values.mean()) > 0.1
    assert fit.preferred == "least-squares"
    assert fit.forecast(20).forecast.iloc[-1] == pytest.approx(values.mean(), abs=0.005)
    assert "differ by more than chance" in fit.summary()


def test_a_long_series_is_weighted_as_well_from_a_sample_of_its_rows(simulate):
    values = simulate(15, tilt=0.7, length=30_002)
    weighted = fit_ar(values, 2).estimates["weighted-least-squares"]
    variances = (1 + 0.7 * np.tanh(values[1:-1] - 3)) ** 2
    design = np.column_stack([np.ones(30_000), values[1:-1], values[:-2]])

    def covariance(weights):
        bread = np.linalg.solve(design.T * weights @ design, design.T * weights)
        return bread * variances @ bread.T

    best, ours, plain = (np.trace(covariance(w)) for w in (1 / variances, weighted.scales**-2, 1))
    assert ours < 1.03 * best < plain / 1.3


def test_an_extrapolated_weight_does_not_hand_one_row_the_fit(monkeypatch):
    def error_ratio():
        fits = (fit_ar(values, 2).estimates.values() for values in rivers())
        return np.mean([w.standard_errors["ar1"] / p.standard_errors["ar1"] for p, w in fits])

    assert error_ratio() < 1.2
    monkeypatch.setattr("jaxsemi.autoregression.smoothers.sieve_variance.MOST_LEVERAGE", 1e9)
    assert error_ratio() > 2


def test_a_linear_fit_imports_neither_jax_nor_scipy():
    code = (
        "import sys, jaxsemi; print(jaxsemi.fit_ar([k**3 % 17 for k in range(50)]), *sys.modules)"
    )
    assert not {"jax", "scipy"} & {
        *subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }


def test_forecast_intervals_cover_in_calm_and_in_rough_states(futures):
    tables = np.array([fit.forecast(3, level=0.6).to_numpy() for fit, _ in futures])
    truth = np.array([following for _, following in futures])
    rough = np.array([fit.process.values[-1] > 3 for fit, _ in futures])
    inside = (tables[..., 1] < truth) & (truth < tables[..., 2])
    for chosen in (rough, ~rough):
        assert_mean(inside[chosen], 0.6)
    assert_mean(truth < tables[..., 1], 0.2)
    assert_mean_differs(inside, 0.95)
    widths = tables[:, 0, 2] - tables[:, 0, 1]
    assert widths[rough].mean() > 1.5 * widths[~rough].mean()


def test_constraint_tests_have_their_level_and_power(simulate):
    def rejections(count, **truth):
        fits = [fit_ar(values, 2, constraint=BOTH) for values in simulate(7, count, **truth)]
        return np.array([[test.p_value for test in fit.tests.values()] for fit in fits]), fits

    valid, fits = rejections(200)
    assert_mean(valid < 0.25, 0.25)
    assert np.mean([fit.preferred == "averaged" for fit in fits]) > 0.95
    assert (rejections(30, law="skewed")[0][:, 1] < 0.05).mean() > 0.8
    tilted, fits = rejections(30, tilt=0.7)
    assert (tilted[:, 0] < 0.05).mean() > 0.8
    assert "contradict independence" in fits[tilted[:, 0].argmin()].summary()


@pytest.mark.parametrize("positions", [[0], [400], [401], [30, 200]])
def test_the_wrong_value_is_blamed_and_not_its_neighbour(simulate, positions):
    values = simulate(8)
    model = fit_ar(values, 2).model
    values[positions] = 300
    process = Process.of(as_series(values), None)
    found, _ = driving_observations(estimate(model, process, process.ends(2)), 2)
    assert sorted(found) == positions


def test_a_wrongly_recorded_value_is_named_and_left_out(simulate):
    values = simulate(8)
    clean = fit_ar(values, 2)
    values[150] = 300
    fit = fit_ar(values, 2)
    assert (clean.drivers, fit.drivers) == ([], [150])
    assert "position 150 (value 300) drives the fit" in fit.summary()
    without = fit.without_drivers.estimates["least-squares"]
    assert len(fit.without_drivers.ends) == 397
    assert fit.estimates["least-squares"].values[1] < 0.1
    np.testing.assert_allclose(without.values, clean.estimates["least-squares"].values, atol=0.1)


def test_a_nonlinear_mean_needs_no_start():
    values = np.random.default_rng(9).normal(size=400)
    for t in range(1, len(values)):
        values[t] += 2 * np.tanh(0.4 * values[t - 1])
    fit = fit_ar(values, mean="a*tanh(b*x1)")
    peer = least_squares(lambda p: values[1:] - p[0] * np.tanh(p[1] * values[:-1]), [2, 0.4])
    np.testing.assert_allclose(abs(fit.estimates["least-squares"].values), peer.x, rtol=1e-3)
    a, b = fit.parameters
    assert fit.forecast(1).forecast.item() == pytest.approx(a * np.tanh(b * values[-1]))


def test_futures_that_leave_the_domain_of_the_mean_do_not_spoil_the_forecast():
    values = np.exp(np.random.default_rng(13).normal(size=400) / 2)
    forecast = fit_ar(values, mean="c + a*log(x1)").forecast(30).forecast
    assert forecast.iloc[-1] == pytest.approx(values.mean(), abs=0.1)


def test_order_zero_is_the_mean_and_after_a_difference_a_random_walk(tmp_path):
    steps = 0.3 + np.random.default_rng(17).normal(size=2000)
    fit = fit_ar(steps)
    assert (fit.order, fit.observations) == (0, 2000)
    assert fit.parameters.to_dict() == {"intercept": pytest.approx(steps.mean())}
    assert fit.standard_errors.item() == pytest.approx(steps.std() / 2000**0.5)
    walk = fit_ar(steps.cumsum(), 0, transform="diff")
    ahead = walk.forecast(9)
    assert ahead.forecast.iloc[-1] == pytest.approx(steps.sum() + 9 * steps[1:].mean())
    assert (ahead.upper - ahead.lower).iloc[-1] == pytest.approx(2 * 1.96 * 3, rel=0.1)
    assert json.loads((walk.save(tmp_path) / "fit.json").read_text())["order"] == 0


def test_the_residuals_show_too_low_an_order(simulate):
    values = simulate(18, length=3000)
    assert "correlation is left" in fit_ar(values, 1).summary()
    values[1500:] *= 2
    assert "the variance changes" in fit_ar(values, 2).summary()


def test_a_test_is_named_for_what_was_declared(simulate):
    assert list(fit_ar(simulate(0), 2, depends_on="x1").tests) == ["dependence on x1 alone"]


def test_a_trend_is_pointed_out(simulate):
    assert "may not be stationary" in fit_ar(simulate(10).cumsum(), 2).summary()
    assert "may not be stationary" not in fit_ar(simulate(10), 2).summary()


@pytest.mark.parametrize(
    "months",
    [pd.date_range("1990", periods=404, freq="ME"), pd.period_range("1990", periods=404, freq="M")],
)
def test_pandas_in_and_out_and_the_saved_files(simulate, tmp_path, months):
    values = pd.Series(simulate(11), months[:402], name=r"=cost $\bad{$ <b>")
    fit = fit_ar(values, 2)
    pd.testing.assert_series_equal(fit.fitted + fit.residuals, values[2:], check_freq=False)
    assert list(fit.forecast(2).index) == list(months[402:])
    assert isinstance(fit_ar(values.to_numpy(), 2).residuals, np.ndarray)
    record = json.loads((fit.save(tmp_path) / "fit.json").read_text())
    assert record["observations"] == len(pd.read_csv(tmp_path / "fitted.csv")) == 400
    assert record["estimates"]["weighted-least-squares"]["parameters"] == fit.parameters.to_dict()
    saved = pd.read_csv(tmp_path / "forecast.csv", index_col="time", parse_dates=True)
    np.testing.assert_allclose(saved, fit.forecast())


def test_only_very_long_series_condition_on_fewer_lags():
    flip = Constraint(30, None, ((*(f"x{lag}" for lag in range(1, 31)), "-e"),))
    assert [affordable_conditions(flip, rows) for rows in (30_000, 10**7)] == [30, 1]


NOISE = np.random.default_rng(12).normal(size=402)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (NOISE[:4], {}, "only 4 usable rows, and order 2 needs at least 12"),
        (np.full(50, 7.1), {}, "do not vary"),
        (np.arange(50) / 10, {"transform": "diff"}, "change in value does not vary"),
        (np.arange(402.0), {}, "no unique solution"),
        (np.where(np.arange(402) % 3, NOISE, np.nan), {}, "0 equations"),
        (NOISE, {"transform": "log"}, "position 0: .* no logarithm"),
        (NOISE, {"transform": "logdiff"}, "did you mean 'log-diff'"),
        (NOISE, {"order": 1.5}, "whole number"),
        (NOISE, {"order": NOISE}, "times=times"),
        ("sales.csv", {}, "read_series"),
        (NOISE, {"order": -1}, "whole number"),
        (NOISE, {"order": 0, "constraint": "symmetric"}, "--order 1 or more"),
        (NOISE, {"mean": "a*x1 + b*x336"}, "x336 is too far back: .* at most 100 lags"),
        (NOISE, {"depends_on": "x3"}, "uses x3, and the order is 2"),
        (NOISE, {"mean": "where(x1 > c, a*x1, b*x1)"}, "c is a threshold"),
        (NOISE, {"constraint": "symetric"}, "did you mean 'symmetric'"),
        (NOISE, {"constraint": "independent", "depends_on": "x1"}, "depend on nothing"),
        (NOISE, {"symmetries": ["x1", "x2", "-e"]}, r"symmetries=\[\["),
        (NOISE, {"symmetries": "-x1, e"}, "image of each of x1, x2, e"),
        (NOISE, {"symmetries": "x1, x2, e"}, "move nothing"),
        (NOISE > 0, {"constraint": "independent"}, "only 2 distinct values"),
        (NOISE * 1e200, {}, "rescale"),
        (NOISE, {"mean": "a*x"}, "must use a lag"),
        (NOISE, {"mean": "a*x1", "start": {"b": 1}}, "unknown parameter"),
        (NOISE, {"mean": "a*x1 + b*x1"}, "cannot tell the parameters apart"),
        (NOISE, {"mean": "a*log(x1)"}, "finite"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(InputError, match=message):
        fit_ar(values, **{"order": 2} | options)
