"""`find_period`."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import numpy as np

from jaxsemi.fit.periodic.estimation.sampling import Observations, quantile
from jaxsemi.fit.periodic.estimation.timing import Timing
from jaxsemi.fit.periodic.methods import one_thread
from jaxsemi.fit.periodic.preparation import checked_series, transformed
from jaxsemi.fit.periodic.search.limits import Span, is_calendar
from jaxsemi.fit.periodic.search.multiples import recurring_multiple
from jaxsemi.fit.periodic.search.peaks import SAME_PEAK
from jaxsemi.fit.periodic.search.ranking import RATIOS, Ranking, fit_at, rank
from jaxsemi.fit.periodic.search.result import PeriodSearch, Rival
from jaxsemi.fit.transforms import transform_named
from jaxsemi.report.digits import rounded
from jaxsemi.series.periods import period_for
from jaxsemi.series.series import TimeSeries

_CLEAR_LOSS = 6.0
"""In log likelihood: about 3.5 standard errors."""
_PERIODOGRAM_POINTS = 3000
_ALIASED = 0.3
"""Two frequencies are aliases if the spectral window is this high at their sum or difference."""


def find_period(
    times: Any,
    values: Any = None,
    period: Any = None,
    *,
    sigma: Any = None,
    tz: str | tzinfo | None = None,
    transform: str | None = None,
) -> PeriodSearch:
    """Search for the period of a curve of any shape, in red noise with spikes, at any times.

    Periods are compared by their marginal likelihood, under a prior that is even in log period.

    Args:
        times: numbers or dates, in any order; or a pandas Series of values with times as its index.
        values: one for each time. Missing ones are skipped.
        period: the range to search, such as `(0.2, 10)` or `"2h..3d"`. By default it is from the
            shortest period that the times resolve to half their span.
        sigma: the standard deviations of the measurements, which weight the rows.
        tz: the time zone whose clock a calendar period follows.
        transform: `"log"` or `"log10"`, to search in the logarithms of the values.

    Returns:
        The best period with its standard error, its rivals, the chance of a false alarm and the
        periodogram. `found` says whether it stands out from the noise.

    >>> import numpy as np, jaxsemi as js
    >>> rng = np.random.default_rng(0)
    >>> days = rng.uniform(0, 300, 60)
    >>> search = js.find_period(days, days / 2.345 % 1 + rng.normal(0, 0.05, 60))
    >>> search.found, round(search.period, 3)
    (True, 2.345)
    """
    scale = transform_named(transform, differences=False)
    series = transformed(checked_series(times, values, sigma, tz), scale)
    span = Span.of(series.times)
    return search_between(series, span, span.limits(period), span.calendar_periods())


def search_between(
    series: TimeSeries, span: Span, limits: tuple[float, float], favourites: Sequence[str]
) -> PeriodSearch:
    """One of the `favourites` is taken in place of the estimate, if the data agree with it."""
    centred = series.values - quantile(series.values, 0.5)
    rows = Observations(span.shares, span.shares, centred / np.abs(centred).max(), series.errors)
    with one_thread():
        ranking = rank(span, rows, limits, favourites)
        best = ranking.frequencies[0]
        fit = fit_at(rows, best)
        multiple = recurring_multiple(fit, best, limits[0], [*map(span.frequency, favourites)])
        if multiple > 1:
            fit = fit_at(rows, best / multiple)
        timing = Timing.of(fit.sampling, fit.smooth)
        # A curve with no shape says nothing of its period, but the peak still has a width.
        error = max(timing.error * ranking.excess**0.5, timing.sandwich_error, ranking.error / best)
        error = min(error, SAME_PEAK / best)
        frequency = np.clip(
            best / multiple * (1 + np.clip(timing.step, -0.02 / best, 0.02 / best)), *limits
        )
        agreed = (text for text in favourites if _agrees(span, ranking, text, multiple))
        favourite = next(agreed, None)
    unit, length = span.unit(frequency)
    estimate, error = float(length / frequency), float(max(error, 1e-13) * length / frequency)
    text = favourite or rounded(estimate, error, 2) + unit
    return PeriodSearch(
        period=text if series.times.dated else float(text),
        text=text,
        estimate=estimate,
        standard_error=error,
        unit=unit,
        calendar=favourite is not None,
        false_alarm=float(np.exp(-max(np.logaddexp.reduce(ranking.log_factors), 0))),
        others=_rivals(span, ranking, length, multiple),
        scan=_periodogram(ranking, length, limits),
        limits=(length / limits[1], length / limits[0]),
        series=series,
    )


def _agrees(span: Span, ranking: Ranking, text: str, multiple: float) -> bool:
    """Whether a period lies on the best peak, and loses no clear evidence against its top."""
    if (drift := abs(multiple * span.frequency(text) - ranking.frequencies[0])) > SAME_PEAK:
        return False
    cycles = multiple * period_for(text, span.times).cycles(span.times)
    loss = ranking.height - ranking.evidence.of_cycles(cycles[None])[0]
    slight = is_calendar(text) and is_slight(drift, loss, len(cycles))
    return bool(slight or loss / ranking.excess < _CLEAR_LOSS)


def is_slight(drift: float, loss: float, rows: int) -> bool:
    """Under a twentieth of a cycle in all, and a loss in log likelihood of under 5% more noise.

    Seasons may come a few days earlier over the decades, and the year is still their period.
    """
    return drift < 0.05 and loss < 0.05 * rows


def _rivals(span: Span, ranking: Ranking, length: float, multiple: float) -> list[Rival]:
    frequencies, factors = ranking.frequencies, ranking.log_factors
    chances = np.exp(factors - np.logaddexp.reduce(factors))
    # A multiple takes over the probability of the period that it was found from.
    chances[0], chosen = 0, frequencies[0] / multiple
    return [
        Rival(length / rival, _relation(span, rival, chosen), chance)
        for rival, chance in zip(frequencies.tolist(), chances.tolist(), strict=True)
        if abs(rival - chosen) > SAME_PEAK / 2
    ]


def _relation(span: Span, rival: float, best: float) -> str:
    for name, ratio in (RATIOS | {f"1/{whole}": whole for whole in range(4, 8)}).items():
        if abs(rival - ratio * best) < SAME_PEAK * max(ratio, 1) / 2:
            return name
    apart = np.array([rival - best, rival + best])
    windows = np.abs(np.exp(2j * np.pi * np.outer(apart, span.shares)).mean(axis=1))
    return "alias" if windows.max() > _ALIASED else "other"


def _periodogram(ranking: Ranking, length: float, limits: tuple[float, float]) -> np.ndarray:
    """Periods that are even in their logarithm, and the highest score of any level near each."""
    edges = np.geomspace(*limits, _PERIODOGRAM_POINTS + 1)
    centres, scores = np.sqrt(edges[1:] * edges[:-1]), np.full(_PERIODOGRAM_POINTS, -np.inf)
    for scan in ranking.scans:
        highest = np.maximum.reduceat(scan.scores, points := scan.points(edges))[:-1]
        between = np.interp(centres, scan.frequencies(points), scan.scores[points])
        scores = np.maximum(scores, np.where(np.diff(points) > 1, highest, between))
    return np.array([length / centres, scores])[:, ::-1]
