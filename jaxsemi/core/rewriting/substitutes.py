"""Quicker ways to take the steps of a user's code that XLA is slow at on a CPU.

A substitute gives the step's own result, up to rounding. It is put in after batching and
differentiating, so it needs no rule for either.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import JaxprEqn, Literal
from jaxtyping import Array

from jaxsemi.core.kernels import draws, elementary
from jaxsemi.core.kernels.fusion import unfused
from jaxsemi.core.rewriting import functions, jacobi, matrices, products, sampling, sorting
from jaxsemi.core.rewriting.reductions import place_of, running
from jaxsemi.core.tracing.digests import has_same_steps, library_function

Substitute = Callable[..., Any] | None

SIGN_FREE = "_lstsq", "_pinv"
"""JAX's functions in which the signs of singular vectors cancel."""
KEPT_WHOLE = *SIGN_FREE, "to_normal", "_poisson", "_poisson_rejection", "_randint", "searchsorted"
"""Those that are known by their names."""
_LARGE = 2048
"""From this many entries, a step is worth a loop of its own."""
_NEWER_DEFAULTS = ("out_sharding", None), ("num_streams", 1)
"""Settings of a draw that newer releases of JAX have, with the values that change nothing."""
_REALS = np.dtype(np.float32), np.dtype(np.float64)


def substitute(step: JaxprEqn, original: JaxprEqn, is_used: list[bool], caller: str) -> Substitute:
    """A function of the step's inputs, or None to leave it as it is.

    Args:
        step: An equation of a trace, with any steps inside it substituted already.
        original: The same as it was traced.
        is_used: For each of its results, whether anything reads it.
        caller: Which of the functions `SIGN_FREE` it lies in, if any.
    """
    rule = _RULES.get(step.primitive.name)
    sizes = [getattr(atom.aval, "size", 0) for atom in (*step.invars, *step.outvars)]
    if rule is None or not (step.invars and step.outvars and all(sizes)):
        return None
    return rule(Step(step, original, is_used, caller))


class Step:
    """What a rule goes by."""

    def __init__(self, step: Any, original: Any, is_used: list[bool], caller: str) -> None:
        self.inputs = inputs = [atom.aval for atom in step.invars]
        self._original, self.is_used, self.caller = original, is_used, caller
        self.name = library_function(original)
        self.params, self.result = step.params, step.outvars[0].aval
        self.shape, self.dtype = inputs[0].shape, inputs[0].dtype
        self.literals = [atom.val for atom in step.invars if isinstance(atom, Literal)]
        self.as_it_is = partial(step.primitive.bind, **step.params)

    def apart(self, function: Substitute = None) -> Substitute:
        """In a loop of its own, if it is large. Fused into others, it may not be vectorised."""
        if self.result.size < _LARGE or not isinstance(self.result.dtype, np.dtype):
            return function
        shapes = [own.shape for own in self.inputs]

        @unfused
        def run(*arrays: Array) -> Array:
            return jnp.squeeze((function or self.as_it_is)(*map(jnp.reshape, arrays, shapes)))

        # At the edge of a loop, XLA would copy an array to move an axis of length 1.
        return lambda *arrays: run(*map(jnp.squeeze, arrays)).reshape(self.result.shape)

    def each(self, function: Substitute = None) -> Substitute:
        """The same for a function of each entry. One long loop is quicker than many short ones."""
        shape = self.result.shape
        if self.result.size < _LARGE or any(own.shape not in (shape, ()) for own in self.inputs):
            return self.apart(function)

        @unfused
        def run(*arrays: Array) -> Array:
            return (function or self.as_it_is)(*(x.ravel() if x.ndim else x for x in arrays))

        return lambda *arrays: run(*map(jnp.squeeze, arrays)).reshape(shape)

    def is_just(self, function: Callable[..., Any]) -> bool:
        """Whether this call has the very steps of that one, whose settings it does not show."""
        try:
            (call,) = jax.make_jaxpr(function)(*self.inputs).eqns
        except ValueError:
            return False
        return has_same_steps(call.params["jaxpr"].jaxpr, self._original.params["jaxpr"].jaxpr)

    @property
    def is_small_stack(self) -> bool:
        """Whether the first input is many small real matrices."""
        is_many = math.prod(self.shape[:-2]) >= 8
        return is_many and self.dtype in _REALS and self.shape[-1] <= matrices.LARGEST


