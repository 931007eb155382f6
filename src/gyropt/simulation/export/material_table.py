"""A short table of materials that stands for the stiffness of every leaf of a homogenised mesh."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gyropt.fem import Hexahedra, Materials
from gyropt.simulation.model import MeshSolution
from gyropt.simulation.regions import sample_field

BAND_WIDTH_PCT = 2
MAX_CUT_MATERIALS = 250  # about as many as a model that is mapped from a CT scan has
# Root mean square, of the logarithm of the stiffness. The error that it leaves is of second order.
_MAX_SCATTER = 0.03
_MIN_FULL_FRACTION = 0.9999
_MIN_CONSTANT_RATIO = 1e-9  # of a material's largest constant; less is rounding
_MAX_FACE_EFFECT = 0.01  # lattice whose modulus is this near to the endless lattice's is bulk
_MANDEL = np.sqrt(np.outer([1, 1, 1, 2, 2, 2], [1, 1, 1, 2, 2, 2]))  # makes C's norm isotropic


class TableMaterial(NamedTuple):
    name: str
    description: str
    stiffness_mpa: np.ndarray
    """Shape (6, 6), in Voigt order."""
    density_g_cm3: float
    leaves: np.ndarray


@dataclass(frozen=True, eq=False)
class MaterialTable:
    solution: MeshSolution
    materials: list[TableMaterial]
    leaf_sets: dict[str, np.ndarray]
    """A leaf is in the frame or the core, whichever has more of its metal."""

    @classmethod
    def from_solution(cls, solution: MeshSolution) -> Self:
        """Return one material for the frame and for each band, and cluster the other leaves."""
        voxelization, mesh = solution.model.voxelization, solution.mesh
        part, (solid, core, _, _) = voxelization.regions.part, voxelization.fractions
        lattice_type, volumes_mm3 = part.infill.lattice_type, mesh.sizes_mm**3
        density_pct = voxelization.map_levels(
            lambda keys, level: sample_field(part.evaluate_density_pct, mesh.grid, keys, level),
            np.arange(len(solid)),
        ).astype(float)
        bands_pct = (density_pct.round(3) // BAND_WIDTH_PCT * BAND_WIDTH_PCT).astype(int)
        C = _compute_leaf_stiffness_mpa(solution)
        face_effects = C[:, 3, 3] / lattice_type.compute_cubic_constants(density_pct)[2] - 1
        is_bulk = (core > _MIN_FULL_FRACTION) & (np.abs(face_effects) < _MAX_FACE_EFFECT)

        lattice_metal = core * density_pct / 100
        is_full, is_core = solid > _MIN_FULL_FRACTION, lattice_metal >= solid
        is_interface = ~is_full & ~is_bulk & (solid > 0) & (core > 0)
        sets = {"FRAME": ~is_core, "CORE": is_core, "INTERFACE": is_interface}
        uniform = {("FRAME", "Solid metal"): is_full}
        cut = {
            ("FRAME_CUT", "Metal that fills part of its element"): ~is_full & (core == 0),
            ("INTERFACE", "A laminate of metal and lattice"): is_interface,
        }
        for band_pct in np.unique(bands_pct[is_core]):
            name, is_in_band = f"CORE_D{band_pct}", is_core & (bands_pct == band_pct)
            label = f"Lattice of {density_pct[is_in_band].mean():.3g} % density"
            sets[name], uniform[name, label] = is_in_band, is_in_band & is_bulk
            cut[f"{name}_CUT", f"{label} near a face"] = is_in_band & ~is_bulk & (solid == 0)

        # A leaf counts by its energy and, for the sake of other load cases, by its volume.
        energies = solution.sum_by_leaf(solution.elastic.elements.energy_n_mm)
        filled_mm3 = voxelization.fill * volumes_mm3
        weights = (energies / energies.sum() + filled_mm3 / filled_mm3.sum()) / 2
        logarithms = _map_eigenvalues(np.log, C * _MANDEL).reshape(-1, 36)
        masses = lattice_type.alloy.solid.density_g_cm3 * (solid + lattice_metal)

        def build_material(name: str, description: str, leaves: np.ndarray) -> TableMaterial:
            # The mean of logarithms lies between the means in series and in parallel.
            mean = np.average(logarithms[leaves], axis=0, weights=weights[leaves]).reshape(6, 6)
            density_g_cm3 = float(np.average(masses[leaves], weights=volumes_mm3[leaves]))
            stiffness_mpa = _map_eigenvalues(np.exp, mean) / _MANDEL
            stiffness_mpa[np.abs(stiffness_mpa) < _MIN_CONSTANT_RATIO * stiffness_mpa.max()] = 0
            return TableMaterial(name, description, stiffness_mpa, density_g_cm3, leaves)

        materials = [build_material(*key, leaves) for key, leaves in _to_indices(uniform).items()]
        for (name, label), clusters in _split_groups(_to_indices(cut), logarithms, weights).items():
            materials += [
                build_material(f"{name}_{number}", label, leaves)
                for number, leaves in enumerate(clusters, 1)
            ]
        return cls(solution, materials, _to_indices(sets))

    def build_elements(self) -> Hexahedra:
        """Return gyropt's elements with exactly these materials.

        Each is the least cubic material that bounds C, with a map of the strain that turns it
        into C. It bends as a brick of uniform material does.
        """
        mesh, C = self.solution.mesh, np.array([entry.stiffness_mpa for entry in self.materials])
        c11, c44 = C.diagonal(axis1=1, axis2=2).reshape(-1, 2, 3).mean(axis=2).T
        dilatation_mpa = C[:, :3, :3].sum(axis=(1, 2)) / 3
        moduli_mpa = np.array([dilatation_mpa, (3 * c11 - dilatation_mpa) / 2, c44])

        def build_cubic(moduli_mpa: np.ndarray) -> Materials:
            ones = np.ones(len(C))  # for the plastic constants, which are dropped
            return Materials(*moduli_mpa, *[ones] * 4)

        cubic_factors = np.linalg.cholesky(build_cubic(moduli_mpa).to_matrices(), upper=True)
        factors = np.linalg.cholesky(C, upper=True)
        norms = np.linalg.matrix_norm(factors @ np.linalg.inv(cubic_factors), ord=2)
        localization = np.linalg.solve(cubic_factors, factors) / norms[:, None, None]
        indices = np.empty(len(mesh.keys), int)
        for index, material in enumerate(self.materials):
            indices[material.leaves] = index
        return Hexahedra.from_materials(
            mesh,
            np.arange(len(indices)),
            build_cubic(moduli_mpa * norms**2)[indices],
            np.ones(len(indices)),
            norms[indices] ** -2,
            localization[indices],
        ).to_elastic()


def _compute_leaf_stiffness_mpa(solution: MeshSolution) -> np.ndarray:
    """Return C of each leaf, shape (leaves, 6, 6), with its void and its laminate averaged in."""
    hexahedra, fractions, _, materials = solution.elements
    C, L = materials.to_matrices(), hexahedra.localization.T.reshape(-1, 6, 6)
    laminates = slice(len(C) - len(L), None)
    C[laminates] = L.mT @ C[laminates] @ L
    sums = np.zeros((len(solution.mesh.keys), 6, 6))
    np.add.at(sums, hexahedra.leaves, fractions[:, None, None] * C)
    return sums


def _map_eigenvalues(
    function: Callable[[np.ndarray], np.ndarray], matrices: np.ndarray
) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(values)[..., None, :] @ vectors.mT


def _to_indices[Key](masks: dict[Key, np.ndarray]) -> dict[Key, np.ndarray]:
    return {key: np.flatnonzero(mask) for key, mask in masks.items() if mask.any()}


def _split_groups[Key](
    groups: dict[Key, np.ndarray], features: np.ndarray, weights: np.ndarray
) -> dict[Key, list[np.ndarray]]:
    """Bisect the cluster with the most scatter across its principal axis, until little is left."""
    heap: list[tuple[float, int, Key, np.ndarray, np.ndarray]] = []

    def push_cluster(key: Key, rows: np.ndarray) -> None:
        deviations = features[rows] - np.average(features[rows], axis=0, weights=weights[rows])
        scatter = deviations.T * weights[rows] @ deviations
        is_above = deviations @ np.linalg.eigh(scatter).eigenvectors[:, -1] > 0
        heapq.heappush(heap, (-np.trace(scatter) / 6, rows[0], key, rows, is_above))

    for key, rows in groups.items():
        push_cluster(key, rows)
    while len(heap) < MAX_CUT_MATERIALS and -sum(entry[0] for entry in heap) > _MAX_SCATTER**2:
        _, _, key, rows, is_above = heapq.heappop(heap)
        push_cluster(key, rows[is_above])
        push_cluster(key, rows[~is_above])
    clusters: dict[Key, list[np.ndarray]] = {key: [] for key in groups}
    for _, _, key, rows, _ in sorted(heap, key=lambda entry: -len(entry[3])):
        clusters[key].append(rows)
    return clusters
