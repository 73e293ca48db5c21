"""Model selection over Pinsker's weights, or another family (Section 4)."""

import math
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import equinox as eqx
import numpy as np

from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import require_memory
from jaxsemi.core.parameters.component import parameter
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.tracing.arrays import (
    ArrayLike,
    bucket,
    guard,
    is_traced,
    matmul,
    namespace,
    on_host,
    pad_to,
    stop_gradient,
)
from jaxsemi.core.tracing.select import select
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign, PeriodicEstimate
from jaxsemi.periodic.estimators.families import WeightFamily
from jaxsemi.periodic.estimators.secant import Secant
from jaxsemi.periodic.estimators.shrinkage import Filter, Shrinkable
from jaxsemi.periodic.weights import Weights, log_bandwidth, pinsker_weights

NEVER = 1e30
"""The cost of a row that only pads the table."""


class Selection(Shrinkable):
    """Takes the weights that minimise the penalised cost J (4.4, 4.6). Defaults are Section 6's.

        J(γ) = Σγ_j²θ*_j² − 2Σγ_j(θ*_j θ̂_j − σ̂/n) + ρσ̂Σγ_j²/n

    A study stores each replication's choice as `selected`, which is a row of `weights(design)`.

    >>> import jax, jaxsemi as js
    >>> data = js.PeriodicModel().simulate(jax.random.key(0))
    >>> 0 <= int(js.Selection(family="projections")(data).selected) <= 10
    True
    """

    kind: ClassVar[str] = "selection"
    penalty: float | None = parameter(None, "[0, inf)", "ρ; by default (3 + ln n)⁻².")
    noise_variance: float | None = parameter(
        None, "[0, inf)", "σ, if it is known (4.12); by default it is estimated (4.3)."
    )
    select_with: Literal["shrunk", "plain"] = parameter(
        "shrunk", help='"plain" chooses the weights without shrinkage, then shrinks (Table 2).'
    )
    radius_step: float | None = parameter(
        None, "(0, inf)", "ε, the spacing of the radii; by default 1/ln(n+1)."
    )
    radii: int | None = parameter(None, "[1, 1e4]", "m, their number; by default ⌊ln²(n+1)⌋.")
    max_smoothness: int | None = parameter(
        None, "[1, 1e3]", "k*, the largest β; by default ⌊100 + √ln(n+1)⌋."
    )
    temperature: float = parameter(
        0.01,
        "(0, inf)",
        "Of the softmin that gradients pass through, in units of σ̂/n. It changes no estimate.",
        differentiable=False,
    )
    family: Given[WeightFamily | None] = parameter(
        None,
        help="Γ, in place of Pinsker's grid: a list of weight vectors, a function (j, n) that "
        'returns them, or "projections".',
    )

    def __check_init__(self) -> None:
        for name in ("radius_step", "radii", "max_smoothness") if self.family else ():
            if getattr(self, name) is not None:
                raise InputError(f"{name} shapes Pinsker's grid, which family replaces; remove one")

    def defaults(self, periods: int) -> dict[str, float]:
        logarithm = math.log(periods + 1)
        shared = super().defaults(periods) | {"penalty": (3 + math.log(periods)) ** -2}
        grid = {
            "radius_step": 1 / logarithm,
            "radii": max(math.floor(logarithm**2), 1),
            "max_smoothness": math.floor(100 + math.sqrt(logarithm)),
        }
        return shared if self.family else shared | grid

    def sizing(self) -> float:
        return float(self._scale())

    def grid(self, design: PeriodicDesign) -> tuple[np.ndarray, np.ndarray]:
        """The pairs (β, r/ε) of (4.14), in the order that settles ties."""
        settings = self.resolved(design)
        smoothness, multiple = np.indices((settings.max_smoothness or 0, settings.radii or 0)) + 1.0
        return smoothness.ravel(), multiple.ravel()

    def weights(self, design: PeriodicDesign) -> np.ndarray:
        """The vectors γ, with a row for each value of `selected`."""
        labels, weights = self._labelled(design)
        count = len(labels) if self.family else len(self.grid(design)[0])
        table = np.zeros((count, weights.damping.shape[1]))
        table[labels] = 1 - weights.damping
        return table

    def candidates(self, design: PeriodicDesign) -> Weights:
        """The weight vectors, without the thousands on Pinsker's grid that repeat 0 (ω ≤ 1)."""
        return self._labelled(design)[1]

    def _labelled(self, design: PeriodicDesign, stretch: float = 1.0) -> tuple[np.ndarray, Weights]:
        """The candidates, and the place of each in the whole family."""
        if self.family is None:
            return self._pinsker(design, stretch)
        table = on_host(self.family).checked(design)
        width = design.width(table.shape[1])
        require_memory(
            128 * len(table) * width,
            "the table of weights",
            "use fewer vectors, or cut them with observation.coefficients",
        )
        table = pad_to(table.T, width).T
        head = self.leading_ones(table, 'set shrinkage = "none", or compare families in a grid')
        return np.arange(len(table)), Weights(1 - table, head)

    def _pinsker(self, design: PeriodicDesign, stretch: float) -> tuple[np.ndarray, Weights]:
        settings, n = on_host(self).resolved(design), design.periods
        smoothness, multiple = settings.grid(design)
        scale = settings._scale()
        room = 4 * max(2 / math.log(n + 1), 1)
        largest = room * (settings.sized_for or 2.0) if is_traced(scale) else scale
        reach = log_bandwidth(smoothness, multiple * largest, n, 1.0)
        kept = reach > 0
        kept[np.argmin(reach)] = True
        width = design.width(math.exp(reach.max()))
        require_memory(64 * kept.sum() * width, "the table of weights", "raise noise_bound")
        scale = guard(scale, scale * stretch > largest, "noise_bound or radius_step")
        scale = on_host(stop_gradient(scale)) * stretch
        log_omega = log_bandwidth(smoothness[kept], multiple[kept] * scale, n, 1.0)
        weights = pinsker_weights(smoothness[kept], log_omega, n, design.available, width)
        return np.flatnonzero(kept), weights

    def prepare(self, design: PeriodicDesign) -> "Selector | Secant":
        if design.periods < 2:
            raise InputError("selection needs at least 2 periods: at n = 1 its grid is empty")
        if self.noise_variance is None and design.why_no_variance:
            raise InputError(f"{design.why_no_variance}; give the known σ as noise_variance")
        settings = on_host(self).resolved(design)
        if self.family is None and is_traced(scale := settings._scale()):
            return Secant.around(partial(self._selector, design), scale)
        return self._selector(design)

    def _scale(self) -> ArrayLike:
        """ε/ς*, which ω grows with. The default ε is near 1/5 for every usual n."""
        return (0.2 if self.radius_step is None else self.radius_step) / self.noise_bound

    def _selector(self, design: PeriodicDesign, stretch: float = 1.0) -> "Selector":
        settings = on_host(self).resolved(design)
        labels, weights = self._labelled(design, stretch)
        count = len(labels)
        rows = bucket(count, smallest=16 if self.family else 256)
        filters = settings.filter(Weights(*(pad_to(table, rows) for table in weights)), design)

        xp, gamma = namespace(filters), 1 - filters.damping
        offset = np.where(np.arange(rows) < count, 0.0, NEVER)
        if filters.constant is not None and settings.select_with == "shrunk":
            offset = offset + filters.constant**2
        return Selector(
            filters=filters,
            labels=pad_to(1.0 * labels, rows),
            misfit=(filters.damping**2).T,
            offset=offset,
            price=(2 * xp.sum(gamma, 1) + settings.penalty * xp.sum(gamma**2, 1)) / design.periods,
            known_variance=settings.noise_variance,
            temperature=np.float64(settings.temperature / design.periods),
        )


