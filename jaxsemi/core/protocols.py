"""What the study layer knows of models and estimators.

A replication is a pure function, `key → data → estimates → measures`.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import Component, parameter
from jaxsemi.core.parameters.functions import FromFunction
from jaxsemi.core.parameters.trees import is_tree
from jaxsemi.core.user.code import call_for_user
from jaxsemi.core.user.supplied import asked_for, supplied

Sample = Mapping[str, np.ndarray]
"""Each measure's values over the replications of one cell and estimator."""


class Statistic(NamedTuple):
    """A figure with its Monte Carlo standard error, which is 0 for an exact one.

    >>> import numpy as np, jaxsemi as js
    >>> js.Statistic.mean_of(np.array([1.0, 3.0]))
    Statistic(value=2.0, mcse=1.0)
    """

    value: float
    """The figure."""
    mcse: float = 0.0
    """Its Monte Carlo standard error, or 0 if it is exact."""

    @classmethod
    def mean_of(cls, values: np.ndarray) -> "Statistic":
        values, count = np.asarray(values), len(values)
        mean = np.mean(values, dtype=np.float64) if count else np.nan
        if count < 2 or not np.isfinite(mean):
            return cls(float(mean), np.nan)
        # This needs no copy, and none of BLAS's threads. It serves unless digits would cancel.
        squares = np.einsum("i,i", values, values) - count * mean**2 if values.dtype == float else 0
        if not np.inf > squares > 1e-4 * count * mean**2:
            centred = np.subtract(values, mean, dtype=np.float64)
            squares = np.einsum("i,i", centred, centred)
        return cls(float(mean), float(np.sqrt(squares / (count - 1) / count)))

    @classmethod
    def count_of(cls, count: int, total: int) -> "Statistic":
        """A count of replications, with its binomial standard error."""
        return cls(count, float(np.sqrt(count * (1 - count / total))))

    @classmethod
    def ratio_of_means(cls, numerator: np.ndarray, denominator: np.ndarray) -> "Statistic":
        """For paired values, with the delta method's standard error."""
        below = float(np.mean(denominator, dtype=np.float64)) if len(denominator) else 0.0
        if below == 0:
            return cls(np.nan, np.nan)
        ratio = np.mean(numerator, dtype=np.float64) / below
        return cls(float(ratio), cls.mean_of(numerator - ratio * denominator).mcse / abs(below))


class Simulation(Protocol):
    """A model that is ready to run: a pytree whose arrays are passed to the device.

    It may also have `log_prob(key)`, the log-probability of the discrete draws that `simulate`
    makes from that key, and `footprint`, the bytes that one replication works in.
    """

    def simulate(self, key: PRNGKeyArray) -> Any: ...

    def measure(self, estimate: Any) -> dict[str, Array]: ...


