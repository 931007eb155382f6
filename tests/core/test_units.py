import pytest
from hypothesis import given, strategies as st

from gyropt import InputError
from gyropt.core.units import (
    FRACTION,
    RIG_STIFFNESS_N_MM,
    SECONDS,
    TOLERANCE,
    parse_closed_range,
    parse_number,
    parse_quantity,
    parse_range,
    parse_series,
    parse_size,
    parse_value,
)


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [("6GPa", "MPa", 6000), ("6000", "MPa", 6000), ("30 µm", "mm", 0.03), ("1.2m/s", "mm/s", 1200)],
)
def test_unit_suffix_is_converted(text, unit, value):
    assert parse_quantity(text, unit) == value


@pytest.mark.parametrize("text", ["", "nan", "1e999", "6 W", "1,2,3", "six"])
def test_invalid_quantity_raises(text):
    with pytest.raises(InputError, match="as a value in MPa"):
        parse_quantity(text, "MPa")


def test_bare_percentage_below_one_is_fraction():
    assert [parse_value(text, "%") for text in ("62", "62%", "0.62", "0.62%")] == [62, 62, 62, 0.62]


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [("0,5", "mm", 0.5), ("0,030", "mm", 0.03), ("4,000", "MPa", 4000), ("3,5 GPa", "MPa", 3500)],
)
def test_comma_is_decimal_mark_or_thousands_separator(text, unit, value):
    assert parse_value(text, unit) == value


@pytest.mark.parametrize(("text", "unit"), [("1,250", "mm"), ("1,500 GPa", "MPa")])
def test_ambiguous_comma_raises(text, unit):
    with pytest.raises(InputError, match="could mean"):
        parse_value(text, unit)


def test_range_may_be_open_at_either_end():
    texts = ("17GPa", "15:20GPa", "15GPa:", ":20GPa")
    ranges = [17_000, (15_000, 20_000), (15_000, None), (None, 20_000)]
    assert [parse_range(text, "MPa") for text in texts] == ranges


@pytest.mark.parametrize(
    ("texts", "ends"),
    [
        (["0.5 to 0.8", "0,5-0,8", "500 – 800um", "0.5mm - 0.8mm"], (0.5, 0.8)),
        (["<0.8", "≤ 0,8 mm", "at most 800um", "Up to 0.8"], (None, 0.8)),
        ([">=0.5", "at least 0.5mm", "min 0.5"], (0.5, None)),
        (["5e-1"], 0.5),
    ],
)
def test_range_accepts_words_and_inequalities(texts, ends):
    assert [parse_range(text, "mm") for text in texts] == [ends] * len(texts)


@pytest.mark.parametrize(
    ("text", "unit", "expected"),
    [
        ("15:20kN/mm2", "MPa", (15_000, 20_000)),
        ("15-20 kN/mm²", "MPa", (15_000, 20_000)),
        ("3 000", "MPa", 3000),
        ("3\u202f000 - 4'500,5", "MPa", (3000, 4500.5)),
        ("1.234,5", "MPa", 1234.5),
        ("3.000", "mm", 3),
        ("0.5mm-0.8mm", "mm", (0.5, 0.8)),
        ("0.5mm-0.8", "mm", (0.5, 0.8)),
        ("500um..0.8mm", "mm", (0.5, 0.8)),
        ("5e-1-8e-1", "mm", (0.5, 0.8)),
        ("900 mm s-1", "mm/s", 900),
        ("900 mm·s⁻¹", "mm/s", 900),
        ("800-900 mm s-1", "mm/s", (800, 900)),
        ("0.5m/s-1m/s", "mm/s", (500, 1000)),
        ("1:2cm2", "mm2", (100, 200)),
        ("0.3-0.6", "%", (30, 60)),
        ("0.3:50%", "%", (30, 50)),
        ("1:50%", "%", (1, 50)),
        ("0.62 pct", "%", 0.62),
        ("1", TOLERANCE, 1),
        ("0.5%", TOLERANCE, 0.5),
        ("1", FRACTION, 1),
        ("0,3", FRACTION, 0.3),
        ("30 %", FRACTION, 0.3),
        ("150", RIG_STIFFNESS_N_MM, 150_000),
        ("150000", RIG_STIFFNESS_N_MM, 150_000),
        ("150,000", RIG_STIFFNESS_N_MM, 150_000),
        ("2000 N/mm", RIG_STIFFNESS_N_MM, 2000),
        ("500ms", SECONDS, 0.5),
    ],
)
def test_typed_text_parses_to_expected_value(text, unit, expected):
    assert parse_range(text, unit) == expected


@pytest.mark.parametrize(
    ("text", "unit", "message"),
    [
        ("0.5", TOLERANCE, "0.5 % or 50 %"),
        ("1", "%", "1 % or 100 %"),
        ("0.3:1", "%", "1 % or 100 %"),
        ("2000", RIG_STIFFNESS_N_MM, "2 kN/mm or 2000 kN/mm"),
        ("15GPa:20", "MPa", "'20' has no unit"),
        ("10³", "MPa", "Cannot read"),
        ("1e308GPa", "MPa", "Cannot read"),
        ("30 00", "MPa", "Cannot read"),
        ("1-2-3", "mm", "Cannot read"),
        ("1:2:3", "mm", "Cannot read"),
        ("5-", "mm", "Cannot read"),
        (":", "mm", "Cannot read"),
    ],
)
def test_ambiguous_or_malformed_text_is_rejected(text, unit, message):
    with pytest.raises(InputError, match=message):
        parse_range(text, unit)


def test_last_unit_applies_to_every_value_of_a_series_or_size():
    assert parse_series("600 to 300um", "mm") == [0.6, 0.3]
    assert parse_size("1 × 1,5 x 2cm", "mm") == [10, 15, 20]
    with pytest.raises(InputError, match="'1' has no unit"):
        parse_size("1x10mmx2cm", "mm")
    with pytest.raises(InputError, match="both ends"):
        parse_closed_range("40:", "MPa")


@given(
    st.lists(st.integers(1, 10**7), min_size=2, max_size=2),
    st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0"), (".", "'")]),
    st.sampled_from([("MPa", 1), ("N/mm2", 1), (" kN/mm²", 1e3), (" GPa", 1e3), ("kPa", 1e-3)]),
    st.sampled_from([":", "-", " - ", "–", " to ", ".."]),
    st.booleans(),
)
def test_formatted_range_round_trips(hundredths, marks, unit, separator, repeats_unit):
    unit_name, factor = unit
    table = str.maketrans(dict(zip(".,", marks, strict=True)))
    low, high = (f"{number / 100:,.2f}".translate(table) for number in hundredths)
    text = low + unit_name * repeats_unit + separator + high + unit_name
    assert parse_range(text, "MPa") == pytest.approx([n / 100 * factor for n in hundredths])
    assert parse_number(high + unit_name)[0] == hundredths[1] / 100
