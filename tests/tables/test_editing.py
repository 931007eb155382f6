"""Editing and removing the rows of a table file."""

from functools import partial

import pytest

from gyropt import InputError
from gyropt.tables.editing import edit_table
from gyropt.tables.schema import RowStatus
from gyropt.tables.storage import TableFile

HEADER = "specimen,lab,architecture,power,density,modulus,yield"
A1, S01 = 83, 84  # after the published rows


def test_edits_update_existing_rows_and_are_undone_in_order(table_file):
    first = table_file.path.read_text()
    table_file.update(
        partial(edit_table, edit={A1: {"laser_power_w": "0,2 kW", "yield_strength_mpa": ""}})
    )
    table_file.update(partial(edit_table, edit={S01: {"build": "007"}}, remove=[S01 + 1]))
    assert table_file.path.read_text().splitlines() == [
        f"{HEADER},build",
        "A1,Ours,sheet,200,30,3400,,",
        "S01,Ours,sheet,200,40,,,007",
        "* old rig",
    ]
    table_file.undo()
    table_file.undo()
    assert (table_file.path.read_text(), table_file.undoable_revision) == (first, None)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({S01: {"laser_power_w": "fast"}}, "^laser_power_w: Cannot read"),
        ({A1: {"youngs_modulus_mpa": 3.4}}, "GPa"),
        ({A1: {"architecture": "shet"}}, "sheet or network"),
        ({S01: {"architecture": "shet"}}, "sheet or network"),
        ({A1: {"specimen": "Mean"}}, "no longer read as a specimen"),
        ({0: {"lab": "Ours"}}, "never changes the published tests"),
    ],
)
def test_invalid_edit_leaves_the_file_unchanged(table_file, edit, cause):
    before = table_file.path.read_bytes()
    with pytest.raises(InputError, match=cause):
        table_file.update(partial(edit_table, edit=edit))
    assert table_file.path.read_bytes() == before


def test_invalid_rows_can_be_read_and_corrected_individually(write_table):
    table_file = TableFile(
        write_table(HEADER, "A1,,sheet,x,30,3400,126", "A2,,sheet,y,30,3400,126")
    )
    assert table_file.read().statuses[A1:].tolist() == [RowStatus.INVALID] * 2
    table = table_file.update(partial(edit_table, edit={A1: {"laser_power_w": 200}}))
    assert table.statuses[A1:].tolist() == [RowStatus.TESTED, RowStatus.INVALID]
    with pytest.raises(InputError, match="row 3, column 'power'"):
        table.select_tests()


def test_edit_cannot_change_how_other_rows_are_read(write_table):
    table_file = TableFile(write_table("type,t (mm),density,E", "sheet,0.03,30,3400"))
    row = {"architecture": "sheet", "relative_density_pct": 30, "layer_thickness_mm": 0.2}
    with pytest.raises(InputError, match="would change how the layer thickness"):
        table_file.update(partial(edit_table, add=[row]))
