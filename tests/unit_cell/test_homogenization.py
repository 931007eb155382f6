from itertools import product

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gyropt import Alloy, InputError, Solid, simulate
from gyropt.fem.element import CORNERS, BrickElement
from gyropt.fem.material import build_stiffness_matrix, compute_isotropic_moduli
from gyropt.fem.periodic import PeriodicCell
from gyropt.unit_cell.homogenization import Stiffness, solve_relative_stiffness
from gyropt.unit_cell.lattice_type import LatticeType

REFERENCE_ALLOY = Alloy("reference", Solid(poisson=0.3))  # that of the other solvers' results


def homogenize_voxels(voxels, poisson=0.3):
    return solve_relative_stiffness(PeriodicCell(voxels, poisson))


def homogenize_dense(voxels, poisson):
    """Return the stiffness by dense assembly of the whole cell in double precision."""
    solid = build_stiffness_matrix(compute_isotropic_moduli(poisson))
    element, load = BrickElement().compute_stiffness(solid), BrickElement().B.mean(axis=0).T @ solid
    matrix, loads = np.zeros((3 * voxels.size,) * 2), np.zeros((3 * voxels.size, 6))
    for voxel in np.argwhere(voxels):
        nodes = np.ravel_multi_index((voxel + CORNERS).T, voxels.shape, mode="wrap")
        dofs = np.concatenate([nodes + axis * voxels.size for axis in range(3)])
        matrix[np.ix_(dofs, dofs)] += element
        loads[dofs] += load
    relaxation = loads.T @ np.linalg.solve(matrix + 1e-10 * np.eye(len(matrix)), loads)
    return voxels.mean() * solid - relaxation / voxels.size


@pytest.mark.parametrize(("resolution", "poisson"), list(product((4, 5), (-0.5, 0, 0.342))))
def test_solid_cell_has_the_lame_constants(resolution, poisson):
    lame, shear = poisson / ((1 + poisson) * (1 - 2 * poisson)), 1 / (2 * (1 + poisson))
    expected = np.diag([2 * shear] * 3 + [shear] * 3)
    expected[:3, :3] += lame
    assert homogenize_voxels(
        np.ones((resolution, resolution, resolution), bool), poisson
    ) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("normal", range(3))
def test_laminate_is_in_plane_stress(normal):
    plates = np.zeros((8, 8, 8), bool)
    np.moveaxis(plates, normal, 0)[:3] = True
    in_plane = [axis for axis in range(3) if axis != normal]
    expected = np.zeros((6, 6))
    expected[np.ix_(in_plane, in_plane)] = np.array([[1, 0.3], [0.3, 1]]) / (1 - 0.3**2)
    expected[3 + normal, 3 + normal] = 1 / 2.6
    assert homogenize_voxels(plates) == pytest.approx(3 / 8 * expected, abs=1e-6)


@given(st.integers(0, 2**32 - 1), st.sampled_from([4, 5, 6]), st.booleans(), st.floats(-0.3, 0.45))
def test_random_voxels_match_a_dense_solve(seed, resolution, is_centered, poisson):
    voxels = np.random.default_rng(seed).random((resolution, resolution, resolution)) < 0.7
    if is_centered:
        voxels |= np.roll(voxels, resolution // 2, (0, 1, 2))
    assert homogenize_voxels(voxels, poisson) == pytest.approx(
        homogenize_dense(voxels, poisson), abs=3e-4
    )


@pytest.mark.parametrize("surface", ["gyroid", "diamond", "primitive", "iwp"])
@pytest.mark.parametrize(
    ("architecture", "resolution"), [("sheet", 16), ("network", 14), ("network", 13)]
)
def test_symmetry_reduction_matches_six_load_cases(surface, architecture, resolution):
    cell = PeriodicCell(
        LatticeType.from_names(architecture, surface).build_cell(45).voxelize(resolution), 0.3
    )
    stresses = [cell.compute_mean_stress(cell.solve_elastic(strain)) for strain in np.eye(6)]
    assert solve_relative_stiffness(cell) == pytest.approx(np.array(stresses), abs=5e-5)


def test_symmetry_is_detected_from_the_voxels():
    even, odd = (
        LatticeType("network").build_cell(30).voxelize(resolution) for resolution in (16, 15)
    )
    perturbed = even.copy()
    perturbed[0, 0, 0] ^= True
    meshes = [PeriodicCell(voxels, 0.3) for voxels in (even, odd, perturbed)]
    symmetries = [
        (mesh.is_body_centered, mesh.has_threefold_symmetry(), mesh.has_cubic_symmetry())
        for mesh in meshes
    ]
    assert symmetries == [(True, True, True), (False, True, False), (False, True, False)]


@pytest.mark.parametrize(
    ("architecture", "resolution", "density_pct", "expected"),
    [
        ("sheet", 32, 29.98, [0.15635, 0.06776, 0.04894, 0.11537]),
        ("sheet", 64, 30.02, [0.15901, 0.07104, 0.05031, 0.11514]),
        ("network", 32, 30.03, [0.10313, 0.05034, 0.04230, 0.07010]),
        ("network", 64, 29.99, [0.10221, 0.05090, 0.04242, 0.06837]),
    ],
)
def test_constants_match_fans_and_mugrid(architecture, resolution, density_pct, expected):
    result = simulate(architecture, 30, resolution=resolution, material=REFERENCE_ALLOY)
    constants = [*result.stiffness.matrix_mpa[[0, 0, 3], [0, 1, 3]], result.ideal_modulus_mpa]
    assert result.model.density_pct == pytest.approx(density_pct, abs=0.005)
    assert constants == pytest.approx(114_000 * np.array(expected), rel=3e-4)


@pytest.mark.parametrize(
    ("architecture", "density_pct", "expected"), [("sheet", 10, 0.0316), ("network", 62, 0.3285)]
)
def test_fine_grid_matches_reference_solutions(architecture, density_pct, expected):
    result = simulate(architecture, density_pct, resolution=96, material=REFERENCE_ALLOY)
    assert result.to_row()["relative_modulus"] == pytest.approx(expected, rel=0.01)


def test_engineering_constants_of_a_cubic_crystal():
    c11, c12, c44 = 168, 121, 75
    matrix = np.diag([c11 - c12] * 3 + [c44] * 3).astype(float)
    matrix[:3, :3] += c12
    crystal = Stiffness(matrix)
    edge = (c11 - c12) * (c11 + 2 * c12) / (c11 + c12)
    diagonal = 3 * c44 * (c11 + 2 * c12) / (c11 + 2 * c12 + c44)
    assert crystal.modulus_mpa([[5, 0, 0], [1, -1, 1]]) == pytest.approx([edge, diagonal])
    assert crystal.poisson == pytest.approx(c12 / (c11 + c12))
    assert crystal.shear_modulus_mpa == pytest.approx(c44)
    assert crystal.bulk_modulus_mpa == pytest.approx((c11 + 2 * c12) / 3)
    assert crystal.zener_ratio == pytest.approx(2 * c44 / (c11 - c12))


def test_unconverged_solve_raises(monkeypatch):
    monkeypatch.setattr("gyropt.fem.solvers.MAX_CG_ITERATIONS", 3)
    with pytest.raises(InputError, match="did not converge"):
        simulate("sheet", 40, resolution=16)
