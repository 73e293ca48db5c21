"""What all figures share."""

import io
import math
import warnings
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from jaxsemi.core.files import write_file

COLOURS = ("#0b5cad", "#d55e00", "#009e73", "#b0529a", "#c99700", "#56b4e9", "#222222")
"""After Okabe and Ito: distinct to colour-blind readers."""
MARKERS = "os^Dv<P>X"
DASHES: Any = ("-", (0, (4, 1.2)), (0, (1.2, 1)), (0, (5, 1, 1, 1)))
"""For lines with no markers, which must differ in black and white too."""
GREY = "#555b63"

_SETTINGS: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    # A common factor in the corner is easy to miss, beside a panel that has none.
    "axes.formatter.limits": (-7, 7),
    "axes.titlesize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    # A user's $ or _ is text.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
}
_FILE_OPTIONS: dict[str, Any] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def styled(math: bool = False) -> AbstractContextManager[None]:
    """Build and save figures inside this. With `math`, text between two $ signs is TeX."""
    return matplotlib.rc_context(_SETTINGS | {"text.parse_math": math})


class NotebookFigure(Figure):
    """A matplotlib figure that a notebook shows without pyplot, and that is saved for print."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        # Journals refuse matplotlib's usual Type 3 fonts.
        for_print: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "savefig.dpi": 300}
        with styled(), matplotlib.rc_context(for_print):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return saved(self, "png", dpi=110)


def panel_grid(count: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    """A figure of so many panels, each of this size in inches: in one row, or nearly a square."""
    columns = count if count < 4 else math.ceil(count**0.5)
    rows = math.ceil(count / columns)
    figure = NotebookFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


@dataclass(frozen=True)
class Picture:
    """A figure, with the stem of its files and its caption."""

    name: str
    caption: str
    figure: Figure

    @cached_property
    def png(self) -> bytes:
        with styled():
            data = saved(self.figure, "png", dpi=150)
        # Laying out costs more than drawing, and need not be done again.
        self.figure.set_layout_engine(None)
        return data

    def save(self, folder: Path) -> None:
        """Write it to `figures/` in the folder, as PNG and PDF."""
        write_file(folder / "figures" / f"{self.name}.png", self.png)
        with styled():
            write_file(folder / "figures" / f"{self.name}.pdf", saved(self.figure, "pdf"))


def saved(figure: Figure, format: str, **options: Any) -> bytes:
    """The figure as a PNG or PDF file, quickly and with no date in it."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        figure.savefig(buffer, format=format, **_FILE_OPTIONS[format], **options)
    return buffer.getvalue()
