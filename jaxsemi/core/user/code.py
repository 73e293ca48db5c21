"""Users' own code: loading it from beside a config, and saying where it went wrong."""

import linecache
import site
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

import jax

from jaxsemi.core.context import setting
from jaxsemi.core.errors import InputError

CODE_FOLDERS = "code_folders"
"""A config's key for more folders to look in, relative to the config."""

PACKAGE = Path(__file__).parents[2]
_STAMP = "__jaxsemi_source__"
"""On a user's module: its file, its source, and the precision that it was loaded in."""
_FOLDERS: ContextVar[tuple[Path, ...]] = ContextVar("folders", default=())
_INSTALLED: tuple[str | Path, ...] = (
    PACKAGE,
    *jax.__path__,
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
_HINTS = {
    jax.errors.TracerBoolConversionError: "use jnp.where in place of `if` on data or a real",
    jax.errors.TracerArrayConversionError: "use jax.numpy in place of NumPy or SciPy",
    jax.errors.TracerIntegerConversionError: "declare a size or a count as an int parameter",
    jax.errors.ConcretizationTypeError: (
        "use jax.numpy in place of math, int() and float(), and pad an array whose size is random"
    ),
    jax.errors.NonConcreteBooleanIndexError: "sizes must be fixed, so use jnp.where, not a mask",
}


def files_in(*folders: Path) -> AbstractContextManager[object]:
    """Inside, `"module:Name"` is looked for in these folders first."""
    return setting(_FOLDERS, tuple(folder.resolve() for folder in folders))


def user_file(name: Any) -> Path:
    """A file that a config names: beside the config if it is there, else as the name says."""
    places = (folder / name for folder in _FOLDERS.get())
    return next((path for path in places if path.is_file()), Path(name).expanduser())


def load_user_module(name: str) -> None:
    """If the module is a file in one of those folders, make that file, as it is now, the module.

    A plain import would keep an edited file's old code, or another folder's file of that name.
    """
    paths = (folder / f"{name}.py" for folder in _FOLDERS.get())
    path = next((path for path in paths if path.is_file()), None)
    # A package there, and whatever the file itself imports, are found in the usual way.
    wanted = [folder for folder in _FOLDERS.get() if (folder / name.partition(".")[0]).is_dir()]
    if path and not path.is_relative_to(PACKAGE) and _is_library(name):
        raise InputError(f"{path} has the name of the installed module {name!r}; rename the file")
    sys.path += {str(folder) for folder in ([path.parent] if path else wanted)} - set(sys.path)
    if path is None:
        return
    source = path.read_bytes()
    stamp = path, source, jax.enable_x64.value
    if getattr(sys.modules.get(name), _STAMP, None) == stamp:
        return
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    try:
        exec(compile(decode_source(source), path, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    vars(module)[_STAMP] = stamp


def user_files() -> dict[str, Path]:
    """The file of each module that `load_user_module` has loaded."""
    contents = {name: getattr(module, "__dict__", {}) for name, module in dict(sys.modules).items()}
    return {name: members[_STAMP][0] for name, members in contents.items() if _STAMP in members}


@contextmanager
def blaming_user_code(is_tracing: bool = False) -> Iterator[None]:
    """Turn an exception that came through a user's code into one message that names their line."""
    try:
        yield
    except Exception as error:
        frames = user_frames(error)
        if isinstance(error, InputError) and (error.__cause__ or not frames):
            raise
        if isinstance(error, jax.errors.TracerArrayConversionError):
            # The estimator may be such as `numpy.median` itself.
            steps = traceback.walk_tb(error.__traceback__)
            frames = frames or [step for step in steps if _is_untraceable(step[0])][:1]
        if not frames:
            raise
        code, number = frames[-1][0].f_code, frames[-1][1]
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        cause = cause if isinstance(error, InputError) else f"{type(error).__name__}: {cause}"
        message = cause + _hint(error, is_tracing)
        raise InputError(at_line(code.co_filename, number, code.co_name, message)) from error


def _hint(error: Exception, is_tracing: bool) -> str:
    if is_tracing and isinstance(error, ValueError) and "values to unpack" in str(error):
        return ". If these are the data: a model returns (data, truth), as in `return (x, y), None`"
    hint = f"; {_HINTS[type(error)]}" if type(error) in _HINTS else ""
    if (hint or is_tracing) and not isinstance(error, InputError | NameError):
        return f"{hint}. If the function is not written in JAX, mark it with @js.python"
    return hint


def at_line(file: str, number: int, function: str, message: str) -> str:
    """A message, between the place in a user's file that it is about and the line there."""
    line = linecache.getline(file, number).strip()
    return f"{file}, line {number}, in {function}: {message}\n    {line}".rstrip()


def call_for_user(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Call a function that a user chose. Its steps count as theirs, even if it is `jnp.sign`."""
    return function(*arguments, **keywords)


def is_user_defined(part: object) -> bool:
    """Whether its class is a user's, or was made from a user's function."""
    return not is_built_in(type(part))


def is_built_in(kind: type) -> bool:
    """Whether a class is this package's own."""
    return kind.__module__.startswith("jaxsemi.")


@cache
def is_installed(file: str | None) -> bool:
    """Whether a module's file belongs to Python, to jaxsemi or to a library, wherever that is."""
    if file is None or file.startswith("<"):
        return str(file).startswith("<frozen")
    return any(map(Path(file).is_relative_to, _INSTALLED)) or any(
        map(_holds_libraries, Path(file).parents[:-1])
    )


@cache
def _holds_libraries(folder: Path) -> bool:
    """An installer leaves its records beside what it installs."""
    return str(folder) in sys.path and any(folder.glob("*.dist-info"))


def user_frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """The frames of a user's code that an exception came through, each with its line number."""
    steps = traceback.walk_tb(error.__traceback__)
    written = (step for step in steps if not _is_generated(step[0].f_code))
    return [step for step in written if is_user_module(step[0].f_globals)]


def is_user_module(members: dict[str, Any]) -> bool:
    """Whether these are the globals of a user's file, script or notebook."""
    file = members.get("__file__")
    return not is_installed(file) if file else members.get("__name__") == "__main__"


def _is_generated(code: CodeType) -> bool:
    """A dataclass's constructor has its module's globals, but no line there."""
    return (code.co_filename, code.co_name) == ("<string>", "__init__")


def _is_untraceable(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith(("numpy.", "scipy."))


def _is_library(name: str) -> bool:
    if name in sys.stdlib_module_names:
        return True
    if name in sys.modules:
        return is_installed(getattr(sys.modules[name], "__file__", None))
    return is_installed(getattr(find_spec(name), "origin", None))
