"""How often `find_period` finds the period of a light curve, beside astropy's Lomb–Scargle.

    python -m experiments.period_search [CURVES_FOR_EACH_SHAPE]

A period is right if it drifts by under half a cycle over the whole series. All methods search from
0.2 to 100 days. Then come the share of series of noise alone in which a period is claimed, and how
often the period's standard error and the bands hold the truth.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator

import jaxsemi as js
from experiments.simulated_series import NOISES, STARS, Star, nightly_star

RANGE = 0.2, 100.0
TERMS = 1, 3, 6


@cache
def searches(shape: str, count: int) -> list[tuple[Star, js.PeriodSearch]]:
    rng = np.random.default_rng([2, list(STARS).index(shape)])
    stars = (nightly_star(rng, STARS[shape]) for _ in range(count))
    return [(one, js.find_period(one.days, one.values, RANGE, sigma=one.errors)) for one in stars]


def is_right(period: float, star: Star) -> bool:
    return abs(1 / period - 1 / star.period) * np.ptp(star.days) < 0.5


def recovery(count: int) -> None:
    from experiments.benchmarks.peers import lomb_scargle

    peers = " | ".join(f"astropy, nterms={terms}" for terms in TERMS)
    print(f"| misses in {count} | jaxsemi | {peers} | claimed, and wrong |\n|---|" + "--:|" * 5)
    for shape in STARS:
        misses = np.zeros(2 + len(TERMS), int)
        for star, search in searches(shape, count):
            theirs = [lomb_scargle.screened_period(star, RANGE, terms) for terms in TERMS]
            wrong = [not is_right(period, star) for period in (search.estimate, *theirs)]
            misses += [*wrong, wrong[0] and search.found]
        print(f"| {shape} | {' | '.join(map(str, misses))} |", flush=True)


def claims(noise: Callable[[Generator], tuple[np.ndarray, np.ndarray]], count: int) -> np.ndarray:
    rng = np.random.default_rng(5)
    return np.array([js.find_period(*noise(rng)).found for _ in range(count)])


def false_alarms(count: int) -> None:
    print("\n| noise alone | a period is claimed, % |\n|---|--:|")
    for name, noise in NOISES.items():
        print(f"| {name} | {100 * claims(noise, count).mean():.1f} |", flush=True)


def coverage(count: int) -> None:
    print("\n| where the period is right | within 1.96 s.e., % | bands, % | a year later, % |")
    print("|---|--:|--:|--:|")
    for shape in STARS:
        held = []
        for star, search in searches(shape, count):
            if search.found and is_right(search.estimate, star):
                fit = js.fit_periodic(star.days, star.values, search, sigma=star.errors)
                row = [abs(search.estimate - star.period) < 1.96 * search.standard_error]
                for days in (star.days, star.days[-1] + 365 + np.linspace(0, star.period, 20)):
                    band = fit.bands(days).assign(truth=star.curve(days)).dropna()
                    row.append(band["truth"].between(band["lower"], band["upper"]).mean())
                held.append(row)
        shares = " | ".join(f"{100 * share:.1f}" for share in np.nanmean(held, axis=0))
        print(f"| {shape} | {shares} |", flush=True)


def main(count: int = 200) -> None:
    recovery(count)
    false_alarms(count // 5)
    coverage(count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
