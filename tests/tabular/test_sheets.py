import numpy as np
import openpyxl
import pytest

from gyropt import InputError
from gyropt.tabular import sheets
from gyropt.tabular.numeric_sheet import NumericSheet
from gyropt.tabular.sheets import read_sheets, read_text_sheet


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-8", ["Moë Fîdö-Geçtévé", "Weg µm"]),
        ("utf-8-sig", ["Kraft", "Fläche mm²"]),
        ("utf-16", ["Kraft", "Weg µm"]),
        ("cp1252", ["E (N/mm²)", "hatch (µm)"]),
        ("cp1254", ["Yük", "Çekme gerilmesi"]),
        ("cp949", ["하중", "변위"]),
        ("cp1251", ["Нагрузка", "Перемещение"]),
        ("cp932", ["荷重", "変位"]),
    ],
)
@pytest.mark.parametrize("separator", ",;\t|")
def test_text_is_decoded_and_split(encoding, header, separator):
    rows = [header, ["1", "2.5"], ["3", "4"]]
    sheet = read_text_sheet("t", "\r\n".join(map(separator.join, rows)).encode(encoding))
    assert (list(sheet), sheet.separator) == (rows, separator)


def test_preamble_does_not_affect_separator():
    preamble = "Tested by Ann, Bo and Cy, in the rain\n" * 100
    sheet = read_text_sheet("t", f"{preamble}F;d\n0,1;0,2\n0,3;0,4\n".encode())
    np.testing.assert_array_equal(NumericSheet(sheet).values[101:, :2], [[0.1, 0.2], [0.3, 0.4]])


def test_space_is_separator_only_between_numbers():
    assert NumericSheet(read_text_sheet("t", b"F d\n  1.5   2\n 10.5  20\n")).values[
        2
    ].tolist() == [10.5, 20]
    assert read_text_sheet("t", b"d,remark\n30,tested 3 times on 4 May 2025\n").separator == ","


def test_values_align_with_ragged_rows():
    sheet = read_text_sheet("t", b'"two\nlines"\n1,"1,200.5",9\n\nF,d\n3\n')
    expected = [[1, 1200.5], [np.nan, np.nan], [np.nan, np.nan], [3, np.nan]]
    np.testing.assert_array_equal(NumericSheet(sheet).values[1:, :2], expected)
    assert len(list(sheet)) == 5


def test_workbook_keeps_row_numbers_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["B2"], workbook.active["C2"], workbook.active["C3"] = "Mine", 0.1 + 0.2, 7
    workbook.active.merge_cells("B2:B3")
    hidden = workbook.create_sheet("old")
    hidden["A1"], hidden.sheet_state = 1, "hidden"
    workbook.save(tmp_path / "book.xlsx")
    (sheet,) = read_sheets(tmp_path / "book.xlsx")
    assert list(sheet) == [["", "", ""], ["", "Mine", "0.3"], ["", "Mine", "7"]]


def test_unreadable_file_raises(tmp_path, monkeypatch):
    (tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(InputError, match="as a workbook"):
        read_sheets(tmp_path / "cut.xlsx")
    with pytest.raises(InputError, match="no file"):
        read_sheets(tmp_path)
    monkeypatch.setattr(sheets, "MAX_FILE_MB", 1e-6)
    with pytest.raises(InputError, match="over the limit"):
        read_sheets(tmp_path / "cut.xlsx")
