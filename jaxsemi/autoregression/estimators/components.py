"""The estimators as components of a study."""

from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from jaxsemi.autoregression.bounds.variances import (
    AsymptoticVariance,
    NoBound,
    efficient_variance,
    least_squares_variance,
)
from jaxsemi.autoregression.constraints.constraint import Constraint
from jaxsemi.autoregression.estimators.averaged import averaged
from jaxsemi.autoregression.estimators.constraint_tests import constraint_tests
from jaxsemi.autoregression.estimators.least_squares import Fit, Regression
from jaxsemi.autoregression.estimators.one_step import footprint, one_step, weighted_by
from jaxsemi.autoregression.linear_mean import LinearMean
from jaxsemi.autoregression.mean import LARGEST_ORDER, AnyMean, Mean, identified
from jaxsemi.autoregression.process import Autoregression
from jaxsemi.autoregression.rows import AutoregressionDesign, Rows
from jaxsemi.autoregression.smoothers.variant import Variant
from jaxsemi.core.errors import InputError, located, unknown
from jaxsemi.core.estimate import Estimate, Test
from jaxsemi.core.limits import require_memory
from jaxsemi.core.parameters.component import parameter, same_as
from jaxsemi.core.parameters.given import Given
from jaxsemi.core.protocols import Estimator
from jaxsemi.core.tracing.arrays import is_traced
from jaxsemi.core.tracing.internals import precision

_constraint = lru_cache(maxsize=256)(Constraint)
_mean = lru_cache(maxsize=256)(Mean.parse)


class AutoregressionEstimator(Estimator):
    """An estimator of θ, with standard errors. It takes the data of any model that gives a series.

    With `order` or `mean` it fits what `fit_ar` would, and returns an `Estimate` with θ by name.
    With neither it fits the mean of the autoregression model, and has an asymptotic variance.
    """

    start: dict[str, float] | None = parameter(
        None, help="Where the search begins for a mean that is not linear in θ; by default at 0."
    )
    order: int | None = parameter(
        None, (1, LARGEST_ORDER), "p, to fit intercept + ar1·x1 + … + arp·xp to any model's series."
    )
    mean: str | None = parameter(None, help="A formula in the lags, to fit in the place of that.")

    @abstractmethod
    def fit(self, regression: Regression) -> Any: ...

    @property
    def own_mean(self) -> AnyMean | None:
        """The mean that it fits, unless that is the model's."""
        if self.mean is None:
            return None if self.order is None else LinearMean(self.order)
        with located("mean"):
            return _mean(self.mean, self.order or 1)

    def asymptotic_variance(self, process: Autoregression) -> AsymptoticVariance:
        """By default the least that is possible under its `constraint`."""
        return efficient_variance(process, self.constraint(process.form.mean.order))

    def variance_if_any(self, process: Autoregression) -> AsymptoticVariance | None:
        try:
            return None if self.own_mean else self.asymptotic_variance(process)
        except NoBound:
            return None

    def constraint(self, order: int) -> Constraint:
        """What it takes to be known of the innovations: by default nothing."""
        return _constraint(order)

    def workspace(self, design: AutoregressionDesign) -> int:
        """The reals that it works in, beyond those of least squares."""
        return 0

    def __call__(self, data: Any) -> Any:
        estimate = self.prepare(getattr(data, "design", None))
        if is_traced(self, data):
            return estimate(data)
        with precision(jax.enable_x64.value):
            return _compiled(estimate, data if isinstance(data, Rows) else np.asarray(data, float))

    def prepare(self, design: Any) -> Callable[[Any], Any]:
        is_known = isinstance(design, AutoregressionDesign)
        if not (is_known or self.own_mean):
            raise InputError(
                "this model does not say what mean to fit; give the estimator an order, "
                'as in order = 2, or a formula, as in mean = "a*x1"'
            )
        mean = self.own_mean or design.mean
        for name in set(self.start or ()).difference(mean.names):
            raise InputError(f"start: {unknown('parameter', name, mean.names)}")
        self.constraint(mean.order)
        footprint = self._footprint(AutoregressionDesign(mean, design.length)) if is_known else 0
        return _Prepared(self, footprint)

    def _footprint(self, design: AutoregressionDesign) -> int:
        footprint = 4 * (design.length * 3 * (len(design.mean.names) + 1) + self.workspace(design))
        require_memory(footprint, "one replication", "use a shorter series")
        return footprint

    def _rows(self, data: Any) -> Rows:
        if (mean := self.own_mean) is None:
            return data
        rows = Rows.of(data.series if isinstance(data, Rows) else data, mean)
        self._footprint(rows.design)
        return rows


