"""The averaged estimator, for a constraint that may be slightly false. NumPy or JAX."""

from jaxsemi.autoregression.algebra.linear_fit import ROUNDINGS
from jaxsemi.autoregression.algebra.products import matmul
from jaxsemi.autoregression.algebra.solvers import inverse_root
from jaxsemi.autoregression.estimators.least_squares import Fit, Regression


def averaged(regression: Regression, weighted: Fit, efficient: Fit) -> Fit:
    """θ_W + Δ·a/(a + ΔᵀV_W⁻¹Δ), with the covariance V_W of weighted least squares.

    Δ = θ_E − θ_W is the one-step estimate's lead, and a is the sum of the positive eigenvalues of
    I − V_W⁻¹V_E. If the constraint holds, ΔᵀV_W⁻¹Δ is about a, and half the step is taken. The
    further it is beyond that, the less is.
    """
    xp, lead = regression.xp, efficient.parameters - weighted.parameters
    # An intercept far from 0 can leave the covariance singular to within rounding.
    rounding = 2 * ROUNDINGS * xp.finfo(lead.dtype).eps * xp.diag(weighted.covariance.diagonal())
    root = inverse_root(weighted.covariance + rounding)
    ratios = xp.linalg.eigvalsh(matmul(matmul(root, efficient.covariance + rounding), root.T))
    gain, distance = xp.maximum(1 - ratios, 0).sum(), (matmul(root, lead) ** 2).sum()
    parameters = weighted.parameters + lead * gain / xp.where(gain > 0, gain + distance, 1)
    return weighted._replace(
        parameters=parameters,
        residuals=regression.response - regression.mean(parameters, regression.lags),
        converged=weighted.converged & ~efficient.failed,
    )
