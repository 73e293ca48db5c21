"""A user's code is run as it is now, compiled once, and never left hanging."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.study.device.executor import _compile
from jaxsemi.study.run.program import trace_digests
from tests.checks import slow

SETTINGS = {"shift": 0.0}
TABLE = np.zeros(3)


def still(key):
    return 0 * js.normal(key), 0.0


def step(total, _):
    return total + SETTINGS["shift"], None


@jax.jit
def helper(x):
    return x + SETTINGS["shift"]


def in_python(x):
    return jax.pure_callback(lambda x: x + SETTINGS["shift"], x, x, vmap_method="expand_dims")


ESTIMATORS = {
    "global": lambda x: x + SETTINGS["shift"],
    "array": lambda x: (x + TABLE).mean(),
    "scan": lambda x: jax.lax.scan(step, x, length=1)[0],
    "jit": lambda x: helper(x),
}


def test_every_entry_sees_a_change_in_what_the_code_reads(monkeypatch):
    def tunable(x, c=0.0):
        return helper(x) + c

    study = js.Study(still, ESTIMATORS | {"tunable": tunable}, replications=4)
    for shift in (1.0, 3.0):
        monkeypatch.setitem(SETTINGS, "shift", shift)
        TABLE[:] = shift
        assert study.run().replications["bias"].unique().tolist() == [shift]
        assert {float(value) for value in study.replay(0).estimates.values()} == {shift}
        assert js.risk(still, ESTIMATORS["scan"], jax.random.key(0), 4) == shift**2
        (tuned,) = js.tune(study, ["estimators.tunable.c"]).values.values()
        assert tuned == pytest.approx(-shift, abs=1e-3)


def test_code_that_computes_the_same_is_not_compiled_again():
    def run(table):
        return js.Study(still, {"new": lambda x: (x + table).sum()}, replications=4).run()

    run(np.ones(5))
    compiled = _compile.cache_info().misses
    assert run(np.full(5, 2.0)).replications["bias"].tolist() == [10] * 4
    assert _compile.cache_info().misses == compiled


def test_an_arms_digest_is_of_what_it_computes_alone(monkeypatch):
    def digests(**estimators):
        return {
            name: x
            for (_, name), x in trace_digests(js.Study(still, estimators).plan(), {}).items()
        }

    before = digests(**ESTIMATORS, python=in_python)
    assert before.pop("python") is None
    assert digests(**dict(reversed(ESTIMATORS.items()))) == before
    monkeypatch.setitem(SETTINGS, "shift", 1e-12)
    TABLE[0] += 1e-12
    assert not set(digests(**ESTIMATORS).values()) & set(before.values())


def test_the_compiler_is_kept_from_what_it_gets_wrong(real_compiler):
    names = "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh exp expm1 log log1p cbrt"
    rotation = np.linalg.qr(np.arange(9.0).reshape(3, 3) ** 2)[0]
    table = np.random.default_rng(0).normal(size=(20_000, 3))

    def lengths(u):
        return jax.vmap(lambda row: jnp.sum((rotation @ row) ** 2))(u * table).max()

    def uniform(key):
        return js.uniform(key), 0.0

    estimators = {name: getattr(jnp, name) for name in names.split()} | {"u": lambda u: u}
    found = js.Study(uniform, estimators, replications=256).run().samples
    for name in names.split():
        expected = getattr(np, name)(found[0, "u"]["bias"])
        np.testing.assert_allclose(found[0, name]["bias"], expected, rtol=1e-12)
    longest = js.Study(uniform, {"f": lengths}, replications=1).run().samples[0, "f"]["bias"]
    assert longest == pytest.approx(found[0, "u"]["bias"][0] ** 2 * (table**2).sum(1).max())


LINEAR_ALGEBRA = """
def model(key):
    return js.normal(key, (2, 30, 30)), 0.0
def estimator(x):
    solved = sum(jnp.linalg.solve(a @ a.T + jnp.eye(30), a[0])[0] for a in x)
    factors = jnp.linalg.qr(x)[1].sum() + jnp.linalg.eigvalsh(x[0])[0] + jnp.fft.fft2(x).real.max()
    return solved + factors + jnp.linalg.lstsq(x[0, :, :6], x[1, 0])[0][0]
found = js.Study(model, {"e": estimator}, replications=512).run().rows[0].value
"""
RISKS = """
key = jax.random.key(0)
risk = lambda key: js.risk(model, estimator, key, 512)
for value in risk(key), jax.jit(risk)(key):
    assert abs(value / found - 1) < 1e-5
periodic = js.PeriodicModel(observation=js.Continuous(1000))
assert len({float(js.risk(periodic, js.Projection(9), key, 512)) for _ in range(100)}) == 1
"""


@pytest.mark.parametrize("more", ["", slow(RISKS)], ids=["a study", "risks too"])
@pytest.mark.ci
def test_batches_of_linear_algebra_and_fourier_transforms_do_not_hang(more):
    """On every core at once they could wait for each other, so this is a process of its own."""
    program = "import jax, jax.numpy as jnp, jaxsemi as js" + LINEAR_ALGEBRA + more
    on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", program], env=on_cpu, timeout=200, check=True)


def test_a_callback_keeps_float64():
    def on_host(x):
        shape = jax.ShapeDtypeStruct((), x.dtype)
        return jax.pure_callback(lambda x: np.mean(x, -1), shape, x, vmap_method="expand_dims")

    estimators = {"host": on_host, "device": jnp.mean}
    result = js.Study(lambda key: (1e9 + js.normal(key, (500,)), 1e9), estimators).run()
    np.testing.assert_allclose(*(result.samples[0, name]["bias"] for name in estimators), atol=1e-5)
