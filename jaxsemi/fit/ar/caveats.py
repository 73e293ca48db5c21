"""Reasons to distrust an autoregression's fit."""

import numpy as np

from jaxsemi.fit.ar.contradiction import ConstraintTest
from jaxsemi.fit.ar.equations import Process
from jaxsemi.fit.ar.estimates import PLAIN, WEIGHTED, Estimation, roots
from jaxsemi.fit.ar.forecasts import can_forecast
from jaxsemi.fit.ar.model import Model

_DICKEY_FULLER = 14
"""Under a unit root, n·(1 − root) is below this in 95% of series."""


def caveats(
    process: Process, model: Model, estimation: Estimation, tests: dict[str, ConstraintTest]
) -> list[str]:
    plain, weighted = estimation.estimates[PLAIN], estimation.estimates[WEIGHTED]
    found = [
        f"the data contradict {name}, so the one-step estimate may be biased; use {WEIGHTED}."
        for name, test in tests.items()
        if test.contradicted
    ]
    # If the mean is right, their difference varies less than least squares does.
    if (np.abs(plain.values - weighted.values) > 3 * np.linalg.norm(plain.root, axis=1)).any():
        found.append(
            "the two kinds of least squares differ by more than chance, so the mean may have "
            "another form; consider --transform, a higher --order or --mean."
        )
    every = roots(weighted.values[1:]) if model.linear else np.zeros(1)
    root = np.abs(every[(np.abs(every) >= 1) | (np.abs(np.angle(every)) < 0.1)]).max(initial=0)
    if root > 0.9 and len(estimation.ends) * (1 - root) < _DICKEY_FULLER:
        found.append(
            f"a root is {root:.4f}, so the series may not be stationary, and then it has no mean "
            "and the standard errors do not hold; consider --transform diff or log-diff."
        )
    if not can_forecast(process, model.mean.order):
        found.append("a gap falls among the last lags, so there is no forecast.")
    return found
