"""`gyropt lattice`, for meshes."""

import subprocess
import sys
from pathlib import Path

import pytest

SHEET = ["lattice", "--architecture", "sheet", "--cell", 2, "--resolution", 10]


def test_json_describes_the_written_files(gyropt, tmp_path):
    stl, threemf, png = (tmp_path / f"cube.{extension}" for extension in ("stl", "3mf", "png"))
    files = ["--out", stl, "--out", threemf, "--preview", png]
    report = gyropt(*SHEET, "--density", 0.62, "--size", 4, *files, "--json").json
    assert report["relative_density_pct"] == pytest.approx(62, abs=0.1)
    assert report["wall_thickness_mm"] == pytest.approx(0.43, abs=0.02)
    assert report["pore_size_mm"] == pytest.approx(0.48, abs=0.02)
    assert stl.stat().st_size == 84 + 50 * report["triangles"]
    assert threemf.read_bytes().startswith(b"PK") and png.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("size", ["3x4x5", "3 × 4 × 5 mm", "0.3X0.4X0.5cm", "3000umx4x5mm"])
def test_size_accepts_common_notations(gyropt, size):
    assert gyropt(*SHEET, "--density", 30, "--size", size, "--json").json["size_mm"] == [3, 4, 5]


def test_wall_or_pore_size_sets_the_density(gyropt):
    by_wall = gyropt(*SHEET, "--wall", "300um", "--size", 2, "--json").json
    by_pore = gyropt(*SHEET, "--pore", "800:500um", "--cylinder", "4x4", "--json").json
    assert by_wall["wall_thickness_mm"] == pytest.approx(0.3)
    assert by_pore["grade"] == "z" and by_pore["designed_density_pct"] == pytest.approx(
        [18.4, 61], abs=1
    )


def test_table_shows_the_measured_density(gyropt):
    assert "30.00" in gyropt(*SHEET, "--density", 30, "--size", 4).out


@pytest.mark.parametrize(
    "options",
    [["--out", "taken.stl"], ["--out", "a.step"], ["--preview", "a.jpg"], ["--size", "4xx4"]],
)
def test_invalid_option_writes_no_file(gyropt, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.stl").write_text("mine")
    assert gyropt(*SHEET, "--density", 30, "--out", "new.3mf", *options).code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_box_imports_only_numpy():
    script = (
        "import sys, gyropt; gyropt.coupon('sheet', 30, 2, cells=1).to_bytes('3mf');"
        "sys.exit(bool({'scipy', 'numba', 'trimesh', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_framed_part_is_graded_by_a_field(gyropt, tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    (tmp_path / "field.csv").write_text("x,y,z,density\n-11,0,0,15\n11,0,0,45\n")
    part = ["--fill", examples / "cage_core.stl", "--frame", examples / "cage_frame.stl"]
    options = ["--architecture", "network", "--cell", 4, "--resolution", 10, "--material", "316L"]
    report = gyropt("lattice", *options, *part, "--field", tmp_path / "field.csv", "--json").json
    assert report["designed_density_pct"] == pytest.approx([15, 45])
    assert report["volume_mm3"] == pytest.approx(437 + 0.3 * 1682, rel=0.03)
    assert report["printability"] == [] and report["material"] == "316L"


def test_thin_wall_is_reported(gyropt):
    result = gyropt(*SHEET, "--density", 14, "--size", 4, "--json")
    assert result.json["printability"] == ["thin-wall"] and "0.080" in result.err
