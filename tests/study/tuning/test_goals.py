"""Tuning any measure, under constraints, cell by cell, and learning a pytree."""

import re

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

import jaxsemi as js
from jaxsemi.study.tuning.limits import limits_in
from jaxsemi.study.tuning.notes import on_the_limits
from jaxsemi.study.tuning.reports.display import tuning_text


def sample(key, effect=0.0, sd=1.0):
    return effect + sd * js.normal(key), effect


def interval(x, c=5.0):
    return js.Estimate(x, interval=(x - c, x + c))


def test_the_gradient_of_a_rate_is_its_slope():
    study = js.Study(sample, {"z": interval}, replications=50_000, measure="rejection_rate")
    changes = {"effect": 1.5, "estimators.z.c": 2.0, "gradients": ["effect"]}
    (row,) = (row for row in study.set(changes).run().rows if row.measure == "d_risk[effect]")
    assert row.mcse < 0.02
    assert abs(row.value - (stats.norm.pdf(0.5) - stats.norm.pdf(3.5))) < 4.5 * row.mcse


def test_the_shortest_interval_that_covers_in_each_cell(tmp_path):
    study = js.Study(sample, {"z": interval}, {"sd": [1.0, 3.0]})
    goal = {"measure": "interval_width", "constraints": ["coverage >= 0.95"]}
    tuned = js.tune(study, ["estimators.z.c"], per_cell=True, **goal)
    error = (0.95 * 0.05 / 64_000) ** 0.5 / (2 * stats.norm.pdf(1.96))
    np.testing.assert_allclose(tuned.table["estimators.z.c"] / [1, 3], 1.96, atol=5 * error)
    assert [cell.get("estimators.z.c") for cell in tuned.study.cells] == tuned.values[
        "estimators.z.c"
    ]
    (fresh,) = tuned.cells[0].constraints.values()
    assert abs(fresh.value - 0.95) < 4.5 * fresh.mcse
    assert (js.save_tuning(tuned, tmp_path) / "tuning.png").exists()

    narrow = js.tune(study, ["estimators.z.c"], bounds={"estimators.z.c": [0, 4]}, **goal)
    assert any("where sd = 3.0 does not hold" in note for note in narrow.notes)


def test_a_rate_near_1_gets_no_slack():
    cells = js.Study(sample, {"z": interval}).plan().cells
    (limit,) = limits_in("coverage >= 0.9999", cells)
    assert list(on_the_limits([(limit, js.Statistic(0.999, 7e-5))], cells))
    assert not list(on_the_limits([(limit, js.Statistic(0.99985, 3e-5))], cells))


@pytest.mark.parametrize("where", ["on = true", "on == True", "on = True and sort = b", "sort = c"])
def test_a_constraint_finds_its_cell_by_a_name_before_a_value(where):
    def model(key, on=True, sort="b"):
        return sample(key)

    grid = {"on": [False, True], "sort": {"a": "b", "b": "c"}}
    cells = js.Study(model, {"z": interval}, grid).plan().cells
    assert limits_in(f"coverage >= 0.9 where {where}", cells)[-1].cell == 3


@pytest.mark.ci
def test_a_tests_rejections_are_made_large_without_being_named():
    study = js.Study(sample, {"z": lambda x, c=1.0: js.Test(jnp.exp(-c * x**2))})
    assert js.tune(study, ["estimators.z.c"], steps=2).values["estimators.z.c"] > 1


@pytest.mark.slow
def test_the_held_out_grid_is_scored_on_the_tuned_measure():
    study = js.Study(sample, {"z": interval}, {"sd": [3.0]})
    goal = {"measure": "coverage", "steps": 2, "held_out": {"sd": [1.0, 50.0]}}
    tuned = js.tune(study, ["estimators.z.c"], **goal)
    assert [row.cell for row in tuned.held_out.rows if row.measure == "worst_risk"] == [1]
    assert re.search(r"worst coverage.*\n.*\nz +50 ", tuning_text(tuned))


