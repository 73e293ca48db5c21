"""Models and estimators in plain Python, alone and beside JAX ones."""

import multiprocessing
import os
import random
import subprocess
import sys
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import jaxsemi as js
from jaxsemi.core.errors import InputError
from tests.study.toy import assert_holds, assert_same


@js.python
def in_numpy(rng, n=12, shift=0.5):
    return shift + rng.normal(size=n), shift


def in_jax(key, n=12, shift=0.5):
    return shift + js.normal(key, (n,)), shift


def mean(x):
    return js.Estimate(x.mean(), x.std(ddof=1) / len(x) ** 0.5, df=len(x) - 1)


def column(result, estimator, name="estimate"):
    table = result.replications
    return table.loc[table.estimator == estimator, name].to_numpy()


def run(estimator, model=in_numpy, replications=40, **options):
    study = js.Study(model, {"it": js.python(estimator)}, replications=replications)
    return study.run(**options)


def test_a_study_in_python_is_the_plain_loop_and_compiles_nothing(caplog):
    estimators = {"mean": js.python(mean), "t": js.python(lambda x: stats.ttest_1samp(x, 0))}
    study = js.Study(in_numpy, estimators, {"n": [5, 12]}, 50, seed=3, level=0.9)
    with jax.log_compiles():
        result = study.run()
    assert "Compiling" not in caplog.text
    data = [in_numpy(np.random.default_rng([3, i, 0]), n)[0] for n in (5, 12) for i in range(50)]
    tests = [stats.ttest_1samp(x, 0) for x in data]
    lower, upper = np.transpose([test.confidence_interval(0.9) for test in tests])
    np.testing.assert_allclose(column(result, "mean"), [x.mean() for x in data])
    np.testing.assert_allclose(column(result, "mean", "interval_width"), upper - lower)
    np.testing.assert_allclose(column(result, "t", "p_value"), [test.pvalue for test in tests])
    np.testing.assert_array_equal(*(column(result, name, "rejection_rate") for name in estimators))


@pytest.mark.parametrize("model", [in_numpy, in_jax])
def test_twins_agree_replication_by_replication(model):
    study = js.Study(model, {"jax": mean, "python": js.python(mean)}, {"shift": [0, 1]}, 70)
    result = study.run()
    for name in ("estimate", "coverage", "interval_width", "mse"):
        np.testing.assert_allclose(column(result, "python", name), column(result, "jax", name))
    again = study.replay(33, 1)
    assert again.data.mean() == pytest.approx(column(result, "jax")[70 + 33])
    assert again.measures["python"] == pytest.approx(again.measures["jax"])
    assert again.estimates["python"].value == pytest.approx(again.estimates["jax"].value)


def test_a_dict_of_data_keeps_its_order():
    def first(data):
        return next(iter(data.values()))

    estimators = {"jax": first, "python": js.python(first)}
    result = js.Study(lambda key: ({"y": js.normal(key), "x": 9.0}, 0.0), estimators, {}, 4).run()
    assert all((column(result, name) != 9).all() for name in estimators)


@pytest.mark.ci
def test_a_python_estimator_of_a_bundled_model():
    def projection(data):
        return data.coefficients * (np.arange(len(data.coefficients)) < 5)

    estimators = {"jax": js.Projection(5), "python": js.python(projection)}
    result = js.Study(js.PeriodicModel(), estimators, replications=8).run()
    loss = js.PeriodicModel.loss
    np.testing.assert_allclose(column(result, "python", loss), column(result, "jax", loss))


def test_every_generator_is_seeded_by_replication():
    made, frozen = np.random.default_rng(1), stats.norm()

    def draws(data, rng):
        return [rng.random(), np.random.rand(), random.random(), made.random(), frozen.rvs()]  # noqa: NPY002

    study = js.Study(in_numpy, {"it": js.python(draws)}, replications=30)
    study = study.set({"model": js.Model.build(js.python(lambda rng: (rng.random(), None)))})
    whole = study.run().replications.filter(like="estimate")
    assert len(np.unique(whole)) == whole.size == 150
    second = study.run(shard=(1, 2)).replications.filter(like="estimate")
    np.testing.assert_array_equal(second, whole[15:])
    state = random.getstate()
    assert study.replay(7).estimates["it"] == list(whole.iloc[7])
    assert random.getstate() == state


