"""`js.risk` under JAX's transformations, and `d_risk`, against closed forms and differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from tests.checks import TOLERANCE, assert_figures, figures, slow

KEY = jax.random.key(0)
WHITE = js.PeriodicModel(noise=js.White())


class Contaminated(js.Model):
    """A normal variable whose scale is `spread` with probability `share`, and else 1."""

    share: float = js.parameter(0.2, "[0, 1]")
    spread: float = js.parameter(3.0, "(0, inf)")

    def simulate(self, key):
        return jnp.where(self.label(key), self.spread, 1.0) * js.normal(jax.random.fold_in(key, 1))

    def label(self, key):
        return js.uniform(key) < self.share

    def measure(self, estimate):
        return {"loss": estimate**2}


class Scored(Contaminated):
    def log_prob(self, key):
        return jnp.log(jnp.where(self.label(key), self.share, 1 - self.share))


def identity(data):
    return data


@pytest.mark.ci
def test_every_transformation_gives_the_same_slopes():
    def risk(spread):
        return js.risk(Contaminated(1.0, spread), identity, KEY, 999)

    value, spreads = float(risk(1.0)), jnp.array([1.0, 2.0])
    study = js.Study(Contaminated(1.0, 1.0), {"own": identity}, replications=999)
    assert value == pytest.approx(figures(study.run(), "own", "loss")[0][0], rel=1e-5)
    assert jax.grad(risk)(2.0) == pytest.approx(4 * value, rel=1e-5)
    for slopes in (
        jax.jit(jax.vmap(jax.jacfwd(risk))),
        jax.jit(jax.grad(lambda both: jax.vmap(risk)(both).sum())),
    ):
        np.testing.assert_allclose(slopes(spreads), 2 * value * spreads, rtol=1e-5)


@pytest.mark.parametrize("model", [slow(Contaminated()), Scored()], ids=["difference", "score"])
def test_a_label_is_not_silently_skipped(model):
    """The risk is 1 + share·(spread² − 1)."""
    study = js.Study(model, {"own": identity}, {}, 400_000, gradients=["share", "spread"])
    result = study.run()
    assert_figures(result, "own", "d_risk[share]", 8)
    assert_figures(result, "own", "d_risk[spread]", 1.2)
    slopes = jax.jit(jax.grad(lambda model: js.risk(model, identity, KEY, 400_000)))(model)
    error = figures(result, "own", "d_risk[share]")[1][0]
    assert abs(slopes.share - 8) < TOLERANCE * error < 1
    assert slopes.spread == pytest.approx(figures(result, "own", "d_risk[spread]")[0][0], rel=1e-4)


@pytest.mark.slow
def test_a_threshold_that_a_lambda_captures():
    def risk(level):
        model = Contaminated(0.0)
        return js.risk(model, lambda x: jnp.where(jnp.abs(x) > level, x, 0.0), KEY, 200_000)

    # The slope is −2φ(t)t², and its difference here has a standard error of 0.0035.
    assert jax.jit(jax.grad(risk))(1.0) == pytest.approx(-0.484, abs=TOLERANCE * 0.0035)


def test_failures_stay_out_of_the_gradient():
    def risk(spread):
        return js.risk(Contaminated(1.0, spread), jnp.sqrt, KEY, 500)

    with pytest.warns(RuntimeWarning, match="of 500 replications failed"):
        value, slope = jax.block_until_ready(jax.jit(jax.value_and_grad(risk))(2.0))
        jax.effects_barrier()
    assert slope == pytest.approx(float(value) / 2, rel=1e-5)


@pytest.mark.ci
def test_a_projections_slopes_are_the_closed_form_at_reversion_and_diffusion_zero():
    """At reversion 0 the variance is d(ϱ₁² + ϱ₂²)/n, and reversion takes n times the mean's."""
    model = js.PeriodicModel(noise=js.OULevy(0, 0, 0.5))
    exact = {"reversion": -0.25, "diffusion": 0, "jump_scale": 0.05, "jumps.rate": 0}
    estimators = {"five": js.Projection(5), "none": js.Projection(0, shrinkage=0.1)}
    result = js.Study(
        model, estimators, {}, 4000, gradients=[f"noise.{n}" for n in exact], controls=False
    ).run()
    for name, slope in exact.items():
        assert_figures(result, "five", f"d_risk[noise.{name}]", slope)
        assert_figures(result, "none", f"d_risk[noise.{name}]", 0)


