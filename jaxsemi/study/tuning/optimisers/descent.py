"""Running any optax optimiser on a function of the host, inside a box."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from jaxsemi.core.errors import InputError
from jaxsemi.study.tuning.optimisers.coordinates import Coordinates
from jaxsemi.study.tuning.optimisers.newton import trust_region

MOST_STILL_STEPS = 3
MOST_RETREATS = 8


class ValueAndGrad(NamedTuple):
    """The objective at one point."""

    value: float
    smoothed: float
    """What the gradient belongs to. It differs from the value only for a maximum."""
    gradient: np.ndarray


Function = Callable[[np.ndarray], ValueAndGrad]
"""Of the parameters' values. It raises InputError where the model refuses them."""


class Descent(NamedTuple):
    """The best values that were met."""

    values: np.ndarray
    objective: ValueAndGrad
    settled: bool
    """False if the steps ran out while the objective was still falling."""
    refusal: str | None = None
    """Why the model refused the last step, if it did."""


class ScaledObjective:
    """A function in the optimiser's coordinates, divided by its first value."""

    def __init__(self, function: Function, coordinates: Coordinates, start: np.ndarray) -> None:
        self.coordinates, self._function = coordinates, function
        self.start, self._x64 = coordinates.of(start), jax.enable_x64.value
        self.visited = {self.start.tobytes(): (start, function(start))}
        self.refusal: str | None = None
        self._unit = abs(self.visited[self.start.tobytes()][1].value) or 1.0

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        if point.tobytes() not in self.visited:
            values = self.coordinates.values(point)
            self.visited[point.tobytes()] = values, self._function(values)
        found = self.visited[point.tobytes()][1]
        gradient = found.gradient * self.coordinates.slopes(point)
        return found.smoothed / self._unit, gradient / self._unit

    def projected(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """With no slope where going down would leave the box."""
        value, gradient = self(point)
        held = np.where(gradient > 0, point <= self.coordinates.low, point >= self.coordinates.high)
        return value, np.where(held, 0.0, gradient)

    def toward(self, target: Any, origin: np.ndarray) -> np.ndarray:
        """The target, or a point on the way to it if the model refuses the target."""
        if not np.all(np.isfinite(target)):
            return origin
        target = np.clip(np.asarray(target, float), self.coordinates.low, self.coordinates.high)
        if not np.array_equal(target, origin):
            self.refusal = None
        for _ in range(MOST_RETREATS):
            try:
                self(target)
            except InputError as error:
                target, self.refusal = (target + origin) / 2, str(error)
            else:
                return target
        return origin

    def differentiable(self, origin: np.ndarray) -> Callable[[Any], Any]:
        """The `value_fn` of optax's line searches. It works only outside `jit`."""

        def evaluate(point: Any) -> tuple[float, np.ndarray]:
            with jax.disable_jit(False), jax.enable_x64(self._x64), jax.core.eval_context():
                return self.projected(self.toward(point, origin))

        def slope(primals: Any, tangents: Any) -> Any:
            value, gradient = evaluate(primals[0])
            return jax.numpy.asarray(value, float), jax.numpy.vdot(gradient, tangents[0])

        function = jax.custom_jvp(lambda point: jax.numpy.asarray(evaluate(point)[0], float))
        function.defjvp(slope)
        return function


def descend(
    objective: ScaledObjective, steps: int, optimizer: optax.GradientTransformation | None = None
) -> Descent:
    """Take projected steps until the optimiser stays still, or the steps run out."""
    box, point, still = objective.coordinates, objective.start, 0
    waited, longest_wait = 0, 0 if optimizer is None else steps
    stepper = optax.with_extra_args_support(optimizer or trust_region(box.low, box.high))
    with jax.enable_x64():
        state = stepper.init(point)
    for _ in range(steps):
        value, gradient = objective.projected(point) if optimizer else objective(point)
        extras = {"value": value, "grad": gradient, "value_fn": objective.differentiable(point)}
        with jax.enable_x64(), jax.disable_jit():
            update, state = stepper.update(gradient, state, point, **extras)
        point, before = objective.toward(point + np.asarray(update), point), point
        change = np.abs(point - before)
        negligible = change.max() < 0.01 and change @ abs(gradient) <= 1e-12 * abs(value)
        # An optimiser may move only now and then, as `optax.MultiSteps` does.
        waited += 1
        if np.any(update):
            waited, longest_wait = 0, min(longest_wait, waited - 1)
        elif waited <= longest_wait and gradient.any():
            continue
        still = still + 1 if negligible else 0
        if still == MOST_STILL_STEPS:
            break
    visits = list(objective.visited.values())
    seen = np.array([found.value for _, found in visits])
    earlier = seen[: max(int(0.9 * len(seen)), 1)].min()
    settled = still > 0 or earlier - seen.min() <= 1e-4 * abs(earlier)
    return Descent(*visits[seen.argmin()], bool(settled), objective.refusal)
