"""Geometric multigrid on an octree: the preconditioner for a part.

Each coarser level merges sibling leaves and averages their moduli. Work and memory are
proportional to the element count.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from gyropt.core import jit_kernel
from gyropt.fem.hexahedra import Hexahedra
from gyropt.fem.load_case import GROUND, Springs, compute_rigid_motions
from gyropt.fem.octree import OctreeMesh, unpack_keys
from gyropt.fem.vectors import distribute_rows, multiply_rows

MAX_DIRECT_NODES = 100  # a level of this size is factorised, in about a millisecond
RELAXATION = 1.9  # of Jacobi's method on an upper bound of the stiffness, which converges under 2
# A leaf of twice the size has four times the contact area, but only twice the stiffness. Unscaled
# penalty springs would come to dominate the smoother's diagonal.
COARSE_SPRING_RATIO = 0.7
MIN_MERGED_SPRINGS = 1000  # fewer cost nothing, and merging them could leave the part free to tilt
_DIAGONAL_SHIFT = 1e-5  # relative; keeps mechanisms on the coarsest level from amplifying rounding
_MIN_RESTRAINT = 1e-9  # relative; a rigid-body mode with less stiffness is free


class Transfer(NamedTuple):
    """The link from a mesh to the next coarser one."""

    coarse_mesh: OctreeMesh
    parents: np.ndarray
    """The coarse leaf of each fine leaf."""
    free_nodes: np.ndarray
    prolongation: sparse.csr_array
    """Shape (free fine nodes, coarse nodes)."""


def build_hierarchy(mesh: OctreeMesh) -> list[Transfer]:
    """Return the transfers from `mesh` down to one that is small enough to factorise."""
    transfers = []
    while mesh.node_count > MAX_DIRECT_NODES:
        coarse_mesh, parents = mesh.coarsen()
        hosts = np.empty(mesh.node_count, np.int64)
        hosts[mesh.corners] = parents[:, None]
        free_nodes = np.delete(np.arange(mesh.node_count), mesh.constraints[0])
        coordinates = unpack_keys(mesh.node_keys[free_nodes])
        prolongation = coarse_mesh.build_interpolation(coordinates, hosts[free_nodes])
        transfers.append(Transfer(coarse_mesh, parents, free_nodes, prolongation))
        mesh = coarse_mesh
    return transfers


class Multigrid:
    """One V-cycle: an approximate inverse of the stiffness of linear elements and springs."""

    def __init__(self, elements: Hexahedra, springs: Springs, transfers: list[Transfer]) -> None:
        self._elements, self._mesh, self._springs = elements, elements.mesh, springs
        diagonal = elements.compute_diagonal_bound()[:, None].repeat(3, axis=1)
        # The row sums of the springs' matrix, in absolute values, bound it.
        magnitudes = np.abs(springs.directions)
        row_sums = springs.stiffness_n_mm[:, None] * magnitudes * magnitudes.sum(1, keepdims=True)
        diagonal += springs.weights.T @ row_sums.astype(np.float32)
        diagonal = self._mesh.condense(diagonal)
        self._coarse: Multigrid | None = None
        if not transfers:
            self._factor = self._factorize(diagonal.ravel())
            return
        self._displacement, self._response = np.empty((2, *diagonal.shape), np.float32)
        self._jacobi = np.divide(RELAXATION, diagonal, out=diagonal, where=diagonal > 0)
        self._transfer = transfer = transfers[0]
        coarse_elements = _coarsen_elements(elements, transfer)
        coarse_springs = _coarsen_springs(springs, transfer)
        self._coarse = Multigrid(coarse_elements, coarse_springs, transfers[1:])

    def solve(self, forces: np.ndarray) -> np.ndarray:
        """Return approximate displacements under condensed `forces`, valid until the next call."""
        mesh = self._mesh
        if self._coarse is None:
            solution = linalg.cho_solve(self._factor, forces.ravel(), check_finite=False)
            return mesh.expand(solution.reshape(-1, 3).astype(np.float32))
        coarse_mesh, _, free_nodes, prolongation = self._transfer
        displacement = mesh.expand(np.multiply(self._jacobi, forces, out=self._displacement))
        residual = self._apply_stiffness(displacement)
        np.subtract(forces, residual, out=residual)
        coarse_forces = np.zeros((coarse_mesh.node_count, 3), np.float32)
        distribute_rows(prolongation, residual, coarse_forces, free_nodes)
        correction = self._coarse.solve(coarse_mesh.condense(coarse_forces))
        multiply_rows(prolongation, correction, displacement, free_nodes, keep=1)
        response = self._apply_stiffness(mesh.expand(displacement))
        _relax(*(array.reshape(-1) for array in (self._jacobi, forces, response, displacement)))
        return mesh.expand(displacement)

    def _apply_stiffness(self, displacement: np.ndarray) -> np.ndarray:
        springs, forces = self._springs, self._elements.compute_forces(displacement, self._response)
        spring_forces = springs.apply_stiffness(springs.compute_motion_mm(displacement))
        springs.add_nodal_forces(spring_forces, forces)
        return self._mesh.condense(forces)

    def _factorize(self, diagonal: np.ndarray) -> tuple[np.ndarray, bool]:
        """Return the Cholesky factor of the condensed stiffness, with free modes restrained."""
        mesh, springs = self._mesh, self._springs
        W = springs.weights.tocoo()
        indices = W.row.repeat(3), (3 * W.col[:, None] + np.arange(3)).ravel()
        entries = (W.data[:, None] * springs.directions[W.row]).ravel()
        B = sparse.csr_array((entries, indices), (W.shape[0], len(diagonal)))
        B.eliminate_zeros()
        S = (B.T @ sparse.diags_array(springs.stiffness_n_mm) @ B).toarray()
        if springs.body_modes:
            relief = (springs.body_modes[1] @ B).toarray()
            S -= relief.T @ relief
        K = self._elements.assemble_dense() + S
        hanging, weights = mesh.constraints
        for _ in "rows", "columns":
            K = K.reshape(mesh.node_count, -1)
            K += weights.T @ K[hanging]
            K[hanging] = 0
            K = K.reshape(len(diagonal), -1).T

        arms_mm = mesh.nodes_mm - mesh.nodes_mm.mean(axis=0)
        modes = compute_rigid_motions(arms_mm / np.ptp(arms_mm, axis=0).max()).reshape(6, -1)
        restraints, combinations = np.linalg.eigh(modes @ S @ modes.T)
        free_modes = combinations.T[restraints <= _MIN_RESTRAINT * restraints.max()] @ modes
        forces = diagonal * free_modes / np.sqrt(free_modes**2 @ diagonal)[:, None]
        K += forces.T @ forces + np.diag(np.where(diagonal > 0, _DIAGONAL_SHIFT * diagonal, 1))
        return linalg.cho_factor(K, overwrite_a=True, check_finite=False)


def _coarsen_elements(elements: Hexahedra, transfer: Transfer) -> Hexahedra:
    coarse_mesh, parents = transfer.coarse_mesh, transfer.parents[elements.leaves]
    is_merged = coarse_mesh.levels[parents] > elements.mesh.levels[elements.leaves]
    scales = np.where(is_merged, 0.25, 1)  # moduli are weighted by volume / size²
    moduli = np.array([np.bincount(parents, scales * row) for row in elements.parameters])
    return Hexahedra.from_moduli(coarse_mesh, moduli)


def _coarsen_springs(springs: Springs, transfer: Transfer) -> Springs:
    coarse = replace(
        springs,
        mesh=transfer.coarse_mesh,
        leaves=transfer.parents[springs.leaves],
        stiffness_n_mm=springs.stiffness_n_mm * COARSE_SPRING_RATIO**springs.is_penalty,
    )
    if len(coarse.leaves) < MIN_MERGED_SPRINGS:
        return coarse
    # Like springs of one leaf that act mainly along one axis become one, at their centroid.
    axes = np.abs(coarse.directions).argmax(axis=1)
    labels = coarse.leaves, axes, coarse.bodies - GROUND, coarse.is_penalty
    keys = np.ravel_multi_index(labels, [int(label.max()) + 1 for label in labels])
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    stiffness_n_mm = np.bincount(groups, coarse.stiffness_n_mm)
    moments = [np.bincount(groups, coarse.stiffness_n_mm * x) for x in coarse.positions_mm.T]
    positions_mm = np.transpose(moments / stiffness_n_mm)
    return replace(coarse.select(first), positions_mm=positions_mm, stiffness_n_mm=stiffness_n_mm)


@jit_kernel(fastmath=True)
def _relax(
    jacobi: np.ndarray, forces: np.ndarray, response: np.ndarray, displacement: np.ndarray
) -> None:
    for index in range(len(displacement)):
        displacement[index] += jacobi[index] * (forces[index] - response[index])