@pytest.mark.ci
def test_the_rate_has_its_score():
    """Without it the slope would be −variance/rate, or −0.0125, where the truth is 0."""
    model = js.PeriodicModel(noise=js.OULevy(0, 0, 0.5), observation=js.Continuous(20))
    both = jax.jit(
        jax.value_and_grad(lambda model, key: js.risk(model, js.Projection(1), key, controls=False))
    )
    slopes = [both(model, key)[1].noise.jumps.rate for key in jax.random.split(KEY, 60)]
    found = js.Statistic.mean_of(np.array(slopes))
    assert abs(found.value) < TOLERANCE * found.mcse < 0.0125 / 2

    silent = jax.tree.map(lambda leaf: 0 * leaf, model)
    assert np.all(np.isfinite(jax.tree.leaves(both(silent, KEY))))
    for rate, message in [(0.0, "no jumps to scale"), (50.0, "outgrown")]:
        wrong = jax.tree.map(lambda leaf, rate=rate: np.float64(rate if leaf == 1 else leaf), model)
        with pytest.raises(Exception, match=message):
            jax.block_until_ready(both(wrong, KEY))


def test_a_value_that_is_known_under_grad_sizes_the_arrays_and_is_checked():
    def sized_for(rate):
        return js.CompoundPoisson(rate).sized_for + 0 * rate

    assert jax.value_and_grad(sized_for)(60.0)[0] == 64
    with pytest.raises(js.InputError, match="outside"):
        jax.grad(sized_for)(-1.0)


@pytest.mark.ci
def test_slopes_pass_through_selection():
    model, estimator = (
        js.replace(WHITE, {"noise.diffusion": 0.7}),
        js.Selection(penalty=1.0, noise_bound=0.3),
    )

    def risk(model, estimator):
        return js.risk(model, estimator, KEY, 100_000)

    def difference(path, value):
        either = ({path: value * factor} for factor in (0.9, 1.1))
        cells = (js.Study(model, {"s": estimator}).cells[0].replace(own) for own in either)
        below, above = (float(risk(cell.model, cell.estimators["s"])) for cell in cells)
        return pytest.approx((above - below) / (0.2 * value), rel=0.1)

    of_model, of_estimator = jax.jit(jax.grad(risk, (0, 1)))(model, estimator)
    assert of_model.noise.diffusion == difference("noise.diffusion", 0.7)
    assert of_estimator.penalty == difference("estimators.s.penalty", 1.0)
    assert of_estimator.noise_bound == difference("estimators.s.noise_bound", 0.3)


@pytest.mark.parametrize(
    ("signal", "slope"),
    [
        (lambda b: js.Expression("where(t < b, 2, t)", {"b": b}), 4 - 0.3**2),
        (lambda b: js.Expression("t*(mod(t - b, 1) < 0.8)", {"b": b}), 0.1**2 - 0.3**2),
        (lambda b: js.Expression("abs(t - b)", {"b": b}), 0.3**2 - 0.7**2),
        (lambda b: js.SignalFunction(lambda t: jnp.floor(t / b)), -(1 + 2 * 3 + 3 * 5)),
    ],
)
def test_the_energy_of_a_signal_whose_edge_moves(signal, slope):
    found = jax.jit(jax.grad(lambda b: jnp.mean(signal(b).on_midpoints(4096) ** 2)))(0.3)
    assert found == pytest.approx(slope, rel=0.003)


@pytest.mark.slow
def test_shrunk_weights_need_a_dimension():
    def risk(weights, **settings):
        return js.risk(WHITE, js.Weighted(weights, shrinkage=0.1, **settings), KEY)

    weights, step = np.array([0.9, 0.5, 0.8]), np.array([0.01, 0, 0])
    difference = (risk(weights + step, dimension=2) - risk(weights - step, dimension=2)) / 0.02
    slopes = jax.jit(jax.grad(lambda weights: risk(weights, dimension=2)))(weights)
    assert slopes[0] == pytest.approx(float(difference), rel=1e-3)
    with pytest.raises(js.InputError, match="give the estimator a dimension"):
        jax.jit(jax.grad(risk))(weights)


@pytest.mark.parametrize("name", ["radii", "shrinkage", "temperature"])
def test_what_cannot_be_differentiated_says_so(name):
    with pytest.raises(js.InputError, match="cannot be differentiated"):
        js.Study(WHITE, {"s": js.Selection()}, gradients=[f"estimators.s.{name}"])
