import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from tests.checks import slow

KEY = jax.random.key(0)
simulate = jax.jit(js.Autoregression.simulate, static_argnums=2)


def test_follows_its_recursion_from_formulas_or_functions():
    def mean(x, theta):
        return theta["a"] * x[0] + theta["b"] * jnp.sin(x[1])

    values = {"a": 0.5, "b": -0.3}
    formulas = js.Autoregression("a*x1 + b*sin(x2)", values | {"c": 0.3}, "sqrt(1 + c*x1**2)")
    functions = js.Autoregression(mean, values, lambda x: jnp.sqrt(1 + 0.3 * x[0] ** 2), order=2)
    series = np.asarray(simulate(formulas, KEY, 20_000))
    np.testing.assert_allclose(simulate(functions, KEY, 100), series[:102], atol=1e-5)

    x2, x1, response = series[:-2], series[1:-1], series[2:]
    innovations = (response - 0.5 * x1 + 0.3 * np.sin(x2)) / np.sqrt(1 + 0.3 * x1**2)
    assert formulas.form.mean.names == ("a", "b")
    assert abs(innovations.var() - 1) < 4.5 * np.sqrt(2 / 20_000)
    for lagged in (x1, np.sin(x2)):
        assert abs(np.corrcoef(innovations, lagged)[0, 1]) < 4.5 / np.sqrt(20_000)


@pytest.mark.ci
def test_starts_in_its_stationary_law_near_a_unit_root():
    process = js.Autoregression("c + a*x1", {"c": 1.0, "a": 0.998})
    keys = jax.random.split(KEY, 500)
    first = np.asarray(jax.jit(jax.vmap(lambda key: process.simulate(key, 1)[0]))(keys))
    standard = (first - 500) * np.sqrt(1 - 0.998**2)
    assert abs(standard.mean()) < 4.5 / np.sqrt(500)
    assert abs(standard.var() - 1) < 4.5 * np.sqrt(2 / 500)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"a": 1.02}}, "explosive"),
        slow({"parameters": {"a": 1.0}}, "unit root"),
        ({"mean": "a*x1 + 0.7*x2"}, "explosive"),
        ({"mean": "a*x1**2"}, "explosive"),
        ({"mean": "a*log(x1)"}, "not finite"),
        ({"scale": "sqrt(1 + 9*x1**2)"}, "explosive"),
        ({"scale": "1 + x1"}, "negative"),
        ({"scale": "abs(x1)"}, "does not move"),
        ({"mean": "a*x1 + b"}, "'b' is neither a lag"),
        ({"mean": "0.5*x1"}, "no parameter"),
        ({"parameters": {"a": 0.5, "b": 1}}, "neither the mean nor the scale uses 'b'"),
        ({"mean": "a*x2", "order": 1}, "the order is 1"),
        ({"mean": lambda x, theta: x[0]}, "'order' is required"),
        ({"mean": lambda x, theta: x, "order": 2}, "one number"),
        ({"mean": lambda x, theta: theta["b"], "order": 1}, "failed"),
    ],
)
def test_a_bad_process_is_refused(arguments, message):
    with pytest.raises(js.InputError, match=message):
        js.Autoregression(**{"mean": "a*x1", "parameters": {"a": 0.5}} | arguments)


@pytest.mark.parametrize(
    ("mean", "scale", "jumps"),
    [
        ("where(x1 < 1, a*x1, 0)", "1", True),
        ("a*x1", "1 + (x2 > 0)", True),
        ("0.5*maximum(x1 - a, 0)", "1", True),
        ("tanh(a*x1)", "1", False),
        ("where(x1 < 0, a*x1, -0.2*x1)", "1 + sqrt(abs(x1))", False),
        ("a*x1*exp(-x1**2) + sin(3*x2)", "1 + 0.5*tanh(5*x1)", False),
    ],
)
def test_a_derivative_across_a_jump_is_refused(mean, scale, jumps):
    process = js.Autoregression(mean, {"a": 0.5}, scale)
    derivative = jax.grad(lambda process: process.simulate(KEY, 10).sum())
    if jumps:
        with pytest.raises(js.InputError, match="would be biased"):
            jax.eval_shape(derivative, process)
    else:
        assert jax.eval_shape(derivative, process).parameters["a"].shape == ()
