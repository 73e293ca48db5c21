"""The asymptotic variances of √n(θ̂ − θ), from long simulations of the process.

    least squares            H⁻¹ E[σ²DDᵀ] H⁻¹,  H = E[DDᵀ]
    weighted least squares   E[DDᵀ/σ²]⁻¹
    under a constraint       Λ⁻¹,  Λ = E[DDᵀ/σ²] + (J − 1)·E[(D − ρ)(D − ρ)ᵀ/σ²]

J ≥ 1 is the Fisher information of the standardised innovations, and ρ = E[D | b]. If their shape
moves with the lags, J goes inside the expectation. Maps that mix x and e have their own formula.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.constraints.local_fit import is_function_of, local_residuals
from jaxsemi.autoregression.mixing.information import lost_information
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.rows import AutoregressionDesign, Rows
from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import has_user_code
from jaxsemi.core.parameters.paths import describe
from jaxsemi.core.prepared import is_altered
from jaxsemi.core.protocols import Statistic
from jaxsemi.core.tracing.arrays import on_host
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.identity import Keyed, compiled, key_of
from jaxsemi.noise.laws import Law

REPEATS, CHAINS, ROWS = 10, 1024, 128
TAIL = 100
"""How many of the largest values a tail index is estimated from."""
FAR = 1e12
"""Lags are stretched by this, to see how a function of them grows."""
SHAPE_POINTS = np.array([-1.3, -0.4, 0.4, 1.3])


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


class _Sample(NamedTuple):
    """Rows from the stationary law."""

    lags: Float[np.ndarray, "rows p"]
    derivatives: Float[np.ndarray, "d rows"]
    scales: Float[np.ndarray, " rows"]
    innovations: Float[np.ndarray, " rows"]
    far: Any = None
    """Some of the same rows, with their lags stretched by `FAR`."""
    excess: Any = None
    """If the shape moves: the score of η, less η. Given the lags, its mean square is J − 1."""
    shapes: Any = None
    """If the shape moves: the density of η at `SHAPE_POINTS`, for each row."""

    def chain_squares(self, columns: Float[np.ndarray, "*d rows"]) -> np.ndarray:
        """Each chain's mean of the squares."""
        chains = columns.reshape(*columns.shape[:-1], CHAINS, -1)
        return np.vecdot(chains, chains) / chains.shape[-1]

    def moment(self, columns: Float[np.ndarray, "d rows"]) -> Float[np.ndarray, "d d"]:
        """E[column·column], with each chain's mean η² as a control variate.

        A heavy-tailed law keeps part of its variance in draws too rare for any sample.
        """
        squares = self.chain_squares(self.innovations)
        weights = 1 + (1 - squares.mean()) * (squares - squares.mean()) / squares.var()
        return columns * weights.repeat(len(self.scales) // CHAINS) @ columns.T / len(self.scales)


def least_squares_variance(process: Autoregression) -> AsymptoticVariance:
    """H⁻¹ E[σ²DDᵀ] H⁻¹."""
    return _average(_sandwich, keyed(process))


def efficient_variance(process: Autoregression, constraint: Constraint) -> AsymptoticVariance:
    """Λ⁻¹, which no regular estimator beats. With no constraint, weighted least squares has it."""
    return _average(_inverse_information, keyed(process), constraint)


def stationary_lags(key: Keyed) -> Float[np.ndarray, "rows p"]:
    """Of a `keyed` process."""
    return _samples(key)[0].lags


def _sandwich(process: Autoregression, samples: list[_Sample]) -> list[np.ndarray]:
    breads = map(_inverse, _moments(process, samples, lambda sample: sample.derivatives))
    fillings = _moments(process, samples, lambda sample: sample.derivatives * sample.scales)
    return [bread @ filling @ bread for bread, filling in zip(breads, fillings, strict=True)]


def _inverse_information(
    process: Autoregression, samples: list[_Sample], constraint: Constraint
) -> list[np.ndarray]:
    weighted = _moments(process, samples, lambda sample: sample.derivatives / sample.scales)
    if constraint.is_empty:
        return list(map(_inverse, weighted))
    if not constraint.group.mixes:
        _require_true(constraint, samples[0])
    gain = _fisher_information(process, samples[0]) - 1

    def unexplained(sample: _Sample) -> np.ndarray:
        """(D − ρ)/σ."""
        if constraint.has_flip or constraint.group.mixes:
            return sample.derivatives / sample.scales
        conditions, signs = constraint.fold(sample.lags)
        left = local_residuals(signs * sample.derivatives, conditions, halvings=9)
        if constraint.has_strata:
            left = np.where(constraint.flipped(sample.lags), sample.derivatives, left)
        return left / sample.scales

    def information(sample: _Sample, weighted: np.ndarray) -> np.ndarray:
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


def _fisher_information(process: Autoregression, sample: _Sample) -> float:
    """J. If the shape moves, its largest at the rows where a parameter of the law is extreme."""
    law = process.given_lags
    values = np.reshape(law.values(list(sample.lags.T)), (-1, len(sample.lags)))
    rows = [0, *values.argmin(axis=1), *values.argmax(axis=1)]
    largest = np.max([law.at(list(sample.lags[row])).fisher_information() for row in rows])
    if not math.isfinite(largest) or (law.shape and np.isnan(sample.excess).all()):
        raise NoBound("the innovations' Fisher information is infinite or not stated")
    return float(largest)


def _lost(process: Autoregression, constraint: Constraint, sample: _Sample) -> np.ndarray:
    errors = sample.scales * sample.innovations
    if (lost := lost_information(process, constraint.group, sample.lags, errors)) is None:
        raise NoBound("the process violates the constraint, or its law states no log_density")
    return lost


def _moments(
    process: Autoregression, samples: list[_Sample], columns: Callable[[_Sample], np.ndarray]
) -> list[np.ndarray]:
    """E[column·column] from each sample, unless it is infinite or too nearly so."""
    moments, squares = [], []
    for sample in samples:
        near = columns(sample)
        moments.append(sample.moment(near))
        squares.append(sample.chain_squares(near))
    control = np.hstack([sample.chain_squares(sample.innovations) for sample in samples])
    # A column that grows faster than the lags needs more of η than the control's second moment.
    is_steep = np.any(abs(columns(sample.far)).max(axis=1) > 100 * FAR * abs(near).max(axis=1))
    if has_long_tail(np.hstack(squares), control) or (
        is_steep and _has_heavy_law(process, samples)
    ):
        raise NoBound("an expectation in the variance is infinite, or rests on too rare events")
    return moments


def _has_heavy_law(process: Autoregression, samples: list[_Sample]) -> bool:
    """If the shape moves, the draws are tested for a long tail, having no one law to match."""
    if not process.form.shape:
        return lacks_fourth_moment(process.innovations, np.hstack([s.innovations for s in samples]))
    squares = np.hstack([sample.chain_squares(sample.innovations) for sample in samples])
    return has_long_tail(
        np.hstack([s.chain_squares(s.innovations**2) for s in samples])[None], squares
    )


def has_long_tail(values: Float[np.ndarray, "d count"], control: np.ndarray) -> bool:
    """Whether over a tenth of a mean lies beyond the sample, if the tail goes on as a power law.

    What is linear in the control does not count. The share is overstated, most often severalfold.

    >>> uniform, control = np.random.default_rng(0).random((2, 10_000))
    >>> [has_long_tail(uniform[None] ** (-1 / index), control) for index in (1, 3)]
    [True, False]
    """
    centred, control = values - values.mean(axis=1, keepdims=True), control - control.mean()
    left = np.abs(centred - np.outer(centred @ control / (control @ control), control))
    largest = np.partition(left, -TAIL)[:, -TAIL:]
    hill_index = 1 / np.log(largest / largest[:, :1]).mean(axis=1)
    beyond = largest[:, 0] * TAIL ** (1 / hill_index) / np.maximum(hill_index - 1, 1e-9)
    return bool(np.any(beyond > 0.1 * values.sum(axis=1)))


def lacks_fourth_moment(law: Law, standardised: np.ndarray) -> bool:
    """Whether the draws miss the law's by over 3%, as they do for Student's t up to 6 or so."""
    squares = (law.mean() + law.variance() ** 0.5 * standardised) ** 2
    return bool(abs(np.mean(squares**2) / law.fourth_moment() - 1) > 0.03)


def _require_true(constraint: Constraint, sample: _Sample) -> None:
    (conditions, signs), flipped = constraint.fold(sample.lags), constraint.flipped(sample.lags)
    if not is_function_of(sample.scales, conditions):
        raise NoBound("the process violates the constraint: its scale varies with more than b")
    if sample.shapes is None:
        is_symmetric = not np.any(flipped | (signs < 0)) or _is_symmetric(sample.innovations)
    else:
        shapes = np.where(signs < 0, sample.shapes[::-1], sample.shapes).round(9)
        if not all(is_function_of(heights, conditions) for heights in shapes):
            raise NoBound("the process violates the constraint: its shape varies with more than b")
        is_symmetric = np.allclose(shapes[:, flipped], shapes[::-1, flipped], atol=1e-4)
    if not is_symmetric:
        raise NoBound("the process violates the constraint: its innovations are not symmetric")


def _is_symmetric(draws: np.ndarray) -> bool:
    """Whether some odd functions, less their linear parts, average 0 within 5 standard errors."""
    frequencies = np.array([[1.0], [2.0], [4.0]])
    angles = frequencies * draws
    odd = np.sin(angles) - angles * np.cos(angles).mean(axis=1, keepdims=True)
    return bool(np.all(np.abs(odd.mean(axis=1)) < 5 * odd.std(axis=1) / math.sqrt(len(draws))))


def _inverse(moment: np.ndarray) -> np.ndarray:
    sizes = np.sqrt(np.diag(moment))
    if not np.isfinite(moment).all():
        raise NoBound("some paths of the process explode, so it has no stationary law")
    if not sizes.all() or np.linalg.cond(moment / np.outer(sizes, sizes)) > 1e14:
        raise NoBound("the design is singular: the mean cannot tell its parameters apart")
    return np.linalg.inv(moment)


def keyed(process: Autoregression) -> Keyed:
    """The process as a key for the caches: the cells of a grid over n share it."""
    process = on_host(process).refreshed()
    key: Any = repr(describe(process)), process.form, process.discarded
    if has_user_code(process.innovations):
        law = process.given_lags.at([np.zeros(())] * process.form.mean.order).refreshed()
        density = key_of(Closure.of(law.log_density, np.zeros(())))
        draws = key_of(Closure.of(law.standardised, jax.random.key(0), (2,)))
        key = key, draws, density, repr((law.fisher_information(), law.fourth_moment()))
    return Keyed(process, key)


@lru_cache(maxsize=256)
def _average(
    variances: Callable[..., list[np.ndarray]], key: Keyed, *arguments: Any
) -> AsymptoticVariance:
    if is_altered(process := key.value):
        raise NoBound("the variances are not known for a subclass that changes the process")
    with np.errstate(all="ignore"):
        matrices = np.array(variances(process, _samples(key), *arguments))
    diagonals = np.diagonal(matrices, axis1=1, axis2=2)
    each = dict(zip(process.form.mean.names, map(Statistic.mean_of, diagonals.T), strict=True))
    return AsymptoticVariance(matrices.mean(axis=0), Statistic.mean_of(diagonals.sum(1)), each)


@lru_cache(maxsize=1)
def _samples(key: Keyed) -> list[_Sample]:
    process, seeds = key.value, np.arange(REPEATS)
    with precision(True):
        draw = compiled(_draw, process, seeds[0], fresh=has_user_code(process))
        return [jax.device_get(draw(process, seed)) for seed in seeds]


def _draw(process: Autoregression, seed: Array) -> _Sample:
    mean = process.form.mean
    # Shorter chains keep a model with many lags and parameters within a few hundred megabytes.
    length = ROWS >> ((mean.order + len(mean.names)) // 32).bit_length()

    def chain(key: Array) -> tuple[Array, Array]:
        rows = Rows(process.simulate(key, length), AutoregressionDesign(mean, length))
        return rows.lags, rows.response

    # A long burn-in is held in memory, so fewer chains run at once.
    at_once = max(1, CHAINS >> (process.discarded // 4096).bit_length())
    keys = jax.random.split(jax.random.key(seed), CHAINS)
    lags, response = jax.lax.map(chain, keys, batch_size=at_once)
    lags = lags.reshape(-1, mean.order)

    def at(lags: Any) -> tuple[Any, Any, Any]:
        scales = process.form.scale_at(list(lags.T), process.parameters)
        return lags, mean.derivatives(process.theta, lags), scales

    rows, far = at(lags), at(FAR * lags[::length])
    innovations: Any = (response.ravel() - mean(process.theta, lags)) / rows[2]
    sample = _Sample(*rows, innovations, _Sample(*far, innovations[::length]))
    if not process.form.shape:
        return sample

    def of_law(lags: Any, innovation: Array) -> tuple[Array, Array]:
        log_density = partial(process.given_lags.log_density, list(lags))
        excess = -jax.grad(log_density)(innovation) - innovation
        return excess, jax.numpy.exp(jax.vmap(log_density)(SHAPE_POINTS))

    excess, shapes = jax.vmap(of_law, out_axes=-1)(lags, innovations)
    far = sample.far._replace(excess=excess[::length])
    return sample._replace(far=far, excess=excess, shapes=shapes)
