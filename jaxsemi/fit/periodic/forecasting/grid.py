"""Forecasts of residuals whose times lie mostly on a grid.

Three models are averaged. An autoregression of the residuals returns to a line, one of their
differences follows a level that drifts, and exponential smoothing follows a shape that drifts.
At each step, those with the smaller errors weigh more.
"""

from typing import NamedTuple, Self

import numpy as np

from jaxsemi.fit.periodic.forecasting.intervals import margins, volatility
from jaxsemi.fit.periodic.forecasting.lags import Lags, Outlook, convolved
from jaxsemi.fit.periodic.forecasting.seasons import seasonal_outlook

_FEWEST_EQUATIONS = 30
_SLOW_PARAMETERS = 12
_LONGEST = 100_000
_ANALOGUES = 300, 1500


class Grid(NamedTuple):
    """Residuals at every step, with those that are missing interpolated."""

    residuals: np.ndarray
    spikes: np.ndarray
    """They were taken out of the residuals, as they say nothing of the future."""
    observed: np.ndarray
    cycle: float
    """The number of steps in a period."""

    @classmethod
    def of(
        cls, steps: np.ndarray, cycles: float, residuals: np.ndarray, spikes: np.ndarray
    ) -> Self | None:
        """From the steps between the rows, or None if too few of them are 1."""
        places = np.append(0, np.cumsum(np.rint(steps))).astype(np.int64)
        linked = np.abs(steps - 1) < 0.25
        if linked.sum() < max(_FEWEST_EQUATIONS, np.count_nonzero(steps) / 2, places[-1] / 10):
            return None
        rows = np.bincount(places)
        seen = np.flatnonzero(rows)
        means, jumps = (np.bincount(places, given) / rows.clip(1) for given in (residuals, spikes))
        filled = np.interp(np.arange(len(rows)), seen, means[seen])
        return cls(filled[-_LONGEST:], jumps[-_LONGEST:], rows[-_LONGEST:] > 0, places[-1] / cycles)

    def forecast(
        self, steps: int, level: float, slope: float, spent: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The residuals ahead, and how far their intervals reach below and above.

        Args:
            steps: how many to forecast.
            level: the share of new observations that an interval should hold.
            slope: of the line that was taken out of the residuals, for each cycle.
            spent: the number of parameters that were fitted before these residuals were left.
        """
        outlooks, rows = self._outlooks(steps, slope, spent)
        count, ahead = len(rows), np.arange(1, steps + 1)
        paths, errors, responses, parameters = map(np.array, zip(*outlooks, strict=True))
        # A model's errors on the rows that it was fitted to understate those on new rows.
        parameters = np.minimum(parameters, count / 2)[:, None]
        growth = np.cumsum(responses**2, axis=1)
        optimism = (count + parameters) / (count - parameters) * np.ones(steps)
        # So do the slow lags and the line, the more as errors build up.
        optimism[:2] *= 1 + _SLOW_PARAMETERS * (1 - 1 / growth[:2]) * (ahead - 1) / count
        variances = np.mean(errors[:, rows] ** 2, axis=1)[:, None] * growth * optimism + 1e-300
        # The fewer errors there are that do not overlap, the less their sizes can be trusted.
        weights = (variances.min(axis=0) / variances) ** np.minimum(np.sqrt(count / ahead) / 6, 4)
        weights /= weights.sum(axis=0)

        sizes = volatility(weights[:, 0] @ errors, rows, self.cycle)
        centre, scales = (np.sum(weights * each, axis=0) for each in (paths, variances**0.5))
        # Past errors are brought to the size that errors have now.
        errors, scales = errors * sizes[-1] / np.append(1, sizes[:-1]), scales * sizes[-1]
        past, independent = self._past_errors(rows, errors, responses, weights * optimism**0.5)
        reach = margins(past, independent, scales, count - parameters.mean(), level)
        doubt = np.sum(weights * (paths - centre) ** 2, axis=0) ** 0.5
        return centre, reach * np.hypot(1, doubt / scales)

    def _outlooks(self, steps: int, slope: float, spent: float) -> tuple[list[Outlook], np.ndarray]:
        """That of each model, and the rows on which they can be compared."""
        residuals, slots = self.residuals, round(self.cycle)
        changes = np.diff(residuals, prepend=residuals[0])
        linked = 1 + np.flatnonzero(self.observed[1:] & self.observed[:-1])
        rows = linked[int(np.clip(len(linked) / 10, 1, self.cycle + 2)) :]
        steady, drifting = (
            Lags.fit(given, rows, self.cycle).outlook(given, steps)
            for given in (residuals, changes)
        )
        drifting = drifting._replace(
            path=residuals[-1] + drifting.path.cumsum(), response=drifting.response.cumsum()
        )
        outlooks = [one._replace(parameters=spent + one.parameters) for one in (steady, drifting)]
        later = rows[rows > slots]
        if slots < 2 or len(residuals) < 2.5 * slots or len(later) < len(rows) / 2:
            return outlooks, rows
        # It has the line put back, to damp that growth too.
        line = slope / self.cycle * np.arange(1 - len(residuals), steps + 1)
        smoothed = seasonal_outlook(residuals + line[:-steps], later, slots, steps)
        return [*outlooks, smoothed._replace(path=smoothed.path - line[-steps:])], later

    def _past_errors(
        self, rows: np.ndarray, errors: np.ndarray, responses: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Those of the average at each step, from origins like the last; and how many count."""
        count, ahead = len(self.residuals), np.arange(1, responses.shape[1] + 1)
        origins = self._analogues(rows - 1)
        targets = np.minimum(origins[:, None] + ahead, count)
        past = np.append(self.spikes, 0)[targets]
        for one_step, response, weight in zip(errors, responses, weights, strict=True):
            past += weight * convolved(np.append(one_step, 0)[targets], response)
        past[~np.append(self.observed, False)[targets]] = np.nan
        # Errors that overlap in time are much the same.
        fresh = np.minimum(np.diff(origins, prepend=-count)[:, None] / ahead, 1)
        return past, np.sum(fresh * np.isfinite(past), axis=0)

    def _analogues(self, origins: np.ndarray) -> np.ndarray:
        """The earlier rows most like the last, in their phase and in their residual."""
        ranks = self.residuals.argsort().argsort() / len(self.residuals)
        turns = (len(self.residuals) - 1 - origins) / self.cycle
        distances = 2 * np.abs(turns - np.rint(turns)) + np.abs(ranks[origins] - ranks[-1])
        return np.sort(origins[distances.argsort()[: int(np.clip(len(origins) / 8, *_ANALOGUES))]])
