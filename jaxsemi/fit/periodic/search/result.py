"""What a search for the period finds."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxsemi.fit.outputs import save_fit
from jaxsemi.report.digits import Digits, rounded
from jaxsemi.series.series import TimeSeries

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LEVEL = 0.05
_RIVALS_SHOWN = 3


class Rival(NamedTuple):
    period: float
    relation: str
    """To the best period: `half`, `double`, `alias`, `other` and so on."""
    probability: float


@dataclass(frozen=True, repr=False, eq=False)
class PeriodSearch:
    """The best period, how sure it is, and its rivals. Made by `find_period`.

    >>> import numpy as np, jaxsemi as js
    >>> hours = np.arange(240.0)
    >>> values = 5 + np.sin(2 * np.pi * hours / 24) + np.random.default_rng(0).normal(0, 0.1, 240)
    >>> search = js.find_period(hours, values)
    >>> search.found, round(search.estimate)
    (True, 24)
    """

    period: float | str
    """The one to use: a number, or for dates text such as `1d` or `12.4206h`."""
    text: str
    estimate: float
    """The most likely period, in `unit`, even where a calendar period is used."""
    standard_error: float
    """Of the `estimate`."""
    unit: str
    """`d`, `h`, `min` or `s` for dates, and empty for numbers. All periods here are in it."""
    calendar: bool
    """Whether `period` is one of the calendar's, with which the estimate agrees."""
    false_alarm: float
    """A bound on the chance that noise alone gives such evidence at any period in the range."""
    others: list[Rival]
    """The rows of `rivals`."""
    scan: np.ndarray
    """The two columns of `periodogram`."""
    limits: tuple[float, float]
    """The shortest and the longest period searched."""
    series: TimeSeries
    given: str | None = None
    """The rounded period that this refines, if there was one."""

    @property
    def found(self) -> bool:
        """Whether the period stands out from the noise: `false_alarm` is under 5%."""
        return self.false_alarm < LEVEL

    @property
    def rivals(self) -> "pd.DataFrame":
        """`period, relation, probability` of the next best, given that there is a period."""
        import pandas as pd  # It takes longer to import than all the rest of a search.

        return pd.DataFrame(self.others, columns=Rival._fields)

    @property
    def periodogram(self) -> "pd.DataFrame":
        """`period, evidence`: the first scan's rough log Bayes factor against noise alone."""
        import pandas as pd

        return pd.DataFrame(self.scan.T, columns=["period", "evidence"])

    @property
    def probability(self) -> float:
        """That this is the period and none of its rivals, given that there is one."""
        return max(1 - sum(rival.probability for rival in self.others), 0.0)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """The search in words."""
        title = f"Search for the period of {self.series.value_name}"
        lines = [f"  {name:<10}{text}" for name, text in self.lines().items()]
        return "\n".join([title, *lines, *self.cautions(), *self.series.notes])

    def lines(self) -> dict[str, str]:
        """For a summary, each under its heading."""
        estimate = self._estimate
        if self.given:
            period = f"{estimate}, refined from the {self.given} given, which fits clearly worse"
        elif not self.found:
            period = f"none stands out from the noise; the best is {estimate}"
        elif self.calendar:
            period = (
                f"{self.text}, a calendar period, which fits as well as the estimate {estimate}"
            )
        else:
            period = estimate
        chance = (
            "under 1 in a million" if self.false_alarm < 1e-6 else f"at most {self.false_alarm:.2g}"
        )
        odds = "may well give" if self.false_alarm > 0.5 else f"has a chance of {chance} of giving"
        shortest, longest = (f"{limit:.4g}{self.unit}" for limit in self.limits)
        scope = "within its last digit" if self.given else f"from {shortest} to {longest}"
        lines = {"Period": period, "Search": f"{scope}; noise alone {odds} as much"}
        rivals = [self._rival(*row) for row in self._leading_rivals()]
        return lines | ({"Rivals": ", ".join(rivals)} if rivals else {})

    def cautions(self) -> list[str]:
        if not self.found or self.probability > 1 - LEVEL:
            return []
        return [
            f"The period is uncertain: it has a probability of {self.probability:.0%} against its "
            "rivals, and the bands do not allow for those."
        ]

    def refusal(self) -> str:
        """Why there is no fit."""
        ends = (rounded(end, end, 2) + self.unit for end in (self.estimate / 2, 2 * self.estimate))
        wide = self.limits[1] > 8 * self.limits[0]
        narrower = f", or a narrower range to search, as in --period {'..'.join(ends)}"
        return (
            f"no period stands out from the noise: the best, {self._estimate}, could be chance; "
            f"give --period to fit one anyway{narrower if wide else ''}"
        )

    def record(self) -> dict[str, Any]:
        """For `fit.json`."""
        names = "estimate standard_error unit calendar given limits found false_alarm probability"
        record = {name: getattr(self, name) for name in names.split()}
        return record | {"rivals": [rival._asdict() for rival in self.others]}

    def plot(self) -> "Figure":
        """The periodogram, with the best period and its rivals."""
        from jaxsemi.report.figures.style import NotebookFigure

        figure = NotebookFigure(figsize=(8, 3.5), layout="constrained")
        self.draw(figure.subplots())
        return figure

    def save(self, folder: str | Path) -> Path:
        """Write `fit.json`, `periodogram.csv` and `fit.png`."""
        record = {"model": "period search", "search": self.record(), "notes": self.series.notes}
        tables = {"periodogram.csv": self.periodogram}
        return save_fit(folder, record, tables, self.plot(), self.series.source)

    def draw(self, axes: "Axes") -> None:
        from matplotlib.ticker import LogLocator

        periods, evidence = self.scan
        axes.plot(periods, evidence, color="0.35", linewidth=0.7)
        marks: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        rivals = [rival.period for rival in self._leading_rivals()]
        axes.plot(rivals, [0.97] * len(rivals), "v", color="0.5", fillstyle="none", **marks)
        axes.plot(self.estimate, 0.97, "v", color="#0b5cad", **marks)
        axes.margins(x=0, y=0.12)
        if self.limits[1] > 5 * self.limits[0]:
            axes.set_xscale("log")
            decades = np.log10(self.limits[1] / self.limits[0])
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        axes.set_title("Periodogram (blue: the best; grey: its rivals)", loc="left", y=1)
        axes.set_xlabel(f"period, {self.unit}" if self.unit else "period")
        axes.set_ylabel("log evidence")
        axes.spines[["top", "right"]].set_visible(False)

    @property
    def _estimate(self) -> str:
        return f"{Digits.of(self.estimate, self.standard_error)} {self.unit}".strip()

    def _leading_rivals(self) -> list[Rival]:
        notable = [one for one in self.others if one.probability > 0.001 or one.relation != "other"]
        return notable[:_RIVALS_SHOWN]

    def _rival(self, period: float, relation: str, probability: float) -> str:
        kind = "" if relation == "other" else f"{relation}, "
        chance = f"{probability:.1%}" if probability >= 0.001 else "under 0.1%"
        scale = self.standard_error * period / self.estimate
        return f"{rounded(period, scale, 1)}{self.unit} ({kind}{chance})"
