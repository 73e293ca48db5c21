"""Settings and fixtures for all tests."""

import gc
import os
import re
from importlib.metadata import version

# Test processes, and the commands that they start, share one GPU and a few cores.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import settings

from tests.shapes import check_shapes_on_import

check_shapes_on_import()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


HAS_OLD_EMITTERS = version("jaxlib").startswith("0.10.")
"""XLA's older code generator takes half as long. Later releases do not know its flag."""


def pytest_addoption(parser):
    parser.addoption("--real-compiler", action="store_true", help="compile as a user's run does")


def pytest_configure(config):
    """Compiling is most of the tests' time, so by default it is done the quickest way.

    The executor sets its own level of optimisation, which overrides this one.
    """
    if not config.getoption("real_compiler"):
        flags = ["--xla_backend_optimization_level=0", "--xla_cpu_parallel_codegen_split_count=1"]
        flags += ["--xla_cpu_use_fusion_emitters=false"] if HAS_OLD_EMITTERS else []
        os.environ.setdefault("XLA_FLAGS", " ".join(flags))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A docstring's example is left to CI if it runs a whole study or fit."""
    whole = re.compile(r"\b(run|replay|risk|tune|solve|fit_\w+|find_period|asymptotic_variances)\(")
    for item in items:
        if isinstance(item, pytest.DoctestItem) and whole.search(item.dtest.docstring):
            item.add_marker(pytest.mark.ci)


def pytest_collection_finish():
    """Tracing makes many objects and little garbage, and searching them takes a tenth of a run."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)


@pytest.fixture
def real_compiler(monkeypatch):
    """For a test of the code that XLA generates for a study."""
    from jaxsemi.study.device.devices import CPU_OPTIONS

    if HAS_OLD_EMITTERS:
        monkeypatch.setitem(CPU_OPTIONS, "xla_cpu_use_fusion_emitters", True)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Commands under test share their compiled code, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield
