"""The JAX forms of the small routines, against NumPy."""

import jax
import numpy as np
import pytest

from jaxsemi.autoregression.algebra.solvers import inverse_root, regress
from jaxsemi.autoregression.smoothers.ranks import RANK_LEVELS, quantiles, ranks
from jaxsemi.autoregression.smoothers.seldom import seldom
from tests.quickly import quickly


@pytest.mark.parametrize("size", [3, 4])
def test_solvers_skip_a_dependent_column_whether_written_out_or_looped(size):
    target, *design = np.random.default_rng(0).normal(size=(size + 1, 50))
    design, free = np.array(design), np.arange(size) != 1
    design[1] = 2 * design[0]
    fit, root = quickly(lambda y, x: (regress(y, x), inverse_root(x @ x.T)))(target, design)
    coefficients = np.linalg.lstsq(design[free].T, target)[0]
    assert fit.singular
    np.testing.assert_allclose(fit.coefficients, np.insert(coefficients, 1, 0), atol=1e-5)
    np.testing.assert_allclose(fit.residuals, target - coefficients @ design[free], atol=1e-5)
    for whitener in (fit.whitener, root):
        products = whitener @ design @ design.T @ whitener.T
        np.testing.assert_allclose(products, np.diag(free), atol=1e-5)


def test_ranks_agree_with_ties_and_without():
    values = np.random.default_rng(0).normal(size=(2, 300)).astype(np.float32)
    values[1] = values[1].round()

    def ranked(values):
        return (knots := quantiles(values, RANK_LEVELS)), ranks(values, knots)

    for ours, theirs in zip(quickly(ranked)(values), ranked(values), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_work_that_is_seldom_needed_is_skipped_and_has_a_gradient():
    squares, is_needed = jax.vmap(seldom(jax.numpy.square)), np.arange(16) == 5
    values = np.arange(16.0)
    assert quickly(squares)(is_needed, values).tolist() == [0] * 4 + [16, 25] + [0] * 10
    assert quickly(jax.grad(lambda x: squares(is_needed, x)[5]))(values)[5] == 10
