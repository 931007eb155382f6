from pathlib import Path

import numpy as np
import pytest
from manifold3d import CrossSection, Manifold

from gyropt import InputError, Limits, Shape, Target, design, lattice
from gyropt.geometry.infill import Infill
from gyropt.geometry.part import Part
from gyropt.geometry.walls import find_thinnest_wall
from gyropt.meshing import mesher
from gyropt.meshing.lattice import Lattice, check_part_and_mesh
from gyropt.physics.part_checks import find_thin_walls
from gyropt.unit_cell.lattice_type import LatticeType

PARTS = Path(__file__).parents[1] / "geometry" / "parts"
NETWORK = Infill(LatticeType("network"), 30, 2)
LID = Manifold.cube((8, 8, 1)).translate((0, 0, 4))


def make_tube(radius, wall, segment_count):
    rings = [CrossSection.circle(r, segment_count) for r in (radius, radius - wall)]
    return (rings[0] - rings[1]).extrude(3)


def make_rib(root, tip, height):
    """Return a rib along y that tapers from the `root` thickness to the `tip` thickness."""
    section = (-root / 2, 0), (root / 2, 0), (-tip / 2, height), (tip / 2, height)
    return Manifold.hull_points([(x, y, z) for x, z in section for y in (-2, 2)])


@pytest.fixture
def make_framed_part(save_stl):
    """Return a box with a solid lid, on whose centre a feature stands."""

    def make_part(feature, angle_deg=0):
        frame = LID + feature.rotate((0, 0, angle_deg)).translate((4, 4, 4.99))
        return Part(Shape((8, 8, 4), frame=save_stl(frame)), NETWORK)

    return make_part


THIN_WALLS = {
    "web": make_rib(0.15, 0.15, 3),
    "low web": make_rib(0.15, 0.15, 0.8),
    "fine web": make_rib(0.15, 0.15, 3).refine_to_length(0.1),
    "tapered web": make_rib(0.45, 0.15, 4),
    "coarse tube": make_tube(3, 0.155, 12),
    "fine tube": make_tube(1, 0.15, 256),
    "pin": Manifold.cylinder(2, 0.075, 0.075, 24),
    "web beside a block": make_rib(0.15, 0.15, 3)
    + Manifold.cube((2, 4, 3)).translate((0.25, -2, 0)),
    "plate on a post": Manifold.cube((1, 1, 2))
    + Manifold.cube((4, 4, 0.15)).translate((-2, -2, 2)),
}


@pytest.mark.parametrize("name", THIN_WALLS)
def test_thin_wall_is_found_with_its_position(make_framed_part, name):
    part = make_framed_part(THIN_WALLS[name], angle_deg=25)
    (wall,) = find_thin_walls(part)
    assert wall.name == "wall of the frame" and wall.thickness_mm == pytest.approx(0.15, abs=0.01)
    assert wall.position_mm[2] > 5
    assert part.shape.frame.manifold.winding_number(np.array([wall.position_mm])) == [1]


def make_thread_run_out():
    """Return a ridge beside a post, whose thickness falls to zero at 3°, as a thread's does."""
    ridge = Manifold.hull_points(
        [(x, y, z) for x in (-0.1, 0.3) for y, z in ((-3, 1), (3, 1), (3, 1.3))]
    )
    return ridge + Manifold.cube((2, 6, 2)).translate((-2, -3, 0))


SHARP_EDGES = {
    "ridge tooth": make_rib(0.7, 0, 2),
    "flat-tipped tooth": make_rib(0.9, 0.1, 2),
    "spike": Manifold.cylinder(2, 0.4, 0, 32),
    "run-out": make_thread_run_out(),
}


@pytest.mark.parametrize("name", SHARP_EDGES)
def test_tips_and_run_outs_are_not_walls(make_framed_part, name):
    assert check_part_and_mesh(make_framed_part(SHARP_EDGES[name], angle_deg=25)) == {}


def test_threaded_hole_of_a_lumbar_cage_has_no_thin_wall():
    frame = Shape(fill=PARTS / "lumbar_frame.3mf").envelope
    assert find_thinnest_wall(frame, 0.2) is None


