"""A newcomer's mistakes get an error that says what to write, and sound code gets none."""

import random
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.random import fold_in, normal, split

import jaxsemi as js
from jaxsemi.core.estimate import entries
from jaxsemi.study.device.trial import Trial
from tests.checks import assert_figures, figures

GENERATOR = np.random.default_rng(0)


def check(draw, **estimators):
    """Every check that comes before compiling."""
    study = js.Study(lambda key: (draw(key), 0.0), estimators or {"sum": jnp.sum})
    Trial.prepare(study.cells[0], {})


def scanned(step, carry, rows=None):
    return jax.lax.scan(step, carry, rows, length=5)[1]


def advanced(key, _):
    key, used = split(key)
    return key, normal(used)


REUSED = {
    "ours": lambda key: js.normal(key, 3) + js.uniform(key, 3),
    "jax's": lambda key: normal(key) + jax.random.exponential(key),
    "one half": lambda key: normal(split(key)[0]) + normal(split(key, 3)[0]),
    "unpacked": lambda key: (lambda a, b: normal(b) + jax.random.t(a, 3.0) + normal(b))(
        *split(key)
    ),
    "folded alike": lambda key: normal(fold_in(key, 1)) + normal(fold_in(key, 1)),
    "split and folded": lambda key: normal(fold_in(key, 1)) + normal(split(key)[1]),
    "in a scan": lambda key: scanned(lambda c, _: (c, normal(key)), 0),
    "never advanced": lambda key: scanned(lambda k, _: (k, js.normal(split(k)[1])), key),
    "in a while": lambda key: jax.lax.while_loop(
        lambda x: x < 1, lambda x: x + js.uniform(key), 0.0
    ),
    "under vmap": lambda key: jax.vmap(lambda k: js.normal(k) + js.normal(k))(split(key, 4)),
    "by one range": lambda key: sum(
        jax.vmap(lambda i: normal(fold_in(key, i)))(jnp.arange(4)) for _ in "xy"
    ),
    "a law": lambda key: js.Gamma().sample(key, (2,)) - js.Gamma().sample(key, (2,)) ** 2,
    "a helper": lambda key: jax.jit(lambda k: normal(k))(key) * normal(key),
}
SOUND = {
    "cloned": lambda key: js.normal(key) + js.normal(jax.random.clone(key)),
    "folded": lambda key: sum(js.normal(fold_in(key, i)) for i in range(3)) + js.normal(key),
    "by the counter": lambda key: scanned(lambda i, _: (i + 1, normal(fold_in(key, i))), 0),
    "by two ranges": lambda key: sum(
        jax.vmap(lambda i: normal(fold_in(key, i)))(2 * jnp.arange(1, 5) + j) for j in (-1, -2)
    ),
    "advanced": lambda key: scanned(advanced, key),
    "a row each": lambda key: scanned(lambda c, k: (c, normal(k)), 0, split(key, 5)),
    "mapped": lambda key: jax.vmap(lambda k: sum(map(js.normal, split(k))))(split(key, 9000)),
    "either": lambda key: jax.lax.switch(len(key.shape), [normal, jax.random.uniform], key),
    "poisson": lambda key: jax.random.poisson(key, 3.0),
    "binomial": lambda key: jax.random.binomial(key, 9, 0.3),
    "shuffled": lambda key: jax.random.permutation(key, 3000)[0],
    "a fixed design": lambda key: (
        normal(key) * normal(jax.random.key(1)) * normal(jax.random.key(1))
    ),
    "a seeded design": lambda key: normal(key) * np.random.default_rng(1).normal(size=3),
}


@pytest.mark.parametrize("name", REUSED)
def test_a_key_that_is_used_twice_is_refused_at_its_line(name):
    with pytest.raises(js.InputError, match=r"(?s)line \d+.*jax\.random\.split.*clone.*\n.*key"):
        check(REUSED[name])


@pytest.mark.parametrize("name", SOUND)
def test_sound_uses_of_keys_are_let_through(name):
    check(SOUND[name])


def test_estimators_may_share_a_key_with_each_other_but_not_with_the_model():
    def resampled(data):
        return data[0] + normal(data[1])

    check(lambda key: (normal(fold_in(key, 0)), key), a=resampled, b=lambda data: normal(data[1]))
    with pytest.raises(js.InputError, match="second draw"):
        check(lambda key: (normal(key), key), a=resampled)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.normal(size=3),  # noqa: NPY002
        lambda: np.random.binomial(1, 1e-9),  # noqa: NPY002
        lambda: np.random.default_rng().normal(),
        GENERATOR.normal,
        lambda: GENERATOR.binomial(1, 1e-9),
        random.random,
        lambda: random.random() < 1e-9,
        jax.jit(lambda: GENERATOR.normal(size=3)),
    ],
)
def test_a_draw_that_is_not_from_the_key_is_refused(draw):
    with pytest.raises(js.InputError, match="same draws; draw from the key"):
        check(lambda key: normal(key) + draw())
    with pytest.raises(js.InputError, match="same draws; draw from the key"):
        check(normal, jittered=lambda x: jnp.sum(x + draw()))


