"""Section 6, exactly, in CuPy: a fused kernel spreads the jumps, and cuFFT sums them."""

from functools import cache

import cupy as cp
import numpy as np

from experiments.benchmarks.peers.section6 import JUMP_SCALE, PERIODS, SLOPE, tables

BATCH = 32768
WIDTH = 8

_spread = cp.ElementwiseKernel(
    "float32 phase, float32 period, float32 normal, raw int64 counts, int32 places, int32 points, "
    "float32 n",
    "raw float32 grid, raw float32 last",
    f"""
    int row = i / places;
    if (i % places < counts[row]) {{
        float size = {JUMP_SCALE}f * normal, x = phase * points;
        float decay = {SLOPE}f * (floorf(period * n) + 1 - phase);
        if (decay > -30) atomicAdd(&last[row], size * __expf(decay));
        int first = (int) x - {WIDTH // 2 - 1};
        for (int m = first; m < first + {WIDTH}; m++) {{
            float z = (m - x) / {WIDTH // 2};
            float weight = __expf({2.3 * WIDTH}f * (sqrtf(fmaxf(1 - z * z, 0)) - 1));
            atomicAdd(&grid[row * points + (m & (points - 1))], size * weight);
        }}
    }}
    """,
    "spread_jumps",
)


def study(replications: int) -> np.ndarray:
    """The losses, with a row for each n."""
    rng = _generator()
    sizes = np.diff([*range(0, replications, BATCH), replications]).tolist()
    return cp.stack(
        [cp.concatenate([_batch(rng, n, size) for size in sizes]) for n in PERIODS]
    ).get()


@cache
def _generator() -> cp.random.Generator:
    return cp.random.default_rng(0)


@cache
def _deconvolution(n: int, points: int) -> cp.ndarray:
    z, weights = np.polynomial.legendre.leggauss(48)
    kernel = WIDTH / 2 * weights * np.exp(2.3 * WIDTH * (np.sqrt(1 - z**2) - 1))
    angles = np.outer(np.arange(n // 2 + 1), np.pi * WIDTH * z / points)
    return cp.asarray(1 / (np.cos(angles) @ kernel), np.float32)


def _batch(rng: cp.random.Generator, n: int, size: int) -> cp.ndarray:
    points, places = 1 << (2 * n).bit_length(), int(n + 6 * n**0.5 + 8)
    phase, period = rng.random((2, size, places), np.float32)
    normal = rng.standard_normal((size, places), np.float32)
    grid, last = cp.zeros((size, points), np.float32), cp.zeros(size, np.float32)
    _spread(phase, period, normal, rng.poisson(n, size), places, points, n, grid, last)
    sums = cp.fft.rfft(grid)[:, : n // 2 + 1].conj() * _deconvolution(n, points)
    return tables(n, cp).exact_losses(rng, sums, last)
