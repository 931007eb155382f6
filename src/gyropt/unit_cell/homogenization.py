"""Periodic homogenisation: the effective stiffness and strength of a lattice, from one cell."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import Solid
from gyropt.fem import (
    VOIGT,
    YIELD_OFFSET,
    CellLoading,
    LoadPoint,
    LoadStepping,
    PeriodicCell,
    build_stiffness_matrix,
    compute_isotropic_moduli,
    compute_von_mises,
    dot,
    solve_to_yield,
)
from gyropt.unit_cell.voxel_model import VoxelModel

# These steps give the strength to about 0.1 %.
STEPPING = LoadStepping(steps_to_yield=10, steps_past_yield=2, tolerance=1e-6)
# An energy's error is quadratic in that of its states, so it allows a looser tolerance than a
# stress does.
ENERGY_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Stiffness:
    """A 6×6 stiffness matrix, and the engineering constants that follow from it.

    The order is Voigt's (xx, yy, zz, yz, xz, xy), with engineering shear strains. The load axis
    is z.
    """

    matrix_mpa: np.ndarray

    @property
    def compliance(self) -> np.ndarray:
        return np.linalg.inv(self.matrix_mpa)

    def modulus_mpa(self, direction: ArrayLike = (0, 0, 1)) -> np.ndarray:
        """Return Young's modulus along each direction, shaped (..., 3) and of any length."""
        vector = np.asarray(direction, float)
        unit = vector / np.linalg.norm(vector, axis=-1, keepdims=True)
        stress = np.stack([unit[..., i] * unit[..., j] for i, j in VOIGT], axis=-1)
        return 1 / np.sum(stress @ self.compliance * stress, axis=-1)

    @property
    def shear_modulus_mpa(self) -> float:
        return float(1 / self.compliance[3, 3])

    @property
    def bulk_modulus_mpa(self) -> float:
        return float(1 / self.compliance[:3, :3].sum())

    @property
    def poisson(self) -> float:
        return float(-self.compliance[0, 2] / self.compliance[2, 2])

    @property
    def zener_ratio(self) -> float:
        """1 if isotropic; above 1, the cell's diagonals are stiffer than its axes."""
        return 2 * (1 + self.poisson) * self.shear_modulus_mpa / float(self.modulus_mpa())


@dataclass(frozen=True, eq=False)
class Strength:
    """The stress–strain curve, positive in compression, and its 0.2 % offset point."""

    strain: np.ndarray
    stress_mpa: np.ndarray
    yield_strain: float
    yield_strength_mpa: float


@dataclass(frozen=True, eq=False)
class CellFields:
    """The state of a cell under one load. A voxel holds its mean value, or 0 if it is empty."""

    stress_mpa: float  # the load: the mean compressive stress along z
    mean_strain: np.ndarray  # (6,)
    fluctuation: np.ndarray  # (3, n + 1, n + 1, n + 1), in cells: the periodic displacement
    von_mises_mpa: np.ndarray  # (n, n, n)
    plastic_strain: np.ndarray  # (n, n, n), equivalent


def homogenize(
    model: VoxelModel, *, with_strength: bool
) -> tuple[Stiffness, Strength | None, CellFields | None]:
    """Return the stiffness and, if requested, the strength and the fields at yield."""
    with model.open_mesh() as mesh:
        stiffness = Stiffness(model.solid.modulus_mpa * solve_relative_stiffness(mesh))
        strength, fields = solve_strength(mesh, model.solid) if with_strength else (None, None)
    return stiffness, strength, fields


def tabulate_properties(
    model: VoxelModel, stiffness: Stiffness, strength: Strength | None
) -> dict[str, float]:
    """Return the scalar results of `homogenize`, by their column names."""
    modulus_mpa = float(stiffness.modulus_mpa())
    row = {
        "relative_density_pct": model.cell.density_pct,
        "voxel_density_pct": model.density_pct,
        "relative_modulus": modulus_mpa / model.solid.modulus_mpa,
        "ideal_modulus_mpa": modulus_mpa,
        "shear_modulus_mpa": stiffness.shear_modulus_mpa,
        "bulk_modulus_mpa": stiffness.bulk_modulus_mpa,
        "poisson_ratio": stiffness.poisson,
        "zener_ratio": stiffness.zener_ratio,
    }
    if strength:
        row["relative_yield"] = strength.yield_strength_mpa / model.solid.yield_strength_mpa
        row["ideal_yield_mpa"] = strength.yield_strength_mpa
    return row


