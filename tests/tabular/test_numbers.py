import numpy as np
import pytest
from hypothesis import given, strategies as st

from gyropt import InputError
from gyropt.core.units import parse_number
from gyropt.tabular.numbers import detect_decimal_mark, format_cell_number, parse_bare_number


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["0.09", "1,234", "1,234,567.5"], ",", [0.09, 1234, 1234567.5]),
        (["0,09", "1.234", "1,234"], ";", [0.09, 1234, 1.234]),
        (["1\u00a0234,5", "1'234", "−2,5e-1"], ";", [1234.5, 1234, -0.25]),
        (["0,09", "0.03"], ";", [0.09, 0.03]),
        (["3.437", "200"], ",", [3.437, 200]),
        (["3.437"], None, [3.437]),
        (["0,123", "4,567"], ",", [0.123, 4.567]),
        (["", "n/a", "inf", "1_0", "1,2,3", "5 mm", "１２"], ";", [*[np.nan] * 6, 12]),
    ],
)
def test_decimal_mark_is_detected_per_file(cells, separator, expected):
    decimal = detect_decimal_mark(cells, separator)
    values = [parse_bare_number(cell, decimal) for cell in cells]
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["1,234"], ","), (["1.234"], ";"), (["1,234", "0,5", "0.5"], ";"), (["1.234", "0,5"], None)],
)
def test_ambiguous_number_raises(cells, separator):
    with pytest.raises(InputError, match=r"could mean 1234 or 1\.234"):
        detect_decimal_mark(cells, separator)


def test_number_may_have_unit_suffix():
    assert parse_number(" 1 100,5 mm/s") == (1100.5, "mm/s")
    assert parse_number("62%") == (62, "%")
    assert parse_number("6200 ± 150") is None


@given(st.integers(-(10**9), 10**9), st.integers(0, 6), st.sampled_from(".,"))
def test_formatted_number_is_unambiguous(digits, decimal_count, decimal):
    value = digits / 10**decimal_count
    cell = format_cell_number(value, decimal)
    assert parse_number(cell, ".") == parse_number(cell, ",") == (value, "")
