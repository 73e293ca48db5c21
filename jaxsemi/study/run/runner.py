"""A run that may be long: in jobs, stored as they finish, until it is done or out of time.

Tracing, compiling and jobs may never end, so they run in the background, and this thread waits.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsemi.core.background import ABANDONED, POLL_SECONDS, in_background, interruptibly
from jaxsemi.core.errors import InputError
from jaxsemi.results.findings import Findings
from jaxsemi.results.outline import Outline
from jaxsemi.results.samples import Arm, Samples, first_of, merge, require_room, row_count, span
from jaxsemi.study.plan import Plan
from jaxsemi.study.python.failures import require_some_estimate
from jaxsemi.study.run.at_once import describe_run, require_measure, summing
from jaxsemi.study.run.engines import Compiled, Engine, LocalEngine, arm_digests
from jaxsemi.study.run.schedule import Job, Jobs, Work, divide_work, gaps
from jaxsemi.study.run.stopping import first_counts, next_counts
from jaxsemi.study.shard import Shard

if TYPE_CHECKING:
    from jaxsemi.study.store.folder import Folder

Progress = Callable[[int, int], None]
"""Called with the rows of the table of replications computed so far, and the rows planned."""

STORE_SECONDS = 4.0
STORE_ROWS = 2**20
GRACE_SECONDS = 10.0
"""How long past the time limit to wait for the jobs under way."""
FIRST_GRACE_SECONDS = 30.0
"""The same until one job is done, so that a run gets further than the last; and for the summary."""


class Overdue(InputError):
    """The time limit and its grace have passed."""


def open_engine(plan: Plan, device: str | None, scheduler: Any) -> AbstractContextManager[Engine]:
    if scheduler is None:
        return LocalEngine(plan, device)
    from jaxsemi.study.run.cluster import cluster_engine

    return cluster_engine(plan, device, scheduler)


class Runner:
    """One run of a study, which computes only what its folder, if it has one, does not hold."""

    def __init__(
        self,
        plan: Plan,
        outline: Outline,
        engine: Engine,
        shard: Shard,
        time_limit: float = math.inf,
        progress: Progress | None = None,
    ) -> None:
        if shard.count > 1 and plan.stops_early:
            raise InputError(
                "relative_mcse and mcse need all of a cell's replications in one run, so they "
                "cannot be used with --shard; use --scheduler, or a fixed number of replications"
            )
        if shard.count > plan.replications:
            raise InputError(f"--shard: {shard.count} shards are more than the replications")
        self._plan, self._outline, self._engine = plan, outline, engine
        self._shard, self._progress = shard, progress
        self._started = time.perf_counter()
        self._deadline = self._started + time_limit
        self._chunks: list[Samples] = []
        self._held: dict[Arm, list[range]] = {arm: [] for arm in plan.arms()}
        self._programs: list[tuple[Work, Compiled]] = []
        self._seconds = {"compile": 0.0, "execute": 0.0}
        self._computed = self._planned = 0

    def in_memory(self) -> Findings:
        for _ in self._compute():
            pass
        return self._findings(self._is_complete())

    def into(self, path: Path) -> Findings:
        """Bad input is found, by compiling, before the folder is touched."""
        from jaxsemi.study.store.folder import Folder  # Only a stored run waits for Arrow.

        digests = self._compiling(partial(arm_digests, self._plan, self._engine.traces))
        folder = Folder(path, self._outline, self._plan.precision, digests, self._recompute)
        self._take_stock(folder, self._shard)
        for work in next(self._stages(self._shard), []):
            self._program(work)
        with folder.claimed(self._shard, self._run() | {"complete": False}, self._pause):
            self._take_stock(folder, self._shard)
            try:
                _store(self._compute(), folder.add)
            except KeyboardInterrupt:
                self._sum_up(folder)
                raise
            return self._sum_up(folder)

    def _take_stock(self, folder: "Folder", shard: Shard) -> None:
        """Learn what the folder holds, and load this shard's share of it."""
        self._held = folder.ranges()
        self._chunks += folder.load(shard.share(range(self._plan.replications)))

    def _sum_up(self, folder: "Folder") -> Findings:
        """A shard sums up its own share, and leaves the folder's summary to the last of them."""
        with folder.summing_up():
            self._take_stock(folder, self._shard)
            if complete := self._is_complete():
                self._take_stock(folder, Shard())
            findings = self._findings(complete, folder.path)
            folder.save(findings, with_summary=complete or self._shard.count == 1)
        return findings

    def _findings(self, complete: bool, folder: Path | None = None) -> Findings:
        samples, begun = self._samples(), max(self._deadline, time.perf_counter())

        def check() -> None:
            if time.perf_counter() > begun + FIRST_GRACE_SECONDS:
                raise Overdue(
                    f"the summary had not ended {FIRST_GRACE_SECONDS:.0f} s after the time limit; "
                    "look for an endless loop in the model's summarise, or run with no limit"
                )

        sum_up = interruptibly(partial(summing, self._plan, self._outline, samples), check)
        if folder:
            sum_up()  # The total time includes it.
        run = self._run() | {"complete": complete}
        return Findings(self._outline, samples, sum_up, run, folder)

    def _samples(self) -> Samples:
        self._chunks = [merge(self._chunks)]
        return first_of(self._chunks[0], self._plan.replications)

    def _is_complete(self) -> bool:
        return next(self._stages(Shard()), None) is None

    def _run(self) -> dict[str, Any]:
        device = self._programs[0][1].device if self._programs else "none"
        seconds = self._seconds | {"total": time.perf_counter() - self._started}
        run = describe_run(self._plan, device, len(self._programs), seconds, self._computed)
        return run | ({"shard": "{}/{}".format(*self._shard)} if self._shard.count > 1 else {})

    def _stages(self, shard: Shard) -> Iterator[list[Work]]:
        """All that is missing, at once or, with a target precision, a look at a time."""
        counts = first_counts(self._plan)
        while counts:
            self._size = sum(counts.values()) * len(self._outline.estimators), max(counts.values())
            require_room(*self._size, self._chunks[0] if self._chunks else {})
            missing = {
                (cell, name): gaps(self._held[cell, name], shard.share(range(count)))
                for cell, count in counts.items()
                for name in self._outline.estimators
            }
            if works := divide_work(missing):
                yield works
            if not self._plan.stops_early:
                return
            counts = next_counts(self._plan, self._outline, self._samples(), counts)

    def _compute(self) -> Iterator[list[Samples]]:
        """The replications of the jobs that have just finished, if any, several times a second."""
        try:
            for works in self._stages(self._shard):
                self._planned += sum(work.rows() for work in works)
                for chunks in (
                    chunks for work in works for chunks in self._execute(work, self._keep)
                ):
                    yield chunks
                    if self._progress:
                        self._progress(self._computed, self._planned)
                if self._computed < self._planned:
                    return
        except Overdue:
            if not self._computed:
                raise

    def _keep(self, chunk: Samples) -> None:
        if not self._computed:
            require_room(*self._size, chunk)
        if not any(self._chunks):
            require_measure(self._plan, chunk)
        self._chunks.append(chunk)
        share = self._shard.share(range(self._plan.replications))
        require_some_estimate(self._plan, self._chunks, share.start)
        self._computed += row_count(chunk)
        for arm, columns in chunk.items():
            self._held[arm].append(span(columns))

    def _recompute(self, wanted: Mapping[Arm, list[range]]) -> Samples:
        chunks: list[Samples] = []
        for work in divide_work(wanted):
            list(self._execute(work, chunks.append))
        return merge(chunks)

    def _execute(self, work: Work, keep: Callable[[Samples], None]) -> Iterator[list[Samples]]:
        if self._is_out_of_time():
            return
        program = self._program(work)
        jobs, started = Jobs(work, program.steps), time.perf_counter()
        running: dict[Future[Samples], tuple[Job, float]] = {}

        def top_up() -> None:
            while jobs and len(running) < self._engine.slots() and not self._is_out_of_time():
                job = jobs.take()
                future, _ = in_background(partial(program.call, job.ranges))
                running[future] = job, time.perf_counter()

        try:
            top_up()
            while running:
                chunks = []
                for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                    job, submitted = running.pop(future)
                    jobs.learn(job, time.perf_counter() - submitted)
                    chunks.append(future.result())
                    keep(chunks[-1])
                top_up()
                yield chunks
                if running:
                    self._refuse_to_wait_longer()
        finally:
            self._seconds["execute"] += time.perf_counter() - started
            if running:
                ABANDONED.set()

    def _program(self, work: Work) -> Compiled:
        for earlier, program in self._programs:
            if all(
                earlier.estimators.get(cell) == names for cell, names in work.estimators.items()
            ):
                return program
        self._programs.append((work, self._compiling(partial(self._compile, work.arms()))))
        return self._programs[-1][1]

    def _compile(self, arms: Collection[Arm]) -> Compiled:
        """Tracing keeps only one core busy, so meanwhile another works ahead on the summary."""
        waiting = deque(() if self._plan.has_user_code else arms)

        def work_ahead() -> None:
            while waiting:
                cell, name = waiting.popleft()
                model, estimators = self._plan.code.cells[cell]
                model.prepare_summary(estimators[name])

        ahead, _ = in_background(work_ahead)
        try:
            return self._engine.compile(arms)
        finally:
            waiting.clear()
            wait([ahead])  # If it has failed, so will the summary.

    def _compiling(self, task: Callable[[], Any]) -> Any:
        started = time.perf_counter()
        outcome = interruptibly(task, self._refuse_to_wait_longer)
        self._seconds["compile"] += time.perf_counter() - started
        return outcome

    def _pause(self) -> None:
        time.sleep(POLL_SECONDS)
        self._refuse_to_wait_longer()

    def _is_out_of_time(self) -> bool:
        return self._computed > 0 and time.perf_counter() > self._deadline

    def _refuse_to_wait_longer(self) -> None:
        grace = GRACE_SECONDS if self._computed else FIRST_GRACE_SECONDS
        if time.perf_counter() > self._deadline + grace:
            raise Overdue(
                f"nothing new had been computed {grace:.0f} s after the time limit; raise the "
                "limit, lower batch_size, or look for an endless loop in the model or an estimator"
            )


def _store(arrivals: Iterable[list[Samples]], add: Callable[[list[Samples]], None]) -> None:
    """Gather chunks into files: often at first, then every few seconds, and however it ends."""
    waiting: list[Samples] = []
    started = stored = time.perf_counter()
    try:
        for chunks in arrivals:
            waiting += chunks
            now = time.perf_counter()
            is_due = now - stored > min(stored - started + POLL_SECONDS, STORE_SECONDS)
            if waiting and (is_due or sum(map(row_count, waiting)) >= STORE_ROWS):
                add(waiting)
                waiting, stored = [], now
    finally:
        if waiting:
            add(waiting)
