import pandas as pd
from hypothesis import given, strategies as st

from gyropt.tables.csv_format import escape_formula, to_csv, unescape_formula


def test_formulas_are_escaped_and_negative_numbers_are_not():
    frame = pd.DataFrame({"=a": ["@x", None], "b": [-1.5, None], "c": [["p", "q"], []]})
    assert to_csv(frame) == b"'=a,b,c\r\n'@x,-1.5,p q\r\n,,\r\n"


def test_non_ascii_output_has_a_byte_order_mark():
    assert to_csv(pd.DataFrame({"lab": ["Müller"]})).startswith(b"\xef\xbb\xbflab")


@given(st.text("'=+-@\t a", min_size=2))
def test_formula_escaping_round_trips(text):
    assert escape_formula(text)[0] not in "=+-@\t"
    assert unescape_formula(escape_formula(text)) == text
