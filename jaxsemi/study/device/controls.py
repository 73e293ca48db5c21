"""A model's control variates, as part of each replication."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array

from jaxsemi.core.controls import CONTROLS
from jaxsemi.core.function_model import ModelOfFunction
from jaxsemi.core.parameters.overrides import overridden
from jaxsemi.core.protocols import Estimator, Model, Simulation
from jaxsemi.core.scores import Measures
from jaxsemi.study.cells import Cell

Supplier = Callable[[Any], Any]


def has_user_controls(model: Model) -> bool:
    """Whether any controls that it supplies are a user's, and so must be tested."""
    return isinstance(model, ModelOfFunction) or "control_variates" in overridden(type(model))


def supplier(
    cell: Cell, model: Model, simulation: Simulation, estimator: Estimator | None, tables: Any
) -> Supplier | None:
    """What takes the data to one estimator's controls. A plain function's come with its data."""
    if not cell.controls:
        return None
    if "control_variates" in overridden(type(model)):
        return _OfModel(model.refreshed())
    # A bundled model's are made for its own loss.
    is_own_loss = cell.measure in (None, model.loss)
    return model.prepare_controls(simulation, estimator, tables) if is_own_loss else None


class _OfModel(eqx.Module):
    model: Model

    def __call__(self, data: Any) -> Any:
        return self.model.control_variates(data)


def with_controls(measures: Measures, controls: Array | None) -> Measures:
    if controls is None:
        return measures
    return OrderedDict({**measures, CONTROLS: jnp.asarray(controls)})


def controls_among(measures: Measures) -> Array:
    """Along the last axis, which is empty if there are none."""
    return measures.get(CONTROLS, jnp.zeros((*jnp.shape(measures["failed"]), 0)))
