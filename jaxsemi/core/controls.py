"""Control variates: quantities of mean 0 that a replication gives beside its measures."""

from collections.abc import Mapping
from typing import Any

from jaxsemi.core.errors import InputError
from jaxsemi.core.tracing.array_api import ArrayLike, namespace, require_real

CONTROL = "control_variate"
"""They are stored as `control_variate[0]`, `control_variate[1]` and so on."""
CONTROLS, CONTROL_SLOPE = f"{CONTROL}[]", f"d_{CONTROL}"
CONTROLLED = "controlled_risk"
"""In the sample that a model sums up: values whose mean is the risk, if controls have moved it."""


def as_vector(controls: Any) -> ArrayLike | None:
    """From a number, an array, or a list or dict of them, in the order written."""
    if isinstance(controls, Mapping | list | tuple):
        parts = controls.values() if isinstance(controls, Mapping) else controls
        vectors = [vector for vector in map(as_vector, parts) if vector is not None]
        return namespace(vectors).concatenate(vectors) if vectors else None
    if controls is None:
        return None
    try:
        return require_real(namespace(controls).asarray(controls), "a control variate").ravel()
    except (TypeError, ValueError):
        raise InputError(
            "control variates must be real numbers or arrays, or a list or dict of them, "
            f"not this {type(controls).__name__}"
        ) from None


def is_off_centre(mean: ArrayLike, variance: ArrayLike, count: int) -> ArrayLike:
    """By over 5 standard errors, and by more in a small sample, where a skewed mean strays far."""
    return (variance > 0) & (count * mean**2 > (5 + 40 / count**0.5) ** 2 * variance)


def off_centre(name: str, mean: float, variance: float, count: int) -> str:
    return (
        f"{name} must have mean 0, but over {count:,} replications it has {mean:.3g} ± "
        f"{(variance / count) ** 0.5:.2g}; subtract its exact mean, or set controls to false"
    )
