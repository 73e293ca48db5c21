"""`js.tune` and `jaxsemi tune`, against optima in closed form."""

import tomllib

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxsemi as js
from jaxsemi.cli.main import app
from tests.checks import TOLERANCE

FACTOR = "estimators.scaled.factor"


class Mean(js.Model):
    """One observation of `truth`. Scaling it by k has the risk (1 − k)²·truth² + k²(a² + 2b²)."""

    truth: float = js.parameter(1.0)
    a: float = js.parameter(1.0, "[0, inf)")
    b: float = js.parameter(0.0, "[0, inf)")

    def simulate(self, key):
        return self.truth + js.normal(key, (2,)) @ jnp.array([self.a, 2**0.5 * self.b])

    def measure(self, estimate):
        return {"loss": (estimate - self.truth) ** 2}


POSITIVE = js.parameter(1.0, "(0, inf)")


def scaled(data, factor=POSITIVE, unused=1.0):
    return factor * data


def study(grid=None, factor=1.0):
    return js.Study(Mean(), {"scaled": scaled}, grid or {}, 20_000).set({FACTOR: factor})


def assert_near(figure, expected):
    assert abs(figure.value - expected) < TOLERANCE * figure.mcse


def test_the_gain_is_paired_and_fresh():
    tuned = js.tune(study(), [FACTOR])
    assert tuned.values[FACTOR] == pytest.approx(0.5, abs=0.02)
    assert tuned.notes == []
    both = js.Study(Mean(), {"old": scaled, "new": tuned.study.estimators["scaled"]}, {}, 40_000)
    old, new = (own["loss"].astype(float) for own in both.run().samples.values())
    assert tuned.gain == pytest.approx(js.Statistic.mean_of((old - new)[20_000:]), rel=1e-4)
    assert tuned.trace.objective.min() == pytest.approx(new[:20_000].mean(), rel=1e-5)
    assert_near(tuned.gain, 0.5)


@pytest.mark.parametrize(
    ("objective", "best", "risk"), [("mean", 2.5 / 3.5, 5 / 7), ("worst", 0.8, 0.8)]
)
def test_the_mean_and_the_worst_over_a_grid(objective, best, risk):
    tuned = js.tune(study({"truth": [1, 2]}), [FACTOR], objective=objective)
    assert tuned.values[FACTOR] == pytest.approx(best, abs=0.02)
    assert_near(tuned.after, risk)


def test_the_adversary_finds_the_least_favourable_corner():
    constraints = ["a**2 >= 0.25", "a**2 + b**2 <= 1"]
    tuned = js.tune(study(), [FACTOR], adversary=["a", "b"], constraints=constraints)
    assert tuned.least_favourable == pytest.approx({"a": 0.5, "b": 0.75**0.5}, abs=1e-3)
    assert tuned.values[FACTOR] == pytest.approx(1 / 2.75, abs=0.02)
    assert_near(tuned.before, 1.75)
    assert_near(tuned.after, 1.75 / 2.75)
    alone = js.tune(study(), adversary=["a", "b"], constraints=constraints)
    assert alone.least_favourable == pytest.approx(tuned.least_favourable, abs=1e-3)


def test_an_adversary_that_switches_sides_is_held_to_the_minimax():
    def shifted(data, shift=0.3):
        return 0 * data + shift

    guess = js.Study(Mean(), {"guess": shifted})
    tuned = js.tune(
        guess, ["estimators.guess.shift"], adversary=["truth"], bounds={"truth": [-1, 3]}
    )
    assert tuned.values["estimators.guess.shift"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("start", "settings", "note"),
    [
        (study(), {"bounds": {FACTOR: [0.7, 2]}}, "ends at the bound 0.7"),
        (study().set({"truth": 0}), {}, "bound 0"),
        (study(factor=0.5), {}, "within noise|worse on fresh"),
        (study(), {"parameters": ["estimators.scaled.unused"]}, "flat here"),
        (study(factor=1e3), {"steps": 2}, "not settled"),
    ],
)
def test_it_says_what_to_distrust(start, settings, note):
    tuned = js.tune(start, **{"parameters": [FACTOR]} | settings)
    assert any(words in " ".join(tuned.notes) for words in note.split("|"))


