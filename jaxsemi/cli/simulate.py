"""`jaxsemi simulate`: one replication as a data file."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsemi.cli.options import Config, Settings, load_study, say
from jaxsemi.core.background import interruptibly
from jaxsemi.core.errors import InputError, located
from jaxsemi.core.files import refuse_to_overwrite, write_file, writing_to
from jaxsemi.core.formats import as_csv

HEADER = b"time,value\n"


def simulate(
    config: Config,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The file to write.")],
    replication: Annotated[
        int, typer.Option(metavar="I", min=0, max=2**31 - 1, help="Which one, from 0.")
    ] = 0,
    settings: Settings = None,
) -> None:
    """Write one series of the grid's first cell as time,value, which `fit` reads."""
    import jax
    import numpy as np

    from jaxsemi.core.tracing.internals import precision

    study = load_study(config, settings)
    with writing_to(out):
        refuse_to_overwrite([out], _is_simulated, "a simulated series")
    if out.suffix.lower() not in ("", ".csv", ".txt"):
        raise InputError(f"{out}: the series is written as CSV; end the name in .csv")
    with precision(study.plan().precision == "float64"), located(config):
        key = jax.random.fold_in(jax.random.key(study.seed), replication)
        model = study.cells[0].model
        times, values = interruptibly(lambda: list(map(np.asarray, model.series(key))))
    if not np.isfinite(values).all():
        raise InputError("the simulated series is not finite; check the model's parameters")
    with writing_to(out):
        write_file(out, as_csv({"time": times, "value": values}))
    say(f"Wrote {len(times):,} rows to {out}")


def _is_simulated(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(len(HEADER)) in (HEADER, b"")
