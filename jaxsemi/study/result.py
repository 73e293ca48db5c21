"""What a study gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsemi.study.cells import grid_columns
from jaxsemi.study.samples import Samples
from jaxsemi.study.summary import Row, summarise

if TYPE_CHECKING:
    import pandas as pd

    from jaxsemi.study.study import Study


@dataclass(frozen=True, repr=False)
class Result:
    """A study's replications and their summary."""

    study: "Study"
    samples: Samples
    run: dict[str, Any]
    """The contents of `run.json`: the device, the versions, the times."""

    @cached_property
    def rows(self) -> list[Row]:
        return summarise(self.study, self.samples)

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """The grid paths, then `estimator, measure, value, mcse, replications`."""
        import pandas as pd

        figures = pd.DataFrame(self.rows, columns=Row._fields)
        grid = pd.DataFrame(grid_columns(self.study.cells), index=range(len(self.study.cells)))
        return grid.iloc[figures.pop("cell")].reset_index(drop=True).join(figures)

    @cached_property
    def replications(self) -> "pd.DataFrame":
        """The grid paths, `estimator, replication, failed`, then the measures."""
        import pandas as pd

        arms = [arm for arm in self.study.arms() if arm in self.samples]
        frames = [pd.DataFrame(self.samples[arm]) for arm in arms]
        labels = pd.DataFrame(grid_columns(self.study.cells), index=range(len(self.study.cells)))
        labels = labels.iloc[[cell for cell, _ in arms]].assign(estimator=[n for _, n in arms])
        repeated = labels.iloc[np.repeat(np.arange(len(arms)), [len(frame) for frame in frames])]
        return repeated.reset_index(drop=True).join(pd.concat(frames, ignore_index=True))

    @cached_property
    def caveats(self) -> dict[int, list[str]]:
        """For each cell that has any, the reasons to distrust its standard errors."""
        counts = {cell: len(columns["failed"]) for (cell, _), columns in self.samples.items()}
        found = {cell: self.study.cells[cell].model.caveats(counts[cell]) for cell in counts}
        return {cell: reasons for cell, reasons in sorted(found.items()) if reasons}
