"""One cell as a pure function, `key → data → estimates → measures`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, Var
from jaxtyping import Array, PRNGKeyArray

from jaxsemi.core.controls import CONTROLS, as_vector
from jaxsemi.core.errors import InputError, at_key, unknown
from jaxsemi.core.estimate import Estimate, Test, entries
from jaxsemi.core.function_model import ModelOfFunction
from jaxsemi.core.kernels import threefry
from jaxsemi.core.kernels.fusion import materialise
from jaxsemi.core.limits import require_memory
from jaxsemi.core.parameters.component import refuse_outside_ranges
from jaxsemi.core.parameters.registry import PACKAGES, kind_of
from jaxsemi.core.performance import EstimandModel
from jaxsemi.core.prepared import prepare_estimator, prepare_model
from jaxsemi.core.protocols import Simulation
from jaxsemi.core.scores import Measures, as_columns, loss_among, measures_of, with_failure
from jaxsemi.core.tracing.array_api import require_real
from jaxsemi.core.tracing.arrays import ArrayLike, collecting_refusals, is_traced, on_host
from jaxsemi.core.tracing.closure import Closure, Signature, Trace, arrays_in
from jaxsemi.core.tracing.digests import digest_of
from jaxsemi.core.user.code import blaming_user_code, is_user_defined
from jaxsemi.core.user.keys import refuse_reuse
from jaxsemi.core.user.supplied import supplying
from jaxsemi.core.user.tracing import trace_user_code
from jaxsemi.results.samples import TEXTS
from jaxsemi.study.cells import Cell
from jaxsemi.study.device.controls import (
    Supplier,
    controls_among,
    has_user_controls,
    supplier,
    with_controls,
)
from jaxsemi.study.device.loop import Share

ESTIMATOR_STREAM = 0x9E3779B9
"""Folded into a replication's key, this gives the key of every estimator that asks for one."""

NO_GRADIENT = (
    "code that is marked with @js.python has no gradient, and runs only in Study.run; "
    "compare values in a grid, or write it in JAX"
)

Traces = dict[Signature, Closure]
"""The traces of a user's code that one call has made, so that cells of one shape share theirs."""


class Replicable(Protocol):
    """A pytree that turns a key into the measures of each estimator."""

    def __call__(self, key: PRNGKeyArray) -> Sequence[Measures]: ...

    @property
    def footprint(self) -> int: ...

    @property
    def width(self) -> int: ...


