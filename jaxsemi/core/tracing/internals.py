"""All that relies on how JAX works inside. Each piece has a test that fails if JAX changes."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import wraps
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import dtypes
from jax._src.lax import linalg
from jax.extend.core import Jaxpr, JaxprEqn, Primitive
from jax.interpreters import batching, mlir, partial_eval

from jaxsemi.core.context import setting

LAPACK = {value for value in vars(linalg).values() if isinstance(value, Primitive)}
LAPACK -= {linalg.lu_pivots_to_permutation_p}
"""The operations that a CPU hands to LAPACK."""

_TRACE_NUMBER, _trace_numbers = jax.make_user_context(), count()
_COPIES: ContextVar[dict[int, tuple[Any, Any]] | None] = ContextVar("copies", default=None)
_jax_conversion, _scopes, _scopes_lock = dtypes.canonicalize_value, 0, threading.Lock()


def afresh(shared: Hashable = None) -> AbstractContextManager[None]:
    """Inside, `jit`, `scan` and the like trace their functions again, and so see new globals.

    Blocks with the same `shared` value reuse each other's traces.
    """
    return _TRACE_NUMBER(next(_trace_numbers) if shared is None else (shared,))


def kernel(
    function: Callable[..., Any], static: Sequence[str] = (), inline: bool = False
) -> Callable[..., Any]:
    """`jax.jit`, for a function that reads only its arguments and so is never traced afresh."""
    jitted = jax.jit(function, static_argnames=static or None, inline=inline)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        with _TRACE_NUMBER(None):
            return jitted(*arguments)

    return call


@contextmanager
def precision(x64: bool) -> Iterator[None]:
    """`jax.enable_x64`, with each NumPy array read as it is now, and in this precision.

    JAX remembers its conversion of an array by the array's identity alone. So inside this block,
    and in this thread, it is handed copies. Its own function is put back when the block ends.
    """
    _count_scope(+1)
    try:
        with setting(_COPIES, {}), jax.enable_x64(x64):
            yield
    finally:
        _count_scope(-1)


def _count_scope(change: int) -> None:
    global _scopes
    with _scopes_lock:
        _scopes += change
        dtypes.canonicalize_value = _convert_a_copy if _scopes else _jax_conversion


def _convert_a_copy(value: Any) -> Any:
    copies = _COPIES.get()
    if copies is None or type(value) is not np.ndarray:
        return _jax_conversion(value)
    # An array that a function reads many times must stay one constant of its program.
    # It is kept too: if another took its id by chance, two traces of one function would differ.
    _, copy = copies.get(id(value), (None, None))
    if copy is None or copy.dtype != value.dtype or not np.array_equal(copy, value):
        copies[id(value)] = value, (copy := value.copy())
    return _jax_conversion(copy)


def opened(closed: Any) -> Jaxpr:
    """The jaxpr of a closed one, with its constants as leading arguments."""
    jaxpr = closed.jaxpr
    return jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars])


def pruned(jaxpr: Jaxpr, outputs: Sequence[Any]) -> Jaxpr:
    """Only the work that leads to these variables. It takes the same arguments."""
    wanted = jaxpr.replace(outvars=list(outputs))
    return partial_eval.dce_jaxpr(wanted, [True] * len(outputs), instantiate=True)[0]


def step_that_calls(function: Callable[..., Any], invars: Any, outvars: Any) -> JaxprEqn:
    """One equation that applies a function to some variables of a jaxpr, and sets others."""
    shapes = (jax.ShapeDtypeStruct(atom.aval.shape, atom.aval.dtype) for atom in invars)
    (equation,) = jax.make_jaxpr(jax.jit(function))(*shapes).eqns
    return equation.replace(invars=invars, outvars=outvars)


def sealed(function: Callable[..., list[Any]], shapes: Sequence[Any], *arrays: Any) -> list[Any]:
    """`function(*arrays)`, which gives arrays of these shapes, as one step of the caller's program.

    No transformation looks inside, so the function may work in another precision. It is called with
    the arrays' values when they are known, and otherwise as the caller's program is compiled.
    """
    avals = tuple(jax.core.ShapedArray(shape.shape, shape.dtype) for shape in shapes)
    return _sealed.bind(*arrays, function=function, avals=avals, x64=jax.enable_x64.value)


def _run_sealed(*arrays: Any, function: Any, avals: Any, x64: bool) -> list[Any]:
    with precision(x64):
        return list(map(jnp.asarray, function(*(np.asarray(x, x.dtype) for x in arrays))))


def _lower_sealed(context: Any, *arrays: Any, function: Any, avals: Any, x64: bool) -> Any:
    with precision(x64):
        return mlir.lower_fun(function, multiple_results=True)(context, *arrays)


def _map_sealed(arrays: Sequence[Any], axes: Sequence[int | None], **params: Any) -> Any:
    def at(index: Any) -> list[Any]:
        pairs = zip(arrays, axes, strict=True)
        taken = (x if axis is None else jnp.moveaxis(x, axis, 0)[index] for x, axis in pairs)
        return _sealed.bind(*taken, **params)

    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        results = jax.lax.map(at, jnp.arange(size))
    else:
        results = list(map(jnp.stack, zip(*map(at, range(size)), strict=True)))
    return results, [0] * len(results)


_sealed = Primitive("sealed")
_sealed.multiple_results = True
_sealed.def_impl(_run_sealed)
_sealed.def_abstract_eval(lambda *_, avals, **__: avals)
mlir.register_lowering(_sealed, _lower_sealed)
batching.primitive_batchers[_sealed] = _map_sealed
