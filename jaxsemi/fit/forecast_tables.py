"""What the forecasts of both fits share: their limits, their times and their text."""

from numbers import Integral

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError
from jaxsemi.report.columns import aligned
from jaxsemi.report.digits import rounded
from jaxsemi.series.series import TimeSeries
from jaxsemi.series.times import Times

LONGEST_HORIZON = 5000


def check_horizon(horizon: int, level: float = 0.95) -> None:
    if not isinstance(horizon, Integral) or not 1 <= int(horizon) <= LONGEST_HORIZON:
        raise InputError(f"the horizon must be from 1 to {LONGEST_HORIZON:,} steps, not {horizon}")
    if not 0 < level < 1:
        raise InputError(f"level {level} is outside (0, 1); 0.95 gives 95% intervals")


def forecast_table(
    columns: dict[str, np.ndarray], times: pd.Index, series: TimeSeries
) -> pd.DataFrame:
    """With an index of the kind that the series came with."""
    if not (finite := np.isfinite([*columns.values()]).all(axis=0)).all():
        raise InputError(f"the forecasts diverge at step {finite.argmin() + 1}; shorten --horizon")
    if isinstance(series.index, pd.PeriodIndex) and series.times.dated:
        times = times.to_period(series.index.freq)
    elif not series.times.dated and (times % 1 == 0).all():
        times = times.astype(np.int64)
    return pd.DataFrame(columns, times.rename(series.time_name))


def forecast_file(table: pd.DataFrame) -> pd.DataFrame:
    """For `forecast.csv`, with the times as a first column."""
    return table.set_axis(pd.Index(Times.of(table.index).instants, name="time")).reset_index()


def forecast_text(table: pd.DataFrame) -> str:
    precision = (table.upper.iloc[0] - table.lower.iloc[0]) / 4
    times = table.index.astype(str)
    if table.index.dtype.kind == "f":  # No more digits than tell the steps apart.
        step = np.diff(table.index).min(initial=1)
        times = [rounded(t, step, 3) if len(table) > 1 else f"{t:.15g}" for t in table.index]
    rows = [
        [time, *(rounded(x, precision, 3) for x in row)]
        for time, row in zip(times, table.values, strict=True)
    ]
    return aligned([[str(table.index.name), *table.columns], *rows])
