"""`gyropt simulate`."""

import json
import subprocess
import sys

import numpy as np
import pytest

from gyropt.core.alloy import resolve_alloy

CELL = ("simulate", "--architecture", "sheet", "--resolution", 16)


def test_moduli_scale_with_the_solid_modulus(gyropt):
    options = "--density", "0.4", "--solid-modulus", "200GPa", "--direction", "0,2,0", "--json"
    steel, titanium = gyropt(*CELL, *options).json, gyropt(*CELL, "--density", 40, "--json").json
    assert steel["relative_modulus"] == pytest.approx(titanium["relative_modulus"])
    assert steel["ideal_modulus_mpa"] == pytest.approx(200_000 * steel["relative_modulus"])
    assert 1 / np.linalg.inv(steel["stiffness_mpa"])[0, 0] == pytest.approx(
        steel["ideal_modulus_mpa"]
    )
    assert steel["directions"][-1]["modulus_mpa"] == pytest.approx(steel["ideal_modulus_mpa"])


def test_solid_cell_has_no_resolution_warning_or_duplicate_direction(gyropt):
    options = "--architecture network --density 100 --resolution 8 --direction 1,1,1 --json"
    result = gyropt("simulate", *options.split())
    assert (result.err, len(result.json["directions"])) == ("", 3)


def test_yield_prints_a_table_and_writes_figures(gyropt, tmp_path):
    result = gyropt(*CELL, "--density", 40, "--yield", "--out", tmp_path)
    assert "ideal yield" in result.out
    assert "voxels across" in result.err
    document = json.loads((tmp_path / "simulation.json").read_text())
    curve = np.loadtxt(tmp_path / "curve.csv", delimiter=",", skiprows=1)
    yield_stress_mpa = np.interp(document["yield_strain"], *curve.T)
    assert yield_stress_mpa == pytest.approx(document["ideal_yield_mpa"], rel=1e-4)
    for name in "stiffness.png", "yield.png":
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")
    assert gyropt(*CELL, "--density", 50, "--out", tmp_path).code == 2
    assert json.loads((tmp_path / "simulation.json").read_text()) == document


def test_sweep_equals_its_single_runs(gyropt):
    singles = [gyropt(*CELL, "--density", density, "--json").json for density in (40, 50, 60)]
    for sweep in ("40:60:10", "0.4:0.6:0.1", "40%:65%:10%"):
        assert gyropt(*CELL, "--density", sweep, "--json").json == {"simulations": singles}


def test_sweep_in_two_processes_writes_its_table(gyropt, tmp_path):
    result = gyropt(*CELL, "--density", 60, "--density", 40, "--jobs", 2, "--out", tmp_path)
    assert result.code == 0
    table = np.genfromtxt(tmp_path / "sweep.csv", delimiter=",", names=True)
    assert table["relative_density_pct"].tolist() == [60, 40]
    assert table["ideal_modulus_mpa"][0] > 1.5 * table["ideal_modulus_mpa"][1]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--density 10", "--resolution: At 10 %"),
        ("--density 50 --density 5", "too thin"),
        ("--density 30 --architecture network --resolution 12", "too coarse"),
        ("--density 1.2 --architecture network", "falls apart"),
        ("--density 40 --resolution 5000", "8 to 256"),
        ("--density 40 --poisson 0.499", "too stiff"),
        ("--density 40 --poisson nan", "--poisson"),
        ("--density 40 --cell 0", "--cell"),
        ("--density 40 --surface wavy", "--surface"),
        ("--density 40 --direction 0,0,0", "not all zero"),
        ("--density 40 --direction 1,1", "three numbers"),
        ("--density 40 --direction up", "three numbers"),
        ("--density 40 --export cell.stl", ".vtk or .inp"),
        ("--density 40:60:10 --export cell.vtk", "one --density"),
        ("--density 40:60", "LOW:HIGH:STEP"),
        ("--density 60:40:5", "must rise"),
        ("--density 40:60:0", "must rise"),
        ("--density 40:60:0.01", "1 to 500"),
    ],
)
def test_invalid_input_exits_2_with_no_result(gyropt, options, expected_message):
    result = gyropt(*CELL, *options.split(), "--json")
    assert (result.code, result.out) == (2, "")
    assert expected_message in result.err


def test_cell_solve_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "gyropt", *map(str, CELL), "--density=40"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"scipy", "numba", "pandas", "matplotlib", "joblib"}


@pytest.mark.parametrize("architecture", ["Sheet", "skeletal"])
def test_solid_cell_has_the_properties_of_the_solid(gyropt, architecture):
    options = ["--density", 100, "--resolution", 16, "--yield", "--json"]
    document = gyropt("simulate", "--architecture", architecture, *options).json
    assert document["relative_modulus"] == pytest.approx(1, abs=1e-5)
    assert document["relative_yield"] == pytest.approx(1, abs=1e-3)


PART = ("simulate", "--architecture", "network", "--size", "3x3x2", "--resolution", 12)


def test_part_reports_its_method_and_writes_its_files(gyropt, tmp_path):
    options = "--density", "30:50", "--cell", 2, "--skin", 0.3, "--out", tmp_path
    result = gyropt(*PART, *options, "--yield")
    assert "resolved" in result.out
    document = json.loads((tmp_path / "simulation.json").read_text())
    assert document["relative_density_pct"] == [30, 50]
    assert 0.97 * 3.24 < document["yield_load_kn"] < 0.97 * 9  # between the skin and a solid
    assert (tmp_path / "stress.png").read_bytes().startswith(b"\x89PNG")
    assert gyropt(*PART, *options, "--overwrite").code == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        "simulation.json",
        "stress.png",
        "part.vtk",
    }


def test_constant_overrides_that_of_the_material(gyropt):
    options = "--density", 40, "--material", "316l", "--poisson", 0.25, "--json"
    solid = gyropt(*CELL, *options).json["solid"]
    assert solid["modulus_mpa"] == resolve_alloy("316L").solid.modulus_mpa
    assert solid["poisson"] == 0.25


@pytest.mark.parametrize(
    ("command", "options", "expected_message"),
    [
        (PART, "--density 30", "--cell"),
        (PART, "--cell 2", "--density"),
        (PART, "--cell 2 --density 30 --density 40", "not swept"),
        (PART, "--cell 2 --density 30 --direction 1,1,0", "--direction"),
        (PART, "--cell 2 --density 30 --export part.inc", "material card"),
        (CELL, "--density 40 --method resolved", "needs a part"),
        (CELL, "--density 40 --skin 1", "--size"),
        (CELL, "", "--density"),
    ],
)
def test_inapplicable_option_is_an_error(gyropt, command, options, expected_message):
    result = gyropt(*command, *options.split())
    assert (result.code, result.out) == (2, "")
    assert expected_message in result.err
