"""Reading and replacing parameters by dotted path, such as `noise.jumps.rate` or `weights[3]`."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import equinox as eqx
import numpy as np

from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.core.parameters import distributions
from jaxsemi.core.parameters.component import (
    Component,
    Declaration,
    construct,
    declarations,
    refuse_fixed_argument,
    trees_in,
)
from jaxsemi.core.parameters.functions import family_of
from jaxsemi.core.parameters.registry import find_kind, kind_of, reference_to
from jaxsemi.core.parameters.trees import in_short, is_tree, resolved
from jaxsemi.core.parameters.values import Word

Node = TypeVar("Node")
Steps = tuple[str, ...]


def steps(path: str) -> Steps:
    """The names and indices along a path.

    >>> steps("estimators.free.weights[3]")
    ('estimators', 'free', 'weights', '3')
    """
    return tuple(re.sub(r"\[(\d+)\]", r".\1", path).split("."))


def dotted(table: Mapping[str, Any], is_value: Callable[[str, Any], bool]) -> dict[str, Any]:
    """Nested tables by path, as far as one that `is_value`. TOML nests an unquoted `a.b = 1`.

    >>> dotted({"noise": {"jumps": {"rate": 2}}}, lambda path, table: path == "noise.jumps")
    {'noise.jumps': {'rate': 2}}
    """
    flat: dict[str, Any] = {}
    for path, value in table.items():
        if isinstance(value, Mapping) and not is_value(path, value):
            flat |= dotted({f"{path}.{key}": item for key, item in value.items()}, is_value)
        else:
            flat[path] = value
    return flat


def get(node: Any, path: str) -> Any:
    """The value at a path."""
    for step in steps(path):
        node = _child(node, step)
    return node


def declaration_at(node: Any, path: str) -> Declaration:
    """The declaration that governs the value at a path."""
    found = None
    for step in steps(path):
        child = _child(node, step)
        if isinstance(node, Component):
            found = declarations(type(node))[step]
        node = child
    if found is None:
        raise InputError(f"{path!r} is not a parameter")
    return found


def replace(node: Node, changes: Mapping[str, Any]) -> Node:
    """A copy with new values at some paths, rebuilt through its constructors and their checks.

    Changing a `kind` keeps the parameters that the new kind shares with the old.

    Args:
        node: a model, a noise, a law or an estimator.
        changes: the new values, by paths such as "jumps.rate".

    Returns:
        An object like `node`, which itself is unchanged.

    >>> import jaxsemi as js
    >>> float(js.replace(js.OULevy(), {"jumps.rate": 2}).jumps.rate)
    2.0
    """
    _require_text_keys(changes)
    return _replace(node, {steps(path): value for path, value in changes.items()}, Component)


def describe(value: Any) -> Any:
    """Plain tables, lists and numbers, as a config would give them."""
    if isinstance(value, Component):
        given = {name: item for name, item in _children(value).items() if item is not None}
        named = {"kind": kind_of(type(value))} if _is_named(value) else {}
        return named | describe(given | {name: in_short(x) for name, x in trees_in(value).items()})
    if isinstance(value, eqx.Module) and is_tree(value):
        return in_short(value)
    if isinstance(value, Mapping):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if distributions.annotation_for(value):
        return distributions.as_text(value)
    if callable(value):
        return reference_to(value)
    if isinstance(value, Word):
        return str(value)
    return np.asarray(value).tolist() if hasattr(value, "dtype") else value


def unknown_key(key: str, children: Mapping[str, Any]) -> InputError:
    """The error for a key that is not there, with its full path if it is further down.

    >>> print(unknown_key("rate", {"noise": {"jumps": {"rate": 1.0}}}))
    unknown key 'rate'; did you mean 'noise.jumps.rate'?
    """
    for path in _paths_below(children):
        if path.endswith(f".{key}"):
            return InputError(f"unknown key {key!r}; did you mean {path!r}?")
    return unknown("key", key, children)


def _require_text_keys(value: Any) -> None:
    for key, item in _children(value).items() if isinstance(value, Mapping | list) else ():
        if not isinstance(key, str):
            raise InputError(f"a path, or a table's key, must be text, not {key!r}")
        _require_text_keys(item)


def _paths_below(node: Any) -> Iterator[str]:
    for name, child in _children(node).items() if isinstance(node, Component | Mapping) else ():
        yield name
        yield from (f"{name}.{rest}" for rest in _paths_below(child))


def _is_named(component: Component) -> bool:
    """False for a fixed section of a config, which has no kinds to choose from."""
    return hasattr(component, "kind") or type(component).__base__ is not Component


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, Component):
        return {name: getattr(node, name) for name in declarations(type(node))}
    if isinstance(node, Mapping):
        return dict(node)
    if isinstance(node, tuple | list) or np.ndim(node) == 1:
        return {str(index): item for index, item in enumerate(node)}
    return {}


def _child(node: Any, step: str) -> Any:
    children = _children(node)
    if step not in children:
        raise unknown_key(step, children)
    return children[step]


def _replace(node: Any, changes: dict[Steps, Any], family: Any) -> Any:
    if () in changes:
        node = resolved(changes.pop(()), node)
        if not changes:
            return node
        node = family.build(node) if family is not Component else node
    children = _children(node)
    component: type = type(node)
    if isinstance(node, Component) and ("kind",) in changes:
        component = find_kind(family_of(node), changes.pop(("kind",)))
        children = {k: v for k, v in children.items() if k in declarations(component)}
    declared = declarations(component) if isinstance(node, Component) else {}

    for step in dict.fromkeys(path[0] for path in changes):
        below = {path[1:]: value for path, value in changes.items() if path[0] == step}
        if step not in children | declared and not (isinstance(node, Mapping) and () in below):
            refuse_fixed_argument(component, step)
            raise unknown_key(step, dict.fromkeys(declared) | children)
        with at_key(step):
            child = children[step] if step in children else _default(declared.get(step))
            children[step] = _replace(child, below, _member_family(declared.get(step)))

    if isinstance(node, Component):
        return construct(component, children, node.sized_for)
    return children if isinstance(node, Mapping) else list(children.values())


def _default(declaration: Declaration | None) -> Any:
    return None if declaration is None else declaration.default


def _member_family(declaration: Declaration | None) -> Any:
    annotation = None if declaration is None else declaration.annotation
    return annotation if hasattr(annotation, "build") else Component
