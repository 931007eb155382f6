import numpy as np
import pytest
import trimesh
from manifold3d import Manifold
from trimesh.creation import torus

from gyropt.geometry.distance import compute_frames, compute_triangle_distance
from gyropt.geometry.polyhedron import Polyhedron


@pytest.mark.parametrize("max_distance", [0.3, 10])
def test_distance_agrees_with_trimesh(max_distance):
    rng = np.random.default_rng(0)
    triangles = np.vstack([torus(2, 0.8, 8, 6).triangles, np.ones((1, 3, 3))])
    axes = [np.sort(rng.uniform(-3, 3, count)) for count in (9, 14, 11)]
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, 3)
    distances = [
        np.linalg.norm(trimesh.triangles.closest_point([t] * len(nodes), nodes) - nodes, axis=1)
        for t in triangles
    ]
    actual = compute_triangle_distance(compute_frames(triangles), *axes, max_distance)
    assert actual.ravel() == pytest.approx(
        np.min(distances, axis=0).clip(max=max_distance), abs=1e-6
    )


@pytest.mark.parametrize("counts", [(17, 5, 3), (3, 17, 5), (5, 3, 17), (17, 17, 1)])
def test_rays_through_edges_and_vertices_give_the_inside(counts):
    octahedron = Polyhedron(Manifold.sphere(1.875, 4).refine(3))
    axes = [(np.arange(count) - count // 2) / 4 for count in counts]
    assert np.array_equal(octahedron.contains(*axes), sum(map(np.abs, np.ix_(*axes))) < 1.875)
