import numpy as np
import pandas as pd
import pytest

from jaxsemi import InputError

HOURS = pd.date_range("2021-12-28", periods=40, freq="11h")
MONTHS = pd.date_range("1999-01-01", periods=30, freq="MS")
QUARTERS = pd.date_range("1959-01-01", periods=9, freq="QS")


def table(times, header="time"):
    return f"{header};value\n" + "".join(f"{time};{row}.5\n" for row, time in enumerate(times))


@pytest.mark.parametrize(
    ("times", "form"),
    [
        (HOURS, "%Y-%m-%dT%H:%M:%S.%f"),
        (HOURS, "%Y/%m/%d %H:%M"),
        (HOURS, "%d.%m.%Y, %H:%M"),
        (HOURS, "%d/%m/%Y %H:%M"),
        (HOURS, "%d/%m/%y %H:%M"),
        (HOURS, "%m/%d/%Y %I:%M:%S %p"),
        (HOURS, "%d-%b-%Y %H:%M"),
        (HOURS, "%A, %B %d, %Y %H:%M"),
        (HOURS, "%Y%m%d %H:%M"),
        (HOURS, "%Y%m%d%H"),
        (HOURS, "%Y%m%d%H%M"),
        (HOURS, "%d/%m/%Y %H.%M.%S"),
        (HOURS, "%Y-%m-%d %Hh%M"),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "%G%V"),
        (pd.date_range("2020-12-27", periods=9), "%Y%j"),
        (MONTHS, "%Y-%m"),
        (MONTHS, "%Y%m"),
        (MONTHS, "%Y%m%d"),
        (MONTHS, "%YM%m"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%b %Y"),
        (MONTHS, "%b-%y"),
        (MONTHS, "%d.%m.%Y"),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "%G-W%V"),
    ],
)
def test_spellings(read, times, form):
    assert list(read(table(times.strftime(form))).times.clock) == list(times)


@pytest.mark.parametrize("form", ["{0}Q{1}", "{0}-Q{1}", "Q{1} {0}"])
def test_quarters(read, form):
    times = [form.format(time.year, time.quarter) for time in QUARTERS]
    assert list(read(table(times)).times.clock) == list(QUARTERS)


@pytest.mark.parametrize(
    ("times", "header", "form"),
    [
        (HOURS, "Date;Time", "%d.%m.%Y;%H:%M:%S"),
        (HOURS, "Time;Date", "%I:%M %p;%Y-%m-%d"),
        (HOURS, "date;hour", "%Y-%m-%d;%H"),
        (HOURS, "date;time", "%Y%m%d;%H%M"),
        (HOURS, "date;time", "%Y%m%d;%H:%M"),
        (HOURS, "YY;MM;DD;hh;mm", "%Y;%m;%d;%H;%M"),
        (HOURS, "day;month;year;time", "%d;%m;%Y;%H:%M"),
        (HOURS, "year;day;hour", "%Y;%j;%H"),
        (HOURS, "date;time", "%d/%m/%Y;%H.%M.%S"),
        (HOURS + pd.Timedelta("30min"), "date;time", "%d.%m.%y;%H.%M"),
        (MONTHS, "year;period", "%Y;M%m"),
        (MONTHS, "a;b", "%Y;%m"),
        (MONTHS, "month;year", "%B;%Y"),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "year;week", "%G;%V"),
    ],
)
def test_time_split_over_columns(read, times, header, form):
    columns = header.split(";")
    if len({name.lower() for name in columns}) < len(columns):
        columns = list(range(1, len(columns) + 1))
    assert list(read(table(times.strftime(form), header), time=columns).times.clock) == list(times)


@pytest.mark.parametrize("header", ["year;quarter", "a;b"])
def test_year_and_quarter(read, header):
    text = table([f"{time.year};{time.quarter}" for time in QUARTERS], header)
    assert list(read(text, time="1,2").times.clock) == list(QUARTERS)


@pytest.mark.parametrize(
    ("times", "form"),
    [
        (HOURS, "%Y%m%d:%H%M"),
        (HOURS, "%H%M;%j/%Y"),
        (HOURS.tz_localize("Asia/Tokyo"), "%Y_%m_%d %H%z"),
        (pd.date_range("2020-12-07", periods=9, freq="7D"), "week %V of %G"),
        (pd.date_range("2023-01-02", periods=200), "%y%m%d"),
    ],
)
def test_any_time_is_read_by_its_format_and_not_guessed(read, times, form):
    text = table(times.strftime(form), "a;b" if ";" in form else "a")
    time = "a,b" if ";" in form else "a"
    found = read(text, time=time, time_format=form.replace(";", ",")).times
    assert (found.instants == times).all()
    assert (found.clock == times.tz_localize(None)).all()
    with pytest.raises(InputError, match="--time-format" if time == "a" else "'a', 'b'"):
        read(text, time=time)
    with pytest.raises(InputError, match=r"line 2: .* does not fit --time-format"):
        read(text, time=time, time_format="%b")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_unix_time_in_any_unit(read, unit):
    counts = HOURS.as_unit(unit).asi8.tolist()
    assert list(read(table(counts), time_format="%s").times.clock) == list(HOURS)
    for stray in (1000 * counts[0], "inf", "1e30"):
        with pytest.raises(InputError, match=r"line 2: .* does not fit"):
            read(table([stray, *counts]), time_format="%s")


