"""The source of each size, and what is recorded from it. All data are synthetic."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from gyropt import InputError, curve, record
from gyropt.tables.table import load_tests

EXPORTS = Path(__file__).parent / "exports"
HEADER = "specimen,lab,architecture,relative_density_pct,youngs_modulus_mpa,"
HEADER += "area_mm2,height_mm,size_source,mass_g\n"
PLAN = HEADER + "sawn,A,network,26,,125.44,11.2,planned,\n"
RECORD_SAWN = ["curve", "sawn.csv", "--rig-stiffness", "150kN/mm", "--append", "plan.csv"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "sawn.csv", "clip_gauge.csv":
        shutil.copy(EXPORTS / name, name)
    Path("plan.csv").write_text(PLAN)


def load_row(path="plan.csv"):
    return load_tests(path, bundled=False).iloc[0]


def prepend_lines(path, text):
    Path(path).write_text(text + Path(path).read_text())


def get_sources(specimen):
    return {name: size.source for name, size in specimen.sizes.items()}


def test_assumed_gauge_length_is_reported_and_not_recorded(gyropt):
    command = ["curve", "clip_gauge.csv", "--area", 125.44, "--height", 11.2]
    result = gyropt(*command, "--json")
    assert result.json["specimens"][0]["sizes"] == {
        "area_mm2": {"value": 125.44, "source": "measured", "is_used": True},
        "height_mm": {"value": 11.2, "source": "measured", "is_used": False},
        "gauge_length_mm": {"value": 11.2, "source": "assumed", "is_used": True},
    }
    assert "--gauge-length" in result.err
    command += ["--append", "tests.csv", "--architecture", "network", "--density", 26]
    rejected = gyropt(*command, "--accept", "--window", "20:50")
    assert (rejected.code, Path("tests.csv").exists()) == (2, False)
    assert "--gauge-length, --confirm-sizes" in rejected.err
    assert gyropt(*command, "--gauge-length", 6).code == 0
    row = load_row("tests.csv")
    assert (row["youngs_modulus_mpa"], row["height_mm"]) == (approx(4985, rel=1e-3), 11.2)


def test_extensometer_without_any_length_requires_gauge_length():
    with pytest.raises(InputError, match=r"^gauge_length_mm: "):
        curve("clip_gauge.csv", area_mm2=125.44)


def test_stated_gauge_length_is_only_assumed_to_be_height_beside_extensometer():
    for name in "clip_gauge.csv", "sawn.csv":
        prepend_lines(name, "Area,125.44,mm2\nGauge length,6,mm\n")
    specimens = curve(["clip_gauge.csv", "sawn.csv"], strain_method="crosshead").specimens
    assert [get_sources(s)["height_mm"] for s in specimens] == ["assumed", "file"]


def test_sizes_without_units_are_assumed():
    (specimen,) = curve(EXPORTS / "sizes_without_units.dat").specimens
    assert set(get_sources(specimen).values()) == {"assumed"}


@pytest.mark.parametrize("size_source", ["planned", ""])
@pytest.mark.parametrize("options", [[], ["--height", 10.4], ["--area", 125.44]])
def test_planned_size_is_not_recorded(gyropt, size_source, options):
    Path("plan.csv").write_text(sheet := PLAN.replace("planned", size_source))
    result = gyropt(*RECORD_SAWN, "--mass", "1.508g", *options)
    assert (result.code, Path("plan.csv").read_text()) == (2, sheet)
    assert "--confirm-sizes" in result.err


@pytest.mark.parametrize(
    ("sheet", "options"),
    [
        (PLAN, ["--height", 10.4, "--area", 125.44, "--mass", 1.508]),
        (PLAN, ["--height", 10.4, "--confirm-sizes", "--mass", 1.508]),
        (PLAN.replace("planned,", "planned,1.508"), ["--height", 10.4, "--area", 125.44]),
        (PLAN.replace("11.2,planned,", "10.4,measured,1.508"), []),
    ],
    ids=["given", "confirmed", "mass on sheet", "all on sheet"],
)
@pytest.mark.parametrize("output", ["plan.csv", "tests.csv"])
def test_measured_size_and_mass_are_recorded(gyropt, sheet, options, output):
    Path("plan.csv").write_text(sheet)
    result = gyropt(*RECORD_SAWN[:-1], output, "--plan", "plan.csv", *options)
    assert result.code == 0, result.err
    written = pd.read_csv(output).iloc[0]
    assert written[["area_mm2", "height_mm", "mass_g"]].tolist() == [125.44, 10.4, 1.508]
    row = load_row(output)
    assert row["youngs_modulus_mpa"] == approx(4985, rel=1e-3)
    assert row["measured_density_pct"] == approx(26.1, abs=0.05)


@pytest.mark.parametrize("initial_mass_g", [None, 1.9])
def test_later_mass_is_divided_by_recorded_size(initial_mass_g):
    prepend_lines("sawn.csv", "Area,125.44,mm2\nHeight,10.4,mm\n")
    record(curve("sawn.csv", plan="plan.csv"), "plan.csv", mass_g=initial_mass_g)
    sheet = pd.read_csv("plan.csv")
    assert sheet["size_source"].tolist() == ["file"]
    sheet.assign(mass_g=1.508).to_csv("plan.csv", index=False)
    assert load_row()["measured_density_pct"] == approx(26.1, abs=0.05)


def test_confirmed_planned_size_becomes_measured():
    record(curve("sawn.csv", plan="plan.csv"), "plan.csv", mass_g=1.508, confirm_sizes=True)
    row = load_row()
    assert (row["size_source"], row["measured_density_pct"]) == ("measured", approx(24.2, abs=0.05))


def test_confirmation_covers_only_sizes_that_result_depends_on():
    shutil.copy("clip_gauge.csv", "sawn.csv")
    record(curve("sawn.csv", plan="plan.csv", gauge_length_mm=6), "plan.csv", confirm_sizes=True)
    assert load_row()["size_source"] == "planned"  # the height was never in question


def test_logged_stress_and_strain_need_planned_size_only_for_mass():
    shutil.copy(EXPORTS / "no_toe.csv", "sawn.csv")
    curves = curve("sawn.csv", plan="plan.csv", area_mm2=120)
    with pytest.raises(InputError, match=r"^height_mm, confirm_sizes: "):
        record(curves, "plan.csv", mass_g=1.508)
    record(curves, "plan.csv")
    assert load_row()[["area_mm2", "size_source"]].tolist() == [125.44, "planned"]


def test_size_in_export_never_replaces_measured_size_on_sheet():
    Path("plan.csv").write_text(PLAN.replace("11.2,planned", "10.4,measured"))
    prepend_lines("sawn.csv", "Area,125.44,mm2\nHeight,11.2,mm\n")
    with pytest.raises(InputError, match=r"is 11\.2, but plan\.csv row 2 has a measured 10\.4"):
        record(curve("sawn.csv"), "plan.csv")
    record(curve("sawn.csv", plan="plan.csv"), "plan.csv")
    assert load_row()["height_mm"] == 10.4


def test_stated_density_beside_mass_is_kept():
    Path("plan.csv").write_text(
        "specimen,architecture,relative_density_pct,youngs_modulus_mpa,mass_g,"
        "measured_density_pct\nsawn,network,26,,1.508,27.5\n"
    )
    record(curve("sawn.csv", area_mm2=125.44, height_mm=10.4), "plan.csv")
    assert load_row()["measured_density_pct"] == 27.5


def test_untested_build_is_matched_within_lab_first(gyropt):
    Path("plan.csv").write_text(PLAN + "sawn,B,network,30,,125.44,10.4,measured,\n")
    assert "could be" in gyropt(*RECORD_SAWN).err
    assert gyropt(*RECORD_SAWN, "--lab", "b").code == 0
    moduli = pd.read_csv("plan.csv", index_col="lab")["youngs_modulus_mpa"].dropna()
    assert moduli.to_dict() == approx({"B": 4985}, rel=1e-3)
