"""Reading a TOML config as a study."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jaxsemi.config.bundled import find_config
from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.interval import Interval
from jaxsemi.core.own_code import CODE_FOLDERS, files_in
from jaxsemi.core.parameters import construct, declarations
from jaxsemi.core.protocols import Model
from jaxsemi.core.registry import find_kind
from jaxsemi.core.values import convert
from jaxsemi.study.study import Study


def load(config: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
    """The study of a TOML file or a bundled config, with any changes by path.

    >>> len(load("paper").cells), len(load("paper", {"observation.periods": 50}).cells)
    (4, 1)
    """
    path = find_config(config)
    with located(config):
        tables = {"name": path.stem} | _read(path)
        with at_key(CODE_FOLDERS):
            folders = convert(tables.pop(CODE_FOLDERS, ()), tuple[str, ...], Interval())
        with files_in(*(path.parent / folder for folder in folders), path.parent, Path()):
            study = from_config(tables)
            return study.set(changes) if changes else study


def from_config(config: Mapping[str, Any]) -> Study:
    """The study of a config's tables. The keys that are not the study's are its model's."""
    own = {key: value for key, value in config.items() if key in declarations(Study)}
    rest = {key: value for key, value in config.items() if key not in own}
    if "model" not in own:
        raise InputError("""'model' is required, such as model = "periodic\"""")
    given = dict(own["model"]) if isinstance(own["model"], Mapping) else {"kind": own["model"]}
    with at_key("model"):
        model = find_kind(Model, given.pop("kind", None))
    for key in rest:
        if key not in declarations(model):
            raise unknown("key", key, declarations(model) | declarations(Study))
    if isinstance(own.get("grid"), Mapping):
        own["grid"] = _dotted(own["grid"])
    return construct(Study, own | {"model": construct(model, given | rest)})


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """`PATH=VALUE` pairs, each value read as TOML or else as text.

    >>> parse_settings(["seed=3", "signal.formula=sin(2*pi*t)"])
    {'seed': 3, 'signal.formula': 'sin(2*pi*t)'}
    """
    changes = {}
    for setting in settings:
        path, separator, text = (part.strip() for part in setting.partition("="))
        if not (path and separator):
            raise InputError(f"--set {setting}: expected PATH=VALUE, such as noise.diffusion=0.3")
        try:
            changes[path] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[path] = text
    return changes


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not valid TOML: {error}") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None


def _dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads an unquoted `noise.reversion = [...]` as nested tables; this undoes that."""
    flat = {}
    for key, value in table.items():
        nested = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat
