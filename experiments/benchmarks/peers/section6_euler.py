"""Section 6 by Euler steps in Numba, with a thread for each core."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from experiments.benchmarks.peers import section6
from experiments.benchmarks.peers.section6 import DIFFUSION, JUMP_SCALE, PERIODS, SLOPE

STEPS = 1024


def study(replications: int, cores: int) -> np.ndarray:
    """The losses, with a row for each n."""
    shares = np.diff(np.linspace(0, replications, cores + 1).astype(int))
    with ThreadPoolExecutor(cores) as threads:
        return np.hstack(list(threads.map(_share, range(cores), shares)))


def _share(seed: int, replications: int) -> np.ndarray:
    rng = np.random.Generator(np.random.SFC64(seed))
    drift = section6.signal((np.arange(STEPS) + 0.5) / STEPS) / STEPS
    losses = []
    for n in PERIODS:
        sums = section6.midpoint_sums(_folded_noise(rng, n, replications) / n + drift, n)
        losses.append(section6.tables(n).losses(section6.interleave(sums, n)))
    return np.array(losses)


@numba.njit(nogil=True, fastmath=True)
def _folded_noise(rng: np.random.Generator, n: int, replications: int) -> np.ndarray:
    bins = np.zeros((replications, STEPS))
    for own in bins:
        value, wait = 0.0, rng.exponential() * STEPS
        for _ in range(n):
            for step in range(STEPS):
                change = SLOPE / STEPS * value + DIFFUSION / STEPS**0.5 * rng.standard_normal()
                wait -= 1
                while wait < 0:
                    change += JUMP_SCALE * rng.standard_normal()
                    wait += rng.exponential() * STEPS
                own[step] += change
                value += change
    return bins