def solve_relative_stiffness(mesh: PeriodicCell) -> np.ndarray:
    """Return the 6×6 stiffness divided by the solid's modulus, in 1, 2 or 6 solves by symmetry."""
    if mesh.has_cubic_symmetry():
        return _solve_cubic_stiffness(mesh)
    # With a threefold axis, rotations of one stretch and one shear give the other four load cases.
    is_threefold = mesh.has_threefold_symmetry()
    strains = np.eye(6)[:: 3 if is_threefold else 1]
    with ThreadPoolExecutor(2) as executor:
        cases = list(executor.map(partial(_solve_unit_strain, mesh), strains))
    if is_threefold:
        cases = [
            [mesh.rotate(vector, turn_count) for vector in case]
            for case in cases
            for turn_count in range(3)
        ]
    work = np.array([[dot(state, forces) for _, forces in cases] for state, _ in cases])
    return (work + work.T) / 2 / mesh.volume  # C_ij = u_i · K u_j / V


def solve_strength(mesh: PeriodicCell, solid: Solid) -> tuple[Strength, CellFields]:
    """Compress the cell past yield. Return its curve, and the fields at the 0.2 % offset."""
    unit_strain, unit_mpa = solid.yield_strength_mpa / solid.modulus_mpa, solid.yield_strength_mpa
    curve, at_yield = solve_to_yield(CellLoading(mesh), YIELD_OFFSET / unit_strain, STEPPING)
    strain, stress_mpa = (curve * [unit_strain, unit_mpa]).T
    strength = Strength(
        strain, stress_mpa, unit_strain * at_yield.strain, unit_mpa * at_yield.stress
    )
    return strength, _extract_fields(mesh, solid, at_yield)


def solve_elastic_fields(mesh: PeriodicCell, solid: Solid) -> CellFields:
    """Return the fields under a compressive stress of 1 MPa, for a solid that stays elastic."""
    compression, stress = CellLoading(mesh), 1 / solid.yield_strength_mpa
    strain = stress / compression.modulus
    state = strain * compression.elastic_state
    elasticity = build_stiffness_matrix(compute_isotropic_moduli(mesh.poisson)).astype("f")
    von_mises = compute_von_mises(elasticity @ mesh.compute_element_strain(state))
    point = LoadPoint(strain, stress, state, von_mises, np.zeros_like(von_mises))
    return _extract_fields(mesh, solid, point)


def _solve_unit_strain(mesh: PeriodicCell, strain: np.ndarray) -> list[np.ndarray]:
    """Return the state under a mean strain, and its internal forces."""
    state = mesh.solve_elastic(strain, tolerance=ENERGY_TOLERANCE)
    return [state, mesh.compute_forces(mesh.compute_elastic_element_forces, state)]


def _solve_cubic_stiffness(mesh: PeriodicCell) -> np.ndarray:
    """Return the stiffness from one solve: under cubic symmetry, stretch and shear decouple."""
    c11, c12, c13, c44, _, _ = mesh.compute_mean_stress(mesh.solve_elastic([1, 0, 0, 1, 0, 0]))
    stiffness = np.zeros((6, 6))
    stiffness[:3, :3] = (c12 + c13) / 2
    np.fill_diagonal(stiffness, [c11] * 3 + [c44] * 3)
    return stiffness


def _extract_fields(mesh: PeriodicCell, solid: Solid, point: LoadPoint) -> CellFields:
    """Return the fields on the grid, converted from units of the solid's yield point."""
    unit_strain = solid.yield_strength_mpa / solid.modulus_mpa
    fluctuation, mean_strain = mesh.split_state(point.state)
    return CellFields(
        solid.yield_strength_mpa * point.stress,
        unit_strain * mean_strain,
        unit_strain / mesh.resolution * np.array([mesh.to_node_grid(axis) for axis in fluctuation]),
        solid.yield_strength_mpa * mesh.to_voxel_grid(point.von_mises),
        unit_strain * mesh.to_voxel_grid(point.plastic_strain),
    )
