"""The worker processes, one a core. They are kept between runs, since imports take seconds.

Each has an executor of its own, so that one that dies takes no other's work with it.
"""

import multiprocessing
import os
import pickle
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from queue import LifoQueue
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from loky import ProcessPoolExecutor
from loky.process_executor import BrokenProcessPool, TerminatedWorkerError

from jaxsemi.core.errors import InputError
from jaxsemi.core.limits import cores, host_limit
from jaxsemi.study.python import worker
from jaxsemi.study.python.worker import Answer, Piece

IDLE_SECONDS = 300
WORKER_BYTES = 2**28
"""About what a process takes once it has imported pandas and statsmodels."""
_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
SETTINGS = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES}
SETTINGS |= {"VECLIB_MAXIMUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1", "MPLBACKEND": "Agg"}
SETTINGS |= {"JAX_PLATFORMS": "cpu", "JAX_ENABLE_X64": "1"}
DIED = "the worker process died here twice, as it does from a crash or for lack of memory"


def worker_count() -> int:
    """One for each core, as far as the memory allows."""
    return max(min(cores(), 2 * host_limit() // WORKER_BYTES), 1)


def stop_workers() -> None:
    """End those that are idle, before an exit with no clean-up. Or loky warns of leaked locks."""
    for each in list(_workers(os.getpid()).queue):
        each.stop()
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":  # It holds a queue's locks a moment longer.
            thread.join(0.5)


class Pool:
    """Runs pieces of some pickled cells, for any number of threads."""

    def __init__(self, pickled: bytes) -> None:
        self._folder = TemporaryDirectory(prefix="jaxsemi-", ignore_cleanup_errors=True)
        self._code = Path(self._folder.name) / "code"
        surroundings = worker.Surroundings(Path.cwd(), sys.path, {**os.environ} | SETTINGS)
        self._code.write_bytes(pickle.dumps((surroundings, pickled)))
        self._busy: set[_Worker] = set()
        self._is_closed = False

    def run(self, pieces: Callable[[], list[Piece]]) -> list[Answer]:
        """Wait for a free worker, then make the pieces, and have it run them."""
        free = (waiting := _workers(os.getpid())).get()
        self._busy.add(free)
        try:
            return self._surviving(free, pieces())
        finally:
            self._busy.discard(free)
            waiting.put(free)

    def close(self) -> None:
        """End the work that is under way, which may be stuck."""
        self._is_closed = True
        for busy in list(self._busy):
            busy.stop()
        self._folder.cleanup()

    def _surviving(self, process: "_Worker", pieces: list[Piece]) -> list[Answer]:
        """A replication that the worker dies in is tried alone, and fails if it dies again."""
        marker = self._code.with_name(str(id(process)))
        answers: list[Answer] = []
        waiting = deque([(pieces, False)])
        while waiting and not self._is_closed:
            pieces, is_suspect = waiting.popleft()
            np.full(3, -1, np.int64).tofile(marker)
            try:
                answers += process.run(self._code, marker, pieces)
            except TerminatedWorkerError:
                process.stop()
                number, position, call = np.fromfile(marker, np.int64).tolist()
                if number < 0 and is_suspect:
                    raise InputError("a worker process dies as it loads your code") from None
                if number < 0:
                    waiting.appendleft((pieces, True))
                elif is_suspect and _is_single(pieces):
                    if call in pieces[0].fatal:
                        raise InputError(DIED) from None
                    fatal = {**pieces[0].fatal, call: DIED}
                    waiting.appendleft(([pieces[0]._replace(fatal=fatal)], True))
                else:
                    piece = pieces[number]
                    before = [*pieces[:number], piece.part(0, position)]
                    after = [piece.part(position + 1), *pieces[number + 1 :]]
                    waiting.appendleft(([piece.part(position, position + 1)], True))
                    waiting += [
                        ([p for p in rest if p.replications], False) for rest in (before, after)
                    ]
            except (BrokenProcessPool, pickle.PicklingError) as error:
                process.stop()
                raise InputError(
                    f"data or an estimate cannot be passed between processes ({error}); "
                    "use numbers, arrays, and tuples or dicts of them"
                ) from error
        return answers


def _is_single(pieces: Sequence[Piece]) -> bool:
    return sum(len(piece.replications) for piece in pieces) == 1


class _Worker:
    """One process, which is started when it is first needed."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._code: Path | None = None
        # A child of `multiprocessing`, such as a Dask worker, waits for its own before it ends.
        Finalize(None, self.stop, exitpriority=100)

    def run(self, code: Path, marker: Path, pieces: list[Piece]) -> list[Answer]:
        if self._executor and code != self._code and self._call(worker.is_outdated):
            self.stop()
        self._code = code
        return self._call(worker.run_pieces, code, marker, pieces)

    def stop(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.shutdown(kill_workers=True)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self._executor is None:
            # Dask's workers are daemons, which may have no children. Ours end with their parent.
            multiprocessing.current_process().daemon = False
            start = {"initializer": worker.start, "initargs": (os.getpid(),), "env": SETTINGS}
            self._executor = ProcessPoolExecutor(1, timeout=IDLE_SECONDS, **start)
        return self._executor.submit(function, *arguments).result()


@cache
def _workers(process: int) -> LifoQueue[_Worker]:
    """Those that are free. A forked process cannot use its parent's."""
    free = LifoQueue[_Worker]()
    for _ in range(worker_count()):
        free.put(_Worker())
    return free
