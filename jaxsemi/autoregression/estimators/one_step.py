"""The efficient one-step estimator under a constraint, as a function of rows."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import diagonal, gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root, regress
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.continuity import if_continuous
from jaxsemi.autoregression.estimators.least_squares import Fit, Regression, weighted_least_squares
from jaxsemi.autoregression.mixing import estimator as mixing
from jaxsemi.autoregression.rows import AutoregressionDesign
from jaxsemi.autoregression.smoothers.variant import Score, ScoreEstimator, Smoother, Variant
from jaxsemi.core.tracing.array_api import repeat

ROUNDS = 2
FEWEST_IN_STRATUM = 30


def weighted_by(variant: Variant, regression: Regression) -> Fit:
    """Weighted least squares, with this variant's estimate of σ²(x)."""
    return weighted_least_squares(regression, variant.for_weights(regression.lags.T))


def one_step(regression: Regression, constraint: Constraint, variant: Variant) -> Fit:
    """From weighted least squares, take two Newton steps on the efficient score τ.

    The covariance is A⁻¹SA⁻ᵀ, with S = Σττᵀ and A = −Σ ∂τ/∂θ, since S⁻¹ is too small unless τ fits
    closely. With no constraint, weighted least squares is efficient already, and is the result.
    """
    mean, lags, response = regression.mean, regression.lags, regression.response
    if constraint.is_empty:
        return weighted_by(variant, regression)
    constraint = constraint.sufficient
    lags = if_continuous(lags, constraint.jumping)
    score: FoldedScore | mixing.MixingScore
    if constraint.group.mixes:
        fit = weighted_by(variant, regression)
        start = fit.parameters, fit.residuals, fit.variances
        score = mixing.MixingScore(constraint.group, mean, lags, start)
    else:
        score = FoldedScore(regression, lags, constraint, variant)
        fit = score.start

    def advance(state: tuple[Array, Array]) -> tuple[Array, Array]:
        parameters, _ = state
        efficient, slopes = score(response - mean(parameters, lags))
        root, sensitivity = inverse_root(gram(efficient)), matmul(slopes, score.derivatives.T)
        step = matmul(gram(root.T), efficient.sum(axis=1))
        sandwich_root = inverse_root(gram(matmul(root, sensitivity).T))
        # Under a law with a very sharp edge two steps do not arrive, and the error that is left
        # is about as large as the last one. Otherwise that step is small, and adds little.
        change, spread = matmul(step, score.whitener), matmul(sandwich_root, score.whitener)
        return parameters + change, gram(spread.T) + jnp.outer(change, change)

    parameters, covariance = repeat(advance, (fit.parameters, fit.covariance), ROUNDS)
    return fit._replace(
        parameters=parameters,
        covariance=covariance,
        residuals=response - mean(parameters, lags),
        converged=fit.converged & jnp.all(diagonal(covariance) > 0),
    )


class FoldedScore:
    """τ = ((D − ρ)L + ρz)/σ on folded rows, with ρ = E[D | b], z = e/σ and L its score given b.

    An error of order 1/√n in θ moves σ̂, ρ and the knots too little to estimate them again.

    Attributes:
        start: least squares weighted by σ̂²(b).
        derivatives: D, in the parameters that make Σ DDᵀ/σ² the identity, with each row's sign.
        whitener: W, such that a step s in those parameters is Wᵀs in θ.
    """

    def __init__(
        self, regression: Regression, lags: Array, constraint: Constraint, variant: Variant
    ) -> None:
        conditions, self.signs = constraint.fold(lags)
        smoother, fit = variant.given(conditions), regression.plain
        if constraint.dimension:
            fit = regression.reweighted(fit, smoother.variances(fit.residuals))
        self.start, self.scales = fit, jnp.sqrt(fit.variances)
        derivatives = regression.mean.derivatives(fit.parameters, lags)
        self.whitener = regress(fit.residuals, derivatives / self.scales).whitener
        self.derivatives = signed = self.signs * matmul(self.whitener, derivatives)
        pilot, odd = self.signs * fit.residuals / self.scales, constraint.has_flip
        if constraint.has_strata:
            flipped = constraint.flipped(lags)
            self.expected, self.estimate = _by_stratum(
                smoother, signed, pilot, self.scales, flipped
            )
        else:
            self.expected = jnp.zeros_like(signed) if odd else smoother.expectations(signed)
            self.estimate = smoother.score_estimator(pilot, self.scales, odd)

    def __call__(
        self, residuals: Float[Array, " n"]
    ) -> tuple[Float[Array, "d n"], Float[Array, "d n"]]:
        """τ at each row, and its slope in the signed e."""
        z, rest = self.signs * residuals / self.scales, self.derivatives - self.expected
        score = self.estimate(z)
        efficient = (rest * score.values + self.expected * z) / self.scales
        return efficient, (rest * score.slopes + self.expected) / self.start.variances


def footprint(design: AutoregressionDesign, constraint: Constraint, variant: Variant) -> int:
    """The reals that `one_step` works in, beyond those of least squares."""
    if (constraint := constraint.sufficient).group.mixes:
        return mixing.footprint(design.length, len(design.mean.names), constraint.group)
    orbits = design.length * constraint.group.size * design.mean.order
    return orbits + variant.footprint(design.length, constraint.dimension)


def _by_stratum(
    smoother: Smoother, signed: Array, pilot: Array, scales: Array, flipped: Array
) -> tuple[Array, ScoreEstimator]:
    """ρ and L, where the law is symmetric at the `flipped` rows only. A tiny stratum uses all."""
    symmetric, others = (rows | (rows.sum() < FEWEST_IN_STRATUM) for rows in (flipped, ~flipped))
    odd = smoother.score_estimator(pilot, scales, True, symmetric)
    free = smoother.score_estimator(pilot, scales, False, others)

    def estimate_score(standardised: Array) -> Score:
        parts = zip(odd(standardised), free(standardised), strict=True)
        return Score(*(jnp.where(flipped, *pair) for pair in parts))

    return jnp.where(flipped, 0.0, smoother.expectations(signed, others)), estimate_score
