"""`fit_periodic`."""

from datetime import tzinfo
from typing import Any

import numpy as np

from jaxsemi.core.durations import count_and_unit
from jaxsemi.core.errors import InputError, unknown
from jaxsemi.fit.periodic.methods import METHODS
from jaxsemi.fit.periodic.preparation import checked_series, transformed, with_fair_errors
from jaxsemi.fit.periodic.result import PeriodicFit
from jaxsemi.fit.periodic.search.limits import is_range
from jaxsemi.fit.periodic.search.refinement import is_a_multiple, refined
from jaxsemi.fit.periodic.search.result import PeriodSearch
from jaxsemi.fit.periodic.search.searching import find_period
from jaxsemi.fit.transforms import transform_named
from jaxsemi.series.periods import period_for
from jaxsemi.series.series import TimeSeries


def fit_periodic(
    times: Any,
    values: Any = None,
    period: Any = None,
    *,
    sigma: Any = None,
    tz: str | tzinfo | None = None,
    transform: str | None = None,
    method: str = "adaptive",
) -> PeriodicFit:
    """Fit a periodic curve, with a smooth trend, to a series with red noise and spikes.

    Args:
        times: numbers or dates, in any order; or a pandas Series of values with times as its index.
        values: one for each time. Missing ones are skipped.
        period: a number in the unit of the times, or for dates `15min`, `1h`, `1d`, `1w`, `1y`.
            A rounded one is refined if the data clearly ask for it. With none, or a range such as
            `(0.2, 10)`, it is searched for, and the fit is refused if none stands out from the
            noise. It may also be the result of `find_period`.
        sigma: the standard deviations of the measurements, which weight the rows.
        tz: the time zone whose clock the cycle follows.
        transform: `"log"` or `"log10"`, applied first. The curve, its bands and `predict` are
            then for the logarithms, and `forecast` is in the units of the data, as `sigma` is.
        method: `"adaptive"`, or `"selection"` for the paper's procedure.

    Returns:
        A `PeriodicFit`, with the curve, its bands, forecasts and a plot.

    >>> import numpy as np, jaxsemi as js
    >>> hours = np.arange(240.0)
    >>> noise = np.random.default_rng(0).normal(0, 0.1, 240)
    >>> fit = js.fit_periodic(hours, 5 + np.sin(2 * np.pi * hours / 24) + noise, period=24)
    >>> fit.predict([246, 258]).round(1)
    array([6., 4.])
    """
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    scale = transform_named(transform, differences=False)
    series = transformed(checked_series(times, values, sigma, tz), scale)

    def fit_at(period: Any, search: PeriodSearch | None = None) -> PeriodicFit:
        settings = period_for(period, series.times), method, search, scale
        fit = PeriodicFit(series, *settings)
        if series.errors is None or not scale.logarithmic:
            return fit
        residuals = np.log(scale.backward(series.values - fit.solution(fit.cycles)))
        return PeriodicFit(with_fair_errors(series, residuals), *settings)

    period = period_or_search(series, period)
    if isinstance(period, PeriodSearch):
        if not period.found:
            raise InputError(period.refusal())
        return fit_at(period.period, period)
    fit = fit_at(period)
    if search := refined(series, fit.period, fit.solution):
        better = fit_at(search.period, search)
        return fit if is_a_multiple(better.solution) else better
    return fit


def period_or_search(series: TimeSeries, period: Any, transform: str | None = None) -> Any:
    """The period as it is, or the result of a search if it is a range or None."""
    if not series.timed and isinstance(period, str):
        count, unit = count_and_unit(period.split("..")[-1].strip())
        if unit and count > 0:
            raise InputError(
                f"period {period!r} needs dates, and the times are row numbers; name the column "
                "of times with --time, or give the period as a number of rows"
            )
    if period is None or is_range(period):
        return find_period(series, period=period, transform=transform)
    return period
