"""Whole studies against known risks and brute-force paths, and at the edges of the model."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal as filters

import jaxsemi as js
from jaxsemi.core.tracing.closure import Signature
from jaxsemi.study.device.trial import Trial
from tests.checks import TOLERANCE, assert_figures, figures, slow
from tests.periodic import literal

PAPER = js.Expression().formula


@pytest.fixture(scope="module")
def paper():
    return js.load("paper", {"replications": 20_000, "controls": False}).run()


def test_the_papers_study_is_one_program_with_the_known_risks(paper):
    assert paper.run["programs"] == 1
    assert_figures(paper, "lse", "risk", [0.02567, 0.01660, 0.009162, 0.005767], slack=0.004)
    assert_figures(paper, "lse", "noise_variance", [0.4500, 0.4650, 0.4780, 0.4845], slack=0.002)


@pytest.mark.parametrize("name", ["improved", "improved-same-weights"])
def test_shrinkage_does_nothing_on_the_papers_grid(paper, name):
    assert not figures(paper, name, "risk_difference")[0].any()


def test_the_signals_coefficients_and_energy():
    theta = js.Expression().fourier_coefficients(5)
    known = [-0.184485, -0.001822, 0.351415, 0.055125, -0.017737]
    np.testing.assert_allclose(theta[:5], known, atol=1e-6)
    assert np.sum(theta**2) == pytest.approx(0.161683, abs=1e-6)


def test_three_ways_to_give_one_signal():
    values = [0.3, 0, 0.5**0.5, 2**0.5]
    for signal in (
        js.Expression("0.3 + sin(2*pi*t) + 2*cos(4*pi*t)"),
        js.Signal.build(lambda t: 0.3 + jnp.sin(2 * jnp.pi * t) + 2 * jnp.cos(4 * jnp.pi * t)),
        js.Coefficients(values),
    ):
        np.testing.assert_allclose(signal.fourier_coefficients(6)[:6], [*values, 0, 0], atol=1e-12)
        np.testing.assert_allclose(signal.cell_means(2), 0.3 + np.array([2, -2]) / np.pi, atol=1e-8)


def euler_losses(n, p, steps, replications):
    """Selection on Euler paths of a sawtooth in fast-reverting noise with skewed jumps."""
    rng, shape = np.random.default_rng(0), (replications, n * steps)
    counts = rng.poisson(0.5 / steps, shape)
    jumps = np.zeros(shape)
    jumps[counts > 0] = rng.gamma(2.0 * counts[counts > 0])
    drive = 0.3 * rng.normal(0, steps**-0.5, shape) + 0.8 * (jumps - 1 / steps) / 3**0.5
    increments = filters.lfilter([1, -1], [1, 4 / steps - 1], drive, axis=1)
    fine = (np.arange(steps) + 0.5) / steps
    folded = increments.reshape(replications, n, steps).sum(1) / n + (2 * fine - 1) / steps
    cells, count = p or steps, min(n, p - 1) if p else n
    basis = js.Trigonometric().evaluate((np.arange(cells) + 0.5) / cells, count)
    observed = folded.reshape(replications, cells, -1).sum(2) @ basis
    variance = (n - int(n**0.5)) * np.mean(observed[:, int(n**0.5) :] ** 2, axis=1)
    estimates = literal.selected(observed, variance, n, literal.grid(n, count))
    j = np.arange(1, count + 1)
    theta = np.where((j % 2 == 1) & (j > 1), -(2**0.5) / (np.pi * np.maximum(j // 2, 1)), 0)
    return np.sum((estimates - theta) ** 2, axis=1) + 1 / 3 - np.sum(theta**2), variance


@pytest.mark.parametrize("p", [None, slow(16)])
def test_another_signal_and_noise_match_euler_paths(p):
    noise = js.OULevy(4.0, 0.3, 0.8, js.CompoundPoisson(0.5, js.Gamma(2.0)))
    observation = js.Folded(20, p) if p else js.Continuous(20)
    model = js.PeriodicModel(js.Expression("2*t - 1"), noise, observation)
    result = js.Study(model, {"lse": js.Selection()}, replications=50_000, controls=False).run()
    for measure, values in zip(
        ("risk", "noise_variance"), euler_losses(20, p, 256, 2000), strict=True
    ):
        brute, (found, _) = js.Statistic.mean_of(values), figures(result, "lse", measure)
        assert abs(found - brute.value) < TOLERANCE * brute.mcse < 0.1 * brute.value


@pytest.fixture(scope="module")
def edges():
    """One compiled shape for all of these signals."""
    formulas = [f"{PAPER} + {offset}" for offset in (10, 1000, 1e6)] + ["1000*sin(2*pi*t)"]
    estimators = {"lse": js.Selection(), "shrunk": js.Projection(20, shrinkage=0.1)}
    model = js.PeriodicModel(observation=js.Continuous(1000))
    return js.Study(
        model, estimators, {"signal.formula": formulas}, replications=4000, controls=False
    ).run()


def test_a_large_offset_changes_no_risk(edges):
    risks, _ = figures(edges, "lse", "risk")
    np.testing.assert_allclose(risks[:3], risks[0], rtol=1e-4)
    assert risks[0] == pytest.approx(0.005767, rel=0.05)


def test_a_risk_far_below_the_signals_energy(edges):
    # So strong a signal makes shrinkage a shift of length c, which adds c² to the variances.
    omega = 2 * np.pi * (np.arange(1, 21) // 2)
    expected = np.sum(0.5 * omega**2 / (omega**2 + 1)) / 1000 + 0.1**2
    risks, errors = figures(edges, "shrunk", "risk")
    assert np.all(np.abs(risks[2:] - expected) < TOLERANCE * errors[2:])


def test_a_rate_of_zero_is_refused_unless_there_are_no_jumps():
    with pytest.raises(js.InputError, match="set jump_scale = 0"):
        js.OULevy(jumps=js.CompoundPoisson(0))
    assert js.OULevy(jump_scale=0, jumps=js.CompoundPoisson(0)).drive(10).jumps is None


@pytest.mark.ci
def test_many_jumps_are_drawn_in_pieces_and_keep_their_variance():
    model = js.PeriodicModel(js.Coefficients([0]), js.Levy(0, 1, js.CompoundPoisson(2000)))
    assert model.prepare().footprint < 2**20
    result = js.Study(model, {"all": js.Projection(100)}, replications=200, controls=False).run()
    assert_figures(result, "all", "risk", 1.0)


@pytest.mark.parametrize(
    ("jumps", "caveat"),
    [
        (js.CompoundPoisson(1e-4), "Only about 10 jumps"),
        (js.CompoundPoisson(size=js.StudentT(4)), "no fourth moment"),
    ],
)
def test_doubtful_standard_errors_are_flagged(jumps, caveat):
    assert caveat in js.PeriodicModel(noise=js.OULevy(jumps=jumps)).caveats(1000)[0]
    assert js.PeriodicModel().caveats(1000) == []


def test_24_values_of_n_share_the_compiled_code_of_four(paper):
    study = paper.study.set({"grid.observation.periods": list(range(80, 1001, 40))})
    assert len(study.cells) == 24
    assert len(set(map(Signature.of, (Trial.prepare(cell, None) for cell in study.cells)))) == 4
