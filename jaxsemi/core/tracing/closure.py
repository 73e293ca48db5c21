"""A function known by what it computes: its trace, with the values that it read."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import Jaxpr

from jaxsemi.core.tracing.digests import digest_of, jaxpr_digest
from jaxsemi.core.tracing.internals import afresh, opened, precision, pruned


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
        return cls(jaxpr, result, jaxpr_digest(jaxpr))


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


def _shape(array: Any) -> jax.ShapeDtypeStruct:
    dtype = jax.dtypes.canonicalize_dtype(array.dtype, allow_extended_dtype=True)
    return jax.ShapeDtypeStruct(array.shape, dtype)
