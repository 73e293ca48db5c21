"""The forecasts of a periodic fit, at the times that follow its last row."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jaxsemi.core.errors import InputError
from jaxsemi.fit.forecast_tables import check_horizon, forecast_table
from jaxsemi.fit.periodic.findings import PeriodicFindings
from jaxsemi.fit.periodic.forecasting.grid import Grid
from jaxsemi.fit.periodic.forecasting.intervals import margins
from jaxsemi.fit.periodic.methods import ScaledFit, one_thread
from jaxsemi.series.spacing import usual_spacing


def forecast(fit: PeriodicFindings, horizon: int, level: float) -> pd.DataFrame:
    check_horizon(horizon, level)
    distinct, solution = np.append(True, ~fit.series.repeats), fit.solution
    spacing = usual_spacing(fit.series.times[distinct])
    times, cycles, kept = _times_with_data(fit, spacing.ahead, horizon)
    steps = np.zeros(len(distinct))
    steps[np.flatnonzero(distinct)[1:]] = spacing.steps

    removed = solution.smooth.residuals.removed
    spikes = solution.unit * removed.spikes
    # A jump in the last row may yet last, as often as the earlier ones did.
    lasts = (np.count_nonzero(removed.shocks) + 0.5) / max(removed.number, 1)
    doubt = 2 * abs(spikes[-1]) * np.sqrt(max(lasts * (1 - lasts), 0))
    spikes[-1] *= 1 - lasts
    # The trend's latest bend is a poor guide to the next, so the grid has only a line taken out.
    rest = fit.series.values - spikes - solution(fit.cycles, trend=False)
    line = np.polynomial.Polynomial.fit(fit.cycles, rest, int(solution.sampling.span > 1.25))
    grid = Grid.of(steps[1:], solution.sampling.span, rest - line(fit.cycles), spikes)
    with one_thread(), np.errstate(all="ignore"):
        if grid:
            slope, spent = line.deriv()(0), solution.smooth.parameters
            carried, reach = grid.forecast(kept[-1] + 1, level, slope, spent)
            centre = solution(cycles, trend=False) + line(cycles) + carried[kept]
            centre += spikes.mean() if removed.mean(solution.sampling)[0] else 0
            reach, band = reach[:, kept], fit.margin_for_period(cycles)
        else:
            errors = fit.series.values - solution(fit.cycles)
            carried, reach = _at_uneven_times(solution, errors, spikes, cycles, level)
            centre, band = solution(cycles) + carried, fit.margins(cycles)
    below, above = np.hypot(reach, np.hypot(band, doubt) * ndtri((1 + level) / 2) / ndtri(0.975))
    values, skewed = fit.series.values, solution.smooth.filtered is not None
    has_floor = skewed or (values == 0).sum() > 2  # Flows, durations and counts.
    is_whole = not (values % 1).any()
    if values.min() >= 0 and not fit.transform.logarithmic and (has_floor or is_whole):
        centre = np.maximum(centre, 0) if has_floor else centre
        below = np.where(centre < 0, below, np.minimum(below, centre))
    columns = {"forecast": centre, "lower": centre - below, "upper": centre + above}
    return forecast_table(columns, times, fit.series)


def _times_with_data(
    fit: PeriodicFindings, ahead: Callable[[int], pd.Index], horizon: int
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """The next times at phases that have data: as given, in cycles, and as steps from 0."""
    more = horizon
    while more < 100 * horizon + 20_000:
        cycles = fit.period.cycles(times := ahead(more))
        if len(kept := np.flatnonzero(~fit.without_data(cycles))[:horizon]) == horizon:
            return times[kept], cycles[kept], kept
        more *= 2
    raise InputError(
        "the next times fall at phases without data; use `predict` at times you choose"
    )


def _at_uneven_times(
    fit: ScaledFit, errors: np.ndarray, spikes: np.ndarray, cycles: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The red noise's mean given the errors so far, and the margins that its variance gives."""
    sampling, smooth = fit.sampling, fit.smooth
    noise, (ratio, time) = smooth.noise(sampling), smooth.residuals.shape
    links = np.exp((sampling.elapsed - sampling.elapsed[-1]) / time)
    weights = ratio * noise.solve(links)
    decays = np.exp((sampling.cycles[-1] - cycles) / time)
    scales = np.sqrt(1 + ratio * np.maximum(1 - decays**2 * (weights @ links), 0))
    count, freedom = len(errors), max(len(errors) - smooth.parameters, 1)
    past = noise.whiten(errors - spikes) + spikes / np.sqrt(ratio + sampling.white)
    past *= np.sqrt(count / freedom)
    spread = np.array([fit.unit * smooth.variance**0.5])
    reach = margins(past[:, None], np.array([count]), spread, freedom, level)
    return decays * (weights @ (errors - spikes)), scales * reach
