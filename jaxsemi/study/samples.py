"""The table of replications, held as one small table of columns for each cell and estimator."""

from collections.abc import Iterable

import numpy as np

Arm = tuple[int, str]
"""A cell's index, and an estimator's name."""

Columns = dict[str, np.ndarray]
"""`replication` (increasing), `failed`, then the measures."""

Samples = dict[Arm, Columns]


def merge(chunks: Iterable[Samples]) -> Samples:
    """Chunks of disjoint replications, in any order, as one table."""
    parts: dict[Arm, list[Columns]] = {}
    for chunk in chunks:
        for arm, columns in chunk.items():
            parts.setdefault(arm, []).append(columns)
    return {arm: _join(parts.pop(arm)) for arm in list(parts)}


def _join(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    index = joined["replication"]
    if np.all(index[1:] > index[:-1]):
        return joined
    order = np.argsort(index, kind="stable")
    return {name: values[order] for name, values in joined.items()}


def successes(columns: Columns) -> Columns:
    """The replications that did not fail."""
    if not columns["failed"].any():
        return columns
    return {name: values[~columns["failed"]] for name, values in columns.items()}


def paired(first: Columns, second: Columns) -> tuple[Columns, Columns]:
    """Two estimators' columns, over the replications that both have."""
    indices = first["replication"], second["replication"]
    if np.array_equal(*indices):
        return first, second
    _, in_first, in_second = np.intersect1d(*indices, assume_unique=True, return_indices=True)
    return (
        {name: values[in_first] for name, values in first.items()},
        {name: values[in_second] for name, values in second.items()},
    )
