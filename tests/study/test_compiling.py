"""However a study is cut up or padded to compile sooner, its replications are the same."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxsemi as js
from jaxsemi.core.parameters.registry import kinds
from jaxsemi.core.tracing.arrays import padding_to
from jaxsemi.study.device.executor import ON_COMPILED, Executor, _compile
from jaxsemi.study.device.trial import Trial
from jaxsemi.study.run.program import Program

DESIGN = np.linspace(1, 2, 6)
NARROW = jnp.float32(0.5)
LAWS = {"normal": js.normal, "uniform": js.uniform}


def regression(key, law="normal", slope=2.0):
    noise, spare = jax.random.split(key)
    y = slope * DESIGN + LAWS[law](noise, (6,))
    narrow = NARROW * (y[0] > slope)
    return {"x": jnp.asarray(DESIGN), "y": y, "key": spare, "narrow": narrow}, slope


def least_squares(data, shrink=1.0):
    return shrink * data["x"] @ data["y"] / (data["x"] @ data["x"])


def halving(data):
    """It never ends on zeros, which must therefore not stand in for data."""
    small = jax.lax.while_loop(lambda x: x < 9, lambda x: 2 * x, abs(data["y"][0]))
    return small + js.normal(data["key"]) + data["narrow"]


def compiled_by(work):
    before = _compile.cache_info().misses
    found = work()
    return _compile.cache_info().misses - before, found


def assert_same(first, second, rtol):
    assert first.keys() == second.keys()
    for arm, columns in first.items():
        assert columns.keys() == second[arm].keys()
        for name, values in columns.items():
            close = np.isclose(values, second[arm][name], rtol, rtol * np.max(abs(values)), True)
            assert close.mean() > 0.98, (arm, name)  # A selection may fall the other way.


def test_stages_are_shared_between_models_and_survive_an_edit():
    estimators = {"ls": least_squares, "same": least_squares, "loop": halving}
    estimators["shrunk"] = partial(least_squares, shrink=0.9)
    study = js.Study(regression, estimators, {"law": list(LAWS), "slope": [1.0, 2.0]}, 2100)
    staged, shown = partial(study.run, time_limit=600), []
    token = ON_COMPILED.set(lambda *counts: shown.append(counts))
    count, found = compiled_by(staged)
    ON_COMPILED.reset(token)
    assert count == 3 and shown[-1] == (3, 3)  # The two models as one, and two estimators.

    for index, cell in enumerate(study.cells):
        with jax.enable_x64():
            data, slope = regression(jax.random.fold_in(jax.random.key(0), 2099), **cell.point)
            for name, estimator in estimators.items():
                error = float(estimator(data) - slope)
                assert found.samples[index, name]["bias"][2099] == pytest.approx(error)

    edited = study.set({"estimators.ls": lambda data: data["y"].mean() + data["narrow"]})
    assert compiled_by(partial(edited.run, time_limit=600))[0] == 1


def test_in_python_later_edits_compile_only_their_estimator():
    def run(power):
        estimators = {"kept": jnp.max, "edited": lambda x: jnp.sum(x**power)}
        return js.Study(lambda key: (js.uniform(key, (11,)), 0.0), estimators, {}, 8).run()

    counts, results = zip(*(compiled_by(partial(run, n)) for n in (2, 2, 3, 4)), strict=True)
    assert counts == (1, 0, 3, 1)
    np.testing.assert_array_equal(*(results[i].samples[0, "kept"]["bias"] for i in (0, 3)))


def test_a_long_estimand_takes_no_more_steps_than_a_short_one():
    def steps(size):
        def model(key):
            return js.normal(key, (4, size)), jnp.zeros(size)

        def mean(x):
            return js.Estimate(x.mean(0), x.std(0))

        with jax.enable_x64():
            trial = Trial.prepare(js.Study(model, {"mean": mean}).cells[0], {})
        assert trial.width > size
        return len(trial.procedure.measures.trace.jaxpr.eqns)

    assert steps(500) == steps(5)


def requests_of(study, is_kept, monkeypatch):
    """What a program would compile. Nothing is compiled."""

    def stop(self, requests):
        raise StopIteration(requests)

    with monkeypatch.context() as patch, pytest.raises(StopIteration) as stopped:
        patch.setattr(Executor, "compile_all", stop)
        Program(study.plan(), jax.devices()[:1], is_kept=is_kept)
    return stopped.value.value


def shapes_in(study, is_kept, monkeypatch):
    """How many copies of the code a program would have."""
    requests = requests_of(study, is_kept, monkeypatch)
    return sum(len(x.operands.filled(x.operands.shapes())[0]) for x in requests)


def test_only_a_short_run_that_is_made_once_is_compiled_the_quickest_way(monkeypatch):
    study = js.load("ar-m1")
    cases = (study, False), (study, True), (study.set({"replications": 10**5}), False)
    found = [{x.is_short for x in requests_of(*case, monkeypatch)} for case in cases]
    assert found == [{True}, {False}, {False}]


def test_only_a_short_run_that_is_made_once_is_padded_to_one_size(monkeypatch):
    paper = js.load("paper")
    assert shapes_in(paper, False, monkeypatch) == 1
    assert shapes_in(paper, True, monkeypatch) == 4
    assert shapes_in(paper.set({"replications": 10**5}), False, monkeypatch) == 4


def assert_padding_changes_nothing(study):
    plan = study.set({"replications": 64}).plan()
    first_cell = partial(Program, plan, jax.devices()[:1], [x for x in plan.arms() if x[0] == 0])
    plain = first_cell()
    with padding_to({8: 256, 16: 64, 32: 256, 128: 2048, 256: 512}):
        padded = first_cell()
    assert_same(*(program({0: range(64)}) for program in (plain, padded)), 2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conditions", "families", "oracle", "renewal", "shrinkage"])
def test_padding_changes_no_replication_of_a_bundled_config(name):
    assert_padding_changes_nothing(js.load(name))


@pytest.mark.ci
def test_padding_changes_no_estimate_that_reaches_the_last_coefficient():
    model = js.PeriodicModel(js.Expression("9*t"), observation=js.Continuous(129))
    estimators = {"all": js.Pinsker(0.5, 1e9, shrinkage=0.1), "lse": js.Selection(noise_bound=1e-3)}
    assert_padding_changes_nothing(js.Study(model, estimators))


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        *({"noise.jumps.size": kind} for kind in kinds(js.Law)),
        *({"noise.jumps": kind} for kind in kinds(js.Jumps)),
        *({"observation.kind": kind} for kind in ("folded", "path")),
        {"observation.basis": "cosine"},
    ],
    ids=str,
)
def test_padding_changes_no_draw(changes):
    study = js.Study(js.PeriodicModel(), {"d9": js.Projection(9)})
    assert_padding_changes_nothing(study.set(changes))
