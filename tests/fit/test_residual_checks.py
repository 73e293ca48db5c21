from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import chi2
from statsmodels.tsa.stattools import acf

from jaxsemi.fit.residual_checks import ResidualChecks, chi_square_tail
from tests.checks import assert_mean


def check(errors, scales=None, steps=None):
    ones = np.ones(len(errors))
    return ResidualChecks.of(
        errors, ones if scales is None else scales, ones[1:] if steps is None else steps, 0
    )


@pytest.mark.parametrize("freedom", [1, 2, 7, 200])
def test_the_tail_is_that_of_chi_square(freedom):
    for statistic in (0, 0.5, freedom, 3 * freedom, 5000):
        assert chi_square_tail(statistic, freedom) == pytest.approx(chi2.sf(statistic, freedom))


def test_the_tests_keep_their_level_under_heavy_tails():
    checks = [check(errors) for errors in np.random.default_rng(0).standard_t(3, (300, 300))]
    assert_mean([found.correlation.p_value < 0.2 for found in checks], 0.2)
    assert np.mean([found.variance.found for found in checks]) < 0.04


def test_correlation_is_found_at_its_lag_across_gaps():
    noise = np.random.default_rng(1).uniform(-1, 1, 2012)
    errors = noise[12:] + 0.5 * noise[:-12]
    found = check(errors).autocorrelations
    np.testing.assert_allclose(found, acf(errors, adjusted=True, nlags=len(found))[1:])
    kept = np.flatnonzero(np.arange(2000) % 5)
    found = check(errors[kept], steps=np.diff(kept)).correlation
    assert (found.found, found.where) == (True, "at lag 12")


def test_a_changing_variance_is_found_and_is_not_taken_for_correlation():
    generator = np.random.default_rng(2)
    scales = np.repeat(generator.choice([1.0, 4.0], 100), 20)
    errors = scales * generator.normal(size=2000)
    plain, scaled = check(errors), check(errors, scales)
    assert (plain.variance.where, plain.variance.found) == ("between calm and rough spells", True)
    assert min(plain.correlation.p_value, scaled.variance_left.p_value) > 1e-4
    assert plain.sentences("", "beware")[1].endswith("beware.")


def test_more_lags_are_advised_only_if_the_plain_errors_are_correlated():
    noise = np.random.default_rng(3).normal(size=5001)
    errors = noise[1:] + 0.3 * noise[:-1]
    assert check(errors).sentences("add lags", "")[0].endswith("add lags.")
    errors[::500], errors[1::500] = 12, -12  # These cancel the correlation of the rest.
    checks = check(errors)
    assert checks.correlation.found
    assert checks.plain_correlation == pytest.approx(acf(errors, adjusted=True)[1])
    assert "add lags" not in checks.sentences("add lags", "")[0]


@pytest.mark.parametrize(("start", "span"), [(0, 200), (2458000, 1500), (2458000, 0.3), (1e9, 1e6)])
def test_the_labels_of_the_times_do_not_touch(start, span):
    figure = Figure(figsize=(9, 2.5))
    in_time, by_lag = figure.subplots(1, 2)
    times = start + np.linspace(0, span, 200)
    check(np.random.default_rng(0).normal(size=200)).draw(in_time, by_lag, times)
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in in_time.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert not in_time.xaxis.get_offset_text().get_text()
