"""The one reader: from a file, and the names of its columns, to a series."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError, located, unknown
from jaxsemi.series.parsing.cells import Look, bad_cell, look_of, plain_name
from jaxsemi.series.parsing.numbers import parse_numbers, suspected_code
from jaxsemi.series.reader.files import read_table
from jaxsemi.series.reader.table import Table
from jaxsemi.series.reader.time_columns import holds_dates, part_named, read_times
from jaxsemi.series.series import ROW, TimeSeries
from jaxsemi.series.times import Times
from jaxsemi.series.wording import counted, listed

Column = str | int
_TIME_NAMES = ("t", "time", "timestamp", "datetime", "date", "year", "jd", "mjd")
_TIME_PARTS = ("year,month", "year,quarter", "year,week", "year,month,day", "year,month,day,hour")


def read_series(
    path: str | PathLike[str],
    value: Column,
    time: Column | Sequence[Column] | None = None,
    *,
    sigma: Column | None = None,
    na: str | float | Iterable[str | float] = (),
    where: Mapping[str, object] | None = None,
    tz: str | None = None,
    time_format: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> TimeSeries:
    """Read a series from CSV, TSV, aligned text, Excel or Parquet, for `fit_periodic` or `fit_ar`.

    Its `notes` say what was read and what was skipped. What can be read in two ways is refused.

    Args:
        path: the file; it may be compressed, or alone in a zip.
        value: a name, or a number from 1; or `"JAN..DEC"` or `"1980..2019"` in a wide table.
        time: a column, or several such as `"Date,Time"` or `["year", "quarter"]`. By default the
            table's column of times, if it has one. With `"none"`, the rows are evenly spaced.
        sigma: the column of measurement errors, as standard deviations.
        na: codes that mean missing, besides empty cells, NA and the like. `"none"` says that a
            value such as −999 is a measurement.
        where: keep the rows with these entries, as in `{"site": "north"}`.
        tz: the time zone of the local clock, such as `"Europe/Berlin"`.
        time_format: the codes of `strptime`, such as `"%Y%m%d:%H%M"`, for unusual times.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, where the dates do not show it.
        decimal: `"."` or `","`, where the numbers do not show it.
        sheet: the name of a workbook's sheet.

    Returns:
        A `TimeSeries`.

    >>> import pandas as pd, tempfile, jaxsemi as js
    >>> table = pd.DataFrame({"year": [2001, 2002, 2003], "sales": [5.5, 7.0, 6.5]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     table.to_csv(f"{folder}/shop.csv", index=False)
    ...     series = js.read_series(f"{folder}/shop.csv", "sales", time="year")
    >>> series.values.tolist()
    [5.5, 7.0, 6.5]
    """
    path, value = Path(path), str(value)
    codes = tuple(str(code).strip() for code in ([na] if isinstance(na, str | float | int) else na))
    time = ",".join(map(str, time)) if isinstance(time, list | tuple) else time
    time = None if time is None else str(time)
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ["'.'", "','"])
    with located(path):
        asked = [value, str(sigma or ""), *(time or "").split(","), *(where or {})]
        asked += [end for end in value.split("..") if len(end) > 3]
        table = read_table(path, [name for name in asked if _is_name(name)], sheet)
        for column, wanted in (where or {}).items():
            table = table.where(column, str(wanted))
        if ".." in value and not table.has(value):
            table = table.stacked(time or "1", *value.split("..", 1))
            time = ",".join(table.names[:-1])
        if table.cells.empty:
            raise InputError("it has a header and no rows; check that this is the right file")
        reader = _Columns(table, decimal, codes)
        values = reader.values(value)
        times, time_name = reader.times(time, table.find(value), date_order, time_format)
        errors = None if sigma is None else reader.values(str(sigma))
        rows, name = table.cells.index.to_numpy(), str(table[table.find(value)].name)
        series = TimeSeries(times.in_zone(tz), values, errors, rows, (), time_name, name, path)
        series = _without_total(series.noting(*table.notes, *reader.notes)).tidied()
        if not len(series):
            raise InputError(f"no row has both a time and a value in {name!r}; check the columns")
    remarks = (_account(series, table), *series.remarks)
    return replace(series, remarks=remarks, hints=tuple(_hints(series, table)))


def _is_name(column: str) -> bool:
    return column not in ("", "none") and not re.fullmatch(r"\s*\d{1,3}\s*|.*\.\..*", column)


class _Columns:
    """Gives columns their meaning, and gathers the notes on how."""

    def __init__(self, table: Table, decimal: str | None, codes: tuple[str, ...]) -> None:
        self.table, self.decimal, self.codes = table, decimal, codes
        self.notes: list[str] = []

    def numbers(self, cells: pd.Series, codes: tuple[str, ...] = ()) -> np.ndarray:
        values, notes = parse_numbers(cells, self.decimal, self.table.separator, codes)
        self.notes += notes
        return values

    def values(self, column: str) -> np.ndarray:
        cells = self.table[self.table.find(column)]
        with located(f"in {cells.name!r}"):
            values = self.numbers(cells, self.codes)
            if np.isnan(values).all():
                raise InputError("every entry is missing; choose another column, or leave it out")
            code = None if "none" in self.codes else suspected_code(values)
            if code is not None:
                rows = counted(int(np.sum(values == code)), "row")
                advice = f"add --na {code:.15g} to skip it, or --na none if it is a measurement"
                complaint = f"looks like a code for a missing value ({rows}); {advice}"
                raise bad_cell(cells, values == code, complaint)
        return values

    def times(
        self, time: str | None, value: int, order: str | None, form: str | None
    ) -> tuple[Times, str]:
        table = self.table
        if time is None:
            chosen = self._evident_time(value)
        elif table.has(time):
            chosen = [table.find(time)]
        else:
            chosen = [] if time == "none" else [table.find(part) for part in time.split(",")]
        if value in chosen:
            raise InputError("the times and the values are the same column; choose two columns")
        if not chosen and form:
            raise InputError("--time-format needs the column of times; name it with --time")
        if (
            not chosen
            and time is None
            and (labels := _labels(table, (table.names[value],), blocks=True))
        ):
            raise InputError(
                f"it seems to hold a series for each {labels[0]}: take one with {labels[1]}; or "
                "if the rows are one series, give --time its columns, or `none`"
            )
        if not chosen:
            return Times.of(np.arange(1, len(table.cells) + 1)), ROW
        columns = [table[column] for column in chosen]
        words = tuple(code for code in self.codes if not code.replace(".", "").isdecimal())
        times, notes = read_times(columns, self.numbers, order, form, words)
        self.notes += notes
        return times, ", ".join(str(cells.name) for cells in columns)

    def _evident_time(self, value: int) -> list[int]:
        """Rows that have times may be out of order or have gaps, whether or not the user says."""
        table = self.table
        others = [column for column in range(len(table.names)) if column != value]
        dated = [column for column in others if holds_dates(table[column])]
        named = [column for column in others if plain_name(table.names[column]) in _TIME_NAMES]
        if dated and not table[dated[0]].is_unique:
            return [dated[0], *(column for column in named if column not in dated)][:2]
        by_name = {plain_name(table.names[column]): column for column in others}
        splits = [names.split(",") for names in _TIME_PARTS]
        choices = [[column] for column in (*dated, *named)]
        choices += [[by_name[name] for name in names] for names in splits if {*names} <= {*by_name}]
        return next((chosen for chosen in choices if not table.cells.duplicated(chosen).any()), [])


def _without_total(series: TimeSeries) -> TimeSeries:
    others, last = series.values[:-1], series.values[-1]
    large = len(others) >= 10 and abs(last) > 2 * np.nanmax(np.abs(others), initial=0)
    if large and abs(np.nansum(others) - last) <= 1e-6 * abs(last):
        return series[:-1].noting(f"Skipped {series.row_name(-1)}, the total of the others.")
    return series


def _account(series: TimeSeries, table: Table) -> str:
    span = f"{series.time_name!r} from {series.times.name(0)} to {series.times.name(-1)}"
    span = f"with {span}" if series.timed else "in the order of the file"
    zone = f" ({series.times.zone})" if series.times.in_one_zone else ""
    return (
        f"Read {counted(len(series), 'row')} of {series.value_name!r}, {span}{zone}, "
        f"from {series.source and series.source.name} ({table.form})."
    )


def _hints(series: TimeSeries, table: Table) -> list[str]:
    """Where the file seems to hold more than one series."""
    if table.wide and ".." not in series.value_name:
        return ["There is a column for each month; --value JAN..DEC reads them as one series."]
    repeating = np.count_nonzero(series.repeats) >= len(series) / 4
    used = series.value_name, *series.time_name.split(", ")
    if not (labels := repeating and _labels(table, used, blocks=False)):
        return []
    advice = f"add that column to --time, or take one series with {labels[1]}"
    return [f"Rows with the same time may differ in {labels[0]}: {advice}."]


def _labels(table: Table, used: tuple[str, ...], blocks: bool) -> tuple[str, str] | None:
    """A column that may tell several series apart, and the option that takes the first.

    With `blocks`, it must be words in long runs, or go with a column that counts up for each.
    """
    others = [table[column] for column, name in enumerate(table.names) if name not in used]
    for cells in others:
        labels, levels = pd.factorize(cells)
        if not 1 < len(levels) < len(cells) or (
            blocks and np.median(np.bincount(labels + 1)[1:]) < 5
        ):
            continue
        in_runs = np.count_nonzero(np.diff(labels)) < len(levels)
        worded = in_runs and all(look_of(str(level)) is Look.WORD for level in levels[:2])
        counted_up = (_counts_up(other, labels) for other in others if other is not cells)
        if not blocks or (not part_named(cells) and (worded or any(counted_up))):
            column = str(cells.name).removeprefix("column ")
            return f"{cells.name!r} ({listed(levels)})", f"--where {column}={levels[0]}"
    return None


def _counts_up(cells: pd.Series, labels: np.ndarray) -> bool:
    numbers = pd.to_numeric(cells, errors="coerce")
    return (
        not numbers.is_unique
        and (numbers.groupby(labels).diff() > 0).sum() == len(cells) - labels.max() - 1
    )
