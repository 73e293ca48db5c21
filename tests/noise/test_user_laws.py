"""A user's law or jump process is standardised, or refused."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from tests.checks import assert_figures, assert_mean, figures


def law_of(draw, **stated):
    methods = {name: lambda self, value=value: value for name, value in stated.items()}
    return type("Mine", (js.Law,), {"sample": lambda self, *given: draw(*given), **methods})()


def cauchy(key, shape):
    return jnp.tan(np.pi * js.uniform(key, shape))


class Stretched(js.Law):
    """Far from mean 0 and variance 1."""

    width: float = 3.0

    def sample(self, key, shape):
        return 1 + self.width * jax.random.exponential(key, shape)


class ShiftedT(js.StudentT):
    def sample(self, key, shape):
        return 5 + 2 * super().sample(key, shape)


class Ticks(js.Jumps):
    def drawn_rate(self):
        return 2.0

    def sizes(self, key, count):
        return 4 * js.uniform(key, (count,))


@pytest.mark.parametrize(
    ("law", "mean", "variance", "accuracy"),
    [
        (law_of(jax.random.logistic), 0, math.pi**2 / 3, 2e-5),
        (law_of(lambda key, shape: 1e3 + js.normal(key, shape)), 1e3, 1, 2e-5),
        (law_of(lambda key, shape: jax.random.randint(key, shape, 0, 2)), 1 / 2, 1 / 4, 2e-3),
        (ShiftedT(df=10), 5, 5, 2e-4),
        (
            law_of(lambda key, shape: jax.random.uniform(key, (2, *shape)).prod(0)),
            1 / 4,
            7 / 144,
            1e-4,
        ),
    ],
)
def test_moments_are_measured_better_than_plain_draws_could(law, mean, variance, accuracy):
    assert abs(law.mean() - mean) < accuracy * variance**0.5
    assert law.variance() == pytest.approx(variance, rel=3 * accuracy)
    assert math.isnan(law.fisher_information())
    assert not law.caveats(0.01 / accuracy**2)
    assert "define its mean" in law.caveats(10**16)[0]


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (law_of(cauchy), "no finite variance"),
        (law_of(cauchy, mean=0.0, variance=1.0), "no finite variance"),
        (law_of(lambda key, shape: js.uniform(key, shape) ** -0.5), "no finite variance"),
        (law_of(jax.random.logistic, mean=0.0, variance=1.0), "its draws have .* 3.2"),
        (law_of(jax.random.logistic, mean=0.01), "states mean 0.01"),
        (law_of(lambda key, shape: jnp.log(js.normal(key, shape))), "must be finite"),
    ],
)
def test_a_law_that_cannot_be_standardised_is_refused(law, message):
    with pytest.raises(js.InputError, match=message):
        law.standardised(jax.random.key(0), (3,))


def test_a_heavy_tail_is_accepted_with_its_moments_stated():
    law = law_of(js.StudentT(2.2).sample, mean=0.0, variance=11.0)
    assert law.standardised(jax.random.key(0), (3,)).shape == (3,)


@pytest.mark.parametrize("jumps", [js.CompoundPoisson(size=Stretched()), Ticks()])
@pytest.mark.ci
def test_jumps_have_the_risk_of_any_with_variance_one(jumps):
    model = js.PeriodicModel(js.Coefficients([1.0]), js.Levy(0.0, 1.0, jumps))
    result = js.Study(model, {"e": js.Projection(3)}, replications=2000, controls=False).run()
    assert_figures(result, "e", "risk", 3 / 100)


def test_innovations_have_mean_zero_and_variance_one():
    process = js.Autoregression("c + a*x1", {"c": 0.0, "a": 0.0}, innovations=Stretched())
    model = js.AutoregressionModel(process, js.Stretch(500))
    result = js.Study(model, {"e": js.LeastSquares()}, replications=500).run()
    assert_figures(result, "e", "bias[c]", 0)
    assert_figures(result, "e", "scaled_mse[c]", 1)
    assert figures(result, "e", "bound[c]")[0] == pytest.approx(1, rel=0.01)


def test_the_moments_move_with_the_parameters():
    """The width changes nothing in the standardised draws, nor therefore in their derivative."""

    def draws(width):
        return Stretched(width).standardised(jax.random.key(0), (5000,))

    values, slopes = jax.jvp(draws, (3.0,), (1.0,))
    assert_mean(np.array([values, values**2]).T, [0, 1])
    assert np.abs(slopes).max() < 1e-3
