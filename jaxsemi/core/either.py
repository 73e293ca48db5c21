"""Operations that stay in the library of their arguments: NumPy, or JAX.

An estimator written with them is compiled inside a study, and runs at once, in float64, on a
real series. Unlike `arrays.namespace`, they leave a concrete JAX array on its device.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.core import arrays
from jaxsemi.core.arrays import Table


def library(*tables: Table) -> ModuleType:
    """`numpy`, unless one of them is a JAX array: then `jax.numpy`."""
    return jnp if any(isinstance(table, jax.Array) for table in tables) else np


def matmul(left: Table, right: Table) -> Table:
    return left @ right if library(left, right) is np else arrays.matmul(left, right)


def rsqrt(value: Table) -> Table:
    return 1 / np.sqrt(value) if library(value) is np else jax.lax.rsqrt(value)


def sigmoid(value: Table) -> Table:
    return np.exp(-np.logaddexp(0, -value)) if library(value) is np else jax.nn.sigmoid(value)


def each(function: Callable[[Table], Table], rows: Table) -> Table:
    """`vmap`, for a function that keeps the shape of a row."""
    if library(rows) is jnp:
        return jax.vmap(function)(rows)
    return np.array([function(row) for row in rows]).reshape(rows.shape)


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]], state: Any, items: Table, unroll: bool = False
) -> tuple[Any, Table]:
    """`lax.scan`, for a step whose output is one array or None.

    >>> scan(lambda total, item: (total + item, total), 0.0, np.arange(1.0, 4))[1].tolist()
    [0.0, 1.0, 3.0]
    """
    if library(*jax.tree.leaves(state)) is jnp:
        return jax.lax.scan(step, state, items, unroll=unroll)
    outputs = []
    for item in items:
        state, output = step(state, item)
        outputs.append(output)
    return state, np.array(outputs)
