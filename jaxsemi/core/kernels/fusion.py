"""Keeping XLA from fusing loops that a CPU runs faster apart."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.experimental.xla_metadata import set_xla_metadata

from jaxsemi.core.tracing.arrays import is_traced
from jaxsemi.core.tracing.internals import kernel

Function = TypeVar("Function", bound=Callable[..., Any])
SLOW_TO_COMPILE = "jaxsemi_slow_to_compile"
"""The scope of a `platform_dependent` whose version for a CPU does not pay in a short run."""


def unfused(function: Function) -> Function:
    """On a CPU, this function of arrays stores its result. On a GPU it is fused as usual.

    A CPU overlaps the steps of a short loop but not of a long one, and XLA would repeat a fused
    loop for each reader of its result. No loop is fused across a call that may not be inlined,
    whereas JAX 0.10 fuses across an `optimization_barrier`.
    """
    traced_once = jax.jit(function)

    def fused(*arrays: Any) -> Any:
        with set_xla_metadata(inlineable=True):  # Or every call inside would be kept apart too.
            return traced_once(*arrays)

    def apart(*arrays: Any) -> Any:
        with set_xla_metadata(inlineable=False):
            return jax.jit(fused)(*arrays)

    @wraps(function)
    @jax.jit
    def run(*arrays: Any) -> Any:
        return jax.lax.platform_dependent(*arrays, cpu=apart, default=fused)

    return cast(Function, run)


def materialise(leaf: Any) -> Any:
    """The same value. A CPU then works out a traced real array once, and not for each reader."""
    return _as_it_is(leaf) if is_traced(leaf) and eqx.is_inexact_array(leaf) else leaf


@kernel
@unfused
def _as_it_is(values: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(values)  # JAX would drop a call that does nothing.


def when_any(needed: jax.Array, compute: Callable[[], Any], otherwise: Any) -> Any:
    """`compute()`, which must equal `otherwise` unless it is `needed`.

    Under `vmap`, `lax.cond` would always take both branches. This skips the work unless some member
    of the batch needs it.
    """
    return jax.lax.cond(anywhere(needed), compute, lambda: otherwise)


@custom_vmap
def anywhere(flags: jax.Array) -> jax.Array:
    """Whether any is true, in any member of the batch. A CPU vectorises a sum, but not `any`."""
    return jnp.sum(flags, dtype=np.int32) > 0


anywhere.def_vmap(lambda _, __, flags: (anywhere(flags), False))
