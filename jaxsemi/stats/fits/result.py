"""What a fit returns."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import Estimate, Test
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, matmul
from jaxsemi.stats.distributions import continuous
from jaxsemi.stats.fits.algebra import inverse_root
from jaxsemi.stats.inputs import probability


class Fit(eqx.Module):
    """Coefficients and their covariance. A study computes only the parts that are used.

    >>> import jax.numpy as jnp, jaxsemi as js
    >>> x, y = jnp.arange(4.0), jnp.array([1.0, 3.0, 4.0, 8.0])
    >>> fit = js.stats.ols(y, js.stats.add_constant(x))
    >>> fit
    Fit(params=[0.7 2.2], bse=[0.7937 0.4243], converged=True)
    >>> slope = fit.estimate(1)
    >>> round(float(slope.value), 3), round(float(slope.standard_error), 3), slope.df
    (2.2, 0.424, 2)
    """

    params: Array
    """The coefficients."""
    cov: Array
    """Their estimated covariance."""
    converged: Array
    """False if the iteration did not settle, or if the data do not determine the coefficients."""
    df: ArrayLike | None = None
    """The degrees of freedom of t statistics; None where the normal law is used."""
    llf: Array | None = None
    """The log-likelihood at the maximum, if the fit has one."""
    fittedvalues: Array | None = None
    """The fitted mean of each response, in a regression."""
    resid: Array | None = None
    """The response less its fitted mean."""

    def __repr__(self) -> str:
        if is_traced(self.params, self.cov, self.converged):
            return super().__repr__()
        shown = {"params": self.params, "bse": self.bse, "converged": self.converged}
        parts = (
            f"{name}={np.array2string(np.asarray(x), precision=4)}" for name, x in shown.items()
        )
        return f"Fit({', '.join(parts)})"

    @property
    def bse(self) -> Array:
        """The standard errors."""
        return jnp.sqrt(jnp.diagonal(self.cov, axis1=-2, axis2=-1))

    @property
    def tvalues(self) -> Array:
        """The coefficients over their standard errors."""
        return self.params / self.bse

    @property
    def pvalues(self) -> Array:
        """Two-sided, for each coefficient being 0."""
        return 2 * self._law().sf(abs(self.tvalues))

    def conf_int(self, alpha: ArrayLike = 0.05) -> Array:
        """Intervals of level 1 − alpha, as a row for each coefficient."""
        margin = self._law().isf(probability("alpha", alpha) / 2) * self.bse
        return jnp.stack([self.params - margin, self.params + margin], axis=-1)

    def estimate(self, which: ArrayLike = slice(None)) -> Estimate:
        """A `js.Estimate` of one coefficient, of a slice or list of them, or by default of all.

        A vector of reals gives that combination of the coefficients, such as [0.0, 1.0, -1.0].
        """
        contrast = self._contrast(which)
        if not jnp.issubdtype(contrast.dtype, jnp.floating):
            value, error = self.params[contrast], self.bse[contrast]
        else:
            value = matmul(contrast, self.params)
            error = jnp.sqrt(jnp.sum(matmul(contrast, self.cov) * contrast, axis=-1))
        return Estimate(value, error, df=self.df, converged=self.converged)

    def wald_test(self, which: ArrayLike) -> Test:
        """A `js.Test` that what `estimate(which)` estimates is 0: by F with `df`, else by χ²."""
        contrast = self._contrast(which)
        if not jnp.issubdtype(contrast.dtype, jnp.floating):
            contrast = np.eye(len(self.params))[contrast]
        contrast = jnp.atleast_2d(contrast)
        root, is_regular = inverse_root(matmul(matmul(contrast, self.cov), contrast.T))
        square = jnp.sum(matmul(root, matmul(contrast, self.params)) ** 2)
        square, count = jnp.where(is_regular & self.converged, square, jnp.nan), len(contrast)
        if self.df is None:
            return Test(continuous.chi2.sf(square, count), square)
        return Test(continuous.f.sf(square / count, count, self.df), square / count)

    def _law(self) -> continuous.Continuous:
        return continuous.norm if self.df is None else continuous.t(self.df)

    def _contrast(self, which: ArrayLike) -> ArrayLike:
        """Checked positions, or weights."""
        count = len(self.params)
        given = np.arange(count)[which] if isinstance(which, slice) else which
        given = given if eqx.is_array(given) else np.asarray(given)
        if jnp.issubdtype(given.dtype, jnp.floating) and given.shape[-1:] == (count,):
            return given
        try:
            return np.arange(count)[np.asarray(given)]
        except IndexError:
            raise InputError(
                f"expected positions from 0 to {count - 1}, or {count} real weights, not {which}; "
                "X has an intercept only if you add one, with js.stats.add_constant"
            ) from None
