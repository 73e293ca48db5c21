"""A plan compiled once, and called for any replications."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from jaxsemi.core.errors import at_key
from jaxsemi.core.tracing.arrays import noting_buckets, padding_to
from jaxsemi.core.tracing.closure import Closure, Signature
from jaxsemi.core.tracing.digests import INCOMPARABLE
from jaxsemi.core.tracing.internals import precision
from jaxsemi.results.samples import Arm, Samples
from jaxsemi.study.derivatives.rows import with_slopes
from jaxsemi.study.device.devices import Device
from jaxsemi.study.device.executor import Code, Executor, Request, shares_of
from jaxsemi.study.device.groups import Fused
from jaxsemi.study.device.layout import Layout
from jaxsemi.study.device.loop import key_of
from jaxsemi.study.device.stages import Staged, is_edited
from jaxsemi.study.device.trial import Replicable, Traces, Trial
from jaxsemi.study.plan import Plan
from jaxsemi.study.run import rounding
from jaxsemi.study.run.centring import require_centred

SHORT_BYTES = 2**32
"""A run whose replications' footprints sum to less takes no longer than compiling it does."""
SHORT_BUNDLED_BYTES = 2**34
"""Below this, the bundled code gains more by being compiled the quickest way than its run loses."""
MOST_FUSED = 4
"""More shapes than this are many, and compiling them matters more than running them."""


class Unit(Protocol):
    """Some cells, with the executables that compute them."""

    cells: list[int]
    capacity: int
    """The most replications of a cell that one call covers on one lane."""
    requests: list[Request]

    def load(self, codes: Mapping[Request, Code]) -> dict[int, Layout]:
        """Take what was requested, and give each cell's layout."""

    def __call__(self, shares: np.ndarray) -> Iterator[np.ndarray]:
        """Each cell's table on each device, from a share for each device and cell."""


