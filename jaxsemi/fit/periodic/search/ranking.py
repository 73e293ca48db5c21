"""The search itself: from a scan of all frequencies to a few peaks, with their probabilities."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxsemi.fit.periodic.estimation.sampling import Observations, Sampling
from jaxsemi.fit.periodic.methods import ScaledFit, adaptive
from jaxsemi.fit.periodic.search.evidence import Evidence
from jaxsemi.fit.periodic.search.limits import Span
from jaxsemi.fit.periodic.search.noises import Noise
from jaxsemi.fit.periodic.search.peaks import SAME_PEAK, Peaks
from jaxsemi.fit.periodic.search.scan import NARROWEST_BAND, Scan

RATIOS = {"half": 2, "double": 1 / 2, "a third": 3, "triple": 1 / 3, "2/3": 3 / 2, "3/2": 2 / 3}
"""Periods that are always tried beside the best, with their frequencies relative to its own."""
_ROWS_TIMES_CANDIDATES = 8000
_FINALISTS = 8
_FAVOURED = 0.2
_FEW_CYCLES = 6


class Ranking(NamedTuple):
    """The finalists, the most probable first."""

    frequencies: np.ndarray
    log_factors: np.ndarray
    """Each one's part in the Bayes factor against noise alone."""
    height: float
    """The first one's log evidence."""
    error: float
    """The standard deviation of the first one's posterior."""
    evidence: Evidence
    excess: float
    """Of the noise right beside the first, over its model. A phase that wanders raises it."""
    scans: list[Scan]


def rank(
    span: Span, rows: Observations, limits: tuple[float, float], favourites: Sequence[str]
) -> Ranking:
    """`rows` are standardised, with the shares of the `span` as their times.

    The prior is even in log frequency, but for a share that goes to the `favourites`.
    """
    sampling = Sampling(rows)
    # Fitted with no curve, the noise may swallow it. So white noise is tried as well.
    unfolded = Noise.fitted(sampling, rows.values, span.nyquist)
    noises = [unfolded, Noise.white(sampling, rows.values, span.nyquist)]
    if not unfolded.log_prior and unfolded.excess.ratios.max() == 1:
        noises.pop()
    scans = [Scan.each_level(noise.spectrum, *limits, span.nyquist) for noise in noises]
    found = (_candidates(rows, *pair, limits) for pair in zip(noises, scans, strict=True))
    peaks = Peaks(*np.hstack(list(found))).best(_FINALISTS, 0.1)

    fit = fit_at(rows, peaks.frequencies[0])
    curve = fit.unit * fit.smooth.curve(fit.sampling.cycles, trend=False)
    folded = Noise.fitted(sampling, rows.values - curve, span.nyquist)
    # Over a few cycles, noise that is smoother than its model can pass for almost any curve.
    doubt = folded.excess.ratios[:3].max() if peaks.frequencies[0] < _FEW_CYCLES else 1.0
    if peaks.frequencies[0] < NARROWEST_BAND:
        # Harmonics this close together take up much of the noise too, and so hide its excess.
        ratios = np.maximum(folded.excess.ratios, unfolded.excess.ratios)
        folded = folded._replace(excess=folded.excess._replace(ratios=ratios))
    everything = Evidence(rows.cycles, rows.values, [*noises, folded])
    evidence = everything.suited_to(peaks.frequencies[:3])
    points = np.array([span.frequency(text) for text in favourites])
    points = points[(limits[0] <= points) & (points <= limits[1])]
    peaks, widths = _finalists(peaks, evidence, points, limits)

    chances = widths / (peaks.frequencies * np.log(limits[1] / limits[0]))
    factors = peaks.heights + np.log((1 - _FAVOURED * bool(len(points))) * chances.clip(max=1))
    for point, height in zip(points, evidence(points) if len(points) else (), strict=True):
        on_it = np.abs(peaks.frequencies - point) < SAME_PEAK
        factors[on_it] = np.logaddexp(factors[on_it], height + np.log(_FAVOURED / len(points)))
    order = np.argsort(-factors)
    frequencies, height = peaks.frequencies[order], peaks.heights[order[0]]
    null = everything.of_no_period()
    standard = (fit.smooth.errors - fit.smooth.errors.mean()) / (fit.smooth.errors.std() or 1.0)
    if abs(np.mean(standard**3)) > 1.5 * np.sqrt(6 / len(standard)):
        # A few values in the long tail of skewed noise can line up as a pulse. Ranks have no tail.
        null = max(null, height - _gain_in_ranks(sampling, rows, frequencies[:1], span.nyquist))
    factors = (factors[order] - null) / doubt**2
    excess = folded.spectrum.excess_near(frequencies[0])
    return Ranking(
        frequencies,
        factors,
        height,
        widths[order[0]] / np.sqrt(2 * np.pi),
        evidence,
        excess,
        scans[0],
    )


def _gain_in_ranks(
    sampling: Sampling, rows: Observations, frequency: np.ndarray, nyquist: float
) -> float:
    """The log Bayes factor for a frequency, from the normal scores of the values."""
    _, level, ties = np.unique(rows.values, return_inverse=True, return_counts=True)
    scores = np.vectorize(NormalDist().inv_cdf)((np.cumsum(ties) - ties / 2) / len(level))[level]
    noises = [account(sampling, scores, nyquist) for account in (Noise.fitted, Noise.white)]
    evidence = Evidence(rows.cycles, scores, noises)
    return float(evidence(frequency)[0] - evidence.of_no_period())


def _candidates(
    rows: Observations, noise: Noise, scans: list[Scan], limits: tuple[float, float]
) -> Peaks:
    """The best peaks under one noise. The shorter the series, the less the scan can be trusted."""
    evidence = Evidence(rows.cycles, rows.values, [noise])
    count = int(np.clip(_ROWS_TIMES_CANDIDATES / len(rows.values), 2, 200))
    rough = np.concatenate([scan.peaks(count * scan.harmonics // 8 + 2) for scan in scans])
    peaks = Peaks.at(np.unique(np.clip(rough, *limits)), evidence)
    peaks = peaks.best(count // 6 + 3, 0.1).climbed(evidence, 0.08, limits)
    return peaks.best(count // 12 + 3, 0.1).climbed(evidence, 0.04, limits)


def _finalists(
    peaks: Peaks, evidence: Evidence, points: np.ndarray, limits: tuple[float, float]
) -> tuple[Peaks, np.ndarray]:
    """The tops and widths of the peaks, of the best one's relatives, and of any at `points`."""
    relatives = peaks.frequencies[0] * np.array([*RATIOS.values()])
    relatives = relatives[(limits[0] <= relatives) & (relatives <= limits[1])]
    peaks = Peaks.at(np.concatenate([peaks.frequencies, relatives, points]), evidence)
    peaks = peaks.best(_FINALISTS + 2, SAME_PEAK)
    for step in (0.05, 0.025, 0.012):
        peaks = peaks.climbed(evidence, step, limits)
    return peaks.best(len(peaks.heights), SAME_PEAK).summits(evidence, 0.008, limits)


def fit_at(rows: Observations, frequency: float) -> ScaledFit:
    cycles = frequency * rows.cycles
    return adaptive(rows._replace(cycles=cycles, elapsed=cycles))
