"""Gradients and tuning.

The times of tuning are to a risk within 2% of the ideal linear filter's, from twenty weights of 1.
Both sides call the same compiled `js.risk`, and SciPy's methods are stopped as they get there.
"""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import scipy.optimize

import jaxsemi as js
from experiments.benchmarks.harness import Line, command_usage, process_usage, seconds, warm_seconds
from jaxsemi.core.parameters.interval import Interval
from jaxsemi.study.tuning.optimisers.coordinates import Coordinates
from jaxsemi.study.tuning.optimisers.descent import ScaledObjective, ValueAndGrad, descend

KEY = jax.random.key(0)
REPLICATIONS = 10_000
WEIGHTS = 20
CLOSE_ENOUGH = 1.02
MOST_CALLS = 300


class Arrived(Exception):
    """The risk is low enough."""


def run() -> Iterator[Line]:
    yield from cost_of_gradients()
    yield from time_to_tune()
    small, large = (process_usage(["-m", __name__, str(count)]) for count in (10**3, 10**5))
    case = "memory under `grad`, 10⁵ replications"
    yield Line(case, large.peak_gib, "10³ replications", small.peak_gib, 0.9, "GiB")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("tune-shrinkage", "tune-weights", "tune-robust"):
            usage = command_usage("tune", name, "--out", Path(folder, name))
            yield Line(f"`jaxsemi tune {name}`, cold", usage.seconds)


def cost_of_gradients() -> Iterator[Line]:
    """In every real parameter of the model and the estimator."""
    signal = js.Coefficients(0.3 / np.arange(1, 51))
    cases = {
        "100 weights": (js.Continuous(), js.Weighted(np.linspace(1, 0, 100))),
        "selection": (js.Continuous(), js.Selection(penalty=0.02, shrinkage=0.02)),
        "selection on paths": (js.Path(samples_per_period=32), js.Selection(penalty=0.02)),
    }
    for name, (observation, estimator) in cases.items():
        point = js.PeriodicModel(signal, observation=observation), estimator
        count = sum(map(np.size, jax.tree.leaves(point)))
        both, value = (
            warm_seconds(lambda function=function, point=point: function(point))
            for function in (jax.jit(jax.value_and_grad(risk_at)), jax.jit(risk_at))
        )
        case = f"value and gradient, {name}, {count} parameters"
        yield Line(case, both, "the value alone", value, 1 / 3)


def risk_at(point: tuple[js.Model, js.Estimator], replications: int = REPLICATIONS) -> jax.Array:
    return js.risk(*point, KEY, replications, controls=False)


def time_to_tune() -> Iterator[Line]:
    model, start = js.PeriodicModel(), np.ones(WEIGHTS)

    def risk(weights: jax.Array) -> jax.Array:
        return risk_at((model, js.Weighted(weights)))

    value, both = jax.jit(risk), jax.jit(jax.value_and_grad(risk))
    energies = model.signal.fourier_coefficients(WEIGHTS)[:WEIGHTS] ** 2
    # Reversion leaves the mean's estimate with 1/(2n) of the others' variance.
    variances = np.where(np.arange(WEIGHTS) == 0, 0.005 / 200, 0.005)
    target = CLOSE_ENOUGH * float(value(energies / (energies + variances)))

    def checked(found: jax.Array) -> float:
        if found <= target:
            raise Arrived
        return float(found)

    def height(weights: np.ndarray) -> ValueAndGrad:
        found, gradient = both(weights)
        return ValueAndGrad(checked(found), float(found), np.asarray(gradient, float))

    def ours() -> None:
        descend(
            ScaledObjective(
                height, Coordinates(start, [Interval(0, 1, True, True)] * WEIGHTS), start
            ),
            50,
        )
        raise RuntimeError("tuning stopped short of the target")

    def within_bounds(weights: np.ndarray) -> float:
        return checked(value(weights.clip(0, 1)))  # COBYLA steps outside them.

    def theirs(method: str, calls: str) -> None:
        bounds, options = [(0, 1)] * WEIGHTS, {calls: MOST_CALLS}
        scipy.optimize.minimize(within_bounds, start, method=method, bounds=bounds, options=options)
        names[method] += f", not there after {MOST_CALLS} calls"

    tuning = warm_seconds(lambda: until_arrival(ours))
    limits = {"COBYQA": "maxfev", "COBYLA": "maxiter", "Powell": "maxfev", "Nelder-Mead": "maxfev"}
    names = {method: f"SciPy's {method}" for method in limits}
    for method, calls in limits.items():
        peer = seconds(lambda method=method, calls=calls: until_arrival(theirs, method, calls))
        yield Line(f"tuning {WEIGHTS} weights, warm", tuning, names[method], peer, 10)


def until_arrival(search: Callable[..., None], *arguments: Any) -> None:
    with contextlib.suppress(Arrived):
        search(*arguments)


if __name__ == "__main__":
    gradient = jax.jit(jax.grad(risk_at), static_argnums=1)
    jax.block_until_ready(gradient((js.PeriodicModel(), js.Selection()), int(sys.argv[1])))
