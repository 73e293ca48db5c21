"""From the cells' risks to one number: their mean under a prior, or the worst."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.protocols import Statistic
from jaxsemi.study.derivatives.sums import Risk
from jaxsemi.study.tuning.optimisers.descent import ValueAndGrad
from jaxsemi.study.tuning.surface import Losses, mean_of

SOFTNESS = 1e-3
"""Risks within about this fraction of the largest share its gradient, which rounds off a kink."""


class Objective(NamedTuple):
    """The largest of some weighted sums of the cells' risks. It is always to be made small."""

    mixtures: np.ndarray
    """A row of weights for each sum: one row for a mean, and one for each cell for the worst."""
    sign: float = 1.0
    """−1 if the measure is to be made large."""

    def of(self, cells: Sequence[Risk]) -> ValueAndGrad:
        """Its value and gradient, from those of each cell."""
        risks = np.array([float(cell.value) for cell in cells])
        gradients = np.array([cell.gradient for cell in cells], float)
        if not np.isfinite(risks).all():
            raise InputError("every replication of a cell fails at these values; start from others")
        if not np.isfinite(gradients).all():
            raise InputError("the gradient is not finite at these values; start from others")
        sums, slopes = (self.sign * self.mixtures @ each for each in (risks, gradients))
        return highest(list(map(ValueAndGrad, sums, sums, slopes)))

    def worst(self, cells: Sequence[Losses]) -> int:
        """Which of the sums is the largest."""
        return int(np.argmax(self.sign * self.mixtures @ list(map(_risk, cells))))

    def compare(
        self, before: Sequence[Losses], after: Sequence[Losses]
    ) -> tuple[Statistic, Statistic, Statistic]:
        """The measure before, after, and the paired gain."""
        (old, old_errors), (new, new_errors) = map(self._estimate, (before, after))
        return (
            Statistic(old, Statistic.mean_of(old_errors).mcse),
            Statistic(new, Statistic.mean_of(new_errors).mcse),
            Statistic(self.sign * (old - new), Statistic.mean_of(old_errors - new_errors).mcse),
        )

    def _estimate(self, cells: Sequence[Losses]) -> tuple[float, np.ndarray]:
        """With each replication's share of its error: cells share their keys."""
        weights = self.mixtures[self.worst(cells)]
        errors = [np.nan_to_num(cell - _risk(cell)) / np.mean(~np.isnan(cell)) for cell in cells]
        return float(weights @ list(map(_risk, cells))), weights @ errors


def highest(terms: Sequence[ValueAndGrad]) -> ValueAndGrad:
    """Their maximum, with the gradient of a softened one."""
    values, smoothed, gradients = map(np.array, zip(*terms, strict=True))
    temperature = SOFTNESS * abs(smoothed.max()) or 1.0
    weights = np.exp((smoothed - smoothed.max()) / temperature)
    soft_maximum = smoothed.max() + temperature * np.log(weights.sum())
    return ValueAndGrad(values.max(), soft_maximum, weights @ gradients / weights.sum())


def _risk(losses: Losses) -> float:
    return mean_of(losses).value
