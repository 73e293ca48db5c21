"""`jaxsemi configs`: the bundled configs."""

from typing import Annotated

import typer

from jaxsemi.config.bundled import bundled_configs, description
from jaxsemi.core.errors import unknown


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
