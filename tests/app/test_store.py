from pathlib import Path

import pandas as pd
import pytest

import gyropt
from gyropt.app.store import TABLE_NAME, TableStore
from gyropt.core.errors import InputError
from gyropt.report.data import describe_revision, summarize_changes

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADER = (
    "specimen,architecture,laser_power_w,scan_speed_mm_s,hatch_spacing_mm,layer_thickness_mm,"
    "relative_density_pct,unit_cell_size_mm,youngs_modulus_mpa,yield_strength_mpa\n"
)
TESTED_ROWS = (
    "A1,sheet,200,1200,0.09,0.03,30,3,3000,170\nA2,sheet,200,1200,0.09,0.03,40,3,3900,250\n"
)
PENDING_ROW = "S01,sheet,200,1200,0.09,0.03,30,3,,\n"


@pytest.fixture
def write_table(tmp_path):
    def write_file(name, rows):
        (tmp_path / name).write_text(HEADER + rows)
        return tmp_path / name

    return write_file


@pytest.fixture
def open_store(tmp_path):
    return lambda *read_only_tables: TableStore(tmp_path / "work" / TABLE_NAME, read_only_tables)


def list_specimens(store):
    return list(store.read_snapshot().rows["specimen"])


def test_added_tests_persist_in_one_csv_file(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS), "Bay 2")
    assert [path.name for path in store.path.parent.glob("[!.]*")] == [TABLE_NAME]
    assert list_specimens(open_store()) == ["A1", "A2"]
    assert gyropt.learn(store.path).lab == "Bay 2"


def test_repeated_merge_adds_only_new_rows(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS + PENDING_ROW), "mine")
    longer = write_table(
        "march.csv", TESTED_ROWS + PENDING_ROW + "A3,sheet,200,1200,0.09,0.03,50,3,5000,330\n"
    )
    changes = store.add_table(longer, "mine").changes
    assert summarize_changes(changes) == "1 row added, 3 rows here already"
    assert list_specimens(store) == ["A1", "A2", "S01", "A3"]


def test_read_only_table_trains_the_model_and_is_never_changed(open_store, write_table):
    read_only_path = write_table(
        "ours.csv", TESTED_ROWS + PENDING_ROW + "A3 broke on the plate,,,,,,,,,\n"
    )
    content = read_only_path.read_bytes()
    store = open_store(read_only_path)
    [specimen] = gyropt.curve(EXAMPLES / "S01.csv").specimens
    recording = store.record_specimen(specimen, "ours")

    settings = {"relative_density_pct": 30, "unit_cell_size_mm": 3, "laser_power_w": 200}
    settings |= {"scan_speed_mm_s": 1200, "hatch_spacing_mm": 0.09, "layer_thickness_mm": 0.03}
    expected = gyropt.predict(
        using=gyropt.learn(read_only_path), architecture="sheet", **settings
    ).rows
    assert recording.comparisons[0].predicted_mpa == pytest.approx(
        expected["youngs_modulus_mpa"][0]
    )
    assert list_specimens(store) == ["A1", "A2", "S01"]
    assert store.read_snapshot().pending_rows.empty
    with pytest.raises(InputError, match="already"):
        store.record_specimen(specimen, "ours")
    with pytest.raises(InputError, match=r"never changes ours\.csv"):
        store.remove_rows(store.read_snapshot().rows.index[:1], store.read_snapshot())
    assert read_only_path.read_bytes() == content


def test_exported_csv_holds_every_row_and_merges_back_without_additions(
    open_store, write_table, tmp_path
):
    store = open_store(write_table("ours.csv", TESTED_ROWS + PENDING_ROW + "S09,sheet,,,,,35,,,\n"))
    [corrected] = gyropt.curve(EXAMPLES / "S01.csv", rig_stiffness_n_mm=2e5).specimens
    store.record_specimen(corrected, "ours")
    download = tmp_path / "download.csv"
    download.write_bytes(store.read_snapshot().to_csv())
    assert list(pd.read_csv(download)["specimen"]) == ["A1", "A2", "S09", "S01"]
    assert set(gyropt.load_tests(download, bundled=False)["lab"]) == {"ours"}
    store.add_table(download, "ours")
    assert list_specimens(store) == ["A1", "A2", "S09", "S01"]


