"""Counts, times and lists as they appear in notes and messages."""

from datetime import datetime
from typing import Any


def counted(count: int, noun: str) -> str:
    """As in `1 row` and `1,200 rows`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Any, most: int = 5) -> str:
    """The first few, as in `0, 1, 2, …`."""
    return ", ".join(map(str, items[:most])) + (", …" if len(items) > most else "")


def time_name(time: Any) -> str:
    """A time with no more digits than it needs.

    >>> time_name(datetime(2024, 3, 1, 17)), time_name(1959.0)
    ('2024-03-01 17:00', '1959')
    """
    if not isinstance(time, datetime):
        return f"{time:.14g}"
    if time.time() == datetime.min.time():
        return time.date().isoformat()
    return time.isoformat(" ", "auto" if time.second or time.microsecond else "minutes")
