"""Whether float32 will do for a user's model. Data such as 10⁸ ± 1 are lost in it.

A look at two data sets clears most models. Of the rest, some replications are estimated in both
precisions, from the same data.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.performance import Estimate
from jaxsemi.study.linearised import QUICK_TO_COMPILE
from jaxsemi.study.trial import Trial

REPLICATIONS = 16
TOLERANCE = 0.03
"""Rounding of this share of an estimate's standard deviation adds about 0.2% to its variance."""


def require_enough_digits(trial: Trial, names: list[str]) -> None:
    """Refuse float32 if it visibly moves an estimate."""
    try:
        with jax.default_device(jax.devices("cpu")[0]), np.errstate(all="ignore"):
            shares = _rounding_shares(trial)
    except Exception:
        # A model need not work in float64, and the study itself reports any other fault.
        return
    for name, source in zip(names, trial.sources, strict=True):
        if shares and shares[source] > TOLERANCE:
            # The user may now change a global that the compiled code holds.
            _programs.cache_clear()
            raise InputError(
                "the data vary too little beside their size for float32, whose rounding moves "
                f"the estimate of {name!r} by {shares[source]:.2g} standard deviations; "
                'set precision = "float64" (for js.risk, use jax.enable_x64), or centre the data'
            )


def _rounding_shares(trial: Trial) -> list[float]:
    simulate, estimate = _programs()

    def draw(replication: int) -> Any:
        with jax.enable_x64():
            return _fetched(simulate(trial.simulation, np.uint32(replication)))

    if not any(map(_is_far_from_zero, _stacked([draw(0), draw(1)]))):
        return []
    exact, rounded, size = [], [], 0.0
    for data in map(draw, range(REPLICATIONS)):
        rounded.append(_fetched(estimate(trial.estimators, data)))
        with jax.enable_x64():
            exact.append(_fetched(estimate(trial.estimators, data)))
        size = max(np.abs(leaf).max() for leaf in _stacked([data]))
    each = zip(zip(*exact, strict=True), zip(*rounded, strict=True), strict=True)
    return [max(_shares(*pair, size), default=0.0) for pair in each]


@cache
def _programs() -> list[Callable[..., Any]]:
    def simulate(simulation: Any, replication: jax.Array) -> Any:
        return simulation.simulate(jax.random.fold_in(jax.random.key(0), replication))

    def estimate(estimators: tuple[Callable[[Any], Any], ...], data: Any) -> list[Any]:
        return [estimator(data) for estimator in estimators]

    options: Any = {"compiler_options": QUICK_TO_COMPILE}
    return [eqx.filter_jit(own, **options) for own in (simulate, estimate)]


def _is_far_from_zero(values: np.ndarray) -> bool:
    """Whether, along some axis, a fair share of the values vary by under 1% of their size."""
    spreads = ((values.std(axis), np.abs(values.mean(axis))) for axis in range(values.ndim))
    return any(np.mean((spread > 0) & (spread < size / 100)) > 0.1 for spread, size in spreads)


def _shares(exact: Any, rounded: Any, size: float) -> Iterator[float]:
    """For each part of an estimate, its usual rounding over its standard deviation."""
    parts = _stacked(exact)
    for part, other in zip(parts, _stacked(rounded), strict=True):
        # A standard error, or an interval, matters on the scale of the value itself.
        spread = (parts[0] if isinstance(exact[0], Estimate) else part).std(axis=0)
        moved = np.median(np.nan_to_num(np.abs(other - part), nan=np.inf), axis=0)
        # An exact estimator varies only by float64's own rounding.
        varies = np.isfinite(part).all(axis=0) & (spread > 1e-14 * max(size, np.abs(part).max()))
        yield np.max(moved / spread, where=varies, initial=0.0)


def _is_numeric(leaf: Any) -> bool:
    return eqx.is_array(leaf) and leaf.size > 0 and jax.numpy.issubdtype(leaf.dtype, np.number)


def _fetched(tree: Any) -> Any:
    """On the host, from where a call takes it in the precision in use."""
    return jax.tree.map(lambda leaf: np.asarray(leaf) if _is_numeric(leaf) else leaf, tree)


def _stacked(trees: Any) -> list[np.ndarray]:
    """Each numeric leaf, with a first axis over the trees."""
    leaves = zip(*map(jax.tree.leaves, trees), strict=True)
    return [np.real(own).astype(float) for own in leaves if _is_numeric(own[0])]
