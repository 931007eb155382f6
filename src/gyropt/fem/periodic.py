"""A voxel cell with periodic boundary conditions.

The displacement is the sum of a mean strain's affine field and a periodic fluctuation.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from gyropt.fem.element import CORNERS, BrickElement, compute_affine_displacement
from gyropt.fem.fft_preconditioner import FftPreconditioner
from gyropt.fem.material import build_stiffness_matrix, compute_isotropic_moduli
from gyropt.fem.solvers import solve_cg

type ElementOperator = Callable[[slice, np.ndarray], np.ndarray]
"""Maps a batch of elements and their displacements to their forces, both shaped (24, elements)."""

TOLERANCE = 1e-8  # relative to the energy; the stiffness is then within about 0.01 %
_BATCH_SIZE = 2048  # elements; their arrays fit in the CPU cache
_AFFINE_DISPLACEMENT = compute_affine_displacement(CORNERS - 0.5).reshape(24, 6).astype(np.float32)


class VoxelMesh:
    """One unit brick element for each solid voxel, with matrix-free assembly.

    Nodal displacements and forces are shaped (3, nodes).

    Parameters
    ----------
    voxels : ndarray of bool, shape (nx, ny, nz)
    point_indices : ndarray of int, shape (nx + 1, ny + 1, nz + 1)
        The flat grid index of each grid point. Periodic images have equal indices, and so share
        a node.

    Attributes
    ----------
    node_indices : ndarray, shape (nodes,)
        Each node's flat grid index.
    """

    def __init__(self, voxels: np.ndarray, point_indices: np.ndarray) -> None:
        self.element, self.shape = BrickElement(), voxels.shape
        self._voxel_indices = np.flatnonzero(voxels)
        self.element_count = len(self._voxel_indices)
        positions = np.unravel_index(self._voxel_indices, self.shape)
        first_corners = np.ravel_multi_index(positions, point_indices.shape).astype(np.int32)
        offsets = np.ravel_multi_index(tuple(CORNERS.T), point_indices.shape).astype(np.int32)
        corners = point_indices.ravel()[first_corners + offsets[:, None]]
        is_node = np.zeros(point_indices.size, bool)
        is_node[corners] = True
        self.node_indices = np.flatnonzero(is_node)
        self._connectivity = (np.cumsum(is_node, dtype=np.int32) - 1)[corners]  # (8, elements)

    @property
    def node_count(self) -> int:
        return len(self.node_indices)

    def assemble_forces(self, operator: ElementOperator, displacement: np.ndarray) -> np.ndarray:
        """Return the sum of the element forces at each node."""
        forces = np.zeros_like(displacement)
        batches = zip(self._batches, self._gather_displacements(displacement), strict=True)
        for (batch, nodes), u in batches:
            for nodal, elemental in zip(forces, operator(batch, u).reshape(3, -1), strict=True):
                np.add.at(nodal, nodes, elemental)
        return forces

    def compute_strain(self, displacement: np.ndarray) -> np.ndarray:
        """Return each element's mean strain, shaped (6, elements)."""
        B = self.element.B.mean(axis=0).astype(np.float32)
        return np.hstack([B @ u for u in self._gather_displacements(displacement)])

    def to_grid(self, values: np.ndarray) -> np.ndarray:
        """Return element values on the voxel grid, with 0 in empty voxels."""
        grid = np.zeros(self.shape, np.float32)
        np.add.at(grid.reshape(-1), self._voxel_indices, values.astype(np.float32))
        return grid

    def _gather_displacements(self, displacement: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each batch's displacements, shaped (24, elements), relative to corner 0."""
        for _, nodes in self._batches:
            corners = displacement.take(nodes, axis=1).reshape(3, 8, -1)
            # The translation far exceeds the deformation, which float32 would lose beside it.
            yield (corners - corners[:, :1]).reshape(24, -1)

    @cached_property
    def _batches(self) -> list[tuple[slice, np.ndarray]]:
        """Each batch's elements and flattened connectivity."""
        starts = range(0, self.element_count, _BATCH_SIZE)
        batches = (slice(start, start + _BATCH_SIZE) for start in starts)
        return [(batch, self._connectivity[:, batch].astype(np.intp).ravel()) for batch in batches]


class PeriodicCell:
    """The finite-element model of a periodic cell of unit voxels, with a Young's modulus of 1.

    A *state* is one vector: the nodal fluctuations, then the six mean strains. Its conjugate force
    vector holds the nodal forces, then the mean stress × volume. `split_state` separates either.

    A body-centred cell, such as the gyroid's, is invariant under a translation by half its
    diagonal, and so is its response to any load. Only the half x < n/2 is then meshed.

    Parameters
    ----------
    voxels : ndarray of bool, shape (n, n, n)
        True where solid.
    poisson : float

    Attributes
    ----------
    volume : int
        The voxel count of the meshed region, including empty voxels.
    """

    def __init__(self, voxels: np.ndarray, poisson: float) -> None:
        self.voxels, self.poisson = voxels, poisson
        self.resolution = n = len(voxels)
        self.is_body_centered = n % 2 == 0 and self._is_equal(np.roll(voxels, n // 2, (0, 1, 2)))
        meshed_voxels = voxels[: n // 2] if self.is_body_centered else voxels
        self.volume = meshed_voxels.size
        indices = np.arange(self.volume, dtype=np.int32).reshape(meshed_voxels.shape)
        point_indices = np.pad(self._expand_to_whole_cell(indices), (0, 1), mode="wrap")
        self.mesh = VoxelMesh(meshed_voxels, point_indices[: len(meshed_voxels) + 1])
        self._C = build_stiffness_matrix(compute_isotropic_moduli(poisson))
        self._element_stiffness = self.mesh.element.compute_stiffness(self._C).astype(np.float32)
        self._preconditioner = FftPreconditioner(self.mesh.shape, self.mesh.node_indices, poisson)

    @staticmethod
    def split_state(state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return views of the nodal part, shaped (3, nodes), and the macroscopic part, (6,)."""
        return state[:-6].reshape(3, -1), state[-6:]

    @staticmethod
    def join_state(nodal: np.ndarray, macroscopic: ArrayLike) -> np.ndarray:
        return np.concatenate([nodal.ravel(), np.asarray(macroscopic, np.float32)])

    def compute_elastic_element_forces(self, batch: slice, u: np.ndarray) -> np.ndarray:
        """Return K u. This is the `ElementOperator` of linear elasticity."""
        return self._element_stiffness @ u

    def compute_forces(self, operator: ElementOperator, state: np.ndarray) -> np.ndarray:
        """Return the gradient of the cell's energy at `state`."""
        fluctuation, mean_strain = self.split_state(state)
        affine_displacement, force_sum = _AFFINE_DISPLACEMENT @ mean_strain[:, None], np.zeros(24)

        def compute_element_forces(batch: slice, u: np.ndarray) -> np.ndarray:
            u += affine_displacement
            element_forces = operator(batch, u)
            force_sum[:] += element_forces.sum(axis=1)
            return element_forces

        nodal_forces = self.mesh.assemble_forces(compute_element_forces, fluctuation)
        return self.join_state(nodal_forces, force_sum @ _AFFINE_DISPLACEMENT)

    def precondition(
        self, forces: np.ndarray, stress_direction: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the state of a fully solid cell under `forces`.

        The mean strain is zero or, with a `stress_direction`, does no work against that stress.
        """
        nodal_forces, stress_volume = self.split_state(forces)
        mean_strain = np.zeros(6)
        if stress_direction is not None:
            stresses = np.column_stack([stress_volume, stress_direction])
            free, reaction = np.linalg.solve(self.mesh.element_count * self._C, stresses).T
            mean_strain = free - reaction * (stress_direction @ free) / (
                stress_direction @ reaction
            )
        return self.join_state(self._preconditioner(nodal_forces), mean_strain)

    def solve_elastic(
        self,
        strain: ArrayLike,
        stress_direction: np.ndarray | None = None,
        tolerance: float = TOLERANCE,
    ) -> np.ndarray:
        """Return the elastic equilibrium state under a prescribed mean strain.

        Parameters
        ----------
        strain : array_like, shape (6,)
            The mean strain, of order 1.
        stress_direction : ndarray, shape (6,), optional
            If given, only `stress_direction @ strain` is prescribed, and the mean stress is a
            multiple of it.
        tolerance : float
            The squared residual norm at which to stop, relative to the cell's energy.

        Raises
        ------
        ConvergenceError
            If CG does not reach `tolerance`.
        """
        state = self.join_state(np.zeros((3, self.mesh.node_count), np.float32), strain)
        energy_scale = self.mesh.element_count**2 / self.volume  # stiffness ∝ density², roughly
        apply_stiffness = partial(self.compute_forces, self.compute_elastic_element_forces)
        precondition = partial(self.precondition, stress_direction=stress_direction)
        rhs = -apply_stiffness(state)
        return state + solve_cg(apply_stiffness, rhs, precondition, tolerance * energy_scale)

    def compute_element_strain(self, state: np.ndarray) -> np.ndarray:
        """Return each element's mean strain, shaped (6, elements)."""
        fluctuation, mean_strain = self.split_state(state)
        return self.mesh.compute_strain(fluctuation) + mean_strain[:, None]

    def compute_mean_stress(self, state: np.ndarray) -> np.ndarray:
        """Return the stress of an elastic state, shaped (6,), averaged over solid and pores."""
        return self._C @ self.compute_element_strain(state).sum(axis=1, dtype=float) / self.volume

    def has_threefold_symmetry(self) -> bool:
        """Return whether the voxels are invariant under a 120° rotation about the diagonal."""
        return self._is_equal(self.voxels.transpose(1, 2, 0))

    def has_cubic_symmetry(self) -> bool:
        """Return whether there is also a twofold rotation or screw axis along z.

        The stiffness then has only three independent constants.
        """
        rotated, shifts = self.voxels[::-1, ::-1], product((0, self.resolution // 2), repeat=3)
        return self.has_threefold_symmetry() and any(
            self._is_equal(np.roll(rotated, shift, (0, 1, 2))) for shift in shifts
        )

    def rotate(self, state: np.ndarray, rotation_count: int) -> np.ndarray:
        """Return a state or force vector after 120° rotations, each mapping x → y → z → x."""
        nodal, macroscopic = self.split_state(state)
        for _ in range(rotation_count):
            nodal = nodal.take(self._rotation_permutation, axis=1)
        normal_and_shear = np.roll(macroscopic.reshape(2, 3), rotation_count, axis=1)
        return self.join_state(np.roll(nodal, rotation_count, axis=0), normal_and_shear.ravel())

    def to_voxel_grid(self, values: np.ndarray) -> np.ndarray:
        """Return element values on the whole cell, shaped (n, n, n), with 0 in empty voxels."""
        return self._expand_to_whole_cell(self.mesh.to_grid(values))

    def to_node_grid(self, values: np.ndarray) -> np.ndarray:
        """Return nodal values on the whole cell, shaped (n + 1, n + 1, n + 1)."""
        grid = np.zeros(self.mesh.shape, values.dtype)
        grid.flat[self.mesh.node_indices] = values
        return np.pad(self._expand_to_whole_cell(grid), (0, 1), mode="wrap")

    @cached_property
    def _rotation_permutation(self) -> np.ndarray:
        """For each node, the node that one 120° rotation maps to it."""
        nodes = self.to_node_grid(np.arange(self.mesh.node_count))[:-1, :-1, :-1]
        return nodes.transpose(2, 0, 1).ravel()[self.mesh.node_indices]

    def _is_equal(self, voxels: np.ndarray) -> bool:
        return np.array_equal(self.voxels, voxels)

    def _expand_to_whole_cell(self, grid: np.ndarray) -> np.ndarray:
        if not self.is_body_centered:
            return grid
        return np.concatenate([grid, np.roll(grid, self.resolution // 2, (1, 2))])
