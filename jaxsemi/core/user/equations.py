"""Who wrote a step of a trace, and what is inside it."""

import re
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import equinox as eqx
import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from jaxsemi.core.errors import InputError
from jaxsemi.core.user.code import PACKAGE, at_line, call_for_user, is_installed

Author = Literal["user", "jaxsemi", "jax"]
"""Python's own library and Equinox count as JAX, and any other library as the user."""

CALLS = ("jit", "closed_call", "checkpoint", "remat2", "custom_jvp_call", "custom_vjp_call")
"""Steps that only apply their body to their inputs."""


@cache
def author_of(file: str) -> Author:
    path = Path(file)
    in_python = path.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in file
    if in_python or any(path.is_relative_to(module.__path__[0]) for module in (jax, eqx)):
        return "jax"
    is_ours = path.is_relative_to(PACKAGE) and file != call_for_user.__code__.co_filename
    return "jaxsemi" if is_ours else "user"


def author_of_body(equation: JaxprEqn) -> Author:
    """Of the function that a step such as `jit` or `custom_jvp` applies."""
    return author_of(bodies(equation)[0].debug_info.func_filename or "")


def frames(equation: JaxprEqn) -> list[Any]:
    """The calls that led to a step, the innermost first. They may end at an enclosing `jit`."""
    traceback = equation.source_info.traceback
    return traceback.frames if traceback else []


def refuse_at_user_line(callers: Iterable[JaxprEqn], message: str) -> None:
    """Raise an InputError, if a user's code led to the first of these nested steps."""
    stack = (frame for equation in callers for frame in frames(equation))
    theirs = (frame for frame in stack if author_of(frame.file_name) == "user")
    # Their own line says more than one in a library that they called.
    for frame in sorted(theirs, key=lambda frame: is_installed(frame.file_name)):
        raise InputError(at_line(frame.file_name, frame.line_num, frame.function_name, message))


def scope_of(equation: JaxprEqn) -> str:
    """The innermost `jax.named_scope` around a step, under any `vmap` or `jvp`."""
    return re.split(r"[/(]", str(equation.source_info.name_stack))[-1].rstrip(")")


def bodies(equation: JaxprEqn) -> list[Jaxpr]:
    return list(jaxprs_in_params(equation.params))
