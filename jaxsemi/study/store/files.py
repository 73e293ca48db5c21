"""Writing JSON and CSV, whole or not at all."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jaxsemi.core.files import replacing

_LOOKS_LIKE_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+(e[+-]?\d+)?$)")


def as_json(value: Any) -> Any:
    """The value as strict JSON holds it: a number that is not finite is text, such as `"nan"`."""
    return json.loads(json.dumps(value, default=repr), parse_constant=lambda x: str(float(x)))


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(as_json(value), indent=1).encode() + b"\n")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in (header, *rows))
    with replacing(path) as file:
        file.write(text.getvalue().encode())


def _field(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if _LOOKS_LIKE_FORMULA.match(value) else value
    return "" if isinstance(value, float) and math.isnan(value) else value
