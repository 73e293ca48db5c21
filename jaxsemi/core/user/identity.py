"""Caching by what a user's function computes now, never by which object it is."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import equinox as eqx

from jaxsemi.core.tracing.arrays import is_traced
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.digests import INCOMPARABLE


@dataclass(frozen=True)
class Keyed:
    """A value that caches know by its key alone. Calling this calls the value."""

    value: Any = field(compare=False)
    key: Hashable

    def __call__(self, *arguments: Any) -> Any:
        return self.value(*arguments)


def key_of(closure: Closure) -> Hashable:
    """Its digest; or a key that equals no other, if the trace hides some of the work."""
    if is_traced(closure) or (digest := closure.digest()).startswith(INCOMPARABLE):
        return object()
    return digest


def compiled(function: Callable[..., Any], *examples: Any, fresh: bool = True) -> Any:
    """The function under `jit`. If `fresh`, it is traced anew, and compiled only if it changed."""
    return partial(_call, Closure.of(function, *examples) if fresh else function)


@eqx.filter_jit
def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
