"""Keeping the estimate of σ²(x) within memory on a very long series."""

from functools import cache
from typing import Any

from jaxsemi.autoregression.sieve import Sieve
from jaxsemi.autoregression.variant import Smoother, Variant
from jaxsemi.core.parameters import parameter

_MOST_REALS = 2**28
_SIEVE = Sieve()


class LatestLags(Variant):
    """The sieve, given only the latest lags. Any weights leave weighted least squares valid."""

    count: int = parameter(help="How many.")

    def given(self, conditions: Any) -> Smoother:
        return _SIEVE.given(conditions[: self.count])

    def footprint(self, length: int, conditions: int) -> int:
        return _SIEVE.footprint(length, min(conditions, self.count))


@cache
def affordable_sieve(length: int, order: int) -> LatestLags:
    """It has all the lags, unless the series has hundreds of thousands of rows."""
    within = (k for k in range(order, 1, -1) if _SIEVE.footprint(length, k) <= _MOST_REALS)
    return LatestLags(next(within, 1))
