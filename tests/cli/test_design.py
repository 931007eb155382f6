"""`gyropt design`, `predict` and `plan`."""

import json
import re
import zipfile

import pandas as pd
import pytest

from gyropt.core.columns import SETTINGS
from gyropt.models.registry import MODEL_NAMES

DESIGN = ["design", "--architecture", "sheet", "--modulus", "5GPa"]
PREDICT = ["predict", "--architecture", "sheet", "--density", "30"]
HEADER = "lab,architecture,relative_density_pct,youngs_modulus_mpa,yield_strength_mpa\n"


def test_values_with_units_equal_bare_values(gyropt):
    bare = ["--modulus", "9000", "--hatch", "0.08:0.1", "--layer", "0.03", "--density", "30:60"]
    with_units = ["--modulus", "9 GPa", "--hatch", "80:100um", "--layer", "30µm"]
    with_units += ["--density", "0.3:60%"]
    assert gyropt("design", *bare, "--json").json == gyropt("design", *with_units, "--json").json


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_every_model_predicts_the_candidates_that_it_designs(gyropt, tmp_path, model):
    options = ["--model", model, "--json"]
    candidates = gyropt(*DESIGN[:3], "--test-modulus", "5GPa", *options).json["candidates"]
    pd.DataFrame(candidates)[["architecture", *SETTINGS]].to_csv(
        tmp_path / "settings.csv", index=False
    )
    predictions = gyropt("predict", tmp_path / "settings.csv", *options).json["predictions"]
    for candidate, prediction in zip(candidates, predictions, strict=True):
        assert prediction["youngs_modulus_mpa"] == pytest.approx(candidate["youngs_modulus_mpa"])
        assert prediction["youngs_modulus_mpa"] == pytest.approx(5000, rel=0.1)
        assert prediction["yield_strength_mpa"] > 0


def test_output_directory_is_complete_self_contained_and_not_overwritten(gyropt, tmp_path):
    tests, out = tmp_path / "tests.csv", tmp_path / "out"
    tests.write_text(HEADER + "=<script>$^$</script>,sheet,40,5000,200\n")
    printed = gyropt(*DESIGN, "--data", tests, "--out", out, "--json").json

    assert json.loads((out / "candidates.json").read_text()) == printed
    assert pd.read_csv(out / "candidates.csv")["lab"][0] == "'=<script>$^$</script>"
    assert "3D/3dmodel.model" in zipfile.ZipFile(out / "coupon.3mf").namelist()
    report = (out / "report.html").read_text(encoding="utf-8")
    assert "<script" not in report
    assert re.findall(r'src="([^,]*),', report) == ["data:image/png;base64"] * 3
    assert report.count('href="https://doi.org/10.') == 5

    repeated = gyropt(*DESIGN, "--out", out)
    assert (repeated.code, "--overwrite" in repeated.err) == (2, True)
    assert (out / "report.html").read_text(encoding="utf-8") == report


def test_lab_comes_from_the_row_then_the_flag_then_the_data(gyropt, tmp_path):
    tests, settings = tmp_path / "tests.csv", tmp_path / "settings.csv"
    tests.write_text(HEADER + "Ours,sheet,30,9000,100\n")
    settings.write_text("lab,density,name\nkelly 2019,30,a\n,30,b\nElsewhere,30,c\n")
    command = ["predict", settings, "--architecture", "sheet", "--json"]

    def predict_labs(*options):
        return [row["lab"] for row in gyropt(*command, *options).json["predictions"]]

    assert predict_labs() == ["Kelly 2019", None, "Elsewhere"]
    assert predict_labs("--data", tests) == ["Kelly 2019", "Ours", "Elsewhere"]
    assert predict_labs("--data", tests, "--lab", "Luo 2023") == [
        "Kelly 2019",
        "Luo 2023",
        "Elsewhere",
    ]
    _, unnamed, unknown = gyropt(*command).json["predictions"]
    assert unnamed["youngs_modulus_mpa"] == unknown["youngs_modulus_mpa"]
    assert unknown["name"] == "c"


def test_several_labs_in_data_prompt_for_a_lab(gyropt, tmp_path):
    tests = tmp_path / "tests.csv"
    tests.write_text(HEADER + "A,sheet,30,9000,100\nB,sheet,30,8000,110\n")
    for command in (DESIGN, PREDICT, ["plan"], ["design", "--modulus", "50GPa"]):
        stderr = gyropt(*command, "--data", tests).err
        assert "2 labs (A, B)" in stderr
        assert "your lab is unknown" not in stderr
    assert gyropt(*PREDICT, "--data", tests, "--lab", "A").err == ""


