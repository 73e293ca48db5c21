"""Where results go by default, and writing a file whole or not at all."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def default_folders(name: str) -> Iterator[Path]:
    """`results/NAME`, then the same with -2, -3 and so on."""
    stem = re.sub(r"[^\w.+=-]+", "-", name).strip(".-")[:100] or "study"
    yield Path("results", stem)
    yield from (Path("results", f"{stem}-{number}") for number in itertools.count(2))


@contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on the disk.

    Until then it is hidden, under the `writer`'s name, so what a kill leaves is later reused.
    """
    unfinished = path.with_name(f".{writer or path.name}.unfinished")
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
