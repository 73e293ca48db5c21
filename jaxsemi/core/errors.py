"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the likely fix; the command line exits with 2.

    >>> import jaxsemi as js
    >>> try:
    ...     js.Projection(-1)
    ... except js.InputError as error:
    ...     print(str(error).partition(":")[0])
    dimension
    """

    _starts_with_path = False


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among those known, with the nearest one suggested."""
    known = list(known)
    nearest = get_close_matches(str(name), known, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
    return InputError(f"unknown {what} {name!r}; {hint if known else 'there are none here'}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a key, a cell) before the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


@contextmanager
def at_key(key: str) -> Iterator[None]:
    """As `located`, but nested keys join into one path: `noise.jumps.rate: ...`."""
    try:
        yield
    except InputError as error:
        keyed = InputError(f"{key}{'.' if error._starts_with_path else ': '}{error}")
        keyed._starts_with_path = True
        raise keyed from error.__cause__
