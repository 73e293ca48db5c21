"""Digests that say whether two traces compute the same, in any process."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Var, jaxprs_in_params

import jaxsemi
from jaxsemi.core.tracing.internals import pruned

INCOMPARABLE = "?"
"""Starts the digest of a trace that calls plain Python, and so does not show what it computes."""
_digests = WeakKeyDictionary[Any, str]()
_MATHEMATICS = "numpy", "nn", "scipy", "random", "ops", "lax/other", "lax/linalg"
"""The parts of JAX that have only rules of their own. Other parts may wrap a user's."""
_FIXED_CODE = (
    jaxsemi.__path__[0] + os.sep,
    *(str(Path(jax.__path__[0], "_src", part)) for part in _MATHEMATICS),
)
_aval_text = lru_cache(maxsize=1024)(str)


def digest_of(tokens: Iterable[Any]) -> str:
    """Of some texts and arrays."""
    digest, mark = hashlib.sha256(), ""
    for token in tokens:
        if isinstance(token, str):
            mark = INCOMPARABLE if token.startswith(INCOMPARABLE) else mark
            digest.update(f"{token}\0".encode())
        else:
            array = _on_host(token)
            digest.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return mark + digest.hexdigest()[:32]


def _on_host(array: Any) -> np.ndarray:
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        with jax.core.eval_context():  # Inside a trace, even a fixed key's words would be traced.
            array = jax.random.key_data(array)
    return np.asarray(array)


def has_same_steps(first: Jaxpr, second: Jaxpr) -> bool:
    """Apart from work that leads to no result."""
    return len({jaxpr_digest(pruned(each, each.outvars)) for each in (first, second)}) == 1


def jaxpr_digest(closed: Any, order: int = 0) -> str:
    """The order counts the rules of derivatives that this jaxpr lies within."""
    known = {} if order else _digests
    if closed not in known:
        jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        known[closed] = digest_of([*constants, *_tokens(jaxpr, order)])
    return known[closed]


def _tokens(jaxpr: Jaxpr, order: int) -> Iterator[Any]:
    """The steps, with variables numbered, and without the names and places of functions."""
    numbers: dict[Any, int] = {}

    def atoms(variables: Iterable[Any]) -> Iterator[Any]:
        for atom in variables:
            yield _aval_text(atom.aval)
            is_literal = isinstance(atom, Literal)
            yield atom.val if is_literal else str(numbers.setdefault(atom, len(numbers)))

    yield from atoms([*jaxpr.constvars, *jaxpr.invars])
    for equation in jaxpr.eqns:
        yield f"{equation.primitive.name} {equation.ctx}"
        yield from atoms([*equation.invars, *equation.outvars])
        # Beside a body, which says what is computed, a function is only a rule to transform it.
        has_body = any(True for _ in jaxprs_in_params(equation.params))
        for name, value in sorted(equation.params.items()):
            if has_body and any(True for _ in jaxprs_in_params({name: value})):
                bodies = filter(None, value) if isinstance(value, tuple) else [value]
                yield from (jaxpr_digest(body, order) for body in bodies)
            elif callable(getattr(value, "call_wrapped", value)) and not isinstance(value, type):
                yield "" if has_body else f"{INCOMPARABLE}{id(value)}"
            elif not (has_body and name == "name"):
                yield value if isinstance(value, np.ndarray) else f"{name}={value}"
        if order < 2 and has_body and has_users_rule(equation):
            yield _rule_digest(jaxpr, equation, order + 1)
    yield from atoms(jaxpr.outvars)


def library_function(equation: JaxprEqn) -> str:
    """The name of the function of JAX or jaxsemi that a step calls. A user's may have it too."""
    bodies = (getattr(body, "debug_info", None) for body in jaxprs_in_params(equation.params))
    is_fixed = all(body and str(body.func_filename).startswith(_FIXED_CODE) for body in bodies)
    return equation.params.get("name", "") if is_fixed else ""


def has_users_rule(equation: JaxprEqn) -> bool:
    """Whether a user may have written its derivative, which can change while the value stays."""
    if not equation.primitive.name.startswith(("custom_jvp", "custom_vjp")):
        return False
    sources = (getattr(value, "debug_info", None) for value in equation.params.values())
    return not all(str(each.func_filename).startswith(_FIXED_CODE) for each in sources if each)


def _rule_digest(jaxpr: Jaxpr, equation: Any, order: int) -> str:
    """Of the steps that pull a gradient back through this one."""
    inputs, fixed = [Var(atom.aval) for atom in equation.invars], equation.params["num_consts"]
    step = equation.replace(invars=inputs)
    alone = jaxpr.replace(constvars=[], invars=inputs, eqns=[step], outvars=step.outvars)

    def pulled_back(*arrays: Any) -> Any:
        def reals(rest: Any) -> Any:
            outputs = jax.core.eval_jaxpr(alone, [], *arrays[:fixed], *rest)
            return list(filter(eqx.is_inexact_array, outputs))

        outputs, pull = eqx.filter_vjp(reals, arrays[fixed:])
        return pull(outputs)

    try:
        return jaxpr_digest(jax.make_jaxpr(pulled_back)(*(x.aval for x in inputs)), order)
    except Exception:  # A rule may be faulty or unfit for this, and yet never be needed.
        return f"{INCOMPARABLE}{id(equation)}"
