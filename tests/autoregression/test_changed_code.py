"""What is derived from a user's function follows a change in a global that it reads."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.core.prepared import prepare_model
from tests.checks import figures

READ = {}


@jax.jit
def times_gain(value):
    return READ["gain"] * value


@pytest.mark.slow
def test_the_bound_and_the_burn_in():
    READ["gain"] = 1.0
    process = js.Autoregression(lambda x, theta: times_gain(theta["a"] * x[0]), {"a": 0.3}, order=1)
    model = js.AutoregressionModel(process, js.Stretch(200))
    study = js.Study(model, {"e": js.LeastSquares()}, replications=10)
    for READ["gain"] in (1.0, 3.0):
        exact = (1 - (0.3 * READ["gain"]) ** 2) / READ["gain"] ** 2
        assert figures(study.run(), "e", "bound")[0] == pytest.approx(exact, rel=0.02)
    READ["gain"] = 0.998 / 0.3
    assert prepare_model(model).process.discarded > 500 > process.discarded
    READ["gain"] = 4.0
    with pytest.raises(js.InputError, match="explosive"):
        study.run()


def test_linearity_and_the_constraint():
    READ.update(power=1, count=1)
    process = js.Autoregression(lambda x, th: th["a"] ** READ["power"] * x[0], {"a": 0.3}, order=2)
    estimator = js.OneStep(depends_on=lambda x: x[: READ["count"]])
    assert process.form.mean.is_linear
    assert estimator.constraint(2).dimension == 1
    READ.update(power=2, count=2)
    assert not process.form.mean.is_linear
    assert estimator.constraint(2).dimension == 2


def test_the_energy_of_a_signal_that_has_become_sharp():
    READ["gain"] = 10.0
    model = js.PeriodicModel(lambda t: jnp.exp(-(times_gain(t - 0.3) ** 2)))
    for READ["gain"] in (10.0, 1e5):
        energy = np.sqrt(np.pi / 2) / READ["gain"]
        assert model.prepare().loss.tail[0] == pytest.approx(energy, rel=1e-3)
