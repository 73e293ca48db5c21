"""Coordinates in which a step of 1 is a large change, whatever a parameter's scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from jaxsemi.core.parameters.interval import Interval

REACH = 28.0
"""How far a coordinate may go from its start: a factor of about 10¹² in the parameter."""
MARGIN = 1e-9
"""Of a coordinate, kept clear of an end that is not in the range."""

Transform = tuple[Callable[[float], float], Callable[[float], float], Callable[[float], float]]
"""A function, its inverse and its derivative."""
_STRAIGHT: Transform = float, float, lambda _: 1.0
_EXPONENTIAL: Transform = np.exp, np.log, np.exp
_HYPERBOLIC: Transform = np.sinh, np.arcsinh, np.cosh


@dataclass(frozen=True)
class Axis:
    """A parameter as origin + unit · transform(coordinate)."""

    allowed: Interval
    origin: float
    unit: float
    transform: Transform

    @classmethod
    def around(cls, start: float, allowed: Interval) -> "Axis":
        """Straight across a short range, logarithmic above an open end, and otherwise straight
        near 0 and logarithmic far from it.

        >>> Axis.around(0.5, Interval.parse("(0, inf)")).value(np.log(4))
        2.0
        """
        width = allowed.high - allowed.low
        if width <= 10 * max(abs(start), 1):
            return cls(allowed, allowed.low, width, _STRAIGHT)
        if np.isfinite(allowed.low) and not allowed.includes_low:
            return cls(allowed, allowed.low, start - allowed.low, _EXPONENTIAL)
        return cls(allowed, 0.0, abs(start) or 1.0, _HYPERBOLIC)

    def coordinate(self, value: float) -> float:
        with np.errstate(divide="ignore"):
            return float(self.transform[1]((value - self.origin) / self.unit))

    def value(self, coordinate: float) -> float:
        """A closed end's own coordinate gives that end exactly."""
        low, high = self.allowed.low, self.allowed.high
        if coordinate <= self.coordinate(low):
            return low
        inside = float(self.origin + self.unit * self.transform[0](coordinate))
        return high if coordinate >= self.coordinate(high) else min(max(inside, low), high)

    def slope(self, coordinate: float) -> float:
        return self.unit * self.transform[2](coordinate)

    def limits(self) -> tuple[float, float]:
        low = self.coordinate(self.allowed.low) + MARGIN * (not self.allowed.includes_low)
        high = self.coordinate(self.allowed.high) - MARGIN * (not self.allowed.includes_high)
        return max(low, -REACH), min(high, REACH)


class Coordinates:
    """An axis for each parameter. They span the box from `low` to `high`."""

    def __init__(self, start: np.ndarray, ranges: Sequence[Interval]) -> None:
        self.axes = list(map(Axis.around, start, ranges))
        self.low, self.high = np.reshape([axis.limits() for axis in self.axes], (-1, 2)).T

    def of(self, values: np.ndarray) -> np.ndarray:
        return np.clip(self._each(Axis.coordinate, values), self.low, self.high)

    def values(self, point: np.ndarray) -> np.ndarray:
        return self._each(Axis.value, point)

    def slopes(self, point: np.ndarray) -> np.ndarray:
        return self._each(Axis.slope, point)

    def _each(self, method: Callable[[Axis, float], float], entries: np.ndarray) -> np.ndarray:
        return np.array([method(*pair) for pair in zip(self.axes, entries, strict=True)])
