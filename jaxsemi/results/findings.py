"""A study's replications and their summary, as the store and the reports see them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxsemi.results.messages import Message, messages_in
from jaxsemi.results.outline import Outline
from jaxsemi.results.samples import TEXTS, Samples, measure_names
from jaxsemi.results.summary import Row, Summary

if TYPE_CHECKING:
    import pandas as pd


class Failure(NamedTuple):
    """A replication whose measures were not finite, or that flagged itself.

    `result.failures()` lists them, and `study.replay` shows what happened in one.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"root": lambda x: x.mean() ** 0.5})
    >>> failure = study.run().failures()[0]
    >>> bool(study.replay(failure.replication, cell=failure.cell).data.mean() < 0)
    True
    """

    cell: int
    """Its place in `study.cells`."""
    estimator: str
    """Its name."""
    replication: int
    """Its number, from 0."""


@dataclass(frozen=True, repr=False)
class Findings:
    """A study's replications and their summary."""

    outline: Outline
    """The design, as plain data."""
    samples: Samples
    sum_up: Callable[[], Summary]
    """Gives the summary, when it is first needed."""
    run: dict[str, Any]
    """The contents of `run.json`: the device, the versions, the times."""
    folder: Path | None = None
    """Where it is stored, if it is."""

    @property
    def rows(self) -> list[Row]:
        return self._figures.rows

    @property
    def caveats(self) -> dict[int, list[str]]:
        """For each cell that has any, the reasons to distrust its standard errors."""
        return self._figures.caveats

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """The grid paths, then `estimator, measure, value, mcse, replications`."""
        import pandas as pd

        figures = pd.DataFrame(self.rows, columns=Row._fields)
        grid = self._grid(Row._fields[1:])
        return grid.iloc[figures.pop("cell")].reset_index(drop=True).join(figures)

    @cached_property
    def replications(self) -> "pd.DataFrame":
        """The grid paths, `estimator, replication, failed`, then the measures."""
        import pandas as pd

        arms = [arm for arm in self.outline.arms() if arm in self.samples]
        frames = [pd.DataFrame(self.samples[arm]) for arm in arms]
        measures = {name for arm in arms for name in measure_names(self.samples[arm])}
        labels = self._grid({"estimator", "replication", "failed", *measures})
        labels = labels.iloc[[cell for cell, _ in arms]].assign(estimator=[n for _, n in arms])
        repeated = labels.iloc[np.repeat(np.arange(len(arms)), [len(frame) for frame in frames])]
        table = repeated.reset_index(drop=True).join(pd.concat(frames, ignore_index=True))
        return table.astype(dict.fromkeys(measures.intersection(TEXTS), "str"))

    @cached_property
    def message_rows(self) -> list[Message]:
        """The same as `messages`, without pandas."""
        arms = [arm for arm in self.outline.arms() if arm in self.samples]
        return [message for arm in arms for message in messages_in(arm, self.samples[arm])]

    @cached_property
    def messages(self) -> "pd.DataFrame":
        """The errors and warnings of plain Python code, with how many replications had each.

        The columns are `cell, estimator, kind, text, count, replication`. Texts that differ only
        in their numbers are counted together, and the text and replication are the first's.
        """
        import pandas as pd

        return pd.DataFrame(self.message_rows, columns=Message._fields)

    def failures(self, most: int | None = None) -> list[Failure]:
        """The failed replications, for `study.replay`; at most so many a cell and estimator."""
        arms = [(arm, self.samples[arm]) for arm in self.outline.arms() if arm in self.samples]
        return [
            Failure(*arm, replication)
            for arm, columns in arms
            for replication in columns["replication"][columns["failed"]][:most].tolist()
        ]

    @cached_property
    def _figures(self) -> Summary:
        return self.sum_up()

    def _grid(self, taken: Collection[str]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.outline.grid_columns(taken), range(len(self.outline.cells)))
