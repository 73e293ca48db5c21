"""The risk as a JAX function of every real parameter."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, Float, PRNGKeyArray

from jaxsemi.core.errors import at_key
from jaxsemi.core.kernels.threefry import require_one_key
from jaxsemi.core.parameters.interval import Interval
from jaxsemi.core.parameters.values import convert
from jaxsemi.core.protocols import Estimator, Model
from jaxsemi.core.rewriting.rewriter import rewritten
from jaxsemi.core.tracing.arrays import is_traced, namespace, without_derivative
from jaxsemi.core.tracing.internals import precision, sealed
from jaxsemi.core.user.supplied import DEFAULT_LEVEL
from jaxsemi.study.cells import Cell
from jaxsemi.study.derivatives.family import Family
from jaxsemi.study.derivatives.ladder import NO_STEP
from jaxsemi.study.derivatives.regression import NOT_CENTRED
from jaxsemi.study.derivatives.rule import Rule
from jaxsemi.study.derivatives.sums import mean_loss
from jaxsemi.study.device.devices import default_device
from jaxsemi.study.device.executor import Executor, InlineExecutor
from jaxsemi.study.device.trial import Trial, require_none
from jaxsemi.study.plan import Plan

_SECOND_DERIVATIVE = (
    "js.risk has no second derivative, since autodiff would miss what kinks and choices add to it; "
    "take a difference of two gradients on the same key"
)
_OUT_OF_RANGE = (
    "the risk is too small or too large for float32, in which it is returned; "
    "rescale the data, or make the call inside `with jax.enable_x64():`"
)


def risk(
    model: Model | Callable[..., Any],
    estimator: Estimator | Callable[[Any], Any],
    key: PRNGKeyArray,
    replications: int = 1000,
    *,
    measure: str | None = None,
    level: float = DEFAULT_LEVEL,
    controls: bool = True,
) -> Float[Array, ""]:
    """The mean loss over replications: what a study with `key = jax.random.key(seed)` reports.

    `jit`, `vmap`, `grad` and `jacfwd` work on it, in memory that does not grow with the number of
    replications. Any that fail are left out, with a warning. Your own code is run in float64, and
    the result has the precision of the call. A second derivative is refused.

    Args:
        model: a model, or a function that draws one data set.
        estimator: an estimator, or a function of the data.
        key: a JAX random key.
        replications: how many to average.
        measure: any measure that is a mean, such as "coverage", in place of the loss.
        level: of intervals; a test rejects at 1 − level.
        controls: whether to use the model's control variates.

    Returns:
        A JAX scalar.

    >>> import jax, jaxsemi as js
    >>> def shrunk(c):
    ...     return js.risk(js.PeriodicModel(), js.Projection(20, shrinkage=c), jax.random.key(0))
    >>> bool(jax.grad(shrunk)(0.02) < 0)
    True
    """
    with at_key("replications"):
        replications = convert(replications, int, Interval.parse("[1, 2e9]"))
    with at_key("key"):
        require_one_key(key)
    with at_key("level"):
        level = float(convert(level, float, Interval.parse("(0, 1)")))
    cell = Cell(
        Model.build(model), {"estimator": Estimator.build(estimator)}, {}, level, measure, controls
    )
    plan = Plan((cell,), replications, 0, "float64" if jax.enable_x64.value else "auto")
    executor = Executor.of(plan, [default_device()])
    with precision(executor.x64):
        if not is_traced(cell.model, cell.estimators):
            cell.check_estimators()
        family = Family.of(partial(Trial.prepare, cell, plan.new_traces()))
    # What is traced must go through JAX's transformations as an argument.
    places = [place for place, array in enumerate(family.tables.captured) if is_traced(array)]
    family = replace(family, parameters=tuple(places))
    arrays, family = family.arrays(), family.holding([None] * len(places))
    evaluate = _Evaluation(executor, family, replications, np.dtype(jnp.result_type(float)))

    @jax.custom_jvp
    def mean(key: Array, *arrays: Any) -> Array:
        return evaluate([False] * len(arrays), key, *arrays)[0]

    @partial(mean.defjvp, symbolic_zeros=True)
    def _(primals: Any, tangents: Any) -> tuple[Array, Array]:
        moves = [not isinstance(way, SymbolicZero) for way in tangents[1:]]
        inputs = (without_derivative(array, _SECOND_DERIVATIVE) for array in primals)
        value, gradient = evaluate(moves, *inputs)
        ways = [jnp.ravel(way) for way in compress(tangents[1:], moves)]
        return value, jnp.sum(gradient * jnp.concatenate([gradient[:0], *ways])).astype(value.dtype)

    return mean(jax.random.key_data(key)[:2], *arrays)


@dataclass(frozen=True, eq=False)
class _Evaluation:
    """A risk as one step of the caller's program, which no transformation of theirs can enter."""

    executor: Executor
    family: Family
    replications: int
    dtype: np.dtype
    """The caller's precision."""

    def __call__(self, moves: list[bool], key: Array, *arrays: Any) -> tuple[Array, Array]:
        """The risk, and its gradient in the arrays that move."""
        arrays = tuple(map(jnp.asarray, arrays))
        size, messages = sum(array.size for array in compress(arrays, moves)), self._messages()
        layout = ((), self.dtype), ((size,), self.dtype), ((), np.int32), ((len(messages),), bool)
        shapes = [jax.ShapeDtypeStruct(*entry) for entry in layout]
        with precision(self.executor.x64):
            *found, counted, refused = sealed(partial(self._run, moves), shapes, key, *arrays)
        warn = partial(_warn_of_failures, self.replications)
        if not is_traced(counted):
            require_none(dict(zip(messages, np.asarray(refused), strict=True)))
            warn(counted)
            return tuple(found)
        # The host is called only if there is something to say.
        is_short = (counted < self.replications) & ~refused.any()
        jax.lax.cond(is_short, partial(jax.debug.callback, warn), lambda _: None, counted)
        return eqx.branched_error_if(tuple(found), refused.any(), refused.argmax(), messages)

    def _messages(self) -> list[str]:
        return [*self.family.fixed.refusals, NO_STEP, NOT_CENTRED, _OUT_OF_RANGE]

    def _run(self, moves: list[bool], *inputs: Any) -> list[Any]:
        if is_traced(inputs):
            inline = partial(self._compute, InlineExecutor(**vars(self.executor)), moves)
            on_cpu = self.executor.devices[0].platform == "cpu"
            value, *rest = rewritten(inline, on_cpu, self.executor.has_user_code)(*inputs)
        else:
            value, *rest = self._compute(self.executor, moves, *inputs)
        xp, limits, (gradient, counted, *refused) = namespace(inputs), np.finfo(self.dtype), rest
        is_lost = (abs(value) > 0) & ((abs(value) < limits.tiny) | (abs(value) > limits.max))
        with np.errstate(over="ignore"):
            reals = [xp.asarray(real, self.dtype) for real in (value, gradient)]
        return [*reals, xp.asarray(counted, np.int32), xp.array([*refused, is_lost], bool)]

    def _compute(self, executor: Executor, moves: list[bool], key: Any, *arrays: Any) -> list[Any]:
        family = self.family.holding(arrays).only(moves)
        found = mean_loss(
            executor, family, Rule.of(family, executor), key, range(self.replications)
        )
        refused = [found.refusals.get(message, False) for message in self._messages()[:-1]]
        return [found.value, found.gradient, found.counted, *refused]


def _warn_of_failures(replications: int, counted: Any) -> None:
    if failures := replications - int(counted):
        message = f"{failures} of {replications} replications failed, and the risk leaves them out"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
