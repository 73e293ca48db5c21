"""The arguments that a study hands to any estimator that asks for them: `key` or `rng`, `level`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from jaxsemi.core.context import setting
from jaxsemi.core.errors import InputError

DEFAULT_LEVEL = 0.95
_SUPPLY: ContextVar[Mapping[str, Any]] = ContextVar("supply", default={})  # noqa: B039


def supplying(**values: Any) -> AbstractContextManager[object]:
    """Inside, `supplied` gives these values."""
    return setting(_SUPPLY, {**_SUPPLY.get(), **values})


def study_level() -> float:
    """The level of the study that is calling, and 0.95 outside one."""
    return _SUPPLY.get().get("level", DEFAULT_LEVEL)


def arguments_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Its arguments; none for a built-in function that has no signature."""
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return []


def asked_for(function: Callable[..., Any]) -> list[str]:
    """Those among its arguments, after the data, that have no default but None.

    >>> asked_for(lambda data, key, level=0.5, resamples=999: data)
    ['key']
    """
    return [
        argument.name
        for argument in arguments_of(function)[1:]
        if argument.name in ("key", "rng", "level")
        and (argument.default is None or argument.default is argument.empty)
    ]


def supplied(names: Iterable[str]) -> dict[str, Any]:
    """The values that the calling study gives to these arguments of a JAX estimator."""
    values = {"level": DEFAULT_LEVEL, **_SUPPLY.get()}
    for name in set(names) - values.keys():
        raise InputError(
            f"the estimator needs `{name}`; a study gives `key` to a JAX estimator, "
            "and `rng` to one that is marked with @js.python"
        )
    return {name: values[name] for name in names}
