import pandas as pd
import pytest

from gyropt import load_tests
from gyropt.core.columns import ARCHITECTURE, SETTINGS
from gyropt.tables.labs import compute_data_hash
from gyropt.tables.summary import find_energy_gaps


@pytest.fixture
def user_table(tmp_path):
    (tmp_path / "mine.csv").write_text("architecture,density,modulus,yield\nsheet,30,3320,166\n")
    return tmp_path / "mine.csv"


def test_published_summary_has_credit_and_caveats(gyropt):
    summary = gyropt("data", "--json").json
    assert (summary["architectures"], len(summary["labs"])) == ({"sheet": 45, "network": 38}, 21)
    # 300 W at 440 mm/s in Birmingham, and then 300 W at 240 mm/s in Liu 2020
    widest = next(gap for gap in summary["energy_gaps"] if gap["architecture"] == "sheet")
    assert (widest["low_j_mm3"], widest["high_j_mm3"]) == pytest.approx((252.5, 595.2), abs=0.1)
    text = gyropt("data").out
    assert "Dawes" in text
    assert "pure titanium" in text


def test_compliant_rig_is_reported(gyropt, user_table):
    outcome = gyropt("data", user_table, "--json")
    (lab,) = outcome.json["labs"]
    # Independent voxel solutions give 0.1165 of the solid's 114 GPa at this density.
    assert lab["test_over_ideal_modulus"] == pytest.approx(3320 / (0.1165 * 114_000), rel=0.04)
    assert lab["yield_strain_pct"] == pytest.approx(5)
    assert "flexing: mine" in outcome.err


def test_data_option_includes_published_tests_and_argument_does_not(gyropt, user_table):
    argument_lists = [
        [user_table],
        ["--data", user_table],
        [user_table, "--bundled"],
        ["--data", user_table, "--no-bundled"],
    ]
    assert [gyropt("data", *arguments, "--json").json["tests"] for arguments in argument_lists] == [
        1,
        84,
        84,
        1,
    ]


@pytest.mark.parametrize("bundled", ["--bundled", "--no-bundled"])
def test_saved_rows_round_trip(gyropt, user_table, tmp_path, bundled):
    summary = gyropt("data", user_table, bundled, "--out", tmp_path / "out", "--json").json
    saved = load_tests(tmp_path / "out" / "checked_rows.csv", bundled=False, all_materials=True)
    assert compute_data_hash(saved) == summary["data_hash"]
    assert (tmp_path / "out" / "energy_density.png").read_bytes().startswith(b"\x89PNG")


def test_energy_gaps_are_sorted_by_decreasing_ratio():
    energies = [10, 30, 30, 100, 200, None]
    tests = pd.DataFrame({ARCHITECTURE: "sheet", **dict.fromkeys(SETTINGS, 1)}, range(6))
    tests["laser_power_w"] = energies
    assert find_energy_gaps(tests, "sheet") == [(30, 100), (10, 30), (100, 200)]
    assert find_energy_gaps(tests, "network") == []
