"""`jaxsemi run`: a study, into a folder."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxsemi.cli.options import Config, Device, Settings, load_study, option, say
from jaxsemi.cli.progress import progress_bar
from jaxsemi.cli.signals import stopping_on_signals
from jaxsemi.core.errors import located
from jaxsemi.core.files import Occupied, default_folders

if TYPE_CHECKING:
    from jaxsemi.study.result import Result
    from jaxsemi.study.study import Study

FAILURES_NAMED = 5
FOR_REPORTS = "jaxsemi.report.writing", "matplotlib.backends.backend_pdf"


def run(
    config: Config,
    out: Annotated[
        Path | None, option("DIR", "By default results/NAME. A run there is resumed.")
    ] = None,
    settings: Settings = None,
    device: Device = None,
    time_limit: Annotated[str | None, option("TIME", "Stop after 90s, 10min or 2h, say.")] = None,
    shard: Annotated[str, option("I/K", "Compute the I-th of K shares, counted from 0.")] = "0/1",
    scheduler: Annotated[
        str | None, option("ADDRESS", "Compute on a Dask cluster's workers.")
    ] = None,
    report: Annotated[bool, typer.Option(help="Write report.html and figures/ too.")] = True,
) -> None:
    """Run a study, store its replications and print its summary."""
    study = load_study(config, settings)
    from jaxsemi.report.terminal import print_summary
    from jaxsemi.study.device.devices import describe_devices, find_devices

    where = f"the cluster at {scheduler}" if scheduler else describe_devices(find_devices(device))
    say(f"Running on {where}")
    options = {"device": device, "shard": shard, "scheduler": scheduler, "time_limit": time_limit}
    loading = _loading_while_compiling(*FOR_REPORTS) if report else nullcontext()
    with loading, progress_bar() as bar, stopping_on_signals(bar) as progress, located(config):
        result = run_into(out, study, progress=progress, **options)
    print_summary(result)
    # Shards leave the report to the last of them.
    if report and result.folder and (result.run["complete"] or "shard" not in result.run):
        from jaxsemi.report.writing import write_report

        write_report(result, result.folder)
    changes = [word for change in settings or () for word in ("--set", change)]
    for line in (*_failures(result, [config, *changes]), *_outcome(result)):
        say(line)


def run_into(out: Path | None, study: "Study", **options: Any) -> "Result":
    """Run in `out`; with none, in the first default folder that no other design has taken."""
    for tried, folder in enumerate(default_folders(study.name) if out is None else ()):
        try:
            return study.run(out=folder, **options)
        except Occupied as refusal:
            if not tried:
                say(f"Using another folder, since {refusal.reason}")
    return study.run(out=out, **options)


@contextmanager
def _loading_while_compiling(*modules: str) -> Iterator[None]:
    """Python is idle while XLA compiles, which is time enough to import matplotlib."""
    from jax import monitoring

    loader = threading.Thread(target=lambda: list(map(import_module, modules)))
    first = threading.Lock()  # Several threads may be lowering at once.

    def start_once_lowered(event: str, duration_secs: float, **details: Any) -> None:
        if event.endswith("jaxpr_to_mlir_module_duration") and first.acquire(blocking=False):
            loader.start()

    monitoring.register_event_duration_secs_listener(start_once_lowered)
    try:
        yield
    finally:
        monitoring.unregister_event_duration_listener(start_once_lowered)
        if loader.is_alive():
            loader.join()


def _failures(result: "Result", arguments: list[str]) -> Iterator[str]:
    failures = result.failures(most=1)[:FAILURES_NAMED]
    for cell, estimator, replication in failures:
        where = f" ({result.study.cells[cell]})" if result.study.grid else ""
        yield f"{estimator!r} first failed in replication {replication} of cell {cell}{where}"
    for cell, estimator, replication in failures[:1]:
        chosen = [f"--cell={cell}", f"--estimator={estimator}", f"--replication={replication}"]
        yield f"To look at it: {shlex.join(['jaxsemi', 'replay', *arguments, *chosen])}"


def _outcome(result: "Result") -> Iterator[str]:
    run, seconds = result.run, result.run["seconds"]
    if run["computed"]:
        times = f"compiled in {seconds['compile']:.1f} s, ran in {seconds['execute']:.2f} s"
        yield f"Saved in {result.folder} ({times} on {run['device']})"
    else:
        yield f"Nothing new to compute: {result.folder} held it all"
    if not run["complete"]:
        rest = "once every shard has run to its end" if "shard" in run else "if you run it again"
        yield f"The study is not complete yet; it will be {rest}"
