"""Series with a known periodic curve, sampled and spoilt in the ways that real ones are."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

Shape = Callable[[np.ndarray], np.ndarray]


def _distance(cycles: np.ndarray, phase: float) -> np.ndarray:
    return np.abs((cycles - phase + 0.5) % 1 - 0.5)


SHAPES: dict[str, Shape] = {
    "sine": lambda u: np.sin(2 * np.pi * u + 1),
    "two waves": lambda u: np.sin(2 * np.pi * u) + 0.4 * np.cos(4 * np.pi * u + 1),
    "skewed": lambda u: sum(
        2.0 ** (1 - k) * np.sin(k * (2 * np.pi * u + 0.3)) for k in range(1, 7)
    ),
    "fast rise": lambda u: 2 * np.interp(u % 1, [0, 0.15, 0.35, 0.6, 1], [0, 1, 0.5, 0.2, 0]),
    "eclipses": lambda u: (
        -sum(
            depth * np.exp(-((_distance(u, phase) / 0.045) ** 2))
            for depth, phase in [(3, 0.3), (1.2, 0.8)]
        )
    ),
    "plateau": lambda u: np.tanh(40 * (0.2 - _distance(u, 0.55))),
}


class Series(NamedTuple):
    """Times in periods, values, and their measurement errors if those are known."""

    cycles: np.ndarray
    values: np.ndarray
    errors: np.ndarray | None = None


def red_noise(
    rng: Generator, cycles: np.ndarray, time: float, shocks: np.ndarray | float = 0
) -> np.ndarray:
    """An Ornstein–Uhlenbeck process of variance 1, plus shocks that decay with it."""
    decays = np.exp(-np.diff(cycles, prepend=-np.inf) / time)
    noise = (rng.normal(size=len(cycles)) * np.sqrt(1 - decays**2) + shocks).tolist()
    for row, decay in enumerate(decays[1:].tolist(), 1):
        noise[row] += decay * noise[row - 1]
    return np.array(noise)


def spikes(rng: Generator, count: int, size: float) -> np.ndarray:
    """Normal values in 3% of the rows."""
    return size * rng.normal(size=count) * (rng.random(count) < 0.03)


def variation(rng: Generator, cycles: np.ndarray, shape: Shape) -> np.ndarray:
    """Each cycle's own amplitude and second harmonic, about a mean of zero."""
    amplitude, harmonic = 0.3 * rng.normal(size=(2, int(cycles[-1]) + 1))[:, cycles.astype(int)]
    return amplitude * shape(cycles) + harmonic * np.cos(4 * np.pi * cycles)


def hourly(
    days: int = 40, *, red: bool = True, spiky: bool = False, varying: bool = False
) -> Callable[[Generator, Shape], Series]:
    """24 rows a cycle."""

    def draw(rng: Generator, shape: Shape) -> Series:
        cycles = np.arange(24 * days) / 24
        values = shape(cycles) + 0.5 * red_noise(rng, cycles, 0.3 if red else 1e-9)
        values += spiky * spikes(rng, len(cycles), 4) + varying * variation(rng, cycles, shape)
        return Series(cycles, values)

    return draw


def shocks(rng: Generator, shape: Shape) -> Series:
    cycles = np.arange(960) / 24
    return Series(cycles, shape(cycles) + 0.5 * red_noise(rng, cycles, 0.3, spikes(rng, 960, 6)))


def uneven(rng: Generator, shape: Shape) -> Series:
    """Random times with two long outages, red and white noise, and spikes."""
    cycles = np.sort(rng.uniform(0, 50, 1200))
    cycles = cycles[(np.abs(cycles - 12) > 3) & (np.abs(cycles - 37) > 2)]
    noise = 0.5 * red_noise(rng, cycles, 0.3) + 0.3 * rng.normal(size=len(cycles))
    return Series(cycles, shape(cycles) + noise + spikes(rng, len(cycles), 4))


def monthly(rng: Generator, shape: Shape) -> Series:
    """25 years, on a curved trend of mean zero."""
    cycles = np.arange(300) / 12
    trend = 0.2 * (cycles - cycles.mean()) + 0.02 * (cycles - cycles.mean()) ** 2
    return Series(cycles, shape(cycles) + trend - trend.mean() + 0.4 * red_noise(rng, cycles, 0.15))


def light_curve(
    noise: float, *, spiky: bool = False, unequal: bool = False
) -> Callable[[Generator, Shape], Series]:
    """100 rows over 800 cycles."""

    def draw(rng: Generator, shape: Shape) -> Series:
        cycles = np.sort(rng.uniform(0, 800, 100))
        errors = noise * np.exp(0.6 * unequal * rng.normal(size=100))
        values = shape(cycles) + errors * rng.normal(size=100) + spiky * spikes(rng, 100, 1.5)
        return Series(cycles, values, errors if unequal else None)

    return draw


SETTINGS: dict[str, Callable[[Generator, Shape], Series]] = {
    "white noise": hourly(red=False),
    "red noise": hourly(),
    "red noise and spikes": hourly(spiky=True),
    "red noise and shocks": shocks,
    "red noise and a varying shape": hourly(varying=True),
    "all three": hourly(spiky=True, varying=True),
    "all three, 8 cycles": hourly(8, spiky=True, varying=True),
    "uneven times with outages": uneven,
    "monthly with a trend": monthly,
    "light curve": light_curve(0.15),
    "light curve, precise": light_curve(0.03),
    "light curve with spikes": light_curve(0.15, spiky=True),
    "light curve with known errors": light_curve(0.15, unequal=True),
}
