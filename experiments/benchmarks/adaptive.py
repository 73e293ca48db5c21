"""The adaptive estimator on paths, against mgcv's cyclic spline."""

import tempfile
from collections.abc import Iterator

import jax
import numpy as np

import jaxsemi as js
from experiments.adaptive_against_mgcv import spline_problems
from experiments.benchmarks.harness import Line, command_usage, warm_seconds
from experiments.benchmarks.peers import mgcv

REPLICATIONS = 2000


def run() -> Iterator[Line]:
    model = js.PeriodicModel(observation=js.Path(periods=100, samples_per_period=128))
    study = js.Study(model, {"adaptive": js.Adaptive()}, replications=REPLICATIONS)
    case, ours = "one replication with its path, warm", warm_seconds(study.run, 3) / REPLICATIONS
    if mgcv.available():
        answers = mgcv.solve(
            "cyclic", spline_problems(model, jax.random.split(jax.random.key(0), 50))
        )
        theirs = float(np.median([answer.seconds for answer in answers]))
        yield Line(case, ours, "mgcv gam, the fit alone", theirs, 2)
    else:
        yield Line(case, ours)
    with tempfile.TemporaryDirectory() as folder:
        yield Line(
            "jaxsemi run signals, cold", command_usage("run", "signals", "--out", folder).seconds
        )
