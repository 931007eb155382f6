import numpy as np
import pytest
from hypothesis import given, strategies as st

from gyropt.fem.hexahedra import Hexahedra, Materials
from gyropt.fem.octree import OctreeGrid, OctreeMesh, compute_child_keys, pack_keys

SEEDS = st.integers(0, 2**32 - 1)
MODULUS_MPA, POISSON = 1000.0, 0.3


def build_mesh(rng, split_probability=0.3):
    """Return a box of 2 × 2 × 2 roots, refined at random with no balance between neighbours."""
    keys, leaves = pack_keys(np.indices((2, 2, 2)).reshape(3, -1).T << 3), []
    for level in 3, 2, 1, 0:
        is_split = (rng.random(len(keys)) < split_probability) & (level > 0)
        leaves.insert(0, keys[~is_split])
        keys = np.sort(compute_child_keys(keys[is_split], max(level, 1)), axis=None)
    grid = OctreeGrid(rng.normal(size=3), rng.uniform(0.8, 1.25, 3))
    return OctreeMesh(grid, np.concatenate(leaves), np.repeat(range(4), list(map(len, leaves))))


def build_elements(mesh):
    ones = np.ones(len(mesh.keys))
    metal = Materials.from_metal(MODULUS_MPA * ones, POISSON, ones)
    leaves, no_laminates = np.arange(len(ones)), np.empty((0, 6, 6))
    return Hexahedra.from_materials(mesh, leaves, metal, ones, ones, no_laminates)


def compute_forces(elements, displacement):
    displacement = np.ascontiguousarray(displacement, np.float32)
    return elements.compute_forces(displacement, np.empty_like(displacement))


@given(SEEDS)
def test_uniform_strain_passes_the_patch_test(seed):
    rng = np.random.default_rng(seed)
    mesh, gradient = build_mesh(rng), rng.normal(size=(3, 3))
    displacement = (mesh.nodes_mm @ gradient.T).astype(np.float32)
    assert mesh.expand(displacement.copy()) == pytest.approx(displacement, abs=1e-4)

    forces = mesh.condense(compute_forces(build_elements(mesh).to_elastic(), displacement))
    coordinates = mesh.grid.to_units(mesh.nodes_mm).round()
    is_interior = ((coordinates > 0) & (coordinates < 16)).all(axis=1)
    assert np.abs(forces[is_interior]).max() < 1e-5 * np.abs(forces).max()
    strain, shear_mpa = (gradient + gradient.T) / 2, MODULUS_MPA / (2 + 2 * POISSON)
    lame_mpa = 2 * shear_mpa * POISSON / (1 - 2 * POISSON)
    energy_density = lame_mpa * strain.trace() ** 2 + 2 * shear_mpa * np.sum(strain**2)
    volume_mm3 = np.prod(16 * mesh.grid.unit_mm)
    assert np.vdot(forces, displacement) == pytest.approx(energy_density * volume_mm3, rel=1e-4)


@given(SEEDS)
def test_stiffness_is_symmetric_and_under_its_diagonal_bound(seed):
    mesh = build_mesh(np.random.default_rng(seed), split_probability=0)
    elements = build_elements(mesh).to_elastic()
    units = np.eye(3 * mesh.node_count).reshape(-1, mesh.node_count, 3)
    K = np.array([compute_forces(elements, unit).ravel() for unit in units], float)
    assert elements.assemble_dense() == pytest.approx(K, abs=1e-5 * K.max())
    assert np.abs(K - K.T).max() < 1e-5 * K.max()
    assert np.sum(np.linalg.eigvalsh(K) < 1e-5 * K.max()) == 6  # the rigid-body modes alone
    scales = elements.compute_diagonal_bound().repeat(3) ** -0.5
    assert np.linalg.eigvalsh(scales[:, None] * K * scales).max() <= 1


def test_pure_bending_has_the_energy_of_beam_theory():
    mesh = build_mesh(np.random.default_rng(0), split_probability=0)
    x, y, z = (mesh.nodes_mm - mesh.nodes_mm.mean(axis=0)).T
    displacement = np.column_stack([x * z, -POISSON * y * z, -(x**2 + POISSON * (z**2 - y**2)) / 2])
    length_mm, width_mm, height_mm = 16 * mesh.grid.unit_mm
    energy = np.vdot(compute_forces(build_elements(mesh).to_elastic(), displacement), displacement)
    # The lateral strain's gradient has a stiffness of its own, which adds ν² / 4 on two layers.
    assert energy == pytest.approx(MODULUS_MPA * width_mm * height_mm**3 / 12 * length_mm, rel=0.03)


@given(SEEDS)
def test_coarsening_keeps_every_leaf_inside_its_parent(seed):
    mesh = build_mesh(np.random.default_rng(seed))
    coarse, parents = mesh.coarsen()
    assert len(coarse.keys) < len(mesh.keys)
    assert np.array_equal(coarse.locate(mesh.centers_mm), parents)
    assert np.bincount(parents, mesh.sizes_mm**3) == pytest.approx(coarse.sizes_mm**3)


@given(SEEDS)
def test_transfer_reproduces_a_linear_field_and_clamps_in_void(seed):
    rng = np.random.default_rng(seed)
    mesh, coordinates = build_mesh(rng), rng.uniform(0, 16, (50, 3))
    points_mm, corner_mm = mesh.grid.to_mm(coordinates), mesh.grid.to_mm(np.zeros((1, 3)))
    assert mesh.build_transfer(points_mm) @ mesh.nodes_mm == pytest.approx(points_mm, abs=1e-4)
    outside = mesh.build_transfer(corner_mm - 0.1) @ mesh.nodes_mm
    assert (outside >= corner_mm - 1e-4).all()
