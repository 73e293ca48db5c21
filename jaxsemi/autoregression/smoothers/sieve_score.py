"""The score by score matching: E[Lφ] = E[φ′] fits L with no estimate of the density.

L starts as the score of a textbook law. One stage then frees its shape, and another lets the
shape change with b. Each is kept only as far as it lowers the estimated error, so an easy law
does not pay for the flexibility that a hard one needs. A last stage tries a rival score.
"""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.smoothers.pilot_score import pilot_score
from jaxsemi.autoregression.smoothers.ranks import quantiles
from jaxsemi.autoregression.smoothers.variant import Score, Stratum, within
from jaxsemi.core.kernels.fusion import unfused, when_any
from jaxsemi.core.tracing.arrays import ArrayLike

EXCLUDED = 1e12
SHAPES = np.array([(0, 1, EXCLUDED, 12), (0, EXCLUDED, 8, 4), (0, 1, 3, 10)])
"""Candidate fits: the ridges on z, on the two central steps and on the others, and a hurdle."""
CHANGES = np.array([(30.0, 10.0), (300.0, 10.0)])
"""Candidate fits of the change with b: the ridge for each squared degree, and a hurdle."""
PRICE = 3.0
MOVING, NEARLY_NORMAL = 12.0, 1.12
"""The rival is tried if the change with b passes this hurdle, or if J is below this. A law that
is close to normal on the whole can gain only from a moving shape, which is then hard to see."""


def place_steps(
    pilot: Float[Array, " n"], resolution: int, odd: bool = False
) -> tuple[Array, Array, Array]:
    """The centres and widths of 2K + 1 steps, and the interquartile range. If `odd`, of K + 1."""
    points = np.arange(-resolution - 1, resolution + 2) * 2 / resolution
    levels = np.array([0.25, 0.75, *map(NormalDist().cdf, points)])
    if odd:
        found = np.sign(levels - 0.5) * quantiles(jnp.abs(pilot), np.abs(2 * levels - 1))
    else:
        found = quantiles(pilot, levels) - jnp.mean(pilot)
    spread, knots = jnp.maximum(found[1] - found[0], 1e-3), found[2:]
    distinct = slice(resolution if odd else 0, None)
    widths = jnp.maximum((knots[2:] - knots[:-2]) / 2, 0.04 * spread)
    return knots[1:-1][distinct], widths[distinct], spread


class SieveScore:
    """Fits L = pilot + Fᵀβ, where F holds z and steps tanh((z − c)/w), some times columns of Ψ.

    Args:
        pilot: standardised residuals, whose quantiles place the steps.
        odd: whether L must be odd in z.
        resolution: K; there are 2K + 1 steps, and two more at the centre.
        modifiers: the columns of Ψ with which the shape may change, of these `degrees`.
        penalty: scales the price and the hurdles.
        rows: the stratum that L is for.
        rival: another estimator of L given b, which is too costly to try on every data set. It
            takes z, and whether it is needed.
    """

    def __init__(
        self,
        pilot: Float[Array, " n"],
        odd: bool,
        resolution: int,
        modifiers: Float[Array, "m n"],
        degrees: np.ndarray,
        penalty: ArrayLike,
        rows: Stratum = None,
        rival: Callable[[Array, Array], Score] | None = None,
    ) -> None:
        self.odd, self.modifiers, self.degrees, self.penalty = odd, modifiers, degrees, penalty
        self.rows, self.rival = rows, rival
        self.centres, self.widths, self.spread = place_steps(pilot, resolution, odd)

    def __call__(self, standardised: Float[Array, " n"]) -> Score:
        length, centre = len(standardised), self._centre(standardised)
        offset = 0.0 if self.odd else jnp.mean(standardised, where=self.rows)
        z = standardised - offset
        values, slopes = pilot_score(standardised - centre, self.rows)
        values = self._centred(values)
        factor = 1 / jnp.mean(values * z, where=self.rows)
        score = Score(factor * values, factor * slopes)

        # Steps at quantiles are too wide for a valley between two modes, hence the central ones.
        centres = jnp.concatenate([jnp.full(2, centre - offset), self.centres])
        widths = jnp.concatenate([self.spread / np.array([2, 2 * length ** (1 / 6)]), self.widths])
        ridges = np.repeat(SHAPES[:, :3], [1, 2, len(self.centres)], axis=1)
        score, _ = _refine(
            score, self._functions(z, centres, widths), ridges, SHAPES[:, 3], self.penalty
        )
        if not len(self.modifiers):
            return score

        broad = self._functions(z, self.centres[::2], 2 * self.widths[::2])
        changes = Score(*((self.modifiers[:, None] * part).reshape(-1, length) for part in broad))
        ridges = np.outer(CHANGES[:, 0], np.repeat(self.degrees**2, len(broad.values)))
        information = jnp.mean(score.values**2)
        score, evidence = _refine(score, changes, ridges, CHANGES[:, 1], self.penalty)
        if self.rival is None:
            return score
        # A ramp keeps the estimate continuous in the data.
        openness = jnp.maximum((evidence - MOVING) / 4, (NEARLY_NORMAL - information) / 0.04)
        rival, limit = partial(self.rival, standardised, openness > 0), openness.clip(0, 1)
        return when_any(openness > 0, lambda: _towards(score, rival(), limit), score)

    def _centre(self, standardised: Array) -> ArrayLike:
        """A smooth median, drawn to 0 unless it stands out from its noise."""
        if self.odd:
            return 0.0
        median, sharpness = jnp.zeros(()), 10 / self.spread
        for _ in range(3):
            signs = jnp.tanh((standardised - median) * sharpness)
            median += 0.8 * self.spread * jnp.mean(signs, where=self.rows)
        return median**3 / (median**2 + 2 * self.spread**2 / len(standardised))

    def _centred(self, values: ArrayLike) -> Array:
        """With mean 0, as a score has. An odd function needs no help."""
        if self.odd:
            return values
        return values - jnp.mean(values, axis=-1, keepdims=True, where=self.rows)

    def _functions(self, z: Array, centres: Array, widths: Array) -> Score:
        """z and the steps, with their slopes. Under the flip a step is averaged with its mirror."""
        sides = (1, -1) if self.odd else (1,)
        # The first row is computed as a step and then replaced, which is quicker than joining.
        centres, widths = (jnp.append(1.0, part)[:, None] for part in (centres, widths))
        steps = [jnp.tanh((z - side * centres) / widths) for side in sides]
        values = self._centred(sum(steps) / len(sides))
        slopes = sum(1 - step**2 for step in steps) / (len(sides) * widths)
        is_step = np.arange(len(centres))[:, None] > 0
        parts = jnp.where(is_step, values, z), jnp.where(is_step, slopes, 1.0)
        return Score(*(within(part, self.rows) for part in parts))


