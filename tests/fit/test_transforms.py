import numpy as np
import pandas as pd
import pytest

import jaxsemi as js

HOURS = np.arange(240.0)
LOGS = np.sin(2 * np.pi * HOURS / 24) + np.random.default_rng(0).normal(0, 0.1, 240)
ERRORS = np.linspace(0.08, 0.12, 240)


@pytest.mark.parametrize(("transform", "base"), [("log", np.e), ("log10", 10.0)])
def test_a_periodic_fit_is_of_the_logarithms_and_forecasts_the_data(transform, base):
    values = base**LOGS
    sigma = ERRORS * values * np.log(base)
    fit = js.fit_periodic(HOURS, values, 24, sigma=sigma, transform=transform)
    plain = js.fit_periodic(HOURS, LOGS, 24, sigma=ERRORS)
    np.testing.assert_allclose(fit.series.errors, ERRORS, rtol=0.1)  # Less any chance slope.
    pd.testing.assert_frame_equal(fit.curve(), plain.curve(), atol=3e-3)
    pd.testing.assert_frame_equal(fit.forecast(5), base ** plain.forecast(5), rtol=0.01)
    search = js.find_period(HOURS, values, (10, 40), transform=transform)
    assert search.estimate == pytest.approx(js.find_period(HOURS, LOGS, (10, 40)).estimate)


@pytest.mark.parametrize(("transform", "base"), [("log", np.e), ("log10", 10.0)])
def test_errors_that_are_one_share_of_the_values_carry_over_exactly(transform, base):
    values, errors = base**LOGS, np.full(240, 0.1)
    sigma = errors * values * np.log(base)
    fit = js.fit_periodic(HOURS, values, 24, sigma=sigma, transform=transform)
    plain = js.fit_periodic(HOURS, LOGS, 24, sigma=errors)
    np.testing.assert_allclose(fit.series.errors, errors)
    pd.testing.assert_frame_equal(fit.curve(), plain.curve(), atol=1e-4)
    pd.testing.assert_frame_equal(fit.forecast(5), base ** plain.forecast(5), rtol=1e-3)


@pytest.mark.parametrize(("transform", "message"), [("log", "no logarithm"), ("diff", "log10")])
def test_periodic_refusals(transform, message):
    with pytest.raises(js.InputError, match=message):
        js.fit_periodic(HOURS, LOGS, 24, transform=transform)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_errors_that_follow_the_values_do_not_shift_the_curve_of_logarithms(power):
    hours = np.arange(960.0)
    logs = 0.3 * np.sin(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 0.25, 960)
    values = np.exp(logs)
    fit = js.fit_periodic(hours, values, 24, sigma=values**power, transform="log")
    assert abs(fit.fitted["residual"].mean()) < 0.25 / 960**0.5 * 1.5


@pytest.mark.parametrize(("noise", "kept", "error"), [(0.03, 0.1, 2), (0.1, 0.7, 0.5)])
def test_dropouts_with_large_errors_do_not_shift_the_curve_of_logarithms(noise, kept, error):
    rng, hours = np.random.default_rng(0), np.arange(480.0)
    logs, is_dropout = 0.3 * np.sin(2 * np.pi * hours / 24), rng.random(480) < 0.05
    values = np.exp(logs + rng.normal(0, noise, 480)) * np.where(is_dropout, kept, 1)
    sigma = values * np.where(is_dropout, error, noise)
    fit = js.fit_periodic(hours, values, 24, sigma=sigma, transform="log")
    assert abs(np.mean(fit.predict(hours) - logs)) < 3 * noise / 480**0.5


def test_forecasts_from_logarithms_do_not_depend_on_the_unit():
    noise = 0.2 * np.random.default_rng(0).exponential(size=240)
    values = np.exp(2.5 - 0.01 * HOURS + 0.1 * np.sin(2 * np.pi * HOURS / 24) + noise)
    whole, small = (js.fit_periodic(HOURS, x, 24, transform="log") for x in (values, values / 1000))
    assert values.min() > 1 > whole.forecast(96)["forecast"].min()
    pd.testing.assert_frame_equal(whole.forecast(96), 1000 * small.forecast(96), rtol=1e-3)
