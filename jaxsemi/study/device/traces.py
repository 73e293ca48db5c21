"""Traced programs, kept beside JAX's persistent cache.

That cache spares compiling but not tracing, which is a third of a repeated run.
"""

import dataclasses
import hashlib
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import jax

from jaxsemi.core.files import replacing
from jaxsemi.core.tracing.closure import Signature
from jaxsemi.core.tracing.digests import digest_of
from jaxsemi.core.user.code import PACKAGE
from jaxsemi.study.device.devices import backend_name

MOST_KEPT = 1000


def traced_once(
    function: Any, arguments: Sequence[Any], notes: list[Any], identity: Any, device: Any
) -> Any:
    """A jitted function as an earlier process traced it, if its identity and our code are alike.

    Args:
        notes: what tracing the function adds to this list is kept and given back too.
    """
    folder = Path(jax.config.values["jax_compilation_cache_dir"] or "", "traces")
    if not folder.is_absolute():
        return function
    from jax import export

    platform = backend_name(device)
    settings = jax.__version__, repr(sorted(jax.config.values.items()))
    path = folder / digest_of([repr(_spelled(identity)), platform, _sources(), *settings])
    contents = b""
    with suppress(OSError):
        contents = path.read_bytes()
    if contents[:32] != hashlib.sha256(contents[32:]).digest():
        try:
            exported = export.export(function, platforms=[platform])(*arguments)
        except ValueError:  # JAX exports only calls to routines whose interface it will keep.
            return function
        contents = pickle.dumps((exported.serialize(), notes))
        contents = hashlib.sha256(contents).digest() + contents
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            for old in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime)[MOST_KEPT:]:
                old.unlink()
            with replacing(path, uuid4().hex) as file:
                file.write(contents)
    serialised, notes[:] = pickle.loads(contents[32:])
    return jax.jit(export.deserialize(serialised).call)


@cache
def _sources() -> str:
    return digest_of(path.read_text("utf-8") for path in sorted(PACKAGE.rglob("*.py")))


def _spelled(value: Any) -> Any:
    """In a form whose `repr` leaves nothing out, and is the same in every process."""
    if isinstance(value, Signature):
        return _spelled(value.filled(map(str, value.shapes())))
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
        return type(value), [_spelled(getattr(value, name)) for name in names]
    if isinstance(value, Mapping | tuple | list):
        return list(map(_spelled, value.items() if isinstance(value, Mapping) else value))
    return sorted(value) if isinstance(value, frozenset) else getattr(value, "__qualname__", value)
