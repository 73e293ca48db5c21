"""What a run, or an opened folder, gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jaxsemi.report.fragments import Table
from jaxsemi.report.terminal import summary_text
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import Plot, TableLayout

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REPR_WIDTH = 120


@dataclass(frozen=True, repr=False)
class Result(Findings):
    """A study's replications and their summary. Printed, or in a notebook, it shows its tables.

    `summary` is a DataFrame of every figure, and `replications` one of every replication.
    `table` and `plot` are for a paper.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"median": js.median}, {"n": [5, 20]}, replications=200)
    >>> result = study.run()
    >>> len(result.replications), result.summary.query("measure == 'bias'")["n"].tolist()
    (400, [5, 20])
    """

    study: Any = None
    """The `Study` that was run; for an opened folder, the `outline` that describes it."""

    def table(self, measures: str | Sequence[str] = (), **layout: Any) -> Table:
        """A table for a paper, with `latex()`, `markdown()`, `html()`, `frame()` and `save(path)`.

        Its *factors* are the grid's paths, "estimator", "measure" and "estimand". Any that you do
        not place is placed for you, so no figure is averaged or left out.

        Args:
            measures: one or several; by default those that the study is about.
            rows, columns: the factors down the side and along the top, outermost first.
            where: for any factor, the value to keep, or a list of them in the order wanted.
            labels: new text for a factor, for a value, or for one written as "n=10".
            digits: decimal places, or a dict of them by measure; by default as the errors allow.
            errors: "parentheses", as in 0.049 (0.003); "plus-minus"; or "none".
            percent: the measures to give as percentages; if True, all rates and relative errors.
            caption: with one, LaTeX's table floats.
            math: text between two $ signs is TeX's mathematics.
            long: in LaTeX, a longtable, which may cross pages.

        For example, `result.table(["bias", "coverage"], rows="n", digits=3).save("main.tex")`.
        """
        return Table.of(self, TableLayout.build({"measures": measures, **layout}))

    def plot(self, measures: str | Sequence[str] = (), **layout: Any) -> "Figure":
        """A matplotlib figure for a paper. Every factor that is not placed makes panels.

        Args:
            measures: one or several; by default the study's subject, or the estimates.
            kind: "curve", "lollipop", "nested-loop" or "heat", of the summary's measures; "zip";
                or "distribution", "ecdf", "scatter" or "bland-altman", of stored columns.
            x, colour, panels: the factors along the axis, in the colours and in the panels.
            where, labels, math: as for `table`.
            lines: for a curve, other measures to draw as reference lines.
            common: False gives each panel axes of its own.
            log: "x", "y", "xy" or "none"; by default the axes whose values span a wide range.
            size: the width and the height, in inches.

        For example, `result.plot("rejection_rate", x="effect").savefig("power.pdf")`.
        """
        from jaxsemi.report.figures.plots import draw  # matplotlib is slow to import.

        return draw(self, Plot.build({"measures": measures, **layout})).figure

    def __repr__(self) -> str:
        return summary_text(self, REPR_WIDTH)

    def _repr_html_(self) -> str:
        from jaxsemi.report.markup import summary_html  # Jinja is slow to import.

        return summary_html(self)
