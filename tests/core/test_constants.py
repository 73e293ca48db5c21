"""One process may use the same NumPy arrays, ours and a user's, in both precisions."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.core.constants import with_fresh_arrays
from jaxsemi.study.trial import Trial

HEIGHTS = np.array([0.1, 0.2])


def weighted(values):
    return jnp.sum(HEIGHTS - values)


def test_a_signal_that_reads_numpy_arrays_has_float64_coefficients():
    frequencies = np.array([1.0, 2.0])
    signal = js.SignalFunction(lambda t: weighted(jnp.cos(2 * jnp.pi * (frequencies * t))))
    expected = [0.3, -(0.5**0.5), 0, -(0.5**0.5)]
    np.testing.assert_allclose(signal.fourier_coefficients(4)[:4], expected, atol=1e-13)


def test_a_function_without_arrays_is_left_as_it_is():
    def countdown(number):
        return countdown(number - 1) if number else 0

    assert with_fresh_arrays(countdown) is countdown


def cells():
    process = js.Autoregression(
        lambda x, theta: theta["a"] * weighted(x), {"a": 0.3}, order=2, innovations="normal-mixture"
    )
    yield js.AutoregressionModel(process, js.Stretch(100)), [js.OneStep(depends_on=["x1"])]
    noise = js.OULevy(jumps=js.CompoundPoisson(size=js.NormalMixture()))
    own = js.Estimator.build(lambda data: HEIGHTS - data.coefficients[:2])
    yield js.PeriodicModel(noise=noise, observation=js.Path(20, 16)), [js.Adaptive(), own]


@pytest.mark.parametrize(("model", "estimators"), list(cells()))
def test_a_cell_lowers_in_one_precision_after_the_other(model, estimators):
    kept = []
    for x64 in (True, False):
        with jax.enable_x64(x64):
            trial = Trial.prepare(model, dict(enumerate(estimators)))
            kept.append(
                eqx.filter_jit(lambda key, trial=trial: trial(key)).lower(jax.random.key(0))
            )
    assert ["f64" in lowered.as_text() for lowered in kept] == [True, False]