def test_pooling_model_adds_a_note_with_a_truncated_row_list(gyropt, tmp_path):
    tests = tmp_path / "tests.csv"
    tests.write_text(HEADER + "Ours,sheet,30,9000,\n" * 50)
    stderr = gyropt(*PREDICT, "--data", tests, "--model", "power-law").err
    assert "pools all labs" in stderr
    assert "row 11 and 40 more" in stderr


def test_prediction_omits_chance_and_reports_what_is_unchecked(gyropt, tmp_path):
    settings = tmp_path / "settings.csv"
    settings.write_text("architecture,density,probability,material\nsheet,30,high,316L\n")
    result = gyropt("predict", settings)
    assert "chance" not in result.out
    assert "melt pool not checked" in result.out
    assert "316L rests on no test" in result.err


def test_prediction_includes_printability_and_extrapolation_checks(gyropt):
    settings = ["--power", 90, "--speed", 2540, "--hatch", 0.09, "--layer", 0.03, "--cell", 3]
    (row,) = gyropt(*PREDICT, *settings, "--json").json["predictions"]
    assert (row["extrapolation"], row["printability"]) == (True, ["lack-of-fusion"])
    assert row["ideal_modulus_mpa"] == pytest.approx(0.1165 * 114_000, rel=0.03)
    assert (row["wall_thickness_mm"], row["pore_size_mm"]) == pytest.approx((0.30, 1.06), rel=0.03)
    assert "lack-of-fusion, extrapolation" in gyropt(*PREDICT, *settings).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["design"], "--modulus, --min-yield"),
        (["design", "--modulus", "6 bananas"], "--modulus: Cannot read"),
        (["design", "--modulus", "-5"], "positive"),
        (["design", "--modulus", "200GPa"], "limits allow"),
        ([*DESIGN, "--layer", "30"], "--layer"),
        ([*DESIGN, "--power", "300:100"], "lower bound first"),
        ([*DESIGN, "--pore", "0.5"], "--pore: The pore size takes a range"),
        ([*DESIGN, "--lab", "nowhere"], "Kelly 2019"),
        (["predict", "--density", "30"], "--architecture"),
        ([*PREDICT, "--surface", "giroid"], "--surface"),
        (
            [*DESIGN, "--model", "sae"],
            "--test-modulus, --model: sae predicts only the test modulus",
        ),
        ([*DESIGN, "--rank", "paper"], "--test-modulus"),
        ([*DESIGN, "--material", "316L"], "--power, --speed, --hatch, --layer"),
        (["design", "--stiffness", "40kN/mm"], "--fill"),
        ([*DESIGN, "--slices"], "--out"),
        ([*DESIGN, "--rank", "paper", "--grid-points", "999999999999"], "100,000,000"),
        ([*PREDICT, "--out", "rows.xlsx"], "--out: Predictions are saved as CSV"),
        (["plan", "--count", "0"], "--count"),
        (["plan", "--tolerance", "5"], "--modulus, --min-yield"),
    ],
)
def test_invalid_input_exits_2_with_its_cause(gyropt, arguments, message):
    result = gyropt(*arguments, "--json")
    assert (result.code, result.out) == (2, "")
    assert message in result.err


def test_printed_remedies_are_valid_arguments(gyropt):
    arguments = ["design", "--architecture", "network", "--modulus", "17GPa"]
    lines = gyropt(*arguments).err.splitlines()[1:]
    assert len(lines) == 3
    for line in lines:
        assert gyropt(*arguments, *line.split("(")[0].split()).code == 0


def test_output_files_describe_the_selected_candidate(gyropt, tmp_path):
    limits = ["--power", 200, "--speed", 1000, "--hatch", 0.1, "--layer", 0.06, "--cell", "1.5:2.5"]
    options = [*limits, "--candidate", 2, "--slices", "--out", tmp_path, "--json"]
    selected = gyropt("design", "--modulus", "4GPa", *options).json["candidates"][1]
    model = zipfile.ZipFile(tmp_path / "coupon.3mf").read("3D/3dmodel.model")[:3000].decode()
    assert re.search(rf'unit_cell_size_mm"[^>]*>{selected["unit_cell_size_mm"]}<', model)
    assert "about candidate 2" in (tmp_path / "report.html").read_text(encoding="utf-8")
    names = {path.name for path in tmp_path.iterdir()}
    assert names & {"maps.png", "sensitivity.png", "coupon.cli"} == {
        "sensitivity.png",
        "coupon.cli",
    }
