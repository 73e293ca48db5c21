"""What passes between the periodic model and its estimators."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.array_api import require_real
from jaxsemi.core.tracing.arrays import ArrayLike, bucket, pad_to
from jaxsemi.periodic.bases import Basis

FEWEST_SAMPLES = 12


def resolved_by(samples: int) -> int:
    """p samples a period resolve p coefficients, or p − 1 if p is even."""
    return samples - (samples + 1) % 2


@dataclass(frozen=True)
class PeriodicDesign:
    """What an estimator may know before it sees the data.

    >>> import jaxsemi as js
    >>> design = js.PeriodicModel(observation=js.Folded(100, 33)).design()
    >>> design.periods, design.available
    (100, 33)
    """

    periods: int
    """n."""
    available: int
    """J: the coefficients j ≤ J are observed."""
    basis: Basis
    """That of the coefficients."""
    samples_per_period: int | None = None
    """p, or None under continuous observation."""
    has_increments: bool = False
    """Whether the data hold the whole path."""

    @classmethod
    def sampled(cls, periods: int, basis: Basis, samples: int, path: bool = False) -> Self:
        """The design of p samples a period."""
        return cls(periods, min(periods, resolved_by(samples)), basis, samples, path)

    @property
    def why_no_variance(self) -> str | None:
        """Why these data give no estimate of σ, if they give none."""
        if self.samples_per_period is None or self.samples_per_period >= FEWEST_SAMPLES:
            return None
        return f"with under {FEWEST_SAMPLES} samples a period σ̂ would measure the signal"

    @property
    def size(self) -> int:
        """The length to which coefficients are padded with zeros, so that cells share code."""
        return bucket(self.available - 1) + 1

    def width(self, support: float) -> int:
        """The length to which weights are padded, if they are 0 beyond this support."""
        return min(bucket(support, smallest=32), self.size)

    def require(self, count: int) -> None:
        """Refuse an estimator that needs more coefficients than are observed."""
        if count > self.available:
            raise InputError(
                f"it needs {count} coefficients, but the observation gives {self.available}; "
                "use fewer, or observe more periods or samples"
            )

    def variance_terms(self) -> tuple[int, float]:
        """How many t̂_j² the sum σ̂ (4.3) skips, and the weight of each of the rest.

        Continuous observation sums over √n < j ≤ n. Samples give fewer terms, so their mean over
        the upper part is scaled to as many.
        """
        root = math.isqrt(self.periods)
        skipped = root if self.samples_per_period is None else min(root, self.available // 2)
        return skipped, (self.periods - root) / max(self.available - skipped, 1)

    def variance_weights(self, count: int) -> np.ndarray:
        """The first w_j in σ̂ = Σ w_j t̂_j²."""
        (skipped, weight), index = self.variance_terms(), np.arange(count)
        return weight * ((skipped <= index) & (index < self.available))

    def unpadded(self, estimator: Callable[["PeriodicData"], Any]) -> "_Unpadded":
        """The estimator, given exactly J coefficients and the design."""
        return _Unpadded(estimator, self)


class PeriodicData(eqx.Module):
    """One replication's observations.

    An estimator in the periodic model is given one.

    >>> import jax, jaxsemi as js
    >>> data = js.PeriodicModel(observation=js.Continuous(20)).simulate(jax.random.key(0))
    >>> data.coefficients.shape
    (20,)
    """

    coefficients: Float[Array, " size"]
    """θ̂_j (3.4), from j = 1."""
    rounding: Float[Array, " size"]
    """What rounding took from each θ̂_j. It matters when the signal dwarfs the noise."""
    noise_variance: Float[Array, ""] | None
    """σ̂ (4.3)."""
    increments: Float[Array, "periods samples"] | None = None
    """The increments of y over each cell, where the whole path is observed."""
    design: PeriodicDesign | None = eqx.field(static=True, default=None)
    """The number of periods, the basis and the sampling."""

    @classmethod
    def of(
        cls, signal: ArrayLike, noise: Array, noise_variance: Any, **more: Any
    ) -> "PeriodicData":
        """The data whose coefficients are signal + noise."""
        total = signal + noise
        return cls(total, noise - (total - signal), noise_variance, **more)

    def described_by(self, design: PeriodicDesign) -> "PeriodicData":
        """The data with their design, and without padding."""
        coefficients, rounding = self.first(design.available)
        return replace(self, coefficients=coefficients, rounding=rounding, design=design)

    def first(self, count: int) -> tuple[Array, Array]:
        """The first coefficients and their rounding, with zeros for any that are not observed."""
        return tuple(pad_to(values[:count], count) for values in (self.coefficients, self.rounding))


class PeriodicEstimate(eqx.Module):
    """An estimate's first coefficients; the rest are zero. A plain array will do as well.

    They are held as a sum, so that the error is not lost to rounding when the signal is large.

    >>> import jax.numpy as jnp, jaxsemi as js
    >>> js.PeriodicEstimate(jnp.array([4.0, 2.0]), adjustment=-0.5).coefficients.tolist()
    [3.5, 1.5]
    """

    base: Float[Array, " width"]
    """The coefficients, before the adjustment."""
    adjustment: Float[Array, " width"] | float = 0.0
    """What is added to them."""
    noise_variance: Float[Array, ""] | None = None
    """The σ that the estimator used or saw."""
    excess: Float[Array, " width"] | None = None
    """Added to each squared error. It is 0, with the second-order term of a `Secant`'s slope."""
    selected: Float[Array, ""] | None = None
    """Which of its weight vectors a selection took, from 0."""

    @classmethod
    def of(cls, estimate: Any) -> "PeriodicEstimate":
        """From whatever an estimator returned."""
        if isinstance(estimate, cls):
            return estimate
        return cls(require_real(jnp.asarray(estimate), "the estimate"))

    @property
    def coefficients(self) -> Float[Array, " width"]:
        return self.base + self.adjustment


class _Unpadded(eqx.Module):
    estimator: Callable[[PeriodicData], Any]
    design: PeriodicDesign = eqx.field(static=True)

    def __call__(self, data: PeriodicData) -> Any:
        return self.estimator(
            data.described_by(self.design) if type(data) is PeriodicData else data
        )
