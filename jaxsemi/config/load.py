"""Reading a TOML config as a study."""

import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jaxsemi.config.bundled import BUNDLED_CODE, find_config
from jaxsemi.core.errors import InputError, at_key, located, unknown
from jaxsemi.core.parameters.component import construct, declarations
from jaxsemi.core.parameters.interval import Interval
from jaxsemi.core.parameters.paths import dotted
from jaxsemi.core.parameters.registry import find_kind
from jaxsemi.core.parameters.values import convert
from jaxsemi.core.protocols import Model
from jaxsemi.core.tracing.internals import precision
from jaxsemi.core.user.code import CODE_FOLDERS, files_in
from jaxsemi.study.grids import completed, first_values
from jaxsemi.study.study import Study, keys_beside


def load(config: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
    """The study of a TOML file or a bundled config, with any changes by path.

    Args:
        config: a file, or a name from `jaxsemi configs`.
        changes: new values, by paths such as "noise.reversion".

    Returns:
        A `Study`, ready to run.

    >>> import jaxsemi as js
    >>> len(js.load("paper").cells), len(js.load("paper", {"observation.periods": 50}).cells)
    (4, 1)
    """
    path = find_config(config)
    with located(config), _of_sane_depth():
        tables = {"name": path.stem} | _read(path)
        with at_key(CODE_FOLDERS):
            folders = convert(tables.pop(CODE_FOLDERS, ()), tuple[str, ...], Interval())
        # The arrays that a user's file makes as it loads have the study's precision too.
        x64 = (tables | dict(changes or {})).get("precision") != "float32"
        places = *(path.parent / folder for folder in folders), path.parent, Path(), *BUNDLED_CODE
        with files_in(*places), precision(x64):
            study = from_config(tables)
            return study.set(changes) if changes else study


def from_config(config: Mapping[str, Any]) -> Study:
    """The study of a config's tables. The keys that are not the study's are its model's."""
    if "model" not in config:
        raise InputError("""'model' is required, such as model = "periodic\"""")
    is_table = isinstance(config["model"], Mapping)
    given = dict(config["model"]) if is_table else {"kind": config["model"]}
    with at_key("model"):
        model = find_kind(Model, given.get("kind"))
    study_keys = keys_beside(() if is_table else declarations(model))
    settings = {key: value for key, value in config.items() if key in study_keys}
    rest = {key: value for key, value in config.items() if key not in settings}
    for key in rest:
        if key not in declarations(model):
            raise unknown("key", key, declarations(model) | declarations(Study))
    for key in {"grid", "null"} & settings.keys():
        settings[key] = _by_path(settings[key], is_scenario=key == "null")
    if isinstance(settings.get("tune"), Mapping):
        settings["tune"] = {key: _by_path(value) for key, value in settings["tune"].items()}
    arguments = completed(Model, given | rest, first_values(settings.get("grid")), "")
    arguments.pop("kind", None)
    return construct(Study, settings | {"model": construct(model, arguments)})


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
        with located(f"--set {setting:.80}"), _of_sane_depth():
            changes[path] = _value(text)
    return changes


@contextmanager
def _of_sane_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply; flatten them") from None


def _value(text: str) -> Any:
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    with suppress(ValueError):
        if "." in text:  # TOML has no .5 and no 5.
            return float(text)
    if text.startswith(("[", "{")):
        raise InputError(
            "it is not a TOML list or table; text in one needs quotes that the shell keeps, "
            """as in --set 'gradients=["noise.diffusion"]'"""
        )
    return text


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text, as TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = '; write text in straight quotes, as "periodic", and a number as 0.5'
        hint = hint if str(error).startswith("Invalid value") else ""
        raise InputError(f"it is not valid TOML: {error}{hint}") from None
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}") from None


def _by_path(given: Any, is_scenario: bool = False) -> Any:
    """A table, or a list of scenarios, with a dotted path for each value.

    In a scenario, a table that names its `kind`, or gives a value a name, is one value.
    """

    def is_value(_: str, table: Mapping[str, Any]) -> bool:
        return is_scenario and ("kind" in table or table.keys() == {"name", "value"})

    if isinstance(given, list):
        return [_by_path(row, is_scenario=True) for row in given]
    return dotted(given, is_value) if isinstance(given, Mapping) else given
