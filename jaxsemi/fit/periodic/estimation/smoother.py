"""The adaptive fit: the curve, the noise and the jumps, each refitted in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxsemi.fit.periodic.estimation.curve import Columns, Curve
from jaxsemi.fit.periodic.estimation.jumps import FoundJumps, find_jumps, is_skewed
from jaxsemi.fit.periodic.estimation.noise import Covariance, NoiseShape, fit_noise
from jaxsemi.fit.periodic.estimation.posterior import (
    NormalEquations,
    Posterior,
    average_over_priors,
)
from jaxsemi.fit.periodic.estimation.regression import Design, Regression
from jaxsemi.fit.periodic.estimation.sampling import Sampling
from jaxsemi.fit.periodic.estimation.trend import first_noise, with_drift

MOST_ROUNDS = 10


class Residuals(NamedTuple):
    """What is known of the noise."""

    shape: NoiseShape
    jumps: FoundJumps
    removed: FoundJumps
    """The jumps that are kept out of the curve's shape."""


class Smooth(NamedTuple):
    """What a method finds. The noise's covariance is `variance` times that of its shape."""

    curve: Curve
    residuals: Residuals
    variance: float
    parameters: float
    errors: np.ndarray
    """The values less the curve and the jumps that were kept out of it."""
    filtered: Curve | None = None
    """In skewed noise, the fit without the jumps. It is not the mean, but it is less noisy."""

    def noise(self, sampling: Sampling) -> Covariance:
        return Covariance.of(sampling.elapsed, sampling.white, self.residuals.shape)


