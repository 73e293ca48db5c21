import json

import numpy as np
import pandas as pd
import pytest

from jaxsemi.cli.main import main


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    """Run `jaxsemi fit` beside a logger's file, whose daily peak is at 18:00 local time."""
    monkeypatch.chdir(tmp_path)
    times = pd.date_range("2023-10-21", periods=405, freq="h", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(size=len(times))
    load = 100 + 20 * np.cos(2 * np.pi * (times.hour.to_numpy() - 18) / 24) + noise
    load[100] = -999
    columns = {"Datum": times.strftime("%d.%m.%Y"), "Zeit": times.strftime("%H:%M"), "Last": load}
    frame = pd.DataFrame(columns)
    frame = pd.concat([frame.assign(Ort="Nord"), frame.assign(Ort="Süd", Last=0.5)])
    text = "Netzlast 2023\n\n" + frame.to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "load.csv").write_text(text, encoding="cp1252")

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(["fit", *command.split()])
        return stop.value.code, *capsys.readouterr()

    return run


READ = "load.csv --time Datum,Zeit --value Last --where Ort=Nord"
READY = f"{READ} --na -999 --tz Europe/Berlin"


def test_periodic(fit, tmp_path):
    status, output, progress = fit(f"periodic {READY} --period 1d")
    folder = tmp_path / "results" / "load-periodic"
    assert status == 0
    assert "Skipped 1 row with a missing value (line 104)" in output
    assert "load-periodic" in progress
    assert json.loads((folder / "fit.json").read_text())["observations"] == 404
    curve = pd.read_csv(folder / "curve.csv")
    np.testing.assert_allclose(curve.estimate, 100 - 20 * np.sin(2 * np.pi * curve.phase), atol=1)


def test_periodic_finds_the_period_and_forecasts(fit, tmp_path):
    status, output, _ = fit(f"periodic {READY} --horizon 24 --out here")
    assert (status, json.loads((tmp_path / "here" / "fit.json").read_text())["period"]) == (0, "1d")
    assert "Residuals: " in output
    table = pd.read_csv(tmp_path / "here" / "forecast.csv")
    assert list(table) == ["time", "forecast", "lower", "upper"]
    assert table["time"][table["forecast"].idxmax()][11:13] in ("17", "18", "19")


def test_a_search_that_finds_nothing_leaves_its_periodogram(fit, tmp_path):
    status, _, message = fit(f"periodic {READY} --period 2.1h..2.2h --out here")
    assert status == 2
    assert "no period stands out" in message
    assert (tmp_path / "here" / "periodogram.csv").exists()


def test_row_numbers_do_not_stand_in_for_unrecognised_times(fit, tmp_path):
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 30, 100))
    star = pd.DataFrame({"HJD": days, "mag": np.sin(days) + rng.normal(0, 0.1, 100), "band": "V"})
    star.assign(err=rng.uniform(0.09, 0.11, 100)).to_csv(tmp_path / "star.csv", index=False)
    command = "periodic star.csv --value mag --sigma err"
    status, _, message = fit(f"{command} --period 6.283")
    assert status == 2
    assert "(it may be 'HJD')" in message
    assert "--time none" in message
    assert "the times are row numbers" in fit(f"{command} --time none --period 1d")[2]
    assert fit(f"{command} --time none --period 21")[0] == 0
    status, output, _ = fit("ar star.csv --value mag --order 1")
    assert status == 0
    assert "holds the times ('HJD', 'err')" in output


def test_periodic_in_logarithms(fit, tmp_path):
    status, output, _ = fit(f"periodic {READY} --transform log10 --horizon 24 --out here")
    assert status == 0
    assert "fit of log10 Last: period 1d" in output
    assert "Forecasts of Last" in output
    curve, ahead = (pd.read_csv(tmp_path / "here" / name) for name in ("curve.csv", "forecast.csv"))
    assert 10 ** curve.estimate.max() == pytest.approx(120, abs=1)
    assert ahead.forecast.max() == pytest.approx(120, abs=2)


def test_autoregression(fit, tmp_path):
    status, output, _ = fit(f"ar {READY} --order 2 --horizon 3 --out here")
    record = json.loads((tmp_path / "here" / "fit.json").read_text())
    assert (status, record["observations"], record["gaps"]) == (0, 400, 1)
    assert list(record["estimates"]) == ["least-squares", "weighted-least-squares"]
    assert record["estimates"]["least-squares"]["mean"] == pytest.approx(100, abs=3)
    assert "weighted-least-squares" in output
    assert len(pd.read_csv(tmp_path / "here" / "forecast.csv")) == 3


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        (f"periodic {READ} --period 1d", "--na -999"),
        (f"periodic {READY} --period 24", "24h"),
        (f"ar {READ} --na -999", "--tz"),
        (f"ar {READY} --where Ort", "NAME=VALUE"),
        (f"ar {READY} --mean a*x1 --start a=big", "not a number"),
        (f"ar {READY} --horizon 0", "horizon"),
        (f"ar {READY} --out load.csv", "is a file"),
        (f"periodic {READY} --period 1d --period=1w", "--period is given more than once"),
        (f"ar {READY} --time Zeit", "--time Date,Time"),
        ("ar none.csv --value 1", "none.csv"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(fit, tmp_path, command, advice):
    status, output, message = fit(command)
    assert (status, output, message.count("\n")) == (2, "", 1)
    assert advice in message
    assert [path.name for path in tmp_path.iterdir()] == ["load.csv"]
