"""Where outputs go by default, what they may replace, and writing a file whole or not at all."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeVar

from jaxsemi.core.errors import InputError

Outcome = TypeVar("Outcome")


class Occupied(InputError):
    """The place for some output holds something that must be neither replaced nor added to."""

    def __init__(self, reason: str, advice: str = "change --out") -> None:
        super().__init__(f"{reason}; {advice}")
        self.reason = reason


def refuse_to_overwrite(
    paths: Iterable[Path], is_ours: Callable[[Path], bool], ours: str, *advice: str
) -> None:
    """Raise `Occupied` unless each path is free, or holds an earlier output of the same kind.

    Args:
        ours: that kind in words, such as "from an earlier fit".
    """
    for path in paths:
        if path.parent.is_file():
            raise Occupied(f"{path.parent} is a file", *advice)
        if path.exists() and not is_ours(path):
            raise Occupied(f"{path} is not {ours}, and would be overwritten", *advice)


@contextmanager
def writing_to(place: Path, advice: str = "change --out") -> Iterator[None]:
    """Turn a full disk, or a lack of permission, into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {place} ({error.strerror or error}); {advice}") from None


def default_folders(name: str) -> Iterator[Path]:
    """`results/NAME`, then the same with -2, -3 and so on."""
    stem = re.sub(r"[^\w.+=-]+", "-", name).strip(".-")[:100] or "study"
    yield Path("results", stem)
    yield from (Path("results", f"{stem}-{number}") for number in itertools.count(2))


def in_free_folder(name: str, wanted: Path | None, attempt: Callable[[Path], Outcome]) -> Outcome:
    """`attempt(wanted)`; or with none, in the first default folder that is not `Occupied`."""
    folders = default_folders(name)
    while wanted is None:
        with suppress(Occupied):
            return attempt(next(folders))
    return attempt(wanted)


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, writer: str = "") -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on the disk.

    Until then it is hidden beside it. A `writer`, which may have folders before it, names that
    hidden file, so that what a kill leaves is later reused.
    """
    hidden = path.parent / (writer or f"{path.name}-{os.getpid()}")
    unfinished = hidden.with_name(f".{hidden.name}.unfinished")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