class Procedure(eqx.Module):
    """A model and its distinct estimators, with their tables built."""

    simulation: Simulation
    estimators: tuple[Callable[[Any], Any], ...]
    controls: tuple[Supplier | None, ...] | None
    """For each estimator, or for those in plain Python if there is none. None if turned off."""
    loss: str = eqx.field(static=True)
    optional: tuple[str, ...] = eqx.field(static=True)
    has_user_model: bool = eqx.field(static=True)
    level: float = eqx.field(static=True)

    @classmethod
    @blaming_user_code()
    def prepare(cls, cell: Cell) -> tuple["Procedure", tuple[int, ...]]:
        """Also gives each named estimator's place: those that turn out the same are run once."""
        model, estimators = jax.tree.map(_as_real, on_host((cell.model, cell.estimators)))
        simulation, design = prepare_model(model), model.design()
        distinct: list[tuple[Callable[[Any], Any], Supplier | None]] = []
        places = []
        for name in cell.estimators:
            with at_key(f"estimators.{name}"):
                if not isinstance(design, estimators[name].design_type):
                    raise InputError(
                        f"{kind_of(type(estimators[name]))!r} is not an estimator "
                        f"for the {kind_of(type(model))!r} model"
                    )
                ready = prepare_estimator(estimators[name], design)
                prepared = ready, supplier(cell, model, simulation, estimators[name], ready)
            duplicates = [index for index, other in enumerate(distinct) if _same(prepared, other)]
            places.append(duplicates[0] if duplicates else len(distinct))
            distinct += [] if duplicates else [prepared]
        scoring = model.loss, model.optional, is_user_defined(model), cell.level
        tables, controls = tuple(each for each, _ in distinct), tuple(each for _, each in distinct)
        controls = controls or (supplier(cell, model, simulation, None, None),)
        procedure = cls(simulation, tables, controls if cell.controls else None, *scoring)
        return jax.tree.map(_as_real, procedure), tuple(places)

    def run(self, key: PRNGKeyArray) -> tuple[Any, list[Any], list[Measures]]:
        """The data, the estimates and their measures."""
        data, truth, given = self.draw(key)
        estimates, measures = self.assess(key, data, truth)
        # A bundled model's controls are made for its loss, which a test does not have.
        controls = (
            found if self.has_user_model or self.loss in each else None
            for found, each in zip(self.control(data, given), measures, strict=False)
        )
        return data, estimates, list(map(with_controls, measures, controls))

    # Users' matrix products too are kept from the three digits that a GPU gives by default.
    @jax.default_matmul_precision("highest")
    def draw(self, key: PRNGKeyArray) -> tuple[Any, Any, Any]:
        """The data, with the truth and control variates if they come with them."""
        if isinstance(self.simulation, ModelOfFunction):
            data, *rest = self.simulation.draw(key)
        else:
            data, *rest = self.simulation.simulate(key), None, None
        return map_in_order(materialise, data) if self.has_user_model else data, rest[0], rest[1]

    @jax.default_matmul_precision("highest")
    def control(self, data: Any, given: Any) -> list[Array | None]:
        """Each estimator's control variates, if any."""
        if self.controls is None:
            return [None] * max(len(self.estimators), 1)
        shared = as_vector(given)
        return [shared if each is None else as_vector(each(data)) for each in self.controls]

    @jax.default_matmul_precision("highest")
    def assess(self, key: PRNGKeyArray, data: Any, truth: Any) -> tuple[list[Any], list[Measures]]:
        """The estimates and their measures."""
        with supplying(key=threefry.fold_in(key, jnp.uint32(ESTIMATOR_STREAM)), level=self.level):
            estimates = [estimator(data) for estimator in self.estimators]
        return estimates, [self.measure(estimate, truth) for estimate in estimates]

    def __call__(self, key: PRNGKeyArray) -> list[Measures]:
        return self.run(key)[2]

    def log_prob(self, key: PRNGKeyArray) -> Array:
        """Of the discrete draws that the simulation makes from this key."""
        return jnp.asarray(getattr(self.simulation, "log_prob", lambda key: 0.0)(key), float)

    def measure(self, estimate: Any, truth: Any = None) -> Measures:
        """The model's measures, and whether the replication failed."""
        model, measures = self.simulation, {}
        model = model.knowing(truth) if isinstance(model, ModelOfFunction) else model
        with supplying(level=self.level):
            is_ours = isinstance(estimate, Test) and not self.has_user_model
            given = measures_of(entries(estimate, None)) if is_ours else model.measure(estimate)
        for name, value in given.items():
            value = require_real(jnp.asarray(value), f"the measure {name!r}")
            label = f"{name.removesuffix('[]')}[]" if value.ndim else name
            measures[label] = value.ravel() if value.ndim else value
        if self.loss not in measures and not (is_ours or isinstance(model, EstimandModel)):
            raise InputError(
                f"the model's loss is {self.loss!r}, but its scalar measures are "
                f"{', '.join(measures)}; set its `loss` to one of them"
            )
        for name in {"estimator", "replication", *TEXTS}.intersection(measures):
            raise InputError(f"a measure cannot be named {name!r}, a column of the results")
        optional = {"statistic"} if is_ours else set(self.optional) - {self.loss}
        measures = with_failure(measures, optional)
        if self.has_user_model and not isinstance(model, ModelOfFunction):
            # A measure such as p < 0.05 would hide that the estimate is NaN.
            value = estimate[0] if isinstance(estimate, Estimate | Test) else estimate
            for leaf in filter(eqx.is_inexact_array, jax.tree.leaves(value)):
                measures["failed"] |= jnp.isnan(leaf).any()
        measures["failed"] = jnp.asarray(measures["failed"], float)
        return measures