def test_errors_and_warnings_are_counted_and_stored(tmp_path):
    def fragile(x):
        if x[1] > 1:
            warnings.warn(f"{x[1]} is large", stacklevel=1)
        if x[0] > 1:
            raise ValueError(f"cannot fit {x[0]}")
        x[:] = 0  # Which must not reach the next estimator.
        return js.Estimate(0.0, converged=x.size > 0)

    study = js.Study(in_numpy, {"it": js.python(fragile), "x": js.python(lambda x: x[0])}, {}, 60)
    result = study.run(out=tmp_path)
    data = np.array([in_numpy(np.random.default_rng([0, i, 0]))[0] for i in range(60)])
    np.testing.assert_array_equal(column(result, "it", "failed"), data[:, 0] > 1)
    np.testing.assert_array_equal(column(result, "x"), data[:, 0])
    error, warning = js.open_result(tmp_path).message_rows
    first = np.argmax(data[:, 0] > 1)
    text = f"ValueError: cannot fit {data[first, 0]}"
    assert error[2:] == ("error", text, sum(data[:, 0] > 1), first)
    assert (warning.kind, warning.count) == ("warning", sum(data[:, 1] > 1))
    assert study.replay(first).estimates["it"] == text
    with pytest.raises(ValueError, match="cannot fit"):
        study.replay(first, jit=False)


def test_an_estimator_that_only_raises_stops_the_study_unless_it_works_in_some_cell():
    with pytest.raises(InputError, match=r"estimators.it: all of its first \d{3} .*no attribute"):
        run(lambda x: x.maen(), replications=10**6)
    study = js.Study(in_numpy, {"it": js.python(lambda x: x[5])}, {"n": [2, 12]}, 150)
    assert {cell for cell, _, _ in study.run().failures()} == {0}


def test_an_estimator_is_not_stopped_before_its_first_replications_are_in():
    first = in_numpy(np.random.default_rng([0, 0, 0]))[0][0]

    def slow_to_work(x):
        if x[0] != first:
            raise ValueError("no fit")
        time.sleep(1)  # Later replications overtake this one.
        return x[0]

    run(np.mean, replications=20)  # The workers have started.
    result = run(slow_to_work, replications=150)
    assert [index for _, _, index in result.failures()] == list(range(1, 150))


def test_a_shard_is_stopped_by_its_own_first_replications(tmp_path):
    with pytest.raises(InputError, match=r"its first 100 .* replay replication 500 of"):
        run(lambda x: x.maen(), replications=1000, out=tmp_path, shard="1/2")


def test_a_model_that_only_raises_is_blamed_and_not_the_estimator():
    study = js.Study(js.python(lambda rng: (rng.random(2)[5], 0.0)), {"it": js.python(abs)})
    with pytest.raises(InputError, match=r"^model: all of its first .*IndexError"):
        study.run()


def test_a_model_that_raises_in_one_cell_does_not_hide_the_estimators_error():
    model = js.python(lambda rng, n=2: (rng.random(n)[5], 0.0))
    study = js.Study(model, {"it": js.python(lambda x: x.maen())}, {"n": [2, 12]})
    with pytest.raises(InputError, match=r"^estimators.it: .*no attribute.* 0 of cell 1 "):
        study.run()


def test_a_dead_worker_fails_one_call_alone():
    fatal = in_numpy(np.random.default_rng([0, 23, 0]))[0][0]
    crashing = js.python(lambda x: os._exit(1) if x[0] == fatal else x[0])
    result = js.Study(in_numpy, {"it": crashing, "x": js.python(np.mean)}, {}, 40).run()
    assert result.failures() == [(0, "it", 23)]
    assert len(result.replications) == 80
    assert "died" in result.message_rows[0].text


def test_no_call_is_wasted(tmp_path):
    def counted(x):
        with (tmp_path / "calls").open("a") as file:
            file.write(".")
        return x[0]

    run(counted, in_jax, replications=37)
    assert (tmp_path / "calls").read_text() == "." * 37


def test_data_and_estimates_may_be_pandas_objects():
    @js.python
    def frame(rng):
        return pd.DataFrame({"a": rng.normal(size=9), "b": 1.0}), {"b": 1.0, "a": 0.0}

    in_pandas = js.python(lambda table: js.Estimate(table.mean(), table.sem()))
    study = js.Study(
        frame, {"pandas": in_pandas, "jax": lambda d: [d["b"][0], d["a"].mean()]}, {}, 6
    )
    result = study.run()
    np.testing.assert_allclose(*(column(result, name, "bias[a]") for name in study.estimators))
    assert not column(result, "pandas", "bias[b]").any()


def test_a_series_is_never_matched_to_named_estimands_by_position():
    model = js.python(lambda rng: (rng.normal(), {"x": 2.0, "const": 1.0}))
    with pytest.raises(InputError, match=r"in replication \d+: .* has the keys Intercept, x"):
        run(lambda _: pd.Series({"Intercept": 1.0, "x": 2.0}), model)


@pytest.mark.parametrize(
    "missing", [js.Estimate(np.nan, np.nan), js.Estimate(None, converged=False)]
)
def test_one_missing_value_stands_for_a_whole_vector(missing):
    model = js.python(lambda rng: (rng.normal(size=2), [0.0, 0.0]))
    result = run(lambda x: missing if x[0] > 0 else x, model)
    drawn = np.array([np.random.default_rng([0, i, 0]).normal() for i in range(40)])
    np.testing.assert_array_equal(column(result, "it", "failed"), drawn > 0)


