"""How far a run has got: a bar on a terminal, or an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from jaxsemi.cli.options import say
from jaxsemi.core.context import setting

LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the work done, and the work in all. Compiling reports itself."""
    from jaxsemi.study.device.executor import ON_COMPILED

    with _progress_display() as show, setting(ON_COMPILED, partial(show, "Compiling")):
        yield partial(show, "Running")


@contextmanager
def _progress_display() -> Iterator[Callable[[str, int, int], None]]:
    last = time.monotonic()

    def log(phase: str, done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            say(f"{phase}: {done / total:.0%} done")

    if not sys.stderr.isatty():
        yield log
        return
    from rich.console import Console
    from rich.progress import Progress

    options = {"transient": True, "redirect_stdout": False, "refresh_per_second": 4}
    with Progress(console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("Compiling", total=None)
        yield lambda phase, done, total: bar.update(
            task, description=phase, completed=done, total=total
        )
