"""The measured density follows the mass and the measured size, and never a planned size."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from pytest import approx

from gyropt import InputError, load_tests
from gyropt.tables.editing import edit_table
from gyropt.tables.merging import apply_changes, preview_merge
from gyropt.tables.storage import TableFile
from gyropt.tables.table import TestTable

FORMAT_2 = Path(__file__).parents[1] / "stored" / "format-2"
HEADER = "specimen,type,density,cell,E,mass_g,area_mm2,height_mm,size_source"
SAWN_PCT = 100 * 1.508 / (4.43e-3 * 125.44 * 10.4)
CUBE_PCT = 100 * 1.508 / (4.43e-3 * 11.2**3)
UNKNOWN = float("nan")


def read_density(path):
    """Return the first row's measured density, and all notes as one string."""
    tests = load_tests(path, bundled=False)
    return tests["measured_density_pct"][0], " ".join(tests.attrs["notes"])


def edit_first_row(path, **cells):
    file = TableFile(path)
    index = next(index for index, origin in enumerate(file.read().origins) if origin)
    file.update(partial(edit_table, edit={index: cells}))


@pytest.mark.parametrize(
    ("name", "size", "expected_pct"),
    [
        ("S01", "125.44,10.4,measured", SAWN_PCT),
        ("S01", "125.44,11.2,File", CUBE_PCT),
        ("S01", "125.44,10.4,planned", SAWN_PCT),  # typed over the plan's height
        ("A1", "125.44,11.2,", CUBE_PCT),  # no plan gives this name
        ("A1", "125.44,11.2,planned", UNKNOWN),
        ("A1", "98.52,11.2,planned", UNKNOWN),  # a cylinder
        ("A1", "125.44,10.4,assumed", UNKNOWN),
        ("S01", "125.44,11.2,", UNKNOWN),  # formats 1 and 2
    ],
)
def test_only_a_measured_size_gives_a_density(write_table, name, size, expected_pct):
    density_pct, notes = read_density(
        write_table(HEADER, f"{name},network,26,1.4,4985,1.508,{size}")
    )
    assert density_pct == approx(expected_pct, nan_ok=True)
    assert ("gives no density" in notes) == (expected_pct is UNKNOWN)


def test_mass_corrected_in_a_saved_copy_overrides_the_stale_density(write_table, tmp_path):
    path = write_table(
        "Type,Density,E,Weight (mg),Size (mm)", "network,26,4985,1700,11.2x11.2x10.4"
    )
    copy = tmp_path / "copy.csv"
    load_tests(path, bundled=False).assign(mass_g=1.508).to_csv(copy, index=False)
    density_pct, notes = read_density(copy)
    assert density_pct == approx(SAWN_PCT)
    assert "The density from the mass is used" in notes


def test_stated_density_is_kept_until_the_mass_is_edited(write_table):
    path = write_table(f"{HEADER},Measured density", "A1,network,26,1.4,4985,1.7,125.44,10.4,,28")
    density_pct, notes = read_density(path)
    assert density_pct == 28 and "The stated density is used" in notes
    edit_first_row(path, mass_g="1508 mg")
    assert read_density(path) == (approx(SAWN_PCT), "")


def test_derived_density_cannot_be_edited_directly(write_table):
    path = write_table(HEADER, "A1,network,26,1.4,4985,1.508,125.44,10.4,measured")
    with pytest.raises(InputError, match="derived from the mass and size"):
        edit_first_row(path, measured_density_pct="30")


@pytest.mark.parametrize(
    ("name", "old_mass_g", "old_pct"), [("builds.csv", 1.86, 29.885), ("recorded.csv", 6.1, 40.799)]
)
def test_mass_edit_scales_a_format_2_density(tmp_path, name, old_mass_g, old_pct):
    path = shutil.copy(FORMAT_2 / name, tmp_path)
    edit_first_row(path, mass_g=0.9 * old_mass_g)
    assert read_density(path)[0] == approx(0.9 * old_pct)


def test_mass_added_to_a_format_2_row_requires_the_measured_size(tmp_path):
    path = shutil.copy(FORMAT_2 / "gyropt_tests.csv", tmp_path)
    edit_first_row(path, mass_g=11)
    edit_first_row(path, specimen="renamed", unit_cell_size_mm=3.6)
    density_pct, notes = read_density(path)
    assert density_pct == approx(UNKNOWN, nan_ok=True) and "size is the planned one" in notes
    edit_first_row(path, height_mm="17.9")
    assert read_density(path)[0] == approx(100 * 11 / (4.43e-3 * 342.25 * 17.9))


def test_merged_plan_does_not_replace_a_measured_size(write_table):
    path = write_table(HEADER, "S01,network,26,1.4,,1.508,125.44,10.4,measured")
    sheet = write_table(HEADER, "S01,network,26,1.4,4985,,125.44,11.2,planned", name="builds.csv")
    incoming = TestTable.read(sheet, bundled=False)
    TableFile(path).update(
        lambda table: apply_changes(table, preview_merge(table, incoming, "mine"))
    )
    assert read_density(path)[0] == approx(SAWN_PCT)