def _in_float64(function: Callable[..., Any]) -> Callable[[Step], Substitute]:
    return lambda step: step.each(function if step.dtype == np.float64 else None)


def _is_threefry(step: Step) -> bool:
    is_usual = str(step.dtype) == "key<fry>" and jax.threefry_partitionable.value
    return is_usual and step.result.size < 2**31


def _hashing(function: Callable[..., Any]) -> Callable[[Step], Substitute]:
    def rule(step: Step) -> Substitute:
        params = {name: x for name, x in step.params.items() if (name, x) not in _NEWER_DEFAULTS}
        is_usual = _is_threefry(step) and params.keys() <= {"bit_width", "shape", "log_space"}
        return partial(function, **params) if is_usual else None

    return rule


def _gamma(step: Step) -> Substitute:
    return _hashing(sampling.gamma)(step) if step.result.dtype == np.float64 else None


def _jit(step: Step) -> Substitute:
    if step.name == "to_normal":
        return step.each(draws.to_normal)
    if step.name == "_poisson":
        return partial(sampling.poisson, step.params["jaxpr"])
    rule = {"_randint": _randint, "searchsorted": _searchsorted}.get(step.name)
    return rule(step) if rule else None


def _searchsorted(step: Step) -> Substitute:
    is_usual = len(step.inputs) == 2 and step.dtype == step.inputs[1].dtype == np.float64
    if not (is_usual and _LARGE <= step.result.size < 2**31 and step.inputs[0].size < 2**31):
        return None
    for side in "left", "right":
        theirs = partial(jnp.searchsorted, side=side)
        if len(step.shape) < 3 and step.is_just(
            jax.vmap(theirs, (0 if step.shape[1:] else None, 0))
        ):
            return partial(sorting.searchsorted, side=side)
    return None


def _randint(step: Step) -> Substitute:
    """For ends that are plain numbers."""
    are_whole = [np.asarray(end).dtype.kind for end in step.literals] == ["i", "i"]
    if not are_whole or step.result.dtype != np.int64 or not _is_threefry(step):
        return None
    (low, high), shape = map(int, step.literals), step.result.shape[len(step.shape) :]
    # The keys' axes lead, but only their lengths show in what order.
    is_in_order = step.result.shape == (*dict.fromkeys(step.shape), *shape)
    if is_in_order and 0 < high - low <= sampling.LONGEST_SPAN:
        return partial(sampling.randint, low=low, span=high - low, shape=shape)
    return None


def _if_large(dtype: type, function: Callable[..., Any]) -> Callable[[Step], Substitute]:
    def rule(step: Step) -> Substitute:
        is_slow = all(own.dtype == dtype for own in step.inputs) and step.result.size >= _LARGE
        return step.each(function) if is_slow else None

    return rule


def _running(combine: Callable[[Array, Array], Array]) -> Callable[[Step], Substitute]:
    def rule(step: Step) -> Substitute:
        is_long = step.result.size >= _LARGE and step.shape[step.params["axis"]] >= 8
        is_plain = step.dtype in _REALS or step.dtype.kind in "iu"
        return partial(running, combine, **step.params) if is_long and is_plain else None

    return rule


def _placing(extreme: Callable[..., Array]) -> Callable[[Step], Substitute]:
    def rule(step: Step) -> Substitute:
        is_along_rows = (
            step.params["axes"] == (len(step.shape) - 1,) and 16 <= step.shape[-1] < 2**31
        )
        is_slow = is_along_rows and step.inputs[0].size >= _LARGE and step.dtype in _REALS
        return partial(place_of, extreme, **step.params) if is_slow else None

    return rule


