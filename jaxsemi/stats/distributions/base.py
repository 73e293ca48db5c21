"""What all distributions share: SciPy's way of taking parameters."""

from abc import ABC, abstractmethod
from copy import copy
from itertools import zip_longest
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.core.kernels.draws import Shape
from jaxsemi.core.kernels.threefry import require_one_key
from jaxsemi.core.parameters.distributions import as_text
from jaxsemi.core.tracing.arrays import ArrayLike, is_traced
from jaxsemi.stats.inputs import whole

_RANGES = {
    "a number": lambda value: value == value,
    "positive": lambda value: value > 0,
    "at least 0": lambda value: value >= 0,
    "in [0, 1]": lambda value: (value >= 0) & (value <= 1),
    "in (0, 1]": lambda value: (value > 0) & (value <= 1),
    "a whole number": lambda value: value % 1 == 0,
    "a whole number, at least 0": lambda value: (value >= 0) & (value % 1 == 0),
}


class Distribution(ABC):
    """Each method takes the parameters after its own argument, and all of them broadcast.

    Calling a distribution fixes its parameters, as in `t(5).sf(x)`. A parameter outside its range
    is an error if it is known, and gives NaN if it is traced.
    """

    ranges: ClassVar[dict[str, str]] = {}
    """The parameters that have no default, with what each must be."""
    defaults: ClassVar[dict[str, tuple[float, str]]] = {}
    _fixed: tuple[ArrayLike, ...] = ()

    def __init__(self, name: str) -> None:
        self.name = name
        self.args: tuple[ArrayLike, ...] = ()
        self.kwds: dict[str, ArrayLike] = {}

    def __repr__(self) -> str:
        return as_text(self)

    def __call__(self, *args: ArrayLike, **kwargs: ArrayLike) -> Self:
        frozen = copy(self)
        frozen.args, frozen.kwds = self.args + args, self.kwds | kwargs
        frozen._fixed = tuple(self._parameters(args, kwargs)[0])
        return frozen

    def rvs(
        self, key: PRNGKeyArray, *args: ArrayLike, size: Shape | int | None = None, **kwargs: Any
    ) -> Array:
        """Independent draws, of the shape `size` or else of the parameters. Use each key once."""
        require_one_key(key)
        is_spare = size is None and len(args) == len(self.ranges) + 1 - len(self._fixed[:1])
        if args and (isinstance(args[-1], tuple) or (is_spare and isinstance(args[-1], int))):
            raise InputError(f"name the last argument of rvs, as in size={args[-1]}")
        parameters, valid = self._parameters(args, kwargs)
        shapes = list(map(np.shape, parameters))
        shape = np.broadcast_shapes(*shapes) if size is None else size
        shape = tuple(whole("size", n, 0) for n in (shape if np.iterable(shape) else [shape]))
        lengths = (pair for own in shapes for pair in zip_longest(own[::-1], shape[::-1]))
        if any(wanted is None or own not in (None, 1, wanted) for own, wanted in lengths):
            raise InputError(f"parameters of the shapes {shapes} do not fit the size {shape}")
        return _masked(self._rvs(key, shape, *parameters), valid)

    def cdf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """P(X ≤ x)."""
        return self._apply(self._tail, x, args, kwargs, upper=False)

    def sf(self, x: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """P(X > x), accurate where 1 − cdf would be rounded to 0."""
        return self._apply(self._tail, x, args, kwargs, upper=True)

    def ppf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """The quantile: the least x with P(X ≤ x) ≥ q."""
        return self._apply(self._quantile, q, args, kwargs, upper=False)

    def isf(self, q: ArrayLike, *args: ArrayLike, **kwargs: ArrayLike) -> Array:
        """The least x with P(X > x) ≤ q."""
        return self._apply(self._quantile, q, args, kwargs, upper=True)

    @abstractmethod
    def _rvs(self, key: PRNGKeyArray, shape: Shape, /, *args: Any, **kwargs: Any) -> Array: ...

    @abstractmethod
    def _tail(self, x: ArrayLike, /, *args: Any, **kwargs: Any) -> Array: ...

    @abstractmethod
    def _quantile(self, q: ArrayLike, /, *args: Any, **kwargs: Any) -> Array: ...

    def _apply(self, method: Any, x: ArrayLike, args: Any, kwargs: Any, **options: bool) -> Array:
        parameters, valid = self._parameters(args, kwargs)
        return _masked(method(_real(x), *parameters, **options), valid)

    def _parameters(self, args: Any, kwargs: Any) -> tuple[list[ArrayLike], ArrayLike]:
        """All of them in order, and where the traced ones are in range."""
        ranges = self.ranges | {name: words for name, (_, words) in self.defaults.items()}
        given = dict(zip(ranges, (*self._fixed, *args), strict=False))
        for name in kwargs.keys() - ranges.keys():
            raise unknown("parameter", name, ranges)
        values = {name: value for name, (value, _) in self.defaults.items()} | given | kwargs
        if len(values) < len(ranges) or len(self._fixed) + len(args) > len(given.keys() - kwargs):
            raise InputError(f"this distribution takes {', '.join(ranges)}, each of them once")
        parameters, valid = [_real(values[name]) for name in ranges], True
        for (name, words), value in zip(ranges.items(), parameters, strict=True):
            if is_traced(value):
                valid = valid & _RANGES[words](value)
            elif not np.all(_RANGES[words](value) | np.isnan(value)):
                raise InputError(f"{name} must be {words}, not {value}")
        return parameters, valid


def _real(value: ArrayLike) -> ArrayLike:
    """A known value stays known, so that a method can be chosen for it."""
    return jnp.asarray(value, float) if is_traced(value) else np.asarray(value, float)[()]


def _masked(values: ArrayLike, valid: ArrayLike) -> Array:
    return jnp.asarray(values) if valid is True else jnp.where(valid, values, jnp.nan)
