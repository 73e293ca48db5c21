"""Section 6's study in plain array code, shared by the NumPy, Numba and CuPy peers.

It is written for this one study: float32, the tables built once, the weight vectors without
repeats, and one selection for all three estimators, since c_n = 0 here.
"""

from functools import cache
from typing import Any

import numpy as np

PERIODS = (100, 200, 500, 1000)
SLOPE, DIFFUSION, JUMP_SCALE, NOISE_BOUND = -1.0, 0.5, 0.5, 0.5


def signal(t: np.ndarray) -> np.ndarray:
    return t * np.sin(2 * np.pi * t) + t**2 * (1 - t) * np.cos(2 * np.pi * t)


def interleave(sums: Any, n: int, xp: Any = np) -> Any:
    """θ_1, …, θ_n from the integrals against e^(2πikt), k ≥ 0, along the last axis."""
    flat = xp.ascontiguousarray(sums).view(sums.real.dtype)
    coefficients = flat[..., 1 : n + 1] * 2**0.5
    coefficients[..., 0] = flat[..., 0]
    return coefficients


def midpoint_sums(cells: np.ndarray, n: int) -> np.ndarray:
    """Σ cells·e^(2πikt) at the cells' midpoints, for k ≤ n/2."""
    k = np.arange(n // 2 + 1)
    return np.fft.rfft(cells)[..., k].conj() * np.exp(1j * np.pi * k / cells.shape[-1])


class Section6:
    """The tables for one n, as arrays of the module `xp`."""

    def __init__(self, n: int, xp: Any) -> None:
        self.n, self.xp = n, xp
        values = signal((np.arange(2**16) + 0.5) / 2**16)
        theta = interleave(midpoint_sums(values / 2**16, n), n)
        gamma = _distinct_weights(n)
        self.width = gamma.shape[1]
        self.tail = float(np.mean(values**2) - np.sum(theta[: self.width] ** 2))
        price = (2 * gamma.sum(1) + (gamma**2).sum(1) / (3 + np.log(n)) ** 2) / n
        self.theta, self.gamma, self.price, self.misfit = (
            xp.asarray(table, np.float32) for table in (theta, gamma, price, (1 - gamma.T) ** 2)
        )

        a, omega = SLOPE, 2 * np.pi * np.arange(n // 2 + 1)
        deviation = DIFFUSION * np.sqrt(n / 2) * np.ones((len(omega), 2))
        deviation[0] = DIFFUSION * np.sqrt(n), 0
        covariance = DIFFUSION**2 * -np.expm1(a * n) / (1j * omega - a)
        regression = covariance.view(float).reshape(-1, 2) / np.where(deviation, deviation, np.inf)
        total = DIFFUSION**2 * np.expm1(2 * a * n) / (2 * a)
        regression[0, 1] = np.sqrt(total - np.sum(regression**2))
        self.deviation = xp.asarray(deviation.ravel(), np.float32)
        self.regression = xp.asarray(regression.ravel(), np.float32)
        self.passed = xp.asarray(1j * omega / (1j * omega + a) / n, np.complex64)
        self.leaked = xp.asarray(a / (1j * omega + a) / n, np.complex64)

    def exact_losses(self, rng: Any, jump_sums: Any, jump_last: Any) -> Any:
        """Add the Brownian part to the jumps' Σ Y e^(iωT) and Σ Y e^(a(n−T)), and estimate."""
        normals = rng.standard_normal((len(jump_last), len(self.deviation)), dtype=np.float32)
        last = normals @ self.regression + jump_last
        normals *= self.deviation
        integrals = normals.view(np.complex64)
        integrals += jump_sums
        integrals *= self.passed
        integrals += last[:, None] * self.leaked
        observed = interleave(integrals, self.n, self.xp)
        observed += self.theta
        return self.losses(observed)

    def losses(self, observed: Any) -> Any:
        high, low = observed[:, int(self.n**0.5) :], observed[:, : self.width]
        variance = self.xp.einsum("ij,ij->i", high, high)
        costs = (low * low) @ self.misfit
        costs += variance[:, None] * self.price
        error = self.gamma[costs.argmin(1)] * low - self.theta[: self.width]
        return (error * error).sum(1) + self.tail


@cache
def tables(n: int, xp: Any = np) -> Section6:
    return Section6(n, xp)


def _distinct_weights(n: int) -> np.ndarray:
    log = np.log(n + 1)
    beta, multiple = np.indices((int(100 + log**0.5), int(log**2))).reshape(2, -1, 1) + 1.0
    log_tau = np.log((beta + 1) * (2 * beta + 1) / beta) - 2 * beta * np.log(np.pi)
    omega = np.exp((log_tau + np.log(multiple / log * n / NOISE_BOUND)) / (2 * beta + 1))
    j = np.arange(1, int(omega.max()) + 1)
    gamma = np.where(j <= omega // log, 1.0, 1 - np.minimum(j / omega, 1) ** beta)
    return np.unique(gamma.round(12), axis=0)
