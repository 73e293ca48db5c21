"""The stationary density g of the lags, by maximum likelihood in an exponential family.

The lags are made uncorrelated, and each is squeezed into (−1, 1). There log g is a polynomial.
Only ratios of g along an orbit are needed, so lags that no map moves need little of a model.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.smoothers.legendre import MOST_INTERACTING, polynomials
from jaxsemi.autoregression.smoothers.ranks import typical_variance

NODES = {1: 64, 2: 32, 3: 18}
"""Of Gauss–Legendre quadrature along each coordinate, by the number of coordinates."""
NEWTON_STEPS = 12
SQUEEZE = 1.1
"""In standard deviations. With more, a polynomial would have to fall too steeply in the tails."""
RIDGE = 0.01


class Coordinates:
    """v: each lag less its regression on those after it, in robust standard deviations.

    The moved lags come first, so that the others' coordinates are the same all along an orbit.
    """

    def __init__(self, lags: Float[Array, "p n"], moved: Sequence[int]) -> None:
        moved = [lag for lag in moved if lag < len(lags)]
        self.order = np.array([*moved, *(lag for lag in range(len(lags)) if lag not in moved)])
        self.centres = lags.mean(axis=1, keepdims=True)
        centred = (lags - self.centres)[self.order]
        root = inverse_root(gram(centred[::-1]))[::-1, ::-1]
        self.whitener = root * jax.lax.rsqrt(typical_variance(matmul(root, centred)))
        joint = min(len(lags), MOST_INTERACTING)
        self.blocks = [slice(joint), *(slice(k, k + 1) for k in range(joint, len(moved)))]
        """The coordinates that have a model. Those of different blocks count as independent."""

    def __call__(self, lags: Float[Array, "p rows"]) -> Float[Array, "p rows"]:
        return matmul(self.whitener, (lags - self.centres)[self.order])


def squeezed(coordinates: Array) -> Array:
    """u in (−1, 1). It is uniform if v follows a scaled Student law of 2 degrees of freedom."""
    return coordinates * jax.lax.rsqrt(coordinates**2 + SQUEEZE**2)


class LagDensity:
    """ĝ, fitted to the lags of one series.

    Attributes:
        moments: functions of the lags that have mean 0 under ĝ, at each row. An estimating function
            that is uncorrelated with them is insensitive to the error in ĝ.
    """

    def __init__(self, lags: Float[Array, "p n"], moved: Sequence[int]) -> None:
        self.coordinates, self.length = Coordinates(lags, moved), lags.shape[1]
        v, blocks = self.coordinates(lags), self.coordinates.blocks
        self.coefficients, moments = zip(
            *(_fit(squeezed(v[block])) for block in blocks), strict=True
        )
        # The regressions across blocks are estimated too. These are their scores.
        slopes = jax.grad(lambda v: self._in_coordinates(v).sum())(v)
        crossed = [
            (slopes[block, None] * v[block.stop :]).reshape(-1, self.length) for block in blocks
        ]
        self.moments = jnp.vstack([*moments, *crossed])

    def __call__(self, lags: Float[Array, "p rows"]) -> Float[Array, " rows"]:
        """log ĝ, up to a term that is constant along an orbit."""
        return self._in_coordinates(self.coordinates(lags))

    def _in_coordinates(self, v: Array) -> Array:
        total = jnp.zeros(())
        for block, coefficients in zip(self.coordinates.blocks, self.coefficients, strict=True):
            total += matmul(coefficients, polynomials(squeezed(v[block]), self.length)[0])
            total -= 1.5 * jnp.log(v[block] ** 2 + SQUEEZE**2).sum(axis=0)
        return total


def _fit(points: Float[Array, "q n"]) -> tuple[Float[Array, " k"], Float[Array, "k n"]]:
    """γ for the density ∝ exp(γᵀS(u)), by damped Newton steps; and S less its mean under that."""
    count, length = points.shape
    columns, degrees = polynomials(points, length)
    line = np.polynomial.legendre.leggauss(NODES[count])
    nodes, masses = (np.reshape(np.meshgrid(*[part] * count), (count, -1)) for part in line)
    at_nodes, log_masses = polynomials(nodes, length)[0], np.log(masses).sum(axis=0)
    observed, ridge = columns.mean(axis=1), RIDGE * degrees**2 / length

    def expectations(coefficients: Array) -> tuple[Array, Array]:
        chances = jax.nn.softmax(matmul(coefficients, at_nodes) + log_masses)
        return matmul(at_nodes, chances), chances

    def improve(_: Array, coefficients: Array) -> Array:
        expected, chances = expectations(coefficients)
        centred = at_nodes - expected[:, None]
        root = inverse_root(matmul(centred * chances, centred.T) + jnp.diag(ridge))
        gradient = matmul(root, observed - expected - ridge * coefficients)
        step = matmul(gradient, root)
        # No node's mass may grow so far that the quadratic model of the likelihood fails.
        rise = jax.nn.logsumexp(matmul(step, centred) + jnp.log(chances + 1e-30))
        return (
            coefficients + step / jnp.maximum(1, rise / (matmul(gradient, gradient) + 1e-4)) ** 0.5
        )

    coefficients = jax.lax.fori_loop(0, NEWTON_STEPS, improve, jnp.zeros(len(degrees)))
    return coefficients, columns - expectations(coefficients)[0][:, None]
