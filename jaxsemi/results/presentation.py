"""A config's `[report]` table, and the layouts of tables and plots. They change no replication."""

from typing import Any, ClassVar, Literal

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters.component import Component, parameter, same_as

Logarithmic = Literal["auto", "none", "x", "y", "xy"]


class TableLayout(Component):
    """A table for a paper.

    Its *factors* are the grid's paths, "estimator", "measure" and "estimand". Those that are in
    neither `rows` nor `columns` are placed for you.
    """

    measures: tuple[str, ...] = parameter((), help="By default those that the study is about.")
    where: dict[str, Any] = parameter(
        {}, help="For any factor, the value to keep, or a list of them in the order wanted."
    )
    labels: dict[str, str] = parameter(
        {}, help='New text for a factor, for a value, or for one written as "n=10".'
    )
    math: bool = parameter(False, help="Text between two $ signs is TeX's mathematics.")
    caption: str = parameter("", help="With one, LaTeX's table floats.")
    rows: tuple[str, ...] = parameter((), help="The factors down the side, outermost first.")
    columns: tuple[str, ...] = parameter((), help="The factors along the top, outermost first.")
    digits: int | dict[str, int] | None = parameter(
        None, "[0, 12]", "Decimal places, or those of each measure; by default as errors allow."
    )
    errors: Literal["parentheses", "plus-minus", "none"] = parameter(
        "parentheses", help="How to write the Monte Carlo standard errors."
    )
    percent: bool | tuple[str, ...] = parameter(
        (), help="The measures to give as percentages; if true, all rates and relative errors."
    )
    long: bool = parameter(False, help="In LaTeX, a longtable, which may cross pages.")


class Plot(Component):
    """A figure for a paper."""

    default_kind: ClassVar[str | None] = "curve"
    measures: tuple[str, ...] = same_as(TableLayout, "measures")
    where: dict[str, Any] = same_as(TableLayout, "where")
    labels: dict[str, str] = same_as(TableLayout, "labels")
    math: bool = same_as(TableLayout, "math")
    caption: str = parameter("", help="Shown below it in a report.")
    x: tuple[str, ...] = parameter((), help="The factors along the axis, outermost first.")
    colour: str | None = parameter(None, help="The factor that colours tell apart.")
    panels: tuple[str, ...] = parameter(
        (), help="The factors of the panels, the last across the page; by default all the rest."
    )
    common: bool = parameter(True, help="The panels of a measure share their axes.")
    log: Logarithmic = parameter(
        "auto", help="The logarithmic axes; by default those whose values span a wide range."
    )
    size: tuple[float, ...] = parameter((), "[1, 100]", "The width and the height, in inches.")

    def __check_init__(self) -> None:
        if len(self.size) not in (0, 2):
            raise InputError("size: give a width and a height, such as [6.5, 4]")


class Curve(Plot):
    """Measures against a factor, with 95% Monte Carlo intervals and the nominal line."""

    kind: ClassVar[str] = "curve"
    lines: tuple[str, ...] = parameter((), help="Other measures, drawn as reference lines.")


class Lollipop(Plot):
    """A stem from the nominal value to each figure, with a row for each scenario."""

    kind: ClassVar[str] = "lollipop"


class NestedLoop(Plot):
    """Every scenario along one axis, above a key to the factors' values."""

    kind: ClassVar[str] = "nested-loop"


class Heat(Plot):
    """A coloured table, with a row for each scenario and a column for each value of `x`."""

    kind: ClassVar[str] = "heat"


class Zip(Plot):
    """The intervals, ranked by how far they are from the truth."""

    kind: ClassVar[str] = "zip"


class Distribution(Plot):
    """Histograms of the estimates, or of any other column of the replications."""

    kind: ClassVar[str] = "distribution"


class Ecdf(Plot):
    """Distribution functions of the p-values, or of any other column of the replications."""

    kind: ClassVar[str] = "ecdf"


class Scatter(Plot):
    """One column for each pair of estimators, or two columns against each other."""

    kind: ClassVar[str] = "scatter"


class BlandAltman(Plot):
    """For each pair of estimators, the difference against the mean."""

    kind: ClassVar[str] = "bland-altman"


class Presentation(Component):
    """What the tables and figures show."""

    note: str = parameter("", help="A sentence or two, shown with the tables.")
    tables: tuple[str, ...] = parameter(
        (),
        help="The measures that the terminal and a notebook show. A report opens with the first.",
    )
    x: str | None = parameter(
        None, help="The grid path along the figures; by default each that has numbers."
    )
    measures: tuple[str | tuple[str, ...], ...] = parameter(
        (),
        help="A figure for each. In a list, those after the first are drawn as reference lines.",
    )
    log: Logarithmic = same_as(Plot, "log")
    labels: dict[str, str] = parameter({}, help="Labels for every `table` and `plot`.")
    table: dict[str, TableLayout] = parameter({}, help="Tables for a paper, by file name.")
    plot: dict[str, Plot] = parameter({}, help="Figures for a paper, by file name.")
    published: dict[str, dict[str, float | tuple[float, ...]]] = parameter(
        {}, help="Figures to compare with, by estimator and measure; a list has one for each cell."
    )
    published_replications: int | None = parameter(
        None, "[1, inf)", "How many those figures rest on; by default they count as exact."
    )

    def __check_init__(self) -> None:
        if () in self.measures:
            raise InputError("measures: a figure needs at least one")
