"""The root of a monotone function that can only be seen through Monte Carlo noise.

Small runs bracket the root. Most replications then go to one *centre* close to it, and the root is
a Newton step from there, with a slope from a point on each side. So the curve's shape matters only
over that last short step, and the interval allows for the flatter of the two sides.
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.performance import NORMAL_975

PILOT = 400
CLEAR = 3.5
"""How many standard errors from the target a point must be, to bound the root."""
FLANK = 8.0
"""The same for the two points that give the slope, which is then known to about 10%."""
MOST_STEPS, MOST_MOVES = 40, 12


class Point(NamedTuple):
    """The measure at one value of the parameter."""

    value: float
    mcse: float
    replications: int
    is_rate: bool = False
    missing: int = 0
    """How many of the replications gave no value."""


class Root(NamedTuple):
    """With a 95% interval. All three are NaN if the target is out of reach."""

    value: float
    lower: float
    upper: float
    note: str = ""


def is_logarithmic(low: float, high: float) -> bool:
    """Whether a search between these bounds moves by ratios."""
    return high > 4 * low > 0


def _least_size(slope: float, error: float) -> float:
    """Fieller's allowance for an uncertain slope. It is 0 unless the slope is clearly positive."""
    return math.sqrt(max(max(slope, 0) ** 2 - (NORMAL_975 * error) ** 2, 0))


