"""The one-step estimator when maps mix the lags with e: the best combination of many moments.

With λ = D·ℓ, the efficient score is λ − Π(λ − α − βe) for some functions α(x) and β(x). Up to
functions of the lags alone, it is a sum of four kinds of moment, each of mean 0:

    De/σ²   (weighted least squares)      h − Πh, for h = D·(a score − z)/σ
    Π(βe)                                 α − Πα

Each unknown function gets a basis, and the data choose the coefficients. Ridges draw them to 0, and
so the estimate to weighted least squares.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root, regress
from jaxsemi.autoregression.constraints.group import Group
from jaxsemi.autoregression.mean import AnyMean
from jaxsemi.autoregression.mixing.moments import Images, Invariance, products
from jaxsemi.autoregression.smoothers.legendre import resolution
from jaxsemi.autoregression.smoothers.mixture import MovingMixture
from jaxsemi.autoregression.smoothers.sieve_score import place_steps

SCORE_RIDGE, CENTRAL_RIDGE, STEP_RIDGE, DEGREE_RIDGE = 1.0, 10.0, 300.0, 150.0
"""On z and the mixture's score; on the two central steps in z; on the other steps; and on each
squared degree in the lags."""
MOVING = 5.0
"""The gain in log-likelihood, on rows left out, at which a moving shape has half the weight."""
MOST_LEVERAGE = 0.7
MOST_PRODUCTS = 40
"""Of D with Ψ, in the basis for β."""


class MixingScore:
    """The efficient score for one data set, in the parameters that make E[DDᵀ/σ²] the identity.

    Attributes:
        whitener: W, such that a step s in those parameters is Wᵀs in θ.
    """

    def __init__(self, group: Group, mean: AnyMean, lags: Array, start: tuple[Array, ...]) -> None:
        """`start` holds θ, the residuals and σ̂² from weighted least squares."""
        self.mean, (self.parameters, residuals, self.variances) = mean, start
        self.invariance = Invariance(group, lags.T, self.variances)
        length, scales = len(residuals), self.invariance.scales
        derivatives = mean.derivatives(self.parameters, lags)
        self.whitener = regress(residuals, derivatives / scales).whitener * length**0.5
        self.derivatives = matmul(self.whitener, derivatives)
        centres, widths, spread = place_steps(residuals / scales, resolution(length))
        self.centres = jnp.append(centres, jnp.zeros(2))
        self.widths = jnp.append(widths, spread / np.array([2, 2 * length ** (1 / 6)]))
        degrees = self.invariance.degrees
        self.low = degrees[degrees <= 2][: max(1, MOST_PRODUCTS // len(derivatives))]

    def __call__(
        self, residuals: Float[Array, " n"]
    ) -> tuple[Float[Array, "d n"], Float[Array, "d n"]]:
        """τ at each row, and its slope in e."""
        likely_score = self._likely_score(residuals)

        def moments(images: Images) -> Array:
            orbits, basis, scales, z = images
            bounded = z.clip(-10, 10)
            rivals = jnp.stack([bounded, likely_score(orbits.lags, scales, bounded).clip(-30, 30)])
            steps = jnp.tanh((z - self.centres[:, None, None]) / self.widths[:, None, None])
            shapes = jnp.concatenate([rivals, steps])
            slopes = orbits.at_lags(self._derivatives_at) / scales
            betas = jnp.concatenate([basis, products(basis[: len(self.low)], slopes)])
            free = jnp.concatenate([products(slopes, shapes), basis[1:], slopes])
            return jnp.vstack([orbits.project(betas * z), images.contrast(free)])

        values, slopes = self.invariance.with_slopes(moments, residuals)
        weighted, scores = self.derivatives / self.variances, self.invariance.density_scores
        values = jnp.vstack([len(residuals) ** 0.5 * scores, weighted * residuals, values])
        slopes = jnp.vstack([jnp.zeros_like(scores), weighted, slopes])
        efficient = _best_combination(values, slopes, self.derivatives, self._ridges())
        return _at_least_as_good(efficient, (weighted * residuals, weighted), self.derivatives)

    def _likely_score(self, residuals: Array) -> Callable[[Array, Array, Array], Array]:
        """L(x, z) from a normal mixture, whose shape moves with x if that predicts e better."""
        order, lags = self.invariance.density.coordinates.order, self.invariance.lags
        z = residuals / self.invariance.scales
        fixed, moving = (
            MovingMixture(lags[:0], z, False),
            MovingMixture(lags[order], residuals, False),
        )
        gains = moving.log_density(lags[order], residuals) - fixed.log_density(lags[:0], z)
        gains += jnp.log(self.invariance.scales)
        share = jax.nn.sigmoid(gains.clip(-3, 3).sum() - MOVING)

        def score(lags: Array, scales: Array, z: Array) -> Array:
            parts = scales * moving.score(lags[order], scales * z), fixed.score(lags[:0], z)
            return share * parts[0] + (1 - share) * parts[1]

        return score

    def _derivatives_at(self, lags: Float[Array, "p rows"]) -> Float[Array, "d rows"]:
        derivatives = self.mean.derivatives(self.parameters, lags.T)
        return matmul(self.whitener, jnp.where(jnp.isfinite(derivatives), derivatives, 0.0))

    def _ridges(self) -> np.ndarray:
        """In the order of the moments."""
        (size, length), degrees = self.derivatives.shape, self.invariance.degrees
        parts = [
            np.zeros(len(self.invariance.density_scores) + size),
            DEGREE_RIDGE * np.maximum(degrees, 1) ** 2,
            DEGREE_RIDGE * np.repeat(np.maximum(self.low, 0.2) ** 2, size),
            np.tile(
                [*[SCORE_RIDGE] * 2, *[STEP_RIDGE] * (len(self.centres) - 2), *[CENTRAL_RIDGE] * 2],
                size,
            ),
            DEGREE_RIDGE * np.append(degrees[1:] ** 2, np.ones(size)),
        ]
        return np.concatenate(parts) + 1e-5 * length


def footprint(length: int, parameters: int, group: Group) -> int:
    """The reals that it works in, roughly."""
    return length * (3 * group.size + 6) * (20 * parameters + 40 * min(len(group.names) - 1, 3))


def _best_combination(
    moments: Float[Array, "k n"],
    slopes: Float[Array, "k n"],
    derivatives: Float[Array, "d n"],
    ridges: np.ndarray,
) -> tuple[Float[Array, "d n"], Float[Array, "d n"]]:
    """Cᵀm and Cᵀm′, for C = (Σ mmᵀ + ridges)⁻¹ Σ m′Dᵀ with the row itself left out of the sums.

    A row that helped to choose its own C would bias θ̂, by more the more moments there are.
    """
    root = inverse_root(gram(moments) + np.diag(ridges))
    moments, slopes = matmul(root, moments), matmul(root, slopes)
    coefficients = matmul(derivatives, slopes.T)
    leverages, crossed = jnp.sum(moments**2, axis=0), jnp.sum(moments * slopes, axis=0)
    values = matmul(coefficients, moments) - derivatives * crossed
    values /= 1 - jnp.minimum(leverages, MOST_LEVERAGE)
    own = derivatives * jnp.sum(slopes**2, axis=0)
    return values, matmul(coefficients, slopes) - own + crossed * values


def _at_least_as_good(
    efficient: tuple[Array, Array], weighted: tuple[Array, Array], derivatives: Array
) -> tuple[Array, Array]:
    """The best combination of two scores with their slopes, lest one wild row spoil the first."""
    values, slopes = (jnp.vstack(pair) for pair in zip(weighted, efficient, strict=True))
    products = gram(values)
    root = inverse_root(products + 1e-3 * jnp.diag(products.diagonal()))
    coefficients = matmul(matmul(derivatives, slopes.T), gram(root.T))
    return matmul(coefficients, values), matmul(coefficients, slopes)