def test_another_threads_draws_are_not_the_models():
    def draw(key):
        with ThreadPoolExecutor() as elsewhere:
            elsewhere.submit(random.random)
        return 3.25 * normal(key)

    check(draw)


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_outside_its_array_is_refused(index):
    check(lambda key: normal(key, (2, 3)), ends=lambda x: x[1, 2] - x[-2, -3])
    for estimator in (lambda x: x[0, index], jax.jit(lambda x: x[:, index].sum())):
        with pytest.raises(js.InputError, match=rf"line \d+.*index {index} is outside .* size 3"):
            check(lambda key: normal(key, (2, 3)), beyond=estimator)


@pytest.mark.parametrize(("keys", "advice"), [(split, "vmap"), (lambda key: 3, "random key")])
def test_a_draw_takes_one_key(keys, advice):
    with pytest.raises(js.InputError, match=advice):
        check(lambda key: js.normal(keys(key)))


def standard(key):
    return js.normal(key), 0.0


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda x: js.Estimate(x, interval=(x + 1, x - 1)), r"reversed.*\(lower, upper\)"),
        (lambda x: js.Estimate(x, x + 2), "negative.*absolute value"),
    ],
)
def test_an_impossible_interval_is_refused(estimator, message):
    with pytest.raises(js.InputError, match=f"estimators.mine: .*{message}"):
        js.Study(standard, {"mine": estimator}).run()


def test_a_missing_standard_error_fails_only_the_intervals_measures():
    estimators = {"half": lambda x: js.Estimate(x, jnp.where(x > 0, jnp.nan, 1.0))}
    result = js.Study(standard, estimators, replications=4000).run()
    expected = {
        "bias": 0,
        "failures": 0,
        "coverage": 0.95,
        "model_se": 1,
        "missing_intervals": 2000,
    }
    for measure, value in expected.items():
        assert_figures(result, "half", measure, value)
    counts = {row.measure: row.replications for row in result.rows}
    missing = figures(result, "half", "missing_intervals")[0][0]
    assert counts["bias"] == 4000 and counts["coverage"] == counts["model_se"] == 4000 - missing


def test_a_measure_cannot_hide_that_the_estimate_is_nan():
    class Size(js.Model):
        loss = "reject"

        def simulate(self, key):
            return js.uniform(key, (2,))

        def measure(self, p):
            return {"reject": p < 0.5}

    result = js.Study(Size(), {"p": lambda u: jnp.where(u[0] < 0.5, u[1], jnp.nan)}).run()
    assert_figures(result, "p", "reject", 0.5)
    assert_figures(result, "p", "failures", 500)


def test_a_value_out_of_range_is_refused_under_jit():
    def contaminated(key, share=js.parameter(0.1, "[0, 1]")):  # noqa: B008
        return 1.0 * (js.uniform(key) < share), 0.0

    model = js.Study(contaminated, {"x": jnp.sum}).model
    risk = jax.jit(lambda p: js.risk(js.replace(model, {"share": p}), jnp.sum, jax.random.key(0)))
    assert risk(1.0) == 1
    with pytest.raises(Exception, match=r"share is outside \[0, 1\]"):
        jax.block_until_ready(risk(1.5))


def test_a_model_that_returns_two_arrays_and_no_truth():
    def slope(data):
        x, y = data
        return x @ y / (x @ x)

    study = js.Study(lambda key: tuple(js.normal(key, (2, 5))), {"slope": slope})
    with pytest.raises(js.InputError, match=r"a model returns \(data, truth\)"):
        Trial.prepare(study.cells[0], {})


def test_one_p_value_for_several_estimates():
    study = js.Study(
        lambda key: (js.normal(key, 2), None), {"both": lambda x: js.Estimate(x, p_value=0.5)}
    )
    with pytest.raises(js.InputError, match="for a joint test"):
        Trial.prepare(study.cells[0], {})


@pytest.mark.parametrize(
    "estimator",
    [
        lambda x: jnp.fft.fft(x)[1],
        lambda x: {"sum": 1j * x.sum()},
        lambda x: js.Estimate(x.sum(), (0j + x.var()) ** 0.5),
    ],
)
def test_a_complex_estimate_is_refused(estimator):
    model = lambda key: (js.normal(key, 3), None)  # noqa: E731
    with pytest.raises(js.InputError, match="is complex, and must be real"):
        Trial.prepare(js.Study(model, {"it": estimator}).cells[0], {})
    with pytest.raises(js.InputError, match="is complex, and must be real"):
        entries(np.fft.fft([1, 2, 4])[1], 0.0)


def test_a_complex_signal_or_measure_is_refused():
    with pytest.raises(js.InputError, match="the signal is complex"):
        js.SignalFunction(lambda t: jnp.exp(1j * t))
    study = js.Study(js.PeriodicModel(), {"waves": lambda data: jnp.fft.fft(data.coefficients)})
    with pytest.raises(js.InputError, match="the estimate is complex"):
        Trial.prepare(study.cells[0], {})

    class Phase(js.Model):
        def simulate(self, key):
            return js.normal(key)

        def measure(self, estimate):
            return {"loss": estimate**2}

    with pytest.raises(js.InputError, match="the measure 'loss' is complex"):
        Trial.prepare(js.Study(Phase(), {"it": lambda x: jnp.exp(1j * x)}).cells[0], {})
