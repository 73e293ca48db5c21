"""A table for a paper, as a fragment of LaTeX, Markdown or HTML."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from jaxsemi.core.errors import InputError
from jaxsemi.core.files import write_file, writing_to
from jaxsemi.report.remarks import cautions
from jaxsemi.report.tables import FigureTable, arranged, table_excerpt
from jaxsemi.report.terminal import table_text
from jaxsemi.results.findings import Findings
from jaxsemi.results.presentation import TableLayout

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = {".tex": "latex", ".md": "markdown", ".html": "html", ".txt": "text"}


@dataclass(frozen=True, repr=False)
class Table:
    """What `result.table(...)` gives. It shows itself when printed and in a notebook.

    >>> import jaxsemi as js
    >>> def sample(key, n=20):
    ...     return js.normal(key, (n,)), 0.0
    >>> study = js.Study(sample, {"median": js.median}, {"n": [5, 20]}, replications=200)
    >>> table = study.run().table(["bias", "rmse"], digits=3)
    >>> "toprule" in table.latex(), len(table.frame())
    (True, 2)
    """

    body: FigureTable
    """Its notes say what the errors are, and give any failures and caveats of the figures shown."""
    layout: TableLayout

    @classmethod
    def of(cls, result: Findings, layout: TableLayout) -> "Table":
        excerpt = table_excerpt(result, layout)
        body = arranged(excerpt, layout)
        arms = {(item.row.cell, item.row.estimator) for item in excerpt.items}
        notes = [*body.notes, *cautions(result, arms, excerpt.setting)]
        return cls(replace(body, notes=notes), layout)

    def latex(self, label: str = "") -> str:
        r"""A `tabular` that needs booktabs; with a caption, in a `table` with this `\label`."""
        if set(label) & set("\\{}%#~^&$") or not label.isprintable():
            raise InputError(f"LaTeX cannot take {label!r} as a label; write one like 'tab:bias'")
        return self._rendered("fragment.tex", label=label)

    def markdown(self) -> str:
        """A pipe table. Markdown has one row of headers, so outer ones are joined to it."""
        return self._rendered("fragment.md")

    def html(self) -> str:
        """A `<table>`, which a word processor can open or paste."""
        return f'<meta charset="utf-8">\n{self._repr_html_()}'

    def text(self) -> str:
        """Plain text in columns."""
        return table_text(self.body) + "\n"

    def frame(self) -> "pd.DataFrame":
        """The same rows and columns, with each figure as text."""
        import pandas as pd

        body, count = self.body, self.body.labels
        top = [list(row[count:]) for row in (*body.above, body.headers)]
        cells = [["" if x is None else str(x) for x in row] for row in body.rows]
        side = pd.DataFrame([row[:count] for row in cells], columns=body.headers[:count])
        index = pd.MultiIndex.from_frame(side) if count > 1 else pd.Index(side.iloc[:, 0])
        return pd.DataFrame([row[count:] for row in cells], index, top if body.above else top[0])

    def save(self, path: str | Path) -> Path:
        """Write it as `.tex`, `.md`, `.html` or `.txt`. LaTeX's label is `tab:` and the stem."""
        path = Path(path).expanduser()
        if path.suffix not in SUFFIXES:
            raise InputError(f"{path}: a table's file ends in {', '.join(SUFFIXES)}")
        label = "".join(x if x.isalnum() or x == "_" else "-" for x in path.stem)
        format = SUFFIXES[path.suffix]
        text = self.latex(f"tab:{label}") if format == "latex" else getattr(self, format)()
        with writing_to(path, "choose another file"):
            write_file(path, text.encode())
        return path

    def __repr__(self) -> str:
        return self.text().rstrip()

    def _repr_html_(self) -> str:
        return self._rendered("fragment.html")

    def _rendered(self, template: str, label: str = "") -> str:
        from jaxsemi.report.markup import render  # Jinja is slow to import.

        return render(template, self.layout.math, fragment=self, label=label)
