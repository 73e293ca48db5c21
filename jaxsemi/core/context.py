"""A context variable that has a value for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")


@contextmanager
def setting(variable: ContextVar[Any], value: Value) -> Iterator[Value]:
    """Inside, and in this thread alone, the variable has this value."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