def test_thinnest_wall_does_not_depend_on_the_limit(make_framed_part):
    part = make_framed_part(make_rib(0.2, 0.2, 3), angle_deg=25)
    assert find_thin_walls(part, 0.2) == find_thin_walls(part, 0.2001) == []
    walls = [find_thin_walls(part, limit_mm)[-1] for limit_mm in (0.21, 0.5, 2)]
    assert [wall.thickness_mm for wall in walls] == [0.2] * 3


def test_position_is_in_the_message_and_the_json(gyropt, save_stl):
    frame = save_stl(LID + Manifold.cube((0.1, 1.5, 1.5)).translate((6.95, 1, 5)))
    options = "lattice --architecture network --density 30 --cell 2 --size 8x8x4 --json"
    outcome = gyropt(*options.split(), "--frame", frame)
    (wall,) = outcome.json["thin_walls"]
    assert wall["position_mm"] == pytest.approx([7, 1.75, 5.75], abs=0.75)
    assert outcome.json["printability"] == ["thin-wall"] and "0.1 mm at (7, " in outcome.err


def test_thin_wall_of_a_graded_lattice_is_at_its_light_end():
    part = lattice("sheet", (40, 10), cell_mm=2, size_mm=8, grade="x", meshed=False).part
    (wall,) = find_thin_walls(part)
    assert wall.position_mm[0] == pytest.approx(8, abs=0.2)


def make_drained_shape(save_stl, radius):
    shell = Manifold.cube((6, 6, 6)).translate((-1, -1, -1)) - Manifold.cube((4, 4, 4))
    hole = Manifold.cylinder(3, radius, radius, 24).translate((1.25, 1.5, 3))
    return Shape(4, frame=save_stl(shell - hole))


SHEET = Infill(LatticeType("sheet"), 35, 2)
UNSAVEABLE = {
    "skin and plates": ("sealed-powder", Shape(6, skin_mm=0.3, plate_mm=0.3), SHEET),
    "closed pores": ("sealed-powder", Shape(6), Infill(LatticeType("sheet"), 99, 2)),
    "slab of half a cell": (
        "loose-lattice",
        Shape((1, 6, 6)),
        Infill(LatticeType("network"), 12, 2),
    ),
}


@pytest.mark.parametrize("name", UNSAVEABLE)
def test_unsaveable_part_fails_a_check_without_raising(name):
    check, shape, infill = UNSAVEABLE[name]
    assert check in check_part_and_mesh(Part(shape, infill))
    with pytest.raises(InputError):
        Lattice(Part(shape, infill)).to_bytes("stl")


def test_each_labyrinth_of_a_sheet_needs_an_opening(save_stl, read_valid_mesh):
    sealed, drained = (Part(make_drained_shape(save_stl, radius), SHEET) for radius in (0.3, 1.1))
    assert list(check_part_and_mesh(sealed)) == ["sealed-powder"]
    assert check_part_and_mesh(drained) == {}
    assert read_valid_mesh(Lattice(drained).to_bytes("stl"))
    with pytest.raises(InputError, match="powder cannot get out"):
        Lattice(sealed).to_bytes("stl")


def test_part_thinner_than_half_a_cell_fails_without_raising(save_stl):
    foil = save_stl(Manifold.cube((8, 8, 0.3)).rotate((40, 30, 0)))
    assert list(check_part_and_mesh(Part(Shape(fill=foil), NETWORK))) == ["loose-lattice"]


def test_mesh_over_the_triangle_limit_fails(cage, monkeypatch):
    assert check_part_and_mesh(Part(cage, NETWORK)) == {}
    monkeypatch.setattr(mesher, "MAX_BAND_TRIANGLES", 100)
    assert list(check_part_and_mesh(Part(cage, NETWORK))) == ["mesh-limit"]


@pytest.mark.parametrize("min_wall_mm", [0.2, 0.2001])
def test_design_reports_a_fixed_thin_lattice_at_any_limit(min_wall_mm):
    limits = Limits(relative_density_pct=20, unit_cell_size_mm=2, min_wall_mm=min_wall_mm)
    assert "thin-wall" in design("sheet", Target((500, 20_000)), limits).best["printability"]
