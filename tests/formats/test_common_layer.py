from pathlib import Path

import numpy as np
import pytest

import gyropt
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.unit_cell.lattice_type import LatticeType

SAMPLES = Path(__file__).parents[3] / "shared" / "slices"
PART = build_part(LatticeType("sheet"), 25, cell_mm=1.5, shape=Shape((3, 3, 1.5)))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the third-party sample files are not distributed")
@pytest.mark.parametrize("name", ["binary_short.cli", "ascii.cli", "ascii_with_process.cli"])
def test_reader_matches_headers_of_third_party_files(read_cli, name):
    file = read_cli(SAMPLES / name)
    min_mm, max_mm = np.array(file.header["DIMENSION"].split(","), float).reshape(2, 3)
    tracks = [track for layer in file.layers for track in layer.tracks]
    points = np.concatenate([track.points for track in tracks])
    assert abs(len(file.layers) - int(file.header["LAYERS"])) <= 1  # some count a layer at z = 0
    assert (np.diff([layer.z for layer in file.layers]) > 0).all()
    assert file.layers[-1].z == pytest.approx(max_mm[2], abs=0.05)
    assert points.min(axis=0) == pytest.approx(min_mm[:2], abs=0.1)
    assert points.max(axis=0) == pytest.approx(max_mm[:2], abs=0.1)
    if "process" in name:
        assert {(t.power, t.speed) for t in tracks} == {(100, 200), (150, 200), (100, 100)}


def test_ascii_and_binary_have_equal_tracks_and_ascii_has_laser_settings(read_cli, tmp_path):
    laser = {"power_w": 187.5, "speed_mm_s": 1250}
    result = gyropt.slices(PART, 0.0625, 0.07, out=tmp_path / "a.cli", **laser)
    gyropt.slices(PART, 0.0625, 0.07, out=tmp_path / "b.cli", ascii=False, **laser)
    ascii_file, binary_file = read_cli(tmp_path / "a.cli"), read_cli(tmp_path / "b.cli")
    assert "ASCII" in ascii_file.header and "BINARY" in binary_file.header
    assert binary_file.header["DIMENSION"] == "0.000,0.000,0.000,3.000,3.000,1.500"
    assert int(binary_file.header["LAYERS"]) == len(binary_file.layers) == result.layers == 24
    for number, (ascii_layer, binary_layer) in enumerate(
        zip(ascii_file.layers, binary_file.layers, strict=True), start=1
    ):
        assert ascii_layer.z == binary_layer.z == pytest.approx(0.0625 * number)
        for a, b in zip(ascii_layer.tracks, binary_layer.tracks, strict=True):
            assert (a.part, a.track_type, a.points.tolist()) == (
                b.part,
                b.track_type,
                b.points.tolist(),
            )
            assert (a.power, a.speed) == (187.5, 1250)
    layer_lines = [
        layer.build_lines("outer", "hole", "open", "hatches") for layer in binary_file.layers
    ]
    assert sum(lines.length for lines in layer_lines) == pytest.approx(
        1000 * result.scan_length_m, 1e-3
    )


def test_label_from_file_name_is_sanitized(read_cli, tmp_path):
    path = tmp_path / "a,$$HEADEREND µ.cli"
    gyropt.slices(PART, 0.25, out=path)
    assert read_cli(path).labels == {1: "a___HEADEREND__"}
