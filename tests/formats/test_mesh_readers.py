"""Mesh files give the solid that they define, or a message that names the cause."""

import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
import trimesh
from scipy.spatial.transform import Rotation
from trimesh.creation import box

from gyropt import InputError, Shape
from gyropt.geometry.solid_files import read_solid

PARTS = Path(__file__).parents[1] / "geometry" / "parts"
CUBE = box(bounds=[[0, 0, 0], [10, 10, 10]])
CUBE_STL = CUBE.export(file_type="stl")


@pytest.fixture
def read_content(tmp_path):
    """Return the volume of a file's solid, and its notes as one string."""

    def read_file(content, suffix):
        (path := tmp_path / f"part.{suffix}").write_bytes(content)
        notes = []
        return read_solid(path, None, notes).volume(), " ".join(notes)

    return read_file


def encode_obj(vertices, polygons):
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    lines += ["f " + " ".join(f"{index + 1}//1" for index in polygon) for polygon in polygons]
    return "\n".join(lines).encode()


def encode_ply(vertices, polygons, encoding):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment any text\nelement vertex {len(vertices)}\n"
        + "".join(f"property double {axis}\n" for axis in "xyz")
        + f"element face {len(polygons)}\nproperty uchar flags\n"
        "property list uchar int vertex_indices\nproperty float quality\nend_header\n"
    )
    rows = [("3d", *vertex) for vertex in vertices]
    rows += [(f"2B{len(polygon)}if", 7, len(polygon), *polygon, 0.5) for polygon in polygons]
    if encoding == "ascii":
        return (header + "".join(" ".join(map(str, row[1:])) + "\n" for row in rows)).encode()
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + row[0], *row[1:]) for row in rows)


def encode_polygons(vertices, polygons, encoding):
    if encoding == "obj":
        return encode_obj(vertices, polygons), "obj"
    return encode_ply(vertices, polygons, encoding), "ply"


def extrude_outline(outline, height):
    count = len(outline)
    vertices = np.array([(x, y, z) for z in (0, height) for x, y in outline], float)
    sides = [(i, (i + 1) % count, (i + 1) % count + count, i + count) for i in range(count)]
    return vertices, [range(count)[::-1], *sides, range(count, 2 * count)]


