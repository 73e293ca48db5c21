"""dy = S(t) dt + dξ on [0, n] (1.1), with the quadratic risk (1.4)."""

from collections.abc import Callable
from typing import Any, ClassVar, cast

import equinox as eqx
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.errors import InputError, at_key
from jaxsemi.core.parameters.component import has_user_code, parameter
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.prepared import REPORTING, is_altered
from jaxsemi.core.protocols import Estimator, Model, Sample, Statistic
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced, on_host
from jaxsemi.core.user.identity import compiled
from jaxsemi.noise.processes import Noise, OULevy
from jaxsemi.periodic.controls import FixedLoss
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign, PeriodicEstimate
from jaxsemi.periodic.losses import CurveLoss, Loss, SquaredError
from jaxsemi.periodic.observation import Continuous, Observation, Path
from jaxsemi.periodic.signals.signal import Signal
from jaxsemi.periodic.simulation.engines import Engine
from jaxsemi.periodic.simulation.expansion import is_trigonometric
from jaxsemi.periodic.theory.claims import Claims, Topic, claims_of

MOST_STORED_ERRORS = 513
SERIES_SAMPLES = 128
"""A period's points in `series`, where the observation is continuous."""


class PeriodicModel(Model):
    """A signal of period 1 in semimartingale noise. The defaults are Section 6's, at n = 100.

    >>> import jax, jaxsemi as js
    >>> js.PeriodicModel().simulate(jax.random.key(0)).coefficients.shape
    (100,)
    """

    kind: ClassVar[str] = "periodic"
    loss: ClassVar[str] = "risk"
    unaveraged: ClassVar[tuple[str, ...]] = ("error", "selected")
    overridable: ClassVar = ("simulate", "measure", "prepare", *REPORTING)
    signal: Given[Signal] = parameter(
        "expression", help="S; in Python, any JAX function of t will do."
    )
    noise: Given[Noise] = parameter(
        OULevy(), help="ξ; in Python, a JAX function of increments will do."
    )
    observation: Given[Observation] = parameter(Continuous(), help="What is seen of y.")
    measures: Given[tuple[Topic, ...]] = parameter(
        (),
        help='Further figures: any of "bias", "closed-form", "shrinkage", "oracle", "efficiency" '
        'and "conditions".',
    )
    loss_derivative: int = parameter(0, "[0, 4]", "k: the loss compares Ŝ⁽ᵏ⁾ with S⁽ᵏ⁾.")
    loss_function: Callable[..., Any] | None = parameter(
        None,
        help="In place of the squared error, a JAX function (estimate, truth, t) of the two "
        "curves' values, or its `module:name`.",
    )
    loss_points: int = parameter(1024, "[1, 1e6]", "How many values of t loss_function is given.")

    def __check_init__(self) -> None:
        if self.loss_derivative and not is_trigonometric(self.design()):
            raise InputError("loss_derivative needs the trigonometric basis")

    def design(self) -> PeriodicDesign:
        return self.observation.design()

    def resolved_signal(self) -> Signal:
        return on_host(self.signal).refreshed().resolved(self.observation.periods)

    def prepare(self) -> "PeriodicSimulation":
        with at_key("measures"):
            Claims(self, self.measures).check()
        signal = self.resolved_signal()
        engine = self.observation.engine(signal, on_host(self.noise).refreshed())
        return PeriodicSimulation(engine, self.prepare_loss(signal), "bias" in self.measures)

    def prepare_loss(self, signal: Signal) -> Loss:
        """The loss's tables, for the resolved signal."""
        given = signal, self.design(), self.loss_derivative
        if self.loss_function is None:
            return SquaredError.prepare(*given)
        return CurveLoss.prepare(*given, self.loss_function, self.loss_points)

    def prepare_controls(
        self, simulation: Any, estimator: Estimator | None, tables: Any
    ) -> FixedLoss | None:
        noise = on_host(self.noise).as_ou_levy()
        if noise is None or not noise.is_levy_driven() or is_altered(self, self.observation):
            return None
        means = simulation.engine.analysis.signal
        return FixedLoss.prepare(tables, means, simulation.loss, noise, self.design())

    def simulate(self, key: PRNGKeyArray) -> PeriodicData:
        draw: Any = self.prepare().simulate
        draw = draw if is_traced(key) else compiled(draw, key, fresh=has_user_code(self))
        return draw(key).described_by(self.design())

    def measure(self, estimate: Any) -> dict[str, Array]:
        return self.prepare().measure(estimate)

    def summarise(self, estimator: Estimator, sample: Sample) -> dict[str, Statistic]:
        """`best_fixed_risk` for a selection, and the figures that `measures` asks for."""
        return claims_of(self, self.measures).figures(estimator, sample)

    def curve(self, estimate: Any, times: np.ndarray) -> Array:
        """An estimate's values at some times."""
        coefficients = PeriodicEstimate.of(estimate).coefficients
        return self.observation.basis.evaluate(times, len(coefficients)) @ coefficients

    def series(self, key: PRNGKeyArray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's midpoint, and the increment of y over it per unit time: S plus noise."""
        design = self.design()
        samples = design.samples_per_period or SERIES_SAMPLES
        path = self._with(observation=Path(design.periods, samples), measures=()).simulate(key)
        values = samples * np.asarray(path.increments).ravel()
        return (np.arange(len(values)) + 0.5) / samples, values

    def caveats(self, replications: int) -> list[str]:
        return self.noise.caveats(self.observation.periods * replications)


class PeriodicSimulation(eqx.Module):
    """The model with its tables built."""

    engine: Engine
    loss: Loss
    stores_errors: bool = eqx.field(static=True, default=False)

    @property
    def footprint(self) -> int:
        return self.engine.noise.footprint + self.loss.footprint

    def simulate(self, key: PRNGKeyArray) -> PeriodicData:
        return self.engine(key)

    def log_prob(self, key: PRNGKeyArray) -> ArrayLike:
        return self.engine.noise.log_prob(key)

    def measure(self, estimate: Any) -> dict[str, Array]:
        """The loss, σ̂, and what a selection took."""
        estimate = PeriodicEstimate.of(estimate)
        measures = {"risk": self.loss(estimate)}
        if self.stores_errors:
            if len(estimate.base) > MOST_STORED_ERRORS:
                raise InputError(
                    f'"bias" stores the error of each term, and {len(estimate.base):,} is over the '
                    f"limit of {MOST_STORED_ERRORS}; keep fewer with observation.coefficients"
                )
            measures["error"] = cast(SquaredError, self.loss).terms(self.loss.error(estimate))
        seen = {"noise_variance": estimate.noise_variance, "selected": estimate.selected}
        return measures | {name: value for name, value in seen.items() if value is not None}
