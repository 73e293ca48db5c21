"""Random permutations, and the tests that are made of them."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import Test
from jaxsemi.core.kernels import draws, threefry
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.core.tracing.internals import kernel
from jaxsemi.stats import inputs
from jaxsemi.stats.resampling.samples import Statistic, as_samples, evaluate

_MOST_INSERTED = 256
"""Up to this length, n passes over short integers are quicker than a sort."""


def permutation(key: PRNGKeyArray, x: ArrayLike) -> Array:
    """A random permutation, with every order equally likely.

    Args:
        key: A random key.
        x: An array; or a whole number n, which stands for `arange(n)`.

    Returns:
        The rows in a random order.

    >>> import jax
    >>> from jaxsemi import stats
    >>> sorted(stats.permutation(jax.random.key(0), 4).tolist())
    [0, 1, 2, 3]
    """
    if not np.ndim(x):
        return _orders(key, inputs.whole("the length", x, 1), 1)[0].astype(int)
    return inputs.take_rows(jnp.asarray(x), _orders(key, len(x), 1)[0])


def permutation_test(
    key: PRNGKeyArray,
    data: Any,
    statistic: Statistic,
    *,
    permutation_type: str = "independent",
    n_resamples: int = 999,
    alternative: str = "two-sided",
) -> Test:
    """A randomised test, with the p-value (1 + resamples at least as extreme)/(1 + resamples).

    Args:
        key: A random key.
        data: A tuple of arrays with a row for each observation, or one such array.
        statistic: From the arrays, as separate arguments, to a number.
        permutation_type: "independent" deals the pooled rows out among the samples. "pairings"
            shuffles each array's rows, for association. "samples" exchanges the entries of a row
            among the arrays, for paired data, and changes the signs of a single array.
        n_resamples: The number of random rearrangements.
        alternative: "greater", "less", or "two-sided" for twice the smaller of their p-values.

    Returns:
        A `js.Test`.

    >>> import jax, jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> x = jnp.arange(10.0)
    >>> difference = lambda a, b: a.mean() - b.mean()
    >>> test = stats.permutation_test(jax.random.key(0), (x + 20, x), difference)
    >>> float(test.statistic), bool(test.p_value < 0.01)
    (20.0, True)
    """
    kind = inputs.option("permutation_type", permutation_type, _REARRANGEMENTS)
    alternative = inputs.option("alternative", alternative, ("two-sided", "greater", "less"))
    samples, count = as_samples(data, statistic), inputs.whole("n_resamples", n_resamples, 1)
    observed = evaluate(statistic, samples).value
    rearranged = _REARRANGEMENTS[kind](key, samples, count)
    null = inputs.stepped(jax.vmap(partial(evaluate, statistic))(rearranged).value)
    # The same values in another order give a statistic that differs by rounding, and must tie.
    seen = inputs.stepped(observed)
    sizes = jnp.where(jnp.isinf(null), 0, abs(null)).mean(axis=0)
    slack = 100 * jnp.finfo(null.dtype).eps * (sizes + jnp.where(jnp.isinf(seen), 0, abs(seen)))
    less, greater = (
        (1 + jnp.sum(is_extreme, axis=0, dtype=float)) / (1 + count)
        for is_extreme in (null <= seen + slack, null >= seen - slack)
    )
    both = jnp.minimum(2 * jnp.minimum(less, greater), 1)
    p_value = {"less": less, "greater": greater, "two-sided": both}[alternative]
    return Test(jnp.where(jnp.isnan(slack), jnp.nan, p_value), observed)


def _orders(key: PRNGKeyArray, size: int, count: int) -> Int[Array, "count size"]:
    if size > _MOST_INSERTED:
        return jax.vmap(partial(jax.random.permutation, x=size))(threefry.split(key, count))
    bits = draws.short_words(key, size * count)
    return _inserted(bits.reshape(size, count)).T.astype(np.int32)


@kernel
def _inserted(bits: Array) -> Array:
    """Item i takes a random place among the first i + 1, and moves along those at or after it."""
    items = lax.iota(np.uint32, len(bits))[:, None]
    places = lax.mulhi(bits, jnp.broadcast_to(items + 1, bits.shape)).astype(np.uint8)

    def insert(current: Array, step: Any) -> tuple[Array, None]:
        item, place = step
        return current + ((items.astype(np.uint8) < item) & (current >= place)), None

    return lax.scan(insert, places, (items.astype(np.uint8), places))[0]


def _deal(key: PRNGKeyArray, samples: tuple[Array, ...], count: int) -> list[Array]:
    if len(samples) < 2 or len({sample.shape[1:] for sample in samples}) > 1:
        raise InputError(
            'permutation_type="independent" needs a tuple of two or more samples of the same '
            'variables; use "samples" to change the signs of one, or "pairings" for association'
        )
    edges = np.cumsum(list(map(len, samples)))
    parts = jnp.split(_orders(key, int(edges[-1]), count), edges[:-1], axis=1)
    return [inputs.take_rows(jnp.concatenate(samples), rows) for rows in parts]


def _shuffle(key: PRNGKeyArray, samples: tuple[Array, ...], count: int) -> list[Array]:
    size = inputs.rows_in(samples)
    orders = _orders(key, size, count * len(samples)).reshape(len(samples), count, size)
    return list(map(inputs.take_rows, samples, orders))


def _exchange(key: PRNGKeyArray, samples: tuple[Array, ...], count: int) -> list[Array]:
    size = inputs.rows_in(samples)
    if len({sample.shape for sample in samples}) > 1:
        raise InputError('permutation_type="samples" needs arrays of the same shape')
    if len(samples) == 1:
        signs = 2 * draws.indices(key, 2, count * size) - 1
        return [signs.reshape(count, size, *[1] * (samples[0].ndim - 1)) * samples[0]]
    orders = _orders(key, len(samples), count * size).T.reshape(-1, count, size)
    return list(jnp.stack(samples)[orders, jnp.arange(size)])


_REARRANGEMENTS = {"independent": _deal, "pairings": _shuffle, "samples": _exchange}