@pytest.mark.parametrize("encoding", ["obj", "ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("seed", range(6))
def test_concave_polygons_keep_their_area(tmp_path, encoding, seed):
    rng = np.random.default_rng(seed)
    squares = [
        shapely.box(x, y, x + 3, y + 3) for x, y in 3 * np.argwhere(rng.random((6, 6)) < 0.6)
    ]
    outline = max(shapely.get_parts(shapely.union_all(squares)), key=shapely.area).exterior
    if seed == 0:  # a concave quadrilateral
        outline = shapely.LinearRing([(0, 0), (5, 6), (10, 0), (5, 12)])
    vertices, polygons = extrude_outline(outline.coords[:-1], 5)
    content, suffix = encode_polygons(Rotation.random(rng=rng).apply(vertices), polygons, encoding)
    (path := tmp_path / f"part.{suffix}").write_bytes(content)
    shape, area = Shape(fill=path), shapely.Polygon(outline).area
    assert shape.volume_mm3 == pytest.approx(5 * area) and not shape.notes
    # A fan has the right signed volume too, but covers the notches.
    assert shape.envelope.manifold.surface_area() == pytest.approx(2 * area + 5 * outline.length)


@pytest.mark.parametrize("corner", range(4, 8))
def test_non_planar_quadrilateral_has_its_bilinear_volume(read_content, corner):
    vertices, polygons = extrude_outline([(0, 0), (10, 0), (10, 10), (0, 10)], 10)
    vertices[corner, 2] += 2
    volume, notes = read_content(encode_obj(vertices, polygons), "obj")
    assert volume == pytest.approx(1050) and "not planar" in notes


def test_relative_indices_count_back_from_each_face(read_content):
    lines = ["\ufeff# two bodies", "mtllib missing.mtl"]
    for offset in 0, 8:
        lines += [f"  v\t{x + offset} {y} {z} 0.5 0.5 0.5" for x, y, z in CUBE.vertices]
        lines += [f"f {a - 8}/1 {b - 8}/1 \\\r\n{c - 8}/1 # face" for a, b, c in CUBE.faces]
    assert read_content("\r\n".join(lines).encode(), "obj") == (pytest.approx(1800, 1e-4), "")


CUBE_OBJ = encode_obj(CUBE.vertices, CUBE.faces)
CUBE_PLY = encode_ply(CUBE.vertices, CUBE.faces, "ascii")
CUBE_ASCII_STL = CUBE.export(file_type="stl_ascii").encode()
CROSSED_OUTLINE = [(0, 0), (10, 0), (2, 12), (8, 12)]


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        (CUBE_OBJ + b"\nf 1 2 9", "obj", "not among the 8"),
        (CUBE_OBJ + b"\nf 0 1 2", "obj", "not among the 8"),
        (CUBE_OBJ + b"\nf -9 1 2", "obj", "not among the 8"),
        (CUBE_OBJ.replace(b".", b","), "obj", "'v 0,0 0,0 0,0' is not valid"),
        (CUBE_OBJ + b"\nsurf 0 1 0 1 1 2 3 4", "obj", "free-form"),
        (encode_obj(*extrude_outline(CROSSED_OUTLINE, 5)), "obj", "intersects itself"),
        (CUBE_PLY[:-20], "ply", "less data"),
        (CUBE_PLY.replace(b"face 12", b"face 11"), "ply", "more data"),
        (encode_ply(CUBE.vertices, CUBE.faces, "binary_big_endian")[:-3], "ply", "less data"),
        (CUBE_STL, "ply", "no PLY header"),
        (CUBE_STL + CUBE_STL, "stl", "684 more bytes than the 12 triangles"),
        (CUBE_ASCII_STL + b"\n" + CUBE_ASCII_STL[:-400], "stl", "facets give 12 triangles"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_name_the_cause(read_content, content, suffix, message):
    with pytest.raises(InputError, match=message):
        read_content(content, suffix)


@pytest.mark.parametrize("trailer", [b"\0\0", b"\r\n", b"\xff" * 49, bytes(512), b"endsolid " * 9])
def test_bytes_after_the_last_triangle_are_ignored(read_content, trailer):
    assert read_content(CUBE_STL + trailer, "stl") == (pytest.approx(1000), "")


def test_stl_with_a_zero_count_is_read_to_its_end(read_content):
    assert read_content(CUBE_STL[:80] + bytes(4) + CUBE_STL[84:], "stl")[0] == pytest.approx(1000)


@pytest.mark.parametrize(
    ("name", "volume_mm3"),
    [
        ("pillar_in_cavity.3mf", 616),
        ("inverted_bore.3mf", 840),
    ],
)
def test_3mf_files_follow_the_positive_fill_rule(name, volume_mm3):
    shape = Shape(fill=PARTS / name)
    assert shape.volume_mm3 == pytest.approx(volume_mm3) and not shape.notes


def make_shell(low, high, sign=1):
    mesh = box(bounds=[low, high])
    return trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::sign], process=False)


def encode_3mf(meshes, directory, transform="1 0 0 0 1 0 0 0 1 0 0 0"):
    """Return a 3MF with one object and one build item for each mesh."""
    objects = items = ""
    for number, mesh in enumerate(meshes, 1):
        vertices = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in mesh.vertices)
        faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in mesh.faces)
        objects += f'<object id="{number}"><mesh><vertices>{vertices}</vertices>'
        objects += f"<triangles>{faces}</triangles></mesh></object>"
        items += f'<item objectid="{number}" transform="{transform}"/>'
    path = directory / "package.zip"
    with (
        zipfile.ZipFile(path, "w") as archive,
        zipfile.ZipFile(PARTS / "with_support.3mf") as template,
    ):
        archive.writestr("_rels/.rels", template.read("_rels/.rels"))
        archive.writestr(
            "3D/3dmodel.model",
            '<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">'
            f"<resources>{objects}</resources><build>{items}</build></model>",
        )
    return path.read_bytes()


@pytest.mark.parametrize("seed", range(12))
def test_random_shells_fill_where_the_winding_number_is_positive(read_content, tmp_path, seed):
    rng = np.random.default_rng(seed)
    winding, shells = np.zeros((40, 40, 40), int), []
    # No two boxes share a coordinate, so none only touch.
    bounds = np.sort(np.array([rng.permutation(40)[:12] for _ in "xyz"]).T.reshape(6, 2, 3), axis=1)
    for (low, high), sign in zip(bounds, [1, -1, 1, 1, -1, rng.choice([1, -1])], strict=True):
        winding[*map(slice, low, high, strict=True)] += sign
        shells.append(make_shell(low, high, sign))
    meshes = shells if seed % 2 else [trimesh.util.concatenate(shells)]
    mirror = f"{-1 if seed % 3 else 1} 0 0 0 1 0 0 0 1 0 0 0"
    volume, _ = read_content(encode_3mf(meshes, tmp_path, mirror), "3mf")
    assert volume == pytest.approx(np.count_nonzero(winding > 0))


