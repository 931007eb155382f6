from pathlib import Path

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from gyropt import InputError, Shape, lattice
from gyropt.core.surface import evaluate_gyroid
from gyropt.geometry import assembly
from gyropt.geometry.polyhedron import extract_mesh_arrays
from gyropt.meshing.mesh import EMPTY

PARTS = Path(__file__).parents[1] / "geometry" / "parts"
NETWORK = {"architecture": "network", "density_pct": 30, "cell_mm": 2.5, "resolution": 10}


def make_cylinder(height, radius, segment_count=24):
    return Manifold.cylinder(height, radius, radius, segment_count)


def test_cage_is_one_body_that_contains_its_frame(cage, read_valid_mesh, to_manifold):
    result = lattice("network", 30, cell_mm=3, shape=cage, resolution=8)
    mesh = read_valid_mesh(result.to_bytes("stl"))
    frame, whole = (trimesh.load_mesh(PARTS / f"cage_{name}.stl") for name in ("frame", "whole"))
    assert mesh.bounds == pytest.approx(frame.bounds, abs=1e-3)
    assert (to_manifold(frame) - to_manifold(mesh)).volume() < 1e-4 * frame.area  # 0.1 µm deep
    assert (to_manifold(mesh) - to_manifold(whole)).volume() < 1e-4 * whole.area
    assert mesh.volume == pytest.approx(442.8 + 0.3 * 1672.2, rel=0.02)
    assert result.printability == [] and result.voids_filled == 0


@pytest.mark.parametrize("angles_deg", [(0, 0, 0), (20, 35, 10)])
def test_differently_tessellated_faces_are_fused(
    save_stl, read_valid_mesh, to_manifold, angles_deg
):
    core, ring = (
        make_cylinder(4, 2.5).rotate(angles_deg),
        (make_cylinder(4, 3.2, 40) - make_cylinder(4, 2.5, 37)).rotate(angles_deg),
    )
    result = lattice(**NETWORK, fill=save_stl(core), frame=save_stl(ring))
    assert "Closed gaps of up to 0.02" in result.notes[0]
    # A gap would leave the thin layer between the two bodies empty, or nearly so.
    layer = (make_cylinder(4, 2.5, 37) - make_cylinder(4, 2.48, 37)).rotate(angles_deg)
    inner_layer = (make_cylinder(4, 2.46, 37) - make_cylinder(4, 2.44, 37)).rotate(angles_deg)
    metal = to_manifold(read_valid_mesh(result.to_bytes("stl")))
    assert (metal ^ layer).volume() == pytest.approx((metal ^ inner_layer).volume(), rel=0.1)


def test_multiple_frames_fuse_with_box_core(save_stl, read_valid_mesh):
    lid = Manifold.cube((5, 5, 1)).translate((0, 0, 5))
    wall = Manifold.cube((1, 5, 6)).translate((5, 0, 0))
    result = lattice(**NETWORK, size_mm=5, frame=[save_stl(lid), save_stl(wall)])
    assert read_valid_mesh(result.to_bytes("3mf"), "3mf").volume == pytest.approx(
        55 + 37.5, rel=0.002
    )
    assert result.size_mm == [6, 5, 6]


def test_frame_inside_core_stays_solid(save_stl, read_valid_mesh):
    ring = make_cylinder(5, 2.5) - make_cylinder(5, 2)
    result = lattice(**NETWORK, fill=save_stl(make_cylinder(5, 2.5)), frame=save_stl(ring))
    expected = ring.volume() + 0.3 * make_cylinder(5, 2).volume()
    assert read_valid_mesh(result.to_bytes("stl")).volume == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (Manifold.cube((5, 5, 1)).translate((0, 0, 5.5)), "nearest 0.5 mm"),
        (Manifold.cube((6, 6, 6)), "covers the whole core"),
        (Manifold.cube((7, 7, 7)).translate((-1, -1, -1)) - Manifold.cube((5, 5, 5)), "powder"),
    ],
)
def test_invalid_frame_raises_input_error(save_stl, frame, message):
    with pytest.raises(InputError, match=message) as raised:
        lattice(**NETWORK, size_mm=5, frame=save_stl(frame), meshed=False)
    assert raised.value.field == "frame"


@pytest.mark.parametrize("core", [{"size_mm": 6}, {"fill": PARTS / "cage_whole.stl"}])
def test_skin_with_plates_raises_sealed_powder_error(core):
    with pytest.raises(InputError, match="powder cannot get out"):
        lattice(**NETWORK, **core, skin_mm=0.2, plate_mm=0.2, meshed=False)