@pytest.mark.parametrize(
    ("clock", "message"),
    [("%H:%M %p", "%I with %p"), ("%I:%M PM", "%I with %p"), ("%I:%m %p", "%m twice")],
)
def test_a_format_that_would_misread_the_clock_is_refused(read, clock, message):
    text = table(["2024-01-31 05:10 PM"])
    assert read(text, time_format="%Y-%m-%d %I:%M %p").times.name(0) == "2024-01-31 17:10"
    with pytest.raises(InputError, match=message):
        read(text, time_format=f"%Y-%m-%d {clock}")


def test_a_format_may_say_that_there_are_no_leading_zeros(read):
    series = read(table(["1/2/2024 5:10 PM"]), time_format="%-m/%-d/%Y %-I:%M %p")
    assert series.times.name(0) == "2024-01-02 17:10"


def test_numbers_may_be_unix_seconds_or_just_numbers(read):
    text = table([20240131, 20240201])
    assert read(text, time_format="none").times.clock[1] == 20240201
    assert read(text, time_format="%s").times.clock[1] == pd.Timestamp(20240201, unit="s")


def test_dates_that_fit_two_orders_are_asked_about(read):
    text = table(MONTHS.strftime("%d/%m/%Y"))
    with pytest.raises(InputError, match=r"1 February 1999 or 2 January 1999.*--date-order dmy"):
        read(text)
    assert list(read(text, date_order="dmy").times.clock) == list(MONTHS)
    assert read(text, date_order="mdy").times.clock[1] == pd.Timestamp("1999-01-02")


def test_one_late_day_settles_the_order_for_all(read):
    days = [*pd.date_range("2020-03-01", periods=12).repeat(30), pd.Timestamp("2020-03-13")]
    assert list(read(table(day.strftime("%d/%m/%Y") for day in days)).times.clock) == days


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["13/01/2020", "14/01/2020", "01/15/2020"], "line 4: '01/15/2020' is not a date like"),
        (["2021-02-27", "2021-02-28", "2021-02-30"], "line 4: '2021-02-30'"),
        (["2021-02-27 10:00", "2021-02-27 25:00"], "line 3"),
        (["2021-02-27 10:00 CET", "2021-02-27 11:00 CET"], "line 2"),
        (["2021-02-27 10:00Z", "2021-02-27 11:00"], "line 3: .* no offset"),
        (["23:00", "00:00"], "--time Date,Time"),
        (["31 Dec 68", "1 Jan 69"], "century"),
    ],
)
def test_refusals(read, times, message):
    with pytest.raises(InputError, match=message):
        read(table(times))


def test_a_date_that_does_not_exist_is_refused_in_parts_too(read):
    with pytest.raises(InputError, match="line 3"):
        read(table(["2021;2;28", "2021;2;29"], "year;month;day"), time="year,month,day")


def test_midnight_may_be_written_24(read):
    series = read(table(["2021-02-28 23:00", "2021-02-28 24:00"]))
    assert series.times.clock[1] == pd.Timestamp("2021-03-01")


@pytest.mark.parametrize("step", ["1h", "15min"])
@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M%z", "%d.%m.%Y %H:%M", "newest first"])
def test_the_hour_that_the_clocks_repeat(read, form, step):
    times = pd.date_range("2023-10-28 22:00", "2023-10-29 06:00", freq=step, tz="Europe/Berlin")
    written = times[::-1].strftime("%Y-%m-%d %H:%M") if "%" not in form else times.strftime(form)
    series = read(table(written), tz=None if "%z" in form else "Europe/Berlin")
    assert (series.times.instants == times).all()
    assert (series.times.clock == times.tz_localize(None)).all()
    assert len(set(np.diff(series.values))) == 1


def test_instants_move_to_the_clock_of_the_zone(read):
    series = read(table(["2023-07-01T12:00Z", "2023-07-01T13:00-04:30"]), tz="Asia/Tokyo")
    assert list(series.times.clock.strftime("%H:%M")) == ["21:00", "02:30"]


@pytest.mark.parametrize(
    ("zone", "message"), [("Europe/Berlin", "does not exist"), ("Berlin", "Europe/Berlin")]
)
def test_zone_refusals(read, zone, message):
    with pytest.raises(InputError, match=message):
        read(table(["2023-03-26 01:30", "2023-03-26 02:30"]), tz=zone)


@pytest.mark.parametrize("first", [2458900.329658, 1_700_000_000, 200001, 43983.5])
def test_other_numbers_stay_numbers(read, first):
    times = first + np.arange(40)
    np.testing.assert_array_equal(read(table(times)).times.clock, times)
