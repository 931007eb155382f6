from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from gyropt.tables.merging import MergeAction, apply_changes, preview_merge
from gyropt.tables.storage import TableFile
from gyropt.tables.table import TestTable

HEADER = "specimen,lab,architecture,power,density,modulus,yield"
A1 = 83  # the first index after the published rows


def preview_file(table_file, path):
    return preview_merge(table_file.read(), TestTable.read(path, bundled=False), "Ours")


@pytest.mark.parametrize(
    ("row", "action", "differences"),
    [
        ("A1,,sheet,2000,30,3400.0000001,126", MergeAction.UNCHANGED, []),
        ("A1,,sheet,2000,30,,", MergeAction.UNCHANGED, []),
        ("S01,,sheet,200,40,,", MergeAction.UNCHANGED, []),
        ("A1,,sheet,200,30,3400,126", MergeAction.UPDATE, ["laser_power_w"]),
        (",,sheet,210,50,5300,260", MergeAction.UPDATE, ["laser_power_w"]),
        ("S01,,sheet,,40,4400,187", MergeAction.FILL, ["youngs_modulus_mpa", "yield_strength_mpa"]),
        ("S01,,sheet,250,40,,", MergeAction.CONFLICT, ["laser_power_w"]),
        (
            "S01,,sheet,200,45,4400,",
            MergeAction.CONFLICT,
            ["relative_density_pct", "youngs_modulus_mpa"],
        ),
        ("A1,,sheet,2000,30,3600,126", MergeAction.CONFLICT, ["youngs_modulus_mpa"]),
        (
            "A1,,sheet,200,30,3600,126",
            MergeAction.CONFLICT,
            ["laser_power_w", "youngs_modulus_mpa"],
        ),
        ("A7,,sheet,2000,30,3400,126", MergeAction.CONFLICT, ["specimen"]),
        (",,sheet,200,50,5400,260", MergeAction.CONFLICT, ["youngs_modulus_mpa"]),
        (",,sheet,210,50,5400,260", MergeAction.CONFLICT, ["laser_power_w", "youngs_modulus_mpa"]),
        (
            ",,sheet,200,50,5400,270",
            MergeAction.CONFLICT,
            ["youngs_modulus_mpa", "yield_strength_mpa"],
        ),
        (",,sheet,200,45,4800,220", MergeAction.ADD, []),
        (",Theirs,sheet,200,50,5400,260", MergeAction.ADD, []),
        ("A2,,sheet,2000,30,3500,126", MergeAction.ADD, []),
        ("S01,Theirs,sheet,250,40,,", MergeAction.ADD, []),
        ("S02,,sheet,fast,40,,", MergeAction.SKIP, []),
    ],
)
def test_incoming_row_gets_the_expected_action(table_file, write_table, row, action, differences):
    path = write_table(HEADER, row, name="drop.csv")
    [change] = preview_file(table_file, path)
    assert (change.action, list(change.differences)) == (action, differences)
    before = table_file.path.read_bytes()
    table_file.update(partial(apply_changes, changes=[change]))
    if action in (MergeAction.UNCHANGED, MergeAction.CONFLICT, MergeAction.SKIP):
        assert table_file.path.read_bytes() == before
    else:
        assert [change.action for change in preview_file(table_file, path)] == [
            MergeAction.UNCHANGED
        ]


def test_conflict_resolved_to_update_is_applied(table_file, write_table):
    [conflict] = preview_file(
        table_file, write_table(HEADER, "S01,,sheet,200,45,4400,187", name="drop.csv")
    )
    assert "S01 awaits its test in mine.csv row 3, with another relative density" in conflict.reason
    table_file.update(
        partial(apply_changes, changes=[replace(conflict, action=MergeAction.UPDATE)])
    )
    assert "S01,Ours,sheet,200,45,4400,187\n" in table_file.path.read_text()


@pytest.mark.parametrize("name", ["unrounded.csv", "replicates.csv", "mixed_lab.csv"])
def test_merge_is_idempotent(tmp_path, name):
    table_file, path = TableFile(tmp_path / "new.csv"), Path(__file__).parent / "inputs" / name
    table_file.update(partial(apply_changes, changes=preview_file(table_file, path)))
    assert {change.action for change in preview_file(table_file, path)} == {MergeAction.UNCHANGED}


def test_correction_among_unnamed_rows_is_matched_to_the_right_row(write_table):
    stored = ["sheet,30,3400,126", "sheet,40,4400,187", "sheet,50,5300,260", "sheet,55,5900,290"]
    table_file = TableFile(
        write_table("type,density,E,yield,lab", *(f"{row},Ours" for row in stored))
    )
    replicate, corrected, rewritten = "sheet,30,3300,120", "sheet,30,3450,126", "sheet,52,5600,270"
    rows = [replicate, corrected, stored[1], rewritten, stored[3], "sheet,60,6500,330"]
    changes = preview_file(table_file, write_table("type,density,E,yield", *rows, name="drop.csv"))
    assert [change.target for change in changes] == [None, A1, A1 + 1, A1 + 2, A1 + 3, None]
    assert [change.action for change in changes[1:4:2]] == [MergeAction.CONFLICT] * 2


def test_name_reused_on_another_build_is_added(write_table):
    table_file = TableFile(write_table(f"{HEADER},build", "A1,Ours,sheet,200,30,3400,126,B1"))
    path = write_table(f"{HEADER},build", "A1,Ours,sheet,200,45,4800,220,B2", name="drop.csv")
    assert [change.action for change in preview_file(table_file, path)] == [MergeAction.ADD]


def test_equal_replicates_are_all_added(tmp_path, write_table):
    table_file, row = TableFile(tmp_path / "new.csv"), ",,sheet,200,30,3400,126"
    table_file.update(
        partial(apply_changes, changes=preview_file(table_file, write_table(HEADER, row)))
    )
    assert [c.action for c in preview_file(table_file, write_table(HEADER, row, row))] == [
        MergeAction.UNCHANGED,
        MergeAction.ADD,
    ]
