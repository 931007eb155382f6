"""Homogenised lattice under shear and combined stress, against resolved lattice."""

import numpy as np
import pytest

from gyropt import Shape
from gyropt.fem.adaptivity import SizeField
from gyropt.geometry.part_factory import build_part
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import PartModel
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.scale_separation import HomogenizationError
from gyropt.simulation.voxelization import voxelize
from gyropt.unit_cell.lattice_type import LatticeType

PRESSURE = {
    "support": [{"box": [[0, 0, 0], [6, 6, 0]], "fixed": "xyz"}],
    "load": [{"box": [[0, 0, 6], [6, 6, 6]], "pressure_mpa": 10}],
}


def solve_on_grid(lattice, shape, load, resolution, *, is_resolved=False, strength=True):
    part = build_part(LatticeType.from_names(lattice[0]), lattice[1], cell_mm=2, shape=shape)
    regions = PartRegions(part, *build_load_cases(shape, [load]))
    zone = (lambda points_mm: np.ones(len(points_mm), bool)) if is_resolved else None
    model = PartModel(voxelize(regions, 2 / resolution, SizeField.empty(), zone))
    return model.solve(PartMaterial(), strength=strength)


@pytest.mark.parametrize(
    ("lattice", "shape", "expected"),
    [
        (("sheet", 40), Shape(6), (51.7, 4.59)),
        (("network", 25), Shape((8, 6, 6), skin_mm=0.5), (114.4, 20.1)),
    ],
)
def test_stiffness_matches_the_reference_in_shear_and_torsion(lattice, shape, expected):
    actual = [
        value
        for load in ("shear", "torsion")
        for value in solve_on_grid(lattice, shape, load, 6, strength=False).results.values()
    ]
    assert actual == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("load", ["torsion", PRESSURE])
def test_network_matches_resolved_within_the_estimated_error(load):
    """With the axial corrections alone, such a prism is about 40 % too stiff in torsion."""
    resolved = solve_on_grid(("network", 30), Shape(6), load, 14, is_resolved=True)
    homogenized = solve_on_grid(("network", 30), Shape(6), load, 5)
    error = np.abs(homogenized.values / resolved.values - 1).max()
    assert error < 0.05
    assert error < HomogenizationError.from_solution(homogenized).total < 0.15


def test_directions_follow_a_uniform_strain_in_laminates_too():
    solution = solve_on_grid(("sheet", 30), Shape(6, skin_mm=0.3), "shear", 3, strength=False)
    displacement_mm = solution.mesh.nodes_mm[:, 2:] * [1e-3, 0, 0]  # a shear in xz
    directions = solution.model.builder.compute_directions(solution.elements, displacement_mm)
    assert np.median(directions[5]) == pytest.approx(1)
    assert directions[5].min() > 0.9