def _refine(
    score: Score, functions: Score, ridges: np.ndarray, hurdles: np.ndarray, penalty: ArrayLike
) -> tuple[Score, Array]:
    """Add Fᵀβ, averaged over no change and one ridge fit for each row of `ridges`.

    With G = ΣFFᵀ, U = F′ − LF, a = ΣU and Q = (G + ridge)⁻¹, the fit β = Qa changes the squared
    error of the score by about βᵀGβ − 2βᵀa + 2·tr(Q ΣUUᵀ). The weights are a softmin of that, with
    a higher price on the trace and a hurdle. Unlike a choice of the best fit, the average is
    smooth in the data and the penalty. Also gives the highest hurdle that a fit would pass.
    """
    defects = functions.slopes - score.values * functions.values
    products, target = gram(functions.values), defects.sum(axis=1)
    roots = jax.vmap(lambda ridge: inverse_root(products + jnp.diag(ridge)))(ridges)
    inverses = unfused(jax.vmap(gram))(roots.mT)
    betas = matmul(inverses, target)
    fits = jnp.sum(betas * (matmul(betas, products) - 2 * target), axis=1)
    variances, freedoms = (
        matmul(inverses.reshape(len(ridges), -1), matrix.ravel())
        for matrix in (gram(defects), products)
    )
    unit = jnp.maximum(jnp.min(variances / jnp.maximum(freedoms, 1e-6)), 1e-6)
    costs = fits / unit + penalty * PRICE * variances / unit
    beta = matmul(jax.nn.softmax(-jnp.append(costs + penalty * hurdles, 0.0) / 2)[:-1], betas)
    change = matmul(beta, functions.values)
    # βᵀF′, by way of U, so that F′ is never stored.
    slopes = score.slopes + matmul(beta, defects) + score.values * change
    return Score(score.values + change, slopes), -costs.min()


def _towards(score: Score, rival: Score, limit: Array) -> Score:
    """Score matching along the line between them, with the share of the rival times `limit`.

    The rival has a start of one standard error, since only it is judged on rows that it left out.
    """
    change = Score(rival.values - score.values, rival.slopes - score.slopes)
    defects = change.slopes - score.values * change.values
    share = (defects.sum() + jnp.linalg.norm(defects)) / jnp.sum(change.values**2)
    share = limit * share.clip(0, 1)
    pairs = zip(score, change, strict=True)
    return Score(*(jnp.where(share > 0, old + share * new, old) for old, new in pairs))
