import numpy as np
import pytest
import trimesh

from gyropt.meshing.blocks import BlockField, mesh_block
from gyropt.unit_cell.level_set import LevelSet


@pytest.mark.parametrize("seed", range(12))
def test_random_level_clipped_by_random_boundary_is_manifold(seed):
    rng, is_sheet, shape = np.random.default_rng(seed), bool(seed % 2), (11, 11, 11)
    field = BlockField(
        LevelSet("sheet" if is_sheet else "network"),
        resolution=3,
        planes=(np.arange(11.0),) * 3,
        closed_faces=(True,) * 6,
        level=rng.uniform(0.01 if is_sheet else -1.5, 1.5, shape),
        level_offset=np.zeros((1, 1, 1)),
        boundary_distance=rng.random(shape) - 0.4 - seed / 20,
        is_remeshed=seed > 5,
    )
    block = mesh_block(field)
    mesh = trimesh.Trimesh(block.vertices, block.triangles, process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
    assert len(np.unique(block.vertices, axis=0)) == len(block.vertices)
