"""Doing once what a trace does twice, as when two estimators sort the same data.

XLA does this too, but not for loops and branches, which the substitutes are made of.
"""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal, Var

from jaxsemi.core.kernels.fusion import SLOW_TO_COMPILE

_BODIES = {
    "jit": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}
"""The steps that only apply a function, each with the parameter that holds it."""


def without_repeats(jaxpr: Jaxpr, kept_whole: Collection[str], is_short: bool) -> Jaxpr:
    """With calls written out in place, except to the functions named, and with no step twice."""
    steps: dict[Hashable, JaxprEqn] = {}

    def follow(body: Jaxpr, inputs: Any) -> list[Any]:
        known = dict(zip((*body.constvars, *body.invars), inputs, strict=True))

        def read(atoms: Any) -> list[Any]:
            return [atom if isinstance(atom, Literal) else known[atom] for atom in atoms]

        for step in body.eqns:
            known.update(zip(step.outvars, results(step, read(step.invars)), strict=True))
        return read(body.outvars)

    def results(step: JaxprEqn, inputs: list[Any]) -> list[Any]:
        if step.effects:
            identity: Hashable = len(steps)
        else:
            body = _body(step, is_short)
            if body and not body.consts and step.params.get("name") not in kept_whole:
                return follow(body.jaxpr, inputs[len(inputs) - len(body.jaxpr.invars) :])
            identity = step.primitive, step.ctx, *map(_key, (*inputs, *step.params.items()))
        if identity not in steps:
            outputs = [Var(variable.aval) for variable in step.outvars]
            steps[identity] = step.replace(invars=inputs, outvars=outputs)
        return steps[identity].outvars

    outputs = follow(jaxpr, (*jaxpr.constvars, *jaxpr.invars))
    return jaxpr.replace(eqns=list(steps.values()), outvars=outputs)


def _body(step: JaxprEqn, is_short: bool) -> Any:
    """The function that this step applies on a CPU, if that is all it does and may be inlined."""
    if platforms := step.params.get("branches_platforms"):
        if is_short and SLOW_TO_COMPILE in str(step.source_info.name_stack):
            return step.params["branches"][-1]
        pairs = zip(platforms, step.params["branches"], strict=True)
        return next(branch for names, branch in pairs if names is None or "cpu" in names)
    if (step.ctx.xla_metadata or {}).get("inlineable") is False:
        return None
    return step.params.get(_BODIES.get(step.primitive.name, ""))


def _key(value: Any) -> Hashable:
    """Equal only for values that are the same."""
    if isinstance(value, Literal):
        return value.aval, np.asarray(value.val).tobytes()
    if isinstance(value, tuple):
        return tuple(map(_key, value))
    return value if isinstance(value, Hashable) else id(value)
