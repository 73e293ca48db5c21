"""Cells compiled whole, from the key to the measures, with one copy of the code for each shape."""

from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsemi.core.tracing.arrays import ArrayLike, power_of_two
from jaxsemi.core.tracing.closure import Signature, arrays_in
from jaxsemi.study.device.executor import Code, Executor, Request
from jaxsemi.study.device.layout import Layout
from jaxsemi.study.device.loop import collect, replication_keys
from jaxsemi.study.device.trial import Replicable

CPU_CAPACITY = 2048
"""How many replications a call covers. If they are light, up to 16 times as many."""
GPU_CAPACITY = 2**17
COSTLY_BYTES = 2**16
"""A replication with such a footprint takes several microseconds."""


class Group(eqx.Module):
    """Cells that differ only in their arrays, which are stacked. They share compiled code."""

    trials: Replicable
    count: int = eqx.field(static=True)
    batch: int = eqx.field(static=True)


class Fused:
    """Some groups as one executable.

    Args:
        members: for each group, the trial of each of its cells.
        is_short: compile it the quickest way, though it then runs slower. Not for a user's code.
    """

    def __init__(
        self,
        executor: Executor,
        members: list[dict[int, Replicable]],
        key: ArrayLike,
        replications: int,
        is_short: bool,
    ) -> None:
        self._groups = [_group(executor, list(each.values()), replications) for each in members]
        self.cells = [cell for each in members for cell in each]
        self.capacity = _capacity(executor, self._groups, replications)
        operands = self._groups, key, self.capacity
        self._arrays = executor.place(arrays_in(operands))
        share_shape = len(self.cells), 2
        self.requests = [Request(_run_groups, Signature.of(operands), share_shape, is_short)]

    def load(self, codes: Mapping[Request, Code]) -> dict[int, Layout]:
        self._code = codes[self.requests[0]]
        pairs = zip(self._groups, self._code.result.leaves[1:], strict=True)
        self._layouts = [layout for group, layout in pairs for _ in range(group.count)]
        return dict(zip(self.cells, self._layouts, strict=True))

    def __call__(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        (table,), first = jax.device_get(self._code.call(self._arrays, shares)), 0
        for layout in self._layouts:
            yield table[:, first : first + layout.rows]
            first += layout.rows


def _group(executor: Executor, trials: list[Replicable], replications: int) -> Group:
    batch = executor.batch_size(trials[0].footprint, replications)
    return Group(jax.tree.map(stacked, *trials), len(trials), batch)


def _capacity(executor: Executor, groups: list[Group], replications: int) -> int:
    batch = max(group.batch for group in groups)
    width = sum(group.trials.width * group.count for group in groups)
    if executor.devices[0].platform == "cpu":
        footprint = sum(group.trials.footprint * group.count for group in groups)
        light = min(2**28 // (footprint + 1), 2**20 // width, 16 * CPU_CAPACITY)
        wanted = max(min(CPU_CAPACITY, 2**22 // width), light)
    else:
        share = power_of_two(-(-replications // len(executor.devices)))
        wanted = min(share, GPU_CAPACITY, 2**25 // width)
    return batch * max(wanted // batch, 1)


def stacked(*leaves: Any) -> Any:
    """The same leaf of several trees: arrays along a new first axis, and anything else once."""
    if not eqx.is_array(leaves[0]):
        return leaves[0]
    is_key = jax.dtypes.issubdtype(leaves[0].dtype, jax.dtypes.prng_key)
    return jnp.stack(leaves) if is_key else np.stack(leaves)


def _run_groups(groups: list[Group], key: ArrayLike, capacity: int, shares: Array) -> list[Any]:
    """Every cell's rows in one array, so that one transfer brings them back; then the layouts."""
    pieces = jnp.split(shares, np.cumsum([group.count for group in groups])[:-1])
    pairs = zip(groups, pieces, strict=True)
    tables, layouts = zip(*(_run_group(group, key, capacity, x) for group, x in pairs), strict=True)
    return [jnp.concatenate([table.reshape(-1, capacity) for table in tables]), *layouts]


def _run_group(group: Group, key: ArrayLike, capacity: int, shares: Array) -> tuple[Array, Layout]:
    (arrays, static), layouts = eqx.partition(group.trials, eqx.is_array), []
    is_costly = group.trials.footprint >= COSTLY_BYTES

    def run_cell(cell: tuple[Replicable, Array]) -> Array:
        def rows(key: Array) -> Array:
            vector, layout = Layout.flatten(eqx.combine(cell[0], static)(key), is_costly)
            layouts.append(layout)
            return vector

        def of_batch(indices: Array) -> Array:
            return jax.vmap(rows, out_axes=-1)(replication_keys(key, indices))

        return collect(of_batch, cell[1], group.batch, capacity)

    if group.count > 1:
        return jax.lax.map(run_cell, (arrays, shares)), layouts[0]
    return run_cell(jax.tree.map(lambda leaf: leaf[0], (arrays, shares))), layouts[0]
