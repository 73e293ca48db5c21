"""An estimate's loss: the squared error (1.4) of S or of a derivative, or a user's function."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.array_api import require_real
from jaxsemi.core.tracing.arrays import ArrayLike, matmul, pad_to
from jaxsemi.core.user.code import call_for_user
from jaxsemi.periodic.bases import angular_frequencies, midpoints, quarter_turns
from jaxsemi.periodic.data import PeriodicDesign, PeriodicEstimate
from jaxsemi.periodic.signals.signal import Signal
from jaxsemi.periodic.simulation.expansion import Expansion, expand


class Loss(eqx.Module):
    """A loss with its tables built, for one signal and design."""

    truth: ArrayLike
    """θ_j."""

    def error(self, estimate: PeriodicEstimate) -> Float[Array, " width"]:
        """Estimate minus truth, for each coefficient that the estimate has."""
        if estimate.base.ndim != 1 or len(estimate.base) > len(self.truth):
            raise InputError(
                "an estimate must be a vector of coefficients, no longer than the data's; "
                f"this one has shape {estimate.base.shape}"
            )
        return (estimate.base - self.truth[: len(estimate.base)]) + estimate.adjustment

    @property
    def footprint(self) -> int:
        return 0

    @abstractmethod
    def __call__(self, estimate: PeriodicEstimate) -> Float[Array, ""]: ...


class SquaredError(Loss):
    """‖Ŝ⁽ᵏ⁾ − S⁽ᵏ⁾‖² = Σ(g_j e_j + o_j)² + tail by Parseval's identity, for the errors e_j.

    Differentiating stretches the j-th wave by g_j = (2π⌊j/2⌋)ᵏ and shifts it by k quarter turns.
    The offset o_j is what the derivative of S's series has and S⁽ᵏ⁾ lacks: it is 0 unless S or a
    lower derivative differs at the two ends of the period.
    """

    tail: ArrayLike
    """The energy of S⁽ᵏ⁾ beyond the first 0, 1, 2, … terms."""
    gain: ArrayLike | None = None
    offset: ArrayLike | None = None
    """Both are None for k = 0."""

    @classmethod
    def prepare(cls, signal: Signal, design: PeriodicDesign, order: int) -> "SquaredError":
        truth, tail = expand(signal, design)
        if not order:
            return cls(truth, tail)
        target = expand(signal.derivative(order), design)
        target = Expansion.of(quarter_turns(target.coefficients, -order), target.tail[-1])
        gain = angular_frequencies(design.size) ** order
        return cls(truth, target.tail, gain, gain * truth - target.coefficients)

    def stretched(self, changes: ArrayLike) -> ArrayLike:
        """g_j times each change in a coefficient, along the last axis."""
        return changes if self.gain is None else self.gain[: changes.shape[-1]] * changes

    def terms(self, errors: ArrayLike) -> ArrayLike:
        """g_j e_j + o_j, along the last axis."""
        stretched = self.stretched(errors)
        return stretched if self.offset is None else stretched + self.offset[: errors.shape[-1]]

    def of_weights(self, damping: ArrayLike, means: ArrayLike) -> tuple[ArrayLike, ArrayLike]:
        """For 1 − γ along the last axis, a term is the first × (θ̂_j − Eθ̂_j) + the second."""
        bias = (means - self.truth[: len(means)]) - damping * means
        return self.stretched(1 - damping), self.terms(bias)

    def __call__(self, estimate: PeriodicEstimate) -> Float[Array, ""]:
        squares = self.terms(self.error(estimate)) ** 2
        if estimate.excess is not None:
            squares += self.stretched(self.stretched(estimate.excess))
        return jnp.sum(squares) + self.tail[len(squares)]


class CurveLoss(Loss):
    """`function(Ŝ⁽ᵏ⁾, S⁽ᵏ⁾, t)`, from their values at the midpoints t of equal cells."""

    basis: ArrayLike
    """φ_j⁽ᵏ⁾(t), with a row for each j."""
    curve: ArrayLike
    function: Callable[..., Any] = eqx.field(static=True)

    @classmethod
    def prepare(
        cls, signal: Signal, design: PeriodicDesign, order: int, function: Any, points: int
    ) -> "CurveLoss":
        count = design.size if order else design.available
        basis = pad_to(design.basis.on_midpoints(points, count).T, design.size)
        if order:
            gain = angular_frequencies(design.size) ** order
            basis = gain[:, None] * quarter_turns(basis, -order)
        curve = signal.derivative(order).on_midpoints(points)
        return cls(expand(signal, design).coefficients, basis, curve, function)

    @property
    def footprint(self) -> int:
        return 32 * len(self.curve)

    def __call__(self, estimate: PeriodicEstimate) -> Float[Array, ""]:
        width = len(self.error(estimate))
        fitted = matmul(estimate.coefficients, self.basis[:width])
        times = jnp.asarray(midpoints(len(self.curve)))
        loss = jnp.asarray(call_for_user(self.function, fitted, self.curve, times))
        loss = require_real(loss, "the value of loss_function")
        if loss.shape:
            raise InputError(
                f"loss_function must return one number, not an array of shape {loss.shape}; "
                "take its mean, or its maximum"
            )
        # A selection's relaxed derivative is right for a quadratic loss only. Passing the choice
        # through a step of the user's gets a difference for every parameter that moves it.
        for choice in jax.tree.leaves((estimate.selected, estimate.excess)):
            loss += 0 * call_for_user(jnp.floor, jnp.sum(choice))
        return loss
