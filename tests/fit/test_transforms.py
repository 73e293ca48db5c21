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
    np.testing.assert_allclose(fit.series.errors, ERRORS)
    pd.testing.assert_frame_equal(fit.curve(), plain.curve(), atol=1e-4)
    pd.testing.assert_frame_equal(fit.forecast(5), base ** plain.forecast(5), rtol=1e-3)
    search = js.find_period(HOURS, values, (10, 40), transform=transform)
    assert search.estimate == pytest.approx(js.find_period(HOURS, LOGS, (10, 40)).estimate)


@pytest.mark.parametrize(("transform", "message"), [("log", "no logarithm"), ("diff", "log10")])
def test_periodic_refusals(transform, message):
    with pytest.raises(js.InputError, match=message):
        js.fit_periodic(HOURS, LOGS, 24, transform=transform)
