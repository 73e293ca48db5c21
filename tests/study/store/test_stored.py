"""Opening a folder without the code that filled it."""

import json
import re
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsemi as js
from jaxsemi.study.store import parts
from tests.study import toy

FORMAT_1 = Path(__file__).with_name("format-1")


class WithOwnFigures(toy.Pair):
    def summarise(self, estimator, sample):
        return {"largest": js.Statistic(float(sample["loss"].max()), np.nan)}

    def caveats(self, replications):
        return ["only a toy"]


def test_a_result_opens_whole_with_its_models_own_figures(tmp_path):
    estimators = {"mean": toy.mean, "fragile": lambda data: toy.fragile(data)}
    settings = {"baseline": "mean", "worst_over": ["scale"], "batch_size": 16}
    study = js.Study(WithOwnFigures(), estimators, {"scale": [1, 2]}, 300, **settings)
    result = study.run(out=tmp_path)
    opened = js.open_result(tmp_path)
    assert {"largest", "worst_risk", "risk_ratio"} < set(opened.summary["measure"])
    pd.testing.assert_frame_equal(opened.summary, result.summary)
    pd.testing.assert_frame_equal(opened.replications, result.replications)
    assert opened.caveats == result.caveats == {0: ["only a toy"], 1: ["only a toy"]}
    assert opened.failures() == result.failures() != []
    assert opened.study.config() == study.config() | {"precision": "float64"}
    assert result.study is study
    assert list(map(str, opened.study.cells)) == ["scale = 1", "scale = 2"]


def test_a_summary_is_not_moved_by_a_later_change_to_the_users_code():
    class Shifted(toy.Pair):
        def summarise(self, estimator, sample):
            return {"shift": js.Statistic(shift)}

    shift = 1.0
    result = js.Study(Shifted(), {"mean": toy.mean}, replications=16).run()
    shift = 2.0
    assert [row.value for row in result.rows if row.measure == "shift"] == [1.0]


def test_a_folder_of_format_1_opens():
    """Its model's module, `location`, exists nowhere."""
    result = js.open_result(FORMAT_1)
    assert result.run["config"]["model"] == "location:sample"
    toy.assert_holds(FORMAT_1, result)
    pd.testing.assert_frame_equal(result.summary, pd.read_csv(FORMAT_1 / "summary.csv"))
    loss = result.study.loss
    means = toy.stored(FORMAT_1).groupby(["size", "estimator"])[loss].mean()
    figures = result.summary.query("measure == @loss").set_index(["size", "estimator"])["value"]
    np.testing.assert_allclose(figures.sort_index(), means, rtol=1e-5)


def test_a_file_that_was_copied_doubles_nothing(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "copy")
    part = next((folder / "replications").iterdir())
    shutil.copy(part, part.with_stem("copy"))
    toy.assert_same(js.open_result(folder), js.open_result(FORMAT_1))


@pytest.mark.parametrize(
    ("record", "message"),
    [(None, "give the folder"), ("{", "damaged"), (json.dumps({"format": 2}), "in format 2")],
)
def test_what_is_no_result_gets_one_message(tmp_path, record, message):
    if record:
        (tmp_path / "run.json").write_text(record)
    with pytest.raises(js.InputError, match=message):
        js.open_result(tmp_path)


@pytest.mark.parametrize(
    ("change", "key"),
    [
        (lambda record: record.pop("history"), "history"),
        (lambda record: record["config"].pop("replications"), "config.replications"),
        (lambda record: record["config"].update(seed="x"), "seed"),
        (lambda record: record["design"].update(cells=[]), "design.cells"),
        (lambda record: record["design"]["cells"][1]["point"].clear(), "cells[1].point.size"),
    ],
)
def test_a_record_that_lacks_a_key_gets_a_message_that_names_it(tmp_path, change, key):
    path = shutil.copytree(FORMAT_1, tmp_path / "copy") / "run.json"
    change(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))
    with pytest.raises(js.InputError, match=f"run.json.*{re.escape(key)}"):
        js.open_result(path.parent)


@pytest.mark.parametrize("text", ["{", "[]", '{"rows": [[0]]}'])
def test_a_damaged_summary_is_worked_out_again(tmp_path, text):
    folder = shutil.copytree(FORMAT_1, tmp_path / "copy")
    (folder / "summary.json").write_text(text)
    assert js.open_result(folder).rows[0] == pytest.approx(js.open_result(FORMAT_1).rows[0])


def test_many_files_are_read_with_no_second_copy_of_them(tmp_path):
    losses, size = np.random.default_rng(0).random(200_000), 10_000
    layout = parts.PartColumns({}, {"arm": 0}, ["loss"], losses.dtype)
    for start in range(0, len(losses), size):
        index = np.arange(start, start + size, dtype=np.int32)
        columns = {"replication": index, "failed": index < 0, "loss": losses[index]}
        path = tmp_path / parts.PARTS / f"{start}.parquet"
        parts.write_part(path, [parts.StoredBlock("arm", columns)], layout, "writer")
    tracemalloc.start()
    ((_, columns),) = parts.read_parts(parts.part_files(tmp_path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(columns["loss"], losses)
    assert peak < 1.3 * sum(values.nbytes for values in columns.values())
