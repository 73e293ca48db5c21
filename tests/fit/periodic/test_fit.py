"""`fit_periodic` on series whose curve is known."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxsemi as js
from experiments.band_coverage import coverages
from experiments.benchmarks.peers.mgcv import Problem
from experiments.fit_against_mgcv import harmonic_regression
from experiments.simulated_series import SETTINGS, SHAPES, red_noise
from jaxsemi.fit.periodic.estimation import regression
from tests.checks import TOLERANCE, slow

SHAPE = SHAPES["two waves"]
HOURS = np.arange(480) / 24


def noisy(cycles, seed=0, shape=SHAPE):
    return shape(cycles) + 0.1 * np.random.default_rng(seed).normal(size=len(cycles))


def error(fit, shape=SHAPE, level=0.0):
    curve = fit.curve().dropna()
    return np.sqrt(np.mean((curve["estimate"] - level - shape(curve["phase"].to_numpy())) ** 2))


CLOSE = 0.04
"""With 480 rows of s.d. 0.1 the error is near 0.012, give or take 0.004."""


@pytest.mark.parametrize("setting", [slow("all three"), "light curve with spikes", "lognormal"])
def test_bands_cover(setting):
    mean, mcse = js.Statistic.mean_of(coverages(setting, 25))
    assert abs(mean - 0.95) < TOLERANCE * mcse < 0.05


def test_bands_widen_for_a_shape_that_varies():
    rng, cycles = np.random.default_rng(0), np.arange(4000) / 100
    wave = np.sin(2 * np.pi * cycles)
    amplitudes = 1 + rng.normal(size=40)
    values = amplitudes[cycles.astype(int)] * wave + 0.5 * rng.normal(size=4000)
    peak = js.fit_periodic(cycles, values, 1).curve(4).iloc[1]
    assert peak["upper"] - peak["estimate"] > 1.8 * amplitudes.std(ddof=1) / np.sqrt(40)


@pytest.mark.filterwarnings("ignore:some times fall")
@pytest.mark.parametrize("setting", ["light curve with spikes", slow("red noise and spikes")])
def test_it_beats_harmonic_regression(setting):
    rng, gains, phases = np.random.default_rng(1), [], np.arange(24) / 24
    for shape in list(SHAPES.values()) * 6:
        cycles, values, _ = SETTINGS[setting](rng, shape)
        wanted = round(cycles.mean()) + phases
        ours = js.fit_periodic(cycles, values, 1).predict(wanted)
        theirs = harmonic_regression(Problem(cycles, values, wanted))
        gains.append(np.log(np.var(theirs - shape(phases)) / np.var(ours - shape(phases))))
    mean, mcse = js.Statistic.mean_of(np.array(gains))
    assert mean > TOLERANCE * mcse


@given(st.integers(-60, 60), st.floats(-1e6, 1e6), st.integers(0, 10**6))
def test_units_offset_and_origin_change_nothing(exponent, offset, origin):
    values, unit = noisy(HOURS), 10.0**exponent
    plain = js.fit_periodic(HOURS, values, 1).curve(12).iloc[:, 1:]
    moved = js.fit_periodic(24 * origin + np.arange(480), unit * (values + offset), 24).curve(12)
    np.testing.assert_allclose(moved.iloc[:, 1:] / unit - offset, plain, atol=1e-6)


def test_julian_dates_keep_their_phase():
    days = 2458900 + np.sort(np.random.default_rng(0).uniform(0, 120, 480))
    assert error(js.fit_periodic(days, noisy(days / 0.3712), 0.3712)) < CLOSE


def test_noiseless_data_are_reproduced():
    assert error(js.fit_periodic(HOURS, SHAPE(HOURS), 1)) < 1e-8


@pytest.mark.parametrize("size", [3, 1e5])
def test_outliers_are_found_and_change_nothing(size):
    values, rows = noisy(HOURS), [0, 100, 101, 300]
    values[rows] += size * np.array([1, 1.1, 1.2, -1.3])
    fit = js.fit_periodic(HOURS, values, 1)
    assert error(fit) < CLOSE
    assert fit.jumps["time"][:4].tolist() == HOURS[rows[::-1]].tolist()
    assert fit.noise.total == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize("swing", [0.0, 1.0])
@pytest.mark.ci
def test_jumps_that_lean_one_way_belong_to_the_curve(swing):
    def mean(cycles):
        return 0.5 * (1 + swing * np.cos(2 * np.pi * cycles))

    rng, cycles = np.random.default_rng(0), np.arange(24_000) / 24
    values = 10 * (rng.random(24_000) < mean(cycles) / 10) + 0.1 * rng.normal(size=24_000)
    # About 0.03; without the jumps the error is 0.5 or more.
    assert error(js.fit_periodic(cycles, values, 1), mean) < 0.12


def test_episodes_that_come_and_go_count_in_the_level():
    rng, cycles = np.random.default_rng(0), np.arange(9600) / 96
    episodes = 20 * (rng.random(2400) < 0.03).repeat(4)
    values = red_noise(rng, cycles, 0.3) + episodes
    level = js.fit_periodic(cycles, values, 1).curve()["estimate"].mean()
    assert level == pytest.approx(values.mean(), abs=episodes.mean() / 3)


def test_the_mean_of_skewed_values_is_kept_where_rows_crowd_at_the_high_ones():
    rng, cycles = np.random.default_rng(0), np.arange(9600) / 96
    values = (3 + SHAPE(cycles)) * np.exp(red_noise(rng, cycles, 0.1))
    seen = rng.random(9600) < values / 10
    fit = js.fit_periodic(cycles[seen], values[seen], 1)
    assert fit.fitted["fitted"].mean() == pytest.approx(values[seen].mean(), rel=0.01)
    assert fit.noise.total == pytest.approx(fit.fitted["residual"].std(), rel=0.05)


def test_the_summary_says_that_the_noise_leaves_out_jumps():
    values = noisy(HOURS) + 5 * np.isin(np.arange(480), [7, 300]) - 5 * (HOURS == 9)
    assert (
        "leaves out the filtered jumps, with which it is 0.4"
        in js.fit_periodic(HOURS, values, 1).summary()
    )


def test_narrow_eclipses_are_not_taken_for_spikes():
    cycles, shape = np.sort(np.random.default_rng(0).uniform(0, 900, 480)), SHAPES["eclipses"]
    assert error(js.fit_periodic(cycles, noisy(cycles, 1, shape), 1), shape) < 0.06


def test_harmonics_are_added_when_cycles_agree_on_them():
    def shape(cycles):
        return np.sin(2 * np.pi * 70 * cycles)

    cycles = np.arange(4000) / 200
    assert error(js.fit_periodic(cycles, noisy(cycles, 0, shape), 1), shape) < CLOSE


@pytest.mark.parametrize("trend", [(HOURS - 8) ** 2 / 10, 1e4 * HOURS, 5.0 * (HOURS > 9.3)])
def test_predictions_follow_the_trend(trend):
    fit = js.fit_periodic(HOURS, noisy(HOURS) + trend, 1)
    assert np.median(np.abs(fit.predict(HOURS) - SHAPE(HOURS) - trend)) < 0.1 + np.ptp(trend) / 10
    curve = fit.curve()
    assert np.std(curve["estimate"] - SHAPE(curve["phase"])) < CLOSE


def test_a_line_is_carried_forward():
    fit, later = js.fit_periodic(HOURS, noisy(HOURS) + 3 * HOURS, 1), HOURS[:48] + 20
    np.testing.assert_allclose(fit.predict(later), SHAPE(later) + 3 * later, atol=0.2)


def test_the_noise_is_reported_in_the_units_of_the_data():
    rng, cycles = np.random.default_rng(0), np.arange(6000) / 24
    values = SHAPE(cycles) + 30 * red_noise(rng, cycles, 0.25) + 20 * rng.normal(size=6000)
    noise = js.fit_periodic(cycles, values, 1).noise
    np.testing.assert_allclose(
        [noise.red, noise.white, noise.correlation_time], [30, 20, 0.25], 0.6
    )
    assert noise.total == pytest.approx(np.hypot(30, 20), rel=0.2)


@pytest.mark.parametrize(("scatter", "limit"), [(0, 0.005), (0.1, 0.08)])
def test_known_errors_weight_the_rows_and_allow_for_more_scatter(scatter, limit):
    rng = np.random.default_rng(0)
    cycles, sigma = np.sort(rng.uniform(0, 900, 200)), 10 ** rng.uniform(-3, 0, 200)
    values = SHAPE(cycles) + np.hypot(sigma, scatter) * rng.normal(size=200)
    assert error(js.fit_periodic(cycles, values, 1, sigma=sigma)) < limit


def test_rows_written_twice_do_not_narrow_the_bands():
    once = js.fit_periodic(HOURS, noisy(HOURS), 1)
    twice = js.fit_periodic(HOURS.repeat(2), noisy(HOURS).repeat(2), 1)
    pd.testing.assert_frame_equal(once.curve(), twice.curve())
    assert "Skipped 480 rows" in twice.summary()


def test_a_design_too_large_to_keep_gives_the_same_fit(monkeypatch):
    cycles, values, _ = SETTINGS["uneven times with outages"](np.random.default_rng(0), SHAPE)
    stored = js.fit_periodic(cycles, values, 1).curve()
    monkeypatch.setattr(regression, "STORED_ENTRIES", 0)
    pd.testing.assert_frame_equal(js.fit_periodic(cycles, values, 1).curve(), stored)


def test_phases_without_data_are_withheld():
    times = pd.date_range("2024-02-05", periods=24 * 56, freq="h")
    times = times[(times.hour >= 9) & (times.hour <= 17) & (times.day_of_week < 5)]
    fit = js.fit_periodic(times, noisy(times.hour.to_numpy() / 24), "1d")
    assert fit.curve(24)["estimate"].notna().tolist() == [9 <= hour <= 17 for hour in range(24)]
    assert error(fit) < 2 * CLOSE
    assert "no data from 17:00 to 09:00" in fit.summary()
    with pytest.warns(UserWarning, match="no data"):
        fit.predict(["2024-03-01 01:00"])


def test_months_have_no_gaps_and_pandas_comes_back():
    months = pd.date_range("1990-01-01", periods=480, freq="MS")
    fit = js.fit_periodic(pd.Series(noisy(np.arange(480) / 12), months, name="sales"), period="1y")
    assert not fit.gaps
    assert (fit.curve().eval("upper - lower") < 0.1).all()
    predicted = fit.predict(months[6:7])
    assert (predicted.name, predicted.index[0]) == ("sales", months[6])
    assert predicted.iloc[0] == pytest.approx(SHAPE(0.5), abs=0.1)


def test_the_phase_follows_the_local_clock_and_the_noise_does_not():
    times = pd.date_range("2023-10-19", periods=1920, freq="15min", tz="Europe/Berlin")
    noise = 0.05 * red_noise(np.random.default_rng(0), np.arange(1920.0), 8)
    values = SHAPE((times.hour + times.minute / 60).to_numpy() / 24) + noise
    fit = js.fit_periodic(times.tz_convert("UTC"), values, "1d", tz="Europe/Berlin")
    assert error(fit) < CLOSE
    assert len(fit.jumps) <= 1


def test_the_held_out_check_follows_its_definition():
    values, misses = noisy(HOURS), np.empty(480)
    for fold in range(5):
        held = np.arange(480) // 24 % 5 == fold
        misses[held] = values[held] - js.fit_periodic(HOURS[~held], values[~held], 1).predict(
            HOURS[held]
        )
    check = js.fit_periodic(HOURS, values, 1).held_out
    assert check.rmse == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert check.shape_rmse == pytest.approx(np.sqrt(misses.reshape(20, 24).var(axis=1).mean()))


@pytest.mark.parametrize("step", [1, 9])
@pytest.mark.parametrize("slope", [0, 1])
def test_a_trend_does_not_hide_a_wrong_period(step, slope):
    times, values = HOURS[::step], (noisy(HOURS) + slope * HOURS)[::step]
    assert "check the period" in js.fit_periodic(times, values, 0.77).summary()
    assert "check the period" not in js.fit_periodic(times, values, 1).summary()


@pytest.mark.ci
def test_a_clear_curve_in_heavy_noise_casts_no_doubt_on_the_period():
    rng, cycles = np.random.default_rng(0), np.arange(20_000) / 100
    fit = js.fit_periodic(cycles, np.sin(2 * np.pi * cycles) + 8 * rng.normal(size=20_000), 1)
    assert fit.held_out.shape_rmse > 0.99 * fit.held_out.trend_shape_rmse
    assert "check the period" not in fit.summary()


def test_what_less_than_one_period_does_not_reach_is_withheld():
    cycles = np.append([0, 0.6], np.random.default_rng(0).uniform(0, 0.6, 60))
    assert js.fit_periodic(cycles, noisy(cycles), 1).gaps == [(0.6, 0)]


def test_selection_is_the_estimator_of_the_studies():
    import jax

    model = js.PeriodicModel(observation=js.Path(100, 32))
    data, phases = model.simulate(jax.random.key(0)), np.arange(16) / 16
    rates = 32 * np.asarray(data.increments, float).ravel()
    fit = js.fit_periodic((np.arange(3200) + 0.5) / 32, rates, 1, method="selection")
    expected = model.curve(js.Selection()(data), phases)
    np.testing.assert_allclose(fit.curve(16)["estimate"], expected, atol=1e-4)


def test_saved_files_hold_the_fit_and_names_stay_text(tmp_path):
    values = pd.Series(noisy(HOURS) + 5 * (HOURS == 3), pd.Index(HOURS, name="$t"), name=r"$\no$")
    fit = js.fit_periodic(values, period=1)
    fit.save(tmp_path)
    record = json.loads((tmp_path / "fit.json").read_text())
    assert (record["observations"], record["jumps"]["detected"]) == (480, len(fit.jumps))
    assert record["range"] == pytest.approx(np.ptp(SHAPE(HOURS)), abs=0.2)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "curve.csv"), fit.curve())
    np.testing.assert_allclose(pd.read_csv(tmp_path / "fitted.csv")["fitted"], fit.predict(HOURS))
    assert (tmp_path / "fit.png").stat().st_size > 10_000


@pytest.mark.filterwarnings("ignore:.*missing value")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": HOURS[:4], "values": HOURS[:4]}, "only 4 usable rows.*at least 10"),
        ({"values": np.ones(480)}, "do not vary"),
        ({"values": np.append(noisy(HOURS)[1:], 1e36)}, "position 479.*missing value"),
        ({"period": 1000}, "span only 0.02"),
        ({"period": 1 / 24}, "same phase"),
        ({"period": 1e-13}, "too many"),
        ({"method": "selektion"}, "did you mean 'selection'"),
        ({"method": "selection", "period": 0.25}, "give the measurement errors"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(js.InputError, match=message):
        js.fit_periodic(**{"times": HOURS, "values": noisy(HOURS), "period": 1} | arguments)


def test_a_fit_does_not_wait_for_jax():
    code = "import sys, jaxsemi as js; js.fit_periodic(range(20), range(20), 4); "
    subprocess.run([sys.executable, "-c", code + "assert 'jax' not in sys.modules"], check=True)
