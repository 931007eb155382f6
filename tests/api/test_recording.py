import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gyropt import Alloy, InputError, Solid, curve, record
from gyropt.core.columns import ISO_QUANTITIES, PROPERTIES
from gyropt.curves.results import Curves
from gyropt.models.registry import make_model
from gyropt.tables.table import load_tests

EXAMPLES = Path(__file__).parents[2] / "examples"
SETTINGS = {
    "architecture": "sheet",
    "laser_power_w": 200,
    "scan_speed_mm_s": 1200,
    "hatch_spacing_mm": 0.1,
}
SETTINGS |= {"layer_thickness_mm": 0.03, "relative_density_pct": 30, "unit_cell_size_mm": 3}
PLAN = (
    "specimen,lab,architecture,laser_power_w,scan_speed_mm_s,hatch_spacing_mm,layer_thickness_mm,"
    "relative_density_pct,unit_cell_size_mm,youngs_modulus_mpa,yield_strength_mpa,area_mm2,"
    "height_mm\n"
    "S01,Ours,sheet,200,1200,0.1,0.03,30,3,,,450,15\n"
    "S02,Ours,sheet,180,1000,0.1,0.03,29,3,,,225,15\n"
)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "S01.csv", "S02.csv":
        shutil.copy(EXAMPLES / name, name)
    Path("plan.csv").write_text(PLAN)


def test_results_are_recorded_once_with_their_settings():
    first = record(curve("S01.csv"), "tests.csv", lab="Ours", **SETTINGS)
    shutil.copy("S01.csv", "renamed.csv")
    second = record(curve(["renamed.csv", "S02.csv"]), "tests.csv", **SETTINGS)
    assert (first.recorded, second.recorded, second.skipped) == (("S01",), ("S02",), ("renamed",))
    tests = load_tests("tests.csv", bundled=False)
    assert list(tests["lab"]) == ["Ours", "Ours"]
    assert list(tests["scan_speed_mm_s"]) == [1200, 1200]
    assert tests[PROPERTIES].to_numpy() == approx(np.array([[3050, 172], [2870, 164]]), rel=0.01)


def test_unknown_settings_are_left_empty():
    recording = record(curve("S01.csv"), "tests.csv", architecture="sheet", relative_density_pct=30)
    assert "unknown: laser power, scan speed, hatch spacing," in " ".join(recording.notes)
    assert load_tests("tests.csv", bundled=False)["laser_power_w"].isna().all()
    assert all(comparison.narrowed_pct > 0 for comparison in recording.comparisons)


def test_prediction_excludes_the_specimen_and_the_interval_narrows():
    modulus, strength = record(curve("S01.csv"), "tests.csv", **SETTINGS).comparisons
    published = load_tests()
    model = make_model("lab-aware").fit(published, published[PROPERTIES])
    expected = model.predict(load_tests("tests.csv", bundled=False))[0]
    assert [modulus.predicted_mpa, strength.predicted_mpa] == approx(expected)
    assert modulus.after_mpa[0] < modulus.measured_mpa < modulus.after_mpa[1]
    assert 30 < modulus.narrowed_pct < 100


def test_plan_rows_are_updated_and_supply_the_dimensions(gyropt):
    lines = Path("S01.csv").read_text().splitlines(keepends=True)
    Path("run 7.csv").write_text("".join(lines[:2] + lines[4:]))  # its name, but no dimensions
    for expected in ["run 7"], []:
        document = gyropt(
            "curve", "run 7.csv", "--append", "plan.csv", "--confirm-sizes", "--json"
        ).json
        assert document["recorded"] == expected
    sheet = pd.read_csv("plan.csv")
    assert list(sheet["specimen"]) == ["S01", "S02"]
    assert list(sheet["youngs_modulus_mpa"]) == approx([3050 / 2, np.nan], rel=0.01, nan_ok=True)


def test_settings_can_come_from_another_sheet(gyropt):
    outcome = gyropt("curve", "S02.csv", "--plan", "plan.csv", "--append", "tests.csv")
    assert "Measured against predicted" in outcome.out
    assert pd.read_csv("tests.csv").loc[0, ["lab", "laser_power_w"]].tolist() == ["Ours", 180]
    assert Path("plan.csv").read_text() == PLAN


def test_reused_name_does_not_inherit_settings_of_a_tested_row():
    record(curve("S01.csv"), "plan.csv")
    Path("S01.csv").write_text(Path("S02.csv").read_text().replace("S02", "S01"))
    with pytest.raises(InputError, match="relative_density_pct"):
        record(curve("S01.csv"), "plan.csv")


def test_rig_correction_does_not_change_the_lab():
    record(curve("S01.csv"), "plan.csv")
    recording = record(curve("S02.csv", rig_stiffness_n_mm=200_000), "plan.csv")
    assert recording.comparisons[0].lab == "Ours"
    assert load_tests("plan.csv", bundled=False)["lab"].nunique() == 1


def test_formula_in_a_name_is_escaped():
    shutil.copy("S01.csv", "=1+1.csv")
    record(curve("=1+1.csv"), "tests.csv", lab="@lab", **SETTINGS)
    assert "'=1+1,'@lab," in Path("tests.csv").read_text()


