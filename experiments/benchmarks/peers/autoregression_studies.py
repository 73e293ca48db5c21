"""Autoregression studies without JAX. Each returns n × the squared error of every replication."""

import numpy as np
from scipy.signal import lfilter

from experiments.benchmarks.peers.autoregression_numpy import one_step

LENGTH, BURN_IN = 1000, 128


def statsmodels_m1(seed: int, replications: int) -> np.ndarray:
    """Least squares, one series at a time."""
    from statsmodels.tsa.ar_model import AutoReg

    rng, errors = np.random.Generator(np.random.SFC64(seed)), np.empty(replications)
    for index in range(replications):
        series = lfilter([1], [1, -0.5], rng.standard_normal(BURN_IN + LENGTH + 1))[BURN_IN:]
        errors[index] = AutoReg(series, 1, trend="n").fit().params[0] - 0.5
    return LENGTH * errors**2


def numpy_m2(seed: int, replications: int, batch: int) -> np.ndarray:
    """The sieve one-step under independence."""
    innovations = _laplace(seed, (replications, BURN_IN + LENGTH + 1))
    series = lfilter(np.float32([1]), np.float32([1, -0.5]), innovations)[:, BURN_IN:]
    return _losses(series, np.array([0.5]), False, batch)


def numpy_m7(seed: int, replications: int, batch: int) -> np.ndarray:
    """The sieve one-step given x1. The recursion is vectorised over all replications."""
    series = _laplace(seed, (BURN_IN + LENGTH + 2, replications))
    for older, old, new in zip(series, series[1:], series[2:], strict=False):
        new *= 1 + 0.5 * np.tanh(old)
        new += 0.4 * old + 0.3 * older
    return _losses(np.ascontiguousarray(series[BURN_IN:].T), np.array([0.4, 0.3]), True, batch)


def _laplace(seed: int, shape: tuple[int, int]) -> np.ndarray:
    centred = np.random.Generator(np.random.SFC64(seed)).random(shape, np.float32) - 0.5
    return np.copysign(np.log(1 + 2**-23 - 2 * np.abs(centred)) / 2**0.5, centred)


def _losses(series: np.ndarray, truth: np.ndarray, conditional: bool, batch: int) -> np.ndarray:
    parts = (series[first : first + batch] for first in range(0, len(series), batch))
    estimates = np.concatenate([one_step(part, len(truth), conditional)[0] for part in parts])
    return LENGTH * np.sum((estimates - truth) ** 2, axis=1)
