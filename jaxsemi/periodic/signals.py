"""The periodic signal S of (1.1)."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.core.arrays import Table, is_traced, namespace, pad_to
from jaxsemi.core.errors import InputError
from jaxsemi.core.formula import Formula
from jaxsemi.core.parameters import Component, parameter
from jaxsemi.core.values import Vector
from jaxsemi.periodic.bases import (
    Trigonometric,
    by_wave,
    midpoints,
    trigonometric_coefficients,
    wave_norms,
)
from jaxsemi.periodic.edges import with_moving_edges

QUADRATURE_POINTS = 2**16


class Signal(Component):
    """A function of period 1, given on [0, 1)."""

    default_kind: ClassVar[str] = "expression"

    @abstractmethod
    def __call__(self, times: np.ndarray) -> Table:
        """S at times in [0, 1]: in float64, unless a parameter is traced."""

    @classmethod
    def adapt(cls, function: Callable[..., Any]) -> Any:
        return SignalFunction(function)

    def resolved(self, periods: int) -> "Signal":
        """The signal for this n. Most do not depend on it."""
        return self

    def on_midpoints(self, cells: int) -> Table:
        return with_moving_edges(self, midpoints(cells))

    def cell_means(self, cells: int) -> Table:
        """The mean of S over each of so many equal cells."""
        within = math.ceil(QUADRATURE_POINTS / cells)
        return self.on_midpoints(cells * within).reshape(cells, within).mean(axis=1)

    def fourier_coefficients(self, count: int) -> Table:
        """The trigonometric θ_j (3.3): at least `count`, and enough to hold all of the energy."""
        points = max(QUADRATURE_POINTS, 2 ** math.ceil(math.log2(3 * count)))
        return trigonometric_coefficients(self.on_midpoints(points))

    def check_finite(self, name: str) -> None:
        """Refuse a signal that is not finite, or whose square has no finite integral."""
        points = QUADRATURE_POINTS // 4
        fine = self.on_midpoints(points)
        if is_traced(fine):
            return
        # A value such as 0/0 at the edge of a cell changes no integral, but a pole there does.
        edges = np.arange(1025) / 1024
        wrong = np.concatenate(
            [edges[np.isinf(self(edges))], midpoints(points)[~np.isfinite(fine)]]
        )
        if len(wrong):
            raise InputError(f"{name} is not finite at t = {wrong.min():.4g}")
        energies = np.var(fine), np.var(self.on_midpoints(points // 7))
        if abs(energies[0] - energies[1]) > 0.5 * max(energies) + 1e-20 * np.mean(fine) ** 2:
            raise InputError(
                f"{name} is not finite near t = {midpoints(points)[np.argmax(abs(fine))]:.4g}, "
                "or has a peak too narrow to integrate"
            )


class Expression(Signal):
    """A signal from a formula in t.

    >>> float(Expression("height * t", parameters={"height": 2})(np.array(0.25)))
    0.5
    """

    kind: ClassVar[str] = "expression"
    formula: str = parameter(
        "t*sin(2*pi*t) + t**2*(1-t)*cos(2*pi*t)", help="S(t) on [0, 1); the default is (6.1)."
    )
    parameters: dict[str, float] = parameter({}, help="Values of the formula's other names.")

    def __check_init__(self) -> None:
        used = Formula.parse(self.formula, ["t", *self.parameters]).names - {"t"}
        for name in sorted(self.parameters.keys() - used):
            raise InputError(f"the formula does not use {name!r} as a parameter")
        if not is_traced(self.parameters):
            self.check_finite(f"formula {self.formula!r}")

    def __call__(self, times: np.ndarray) -> Table:
        values = Formula.parse(self.formula)({"t": times, **self.parameters})
        return namespace(values).broadcast_to(values, np.shape(times))


class SignalFunction(Signal):
    """A signal from a JAX function of t. Values that it closes over may be differentiated."""

    kind: ClassVar[str] = "function"
    function: Callable[..., Any] = parameter(help="S(t) on [0, 1), or its `module:name`.")

    def __check_init__(self) -> None:
        self.check_finite("the signal")

    def __call__(self, times: np.ndarray) -> Table:
        # A new closure each time, since JAX would otherwise remember what the first one captured.
        def values(times: Table) -> Table:
            return jnp.vectorize(lambda t: jnp.asarray(self.function(t), float))(times)

        if is_traced(jax.make_jaxpr(values)(times).consts):
            return values(times)
        with jax.core.eval_context(), jax.enable_x64():
            return np.asarray(jax.jit(values)(times))


class Coefficients(Signal):
    """A trigonometric polynomial."""

    kind: ClassVar[str] = "coefficients"
    values: Vector = parameter(help="θ₁, θ₂, … in the trigonometric basis (3.3).")

    def __call__(self, times: np.ndarray) -> Table:
        return Trigonometric().evaluate(np.ravel(times), len(self.values)) @ self.values

    def on_midpoints(self, cells: int) -> Table:
        if cells <= len(self.values):
            return super().on_midpoints(cells)
        xp, frequencies = namespace(self.values), len(self.values) // 2 + 1
        cosines, sines = by_wave(pad_to(self.values, 2 * frequencies - 1)) * wave_norms(frequencies)
        shift = np.exp(1j * np.pi * np.arange(frequencies) / cells)
        return cells * xp.fft.ifft((cosines - 1j * sines) * shift, cells).real

    def fourier_coefficients(self, count: int) -> Table:
        return pad_to(self.values, max(count, len(self.values)))
