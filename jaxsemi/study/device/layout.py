"""How the measures of a replication leave the device: as one column of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxsemi.core.scores import Measures, column_names
from jaxsemi.results.samples import Columns


@dataclass(frozen=True)
class Layout:
    """Where a cell's measures lie among the rows of its table."""

    rows: int
    measures: tuple[tuple[tuple[str, int], ...], ...]
    """For each estimator, its measures' names, each with its row."""

    @classmethod
    def flatten(cls, found: Sequence[Measures], is_costly: bool = False) -> tuple[Array, "Layout"]:
        """One replication's measures as a vector, with their layout.

        XLA compiles a loop for each part of a join of more than eight. Joins of eight spare that
        but take 0.1 µs longer, so they are for a replication that `is_costly` anyway.
        """
        # Estimators that turned out the same hold the very same arrays, and share their rows.
        distinct = {id(value): value for measures in found for value in measures.values()}
        ends = np.cumsum([0, *(value.size for value in distinct.values())]).tolist()
        first = dict(zip(distinct, ends, strict=False))
        named = (
            tuple(
                (column, first[id(value)] + index)
                for name, value in measures.items()
                for index, column in enumerate(column_names(name, value))
            )
            for measures in found
        )
        parts = [value.ravel() for value in distinct.values()]
        if is_costly:
            eights = [jnp.concatenate(parts[i : i + 8]) for i in range(0, len(parts), 8)]
            parts = jax.lax.optimization_barrier(eights)  # Or XLA would merge the joins.
        return jnp.concatenate(parts), cls(ends[-1], tuple(named))

    @classmethod
    def stacked(cls, layouts: Sequence["Layout"], places: Sequence[int]) -> "Layout":
        """Of several tables, one under another, for the estimators at these places among them."""
        starts = np.cumsum([0, *(layout.rows for layout in layouts)]).tolist()
        measures = [
            tuple((name, start + row) for name, row in rows)
            for start, layout in zip(starts, layouts, strict=False)
            for rows in layout.measures
        ]
        return cls(starts[-1], tuple(measures[place] for place in places))

    def columns(self, table: np.ndarray, replications: range) -> Iterator[Columns]:
        """Each estimator's columns, as views of the table."""
        index = np.arange(replications.start, replications.stop, dtype=np.int32)
        flags = {row: table[row] != 0 for row in {dict(rows)["failed"] for rows in self.measures}}
        for rows in map(dict, self.measures):
            first = {"replication": index, "failed": flags[rows.pop("failed")]}
            yield first | {name: table[row] for name, row in rows.items()}
