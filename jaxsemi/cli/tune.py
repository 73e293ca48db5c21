"""`jaxsemi tune`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jaxsemi.core.errors import located


def tune(
    config: Annotated[str, typer.Argument(metavar="CONFIG", help="A file, or a bundled name.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default results/NAME.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="PATH=VALUE", help="Change a value.")
    ] = None,
    device: Annotated[str | None, typer.Option(metavar="cpu|gpu")] = None,
) -> None:
    """Minimise a risk by its gradient, as the config's [tune] table asks."""
    from rich.console import Console

    from jaxsemi.config.load import load, parse_settings
    from jaxsemi.report.tuning import tuning_text
    from jaxsemi.report.tuning_files import save_tuning, tuning_folder
    from jaxsemi.study.devices import describe_devices, find_devices
    from jaxsemi.study.tuning.tune import tune as search

    study = load(config, parse_settings(settings or ()))
    where, folder = describe_devices(find_devices(device)[:1]), tuning_folder(study, out)
    with located(config), Console(stderr=True).status("Compiling") as status:
        tuned = search(
            study,
            device=device,
            progress=lambda visit: status.update(f"Tuning: {visit.objective:.6g}"),
        )
    print(tuning_text(tuned))
    folder = save_tuning(tuned, folder)
    print(f"Tuned on {where} in {len(tuned.visits)} steps; wrote {folder}", file=sys.stderr)
