"""What reports know of measures: which come first, their names in print, their nominal values."""

import re
from collections.abc import Iterable

from jaxsemi.results.findings import Findings
from jaxsemi.results.summary import Row

MOST_ENTRIES = 12
"""An estimand with more entries than this, all numbered, is a curve."""

NAMES = {
    "estimator": "Estimator",
    "measure": "Measure",
    "estimand": "Estimand",
    "estimate": "Estimate",
    "p_value": "p-value",
    "statistic": "Statistic",
    "risk": "Risk",
    "plain_risk": "Plain risk",
    "worst_risk": "Worst risk",
    "risk_difference": "Risk difference",
    "risk_ratio": "Risk ratio",
    "mean_estimate": "Mean estimate",
    "bias": "Bias",
    "relative_bias": "Relative bias",
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "relative_se_error": "Relative error of SE",
    "relative_precision": "Relative precision",
    "mse": "MSE",
    "rmse": "RMSE",
    "median_absolute_error": "Median absolute error",
    "coverage": "Coverage",
    "bias_eliminated_coverage": "Bias-eliminated coverage",
    "miss_below": "Misses below",
    "miss_above": "Misses above",
    "interval_width": "Mean width",
    "median_interval_width": "Median width",
    "missing_intervals": "Missing intervals",
    "rejection_rate": "Rejection rate",
    "type_1_error": "Type I error",
    "size_adjusted_power": "Size-adjusted power",
    "failures": "Failures",
}
"""The labels of a paper's tables and plots, unless others are given."""

REFERENCES = ("bound", "best_fixed_risk")
"""Measures that are drawn as lines with the loss, where a model gives them."""
PAIRED = ("risk_difference", "risk_ratio", "relative_precision")
TESTS = ("rejection_rate", "size_adjusted_power")
COVERAGES, MISSES = ("coverage", "bias_eliminated_coverage"), ("miss_below", "miss_above")
_WIDTHS = ("interval_width", "median_interval_width", "model_se", "relative_se_error")
INTERVALS = (*COVERAGES, *MISSES, *_WIDTHS, "missing_intervals")
_BIASES = ("bias", "relative_bias", "mean_estimate")
ACCURACY = (*_BIASES, "empirical_se", "rmse", "median_absolute_error")
SIZES = (*TESTS, "type_1_error")
RATES = (*SIZES, *COVERAGES, *MISSES)
PROPORTIONS = (*RATES, "relative_bias", "relative_se_error")
COUNTS = ("failures", "missing_intervals")
_MAIN = ("bias", "empirical_se", "model_se", "coverage", "interval_width", "risk_ratio")


def stem(measure: str) -> str:
    """`bias`, of `bias[slope]`."""
    return measure.partition("[")[0]


def entry(measure: str) -> str:
    """`slope`, of `bias[slope]`; empty for a measure with no brackets."""
    return measure.partition("[")[2].removesuffix("]")


def counted_among(row: Row) -> float:
    """The replications that one of the `COUNTS` is a part of."""
    return row.replications + (row.value if row.measure == "failures" else 0)


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", text))


def is_curve(entries: list[str]) -> bool:
    return len(entries) > MOST_ENTRIES and all(map(is_number, entries))


def entries_in(rows: Iterable[Row]) -> list[str]:
    """The distinct texts in their measures' brackets."""
    return list(filter(None, dict.fromkeys(entry(row.measure) for row in rows)))


def curve_measures(result: Findings) -> list[str]:
    """Those that are given at every point of a curve."""
    return [name for name, rows in by_stem(result).items() if is_curve(entries_in(rows))]


def by_stem(result: Findings) -> dict[str, list[Row]]:
    """The summary's rows, with the study's subject first, and `failures` only if there are any."""
    groups: dict[str, list[Row]] = {}
    for row in result.rows:
        groups.setdefault(stem(row.measure), []).append(row)
    if not any(row.value for row in groups.get("failures", ())):
        groups.pop("failures", None)
    first = [*_subjects(result, groups), "worst_risk", "risk_difference", "risk_ratio"]
    first += [name for name in NAMES if name != "failures"]
    return {name: groups[name] for name in [*first, *groups] if name in groups}


def _subjects(result: Findings, groups: dict[str, list[Row]]) -> list[str]:
    """What `[report]` names; then rejection for tests, coverage for intervals, or the loss."""
    outline = result.outline
    drawn = [names if isinstance(names, str) else names[0] for names in outline.report.measures]
    rejecting, covering, scored = (
        {row.estimator for row in groups.get(name, ())}
        for name in ("rejection_rate", "coverage", outline.loss)
    )
    usual = [outline.loss] if scored else user_summaries(result)
    is_testing = rejecting - covering or "size_adjusted_power" in groups
    if outline.loss == "mse" and is_testing:
        usual = [*TESTS, *usual] if scored else [*usual, *TESTS]
    elif outline.loss == "mse" and covering >= scored and outline.baseline is None:
        usual = ["coverage", "interval_width", *usual]
    return [*map(stem, (*outline.report.tables[:1], *drawn[:1])), *usual]


def null_paths(result: Findings) -> list[str]:
    """The grid paths that move a test away from its null hypothesis."""
    return list(result.outline.config().get("null", ()))


def user_summaries(result: Findings) -> list[str]:
    return list(result.outline.config().get("summaries", ()))


def main_measures(result: Findings) -> list[str]:
    """The subject, the few that every paper gives, and all that a model or a user has added."""
    groups = by_stem(result)
    minor = {*SIZES, *INTERVALS, *ACCURACY, *PAIRED, "plain_risk", "failures"}.difference(_MAIN)
    minor.remove("size_adjusted_power")
    tested = {row.estimator for row in groups.get("rejection_rate", ())}
    if next(iter(groups), "") in TESTS and tested >= set(result.outline.estimators):
        minor |= {*_MAIN, "mse"}
    if len(groups.get("model_se", ())) == len(groups.get("interval_width", ())):
        minor.add("interval_width")  # The standard errors say as much.
    if "bias" not in groups:
        minor -= {"mean_estimate", "risk_difference"}
    return [name for place, name in enumerate(groups) if not place or name not in minor]


def plain_names(result: Findings) -> dict[str, str]:
    """The labels of a report, which otherwise keeps the names that one types."""
    return {name: f"{name} against {result.outline.baseline}" for name in PAIRED}


def nominal(result: Findings, measure: str) -> float | None:
    """The value that would mean no fault, or no difference."""
    level = result.outline.level
    values = dict.fromkeys(COVERAGES, level) | dict.fromkeys(SIZES, 1 - level)
    values |= dict.fromkeys(MISSES, (1 - level) / 2) | dict.fromkeys(PAIRED, 1)
    zero = ("risk_difference", "bias", "relative_bias", "relative_se_error", "d_risk")
    return (values | dict.fromkeys(zero, 0)).get(stem(measure))
