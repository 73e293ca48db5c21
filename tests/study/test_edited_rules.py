"""A user's own rule for a derivative, edited while the function stays as it was."""

import jax
import jax.numpy as jnp
import pytest

import jaxsemi as js
from jaxsemi.core.tracing.closure import Closure


def forward(slope):
    same = jax.custom_jvp(lambda x: 1.0 * x)
    same.defjvp(lambda values, changes: (same(values[0]), slope * changes[0]))
    return same


def backward(slope):
    same = jax.custom_vjp(jnp.positive)
    same.defvjp(lambda x: (x, None), lambda _, change: (slope * change,))
    return same


@pytest.mark.parametrize("rule", [forward, backward])
def test_a_trace_is_known_by_its_rules(rule):
    first, again, edited = (Closure.of(rule(x), jnp.ones(3)).digest() for x in (2.0, 2.0, 3.0))
    assert first == again != edited


def test_a_fit_follows_the_edit():
    def standard_error(same):
        return js.stats.z_estimator(lambda centre: jnp.array([1.0, 3.0]) - same(centre), 2.0).bse

    assert standard_error(forward(1.0)) == pytest.approx(2 * standard_error(forward(2.0)))
