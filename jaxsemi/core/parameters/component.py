"""Parameters, each declared once.

The declaration gives the constructor's checks, the config's schema, the bounds for tuning and the
reference page. The annotation decides how a value is held:

- `float`, `Vector` and `dict[str, float]` are float64 leaves, which can be differentiated;
- `int`, `bool`, `str`, `Literal[...]`, tuples of those, and functions are static;
- an `eqx.Module` or a JAX array is a pytree of weights, which `tune` can train;
- another component may also be given as its config table, or as the name of its kind.
"""

import copy
import dataclasses
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import equinox as eqx
import jax
import jaxtyping
import numpy as np

from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.core.parameters.documentation import DOCUMENTED
from jaxsemi.core.parameters.interval import Interval, Range
from jaxsemi.core.parameters.overrides import drop_closed_forms, refuse_bypassed
from jaxsemi.core.parameters.registry import find_kind, function_member
from jaxsemi.core.parameters.trees import Tree, is_tree, resolved
from jaxsemi.core.parameters.values import AsGiven, Vector, a_member_of, convert
from jaxsemi.core.tracing.arrays import is_traced, refuse_if, revealed
from jaxsemi.core.user.code import blaming_user_code, is_user_defined

REQUIRED: Any = dataclasses.MISSING


@dataclasses.dataclass(frozen=True)
class Declaration:
    """What is known of one parameter."""

    default: Any
    range: Interval
    help: str
    discrete: bool = False
    differentiable: bool = True
    annotation: Any = Any


def parameter(
    default: Any = REQUIRED,
    range: Range | None = None,
    help: str = "",
    *,
    discrete: bool = False,
    differentiable: bool = True,
) -> Any:
    """Declare a parameter of a model, noise, law or estimator.

    Args:
        default: leave it out for a parameter that must be given.
        range: `"(0, 1]"`, or a closed pair such as `(0, None)`.
        help: one sentence, for `help()` and the reference page.
        discrete: the value moves the law of a count or a label, so that a study differentiates it
            by a central difference on the same keys, and `jax.grad` by the score.
        differentiable: False for a real setting that has no meaningful derivative.

    Returns:
        What to write as the default of a class's field, or of a function's argument.

    >>> import jaxsemi as js
    >>> class Ridge(js.Component):
    ...     penalty: float = js.parameter(1.0, "[0, inf)", "Weight of the squared norm.")
    >>> float(Ridge().penalty)
    1.0
    """
    interval = Interval() if range is None else Interval.parse(range)
    return _field(Declaration(default, interval, help, discrete, differentiable))


def same_as(component: type, name: str) -> Any:
    """Declare a parameter as another component has it."""
    return _field(declarations(component)[name])


def _field(declaration: Declaration) -> Any:
    metadata = {"declaration": declaration}
    if declaration.default is REQUIRED:
        return dataclasses.field(metadata=metadata)
    return dataclasses.field(default_factory=lambda: declaration.default, metadata=metadata)


class Component(eqx.Module, **DOCUMENTED):
    """An immutable pytree of declared parameters. Check their combinations in `__check_init__`.

    >>> import jaxsemi as js
    >>> class Ridge(js.Component):
    ...     penalty: float = js.parameter(1.0, "[0, inf)", "Weight of the squared norm.")
    >>> js.replace(Ridge(), {"penalty": 2})
    Ridge(penalty=2.0)
    """

    kind: ClassVar[str]
    """Its name in configs."""

    default_kind: ClassVar[str | None] = None
    """For a family: the kind of a config table that names none."""

    overridable: ClassVar[tuple[str, ...] | None] = None
    """The methods that a user's subclass may override, if a fast path could bypass the others."""

    sized_for: float | None = eqx.field(static=True, default=None, kw_only=True, repr=False)
    """The last concrete `sizing`, to the nearest power of two."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, annotation in _own_annotations(cls).items():
            field = cls.__dict__.get(name, REQUIRED)
            if not isinstance(field, dataclasses.Field):
                field = parameter(field)
                setattr(cls, name, field)
            if "declaration" in field.metadata:
                declaration = field.metadata["declaration"]
                annotation = Tree if _names_tree(annotation, declaration.default) else annotation
                declaration = dataclasses.replace(declaration, annotation=annotation)
                static = not (declaration.differentiable and _holds_leaves(annotation))
                field.metadata = {"declaration": declaration, "static": static}
        drop_closed_forms(cls)

    def __post_init__(self) -> None:
        refuse_bypassed(type(self), declarations(type(self)))
        for name, declaration in declarations(type(self)).items():
            object.__setattr__(self, name, _accept(name, getattr(self, name), declaration))
        self._size()

    def __repr__(self) -> str:
        with np.printoptions(legacy="1.25"):  # 0.5, and not np.float64(0.5).
            return super().__repr__()

    def _size(self) -> None:
        known = revealed(self) if is_traced(self) else self
        if not is_traced(known):
            sizing = known.sizing()
            sized_for = 2.0 ** round(min(math.log2(sizing), 1000)) if sizing else None
            object.__setattr__(self, "sized_for", sized_for)

    def sizing(self) -> float | None:
        """The positive real, if any, that this component's array sizes grow with.

        Under `jit` or `vmap` the parameters' values are unknown, and sizes come from `sized_for`.
        """
        return None

    def refreshed(self) -> Self:
        """The component with all that it derives from a user's code worked out again.

        That code may read a global that has changed since the component was built.
        """
        values = {name: getattr(self, name) for name in declarations(type(self))}
        parts = {name: part for name, part in values.items() if isinstance(part, Component)}
        fresh = self._with(**{name: part.refreshed() for name, part in parts.items()})
        if is_user_defined(self) or any(callable(values[name]) for name in values.keys() - parts):
            fresh._size()
        return fresh

    def _with(self, **fields: Any) -> Self:
        """A copy with these fields, which are not checked."""
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    @classmethod
    def adapt(cls, function: Callable[..., Any]) -> Self:
        """The member of this family that a plain function stands for."""
        return function_member(cls).around(function)

    @classmethod
    def build(cls, given: Any) -> Self:
        """A member of this family from a config table, the name of a kind, or a function."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str):
            given = {"kind": given}
        if isinstance(given, type):
            raise InputError(f"{given.__name__} is a class; call it, as in {given.__name__}(...)")
        if callable(given) and not isinstance(given, Component):
            return cls.adapt(given)
        if not isinstance(given, Mapping):
            raise InputError(f"expected {a_member_of(cls)} as a table or a name, not {given!r}")
        arguments = dict(given)
        chosen = find_kind(cls, arguments.pop("kind", None))
        return construct(chosen, arguments)


