import numpy as np
import pandas as pd
import pytest

from jaxsemi import InputError
from jaxsemi.series.periods import period_for
from jaxsemi.series.times import Times

AUTUMN = pd.date_range("2023-10-27", periods=100, freq="h", tz="Europe/Berlin")


def phases(period, times):
    times = Times.of(times)
    return period_for(period, times).cycles(times) % 1


def test_julian_dates_keep_their_phase():
    times = 0.3712 * (6_624_000 + np.arange(500) + 0.25)
    np.testing.assert_allclose(phases(0.3712, times), 0.25, atol=1e-8)


def test_a_day_follows_the_local_clock_and_a_tide_does_not():
    np.testing.assert_allclose(phases("1d", AUTUMN), AUTUMN.hour / 24, atol=1e-12)
    tide = period_for("12.42h", Times.of(AUTUMN))
    np.testing.assert_allclose(np.diff(tide.cycles(AUTUMN)), 1 / 12.42)


def test_new_times_are_read_on_the_clock_of_the_data():
    day = period_for("1d", Times.of(AUTUMN))
    for noon in ("2023-10-30 12:00", pd.Timestamp("2023-10-30 11:00Z"), ["2023-10-30T06:00-05:00"]):
        assert day.cycles(noon) == [3.5]


def test_months_are_twelfths_and_days_are_equal_parts_of_their_year():
    months = pd.date_range("1700", periods=48, freq="MS")
    np.testing.assert_allclose(phases("1y", months), (months.month - 1) / 12, atol=1e-12)
    days = pd.date_range("2023", "2024-12-31")
    expected = (days.day_of_year - 1) / (365 + days.is_leap_year)
    np.testing.assert_allclose(phases("1y", days), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("period", "time", "name"),
    [
        ("1d", "2024-02-07 17:00", "17:00"),
        ("24 hours", "2024-02-07 17:00", "17:00"),
        (pd.Timedelta(days=7), "2024-02-07 09:30", "Wed 09:30"),
        ("15min", "2024-02-07 09:35", "5 min"),
        ("1y", "2024-07-01", "1 July"),
        (24, 54.0, "6"),
    ],
)
def test_phases_are_named_as_users_know_them(period, time, name):
    cycle = period_for(period, Times.of(time))
    assert cycle.phase_name(cycle.cycles(time)[0]) == name


@pytest.mark.parametrize(
    ("period", "times", "message"),
    [
        (24, AUTUMN, "needs a unit"),
        ("1d", [1.0], "needs dates"),
        ("1.5mo", AUTUMN, "whole number of months"),
        *(
            (bad, AUTUMN, "not understood")
            for bad in ("1m", "0d", "-1d", "", "nan", "1e999", "daily")
        ),
    ],
)
def test_refusals(period, times, message):
    with pytest.raises(InputError, match=message):
        period_for(period, Times.of(times))
