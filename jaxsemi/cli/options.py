"""What the commands that take a config have in common."""

import os
import stat
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from jaxsemi.study.study import Study

CACHE_BYTES = 2**30

Config = Annotated[
    str, typer.Argument(metavar="CONFIG", help="A TOML file, or a name from `jaxsemi configs`.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change a value, and take it off the grid."),
]
Device = Annotated[
    str | None, typer.Option(metavar="cpu|gpu", help="By default the GPUs, if there are any.")
]


def load_study(config: str, settings: list[str] | None) -> "Study":
    """The config with its `--set` changes, in a process that keeps its compiled code."""
    from jaxsemi.config.load import load, parse_settings

    keep_compiled_code()
    return load(config, parse_settings(settings or ()))


def keep_compiled_code() -> None:
    """Turn on JAX's persistent cache, unless the user has set up their own.

    What it holds is run, so a folder that anyone else can write to is not used.
    """
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (given if given.is_absolute() else Path("~/.cache").expanduser()) / "jaxsemi"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.stat()
    except OSError:
        return
    if os.name == "posix" and (found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) & 0o022):
        say(f"Compiled code is not kept, since others can write to {folder}.")
    elif os.access(folder, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder / "compiled"))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def say(text: str) -> None:
    """Progress goes to standard error, which leaves standard output to the tables."""
    print(text, file=sys.stderr, flush=True)
