from dataclasses import replace

import numpy as np
import pytest

from gyropt import lattice
from gyropt.core.errors import ConvergenceError
from gyropt.core.surface import SURFACES, evaluate_gyroid
from gyropt.meshing.blocks import open_faces
from gyropt.meshing.sampling import (
    Sampling,
    compute_min_resolution,
    find_default_resolution,
    mesh_unit_cell,
    solve_level_shift,
)
from gyropt.unit_cell.lattice_type import LatticeType


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("architecture", ["sheet", "network"])
def test_min_resolution_preserves_topology(architecture, surface):
    lattice_type = LatticeType.from_names(architecture, surface)
    min_pct, max_pct = lattice_type.density_limits_pct

    def compute_euler_characteristic(density):
        cell = lattice_type.build_cell(density)
        resolution = compute_min_resolution(cell)
        [(field, block)] = mesh_unit_cell(cell, Sampling(resolution), 0)
        block = open_faces(block, replace(field, closed_faces=(False,) * 6))
        vertices = np.unique((block.vertices % resolution).round(3), axis=0)
        return len(vertices) - len(block.triangles) / 2

    densities = np.linspace(min_pct + 2, max_pct - 3, 12)
    assert len(set(map(compute_euler_characteristic, densities))) == 1


def test_default_resolution_increases_with_cell_size():
    resolutions = [
        find_default_resolution(LatticeType("sheet").build_cell(30), cell_mm)
        for cell_mm in (1, 2, 4)
    ]
    assert resolutions == sorted(set(resolutions))


def measure_max_deviation_um(mesh, result):
    """Return the first-order distance from the gyroid of random points on the curved facets."""
    k, level = 2 * np.pi / result.unit_cell_size_mm, result.part.infill.cells[0].level
    curved = mesh.triangles[np.abs(mesh.face_normals).max(axis=1) < 1 - 1e-9]
    X, Y, Z = (k * np.random.default_rng(0).dirichlet([0.5] * 3, 8) @ curved).T
    gradient = [
        np.cos(a) * np.cos(b) - np.sin(c) * np.sin(a)
        for a, b, c in [(X, Y, Z), (Y, Z, X), (Z, X, Y)]
    ]
    g = (
        np.abs(evaluate_gyroid(X, Y, Z))
        if result.architecture == "sheet"
        else evaluate_gyroid(X, Y, Z)
    )
    return 1000 * np.max(np.abs(g - level) / (k * np.linalg.norm(gradient, axis=0)))


@pytest.mark.parametrize("cell_mm", [1, 2, 4])
@pytest.mark.parametrize(
    ("architecture", "density"), [("sheet", 15), ("sheet", 35), ("sheet", 62), ("network", 25)]
)
def test_default_mesh_deviation_is_within_10_um(read_valid_mesh, architecture, density, cell_mm):
    result = lattice(
        architecture, density, cell_mm=cell_mm, size_mm=np.multiply(cell_mm, (2, 2, 1))
    )
    assert 5 < measure_max_deviation_um(read_valid_mesh(result.to_bytes("stl")), result) <= 10


def test_default_cube_has_under_350k_triangles():
    assert lattice("sheet", 35, cell_mm=2, size_mm=10).triangles < 350_000


def test_level_shift_without_root_raises_convergence_error():
    with pytest.raises(
        ConvergenceError, match=r"30 iterations \(residual 1 points, tolerance 0.02"
    ):
        solve_level_shift(
            LatticeType("sheet").build_cell(30), lambda shift: 29 if shift < 0.01 else 31, 0.02
        )
