import numpy as np
import pytest

from jaxsemi import InputError
from jaxsemi.series.arrays import as_series
from jaxsemi.series.missing_codes import suspected_code


def table(cells, separator):
    rows = [f'{time}{separator}"{cell}"' for time, cell in enumerate(cells)]
    return "\n".join([f"time{separator}value", *rows])


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1.234", "5.678"], ",", [1.234, 5.678]),
        (["1,234", "5,678"], ";", [1.234, 5.678]),
        (["1,234", "987"], ",", [1234, 987]),
        (["1.234", "987"], ";", [1234, 987]),
        (["1,234.5", "7"], ";", [1234.5, 7]),
        (["1.234,5", "7"], ",", [1234.5, 7]),
        (["1.234", "1.234.567"], "\t", [1234, 1234567]),
        (["1\xa0234,5", "2 000"], ";", [1234.5, 2000]),
        (["1'234.5", "2’000"], ";", [1234.5, 2000]),
        (["−1.5", "+2", "１２"], ",", [-1.5, 2, 12]),
        (["1,5E-09", "2e3"], ";", [1.5e-9, 2000]),
        (["$1,200.50", "-$3"], ",", [1200.5, -3]),
        (["5%", "7.5 %"], ",", [5, 7.5]),
        (["999999999.9928", "1000000000.23"], ",", [999999999.9928, 1000000000.23]),
        (["1", "#DIV/0!", "NaN", "-", "", "2"], ",", [1, 2]),
    ],
)
def test_spellings(read, cells, separator, expected):
    assert list(read(table(cells, separator)).values) == expected


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1,234", "5,678"], ","), (["1.234", "5.678"], ";"), (["1.234", "987"], "\t")],
)
def test_a_mark_that_may_separate_thousands_is_asked_about(read, cells, separator):
    with pytest.raises(InputError, match=r"line 2: .*--decimal"):
        read(table(cells, separator))
    readings = {read(table(cells, separator), decimal=mark).values[0] for mark in ".,"}
    assert readings == {1.234, 1234}


@pytest.mark.parametrize(
    "cells", [["1.5", "2,5"], ["5%", "0.05"], ["1,5", "12,34,56"], ["1", "0x1A"]]
)
def test_mixed_spellings_are_refused(read, cells):
    with pytest.raises(InputError, match="is not a number"):
        read(table([*cells, cells[0], cells[0]], ";"))


LEVELS = np.round(40 + 10 * np.sin(np.arange(60)), 2)


@pytest.mark.parametrize(
    "code", ["-999", "-9.99", "9999", "-32768", "9.96921e+36", "-7999", "-999.25", "1234"]
)
def test_a_code_for_missing_values_must_be_declared(read, code):
    text = table([*LEVELS[:5], code, *LEVELS[5:], f"{float(code):.2f}"], ",")
    with pytest.raises(InputError, match="line 7") as refusal:
        read(text)
    assert f"--na {code} " in str(refusal.value)
    series = read(text, na=code)
    np.testing.assert_array_equal(series.values, LEVELS)
    assert "2 rows with a missing value" in series.notes[1]
    assert len(read(text, na="none")) == len(LEVELS) + 2


@pytest.mark.parametrize(
    ("codes", "found"),
    [
        (["-6999"], "-6999"),
        (["99.999"], "99.999"),
        (["57"] * 4, "57"),
        (["9998"] * 3 + ["9999"] * 3, "9998"),
        (["-9999", "9999"], "-9999"),
    ],
)
def test_a_code_is_known_by_how_it_behaves(read, codes, found):
    with pytest.raises(InputError, match=f"--na {found} "):
        read(table([*LEVELS, *codes], ","))


@pytest.mark.parametrize("code", [9999, -9999, 9999.9, 99.99, -99.9, 9.99])
def test_a_typed_extreme_that_recurs_is_a_code_though_it_is_near_the_rest(code):
    unit = code / 9999
    flows = unit * np.geomspace(100, 9700, 150).round(-1)
    assert suspected_code(np.append(flows, [code] * 3)) == code
    assert suspected_code(np.append(flows, code)) is None
    assert suspected_code(np.append(flows, [unit * 9870] * 3)) is None


def test_shares_with_repeating_decimals_are_not_codes():
    rng = np.random.default_rng(0)
    for trials in rng.integers(8, 20, (100, 60)):
        assert suspected_code((100 * rng.binomial(trials, 0.6) / trials).round(2)) is None


def test_measurements_are_not_taken_for_codes():
    rng = np.random.default_rng(0)
    for size in [15, 60, 1000] * 20:
        normal, spikes = rng.normal(size=size), rng.random(size) < 0.03
        kinds = {
            "counts": rng.poisson(3, size),
            "rain": (10 * normal**3).clip(0).round(1),
            "capped": (80 + 20 * normal).clip(max=100).round(),
            "capped at nines": (90 + 5 * normal).clip(max=99).round(),
            "counts near nines": rng.poisson(80, size),
            "closed on some days": (1000 + 50 * normal).round() * (np.arange(size) % 7 > 0),
            "held for four rows": (normal + 30 * spikes).repeat(4),
            "spiky": (20 + normal + 50 * spikes * rng.normal(size=size)).round(3),
        }
        assert not [name for name, values in kinds.items() if suspected_code(values) is not None]


@pytest.mark.parametrize("unit", [1e-100, 1e25, 1e100])
def test_a_large_or_small_unit_is_no_code(unit):
    rng = np.random.default_rng(0)
    for values in (rng.normal(size=50), rng.normal(2, 1, 50), rng.lognormal(0, 2, 50)) * 5:
        assert suspected_code(unit * rng.permutation(values)[:40]) is None
    assert suspected_code(np.append(LEVELS * unit, 1e30 * max(unit, 1))) == 1e30 * max(unit, 1)


def test_a_code_inside_the_range_is_seen_by_its_repeats(read):
    with pytest.raises(InputError, match="--na -999"):
        read(table([*(LEVELS - 40) * 500, *["-999"] * 12], ","))


@pytest.mark.parametrize(
    "values", [[700, 999, 1200], [90, 99, 60], [-9.5, -9.99, 4], [0, 1, 0, 99]]
)
def test_nines_among_their_like_are_data(read, values):
    assert list(read(table([*values, 50], ",")).values) == [*values, 50]


def test_a_code_in_an_array_gives_a_warning():
    with pytest.warns(UserWarning, match="-999 looks like a code"):
        as_series([*LEVELS, -999])


def test_a_code_does_not_remove_the_time_that_equals_it(read):
    assert list(read("time,value\n0,5\n1,0\n2,gone\n3,6\n", na=[0, "gone"]).times.clock) == [0, 3]
