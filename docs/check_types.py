"""Checks the manual's examples with mypy, against an installed jaxsemi.

    python docs/check_types.py PYTHON

PYTHON is the interpreter of an environment that has the wheel. mypy runs outside the repository and
without its settings, as a reader's would, so a file that the wheel lacks is an error.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from examples import blocks, pages

SETTINGS = """[mypy]
check_untyped_defs = True
allow_redefinition = True

# These have no types of their own.
[mypy-pandas.*,scipy.*,optax.*,statsmodels.*]
ignore_missing_imports = True
"""


def write_examples(page: Path, folder: Path) -> list[Path]:
    """A page's session as one script, beside the files that it names."""
    session, files = [], {}
    for code in blocks(page, "python"):
        if named := re.match(r"# file: (\S+)", code):
            files[named[1]] = code
        else:
            session.append(code)
    files[f"page_{page.stem.replace('-', '_')}.py"] = "\n".join(session)
    for name, code in files.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(code)
    return [folder / name for name in files]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scripts = [script for page in pages() for script in write_examples(page, Path(folder))]
        Path(folder, "mypy.ini").write_text(SETTINGS, encoding="utf-8")
        options = "--python-executable", Path(sys.argv[1]).absolute(), "--no-incremental"
        checked = subprocess.run([sys.executable, "-m", "mypy", *options, *scripts], cwd=folder)
    sys.exit(checked.returncode)
