"""`fit_ar`: from a series and the user's options to a fit."""

from collections.abc import Mapping, Sequence, Sized
from numbers import Integral
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from jaxsemi.autoregression.linear_mean import fewest_rows
from jaxsemi.core.errors import InputError
from jaxsemi.fit.ar.caveats import caveats, driving_observations, preferred_estimator
from jaxsemi.fit.ar.estimation.equations import Process
from jaxsemi.fit.ar.estimation.estimates import Estimation, estimate
from jaxsemi.fit.ar.estimation.model import LARGEST_ORDER, Specification, generators
from jaxsemi.fit.ar.estimation.order import choose_order, default_largest
from jaxsemi.fit.ar.result import ARFit
from jaxsemi.series.arrays import as_series
from jaxsemi.series.wording import counted


# NumPy's matrices here are tall and thin, and its threads would only wait for each other.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_ar(
    values: Any,
    order: int | None = None,
    *,
    times: Any = None,
    tz: str | None = None,
    transform: str | None = None,
    mean: str | None = None,
    start: Mapping[str, float] | None = None,
    constraint: str | Sequence[str] = (),
    depends_on: str | Sequence[str] | None = None,
    symmetries: Sequence[str | Sequence[str]] | str = (),
    max_order: int | None = None,
    criterion: str = "bic",
) -> ARFit:
    """Fit an autoregression by least squares and weighted least squares, in float64.

    Args:
        values: an array, a pandas Series (its index gives the times) or `read_series(...)`.
            A missing value is a gap, and no lag bridges a gap.
        order: p, the number of lags. By default it is chosen from the data.
        max_order, criterion: the largest order to try, and `"bic"` or `"aic"` to choose by.
        times: the times of an array's values, if they are not simply one step apart.
        tz: the time zone of the local clock.
        transform: `"log"`, `"log10"`, `"diff"` or `"log-diff"`, applied first.
        mean: a formula in the lags x1, x2, …; every other name in it is a parameter.
        start: starting values for that formula's parameters.
        constraint: `"independent"`, `"symmetric"` or both: what is known of the innovations.
            It adds the one-step and averaged estimators, and a test of the constraint.
        depends_on: formulas in the lags, if the innovations' law depends on those alone.
        symmetries: maps that generate a finite group and leave that law unchanged. Each lists the
            images of x1, …, xp and the innovation e, as in `[["-x1", "e"]]` or `"-x1, e"`.

    Returns:
        An `ARFit`, with estimates, tests, forecasts and a plot.

    >>> import numpy as np, jaxsemi as js
    >>> noise = np.random.default_rng(0).normal(size=300)
    >>> fit = js.fit_ar(10 + np.convolve(noise, 0.6 ** np.arange(30))[:300])
    >>> fit.order, fit.observations, fit.parameters.index.tolist()
    (1, 299, ['intercept', 'ar1'])
    """
    if isinstance(order, Sized) and not isinstance(order, str):
        raise InputError("the second argument is the order; write fit_ar(values, times=times)")
    for name, number, least in ("order", order, 0), ("max_order", max_order, 1):
        if number is not None and (
            not isinstance(number, Integral) or not least <= number <= LARGEST_ORDER
        ):
            raise InputError(
                f"{name} must be a whole number from {least} to {LARGEST_ORDER}, not {number!r}"
            )
    series = as_series(values, tz=tz) if times is None else as_series(times, values, tz=tz)
    with series.explaining():
        maps = generators(symmetries)
        if maps and order is None and mean is None:
            order = max(len(maps[0]) - 1, 1)
        fewest = order if order is not None else (mean is None and max_order) or 1
        series.require(fewest + fewest_rows(fewest + 1), f"order {fewest}")
        process, choice = Process.of(series, transform), None
        if order is None and mean is None:
            largest = max_order or default_largest(process)
            _equations(process, largest, largest + 1)
            choice = choose_order(process, largest, criterion, 1 if constraint or depends_on else 0)
            order = choice.order
        model = Specification.of(int(order or 0), mean, start or {}, constraint, depends_on, maps)
        order, size = model.mean.order, len(model.mean.names)
        if model.constraint:
            _require_continuous(process)
        estimation = estimate(model, process, _equations(process, order, size))
        drivers, others = driving_observations(estimation, order + process.transform.differences)
    tests, notes = {}, process.series.notes + ([choice.note] if choice else [])
    if model.constraint:
        from jaxsemi.fit.ar.estimation.compiled import affordable_conditions, verdicts

        tests = verdicts(estimation.regression, estimation.weighted, model.constraint)
        used = affordable_conditions(model.constraint, len(estimation.ends))
        if used < model.constraint.dimension:
            notes.append(f"To save memory, one-step uses the latest {counted(used, 'lag')}.")
    preferred = preferred_estimator(estimation, drivers)
    contradicted = [name for name, test in tests.items() if test.contradicted]
    without, warnings = None, caveats(process, model, estimation, contradicted, preferred)
    if drivers:
        without, warning = _without_drivers(process, model, drivers, others)
        warnings.append(warning)
    return ARFit(
        process, model, estimation, tests, preferred, choice, drivers, without, notes, warnings
    )


def _equations(process: Process, order: int, parameters: int) -> np.ndarray:
    ends = process.ends(order)
    if len(ends) < fewest_rows(parameters):
        raise InputError(
            f"the {len(process.values):,} rows give {counted(len(ends), 'equation')} whose lags "
            f"bridge no gap, and order {order} needs at least {fewest_rows(parameters)}; "
            "lower the order, or supply a longer series"
        )
    if np.ptp(process.values[ends]) <= 1e-14 * np.abs(process.values[ends]).max():
        raise InputError(f"the {process.label} does not vary, so there is nothing to fit")
    return ends


def _require_continuous(process: Process) -> None:
    """On a lattice, the estimated score would claim a precision that is not there."""
    if (levels := len(np.unique(process.values))) < min(20, len(process.values) / 2):
        raise InputError(
            f"the one-step estimator needs innovations with a density, and there are only {levels} "
            "distinct values; drop the constraint"
        )


def _without_drivers(
    process: Process, model: Specification, drivers: list[int], others: np.ndarray
) -> tuple[Estimation | None, str]:
    names = " and ".join(map(process.observation_name, drivers))
    verb = "drives" if len(drivers) == 1 else "each drive"
    warning = f"{names} {verb} the fit. A wrongly recorded value defeats every estimator: check it."
    try:
        return estimate(model, process, others), warning
    except InputError:
        return None, f"{warning} The other rows cannot be fitted on their own."