class Selector(eqx.Module):
    """Minimises J(γ) + Σθ̂_j², in which nothing cancels however large the signal:

        Σ(1 − γ_j)²θ̂_j² + c_n² + σ̂(2Σγ_j + ρΣγ_j²)/n.

    Shrinkage moves the first d coefficients by exactly c_n, which is the middle term.
    """

    filters: Filter
    labels: ArrayLike
    misfit: ArrayLike
    offset: ArrayLike
    price: ArrayLike
    known_variance: ArrayLike | None
    temperature: ArrayLike

    @property
    def footprint(self) -> int:
        return 8 * self.offset.shape[-1]

    def costs(self, observed: ArrayLike, variance: ArrayLike) -> ArrayLike:
        """That sum for each candidate, from θ̂ and σ̂."""
        squares = pad_to(observed[: len(self.misfit)], len(self.misfit)) ** 2
        return matmul(squares, self.misfit) + self.offset + variance * self.price

    def __call__(self, data: PeriodicData) -> PeriodicEstimate:
        if self.known_variance is not None:
            data = replace(data, noise_variance=self.known_variance)
        costs = self.costs(data.coefficients, data.noise_variance)
        temperature = self.temperature * data.noise_variance
        chosen, label = select(costs, (self.filters, self.labels), temperature)
        return replace(chosen(data), selected=label)
