from decimal import Decimal, localcontext

import jax
import numpy as np
import pytest

from jaxsemi.noise.decay import langevin_ratio, mean_decay

POINTS = np.array([1e-9, 1e-4, 0.0999, 0.1001, 0.4999, 0.5001, 3.0, 1e3, 1e6])


def exact_decay(x):
    return (1 - (-x).exp()) / x


def exact_ratio(x):
    return ((1 + (-2 * x).exp()) / (1 - (-2 * x).exp()) - 1 / x) / x


@pytest.mark.parametrize(
    ("function", "exact"), [(lambda x: mean_decay(-x), exact_decay), (langevin_ratio, exact_ratio)]
)
def test_values_and_slopes_match_long_arithmetic(function, exact):
    with localcontext(prec=90):
        points, step = list(map(Decimal, POINTS)), Decimal("1e-25")
        values = [float(exact(x)) for x in points]
        slopes = [float((exact(x + step) - exact(x - step)) / (2 * step)) for x in points]
    np.testing.assert_allclose(function(POINTS), values, rtol=1e-12)
    single = jax.jit(jax.vmap(jax.value_and_grad(function)))(POINTS)
    np.testing.assert_allclose(single[0], values, rtol=1e-5)
    np.testing.assert_allclose(single[1], slopes, rtol=2e-3)
