"""Moments of the noise's coefficients from dense matrices over every cell of [0, n]."""

import numpy as np
from scipy.linalg import toeplitz


def kernels(reversion, periods, table):
    """What each Σφ_j Δξ/√n gains from each cell's drive, where the drive arrives at its end."""
    cells = periods * len(table)
    decay = np.exp(-reversion * np.arange(cells) / len(table))
    increments = toeplitz(np.diff(decay, prepend=0), np.eye(cells)[0])
    return increments.T @ np.tile(table, (periods, 1)) / np.sqrt(periods)


def cell_integral(reversion, samples, power):
    """∫ e^(−power·reversion·s) ds over one cell."""
    return -np.expm1(-power * reversion / samples) / (power * reversion)


def covariance(reversion, periods, table):
    gains = kernels(reversion, periods, table)
    return cell_integral(reversion, len(table), 2) * gains.T @ gains
