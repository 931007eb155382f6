import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from gyropt import Shape
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.polyhedron import extract_mesh_arrays
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.critical_stress import SOLID_RADIUS_MM, solve_critical_stress
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.regions import PartRegions
from gyropt.unit_cell.lattice_type import LatticeType


def solve(shape, density_pct=100, **options):
    part = build_part(LatticeType.from_names("sheet"), density_pct, cell_mm=1, shape=shape)
    regions = PartRegions(part, *build_load_cases(shape, ["compression"]))
    return solve_critical_stress(regions, PartMaterial(), **options)


@pytest.mark.parametrize(("density_pct", "region"), [(100, "frame"), (40, "core")])
def test_plain_bar_has_its_nominal_stress(density_pct, region):
    stress = solve(Shape((10, 10, 15)), density_pct, is_coarse=True)
    assert stress.peaks_mpa == {region: pytest.approx(10, rel=0.05 if density_pct < 100 else 0.02)}


def test_plate_with_a_hole_matches_the_mean_of_kirschs_solution(tmp_path):
    radius_mm, width_mm, thickness_mm = 1.0, 24, 0.6
    hole = Manifold.cylinder(2, radius_mm, radius_mm, 96, center=True).rotate((90, 0, 0))
    plate = Manifold.cube((width_mm, thickness_mm, 36), center=True) - hole
    trimesh.Trimesh(*extract_mesh_arrays(plate)).export(tmp_path / "plate.stl")
    peak = solve(Shape(fill=tmp_path / "plate.stl")).regions["frame"].peak

    offsets_mm = np.random.default_rng(0).uniform(-1, 1, (200_000, 3)) * SOLID_RADIUS_MM
    x, _, z = offsets_mm[np.linalg.norm(offsets_mm, axis=1) < SOLID_RADIUS_MM].T
    q, angle = radius_mm**2 / ((x + radius_mm) ** 2 + z**2), 2 * np.arctan2(x + radius_mm, z)
    radial = (1 - q + (1 - 4 * q + 3 * q**2) * np.cos(angle)) / 2
    hoop = (1 + q - (1 + 3 * q**2) * np.cos(angle)) / 2
    shear = (1 + 2 * q - 3 * q**2) * np.sin(angle) / 2
    factor = np.sqrt(radial**2 + hoop**2 - radial * hoop + 3 * shear**2)[q <= 1].mean()
    assert peak.von_mises_mpa == pytest.approx(factor * 1000 / width_mm / thickness_mm, rel=0.05)
    assert np.abs(peak.position_mm[[0, 2]]) == pytest.approx([radius_mm, 0], abs=0.15)
