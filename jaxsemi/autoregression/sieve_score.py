"""The score by score matching: E[Lφ] = E[φ′] fits L with no estimate of the density.

L starts as z, the Gaussian score, with which the one-step estimator is weighted least squares.
Three stages add a peak, a free shape, and a change of shape with b. Each is kept only as far as
it lowers the estimated error, so an easy law does not pay for the flexibility a hard one needs.
"""

from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra import gram, inverse_root
from jaxsemi.autoregression.ranks import quantiles
from jaxsemi.autoregression.variant import Score
from jaxsemi.core.arrays import Table, matmul

PEAK_WIDTHS = np.array([0.12, 0.4, 1.2])
"""In interquartile ranges at n = 1000. The narrowest is close to the Laplace score, sign z."""
SHAPE_RIDGES = np.array([1.0, 10.0, 100.0])
CHANGE_RIDGES = np.array([30.0, 300.0])
EXCLUDED = 1e12
PRICES = 3.0, 3.0, 3.0
TEMPERATURE = 2.0


class SieveScore:
    """Fits L = z + Fᵀβ, where F holds z and steps tanh((z − c)/w), some times columns of Ψ."""

    def __init__(
        self,
        pilot: Float[Array, " n"],
        odd: bool,
        resolution: int,
        modifiers: Float[Array, "m n"],
        degrees: np.ndarray,
        penalty: Table,
    ) -> None:
        self.odd, self.modifiers, self.degrees, self.penalty = odd, modifiers, degrees, penalty
        points = np.arange(-resolution - 1, resolution + 2) * 2 / resolution
        levels = np.array([0.25, 0.75, *map(NormalDist().cdf, points)])
        if odd:
            found = np.sign(levels - 0.5) * quantiles(jnp.abs(pilot), np.abs(2 * levels - 1))
        else:
            found = quantiles(pilot - jnp.mean(pilot), levels)
        spread, knots = jnp.maximum(found[1] - found[0], 1e-3), found[2:]
        first = resolution if odd else 0
        self.centres = knots[1:-1][first:]
        self.widths = jnp.maximum((knots[2:] - knots[:-2]) / 2, 0.04 * spread)[first:]
        self.median = knots[resolution + 1]
        narrowing = (1000 / len(pilot)) ** np.array([1 / 3, 1 / 6, 0])
        self.peak_widths = spread * PEAK_WIDTHS * narrowing

    def __call__(self, standardised: Float[Array, " n"]) -> Score:
        z = standardised if self.odd else standardised - jnp.mean(standardised)
        score = Score(z, jnp.ones_like(z))

        peaks = self._functions(z, self.median, self.peak_widths)
        one_at_a_time = np.where(np.eye(len(PEAK_WIDTHS)), 0.5, EXCLUDED)
        score = self._refine(score, peaks, np.pad(one_at_a_time, [(0, 0), (1, 0)]), PRICES[0])

        shapes = self._functions(z, self.centres, self.widths)
        steps = np.arange(len(shapes.values)) > 0
        score = self._refine(score, shapes, np.outer(SHAPE_RIDGES, steps), PRICES[1])
        if not len(self.modifiers):
            return score

        broad = self._functions(z, self.centres[::2], 2 * self.widths[::2])
        changes = Score(*((self.modifiers[:, None] * part).reshape(-1, len(z)) for part in broad))
        roughness = np.repeat(self.degrees**2, len(broad.values))
        return self._refine(score, changes, np.outer(CHANGE_RIDGES, roughness), PRICES[2])

    def _functions(self, z: Array, centres: Array, widths: Array) -> Score:
        """z and the steps, with their slopes: odd under the flip, and otherwise centred."""

        def steps(centres: Array) -> tuple[Array, Array]:
            values = jnp.tanh((z - centres[..., None]) / widths[:, None])
            return values, (1 - values**2) / widths[:, None]

        values, slopes = steps(centres)
        if self.odd:
            mirrored = steps(-centres)
            values, slopes = (values + mirrored[0]) / 2, (slopes + mirrored[1]) / 2
        else:
            values -= jnp.mean(values, axis=1, keepdims=True)
        return Score(jnp.vstack([z, values]), jnp.vstack([jnp.ones_like(z), slopes]))

    def _refine(self, score: Score, functions: Score, ridges: np.ndarray, price: float) -> Score:
        """Add Fᵀβ, averaged over no change and one ridge fit for each row of `ridges`.

        With G = ΣFFᵀ, U = F′ − LF, a = ΣU and Q = (G + ridge)⁻¹, the fit β = Qa changes the
        squared error of the score by about βᵀGβ − 2βᵀa + 2·tr(Q ΣUUᵀ). The weights are a softmin
        of that, with a higher price than 2 on the trace.
        """
        defects = functions.slopes - score.values * functions.values
        products, target, noise = gram(functions.values), defects.sum(axis=1), gram(defects)

        def candidate(ridge: Array) -> tuple[Array, ...]:
            root = inverse_root(products + jnp.diag(ridge))
            inverse = gram(root.T)
            beta = matmul(inverse, target)
            fit = matmul(beta, matmul(products, beta) - 2 * target)
            return beta, fit, jnp.sum(inverse * noise), jnp.sum(inverse * products)

        betas, fits, variances, freedoms = jax.vmap(candidate)(ridges)
        costs = jnp.append(fits + price * self.penalty * variances, 0.0)
        temperature = TEMPERATURE * jnp.sum(variances) / jnp.sum(freedoms)
        beta = matmul(jax.nn.softmax(-costs / temperature)[:-1], betas)
        return Score(*(old + matmul(beta, new) for old, new in zip(score, functions, strict=True)))
