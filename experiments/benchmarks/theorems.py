"""Each theorem's config through the command line, with nothing compiled beforehand."""

import tempfile
from collections.abc import Iterator

from experiments.benchmarks.harness import Line, command_usage

CONFIGS = ("shrinkage", "oracle", "efficiency", "robustness", "conditions")


def run() -> Iterator[Line]:
    for name in CONFIGS:
        with tempfile.TemporaryDirectory() as folder:
            usage = command_usage("run", name, "--out", f"{folder}/{name}")
        yield Line(f"`jaxsemi run {name}`, first", usage.seconds, "a minute", 60.0, 1)