def test_meshing_raises_if_hole_drains_only_one_labyrinth(save_stl):
    shell = Manifold.cube((6, 6, 6)).translate((-1, -1, -1)) - Manifold.cube((4, 4, 4))
    frame = save_stl(shell - make_cylinder(3, 0.3).translate((1.25, 1.5, 3)))
    lattice("sheet", 35, cell_mm=2, size_mm=4, frame=frame, meshed=False)
    with pytest.raises(InputError, match="powder cannot get out"):
        lattice("sheet", 35, cell_mm=2, size_mm=4, frame=frame, resolution=10)


def test_cylinder_skin_has_requested_thickness(read_valid_mesh, to_manifold):
    result = lattice(**NETWORK, cylinder_mm=(5, 2.5), skin_mm=0.4)
    metal = to_manifold(read_valid_mesh(result.to_bytes("stl"))).translate((-2.5, -2.5, 0))
    assert (make_cylinder(2.5, 2.495, 256) - make_cylinder(2.5, 2.105, 256) - metal).volume() < 1e-3
    assert (make_cylinder(2.5, 2.09, 256) - make_cylinder(2.5, 2.08, 256) - metal).volume() > 0.15


def test_thin_pin_stays_solid(read_valid_mesh, to_manifold):
    result = lattice(**NETWORK, fill=PARTS / "thin_pin.stl")
    mesh = read_valid_mesh(result.to_bytes("stl"))
    assert mesh.extents[2] == pytest.approx(13.9, abs=1e-3)
    pin = to_manifold(mesh).trim_by_plane((0, 0, 1), 2.9)
    assert pin.volume() == pytest.approx(9, rel=1e-3)
    (feature,) = result.to_dict()["thin_features"]
    assert feature["size_mm"] == pytest.approx([1, 1, 9.9], abs=0.75)
    assert "kept as solid metal" in result.notes[0]


BASE = Manifold.cube((6, 6, 4))


@pytest.mark.parametrize(
    "feature",
    [
        make_cylinder(1.5, 0.4).translate((2, 2.5, 4)),
        make_cylinder(8, 0.8).translate((2, 2.5, 4)),
        Manifold.cube((0.12, 4, 3)).translate((3, 1, 4)),
        make_cylinder(3, 0.4).translate((2.7, 3.1, 4)),
    ],
    ids=["stub", "rod", "fin", "neck"],
)
def test_thin_feature_is_preserved(save_stl, read_valid_mesh, to_manifold, feature, request):
    top = [BASE.translate((0, 0, 7))] if "neck" in request.node.name else []
    result = lattice(
        "network", 15, cell_mm=2.5, fill=save_stl(sum(top, BASE + feature)), resolution=10
    )
    metal = to_manifold(read_valid_mesh(result.to_bytes("stl")))
    assert (feature - metal).volume() < 0.02 * feature.volume()
    assert result.volume_mm3 < 0.2 * (1 + len(top)) * BASE.volume() + feature.volume()
    assert result.printability == (["thin-wall"] if "fin" in request.node.name else [])


@pytest.mark.parametrize("size", [(7.3, 6.1, 6.6), (12, 12, 1.6), (2.2, 2.2, 2.2)])
@pytest.mark.parametrize(("architecture", "density"), [("network", 15), ("sheet", 30)])
def test_box_corners_are_not_thin_features(save_stl, size, architecture, density):
    block = save_stl(Manifold.cube(size))
    shape = Shape(fill=block, fill_unit="mm")
    assert not lattice(architecture, density, cell_mm=2, shape=shape, meshed=False).part.notes


def test_thin_frame_fails_wall_check(save_stl):
    thin_frame = save_stl(Manifold.cube((5, 5, 0.1)).translate((0, 0, 5)))
    result = lattice(**NETWORK, size_mm=5, frame=thin_frame, meshed=False)
    assert result.printability == ["thin-wall"] and "frame is 0.1 mm" in result.notes[0]


@pytest.mark.parametrize(("architecture", "surface"), [("sheet", "diamond"), ("network", "gyroid")])
def test_cut_matches_manifold3d(save_stl, read_valid_mesh, to_manifold, architecture, surface):
    """The core has uncut cells, which both file formats must join to the cut ones."""
    core = Manifold.cube((4.9, 5.2, 5.3)).rotate((7, 11, 5))
    frame = Manifold.cube((2, 7, 7)).translate((4.5, -1, -1))
    options = {"cell_mm": 1.5, "surface": surface, "resolution": 10}
    result = lattice(architecture, 40, fill=save_stl(core), frame=save_stl(frame), **options)
    assert (result.mesh.block_ids != EMPTY).any()
    mesh = read_valid_mesh(result.to_bytes("3mf"), "3mf")
    assert len(mesh.faces) == len(read_valid_mesh(result.to_bytes("stl")).faces) == result.triangles

    box = to_manifold(
        read_valid_mesh(lattice(architecture, 40, size_mm=7.5, **options).to_bytes("stl"))
    )
    expected = (box.translate(result.part.bounds_mm[0]) ^ core) + frame
    assert result.volume_mm3 == pytest.approx(mesh.volume, rel=1e-5)
    assert mesh.volume == pytest.approx(expected.volume(), rel=1e-3)
    assert result.surface_area_mm2 == pytest.approx(expected.surface_area(), rel=0.01)