def test_arrays_may_be_written_to_again_by_the_next_call():
    truth, estimate = np.zeros(1), np.zeros(1)
    model = js.python(lambda rng: (rng.random(out=truth), truth))
    result = run(lambda x: np.multiply(x, 3, out=estimate), model)
    drawn = np.array([np.random.default_rng([0, i, 0]).random() for i in range(40)])
    np.testing.assert_allclose(column(result, "it", "bias[0]"), 2 * drawn)


def test_the_worst_coverage_is_the_least():
    z = js.python(lambda x: js.Estimate(x.mean(), 0.2))
    study = js.Study(in_numpy, {"z": z}, {"n": [1, 400]}, 50, measure="coverage", worst_over=["n"])
    assert [row.cell for row in study.run().rows if row.measure == "worst_risk"] == [0]


def test_an_edit_is_seen_in_a_stored_folder(tmp_path):
    rare = in_numpy(np.random.default_rng([0, 77, 0]))[0][0]
    first = run(lambda x: x[0] / int(x[0] != rare), replications=90, out=tmp_path)
    same = run(lambda x: x[0] / int(rare != x[0]), replications=100, out=tmp_path)
    assert (first.run["computed"], same.run["computed"]) == (90, 10)
    for edited in (lambda x: x[1], lambda x: x[0]):
        with pytest.raises(InputError, match="another design"):
            run(edited, replications=100, out=tmp_path)


def test_a_module_that_is_edited_is_imported_again(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 22):
        (tmp_path / "edited_helper.py").write_text(f"VALUE = {value}")
        assert set(column(run(lambda x: __import__("edited_helper").VALUE), "it")) == {value}


@pytest.mark.parametrize(
    ("model", "estimator", "message"),
    [
        (lambda rng: (np.random.default_rng(1).random(), 0.0), np.mean, "does not use its rng"),
        (lambda rng: rng.normal(size=2), np.mean, r"a pair, \(data, truth\)"),
        (in_numpy, lambda x: (x.mean(), x.std()), "js.Estimate"),
        (in_numpy, lambda x, key: x[0], "rename its argument"),
        (in_numpy, lambda x: js.Test(5 + x[0] ** 2, 0.1), "js.Test"),
    ],
)
def test_mistakes_are_named(model, estimator, message):
    with pytest.raises(InputError, match=message):
        run(estimator, js.python(model), replications=200)


def test_code_that_cannot_be_traced_is_told_of_the_mark():
    with pytest.raises(InputError, match=r"js\.python"):
        js.Study(in_jax, {"it": lambda x: stats.trim_mean(x, 0.1)}).run()
    with pytest.raises(InputError, match=r"js\.python"):
        js.Study(in_numpy.__wrapped__, {"it": jnp.mean}).run()
    with pytest.raises(InputError, match="no gradient"):
        js.Study(in_numpy, {"it": jnp.mean}, gradients=["shift"])


SCRIPT = """
import sys, time, jaxsemi as js
def slow(x, rng):
    time.sleep(0.05)
    return x.mean() + rng.normal()
model = js.python(lambda rng: (rng.normal(size=5), 0.0))
js.Study(model, {"it": js.python(slow)}, replications=400).run(out=sys.argv[1])
"""


@pytest.mark.ci
def test_a_killed_run_leaves_no_worker_and_resumes(tmp_path):
    process = subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path])
    while process.poll() is None and not list(tmp_path.glob("replications/*.parquet")):
        time.sleep(0.05)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    alive = psutil.wait_procs(workers, 20)[1]
    assert workers and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)

    model = js.python(lambda rng: (rng.normal(size=5), 0.0))
    resumed = run(lambda x, rng: x.mean() + rng.normal(), model, 400, out=tmp_path)
    assert 0 < resumed.run["computed"] < 400
    plain = run(lambda x, rng: x.mean() + rng.normal(), model, 400)
    assert_same(resumed, plain)
    assert_holds(tmp_path, plain)


@pytest.mark.slow
def test_a_child_process_that_has_run_a_study_ends():
    child = multiprocessing.get_context("spawn").Process(target=run, args=(np.mean,))
    child.start()
    child.join(200)
    child.kill()
    assert child.exitcode == 0


def test_stuck_python_is_ended_at_the_time_limit(monkeypatch):
    monkeypatch.setattr("jaxsemi.study.run.runner.FIRST_GRACE_SECONDS", 0.5)
    with pytest.raises(InputError, match="endless loop"):
        run(lambda x: time.sleep(1e6), time_limit=0)
    monkeypatch.undo()
    assert len(run(np.mean).replications) == 40


@pytest.mark.slow
def test_stopped_workers_leave_no_locks_for_an_abrupt_exit():
    script = (
        "import os, jaxsemi as js; from jaxsemi.study.python.pool import stop_workers\n"
        "js.Study(js.python(lambda rng: (rng.random(), 0)), {'x': js.python(abs)}, {}, 9).run()\n"
        "stop_workers(); os._exit(0)"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
