"""Code that never ends holds up neither a time limit nor a signal."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import jaxsemi as js
from jaxsemi.study.run import runner
from tests.checks import slow
from tests.study import toy

CODE = """
import jax, jax.numpy as jnp

def model(key):
    return jax.random.uniform(key, (2,)), 0.0

def now_and_then(data, rarely=1e-4):
    return jax.lax.while_loop(lambda x: x < rarely, lambda x: -jnp.abs(jnp.sin(x)), data[0])

def at_once(data, shift=0.0):
    jax.debug.callback(lambda: print("stuck", flush=True))
    return shift + now_and_then(data, 2.0)
"""
CONFIG = """
model = "stuck:model"
replications = 100000
batch_size = 4
estimators.e.kind = "stuck:now_and_then"
"""
IMPATIENT = """
from jaxsemi.cli.main import main
from jaxsemi.study.run import runner
runner.GRACE_SECONDS = 0.5
main()
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "stuck.py").write_text(CODE)
    (tmp_path / "stuck.toml").write_text(CONFIG)
    monkeypatch.chdir(tmp_path)
    started = []

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        on_cpu = os.environ | {"JAX_PLATFORMS": "cpu"}
        line = [sys.executable, "-c", IMPATIENT, *arguments]
        started.append(subprocess.Popen(line, env=on_cpu, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.ci
def test_a_time_limit_ends_a_run_that_is_stuck_on_the_device_and_keeps_the_rest(command):
    process = command("run", "stuck.toml", "--no-report", "--time-limit", "3s")
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "not complete yet" in errors
    assert len(toy.stored(Path("results/stuck"))) > 0


@pytest.mark.parametrize(("name", "sent"), [("run", signal.SIGTERM), slow("replay", signal.SIGINT)])
@pytest.mark.ci
def test_a_signal_ends_a_command_whose_first_job_is_stuck(command, name, sent):
    process = command(name, "stuck.toml", "--set", "estimators.e=stuck:at_once")
    assert process.stdout.readline().startswith("stuck")
    process.send_signal(sent)
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in errors


def test_a_time_limit_ends_an_endless_loop_in_python(tmp_path, monkeypatch):
    ended = threading.Event()

    def endless(data):
        try:
            while True:
                ended.is_set()
        finally:
            ended.set()

    monkeypatch.setattr(runner, "FIRST_GRACE_SECONDS", 1.5)
    with pytest.raises(js.InputError, match="after the time limit"):
        toy.study({"endless": endless}).run(out=tmp_path / "out", time_limit=0)
    assert ended.wait(60) and not (tmp_path / "out").exists()