def test_cut_lattice_is_within_10_um_of_the_surface(save_stl):
    ball = Manifold.sphere(2.5, 32)
    result = lattice("network", 30, cell_mm=1.5, fill=save_stl(ball))
    vertices, triangles = result.mesh.to_arrays()
    centroids = vertices[triangles].mean(axis=1)
    points = centroids[np.array(ball.winding_number(1.0001 * centroids)) == 1]
    X, Y, Z = 2 * np.pi / 1.5 * (points + 2.5).T
    pairs = [(X, Y, Z), (Y, Z, X), (Z, X, Y)]
    gradient = [np.cos(a) * np.cos(b) - np.sin(c) * np.sin(a) for a, b, c in pairs]
    excess = evaluate_gyroid(X, Y, Z) - result.part.infill.cells[0].level
    assert 0.004 < np.abs(excess / np.linalg.norm(gradient, axis=0)).max() * 1.5 / 2 / np.pi <= 0.01


def test_slightly_self_intersecting_core_gives_a_closed_mesh(tmp_path, read_valid_mesh):
    vertices, faces = extract_mesh_arrays(Manifold.cube((12, 12, 3)).refine(12))
    vertices[np.linalg.norm(vertices - (6, 6, 3), axis=1).argmin(), 2] = -2.5
    trimesh.Trimesh(vertices, faces, process=False).export(tmp_path / "spike.stl")
    result = lattice("sheet", 40, cell_mm=3, fill=tmp_path / "spike.stl", resolution=16)
    assert Shape(fill=tmp_path / "spike.stl").core.manifold.winding_number([(6, 6, -1)]) == [-1]
    assert read_valid_mesh(result.to_bytes("stl")).volume == pytest.approx(0.4 * 432, rel=0.15)


@pytest.mark.parametrize(
    ("cell_mm", "message"), [(1, "surface cuts, and the limit is 40"), (0.1, "1,000,000 cells")]
)
def test_oversized_mesh_is_refused_before_its_frame_is_fused(monkeypatch, cell_mm, message):
    monkeypatch.setattr(assembly, "close_gaps", None)
    files = {"fill": PARTS / "cage_core.stl", "frame": PARTS / "cage_frame.stl"}
    with pytest.raises(InputError, match=message):
        lattice("sheet", 35, cell_mm=cell_mm, resolution=64, **files)


def test_progress_callback_can_stop_meshing_and_writing(save_stl, tmp_path):
    def stop(completed_count, total_count):
        assert 0 < completed_count <= total_count
        raise KeyboardInterrupt

    options = {**NETWORK, "fill": save_stl(BASE)}
    with pytest.raises(KeyboardInterrupt):
        lattice(**options, progress=stop)
    for name in "part.stl", "part.3mf":
        with pytest.raises(KeyboardInterrupt):
            lattice(**options).save(tmp_path / name, progress=stop)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("x", [1, 1.6, 2.2, 2.8])
def test_small_frame_connects_to_lattice_at_any_position(save_stl, read_valid_mesh, x):
    frame = save_stl(Manifold.cube((0.5, 0.5, 1)).translate((x, 2, 4)))
    result = lattice("network", 15, cell_mm=2.5, size_mm=(5, 5, 4), frame=frame, resolution=12)
    assert read_valid_mesh(result.to_bytes("stl")).extents[2] == pytest.approx(5)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (Manifold.cube((4, 4, 4)) - Manifold.cube((2, 2, 2)).translate((1, 1, 1)), "cavity of 8 "),
        (Manifold.cube((4, 4, 4)).translate((0, 4, 0)), "only at an edge"),
    ],
)
def test_unprintable_frame_raises_input_error(save_stl, frame, message):
    with pytest.raises(InputError, match=message):
        lattice("sheet", 30, cell_mm=2, size_mm=4, frame=save_stl(frame.translate((4, 0, 0))))


def test_short_pins_do_not_make_adjacent_edges_solid(save_stl):
    pins = [Manifold.cylinder(1.4, 0.4).translate((x, 1.2, 4.9)) for x in (1, 4.3, 7.9)]
    block = save_stl(sum(pins, Manifold.cube((10, 6, 5))))
    features = lattice("network", 30, cell_mm=2.5, fill=block, meshed=False).part.thin_features
    assert len(features) == 3 and max(feature.size_mm[0] for feature in features) < 2