class Program:
    """The compiled code for all cells. Building it checks every cell.

    Args:
        arms: the cells and estimators to include; by default all.
        is_kept: it may be called again and again, so no speed is given up for quicker compiling.
        traces: those of a user's code that this call has made already.
    """

    def __init__(
        self,
        plan: Plan,
        devices: list[Device],
        arms: Collection[Arm] | None = None,
        is_kept: bool = True,
        traces: Traces | None = None,
    ) -> None:
        self.devices, self._plan, self._executor = devices, plan, Executor.of(plan, devices)
        self.estimators: dict[int, list[str]] = {}
        for cell, name in plan.arms():
            if arms is None or (cell, name) in arms:
                self.estimators.setdefault(cell, []).append(name)

        executor = self._executor
        with precision(executor.x64), nullcontext() if is_kept else padding_to(self._one_size()):
            trials, wholes = self._trials(traces or plan.new_traces())
            self._units = self._divide(trials, wholes, is_kept)
            codes = executor.compile_all([x for unit in self._units for x in unit.requests])
        self._layouts = {cell: x for each in self._units for cell, x in each.load(codes).items()}
        footprints = {cell: trial.footprint for cell, trial in trials.items()}
        self.lanes = executor.lanes(max(footprints.values()))
        """How many ranges run side by side: one a GPU, or one a core."""
        batches = {x: executor.batch_size(x, plan.replications) for x in set(footprints.values())}
        self.batches = {cell: batches[footprint] for cell, footprint in footprints.items()}
        if plan.has_user_code and not executor.x64:
            self._compare_with_float64(arms)

    def __call__(self, ranges: Mapping[int, range]) -> Samples:
        """Run these replications of each of these cells."""
        ranges = {cell: wanted for cell, wanted in ranges.items() if wanted}
        sizes = {cell: (self._layouts[cell].rows, len(ranges[cell])) for cell in ranges}
        tables = {cell: np.empty(size, self._plan.precision) for cell, size in sizes.items()}

        def run(unit: Unit, shares: np.ndarray) -> None:
            for position, found in enumerate(unit(shares)):
                cell = unit.cells[position]
                for lane, (start, count) in enumerate(shares[:, position].tolist()):
                    if count:
                        offset = start - ranges[cell].start
                        tables[cell][:, offset : offset + count] = found[lane, :, :count]

        calls = [(unit, shares) for unit in self._units for shares in self._calls(unit, ranges)]
        self._executor.on_lanes(run, calls, self.lanes)
        samples = {}
        for cell, table in tables.items():
            found = self._layouts[cell].columns(table, ranges[cell])
            for name, columns in zip(self.estimators[cell], found, strict=True):
                samples[cell, name] = columns
                if self._plan.has_user_code:
                    with at_key(f"estimators.{name}"):
                        self._plan.cells[cell].model.check_sample(columns)
        return samples

    def _calls(self, unit: Unit, ranges: Mapping[int, range]) -> Iterator[np.ndarray]:
        """The shares of each call, so that every lane has as much to do."""
        wanted = [ranges.get(cell, range(0)) for cell in unit.cells]
        count = self.lanes * -(-max(map(len, wanted)) // (unit.capacity * self.lanes))
        if count:
            shares = np.stack([shares_of(each, count) for each in wanted], axis=1)
            yield from shares.reshape(-1, len(self.devices), len(wanted), 2)

    def _is_short(self, footprints: int, limit: int = SHORT_BYTES) -> bool:
        return footprints * self._plan.replications < limit

    def _may_pad(self) -> bool:
        every = (each for cell in self._plan.cells for each in cell.estimators.values())
        return not self._plan.has_user_code and all(each.ignores_padding for each in every)

    def _one_size(self) -> dict[int, int]:
        """For a short run of the bundled code, the padding that lets all its cells share code."""
        if not self._may_pad() or len(self.estimators) == 1:
            return {}
        with noting_buckets() as largest:
            for index, names in self.estimators.items():
                cell = self._plan.cells[index].only(names)
                with cell.named_in_errors():
                    footprint = Trial.prepare(cell, None).footprint
                if not self._is_short(footprint * len(self.estimators)):
                    return {}
        return largest

    def _trials(self, traces: Traces | None) -> tuple[dict[int, Replicable], dict[int, Closure]]:
        """Each cell's trial, and its whole trace if that can be cut into stages."""
        plan, key = self._plan, key_of(self._plan.seed)
        trials, wholes = dict[int, Replicable](), dict[int, Closure]()
        for index, names in self.estimators.items():
            cell = plan.cells[index].only(names)
            with cell.named_in_errors():
                # Plain values come first even where they are then traced: they get every check.
                plain, whole = Trial.with_trace(cell, traces)
                cell.check_estimators()
                require_centred(self._executor, plain, key)
                trials[index] = plain
                if paths := plan.cells[index].real_paths(plan.gradients):
                    trials[index] = with_slopes(
                        self._executor, plan.cells[index], names, paths, key, traces
                    )
                elif whole is not None and Staged.suits(whole):
                    wholes[index] = whole
        return trials, wholes

    def _divide(
        self, trials: dict[int, Any], wholes: dict[int, Closure], is_kept: bool
    ) -> list[Unit]:
        """Stages spare compiling, and fused cells run about a fifth faster."""
        executor, shared = self._executor, (key_of(self._plan.seed), self._plan.replications)
        alike = dict[Signature, dict[int, Replicable]]()
        for cell, trial in trials.items():
            alike.setdefault(Signature.of(trial), {})[cell] = trial
        groups, footprints = list(alike.values()), sum(x.footprint for x in trials.values())
        is_short = self._is_short(footprints, SHORT_BUNDLED_BYTES)
        is_short &= not (is_kept or self._plan.has_user_code)
        # Padded groups have most of their loops in common. Others compile sooner side by side.
        if self._may_pad() and len(groups) <= MOST_FUSED:
            return [Fused(executor, groups, *shared, is_short)]

        may_stage = len(self.devices) == 1 and self.devices[0].platform == "cpu"
        may_stage &= self._is_short(footprints)
        units = list[Unit]()
        for group in groups:
            if (may_stage and group.keys() <= wholes.keys()) and (
                not is_kept or len(groups) > MOST_FUSED or is_edited(wholes[min(group)], executor)
            ):
                units += (Staged(executor, i, trials[i], wholes[i], *shared) for i in group)
            else:
                units.append(Fused(executor, [group], *shared, is_short))
        Staged.join_models([unit for unit in units if isinstance(unit, Staged)])
        return units

    def _compare_with_float64(self, arms: Collection[Arm] | None) -> None:
        pilot = dict.fromkeys(self.estimators, range(rounding.PILOT))
        plan = replace(
            self._plan, asked_precision="float64", gradients=(), replications=rounding.PILOT
        )
        rounding.require_agreement(self(pilot), Program(plan, self.devices, arms)(pilot))


def trace_digests(plan: Plan, traces: Traces) -> dict[Arm, str | None]:
    """For each arm, a digest of all that it computes, or None if it calls plain Python."""
    digests = dict.fromkeys(plan.arms())
    for index, cell in enumerate(plan.cells):
        names = [name for name in cell.estimators if not cell.needs_python(name)]
        with precision(plan.precision == "float64"), cell.named_in_errors():
            found = Trial.prepare(cell.only(names), traces).digests() if names else []
        for name, digest in zip(names, found, strict=True):
            digests[index, name] = None if digest.startswith(INCOMPARABLE) else digest
    return digests
