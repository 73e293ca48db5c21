"""Runs the manual's examples, and writes what they print and draw into its pages: `make examples`.

Each page runs from the top, in a folder of its own:

- a block that starts `# file: NAME` is that file, and one that starts `# sketch` is not run;
- `python` blocks share one session;
- in an `sh` block every `jaxsemi` command is run, and a `bash` block is not run;
- an `output` block is filled with what the block before it printed;
- so is a `pytb` block, with the `InputError` that the block before it must raise;
- an image at `images/PAGE/NAME.png` is the one file of that name that the examples wrote.
"""

import contextlib
import io
import itertools
import linecache
import os
import re
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from unittest import mock

from PIL import Image

import jaxsemi as js

DOCS = Path(__file__).resolve().parent
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PIXELS_AN_INCH = 120


def pages() -> list[Path]:
    return [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page: Path, language: str) -> list[str]:
    """Those that are meant to work as they stand."""
    found = BLOCK.findall(page.read_text("utf-8"))
    return [code for kind, code in found if kind == language and not code.startswith("# sketch")]


def commands(block: str) -> list[str]:
    return re.findall(r"(?m)^jaxsemi .*", block.replace("\\\n", ""))


def run(page: Path, with_commands: bool = True) -> str:
    """Run a page's examples in the current folder. Returns its text, with their outputs."""
    session, printed, cells = ModuleType("__main__"), io.StringIO(), itertools.count(1)

    def step(block: re.Match[str]) -> str:
        nonlocal printed
        language, code = block.groups()
        if language in ("output", "pytb"):
            return f"```{language}\n{printed.getvalue().rstrip()}\n```"
        printed = io.StringIO()
        if named := re.match(r"# file: (\S+)", code):
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python" and not code.startswith("# sketch"):
            fails = block.string.startswith("\n\n```pytb", block.end())
            outcome = _refusal() if fails else contextlib.nullcontext()
            with contextlib.redirect_stdout(printed), outcome:
                exec(_compiled(code, f"cell_{next(cells)}.py"), vars(session))
        elif language == "sh" and with_commands:
            printed.writelines(map(shell, commands(code)))
        return block[0]

    with mock.patch.object(sys, "path", [str(Path.cwd()), *sys.path]), _as_main(session):
        return BLOCK.sub(step, page.read_text("utf-8"))


def refresh(page: Path) -> None:
    """Rewrite a page's outputs and images."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = run(page)
        for name in re.findall(rf"images/{page.stem.lower()}/(\S+\.png)\)", text):
            (drawn,) = Path().rglob(name)
            save_for_screen(drawn, DOCS / "images" / page.stem.lower() / name)
    page.write_text(text, encoding="utf-8")


def save_for_screen(source: Path, target: Path) -> None:
    """At one scale for all figures, and with few colours, to keep the repository small."""
    image = Image.open(source)
    scale = PIXELS_AN_INCH / image.info["dpi"][0]
    size = round(scale * image.width), round(scale * image.height)
    image = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
    target.parent.mkdir(parents=True, exist_ok=True)
    image.quantize(255, Image.Quantize.MAXCOVERAGE).save(target, optimize=True)


def shell(command: str) -> str:
    """What it prints, with the commands of this environment."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command}\n{done.stderr}")
    return done.stdout


def _compiled(code: str, name: str) -> CodeType:
    """As in a notebook, so that an error can quote its line."""
    linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
    return compile(code, name, "exec")


@contextlib.contextmanager
def _refusal() -> Iterator[None]:
    try:
        yield
    except js.InputError as error:
        for line in f"InputError: {error}".splitlines():
            print(textwrap.fill(line, 100))
    else:
        raise RuntimeError("an example that should be refused was not")


@contextlib.contextmanager
def _as_main(session: ModuleType) -> Iterator[None]:
    """So that the examples' functions are found where a script's would be."""
    main, sys.modules["__main__"] = sys.modules["__main__"], session
    try:
        yield
    finally:
        sys.modules["__main__"] = main


if __name__ == "__main__":
    chosen = [page for page in pages() if page.stem in sys.argv[1:] or not sys.argv[1:]]
    if len(chosen) == 1:
        refresh(*chosen)
    else:  # A process for each, as a reader would have.
        for page in chosen:
            print(page.relative_to(DOCS.parent), flush=True)
            subprocess.run([sys.executable, __file__, page.stem], check=True)
