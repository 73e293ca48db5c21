"""The paper's procedure, formula by formula, in plain NumPy: the truth for the fast code."""

import math

import numpy as np


def pinsker(beta, radius, n, count, noise_bound=0.5):
    tau = (beta + 1) * (2 * beta + 1) / (math.pi ** (2 * beta) * beta)
    omega = (tau * radius * n / noise_bound) ** (1 / (2 * beta + 1))
    d, j = min(math.floor(omega / math.log(n + 1)), count), np.arange(1, count + 1)
    return np.where(j <= d, 1.0, 1 - np.minimum(j / omega, 1) ** beta), d


def grid(n, count, noise_bound=0.5):
    log = math.log(n + 1)
    return [
        pinsker(beta, i / log, n, count, noise_bound)
        for beta in range(1, math.floor(100 + math.sqrt(log)) + 1)
        for i in range(1, math.floor(log**2) + 1)
    ]


def paper_constant(d, n, noise_bound=0.5):
    trace_bound = 0.25 * (d - 6) / 2 if d >= 7 else 0.0
    return trace_bound / (n * (math.log(n + 1) + math.sqrt(d * 2 * noise_bound / n)))


def shrunk(observed, d, c):
    result = observed.copy()
    if d:
        result[..., :d] *= 1 - c / np.linalg.norm(observed[..., :d], axis=-1, keepdims=True)
    return result


def selected(observed, variance, n, candidates, constant=lambda d: 0.0, choose_shrunk=True):
    """The estimates of (4.7), for a row of θ̂ and a σ̂ in each replication."""
    rho, variance = (3 + math.log(n)) ** -2, variance[:, None]
    best, estimates = np.full(len(observed), np.inf), np.zeros_like(observed)
    for gamma, d in {(gamma.tobytes(), d): (gamma, d) for gamma, d in candidates}.values():
        improved = shrunk(observed, d, constant(d))
        star = improved if choose_shrunk else observed
        terms = gamma**2 * star**2 - 2 * gamma * (star * observed - variance / n)
        cost = np.sum(terms + rho * variance * gamma**2 / n, axis=1)
        estimates[cost < best] = (gamma * improved)[cost < best]
        best = np.minimum(cost, best)
    return estimates
