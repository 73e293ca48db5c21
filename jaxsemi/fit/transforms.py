"""What may be done to the values before a fit. Forecasts undo it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.series.series import TimeSeries


class Transform(NamedTuple):
    prefix: str = ""
    """For the name of the values."""
    forward: Callable[[np.ndarray], np.ndarray] = np.asarray
    backward: Callable[[np.ndarray], np.ndarray] = np.asarray
    differences: int = 0

    @property
    def logarithmic(self) -> bool:
        return self.forward is not np.asarray

    def levels(self, series: TimeSeries) -> np.ndarray:
        """The transformed values, before any differences are taken."""
        if self.logarithmic and (bad := series.values <= 0).any():
            first = int(bad.argmax())
            raise InputError(
                f"{series.row_name(first)}: {series.values[first]:g} has no logarithm; fit without "
                "one, or if that value means missing, name it with --na"
            )
        return self.forward(series.values)


TRANSFORMS = {
    "none": Transform(),
    "log": Transform("log ", np.log, np.exp),
    "log10": Transform("log10 ", np.log10, partial(np.power, 10.0)),
    "diff": Transform("change in ", differences=1),
    "log-diff": Transform("change in log ", np.log, np.exp, differences=1),
}


def transform_named(name: str | None, *, differences: bool) -> Transform:
    """One of the `TRANSFORMS`; of those that take `differences` only if the model allows them."""
    allowed = [key for key, each in TRANSFORMS.items() if differences or not each.differences]
    if (name := name or "none") not in allowed:
        raise unknown("transform", name, allowed)
    return TRANSFORMS[name]
