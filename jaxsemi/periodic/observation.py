"""What is seen of y: `continuous`, `folded` or `path`."""

from abc import abstractmethod
from dataclasses import KW_ONLY, replace
from typing import ClassVar

from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import host_limit, require_memory
from jaxsemi.core.parameters.component import Component, parameter, same_as
from jaxsemi.core.parameters.given import Given
from jaxsemi.noise.path import BYTES_PER_CELL
from jaxsemi.noise.processes import Noise
from jaxsemi.periodic.bases import Basis, Trigonometric
from jaxsemi.periodic.data import PeriodicDesign
from jaxsemi.periodic.signals.signal import Signal
from jaxsemi.periodic.simulation.engines import Engine, PathEngine, SpectralEngine
from jaxsemi.periodic.simulation.transform import Route

MOST_CELLS = 2**31 - 64


class Observation(Component):
    """A way to observe y on [0, n]. It alone decides what data exist."""

    default_kind: ClassVar[str] = "continuous"
    periods: int = parameter(100, "[1, 1e9]", "n, the number of periods observed.")
    _: KW_ONLY
    basis: Given[Basis] = parameter(Trigonometric(), help="The basis of the coefficients θ̂_j.")
    transform: Route = parameter(
        "auto",
        help='"matmul" against the precomputed basis, or "fft": the same draws and results. '
        '"auto" is the faster.',
    )
    coefficients: int | None = parameter(
        None,
        "[1, 1e9]",
        "Keep only so many θ̂_j; σ̂ still uses all. White noise is then drawn at a cost free of n.",
    )

    @abstractmethod
    def full_design(self) -> PeriodicDesign:
        """The design if every coefficient is kept."""

    @abstractmethod
    def engine(self, signal: Signal, noise: Noise) -> Engine:
        """Build the tables for one cell."""

    def design(self) -> PeriodicDesign:
        """What estimators may know."""
        full = self.full_design()
        return replace(full, available=min(full.available, self.coefficients or full.available))

    def _engine_settings(self) -> tuple[PeriodicDesign, PeriodicDesign, Route]:
        return self.design(), self.full_design(), self.transform


class Continuous(Observation):
    """All of y is observed, and gives θ̂_j for j ≤ n (3.4).

    >>> import jaxsemi as js
    >>> model = js.PeriodicModel(observation=js.Continuous(periods=200))
    """

    kind: ClassVar[str] = "continuous"

    def full_design(self) -> PeriodicDesign:
        return PeriodicDesign(self.periods, self.periods, self.basis)

    def engine(self, signal: Signal, noise: Noise) -> Engine:
        exact = noise.as_ou_levy()
        if exact is None:
            raise InputError(
                "a noise that is given by its increments cannot be observed continuously; "
                'set observation.kind to "folded" or "path"'
            )
        return SpectralEngine.prepare(signal, exact, *self._engine_settings())


class Folded(Observation):
    """The increments of y over p cells a period, summed over the periods.

    >>> import jaxsemi as js
    >>> hourly = js.PeriodicModel(observation=js.Folded(periods=30, samples_per_period=24))
    """

    kind: ClassVar[str] = "folded"
    samples_per_period: int = parameter(128, "[1, 1e7]", "p, the number of cells in a period.")

    def full_design(self) -> PeriodicDesign:
        return PeriodicDesign.sampled(self.periods, self.basis, self.samples_per_period)

    def engine(self, signal: Signal, noise: Noise) -> Engine:
        exact = noise.as_ou_levy()
        if exact is not None:
            return SpectralEngine.prepare(signal, exact, *self._engine_settings())
        return replace(_path_engine(signal, noise, self), signal_increments=None)


class Path(Observation):
    """The increments of y over each of the n·p cells, in `data.increments`.

    >>> import jax, jaxsemi as js
    >>> js.PeriodicModel(observation=js.Path(10, 16)).simulate(jax.random.key(0)).increments.shape
    (10, 16)
    """

    kind: ClassVar[str] = "path"
    samples_per_period: int = same_as(Folded, "samples_per_period")

    def full_design(self) -> PeriodicDesign:
        return PeriodicDesign.sampled(self.periods, self.basis, self.samples_per_period, True)

    def engine(self, signal: Signal, noise: Noise) -> Engine:
        return _path_engine(signal, noise, self)


def _path_engine(signal: Signal, noise: Noise, observation: Folded | Path) -> PathEngine:
    periods, samples = observation.periods, observation.samples_per_period
    require_memory(
        BYTES_PER_CELL * periods * samples,
        f"a path of {periods:,} × {samples:,} increments",
        "lower observation.periods or observation.samples_per_period",
        min(host_limit(), BYTES_PER_CELL * MOST_CELLS),
    )
    return PathEngine.prepare(
        signal, noise.sampler(periods, samples), *observation._engine_settings()
    )
