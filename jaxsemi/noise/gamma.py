"""The gamma function, and gamma draws for a whole array at once.

Unlike those of `core/kernels/gamma.py`, the first draws do not depend on how many are asked for,
which padding needs.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.kernels import draws, threefry
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced


def log_gamma(x: ArrayLike) -> ArrayLike:
    """ln Γ(x): on the host, unless x is traced."""
    return jax.lax.lgamma(x) if is_traced(x) else math.lgamma(x)


def standard_gamma(key: PRNGKeyArray, shape: ArrayLike, count: int) -> Float[Array, " count"]:
    """Draws of unit rate, as Gamma(shape + 1) · U^(1/shape), which holds for every shape."""
    main_key, boost_key = threefry.split(key)
    shape = jnp.asarray(shape, float)
    boost = jnp.exp(-draws.to_exponential(draws.words(boost_key, (count,))) / shape)
    return _above_one(main_key, shape + 1, count) * boost


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _above_one(key: PRNGKeyArray, shape: Array, count: int) -> Float[Array, " count"]:
    """Marsaglia and Tsang's rejection method, which accepts over 95% of its proposals."""
    centre = shape - 1 / 3

    def propose(state: tuple[Array, Array]) -> tuple[Array, Array]:
        attempt, values = state
        normal_bits, uniform_bits = draws.word_pairs(threefry.fold_in(key, attempt), count)
        normal = draws.to_normal(normal_bits)
        offset = normal / jnp.sqrt(9 * centre)
        bound = normal**2 / 2 + centre * (
            3 * jnp.log1p(offset) - offset * (3 + offset * (3 + offset))
        )
        accepted = -draws.to_exponential(uniform_bits) < bound
        return attempt + 1, jnp.where((values < 0) & accepted, centre * (1 + offset) ** 3, values)

    def unfinished(state: tuple[Array, Array]) -> Array:
        return jnp.any(state[1] < 0) & jnp.isfinite(shape)

    return jax.lax.while_loop(unfinished, propose, (jnp.int32(0), jnp.full(count, -1.0)))[1]


@_above_one.defjvp
def _above_one_jvp(count: int, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Each draw moves as its quantile does, so rejection leaves no bias."""
    key, shape = primals
    values = _above_one(key, shape, count)
    return values, jax.lax.random_gamma_grad(jnp.full(count, shape), values) * tangents[1]
