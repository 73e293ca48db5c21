"""Finding a component by the `kind` that a config names."""

import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from jaxsemi.core.errors import InputError, unknown
from jaxsemi.core.user.code import blaming_user_code, is_built_in, load_user_module

PACKAGES = ("jaxsemi.noise", "jaxsemi.periodic", "jaxsemi.autoregression")
"""Every class in these that sets `kind` can be named in a config."""
FUNCTION_MODELS = "jaxsemi.core.function_model"


def kinds(family: type) -> dict[str, type]:
    """Every built-in kind of a family."""
    for package in PACKAGES:
        _import_package(package)
    return _imported_kinds(family)


def find_kind(family: Any, kind: Any) -> Any:
    """The class of `family` that a built-in name, or a user's `"module:Name"`, stands for."""
    if kind is None:
        kind = family.default_kind
    if kind is None:
        if not (inspect.isabstract(family) or _imported_kinds(family)):
            return family
        raise InputError(f"'kind' is required; choose from {', '.join(kinds(family))}")
    if not isinstance(kind, str):
        raise InputError(f"'kind' must be text, not {kind!r}")
    if ":" in kind:
        found = import_object(kind)
        if callable(found) and not isinstance(found, type):
            return function_member(family).class_for(found)
        if not (isinstance(found, type) and issubclass(found, family)):
            raise InputError(
                f"{kind} must be a function or a subclass of jaxsemi.{family.__name__}"
            )
        return found
    # One package at a time, so that a periodic study does not wait for autoregression to load.
    for package in PACKAGES:
        if kind in _imported_kinds(family):
            break
        _import_package(package)
    if kind not in _imported_kinds(family):
        raise unknown("kind", kind, _imported_kinds(family))
    return _imported_kinds(family)[kind]


def function_member(family: type) -> Any:
    """The built-in member of a family that is made around a plain function."""
    importlib.import_module(FUNCTION_MODELS)
    for member in _members(family):
        if hasattr(member, "class_for") and not hasattr(member, "function"):
            return member
    raise InputError(f"a plain function cannot stand for a jaxsemi.{family.__name__}")


def kind_of(component: type) -> str:
    """The name under which `find_kind` finds a class again."""
    return component.__dict__["kind"] if _is_built_in_kind(component) else reference_to(component)


def reference_to(target: Any) -> str:
    """`"module:Name"` for a class or a function."""
    return f"{target.__module__}:{getattr(target, '__qualname__', type(target).__qualname__)}"


def import_object(reference: str) -> Any:
    """The class or function that `"module:Name"` names."""
    module_name, _, name = reference.partition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise InputError(f'cannot load {reference!r}: for my_file.py, write "my_file:{name}"')
    try:
        with blaming_user_code():
            load_user_module(module_name)
            module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        advice = f"put {module_name}.py beside the config"
        raise InputError(f"cannot load {reference!r}: {error}; {advice}") from error
    except (ImportError, SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"cannot load {reference!r}: {error}") from error
    try:
        return attrgetter(name)(module)
    except AttributeError:
        public = [key for key, item in vars(module).items() if callable(item) and key[0] != "_"]
        raise InputError(f"cannot load {reference!r}: {unknown('name', name, public)}") from None


def _is_built_in_kind(component: type) -> bool:
    return "kind" in component.__dict__ and is_built_in(component)


def _members(family: Any) -> Iterator[type]:
    yield family
    for subclass in family.__subclasses__():
        yield from _members(subclass)


def _imported_kinds(family: type) -> dict[str, type]:
    return dict(sorted({kind_of(x): x for x in _members(family) if _is_built_in_kind(x)}.items()))


def _import_package(name: str) -> None:
    for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
        importlib.import_module(module.name)
