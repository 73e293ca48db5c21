"""The search for the period: its algebra against dense matrices, and its answers."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import jaxsemi as js
from experiments.period_search import claims
from experiments.simulated_series import NOISES, SHAPES, nights, red_noise
from jaxsemi.fit.periodic.search import shapes
from jaxsemi.fit.periodic.search.scan import fourier_sums
from tests.checks import TOLERANCE

PERIOD = 0.56689213


def star(shape="fast rise", rows=120, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    days = nights(rng, rows)
    return days, SHAPES[shape](days / PERIOD) + noise * rng.normal(size=rows)


def test_fourier_sums_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    times, weights = rng.uniform(0, 0.25, 50), rng.normal(size=50)
    exact = np.exp(-2j * np.pi * np.outer(np.arange(1000, 1301), times)) @ weights
    errors = fourier_sums(times, weights, 1000, 301) - exact
    assert np.sqrt(np.mean(np.abs(errors) ** 2)) < 0.02 * np.linalg.norm(weights)


def test_bayes_factors_are_those_of_dense_gaussian_laws():
    rng = np.random.default_rng(0)
    design, values = rng.normal(size=(40, 24)), rng.normal(size=40)
    values += design[:, 0]
    both = np.column_stack([design, values])
    gram = both.T @ both

    def factor(columns, variances):
        covariance = np.eye(40) + columns * variances @ columns.T
        left = values @ np.linalg.solve(covariance, values) / gram[-1, -1]
        return -(40 * np.log(left) + np.linalg.slogdet(covariance)[1]) / 2

    smooth = [
        factor(design[:, : 2 * k], 2 * spectrum[: 2 * k] / gram.diagonal()[:2].sum()) + weight
        for spectrum in shapes._SPECTRA
        for k, weight in enumerate(shapes._CUTOFFS, 1)
    ]
    one, two = [], []
    for pulses in shapes._PULSES @ design.T:
        for variance in shapes._PULSE_HEIGHTS.ravel() / np.mean(np.sum(pulses**2, axis=1)):
            one += [factor(pulse[:, None], variance) for pulse in pulses]
            two += [factor(pulses[first::32].T, variance) for first in range(32)]
    means = [
        logsumexp(part) - np.log(count) for part, count in ((smooth, 12), (one, 576), (two, 288))
    ]
    found = (
        shapes._smooth(gram[None], np.full((1, 12), 40)),
        *shapes._pulses(gram[None], np.array([40])),
    )
    np.testing.assert_allclose(np.ravel(found), means)


@pytest.mark.parametrize("shape", ["sine", "fast rise", "eclipses"])
def test_the_period_of_a_light_curve_is_found_despite_outliers(shape):
    days, values = star(shape)
    values[[10, 50]] += [15, -20]
    search = js.find_period(days, values, (0.2, 100))
    assert abs(search.period - PERIOD) < TOLERANCE * search.standard_error < 1e-4
    assert search.false_alarm < 1e-6
    assert "double" in search.rivals["relation"].tolist()


def test_an_alias_that_the_times_cannot_rule_out_is_named():
    rng = np.random.default_rng(0)
    days = np.sort(rng.choice(300, 100, replace=False)) + rng.uniform(-0.003, 0.003, 100)
    search = js.find_period(days, np.sin(days * 2 * np.pi * 0.4) + rng.normal(0, 0.5, 100), (1, 10))
    both = sorted([search.estimate, search.rivals["period"][0]])
    np.testing.assert_allclose(both, [1 / 0.6, 1 / 0.4], rtol=0.01)
    assert search.rivals["relation"][0] in ("alias", "2/3", "3/2")
    assert "uncertain" in search.summary()


def test_red_noise_is_seldom_taken_for_a_period():
    # At a rate of 5%, five of twelve has a chance of 1 in 5000.
    assert claims(NOISES["red, even"], 12).sum() < 5


def test_with_no_period_to_find_the_fit_is_refused():
    with pytest.raises(js.InputError, match="no period stands out"):
        js.fit_periodic(np.arange(100.0), np.arange(100.0) ** 2)


@pytest.mark.parametrize(("weekend", "period"), [(0, "1d"), (1, "1w")])
def test_a_calendar_period_is_preferred(weekend, period):
    times = pd.date_range("2024-03-01", periods=24 * 84, freq="h", tz="Europe/Berlin")
    daily = SHAPES["fast rise"](times.hour.to_numpy() / 24) * (
        1 - weekend * (times.day_of_week > 4) / 2
    )
    noise = 0.2 * red_noise(np.random.default_rng(0), np.arange(24 * 84.0), 3)
    fit = js.fit_periodic(times, daily + noise)
    assert (fit.search.period, fit.period.text, fit.search.calendar) == (period, period, True)


@pytest.mark.parametrize("limits", [None, "2d..10d"])
def test_a_week_is_found_in_one_month_and_where_the_range_leaves_out_the_day(limits):
    times = pd.date_range("2024-03-01", periods=24 * 31, freq="h")
    daily = SHAPES["fast rise"]((times.hour.to_numpy() - 2 * (times.day_of_week > 4)) / 24 % 1)
    values = daily + np.random.default_rng(0).normal(0, 0.2, len(times))
    assert js.find_period(times, values, limits).period == "1w"


def test_a_tide_is_not_taken_for_a_calendar_period():
    hours = np.arange(1000)
    values = np.sin(2 * np.pi * hours / 24.84) + np.random.default_rng(0).normal(0, 0.3, 1000)
    search = js.find_period(pd.date_range("2024-03-01", periods=1000, freq="h"), values, "20h..30h")
    assert (search.unit, search.calendar, search.period[-1]) == ("h", False, "h")
    assert abs(search.estimate - 24.84) < TOLERANCE * search.standard_error < 0.03


@pytest.mark.parametrize("given", [0.5669, "0.567", 0.57])
def test_a_rounded_period_is_refined(given):
    fit = js.fit_periodic(*star(noise=0.01), given)
    assert abs(float(fit.period.text) - PERIOD) < TOLERANCE * fit.search.standard_error < 5e-6
    assert f"refined from the {given} given" in " ".join(fit.search.lines().values())


@pytest.mark.parametrize("given", [PERIOD, 0.566892, 0.5675])
def test_a_period_that_is_right_or_beyond_its_last_digit_is_kept(given):
    fit = js.fit_periodic(*star(), given)
    assert (fit.search, fit.period.text) == (None, str(given))


def test_a_search_in_plain_numbers_imports_neither_pandas_nor_jax():
    code = "import sys, jaxsemi as js; repr(js.find_period([k % 7 + k % 3 for k in range(70)]))"
    code += "; assert not {'pandas', 'jax', 'scipy.special'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_year_is_preferred_to_a_fifth_of_it_that_meets_the_same_twelve_phases():
    months, rng = np.arange(144), np.random.default_rng(0)
    season = np.array([-10, -12, 0, -2, -2, 12, 24, 22, 6, -8, -20, -10])[months % 12]
    for _ in range(2):
        values = np.exp(season / 100 + months / 100 + 0.03 * rng.normal(size=144).cumsum())
        assert js.find_period(values).period == 12
    assert js.find_period(np.sin(2 * np.pi * months / 2.4) + rng.normal(0, 0.1, 144)).period < 2.5


def test_a_rounded_period_is_refined_where_few_rows_lie_on_a_sharp_edge():
    rng = np.random.default_rng(0)
    days = rng.choice(400, 80, replace=False) + rng.uniform(-0.1, 0.1, 80) + 2460000
    fit = js.fit_periodic(days, days / 0.56689 % 1 + rng.normal(0, 0.08, 80), 0.567)
    assert fit.search.estimate == pytest.approx(0.56689, abs=5e-5)


def test_a_fit_and_its_search_can_be_pickled():
    fit = js.fit_periodic(*star("sine"), "0.5..0.6")
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(copy.forecast(3), fit.forecast(3))
    pd.testing.assert_frame_equal(copy.search.rivals, fit.search.rivals)


def test_bands_allow_for_the_error_of_the_period_and_files_hold_the_search(tmp_path):
    days, values = star("sine")
    fit = js.fit_periodic(days, values, "0.5..0.6")
    later = days[-1] + 5000 + np.linspace(0, PERIOD, 50)
    slip = 1.96 * fit.search.standard_error / PERIOD**2 * (later[0] - days.mean())
    known = (
        js.fit_periodic(days, values, fit.search.estimate).bands(later).eval("upper - lower") / 2
    )
    added = np.sqrt((fit.bands(later).eval("upper - lower") / 2) ** 2 - known**2 + 1e-3)
    assert added.max() == pytest.approx(2 * np.pi * slip, rel=0.25)
    record = json.loads((fit.save(tmp_path) / "fit.json").read_text())
    assert float(record["period"]) == fit.search.period
    periodogram = pd.read_csv(tmp_path / "periodogram.csv").set_index("period")["evidence"]
    assert periodogram.idxmax() == pytest.approx(PERIOD, rel=1e-3)


@pytest.mark.parametrize(
    ("period", "message"),
    [
        ("1..2..3", "no range"),
        ((900, 2000), "half their span"),
        ("1d..2d", "needs dates"),
        (3, "no range"),
    ],
)
def test_bad_ranges(period, message):
    with pytest.raises(js.InputError, match=message):
        js.find_period(*star(), period)
