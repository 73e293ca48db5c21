"""Compiling for one run. A fit to a short series takes far longer to compile than to compute."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

_LONG = 100_000
"""Entries of the lag matrix, beyond which optimised code repays its compilation."""


def compiled(function: Callable[..., Any], size: int, *static: str) -> Callable[..., Any]:
    return _jitted(function, size >= _LONG, static)


@cache
def _jitted(function: Callable[..., Any], optimise: bool, static: tuple[str, ...]) -> Any:
    options = _quick_emitters() | {"xla_backend_optimization_level": int(optimise)}
    on_cpu = jax.default_backend() == "cpu"
    return jax.jit(function, static_argnames=static, compiler_options=options if on_cpu else None)


@cache
def _quick_emitters() -> dict[str, Any]:
    """XLA's older code generator, which takes half the time, in the releases that have it."""
    options = {"xla_cpu_use_fusion_emitters": False}
    try:
        jax.jit(lambda value: value, compiler_options=options).lower(0).compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return options
