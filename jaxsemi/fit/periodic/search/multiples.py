"""Longer periods, such as a week, that need more harmonics than the search gives to any."""

from collections.abc import Sequence

import numpy as np

from jaxsemi.fit.periodic.estimation.sampling import Observations, Sampling
from jaxsemi.fit.periodic.methods import ScaledFit
from jaxsemi.fit.periodic.search.peaks import SAME_PEAK

_LONGEST = 7
_ANY, _FAVOURED = (8, 8.0), (2.5, 4.0)
"""The long cycles that a multiple needs, and the standard errors by which they must agree."""


def recurring_multiple(
    fit: ScaledFit, frequency: float, lowest: float, favourites: Sequence[float]
) -> float:
    """The number of cycles after which the residuals clearly repeat, as weekends do; or 1.

    It need not be whole: where a range leaves out the day, two days fit best, and a week is 3.5.
    """
    rows, repeats = fit.sampling, _repeats(fit)
    whitened = fit.smooth.noise(rows).whiten(fit.smooth.errors)
    excesses = {1.0: 0.0}
    for count in range(repeats + 1, _LONGEST + 1):
        cycles = frequency * repeats / count
        favoured = any(abs(cycles - other) < SAME_PEAK / 2 for other in favourites)
        fewest, needed = _FAVOURED if favoured else _ANY
        if cycles >= max(fewest, lowest):
            longer = Sampling(Observations(rows.cycles * repeats / count, rows.elapsed, whitened))
            new = np.arange(1, 4 * count + 1) % count > 0
            products, variances = longer.recurrence(whitened, len(new))
            excesses[count / repeats] = products[new].sum() / variances[new].sum() ** 0.5 - needed
    return max(excesses, key=excesses.__getitem__)


def _repeats(fit: ScaledFit) -> int:
    """How often the curve repeats within its own cycle."""
    curve = fit.smooth.curve
    powers = np.sum(curve.coefficients[curve.columns.periodic].reshape(-1, 2) ** 2, axis=1)
    return max(n for n in range(1, _LONGEST) if powers[n - 1 :: n].sum() >= 0.9 * powers.sum())
