"""Gradients through a user's code, by every entry, against exact answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import jaxsemi as js
from jaxsemi.results.slopes import slope
from jaxsemi.study.derivatives.family import Family
from jaxsemi.study.derivatives.rule import Rule
from jaxsemi.study.device.executor import Executor
from jaxsemi.study.tuning.surface import Surface
from tests.checks import TOLERANCE, assert_figures, figures, slow

KEY, COUNT = jax.random.key(0), 100_000
EDGES = np.array([-0.5, 0.2, 1.0])
STEPS = {
    "comparison": lambda x: 1.0 * (x > 0),
    "floor": jnp.floor,
    "sign": jnp.sign,
    "cast": lambda x: x.astype(int) * 1.0,
    "digitize": lambda x: jnp.digitize(x, EDGES) * 1.0,
    "histogram": lambda x: jnp.histogram(x[None], EDGES)[0][0],
    "argmax": lambda x: jnp.argmax(jnp.stack([x, -x])) * 1.0,
    "equality": lambda x: 1.0 * (jnp.maximum(x, 0) == x),
    "angle": lambda x: jnp.arctan2(x, -1.0),
    "loop": lambda x: jax.lax.scan(lambda y, _: (y + (y > 0), None), x, length=2)[0],
    "straight through": lambda x: x + jax.lax.stop_gradient(jnp.tanh(x) - x),
    "stopped in a tree": lambda x: x + jax.tree.map(jax.lax.stop_gradient, x),
    "our waits": lambda x: js.Levy(jumps=js.Renewal(x**2)).increments(KEY, 1, 1)[0].sum(),
    "our count": lambda x: js.OULevy(jumps=js.CompoundPoisson(x**2)).increments(KEY, 1, 1)[0].sum(),
}
HIDDEN_STEPS = {"ratio": lambda x: x / jnp.abs(x), "reciprocal": lambda x: jnp.arctan(1 / x)}
KINKS = {
    "abs": jnp.abs,
    "clip": lambda x: jnp.clip(x, -1, 1),
    "relu": jax.nn.relu,
    "sine": jnp.sin,
    "median": lambda x: jnp.median(jnp.stack([x, -x / 2, jnp.ones(())])),
    "our median": lambda x: js.median(jnp.stack([x, -x / 2, jnp.ones(())])),
    "softmax": lambda x: jax.nn.softmax(jnp.stack([x, 2 * x]))[0],
    "damped": lambda x: x / (1 + x**2),
}
SHAPES = STEPS | HIDDEN_STEPS | KINKS


class Shifted(js.Model):
    """The loss is the estimate itself, from one normal value."""

    centre: float = 0.3
    spread: float = js.parameter(1.0, "(0, inf)")

    def simulate(self, key):
        return self.centre + self.spread * js.normal(key)

    def measure(self, estimate):
        return {"loss": estimate}


def rule_for(function):
    study = js.Study(Shifted(), {"f": function})
    executor = Executor.of(study.plan(), jax.devices())
    with jax.enable_x64():
        return Rule.of(Family.along(study.cells[0], ["f"], ["centre"], {}), executor)


@pytest.mark.parametrize("name", SHAPES)
def test_autodiff_is_trusted_only_through_continuous_steps(name):
    rule = rule_for(SHAPES[name])
    assert rule.stepped == (name in STEPS,)
    assert rule.suspect[0] or name not in HIDDEN_STEPS


@pytest.mark.parametrize("jumps", [js.CompoundPoisson(), js.Renewal()])
def test_a_bundled_models_score_serves_a_users_estimator(jumps):
    model = js.PeriodicModel(noise=js.OULevy(jumps=jumps))
    study = js.Study(model, {"f": lambda data: data.coefficients[:5]})
    with jax.enable_x64():
        family = Family.along(study.cells[0], ["f"], ["noise.jumps.rate"], {})
        rule = Rule.of(family, Executor.of(study.plan(), jax.devices()))
    assert rule.scored[0] and not rule.stepped[0]


@pytest.mark.parametrize("seed", [slow(0), 1, slow(2), slow(3)])
@pytest.mark.ci
def test_every_entry_agrees_with_the_exact_slopes_of_a_random_model(seed):
    rng = np.random.default_rng(seed)
    pools = [[KINKS], [KINKS, HIDDEN_STEPS], [KINKS, STEPS], [STEPS, HIDDEN_STEPS]][seed]
    names = [rng.choice(list(pool)) for pool in pools * 2]
    heights, places = rng.uniform(0.5, 2, len(names)), rng.uniform(-1, 1, len(names))
    scale = 10 ** rng.uniform(-2, 2)
    offset = scale * rng.choice([0, 100])
    model = Shifted(offset + scale * rng.uniform(-1, 1), scale * rng.uniform(0.5, 1.5))

    def estimator(x):
        terms = zip(names, heights, places, strict=True)
        return sum(a * SHAPES[name]((x - offset) / scale - b) for name, a, b in terms)

    z = np.linspace(-8, 8, 200_000)
    with jax.enable_x64():
        values = np.asarray(jax.jit(jax.vmap(estimator))(model.centre + model.spread * z))
    exact = np.trapezoid(values * norm.pdf(z) * np.array([z, z**2 - 1]), z) / model.spread

    paths = ["centre", "spread"]
    study = js.Study(model, {"f": estimator}, replications=COUNT, gradients=paths)
    result = study.run()
    in_study, errors = np.hstack([figures(result, "f", f"d_risk[{path}]") for path in paths])
    differentiated = jax.grad(lambda model: js.risk(model, estimator, KEY, COUNT))
    by_grad = jax.tree.leaves((jax.jit(differentiated) if seed % 2 else differentiated)(model))
    in_tuning = Surface(study.plan(), "f", paths, None).risk(0, np.array(jax.tree.leaves(model)))
    assert np.all(errors < 0.1 / scale * heights.sum())
    for found in (in_study, by_grad, in_tuning.gradient):
        assert np.all(abs(found - exact) < TOLERANCE * errors), names
    np.testing.assert_allclose(in_tuning.gradient, in_study, rtol=1e-6)
    assert ("step_error[centre]" in result.samples[0, "f"]) == (seed > 0)


def test_a_difference_finds_its_scale_and_stays_in_range():
    def exceeds(key, level=0.0, centre=0.0, spread=1.0, share=1.0):
        value, label = centre + spread * js.normal(key), js.uniform(jax.random.fold_in(key, 0))
        return 1.0 * ((value > level) & (label < share)), 0.0

    cases = np.array(
        [[1e8 + 1, 1e8, 1, 1], [0, 500, 1e3, 0.999], [1e-6, 0, 1e-6, 0.5], [1, 1, 1, 0]]
    )
    grid = {"level, centre, spread, share": cases.tolist()}
    result = js.Study(exceeds, {"x": jnp.sum}, grid, COUNT, gradients=["level", "share"]).run()
    level, centre, spread, share = cases.T
    exact = {
        "level": -share * norm.pdf(level, centre, spread),
        "share": norm.sf(level, centre, spread),
    }
    for path, slopes in exact.items():
        assert_figures(result, "x", f"d_risk[{path}]", slopes, slack=1e-9)
        assert np.all(figures(result, "x", f"d_risk[{path}]")[1] <= 0.1 * abs(slopes) + 1e-12)


def test_the_error_of_a_difference_includes_its_steps():
    columns = {"failed": np.zeros(4, bool), "loss": np.ones(4), "d_weight[a]": np.zeros(4)}
    columns |= {"d_risk[a]": np.array([4.0, 0, 0, 0]), "step_error[a]": np.array([3.0, 0, 0, 0])}
    assert slope(columns, "loss", "[a]") == pytest.approx((1, np.hypot(1, 0.75)))


@pytest.mark.ci
def test_failures_that_move_with_the_parameter_are_allowed_for():
    """The risk is the mean of a normal value, given that it is positive."""
    ratio = norm.pdf(0.3) / norm.cdf(0.3)
    study = js.Study(Shifted(), {"f": lambda x: jnp.sqrt(x) ** 2}, {}, COUNT, gradients=["centre"])
    result = study.run()
    assert_figures(result, "f", "d_risk[centre]", 1 - ratio * (0.3 + ratio))
    assert figures(result, "f", "d_risk[centre]")[1] < 0.03


@pytest.mark.slow
def test_a_slope_that_autodiff_makes_nan_is_a_difference():
    """The loss is the positive part of a normal value, by way of a root of 0."""

    def estimator(x):
        return jnp.sqrt(jnp.maximum(x, 0) ** 2) + js.normal(KEY)  # A global key is a constant.

    result = js.Study(Shifted(), {"f": estimator}, {}, COUNT, gradients=["centre"]).run()
    assert_figures(result, "f", "d_risk[centre]", norm.cdf(0.3))
    found = jax.grad(lambda centre: js.risk(Shifted(centre), estimator, KEY, COUNT))(0.3)
    assert abs(found - norm.cdf(0.3)) < TOLERANCE * figures(result, "f", "d_risk[centre]")[1]


def test_a_folder_of_gradients_refuses_another_loss(tmp_path, monkeypatch):
    class Doubled(Shifted):
        def measure(self, estimate):
            return {"loss": estimate, "twice": 2 * estimate}

    study = js.Study(Doubled(), {"f": jnp.sum}, {}, 8, gradients=["centre"])
    study.run(out=tmp_path)
    assert study.run(out=tmp_path).run["computed"] == 0
    monkeypatch.setattr(Doubled, "loss", "twice")
    with pytest.raises(js.InputError, match=r"differ in 'd_risk\[centre\]'"):
        study.run(out=tmp_path)


def test_a_risk_that_jumps_has_no_gradient():
    def counted(key, level=1.0):
        return 1.0 * (jnp.floor(3 * js.uniform(key)) > level), 0.0

    study = js.Study(counted, {"x": jnp.sum}, gradients=["level"])
    with pytest.raises(js.InputError, match="seems to jump"):
        study.run()
    assert abs(figures(study.set({"level": 1.4}).run(), "x", "d_risk[level]")[0]) < 1e-12


@pytest.mark.parametrize("second", [jax.hessian, lambda f: jax.grad(jax.grad(f))])
def test_a_second_derivative_is_refused(second):
    with pytest.raises(js.InputError, match="no second derivative"):
        second(lambda centre: js.risk(Shifted(centre), jnp.abs, KEY))(0.3)


@pytest.mark.slow
def test_a_threshold_far_from_zero_is_tuned():
    def two_classes(key):
        label = 1.0 * (js.uniform(jax.random.fold_in(key, 0)) < 0.1)
        return (100 + 3 * label + js.normal(key), label), 0.0

    def rule(data, threshold=101.0):
        return (data[0] > threshold) - data[1]

    study = js.Study(two_classes, {"rule": rule}, replications=50_000)
    (found,) = js.tune(study, ["estimators.rule.threshold"]).values.values()
    assert found == pytest.approx(101.5 + np.log(9) / 3, abs=0.25)
