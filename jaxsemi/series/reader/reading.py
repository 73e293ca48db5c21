"""The one reader: from a file, and the names of its columns, to a series."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from jaxsemi.core.errors import InputError, located, unknown
from jaxsemi.series.missing_codes import suspected_code
from jaxsemi.series.parsing.cells import Conventions, Look, bad_cell, look_of, plain_name, present
from jaxsemi.series.parsing.dates import ORDERS
from jaxsemi.series.parsing.numbers import parse_numbers
from jaxsemi.series.reader.files import read_table
from jaxsemi.series.reader.table import Table
from jaxsemi.series.reader.time_columns import holds_dates, is_text, part_named, read_times
from jaxsemi.series.series import ROW, TimeSeries
from jaxsemi.series.times import Times
from jaxsemi.series.wording import counted, listed

Column = str | int
Codes = tuple[str, ...]
_NO_NAME = re.compile(r"|none|\s*\d{1,3}\s*|.*\.\..*")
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
    time = None if time is None else ",".join(map(str, np.ravel(time)))
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ["'.'", "','"])
    if date_order not in (None, *ORDERS):
        raise unknown("date order", date_order, ORDERS)
    with located(path):
        asked = [value, str(sigma or ""), *(time or "").split(","), *(where or {})]
        asked += [end for end in value.split("..") if len(end) > 3]
        table = read_table(path, [name for name in asked if not _NO_NAME.fullmatch(name)], sheet)
        for column, wanted in (where or {}).items():
            table = table.where(column, str(wanted))
        if ".." in value and not table.has(value):
            table = table.stacked(time or "1", *value.split("..", 1))
            time = ",".join(table.names[:-1])
        if table.cells.empty:
            raise InputError("it has a header and no rows; check that this is the right file")
        given = Conventions(table.separator, decimal, date_order, time_format)
        values, name = _measurements(table, value, given, codes), str(table[table.find(value)].name)
        columns = [table[column] for column in _time_columns(table, time, table.find(value))]
        times, time_name = _times(columns, len(values), given, codes)
        errors = None if sigma is None else _measurements(table, str(sigma), given, codes)
        rows, notes = table.cells.index.to_numpy(), (*table.notes, *given.notes)
        series = TimeSeries(times.in_zone(tz), values, errors, rows, notes, time_name, name, path)
        series = _without_total(series).tidied()
        if not len(series):
            raise InputError(f"no row has both a time and a value in {name!r}; check the columns")
    if not (time or columns):
        used = {table.find(str(column)) for column in (value, sigma or value)}
        others = (table[column] for column in table.cells if column not in used)
        varying = (str(cells.name) for cells in others if cells.nunique() > 1)
        series = replace(series, possible_times=tuple(varying))
    remarks = (_account(series, table), *series.remarks)
    return replace(series, remarks=remarks, hints=tuple(_hints(series, table)))


def _measurements(table: Table, column: str, given: Conventions, codes: Codes) -> np.ndarray:
    cells = table[table.find(column)]
    with located(f"in {cells.name!r}"):
        values = parse_numbers(cells, given, codes)
        if np.isnan(values).all():
            raise InputError("every entry is missing; choose another column, or leave it out")
        if "none" not in codes and (code := suspected_code(values)) is not None:
            rows = counted(int(np.sum(values == code)), "row")
            advice = f"add --na {code:.15g} to skip it, or --na none if it is a measurement"
            complaint = f"looks like a code for a missing value ({rows}); {advice}"
            raise bad_cell(cells, values == code, complaint)
    return values


def _times(columns: list[pd.Series], rows: int, given: Conventions, na: Codes) -> tuple[Times, str]:
    if not columns and given.time_format:
        raise InputError("--time-format needs the column of times; name it with --time")
    if not columns:
        return Times.of(np.arange(1, rows + 1)), ROW
    words = tuple(code for code in na if not code.replace(".", "").isdecimal())
    columns = [present(cells, words) if is_text(cells) else cells for cells in columns]
    return read_times(columns, given), ", ".join(str(cells.name) for cells in columns)


def _time_columns(table: Table, time: str | None, value: int) -> list[int]:
    if time is None:
        chosen = _evident_time(table, value)
    else:
        names = [time] if table.has(time) else [] if time == "none" else time.split(",")
        chosen = [table.find(name) for name in names]
    if value in chosen:
        raise InputError("the times and the values are the same column; choose two columns")
    if not (chosen or time) and (labels := _labels(table, (table.names[value],), blocks=True)):
        advice = f"take one with {labels[1]}; or if they are one, give --time its columns or `none`"
        raise InputError(f"its rows seem to hold a series for each {labels[0]}: {advice}")
    return chosen


def _evident_time(table: Table, value: int) -> list[int]:
    """Rows that have times may be out of order or have gaps, whether or not the user says."""
    others = {place: plain_name(name) for place, name in enumerate(table.names) if place != value}
    dated = [column for column in others if holds_dates(table[column])]
    named = [column for column in others if others[column] in _TIME_NAMES]
    if dated and not table[dated[0]].is_unique:
        return [dated[0], *(column for column in named if column not in dated)][:2]
    by_name = {name: column for column, name in others.items()}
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
    span = f"with {span}" if series.timed else "with row numbers for times"
    zone = f" ({series.times.zone})" if series.times.in_one_zone else ""
    return (
        f"Read {counted(len(series), 'row')} of {series.value_name!r}, {span}{zone}, "
        f"from {series.source and series.source.name} ({table.form})."
    )


def _hints(series: TimeSeries, table: Table) -> list[str]:
    """Where the file seems to hold more than one series, or times that were not used."""
    if table.wide and ".." not in series.value_name:
        return ["There is a column for each month; --value JAN..DEC reads them as one series."]
    if names := listed([repr(name) for name in series.possible_times]):
        return [f"If another column holds the times ({names}), name it with --time."]
    repeating = np.count_nonzero(series.repeats) >= len(series) / 4
    used = series.value_name, *series.time_name.split(", ")
    if not (labels := repeating and _labels(table, used, blocks=False)):
        return []
    advice = f"add that column to --time, or take one series with {labels[1]}"
    return [f"Rows with the same time may differ in {labels[0]}: {advice}."]


def _labels(table: Table, used: tuple[str, ...], blocks: bool) -> tuple[str, str] | None:
    """A column that may tell several series apart, and the option that takes the first."""
    others = [table[column] for column, name in enumerate(table.names) if name not in used]
    for cells in others:
        labels, levels = pd.factorize(cells)
        if 1 < len(levels) < len(cells) and (not blocks or _in_blocks(cells, labels, others)):
            column = str(cells.name).removeprefix("column ")
            return f"{cells.name!r} ({listed(levels)})", f"--where {column}={levels[0]}"
    return None


def _in_blocks(cells: pd.Series, labels: np.ndarray, others: list[pd.Series]) -> bool:
    """Whether labels are words in long runs, or go with a column that counts up for each."""
    if part_named(cells) or np.median(np.bincount(labels + 1)[1:]) < 5:
        return False
    worded = all(look_of(str(level)) is Look.WORD for level in cells.dropna().unique()[:2])
    numbers = (pd.to_numeric(other, errors="coerce") for other in others)
    rises = ((each.groupby(labels).diff() > 0).sum() for each in numbers if not each.is_unique)
    in_runs = np.count_nonzero(np.diff(labels)) <= labels.max()
    return (in_runs and worded) or len(cells) - labels.max() - 1 in rises