def test_removal_can_be_undone(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", PENDING_ROW + TESTED_ROWS), "mine")
    content, snapshot = store.path.read_bytes(), store.read_snapshot()
    store.remove_rows(snapshot.rows.index[[0, 1]], snapshot)
    assert list_specimens(store) == ["A2"]
    with pytest.raises(InputError, match="changed"):
        store.remove_rows(snapshot.rows.index[[0]], snapshot)
    store.undo_revision()
    assert store.path.read_bytes() == content


def test_undo_never_loses_what_another_program_wrote(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS), "mine")
    store.path.write_bytes(store.path.read_bytes().replace(b"A2", b"B22"))
    with pytest.raises(InputError, match="changed"):
        store.undo_revision()
    assert list_specimens(store) == ["A1", "B22"]


def test_plan_with_conflicting_specimen_names_adds_nothing(open_store, write_table):
    store = open_store()
    store.add_table(write_table("first.csv", PENDING_ROW), "mine")
    with pytest.raises(InputError, match="S01 awaits"):
        store.add_table(
            write_table("second.csv", PENDING_ROW.replace("200", "250", 1) + TESTED_ROWS), "mine"
        )
    assert list_specimens(store) == ["S01"]


def test_invalid_table_adds_nothing(open_store, write_table):
    store = open_store()
    store.add_table(write_table("plan.csv", PENDING_ROW), "mine")
    with pytest.raises(InputError, match="GPa"):
        store.add_table(
            write_table("march.csv", TESTED_ROWS + "A3,sheet,,,,,30,3,3.1,170\n"), "mine"
        )
    assert list_specimens(store) == ["S01"]


def restore_rows(store):
    snapshot = store.read_snapshot()
    store.merge_changes(snapshot.restorations, snapshot)


def test_stale_save_offers_recorded_rows_back_and_keeps_its_own_edits(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS + PENDING_ROW), "mine")
    stale = store.path.read_text()
    first, second = gyropt.curve([EXAMPLES / "S01.csv", EXAMPLES / "S02.csv"]).specimens
    store.record_specimen(first, "mine")
    store.record_specimen(second, "mine", architecture="sheet", relative_density_pct=30)
    expected = store.read_snapshot().rows.set_index("specimen")["youngs_modulus_mpa"].to_dict()

    store.path.write_text(stale.replace("3900", "3950"))
    assert [change.row["specimen"] for change in store.read_snapshot().restorations] == [
        "S01",
        "S02",
    ]
    store.path.write_text(stale.replace("3900", "3960.5"))
    store.edit_rows(
        store.read_snapshot().rows.index[:1], {"laser_power_w": 210}, store.read_snapshot()
    )
    restore_rows(store)
    moduli = store.read_snapshot().rows.set_index("specimen")["youngs_modulus_mpa"]
    assert list(moduli.items()) == list((expected | {"A2": 3960.5}).items())
    assert not store.read_snapshot().restorations


def test_only_rows_that_another_program_removed_are_offered_back(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS + PENDING_ROW), "mine")
    store.remove_rows(store.read_snapshot().rows.index[:1], store.read_snapshot())
    store.add_rows([{"architecture": "sheet", "relative_density_pct": 50}])
    store.undo_revision()
    assert not store.read_snapshot().restorations

    content = store.path.read_bytes()
    store.path.write_bytes(b"")  # a program that truncates the file before it writes
    assert len(store.read_snapshot().restorations) == 2
    store.path.write_bytes(content)
    assert not store.read_snapshot().restorations
    store.path.unlink()
    assert store.read_snapshot().restorations
    store.discard_restorations()
    assert not store.read_snapshot().restorations


def test_undo_reverts_only_the_expected_revision(open_store, write_table):
    store = open_store()
    store.add_table(write_table("march.csv", TESTED_ROWS), "mine")
    first = store.file.undoable_revision
    store.remove_rows(store.read_snapshot().rows.index[:1], store.read_snapshot())
    assert list(map(describe_revision, store.file.history)) == ["added A1, A2", "removed A1"]
    with pytest.raises(InputError, match="nothing was undone"):
        store.undo_revision(first)
    assert list_specimens(store) == ["A2"]
