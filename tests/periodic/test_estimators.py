import equinox as eqx
import jax
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.periodic.data import PeriodicData
from tests.periodic import literal

N, BOUND = 60, 0.002  # So low a bound makes d pass 7, where the paper's shrinkage starts.
DESIGN = js.Continuous(N).design()
RNG = np.random.default_rng(0)
OBSERVED = RNG.normal(size=(200, N)) * (
    0.05 + 2.0 * np.arange(1, N + 1) ** -RNG.uniform(0.5, 3, (200, 1))
)
OBSERVED = OBSERVED.astype(np.float32).astype(float)
VARIANCE = RNG.uniform(0.1, 0.6, 200)


@eqx.filter_jit
def apply(prepared, observed, variance):
    def one(observed, variance):
        return prepared(PeriodicData(observed, 0 * observed, variance)).coefficients

    return jax.vmap(one)(observed, variance)


def estimates(estimator):
    found = np.asarray(apply(estimator.prepare(DESIGN), OBSERVED, VARIANCE))
    assert not found[:, N:].any()
    return np.pad(found, [(0, 0), (0, N)])[:, :N]


def paper(d):
    return literal.paper_constant(d, N, BOUND)


@pytest.mark.parametrize("d", [0, 1, 6, 7, 20])
@pytest.mark.parametrize("shrinkage", ["none", "paper", 0.3])
def test_projection(d, shrinkage):
    c = {"none": 0.0, "paper": paper(d)}.get(shrinkage, shrinkage)
    expected = literal.shrunk(OBSERVED, d, c) * (np.arange(N) < d)
    found = estimates(js.Projection(d, shrinkage=shrinkage, noise_bound=BOUND))
    np.testing.assert_allclose(found, expected, atol=2e-6)


@pytest.mark.parametrize(("smoothness", "radius"), [(1, 5.0), (1, 500.0), (2.5, 1.0), (100, 1.0)])
def test_pinsker(smoothness, radius):
    gamma, d = literal.pinsker(smoothness, radius, N, N, BOUND)
    found = estimates(js.Pinsker(smoothness, radius, shrinkage="paper", noise_bound=BOUND))
    np.testing.assert_allclose(found, gamma * literal.shrunk(OBSERVED, d, paper(d)), atol=2e-6)


@pytest.mark.parametrize(
    ("settings", "constant", "choose_shrunk"),
    [
        ({}, lambda d: 0.0, True),
        ({"shrinkage": "paper"}, paper, True),
        ({"shrinkage": 0.2}, lambda d: 0.2, True),
        ({"shrinkage": 0.2, "select_with": "plain"}, lambda d: 0.2, False),
    ],
)
@pytest.mark.parametrize("bound", [BOUND, 0.5])
def test_selection_minimises_the_papers_cost(settings, constant, choose_shrunk, bound):
    candidates = literal.grid(N, N, bound)
    expected = literal.selected(OBSERVED, VARIANCE, N, candidates, constant, choose_shrunk)
    found = estimates(js.Selection(noise_bound=bound, **settings))
    # A near tie may fall the other way in float32.
    assert np.sum(np.abs(found - expected).max(axis=1) > 1e-5) <= 1


def test_choosing_with_and_without_shrinkage_differ():
    own, plain = (
        estimates(js.Selection(shrinkage=0.2, select_with=w)) for w in ("shrunk", "plain")
    )
    assert np.sum(np.abs(own - plain).max(axis=1) > 1e-5) > 10


def test_a_known_variance_replaces_the_estimate():
    expected = literal.selected(OBSERVED, np.full(200, 30.0), N, literal.grid(N, N))
    np.testing.assert_allclose(estimates(js.Selection(noise_variance=30.0)), expected, atol=2e-6)


@pytest.mark.parametrize(
    ("n", "vectors", "distinct", "largest_d"),
    [(100, 2142, 64, 1), (200, 2856, 101, 2), (500, 3876, 148, 2), (1000, 4794, 210, 2)],
)
def test_the_grid_of_section_6(n, vectors, distinct, largest_d):
    design = js.Continuous(n).design()
    weights = js.Selection().candidates(design)
    assert len(js.Selection().grid(design)[0]) == vectors
    assert (len(weights.damping), weights.head.sum(axis=1).max()) == (distinct, largest_d)


@pytest.mark.parametrize(("n", "shrinks"), [(30096, False), (30097, True)])
def test_the_papers_shrinkage_first_acts_at_30097_periods(n, shrinks):
    prepared = js.Selection(shrinkage="paper").prepare(js.Continuous(n).design())
    assert (prepared.filters.constant is not None) == shrinks


@pytest.mark.parametrize(
    ("estimator", "observation", "message"),
    [
        (js.Selection(), js.Continuous(1), "at least 2 periods"),
        (js.Selection(), js.Folded(100, 11), "give the known σ as noise_variance"),
        (js.Projection(16), js.Folded(100, 16), "needs 16 coefficients, but .* gives 15"),
        (js.Projection(11), js.Continuous(10), "needs 11 coefficients, but .* gives 10"),
    ],
)
def test_an_estimator_that_needs_more_data_is_refused(estimator, observation, message):
    with pytest.raises(js.InputError, match=message):
        estimator.prepare(observation.design())
