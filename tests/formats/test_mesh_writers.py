import io
import tracemalloc
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, strategies as st
from manifold3d import Manifold

from gyropt import InputError, formats, lattice
from gyropt.formats.stl import read_stl, write_stl
from gyropt.formats.threemf_writer import (
    ModelObject,
    fill_template,
    format_digits,
    view_as_fields,
    write_3mf,
)
from gyropt.formats.zip_writer import write_zip


@pytest.fixture(scope="module")
def cube():
    return lattice("sheet", 40, cell_mm=2, size_mm=4, resolution=16)


def test_lib3mf_reads_one_manifold_object_in_millimeters(cube, tmp_path):
    lib3mf = pytest.importorskip("lib3mf")
    cube.save(tmp_path / "cube.3MF")
    model = lib3mf.get_wrapper().CreateModel()
    reader = model.QueryReader("3mf")
    reader.SetStrictModeActive(True)
    reader.ReadFromFile(str(tmp_path / "cube.3MF"))
    meshes = model.GetMeshObjects()
    assert reader.GetWarningCount() == 0
    assert model.GetUnit() == lib3mf.ModelUnit.MilliMeter
    assert meshes.Count() == model.GetBuildItems().Count() == 1 and meshes.MoveNext()
    assert meshes.GetCurrentMeshObject().IsManifoldAndOriented()
    assert meshes.GetCurrentMeshObject().GetTriangleCount() == cube.triangles


def test_3mf_has_stl_volume_at_under_a_third_of_its_size(cube, read_valid_mesh):
    stl, threemf = cube.to_bytes("stl"), cube.to_bytes("3mf")
    assert read_valid_mesh(threemf, "3mf").volume == pytest.approx(
        read_valid_mesh(stl).volume, rel=1e-4
    )
    assert len(threemf) <= len(stl) / 3.3


def test_stl_normals_match_triangles(cube, read_valid_mesh):
    stl = cube.to_bytes("stl")
    normals = np.frombuffer(stl, [("normal", "<f4", 3), ("rest", "V38")], offset=84)["normal"]
    assert np.abs(normals - read_valid_mesh(stl).face_normals).max() < 1e-3


def test_peak_memory_is_independent_of_file_size(tmp_path):
    peaks = []
    for size_mm in (6, 16):
        result = lattice("network", 30, cell_mm=2, size_mm=size_mm, resolution=12)
        tracemalloc.start()
        result.save(tmp_path / "cube.stl", overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_interrupted_write_leaves_no_file(cube, tmp_path, monkeypatch):
    def write_partially(blocks, triangle_count, stream):
        stream.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(formats, "write_stl", write_partially)
    with pytest.raises(KeyboardInterrupt):
        cube.save(tmp_path / "cube.stl")
    assert not list(tmp_path.iterdir())


def test_unknown_suffix_raises_input_error(cube, tmp_path):
    with pytest.raises(InputError, match=r"\.stl or \.3mf"):
        cube.save(tmp_path / "cube.step")


def parse_model(content):
    return ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read("3D/3dmodel.model"))


def test_3mf_has_design_metadata_and_lies_in_positive_octant(save_stl, read_valid_mesh):
    block = save_stl(Manifold.cube((4, 4, 4)).translate((-3, 7, -1.5)))
    result = lattice("network", 30, cell_mm=2, fill=block, material="316L", resolution=8)
    content = result.to_bytes("3mf", {"laser_power_w": 200.0, "lab": "<Aston & Co>\0"})
    assert read_valid_mesh(content, "3mf").bounds == pytest.approx(
        np.array([[0, 7, 0], [4, 11, 4]])
    )
    metadata = {m.get("name"): m.text for m in parse_model(content).iterfind(".//{*}metadata")}
    assert metadata["gyropt:designed_density_pct"] == "30" and metadata["gyropt:material"] == "316L"
    assert metadata["gyropt:laser_power_w"] == "200" and metadata["gyropt:lab"] == "<Aston & Co> "
    assert metadata["gyropt:moved_by_mm"] == "3 0 1.5"


def test_lib3mf_reads_named_and_positioned_objects(cube):
    lib3mf = pytest.importorskip("lib3mf")
    objects = [
        ModelObject(cube.mesh, f'"C{n}"', {"laser_power_w": n}, (10 * n, 5, 0)) for n in (1, 2)
    ]
    write_3mf(objects, stream := io.BytesIO(), {"build": "March"})
    model = lib3mf.get_wrapper().CreateModel()
    reader = model.QueryReader("3mf")
    reader.SetStrictModeActive(True)
    reader.ReadFromBuffer(stream.getvalue())
    build_items = model.GetBuildItems()
    for n in (1, 2):
        assert build_items.MoveNext()
        item = build_items.GetCurrent()
        assert item.GetObjectResource().GetName() == f'"C{n}"'
        assert item.GetObjectResource().GetMetaDataGroup().GetMetaData(0).GetValue() == str(n)
        assert list(item.GetOutbox().MinCoordinate) == [10 * n, 5, 0]
    assert reader.GetWarningCount() == 0


@given(st.lists(st.integers(0, 2**31 - 1) | st.integers(0, 120), min_size=1), st.integers(1, 6))
def test_formatted_digits_match_python_format(numbers, min_width):
    text = fill_template(b"<%>", view_as_fields(format_digits(np.array(numbers), min_width)))
    assert text.decode() == "".join(f"<{number:0{min_width}}>" for number in numbers)


@pytest.mark.parametrize("zip64", [False, True])
def test_zip_round_trips_through_zipfile(zip64):
    members = {"empty": [], "a/long": [b"%d," % n * 999 for n in range(900)]}
    write_zip(members, stream := io.BytesIO(), zip64)
    with zipfile.ZipFile(stream) as archive:  # it checks each member's checksum
        assert {name: archive.read(name) for name in archive.namelist()} == {
            name: b"".join(chunks) for name, chunks in members.items()
        }


def test_stl_of_plain_arrays_round_trips():
    vertices, triangles = np.eye(3), np.array([[0, 1, 2]])
    block = triangles, np.full((1, 3), 3**-0.5), [vertices, vertices + 5]
    write_stl([block], 2, stream := io.BytesIO())
    assert np.array_equal(read_stl(stream.getvalue()), [vertices, vertices + 5])
