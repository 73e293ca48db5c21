"""`jaxsemi simulate`."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxsemi as js
from jaxsemi.cli.main import app
from tests.checks import TOLERANCE


def simulate(config, out, *more):
    app(["simulate", config, "--out", str(out), *more], standalone_mode=False)
    return pd.read_csv(out)


def test_a_path_is_the_studys_own_replication(tmp_path):
    changes = {"observation.kind": "path", "seed": 5}
    settings = [f"--set={path}={value}" for path, value in changes.items()]
    table = simulate("paper", tmp_path / "new" / "y.csv", "--replication", "3", *settings)
    model = js.load("paper", changes).cells[0].model
    data = model.simulate(jax.random.fold_in(jax.random.key(5), 3))
    assert list(table) == ["time", "value"]
    np.testing.assert_allclose(table.value, 128 * np.ravel(data.increments), rtol=1e-6)
    np.testing.assert_array_equal(table.time, (np.arange(12_800) + 0.5) / 128)


def test_the_values_are_the_signal_plus_noise(tmp_path):
    table = simulate("paper", tmp_path / "y.csv", "--set", "signal.formula=100*sin(2*pi*t)")
    residual = table.value - 100 * np.sin(2 * np.pi * table.time)
    assert residual.abs().median() == pytest.approx(0.6745 * 0.5 * 128**0.5, rel=0.07)


def test_an_autoregression_has_its_coefficient(tmp_path):
    table = simulate("ar-m1", tmp_path / "x.csv")
    model = js.load("ar-m1").cells[0].model
    values = table.value.to_numpy()
    slope = values[1:] @ values[:-1] / (values[:-1] @ values[:-1])
    assert table.time.tolist() == list(range(model.observation.length + 1))
    assert abs(slope - model.process.theta[0]) < TOLERANCE / len(values) ** 0.5


@pytest.mark.parametrize("name", ["notes.csv", "notes.csv/below.csv", "."])
def test_other_files_are_left_alone(tmp_path, name):
    (tmp_path / "notes.csv").write_text("day,rain\n1,2\n")
    with pytest.raises(js.InputError, match="change --out"):
        simulate("paper", tmp_path / name)
    assert (tmp_path / "notes.csv").read_text() == "day,rain\n1,2\n"


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(js.InputError, match="written as CSV"):
        simulate("paper", tmp_path / "series.parquet")
