"""`python -m experiments.benchmarks [NAME]...` prints Markdown tables of jaxsemi against peers."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

from experiments.benchmarks.harness import Line

HEADER = "| case | jaxsemi | peer | its figure | ratio | target |\n|---|--:|---|--:|--:|--:|"


def names() -> list[str]:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [
        module.name for module in modules if module.name not in ("__main__", "harness", "peers")
    ]


def row(line: Line) -> str:
    theirs = ratio = target = ""
    if line.ratio is not None:
        theirs, ratio = f"{line.theirs:.3g} {line.unit}", f"{line.ratio:,.{_digits(line.ratio)}f}"
        if line.target is not None:
            target = f"{line.target:.3g}" + ("" if line.ratio >= line.target else ", missed")
    ours = f"{line.ours:.3g} {line.unit}"
    return f"| {line.case} | {ours} | {line.peer} | {theirs} | {ratio} | {target} |"


def _digits(ratio: float) -> int:
    return 2 if ratio < 3 else 1 if ratio < 30 else 0


def main(chosen: list[str]) -> int:
    if len(chosen) != 1:
        commands = ([sys.executable, "-m", __package__, name] for name in chosen or names())
        return max([subprocess.run(command, check=False).returncode for command in commands])
    # Commands under test, and peers, need their share of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = importlib.import_module(f"{__package__}.{chosen[0]}")
    print(f"\n### {str(module.__doc__).splitlines()[0].rstrip('.')}\n\n{HEADER}", flush=True)
    for line in module.run():
        print(row(line), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
