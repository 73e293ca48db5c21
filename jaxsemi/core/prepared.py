"""Building a model's or an estimator's tables, without bypassing a method that a user overrode."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.parameters.component import Component
from jaxsemi.core.parameters.overrides import overridden
from jaxsemi.core.protocols import Estimator, Model, Simulation
from jaxsemi.core.tracing.arrays import ArrayLike, without_derivative
from jaxsemi.core.user.code import is_user_defined
from jaxsemi.core.user.supplied import asked_for, supplied

REPORTING: tuple[str, ...] = ("summarise", "compare", "caveats", "series", "curve")
REPORTING += ("check_estimator", "control_variates")
"""A model's methods that change no replication."""
_NO_SCORE = (
    "the model overrides simulate, so the score of its discrete draws is not known; define "
    "log_prob(key), as self.prepare().log_prob of the key that super().simulate is given"
)


def prepare_model(model: Model) -> Simulation:
    """`model.prepare()`, with the model's `simulate` and `measure` if that would bypass them."""
    model = model.refreshed()
    tables = model.prepare()
    return _Overriding(model, tables) if _bypasses(model, tables, "simulate", "measure") else tables


def prepare_estimator(estimator: Estimator, design: Any) -> Callable[[Any], Any]:
    """`estimator.prepare(design)`, with the estimator's `__call__` if that would bypass it."""
    estimator = estimator.refreshed()
    tables = estimator.prepare(design)
    is_plain = type(estimator).prepare is Estimator.prepare
    if is_plain and asked_for(estimator.__call__):
        tables = _Overriding(estimator, None)
    elif not is_plain and _bypasses(estimator, tables, "__call__"):
        tables = _Overriding(estimator, tables, design)
    else:
        return tables
    return design.unpadded(tables) if hasattr(design, "unpadded") else tables


def is_altered(*parts: Any) -> bool:
    """Whether a user's subclass changes what a built-in part computes, and so voids its theory."""
    return any(overridden(type(part)).difference(REPORTING) for part in parts)


def _bypasses(part: Component, tables: Any, *methods: str) -> bool:
    """Whether a method is newer than the tables: they are built in, or of a parent class."""
    if isinstance(tables, type(part)):
        return False
    if not is_user_defined(tables):
        return not overridden(type(part)).isdisjoint(methods)
    newest = next(
        vars(base) for base in type(part).__mro__ if {"prepare", *methods} & {*vars(base)}
    )
    return "prepare" not in newest


class _Overriding(eqx.Module):
    """Calls the part's methods. When they call `super()`, its `prepare` hands over these tables."""

    part: Any
    tables: Any
    design: Any = eqx.field(static=True, default=None)

    @property
    def footprint(self) -> int:
        return getattr(self.part, "footprint", getattr(self.tables, "footprint", 0))

    def simulate(self, key: PRNGKeyArray) -> Any:
        return self._served().simulate(key)

    def measure(self, estimate: Any) -> dict[str, Array]:
        return self._served().measure(estimate)

    def log_prob(self, key: PRNGKeyArray) -> ArrayLike:
        if hasattr(self.part, "log_prob"):
            return self._served().log_prob(key)
        log_prob = self.tables.log_prob(key) if hasattr(self.tables, "log_prob") else 0.0
        if "simulate" not in overridden(type(self.part)):
            return log_prob
        return without_derivative(log_prob, _NO_SCORE)

    def __call__(self, data: Any) -> Any:
        def prepare(design: Any) -> Any:
            return self.tables if design == self.design else self.part.prepare(design)

        return self.part._with(prepare=prepare)(data, **supplied(asked_for(self.part.__call__)))

    def _served(self) -> Any:
        return self.part._with(prepare=lambda: self.tables)
