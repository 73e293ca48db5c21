"""The marginal likelihood of a frequency, with the curve and the noise's scale integrated out.

The model is that of the fit, cut down so that hundreds of frequencies can be tried: a line, up to
12 harmonics, and red noise with jumps. Times run from 0 to 1, so a frequency is the number of
cycles in the series.
"""

from collections.abc import Iterator
from itertools import compress
from typing import Self

import numpy as np

from jaxsemi.fit.periodic.estimation.curve import BLOCK_ENTRIES, powers
from jaxsemi.fit.periodic.search.noises import Noise
from jaxsemi.fit.periodic.search.shapes import HARMONICS, log_factors

_WIDTH = 2 * HARMONICS + 3
_ROWS_A_BLOCK = BLOCK_ENTRIES // _WIDTH


class Evidence:
    """Log marginal likelihoods of some values, each under whichever noise suits it best."""

    def __init__(self, times: np.ndarray, values: np.ndarray, noises: list[Noise]) -> None:
        self.times, self.values, self.noises = times, values, noises

    def __call__(self, frequencies: np.ndarray) -> np.ndarray:
        size = max(_ROWS_A_BLOCK // len(self.times), 1)
        pieces = np.split(frequencies, range(size, len(frequencies), size))
        return np.concatenate([self.of_cycles(np.outer(piece, self.times)) for piece in pieces])

    def of_cycles(self, cycles: np.ndarray) -> np.ndarray:
        """For each row of `cycles`, which counts the times in the periods of one candidate."""
        frequencies = np.outer(cycles[:, -1] - cycles[:, 0], np.arange(1, HARMONICS + 1))
        scores = []
        for noise in self.noises:
            grams, without = self._grams(noise, cycles)
            excess = noise.excess.at(frequencies)
            scores.append(without + log_factors(grams, len(self.times) - 2, excess))
        return np.max(scores, axis=0)

    def of_no_period(self) -> float:
        return max(self._grams(noise, self.times[None])[1] for noise in self.noises)

    def suited_to(self, frequencies: np.ndarray) -> Self:
        """Without the noises that are far behind the best at all of these frequencies."""
        alone = (type(self)(self.times, self.values, [noise]) for noise in self.noises)
        tops = np.array([evidence(frequencies).max() for evidence in alone])
        noises = list(compress(self.noises, tops > tops.max() - 15))
        return type(self)(self.times, self.values, noises)

    def _grams(self, noise: Noise, cycles: np.ndarray) -> tuple[np.ndarray, float]:
        """The whitened Gram matrices less the line, and the evidence for the line alone."""
        grams = np.zeros((len(cycles), _WIDTH, _WIDTH))
        for _, block in noise.covariance.whiten_blocks(self._blocks(cycles)):
            block = block.reshape(len(cycles), _WIDTH, -1)
            grams += block @ block.mT
        # Data with no noise, or a harmonic that the times hide, must not leave a singular matrix.
        grams[:, range(_WIDTH), range(_WIDTH)] *= 1 + 1e-11
        line, beside = grams[0, :2, :2], grams[:, :2, 2:]
        grams = grams[:, 2:, 2:] - beside.mT @ np.linalg.inv(line) @ beside
        volume = np.linalg.slogdet(line)[1] + np.log(noise.covariance.factors()[0]).sum()
        misfit = (len(self.times) - 2) * np.log(grams[0, -1, -1])
        return grams, noise.log_prior - (volume + misfit) / 2

    def _blocks(self, cycles: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """For every candidate: a level, a slope, the harmonics and the values."""
        for first in range(0, len(self.times), _ROWS_A_BLOCK):
            rows = slice(first, first + _ROWS_A_BLOCK)
            phases = cycles[:, rows] - np.floor(cycles[:, rows])
            waves = powers(2 * np.pi * phases.ravel(), HARMONICS)
            waves = waves.reshape(HARMONICS, *phases.shape).swapaxes(0, 1)
            block = np.empty((len(cycles), _WIDTH, phases.shape[1]))
            block[:, 0], block[:, 1], block[:, -1] = 1, self.times[rows], self.values[rows]
            block[:, 2:-1:2], block[:, 3:-1:2] = waves.real, waves.imag
            yield rows, block.reshape(-1, phases.shape[1])
