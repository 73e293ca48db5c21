"""One piece of code for concrete and traced values.

Tables that depend on parameters are built on the host in float64 NumPy, which is exact and needs
no compiling. When a parameter is being differentiated, the same code runs in `jax.numpy`.
"""

import math
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.core.context import setting
from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.array_api import ArrayLike as ArrayLike
from jaxsemi.core.tracing.array_api import is_traced as is_traced
from jaxsemi.core.tracing.array_api import matmul as matmul
from jaxsemi.core.tracing.array_api import namespace as namespace

Tree = TypeVar("Tree")

_REFUSALS: ContextVar[dict[str, ArrayLike] | None] = ContextVar("refusals", default=None)
_LARGEST_BUCKETS: ContextVar[dict[int, int] | None] = ContextVar("largest", default=None)
_LEAST_BUCKETS: ContextVar[dict[int, int] | None] = ContextVar("least", default=None)


def known(value: Any) -> float | None:
    """A scalar's value. It is known under `grad`, but not under `jit` or `vmap`."""
    value = revealed(value)
    return None if value is None or is_traced(value) else float(value)


def revealed(tree: Tree) -> Tree:
    """The tree on the host, with its value in place of each traced leaf whose value is known."""

    def reveal(leaf: Any) -> Any:
        value = leaf.to_concrete_value() if is_traced(leaf) else None
        return leaf if value is None else value

    return on_host(jax.tree.map(reveal, tree))


def without_derivative(value: ArrayLike, reason: str) -> ArrayLike:
    """The value, which raises an InputError if it is differentiated."""

    def refuse(*_: Any) -> Any:
        raise InputError(reason)

    identity = jax.custom_jvp(lambda value: value)
    identity.defjvp(refuse)
    return identity(value) if is_traced(value) else value


def stop_gradient(value: ArrayLike) -> ArrayLike:
    """`stop_gradient` that leaves a concrete value on the host."""
    return jax.lax.stop_gradient(value) if is_traced(value) else value


def on_host(tree: Tree) -> Tree:
    """The tree with its concrete real JAX arrays as float64 NumPy."""

    def fetch(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array) and eqx.is_inexact_array(leaf) and not is_traced(leaf):
            return np.asarray(leaf, np.float64)[()]
        return leaf

    return jax.tree.map(fetch, tree)


def refuse_if(value: Tree, wrong: ArrayLike, message: str) -> Tree:
    """`value`, with a run-time error for a traced parameter that no constructor could check."""
    if not is_traced(wrong):
        return value
    if (refusals := _REFUSALS.get()) is not None:
        refusals[message] = refusals.get(message, False) | jnp.any(wrong)
        return value
    return eqx.error_if(jax.tree.map(jnp.asarray, value), wrong, message)


def collecting_refusals() -> AbstractContextManager[dict[str, ArrayLike]]:
    """Inside, `refuse_if` raises nothing. Each message is listed, with whether it applies."""
    return setting(_REFUSALS, {})


def guard(value: Tree, outgrown: ArrayLike, name: str) -> Tree:
    """`value`, with a run-time error if a traced parameter has outgrown a static size."""
    return refuse_if(
        value,
        outgrown,
        f"the traced {name} has outgrown the arrays that were sized for it. Build the object with "
        "a plain number near that value, then put the traced one in with jaxsemi.replace.",
    )


def power_of_two(least: int) -> int:
    """The smallest power of two that is at least this."""
    return 1 << max(least - 1, 0).bit_length()


def bucket(size: float, smallest: int = 128) -> int:
    """Round a size up to one of a few, so that cells of similar size share compiled code.

    Small sizes double. Large ones, where running costs more than compiling, grow by quarters.

    >>> [bucket(n) for n in (10, 200, 1000, 100_000)]
    [128, 256, 1024, 114688]
    """
    power = max(smallest, 2 ** math.ceil(math.log2(max(size, 1))))
    padded = power if power <= 8192 else math.ceil(size / (power // 8)) * (power // 8)
    if (largest := _LARGEST_BUCKETS.get()) is not None:
        largest[smallest] = max(padded, largest.get(smallest, 0))
    return max(padded, (_LEAST_BUCKETS.get() or {}).get(smallest, 0))


def noting_buckets() -> AbstractContextManager[dict[int, int]]:
    """Gives the largest size that `bucket` chooses inside, for each value of its `smallest`."""
    return setting(_LARGEST_BUCKETS, {})


def padding_to(sizes: dict[int, int]) -> AbstractContextManager[object]:
    """Inside, `bucket` gives no less than these sizes from `noting_buckets`."""
    return setting(_LEAST_BUCKETS, sizes)


def pad_to(table: ArrayLike, length: int, fill: float = 0.0) -> ArrayLike:
    """The table with its first axis extended to `length`."""
    widths = [(0, length - len(table))] + [(0, 0)] * (table.ndim - 1)
    return namespace(table).pad(table, widths, constant_values=fill)


def rows_of(table: jax.Array, rows: ArrayLike) -> jax.Array:
    """`table[rows]`, for rows that are known to be in range."""
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def safe_sqrt(value: ArrayLike) -> ArrayLike:
    """√max(value, 0), with derivative 0 in place of NaN at 0."""
    xp = namespace(value)
    return xp.where(value > 0, xp.sqrt(xp.where(value > 0, value, 1.0)), 0.0)


def polynomial(coefficients: np.ndarray, x: ArrayLike) -> ArrayLike:
    """Σ coefficients[i]·xⁱ, by Horner's rule. Unlike `jnp.polyval`, it is never a loop."""
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value
