"""The model's control variates, from the martingale that an estimator's error is close to."""

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.autoregression.algebra.products import diagonal, gram, matmul
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.rows import Rows

MOST_PARAMETERS = 6
"""With more, there would be too many products to regress on."""


class ScoreProducts(eqx.Module):
    """(Σu_j)(Σu_k) − Σu_j u_k over the rows, for each pair j ≤ k of parameters, divided by n.

    u = D·ε is the term of least squares, and D·ε/σ² that of weighted least squares, at the true θ.
    It is a martingale difference, so each product has mean 0 at any n. The squared error of the
    estimator is close to a combination of them, and the regression finds which. That error
    also shrinks as the innovations' sample variance grows. So for each j there is the sum of
    u_j·u_j·(η² − 1) over distinct triples of rows, which has mean 0 in the same way.
    """

    process: Autoregression
    is_weighted: bool = eqx.field(static=True)

    def __call__(self, rows: Rows) -> Float[Array, " controls"]:
        form, theta, lags = self.process.form, jnp.asarray(self.process.theta), rows.lags
        errors = rows.response - form.mean(theta, lags)
        scales = form.scale_at(list(lags.T), self.process.parameters)
        excess, n = (errors / scales) ** 2 - 1, len(errors)
        weighted = errors / scales**2 if self.is_weighted else errors
        terms = form.mean.derivatives(theta, lags) * weighted
        sums = terms.sum(axis=1)
        pairs = (jnp.outer(sums, sums) - gram(terms)) / n
        # Triples in which the row of η² − 1 is also one of the pair are taken out again.
        repeated = 2 * (sums * matmul(terms, excess) - matmul(terms**2, excess)) / n
        triples = (diagonal(pairs) * excess.sum() - repeated) / n
        return jnp.concatenate([*(row[j:] for j, row in enumerate(pairs)), triples])
