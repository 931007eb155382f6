from pathlib import Path

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from gyropt import InputError, Shape
from gyropt.geometry.polyhedron import extract_mesh_arrays
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.contact import SEATING_LENGTH_MM, Contact

PARTS = Path(__file__).with_name("parts")


def load_shape(core, frame=None):
    return Shape(fill=PARTS / f"{core}.stl", frame=PARTS / f"{frame}.stl" if frame else ())


@pytest.fixture
def find_top(tmp_path):
    def find(body, platens="rigid"):
        trimesh.Trimesh(*extract_mesh_arrays(body)).export(tmp_path / "body.stl")
        return Contact.from_shape(Shape(fill=tmp_path / "body.stl"), platens).top

    return find


def build_box(size, corner=(0, 0, 0)):
    return Manifold.cube(size).translate(corner)


def build_wedge(slope):
    return Manifold.hull_points(
        [(x, y, z) for x in (0, 20) for y in (0, 10) for z in (0, 8 + slope * x)]
    )


@pytest.mark.parametrize(
    ("core", "frame", "platens", "area_mm2"),
    [
        ("teeth_core", "teeth_flat_frame", "rigid", 18),
        ("teeth_core", "teeth_flat_frame", "embedded", 200),
        ("tray", None, "rigid", 372),
        ("tray", None, "embedded", 1120),
        ("web_core", "web_frame_b", "rigid", 2500),
    ],
)
def test_contact_area_is_that_of_the_drawing(core, frame, platens, area_mm2):
    top = Contact.from_shape(load_shape(core, frame), platens).top
    assert (top.area_mm2, top.seating_mm) == pytest.approx((area_mm2, 0), rel=0.01)


@pytest.mark.parametrize("depth_mm", [0.02, 0.5, 3])
def test_recess_is_not_touched_at_any_depth(find_top, depth_mm):
    pocketed = build_box((20, 10, 8)) - build_box((18, 8, 5), (1, 1, 8 - depth_mm))
    assert find_top(pocketed).area_mm2 == pytest.approx(56)


@pytest.mark.parametrize("height_mm", [0.05, 0.5, 6])
@pytest.mark.parametrize("corner", [(7, 3, 0), (0, 0, 0)])
def test_boss_is_touched_without_its_shoulder(find_top, height_mm, corner):
    top = find_top(build_box((20, 10, 8)) + build_box((6, 4, 8 + height_mm), corner))
    assert top.area_mm2 == pytest.approx(24)


@pytest.mark.parametrize("slope", [0.05, 0.27, 0.5])
def test_platen_follows_a_wedge_with_a_window(find_top, slope):
    top = find_top(build_wedge(slope) - build_box((10, 4, 30), (5, 3, -1)))
    assert (top.area_mm2, top.mean_z_mm) == pytest.approx((160, 8 + 10 * slope), rel=1e-4)


def test_platen_follows_a_dome_up_to_30_degrees(find_top):
    dome = Manifold.sphere(20, 128).trim_by_plane((0, 0, 1), 0)
    assert find_top(dome).area_mm2 == pytest.approx(np.pi * 10**2, rel=0.06)


def test_platen_touches_every_tooth_on_an_arc(find_top):
    body = build_box((22, 10, 6), (-11, 0, 0))
    for x in range(-10, 11, 2):
        ridge = [(x - 1, 6), (x + 1, 6), (x, 8 - x**2 / 100)]
        body += Manifold.hull_points([(u, y, z - 1e-3) for u, z in ridge for y in (0, 10)])
    touched_x = find_top(body).touching_mm[..., 0].mean(axis=1)
    assert set(2 * np.round(touched_x / 2)) == set(range(-10, 11, 2))


def test_ridge_seats_by_the_seating_length():
    contact = Contact.from_shape(load_shape("sawtooth"))
    assert contact.top.seating_mm == pytest.approx(SEATING_LENGTH_MM, abs=0.005)
    assert contact.bottom.seating_mm == 0
    assert "seated" in contact.notes[0]


def test_pyramid_seats_to_the_width_of_the_rule():
    """A tip of width w and taper t has an area w² that grows by 2 w t per unit of depth."""
    top = Contact.from_shape(load_shape("teeth_core", "teeth_sharp_frame")).top
    width_mm, drawn_mm = np.sqrt(top.area_mm2 / 36), np.sqrt(1.2 / 36)
    taper = (width_mm - drawn_mm) / top.seating_mm
    assert width_mm == pytest.approx(2 * taper * SEATING_LENGTH_MM, rel=0.05)


def test_part_on_a_point_is_an_error_with_its_position():
    with pytest.raises(InputError, match=r"bottom stands on a point.*\(0.0, 0.0, 0.0\)"):
        Contact.from_shape(load_shape("block_on_corner"))


def test_steep_roof_has_no_sound_contact_when_embedded(find_top):
    with pytest.raises(InputError, match="point or an edge"):
        find_top(build_wedge(1), "embedded")


def test_parts_that_are_not_pressed_in_use_suggest_a_load_case(tmp_path):
    assert "give it a load case" in Contact.from_shape(Shape((4, 4, 30))).notes[0]
    leaning = trimesh.creation.box((4, 4, 10))
    leaning.vertices[:, 0] += 0.6 * leaning.vertices[:, 2]
    leaning.export(tmp_path / "leaning.stl")
    with pytest.raises(InputError, match=r"tip over.*give it a load case"):
        build_load_cases(Shape(fill=tmp_path / "leaning.stl"), ["compression"])
