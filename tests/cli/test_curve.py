"""`gyropt curve`."""

import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

EXAMPLES = Path(__file__).parents[2] / "examples"
S01, S02 = EXAMPLES / "S01.csv", EXAMPLES / "S02.csv"


def test_examples_give_their_simulated_properties(gyropt):
    first, second = gyropt("curve", S01, S02, "--json").json["specimens"]
    assert [s["youngs_modulus_mpa"] for s in (first, second)] == approx([3050, 2870], rel=0.01)
    assert [s["yield_strength_mpa"] for s in (first, second)] == approx([172, 164], rel=0.01)
    assert first["first_maximum_mpa"] == approx(1.15 * 172, rel=0.01)
    assert first["points"] == 681
    assert first["plateau_stress_mpa"] < first["peak_stress_mpa"]
    assert first["elastic_gradient_mpa"] is None
    assert "no loop" in first["reasons"]["elastic_gradient_mpa"]


def test_examples_match_the_output_of_their_script(tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "simulate_exports.py", tmp_path], check=True)
    assert (tmp_path / "S01.csv").read_text() == S01.read_text()
    assert S01.read_text().startswith("SIMULATED")


def test_options_accept_units(gyropt):
    options = ["--area", "4.5cm2", "--window", "0.02:0.06GPa", "--rig-stiffness", "200kN/mm"]
    (specimen,) = gyropt("curve", S01, *options, "--json").json["specimens"]
    assert 1 / specimen["youngs_modulus_mpa"] == approx(2 / 3050 - 450 / 3e6, rel=0.01)
    assert specimen["window_mpa"] == approx([20, 60], abs=2)


def test_figures_are_written_per_specimen_and_not_overwritten(gyropt, tmp_path):
    assert gyropt("curve", S01, S01, "--window", "0:900", "--out", tmp_path).code == 0
    assert len(list(tmp_path.glob("*.png"))) == 2
    assert gyropt("curve", S02, "--out", tmp_path).code == 0
    assert (tmp_path / "S02.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in gyropt("curve", S02, "--out", tmp_path).err


@pytest.mark.parametrize(
    "options",
    [
        ["--area", "0"],
        ["--height", "-15"],
        ["--window", "50"],
        ["--window", "90:50"],
        ["--power", "200"],
        ["--gauge-length", "10"],
        ["--load-column", "Kraft"],
        ["--rig-stiffness", "1e5", "--rig-curve", S02],
    ],
    ids=lambda options: options[0],
)
def test_invalid_option_is_named_in_the_error(gyropt, options):
    result = gyropt("curve", S01, *options)
    assert (result.code, result.out) == (2, "")
    assert options[0] in result.err


def test_report_has_replicate_statistics_and_escapes_names(gyropt, tmp_path):
    markup_path = tmp_path / "<b>CON.csv"
    markup_path.write_bytes(S02.read_bytes())
    specimens = gyropt("curve", S01, markup_path, "--out", tmp_path, "--json").json["specimens"]
    yields = [specimen["yield_strength_mpa"] for specimen in specimens]
    (report,) = (path.read_text("utf-8") for path in tmp_path.glob("report_*.html"))
    assert f"<td>{statistics.mean(yields):.4g}</td>" in report
    assert f"<td>{statistics.stdev(yields):.3g}</td>" in report
    assert "&lt;b&gt;CON" in report
    assert "<b>" not in report


def test_figure_avoids_reserved_names_and_input_paths(gyropt, tmp_path):
    for name in "CON.csv", "S01.png":
        (tmp_path / name).write_bytes(S01.read_bytes())
    assert gyropt("curve", tmp_path / "CON.csv", "--out", tmp_path / "out").code == 0
    assert [path.stem != "CON" for path in (tmp_path / "out").glob("*.png")] == [True]
    assert gyropt("curve", tmp_path / "S01.png", "--out", tmp_path, "--overwrite").code == 2
    assert (tmp_path / "S01.png").read_bytes() == S01.read_bytes()


def test_warning_marks_the_result_row(gyropt):
    result = gyropt("curve", Path(__file__).parents[1] / "curves/exports/slip.csv")
    assert "slip ?" in result.out
    assert "Doubt: The specimen slipped" in result.err


def test_curve_imports_no_model_or_plotting_library():
    command = [sys.executable, "-X", "importtime", "-m", "gyropt", "curve", S01]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert " gyropt.curves." in imports
    for module in "gyropt.models", "matplotlib", "pandas", "scipy", "numba":
        assert f" {module}" not in imports
