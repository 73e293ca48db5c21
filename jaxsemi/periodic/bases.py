"""Orthonormal bases of L₂[0, 1] (3.1)."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from jaxsemi.core.arrays import Table, namespace
from jaxsemi.core.parameters import Component


class Basis(Component):
    """Functions φ₁, φ₂, … that are orthonormal and bounded."""

    default_kind: ClassVar[str] = "trigonometric"

    @abstractmethod
    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        """φ_j(t) for j ≤ count, with a row for each time."""


class Trigonometric(Basis):
    """1, √2 cos 2πt, √2 sin 2πt, √2 cos 4πt, and so on."""

    kind: ClassVar[str] = "trigonometric"

    def evaluate(self, times: np.ndarray, count: int) -> np.ndarray:
        angles = 2 * np.pi * np.outer(times, np.arange(count // 2 + 1))
        waves = np.stack([np.cos(angles), np.sin(angles)]).transpose(0, 2, 1)
        return by_index(waves * wave_norms(count // 2 + 1)[..., None])[:count].T


def midpoints(cells: int) -> np.ndarray:
    """The midpoints of equal cells of [0, 1]."""
    return (np.arange(cells) + 0.5) / cells


def wave_norms(frequencies: int) -> np.ndarray:
    """The factors that make cos 2πkt (row 0) and sin 2πkt (row 1) orthonormal, from k = 0."""
    norms = np.full((2, frequencies), math.sqrt(2))
    norms[:, 0] = 1, 0
    return norms


def by_index(waves: Table) -> Table:
    """Rows of cosine and sine terms, as one sequence in the order j = 1, 2, 3, …"""
    xp = namespace(waves)
    interleaved = xp.reshape(xp.moveaxis(waves[:, 1:], 0, 1), (-1, *waves.shape[2:]))
    return xp.concatenate([waves[0, :1], interleaved])


def by_wave(coefficients: Table) -> Table:
    """The inverse of `by_index`, for an odd number of coefficients."""
    xp = namespace(coefficients)
    return xp.concatenate([coefficients[:1], xp.zeros(1), coefficients[1:]]).reshape(-1, 2).T


def trigonometric_coefficients(values: Table) -> Table:
    """The mean of values·φ_j over the cells' midpoints, for every j that the cells resolve."""
    xp, cells = namespace(values), len(values)
    frequencies = (cells + 1) // 2
    # Centring first keeps a large mean from leaking into the other terms through rounding.
    mean = values.mean()
    shift = np.exp(1j * np.pi * np.arange(frequencies) / cells)
    sums = xp.conj(xp.fft.rfft(values - mean)[:frequencies]) * shift / cells
    waves = xp.stack([sums.real, sums.imag]) * wave_norms(frequencies)
    return xp.concatenate([mean[None], by_index(waves)[1:]])
