"""A user's own rule for a derivative, which may be false, or edited while the function stays."""

import equinox as eqx
import jax
import jax.numpy as jnp
import pytest
from jax.scipy import special

import jaxsemi as js
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.user.discontinuities import Dependence


def forward(slope):
    same = jax.custom_jvp(lambda x: 1.0 * x)
    same.defjvp(lambda values, changes: (same(values[0]), slope * changes[0]))
    return same


def backward(slope):
    same = jax.custom_vjp(jnp.positive)
    same.defvjp(lambda x: (x, None), lambda _, change: (slope * change,))
    return same


def wrapped(slope):
    same = jax.custom_jvp(jnp.positive)
    same.defjvps(lambda change, *_: slope * change)
    return same


def by_equinox(slope):
    same = eqx.filter_custom_jvp(lambda x: 1.0 * x)
    same.def_jvp(lambda values, changes: (same(values[0]), slope * changes[0]))
    return same


def with_gradient(slope):
    return jax.custom_gradient(lambda x: (1.0 * x, lambda change: slope * change))


@pytest.mark.parametrize("rule", [forward, backward, wrapped, by_equinox, with_gradient])
def test_a_trace_is_known_by_its_rules(rule):
    first, again, edited = (Closure.of(rule(x), jnp.ones(3)).digest() for x in (2.0, 2.0, 3.0))
    assert first == again != edited


def test_a_fit_follows_the_edit():
    def standard_error(same):
        return js.stats.z_estimator(lambda centre: jnp.array([1.0, 3.0]) - same(centre), 2.0).bse

    assert standard_error(forward(1.0)) == pytest.approx(2 * standard_error(forward(2.0)))


@pytest.mark.parametrize("rule", [forward, backward, wrapped, by_equinox, with_gradient])
@pytest.mark.ci
def test_a_false_rule_does_not_reach_a_risks_gradient(rule):
    def risk(shift):
        def estimator(x):
            return x + rule(3.0)(shift)

        return js.risk(lambda key: (0 * js.normal(key), 0.0), estimator, jax.random.key(0), 64)

    with jax.enable_x64(False):
        assert jax.grad(risk)(0.5) == pytest.approx(1.0, rel=1e-4)  # The risk is shift².


@pytest.mark.parametrize(
    "function", [jax.nn.relu, jax.nn.softplus, special.logit, special.log_ndtr]
)
def test_jaxs_own_rules_are_trusted(function):
    assert not Dependence(jax.make_jaxpr(lambda x: function(x))(0.5).jaxpr, [1]).steps
