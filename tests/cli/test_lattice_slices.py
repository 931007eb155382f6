"""`gyropt lattice`, for slices."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from PIL import Image

SHEET = "lattice --architecture sheet --density 35 --cell 2 --size 4"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_contours_need_no_mesh_and_no_heavy_library(gyropt, read_cli):
    command = f"{SHEET} --layer 100um --out a.cli --json"
    report = gyropt(*command.split()).json
    slice_file = read_cli(Path("a.cli"))
    assert "BINARY" in slice_file.header and report["layers"] == len(slice_file.layers) == 40
    assert report["triangles"] is None and report["slices"]["build_time_s"] is None
    assert gyropt(*command.split()).code == 2  # the file exists

    process_command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "gyropt",
        *command.split(),
        "--overwrite",
    ]
    imported = subprocess.run(
        process_command, capture_output=True, text=True, check=True
    ).stderr.split()
    assert not {"pandas", "scipy.ndimage", "matplotlib", "trimesh"} & set(imported)


def test_tracks_mesh_and_preview_are_written_together(gyropt, read_cli):
    command = (
        f"{SHEET} --layer 0.1 --hatch 0.09 --power 200 --speed 800 --recoat 7 --out a.cli "
        "--out a.3mf --preview a.png --preview-layer 1 --preview-layer 40 --json"
    )
    report = gyropt(*command.split()).json["slices"]
    tracks = [track for layer in read_cli(Path("a.cli")).layers for track in layer.tracks]
    jump_count = sum(len(t.points) // 2 if t.track_type == "hatches" else 1 for t in tracks)
    laser_s = 1000 * report["scan_length_m"] / 800 + jump_count * 0.0005
    assert report["build_time_s"] == pytest.approx(laser_s + 40 * 7)
    assert {(track.power, track.speed) for track in tracks} == {(200, 800)}
    assert b"hatch_spacing_mm" in zipfile.ZipFile("a.3mf").read("3D/3dmodel.model")
    preview = Image.open("a.png")
    assert preview.width > 1.5 * preview.height


@pytest.mark.parametrize(
    ("options", "omitted"),
    [
        ("--speed 800", ["scan_speed_mm_s"]),
        ("--power 200 --speed 800 --binary", ["laser_power_w", "scan_speed_mm_s"]),
        ("--speed 800 --ascii", []),
        ("--power 200", []),
        ("--binary", []),
    ],
)
def test_laser_settings_missing_from_the_file_are_reported(gyropt, options, omitted):
    result = gyropt(*f"{SHEET} --layer 0.2 --hatch 0.09 --out a.cli --json {options}".split())
    assert result.json["slices"]["omitted_settings"] == omitted
    assert ("does not hold the" in result.err) == bool(omitted)
    is_speed_written = b"$$SPEED/800" in Path("a.cli").read_bytes()
    assert is_speed_written == ("--speed" in options and not omitted)


def test_report_shows_the_contour_fraction_and_the_assumptions(gyropt):
    result = gyropt(*f"{SHEET} --layer 0.1 --hatch 0.09".split())
    assert "Metal scanned by contours" in result.out and "Islands" in result.out
    assert "10 s to recoat" in result.err and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "expected_flag"),
    [
        ("--out a.cli", "--layer"),
        ("--hatch 0.09 --out a.stl", "--layer"),
        ("--layer 30 --out a.cli", "--layer"),
        ("--layer 0.1 --spot 0.08 --out a.cli", "--hatch"),
        ("--layer 0.1 --hatch 0.1 --spot 80 --out a.cli", "--spot"),
        ("--layer 0.1 --hatch 0.1 --recoat -1 --out a.cli", "--recoat"),
        ("--layer 0.1 --out a.cli --out b.cli", "--out"),
        ("--layer 0.1 --out a.cli --preview a.png --preview-layer 41", "--preview-layer"),
    ],
)
def test_invalid_option_is_named_and_writes_no_file(gyropt, options, expected_flag):
    result = gyropt(*f"{SHEET} {options}".split())
    assert result.code == 2 and expected_flag in result.err
    assert not list(Path().iterdir())
