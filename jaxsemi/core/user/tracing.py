"""Tracing a user's code. It is done at every call, so that any change to it is seen."""

import pickle
import random
import sys
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import jax
import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.arrays import is_traced
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.digests import INCOMPARABLE, digest_of
from jaxsemi.core.tracing.internals import afresh
from jaxsemi.core.user.code import blaming_user_code, is_user_module, user_frames
from jaxsemi.core.user.indices import refuse_outside_bounds

_FROZEN = (
    "the model or an estimator computes something else each time that it is called, as it does if "
    "it draws with NumPy or `random`. It is called once, so every replication would get the same "
    "draws; draw from the key, with js.normal(key, shape) or jax.random, or mark the function "
    "with @js.python"
)
_repeatable, _refused = deque[str](maxlen=256), list[str]()


@blaming_user_code(is_tracing=True)
def trace_user_code(function: Callable[..., Any], *arguments: Any) -> Closure:
    """The function's closure, unless a second call would give another."""
    before, shared = _numpy_generator(), random.getstate()
    closure = _trace(function, arguments)
    if (digest := _digest(closure)) not in _repeatable:
        between = _user_generators()
        # Second traces share JAX's caches. Those may be stale, and then a third trace decides.
        with afresh(shared=len(_refused)):
            is_same = _digest(_trace(function, arguments, fresh=False)) == digest
        is_same = is_same or _digest(_trace(function, arguments)) == digest
        is_same &= _numpy_generator() == before and _user_generators() == between
        if not is_same or (random.getstate() != shared and _calls_random(function, arguments)):
            _refused.append(digest)
            raise InputError(_FROZEN)
        refuse_outside_bounds(closure.trace.jaxpr)
        _repeatable.append(digest)
    return closure


def _numpy_generator() -> bytes:
    return pickle.dumps(np.random.get_state())  # noqa: NPY002


def _calls_random(function: Callable[..., Any], arguments: tuple[Any, ...]) -> bool:
    """Other threads draw from `random` too, as a Dask worker's heartbeat does."""
    calls, earlier = [], sys.getprofile()

    def watch(frame: Any, event: str, called: Any) -> None:
        if event == "c_call" and type(getattr(called, "__self__", None)) is random.Random:
            calls.append(called.__self__)

    sys.setprofile(watch)
    try:
        _trace(function, arguments)
    finally:
        sys.setprofile(earlier)
    return random.random.__self__ in calls  # type: ignore[attr-defined]


def _user_generators() -> bytes:
    """Two traces may agree by chance, if what one of these draws is a count or a choice."""
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    theirs = (members for members in modules if is_user_module(members))
    kinds = np.random.Generator, np.random.RandomState, random.Random
    values = [value for members in theirs for value in list(members.values())]
    return pickle.dumps([value for value in values if type(value) in kinds])


def _digest(closure: Closure) -> str:
    """Of all in it that can be compared."""
    steps = closure.trace.digest.partition(INCOMPARABLE)[0]
    return steps + digest_of(value for value in closure.captured if not is_traced(value))


def _trace(function: Callable[..., Any], arguments: tuple[Any, ...], fresh: bool = True) -> Closure:
    """JAX refuses a loop that starts from a float32 global and goes on in float64.

    Such code is traced again, with float64 copies in the place of those globals meanwhile.
    """
    try:
        return Closure.of(function, *arguments, fresh=fresh)
    except TypeError as error:
        narrow = [
            (frame.f_globals, name, value)
            for frame, _ in user_frames(error)
            for name, value in frame.f_globals.items()
            if isinstance(value, jax.Array) and value.dtype == np.float32 and not is_traced(value)
        ]
        if not (narrow and jax.enable_x64.value and "float32" in str(error)):
            raise
    with ExitStack() as stack, jax.core.eval_context():
        for namespace, name, value in narrow:
            stack.callback(namespace.__setitem__, name, value)
            namespace[name] = value.astype(np.float64)
        return _trace(function, arguments)
