"""Which parameters reach a step of a user's code that autodiff cannot be trusted through.

Only steps that are known to be continuous are trusted. This package's own comparisons and choices
have their derivatives supplied, or else pass through `into_discrete_draw` or `into_comparison`.
"""

import re
import sys
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from jaxsemi.core.tracing.arrays import Tree, stop_gradient
from jaxsemi.core.tracing.digests import has_users_rule
from jaxsemi.core.user.equations import CALLS, author_of, author_of_body, bodies, frames, scope_of

_CONTINUOUS = """abs add add_any asinh atan broadcast_in_dim cbrt clamp complex concatenate conj
    conv_general_dilated convert_element_type copy cos cosh cumlogsumexp cummax cummin cumprod
    cumsum device_put dot_general dynamic_slice dynamic_update_slice erf erfc exp exp2 expm1 fft
    gather imag logistic max min mul neg optimization_barrier pad random_gamma real reduce_max
    reduce_min reduce_prod reduce_sum reshape rev scatter scatter-add scatter-max scatter-min
    scatter-mul select_n sin sinh slice split square squeeze stack sub tanh tile transpose
    unstack"""
_WHERE_DEFINED = """acos acosh asin atanh bessel_i0e bessel_i1e cholesky custom_linear_solve
    digamma div eigh erf_inv igamma igammac integer_pow is_finite lgamma log log1p pow qr rsqrt sqrt
    svd tan triangular_solve"""
CONTINUOUS, WHERE_DEFINED = frozenset(_CONTINUOUS.split()), frozenset(_WHERE_DEFINED.split())
_DISCRETE, _COMPARED = "jaxsemi_discrete", "jaxsemi_compared"
_JAX_MATHS = re.compile(r"jax._src.(lax|nn|numpy|ops|random|scipy)\b")


def into_discrete_draw(parameters: Tree) -> Tree:
    """The parameters of a discrete law, marked as needing a score or a difference."""
    with jax.named_scope(_DISCRETE):
        return jax.tree.map(stop_gradient, parameters)


def into_comparison(values: Tree) -> Tree:
    """Values that decide an event, such as a rejection, marked as needing a difference."""
    with jax.named_scope(_COMPARED):
        return jax.tree.map(stop_gradient, values)


class Dependence:
    """What the arguments of a trace reach. A set of arguments is held as the bits of a number.

    >>> import jax
    >>> def loss(edge, height, spread):
    ...     return jnp.where(0.3 < edge, height, 0.0) / spread
    >>> found = Dependence(jax.make_jaxpr(loss)(0.5, 2.0, 1.0).jaxpr, [0b001, 0b010, 0b100])
    >>> list(found.steps.values()), found.suspects
    ([1], 4)
    """

    def __init__(self, jaxpr: Jaxpr, arguments: Sequence[int]) -> None:
        self.steps: dict[Any, int] = {}
        """For each place in the code that may jump, the arguments that reach it."""
        self.suspects = 0
        """Those that reach a step which is continuous only where it is defined, as z/|z| is."""
        self.results = union(self._follow(jaxpr, arguments, None))
        """Those that move a result smoothly."""

    def _follow(self, jaxpr: Jaxpr, inputs: Sequence[int], caller: Any) -> list[int]:
        known: dict[Any, int] = {}

        def write(variables: Sequence[Any], masks: Sequence[int]) -> None:
            known.update((v, mask) for v, mask in zip(variables, masks, strict=True) if _is_real(v))

        def read(atoms: Sequence[Any]) -> list[int]:
            return [0 if isinstance(atom, Literal) else known.get(atom, 0) for atom in atoms]

        write(jaxpr.invars, inputs)
        for equation in jaxpr.eqns:
            if any(given := read(equation.invars)):
                write(equation.outvars, self._apply(equation, given, caller))
        return read(jaxpr.outvars)

    def _apply(self, equation: JaxprEqn, given: list[int], caller: Any) -> list[int]:
        name, mask, stack = equation.primitive.name, union(given), frames(equation)
        depth = next((i for i, f in enumerate(stack) if author_of(f.file_name) != "jax"), None)
        caller = caller if depth is None else stack[depth]
        is_users = caller is None or author_of(caller.file_name) == "user"
        place = name, caller and (caller.file_name, caller.line_num)

        if name == "stop_gradient":
            if (scope := scope_of(equation)) in (_DISCRETE, _COMPARED):
                self.steps[scope] = self.steps.get(scope, 0) | mask
            elif is_users and not _cancels(stack):
                self.steps[place] = self.steps.get(place, 0) | mask
            return [0] * len(equation.outvars)
        if name in CALLS and not name.startswith("custom"):
            return self._follow(bodies(equation)[0], given, caller)
        if name in ("cond", "scan") or (name == "while" and not is_users):
            for body in bodies(equation):  # In a loop or a branch, anything may reach anything.
                self._follow(body, [mask] * len(body.invars), caller)
        elif is_users and (suspects := _suspects(equation, given)) is not None:
            self.suspects |= suspects
        elif is_users:
            self.steps[place] = self.steps.get(place, 0) | mask
        return [mask] * len(equation.outvars)


def union(masks: Any) -> int:
    return reduce(or_, masks, 0)


def _cancels(stack: list[Any]) -> bool:
    """Whether JAX's own mathematics stops this gradient, which it does only where that is exact."""
    callers = (outer for inner, outer in pairwise(stack) if inner.function_name == "stop_gradient")
    return all(_JAX_MATHS.search(frame.file_name) for frame in callers)


def _is_rule_of_jax(equation: JaxprEqn) -> bool:
    """Whether JAX defines both the function and its rule, which may be wrapped as a user's is."""
    rule, source = equation.params.get("jvp_jaxpr_fun"), bodies(equation)[0].debug_info
    parts = Path(source.func_filename or "none").with_suffix("").parts
    module = sys.modules.get(".".join(["jax", *parts[len(Path(jax.__path__[0]).parts) :]]))
    is_known = isinstance(getattr(module, source.func_name, None), jax.custom_jvp)
    return bool(is_known and rule and author_of(rule.debug_info.func_filename) == "jax")


def _suspects(equation: JaxprEqn, given: list[int]) -> int | None:
    """The arguments that may reach a point where a step is not defined; None if it may jump."""
    name, inputs = equation.primitive.name, equation.invars
    if name in CALLS:
        if has_users_rule(equation) and not _is_rule_of_jax(equation):
            return None
        return {"jaxsemi": 0, "jax": union(given), "user": None}[author_of_body(equation)]
    if name == "sort":
        return 0 if len(inputs) == 1 else None
    if name in CONTINUOUS or (name == "integer_pow" and equation.params["y"] >= 0):
        return 0 if all(map(_is_real, equation.outvars)) else None
    if name in WHERE_DEFINED or (name == "ne" and inputs[0] is inputs[1]):
        return given[1] if name == "div" else union(given)
    return None


def _is_real(variable: Any) -> bool:
    return jnp.issubdtype(getattr(variable.aval, "dtype", bool), jnp.inexact)
