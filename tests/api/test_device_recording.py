"""Rows of device tests in a table of tests. All values are simulated."""

import shutil
from pathlib import Path

import pytest

import gyropt
from gyropt import InputError
from gyropt.app.store import TableStore
from gyropt.tables.table import TestTable

EXAMPLES = Path(__file__).parents[2] / "examples"
DESIGN = EXAMPLES / "framed_cube"
STORED = Path(__file__).parents[1] / "tables" / "stored"
DEVICES = STORED / "format-3" / "devices.csv"


@pytest.fixture(scope="module")
def curves():
    return gyropt.analyze_devices(DESIGN / "C1.csv", DESIGN, load="compression")


@pytest.mark.parametrize(
    "name", ["format-1/recorded.csv", "format-2/builds.csv", "format-3/recorded.csv"]
)
def test_stored_table_accepts_a_device_and_keeps_its_coupons(tmp_path, curves, name):
    path = Path(shutil.copy(STORED / name, tmp_path))
    before = gyropt.data(path, bundled=False)
    recording = gyropt.record_devices(curves, path)
    after = gyropt.data(path, bundled=False)
    assert recording.recorded == ("C1",)
    assert after.to_dict()["data_hash"] == before.to_dict()["data_hash"]
    assert after.left_out.iloc[-1][["specimen", "status"]].tolist() == ["C1", "device test"]
    assert recording.calibration.predictor.lab == before.tests["lab"][0]
    assert not any("not used" in note for note in set(after.notes) - set(before.notes))


def test_stored_devices_open_and_accept_a_coupon(tmp_path):
    path = Path(shutil.copy(DEVICES, tmp_path))
    coupon = gyropt.curve(EXAMPLES / "S01.csv")
    gyropt.record(coupon, path, architecture="sheet", relative_density_pct=30)
    table = TestTable.read([path, DEVICES], bundled=False)
    assert table.select_tests()[["specimen", "lab"]].values.tolist() == [["S01", "Ours"]]
    devices = table.select_device_tests()
    assert devices["load_mode"].tolist() == [*["compression"] * 3, "torsion", "shear"]
    assert devices["yield_torque_nm"][3] == 22.6794


def test_device_with_a_modulus_is_still_no_coupon(tmp_path):
    path = tmp_path / "tests.csv"
    path.write_text(DEVICES.read_text().replace("1.65,,,cage", "1.65,9000,250,cage"))
    tests = gyropt.load_tests(path)
    assert len(tests) == len(gyropt.load_tests())
    assert "rows 2-6 from the coupons" in tests.attrs["notes"][0]


def test_planned_coupon_and_device_of_one_name_stay_apart(tmp_path, curves):
    path = tmp_path / "tests.csv"
    path.write_text("specimen;architecture;density;modulus\nC1;sheet;43,5;\n")
    gyropt.record_devices(curves, path)
    coupon = gyropt.curve(shutil.copy(EXAMPLES / "S01.csv", tmp_path / "C1.csv"))
    gyropt.record(coupon, path)
    table = TestTable.read(path, bundled=False)
    assert table.statuses.tolist() == ["tested", "device test"]
    [stiffness_kn_mm] = table.select_device_tests()["test_stiffness_kn_mm"]
    assert stiffness_kn_mm == pytest.approx(curves.specimens[0].stiffness, rel=1e-5)


@pytest.mark.parametrize(
    ("old", "new", "column"),
    [
        ("49.7183", "-1", "test_stiffness_kn_mm"),
        ("0.277372", "", "stiffness_elasticity"),
        ("compression", "bending", "load_mode"),
        ("p0b57c5adbb77db9", "", "part_id"),
    ],
)
def test_damaged_device_row_raises_with_its_column(tmp_path, old, new, column):
    path = tmp_path / "tests.csv"
    path.write_text(DEVICES.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=f"row 2.*{column}"):
        gyropt.load_tests(path)


def test_page_merges_devices_once_and_exports_them(tmp_path):
    store = TableStore(tmp_path / "page.csv", [])
    for _ in range(2):
        store.add_table(DEVICES, "Other")
    snapshot = store.read_snapshot()
    assert (len(snapshot.rows), len(snapshot.pending_rows), snapshot.test_counts) == (5, 0, {})
    assert snapshot.fit_predictor("Ours").lab == "Ours"
    (tmp_path / "export.csv").write_bytes(snapshot.to_csv())
    exported = TestTable.read(tmp_path / "export.csv").select_device_tests()
    assert exported["test_stiffness_kn_mm"][:3].tolist() == [49.7183, 50.7132, 49.0503]


def test_command_records_a_curve_once_and_rejects_coupon_options(gyropt, tmp_path):
    arguments = "curve", DESIGN / "T1.csv", "--design", DESIGN, "--load", "torsion"
    arguments += "--append", tmp_path / "tests.csv", "--json"
    document = gyropt(*arguments, "--load-window", "5:15Nm", "--out", tmp_path).json
    [fixture] = document["device_calibration"]["fixtures"]
    assert fixture["torsional_stiffness_nm_deg"] == pytest.approx(
        1 / (1 / 3.2 - 1 / 13.7), rel=0.03
    )
    assert (tmp_path / "T1.png").is_file()
    assert gyropt(*arguments).json["skipped"] == ["T1"]
    assert "--density: This is for coupons" in gyropt(*arguments, "--density", 30).err
