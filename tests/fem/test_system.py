"""`ElasticSystem` against beam theory and a direct solver."""

import numpy as np
import pytest

from gyropt.fem import multigrid
from gyropt.fem.hexahedra import Hexahedra, Materials
from gyropt.fem.load_case import LoadCase, Springs
from gyropt.fem.octree import OctreeGrid, OctreeMesh, pack_keys
from gyropt.fem.system import ElasticSystem

MODULUS_MPA = 1000.0


def build_box(counts, size_mm, poisson=0.0):
    keys = pack_keys(np.indices(counts).reshape(3, -1).T)
    grid = OctreeGrid(np.zeros(3), np.divide(size_mm, counts))
    mesh, ones = OctreeMesh(grid, keys, np.zeros(len(keys), int)), np.ones(len(keys))
    metal = Materials.from_metal(MODULUS_MPA * ones, poisson, ones)
    elements = Hexahedra.from_materials(
        mesh, np.arange(len(keys)), metal, ones, ones, np.empty((0, 6, 6))
    )
    return ElasticSystem(elements.to_elastic())


def build_cantilever_case(mesh, force_n):
    """Clamp the face x = 0, and spread `force_n` over the opposite one."""
    x_mm = mesh.nodes_mm[:, 0]
    is_tip = np.isclose(x_mm, x_mm.max())
    weights = is_tip * np.bincount(mesh.corners.ravel())
    fixed_mask = (x_mm == 0)[:, None].repeat(3, axis=1)
    return LoadCase(fixed_mask=fixed_mask, forces_n=np.outer(weights / weights.sum(), force_n))


def compute_compliance(system, load_case):
    return np.vdot(load_case.forces_n, system.solve(load_case, tolerance=1e-6).displacement_mm)


@pytest.mark.parametrize(
    ("force_n", "expected_n_mm"),
    [
        ((1, 0, 0), 20 / 2 / MODULUS_MPA),
        ((0, 1, 0), (20**3 / (3 * 8 / 12) + 2.4 * 20 / 2) / MODULUS_MPA),
        ((0, 0, 1), (20**3 / (3 * 2 / 12) + 2.4 * 20 / 2) / MODULUS_MPA),
    ],
)
def test_cantilever_matches_timoshenko_beam(force_n, expected_n_mm):
    system = build_box((40, 4, 2), (20, 2, 1))
    compliance = compute_compliance(system, build_cantilever_case(system.mesh, force_n))
    assert compliance == pytest.approx(expected_n_mm, rel=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_random_constraints_and_weights_match_direct_solve(seed):
    rng, base = np.random.default_rng(seed), build_box((6, 5, 4), (6, 5.5, 4), poisson=0.3)
    system, shape = base.with_weights(rng.uniform(0.05, 1, 120)), (base.mesh.node_count, 3)
    load_case = LoadCase(fixed_mask=rng.random(shape) < 0.05, forces_n=rng.normal(size=shape))
    is_free, expected_mm = ~load_case.fixed_mask.ravel(), np.zeros(np.prod(shape))
    K = system.elements.assemble_dense()[np.ix_(is_free, is_free)]
    expected_mm[is_free] = np.linalg.solve(K, load_case.forces_n.ravel()[is_free])
    displacement_mm = system.solve(load_case, tolerance=1e-9).displacement_mm
    assert not displacement_mm[load_case.fixed_mask].any()
    assert displacement_mm.ravel() == pytest.approx(expected_mm, abs=1e-3 * expected_mm.max())


def test_weights_scale_the_stiffness():
    system = build_box((8, 2, 2), (8, 2, 2))
    weights = np.where(system.mesh.centers_mm[:, 0] < 4, 0.25, 1)
    load_case = build_cantilever_case(system.mesh, (1, 0, 0))
    expected_n_mm = (4 / 0.25 + 4) / 4 / MODULUS_MPA
    compliance = compute_compliance(system.with_weights(weights), load_case)
    assert compliance == pytest.approx(expected_n_mm, rel=1e-3)


def test_bar_on_an_elastic_bed_is_springs_in_series():
    """The bed acts along x alone, so three rigid-body modes stay free."""
    system = build_box((12, 4, 4), (6, 2, 2))
    leaves = np.flatnonzero(system.mesh.centers_mm[:, 0] < 0.5)
    geometry = system.mesh.centers_mm[leaves] * [0, 1, 1], np.tile([-1.0, 0, 0], (16, 1))
    bed = Springs.from_points(system.mesh, leaves, *geometry, np.full(16, 50.0), is_penalty=False)
    load_case = LoadCase(bed, forces_n=build_cantilever_case(system.mesh, (1, 0, 0)).forces_n)
    expected_n_mm = 1 / (16 * 50) + 6 / 4 / MODULUS_MPA
    assert compute_compliance(system, load_case) == pytest.approx(expected_n_mm, rel=1e-3)


def test_new_forces_reuse_the_preconditioner_and_a_warm_start_saves_iterations(monkeypatch):
    system = build_box((24, 8, 8), (12, 4, 4), poisson=0.3)
    load_case = build_cantilever_case(system.mesh, (0, 0, 1))
    cold = system.solve(load_case)
    monkeypatch.delattr(multigrid.Multigrid, "__init__")
    changed = LoadCase(fixed_mask=load_case.fixed_mask, forces_n=1.01 * load_case.forces_n)
    warm = system.solve(changed, cold.displacement_mm)
    assert warm.iteration_count < cold.iteration_count < 20
    assert warm.displacement_mm == pytest.approx(1.01 * cold.displacement_mm, abs=1e-4)
