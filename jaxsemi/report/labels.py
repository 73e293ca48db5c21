"""Short names for the values on a grid."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from jaxsemi.results.outline import Outline, axis_paths

LONGEST = 72
MATH = re.compile(r"(\$[^$]+\$)")


def label(value: Any) -> str:
    """A config's value, on one line.

    >>> label({"kind": "compound-poisson", "rate": 2.0, "size": {"kind": "laplace"}})
    'compound-poisson(rate=2, size=laplace)'
    """
    if isinstance(value, Mapping):
        kind = value.get("kind", "")
        rest = ", ".join(f"{key}={label(item)}" for key, item in value.items() if key != "kind")
        return f"{kind}({rest})" if rest else kind or "none"
    if isinstance(value, list):
        return f"[{', '.join(map(label, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """The text with its line breaks and control characters written as escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def grid_labels(outline: Outline) -> dict[str, list[str]]:
    """Each grid path's label in every cell. Different values never share one."""
    # Two lambdas are described alike, and told apart only by their order on the axis.
    axes = outline.grid.values()
    repeats = [[values[:i].count(value) for i, value in enumerate(values)] for values in axes]
    columns = {}
    for position, axis in enumerate(outline.grid):
        repeat = [cell[position] for cell in itertools.product(*repeats)]
        for path in axis_paths(axis):
            values = [cell.point[path] for cell in outline.cells]
            keys = list(zip(map(repr, values), repeat, strict=True))
            names = dict(zip(keys, map(_rounded, values), strict=True))
            if len(set(names.values())) < len(names):
                names = dict(zip(keys, map(_outermost, values), strict=True))
            if len(set(names.values())) < len(names) or max(map(len, names.values())) > LONGEST:
                names = {key: _numbered(n, name) for n, (key, name) in enumerate(names.items(), 1)}
            columns[path] = [names[key] for key in keys]
    return columns


def cell_label(labels: Mapping[str, list[str]], cell: int) -> str:
    """Such as `n = 10, law = normal`, from `grid_labels`. It is empty if there is no grid."""
    return ", ".join(f"{path} = {column[cell]}" for path, column in labels.items())


def _rounded(value: Any) -> str:
    """A computed real, which has no short form, to six digits."""
    is_computed = isinstance(value, float) and float(f"{value:.10g}") != float(label(value))
    return label(float(f"{value:.6g}")) if is_computed else _outermost(value)


def _outermost(value: Any) -> str:
    has_brackets = isinstance(value, Mapping) and value and "kind" not in value
    return label(value)[1:-1] if has_brackets else label(value)


def _numbered(number: int, name: str) -> str:
    return f"{number}: {name if len(name) <= LONGEST else name[: LONGEST - 1] + '…'}"
