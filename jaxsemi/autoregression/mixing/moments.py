"""Functions of a row that have mean 0 if the transition law is invariant: h − Πh, for any h."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.constraints.group import Group
from jaxsemi.autoregression.mixing.density import LagDensity, squeezed
from jaxsemi.autoregression.mixing.projection import Orbits, orbits
from jaxsemi.autoregression.smoothers.legendre import polynomials
from jaxsemi.autoregression.smoothers.sieve_variance import whitener

TOP_DEGREE = 4
REACH = 0.5
"""Functions of the lags are held constant beyond this share of their range outside the data."""
STEP = 0.025
"""For slopes in e, in standard deviations. A difference also counts the rows that cross a jump."""


class Images(NamedTuple):
    """What functions h are made of, at each row's m images."""

    orbits: Orbits
    basis: Float[Array, "k m n"]
    """Ψ, polynomials in the lags."""
    scales: Float[Array, "m n"]
    standardised: Float[Array, "m n"]

    def contrast(self, values: Float[Array, "k m n"]) -> Float[Array, "k n"]:
        """h − Πh."""
        return values[:, 0] - self.orbits.project(values)


class Invariance:
    """The estimates of g and σ for one data set, as functions that reach the rows' images.

    Attributes:
        degrees: of the columns of Ψ.
        density_scores: orthonormal functions of the lags, which sum to 0 because ĝ is fitted. What
            is uncorrelated with them does not feel the error in ĝ.
    """

    def __init__(
        self, group: Group, lags: Float[Array, "p n"], variances: Float[Array, " n"]
    ) -> None:
        self.group, self.lags, length = group, lags, lags.shape[1]
        self.density, scores = (density := LagDensity(lags, group.moved)), density.moments
        self.density_scores = matmul(inverse_root(gram(scores) + 5 * np.eye(len(scores))), scores)
        columns, self.degrees = self._polynomials(lags)
        self.whitener = whitener(columns, self.degrees) * length**0.5
        basis = matmul(self.whitener, columns)
        self.log_scale = matmul(basis, jnp.log(variances)) / (2 * length)
        self.scales = jnp.exp(matmul(self.log_scale, basis))

    def with_slopes(
        self, moments: Callable[[Images], Array], residuals: Float[Array, " n"]
    ) -> tuple[Float[Array, "k n"], Float[Array, "k n"]]:
        """The moments at each row, and their slopes in its residual."""
        step = STEP * self.scales
        shifted = residuals + np.array([[-1.0], [0.0], [1.0]]) * step
        below, values, above = jax.vmap(lambda e: moments(self._images(e)))(shifted)
        return values, (above - below) / (2 * step)

    def _images(self, residuals: Float[Array, " n"]) -> Images:
        found = orbits(self.group, self.lags, residuals, self.density)
        low, high = (end(self.lags, axis=1)[:, None, None] for end in (jnp.min, jnp.max))
        margin = REACH * (high - low)
        found = found._replace(lags=found.lags.clip(low - margin, high + margin))
        basis = found.at_lags(lambda lags: matmul(self.whitener, self._polynomials(lags)[0]))
        scales = jnp.exp(jnp.sum(self.log_scale[:, None, None] * basis, axis=0))
        return Images(found, basis, scales, found.innovations / scales)

    def _polynomials(
        self, lags: Float[Array, "p rows"]
    ) -> tuple[Float[Array, "k rows"], np.ndarray]:
        coordinates = self.density.coordinates
        points = squeezed(coordinates(lags)[coordinates.blocks[0]])
        columns, degrees = polynomials(points, self.lags.shape[1])
        count = np.count_nonzero(degrees <= TOP_DEGREE)
        return jnp.vstack([jnp.ones(lags.shape[1]), columns[:count]]), np.append(0, degrees[:count])


def products(first: Float[Array, "j m n"], second: Float[Array, "k m n"]) -> Float[Array, "jk m n"]:
    """Each function of the first kind times each of the second."""
    return (first[:, None] * second).reshape(-1, *first.shape[1:])


def moments_to_test(invariance: Invariance, residuals: Array) -> tuple[Array, Array, Array]:
    """Contrasts of a few bounded h, their slopes, and the size at which one is as good as 0."""

    def contrasts(images: Images) -> Array:
        squashed = jnp.tanh(images.standardised / 1.6)
        powers = jnp.stack([squashed, squashed**2, squashed**3])
        return images.contrast(
            products(images.basis[: max(3, sum(invariance.degrees <= 1))], powers)
        )

    values, slopes = invariance.with_slopes(contrasts, residuals)
    scores = invariance.density_scores
    values -= matmul(matmul(values, scores.T), scores)
    return values, slopes, jnp.full(len(values), 5e-3 * len(residuals))
