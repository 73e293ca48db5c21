"""From the outcomes of calls to the table of replications. It imports no JAX."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxsemi.core.controls import CONTROLS
from jaxsemi.core.errors import InputError
from jaxsemi.core.estimate import Entries, Estimate, Test, entries
from jaxsemi.core.scores import Measures, as_columns, measures_of, with_failure
from jaxsemi.results.samples import TEXTS, Columns, joined
from jaxsemi.study.python.calls import Outcome

Batch = tuple[list[int], Measures]
"""Positions among some outcomes, and their measures side by side."""


def is_missing(outcome: Outcome) -> bool:
    """A lone NaN stands for a whole estimate, of any size, as does None if it has not converged."""
    given = outcome.value
    value = given[0] if isinstance(given, Estimate | Test) else given
    if isinstance(given, Estimate) and value is None:
        return not np.all(given.converged)
    return bool(outcome.error or (isinstance(value, float | np.floating) and np.isnan(value)))


def matched(outcome: Outcome, drawn: Outcome) -> Outcome:
    """With its value as `Entries`, or None if it is missing."""
    if is_missing(outcome):
        return outcome._replace(value=None)
    parts, names = entries(outcome.value, drawn.value[1])
    # Copies, since the next call may write to the same arrays.
    return outcome._replace(value=Entries({key: x.copy() for key, x in parts.items()}, names))


def scored(outcomes: Sequence[Outcome], optional: Collection[str]) -> Iterator[Batch]:
    """The measures of matched outcomes, in one batch for each form that they take."""
    alike: dict[Any, list[int]] = {}
    for position, (found, *_) in enumerate(outcomes):
        if found is not None:
            form = tuple(found.parts), found.names, next(iter(found.parts.values())).shape
            alike.setdefault(form, []).append(position)
    for (names, entry_names, _), positions in alike.items():
        parts = {
            name: np.array([outcomes[i].value.parts[name] for i in positions]) for name in names
        }
        with np.errstate(all="ignore"):
            measures = measures_of(Entries(parts, entry_names))
        yield positions, with_failure(measures, optional, (len(positions),))


def as_table(replications: range, outcomes: Sequence[Outcome], batches: Iterable[Batch]) -> Columns:
    """An outcome that is in no batch has failed."""
    index = np.arange(replications.start, replications.stop, dtype=np.int32)
    parts, is_left = [], np.ones(len(index), bool)
    texts = np.array([(each.error, each.warnings) for each in outcomes], object).reshape(-1, 2).T

    def add(rows: Any, failed: np.ndarray, measures: Columns) -> None:
        messages = {name: values[rows] for name, values in zip(TEXTS, texts, strict=True)}
        parts.append({"replication": index[rows], "failed": failed} | measures | messages)

    for positions, measures in batches:
        controls = [outcomes[position].controls for position in positions]
        if len({np.shape(each) for each in controls}) > 1:
            raise InputError("the model must give as many control variates in every replication")
        if controls[0] is not None:
            measures = {**measures, CONTROLS: np.array(controls)}
        columns = {name: np.asarray(x, float) for name, x in as_columns(measures).items()}
        add(positions, columns.pop("failed") != 0, columns)
        is_left[positions] = False
    if is_left.any():
        add(is_left, np.ones(is_left.sum(), bool), {})
    return joined(parts)
