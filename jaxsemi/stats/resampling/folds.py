"""Cross-fitting."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.user.code import call_for_user
from jaxsemi.stats import inputs
from jaxsemi.stats.resampling.permutations import permutation


def cross_fit(
    key: PRNGKeyArray, data: Any, learner: Callable[[Any, Any], Any], *, folds: int = 5
) -> Any:
    """A prediction for each row, from a fit to the other folds of a random partition.

    Args:
        key: A random key.
        data: An array, or a tuple or dict of arrays, with a row for each observation.
        learner: `learner(train, test)` gets two parts of the data, each in the form of `data`. It
            returns an array, or a tuple or dict of arrays, with a row for each row of `test`.
        folds: Their number. Their sizes differ by at most one.

    Returns:
        What the learner does, with all the rows in their original order.

    >>> import jax, jax.numpy as jnp
    >>> from jaxsemi import stats
    >>> others = lambda train, test: jnp.full(len(test), train.sum())
    >>> stats.cross_fit(jax.random.key(0), jnp.array([1, 2, 4]), others, folds=3).tolist()
    [6, 5, 3]
    """
    if not callable(learner):
        raise InputError("expected a key, then the data, and then the learner, a function")
    rows, folds = inputs.rows_in(data), inputs.whole("folds", folds, 2)
    if folds > rows:
        raise InputError(f"{rows} rows cannot make {folds} folds")
    order = permutation(key, rows)

    def predict(starts: np.ndarray, size: int) -> Any:
        """For all the folds of one size."""

        def one(start: Any) -> Any:
            turned = order[(start + jnp.arange(rows)) % rows]
            train, test = (inputs.take_rows(data, part) for part in (turned[size:], turned[:size]))
            predictions = call_for_user(learner, train, test)
            if any(jnp.shape(leaf)[:1] != (size,) for leaf in jax.tree.leaves(predictions)):
                raise InputError("the learner must return a row for each row of its test data")
            return predictions

        return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2), jax.vmap(one)(starts))

    def in_order(*parts: jax.Array) -> jax.Array:
        joined = jnp.concatenate(parts)
        return jnp.zeros_like(joined).at[order].set(joined, unique_indices=True)

    size, larger = divmod(rows, folds)
    starts = np.arange(folds) * size + np.minimum(np.arange(folds), larger)
    groups = (starts[:larger], size + 1), (starts[larger:], size)
    return jax.tree.map(in_order, *(predict(*group) for group in groups if len(group[0])))
