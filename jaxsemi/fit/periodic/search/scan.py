"""A quick look at every frequency, which treats the harmonics as if they were uncorrelated.

The power at frequency f is |e′C⁻¹y|²/e′C⁻¹e with eᵢ = exp(2πi·f·tᵢ): the gain in log likelihood
from a sine wave. Noise of covariance C gives it a mean of 1. Times run from 0 to 1.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from jaxsemi.fit.periodic.estimation.noise import Covariance
from jaxsemi.fit.periodic.estimation.sampling import quantile

LEVELS = (1, 2, 4, 8)
"""The numbers of harmonics whose powers are added."""
POINTS_A_PEAK = 4
_PROBES_A_DECADE = 6
NARROWEST_BAND = 12
_KERNEL_VARIANCE = 0.55


class Excess(NamedTuple):
    """How many times stronger the noise is than its model says, in broad bands of frequency.

    Without it, a long period with many harmonics would explain any spectrum that the model lacks.
    """

    frequencies: np.ndarray
    ratios: np.ndarray
    nyquist: float

    def at(self, frequencies: np.ndarray) -> np.ndarray:
        """Harmonics that a grid cannot show gain nothing.

        Their aliases could fit a trend, or let a fifth of a year pass for the year in monthly data.
        """
        ratios = np.interp(frequencies, self.frequencies, self.ratios)
        return np.where(frequencies > self.nyquist + 1, 1e9, ratios)


class Spectrum:
    """The power of residuals about their line, at multiples of the frequency 1/POINTS_A_PEAK."""

    def __init__(self, times: np.ndarray, residuals: np.ndarray, noise: Covariance) -> None:
        self.times, self.noise = times, noise
        line = np.array([np.ones(len(times)), times])
        duals = np.array([noise.solve(column) for column in line])
        residuals = residuals - np.linalg.solve(duals @ line.T, duals @ residuals) @ line
        self.weighted = noise.solve(residuals)
        self.weighted /= np.sqrt(residuals @ self.weighted / len(times)) or 1.0

    def powers(self, first: int, last: int) -> np.ndarray:
        """At these multiples and all between."""
        probes = np.geomspace(first, last, 2 + int(_PROBES_A_DECADE * math.log10(last / first)))
        informations = [self._information(probe / POINTS_A_PEAK) for probe in probes]
        sums = fourier_sums(self.times / POINTS_A_PEAK, self.weighted, first, last + 1 - first)
        return np.abs(sums) ** 2 / np.interp(np.arange(first, last + 1), probes, informations)

    def excess(self, nyquist: float) -> Excess:
        """Each band's mean power, where that is clearly over 1. No one peak counts for much."""
        top = max(min(nyquist, 2 * len(self.times)), 2)
        powers, edges = self.powers(POINTS_A_PEAK, int(POINTS_A_PEAK * top)), [0]
        while edges[-1] < len(powers):
            edges.append(edges[-1] + max(NARROWEST_BAND * POINTS_A_PEAK, edges[-1] // 3))
        bands = np.split(powers, edges[1:-2])
        means = np.array([np.minimum(band, 8 * quantile(band, 0.5)).mean() for band in bands])
        widths = np.array([len(band) for band in bands]) / POINTS_A_PEAK
        ratios = np.where(means > 1 + 2 / np.sqrt(widths), means, 1.0)
        return Excess(1 + widths.cumsum() - widths / 2, ratios, nyquist)

    def excess_near(self, frequency: float) -> float:
        """How many times stronger the noise is around a frequency than its model says."""
        reach = min(frequency / 2 + 1, max(12, frequency / 50))
        ends = (max(round(POINTS_A_PEAK * (frequency + side)), 1) for side in (-reach, reach))
        return max(float(self.powers(*ends).mean()) / (1 + (2 * reach) ** -0.5), 1.0)

    def _information(self, frequency: float) -> float:
        if not self.noise.decays.any():
            return float(np.sum(1 / (self.noise.red + self.noise.white)))
        angles = 2 * np.pi * frequency * self.times
        return sum(wave @ self.noise.solve(wave) for wave in (np.cos(angles), np.sin(angles)))


class Scan(NamedTuple):
    """Rough log Bayes factors for a curve of so many harmonics, on a grid as fine as they need."""

    harmonics: int
    first: int
    scores: np.ndarray

    @classmethod
    def each_level(
        cls, spectrum: Spectrum, lowest: float, highest: float, top: float
    ) -> list[Self]:
        """No power above the frequency `top` is counted, as it would be counted twice."""
        first = max(math.floor(lowest * POINTS_A_PEAK), 1)
        last = math.ceil(highest * POINTS_A_PEAK)
        orders, limit = range(1, LEVELS[-1] + 1), max(POINTS_A_PEAK * top, last)

        def band(start: int, end: int) -> np.ndarray:
            found = np.zeros(end + 1 - start, np.float32)
            if (seen := int(min(end, limit))) >= start:
                found[: seen + 1 - start] = spectrum.powers(start, seen)
            return found

        if last < 1.25 * first:
            bands = [band(k * first, k * last) for k in orders]
        else:
            whole = band(first, LEVELS[-1] * last)
            bands = [whole[(k - 1) * first : k * last + 1 - first] for k in orders]
        scans = []
        for level in LEVELS:
            # Harmonic k of this grid's point level·j + r is at the band's point k·j + k·r/level.
            sums = np.zeros((level, last - first), np.float32)
            for k, r in np.ndindex(level, level):
                sums[r] += bands[k][round((k + 1) * r / level) :: k + 1][: last - first]
            height = min(len(spectrum.times) / 4, 100) / level
            scores = height / (1 + height) * sums.T.ravel() - level * math.log1p(height)
            scans.append(cls(level, level * first, scores))
        return scans

    def frequencies(self, points: np.ndarray) -> np.ndarray:
        return (self.first + points) / (self.harmonics * POINTS_A_PEAK)

    def points(self, frequencies: np.ndarray) -> np.ndarray:
        nearest = np.rint(frequencies * self.harmonics * POINTS_A_PEAK) - self.first
        return nearest.astype(int).clip(0, len(self.scores) - 1)

    def peaks(self, count: int) -> np.ndarray:
        """The frequencies of the highest, under a prior that favours no order of magnitude."""
        padded = np.pad(self.scores, 1, constant_values=-np.inf)
        points = np.flatnonzero((self.scores >= padded[:-2]) & (self.scores > padded[2:]))
        merits = self.scores[points] - np.log(self.first + points)
        best = np.argpartition(-merits, min(count, len(points)) - 1)[:count]
        return self.frequencies(points[best])


def _quick_length(least: int) -> int:
    """The next with only small prime factors. SciPy's FFT takes a search's time to import."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in (1, 3, 5, 9, 15, 25, 27, 45))


def fourier_sums(times: np.ndarray, weights: np.ndarray, first: int, count: int) -> np.ndarray:
    """Σᵢ wᵢ·exp(−2πi·j·tᵢ) for `count` whole numbers j from `first`, to about 1% of √Σw².

    Each weight is spread over four points of a grid by a Gaussian, which the FFT's result is then
    divided by.

    >>> abs(fourier_sums(np.array([0.0, 0.1]), np.ones(2), 5, 6))[[0, 5]].round(1)
    array([0., 2.], dtype=float32)
    """
    size, half = _quick_length(2 * count + 8), count // 2
    shifted = weights * np.exp(-2j * np.pi * ((first + half) * times % 1))
    cells = np.floor(size * times).astype(int) + np.arange(-1, 3)[:, None]
    spread = shifted * np.exp(-((cells - size * times) ** 2) / (2 * _KERNEL_VARIANCE))
    grid = np.zeros(size, np.complex64)
    np.add.at(grid, cells.ravel() % size, spread.ravel().astype(np.complex64))
    sums = np.fft.fft(grid, norm="forward")  # With no norm, NumPy works in float64.
    angles = np.arange(-half, count - half, dtype=np.float32) * (2 * np.pi / size)
    kernel = math.sqrt(2 * np.pi * _KERNEL_VARIANCE) * np.exp(-_KERNEL_VARIANCE / 2 * angles**2)
    return np.concatenate([sums[size - half :], sums[: count - half]]) * (size / kernel)
