"""The resolved method against CalculiX 2.20, on body-fitted meshes with unilateral contact.

`python benchmarks/virtual_test.py calculix blocks` computes the expected values again.
"""

from itertools import product

import pytest
import trimesh
from manifold3d import Manifold

from gyropt import Shape, simulate_part

TOOTHED_COLUMN = {"base_mm": 1.5, "tip_mm": 0.75, "tooth_mm": 0.8, "height_mm": 9.6}
CHAMFERED_BLOCK = {"base_mm": 3, "tip_mm": 2.4, "tooth_mm": 0.6, "height_mm": 3}
PRIMITIVE_CELL = {"density_pct": 40, "cell_mm": 2}
TOLERANCE = 0.02  # the discretisation error that gyropt estimates; CalculiX's is under 0.5 %


def simulate_toothed_column(directory, base_mm, tip_mm, tooth_mm, height_mm, load="compression"):
    sections = (tip_mm, height_mm / 2), (base_mm, height_mm / 2 - tooth_mm)
    corners_mm = [
        (x * side_mm / 2, y * side_mm / 2, z * z_mm)
        for side_mm, z_mm in sections
        for x, y, z in product((-1, 1), repeat=3)
    ]
    mesh, path = Manifold.hull_points(corners_mm).to_mesh(), directory / "column.stl"
    trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts).export(path)
    options = {"method": "resolved", "resolution": 16, "strength": True, "load": load}
    return simulate_part("network", 100, shape=Shape(fill=path), cell_mm=2, **options)


def simulate_primitive_cell(density_pct, cell_mm, load="compression"):
    lattice = {"surface": "primitive", "shape": Shape(cell_mm), "cell_mm": cell_mm, "load": load}
    return simulate_part("network", density_pct, **lattice, method="resolved", strength=True)


def test_toothed_column_matches_calculix(tmp_path):
    """The flanks confine the tip, so its mean pressure at yield is 1.61 × the yield strength."""
    result = simulate_toothed_column(tmp_path, **TOOTHED_COLUMN)
    assert result.stiffness_kn_mm == pytest.approx(21.79, rel=TOLERANCE)
    assert result.yield_load_kn == pytest.approx(0.8804, rel=TOLERANCE)


def test_primitive_network_cell_matches_calculix():
    result = simulate_primitive_cell(**PRIMITIVE_CELL)
    assert result.stiffness_kn_mm == pytest.approx(48.94, rel=TOLERANCE)
    assert result.yield_load_kn == pytest.approx(0.5895, rel=TOLERANCE)


@pytest.mark.slow
def test_chamfered_block_in_torsion_matches_calculix(tmp_path):
    result = simulate_toothed_column(tmp_path, **CHAMFERED_BLOCK, load="torsion")
    assert result.torsional_stiffness_nm_deg == pytest.approx(2.245, rel=TOLERANCE)
    assert result.yield_torque_nm == pytest.approx(2.693, rel=TOLERANCE)
