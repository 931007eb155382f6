"""Only measured compression tests are loaded."""

from pathlib import Path

import openpyxl
import pytest

import gyropt
from gyropt.tables.merging import MergeAction, preview_merge
from gyropt.tables.table import TestTable

INPUTS = Path(__file__).parents[1] / "inputs"


def test_simulated_rows_are_excluded_with_a_note():
    summary = gyropt.data(INPUTS / "simulated_rows.csv", bundled=False)
    assert summary.tests["specimen"].tolist() == ["A1", "A2"]
    assert "rows 4-5: its column 'Analysis' says 'Numerical', so it is sim" in summary.notes[0]


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (("Remark", "", "FEA (Abaqus)"), "simulated"),
        (("Kind", "Exp.", "FE model"), "simulated"),
        (("Simulated", "no", "yes"), "simulated"),
        (("Mode", "", "Tensile test"), "not in compression"),
        (("Mode", "Compression", "shear"), "not in compression"),
        (("Test type", "", "3-point bending"), "not in compression"),
    ],
)
def test_marked_row_is_excluded(load_with_column, column, reason):
    tests = load_with_column(*column)
    assert tests["youngs_modulus_mpa"].tolist() == [3400]
    assert f"so it is {reason}" in tests.attrs["notes"][0]


@pytest.mark.parametrize(
    "column",
    [
        ("Failure mode", "compression", "shear"),
        ("Mode", "bending", "stretching"),
        ("Test medium", "air", "simulated body fluid"),
        ("Density source", "measured", "calculated"),
        ("Test", "FE1", "FE2"),
        ("Analysis,confirmed", "Experimental,", "Numerical,yes"),
    ],
)
def test_similar_words_do_not_exclude_a_row(load_with_column, column):
    assert len(load_with_column(*column)) == 2


def test_mode_column_is_not_the_modulus():
    tests = gyropt.load_tests(INPUTS / "mode_column.csv", bundled=False)
    assert tests["yield_strength_mpa"].tolist() == [152, 228, 84]
    assert tests["youngs_modulus_mpa"].isna().all() and "Mode" in tests.attrs["notes"][-1]


def test_hidden_row_and_unsaved_formulas_are_named():
    path = INPUTS / "formulas_and_hidden_rows.xlsx"
    tests = gyropt.load_tests(path, bundled=False)
    assert tests["specimen"].tolist() == ["A0", "A1", "A2", "A3"]
    hidden, formulas = tests.attrs["notes"]
    assert "row 6: it is hidden" in hidden and "empty: D2, D3, D4, D5." in formulas
    changes = preview_merge(TestTable.read(), TestTable.read(path, bundled=False), "mine")
    assert [change.action for change in changes] == [MergeAction.ADD] * 4 + [MergeAction.SKIP]


def test_empty_density_error_names_the_unsaved_formula(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["type", "density", "E"])
    workbook.active.append(["sheet", "=100-70", 3400])
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(gyropt.InputError, match="no saved value count as empty: B2"):
        gyropt.load_tests(tmp_path / "book.xlsx", bundled=False)


def test_xls_percent_cells_and_hidden_rows_are_read_as_shown():
    tests = gyropt.load_tests(INPUTS / "percent_and_hidden.xls", bundled=False)
    assert tests["relative_density_pct"].tolist() == [30, 35, 40.5, 45]
