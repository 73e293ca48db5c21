"""Values that stand for a missing one, known by how they behave."""

import re
from itertools import product

import numpy as np


def suspected_code(values: np.ndarray) -> float | None:
    """A value such as −999 that probably means missing, because no measurement behaves so.

    It lies apart from the others, and either recurs exactly or looks typed. Or it is a negative
    value that recurs far more often than any other.

    >>> suspected_code(np.array([31.0, -999, 40, 35])), suspected_code(np.array([900.0, 999, 40]))
    (-999.0, None)
    """
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 3:
        return None
    for ends, side in product(range(1, min(len(levels) - 1, 4)), (1, -1)):
        code, others = levels[::side][ends - 1], levels[::side][ends:]
        gap, span = abs(others[0] - code), np.ptp(others[:-3] if len(others) > 20 else others)
        repeats = counts[::side][ends - 1 :]
        heap = repeats[0] / np.median(repeats[1:11]) if len(others) >= 10 else 1
        heaped = heap > 1.5
        typed = _looks_typed(code) or (abs(code) >= 1e20 and gap > 1e6 * span)  # As 9.97e36 is.
        whole = code % 1 == 0 and abs(code) < 1e15
        negative = code < 0 <= others[0] and side == 1 and (whole or typed)
        if code == 0:  # Nothing sold on Sundays is data; an air pressure of 0 is not.
            suspect = heaped and len(others) >= 20 and gap > 10 * span
        elif gap > span:
            suspect = heaped or negative or typed
        else:
            often = ends == 1 and repeats[0] > 3 and (heaped or negative)
            apart = gap > max(np.ptp(others[:8]), np.abs(others - others.mean()).mean() / 8)
            # Rounding or a cap makes ties too, but only where the levels are close together.
            alone = gap > max(8 * np.diff(levels).min(), span / 100)
            nines = abs(code) > abs(others[0]) and "999" in f"{code:.6f}".replace(".", "")
            # A share of 33.33 and a lowest price of 9.99 look typed too.
            stray = typed and (whole or nines) and heaped and alone
            suspect = (often and apart) or stray or (negative and (heap > 8 or typed))
        if suspect:
            return float(code)
    mode, most = levels[counts.argmax()], np.partition(counts, -2)[-2:]
    return float(mode) if mode < 0 and most[1] >= 5 * most[0] and _looks_typed(mode) else None


def _looks_typed(value: float) -> bool:
    """Mostly nines, as −999.25 is; one digit again and again; or the limit of a type of integer."""
    digits = re.sub(r"\D", "", f"{value:.6e}".split("e")[0]).rstrip("0")
    repeated = value not in (0.99, 9.9) and re.fullmatch(r"99|.?999+.{0,2}|(.)\1{3,}", digits)
    short = value in (float(f"{value:.6e}"), np.float32(np.clip(value, -1e38, 1e38)).item())
    limit = any(2**bits - abs(value) in (0, 1) for bits in (15, 16, 31, 32))
    return bool(repeated and short) or limit
