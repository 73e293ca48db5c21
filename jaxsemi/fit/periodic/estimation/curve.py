"""A curve: its columns (a level, a slope, the trend's bends, harmonics), values and bands."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from jaxsemi.fit.periodic.estimation.sampling import Sampling

MOST_BENDS = 30
BLOCK_ENTRIES = 2**17


@dataclass(frozen=True)
class Columns:
    """A line plus sin(πkx) over the span is a natural spline whose roughness is diagonal in k.

    The trend's columns have mean zero over the rows, and go on along their tangents outside.
    """

    start: float
    span: float
    trend_terms: int
    harmonics: int
    trend_means: np.ndarray | float = 0.0

    @classmethod
    def for_sampling(cls, sampling: Sampling, harmonics: int) -> Self:
        """No bend is shorter than four cycles, and one cycle cannot tell a trend from the curve."""
        bends = int(min(sampling.span / 2, len(sampling.cycles) / 8, MOST_BENDS))
        terms = 1 + bends if sampling.span > 1.25 else 0
        uncentred = cls(float(sampling.cycles[0]), sampling.span, terms, harmonics)
        sample = sampling.cycles[:: 1 + len(sampling.cycles) // 20_000]
        return replace(uncentred, trend_means=uncentred._trend(sample).mean(axis=1)[:, None])

    @property
    def trend(self) -> slice:
        return slice(1, 1 + self.trend_terms)

    @property
    def bends(self) -> slice:
        return slice(2, 1 + self.trend_terms)

    @property
    def periodic(self) -> slice:
        return slice(1 + self.trend_terms, self.width)

    @property
    def width(self) -> int:
        return 1 + self.trend_terms + 2 * self.harmonics

    def blocks(self, cycles: np.ndarray, trend: bool = True) -> Iterator[tuple[slice, np.ndarray]]:
        """The transposed design matrix, in pieces of rows that stay in the processor's cache."""
        size = max(BLOCK_ENTRIES // self.width, 256)
        for first in range(0, len(cycles), size):
            rows = slice(first, first + size)
            block = np.empty((self.width, len(cycles[rows])))
            block[0] = 1
            block[self.trend] = self._trend(cycles[rows]) if trend else 0
            waves = powers(2 * np.pi * (cycles[rows] % 1), self.harmonics)
            block[self.periodic][0::2], block[self.periodic][1::2] = waves.real, waves.imag
            yield rows, block

    def _trend(self, cycles: np.ndarray) -> np.ndarray:
        position = (cycles - self.start) / self.span
        inside = np.clip(position, 0, 1)
        orders = np.arange(1, self.trend_terms)[:, None]
        waves = powers(np.pi * inside, len(orders))
        bends = waves.imag
        if (position != inside).any():
            bends += np.pi * orders * waves.real * (position - inside)
        return np.vstack([position, bends])[: self.trend_terms] - self.trend_means


@dataclass(frozen=True)
class Curve:
    """Coefficients, with two accounts of their error.

    The posterior covariance trusts the noise model. The sandwich covariance takes the scatter
    between groups of cycles as it is, so it sees a shape that varies; but it is noisy when cycles
    are few. A band uses the larger of the two.
    """

    columns: Columns
    coefficients: np.ndarray
    posterior: np.ndarray
    sandwich: np.ndarray
    freedom: tuple[float, float]
    """The degrees of freedom of the two covariances."""
    drift: tuple[Any, Any] = ((0.0,), (0.0,))
    """Times, and values there that are joined by lines and added to the trend."""
    lean: float = 0.0
    """For skewed noise, its skewness over its standard deviation."""

    def __call__(self, cycles: np.ndarray, trend: bool = True) -> np.ndarray:
        values = np.empty(len(cycles))
        for rows, block in self.columns.blocks(cycles, trend):
            values[rows] = self.coefficients @ block
        return values + trend * np.interp(cycles, *self.drift)

    def periodic_part(self, cycles: np.ndarray, derivative: int = 0) -> np.ndarray:
        """The harmonics alone, to three digits, at a cost that does not grow with their number."""
        count = self.columns.harmonics
        size = 2 ** int(np.log2(count) + 7)
        cosines, sines = self.coefficients[self.columns.periodic].reshape(-1, 2).T
        terms = (cosines - 1j * sines) * (2j * np.pi * np.arange(1, count + 1)) ** derivative
        grid = np.fft.irfft(np.append(0, terms), size) * size / 2
        return grid[np.rint(cycles * size).astype(np.int64) % size]

    def half_width(self, cycles: np.ndarray, trend: bool = True) -> np.ndarray:
        """Half the width of the 95% band."""
        from scipy.special import stdtrit  # A search for the period never needs to import it.

        widths, (model_factor, excess_factor) = np.empty(len(cycles)), stdtrit(self.freedom, 0.975)
        for rows, block in self.columns.blocks(cycles, trend):
            modelled = np.sum(self.posterior @ block * block, axis=0)
            excess = (np.sum(self.sandwich @ block * block, axis=0) - modelled).clip(0)
            widths[rows] = np.sqrt(model_factor**2 * modelled + excess_factor**2 * excess)
        return widths

    def margins(self, cycles: np.ndarray, trend: bool = True) -> np.ndarray:
        """How far the 95% band reaches below the curve, and above it.

        A sample that missed the long tail has both a low mean and a small standard error. An
        estimate of skewness γ needs about 0.74γ more of its half width on that side (Cornish and
        Fisher's term for a t statistic), and γ falls from the noise's in step with the error.
        Such a sample understates the skewness too, which is therefore raised by half.
        """
        widths = self.half_width(cycles, trend)
        skewness = np.clip(1.5 * self.lean * widths / 2, -2, 2)
        return widths * (1 + 0.74 * np.maximum([-skewness, skewness], 0))


def powers(angles: np.ndarray, count: int) -> np.ndarray:
    """exp(ik·angle) for k = 1..count, by doubling: a product costs far less than a sine."""
    powers = np.empty((count, len(angles)), complex)
    powers[:1] = np.exp(1j * angles)
    done = 1
    while done < count:
        more = min(done, count - done)
        np.multiply(powers[:more], powers[done - 1], out=powers[done : done + more])
        done += more
    return powers
