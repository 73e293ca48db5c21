"""The adaptive estimator: its risk, its invariances, and its filter for jumps."""

import equinox as eqx
import jax
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.periodic.bases import Trigonometric, midpoints
from jaxsemi.periodic.data import PeriodicData
from tests.checks import TOLERANCE, figures

PERIODS, SAMPLES, REPLICATIONS = 100, 128, 40
BASIS = Trigonometric().evaluate(midpoints(SAMPLES), 129)
SINE = 0.5 * np.sin(2 * np.pi * midpoints(SAMPLES))


@eqx.filter_jit
def estimate_all(estimator, coefficients, increments):
    def one(coefficients, increments):
        return estimator(
            PeriodicData(coefficients, 0 * coefficients, None, increments)
        ).coefficients

    return jax.vmap(one)(coefficients, increments)


def curves(increments, observation=js.Path):
    """The estimates at the cells' midpoints."""
    design = observation(PERIODS, SAMPLES).design()
    coefficients = increments.mean(axis=1) @ BASIS * (np.arange(129) < design.available)
    return (
        np.asarray(estimate_all(js.Adaptive().prepare(design), coefficients, increments)) @ BASIS.T
    )


def paths(signal, jump_sizes=0.0):
    """Brownian noise of scale 0.5, and one jump a period."""
    rng, shape = np.random.default_rng(0), (REPLICATIONS, PERIODS, SAMPLES)
    noise = 0.5 * rng.normal(size=shape) / np.sqrt(SAMPLES)
    noise += jump_sizes * rng.choice([-1, 1], shape) * (rng.random(shape) < 1 / SAMPLES)
    return signal / SAMPLES + noise - noise.mean(axis=(1, 2), keepdims=True)


def losses(increments, signal, observation=js.Path):
    return np.mean((curves(increments, observation) - signal) ** 2, axis=1)


@pytest.mark.parametrize("observation", [js.Path, js.Folded])
@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e9, 0), (-1, 100)])
def test_it_follows_the_units_and_the_offset(observation, unit, offset):
    increments = paths(SINE, 1.0)
    moved = curves(unit * (increments + offset / SAMPLES), observation) / unit - offset
    np.testing.assert_allclose(moved, curves(increments, observation), atol=2e-3)


def test_large_jumps_cost_next_to_nothing_on_a_path():
    smooth, jumpy = losses(paths(SINE), SINE), paths(SINE, 0.7)
    mean, mcse = js.Statistic.mean_of(losses(jumpy, SINE) - smooth)
    # Unfiltered, they would triple the variance.
    assert mean + TOLERANCE * mcse < smooth.mean()
    mean, mcse = js.Statistic.mean_of(np.log(losses(jumpy, SINE, js.Folded) / losses(jumpy, SINE)))
    assert mean > TOLERANCE * mcse


def test_jumps_that_follow_the_phase_stay_in_the_signal():
    rate = 10 * (1 + 2 * SINE)
    jumps = np.random.default_rng(1).random((REPLICATIONS, PERIODS, SAMPLES)) < rate / SAMPLES
    # Leaving them out would cost 50.
    assert losses(paths(0) + jumps, rate).mean() < 2


def test_without_noise_the_signal_comes_back():
    signal = 3 + SINE + 1e-3 * np.cos(40 * np.pi * midpoints(SAMPLES))
    for observation in (js.Path, js.Folded):
        assert losses(0 * paths(0) + signal / SAMPLES, signal, observation).max() < 1e-10
        assert not curves(0 * paths(0), observation).any()


@pytest.mark.parametrize(
    "signal",
    [
        2 * np.exp(-150 * (midpoints(SAMPLES) - 0.3) ** 2),
        np.cos(2 * np.pi * midpoints(SAMPLES)) + np.sin(14 * np.pi * midpoints(SAMPLES)),
    ],
    ids=["one feature", "sparse"],
)
def test_simple_signals_beat_every_weight_that_falls_with_frequency(signal):
    # Such weights must keep about 14 coefficients, each with variance 0.0025.
    mean, mcse = js.Statistic.mean_of(losses(paths(signal), signal))
    assert mean + TOLERANCE * mcse < 0.03


@pytest.mark.ci
def test_the_bundled_config_halves_the_risk_of_selection():
    result = js.load("signals").set({"replications": 150}).run()
    ratios, errors = figures(result, "adaptive", "risk_ratio")
    assert np.all(ratios + TOLERANCE * errors < 1)
    assert np.mean(np.log(ratios)) < np.log(0.5)


@pytest.mark.ci
def test_it_has_the_derivative_of_its_risk():
    model, key = js.PeriodicModel(observation=js.Continuous(100)), jax.random.key(0)

    def risk(diffusion):
        noisier = js.replace(model, {"noise.diffusion": diffusion})
        return js.risk(noisier, js.Adaptive(), key=key, replications=20)

    both = jax.jit(jax.value_and_grad(risk))
    difference = float(both(0.505)[0] - both(0.495)[0]) / 0.01
    assert float(both(0.5)[1]) == pytest.approx(difference, rel=0.02)
