"""Least squares and efficient weighted least squares, for studies and fits alike. NumPy or JAX.

Row i is a response Xᵢ with its lags. The rows need not come from one unbroken series.
"""

from __future__ import annotations

from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple, cast

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS, LinearFit
from jaxsemi.autoregression.algebra.products import diagonal, gram, matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root, regress
from jaxsemi.autoregression.smoothers.sieve_variance import rescaled, restrained
from jaxsemi.core.tracing.array_api import ArrayLike, namespace, repeat

if TYPE_CHECKING:
    from jaxtyping import Float

    from jaxsemi.autoregression.mean import AnyMean
    from jaxsemi.autoregression.smoothers.variant import VarianceSmoother


class Fit(NamedTuple):
    """An estimate of θ. Nothing else in it means anything if it `failed`."""

    parameters: ArrayLike
    covariance: ArrayLike
    residuals: ArrayLike
    variances: ArrayLike
    """The conditional variance that the estimator used for each row."""
    singular: ArrayLike
    """The data cannot tell the parameters apart, or the residuals are lost in rounding."""
    converged: ArrayLike

    @property
    def failed(self) -> ArrayLike:
        return self.singular | ~self.converged

    @property
    def standard_errors(self) -> ArrayLike:
        return diagonal(self.covariance) ** 0.5


class Regression:
    """Minimises Σ wᵢeᵢ². The covariance is the sandwich A⁻¹(Σ w²e²DDᵀ)A⁻¹, with A = Σ wDDᵀ.

    Args:
        mean: the form of r_θ.
        lags: x for each row, as (n, p).
        response: X for each row.
        start: where the search begins for a mean that is not linear in θ; by default at 0.

    Attributes:
        plain: the fit with equal weights.
        linear: the residuals regressed on D there, which gives an orthonormal basis for D.

    >>> import numpy as np
    >>> from jaxsemi.autoregression.linear_mean import LinearMean
    >>> series = np.array([1.0, 0.4, 0.3, 0.0, 0.2, 0.1])
    >>> Regression(LinearMean(1), series[:-1, None], series[1:]).plain.parameters.round(3).tolist()
    [0.093, 0.282]
    """

    def __init__(
        self, mean: AnyMean, lags: ArrayLike, response: ArrayLike, start: ArrayLike | None = None
    ) -> None:
        xp = namespace(lags, response, start)
        self.mean, self.lags, self.response = (
            mean,
            xp.asarray(lags, float),
            xp.asarray(response, float),
        )
        start = xp.zeros(len(mean.names)) if start is None else xp.asarray(start, float)
        parameters, self.linear, settled = self._linearised(start, xp.ones_like(self.response))
        residuals = self.linear.residuals
        squares = (residuals**2).sum()
        rounding = (ROUNDINGS * xp.finfo(squares.dtype).eps) ** 2 * (self.response**2).sum()
        self.plain = Fit(
            parameters=parameters,
            covariance=gram(matmul(self.linear.whitener.T, self.linear.orthonormal * residuals)),
            residuals=residuals,
            variances=xp.broadcast_to(squares / len(residuals), residuals.shape),
            singular=self.linear.singular | (squares <= rounding),
            converged=settled & xp.isfinite(squares),
        )

    @property
    def xp(self) -> ModuleType:
        """NumPy, or `jax.numpy` if the fit is being traced."""
        return namespace(self.plain.parameters)

    def reweighted(self, fit: Fit, shape: Float[ArrayLike, " n"]) -> Fit:
        """Fit again, with weights 1/σ̂² and σ̂² in proportion to `shape`."""
        variances = rescaled(shape, fit.residuals)
        parameters, linear, settled = self.plain.parameters, self.linear, self.plain.converged
        if not self.mean.is_linear:
            parameters, linear, settled = self._linearised(fit.parameters, variances)
        # In an orthonormal basis the normal equations lose no digits.
        scores = linear.orthonormal * (1 / variances)
        inverse = gram(inverse_root(matmul(scores, linear.orthonormal.T)).T)
        step = matmul(inverse, matmul(scores, linear.residuals))
        residuals = linear.residuals - matmul(step, linear.orthonormal)
        bread = matmul(linear.whitener.T, inverse)
        return Fit(
            parameters=parameters + matmul(step, linear.whitener),
            covariance=matmul(matmul(bread, gram(scores * residuals)), bread.T),
            residuals=residuals,
            variances=variances,
            singular=fit.singular | linear.singular,
            converged=settled & self.xp.isfinite(step).all(),
        )

    def influences(self, fit: Fit) -> Float[ArrayLike, "d n"]:
        """Each row's part in the error of a weighted fit, along the orthonormal basis for D."""
        scores = self.linear.orthonormal * (fit.variances[0] / fit.variances)
        root = inverse_root(matmul(scores, self.linear.orthonormal.T))
        return matmul(gram(root.T), scores * fit.residuals)

    def _linearised(
        self, start: ArrayLike, variances: ArrayLike
    ) -> tuple[ArrayLike, LinearFit, ArrayLike]:
        """Plain least squares for the mean's tangent at the minimum, and if that was reached."""
        near, errors, design, settled = self.tangent(
            self.mean, self.lags, self.response, start, variances
        )
        linear = regress(errors, design)
        return near + linear.coefficients, linear, settled

    @staticmethod
    def tangent(
        mean: AnyMean, lags: ArrayLike, response: ArrayLike, start: ArrayLike, variances: ArrayLike
    ) -> tuple[ArrayLike, ...]:
        """θ at the minimum, e and D there, and whether it was reached. If linear, any θ serves."""
        near, settled = start, cast(ArrayLike, True)
        if not mean.is_linear:
            from jaxsemi.autoregression.estimators.gauss_newton import SumOfSquares

            near, settled = SumOfSquares(mean, lags, response, variances**-0.5).minimise(start)
        return near, response - mean(near, lags), mean.derivatives(near, lags), settled


def weighted_least_squares(regression: Regression, smoother: VarianceSmoother) -> Fit:
    """Least squares with weights 1/σ̂²(x), which is efficient when nothing else is known."""

    def improve(fit: Fit) -> Fit:
        shape = smoother.variances(fit.residuals)
        shape = restrained(shape, fit.residuals, regression.linear.orthonormal)
        return regression.reweighted(fit, shape)

    return repeat(improve, regression.plain, smoother.reweightings)
