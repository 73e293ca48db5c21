import jax
import numpy as np
import pytest
from scipy.special import ndtri

from jaxsemi.core import draws
from tests.checks import assert_mean


@pytest.mark.parametrize(("x64", "error"), [(False, 2e-6), (True, 1e-10)])
def test_the_normal_quantile_is_right_to_the_furthest_tail(x64, error):
    small = np.geomspace(1, 2**31, 3000).astype(np.uint32) - 1
    bits = np.concatenate([small, ~small])
    with jax.enable_x64(x64):
        levels, normals = jax.jit(lambda b: (draws.to_uniform(b), draws.to_normal(b)))(bits)
    levels = np.asarray(levels, np.float64)
    assert 0 < levels.min() < levels.max() < 1
    np.testing.assert_allclose(normals, ndtri(levels), rtol=error)


def test_draws_are_unrelated_to_each_other_and_to_split_keys():
    @jax.jit
    def draw(key):
        keys = jax.random.key_data(jax.random.split(key, 100_000))
        return draws.normal(key, (100_000, 2)), draws.to_normal(keys)

    values = np.hstack(draw(jax.random.key(0)))
    assert_mean(values[:, :, None] * values[:, None, :], np.eye(4))
