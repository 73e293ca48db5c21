"""The performance measures of Morris, White and Crowther (2019), Statistics in Medicine 38.

Their Table 6 gives the standard errors of `empirical_se` and the like for normal estimates. These
come from the delta method, which agrees there and also holds under heavy tails.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from jaxtyping import Array

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.core.estimate import entries
from jaxsemi.core.protocols import Estimator, Model, Sample, Statistic
from jaxsemi.core.scores import OF_INTERVALS, UNAVERAGED, measures_of
from jaxsemi.core.tracing.arrays import ArrayLike

NORMAL_975 = 1.959963984540054


class EstimandModel(Model):
    """A model with a true value to estimate. Define `simulate` and `estimand`.

    An estimator returns a value, an `Estimate` or a `Test`. A study then reports every measure
    that this allows, such as `mse`, `bias`, `coverage` and `rejection_rate`.

    >>> import jaxsemi as js
    >>> class Shift(js.EstimandModel):
    ...     location: float = 1.0
    ...     def simulate(self, key): return self.location + js.normal(key, (20,))
    ...     def estimand(self): return self.location
    >>> float(Shift().measure(js.Estimate(1.5, standard_error=0.1))["coverage"])
    0.0
    """

    loss: ClassVar[str] = "mse"
    unaveraged: ClassVar[tuple[str, ...]] = UNAVERAGED
    optional: ClassVar[tuple[str, ...]] = (*UNAVERAGED[1:], *OF_INTERVALS)

    @abstractmethod
    def estimand(self) -> ArrayLike | Mapping[str, ArrayLike] | None:
        """θ: a number, a vector, or a dict of them; None if there is none."""

    def null_value(self) -> ArrayLike:
        """`rejection_rate` is how often the interval leaves this out."""
        return 0.0

    def measure(self, estimate: Any) -> dict[str, Array]:
        return measures_of(entries(estimate, self.estimand()), self.null_value())

    def check_sample(self, sample: Sample) -> None:
        for _, errors in columns_of(sample, "model_se"):
            _refuse(sample, errors < 0, "the standard error is negative", "take its absolute value")
        for _, widths in columns_of(sample, "interval_width"):
            ends = "write interval=(lower, upper)"
            _refuse(sample, widths < 0, "the interval's ends are reversed", ends)
        for _, p in columns_of(sample, "p_value"):
            order = "write js.Test(p_value, statistic), with the p-value capped at 1"
            _refuse(sample, abs(p - 0.5) > 0.5 + 1e-6, "the p-value is outside [0, 1]", order)

    def summarise(self, estimator: Estimator, sample: Sample) -> dict[str, Statistic]:
        suffixes = [suffix for suffix, _ in columns_of(sample, "bias")]
        figures: dict[str, dict[str, Statistic]] = {}
        for suffix in suffixes or [suffix for suffix, _ in columns_of(sample, "estimate")]:
            entry = {name: sample[name + suffix] for name in _COLUMNS if name + suffix in sample}
            for name, figure in (_of_estimates(entry) | _of_uncertainty(entry)).items():
                figures.setdefault(name, {})[name + suffix] = figure
        return {name: figure for each in figures.values() for name, figure in each.items()}

    def compare(self, sample: Sample, baseline: Sample) -> dict[str, Statistic]:
        """`relative_precision`: the baseline's variance over the estimator's."""
        return {
            f"relative_precision{suffix}": Statistic.ratio_of_means(
                _squared_deviations(baseline[f"bias{suffix}"]), _squared_deviations(errors)
            )
            for suffix, errors in columns_of(sample, "bias")
            if f"bias{suffix}" in baseline
        }


_COLUMNS = ("bias", "interval_width", *UNAVERAGED)
RESTS_ON = {
    "relative_se_error": "model_se",
    "median_interval_width": "interval_width",
    "bias_eliminated_coverage": "interval_width",
}
"""Figures that leave out the replications where another column is missing."""


def unknown_measure(what: str, name: object, known: Iterable[str]) -> InputError:
    """As `unknown`, with advice on the names that people expect for a test's measures."""
    known = list(known)
    if name in ("power", "size", "type_1_error") and "rejection_rate" in known:
        return InputError(
            f"there is no {name!r} here: a test's size or power is its 'rejection_rate'. Only "
            "a table can show 'type_1_error' beside it, if the study has a `null`"
        )
    return unknown(what, name, known)


