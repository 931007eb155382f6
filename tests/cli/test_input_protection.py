"""No command or call overwrites an input, a recorded result or a file of the user's."""

from pathlib import Path

import pytest
import trimesh

import gyropt as library
from gyropt.core.files import isolate_inputs

TESTS = "architecture,density,modulus,yield\nsheet,30,3400,126\nsheet,40,4400,190\n"
SHEET = "--architecture sheet --density 30"
PLAN = "plan --architecture sheet --density 40 --cell 3 --no-slices --out plate"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with isolate_inputs():
        yield tmp_path


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("mine.csv", f"predict {SHEET} --data mine.csv --out ./mine.csv"),
        ("mine.csv", "predict mine.csv --out mine.csv"),
        ("checked_rows.csv", "data checked_rows.csv --out ."),
        ("predictions.csv", "evaluate --against predictions.csv --out ."),
    ],
)
def test_command_does_not_overwrite_its_input_table(gyropt, directory, name, command):
    Path(name).write_text(TESTS, newline="")
    result = gyropt(*command.split(), "--overwrite")
    assert result.code == 2 and "read as an input" in result.err
    assert read_files(directory) == {name: TESTS.encode()}


def test_lattice_does_not_overwrite_its_fill_file(gyropt, directory):
    trimesh.creation.box([6, 6, 6]).export("part.stl")
    original_files = read_files(directory)
    command = f"lattice {SHEET} --cell 3 --fill part.stl --out a.3mf --out part.stl --overwrite"
    assert "read as an input" in gyropt(*command.split()).err
    lattice = library.lattice("sheet", 30, cell_mm=3, fill="part.stl")
    with pytest.raises(library.InputError, match="read as an input"):
        lattice.save("part.stl", overwrite=True)
    assert read_files(directory) == original_files


def test_design_does_not_overwrite_its_training_table(directory):
    Path("candidates.csv").write_text(TESTS, newline="")
    target = library.Target(modulus_mpa=4000)
    design = library.design("sheet", target, using=library.learn("candidates.csv"))
    with pytest.raises(library.InputError, match="read as an input"):
        library.save_design(design, directory, overwrite=True)
    assert read_files(directory) == {"candidates.csv": TESTS.encode()}


def test_shorter_plan_removes_stale_coupons_and_keeps_user_files(gyropt):
    assert gyropt(*PLAN.split(), "--count", 2).code == 0
    assert Path("plate/S02.3mf").exists()
    for name in ("S07.3mf", "notes.txt"):
        Path("plate", name).write_bytes(b"mine")
    assert gyropt(*PLAN.split(), "--count", 1, "--overwrite").code == 0
    files = read_files("plate")
    assert [name for name in files if name.startswith("S02")] == []
    assert files["S07.3mf"] == files["notes.txt"] == b"mine"


@pytest.mark.parametrize("sheet", [TESTS, "Probe;Dichte;E-Modul (GPa)\nS01;30;3,4\n"])
def test_plan_does_not_overwrite_a_sheet_with_results(gyropt, sheet):
    Path("plate").mkdir()
    Path("plate/builds.csv").write_text(sheet, newline="")
    assert gyropt(*PLAN.split(), "--count", 1, "--overwrite").code == 2
    assert read_files("plate") == {"builds.csv": sheet.encode()}
