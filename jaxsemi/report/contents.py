"""What a report holds: its sections, and the figures and tables of each."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import tomli_w

from jaxsemi.core.errors import InputError
from jaxsemi.report import measures, overview
from jaxsemi.report.digits import Digits
from jaxsemi.report.figures.defaults import default_pictures
from jaxsemi.report.figures.plots import draw
from jaxsemi.report.figures.style import Picture
from jaxsemi.report.fragments import Table
from jaxsemi.report.labels import grid_labels, label, printable
from jaxsemi.report.measures import by_stem, stem
from jaxsemi.report.published import beside_published
from jaxsemi.report.remarks import messages, remarks
from jaxsemi.report.tables import FigureTable
from jaxsemi.results.findings import Findings

NAMED_FAILURES, MOST_MESSAGES = 5, 50
_RUN_KEYS = ("device", "versions")
_TITLES = {
    "Risk": ("worst_risk", "d_risk", *measures.REFERENCES),
    "Paired comparisons": measures.PAIRED,
    "Estimates": (*measures.ACCURACY, "estimate"),
    "Intervals": measures.INTERVALS,
    "Tests": (*measures.SIZES, "p_value"),
    "Other measures": (),
}


@dataclass(frozen=True)
class Section:
    """A title, then sentences, figures and tables."""

    title: str
    lines: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    fragments: list[Table] = field(default_factory=list)
    tables: list[FigureTable] = field(default_factory=list)


@dataclass(frozen=True)
class Contents:
    """The sections that have anything in them, with what goes before and after."""

    heading: str
    note: str
    remarks: list[str]
    sections: list[Section]
    fragments: dict[str, Table]
    """The config's own tables, by the stems of their files."""
    faults: list[str]
    """Why any of the config's own tables and plots is missing."""
    config: str
    """As TOML, with every default written out."""
    run: dict[str, str]

    @classmethod
    def of(cls, result: Findings) -> "Contents":
        fragments, chosen, faults = _chosen(result)
        sections = [
            Section("Tables and figures", [], chosen, list(fragments.values())),
            *_measure_sections(result),
            Section("Published figures", tables=beside_published(result)),
            Section("Failures", tables=_failures(result)),
            Section("Errors and warnings", messages(result, MOST_MESSAGES)),
        ]
        taken: set[str] = set()
        for section in sections:
            section.pictures[:] = [
                replace(x, name=_file_stem(x.name, taken)) for x in section.pictures
            ]
        taken = set()
        return cls(
            overview.heading(result),
            overview.note(result),
            [*remarks(result), *messages(result, 3), *faults],
            [x for x in sections if x.lines or x.pictures or x.fragments or x.tables],
            {_file_stem(name, taken): table for name, table in fragments.items()},
            faults,
            tomli_w.dumps(_without_none(result.outline.config())),
            {key: label(value) for key, value in result.run.items() if key in _RUN_KEYS},
        )

    @property
    def pictures(self) -> list[Picture]:
        return [picture for section in self.sections for picture in section.pictures]


def _chosen(result: Findings) -> tuple[dict[str, Table], list[Picture], list[str]]:
    """The config's own tables and plots. A mistake in one costs a finished run no other."""
    settings, tables, pictures, faults = result.outline.report, {}, [], []
    for name, layout in settings.table.items():
        try:
            tables[name] = Table.of(result, layout)
        except InputError as error:
            faults.append(printable(f"report.table.{name}: {error}"))
    for name, plot in settings.plot.items():
        try:
            pictures.append(replace(draw(result, plot), name=name))
        except InputError as error:
            faults.append(printable(f"report.plot.{name}: {error}"))
    return tables, pictures, faults


def _measure_sections(result: Findings) -> list[Section]:
    """The section of the study's subject comes first."""
    groups, drawn = by_stem(result), measures.curve_measures(result)
    groups.pop("failures", None)
    titles = {name: title for title, names in _TITLES.items() for name in names}
    titles.setdefault(result.outline.loss, "Risk")
    titles.setdefault("mse", "Estimates")
    subject = [titles.get(name, "Other measures") for name in list(groups)[:1]]
    sections = {title: Section(title) for title in (*subject, *_TITLES)}
    for measure, picture in default_pictures(result):
        sections[titles.get(stem(measure), "Other measures")].pictures.append(picture)
    for title, section in sections.items():
        names = [name for name in groups if titles.get(name, "Other measures") == title]
        rows = [x for name in names for x in groups[name] if name not in drawn or x.measure == name]
        section.tables.extend(overview.tables(result, rows))
        if long := [name for name in names if name in drawn]:
            section.lines.append(f"summary.csv has every point of {printable(', '.join(long))}.")
    return list(sections.values())


def _file_stem(name: str, taken: set[str]) -> str:
    """A name that is safe in any file system and in LaTeX, and not yet taken."""
    safe = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80] or "unnamed"
    while safe in taken:
        safe = f"{safe}-{len(taken) + 1}"
    taken.add(safe)
    return safe


def _failures(result: Findings) -> list[FigureTable]:
    labels = grid_labels(result.outline)
    named: dict[tuple[int, str], list[str]] = {}
    for cell, estimator, replication in result.failures(most=NAMED_FAILURES):
        named.setdefault((cell, estimator), []).append(str(replication))
    rows: list[list[str | Digits | None]] = [
        [
            str(row.cell),
            *(column[row.cell] for column in labels.values()),
            printable(row.estimator),
            ", ".join(named[row.cell, row.estimator])
            + (", …" if row.value > NAMED_FAILURES else ""),
            Digits.of(row.value, 0),
            Digits.of(row.value + row.replications, 0),
        ]
        for row in by_stem(result).get("failures", ())
        if row.value
    ]
    headers = ["cell", *map(printable, labels), "estimator", "replications", "failures", "out of"]
    return [FigureTable("", headers, rows, len(headers) - 2)] if rows else []


def _without_none(value: Any) -> Any:
    """TOML has no null, which a grid built in Python may hold."""
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_none, value))
    return "None" if value is None else value
