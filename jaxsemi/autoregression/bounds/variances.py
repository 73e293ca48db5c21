"""The asymptotic variances of √n(θ̂ − θ), from long simulations of the process.

    least squares            H⁻¹ E[σ²DDᵀ] H⁻¹,  H = E[DDᵀ]
    weighted least squares   E[DDᵀ/σ²]⁻¹
    under a constraint       Λ⁻¹,  Λ = E[DDᵀ/σ²] + (J − 1)·E[(D − ρ)(D − ρ)ᵀ/σ²]

J ≥ 1 is the Fisher information of the standardised innovations, and ρ = E[D | b]. If their shape
moves with the lags, J goes inside the expectation. Maps that mix x and e have their own formula.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxsemi.autoregression.bounds.samples import StationarySample, keyed, stationary_samples
from jaxsemi.autoregression.bounds.tails import is_out_of_reach
from jaxsemi.autoregression.bounds.violations import violation
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.constraints.local_fit import local_residuals
from jaxsemi.autoregression.mixing.information import lost_information
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.core.errors import InputError
from jaxsemi.core.prepared import is_altered
from jaxsemi.core.protocols import Statistic
from jaxsemi.core.user.identity import Keyed


class NoBound(InputError):
    """The asymptotic variance does not exist for this process, or cannot be computed."""


class AsymptoticVariance(NamedTuple):
    """The limit of n times the covariance of θ̂. Its figures carry Monte Carlo standard errors.

    >>> import jaxsemi as js
    >>> process = js.Autoregression("theta*x1", {"theta": 0.5}, innovations=js.Laplace())
    >>> variance = js.asymptotic_variances(process).least_squares
    >>> variance.matrix.shape, round(variance.trace.value, 2)
    ((1, 1), 0.75)
    """

    matrix: Float[np.ndarray, "d d"]
    """With a row and a column for each entry of θ."""
    trace: Statistic
    """The limit of `scaled_mse`."""
    by_parameter: dict[str, Statistic]
    """The diagonal, by name."""


def least_squares_variance(process: Autoregression) -> AsymptoticVariance:
    """H⁻¹ E[σ²DDᵀ] H⁻¹."""
    return _average(_sandwich, keyed(process))


def efficient_variance(process: Autoregression, constraint: Constraint) -> AsymptoticVariance:
    """Λ⁻¹, which no regular estimator beats. With no constraint, weighted least squares has it."""
    return _average(_inverse_information, keyed(process), constraint)


def _sandwich(process: Autoregression, samples: list[StationarySample]) -> list[np.ndarray]:
    breads = map(_inverse, _moments(process, samples, lambda sample: sample.derivatives))
    fillings = _moments(process, samples, lambda sample: sample.derivatives * sample.scales)
    return [bread @ filling @ bread for bread, filling in zip(breads, fillings, strict=True)]


def _inverse_information(
    process: Autoregression, samples: list[StationarySample], constraint: Constraint
) -> list[np.ndarray]:
    weighted = _moments(process, samples, lambda sample: sample.derivatives / sample.scales)
    if constraint.is_empty:
        return list(map(_inverse, weighted))
    if not constraint.group.mixes and (how := violation(constraint, samples[0])):
        raise NoBound(f"the process violates the constraint: {how}")
    gain = _fisher_information(process, samples[0]) - 1

    def unexplained(sample: StationarySample) -> np.ndarray:
        """(D − ρ)/σ."""
        if constraint.has_flip or constraint.group.mixes:
            return sample.derivatives / sample.scales
        conditions, signs = constraint.fold(sample.lags)
        left = local_residuals(signs * sample.derivatives, conditions, halvings=9)
        if constraint.has_strata:
            left = np.where(constraint.flipped(sample.lags), sample.derivatives, left)
        return left / sample.scales

    def information(sample: StationarySample, weighted: np.ndarray) -> np.ndarray:
        if sample.excess is not None:
            known = weighted + sample.moment(unexplained(sample) * sample.excess)
        elif not gain or constraint.has_flip or constraint.group.mixes:
            known = (1 + gain) * weighted
        else:
            known = weighted + gain * sample.moment(unexplained(sample))
        return known - _lost(process, constraint, sample) if constraint.group.mixes else known

    if process.form.shape:
        _moments(process, samples, lambda s: s.derivatives / s.scales * s.excess)
    return list(map(_inverse, map(information, samples, weighted)))


def _fisher_information(process: Autoregression, sample: StationarySample) -> float:
    """J. If the shape moves, its largest at the rows where a parameter of the law is extreme."""
    law = process.given_lags
    values = np.reshape(law.values(list(sample.lags.T)), (-1, len(sample.lags)))
    rows = [0, *values.argmin(axis=1), *values.argmax(axis=1)]
    largest = np.max([law.at(list(sample.lags[row])).fisher_information() for row in rows])
    if not math.isfinite(largest) or (law.shape and np.isnan(sample.excess).all()):
        raise NoBound("the innovations' Fisher information is infinite or not stated")
    return float(largest)


def _lost(process: Autoregression, constraint: Constraint, sample: StationarySample) -> np.ndarray:
    errors = sample.scales * sample.innovations
    if (lost := lost_information(process, constraint.group, sample.lags, errors)) is None:
        raise NoBound("the process violates the constraint, or its law states no log_density")
    return lost


def _moments(
    process: Autoregression,
    samples: list[StationarySample],
    columns: Callable[[StationarySample], np.ndarray],
) -> list[np.ndarray]:
    """E[column·column] from each sample, unless it is infinite or too nearly so."""
    if is_out_of_reach(process, samples, columns):
        raise NoBound("an expectation in the variance is infinite, or rests on too rare events")
    return [sample.moment(columns(sample)) for sample in samples]


def _inverse(moment: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.diag(moment))
    if not np.isfinite(moment).all():
        raise NoBound("some paths of the process explode, so it has no stationary law")
    if not sizes.all() or np.linalg.cond(moment / np.outer(sizes, sizes)) > 1e14:
        raise NoBound("the design is singular: the mean cannot tell its parameters apart")
    return np.linalg.inv(moment)


@lru_cache(maxsize=256)
def _average(
    variances: Callable[..., list[np.ndarray]], key: Keyed, *arguments: Any
) -> AsymptoticVariance:
    if is_altered(process := key.value):
        raise NoBound("the variances are not known for a subclass that changes the process")
    with np.errstate(all="ignore"):
        matrices = np.array(variances(process, stationary_samples(key), *arguments))
    diagonals = np.diagonal(matrices, axis1=1, axis2=2)
    each = dict(zip(process.form.mean.names, map(Statistic.mean_of, diagonals.T), strict=True))
    return AsymptoticVariance(matrices.mean(axis=0), Statistic.mean_of(diagonals.sum(1)), each)
