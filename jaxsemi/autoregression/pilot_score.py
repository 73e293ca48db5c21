"""A first guess at the score: the posterior average over a few textbook laws.

The sieve shrinks towards this guess. Likelihood tells a sharp peak from a round one far sooner
than score matching does, which is what a Laplace law needs at n = 1000.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.variant import Score
from jaxsemi.core.arrays import matmul

FREEDOMS = np.array([[1e4], [10.0], [5.0], [3.0]])
"""Of Student's laws; the first stands for the normal law. The Laplace law follows them."""
LOG_PRIOR = np.array([0.0, -2.0, -2.0, -2.0, 0.0])

_HEIGHTS = np.exp([[math.lgamma((df + 1) / 2) - math.lgamma(df / 2)] for df in FREEDOMS[:, 0]])
STRETCH = 2 * _HEIGHTS / (math.sqrt(math.pi) * (FREEDOMS - 1))
"""With E|u| = 1, Student's density is proportional to (1 + (stretch·u)²)^(−(df + 1)/2)."""
LOG_PEAKS = np.log(np.append(_HEIGHTS * STRETCH / math.sqrt(math.pi), 0.5))


def pilot_score(deviations: Float[Array, " n"]) -> Score:
    """The averaged score at each deviation from the centre, up to a factor."""
    length, spread = len(deviations), jnp.mean(jnp.abs(deviations))
    u = deviations / spread
    squares = (STRETCH * u) ** 2
    potentials = jnp.vstack([(FREEDOMS + 1) / 2 * jnp.log1p(squares), jnp.abs(u)])
    weights = jax.nn.softmax(LOG_PRIOR + length * (LOG_PEAKS - potentials.mean(axis=1)))

    steepness = (FREEDOMS + 1) * STRETCH**2 / (1 + squares)
    # The Laplace score, sign u, does best when it is rounded over a few standard errors.
    width = 0.85 * length ** (-1 / 3)
    sign = jnp.tanh(u / width)
    values = jnp.vstack([steepness * u, sign])
    slopes = jnp.vstack([steepness * (1 - squares) / (1 + squares), (1 - sign**2) / width])
    return Score(matmul(weights, values), matmul(weights, slopes) / spread)
