import csv
import io

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gyropt.tabular.numeric_sheet import NumericSheet
from gyropt.tabular.sheets import Sheet

CELLS = {"1.5": 1.5, "-2e-3": -0.002, " 7": 7, "12.5%": 0.125, "": np.nan, "S_1": np.nan}
CELLS |= {"#N/A": np.nan, "inf": np.nan, "9.9e37": np.nan, "1_2": np.nan, "a\nb": np.nan}
ROWS = st.lists(st.sampled_from(list(CELLS)), max_size=4)


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", ",,", "\t."])
@given(runs=st.lists(st.tuples(ROWS, st.sampled_from([1, 3, 450])), max_size=5))
def test_vectorized_parsing_matches_cell_values(separator, decimal, runs):
    rows = [row for row, count in [*runs, (["1.5"] * 4, 500)] for _ in range(count)]
    text = io.StringIO()
    localized_rows = ([cell.replace(".", decimal) for cell in row] for row in rows)
    csv.writer(text, delimiter=separator).writerows(localized_rows)
    sheet = NumericSheet(Sheet("t", text.getvalue().encode(), separator=separator))
    expected = [[CELLS[cell] for cell in row] + [np.nan] * (4 - len(row)) for row in rows]
    np.testing.assert_array_equal(sheet.values, expected)


def test_unmatched_quote_affects_only_its_row():
    sheet = NumericSheet(Sheet("t", b'1,2\n3,"4\n5,6\n7,8\n', separator=","))
    assert sheet.values[2:].tolist() == [[5, 6], [7, 8]]
    assert sheet.get_row(3) == ["7", "8"]


def test_column_that_starts_in_later_chunk_is_read():
    sheet = NumericSheet(Sheet("t", b"1.5,2.5\n" * 20_000 + b"1,2,3\n", separator=","))
    assert sheet.values[-1].tolist() == [1, 2, 3]
    assert list(sheet.iter_column(2))[-2:] == ["", "3"]
