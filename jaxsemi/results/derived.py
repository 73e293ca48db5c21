"""Figures that are no mean of a column: a user's own summaries, and size-adjusted power."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.performance import columns_of
from jaxsemi.core.protocols import Statistic
from jaxsemi.results.samples import TEXTS, Columns, paired

RESAMPLES = 100
MOST_RESAMPLED = 10_000


class MissingColumn(LookupError):
    """A summary reads a column that this estimator does not have."""


def own_summary(function: Callable[[Any], Any], sample: Columns) -> dict[str, Statistic]:
    """A function of the table of replications, with a bootstrap standard error.

    A dict or a vector gives a figure for each entry, under a suffix such as `[0]`. From a long
    table, fewer rows are resampled, and the error is scaled by the root of their share.
    """
    import pandas as pd

    rows, rng = pd.DataFrame(sample), np.random.default_rng(0)
    try:
        values = _by_suffix(function(rows.copy()))
    except (KeyError, AttributeError) as error:
        name = error.args[0] if isinstance(error, KeyError) else error.name
        if name not in rows and (isinstance(error, KeyError) or error.obj.__class__ is type(rows)):
            raise MissingColumn(_not_among(name, list(rows))) from None
        raise
    size = min(len(rows), MOST_RESAMPLED)
    picks = (rng.integers(len(rows), size=size) for _ in range(RESAMPLES))
    again = [_by_suffix(function(rows.take(pick).reset_index(drop=True))) for pick in picks]
    scale = math.sqrt(size / len(rows)) if len(rows) > 1 else math.nan
    spreads = {key: np.std([each.get(key, np.nan) for each in again], ddof=1) for key in values}
    return {key: Statistic(value, scale * float(spreads[key])) for key, value in values.items()}


def _not_among(name: Any, columns: list[str]) -> str:
    if any(column.startswith(f"{name}[") for column in columns):
        return f'{name!r} has a column for each entry; take them with rows.filter(like="{name}[")'
    families = dict.fromkeys(re.sub(r"\[.*", "[…]", x) for x in columns if x not in TEXTS)
    return f"there is no column {name!r} among {', '.join(families)}"


def _by_suffix(value: Any) -> dict[str, float]:
    try:
        if hasattr(value, "items"):
            return {f"[{key}]": float(item) for key, item in value.items()}
        return _by_suffix(dict(enumerate(value))) if np.ndim(value) else {"": float(value)}
    except (TypeError, ValueError):
        raise InputError(f"it must give a number, a vector or a dict, not {value!r:.60}") from None


def size_adjusted_power(
    sample: Columns, under_null: Columns, alpha: float, null_value: Callable[[], Any]
) -> Iterator[tuple[str, Statistic, int]]:
    """For each test, how often it rejects at the critical value that gives it size α.

    The critical value is read from the same replications under the null hypothesis, and the
    error allows for that. Each side leaves out only its own failures.
    """
    sides = paired(sample, under_null)
    tests, nulls = (_evidence(columns, null_value) for columns in sides)
    for suffix in filter(nulls.__contains__, tests):
        pair = np.array([tests[suffix], nulls[suffix]], float)
        pair[np.array([side["failed"] for side in sides])] = np.nan
        usable = ~np.isnan(pair)
        if (counts := usable.sum(axis=1)).all():
            step = min(alpha, 1 - alpha) * min(2 * counts[1] ** -0.2, 0.9)
            ranks = np.floor(counts[1] * (alpha + np.array([-step, 0, step])) + 1e-9).astype(int)
            below, at, above = (pair < critical for critical in np.sort(pair[1])[ranks])
            power_change, size_change = (above.sum(axis=1) - below.sum(axis=1)) / counts
            slope = power_change / size_change if size_change else 0.0
            rates = at.sum(axis=1) / counts
            influences = usable * (at - rates[:, None]) / usable.mean(axis=1, keepdims=True)
            error = Statistic.mean_of(influences[0] - slope * influences[1]).mcse
            yield f"size_adjusted_power{suffix}", Statistic(float(rates[0]), error), int(counts[0])


def _evidence(columns: Mapping[str, Any], null_value: Callable[[], Any]) -> dict[str, np.ndarray]:
    """By suffix, values that are smaller the more they speak against the null hypothesis."""

    estimates, errors = dict(columns_of(columns, "estimate")), dict(columns_of(columns, "model_se"))
    if (p_values := dict(columns_of(columns, "p_value"))) or not (estimates and errors):
        return p_values
    nulls = np.broadcast_to(null_value(), len(estimates))
    with np.errstate(all="ignore"):
        pairs = zip(estimates, nulls, strict=True)
        return {key: -abs(estimates[key] - null) / errors[key] for key, null in pairs}
