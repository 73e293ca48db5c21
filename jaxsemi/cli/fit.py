"""`jaxsemi fit`: the models, fitted to a data file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from jaxsemi.cli.options import option, say
from jaxsemi.core.compile_cache import keep_compiled_code
from jaxsemi.core.errors import InputError
from jaxsemi.core.files import default_folders

if TYPE_CHECKING:
    from jaxsemi.series.series import TimeSeries

app = typer.Typer(help="Fit a model to a data file.", no_args_is_help=True, rich_markup_mode=None)


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, TSV, aligned text, Excel or Parquet.")
]
Value = Annotated[str, option("COL", "The values: a name, or a number from 1.")]
Out = Annotated[Path | None, option("DIR", "By default, a new one in results/.")]
Zone = Annotated[str | None, option("ZONE", "Time zone, such as Europe/Berlin.")]
Missing = Annotated[list[str] | None, option("TEXT", "A code that means missing, such as -999.")]
Where = Annotated[list[str] | None, option("COL=VALUE", "Keep only these rows.")]
TimeFormat = Annotated[str | None, option("CODES", "For unusual times, as in %Y%m%d:%H%M.")]
DateOrder = Annotated[str | None, option("dmy|mdy|ymd", "Needed if the dates do not show it.")]
Decimal = Annotated[str | None, option("MARK", "'.' or ',', if the numbers do not show it.")]
Sheet = Annotated[str | None, option("NAME", "The sheet of a workbook.")]
Time = Annotated[
    str | None,
    option("COL", "The times, or several as in Date,Time. By default the file's own; or 'none'."),
]
Horizon = Annotated[int, option("STEPS", "How far to forecast.")]
_READING = ("value", "time", "sigma", "tz", "time_format", "date_order", "decimal", "sheet")
"""The options that go to `read_series` as they are."""


class EachOptionOnce(TyperCommand):
    """A command that refuses a second `--time` or the like, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter in given:
            if given.count(parameter) > 1 and not parameter.multiple:
                name = parameter.opts[0]
                joined = "; list several columns as --time Date,Time" if name == "--time" else ""
                raise InputError(f"{name} is given more than once, and takes one value{joined}")
        return super().parse_args(ctx, args)


@app.command(cls=EachOptionOnce)
def periodic(
    context: typer.Context,
    file: File,
    value: Value,
    time: Time = None,
    period: Annotated[
        str | None,
        option("P", "A number, or 15min, 1h, 1d, 1w, 1y; or a range to search, as in 0.2..10."),
    ] = None,
    sigma: Annotated[str | None, option("COL", "Known measurement errors (s.d.).")] = None,
    transform: Annotated[str | None, option("log|log10", "Applied first.")] = None,
    method: Annotated[
        str, option("NAME", "adaptive, or selection for the paper's procedure.")
    ] = "adaptive",
    horizon: Horizon = 0,
    out: Out = None,
    tz: Zone = None,
    na: Missing = None,
    where: Where = None,
    time_format: TimeFormat = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Fit a periodic curve, with a trend and 95% bands. Without --period, search for it."""
    series = _read(file, out, context.params)
    _require_times(series)
    from jaxsemi.fit.forecast_tables import check_horizon
    from jaxsemi.fit.periodic.fitting import fit_periodic, period_or_search
    from jaxsemi.fit.periodic.search.result import PeriodSearch

    check_horizon(horizon or 1)
    with series.explaining():
        chosen = period_or_search(series, period, transform)
        if isinstance(chosen, PeriodSearch) and not chosen.found:
            print(chosen.summary())
            say(f"The periodogram is in {chosen.save(out or _new_folder(file, 'periodic'))}")
        fit = fit_periodic(series, period=chosen, transform=transform, method=method)
        print(fit.summary(horizon))
    say(f"Saved in {fit.save(out or _new_folder(file, 'periodic'), horizon)}")


@app.command(cls=EachOptionOnce)
def ar(
    context: typer.Context,
    file: File,
    value: Value,
    time: Time = None,
    order: Annotated[int | None, option("P", "The lags. By default they are chosen.")] = None,
    max_order: Annotated[int | None, option("P", "The most to try.")] = None,
    criterion: Annotated[str, option("bic|aic", "What chooses them.")] = "bic",
    transform: Annotated[str | None, option("log|log10|diff|log-diff", "Applied first.")] = None,
    mean: Annotated[str | None, option("FORMULA", "A mean such as 'a*x1*exp(-b*x1**2)'.")] = None,
    start: Annotated[
        list[str] | None, option("NAME=VALUE", "A starting value for the mean.")
    ] = None,
    constraint: Annotated[
        list[str] | None, option("independent|symmetric", "What is known of the innovations.")
    ] = None,
    depends_on: Annotated[
        list[str] | None, option("FORMULA", "Their law depends on this alone, such as x1.")
    ] = None,
    symmetry: Annotated[
        list[str] | None,
        option("MAP", "Images of x1, …, xp and e that leave their law as it is, such as '-x1, e'."),
    ] = None,
    horizon: Horizon = 10,
    out: Out = None,
    tz: Zone = None,
    na: Missing = None,
    where: Where = None,
    time_format: TimeFormat = None,
    date_order: DateOrder = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Fit an autoregression, and forecast from it."""
    series = _read(file, out, context.params)
    from jaxsemi.fit.ar.fitting import fit_ar
    from jaxsemi.fit.forecast_tables import check_horizon

    check_horizon(horizon)
    if mean or constraint or depends_on or symmetry:  # Otherwise JAX is not even imported.
        keep_compiled_code(say)
    fit = fit_ar(
        series,
        order,
        transform=transform,
        mean=mean,
        start=_pairs("--start", start),
        constraint=constraint or (),
        depends_on=depends_on or None,
        symmetries=symmetry or (),
        max_order=max_order,
        criterion=criterion,
    )
    print(fit.summary(horizon))
    say(f"Saved in {fit.save(out or _new_folder(file, 'ar'), horizon)}")


def _read(file: Path, out: Path | None, given: dict[str, Any]) -> "TimeSeries":
    """The series, once it is clear that the fit will have somewhere to go."""
    from jaxsemi.fit.outputs import USUAL_FILES, check_folder
    from jaxsemi.series.reader.reading import read_series

    if out:
        check_folder(out, USUAL_FILES, file)
    options: dict[str, Any] = {name: given.get(name) for name in _READING}
    where = _pairs("--where", given["where"])
    return read_series(file, na=given["na"] or (), where=where, **options)


def _require_times(series: "TimeSeries") -> None:
    """A period is in the unit of the times, so row numbers in their place would ruin the fit."""
    from jaxsemi.series.wording import listed

    if names := listed([repr(name) for name in series.possible_times], 12):
        raise InputError(
            f"{series.source}: it is not clear which column holds the times; name it with --time "
            f"(it may be {names}), or take the rows as evenly spaced with --time none"
        )


def _pairs(option: str, given: list[str] | None) -> dict[str, Any]:
    pairs = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not equals or name.strip() in pairs:
            raise InputError(f"{option} {text!r}: write NAME=VALUE, and each name once")
        pairs[name.strip()] = value
    return pairs


def _new_folder(file: Path, model: str) -> Path:
    return next(folder for folder in default_folders(f"{file.stem}-{model}") if not folder.exists())