class Model(Component):
    """A way to draw data, and to score an estimate against the truth.

    >>> import jaxsemi as js
    >>> class Centre(js.Model):
    ...     loss = "absolute_error"
    ...     def simulate(self, key): return js.normal(key, (25,))
    ...     def measure(self, estimate): return {"absolute_error": abs(estimate)}
    """

    loss: ClassVar[str] = "loss"
    """The measure whose mean is the risk."""

    unaveraged: ClassVar[tuple[str, ...]] = ()
    """Measures that are stored for `summarise`, and whose plain mean is of no interest."""

    optional: ClassVar[tuple[str, ...]] = ()
    """Measures that may be NaN in a replication which still counts for the others."""

    @abstractmethod
    def simulate(self, key: PRNGKeyArray) -> Any:
        """One data set."""

    @abstractmethod
    def measure(self, estimate: Any) -> dict[str, Array]:
        """Scalars by name; a vector `x` is stored as `x[0]`, `x[1]` and so on.

        The replication counts as failed if one is not finite, if one named `failed` is true, or if
        the estimate has a NaN.
        """

    def prepare(self) -> Simulation:
        """Build, once a cell, the tables that every replication uses."""
        return self

    def design(self) -> Any:
        """What estimators may know in advance, such as the sample size: never a true value."""
        return None

    def control_variates(self, data: Any) -> Any:
        """Quantities of mean exactly 0 that move with the loss: a number, an array, or several.

        Risks are regressed on them, and so need fewer replications.
        """
        return None

    def prepare_controls(
        self, simulation: Any, estimator: "Estimator | None", tables: Any
    ) -> Callable[[Any], Any] | None:
        """A bundled model's `control_variates` for one estimator, from what both have prepared."""
        return None

    def check_estimator(self, estimator: "Estimator") -> None:
        """Before a study runs, raise an `InputError` if the estimator could only fail."""

    def check_sample(self, sample: Sample) -> None:
        """As replications come in, raise an `InputError` if they show a mistake in an estimator."""

    def prepare_summary(self, estimator: "Estimator") -> None:
        """Work out and keep what `summarise` needs no replications for. A run that is stored or
        timed calls this on another thread while it compiles, if all its code is bundled."""

    def summarise(self, estimator: "Estimator", sample: Sample) -> dict[str, Statistic]:
        """Figures that are not the mean of a measure, from the replications that did not fail."""
        return {}

    def compare(self, sample: Sample, baseline: Sample) -> dict[str, Statistic]:
        """Further figures against the baseline, from the replications that both completed."""
        return {}

    def series(self, key: PRNGKeyArray) -> tuple[Any, Any]:
        """One data set as times and values, for `jaxsemi simulate`."""
        raise InputError(f"{type(self).__name__} has no method series(key) for times and values")

    def caveats(self, replications: int) -> list[str]:
        """Reasons to distrust the standard errors, to be shown beside them."""
        return []


class Estimator(Component):
    """A map from data to an estimate. Define `__call__`, or `prepare` if it needs tables.

    If `__call__` has an argument `key` or `level`, a study gives it a random key of its own, or
    the study's level.

    >>> import numpy as np, jaxsemi as js
    >>> class Shrunk(js.Estimator):
    ...     factor: float = js.parameter(0.5, "[0, 1]", "What the mean is multiplied by.")
    ...     def __call__(self, data): return self.factor * data.mean()
    >>> float(Shrunk()(np.array([1.0, 3.0])))
    1.0
    """

    ignores_padding: ClassVar[bool] = False
    """Whether its estimate is the same however far its arrays are padded, to share code."""
    design_type: ClassVar[type] = object
    """The designs that it can work with."""

    def __call__(self, data: Any) -> Any:
        """The estimate. By default the data must carry their `design`."""
        if type(self).prepare is Estimator.prepare:
            raise NotImplementedError(f"{type(self).__name__} must define __call__ or prepare")
        return self.prepare(data.design)(data)

    def prepare(self, design: Any) -> Callable[[Any], Any]:
        """Build tables once a cell, and return a callable pytree that holds them.

        It may have a `footprint`, as a simulation may. A design that pads its data to share
        compiled code has a method `unpadded`, which shields other estimators from that.
        """
        return design.unpadded(self) if hasattr(design, "unpadded") else self

    def resolved(self, design: Any) -> Self:
        """The estimator with a number for each default that depends on the design."""
        return self

    @classmethod
    def adapt(cls, function: Callable[..., Any]) -> Any:
        if is_tree(function):
            return ModuleEstimator(function)
        if EstimatorOfFunction.finds_parameters(function):
            return super().adapt(function)
        return FunctionEstimator(function)


class EstimatorOfFunction(Estimator, FromFunction):
    """`function(data, **parameters)` returns the estimate."""

    is_supplied: ClassVar[bool] = True

    def __call__(self, data: Any) -> Any:
        return self.apply(data, **supplied(asked_for(type(self).function)))


class FunctionEstimator(Estimator):
    """Any JAX function of the data."""

    kind: ClassVar[str] = "function"
    function: Callable[..., Any] = parameter(help="The function, or its `module:name`.")

    def __call__(self, data: Any) -> Any:
        return call_for_user(self.function, data, **supplied(asked_for(self.function)))


class ModuleEstimator(Estimator):
    """An `eqx.Module` that is called on the data."""

    module: Any

    def __call__(self, data: Any) -> Any:
        return call_for_user(self.module, data)
