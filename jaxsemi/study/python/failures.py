"""Stopping a study early when an estimator in plain Python does nothing but raise."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from jaxsemi.core.errors import InputError
from jaxsemi.results.samples import TEXTS, Columns, Samples
from jaxsemi.study.plan import Plan
from jaxsemi.study.python.calls import IN_THE_MODEL

TRIES, TRIES_IN_A_CELL = 100, 10
"""How often an estimator may raise before its first estimate: in all, and in every cell."""


def require_some_estimate(plan: Plan, chunks: Sequence[Samples], start: int) -> None:
    """Refuse an estimator that has raised in all these replications, if they are enough to tell.

    Chunks arrive in any order, so they must hold every cell's first ones, counted from `start`.
    """
    enough = max(math.ceil(TRIES / len(plan.cells)), TRIES_IN_A_CELL)
    for name in plan.cells[0].estimators if plan.python_arms and plan.replications > enough else ():
        counts = _counts_if_all_raised(name, chunks, start + enough)
        if all(counts[cell] >= enough for cell in range(len(plan.cells))):
            cell, replication, text = _telling_error(name, chunks)
            culprit, advice = f"estimators.{name}", ", or leave it out"
            if text.startswith(IN_THE_MODEL):
                text, culprit, advice = text.removeprefix(IN_THE_MODEL), "model", ""
            raise InputError(
                f"{culprit}: all of its first {counts.total():,} replications failed ({text}); "
                f"mend that{advice}. For the traceback, replay replication {replication} of cell "
                f"{cell} with jit=False, or with --no-jit"
            )


def _telling_error(name: str, chunks: Sequence[Samples]) -> tuple[int, int, str]:
    """The cell, replication and text of the estimator's first own error; if none, the model's."""
    errors = (
        (cell, replication, text)
        for cell, columns in _parts_of(name, chunks)
        for replication, text in zip(columns["replication"], columns[TEXTS[0]], strict=True)
    )
    return min(errors, key=lambda error: (error[2].startswith(IN_THE_MODEL), error))


def _counts_if_all_raised(name: str, chunks: Sequence[Samples], stop: int) -> Counter[int]:
    """The estimator's replications before `stop` in each cell; none, if it has ever not raised."""
    counts = Counter[int]()
    for cell, columns in _parts_of(name, chunks):
        if TEXTS[0] not in columns or not all(columns[TEXTS[0]]):
            return Counter()
        counts[cell] += int((columns["replication"] < stop).sum())
    return counts


def _parts_of(name: str, chunks: Sequence[Samples]) -> Iterator[tuple[int, Columns]]:
    """An estimator's columns in each chunk, with their cell."""
    for chunk in chunks:
        for (cell, estimator), columns in chunk.items():
            if estimator == name:
                yield cell, columns
