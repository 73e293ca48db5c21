"""Semi-Markov jumps, against the compound Poisson case and paths that are built jump by jump."""

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy import stats

import jaxsemi as js
from jaxsemi.periodic.bases import midpoints
from tests.checks import TOLERANCE, assert_figures, assert_mean, assert_mean_differs, figures

draw = eqx.filter_jit(lambda sampler, keys: jax.vmap(sampler)(keys))
KEYS = jax.random.split(jax.random.key(0), 20_000)
SLOW = pytest.mark.slow


class Shifted(js.Waits):
    def sample(self, key, shape):
        return 1 + jax.random.exponential(key, shape)


WAITS = [
    (js.GammaWaits(6.0), stats.gamma(6)),
    pytest.param(js.GammaWaits(0.3), stats.gamma(0.3), marks=SLOW),
    pytest.param(js.WeibullWaits(0.5), stats.weibull_min(0.5), marks=SLOW),
    pytest.param(js.LognormalWaits(0.3), stats.lognorm(0.3), marks=SLOW),
    pytest.param(Shifted(), stats.expon(1), marks=SLOW),
]


def jumps_by_hand(law, rate, periods, count=40_000):
    """Times and sizes, with a row for each path."""
    rng = np.random.default_rng(1)
    times = np.cumsum(law.rvs((count, 80), random_state=rng), 1) / (rate * law.mean())
    assert times[:, -1].min() > periods
    return np.minimum(times, periods), (times < periods) * rng.normal(size=times.shape) / rate**0.5


def increments_by_hand(times, sizes, reversion, periods, samples):
    ends = np.arange(periods * samples + 1) / samples
    values = [np.sum(sizes * (times < t) * np.exp(-reversion * abs(t - times)), 1) for t in ends]
    return np.diff(np.stack(values, 1))


def integrals_by_hand(times, sizes, reversion, periods):
    """∫φ_j dξ for j ≤ 3: each jump, and then its decay."""
    pole = 2j * np.pi - reversion
    at_jump, left = np.exp(2j * np.pi * times), np.exp(-reversion * (periods - times))
    wave = 2**0.5 * np.sum(sizes * (at_jump - reversion * (left - at_jump) / pole), 1)
    return np.stack([np.sum(sizes * left, 1), wave.real, wave.imag], 1)


def distance(first, second):
    """Between the moments of two samples, in standard errors."""
    moments = [np.hstack([x, abs(x), x**2, np.tanh(x[:, 1:] * x[:, :-1])]) for x in (first, second)]
    error = np.sqrt(sum(values.var(0) / len(values) for values in moments))
    gaps = abs(moments[0].mean(0) - moments[1].mean(0))
    return np.max(gaps[gaps != 0] / error[gaps != 0])  # Regular waits leave the start at 0.


@pytest.mark.parametrize(("waits", "law"), WAITS)
@pytest.mark.parametrize(
    "observation",
    [js.Continuous(3), *(pytest.param(kind(3, 4), marks=SLOW) for kind in (js.Path, js.Folded))],
    ids=lambda observation: observation.kind,
)
@pytest.mark.ci
def test_each_observation_has_the_law_of_paths_built_by_hand(observation, waits, law):
    noise = js.OULevy(1.5, 0.0, 1.0, js.Renewal(0.8, waits))
    data = draw(js.PeriodicModel(js.Coefficients([0]), noise, observation).prepare().engine, KEYS)
    is_path = data.increments is not None
    found = data.increments.reshape(-1, 12) if is_path else 3 * data.coefficients[:, :3]

    def by_hand(law):
        jumps = jumps_by_hand(law, 0.8, 3)
        if observation.kind == "continuous":
            return integrals_by_hand(*jumps, 1.5, 3)
        increments = increments_by_hand(*jumps, 1.5, 3, 4)
        table = np.tile(js.Trigonometric().evaluate(midpoints(4), 3), (3, 1))
        return increments if is_path else increments @ table

    assert distance(np.asarray(found, float), by_hand(law)) < TOLERANCE
    assert distance(np.asarray(found, float), by_hand(stats.expon())) > TOLERANCE