@pytest.mark.parametrize(
    ("sheet", "options", "settings", "message"),
    [
        (PLAN, {}, {"laser_power_w": 250}, "laser power given is 250, but plan.csv row 2 has 200"),
        (PLAN.replace("S02", "s01"), {}, {}, "could be plan.csv row 2 or plan.csv row 3"),
        (
            PLAN.replace("S01", "X"),
            {},
            {"laser_power_w": 250},
            "^architecture, relative_density_pct: ",
        ),
        (PLAN.replace("S01,Ours", "X,Theirs"), {}, SETTINGS, "several labs: Theirs, Ours"),
        (PLAN, {}, {"hatch_spacing_mm": 90}, "^hatch_spacing_mm: "),
        (PLAN, {"window_mpa": (10, 900)}, {}, "no modulus to record"),
        (PLAN, {"area_mm2": 45}, {"relative_density_pct": None}, "more than the metal"),
    ],
    ids=[
        "conflict",
        "duplicate",
        "missing",
        "two labs",
        "out of range",
        "no modulus",
        "wrong area",
    ],
)
def test_failed_recording_leaves_the_table_unchanged(sheet, options, settings, message):
    Path("plan.csv").write_text(sheet)
    with pytest.raises(InputError, match=message):
        record(curve("S01.csv", **options), "plan.csv", **settings)
    assert Path("plan.csv").read_text() == sheet


def test_two_curves_cannot_fill_one_row():
    Path("other.csv").write_text(Path("S02.csv").read_text().replace("S02", "S01"))
    with pytest.raises(InputError, match="Both S01 and other"):
        record(curve(["S01.csv", "other.csv"]), "plan.csv")


def test_context_mass_and_iso_quantities_are_recorded(gyropt):
    options = ["--surface", "diamond", "--material", "316L", "--condition", "SR", "--build", "07"]
    options += [
        "--strain-method",
        "DIC",
        "--gauge-length",
        "15",
        "--mass",
        "8.1",
        "--mass",
        "7900mg",
    ]
    options += ["--architecture", "sheet", "--density", "30", "--append", "tests.csv", "--json"]
    specimens = gyropt("curve", "S01.csv", "S02.csv", *options).json["specimens"]
    tests = load_tests("tests.csv", bundled=False)
    context = ["surface", "material", "condition", "build", "strain_method"]
    assert tests.loc[1, context].tolist() == ["diamond", "316L", "stress-relieved", "07", "dic"]
    solid_g = 15**3 * 7.99e-3
    assert list(tests["measured_density_pct"]) == approx([810 / solid_g, 790 / solid_g], rel=1e-3)
    written = pd.read_csv("tests.csv").iloc[0]
    for name in filter(specimens[0].get, ISO_QUANTITIES):
        assert written[name] == approx(specimens[0][name], rel=1e-5)


@pytest.mark.parametrize(("mass_g", "cause"), [([4, 4], "one mass for each"), (40, "density")])
def test_invalid_mass_raises(mass_g, cause):
    with pytest.raises(InputError, match=f"^mass_g: .*{cause}"):
        record(curve("S01.csv"), "plan.csv", mass_g=mass_g)


def load_modified_curve(name, **changes):
    return Curves((replace(curve(name).specimens[0], **changes),))


def test_unloading_modulus_takes_precedence():
    recording = record(
        load_modified_curve("S01.csv", unloading_modulus_mpa=4400.0), "tests.csv", **SETTINGS
    )
    assert pd.read_csv("tests.csv")["youngs_modulus_mpa"][0] == approx(3050, rel=0.01)
    assert load_tests("tests.csv", bundled=False)["youngs_modulus_mpa"][0] == 4400
    assert recording.comparisons[0].measured_mpa == 4400


def test_curve_with_warnings_requires_accept_or_a_window():
    doubtful = load_modified_curve("S01.csv", doubts=("Its window is bent.",))
    with pytest.raises(InputError, match=r"^accept, window_mpa: .*Its window is bent"):
        record(doubtful, "plan.csv")
    both = Curves(doubtful.specimens + curve("S02.csv").specimens)
    first = record(both, "tests.csv", **SETTINGS)
    assert (first.recorded, first.skipped, first.doubtful) == (("S02",), ("S01",), ("S01",))
    assert record(both, "tests.csv", accept=True, **SETTINGS).recorded == ("S01",)
    assert record(
        load_modified_curve("S01.csv", doubts=("?",), window_given=True), "plan.csv"
    ).recorded


def test_pending_build_that_contradicts_the_plan_raises():
    Path("tests.csv").write_text(PLAN.replace(",200,", ",250,"))
    with pytest.raises(InputError, match=r"given is 200, but tests\.csv row 2 has 250"):
        record(curve("S01.csv"), "tests.csv", plan="plan.csv")


def test_result_is_inserted_above_a_footnote():
    shutil.copy(
        Path(__file__).parents[1] / "tables" / "inputs" / "footnote_blocks_append.csv", "tests.csv"
    )
    record(curve("S01.csv"), "tests.csv", **SETTINGS)
    *_, new, footnote = Path("tests.csv").read_text().splitlines()
    assert (new[:14], footnote) == ("S01,sheet,200,", "* tested on the old rig")


def test_user_alloy_is_recorded_and_compared():
    alloy = Alloy("Ours", Solid(60_000, 600, 0.33, 5.5))
    recording = record(curve("S01.csv"), "tests.csv", material=alloy, **SETTINGS)
    assert pd.read_csv("tests.csv")["material"].tolist() == ["Ours"]
    titanium = record(curve("S01.csv"), "other.csv", **SETTINGS)
    assert recording.comparisons[1].predicted_mpa < 0.8 * titanium.comparisons[1].predicted_mpa
