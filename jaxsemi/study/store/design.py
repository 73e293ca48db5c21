"""What a folder's replications are of, and whether a study may add to them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from jaxsemi.core.errors import InputError
from jaxsemi.core.parameters import Component, declarations
from jaxsemi.core.paths import describe
from jaxsemi.study.samples import Arm
from jaxsemi.study.store.fingerprint import fingerprint, software

if TYPE_CHECKING:
    from jaxsemi.study.cells import Cell
    from jaxsemi.study.study import Study

FREE_KEYS = ("name", "replications", "relative_mcse", "batch_size", "baseline", "worst_over")
FREE_KEYS += ("report", "tune")  # type: ignore[assignment]
"""The keys of a config that change no replication."""


class OtherDesign(InputError):
    """The folder is taken by something that this study must not be mixed with."""

    def __str__(self) -> str:
        return f"{self.args[0]}; choose another folder with --out"


def fingerprints(study: "Study") -> dict[Arm, str]:
    """For each cell and estimator, a digest of everything that its replications depend on."""
    shared = software(), study.seed, study.precision, sorted(study.gradients)
    known: dict[int, str] = {}

    def of(component: Any) -> str:
        if id(component) not in known:
            known[id(component)] = fingerprint(component)
        return known[id(component)]

    found = {}
    for index, cell in enumerate(study.cells):
        place = fingerprint([shared, sorted(cell.point.items()), of(cell.model)])
        for name, estimator in cell.estimators.items():
            found[index, name] = fingerprint((place, name, of(estimator)))
    return found


def code_fingerprint(cells: Iterable["Cell"]) -> str:
    """Of the classes and functions alone, which a notebook can change under the same name."""
    parts = (part for cell in cells for part in _code_in([cell.model, cell.estimators]))
    return fingerprint(list({id(part): part for part in parts}.values()))


def _code_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Component):
        yield type(value)
        yield from _code_in([getattr(value, name) for name in declarations(type(value))])
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _code_in(item)
    elif callable(value):
        yield value


def outline(study: "Study", arms: Mapping[Arm, str]) -> dict[str, Any]:
    """What it takes to read the replications without the study's code."""
    cells = [
        {
            "point": describe(cell.point),
            "fingerprints": {name: arms[index, name] for name in study.estimators},
        }
        for index, cell in enumerate(study.cells)
    ]
    model = study.model
    return {
        "software": software(),
        "loss": model.loss,
        "unaveraged": model.unaveraged,
        "cells": cells,
    }


def difference(stored: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    """In words, why the replications under one `run.json` are not among those of another."""
    before, after = (
        {key: value for key, value in record["config"].items() if key not in FREE_KEYS}
        for record in (stored, new)
    )
    if before["grid"].keys() != after["grid"].keys():
        return f"its grid is over {', '.join(before['grid']) or 'nothing'}"
    for axis, values in before.pop("grid").items():
        for value in values:
            if value not in after["grid"][axis]:
                return f"its grid has {axis} = {value!r}"
    del after["grid"]
    for name in before["estimators"].keys() - after["estimators"].keys():
        return f"it has an estimator {name!r}"
    after["estimators"] = {name: after["estimators"][name] for name in before["estimators"]}
    for change in _changes(before, after, ""):
        return change
    if stored["design"]["software"] != new["design"]["software"]:
        return "it was computed by another version of jaxsemi or JAX"
    return "the code of the model or of an estimator, or a value that it uses, has changed"


def _changes(before: Any, after: Any, path: str) -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            yield from _changes(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))
    elif before != after:
        yield f"{path} is {before!r:.60} there, and {after!r:.60} here"
