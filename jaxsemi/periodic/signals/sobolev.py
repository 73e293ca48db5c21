"""The Sobolev ball Σa_jθ_j² ≤ r (5.1): its constants, and the signals that are hardest in it."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import parameter
from jaxsemi.core.tracing.arrays import ArrayLike
from jaxsemi.periodic.bases import angular_frequencies
from jaxsemi.periodic.signals.signal import Coefficients, Signal
from jaxsemi.periodic.weights import log_bandwidth


def pinsker_constant(smoothness: int, radius: float) -> float:
    """l_k(r) = ((2k+1)r)^(1/(2k+1)) (k/(π(k+1)))^(2k/(2k+1)), of Theorem 5.1.

    Args:
        smoothness: k, the number of derivatives that define the Sobolev ball.
        radius: r, its radius.

    Returns:
        The limit of (n/ς*)^(2k/(2k+1)) times the least worst risk on the ball.

    >>> import jaxsemi as js
    >>> round(js.pinsker_constant(1, 1.0), 4)
    0.4236
    """
    k = smoothness
    return ((2 * k + 1) * radius * (k / (math.pi * (k + 1))) ** (2 * k)) ** (1 / (2 * k + 1))


def minimax_linear_risk(smoothness: int, radius: float, periods: int, noise_bound: float) -> float:
    """The least worst-case risk of any weights on the ball, in white noise of intensity ς*.

    Args:
        smoothness: k, the number of derivatives that define the Sobolev ball.
        radius: r, its radius.
        periods: n, the number of periods observed.
        noise_bound: ς*.

    Returns:
        The risk, which is exact.

    >>> import jaxsemi as js
    >>> round(js.minimax_linear_risk(1, 1.0, 100, 0.5), 5)
    0.01236
    """
    ratios = _signal_to_noise(smoothness, radius, periods, noise_bound)
    return float(noise_bound / periods * np.sum(ratios / (1 + ratios)))


def ellipsoid_weights(smoothness: int, count: int) -> np.ndarray:
    """a_j = Σ_{i ≤ k} (2π⌊j/2⌋)^(2i), for j ≤ count."""
    return np.sum(angular_frequencies(count)[:, None] ** (2 * np.arange(smoothness + 1)), axis=1)


def _signal_to_noise(
    smoothness: int, radius: float, periods: int, noise_bound: float
) -> np.ndarray:
    """nθ_j²/ς* = μ/√a_j − 1 while that is positive, with μ such that Σa_jθ_j² = r."""
    bandwidth = math.exp(log_bandwidth(smoothness, radius, periods, noise_bound))
    if bandwidth > 1e6:
        raise InputError("the ball needs over a million coefficients; lower its radius")
    roots = np.sqrt(ellipsoid_weights(smoothness, 2 * math.ceil(bandwidth) + 4))
    mu = np.min((radius * periods / noise_bound + np.cumsum(roots**2)) / np.cumsum(roots))
    return mu / roots[roots < mu] - 1


class OnSobolevBall(Signal):
    """A signal on the ball's boundary, placed anew for each number of periods."""

    smoothness: int = parameter(1, "[1, 20]", "k, the number of derivatives.")
    radius: float = parameter(1.0, "[1e-9, inf)", "r, the size of the ball.", differentiable=False)
    noise_bound: float = parameter(
        0.5, "(0, 1e6]", "ς*, the noise that it is hardest in.", differentiable=False
    )

    @abstractmethod
    def squares(self, periods: int) -> np.ndarray:
        """θ_j²."""

    def resolved(self, periods: int) -> Coefficients:
        return Coefficients(np.sqrt(self.squares(periods)))

    def __call__(self, times: np.ndarray) -> ArrayLike:
        raise InputError("this signal depends on n; call its resolved(periods) instead")

    def asymptotic_risk(self, periods: int) -> float:
        """l_k(r)·(ς*/n)^(2k/(2k+1)), which the minimax risk approaches (Corollary 5.3)."""
        rate = (self.noise_bound / periods) ** (2 * self.smoothness / (2 * self.smoothness + 1))
        return pinsker_constant(self.smoothness, self.radius) * rate


class LeastFavourable(OnSobolevBall):
    """θ_j² = (ς*/n)(μ/√a_j − 1)₊, the hardest signal in the ball for linear estimators.

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(signal=js.LeastFavourable(smoothness=2, radius=1.0))
    """

    kind: ClassVar[str] = "least-favourable"

    def squares(self, periods: int) -> np.ndarray:
        ratios = _signal_to_noise(self.smoothness, self.radius, periods, self.noise_bound)
        return self.noise_bound / periods * ratios


class SingleCoefficient(OnSobolevBall):
    """The whole radius in one coefficient, which can be harder for a nonlinear estimator.

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(signal=js.SingleCoefficient(smoothness=2, position=0.8))
    """

    kind: ClassVar[str] = "single-coefficient"
    position: float = parameter(
        0.5,
        "(0, 10]",
        "Its index, as a share of the least favourable signal's length.",
        differentiable=False,
    )

    def squares(self, periods: int) -> np.ndarray:
        length = len(_signal_to_noise(self.smoothness, self.radius, periods, self.noise_bound))
        weights = ellipsoid_weights(self.smoothness, math.ceil(self.position * length))
        return np.append(np.zeros(len(weights) - 1), self.radius / weights[-1])
