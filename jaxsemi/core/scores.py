"""What one replication adds to each measure of an estimate or a test.

The same code scores JAX estimators as they are traced, and whole batches of Python ones in NumPy.
"""

from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping
from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxsemi.core.estimate import Entries
from jaxsemi.core.tracing.array_api import ArrayLike, is_traced, namespace
from jaxsemi.core.user.supplied import study_level

Measures = Mapping[str, ArrayLike]
"""Scalars by name. A vector's name ends in `[]`, and its entries lie along its last axis."""

OF_INTERVALS = ("coverage", "rejection_rate", "interval_width", "miss_below", "miss_above")
UNAVERAGED = ("estimate", "model_se", "lower_error", "upper_error", "p_value", "statistic")
"""Stored for other figures; their plain means are not shown."""


def scores(parts: Mapping[str, ArrayLike], null: ArrayLike = 0.0) -> dict[str, ArrayLike]:
    """Each score that these parts of an estimate or a test allow, entry by entry."""
    is_symmetric = "standard_error" in parts and "lower" not in parts
    critical = critical_value(parts.get("df")) if is_symmetric else None
    score = _traced_once() if is_traced(parts) else _scores
    return dict(score(dict(parts), null, critical, round(1 - study_level(), 12)))


@cache
def _traced_once() -> Callable[..., Measures]:
    """A user's code is traced at every run, and its scores need not be."""
    from jaxsemi.core.tracing.internals import kernel

    return kernel(_scores, static=["alpha"], inline=True)


def _scores(parts: Measures, null: ArrayLike, critical: ArrayLike | None, alpha: float) -> Measures:
    xp, truth = namespace(parts, null), parts.get("truth")
    each = OrderedDict[str, ArrayLike]()  # JAX would sort a plain dict.
    if "value" in parts:
        each |= {} if truth is None else {"bias": parts["value"] - truth}
        each["estimate"] = parts["value"]
    if "standard_error" in parts:
        error = parts["standard_error"]
        each["model_se"] = error = xp.where(xp.isfinite(error), error, np.nan)
    if "lower" in parts:
        each |= _of_interval(parts["lower"], parts["upper"], truth, null)
    elif critical is not None:
        margin = critical * error
        each |= _of_interval(parts["value"] - margin, parts["value"] + margin, truth, null)
    if "p_value" in parts:
        p = each["p_value"] = parts["p_value"]
        rejects = _compared(p) <= alpha
        each["rejection_rate"] = xp.where(xp.isnan(p), np.nan, rejects)
    if "statistic" in parts:
        each["statistic"] = parts["statistic"]
    if "value" not in parts:
        each["failed"] = xp.isnan(parts["p_value"])
    elif "converged" in parts:
        each["failed"] = ~(parts["converged"] > 0)
    return each


def critical_value(df: ArrayLike | None = None) -> ArrayLike:
    """The half-width of an interval at the study's level, in standard errors."""
    share = (1 + study_level()) / 2
    if df is None:
        return NormalDist().inv_cdf(share)
    if is_traced(df):
        from jaxsemi.core.kernels.student import t_quantile

        return namespace(df).where(df > 0, t_quantile(share, df), np.nan)
    from scipy.special import stdtrit

    return stdtrit(df, share)


def _compared(values: Any) -> Any:
    if not is_traced(values):
        return values
    from jaxsemi.core.user.discontinuities import into_comparison

    return into_comparison(values)


def _of_interval(
    lower: ArrayLike, upper: ArrayLike, truth: ArrayLike | None, null: ArrayLike
) -> dict[str, ArrayLike]:
    xp = namespace(lower, upper, truth, null)
    low, high, true, null = _compared((lower, upper, truth, null))
    each = {"rejection_rate": (null < low) | (high < null), "interval_width": upper - lower}
    if truth is not None:
        each = {"coverage": (low <= true) & (true <= high)} | each
        each |= {"miss_below": high < true, "miss_above": true < low}
    is_missing = xp.isnan(lower) | xp.isnan(upper)
    each = {name: xp.where(is_missing, np.nan, 1.0 * value) for name, value in each.items()}
    if truth is not None:
        # A one-sided interval's infinite end is stored as a large number.
        each["lower_error"] = xp.clip(lower - truth, -1e30, 1e30)
        each["upper_error"] = xp.clip(upper - truth, -1e30, 1e30)
    return each


def measures_of(found: Entries, null: ArrayLike = 0.0) -> dict[str, ArrayLike]:
    """The scores by name, with the total squared error first if there is a truth."""
    each = scores(found.parts, null)
    if "bias" not in each:
        return by_name(each, found.names)
    squares = each["bias"] ** 2
    total = squares if found.names is None else squares.sum(-1)
    return {"mse": total} | by_name({"mse": squares} | each, found.names)


def by_name(each: Measures, names: tuple[str, ...] | None) -> dict[str, ArrayLike]:
    """`bias` for a scalar, `bias[slope]` for named entries, and `bias[]` for numbered ones."""
    if names is None:
        return dict(each)
    measures = {}
    for measure, values in each.items():
        if measure == "failed":
            measures[measure] = values.any(-1)
        else:
            named = {f"{measure}[{name}]": values[..., i] for i, name in enumerate(names)}
            measures |= named or {f"{measure}[]": values}
    return measures


def with_failure(
    measures: Measures, optional: Collection[str], batch: tuple[int, ...] = ()
) -> OrderedDict[str, ArrayLike]:
    """With `failed` last, and true also where a measure that is not optional is not finite."""
    xp, found = namespace(measures), OrderedDict(measures)  # JAX would sort a plain dict.
    failed = xp.broadcast_to(found.pop("failed", 0.0) != 0, batch)
    required = [x for name, x in found.items() if name.partition("[")[0] not in optional]
    if required:
        joined = xp.concatenate([xp.reshape(x, (*batch, -1)) for x in required], axis=-1)
        failed = failed | ~xp.isfinite(joined).all(-1)
    found["failed"] = failed
    return found


def column_names(name: str, values: ArrayLike) -> list[str]:
    """Under which a measure is stored: a vector `x[]` as `x[0]`, `x[1]` and so on."""
    is_vector = name.endswith("[]")
    return [f"{name[:-1]}{i}]" for i in range(values.shape[-1])] if is_vector else [name]


def as_columns(measures: Measures) -> dict[str, ArrayLike]:
    """With an entry for each of those names."""
    return {
        column: values[..., index] if column != name else values
        for name, values in measures.items()
        for index, column in enumerate(column_names(name, values))
    }


def loss_among(names: Collection[str], loss: str, is_chosen: bool) -> str | None:
    """The measure that stands for an estimator's risk.

    Unless the study chose one, a test has its rejections in place of the model's loss, and an
    estimate with no truth has its value.
    """
    candidates = [loss] if is_chosen else [loss, "estimate", "rejection_rate"]
    return next((name for name in candidates if name in names), None)