def test_inverted_3mf_shells_are_named(read_content, tmp_path):
    outside = make_shell((20, 0, 0), (24, 4, 4), -1)
    volume, notes = read_content(encode_3mf([CUBE, outside], tmp_path), "3mf")
    assert volume == pytest.approx(1000) and "64 mm³ at (22, 2, 2) faces inwards" in notes
    volume, notes = read_content(encode_3mf([outside], tmp_path), "3mf")
    assert volume == pytest.approx(64) and "inside out" in notes


CAVITY = (1, 1, 1), (9, 9, 9), -1
PILLAR = (3, 3, 0.5), (7, 7, 9.5), 1
MIRRORED_BODY = (10, 1, 1), (18, 9, 9), -1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("shells", "volume_mm3", "note"),
    [
        ([CAVITY, PILLAR], 616, ""),
        ([MIRRORED_BODY], 1512, ""),
        ([MIRRORED_BODY, ((12, 3, 3), (14, 5, 5), 1)], 1504, ""),
        ([((2, 2, 2), (6, 6, 6), 1)], 1000, "64 mm³ at (4, 4, 4) faces outwards inside another"),
    ],
)
def test_stl_shells_are_oriented_by_nesting(read_content, sign, shells, volume_mm3, note):
    meshes = [make_shell(low, high, sign * shell_sign) for low, high, shell_sign in shells]
    mesh = trimesh.util.concatenate([make_shell(*CUBE.bounds, sign), *meshes])
    volume, notes = read_content(mesh.export(file_type="stl"), "stl")
    assert volume == pytest.approx(volume_mm3, rel=1e-4)
    assert note in notes and bool(notes) == bool(note)


def test_inverted_stl_shell_across_the_surface_is_ambiguous(read_content):
    mesh = CUBE + make_shell((3, 3, -1), (7, 7, 11), -1)
    with pytest.raises(InputError, match=r"192 mm³ at \(5, 5, 5\).*a hole or a body"):
        read_content(mesh.export(file_type="stl"), "stl")


def test_shell_that_intersects_itself_is_rejected(read_content):
    torus = trimesh.creation.torus(5, 2)
    torus.vertices[:, 0] = np.abs(torus.vertices[:, 0] + 3)  # folds one side through the ring
    with pytest.raises(InputError, match="intersects itself"):
        read_content(torus.export(file_type="stl"), "stl")


@pytest.mark.parametrize("size_mm", [(10, 10, 10), (26, 10, 12), (52, 52, 26), (45, 20, 160)])
@pytest.mark.parametrize(("unit", "unit_mm"), [("m", 1000), ("in", 25.4), ("um", 0.001)])
def test_file_in_another_unit_needs_fill_unit(tmp_path, size_mm, unit, unit_mm):
    box(np.divide(size_mm, unit_mm)).export(path := tmp_path / "part.stl")
    with pytest.raises(InputError, match=f"in '{unit}' it is {size_mm[0]} × ") as raised:
        Shape(fill=path)
    assert raised.value.fields == ("fill_unit",)
    assert Shape(fill=path, fill_unit=unit).size_mm == pytest.approx(size_mm)


@pytest.mark.parametrize("side_mm", [1.5, 900])
def test_stated_unit_allows_an_unusual_size(tmp_path, side_mm):
    box([side_mm] * 3).export(path := tmp_path / "part.stl")
    with pytest.raises(InputError, match="give 'mm'"):
        Shape(fill=path)
    assert Shape(fill=path, fill_unit="mm").size_mm == pytest.approx([side_mm] * 3)
    with pytest.raises(InputError, match="implausible"):
        Shape(fill=path, fill_unit="um" if side_mm < 2 else "m")


def test_frame_in_meters_raises_instead_of_being_dropped(tmp_path):
    box(bounds=[[0, 0, 0.01], [0.01, 0.01, 0.012]]).export(path := tmp_path / "frame.stl")
    with pytest.raises(InputError, match=r"fill_unit: frame\.stl measures"):
        Shape(10, frame=path)


@pytest.mark.parametrize(
    "command",
    [
        "lattice --architecture network --density 30 --cell 2",
        "simulate --architecture network --density 30 --cell 2",
        "design --stiffness 30",
    ],
)
def test_each_command_names_the_fill_unit_flag(gyropt, tmp_path, command):
    box([2.05, 2.05, 1.02]).export(path := tmp_path / "cup.stl")
    outcome = gyropt(*command.split(), "--fill", path)
    assert outcome.code != 0 and "--fill-unit" in outcome.err
