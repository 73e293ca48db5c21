"""The risks of fixed weights: in closed form where there is one, and else by Monte Carlo."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol, cast

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import has_user_code
from jaxsemi.core.prepared import is_altered
from jaxsemi.core.protocols import Estimator, Statistic
from jaxsemi.core.tracing.arrays import on_host, pad_to
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.identity import compiled
from jaxsemi.noise.processes import Noise, OULevy
from jaxsemi.periodic.data import PeriodicData, PeriodicDesign, PeriodicEstimate
from jaxsemi.periodic.estimators.selection import Selection
from jaxsemi.periodic.estimators.shrinkage import Filter, Shrinkable
from jaxsemi.periodic.losses import Loss, SquaredError
from jaxsemi.periodic.signals.signal import Signal
from jaxsemi.periodic.simulation.expansion import expected_coefficients
from jaxsemi.periodic.simulation.variances import unit_variances

REPLICATIONS = 2000
"""The most that a study simulates for a best fixed risk."""
BATCH_BYTES = 2**21


class SignalInNoise(Protocol):
    """What the theory reads of a `PeriodicModel`."""

    signal: Signal
    noise: Noise
    observation: Any
    loss_derivative: int
    loss_function: Any

    def design(self) -> PeriodicDesign: ...
    def resolved_signal(self) -> Signal: ...
    def prepare(self) -> Any: ...
    def prepare_loss(self, signal: Signal) -> Loss: ...


def coefficient_variances(model: SignalInNoise) -> np.ndarray:
    """Var θ̂_j for j ≤ J. It depends on the noise only through a and ϱ₁² + ϱ₂².

    Args:
        model: a `PeriodicModel` whose noise has closed forms, as `OULevy`, `Levy` and `White` do.

    Returns:
        A variance for each coefficient that is observed.

    >>> import jaxsemi as js
    >>> js.coefficient_variances(js.PeriodicModel(noise=js.White(1.0)))[:3].round(9).tolist()
    [0.01, 0.01, 0.01]
    """
    return _variances(model, model.design().available)


def exact_risk(model: SignalInNoise, estimator: Estimator) -> float:
    """Σ(γ_j Eθ̂_j − θ_j)² + Σγ_j² Var θ̂_j, for one weight vector with no shrinkage.

    Args:
        model: a `PeriodicModel` whose noise has closed forms, as `OULevy`, `Levy` and `White` do.
        estimator: a `Projection`, a `Pinsker` or a `Weighted`.

    Returns:
        The expected squared error over one period.

    >>> import jaxsemi as js
    >>> round(js.exact_risk(js.PeriodicModel(), js.Projection(20)), 3)
    0.095
    """
    weights = single_filter(model, estimator)
    if weights is None or weights.head is not None:
        raise InputError("only fixed weights with no shrinkage have a risk in closed form")
    return float(FixedRisks(model).linear(weights.damping))


def best_fixed_risk(
    models: SignalInNoise | Sequence[SignalInNoise],
    selection: Selection,
    replications: int = REPLICATIONS,
) -> Statistic:
    """min_γ risk(γ) over the selection's grid (4.10); for several noises, min_γ max_Q (4.2).

    It is exact, with standard error 0, unless shrinkage is active, or the noise or the loss has no
    closed form. Then it is the least of the risks over so many `replications`.

    Args:
        models: a `PeriodicModel`, or several that differ in their noise.
        selection: the `Selection` whose weights are tried.
        replications: how many to use, where the risk has to be simulated.

    Returns:
        The risk, with its standard error.

    >>> import jaxsemi as js
    >>> round(js.best_fixed_risk(js.PeriodicModel(), js.Selection()).value, 4)
    0.0252
    """
    family = list(models) if isinstance(models, Sequence) else [models]
    for model in family:
        require_unaltered(model, selection)
    if len({model.design() for model in family}) != 1:
        raise InputError("the models must share one observation")
    fixed = [FixedRisks(model) for model in family]
    filters = fixed[0].grid(selection)
    if len(fixed) == 1:
        return fixed[0].best(filters, replications)
    risks, errors = np.stack([member.each(filters, replications) for member in fixed], 1)
    best = risks.max(0).argmin()
    worst = risks[:, best].argmax()
    return Statistic(float(risks[worst, best]), float(errors[worst, best]))


def require_unaltered(model: SignalInNoise, *estimators: Estimator) -> None:
    if is_altered(model, model.observation, *estimators):
        raise InputError("the theory does not hold for a subclass that overrides what is computed")


def exact_noise(model: SignalInNoise) -> OULevy:
    require_unaltered(model)
    noise = on_host(model.noise).as_ou_levy()
    if noise is None or not noise.is_levy_driven():
        raise InputError("closed forms need an ou-levy, levy or white noise, with no renewal jumps")
    return noise


def require_squared_error(model: SignalInNoise) -> None:
    if model.loss_function is not None:
        raise InputError("this holds for the squared error, which loss_function replaces")


def single_filter(model: SignalInNoise, estimator: Estimator) -> Filter | None:
    """The estimator's weights and shrinkage, if they do not depend on the data."""
    is_known = isinstance(estimator, Shrinkable) and not is_altered(estimator)
    prepared = estimator.prepare(model.design()) if is_known else None
    return prepared if isinstance(prepared, Filter) else None