@pytest.mark.slow
def test_each_cell_is_tuned_in_a_study_with_a_null_and_a_worst_case():
    grid, over = {"effect": [0.0, 2.0]}, {"null": {"effect": 0.0}, "worst_over": ["effect"]}
    study = js.Study(sample, {"e": lambda x, c=1.0: c * x}, grid, **over)
    rows = js.tune(study, ["estimators.e.c"], per_cell=True).study.run().rows
    assert [row.cell for row in rows if row.measure == "worst_risk"] == [1]


@pytest.mark.slow
@pytest.mark.parametrize("null", ["0", "none", "'none'"])
def test_the_most_power_at_a_size(null):
    grid = {"effect": {"none": 0.0, "large": 3.0}}
    study = js.Study(sample, {"z": interval}, grid, 4000, null={"effect": 0.0})
    limit = f"rejection_rate <= 0.05 where effect = {null}"
    tuned = js.tune(study, ["estimators.z.c"], measure="rejection_rate", constraints=[limit])
    assert tuned.values["estimators.z.c"] == pytest.approx(1.96, rel=0.01)
    assert abs(tuned.after.value - stats.norm.sf(1.96 - 3)) < 4.5 * tuned.after.mcse


@pytest.mark.parametrize("start", [(1.0, 1.0), (3.0, 1.0), (5.0, 0.5)])
@pytest.mark.slow
def test_a_constraint_is_met_though_the_slopes_of_the_search_are_noisy(start):
    def model(key):
        return js.normal(key, (20,)), 0.0

    def lopsided(x, a=start[0], b=start[1]):
        error = x.std(ddof=1) / 20**0.5
        return js.Estimate(x.mean(), interval=(x.mean() - a * error, x.mean() + b * error))

    goal = {"measure": "interval_width", "constraints": ["coverage >= 0.95"]}
    for seed in range(12):
        study = js.Study(model, {"t": lopsided}, seed=seed)
        a, b = js.tune(study, ["estimators.t.a", "estimators.t.b"], **goal).values.values()
        assert abs(stats.t.cdf(a, 19) - stats.t.cdf(-b, 19) - 0.95) < 0.004


