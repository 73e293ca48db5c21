"""Using one NumPy array in both precisions.

JAX remembers how it converted an array by that array's identity, and not whether float64 was on.
Tracing with it again in the other precision then fails. A view has an identity of its own.
"""

from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np

from jaxsemi.core.own_code import is_installed


def with_fresh_arrays(value: Any, outer: tuple[Any, ...] = ()) -> Any:
    """A view of an array, or a copy of a user's function that reads views of its arrays."""
    if isinstance(value, np.ndarray):
        return value.view()
    is_function = isinstance(value, FunctionType)
    if not is_function or value in outer or is_installed(value.__code__.co_filename):
        return value

    def renewed(items: dict[Any, Any]) -> dict[Any, Any]:
        fresh = {key: with_fresh_arrays(item, (*outer, value)) for key, item in items.items()}
        return {key: item for key, item in fresh.items() if item is not items[key]}

    cells = value.__closure__ or ()
    names = renewed({name: value.__globals__.get(name) for name in _names(value.__code__)})
    enclosed = renewed(
        {i: cell.cell_contents for i, cell in enumerate(cells) if cell != CellType()}
    )
    if not (names or enclosed):
        return value
    closure = tuple(
        CellType(enclosed[i]) if i in enclosed else cell for i, cell in enumerate(cells)
    )
    copy = FunctionType(
        value.__code__, value.__globals__ | names, None, value.__defaults__, closure
    )
    copy.__kwdefaults__ = value.__kwdefaults__
    return copy


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        yield from _names(constant) if isinstance(constant, CodeType) else ()
