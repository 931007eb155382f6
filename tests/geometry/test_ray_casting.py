import numpy as np
import trimesh

from gyropt.geometry.ray_casting import cast_rays


def test_rays_through_edges_and_vertices_enter_and_exit_once():
    box = trimesh.creation.box(bounds=[[0, 0, 1], [4, 4, 3]]).subdivide()
    hits = cast_rays(box.triangles.T, np.arange(1.0, 4), np.arange(1.0, 4))
    actual = sorted(zip(hits.row, hits.column, hits.depth, hits.facing, strict=True))
    assert actual == [(i, j, *hit) for i in range(3) for j in range(3) for hit in [(1, -1), (3, 1)]]