@pytest.mark.slow
@pytest.mark.parametrize("width", [3.2, 3.92, 4.5])
def test_a_constraint_without_noise_is_met_and_draws_no_note(width):
    study, limit = js.Study(sample, {"z": interval}), f"interval_width <= {width}"
    tuned = js.tune(study, ["estimators.z.c"], measure="coverage", constraints=[limit])
    assert tuned.values["estimators.z.c"] == pytest.approx(width / 2, rel=2e-4)
    assert not tuned.notes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"constraints": ["coverage = 0.95"]}, 'as "coverage >= 0.95"'),
        ({"constraints": ["coverage >= 0.9 where sd = 2"]}, "no such cell"),
        ({"prior": [1, 2, 3]}, "each of the 2 cells"),
        ({"per_cell": ["n"]}, "unknown grid path"),
        ({"held_out": {"sdd": [2.0]}, "measure": "unseen"}, "held_out.*sdd"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(js.InputError, match=message):
        js.tune(
            js.Study(sample, {"z": interval}, {"sd": [1.0, 3.0]}), ["estimators.z.c"], **settings
        )


class Net(js.Estimator):
    mlp: eqx.nn.MLP

    def __call__(self, x):
        return self.mlp(x)


def network(activation=jax.nn.relu):
    return Net(eqx.nn.MLP("scalar", "scalar", 16, 2, activation, key=jax.random.key(0)))


def worst_risk(mlp, bound):
    """By quadrature."""
    theta, noise = np.linspace(-bound, bound, 41)[:, None], np.linspace(-7, 7, 281)
    errors = jax.vmap(jax.vmap(mlp))(theta + noise) - theta
    return np.average(errors**2, axis=1, weights=stats.norm.pdf(noise)).max()


@pytest.mark.ci
def test_a_network_learns_the_minimax_estimator_and_is_reloaded(tmp_path):
    study = js.Study(sample, {"net": network()}, {"effect": np.linspace(-2, 2, 9)})
    tuned = js.tune(study, ["estimators.net.mlp"], objective="worst", batch=200)
    assert 0.6448 < worst_risk(tuned.values["estimators.net.mlp"], 2) < 1.03 * 0.6448
    (weights,) = js.save_tuning(tuned, tmp_path).glob("*.npz")
    assert weights.name in (tmp_path / "tuned.toml").read_text()
    again = study.set({"estimators.net.mlp": weights})
    assert eqx.tree_equal(again.estimators["net"].mlp, tuned.values["estimators.net.mlp"])
    with pytest.raises(js.InputError, match="another structure"):
        js.replace(Net(eqx.nn.MLP(1, 1, 3, 1, key=jax.random.key(0))), {"mlp": weights})


@pytest.mark.slow
def test_a_network_learns_against_an_adversary():
    study = js.Study(sample, {"net": network(jax.nn.leaky_relu)}, replications=20_000)
    tuned = js.tune(study, ["estimators.net.mlp"], adversary=["effect"], bounds={"effect": [-1, 1]})
    assert worst_risk(tuned.values["estimators.net.mlp"], 1) < 1.02 * 0.4496
    assert abs(tuned.least_favourable["effect"]) == 1


def linear(x, table={"slope": jnp.ones((1, 1)), "level": jnp.zeros(1)}):  # noqa: B006, B008
    return table["slope"][0, 0] * x + table["level"][0]


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.MultiSteps(optax.adam(optax.cosine_decay_schedule(0.05, 300)), 4),
        pytest.param(optax.lbfgs(), marks=pytest.mark.slow),
    ],
)
def test_any_optimiser_learns_the_bayes_linear_rule(optimizer):
    """With θ = 0 or 2 at odds of 3 to 1, its slope is ¾ / (¾ + 1)."""
    study = js.Study(sample, {"line": linear}, {"effect": [0.0, 2.0]})
    settings = {"prior": [3, 1], "steps": 1200 if isinstance(optimizer, optax.MultiSteps) else 20}
    tuned = js.tune(study, ["estimators.line.table"], optimizer=optimizer, **settings)
    assert tuned.values["estimators.line.table"]["slope"].item() == pytest.approx(3 / 7, abs=0.05)


@pytest.mark.slow
def test_weights_that_act_through_a_jump_are_refused():
    study = js.Study(sample, {"sign": lambda x, w=jnp.ones(2): jnp.sign(w[0] * x + w[1])})  # noqa: B008
    with pytest.raises(js.InputError, match="the measure jumps"):
        js.tune(study.set({"effect": 1.0}), ["estimators.sign.w"])


@pytest.mark.parametrize("constraints", [[], ["interval_width <= 5"]])
@pytest.mark.ci
def test_a_search_on_a_rate_leaves_a_plateau(constraints):
    def shifted(x, knob=js.parameter(8.0, "[0, 10]")):  # noqa: B008
        bias = jnp.minimum(abs(knob - 2.5), 1.5 + 0.01 * abs(knob - 8))
        return interval(x + bias, c=2.0)

    study = js.Study(sample, {"z": shifted}, measure="coverage")
    tuned = js.tune(study, ["estimators.z.knob"], constraints=constraints)
    assert abs(tuned.values["estimators.z.knob"] - 2.5) < 0.6
    assert tuned.gain.value > 0.15


def test_near_misses_of_a_name_are_explained():
    study = js.Study(sample, {"z": interval})
    with pytest.raises(js.InputError, match=re.escape("did you mean 'estimators.z.c'")):
        js.tune(study, ["c"])
    with pytest.raises(js.InputError, match="power is its 'rejection_rate'") as refusal:
        js.tune(study, ["estimators.z.c"], measure="power")
    assert refusal.type is js.InputError
