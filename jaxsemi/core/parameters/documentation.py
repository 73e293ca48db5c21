"""What `help()` and a notebook's hints show of a component, from its declarations."""

import dataclasses
import inspect
import re
import textwrap
from typing import Any

import equinox as eqx

from jaxsemi.core.parameters.interval import Interval
from jaxsemi.core.parameters.values import in_words
from jaxsemi.core.user.code import is_built_in

HEADING = "Parameters:"


class Documented(type(eqx.Module)):  # type: ignore[misc]
    """The class of the components' classes."""

    def __init__(cls, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if is_built_in(cls) and (declared := _declared(cls)):
            purpose, prompt, example = inspect.cleandoc(cls.__doc__ or "").partition(">>>")
            listed = "\n".join([HEADING, *map(_described, declared, declared.values())])
            cls.__doc__ = f"{purpose.rstrip()}\n\n{listed}\n\n{prompt}{example}".rstrip()

    @property
    def __signature__(cls) -> inspect.Signature:
        """With the real defaults, which a dataclass knows only as `<factory>`."""
        declared, shown = _declared(cls), []
        for name, given in super().__signature__.parameters.items():
            has_factory = name in declared and given.default is not given.empty
            default = declared[name].default if has_factory else given.default
            if name != "sized_for":
                shown.append(given.replace(annotation=given.empty, default=default))
        return inspect.Signature(shown)

    def __dir__(cls) -> list[str]:
        """A user's own attributes, and those of ours that a user calls or overrides.

        Those are what a family lets one override, or else all that it defines; and any that a
        docstring names.
        """
        *bases, root = (base for base in cls.__mro__ if isinstance(base, Documented))
        names = {name for base in bases if not is_built_in(base) for name in vars(base)}
        names.update(re.findall(r"`(\w+)", " ".join(base.__doc__ or "" for base in bases)))
        names.update(cls.overridable or (vars(bases[-1]) if bases else ()), ["kind"])
        names -= {*_declared(cls), *vars(root)}
        public = (name for name in names if name == "__call__" or not name.startswith("_"))
        return sorted(set(public).intersection(super().__dir__()))


DOCUMENTED: dict[str, Any] = {"metaclass": Documented}
"""Given in this way, so that type checkers and editors still see the classes' fields."""


def _declared(component: Any) -> dict[str, Any]:
    fields = dataclasses.fields(component)
    return {f.name: f.metadata["declaration"] for f in fields if "declaration" in f.metadata}


def accepted(declaration: Any) -> str:
    """Such as `a number in (0, 1]`."""
    is_bounded = declaration.range != Interval()
    return in_words(declaration.annotation) + (f" in {declaration.range}" if is_bounded else "")


def _described(name: str, declaration: Any) -> str:
    line = f"{name} ({accepted(declaration)}): {declaration.help}"
    return textwrap.fill(line, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
