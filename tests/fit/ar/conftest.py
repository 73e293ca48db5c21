"""Series of one length and order, so that the tests share compiled code."""

import numpy as np
import pytest


@pytest.fixture(scope="session")
def simulate():
    def simulate_series(seed, count=None, law="laplace", tilt=0.0, length=402):
        """X = 1 + 0.5·x1 + 0.2·x2 + (1 + tilt·tanh(x1 − 3))·η, whose mean is 10/3."""
        generator, shape = np.random.default_rng(seed), (length + 100, count or 1)
        laws = {
            "laplace": generator.laplace,
            "skewed": lambda size: generator.gamma(2, size=size) - 2,
        }
        shocks, values = laws[law](size=shape) / np.sqrt(2), np.zeros(shape)
        for t in range(2, len(values)):
            scale = 1 + tilt * np.tanh(values[t - 1] - 3)
            values[t] = 1 + 0.5 * values[t - 1] + 0.2 * values[t - 2] + scale * shocks[t]
        return values[100:].T if count else values[100:, 0]

    return simulate_series
