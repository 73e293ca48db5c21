"""Whether a fit's one-step errors still hold correlation, or a variance that changes."""

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVEL = 0.01
SMALLEST_CORRELATION = 0.05
SMALLEST_RATIO = 1.2
"""In a long series, less than these is significant and still of no consequence."""
_FEWEST_PAIRS = 10
_MOST_GROUPS = 6
_RECENT = 5
_CLIP = 5
"""Errors count up to this multiple of their mean size, so that no single row decides a test."""
_MOST_POINTS = 5000


class Check(NamedTuple):
    """A test, and the size of what it found."""

    p_value: float
    size: float
    """The largest autocorrelation, or the ratio of the largest spread to the smallest."""
    where: str
    found: bool


class ResidualChecks(NamedTuple):
    """Tests at 1% of a fit's one-step errors. Made by `of`."""

    correlation: Check
    """Of the errors divided by the fit's own scales, with the largest capped."""
    variance: Check
    """Of the errors as they are."""
    variance_left: Check
    """Of the errors divided by the fit's own scales."""
    standardised: np.ndarray
    autocorrelations: np.ndarray
    """From lag 1, and NaN where too few pairs of rows are that far apart."""
    by_chance: np.ndarray
    """The size that 95% of them stay within, if there is no correlation."""
    plain_correlation: float
    """Of the errors as they are, at the lag that `correlation` names."""

    @classmethod
    def of(
        cls,
        errors: np.ndarray,
        scales: np.ndarray,
        steps: np.ndarray,
        parameters: int,
        causes: Mapping[str, np.ndarray] = {},
    ) -> Self:
        """Check errors that are in order of time.

        The test of correlation is Box and Pierce's, in a form that a changing variance does not
        upset: Σₖ (Σ eᵢeᵢ₋ₖ)²/Σ e²ᵢe²ᵢ₋ₖ is close to χ². That of the variance compares the mean
        |e| between stretches of time, and between rows that follow small and large errors.

        Args:
            errors: the one-step prediction errors.
            scales: the standard deviation that the fit gives each of them.
            steps: the whole steps of time from each to the next.
            parameters: how many were fitted to their correlation.
            causes: more quantities that the variance may follow, each under its wording.

        >>> noise = np.random.default_rng(0).normal(size=501)
        >>> checks = ResidualChecks.of(noise[1:] + noise[:-1], np.ones(500), np.ones(499), 0)
        >>> checks.correlation.found, checks.correlation.where
        (True, 'at lag 1')
        """
        count, standardised = len(errors), errors / scales
        most = int(min(count // 4, max(25, 2 * parameters, min(count**0.5 / 2, 60))))
        places = np.append(0, np.cumsum(np.rint(steps).clip(1, most + 1))).astype(int)
        values, spreads = _autocorrelations(_clipped(standardised), places, range(1, most + 1))
        lag = 1 + int(np.nan_to_num(np.abs(values / spreads)).argmax())
        correlation = _correlation_check(values, spreads, lag, parameters)
        plain = float(_autocorrelations(errors, places, [lag])[0, 0])
        variance, left = (_variance_check(given, causes) for given in (errors, standardised))
        return cls(correlation, variance, left, standardised, values, 1.96 * spreads, plain)

    def sentences(self, if_correlated: str, if_changing: str) -> list[str]:
        """What was found, with the fit's advice for each fault."""
        correlation, variance, left = self[:3]
        first = _passed("leftover correlation", correlation)
        if correlation.found:
            first = _correlated(correlation, self.plain_correlation, if_correlated)
        second = _passed("change in variance", variance)
        if variance.found or left.found:
            shown = left if left.found else variance
            change = f"the s.d. varies {shown.size:.1f}-fold {shown.where} ({_chance(shown)})"
            advice = if_changing if left.found else "the forecasts allow for that"
            second = f"the variance changes: {change}; {advice}."
        return [f"Residuals: {first}", f"Residuals: {second}"]

    def record(self) -> dict[str, Any]:
        """For `fit.json`."""
        names = "correlation", "variance", "variance_left"
        return {name: getattr(self, name)._asdict() for name in names}

    def draw(self, in_time: "Axes", by_lag: "Axes", times: Any) -> None:
        """The standardised errors with their spread, and their autocorrelations."""
        from jaxsemi.fit.time_axes import mark_times

        errors = self.standardised
        shown = np.abs(errors) > 4
        shown[:: 1 + len(shown) // _MOST_POINTS] = True
        in_time.axhline(0, color="0.7", linewidth=0.8)
        size = np.clip(80 / len(errors) ** 0.5, 2.5, 6)
        in_time.plot(times[shown], errors[shown], ".", color="0.45", markersize=size, mew=0)
        stretch = _equal_groups(np.arange(len(errors)), min(len(errors) // 20, 30))
        spreads = np.sqrt(np.bincount(stretch, errors**2) / np.bincount(stretch))
        edges = np.append(np.flatnonzero(np.diff(stretch, prepend=-1)), len(errors) - 1)
        limits = np.outer(np.append(spreads, spreads[-1]), [-2, 2])
        in_time.step(times[edges], limits, where="post", color="C0", linewidth=1)
        in_time.set_title("Standardised residuals (blue: ±2 s.d.)", loc="left", y=1)
        mark_times(in_time, times.dtype.kind == "M")
        lags = np.arange(1, len(self.by_chance) + 1)
        by_lag.fill_between(lags, -self.by_chance, self.by_chance, color="0.9")
        width = min(4, 120 / len(lags))
        by_lag.vlines(lags, 0, self.autocorrelations, color="0.25", linewidth=width)
        by_lag.set_title("Their autocorrelation (grey: by chance)", loc="left", y=1)
        by_lag.set_xlabel("lag")


def chi_square_tail(statistic: float, freedom: int) -> float:
    """P(χ² > statistic), as a finite sum, which saves importing SciPy.

    >>> round(chi_square_tail(3.8415, 1), 4), round(chi_square_tail(18.307, 10), 4)
    (0.05, 0.05)
    """
    half = max(statistic / 2, 1e-300)
    powers = np.arange(freedom % 2 / 2, freedom / 2).tolist()
    terms = (math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(sum(terms) + (math.erfc(half**0.5) if freedom % 2 else 0.0), 1.0)


def _correlated(check: Check, plain: float, advice: str) -> str:
    """A richer linear model removes only the correlation that the plain errors have too."""
    most = f"{check.size:+.2f} {check.where} ({_chance(check)})"
    if plain / check.size < 0.5:
        return (
            f"standardised, and with the largest capped, they have a correlation of {most}, but "
            f"as they are {plain:+z.2f}; so extreme rows behave unlike the rest, and more lags "
            "are unlikely to help."
        )
    return f"correlation is left, most {most}; {advice}."


def _passed(fault: str, check: Check) -> str:
    if check.p_value < LEVEL:
        return f"any {fault} is too small to matter."
    return f"no sign of {fault} ({_chance(check)})."


def _chance(check: Check) -> str:
    return "p < 0.0001" if check.p_value < 1e-4 else f"p = {check.p_value:.2g}"


def _clipped(errors: np.ndarray) -> np.ndarray:
    return np.clip(errors / (np.abs(errors).mean() or 1.0), -_CLIP, _CLIP)


def _autocorrelations(errors: np.ndarray, places: np.ndarray, lags: Iterable[int]) -> np.ndarray:
    """At these lags: their values, and their standard errors if they are truly 0."""
    placed = np.zeros((3, places[-1] + 1))
    centred = (errors - errors.mean()) / (errors.std() or 1.0)
    placed[0, places], placed[1, places], placed[2, places] = centred, centred**2, 1
    sums = [np.vecdot(placed[:, lag:], placed[:, :-lag]) for lag in lags]
    products, squares, pairs = np.transpose(sums)
    pairs[(pairs < _FEWEST_PAIRS) | (squares == 0)] = np.nan
    return np.array([products, np.sqrt(squares)]) / pairs


def _correlation_check(values: np.ndarray, spreads: np.ndarray, lag: int, parameters: int) -> Check:
    scores = np.nan_to_num(values / spreads) ** 2
    if (freedom := int(np.isfinite(values).sum()) - parameters) < 1:
        return Check(1.0, 0.0, "", False)
    p_value = chi_square_tail(scores.sum(), freedom)
    found = p_value < LEVEL and np.nanmax(np.abs(values)) > SMALLEST_CORRELATION
    return Check(p_value, float(values[lag - 1]), f"at lag {lag}", bool(found))


def _variance_check(errors: np.ndarray, causes: Mapping[str, np.ndarray]) -> Check:
    """An analysis of variance of |e| for each grouping. The clearest counts, by Bonferroni."""
    sizes = np.abs(_clipped(errors))
    count = min(len(sizes) // 20, _MOST_GROUPS)
    recent = np.convolve(sizes, np.arange(_RECENT + 1) > 0)[: len(sizes)]
    groupings = {
        "over time": np.arange(len(sizes)),
        "between calm and rough spells": recent,
        **causes,
    }
    checks = []
    for where, cause in groupings.items():
        labels = _equal_groups(cause, count)
        rows = np.bincount(labels)
        means, rows = np.bincount(labels, sizes)[rows > 0] / rows[rows > 0], rows[rows > 0]
        statistic = rows @ (means - sizes.mean()) ** 2 / (sizes.var() + 1e-12)
        p_value = min(len(groupings) * chi_square_tail(statistic, max(len(rows) - 1, 1)), 1.0)
        ratio = float(means.max() / max(means.min(), 1e-3))
        found = p_value < LEVEL and ratio > SMALLEST_RATIO
        checks.append(Check(p_value, ratio, where, found))
    return min(checks, key=lambda check: (not check.found, check.p_value, -check.size))


def _equal_groups(values: np.ndarray, count: int) -> np.ndarray:
    """Each value's place among about `count` groups of equal size, and at least two."""
    return np.searchsorted(np.quantile(values, np.linspace(0, 1, max(count, 2) + 1)[1:-1]), values)
