"""The nonparametric bootstrap."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtr, ndtri
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import Estimate
from jaxsemi.core.kernels import draws, threefry
from jaxsemi.core.kernels.quantiles import quantile
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.core.user.supplied import study_level
from jaxsemi.stats import inputs
from jaxsemi.stats.resampling.samples import Statistic, as_samples, evaluate

Blocks = list[tuple[Array, ...]]
"""The samples, grouped into those whose rows are drawn together."""


def resample(
    key: PRNGKeyArray,
    data: Any,
    statistic: Statistic,
    *,
    n_resamples: int = 999,
    paired: bool | None = None,
) -> Array:
    """A statistic of each bootstrap resample, for an interval or a test of your own.

    Args:
        key, data, statistic, n_resamples, paired: As for `bootstrap`.

    Returns:
        The statistics, with the resamples along a first axis.

    >>> import jax, jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> stats.resample(jax.random.key(0), jnp.arange(5.0), jnp.mean, n_resamples=200).shape
    (200,)
    """
    return _resampled(key, _blocks(data, statistic, paired), statistic, n_resamples).value


def bootstrap(
    key: PRNGKeyArray,
    data: Any,
    statistic: Statistic,
    *,
    method: str = "BCa",
    n_resamples: int = 999,
    paired: bool | None = None,
    level: ArrayLike | None = None,
) -> Estimate:
    """A statistic with its bootstrap standard error and interval, from rows drawn with replacement.

    Args:
        key: A random key.
        data: An array with a row for each observation, or a tuple of such arrays.
        statistic: From the arrays, as separate arguments, to a number, an array or a `js.Estimate`.
        method: "percentile"; "basic", which reflects that interval in the estimate; "BCa", which
            corrects it for bias and skewness; or "t", for a statistic with a standard error.
        n_resamples: The number of resamples.
        paired: For a tuple: True to draw the same rows of each array, as in a regression, and
            False for independent samples. It must be given if their lengths are equal.
        level: Of the interval. By default it is the study's, or 0.95 outside one.

    Returns:
        A `js.Estimate`, which is NaN if the statistic is NaN in any resample.

    >>> import jax, jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> mean = stats.bootstrap(jax.random.key(0), jnp.arange(32.0), jnp.mean, method="basic")
    >>> float(mean.value), bool(11 < mean.interval[0] < 14)
    (15.5, True)
    """
    method = inputs.option("method", method, ("BCa", "percentile", "basic", "t"))
    level = inputs.probability("level", study_level() if level is None else level)
    blocks = _blocks(data, statistic, paired)
    observed = _of_blocks(statistic, blocks)
    resampled = _resampled(key, blocks, statistic, n_resamples)
    if method == "t" and observed.standard_error is None:
        raise InputError(
            'method="t" needs a statistic that returns js.Estimate(value, standard_error)'
        )
    skew = _acceleration(statistic, blocks) if method == "BCa" else None
    return Estimate(observed.value, *_spread(observed, resampled, level, skew, method))


@partial(kernel, static=["method"])
def _spread(
    observed: Any, resampled: Estimate, level: ArrayLike, skew: Any, method: str
) -> tuple[Array, tuple[Array, Array]]:
    """The standard error and the interval."""
    value, values, tail = observed.value, resampled.value, (1 - level) / 2
    levels = jnp.multiply.outer(jnp.array([tail, 1 - tail]), jnp.ones(value.shape))
    if method == "t":
        # A resample of equal values has no error, and counts as infinitely far unless it is exact.
        pivots = jnp.where(values == value, 0, (values - value) / resampled.standard_error)
        ends = value - observed.standard_error * _quantiles(pivots, levels[::-1])
    elif method == "basic":
        ends = 2 * value - _quantiles(values, levels[::-1])
    else:
        if method == "BCa":
            levels = _corrected(levels, value, values, skew)
        ends = _quantiles(values, levels)
    return values.std(axis=0, ddof=1), (ends[0], ends[1])


def _blocks(data: Any, statistic: Statistic, paired: bool | None) -> Blocks:
    samples = as_samples(data, statistic)
    if paired is None and len(samples) > 1 and len(set(map(len, samples))) == 1:
        raise InputError(
            "say paired=True to draw the same rows of each array, as in a regression, or "
            "paired=False if they are independent samples"
        )
    if paired:
        inputs.rows_in(samples)
    return [samples] if paired else [(sample,) for sample in samples]


def _of_blocks(statistic: Statistic, blocks: Blocks) -> Estimate:
    return evaluate(statistic, [sample for block in blocks for sample in block])


def _resampled(key: PRNGKeyArray, blocks: Blocks, statistic: Statistic, count: int) -> Estimate:
    count, drawn = inputs.whole("n_resamples", count, 2), []
    for block_key, block in zip(threefry.split(key, len(blocks)), blocks, strict=True):
        size = inputs.rows_in(block)
        rows = draws.indices(block_key, size, size * count).reshape(count, size)
        drawn.append(inputs.take_rows(block, rows))
    return jax.vmap(partial(_of_blocks, statistic))(drawn)


def _quantiles(values: Float[Array, "b *shape"], levels: Float[Array, "2 *shape"]) -> Array:
    each = jax.vmap(quantile, 1, 1)(values.reshape(len(values), -1), levels.reshape(2, -1))
    return each.reshape(levels.shape)


def _corrected(levels: Array, value: Array, values: Array, acceleration: Array) -> Array:
    """Efron's (1987) levels. A resample that ties with the estimate counts half on each side."""
    gaps = inputs.stepped(values - value)
    is_apart = abs(gaps) > 8 * jnp.finfo(gaps.dtype).eps * abs(inputs.stepped(value))
    bias = ndtri(jnp.mean(1 - jnp.sign(gaps) * is_apart, axis=0) / 2)
    shifted = bias + ndtri(levels)
    return ndtr(bias + shifted / (1 - acceleration * shifted))


def _acceleration(statistic: Statistic, blocks: Blocks) -> Array:
    """A sixth of the skewness of the jackknife's influence values."""
    squares: ArrayLike = 0.0
    cubes: ArrayLike = 0.0
    for place, block in enumerate(blocks):
        size = len(block[0])

        def without(row: Array, place: int = place, size: int = size) -> Array:
            others = jnp.arange(size - 1)
            kept = inputs.take_rows(blocks[place], others + (others >= row))
            return _of_blocks(statistic, [*blocks[:place], kept, *blocks[place + 1 :]]).value

        values = jax.lax.map(without, jnp.arange(size), batch_size=min(size, 2**20 // size + 1))
        values -= values[0]  # Which leaves exactly 0 if all are equal.
        influence = (values.mean(axis=0) - values) * (size - 1) / size
        squares, cubes = squares + jnp.sum(influence**2, 0), cubes + jnp.sum(influence**3, 0)
    return cubes / (6 * jnp.where(squares == 0, 1, squares) ** 1.5)
