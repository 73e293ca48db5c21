"""Generalised least squares on blocks of rows, so that memory does not grow with rows × columns."""

from collections.abc import Iterable

import numpy as np

from jaxsemi.fit.periodic.columns import Columns
from jaxsemi.fit.periodic.noise import Covariance
from jaxsemi.fit.periodic.sampling import Sampling

STORED_ENTRIES = 2**26
"""Matrices are kept up to this size in all. A larger one is rebuilt for each pass."""

Blocks = Iterable[tuple[slice, np.ndarray]]


class Design:
    """The columns at the observed times."""

    def __init__(self, sampling: Sampling, columns: Columns) -> None:
        self.sampling, self.columns = sampling, columns
        self.size = len(sampling.cycles) * columns.width
        self._stored = list(columns.blocks(sampling.cycles)) if self.size <= STORED_ENTRIES else []

    def blocks(self) -> Blocks:
        return self._stored or self.columns.blocks(self.sampling.cycles)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        return np.concatenate([coefficients @ block for _, block in self.blocks()])


class Regression:
    """A design after whitening, with its Gram matrix."""

    def __init__(self, design: Design, noise: Covariance) -> None:
        self.design, self.noise = design, noise
        fits = 2 * design.size <= STORED_ENTRIES
        self._stored = list(noise.whiten_blocks(design.blocks())) if fits else []
        self.gram: np.ndarray = np.zeros((design.columns.width,) * 2)
        for _, block in self._blocks():
            self.gram += block @ block.T

    def moments(self, whitened: np.ndarray) -> np.ndarray:
        """X′y."""
        return np.sum([block @ whitened[rows] for rows, block in self._blocks()], axis=0)

    def group_moments(self, whitened: np.ndarray) -> np.ndarray:
        """X′y within each group of cycles."""
        sampling = self.design.sampling
        sums = np.zeros((sampling.group_count, len(self.gram)))
        for rows, block in self._blocks():
            groups = sampling.groups[rows]
            present = np.arange(groups[0], groups[-1] + 1)
            sums[present] += ((groups == present[:, None]) * whitened[rows]) @ block.T
        return sums

    def _blocks(self) -> Blocks:
        return self._stored or self.noise.whiten_blocks(self.design.blocks())
