"""The `jaxsemi` command. Commands import what they need when called, so `--help` is instant."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, Any

import typer

from jaxsemi import __version__
from jaxsemi.cli import fit, new, optimise, paper, replay, run, simulate
from jaxsemi.cli.options import option, say
from jaxsemi.cli.signals import INTERRUPTED
from jaxsemi.config.bundled import bundled_configs, description
from jaxsemi.core.background import ABANDONED
from jaxsemi.core.compile_cache import mending_cache
from jaxsemi.core.errors import InputError, unknown

app = typer.Typer(
    help="Batch Monte Carlo for semiparametric estimation under dependent, jumpy noise.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"jaxsemi {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # JAX would take three quarters of a GPU's memory at once, and leave other processes none.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


app.command()(new.new)
app.command()(run.run)
app.command()(replay.replay)
app.add_typer(fit.app, name="fit")


@app.command()
def configs(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The one to print.")] = None,
) -> None:
    """List the bundled configs, or print one to copy and edit."""
    bundled = bundled_configs()
    if name is None:
        width = max(map(len, bundled))
        print("\n".join(f"{key:{width}}  {description(path)}" for key, path in bundled.items()))
    elif name in bundled:
        print(bundled[name].read_text(encoding="utf-8"), end="")
    else:
        raise unknown("config", name, bundled)


app.command()(optimise.tune)
app.command()(optimise.solve)


@app.command()
def report(
    folder: paper.Folder,
    format: Annotated[
        str, option("html|markdown|latex", "The last two are also printed.")
    ] = "html",
) -> None:
    """Write a report of whatever a folder holds, with its figures as PDF and PNG."""
    from jaxsemi.report.terminal import print_summary
    from jaxsemi.report.writing import write_report
    from jaxsemi.study.store.stored import open_result

    result = open_result(folder)
    path = write_report(result, folder, format)
    if format == "html":
        print_summary(result)
    else:
        print(path.read_text(encoding="utf-8"), end="")
    say(f"Saved {path}")


app.command()(paper.table)
app.command()(paper.plot)
app.command()(simulate.simulate)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gives one message and exit status 2."""
    # Importing and tracing make many objects and little garbage. Searching them again and again,
    # and once more at exit, would take a fifth of a short command.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # On Windows, a redirected one has no Greek.
    status: Any = 0
    try:
        with mending_cache():
            app(arguments, prog_name="jaxsemi")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        status = 2
    except SystemExit as ended:
        status = ended.code
    if arguments is None and (ABANDONED.is_set() or status == INTERRUPTED):
        # JAX's own clean-up at exit would wait for code that may never end.
        if pool := sys.modules.get("jaxsemi.study.python.pool"):
            pool.stop_workers()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    raise SystemExit(status)
