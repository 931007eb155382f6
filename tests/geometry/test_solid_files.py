import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from trimesh.creation import box, icosphere, torus

from gyropt import InputError, Shape, lattice

PARTS = Path(__file__).with_name("parts")


@pytest.fixture
def save_file(tmp_path):
    """Save a mesh or bytes as a file, and return the path."""

    def save_content(content, name="part.stl"):
        path = tmp_path / name
        path.write_bytes(content) if isinstance(content, bytes) else content.export(path)
        return path

    return save_content


@pytest.fixture
def fill_file(save_file):
    """Save a mesh or bytes as a file, and return the lattice that fills it."""

    def save_and_fill(content, name="part.stl", **options):
        options = {"cell_mm": 2, "resolution": 10} | options
        return lattice("sheet", 35, fill=save_file(content, name), **options)

    return save_and_fill


def test_filled_box_equals_the_primitive_box_at_the_file_position(fill_file, read_valid_mesh):
    bounds = np.array([[-1, 30, 5], [3, 34, 8]])
    mesh = read_valid_mesh(fill_file(box(bounds=bounds)).to_bytes("stl"))
    plain = lattice("sheet", 35, cell_mm=2, size_mm=(4, 4, 3), resolution=10)
    assert mesh.bounds == pytest.approx(bounds)
    assert mesh.volume == pytest.approx(plain.volume_mm3, rel=2e-3)


def test_filled_sphere_stays_inside_its_surface(fill_file, read_valid_mesh):
    ball = icosphere(3, radius=3)
    result = fill_file(ball)
    mesh = read_valid_mesh(result.to_bytes("stl"))
    assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(3, abs=0.01)
    assert result.relative_density_pct == pytest.approx(100 * mesh.volume / ball.volume, abs=0.01)
    assert result.relative_density_pct == pytest.approx(35, abs=1)


def test_holes_and_cavities_stay_empty(fill_file, read_valid_mesh):
    ring = torus(2.5, 1.3, 16, 12).apply_transform(
        trimesh.transformations.rotation_matrix(1, [1, 2, 0])
    )
    cavity = icosphere(2, radius=1.2)
    cavity.invert()
    for part in (ring, icosphere(1, radius=3) + cavity):
        result = fill_file(part, plate_mm=0.4)
        assert np.linalg.norm(read_valid_mesh(result.to_bytes("stl")).vertices, axis=1).min() > 1.15


def test_overlapping_shells_are_united(fill_file):
    united = fill_file(box(bounds=[[0, 0, 0], [4, 4, 3]]) + box(bounds=[[0, 0, 1], [4, 4, 4]]))
    assert united.relative_density_pct == pytest.approx(35, abs=0.05)


def test_solid_is_independent_of_file_format_and_winding(save_file):
    part = icosphere(1, radius=2.2)
    faces, ascii_stl = part.faces, part.export(file_type="stl_ascii").encode()
    some_flipped = np.where(np.arange(len(faces))[:, None] % 3 == 0, faces[:, ::-1], faces)
    with_needle = np.vstack([faces, [[0, 0, 1]]])

    def read_envelope(*arguments, **options):
        return Shape(fill=save_file(*arguments), **options).envelope

    envelopes = [
        read_envelope(ascii_stl, "PART.STL"),
        read_envelope(b"\xef\xbb\xbf" + ascii_stl.upper().replace(b"\n", b"\r\n")),
        read_envelope(b"solid" + part.export(file_type="stl")[5:]),
        read_envelope(part.copy().apply_scale(1 / 25.4), fill_unit="in"),
        *(read_envelope(part, f"part.{suffix}") for suffix in ("stl", "obj", "ply", "3mf")),
        *(
            read_envelope(trimesh.Trimesh(part.vertices, variant, process=False))
            for variant in (faces[:, ::-1], some_flipped, with_needle)
        ),
    ]
    for envelope in envelopes:
        assert len(envelope.faces) == len(faces)
        assert envelope.volume_mm3 == pytest.approx(part.volume, rel=1e-5)
        assert envelope.bounds_mm == pytest.approx(part.bounds, abs=1e-5)