class _Prepared(eqx.Module):
    estimator: AutoregressionEstimator
    footprint: int = eqx.field(static=True)

    def __call__(self, data: Any) -> Any:
        rows, given = self.estimator._rows(data), self.estimator.start or {}
        mean = rows.design.mean
        start = jnp.array([given.get(name, 0.0) for name in mean.names], float)
        fit = self.estimator.fit(Regression(mean, rows.lags, rows.response, start))
        if rows is data or not isinstance(fit, Fit):
            return fit
        values, errors = (
            OrderedDict(zip(mean.names, part, strict=True))  # JAX would sort a plain dict.
            for part in (fit.parameters, fit.standard_errors)
        )
        return Estimate(values, errors, converged=~fit.failed)


@jax.jit
def _compiled(estimate: _Prepared, data: Any) -> Any:
    return estimate(data)


class LeastSquares(AutoregressionEstimator):
    """Conditional least squares, with standard errors that allow for a changing variance.

    >>> import numpy as np, jaxsemi as js
    >>> series = np.array([1.0, 0.4, 0.3, 0.0, 0.2, 0.1, 0.3, 0.2, -0.1, 0.0, 0.1])
    >>> round(float(js.LeastSquares(order=1)(series).value["ar1"]), 2)
    0.29
    """

    kind: ClassVar[str] = "least-squares"

    def fit(self, regression: Regression) -> Fit:
        return regression.plain

    def asymptotic_variance(self, process: Autoregression) -> AsymptoticVariance:
        return least_squares_variance(process)


class WeightedLeastSquares(AutoregressionEstimator):
    """Least squares weighted by 1/σ̂²(x): efficient when only the conditional mean is known.

    >>> import jaxsemi as js
    >>> estimators = {"wls": js.WeightedLeastSquares(variant="kernel")}
    """

    kind: ClassVar[str] = "weighted-least-squares"
    variant: Given[Variant] = parameter("sieve", help="How the unknown functions are estimated.")

    def fit(self, regression: Regression) -> Fit:
        return weighted_by(self.variant, regression)

    def workspace(self, design: AutoregressionDesign) -> int:
        return self.variant.variance_footprint(design.length, design.mean.order)


class _Constrained(AutoregressionEstimator):
    """What takes a constraint."""

    depends_on: Given[tuple[str, ...] | Callable[..., Any] | None] = parameter(
        None,
        help="Constraint (1): the innovation's law depends on the lags only through these "
        "formulas, or this JAX function of the lags. An empty list means independence.",
    )
    symmetries: Given[tuple[tuple[str, ...], ...]] = parameter(
        (),
        help="Constraint (2): generators of a finite group that leaves the transition law "
        "unchanged, each as the image of (x1, …, xp, e).",
    )
    variant: Given[Variant] = same_as(WeightedLeastSquares, "variant")

    def constraint(self, order: int) -> Constraint:
        depends_on = self.depends_on
        if callable(depends_on):
            depends_on = identified(depends_on, "depends_on(x)", np.zeros(order), scalar=False)
        return _constraint(order, depends_on, self.symmetries)

    def workspace(self, design: AutoregressionDesign) -> int:
        return footprint(design, self.constraint(design.mean.order), self.variant)