@pytest.mark.ci
def test_a_hard_threshold_is_tuned_by_differences():
    def spiky(key):
        truth = jnp.where(jnp.arange(20) < 2, 4.0, 0.0)
        return truth + js.normal(key, (20,)), truth

    def thresholded(data, level=1.0):
        return jnp.where(jnp.abs(data) > level, data, 0.0)

    hard = js.Study(spiky, {"hard": thresholded}, replications=4000)
    tuned = js.tune(hard, ["estimators.hard.level"])
    # The slope of the risk is zero where 18·2φ(t)t² = 2φ(t − 4)(16 − (t − 4)²).
    assert tuned.values["estimators.hard.level"] == pytest.approx(2.55, abs=0.15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "nothing to tune"),
        ({"parameters": ["estimators.scaled.factr"]}, "did you mean 'factor'"),
        ({"parameters": ["truth"]}, "the grid sets it"),
        ({"parameters": [FACTOR], "objective": "best"}, "unknown choice"),
        ({"parameters": [FACTOR], "bounds": {FACTOR: [-2, -1]}}, "outside its range"),
        ({"parameters": [FACTOR], "bounds": {"a": [0, 1]}}, "bounds: unknown path"),
        ({"adversary": ["a"]}, "has no limit"),
        ({"adversary": ["a"], "constraints": ["a <= -1"]}, "meet them all"),
        ({"adversary": ["a"], "constraints": ["c <= 1"]}, "has none of the names"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(js.InputError, match=message):
        js.tune(study({"truth": [1, 2]}), **settings)


def test_the_command_finds_the_best_shrinkage(tmp_path, capsys):
    app(["tune", "tune-shrinkage", "--out", str(tmp_path)], standalone_mode=False)
    assert js.load(tmp_path / "tuned.toml").estimators["tuned"].shrinkage == pytest.approx(
        0.182, abs=0.002
    )
    gain, _, error = capsys.readouterr().out.partition("gain over plain")[2].split()[:3]
    assert_near(js.Statistic(float(gain), float(error)), 0.0332)
    trace = pd.read_csv(tmp_path / "trace.csv")
    assert trace["estimators.tuned.shrinkage"][0] == 0.02
    assert (tmp_path / "tuning.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_free_weights_reach_the_ideal_filter():
    free = js.load("tune-weights", {"baseline": None})
    tuned = js.tune(free)
    assert tuned.after.value < 1.02 * 0.00765 + TOLERANCE * tuned.after.mcse
    truth = free.model.signal.fourier_coefficients(20)[1:20]
    ideal = truth**2 / (truth**2 + 0.5 / 100)
    np.testing.assert_allclose(tuned.study.estimators["free"].weights[1:], ideal, atol=0.02)


def test_a_users_files_are_found_from_the_tuned_config_and_edits_are_kept(tmp_path):
    (tmp_path / "tuned_here.py").write_text(
        "import jaxsemi as js\n"
        "def model(key): return 1 + js.normal(key), 1.0\n"
        "def scaled(x, factor=1.0): return factor * x\n"
    )
    config = tmp_path / "own.toml"
    config.write_text(
        f'model = "tuned_here:model"\nestimators.scaled.kind = "tuned_here:scaled"\n'
        f'tune.parameters = ["{FACTOR}"]'
    )
    tuned, out = js.tune(js.load(config)), tmp_path / "results" / "own"
    for _ in range(2):
        written = js.save_tuning(tuned, out) / "tuned.toml"
    assert tomllib.loads(written.read_text())["code_folders"] == ["../.."]
    assert js.load(written).estimators["scaled"].factor == tuned.values[FACTOR]

    with pytest.raises(js.InputError, match="unedited tuning of this config"):
        app(["tune", str(config), "--out", str(out), "--set", "seed=1"], standalone_mode=False)
    written.write_text(written.read_text() + "# mine\n")
    with pytest.raises(js.InputError, match="edited"):
        js.save_tuning(tuned, out)
    assert written.read_text().endswith("# mine\n")
