"""The search for the least favourable values, within bounds and constraints such as (2.4)."""

import contextlib
import itertools
import re
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from jaxsemi.core.errors import InputError, at_key
from jaxsemi.core.formula import Formula
from jaxsemi.core.parameters.paths import steps
from jaxsemi.study.tuning.optimisers.coordinates import REACH, Coordinates
from jaxsemi.study.tuning.optimisers.descent import Function, ScaledObjective

SLACK = 1e-6
"""By how much a constraint may be missed, as a fraction of its larger side."""
MOST_STEPS = 25
CORNER = 3.0
"""How far the other starts lie from the first, in coordinates."""


class Adversary:
    """Climbs the objective by SLSQP, from several starts: its maxima tend to lie in corners."""

    def __init__(
        self, names: list[str], box: Coordinates, start: np.ndarray, constraints: Sequence[str]
    ) -> None:
        self._names, self._box = names, box
        with at_key("constraints"):
            if constraints and len(set(self._names)) < len(self._names):
                raise InputError("two of the adversary's paths end in the same name")
            self._sides = [self._parse(text) for text in constraints]
            first = box.of(start)
            near = (np.clip(first + way, box.low, box.high) for way in (0, -CORNER, CORNER))
            self.starts = list(filter(self.allows, map(self._nearest_allowed, near)))
            if not self.starts:
                raise InputError("no values within the bounds were found to meet them all")

    def allows(self, values: np.ndarray) -> bool:
        smaller, larger = self._evaluate(values)
        return bool(np.all(smaller - larger <= SLACK * np.maximum(abs(smaller), abs(larger))))

    def spread(self, count: int) -> list[np.ndarray]:
        """About so many allowed values, evenly over the bounds, with their ends and corners."""
        from scipy.stats.qmc import Sobol

        box, first = self._box, self._box.of(self.starts[0])
        low = np.where(box.low > -REACH, box.low, first - CORNER)
        high = np.where(box.high < REACH, box.high, first + CORNER)
        corners = itertools.islice(itertools.product((0, 1), repeat=len(low)), count)
        shares = np.unique([*Sobol(len(low), scramble=False).random(count), *corners], axis=0)
        points = low + shares * (high - low)
        found = map(self._nearest_allowed if self._sides else box.values, points)
        return list(np.unique([values for values in found if self.allows(values)], axis=0))

    def worst(self, function: Function, known: Sequence[np.ndarray] = ()) -> np.ndarray:
        """The allowed values with the largest objective that was met."""
        visits: list[tuple[float, np.ndarray]] = []
        for start in {each.tobytes(): each for each in [*known, *self.starts]}.values():
            # A climb ends where the model refuses its values, and keeps what it has seen.
            with contextlib.suppress(InputError) if visits else contextlib.nullcontext():
                visits += self._climb(ScaledObjective(function, self._box, start))
        return max(visits, key=lambda visit: visit[0])[1]

    def _climb(self, objective: ScaledObjective) -> list[tuple[float, np.ndarray]]:
        def negated(point: np.ndarray) -> tuple[float, np.ndarray]:
            for end in (self._box.low, self._box.high):
                point = np.where(np.isclose(point, end, rtol=0, atol=1e-7), end, point)
            value, gradient = objective(objective.toward(point, objective.start))
            return -value, -gradient

        self._minimise(negated, objective.start, tolerance=1e-5)
        visits = objective.visited.values()
        return [(found.value, values) for values, found in visits if self.allows(values)]

    def _nearest_allowed(self, point: np.ndarray) -> np.ndarray:
        def distance(other: np.ndarray) -> tuple[float, np.ndarray]:
            return (other - point) @ (other - point) / 2, other - point

        return self._box.values(self._minimise(distance, point, tolerance=1e-10))

    def _minimise(self, function: object, start: np.ndarray, tolerance: float) -> np.ndarray:
        units = np.abs(self._evaluate(self._box.values(start))).max(axis=0)

        def room(point: np.ndarray) -> np.ndarray:
            smaller, larger = self._evaluate(self._box.values(point))
            return 100 * (larger - smaller) / np.where(units > 0, units, 1)

        return minimize(
            function,
            start,
            jac=True,
            method="SLSQP",
            bounds=list(zip(self._box.low, self._box.high, strict=True)),
            constraints=[{"type": "ineq", "fun": room}] if self._sides else (),
            options={"ftol": tolerance, "maxiter": MOST_STEPS},
        ).x

    def _evaluate(self, values: np.ndarray) -> np.ndarray:
        """A row of the constraints' smaller sides, and a row of their larger ones."""
        named = dict(zip(self._names, values, strict=True))
        return np.reshape([side(named) for sides in self._sides for side in sides], (-1, 2)).T

    def _parse(self, text: str) -> tuple[Formula, Formula]:
        sides = re.split("<=|>=", text)
        if len(sides) != 2:
            raise InputError(f"{text!r} must be one inequality, with <= or >=")
        left, right = (Formula.parse(side.strip(), self._names) for side in sides)
        return (left, right) if "<=" in text else (right, left)


def short_name(path: str) -> str:
    """`rate` for `noise.jumps.rate`, and `scales1` for `size.scales[1]`."""
    *_, before, last = ("", *steps(path))
    return before + last if last.isdigit() else last
