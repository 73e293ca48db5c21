"""The choice between NumPy and JAX: JAX for values that are being traced, and otherwise NumPy.

Code written with these is compiled inside a study, and runs at once, in float64, on the host.
Nothing here imports JAX, since that takes longer than a fit to a real series.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError

ArrayLike = Any
"""A NumPy or JAX array, or a scalar: whichever `namespace` chose."""


def is_traced(*trees: Any) -> bool:
    """Whether any leaf is being traced by `jit`, `grad` or `vmap`."""
    if (jax := sys.modules.get("jax")) is None:
        return False
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> ModuleType:
    """`numpy`, unless a leaf is traced: then `jax.numpy`."""
    return sys.modules["jax.numpy"] if is_traced(*trees) else np


def require_real(array: ArrayLike, what: str) -> ArrayLike:
    """The array in floating point. A complex one is refused, where a cast would only warn."""
    if np.iscomplexobj(array):
        raise InputError(
            f"{what} is complex, and must be real; take its .real or its abs(), "
            "or give its two parts separately"
        )
    return array.astype(float)


def matmul(left: ArrayLike, right: ArrayLike) -> ArrayLike:
    """A matrix product in full precision: by default a GPU would keep three digits."""
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return left @ right
    return sys.modules["jax.numpy"].matmul(left, right, precision="highest")


def repeat(step: Callable[[Any], Any], state: Any, times: int) -> Any:
    """The state after so many steps. If it is traced, the step is compiled once.

    >>> repeat(lambda total: 2 * total, 1, 3)
    8
    """
    if is_traced(state):
        return sys.modules["jax.lax"].fori_loop(0, times, lambda _, state: step(state), state)
    for _ in range(times):
        state = step(state)
    return state
