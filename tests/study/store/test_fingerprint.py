"""A fingerprint changes with what code does, and with nothing else."""

import sys
from types import ModuleType

import pytest

from jaxsemi.study.store.fingerprint import fingerprint

HELPERS = "WEIGHT = 1.0\ndef weigh(x): return WEIGHT * x\ndef unused(): return 1"
SOURCE = """
import functools, threading, jax, jax.numpy as jnp, numpy as np, pandas as pd, jaxsemi as js
import helpers_of_mine as helpers

TABLE = np.arange(5000.0)
FRAME = pd.DataFrame({"x": [1.5, 2.5], "name": ["a", "b"]})
NAMES, LOCK, KEY = {"a", "b"}, threading.Lock(), jax.random.key(7)

@jax.jit
def jitted(x): return x + 2
@functools.cache
def cached(): return 3
@jax.custom_jvp
def custom(x): return x
custom.defjvp(lambda primals, tangents: (primals[0], 4 * tangents[0]))
mapped = jax.vmap(lambda x: x + 5)
partial = functools.partial(lambda a, x: a * x, 6)
def recursive(n): return 8 if n == 0 else recursive(n - 1)

class Plain:
    def __init__(self): self.value = 9
PLAIN = Plain()

class Base(js.Estimator):
    @property
    def shift(self): return 10
    @staticmethod
    def static(): return 11

class Mine(Base):
    corner: float = 1.25
    def __call__(self, data, power=12):
        uses = TABLE, FRAME, NAMES, LOCK, KEY, jitted, cached, custom, mapped, partial, recursive
        return [helpers.weigh(jnp.sin(x) + 13) for x in data], PLAIN
"""


def fingerprint_of(source, helpers=HELPERS):
    with pytest.MonkeyPatch.context() as patch:
        for name, text in {"helpers_of_mine": helpers, "module_of_mine": source}.items():
            module = ModuleType(name)
            patch.setitem(sys.modules, name, module)
            exec(text, vars(module))
        return fingerprint(module.Mine())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("np.arange(5000.0)", "np.where(np.arange(5000) == 2500, 0, np.arange(5000.0))"),
        ("2.5]", "2.6]"),
        ('{"a", "b"}', '{"a", "c"}'),
        ("key(7)", "key(0)"),
        ("x + 2", "x - 2"),
        ("return 3", "return 0"),
        ("4 * tangents", "0 * tangents"),
        ("x + 5", "x + 0"),
        ("x, 6)", "x, 0)"),
        ("a * x", "a / x"),
        ("return 8", "return 0"),
        ("value = 9", "value = 0"),
        ("return 10", "return 0"),
        ("return 11", "return 0"),
        ("1.25", "1.26"),
        ("power=12", "power=0"),
        ("+ 13", "+ 0"),
        ("jnp.sin", "jnp.cos"),
        ("jax.numpy as jnp", "numpy as jnp"),
    ],
)
def test_any_change_that_an_estimator_reaches_is_seen(old, new):
    assert SOURCE.count(old) == 1
    assert fingerprint_of(SOURCE.replace(old, new)) != fingerprint_of(SOURCE)


def test_a_change_in_another_of_the_users_modules_is_seen_if_it_is_reached():
    assert fingerprint_of(SOURCE, HELPERS.replace("1.0", "2.0")) != fingerprint_of(SOURCE)
    assert fingerprint_of(SOURCE, HELPERS.replace("return 1", "return 2")) == fingerprint_of(SOURCE)


def test_a_module_imported_inside_a_function_counts(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = SOURCE.replace("        uses =", "        import imported_late\n        uses =")
    found = []
    for text in ("VALUE = 1", "VALUE = 2"):
        (tmp_path / "imported_late.py").write_text(text)
        found.append(fingerprint_of(source))
    assert found[0] != found[1]


def test_comments_and_new_definitions_are_no_change():
    longer = f"# A comment.\n\n{SOURCE}\nclass Other(Base): pass\nREPLICATIONS = 10"
    assert fingerprint_of(longer) == fingerprint_of(SOURCE)


def test_using_the_code_is_no_change():
    space = {"__name__": "in_a_notebook"}
    exec(SOURCE.replace("import helpers_of_mine as helpers", ""), space)
    before = fingerprint(space["Mine"]())
    space["jitted"](1.0), space["cached"](), space["custom"](1.0), space["FRAME"]["x"].sum()
    assert fingerprint(space["Mine"]()) == before
