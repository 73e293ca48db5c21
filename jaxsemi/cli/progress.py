"""A progress bar on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jaxsemi.cli.options import say

LOG_SECONDS = 10


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the work done, and the work in all."""
    if not sys.stderr.isatty():
        yield _Log()
        return
    from rich.console import Console
    from rich.progress import Progress

    options = {"transient": True, "redirect_stdout": False, "refresh_per_second": 4}
    with Progress(console=Console(stderr=True), **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("Compiling", total=None)
        yield lambda done, total: bar.update(
            task, description="Running", completed=done, total=total
        )


class _Log:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        if time.monotonic() - self._last >= LOG_SECONDS:
            self._last = time.monotonic()
            say(f"{done / total:.0%} done")