class TracedProcedure(eqx.Module):
    """The same by its trace, which is how a user's code is run: what was checked is what runs."""

    measures: Closure
    log_prob: Closure

    def __call__(self, key: PRNGKeyArray) -> list[Measures]:
        return self.measures(key)


class Loss(NamedTuple):
    """The measure whose mean is the risk."""

    name: str
    is_chosen: bool
    """Whether the study named it."""
    needs_differences: bool
    """A bundled model supplies the derivatives of its own loss only."""

    @classmethod
    def of(cls, cell: Cell) -> "Loss":
        name = cell.measure or cell.model.loss
        is_bundled = any(base.__module__.startswith(PACKAGES) for base in type(cell.model).__mro__)
        return cls(name, cell.measure is not None, is_bundled and name != cell.model.loss)


class Trial(eqx.Module):
    """A cell that is ready for the device."""

    procedure: Procedure | TracedProcedure
    refusals: dict[str, ArrayLike]
    """What might be wrong with parameters that are traced, and whether it is."""
    places: tuple[int, ...] = eqx.field(static=True)
    loss: "Loss" = eqx.field(static=True)
    footprint: int = eqx.field(static=True)
    """Roughly how many bytes one replication works in."""
    has_controls: bool = eqx.field(static=True)
    """For its first estimator."""
    has_user_controls: bool = eqx.field(static=True)
    adjustment: Callable[[Array, Array], Array] | None = None
    """What takes the place of the loss, from it and the controls."""

    @classmethod
    def prepare(cls, cell: Cell, traces: Traces | None) -> "Trial":
        """`traces` is None if the plan has no user's code."""
        return cls.with_trace(cell, traces)[0]

    @classmethod
    def with_trace(cls, cell: Cell, traces: Traces | None) -> tuple["Trial", Closure | None]:
        """With a user's code, also the closure that gives data, measures and log-probability."""
        if any(map(cell.needs_python, cell.estimators)):
            raise InputError(NO_GRADIENT)
        loss = Loss.of(cell)
        with collecting_refusals() as refusals:
            refuse_outside_ranges([cell.model, *cell.estimators.values()])
            procedure, places = Procedure.prepare(cell)
        parts = procedure.simulation, *procedure.estimators
        footprint = sum(getattr(part, "footprint", 0) for part in parts)
        if traces is None:
            has_controls = any(each is not None for each in (procedure.controls or ())[:1])
            return cls(procedure, refusals, places, loss, footprint, has_controls, False), None
        signature = Signature.of(procedure)
        if signature not in traces:
            traces[signature] = _checked_trace(procedure)
        whole = traces[signature].given(procedure)
        traced = TracedProcedure(whole.part(lambda out: out[1]), whole.part(lambda out: out[2]))
        footprint = max(footprint, footprint_of(traced.measures.trace))
        result = traced.measures.trace.result
        controls = CONTROLS in result.filled(result.shapes())[0], has_user_controls(cell.model)
        return cls(traced, refusals, places, loss, footprint, *controls), whole

    def __call__(self, key: PRNGKeyArray) -> list[Measures]:
        measures = self.procedure(key)
        return [measures[place] for place in self.places]

    @property
    def width(self) -> int:
        """Roughly how many numbers one replication gives."""
        if isinstance(self.procedure, Procedure):
            return 16
        return sum(shape.size for shape in self.procedure.measures.trace.result.shapes())

    def loss_in(self, measures: Measures) -> Array:
        """Of one estimator: NaN if the replication failed, or has no value for it."""
        return jnp.where(measures["failed"] == 0, self.score_in(measures), jnp.nan)

    def score_in(self, measures: Measures) -> Array:
        """The same, whether or not the replication failed."""
        columns = measures if self.loss.name in measures else as_columns(measures)
        is_fixed = self.loss.is_chosen or isinstance(self.procedure, Procedure)
        if (name := loss_among(columns, self.loss.name, is_fixed)) is None:
            means = [name for name in measures if name not in ("failed", CONTROLS)]
            raise unknown("measure that is a mean", self.loss.name, means)
        if self.adjustment is None:
            return columns[name]
        return self.adjustment(columns[name], controls_among(measures))

    def is_refused(self) -> Array:
        return jnp.array([False, *self.refusals.values()]).any()

    def unless_refused(self, share: Share) -> Share:
        """Code may never end on values that it was not written for."""
        return jnp.where(self.is_refused(), np.uint32(0), share)

    def digests(self) -> list[str]:
        """For each estimator, of all that a traced trial computes for it."""
        assert isinstance(self.procedure, TracedProcedure)
        measures, log_prob = self.procedure.measures, self.procedure.log_prob.digest()
        parts = (measures.part(lambda out, i=i: out[i]) for i in self.places)  # type: ignore[misc]
        return [digest_of([p.digest(), str(p.trace.result.structure), log_prob]) for p in parts]


