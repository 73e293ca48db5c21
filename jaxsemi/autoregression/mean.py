"""Functions of the lags, and the conditional mean r_θ(x) among them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxsemi.autoregression.linear_mean import LinearMean
from jaxsemi.core.errors import InputError
from jaxsemi.core.formula import Formula
from jaxsemi.core.tracing.arrays import ArrayLike, namespace
from jaxsemi.core.tracing.closure import Closure
from jaxsemi.core.tracing.internals import afresh
from jaxsemi.core.user.identity import Keyed, key_of

LagFunction = Formula | Callable[..., Any]
"""A formula in x1, x2, …, or a JAX function of the vector of lags; x1 is the latest value."""

LARGEST_ORDER = 500


def lag_names(order: int) -> list[str]:
    return [f"x{lag}" for lag in range(1, order + 1)]


def deepest_lag(names: Iterable[str]) -> int:
    """The largest j for which xj is among the names, or 0."""
    return max((int(name[1:]) for name in names if re.fullmatch(r"x[1-9]\d*", name)), default=0)


def place_name(lags: Iterable[float]) -> str:
    """Such as `x1 = 0.5, x2 = -3`."""
    return ", ".join(f"x{lag} = {value:.3g}" for lag, value in enumerate(lags, start=1))


def evaluate(
    function: LagFunction, lags: Sequence[ArrayLike], *parameters: Mapping[str, ArrayLike]
) -> ArrayLike:
    """The function at every row. `lags` holds x1, x2, …, each an array over the rows."""
    if isinstance(function, Formula):
        values = dict(zip(lag_names(len(lags)), lags, strict=True))
        result = function(values | dict(*parameters))
        return namespace(result, values).broadcast_to(result, np.shape(lags[0]))
    return _over_rows(function)(list(lags), *parameters)


def identified(
    function: Callable[..., Any], call: str, *examples: Any, scalar: bool = True
) -> Keyed:
    """A user's function, which caches know by what it computes now. `call` names it in errors."""
    try:
        closure = Closure.of(lambda *given: jnp.asarray(function(*given), float), *examples)
    except (TypeError, KeyError, IndexError) as error:
        raise InputError(f"the call {call} failed: {error!r}") from error
    if scalar and (shape := closure.trace.result.shapes()[0].shape):
        raise InputError(f"{call} must return one number, not shape {shape}")
    return Keyed(function, key_of(closure))


@lru_cache(maxsize=256)
def _over_rows(function: Callable[..., Any]) -> Callable[..., Array]:
    def at_rows(lags: list[Array], *parameters: Mapping[str, Array]) -> Array:
        def at_row(row: Array) -> Array:
            return jnp.asarray(function(row, *parameters), float)

        rows = jnp.stack(lags, axis=-1)
        with afresh():
            values = jax.vmap(at_row)(rows.reshape(-1, len(lags)))
        return values.reshape(rows.shape[:-1] + values.shape[1:])

    return jax.jit(at_rows)


@dataclass(frozen=True)
class Mean:
    """The form of r_θ(x), without the value of θ. It is hashable, so it can be static under `jit`.

    >>> mean = Mean.parse("a*x1*exp(-b*x2**2)")
    >>> mean.names, mean.order, mean.is_linear
    (('a', 'b'), 2, False)
    """

    function: LagFunction
    """A JAX function is called as `function(x, theta)`, with θ as a dict by name."""
    names: tuple[str, ...]
    """The components of θ."""
    order: int
    """p, the number of lags."""

    @classmethod
    def parse(cls, text: str, order: int = 1) -> "Mean":
        """A formula's mean: every name but a lag is a parameter, in order of appearance."""
        formula = Formula.parse(text)
        order = max(order, deepest_lag(formula.names))
        if order > LARGEST_ORDER:
            raise InputError(f"x{order} is too far back; the limit is {LARGEST_ORDER} lags")
        names = tuple(name for name in formula.names if not deepest_lag([name]))
        if not names:
            raise InputError(f"the mean {text!r} has no parameter to estimate; try 'theta1*x1'")
        return cls(formula, names, order)

    def __call__(self, parameters: ArrayLike, lags: ArrayLike) -> ArrayLike:
        """r_θ at each row of `lags`, whose last axis holds x1, …, xp."""
        columns = [lags[..., lag] for lag in range(self.order)]
        return evaluate(self.function, columns, dict(zip(self.names, parameters, strict=True)))

    def derivatives(
        self, parameters: Float[Array, " d"], lags: Float[Array, "*n p"]
    ) -> Float[Array, "d *n"]:
        """D = ∂r_θ/∂θ, with the rows of the data along the last axis."""

        def along(direction: ArrayLike) -> Array:
            return jax.jvp(lambda theta: self(theta, lags), (parameters,), (direction,))[1]

        # With `jnp.eye`, XLA would not see that two estimators of a study want the same D.
        return jax.vmap(along)(np.eye(len(self.names), dtype=parameters.dtype))

    @cached_property
    def is_linear(self) -> bool:
        """Whether D is free of θ, so that least squares takes one step."""
        # vmap accepts out_axes=None exactly when the result does not depend on the mapped input.
        shared = jax.vmap(self.derivatives, in_axes=(0, None), out_axes=None)
        try:
            jax.eval_shape(shared, np.zeros((2, len(self.names))), np.zeros((1, self.order)))
        except ValueError:
            return False
        return True


AnyMean = Mean | LinearMean
