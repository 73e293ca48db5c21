"""`jax.random`'s generator and samplers. They give JAX's own draws, on any device."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, JaxprEqn
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.kernels import threefry
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.kernels.fusion import unfused, when_any
from jaxsemi.core.kernels.threefry import Packed
from jaxsemi.core.rewriting.functions import erf_inv, log
from jaxsemi.core.tracing.arrays import rows_of
from jaxsemi.core.tracing.internals import step_that_calls

_FEW_LANES, _LANES = 64, 512
"""How many gamma draws are tried at once. Arrays of any length then share the compiled loops."""
_OUTSIDE, _REJECTED, _ACCEPTED = np.arange(3, dtype=np.uint32)
LONGEST_SPAN = 2**19
"""Up to this, four words times their remainders have an exact sum in float64."""


def bits(keys: PRNGKeyArray, *, bit_width: int, shape: Shape) -> Array:
    first, second = threefry.apart(_counted(keys, shape))
    if bit_width == 64:
        return (first.astype(np.uint64) << 32) | second
    return (first ^ second).astype(f"uint{bit_width}")


def split(keys: PRNGKeyArray, *, shape: Shape) -> PRNGKeyArray:
    return threefry.as_keys(threefry.apart(_counted(keys, shape)))


def fold_in(keys: PRNGKeyArray, data: Array) -> PRNGKeyArray:
    return threefry.fold_in(keys, data)


def _counted(keys: PRNGKeyArray, shape: Shape) -> Packed:
    """The hashes of 0, 1, 2 and so on, under each key."""
    count, words = math.prod(shape), jax.random.key_data(keys).reshape(-1, 2)
    if count < 8:  # The longer axis goes last, where it is vectorised.
        found = _child(words, np.arange(count, dtype=np.uint32)[:, None]).T
    else:
        found = _child(words[:, None], range(threefry.padded(count)))[:, :count]
    return found.reshape(keys.shape + shape)


def _child(keys: Array, index: Any) -> Packed:
    """`split(key)[index]`. For 0 these are also the bits of a single draw from the key."""
    index = np.uint32(index) if isinstance(index, int) else index
    return threefry.hashed(keys, np.uint32(0), index, jnp.asarray)


def _descendant(keys: Packed, path: list[Any]) -> Packed:
    """In a loop, since each copy of the hash is slow to compile."""
    indices = np.array(path, np.uint32)
    return lax.scan(lambda keys, index: (_child(keys, index), None), keys, indices)[0]


def randint(keys: PRNGKeyArray, *_: Array, low: int, span: int, shape: Shape) -> Array:
    """In 64 bits: the remainder of four words, where JAX takes three and divides one at a time."""
    pair = split(keys, shape=(2,))
    return low + _remainder([_counted(pair[..., i], shape) for i in range(2)], span).astype(int)


def _remainder(hashes: list[Packed], span: int) -> Array:
    @unfused
    def run(*hashes: Packed) -> Array:
        words = [word.astype(np.float64) for each in hashes for word in threefry.apart(each)]
        total = sum(word * pow(2, 96 - 32 * i, span) for i, word in enumerate(words))
        rest = (total - jnp.floor(total * (1 / span)) * span).astype(np.int32)
        return jnp.where(rest < 0, rest + span, jnp.where(rest < span, rest, rest - span))

    return run(*(each.ravel() for each in hashes)).reshape(hashes[0].shape)


def poisson(body: ClosedJaxpr, *inputs: Array) -> list[Array]:
    """JAX runs a method for means under 10, and one for the rest, which this skips if it can."""
    mean = body.jaxpr.invars[-1]

    def guarded(step: Any) -> JaxprEqn:
        def run(mean: Array, *arrays: Array) -> Any:
            unused = [jnp.zeros_like(variable.aval) for variable in step.outvars]
            method = partial(step.primitive.bind, *arrays, **step.params)
            return when_any(mean > 9.99, method, unused)

        is_second = step.params.get("name") == "_poisson_rejection"
        return step_that_calls(run, [mean, *step.invars], step.outvars) if is_second else step

    jaxpr = body.jaxpr.replace(eqns=list(map(guarded, body.jaxpr.eqns)))
    return jax.core.eval_jaxpr(jaxpr, body.consts, *inputs)


@partial(jax.jit, static_argnames="log_space")
def gamma(keys: PRNGKeyArray, a: Array, *, log_space: bool) -> Array:
    """In float64. Each entry has a key of its own, so they can be drawn in any order."""
    own, shapes = _counted(keys, a.shape[keys.ndim :]).ravel(), a.ravel()
    values = _marsaglia_tsang(own, jnp.where(shapes < 1, shapes + 1, shapes) - 1 / 3)
    values = log(values) if log_space else values

    def boosted() -> Array:
        """Gamma(a) is Gamma(a + 1) · U^(1/a)."""
        level = _uniform(_descendant(own, [1, 0]))
        exponent = jnp.where((shapes < 1) & (level > 0), log(1 - level) / shapes, 0)
        return values + exponent if log_space else values * jnp.exp(exponent)

    return when_any(shapes < 1, boosted, values).reshape(a.shape)


def _marsaglia_tsang(own: Packed, centres: Array) -> Array:
    """Each lane works through its share of the entries, and moves on when a proposal is accepted.

    JAX would propose again for all of them until the last was accepted.
    """
    count = len(centres)
    lanes = _LANES if count >= 4 * _LANES else _FEW_LANES

    def attempt(state: Any) -> Any:
        place, key, normal_key, values = state
        centre = rows_of(centres, jnp.clip(place, 0, count - 1))
        hashes = _descendant(jnp.stack([normal_key, key]), [[[1], [2]], [[0], [0]]])
        value, verdict = _proposal(centre, hashes, place)
        values = values.at[jnp.where(place < 0, count, place)].set(value, mode="drop")
        place = jnp.where(verdict == _ACCEPTED, jnp.minimum(place + lanes, count), place)
        fresh, is_outside = rows_of(own, jnp.minimum(place, count - 1)), verdict == _OUTSIDE
        key = jnp.where(is_outside, key, _child(jnp.where(verdict == _REJECTED, key, fresh), 0))
        normal_key = _child(jnp.where(is_outside, normal_key, key), jnp.minimum(verdict, 1))
        return place, key, normal_key, values

    unset = jnp.zeros(lanes, own.dtype)
    state = np.arange(-lanes, 0, dtype=np.int32), unset, unset, jnp.zeros_like(centres)
    return lax.while_loop(lambda state: state[0].min() < count, attempt, state)[3]


@unfused
def _proposal(centre: Array, hashes: Packed, place: Array) -> tuple[Array, Array]:
    normal, level = _normal(hashes[0]), _uniform(hashes[1])
    root = 1 + normal * jnp.sqrt(1 / (9 * centre))
    square, cube = normal**2, root**3
    is_rejected = (level >= 1 - 0.0331 * square**2) & (
        log(level) >= square / 2 + centre * (1 - cube + log(cube))
    )
    verdict = jnp.where(root <= 0, _OUTSIDE, jnp.where(is_rejected, _REJECTED, _ACCEPTED))
    return centre * cube, jnp.where(place < 0, _ACCEPTED, verdict)


@unfused
def _normal(hashes: Packed) -> Array:
    return 2**0.5 * erf_inv(2 * _uniform(hashes) - (1 - 2.0**-53))


def _uniform(hashes: Packed) -> Array:
    first, second = threefry.apart(hashes)
    above_one = (first.astype(np.uint64) << 20) | (second >> 12) | np.uint64(0x3FF << 52)
    return lax.bitcast_convert_type(above_one, np.float64) - 1
