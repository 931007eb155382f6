"""Backward compatibility with the tables that earlier releases wrote. All values are simulated."""

import csv
import shutil
from functools import partial
from math import nan
from pathlib import Path

import pytest

import gyropt
from gyropt.tables.editing import edit_table
from gyropt.tables.storage import TableFile

STORED = Path(__file__).parent / "stored"
EXPORT = Path(__file__).parents[2] / "examples" / "implant" / "S01.csv"
TEST_COUNTS = {"format-1/builds.csv": 2, "format-1/recorded.csv": 2, "format-1/gyropt_tests.csv": 7}
NEW_TEST = {"architecture": "sheet", "relative_density_pct": 30, "youngs_modulus_mpa": 3500}
DENSITIES_PCT = {
    "format-2/builds.csv": [29.885, 29.564],
    "format-2/recorded.csv": [40.799, nan],
    "format-2/gyropt_tests.csv": [nan] * 10,
    "format-3/builds.csv": [100 * 1.508 / (4.43e-3 * 125.44 * 10.4)],
    "format-3/recorded.csv": [100 * 4.9 / (4.43e-3 * 15**3)],
}


def read_csv_cells(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize(("name", "test_count"), TEST_COUNTS.items())
def test_format_1_table_loads_and_accepts_a_recording(tmp_path, name, test_count):
    path = Path(shutil.copy(STORED / name, tmp_path))
    before = gyropt.load_tests(path, bundled=False)
    assert len(before) == test_count
    assert before["lab"].nunique() == 1
    assert before["surface"].isna().all()

    export = tmp_path / "new.csv"
    export.write_text("\n".join(EXPORT.read_text().replace("S01", "new").splitlines()[:-5]))
    curves = gyropt.curve(export, area_mm2=90)
    keywords = {"architecture": "network", "relative_density_pct": 20, "surface": "diamond"}
    assert gyropt.record(curves, path, condition="hipped", **keywords).recorded == ("new",)

    after = gyropt.load_tests(path, bundled=False)
    assert after[before.columns][:test_count].astype(object).equals(before.astype(object))
    assert after.iloc[-1][["lab", "surface", "condition"]].tolist() == [
        before["lab"][0],
        "diamond",
        "HIP",
    ]
    old = read_csv_cells(STORED / name)
    assert [row[: len(old[0])] for row in read_csv_cells(path)[:-1]] == old


@pytest.mark.parametrize(("name", "expected_pct"), DENSITIES_PCT.items())
def test_stored_values_and_bytes_survive_an_append(tmp_path, name, expected_pct):
    path = Path(shutil.copy(STORED / name, tmp_path))
    before = gyropt.load_tests(path, bundled=False)
    assert before["measured_density_pct"].tolist() == pytest.approx(expected_pct, nan_ok=True)
    assert not [note for note in before.attrs["notes"] if "density" in note]

    append_row = partial(edit_table, add=[{"specimen": "new", **NEW_TEST}])
    TableFile(path).update(append_row)
    after = gyropt.load_tests(path, bundled=False)
    assert after[before.columns][:-1].astype(object).equals(before.astype(object))
    lines = [line for line in path.read_bytes().splitlines(True) if not line.startswith(b"new")]
    assert b"".join(lines) == (STORED / name).read_bytes()