def smooth(sampling: Sampling, values: np.ndarray) -> Smooth:
    """Fit values that have been centred."""
    count = len(values)
    harmonics = min(sampling.most_harmonics, int(np.clip(20_000 // count, 16, 48)))
    design = Design(sampling, Columns.for_sampling(sampling, harmonics))
    gross = FoundJumps.gross(values)
    # A first fit that trusted small measurement errors would pass through their rows.
    state = Residuals(NoiseShape(float(np.ptp(sampling.white) > 0)), gross, gross)
    regression = Regression(design, Covariance.of(sampling.elapsed, sampling.white, state.shape))
    posterior = _fit(regression, values, state.removed, None)
    for attempt in range(MOST_ROUNDS):
        fitted = design.times(posterior.mean)
        residuals, cleaned = values - fitted, values - fitted - state.removed.effect
        if attempt:
            shape = fit_noise(sampling, cleaned, state.shape)
        else:
            shape = first_noise(design, posterior.mean, cleaned)
        noise = Covariance.of(sampling.elapsed, sampling.white, shape)

        harmonics = _harmonics_needed(design, noise.whiten(cleaned))
        wider = harmonics > design.columns.harmonics
        if wider:
            design = Design(sampling, replace(design.columns, harmonics=harmonics))
        if wider and count > 20 * harmonics:
            # What the new harmonics will explain is neither noise nor jumps.
            residuals = residuals - sampling.phase_means(cleaned, 4 * harmonics)
            shape = fit_noise(sampling, residuals - state.removed.effect, shape)
            noise = Covariance.of(sampling.elapsed, sampling.white, shape)

        jumps = find_jumps(noise, residuals, resolution=1e-4 * fitted.std())
        removed = jumps.stray(sampling, noise)
        moved = noise.whiten(removed.effect - state.removed.effect)
        same_model, state = shape == state.shape and not wider, Residuals(shape, jumps, removed)
        if not same_model:
            regression = Regression(design, noise)
        if not same_model or moved @ moved > posterior.noise:
            posterior = _fit(regression, values, removed, posterior)
        # The test loosens, because a borderline jump may go in and out for ever.
        if same_model and moved @ moved < posterior.noise * (4 + count * attempt**2 / 16):
            break
    residuals = values - design.times(posterior.mean)
    curve = _curve(regression, posterior, residuals, state.removed)
    level, spikes = curve.coefficients[0] - posterior.mean[0], state.removed.spikes
    lasting = residuals - spikes + (spikes.mean() - level if level else 0)
    curve = with_drift(curve, sampling, lasting, state.shape)
    errors = residuals - state.removed.effect
    fit = Smooth(curve, state, posterior.noise, posterior.parameters, errors)
    if is_skewed(residuals):
        return _mean_in_skewed_noise(regression, values, fit, posterior)
    return fit


def _mean_in_skewed_noise(
    first: Regression, values: np.ndarray, filtered: Smooth, start: Posterior
) -> Smooth:
    """The jumps of such noise are its long tail, and a curve fitted without them is not the mean.

    It is the clearer of the two, though. So the mean is the best multiple of it, plus a fit to what
    that leaves, with the jumps in. Last, the level is set so that the residuals average zero.
    Whitening would not do that where rows crowd at high values, as in the records of jams.
    """
    design, sampling, state = first.design, first.design.sampling, filtered.residuals
    residuals, weights = values - design.times(start.mean), 1 / (sampling.white + state.shape.ratio)
    removed = state.removed.wild(residuals, first.noise)
    periodic = np.arange(design.columns.width) >= design.columns.periodic.start
    waves = periodic * start.mean
    outline = design.times(waves)
    outline -= np.average(outline, weights=weights)
    stretch, doubt = _plain_slope(outline, residuals - removed.effect, weights, sampling)
    # Shrunk, for a curve so faint that its multiple could be anything.
    stretch, doubt = stretch / (1 + doubt), doubt / (1 + doubt)
    anchor = (1 + stretch) * waves

    shape = fit_noise(sampling, residuals - removed.effect - stretch * outline, NoiseShape())
    regression = Regression(design, Covariance.of(sampling.elapsed, sampling.white, shape))
    rest = values - design.times(anchor)
    posterior = _fit(regression, rest, removed, None)
    residuals = rest - design.times(posterior.mean)
    curve, errors = _curve(regression, posterior, residuals, removed), residuals - removed.effect
    anchor[0], level_variance = _plain_slope(np.ones(len(values)), errors, weights, sampling)
    errors -= anchor[0]

    added = doubt * np.outer(waves, waves) + np.outer(periodic, periodic) * filtered.curve.posterior
    modelled = curve.posterior + added
    modelled[0, 0] = max(modelled[0, 0], level_variance)
    lean = np.mean(errors**3) / np.mean(errors**2) ** 2
    sandwich, coefficients = curve.sandwich + added, curve.coefficients + anchor
    curve = Curve(design.columns, coefficients, modelled, sandwich, curve.freedom, lean=lean)
    curve = with_drift(curve, sampling, errors, shape)
    state = Residuals(shape, state.jumps, removed)
    parameters = max(start.parameters, posterior.parameters)
    return Smooth(curve, state, posterior.noise, parameters, errors, filtered.curve)


def _plain_slope(
    column: np.ndarray, values: np.ndarray, weights: np.ndarray, sampling: Sampling
) -> tuple[float, float]:
    """Weighted least squares on one column, and its variance from the groups of cycles."""
    size = weights @ column**2 or 1.0
    slope = weights @ (column * values) / size
    parts = np.bincount(sampling.groups, weights * column * (values - slope * column)) / size
    return slope, parts @ parts * len(parts) / max(len(parts) - 1, 1)


def _fit(
    regression: Regression, values: np.ndarray, removed: FoundJumps, start: Posterior | None
) -> Posterior:
    whitened = regression.noise.whiten(values - removed.effect)
    moments, rows = regression.moments(values - removed.effect), len(values) - removed.number
    equations = NormalEquations(regression.gram, moments, whitened @ whitened, rows)
    return average_over_priors(equations, regression.design.columns, start)


def _harmonics_needed(design: Design, whitened: np.ndarray) -> int:
    """More harmonics than now, if the residuals of different cycles agree on higher ones."""
    present, most = design.columns.harmonics, design.sampling.most_harmonics
    if present == most:
        return present
    products, variances = design.sampling.recurrence(whitened, most)
    scores = (products / np.sqrt(variances))[present:]
    gains = np.cumsum(scores - 0.7)
    together = gains.argmax() + 1 if gains.max() > 8 else 0
    alone = np.max(np.flatnonzero(scores > 12) + 1, initial=0)
    beyond = max(together, alone)
    return int(min(1.25 * (present + beyond), most)) if beyond else present


def _curve(
    regression: Regression, posterior: Posterior, residuals: np.ndarray, removed: FoundJumps
) -> Curve:
    """The curve with its two covariances, and with the mean of the jumps back in its level."""
    count, groups = len(residuals), regression.design.sampling.group_count
    spare = max(count - removed.number - posterior.parameters, 1.0)
    # A row that lost its jump sits on the curve, and only seems to hold the curve in place.
    dilution = count / (count - removed.number)
    modelled = dilution * posterior.covariance
    inverse = posterior.covariance / posterior.noise
    scores = regression.group_moments(residuals - removed.effect)
    influences = (scores - scores.mean(axis=0)) @ inverse
    inflation = dilution * max(dilution * groups / max(groups - 1, 1), count / spare)
    bias = (posterior.covariance / posterior.prior) @ posterior.covariance
    sandwich = inflation * influences.T @ influences + bias
    coefficients = posterior.mean.copy()
    level, level_variance = removed.mean(regression.design.sampling)
    coefficients[0] += level
    modelled[0, 0] += level_variance
    sandwich[0, 0] += level_variance
    freedom = (spare, max(groups - 1.0, 1.0))
    return Curve(regression.design.columns, coefficients, modelled, sandwich, freedom)
