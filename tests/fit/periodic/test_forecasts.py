"""Periodic forecasts against those of the true model, and the checks of the residuals."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import toeplitz
from scipy.signal import lfilter

import jaxsemi as js
from experiments.simulated_series import SHAPES, red_noise
from jaxsemi.fit.periodic.forecasting.seasons import _innovations
from tests.checks import TOLERANCE

SHAPE = SHAPES["two waves"]


def test_forecasts_and_their_intervals_approach_those_of_the_true_autoregression():
    cycles, shocks = np.arange(12_005) / 24, np.random.default_rng(0).normal(0, 0.1, 12_005)
    shocks[11_999], shocks[12_000:] = 0.15, 0
    ideal = SHAPE(cycles) + 0.01 * cycles + lfilter([1], [1, -1.3, 0.5], shocks)
    table = js.fit_periodic(cycles[:-5], ideal[:-5], 1).forecast(5, level=0.9)
    np.testing.assert_allclose(table.index, cycles[-5:])
    np.testing.assert_allclose(table["forecast"], ideal[-5:], atol=0.08)
    spreads = 0.1 * np.sqrt(np.cumsum(lfilter([1], [1, -1.3, 0.5], np.eye(5)[0]) ** 2))
    np.testing.assert_allclose(table.eval("upper - lower"), 2 * 1.645 * spreads, rtol=0.15)


def test_at_uneven_times_the_red_noise_is_carried_forward():
    rng = np.random.default_rng(0)
    cycles = np.sort(rng.uniform(0, 200, 3000))
    noise = red_noise(rng, cycles, 0.5)
    fit = js.fit_periodic(cycles, SHAPE(cycles) + noise, 1)
    table = fit.forecast(6)
    decays = np.exp((cycles[-1] - table.index.to_numpy()) / 0.5)
    np.testing.assert_allclose(
        table["forecast"], SHAPE(table.index) + decays * noise[-1], atol=0.35
    )
    np.testing.assert_allclose(table.eval("upper - lower"), 3.92 * np.sqrt(1 - decays**2), rtol=0.2)


@pytest.mark.ci
def test_intervals_hold_new_observations_of_short_skewed_series():
    rng, cycles, held = np.random.default_rng(0), np.arange(132) / 12, []
    for _ in range(60):
        values = SHAPE(cycles) + np.exp(0.7 * red_noise(rng, cycles, 0.2))
        table = js.fit_periodic(cycles[:120], values[:120], 1).forecast(12)
        held.append(np.mean((table["lower"] < values[120:]) & (values[120:] < table["upper"])))
    mean, mcse = js.Statistic.mean_of(np.array(held))
    assert abs(mean - 0.95) < TOLERANCE * mcse < 0.09


def test_counts_get_no_negative_limit():
    hours, rng = np.arange(480), np.random.default_rng(0)
    counts = np.rint(20 + 18 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 4, 480)).clip(0)
    assert js.fit_periodic(hours, counts, 24).forecast(24)["lower"].min() == 0


@pytest.mark.parametrize("unit", [1, 0.37])
def test_a_series_that_rests_at_zero_gets_no_negative_forecast(unit):
    hours = np.arange(336)
    counts = np.random.default_rng(0).poisson((20 * np.sin(2 * np.pi * hours / 24)).clip(0))
    assert js.fit_periodic(hours, unit * counts, 24).forecast(24).min(axis=None) == 0


def test_a_single_forecast_shows_its_time():
    days = np.arange(400)
    values = np.sin(2 * np.pi * days / 7) + np.random.default_rng(0).normal(0, 0.1, 400)
    assert "2001.0951" in js.fit_periodic(2000 + days / 365.25, values, 7 / 365.25).summary(1)


def test_a_shape_that_drifts_is_followed():
    """Each month's own level is a random walk, so last year is the best forecast."""
    rng, gaps = np.random.default_rng(0), []
    for _ in range(10):
        values = (5 * SHAPE(np.arange(12) / 12) + rng.normal(size=(11, 12)).cumsum(axis=0)).ravel()
        table = js.fit_periodic(values[:120], period=12).forecast(12)
        gaps.append(np.mean((table["forecast"] - values[108:120]) ** 2))
    assert np.mean(gaps) < 0.4  # For the mean of all years it is about 3.


@pytest.mark.parametrize("weight", [-0.3, 0, 0.97])
def test_the_innovations_of_a_moving_average_are_those_of_a_cholesky_factor(weight):
    values = np.random.default_rng(0).normal(size=300)
    root = np.linalg.cholesky(toeplitz([1 + weight**2, -weight, *[0] * 299]))
    errors, variances = _innovations(values.copy(), weight)
    np.testing.assert_allclose(errors, np.linalg.solve(root[:-1, :-1], values), atol=1e-4)
    np.testing.assert_allclose(variances, root.diagonal() ** 2, atol=1e-5)


@pytest.mark.parametrize("last", [0.1, 0.9])
def test_intervals_follow_the_size_that_errors_have_now(last):
    cycles, spreads = np.arange(1200) / 12, np.repeat([0.3, last], [900, 300])
    values = SHAPE(cycles) + spreads * np.random.default_rng(0).normal(size=1200)
    table = js.fit_periodic(cycles, values, 1).forecast(3)
    np.testing.assert_allclose(np.log(table.eval("upper - lower") / (3.92 * last)), 0, atol=0.6)


def test_forecasts_skip_the_hours_that_have_no_data():
    times = pd.date_range("2024-02-05", periods=24 * 30, freq="h")
    times = times[(times.hour >= 9) & (times.hour <= 17)]
    values = SHAPE(times.hour.to_numpy() / 24) + np.random.default_rng(0).normal(
        0, 0.05, len(times)
    )
    table = js.fit_periodic(pd.Series(values, times), period="1d").forecast(10)
    assert table.index.hour.tolist() == [*range(9, 18), 9]
    np.testing.assert_allclose(
        table["forecast"], SHAPE(table.index.hour.to_numpy() / 24), atol=0.15
    )


@pytest.mark.parametrize("rows", [10, 40])
def test_data_without_noise_are_continued(rows):
    table = js.fit_periodic(np.arange(rows), np.arange(rows) % 4, 4).forecast(4)
    np.testing.assert_allclose(table["forecast"], np.arange(rows, rows + 4) % 4, atol=0.01)


def test_the_checks_find_a_second_period_and_a_variance_that_follows_the_phase():
    cycles, noise = np.arange(2400) / 24, np.random.default_rng(0).normal(0, 0.2, 2400)
    plain, second, uneven = (
        js.fit_periodic(cycles, SHAPE(cycles) + rest, 1).checks
        for rest in (
            noise,
            noise + 0.2 * np.sin(cycles * 27),
            noise * (2 + np.sin(2 * np.pi * cycles)),
        )
    )
    assert min(plain.correlation.p_value, plain.variance.p_value) > 1e-4
    assert second.correlation.found
    assert uneven.variance.found
    assert uneven.variance.where in ("through the cycle", "with the level")
