"""How often the 95% bands of `fit_periodic` hold the true curve.

python -m experiments.band_coverage [SERIES_FOR_EACH_SHAPE]
"""

import sys

import numpy as np

import jaxsemi as js
from experiments.simulated_series import SETTINGS, SHAPES

PHASES = np.arange(12) / 12


def coverages(setting: str, repeats: int, seed: int = 0) -> np.ndarray:
    """For each simulated series, the share of twelve phases at which the band holds the curve."""
    rng, shares = np.random.default_rng(seed), []
    for shape in list(SHAPES.values()) * repeats:
        cycles, values, errors = SETTINGS[setting](rng, shape)
        curve = js.fit_periodic(cycles, values, period=1, sigma=errors).curve(len(PHASES)).dropna()
        truth = shape(curve["phase"].to_numpy())
        shares.append(np.mean((curve["lower"] <= truth) & (truth <= curve["upper"])))
    return np.array(shares)


def main(repeats: int = 60) -> None:
    print("| series | coverage, % | standard error |\n|---|--:|--:|")
    for setting in SETTINGS:
        mean, error = js.Statistic.mean_of(100 * coverages(setting, repeats))
        print(f"| {setting} | {mean:.1f} | {error:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
