"""Changing a traced program before it is compiled, so that a user's code runs as they meant it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Var

from jaxsemi.core.kernels.threefry import HASHING
from jaxsemi.core.rewriting.callbacks import call_in_words, has_wide_numbers
from jaxsemi.core.rewriting.sharing import without_repeats
from jaxsemi.core.rewriting.substitutes import KEPT_WHOLE, SIGN_FREE, substitute
from jaxsemi.core.tracing.digests import library_function
from jaxsemi.core.tracing.internals import LAPACK, step_that_calls

_WIDER = {np.dtype(np.float32): np.dtype(np.float64), np.dtype(np.complex64): np.dtype(complex)}
_FIXED_TYPES = ("bitcast_convert_type", "pure_callback", "io_callback", "ffi_call")
"""Operations whose meaning depends on the width of what they are given."""


def rewritten(
    function: Callable[..., list[Any]], on_cpu: bool, is_users: bool, is_short: bool = False
) -> Callable[..., list[Any]]:
    """A function of arrays that gives a list of arrays, with three changes.

    In float64, nothing stays in float32, as an array that was made beforehand would. On a CPU,
    LAPACK gets one matrix at a time: up to JAX 0.11.0 it shares a batch among the very threads
    that it runs on, and can wait for them for ever. And on a CPU, if the function has any code
    that `is_users`, its slow steps get `substitutes`; for a run that `is_short`, those that are
    quick to compile.
    """

    def run(*arrays: Any) -> list[Any]:
        unbatches = on_cpu and jax.__version_info__ < (0, 11, 1)
        rewriter = _Rewriter(jax.enable_x64.value, unbatches, on_cpu and is_users, is_short)
        closed = rewriter.parameter(jax.make_jaxpr(function)(*arrays))
        return jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *map(rewriter.value, arrays))

    return run


class _Rewriter:
    """Each method gives back the very object that it was given, if that needs no change."""

    def __init__(self, widens: bool, unbatches: bool, substitutes: bool, is_short: bool) -> None:
        self._wider, self._unbatches = _WIDER if widens else {}, unbatches
        self._substitutes, self._is_short = substitutes, is_short
        self._done: dict[tuple[Any, str], Any] = {}

    def value(self, array: Any) -> Any:
        return array.astype(self._wider[array.dtype]) if array.dtype in self._wider else array

    def parameter(self, value: Any, caller: str = "") -> Any:
        if isinstance(value, Jaxpr | ClosedJaxpr):
            if (value, caller) not in self._done:
                self._done[value, caller] = self._jaxpr(value, caller)
            return self._done[value, caller]
        if isinstance(value, tuple) and any(isinstance(x, Jaxpr | ClosedJaxpr) for x in value):
            items = [self.parameter(item, caller) for item in value]
            return value if _same(items, value) else getattr(value, "_make", tuple)(items)
        return self._wider.get(value, value) if isinstance(value, np.dtype) else value

    def _jaxpr(self, given: Any, caller: str) -> Any:
        jaxpr = original = getattr(given, "jaxpr", given)
        if self._substitutes:
            jaxpr = without_repeats(jaxpr, (HASHING, *KEPT_WHOLE), self._is_short)
        atom = partial(self._atom, {})
        parts = {
            name: [atom(variable) for variable in getattr(jaxpr, name)]
            for name in ("constvars", "invars", "outvars")
        }
        read = {id(x) for x in (*jaxpr.outvars, *(x for step in jaxpr.eqns for x in step.invars))}
        parts["eqns"] = [self._equation(step, atom, read, caller) for step in jaxpr.eqns]
        if jaxpr is original and all(
            _same(new, getattr(original, name)) for name, new in parts.items()
        ):
            return given
        if not isinstance(given, ClosedJaxpr):
            return jaxpr.replace(**parts)
        with jax.ensure_compile_time_eval():
            return ClosedJaxpr(jaxpr.replace(**parts), list(map(self.value, given.consts)))

    def _atom(self, variables: dict[Any, Any], atom: Any) -> Any:
        wider = self._wider.get(getattr(atom.aval, "dtype", None))  # type: ignore[arg-type]
        if wider is None:
            return atom
        aval = atom.aval.update(dtype=wider)
        if not isinstance(atom, Literal):
            return variables.setdefault(atom, Var(aval))
        # A tolerance, as in `pinv`, is a multiple of the rounding unit.
        is_unit = np.ndim(atom.val) == 0 and atom.val == np.finfo(np.float32).eps
        return Literal(np.asarray(np.finfo(float).eps if is_unit else atom.val, wider), aval)

    def _equation(self, old: JaxprEqn, atom: Any, read: set[int], caller: str) -> JaxprEqn:
        called = library_function(old)
        if called == HASHING:  # Its float32 holds only bits.
            return old
        ends: Any = {"invars": list(map(atom, old.invars)), "outvars": list(map(atom, old.outvars))}
        inner = called if called in SIGN_FREE else caller
        params = {name: self.parameter(value, inner) for name, value in old.params.items()}
        is_same = _same([*ends["invars"], *ends["outvars"]], [*old.invars, *old.outvars])
        if has_wide_numbers(old) or (not is_same and old.primitive.name in _FIXED_TYPES):
            return step_that_calls(partial(self._in_old_types, old), **ends)
        is_same = is_same and _same(params.values(), old.params.values())
        new = old if is_same else old.replace(params=params, **ends)
        is_used = [id(variable) in read for variable in old.outvars]
        if self._substitutes and (quicker := substitute(new, old, is_used, caller)):
            return step_that_calls(quicker, **ends)
        rank = max((getattr(x.aval, "ndim", 0) for x in old.invars), default=0)
        if self._unbatches and old.primitive in LAPACK and rank > 2:
            routine = partial(old.primitive.bind, **params)
            return step_that_calls(partial(_one_at_a_time, routine, rank - 2), **ends)
        return new

    def _in_old_types(self, old: JaxprEqn, *arrays: Any) -> Any:
        narrow = (x.astype(v.aval.dtype) for x, v in zip(arrays, old.invars, strict=True))  # type: ignore[attr-defined]
        if has_wide_numbers(old):
            return list(map(self.value, call_in_words(old, *narrow)))
        return jax.tree.map(self.value, old.primitive.bind(*narrow, **old.params))


def _one_at_a_time(routine: Callable[..., Any], batch_axes: int, *arrays: Any) -> Any:
    if not batch_axes:
        return routine(*arrays)
    return jax.lax.map(lambda rows: _one_at_a_time(routine, batch_axes - 1, *rows), arrays)


def _same(first: Any, second: Any) -> bool:
    return all(one is other for one, other in zip(first, second, strict=True))
