"""The distributions against SciPy's."""

import jax
import numpy as np
import pytest
from scipy import stats as scipy

from jaxsemi import InputError, stats
from tests.checks import assert_mean, slow

KEY = jax.random.key(0)
CONTINUOUS = {
    "norm": [()],
    "cauchy": [()],
    "laplace": [()],
    "logistic": [()],
    "uniform": [()],
    "expon": [()],
    "weibull_min": [(0.5,), (1.0,), (3.0,)],
    "lognorm": [(0.3,), (2.0,)],
    "t": [(0.5,), (1.0,), (7.5,), (1e5,)],
    "gamma": [(0.2,), (1.0,), (4.5,), (1e4,)],
    "chi2": [(1.0,), (2.0,), (30.0,)],
    "f": [(1.0, 1.0), (2.0, 17.5), (300.0, 4000.0)],
    "beta": [(0.5, 0.7), (1.0, 1.0), (2.0, 500.0)],
}
DISCRETE = {
    "bernoulli": [(0.3,), (0.9,)],
    "binom": [(1, 0.5), (20, 0.3), (50, 0.95), (600, 0.4), (100_000, 0.7)],
    "nbinom": [(2, 0.5), (0.3, 0.01), (40.5, 0.9)],
    "poisson": [(0.1,), (4.0,), (450.0,), (3000.5,), (1e8,)],
    "randint": [(-3, 4), (0, 100_000)],
}
QUICK = "norm", "expon"
LEVELS = np.array([0, 1e-9, 0.013, 0.27, 0.51, 0.93, 1 - 1e-5, 1, 1.5])


@pytest.mark.parametrize("name", [n if n in QUICK else slow(n) for n in CONTINUOUS | DISCRETE])
def test_each_law_against_scipy(name, run):
    shapes = np.array((CONTINUOUS | DISCRETE)[name], float).T[..., None]
    extra, density = ((), "logpmf") if name in DISCRETE else ((0.0, 2.0), "logpdf")
    truth = getattr(scipy, name)(*shapes, *extra)
    x = np.atleast_2d(truth.ppf(LEVELS[1:-2]))
    x = np.hstack([x, np.broadcast_to([-1.0, 0.0, 2.5], (len(x), 3))])

    def ours(shapes, x, levels):
        law = getattr(stats, name)(*shapes, *extra)
        found = {method: getattr(law, method)(x) for method in ("cdf", "sf", density)}
        found |= {method: getattr(law, method)(levels) for method in ("ppf", "isf")}
        return found, law.rvs(KEY, size=(len(x), 3000))

    found, draws = run(ours, shapes, x, LEVELS)
    for method, values in found.items():
        expected = getattr(truth, method)(LEVELS if method in ("ppf", "isf") else x)
        tolerance = 1e-6 if name == "poisson" or method == "isf" else 1e-8  # SciPy's own.
        np.testing.assert_allclose(values, expected, tolerance, 1e-12, err_msg=method)
    middle = x[:, 1:5]
    chances = truth.cdf(middle)
    shares = np.mean(draws[:, None] <= middle[..., None], axis=-1)
    assert np.all(abs(shares - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / 3000))


@pytest.mark.slow
def test_draws_move_with_their_shape(run):
    def slopes(a):
        def draws(a):
            gamma = stats.gamma.rvs(KEY, a, size=20_000)
            return gamma**2, stats.t.rvs(KEY, 10 * a, size=20_000) ** 2

        return jax.jvp(draws, (a,), (1.0,))[1]

    assert_mean(np.transpose(run(slopes, 1.5)), [2 * 1.5 + 1, -20 / 13**2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.norm.rvs(KEY, 100), "size=100"),
        (lambda: stats.t.rvs(KEY, 3, (10,)), "size="),
        (lambda: stats.t(3).rvs(KEY, 10), "size=10"),
        (lambda: stats.t.rvs(3, size=10), "random key first"),
        (lambda: stats.t.sf(1.0), "takes df, loc, scale"),
        (lambda: stats.t.sf(1.0, 3, df=4), "each of them once"),
        (lambda: stats.t.sf(1.0, dof=4), "did you mean 'df'"),
        (lambda: stats.gamma.rvs(KEY, -1.0, size=3), "a must be positive"),
        (lambda: stats.binom.rvs(KEY, 0.3, 10, size=3), "n must be a whole number"),
        (lambda: stats.poisson.rvs(KEY, np.ones(4), size=3), "do not fit the size"),
        (lambda: stats.randint.rvs(KEY, 3, 3), "high must be above low"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call()