def _of_estimates(entry: Sample) -> dict[str, Statistic]:
    """From the columns of one entry of the estimand."""
    figures = {"empirical_se": _root_mean(_variance_terms(entry))}
    if "estimate" in entry:
        figures["mean_estimate"] = Statistic.mean_of(entry["estimate"])
    if "bias" in entry:
        figures["rmse"] = _root_mean(np.square(entry["bias"], dtype=np.float64))
        figures["median_absolute_error"] = _median(abs(entry["bias"]))
    if "bias" in entry and "estimate" in entry:
        truth = np.subtract(entry["estimate"], entry["bias"], dtype=np.float64)
        # A truth that is 0, or whose mean may be, is no unit.
        if abs(truth.mean()) > 5 * truth.std() / len(truth) ** 0.5:
            figures["relative_bias"] = Statistic.ratio_of_means(entry["bias"], truth)
    return figures


def _of_uncertainty(entry: Sample) -> dict[str, Statistic]:
    figures = {}
    if "model_se" in entry:
        given = _where(entry, ~np.isnan(entry["model_se"]))
        squares = np.square(given["model_se"], dtype=np.float64)
        figures["model_se"] = _root_mean(squares)
        root = _root(Statistic.ratio_of_means(squares, _variance_terms(given)))
        figures["relative_se_error"] = Statistic(root.value - 1, root.mcse)
    if "interval_width" in entry:
        given = _where(entry, ~np.isnan(entry["interval_width"]))
        figures["median_interval_width"] = _median(given["interval_width"])
        if "lower_error" in entry:
            figures["bias_eliminated_coverage"] = _coverage_of_the_mean(given)
        count, total = len(given["interval_width"]), len(entry["interval_width"])
        if count < total:
            figures["missing_intervals"] = Statistic.count_of(total - count, total)
    return figures


def _coverage_of_the_mean(entry: Sample) -> Statistic:
    """Its error allows for that of the mean, by the slope of the coverage around it."""
    errors, lower, upper = entry["bias"], entry["lower_error"], entry["upper_error"]
    if len(errors) < 2:
        return Statistic(math.nan, math.nan)
    bias, step = errors.mean(dtype=np.float64), errors.std() / len(errors) ** 0.2
    below, at, above = ((lower <= x) & (x <= upper) for x in (bias - step, bias, bias + step))
    slope = (above.mean() - below.mean()) / (2 * step) if step else 0.0
    return Statistic(float(at.mean()), Statistic.mean_of(at + slope * errors).mcse)


def interval_errors(sample: Sample, suffix: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The ends of each replication's interval less the truth, if the estimator gave intervals."""
    if f"lower_error{suffix}" in sample:
        return sample[f"lower_error{suffix}"], sample[f"upper_error{suffix}"]
    if f"model_se{suffix}" in sample and f"bias{suffix}" in sample:  # As format 1 may have them.
        error, margin = sample[f"bias{suffix}"], NORMAL_975 * sample[f"model_se{suffix}"]
        return error - margin, error + margin
    return None


def _refuse(sample: Sample, is_wrong: np.ndarray, mistake: str, advice: str) -> None:
    for replication in sample["replication"][is_wrong & ~sample["failed"]][:1]:
        raise InputError(
            f"{mistake} in replication {replication}; {advice}, or give NaN where there is none"
        )


def columns_of(sample: Sample, measure: str) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of a measure, each with its suffix: none, or such as `[theta1]`."""
    for name, values in sample.items():
        if name.partition("[")[0] == measure:
            yield name.removeprefix(measure), values


def _where(entry: Sample, kept: np.ndarray) -> Sample:
    return entry if kept.all() else {name: values[kept] for name, values in entry.items()}


def _squared_deviations(values: np.ndarray) -> np.ndarray:
    return np.subtract(values, Statistic.mean_of(values).value, dtype=np.float64) ** 2


def _variance_terms(entry: Sample) -> np.ndarray:
    """Their mean is the variance of the errors, or with no truth, of the estimates."""
    values = entry["bias"] if "bias" in entry else entry["estimate"]
    count = len(values)
    return (count / (count - 1) if count > 1 else math.nan) * _squared_deviations(values)


def _root_mean(squares: np.ndarray) -> Statistic:
    return _root(Statistic.mean_of(squares))


def _root(square: Statistic) -> Statistic:
    root = math.sqrt(square.value)
    return Statistic(root, square.mcse / (2 * root) if root else 0.0)


def _median(values: np.ndarray) -> Statistic:
    """Its error is a quarter of the span of the order statistics at 2 binomial errors each side."""
    ordered, count = np.sort(values), len(values)
    if count < 2:
        return Statistic.mean_of(values)
    ranks = np.clip((count - 1) / 2 + np.array([-1, 0, 1]) * count**0.5, 0, count - 1)
    ends = ordered[np.floor(ranks).astype(int)], ordered[np.ceil(ranks).astype(int)]
    low, middle, high = map(float, np.add(*ends, dtype=np.float64) / 2)
    return Statistic(middle, (high - low) / 4)
