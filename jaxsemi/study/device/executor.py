"""The executor. It owns the precision, the devices, the threads and the compiled code."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import as_completed, wait
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxsemi.core.background import ABANDONED, in_background, interruptibly
from jaxsemi.core.limits import cores
from jaxsemi.core.rewriting.rewriter import rewritten
from jaxsemi.core.tracing.arrays import power_of_two
from jaxsemi.core.tracing.closure import Signature, arrays_in
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.code import blaming_user_code
from jaxsemi.study.device import devices as hardware
from jaxsemi.study.device.traces import traced_once
from jaxsemi.study.plan import Plan

Task = Callable[..., Any]
"""`task(*operands, share)`, where the share says which replications one lane takes.

It must be a module's own function: with the operands' signature, it identifies the compiled code.
"""


class Request(NamedTuple):
    """All that decides a task's compiled code."""

    task: Task
    operands: Signature
    share_shape: tuple[int, ...]
    is_short: bool = False
    """Its run is short, and its operands hold any user's code as traces that show all of it."""


class Code(NamedTuple):
    """A compiled task."""

    call: Callable[[list[Any], np.ndarray], list[jax.Array]]
    """From the operands' arrays and a share for each device, to arrays with a row for each."""
    result: Signature


ON_COMPILED = ContextVar[Callable[[int, int], None]]("on_compiled", default=lambda *_: None)
"""Called with how many of a study's executables are ready, and how many it has."""

_TRACING = threading.RLock()
"""Two traces at once would both end late, with XLA idle. A user's may never end, so it is free."""


