"""What an estimator returns, and the same as arrays that match the truth entry by entry.

Worker processes use this, so it imports no JAX.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.array_api import ArrayLike, namespace, require_real


class Estimate(NamedTuple):
    """An estimate with its own account of its uncertainty, each part shaped like the estimand.

    Args:
        value: a number, a vector, or a dict of them.
        standard_error: it gives the interval, value ± quantile × standard error.
        interval: `(lower, upper)`, for an interval of your own at the study's `level`.
        df: degrees of freedom, for Student's quantile in place of the normal one.
        p_value: for a test of your own. Without it, the test is whether the interval leaves out 0.
        converged: if it is false, the replication counts as failed.

    >>> import jaxsemi as js
    >>> def mean(x):
    ...     return js.Estimate(x.mean(), x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)
    """

    value: ArrayLike
    standard_error: ArrayLike | None = None
    interval: tuple[ArrayLike, ArrayLike] | None = None
    df: ArrayLike | None = None
    p_value: ArrayLike | None = None
    converged: ArrayLike = True


class Test(NamedTuple):
    """The outcome of a test, which rejects when `p_value` ≤ 1 − the study's `level`.

    Args:
        p_value: a number, or a vector or a dict for several tests. NaN fails the replication.
        statistic: it is stored, as for a study of its quantiles.

    >>> import jax, jaxsemi as js
    >>> def z_test(x):
    ...     z = x.mean() * len(x) ** 0.5
    ...     return js.Test(p_value=2 * js.stats.norm.sf(abs(z)), statistic=z)
    >>> round(float(z_test(jax.numpy.full(4, 0.98)).p_value), 3)
    0.05
    """

    p_value: ArrayLike
    statistic: ArrayLike | None = None


Test.__test__ = False  # type: ignore[attr-defined]  # Or pytest would collect it.


class Entries(NamedTuple):
    """An estimate or a test as real arrays of one shape: scalars, or vectors along a last axis."""

    parts: dict[str, ArrayLike]
    """Those given, by the fields' names, with `lower` and `upper` for an interval; and `truth`."""
    names: tuple[str, ...] | None
    """Of a vector's entries: empty if they are only numbered, and None for a scalar."""


def entries(outcome: Any, truth: Any) -> Entries:
    """An estimator's outcome, matched to a truth that may be None.

    >>> found = entries(Estimate({"b": 2, "a": 1}), {"a": 0, "b": 0})
    >>> found.parts["value"], found.names
    (array([1., 2.]), ('a', 'b'))
    """
    if isinstance(outcome := as_ours(outcome), Test):
        given, like = outcome._asdict(), outcome.p_value
    else:
        given = (outcome if isinstance(outcome, Estimate) else Estimate(outcome))._asdict()
        like = given["value"] if truth is None else truth
        given |= _ends(given.pop("interval")) | {"truth": truth}
        if given["converged"] is True:
            del given["converged"]
    given = {part: value for part, value in given.items() if value is not None or part == "value"}
    if like is not None and all(isinstance(value, float) for value in given.values()):
        # Plain Python's usual outcome, for which the steps below would be a fifth of a small fit.
        return Entries({part: np.float64(value) for part, value in given.items()}, None)
    keys, pattern = _keys(like), _flat(like, _keys(like))
    parts = {
        part: _matched(_flat(value, keys), pattern, keys, part) for part, value in given.items()
    }
    names = (name for key in keys for name in _entry_names(key, like[key]))
    return Entries(parts, tuple(names) if pattern.ndim else None)


def as_ours(outcome: Any) -> Any:
    """The result of one of SciPy's or statsmodels' tests as a `Test`; anything else as it is."""
    if hasattr(outcome, "pvalue"):
        return Test(outcome.pvalue, getattr(outcome, "statistic", None))
    return outcome


def _ends(interval: Any) -> dict[str, Any]:
    if interval is None:
        return {}
    # statsmodels gives a row for each entry, which with two entries would pass for the two ends.
    shape = (len(interval),) if isinstance(interval, tuple | list) else np.shape(interval)
    is_table = len(shape) > 1 and (isinstance(interval, np.ndarray) or hasattr(interval, "columns"))
    if shape[:1] != (2,) or is_table:
        raise InputError(
            "write an interval as a pair, interval=(lower, upper); "
            "for a table with a row for each entry, that is tuple(np.asarray(table).T)"
        )
    return dict(zip(("lower", "upper"), interval, strict=True))


def _keys(values: Any) -> list[Any]:
    """Of a dict, or of a pandas Series."""
    return list(values.keys()) if hasattr(values, "keys") else []


def _entry_names(key: Any, value: Any) -> list[str]:
    shape = namespace(value).asarray(value).shape
    return [f"{key}[{i}]" for i in range(int(np.prod(shape)))] if shape else [str(key)]


def _flat(values: Any, keys: list[Any]) -> ArrayLike:
    """A scalar or a vector. Given keys, what has labels is taken by them, never by position."""
    try:
        if keys and set(keys) <= set(_keys(values)):
            xp = namespace(chosen := [values[key] for key in keys])
            return xp.concatenate([_real(value, xp).ravel() for value in chosen])
        is_labelled = keys and str in map(type, _keys(values))
        if values is None or isinstance(values, str | Mapping) or is_labelled:
            raise TypeError
        array = _real(values, namespace(values))
    except InputError:
        raise
    except (TypeError, ValueError):
        wanted = f", or a dict with the keys {', '.join(map(str, keys))}" if keys else ""
        names = ", ".join(map(str, _keys(values)))
        advice = f"; it has the keys {names}, so make the truth a dict of some of those"
        raise InputError(
            f"an estimand or an estimate must be a number or a vector{wanted}, "
            f"not this {type(values).__name__}{advice if names else ''}"
        ) from None
    return array.ravel() if array.ndim > 1 else array


def _real(values: Any, xp: Any) -> ArrayLike:
    return require_real(xp.asarray(values), "an estimate or its truth")


def _matched(array: ArrayLike, pattern: ArrayLike, keys: list[Any], part: str) -> ArrayLike:
    if array.size == pattern.size:
        return array.reshape(pattern.shape)
    if array.ndim == 0 and part in ("df", "converged"):
        return namespace(array).broadcast_to(array, pattern.shape)
    wanted = (
        f"one value for each of {', '.join(map(str, keys))}" if keys else f"size {pattern.size}"
    )
    if part == "p_value":
        raise InputError(
            f"p_value must have {wanted}, like the estimate, and it has size {array.size}; "
            "for a joint test, add an estimator that returns js.Test(p_value)"
        )
    raise InputError(
        f"an estimate must have {wanted}, and this one's {part} has size {array.size}; a model "
        "returns (data, truth), and a standard error is given as js.Estimate(value, standard_error)"
    )
