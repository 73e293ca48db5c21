"""Section 6's noise by the exact recursion, as a Numba loop with a thread for each core."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from experiments.benchmarks.peers.section6 import DIFFUSION, JUMP_SCALE, SLOPE


def folded_noise(replications: int, periods: int, samples: int, cores: int) -> np.ndarray:
    """Each replication's increments, summed over the periods as they are drawn."""

    def share(seed: int, count: int) -> np.ndarray:
        return _loop(np.random.Generator(np.random.SFC64(seed)), count, periods, samples)

    counts = np.diff(np.linspace(0, replications, cores + 1).astype(int))
    with ThreadPoolExecutor(cores) as threads:
        return np.vstack(list(threads.map(share, range(cores), counts)))


@numba.njit(nogil=True, fastmath=True)
def _loop(rng: np.random.Generator, replications: int, periods: int, samples: int) -> np.ndarray:
    step = SLOPE / samples
    pull, deviation = np.expm1(step), DIFFUSION * np.sqrt(np.expm1(2 * step) / (2 * SLOPE))
    bins = np.zeros((replications, samples))
    for own in bins:
        value, wait = 0.0, rng.exponential() * samples
        for _ in range(periods):
            for cell in range(samples):
                change = pull * value + deviation * rng.standard_normal()
                wait -= 1
                while wait < 0:
                    change += JUMP_SCALE * rng.standard_normal() * np.exp(-step * wait)
                    wait += rng.exponential() * samples
                own[cell] += change
                value += change
    return bins
