"""A function known by what it computes: its trace, with the values that it read."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Jaxpr, Literal, jaxprs_in_params

from jaxsemi.core.tracing.internals import afresh, opened, precision, pruned

INCOMPARABLE = "?"
"""Starts the digest of a trace that calls plain Python, and so does not show what it computes."""
_digests = WeakKeyDictionary[Any, str]()


class Signature(NamedTuple):
    """All that compiled code depends on: a tree's structure, its static parts and its shapes."""

    structure: Any
    leaves: tuple[Any, ...]

    @classmethod
    def of(cls, tree: Any) -> "Signature":
        leaves, structure = jax.tree.flatten(tree)
        return cls(structure, tuple(_shape(x) if eqx.is_array(x) else x for x in leaves))

    def shapes(self) -> list[jax.ShapeDtypeStruct]:
        return [leaf for leaf in self.leaves if isinstance(leaf, jax.ShapeDtypeStruct)]

    def filled(self, arrays: Iterable[Any]) -> Any:
        """The tree with these arrays in place of its shapes."""
        supply = iter(arrays)
        leaves = [next(supply) if isinstance(x, jax.ShapeDtypeStruct) else x for x in self.leaves]
        return jax.tree.unflatten(self.structure, leaves)


def arrays_in(tree: Any) -> list[Any]:
    """The leaves that `Signature.filled` takes."""
    return [leaf for leaf in jax.tree.leaves(tree) if eqx.is_array(leaf)]


@dataclass(frozen=True)
class Trace:
    """A jaxpr that equals any other with the same steps, whatever code they came from."""

    jaxpr: Jaxpr = field(compare=False, repr=False)
    result: Signature
    digest: str

    @classmethod
    def of(cls, jaxpr: Jaxpr, result: Signature) -> "Trace":
        return cls(jaxpr, result, _jaxpr_digest(jaxpr))


class Closure(eqx.Module):
    """A traced function as a pytree, whose leaves are the arrays that the function read.

    Closures that compute alike share compiled code, and any change to what one computes is seen.

    >>> import jax.numpy as jnp
    >>> weights, x = jnp.ones(3), jnp.zeros(3)
    >>> Closure.of(lambda x: weights @ x, x).captured[0] is weights
    True
    >>> Closure.of(lambda x: 2 * x, x).digest() == Closure.of(lambda y: 2 * y, x).digest()
    True
    """

    captured: list[Any]
    trace: Trace = eqx.field(static=True)

    @classmethod
    def of(cls, function: Callable[..., Any], *arguments: Any, fresh: bool = True) -> "Closure":
        """Trace a function. Unless `fresh`, the jitted functions that it calls may be stale."""
        given, results = Signature.of(arguments), []

        def flat(*arrays: Any) -> list[Any]:
            result = function(*given.filled(arrays))
            results.append(Signature.of(result))
            return arrays_in(result)

        with precision(jax.enable_x64.value), afresh() if fresh else nullcontext():
            closed = jax.make_jaxpr(flat)(*given.shapes())
        return cls(list(closed.consts), Trace.of(opened(closed), results[0]))

    def __call__(self, *arguments: Any) -> Any:
        arrays = jax.core.eval_jaxpr(self.trace.jaxpr, [], *self.captured, *arrays_in(arguments))
        return self.trace.result.filled(arrays)

    def given(self, *arguments: Any) -> "Closure":
        """With its first arguments captured too."""
        return Closure([*self.captured, *arrays_in(arguments)], self.trace)

    def part(self, select: Callable[[Any], Any]) -> "Closure":
        """The closure of `select(result)`, without the work and arrays that it does not need."""
        result = self.trace.result
        positions = select(result.filled(map(np.int64, range(len(result.shapes())))))
        wanted = tuple(map(int, arrays_in(positions)))
        shapes = Signature.of(select(result.filled(result.shapes())))
        trace, kept = _part(self.trace, len(self.captured), wanted, shapes)
        return Closure([self.captured[index] for index in kept], trace)

    def digest(self) -> str:
        """Of the steps and the captured values. It is the same in any process."""
        return digest_of([self.trace.digest, *self.captured])


@lru_cache(maxsize=256)
def _part(
    trace: Trace, captured: int, wanted: tuple[int, ...], result: Signature
) -> tuple[Trace, list[int]]:
    jaxpr = pruned(trace.jaxpr, [trace.jaxpr.outvars[index] for index in wanted])
    positions = {id(variable): index for index, variable in enumerate(jaxpr.invars[:captured])}
    # In the order of their use, which does not depend on what has been pruned.
    read = [*(atom for equation in jaxpr.eqns for atom in equation.invars), *jaxpr.outvars]
    kept = list(dict.fromkeys(positions[id(atom)] for atom in read if id(atom) in positions))
    inputs = [*(jaxpr.invars[index] for index in kept), *jaxpr.invars[captured:]]
    return Trace.of(jaxpr.replace(invars=inputs), result), kept


_aval_text = lru_cache(maxsize=1024)(str)


def _shape(array: Any) -> jax.ShapeDtypeStruct:
    dtype = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
    return jax.ShapeDtypeStruct(array.shape, dtype)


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
    return len({_jaxpr_digest(pruned(each, each.outvars)) for each in (first, second)}) == 1


def _jaxpr_digest(closed: Any) -> str:
    if closed not in _digests:
        jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
        _digests[closed] = digest_of([*constants, *_tokens(jaxpr)])
    return _digests[closed]


def _tokens(jaxpr: Jaxpr) -> Iterator[Any]:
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
                yield from map(_jaxpr_digest, bodies)
            elif callable(getattr(value, "call_wrapped", value)) and not isinstance(value, type):
                yield "" if has_body else f"{INCOMPARABLE}{id(value)}"
            elif not (has_body and name == "name"):
                yield value if isinstance(value, np.ndarray) else f"{name}={value}"
    yield from atoms(jaxpr.outvars)