@pytest.mark.parametrize("waits", [js.GammaWaits(), pytest.param(js.WeibullWaits(), marks=SLOW)])
@pytest.mark.slow
def test_exponential_waits_give_the_compound_poisson_noise(waits):
    renewal, poisson = (
        np.reshape(draw(js.OULevy(jumps=jumps).sampler(3, 4), keys), (-1, 12))
        for jumps, keys in [
            (js.Renewal(0.8, waits), KEYS[::2]),
            (js.CompoundPoisson(0.8), KEYS[1::2]),
        ]
    )
    assert distance(renewal, poisson) < TOLERANCE


def test_late_jumps_keep_their_count_and_phase_over_several_pieces():
    train = js.Renewal(1.0, js.LognormalWaits(0.01)).train(1.0, 5000)

    def add(total, piece):
        used = piece.size != 0
        gaps = (piece.phase[1:] - piece.phase[:-1]).astype(np.int32) * 2.0**-32
        return total[0] + used.sum(), total[1] + (used[1:] * gaps**2).sum()

    counts, squares = draw(lambda key: train.fold(key, add, (0, 0.0)), KEYS[:500])
    assert_mean(counts, 5000 - 0.5)  # The renewal theorem, for waits of almost no variance.
    assert_mean(squares / (counts - 3), 1e-4)


@pytest.mark.parametrize(("waits", "law"), WAITS[:4])
def test_the_moments_and_densities_are_scipys(waits, law):
    points = np.array([0.1, 1.0, 3.0])
    np.testing.assert_allclose(waits.moments(), law.stats())
    np.testing.assert_allclose(waits.log_density(points), law.logpdf(points), 1e-4)


def mean_count(shape, rate, periods=2):
    """The renewal function: a sum of gamma waits is gamma."""
    return stats.gamma.cdf(periods * rate * shape, shape * np.arange(1, 200)).sum()


def risk_of_the_mean(shape, rate):
    return mean_count(shape, rate) / rate / 4


def slopes_of_that_risk(shape, rate, step=1e-5):
    moves = step * np.eye(2)
    point = np.array([shape, rate])
    return [
        (risk_of_the_mean(*point + m) - risk_of_the_mean(*point - m)) / (2 * step) for m in moves
    ]


MODEL = js.PeriodicModel(
    js.Coefficients([0]), js.Levy(0.0, 1.0, js.Renewal(0.8, js.GammaWaits(2.0))), js.Continuous(2)
)
PATHS = ["noise.jumps.waits.shape", "noise.jumps.rate"]


@SLOW
@pytest.mark.parametrize("observation", [js.Continuous(2), js.Folded(2, 4), js.Path(2, 4)])
def test_the_gradients_of_a_study_are_those_of_the_renewal_function(observation):
    model = js.replace(MODEL, {"observation": observation})
    result = js.Study(
        model, {"mean": js.Projection(1)}, replications=200_000, gradients=PATHS
    ).run()
    assert_figures(result, "mean", "risk", risk_of_the_mean(2.0, 0.8))
    for path, slope in zip(PATHS, slopes_of_that_risk(2.0, 0.8), strict=True):
        assert_figures(result, "mean", f"d_risk[{path}]", slope)
        assert figures(result, "mean", f"d_risk[{path}]")[1] < abs(slope) / TOLERANCE


@SLOW
def test_autodiff_has_the_gradients_of_the_renewal_function():
    def risk(values, key):
        model = js.replace(MODEL, dict(zip(PATHS, values, strict=True)))
        return js.risk(model, js.Projection(1), key, replications=4000)

    gradient = jax.jit(jax.grad(risk))
    slopes = np.array([gradient(np.array([2.0, 0.8]), key) for key in KEYS[:30]])
    assert_mean(slopes, slopes_of_that_risk(2.0, 0.8))
    assert_mean_differs(slopes, 0.0)


def test_closed_forms_are_refused():
    with pytest.raises(js.InputError, match="no renewal jumps"):
        js.exact_risk(MODEL, js.Projection(1))


@SLOW
def test_a_negative_wait_is_refused():
    class Signed(js.Waits):
        def sample(self, key, shape):
            return 2 + jax.random.normal(key, shape)

    with pytest.raises(js.InputError, match="cannot be negative"):
        js.Levy(jumps=js.Renewal(waits=Signed())).sampler(2, 2)
