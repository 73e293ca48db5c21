"""The autoregression as a model for the study layer."""

from typing import Any, ClassVar

from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.autoregression.controls import MOST_PARAMETERS, ScoreProducts
from jaxsemi.autoregression.estimators.components import AutoregressionEstimator, LeastSquares
from jaxsemi.autoregression.estimators.identifiability import require_identifiable
from jaxsemi.autoregression.estimators.least_squares import Fit
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.rows import AutoregressionDesign, Rows
from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import Estimate, entries
from jaxsemi.core.limits import require_memory
from jaxsemi.core.parameters.component import Component, has_user_code, parameter
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.performance import EstimandModel
from jaxsemi.core.prepared import is_altered
from jaxsemi.core.protocols import Estimator, Sample, Statistic
from jaxsemi.core.scores import by_name, scores


class Stretch(Component):
    """One unbroken stretch of the series.

    >>> import jaxsemi as js
    >>> process = js.Autoregression("a*x1", {"a": 0.5})
    >>> model = js.AutoregressionModel(process, js.Stretch(length=500))
    """

    length: int = parameter(1000, "[10, 1e12]", "n, the number of rows; the series has p more.")


class AutoregressionModel(EstimandModel):
    """Estimating θ in Xᵢ = r_θ(x) + εᵢ. The loss is n times the squared error.

    An estimator receives `Rows`, and returns a `Fit` or just the vector θ̂.

    >>> import jaxsemi as js
    >>> process = js.Autoregression("a*x1", {"a": 0.5})
    >>> model = js.AutoregressionModel(process, js.Stretch(length=200))
    >>> round(float(model.measure(0.6)["scaled_mse"]), 3)
    2.0
    """

    kind: ClassVar[str] = "autoregression"
    loss: ClassVar[str] = "scaled_mse"
    process: Autoregression = parameter(help="The autoregression.")
    observation: Given[Stretch] = parameter({}, help="How much of it is seen.")

    def __check_init__(self) -> None:
        fewest = 3 * len(self.process.form.mean.names)
        if self.observation.length < fewest:
            raise InputError(f"observation.length must be at least {fewest}, 3 for each parameter")
        require_memory(self.footprint, "one replication", "lower observation.length")

    @property
    def footprint(self) -> int:
        return 12 * (self.process.discarded + self.observation.length)

    def design(self) -> AutoregressionDesign:
        return AutoregressionDesign(self.process.form.mean, self.observation.length)

    def prepare(self) -> "AutoregressionModel":
        return self._with(process=self.process.guarded())

    def prepare_controls(
        self, simulation: Any, estimator: Estimator | None, tables: Any
    ) -> ScoreProducts | None:
        # A user's law is centred only as well as its mean is measured.
        is_known = not (is_altered(self, self.process) or has_user_code(self.process.innovations))
        if not is_known or len(self.process.form.mean.names) > MOST_PARAMETERS:
            return None
        is_weighted = isinstance(estimator, AutoregressionEstimator)
        is_weighted &= not isinstance(estimator, LeastSquares)
        return ScoreProducts(simulation.process, is_weighted)

    def check_estimator(self, estimator: Estimator) -> None:
        if not isinstance(estimator, AutoregressionEstimator) or estimator.own_mean:
            return
        if not is_altered(self, self.process, estimator):
            constraint = estimator.constraint(self.process.form.mean.order)
            require_identifiable(self.process, estimator.start or {}, constraint)

    def simulate(self, key: PRNGKeyArray) -> Rows:
        return Rows(self.process.simulate(key, self.observation.length), self.design())

    def series(self, key: PRNGKeyArray) -> tuple[range, Array]:
        values = self.simulate(key).series
        return range(len(values)), values

    def estimand(self) -> dict[str, Array]:
        return dict(zip(self.process.form.mean.names, self.process.theta, strict=True))

    def measure(self, estimate: Fit | Estimate | Float[Array, " d"]) -> dict[str, Array]:
        if isinstance(estimate, Fit):
            converged = ~estimate.failed
            estimate = Estimate(estimate.parameters, estimate.standard_errors, converged=converged)
        parts, names = entries(estimate, self.estimand())
        each, totals = scores(parts, self.null_value()), {}
        if "bias" in each:
            each = {"scaled_mse": self.observation.length * each["bias"] ** 2} | each
            totals["scaled_mse"] = each["scaled_mse"].sum()
        if "coverage" in each:
            totals["coverage"] = each["coverage"].mean()
        return totals | by_name(each, names)

    def prepare_summary(self, estimator: Estimator) -> None:
        self._bounds(estimator)

    def summarise(self, estimator: Estimator, sample: Sample) -> dict[str, Statistic]:
        return self._bounds(estimator) | super().summarise(estimator, sample)

    def caveats(self, replications: int) -> list[str]:
        return self.process.innovations.caveats(self.observation.length * replications)

    def _bounds(self, estimator: Estimator) -> dict[str, Statistic]:
        """`bound`: the asymptotic variance that this estimator's `scaled_mse` should approach."""
        if not isinstance(estimator, AutoregressionEstimator) or is_altered(self, estimator):
            return {}
        variance = estimator.variance_if_any(self.process)
        if variance is None:
            return {}
        each = {f"bound[{name}]": value for name, value in variance.by_parameter.items()}
        return {"bound": variance.trace} | each
