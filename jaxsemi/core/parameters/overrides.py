"""The methods of a built-in class that a user's subclass replaces, and what follows from that."""

import inspect
from collections.abc import Iterable
from typing import Any

from jaxsemi.core.errors import InputError
from jaxsemi.core.user.code import is_built_in


def overridden(component: type) -> set[str]:
    """The methods of this package's classes that a user's subclass replaces."""
    ours = [base for base in component.__mro__ if is_built_in(base)]
    if ours[0] is component:
        return set()
    methods = [pair for base in ours for pair in vars(base).items() if _is_method(*pair)]
    inherited = {id(method) for _, method in methods}
    return {n for n, _ in methods if id(inspect.getattr_static(component, n)) not in inherited}


def _is_method(name: str, member: Any) -> bool:
    is_special = name.startswith("__") and name != "__call__"
    return not is_special and (inspect.isfunction(member) or isinstance(member, property))


def drop_closed_forms(component: Any) -> None:
    """A subclass that redefines what a built-in kind is, such as a law's `sample`, loses that
    kind's closed forms, such as its `variance`, and gets those of the family, which hold for any.
    """
    family = next(base for base in component.__mro__ if "overridable" in vars(base))
    replaced = overridden(component)
    if replaced & getattr(family, "__abstractmethods__", set()):
        for name, method in list(vars(family).items()):
            if _is_method(name, method) and name not in replaced | family.__abstractmethods__:
                setattr(component, name, method)


def refuse_bypassed(component: Any, parameters: Iterable[str]) -> None:
    """Refuse a user's class if a study would not call one of the methods that it replaces."""
    replaced, allowed = overridden(component), component.overridable
    for name in replaced.intersection(parameters):
        raise InputError(f"{component.__name__}: {name!r} names a method; rename the parameter")
    for name in sorted(replaced.difference(allowed, ["sizing"])) if allowed else ():
        raise InputError(
            f"{component.__name__} overrides {name}, which a study could bypass; "
            f"the methods to override are {', '.join(allowed)}"
        )
