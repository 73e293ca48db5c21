import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxsemi.report.digits import Digits


@pytest.mark.parametrize(
    ("value", "mcse", "text"),
    [
        (0.0252674, 0.0004587, "0.02527 ± 0.00046"),
        (1.23456, 0.0996, "1.23 ± 0.10"),
        (12345.6, 321.0, "12350 ± 320"),
        (-0.00001, 0.02, "0.000 ± 0.020"),
        (3.21e9, 4.5e7, "(3.210 ± 0.045)e9"),
        (0.02519843, 0.0, "0.025198"),
        (1234567, 0.0, "1234567"),
        (2.5e-9, 0.0, "2.5e-9"),
        (0.5, math.nan, "0.5 ± n/a"),
        (math.nan, math.nan, "n/a"),
        (math.inf, 0.0, "inf"),
    ],
)
def test_digits_follow_the_standard_error(value, mcse, text):
    assert str(Digits.of(value, mcse)) == text


@given(st.floats(-1, 1), st.floats(1e-6, 10), st.integers(-30, 30))
def test_rounding_loses_under_a_twentieth_of_a_standard_error(value, mcse, power):
    value, mcse = value * 10.0**power, mcse * 10.0**power
    digits = Digits.of(value, mcse)
    for text, exact in ((digits.value, value), (digits.error, mcse)):
        assert abs(float(text) * 10.0**digits.exponent - exact) <= 0.0501 * mcse
