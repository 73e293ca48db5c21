"""A replayed replication is the study's own."""

import numpy as np
import pytest

import jaxsemi as js
from tests.study import toy


@pytest.mark.parametrize(("jit", "precision"), [(True, "float64"), (False, "float32")])
def test_a_replay_gives_the_stored_measures(jit, precision):
    study = toy.study({"mean": toy.mean, "first": toy.first}, seed=5, precision=precision)
    replayed, samples = study.replay(123, {"scale": 2}, jit=jit), study.run().samples
    assert replayed.data.dtype == precision
    np.testing.assert_allclose(replayed.estimates["mean"], replayed.data.mean(), rtol=1e-6)
    for name, measures in replayed.measures.items():
        stored = {measure: float(samples[1, name][measure][123]) for measure in measures}
        assert measures == pytest.approx(stored, rel=1e-5)
        assert measures["loss"] != pytest.approx(samples[1, name]["loss"][122], rel=1e-5)


def test_without_jit_an_estimator_sees_numbers():
    seen = []

    def spy(data):
        seen.append(float(data[0]))
        return data[0]

    assert toy.study({"spy": spy}).replay(3, jit=False).data[0] == seen[0]


def test_a_failure_names_what_to_replay():
    study = toy.study({"mean": toy.mean, "fragile": toy.fragile})
    result = study.run()
    assert len(result.failures()) == result.replications["failed"].sum()
    assert [failure[:2] for failure in result.failures(most=1)] == [(0, "fragile"), (1, "fragile")]
    cell, estimator, replication = result.failures()[-1]
    replayed = study.replay(replication, cell, estimator)
    assert replayed.data[0] > 0.45
    assert replayed.measures["fragile"]["failed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((-1,), "replication: -1 is outside"),
        ((0, 2), r"cell: 2 is outside \[0, 1\]"),
        ((0, {"scale": 3}), "0 cells have"),
        ((0, {"scael": 1}), "did you mean 'scale'"),
        ((0, 0, "maen"), "did you mean 'mean'"),
    ],
)
def test_what_is_not_in_the_study_is_refused(arguments, message):
    with pytest.raises(js.InputError, match=message):
        toy.study().replay(*arguments)
