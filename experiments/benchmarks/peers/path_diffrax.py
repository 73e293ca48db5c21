"""Section 6's noise by diffrax's Euler–Maruyama solver, one step a cell.

Brownian motion stands in for the jumps, with their variance, which only makes this peer faster.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np

from experiments.benchmarks.peers.section6 import DIFFUSION, JUMP_SCALE, SLOPE

BATCH = 250


def folded_noise(replications: int, periods: int, samples: int, cores: int) -> np.ndarray:
    """Each replication's increments, summed over the periods."""
    keys = jax.random.split(jax.random.key(0), replications // BATCH)
    with ThreadPoolExecutor(cores) as threads:
        return np.vstack(list(threads.map(lambda k: np.asarray(_batch(k, periods, samples)), keys)))


@partial(jax.jit, static_argnums=(1, 2))
def _batch(key: jax.Array, periods: int, samples: int) -> jax.Array:
    """One equation with a coordinate for each replication, which is faster than `vmap`."""
    scale = lineax.DiagonalLinearOperator(jnp.full(BATCH, np.hypot(DIFFUSION, JUMP_SCALE)))
    terms = diffrax.MultiTerm(
        diffrax.ODETerm(lambda t, y, _: SLOPE * y),
        diffrax.ControlTerm(lambda t, y, _: scale, diffrax.UnsafeBrownianPath((BATCH,), key)),
    )
    values = diffrax.diffeqsolve(
        terms,
        diffrax.Euler(),
        t0=0,
        t1=periods,
        dt0=1 / samples,
        y0=jnp.zeros(BATCH),
        saveat=diffrax.SaveAt(t0=True, steps=True),
        adjoint=diffrax.ForwardMode(),
        max_steps=periods * samples,
    ).ys
    return jnp.diff(values, axis=0).reshape(periods, samples, BATCH).sum(0).T