@dataclass(frozen=True)
class Executor:
    """Runs tasks on lanes. A lane is a core of the CPU, or a GPU."""

    devices: tuple[hardware.Device, ...]
    x64: bool
    has_user_code: bool
    fixed_batch: int | None = None

    @classmethod
    def of(cls, plan: Plan, devices: Iterable[hardware.Device]) -> "Executor":
        x64 = plan.precision == "float64"
        return cls(tuple(devices), x64, plan.has_user_code, plan.batch_size)

    def lanes(self, footprint: int) -> int:
        return (
            len(self.devices) if len(self.devices) > 1 else hardware.lanes(footprint, *self.devices)
        )

    def batch_size(self, footprint: int, replications: int) -> int:
        share = -(-replications // self.lanes(footprint))
        fitting = hardware.batch_size(footprint, share, self.devices[0])
        if self.has_user_code and self.devices[0].platform == "cpu":
            # A trace shows its largest array, and plain code keeps many of that size.
            in_cache = power_of_two(hardware.CPU_BATCH_BYTES // (8 * footprint + 1) + 1)
            fitting = min(fitting, max(in_cache, 16))
        return self.fixed_batch or fitting

    def place(self, arrays: list[Any]) -> list[jax.Array]:
        """A copy of each array on every device."""
        with precision(self.x64), jax.core.eval_context():
            return jax.device_put(arrays, NamedSharding(_mesh(self.devices), PartitionSpec()))

    def compile(self, request: Request) -> Code:
        """Compile a task, or find it compiled."""
        with precision(self.x64), jax.core.eval_context():
            return _compile(*request, self)

    def compile_all(self, requests: Iterable[Request]) -> dict[Request, Code]:
        """Side by side: one thread traces while the others are in XLA."""
        codes, wanted, report = dict[Request, Code](), dict.fromkeys(requests), ON_COMPILED.get()

        def compile_one(request: Request) -> None:
            codes[request] = self.compile(request)
            report(len(codes), len(wanted))

        _side_by_side(compile_one, [(each,) for each in wanted], cores() + 1, may_stick=False)
        return codes

    def on_lanes(self, work: Callable[..., None], calls: list[Any], lanes: int) -> None:
        """`work(*call)` for each call, which gives a share to every device."""
        # A second thread fetches one call's results while a GPU runs the next.
        threads = lanes // len(self.devices) if self.devices[0].platform == "cpu" else 2
        with jax.enable_x64(self.x64):
            _side_by_side(work, calls, threads, self.has_user_code)

    def call(self, task: Task, *operands: Any) -> Any:
        """`task(*operands)`, once."""
        first = replace(self, devices=self.devices[:1])
        return first._results(_once, (task, *operands), np.zeros(1, np.uint32))[0]

    def total(self, task: Task, operands: Any, replications: range, footprint: int) -> Any:
        """The sum over the lanes of `task(*operands, batch size, share)`."""
        batch, lanes = self.batch_size(footprint, len(replications)), self.lanes(footprint)
        results = self._results(task, (*operands, batch), shares_of(replications, lanes))
        return jax.tree.map(lambda *parts: np.sum(parts, axis=0), *results)

    def _results(self, task: Task, operands: Any, shares: np.ndarray) -> list[Any]:
        """The task's result for each share, on a lane of its own."""
        with precision(self.x64):
            code = self.compile(Request(task, Signature.of(operands), shares.shape[1:]))
        arrays, width = self.place(arrays_in(operands)), len(self.devices)
        results: list[Any] = [None] * len(shares)

        def run(first: int) -> None:
            found = jax.device_get(code.call(arrays, shares[first : first + width]))
            for lane in range(width):
                results[first + lane] = code.result.filled(array[lane] for array in found)

        self.on_lanes(run, [(first,) for first in range(0, len(shares), width)], len(shares))
        return results


class InlineExecutor(Executor):
    """Traces tasks into the program of a caller who is under `jit`, as its one lane."""

    def call(self, task: Task, *operands: Any) -> Any:
        return task(*operands)

    def total(self, task: Task, operands: Any, replications: range, footprint: int) -> Any:
        batch = self.batch_size(footprint, len(replications))
        return task(*operands, batch, jax.numpy.asarray(shares_of(replications, 1)[0]))


def _side_by_side(
    work: Callable[..., None], calls: list[Any], threads: int, may_stick: bool
) -> None:
    """This thread only waits, so that Ctrl-C reaches it even if the work is stuck."""
    waiting = iter(calls := list(calls))

    def serve() -> None:
        for call in waiting:
            work(*call)

    if len(calls) == 1 and not may_stick:
        return serve()
    servers = [in_background(serve)[0] for _ in calls[:threads]]
    try:
        for served in as_completed(servers):
            if served.exception() and not may_stick:
                calls.clear()
                wait(servers)  # Python aborts if it exits while a thread is inside XLA.
            served.result()
    except KeyboardInterrupt:
        ABANDONED.set()
        raise
    finally:
        calls.clear()


def shares_of(replications: range, count: int) -> np.ndarray:
    """So many shares of nearly equal size."""
    edges = replications.start + np.arange(count + 1) * len(replications) // count
    return np.column_stack([edges[:-1], np.diff(edges)]).astype(np.uint32)


def _once(task: Task, *operands: Any) -> Any:
    return task(*operands[:-1])


def _mesh(devices: tuple[hardware.Device, ...]) -> Mesh:
    return Mesh(np.array(devices), ("devices",))


@lru_cache(maxsize=256)
@blaming_user_code()
def _compile(
    task: Task,
    operands: Signature,
    share_shape: tuple[int, ...],
    is_short: bool,
    executor: Executor,
) -> Code:
    """The executable takes a share for each device, and the devices never communicate."""
    results, device, mesh = [], executor.devices[0], _mesh(executor.devices)

    def lane(share: jax.Array, *arrays: Any) -> list[Any]:
        result = task(*operands.filled(arrays), share[0])
        results.append(Signature.of(result))
        return [array[None] for array in arrays_in(result)]

    def lanes(arrays: list[Any], shares: jax.Array) -> list[Any]:
        changed = rewritten(lane, device.platform == "cpu", executor.has_user_code, is_short)
        return changed(shares, *arrays)

    def placed(shape: Any, dtype: Any, spec: PartitionSpec) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(mesh, spec))

    whole, split = PartitionSpec(), PartitionSpec("devices")
    specs: Any = {"mesh": mesh, "in_specs": (whole, split), "out_specs": split, "check_vma": False}
    function = jax.jit(jax.shard_map(lanes, **specs) if mesh.size > 1 else lanes)
    arrays = [placed(array.shape, array.dtype, whole) for array in operands.shapes()]
    arguments = arrays, placed((mesh.size, *share_shape), np.uint32, split)
    with nullcontext() if executor.has_user_code else _TRACING:
        if mesh.size == 1 and (is_short or (task is not _once and not executor.has_user_code)):
            identity = task, operands, share_shape, executor.x64
            function = traced_once(function, arguments, results, identity, device)
        lowered = function.lower(*arguments)
    options = hardware.compiler_options(device, lowered, executor.has_user_code)
    options = options and options | (hardware.short_run_options() if is_short else {})
    return Code(interruptibly(partial(lowered.compile, options)), results[0])