def require_none(refusals: Mapping[str, ArrayLike]) -> None:
    """Raise the first of some refusals that applies."""
    for message in compress(refusals, refusals.values()):
        raise InputError(message)


def map_in_order(function: Callable[[Any], Any], tree: Any, table: type = dict) -> Any:
    """As `jax.tree.map`, which would sort a dict's keys and so swap `x, y = data.values()`."""

    def mapped(node: Any) -> Any:
        if type(node) is not dict:
            return function(node)
        return table((key, map_in_order(function, item, table)) for key, item in node.items())

    return jax.tree.map(mapped, tree, is_leaf=lambda node: type(node) is dict)


def footprint_of(trace: Trace, drawn: Iterable[int] = ()) -> int:
    """Roughly how many bytes each replication of a batch works in.

    Work on a fixed design is done once a batch, and counting it would only make batches small.

    Args:
        trace: its last argument is the replication's key.
        drawn: the positions of any others that differ between replications.
    """
    every = (value for step in trace.jaxpr.eqns for value in step.outvars)
    require_memory(_bytes_for(every), "one replication", "use less data, or smaller arrays")
    return _bytes_for(following(trace.jaxpr, [trace.jaxpr.invars[i] for i in (*drawn, -1)]))


def following(jaxpr: Jaxpr, sources: Sequence[Any]) -> list[Any]:
    """These variables, and all that depend on them."""
    found = dict.fromkeys(sources)
    for step in jaxpr.eqns:
        if any(isinstance(atom, Var) and atom in found for atom in step.invars):
            found |= dict.fromkeys(step.outvars)
    return list(found)


def _bytes_for(variables: Iterable[Any]) -> int:
    return 32 * max((getattr(variable.aval, "size", 0) for variable in variables), default=0)


def require_key_used(trace: Trace) -> None:
    """Its last argument is the replication's key."""
    jaxpr = trace.jaxpr
    read = [*jaxpr.outvars, *(atom for equation in jaxpr.eqns for atom in equation.invars)]
    if not any(atom is jaxpr.invars[-1] for atom in read):
        raise InputError(
            "the model does not use its key, so every replication would have the same data; "
            "draw with js.normal(key, shape) or jax.random, not with a key of your own"
        )


def _checked_trace(procedure: Procedure) -> Closure:
    """The closure from a procedure's arrays and a key to the data, measures and log-probability."""

    def outputs(procedure: Procedure, key: PRNGKeyArray) -> Any:
        data, _, measures = procedure.run(key)
        return arrays_in(data), measures, procedure.log_prob(key)

    whole = trace_user_code(outputs, procedure, jax.eval_shape(jax.random.key, 0))
    require_key_used(whole.part(lambda out: out[:2]).trace)
    for index in range(len(procedure.estimators)):  # Two estimators may well share a key.
        refuse_reuse(whole.part(lambda out, i=index: out[1][i]).trace)  # type: ignore[misc]
    return whole


def _as_real(leaf: Any) -> Any:
    """A Python float would be compiled in, and a traced one may have the caller's precision."""
    if is_traced(leaf) and jnp.issubdtype(leaf.dtype, jnp.floating):
        return leaf.astype(float)
    return np.float64(leaf) if type(leaf) is float else leaf


def _same(first: Any, second: Any) -> bool:
    structures: list[Any] = [jax.tree.structure(tree) for tree in (first, second)]
    if is_traced(first, second) or structures[0] != structures[1]:
        return False
    return all(map(np.array_equal, jax.tree.leaves(first), jax.tree.leaves(second)))
