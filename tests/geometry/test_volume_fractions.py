import numpy as np
import pytest
from hypothesis import given, strategies as st
from manifold3d import Manifold

from gyropt.geometry.polyhedron import Polyhedron
from gyropt.geometry.volume_fractions import compute_volume_fractions

VOXELS = np.indices((4, 4, 4)).reshape(3, -1).T


@given(st.integers(0, 2**32 - 1))
def test_fractions_equal_boolean_intersections(seed):
    rng = np.random.default_rng(seed)
    first, second = (Manifold.hull_points(rng.uniform(-0.5, 4.5, (8, 3))) for _ in range(2))
    body, voxels = first - second, VOXELS[rng.random(len(VOXELS)) < 0.3]
    expected = [(body ^ Manifold.cube().translate(tuple(voxel))).volume() for voxel in voxels]
    fractions = compute_volume_fractions(Polyhedron(body).triangles, voxels)
    assert fractions == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("offset", [1.0, 1.45, 1.9, 1.97])
def test_wall_thinner_than_a_voxel_keeps_its_volume(offset):
    wall = Polyhedron(Manifold.cube((0.1, 4, 4)).translate((offset, 0, 0)))
    assert compute_volume_fractions(wall.triangles, VOXELS).sum() == pytest.approx(1.6)