class RootSearch:
    """One search.

    Args:
        evaluate: gives the measure at a value, from at least so many replications in all. Those
            of different values must be independent.
        tolerance: the half-width of the interval to aim for; by default 1% of the root.
        most: the most replications at one value.
    """

    def __init__(
        self,
        evaluate: Callable[[float, int], Point],
        target: float,
        bounds: tuple[float, float],
        is_whole: bool,
        tolerance: float | None,
        most: int,
    ) -> None:
        self._evaluate, self._target, self._bounds = evaluate, target, bounds
        self._is_whole, self._tolerance, self._most = is_whole, tolerance, most
        self._is_logarithmic = is_logarithmic(*bounds)
        self._pilot = min(PILOT, most)
        self.points: dict[float, Point] = {}

    def run(self) -> Root:
        if not self._bracket():
            return self._out_of_reach()
        count, centre = self._pilot, math.nan
        for _ in range(MOST_MOVES):
            found = self._narrow(count) if math.isnan(centre) else centre
            if isinstance(found, Root):
                return found
            root, error = self._newton(found, count)
            low, high = self._clear_bracket()
            wanted = count * (NORMAL_975 * error / self._wanted_width(root)) ** 2
            # A whole number may have to be half a unit from the root.
            is_beside = self._is_whole and abs(root - found) <= 1 and math.isfinite(error)
            is_close = is_beside or not self._is_clear(found)
            if is_close and (wanted <= count or count == self._most):
                break
            count = math.ceil(min(max(1.15 * wanted, count), 16 * count, self._most))
            # Each whole number may be a size that has to be compiled.
            is_near = self._is_whole and abs(root - found) <= min(error, 0.03 * abs(root))
            centre = self._allowed(root) if low < root < high else math.nan
            centre = found if is_beside or (is_near and is_close) else centre
        if not (is_close and math.isfinite(error)):
            uneven = "the measure is too flat or too uneven here for a narrower interval"
            return self._root(min(max(root, low), high), low, high, uneven)
        ends = np.clip(root + NORMAL_975 * error * np.array([0, -1, 1]), low, high)
        short = "the interval is wider than the tolerance; raise solve.replications"
        return self._root(*ends)._replace(note=short if wanted > count else "")

    def _bracket(self) -> bool:
        """Find values on both sides of the root: inside the bounds if possible, or else at them."""
        for share in (1 / 3, 2 / 3):
            self._look(self._between(*self._bounds, share), self._pilot)
        nearest = min(self.points, key=lambda x: abs(self._gap(x)[0]))
        for end in self._bounds if nearest == min(self.points) else self._bounds[::-1]:
            if self._crosses(filter(self._is_sure, self.points)):
                return True
            count = self._pilot
            while not self._is_clear(self._look(end, count)) and count < self._most:
                count = min(8 * count, self._most)
        return self._crosses(self.points)

    def _crosses(self, values: Iterable[float]) -> bool:
        return len({self._gap(x)[0] > 0 for x in values}) == 2

    def _narrow(self, count: int) -> float | Root:
        """A value that cannot be told from the root; or the root, if a bracket pins it down."""
        for _ in range(MOST_STEPS):
            low, high = self._clear_bracket()
            if high - low <= (1 if self._is_whole else 0.02 * self._wanted_width(high)):
                break
            below, above = (abs(self._gap(x)[0]) for x in (low, high))
            x = self._between(low, high, float(np.clip(below / (below + above), 0.1, 0.9)))
            x = min(max(x, low + self._is_whole), high - self._is_whole)
            if not self._is_clear(self._look(x, count)):
                return x
        for end in (low, high) if self._is_whole else ():
            if not self._is_clear(end):
                return end
        lower = low + self._is_whole
        return self._root((lower + high) / 2, lower, high)

    def _newton(self, centre: float, count: int) -> tuple[float, float]:
        """The root and its standard error."""
        gap, error = self._gap(self._look(centre, count))
        for stretch in (1, 3, 9):
            left, right = self._flanks(centre, count, stretch)
            slope, slope_error = self._secant(left, right)
            # If the curve bends, it may be as flat at the centre as it is on its flatter side.
            sides = [self._secant(centre, flank) for flank in (left, right) if flank != centre]
            gentlest = min(_least_size(side * np.sign(slope), noise) for side, noise in sides)
            if gentlest > 0 and abs(slope) > 4 * slope_error:
                break
        if not gentlest > 0:
            return centre, math.inf
        span = self._scaled(right) - self._scaled(left)
        toward = sides[0] if gap * slope > 0 else sides[-1]
        step = float(np.clip(-gap / toward[0], -2 * span, 2 * span))
        root = self._unscaled(self._scaled(centre) + step)
        shortfall = abs(gap) - abs(step) * gentlest  # Of the step, if the curve is that flat.
        spread = math.hypot(error, shortfall) / gentlest
        return root, spread * (root if self._is_logarithmic else 1)

    def _secant(self, first: float, last: float) -> tuple[float, float]:
        """The slope between two values that were tried, and its standard error."""
        (start, start_error), (end, end_error) = self._gap(first), self._gap(last)
        span = self._scaled(last) - self._scaled(first)
        return (end - start) / span, math.hypot(start_error, end_error) / abs(span)

    def _flanks(self, centre: float, count: int, stretch: int) -> tuple[float, float]:
        """Values on each side, far enough for a slope. One that was seen before is used again."""
        low, high = self._clear_bracket()
        slope = (self._gap(high)[0] - self._gap(low)[0]) / (self._scaled(high) - self._scaled(low))
        each = max(count // 8, self._pilot)
        error = self._gap(centre)[1] * math.sqrt(self.points[centre].replications / each)
        here, found = self._scaled(centre), []
        reach = 8 if self._is_whole else 2.5  # A new whole number may have to be compiled.
        for way in (-1, 1):
            distance = way * stretch * FLANK * error / abs(slope)
            near = [x for x in self.points if 0.6 < (self._scaled(x) - here) / distance < reach]
            new = self._allowed(self._unscaled(here + distance))
            new = self._allowed(centre + way) if self._is_whole and new == centre else new
            found.append(self._look(min(near, key=lambda x: abs(x - new), default=new), each))
        return found[0], found[1]

    def _clear_bracket(self) -> tuple[float, float]:
        """The first two neighbours on opposite sides, among the bounds and the clear points."""
        kept = sorted(filter(self._is_sure, self.points))
        for among in (kept, sorted(self.points)):
            for low, high in pairwise(among):
                if (self._gap(low)[0] > 0) != (self._gap(high)[0] > 0):
                    return low, high
        return self._bounds

    def _gap(self, x: float) -> tuple[float, float]:
        """From the target, with its error, on a scale where most curves are nearly straight.

        That is the probit for a rate, and otherwise about the logarithm, unless the target is 0.
        """
        value, mcse, total, is_rate, missing = self.points[x]
        if not (unit := abs(self._target) / 4):
            return value, mcse
        if not (is_rate and 0 < self._target < 1):
            gap = math.asinh(value / unit) - math.asinh(self._target / unit)
            return gap, mcse / math.hypot(value, unit)
        count = total - missing
        rate, normal = (value * count + 0.5) / (count + 1), NormalDist()
        # The error is that of a rate at the target, so that one of 0 or 1 is not taken as exact.
        error = math.sqrt(self._target * (1 - self._target) / count)
        wanted = normal.inv_cdf(self._target)
        return normal.inv_cdf(rate) - wanted, error / normal.pdf(wanted)

    def _is_sure(self, x: float) -> bool:
        return x in self._bounds or self._is_clear(x)

    def _is_clear(self, x: float) -> bool:
        gap, error = self._gap(x)
        value, mcse, _, is_rate, _ = self.points[x]
        return abs(gap) >= CLEAR * error if is_rate else abs(value - self._target) >= CLEAR * mcse

    def _look(self, x: float, count: int) -> float:
        self.points[x] = self._evaluate(x, count)
        if not math.isfinite(self.points[x].value + self.points[x].mcse):
            raise InputError(f"the measure has no value at {x:g}; narrow the bounds")
        return x

    def _out_of_reach(self) -> Root:
        nearest = min(self.points, key=lambda x: abs(self._gap(x)[0]))
        value, mcse, *_ = self.points[nearest]
        side = "above" if self._gap(nearest)[0] > 0 else "below"
        verdict = f"is out of reach: the measure stays {side} it between the bounds"
        verdict = verdict if self._is_clear(nearest) else "is at the edge of what the bounds allow"
        note = (
            f"the target {verdict}; it comes nearest at {nearest:g}, with {value:.4g} ± {mcse:.2g}"
        )
        return Root(math.nan, math.nan, math.nan, note)

    def _root(self, value: float, lower: float, upper: float, note: str = "") -> Root:
        kind: Callable[[float], float] = math.ceil if self._is_whole else float
        return Root(kind(value), kind(lower), kind(upper), note)

    def _wanted_width(self, root: float) -> float:
        least = 0.0 if self._is_logarithmic else (self._bounds[1] - self._bounds[0]) / 1000
        return self._tolerance or max(abs(root) / 100, 0.1 if self._is_whole else least)

    def _between(self, low: float, high: float, share: float) -> float:
        scaled = (1 - share) * self._scaled(low) + share * self._scaled(high)
        return self._allowed(self._unscaled(scaled))

    def _allowed(self, x: float) -> float:
        x = min(max(x, self._bounds[0]), self._bounds[1])
        return round(x) if self._is_whole else x

    def _scaled(self, x: float) -> float:
        return math.log(x) if self._is_logarithmic else x

    def _unscaled(self, scaled: float) -> float:
        return math.exp(min(scaled, 700)) if self._is_logarithmic else scaled
