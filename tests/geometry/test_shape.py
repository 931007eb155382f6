import pickle
from pathlib import Path

import numpy as np
import pytest
from trimesh.creation import icosphere

from gyropt import InputError, Shape, lattice

PARTS = Path(__file__).with_name("parts")


def build_voxel_axes(shape, step_mm):
    return [np.arange(low + step_mm / 2, high, step_mm) for low, high in shape.bounds_mm.T]


def test_sphere_from_a_file_gives_its_signed_distance(tmp_path):
    icosphere(4, 3).apply_translation([-5, 0, 20]).export(tmp_path / "ball.stl")
    x, y, z = np.linspace(-9, -1, 21), np.linspace(-4, 4, 17), np.array([20.0, 21.5])
    regions = Shape(fill=tmp_path / "ball.stl").evaluate_regions(x, y, z, max_distance_mm=0.5)
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(x + 5, y, z - 20)))
    assert regions.envelope_mm == pytest.approx((radius - 3).clip(-0.5, 0.5), abs=0.005)
    assert np.array_equal(regions.core_mm, regions.envelope_mm) and regions.solid_mm.min() > 0


def test_cage_has_no_seam_between_core_and_frame(cage):
    whole, axes = Shape(fill=PARTS / "cage_whole.stl"), build_voxel_axes(cage, 0.25)
    assert cage.evaluate_regions(*axes).envelope_mm == pytest.approx(
        whole.evaluate_regions(*axes)[0], abs=0.004
    )
    assert np.sum(cage.evaluate_regions(*axes).solid_mm < 0) / 64 == pytest.approx(442.8, rel=0.02)
    assert not cage.notes


def test_plates_follow_the_faces_of_a_wedge():
    shape = Shape(fill=PARTS / "cage_whole.stl", plate_mm=1)
    x, z = np.array([-11.0, 8, 11]), np.arange(-6, 6, 0.002)
    is_solid = shape.evaluate_regions(x, np.zeros(1), z).solid_mm[:, 0] < 0
    for half in (z < 0, z > 0):
        thickness_mm = 0.002 * is_solid[:, half].sum(axis=1) * np.cos(np.radians(3))
        assert thickness_mm == pytest.approx([1, 1, 1], abs=0.005)


def test_skin_covers_the_sides_and_the_graft_window():
    shape = Shape(fill=PARTS / "cage_whole.stl", skin_mm=0.4)
    y, z = np.arange(0, 6, 0.002), np.array([0, 4.9])
    solid_mm = shape.evaluate_regions(np.zeros(1), y, z).solid_mm[0]
    assert 0.002 * (solid_mm < 0).sum(axis=0) == pytest.approx([0.8, 0.8], abs=0.005)


def test_shape_reads_its_file_once(tmp_path):
    (path := tmp_path / "pin.stl").write_bytes((PARTS / "thin_pin.stl").read_bytes())
    shape = Shape(fill=path)
    path.unlink()
    light, heavy = (lattice("network", d, cell_mm=3, shape=shape, meshed=False) for d in (20, 40))
    assert heavy.mass_g > 1.8 * light.mass_g
    with pytest.raises(InputError, match="described twice"):
        lattice("network", 20, cell_mm=3, shape=shape, skin_mm=1)


def test_shape_round_trips_through_pickle(cage):
    copy = pickle.loads(pickle.dumps(cage))
    assert copy.frame.manifold.volume() == pytest.approx(cage.frame.volume_mm3)