class OneStep(_Constrained):
    """The efficient estimator under partial independence, group invariance, or both.

    >>> import jaxsemi as js
    >>> js.OneStep(depends_on=[], symmetries=[["x1", "-e"]]).constraint(order=1).has_flip
    True
    """

    kind: ClassVar[str] = "one-step"

    def fit(self, regression: Regression) -> Fit:
        return one_step(regression, self.constraint(regression.mean.order), self.variant)


class Averaged(_Constrained):
    """Between weighted least squares and the one-step estimate, for a constraint that is in doubt.

    It is θ_W + Δ·a/(a + ΔᵀV_W⁻¹Δ), where Δ = θ_E − θ_W is the one-step estimate's lead and a is the
    sum of the positive eigenvalues of I − V_W⁻¹V_E. It has the standard errors of weighted least
    squares, and no `bound`, since its limit is not normal.

    >>> import jaxsemi as js
    >>> averaged = js.Averaged(order=1, symmetries=[["x1", "-e"]])
    """

    kind: ClassVar[str] = "averaged"

    def fit(self, regression: Regression) -> Fit:
        efficient = one_step(regression, self.constraint(regression.mean.order), self.variant)
        return averaged(regression, weighted_by(self.variant, regression), efficient)

    def asymptotic_variance(self, process: Autoregression) -> AsymptoticVariance:
        raise NoBound("the averaged estimator has no normal limit")


class ConstraintTest(_Constrained):
    """The χ² test of a constraint that `fit_ar` prints. A study reports its `rejection_rate`.

    It returns a `Test`. A constraint of two parts has a test for each, by name, as in
    `rejection_rate[independence]` and `rejection_rate[symmetry]`.

    >>> import jaxsemi as js
    >>> test = js.ConstraintTest(order=1, depends_on=[])
    """

    kind: ClassVar[str] = "constraint-test"

    def fit(self, regression: Regression) -> Test:
        weighted = weighted_by(self.variant, regression)
        verdicts = constraint_tests(regression, weighted, self.constraint(regression.mean.order))
        if not verdicts:
            raise InputError("there is nothing to test; give depends_on or symmetries")
        p = OrderedDict(
            (k, jnp.where(weighted.failed, jnp.nan, v.p_value)) for k, v in verdicts.items()
        )
        statistics = OrderedDict((name, verdict.statistic) for name, verdict in verdicts.items())
        return Test(p, statistics) if len(p) > 1 else Test(*p.values(), *statistics.values())

    def asymptotic_variance(self, process: Autoregression) -> AsymptoticVariance:
        raise NoBound("a test has no asymptotic variance")


class AsymptoticVariances(NamedTuple):
    """The three variances, each at most the one before.

    >>> import jaxsemi as js
    >>> process = js.Autoregression("theta*x1", {"theta": 0.5}, innovations=js.Laplace())
    >>> variances = js.asymptotic_variances(process, depends_on=[])
    >>> round(variances.bound.trace.value / variances.least_squares.trace.value, 1)
    0.5
    """

    least_squares: AsymptoticVariance | None
    """None if it is infinite, as it can be when the scale grows with the lags."""
    weighted_least_squares: AsymptoticVariance
    """The least that is possible without a constraint."""
    bound: AsymptoticVariance | None
    """None if the process violates the constraint, or the Fisher information is infinite."""


def asymptotic_variances(process: Autoregression, **constraint: Any) -> AsymptoticVariances:
    """The limits of n·Cov(θ̂). Give `depends_on` and `symmetries` as for `OneStep`.

    Args:
        process: an `Autoregression`.
        constraint: what is known of its innovations.

    Returns:
        The variances of least squares and of weighted least squares, and the bound.

    >>> import jaxsemi as js
    >>> process = js.Autoregression(mean="a*x1", parameters={"a": 0.5}, innovations="laplace")
    >>> [round(v.trace.value, 1) for v in js.asymptotic_variances(process, depends_on=[])][2]
    0.4
    """
    return AsymptoticVariances(
        LeastSquares().variance_if_any(process),
        WeightedLeastSquares().asymptotic_variance(process),
        OneStep(**constraint).variance_if_any(process),
    )