class FixedRisks:
    """The risks of fixed weight vectors in one model. It keeps what they share."""

    def __init__(self, model: SignalInNoise) -> None:
        self.model, self.design = on_host(model), model.design()
        noise = self.model.noise.as_ou_levy()
        self._is_exact = bool(noise and noise.is_levy_driven() and model.loss_function is None)
        self._draws: dict[tuple[int, int], np.ndarray] = {}

    def grid(self, selection: Selection) -> Filter:
        settings = on_host(selection).resolved(self.design)
        return settings.filter(selection.candidates(self.design), self.design)

    def best(self, filters: Filter, replications: int) -> Statistic:
        """The least of the risks. Nothing is simulated if no shrunk candidate could attain it."""
        if filters.constant is not None and self._is_exact:
            plain, shrunk = self.linear(filters.damping), filters.constant > 0
            # Shrinkage moves an estimate by c, and so its root risk by at most c·max g_j.
            reach = filters.constant * self._squared_error.stretched(filters.head).max(-1)
            least = np.min(plain[~shrunk], initial=np.inf)
            if np.all((plain**0.5 - reach)[shrunk] > least**0.5):
                return Statistic(float(least))
        risks, errors = self.each(filters, replications)
        return Statistic(float(risks.min()), float(errors[risks.argmin()]))

    def each(self, filters: Filter, replications: int) -> tuple[np.ndarray, np.ndarray]:
        """The risk of each filter, and its standard error."""
        known = self.linear(filters.damping) if self._is_exact else np.zeros(())
        if self._is_exact and filters.head is None:
            return known, np.zeros_like(known)
        errors = self._errors(filters.damping.shape[-1], max(replications, 2))
        if self.model.loss_function is not None:
            with precision(True):
                arguments = self._loss, filters, errors
                rest = np.asarray(compiled(_losses, *arguments)(*arguments))
        else:
            rest = np.zeros(()) if self._is_exact else self._linear_losses(filters.damping, errors)
            if filters.head is not None:
                rest = rest + self._shrinkage_changes(filters, errors)
        return known + np.mean(rest, 0), np.std(rest, 0, ddof=1) / len(errors) ** 0.5

    def linear(self, damping: np.ndarray) -> np.ndarray:
        """The closed form, for vectors 1 − γ along the last axis."""
        width, loss = damping.shape[-1], self._squared_error
        count = min(width, self.design.available)
        means, variances = (
            pad_to(x[:count], width) for x in (self._means, _variances(self.model, count))
        )
        gain, bias = loss.of_weights(damping, means)
        return (bias**2).sum(-1) + gain**2 @ variances + loss.tail[width]

    def _linear_losses(self, damping: np.ndarray, errors: np.ndarray) -> np.ndarray:
        width, loss = damping.shape[-1], self._squared_error
        bias, gamma = loss.terms(-damping * loss.truth[:width]), loss.stretched(1 - damping)
        squared_bias = (bias**2).sum(-1) + loss.tail[width]
        return errors**2 @ (gamma**2).T + 2 * errors @ (gamma * bias).T + squared_bias

    def _shrinkage_changes(self, filters: Filter, errors: np.ndarray) -> np.ndarray:
        """Shrinking takes s·θ̂ from the head, with s = c/|θ̂|_d; this is what the loss gains."""
        head, loss = np.asarray(filters.head), self._squared_error
        observed = loss.truth[: head.shape[-1]] + errors
        norms, moves = np.sqrt(observed**2 @ head.T), loss.stretched(observed)
        share = filters.constant / np.where(norms > 0, norms, np.inf)
        return share**2 * (moves**2 @ head.T) - 2 * share * ((moves * loss.terms(errors)) @ head.T)

    @cached_property
    def _loss(self) -> Loss:
        return self.model.prepare_loss(self.model.resolved_signal())

    @property
    def _squared_error(self) -> SquaredError:
        require_squared_error(self.model)
        return cast(SquaredError, self._loss)

    @cached_property
    def _means(self) -> np.ndarray:
        if self.design.samples_per_period is None:
            return self._loss.truth
        return expected_coefficients(self.model.resolved_signal(), self.design)

    def _errors(self, width: int, replications: int) -> np.ndarray:
        """θ̂_j − θ_j, on replications of their own."""
        if (width, replications) not in self._draws:
            simulation = self.model.prepare()
            batch = 2 ** int(np.clip(np.log2(BATCH_BYTES / simulation.footprint), 0, 6))
            batches = -(-replications // batch)
            arguments = simulation, width, batches, batch
            errors = compiled(_draw_errors, *arguments, fresh=has_user_code(self.model))(*arguments)
            self._draws[width, replications] = np.asarray(errors, np.float64)
        return self._draws[width, replications]


def _variances(model: SignalInNoise, count: int) -> np.ndarray:
    noise, design = exact_noise(model), model.design()
    return noise.variance() / design.periods * unit_variances(noise.reversion, design, count)


def _losses(loss: Loss, filters: Filter, errors: Any) -> Float[Array, "replications filters"]:
    def of_each(error: Array) -> Array:
        data = PeriodicData.of(loss.truth[: len(error)], error, None)
        return jax.vmap(lambda weights: loss(weights(data)))(filters)

    return jax.lax.map(of_each, errors)


def _draw_errors(
    simulation: Any, width: int, batches: int, batch: int
) -> Float[Array, "replications width"]:
    def error(key: Array) -> Array:
        return simulation.loss.error(PeriodicEstimate(*simulation.simulate(key).first(width)))

    # No study has this key, since a replication's index is below 2³¹.
    keys = jax.random.split(
        jax.random.fold_in(jax.random.key(0), np.uint32(2**31)), (batches, batch)
    )
    return jax.lax.map(jax.vmap(error), keys).reshape(-1, width)
