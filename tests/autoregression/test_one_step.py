import re

import jax
import numpy as np
import pytest

import jaxsemi as js
from experiments.benchmarks.peers.autoregression_numpy import one_step as in_numpy
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.estimators.least_squares import Regression
from jaxsemi.autoregression.estimators.one_step import one_step
from jaxsemi.autoregression.mean import Mean

MEAN, GIVEN_X1 = Mean.parse("a*x1 + b*x2"), Constraint(2, ("x1",))
TRUTH = np.array([0.4, 0.3])


@jax.jit
def fit(series, variant):
    lags = jax.numpy.stack([series[1:-1], series[:-2]], axis=1)
    return one_step(Regression(MEAN, lags, series[2:]), GIVEN_X1, variant)


def simulated(seed, innovation=lambda rng, x1: (1 + 0.5 * np.tanh(x1)) * rng.laplace()):
    rng, series = np.random.default_rng(seed), [0.0, 0.0]
    for _ in range(1000):
        series.append(0.4 * series[-1] + 0.3 * series[-2] + innovation(rng, series[-1]))
    return np.array(series, np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_the_sieve_agrees_with_a_numpy_version(seed):
    series = simulated(seed)
    ours, (parameters, errors) = fit(series, js.Sieve()), in_numpy(series[None], 2, True)
    np.testing.assert_allclose(ours.parameters, parameters[0], atol=1e-4)
    np.testing.assert_allclose(ours.standard_errors, errors[0], rtol=1e-3)


@pytest.mark.parametrize("variant", [js.Sieve(), js.Kernel()])
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing(variant, unit):
    plain, scaled = (fit(simulated(0) * np.float32(factor), variant) for factor in (1, unit))
    assert not scaled.failed
    np.testing.assert_allclose(scaled.parameters, plain.parameters, atol=1e-5)
    np.testing.assert_allclose(scaled.standard_errors, plain.standard_errors, rtol=1e-3)


@pytest.mark.ci
def test_the_score_may_change_shape_with_b():
    def innovation(rng, x1):
        """Skewed to the side of x1, so that the pooled law is symmetric and tells little."""
        return np.sign(x1 + 1e-9) * (rng.gamma(3) - 3)

    fits = [fit(simulated(seed, innovation), js.Sieve()) for seed in range(200)]
    errors = np.array([each.parameters - TRUTH for each in fits])
    standard = errors / np.array([each.standard_errors for each in fits])
    assert np.all(np.abs(standard.std(axis=0) - 1) < 0.05 + 4 / np.sqrt(2 * len(fits)))
    least_squares_variance = (1 - TRUTH[1] ** 2) / 1000
    assert np.mean(errors[:, 1] ** 2) < 0.85 * least_squares_variance


@pytest.mark.parametrize("variant", [js.Sieve(), js.Kernel()])
def test_few_distinct_values_do_no_harm(variant):
    rng, counts = np.random.default_rng(0), [1, 1]
    for _ in range(1000):
        counts.append(rng.poisson(0.3 + 0.4 * counts[-1] + 0.3 * counts[-2]))
    result = fit(np.array(counts, np.float32) - 1, variant)
    assert not result.failed
    assert np.isfinite(result.covariance).all()


def test_the_kernel_holds_no_matrix_of_all_pairs():
    program = fit.lower(np.zeros(5002, np.float32), js.Kernel()).as_text()
    sizes = re.findall(r"tensor<((?:\d+x)+)", program)
    assert max(np.prod([int(n) for n in size[:-1].split("x")]) for size in sizes) <= 5000 * 65