@cache
def declarations(component: type) -> dict[str, Declaration]:
    """The parameters of a class of component, by name."""
    fields = dataclasses.fields(component)
    return {f.name: f.metadata["declaration"] for f in fields if "declaration" in f.metadata}


def trees_in(component: Any) -> dict[str, Any]:
    """Those of its parameters that are pytrees of weights."""
    declared = declarations(component.__class__).items()
    values = {
        name: getattr(component, name) for name, x in declared if x.annotation in (Tree, AsGiven)
    }
    return {name: value for name, value in values.items() if is_tree(value)}


def construct(component: type, arguments: Mapping[str, Any], sized_for: float | None = None) -> Any:
    """Call a constructor, with a clear error for a key that is unknown or missing."""
    declared = declarations(component)
    for name in arguments:
        if name not in declared:
            refuse_fixed_argument(component, name)
            raise unknown("key", name, declared)
    for name, declaration in declared.items():
        if declaration.default is REQUIRED and name not in arguments:
            raise InputError(f"{name!r} is required. {declaration.help}".strip())
    with blaming_user_code():
        return component(**arguments, sized_for=sized_for)


def refuse_fixed_argument(component: type, name: str) -> None:
    """Of a key that is no parameter: say why, if the user can see it among their arguments."""
    if name in getattr(component, "fixed_arguments", list)():
        raise InputError(
            f"{name} is an argument of {component.__name__}, but its default makes it no "
            "parameter; give it a default that is a number, text, a tuple of all floats or all "
            "whole numbers, a distribution or a function"
        )


def parts_of(tree: Any) -> Iterator[Any]:
    """Every component, function and value in a tree of components, tables and lists."""
    yield tree
    if isinstance(tree, Component):
        component: Any = type(tree)
        tree = [getattr(tree, name) for name in declarations(component)]
    if isinstance(tree, Mapping | tuple | list):
        for child in tree.values() if isinstance(tree, Mapping) else tree:
            yield from parts_of(child)


def has_user_code(tree: Any) -> bool:
    """Whether anything in it is a user's class or function."""
    return any(
        is_user_defined(part) if isinstance(part, eqx.Module) else callable(part)
        for part in parts_of(tree)
    )


def refuse_outside_ranges(tree: Any) -> None:
    """Check the traced values in some components, which their constructors could not."""
    for part in filter(lambda part: isinstance(part, Component), parts_of(tree)):
        component: Any = type(part)
        for name, declaration in declarations(component).items():
            message = f"{type(part).__name__}: {name} is outside {declaration.range}"
            if declaration.range != Interval():
                for leaf in filter(is_traced, jax.tree.leaves(getattr(part, name))):
                    refuse_if(leaf, ~declaration.range.holds(leaf), message)


def _accept(name: str, value: Any, declaration: Declaration) -> Any:
    with at_key(name):
        if is_traced(value) and not declaration.differentiable:
            raise InputError("this setting cannot be differentiated or traced")
        value = convert(
            resolved(value, declaration.default), declaration.annotation, declaration.range
        )
    return value if declaration.differentiable or value is None else np.asarray(value).item()


def _own_annotations(component: type) -> dict[str, Any]:
    hints = get_type_hints(component, include_extras=True)
    own = {name: hints[name] for name in inspect.get_annotations(component)}
    no_fields = (ClassVar, dataclasses.KW_ONLY)
    return {name: hint for name, hint in own.items() if (get_origin(hint) or hint) not in no_fields}


def _names_tree(annotation: Any, default: Any) -> bool:
    if annotation in (Any, jax.Array) and default is REQUIRED:
        return True
    kinds = (eqx.Module, jaxtyping.AbstractArray, jaxtyping.PyTree)
    is_class = isinstance(annotation, type) and not issubclass(annotation, Component)
    is_bare = annotation in (dict, list) and default is REQUIRED
    return (
        is_bare
        or (is_class and issubclass(annotation, kinds))
        or (annotation != Vector and is_tree(default))
    )


def _holds_leaves(annotation: Any) -> bool:
    if annotation is float or annotation in (Vector, AsGiven, Tree):
        return True
    if get_origin(annotation) is None:
        return isinstance(annotation, type) and issubclass(annotation, eqx.Module)
    return get_origin(annotation) is not Callable and any(map(_holds_leaves, get_args(annotation)))