def _joining(axis: str) -> Callable[[Step], Substitute]:
    def rule(step: Step) -> Substitute:
        shape = step.result.shape
        is_of_columns = step.params[axis] == len(shape) - 1 > 0 and shape[-1] == len(step.inputs)
        if is_of_columns and step.result.size >= _LARGE and step.dtype in _REALS:
            return partial(_side_by_side, shape)
        return step.apart()

    return rule


def _side_by_side(shape: tuple[int, ...], *columns: Array) -> Array:
    """Whole columns are copied at once, and a reader that wants them so gets them so."""
    rows = unfused(lambda *columns: jnp.concatenate([x.reshape(-1, shape[-2]) for x in columns], 1))
    return rows(*map(jnp.squeeze, columns)).reshape(*shape[:-2], shape[-1], shape[-2]).mT


def _sort(step: Step) -> Substitute:
    keys = [own.dtype for own in step.inputs[: step.params["num_keys"]]]
    is_plain = all(isinstance(own.dtype, np.dtype) for own in step.inputs)
    size = step.shape[step.params["dimension"]]
    is_many = step.result.size >= sorting.FEWEST_ROWS * size and 1 < size <= sorting.LONGEST
    if is_plain and is_many and all(key in _REALS or key.kind in "iu" for key in keys):
        return partial(sorting.sort, **step.params)
    return None


def _dot(step: Step) -> Substitute:
    is_real = all(own.dtype == step.result.dtype for own in step.inputs) and step.dtype in _REALS
    left, right = (own.shape for own in step.inputs)
    if is_real and products.is_small(left, right, step.params["dimension_numbers"]):
        return partial(products.dot_general, **step.params)
    return None


def _lu(step: Step) -> Substitute:
    return matrices.lu if step.is_small_stack and step.shape[-1] == step.shape[-2] else None


def _cholesky(step: Step) -> Substitute:
    return matrices.cholesky if step.is_small_stack else None


def _triangular_solve(step: Step) -> Substitute:
    is_small = step.is_small_stack and max(step.result.shape[-2:]) <= 10 * matrices.LARGEST
    return partial(matrices.triangular_solve, **step.params) if is_small else None


def _eigh(step: Step) -> Substitute:
    """Not for eigenvectors, whose signs would differ from LAPACK's."""
    if step.is_small_stack and not step.is_used[0] and not step.params["subset_by_index"]:
        return lambda stack: [stack, jacobi.eigenvalues(stack, lower=step.params["lower"])]
    return None


def _svd(step: Step) -> Substitute:
    is_tall = step.is_small_stack and step.shape[-2] >= step.shape[-1] and step.dtype == np.float64
    return jacobi.svd if is_tall and step.caller else None


_RULES: dict[str, Callable[[Step], Substitute]] = {
    "random_bits": _hashing(sampling.bits),
    "random_split": _hashing(sampling.split),
    "random_fold_in": _hashing(sampling.fold_in),
    "random_gamma": _gamma,
    "jit": _jit,
    "log": _in_float64(functions.log),
    "log1p": _in_float64(functions.log1p),
    "erf_inv": _in_float64(functions.erf_inv),
    "regularized_incomplete_beta": _in_float64(functions.betainc),
    "exp": _in_float64(jax.jit(elementary.exp)),
    "logistic": _in_float64(functions.logistic),
    "erf": _in_float64(functions.erf),
    "erfc": _in_float64(functions.erfc),
    "pow": _if_large(np.float64, functions.power),
    **{
        f: _if_large(np.float64, partial(functions.circular, name=f)) for f in ("sin", "cos", "tan")
    },
    "cumsum": _running(lax.add),
    "cumprod": _running(lax.mul),
    "cummax": _running(lax.max),
    "cummin": _running(lax.min),
    "argmin": _placing(jnp.min),
    "argmax": _placing(jnp.max),
    "sort": _sort,
    "dot_general": _dot,
    "lu": _lu,
    "cholesky": _cholesky,
    "triangular_solve": _triangular_solve,
    "eigh": _eigh,
    "svd": _svd,
    "concatenate": _joining("dimension"),
    "stack": _joining("axis"),
    "gather": Step.apart,
}
