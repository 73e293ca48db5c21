"""The periodic signal S of (1.1)."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.core.errors import InputError, located
from jaxsemi.core.formula import Formula
from jaxsemi.core.parameters.component import Component, parameter
from jaxsemi.core.parameters.values import Vector
from jaxsemi.core.tracing.array_api import require_real
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, namespace, pad_to, power_of_two
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.code import blaming_user_code
from jaxsemi.core.user.identity import compiled
from jaxsemi.periodic.bases import (
    Trigonometric,
    angular_frequencies,
    by_wave,
    midpoints,
    quarter_turns,
    trigonometric_coefficients,
    wave_norms,
)
from jaxsemi.periodic.signals.edges import with_moving_edges
from jaxsemi.periodic.signals.quadrature import FEWEST_POINTS, points_needed, refuse_a_jump


class Signal(Component):
    """A function of period 1, given on [0, 1).

    >>> import jaxsemi as js
    >>> class Ramp(js.Signal):
    ...     height: float = 1.0
    ...     def __call__(self, t): return self.height * t
    """

    default_kind: ClassVar[str] = "expression"
    overridable: ClassVar = ("__call__", "resolved", "squares")

    @abstractmethod
    def __call__(self, times: np.ndarray) -> ArrayLike:
        """S at times in [0, 1]: in float64, unless a parameter is traced."""

    @classmethod
    def adapt(cls, function: Callable[..., Any]) -> Any:
        return SignalFunction(function)

    def resolved(self, periods: int) -> "Signal":
        """The signal for this n. Most do not depend on it."""
        return self

    def derivative(self, order: int) -> "Signal":
        """S⁽ᵏ⁾ on (0, 1), by autodiff. A jump in S, or in a lower derivative, is refused.

        >>> float(Expression("t**3").derivative(2)(np.array([0.5]))[0])
        3.0
        """
        if not order:
            return self
        lower = self.derivative(order - 1)
        with located(f"derivative {order} of the signal"):
            slope = SignalFunction(jax.grad(lambda t: jnp.asarray(lower._at(t), float)))
            heights, slopes = (signal.on_midpoints(slope._points()) for signal in (lower, slope))
            if not is_traced(heights, slopes):
                refuse_a_jump(heights, slopes)
        return slope

    def _at(self, time: ArrayLike) -> ArrayLike:
        """S at one time, which is traced."""
        return self(time[None])[0]

    def on_midpoints(self, cells: int) -> ArrayLike:
        return with_moving_edges(self, midpoints(cells))

    def cell_means(self, cells: int) -> ArrayLike:
        """The mean of S over each of so many equal cells."""
        # An even number keeps the points off a pole at a place such as 1/2.
        within = power_of_two(math.ceil(self._points() / cells))
        return self.on_midpoints(cells * within).reshape(cells, within).mean(axis=1)

    def fourier_coefficients(self, count: int) -> ArrayLike:
        """The trigonometric θ_j (3.3): at least `count`, and enough to hold all of the energy."""
        points = max(self._points(), power_of_two(3 * count))
        return trigonometric_coefficients(self.on_midpoints(points))

    def condensed(self, cells: int) -> tuple[ArrayLike, ArrayLike]:
        """Values that stand for S on a power of two of cells, and the energy that they miss."""
        if self.sized_for is None or self.sized_for <= cells:
            return self.on_midpoints(cells), 0.0
        fine = self.on_midpoints(self._points())
        xp, means = namespace(fine), fine.reshape(cells, -1).mean(axis=1)
        # Where S is smooth, this takes a cell's mean back to the value at its midpoint.
        values = means - xp.pad(xp.diff(means, 2), 1) / 24
        return values, xp.maximum(fine.var() - values.var(), 0.0)

    def sizing(self) -> float | None:
        """The points that integrate S², if the usual ones are too few."""
        if type(self).resolved is not Signal.resolved:
            return None
        values = self.on_midpoints(FEWEST_POINTS)
        return self.sized_for if is_traced(values) else points_needed(self, np.asarray(values))

    def _points(self) -> int:
        return int(self.sized_for or FEWEST_POINTS)


class Expression(Signal):
    """A signal from a formula in t.

    >>> import numpy as np, jaxsemi as js
    >>> float(js.Expression("height * t", parameters={"height": 2})(np.array(0.25)))
    0.5
    """

    kind: ClassVar[str] = "expression"
    formula: str = parameter(
        "t*sin(2*pi*t) + t**2*(1-t)*cos(2*pi*t)", help="S(t) on [0, 1); the default is (6.1)."
    )
    parameters: dict[str, float] = parameter({}, help="Values of the formula's other names.")

    def __check_init__(self) -> None:
        for name in sorted(self.parameters.keys() - (set(self._parsed().names) - {"t"})):
            raise InputError(f"the formula does not use {name!r} as a parameter")

    def sizing(self) -> float | None:
        self._parsed()
        with located(f"formula {self.formula!r}"):
            return super().sizing()

    def _parsed(self) -> Formula:
        return Formula.parse(self.formula, ["t", *self.parameters])

    def __call__(self, times: np.ndarray) -> ArrayLike:
        values = self._parsed()({"t": times, **self.parameters})
        return namespace(values).broadcast_to(values, np.shape(times))


class SignalFunction(Signal):
    """A signal from a JAX function of t. Values that it closes over may be differentiated.

    >>> import jaxsemi as js
    >>> float(js.SignalFunction(lambda t: t * (1 - t))(0.5))
    0.25
    """

    kind: ClassVar[str] = "function"
    function: Callable[..., Any] = parameter(help="S(t) on [0, 1), or its `module:name`.")

    def _at(self, time: ArrayLike) -> ArrayLike:
        return self.function(time)

    def __call__(self, times: np.ndarray) -> ArrayLike:
        def values(times: ArrayLike) -> ArrayLike:
            found = jnp.vectorize(lambda t: jnp.asarray(self.function(t)))(times)
            return require_real(found, "the signal")

        try:
            with blaming_user_code():
                closure = Closure.of(values, times)
        except TypeError as error:  # Such as from `math.sin`, which has no line to blame.
            raise InputError("the signal must be a JAX function of t, as jnp.sin is") from error
        if is_traced(closure):
            return closure(times)
        with jax.core.eval_context(), precision(True):
            return np.asarray(compiled(values, times)(times))


class Coefficients(Signal):
    """A trigonometric polynomial.

    >>> import jaxsemi as js
    >>> signal = js.Coefficients([1.0, 0.0, 0.5])  # 1 + 0.5·√2 sin 2πt
    >>> model = js.PeriodicModel(signal=signal)
    """

    kind: ClassVar[str] = "coefficients"
    values: Vector = parameter(help="θ₁, θ₂, … in the trigonometric basis (3.3).")

    def __call__(self, times: np.ndarray) -> ArrayLike:
        return Trigonometric().evaluate(np.ravel(times), len(self.values)) @ self.values

    def sizing(self) -> None:
        """Its energy is a finite sum."""

    def derivative(self, order: int) -> Signal:
        count = len(self.values) | 1
        turned = quarter_turns(pad_to(self.values, count), order)
        return Coefficients(angular_frequencies(count) ** order * turned)

    def on_midpoints(self, cells: int) -> ArrayLike:
        if cells <= len(self.values):
            return super().on_midpoints(cells)
        xp, frequencies = namespace(self.values), len(self.values) // 2 + 1
        cosines, sines = by_wave(pad_to(self.values, 2 * frequencies - 1)) * wave_norms(frequencies)
        shift = np.exp(1j * np.pi * np.arange(frequencies) / cells)
        return cells * xp.fft.ifft((cosines - 1j * sines) * shift, cells).real

    def fourier_coefficients(self, count: int) -> ArrayLike:
        return pad_to(self.values, max(count, len(self.values)))
