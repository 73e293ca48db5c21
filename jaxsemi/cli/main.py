"""The `jaxsemi` command. Commands import what they need when called, so `--help` is instant."""

import sys

import typer

from jaxsemi.cli import configs, fit, replay, report, run, simulate, tune
from jaxsemi.core.errors import InputError

app = typer.Typer(
    help="Batch Monte Carlo for semiparametric estimation under dependent, jumpy noise.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(replay.replay)
app.command()(configs.configs)
app.command()(tune.tune)
app.command()(report.report)
app.command()(simulate.simulate)
app.add_typer(fit.app, name="fit")


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and exit status 2."""
    try:
        app(arguments, prog_name="jaxsemi")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