CUBE = box([4, 4, 4])
FOIL = box([6, 6, 1e-4]).apply_transform(trimesh.transformations.rotation_matrix(1, [1, 2, 0]))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (trimesh.Trimesh(CUBE.vertices, CUBE.faces[1:]), {}, "not closed: 3 edges"),
        (trimesh.Trimesh(CUBE.vertices, [[0, 1, 2], [2, 1, 0]]), {}, "encloses no volume"),
        (CUBE + CUBE.copy().apply_translation([6, 0, 0]), {}, "separate bodies"),
        (FOIL, {}, "would not hold together"),
        (box([0.004] * 3), {}, "fill_unit"),
        (CUBE.copy().apply_translation([9000, 0, 0]), {}, "from the origin"),
        (CUBE, {"fill_unit": "furlong"}, "mm, um, cm, m or in"),
        (CUBE, {"name": "part.3mf", "fill_unit": "in"}, "states its own unit"),
        (CUBE.export(file_type="stl")[:-30], {}, "cut short"),
        (b"", {}, "cut short"),
        (b"ISO-10303-21;", {"name": "part.iges"}, "stl, 3mf, obj, ply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_raises(fill_file, content, options, message):
    with pytest.raises(InputError, match=message):
        fill_file(content, **options)


@pytest.mark.parametrize(
    ("name", "size_mm", "volume_mm3", "note"),
    [
        ("negative_volume.3mf", [8, 8, 8], 512 - 128, ""),
        ("with_support.3mf", [6, 6, 6], 216, "solidsupport"),
        ("two_objects_in_cm.3mf", [10, 7, 7], 382, ""),
        ("rod_in_cm.step", [6, 6, 8], 72 * np.pi, ""),
    ],
)
def test_exported_files_have_the_expected_size_and_volume(name, size_mm, volume_mm3, note):
    shape = Shape(fill=PARTS / name)
    assert shape.size_mm == pytest.approx(size_mm, abs=0.01)
    assert shape.volume_mm3 == pytest.approx(volume_mm3, rel=0.002)
    assert note in "".join(shape.notes) and len(shape.notes) == bool(note)


def test_required_3mf_extension_raises():
    with pytest.raises(InputError, match="requires the 3MF extension beamlattice"):
        Shape(fill=PARTS / "beam_extension.3mf")


def test_step_without_the_extra_names_it_in_the_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(InputError, match=r"gyropt\[step\]"):
        Shape(fill=PARTS / "rod_in_cm.step")


def write_3mf(path, parts):
    """Write a 3MF whose models hold the given XML, with a 4 mm cube in place of each CUBE."""
    vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in CUBE.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in CUBE.faces)
    mesh = f"<mesh><vertices>{vertices}</vertices><triangles>{faces}</triangles></mesh>"
    schemas = "http://schemas.microsoft.com/3dmanufacturing"
    start = f'<model xmlns="{schemas}/core/2015/02" xmlns:p="{schemas}/production/2015/06" '
    with (
        zipfile.ZipFile(path, "w") as target,
        zipfile.ZipFile(PARTS / "with_support.3mf") as template,
    ):
        target.writestr("_rels/.rels", template.read("_rels/.rels"))
        for name, xml in parts.items():
            model = f'{start} requiredextensions="p">{xml.replace("CUBE", mesh)}</model>'
            target.writestr(name, model if name.endswith(".model") else xml)
    return path


def test_external_3mf_components_are_transformed_and_subtracted(tmp_path):
    parts = {
        "3D/3dmodel.model": '<resources><object id="3"><components>'
        '<component p:path="/3D/a.model" objectid="1"/>'
        '<component p:path="/3D/a.model" objectid="2" transform="1 0 0 0 1 0 0 0 1 3 0 0"/>'
        "</components></object></resources>"
        '<build><item objectid="3" transform="-2 0 0 0 1 0 0 0 1 10 0 0"/></build>',
        "3D/a.model": '<resources><object id="1">CUBE</object><object id="2">CUBE</object>'
        "</resources>",
        "Metadata/model_settings.config": '<config><object id="3">'
        '<part id="1" subtype="normal_part"/><part id="2" subtype="negative_part"/>'
        "</object></config>",
    }
    shape = Shape(fill=write_3mf(tmp_path / "part.3mf", parts))
    assert shape.bounds_mm.tolist() == [[8, -2, -2], [14, 2, 2]]


def test_recursive_3mf_component_raises(tmp_path):
    loop = '<object id="1"><components><component objectid="1"/></components></object>'
    model = f'<resources>{loop}</resources><build><item objectid="1"/></build>'
    with pytest.raises(InputError, match="Cannot read"):
        Shape(fill=write_3mf(tmp_path / "part.3mf", {"3D/3dmodel.model": model}))


def test_tiny_holes_in_a_scan_are_closed_and_reported(fill_file):
    ball = icosphere(3, radius=2.5)
    result = fill_file(trimesh.Trimesh(ball.vertices, np.delete(ball.faces, [5, 400, 401, 900], 0)))
    assert result.part.shape.volume_mm3 == pytest.approx(ball.volume, rel=1e-4)
    assert re.match(r"Closed \d small holes in part.stl", result.notes[0])


def test_bodies_that_share_faces_in_one_file_are_one_solid(tmp_path):
    bodies = [trimesh.load_mesh(PARTS / f"cage_{name}.stl") for name in ("core", "frame")]
    trimesh.util.concatenate(bodies).export(tmp_path / "both.stl")
    envelope = Shape(fill=tmp_path / "both.stl").envelope
    assert envelope.manifold.surface_area() == pytest.approx(1374.7, rel=0.002)


def test_corrupt_step_file_prints_nothing(tmp_path, capfd):
    (path := tmp_path / "cut.step").write_bytes((PARTS / "rod_in_cm.step").read_bytes()[:1500])
    with pytest.raises(InputError, match=r"cut\.step"):
        Shape(fill=path)
    print("still open")
    assert capfd.readouterr().out == "still open\n"
