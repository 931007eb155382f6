"""The constraints and the loads on an octree mesh. Units are mm and N."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from gyropt.core import jit_kernel
from gyropt.fem.octree import OctreeMesh
from gyropt.fem.solvers import dot
from gyropt.fem.vectors import combine

GROUND = -1
"""In `Springs.bodies`: the spring's far end is on a support."""
_MIN_MODE_STIFFNESS = 1e-9  # relative; a body's springs do not hold a mode with less


@dataclass(frozen=True, eq=False)
class Springs:
    """Springs from points of a mesh to supports or free bodies: a penalty, or an elastic bed.

    A spring is compressed by its point's motion along its direction, plus its support's travel,
    minus its gap. A free body moves until the forces of its springs balance, so its degrees of
    freedom are condensed out. Each array has one row for each spring.
    """

    mesh: OctreeMesh
    leaves: np.ndarray
    positions_mm: np.ndarray
    directions: np.ndarray
    """Unit vectors towards the support."""
    stiffness_n_mm: np.ndarray
    gaps_mm: np.ndarray
    travel_ratios: np.ndarray
    """The support's travel over that of the load case."""
    is_unilateral: np.ndarray
    """Whether the spring bears no tension."""
    is_penalty: np.ndarray
    """Whether it stands for a rigid constraint, so that its stiffness is arbitrary."""
    bodies: np.ndarray
    """The index of the free body at its far end, or `GROUND`."""
    is_affine: np.ndarray
    """Whether that body can take any linear motion along its springs, and not only a rigid one."""

    @classmethod
    def from_points(
        cls,
        mesh: OctreeMesh,
        leaves: np.ndarray,
        positions_mm: np.ndarray,
        directions: np.ndarray,
        stiffness_n_mm: np.ndarray,
        /,
        **properties: np.ndarray | float,
    ) -> Self:
        """Return bilateral penalty springs to fixed supports, unless `properties` differ."""
        defaults = {"gaps_mm": 0.0, "travel_ratios": 0.0, "bodies": GROUND, "is_penalty": True}
        values = defaults | {"is_unilateral": False, "is_affine": False} | properties
        columns = {name: np.full(len(leaves), value) for name, value in values.items()}
        directions = np.full(positions_mm.shape, directions, float)
        return cls(mesh, leaves, positions_mm, directions, stiffness_n_mm, **columns)

    @classmethod
    def from_fixed_mask(
        cls, mesh: OctreeMesh, fixed_mask: np.ndarray, node_stiffness_n_mm: np.ndarray
    ) -> Self:
        """Return a bilateral spring for each true entry of `fixed_mask`, shape (nodes, 3)."""
        nodes, axes = np.nonzero(fixed_mask)
        leaves = np.empty(mesh.node_count, np.int64)
        leaves[mesh.corners] = np.arange(len(mesh.keys))[:, None]
        geometry = leaves[nodes], mesh.nodes_mm[nodes], np.eye(3)[axes]
        return cls.from_points(mesh, *geometry, node_stiffness_n_mm[nodes])

    @classmethod
    def concatenate(cls, groups: list[Self]) -> Self:
        names = [field.name for field in fields(cls)[1:]]
        arrays = (np.concatenate([getattr(group, name) for group in groups]) for name in names)
        return cls(groups[0].mesh, *arrays)

    def select(self, mask: np.ndarray) -> Springs:
        return Springs(self.mesh, *(getattr(self, f.name)[mask] for f in fields(self)[1:]))

    @cached_property
    def weights(self) -> sparse.csr_array:
        """The interpolation from the nodes to the springs' points, shape (springs, nodes)."""
        return self.mesh.build_interpolation(
            self.mesh.grid.to_units(self.positions_mm), self.leaves
        )

    @cached_property
    def body_modes(self) -> tuple[sparse.csr_array, sparse.csr_array] | None:
        """Q, shape (springs, modes), and Qᵀ: free bodies relieve the forces by Q Qᵀ motion."""
        if not len(rows := np.flatnonzero(self.bodies != GROUND)):
            return None
        _, first, bodies = np.unique(self.bodies[rows], return_index=True, return_inverse=True)
        arms_mm = self.positions_mm[rows] - self.positions_mm[rows[first]][bodies]
        directions, stiffness_n_mm = self.directions[rows], self.stiffness_n_mm[rows, None]
        modes = np.where(
            self.is_affine[rows, None],
            np.pad(arms_mm, ((0, 0), (1, 2)), constant_values=((0, 0), (1, 0))),
            np.hstack([directions, np.cross(arms_mm, directions)]),
        )
        membership = sparse.csr_array((stiffness_n_mm[:, 0], (bodies, np.arange(len(rows)))))
        products = (modes[:, None] * modes[:, :, None]).reshape(-1, 36)
        mode_stiffness = (membership @ products).reshape(-1, 6, 6)
        values, vectors = np.linalg.eigh(mode_stiffness)
        is_held = values > _MIN_MODE_STIFFNESS * values[:, -1:]
        vectors *= (is_held / np.sqrt(np.where(is_held, values, 1)))[:, None]
        entries = stiffness_n_mm * np.vecmat(modes, vectors[bodies])
        indices = rows.repeat(6), (6 * bodies[:, None] + np.arange(6)).ravel()
        Q = sparse.csr_array((entries.ravel(), indices), (len(self.leaves), 6 * len(first)))
        return Q, Q.T.tocsr()

    def compute_forces_n(self, displacement: np.ndarray, travel_mm: float) -> np.ndarray:
        """Return the compressive force in each spring."""
        compression_mm = self.compute_motion_mm(displacement)
        compression_mm += travel_mm * self.travel_ratios - self.gaps_mm
        np.maximum(compression_mm, 0, out=compression_mm, where=self.is_unilateral)
        return self.apply_stiffness(compression_mm)

    def apply_stiffness(self, compression_mm: np.ndarray) -> np.ndarray:
        """Return the forces of these compressions, once the free bodies have moved."""
        forces_n = self.stiffness_n_mm * compression_mm
        if modes := self.body_modes:
            forces_n -= modes[0] @ (modes[1] @ compression_mm)
        return forces_n

    def compute_penalty_work(self, forces_n: np.ndarray) -> float:
        """Return force times compression in N·mm, summed over the penalty springs."""
        return float(np.sum(forces_n**2 / self.stiffness_n_mm, where=self.is_penalty))

    def compute_motion_mm(self, displacement: np.ndarray) -> np.ndarray:
        """Return each point's displacement along its spring."""
        W = self.weights
        return _gather_motion(W.indptr, W.indices, W.data, self.directions, displacement)

    def add_nodal_forces(self, spring_forces_n: np.ndarray, out: np.ndarray) -> None:
        """Add to `out`, shape (nodes, 3), the nodal forces that balance `spring_forces_n`."""
        W = self.weights
        _scatter_forces(W.indptr, W.indices, W.data, self.directions, spring_forces_n, out)


@dataclass(frozen=True, eq=False)
class LoadCase:
    """Constraints and loads. A rigid-body motion that nothing restrains must carry no load."""

    springs: Springs | None = None
    fixed_mask: np.ndarray | None = None
    """Shape (nodes, 3): the degrees of freedom that stay at zero. Hanging nodes follow others."""
    forces_n: np.ndarray | None = None
    """Shape (nodes, 3)."""
    travel_mm: float = 0.0
    """How far the moving supports, or the actuator, advance towards the mesh."""
    actuator_n_mm: float | None = None
    """If given, `forces_n` is a pattern for a load of 1 N, which is applied through a spring of
    this stiffness. The load then stays bounded when the elements can carry no more."""

    def add_residual(self, displacement: np.ndarray, out: np.ndarray) -> tuple[np.ndarray, float]:
        """Add the gradient of the springs' and the loads' energy to `out`, shape (nodes, 3).

        Return the springs' forces, and the load that does work on `travel_mm`.
        """
        spring_forces_n, load_n = np.empty(0), 0.0
        if springs := self.springs:
            spring_forces_n = springs.compute_forces_n(displacement, self.travel_mm)
            springs.add_nodal_forces(spring_forces_n, out)
            load_n = float(spring_forces_n @ springs.travel_ratios)
        if self.forces_n is not None:
            scale = 1.0
            if self.actuator_n_mm:
                scale = self.actuator_n_mm * (self.travel_mm - dot(self.forces_n, displacement))
                load_n += scale
            combine(1, out, -scale, self.forces_n, out)
        return spring_forces_n, load_n

    def remove_rigid_response(self) -> tuple[LoadCase, np.ndarray]:
        """Return the case whose solution lacks that of a rigid mesh, and that rigid motion.

        The new forces are in equilibrium. On soft springs the rigid motion would swamp the strains
        in single precision. The springs must be bilateral, with no gaps.
        """
        assert self.springs
        assert self.forces_n is not None
        springs, nodes_mm = self.springs, self.springs.mesh.nodes_mm
        center_mm, size_mm = nodes_mm.mean(axis=0), np.ptp(nodes_mm, axis=0).max()
        arms, spring_arms = ((x - center_mm) / size_mm for x in (nodes_mm, springs.positions_mm))
        motions = np.vecdot(compute_rigid_motions(spring_arms), springs.directions)
        mode_forces_n = np.array(list(map(springs.apply_stiffness, motions)))
        resultant_n = compute_resultant(arms, self.forces_n.astype(float))
        amplitudes = np.linalg.lstsq(mode_forces_n @ motions.T, resultant_n, _MIN_MODE_STIFFNESS)[0]
        forces_n = self.forces_n.astype(np.float32)
        springs.add_nodal_forces(-amplitudes @ mode_forces_n, forces_n)
        rigid_mm = amplitudes[:3] + np.cross(amplitudes[3:], arms)
        return replace(self, forces_n=forces_n), rigid_mm.astype(np.float32)


def compute_rigid_motions(arms: np.ndarray) -> np.ndarray:
    """Return three translations and three rotations of points at `arms`, shape (6, points, 3)."""
    axes = np.eye(3)[:, None]
    return np.vstack([axes.repeat(len(arms), axis=1), np.cross(axes, arms)])


def compute_resultant(arms: np.ndarray, forces: np.ndarray) -> np.ndarray:
    """Return the sum of forces, shape (points, 3), and of their moments, as shape (6,)."""
    return np.append(forces.sum(axis=0), np.cross(arms, forces).sum(axis=0))


@jit_kernel(fastmath=True)
def _gather_motion(
    pointers: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    directions: np.ndarray,
    displacement: np.ndarray,
) -> np.ndarray:
    motion = np.empty(len(directions))
    for spring in range(len(directions)):
        x = y = z = np.float32(0)
        entry, stop = np.uint32(pointers[spring]), np.uint32(pointers[spring + 1])
        while entry < stop:
            node, weight = np.uint32(indices[entry]), data[entry]
            x += weight * displacement[node, 0]
            y += weight * displacement[node, 1]
            z += weight * displacement[node, 2]
            entry += np.uint32(1)
        motion[spring] = (
            x * directions[spring, 0] + y * directions[spring, 1] + z * directions[spring, 2]
        )
    return motion


@jit_kernel(fastmath=True)
def _scatter_forces(
    pointers: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    directions: np.ndarray,
    spring_forces: np.ndarray,
    out: np.ndarray,
) -> None:
    for spring in range(len(directions)):
        force = spring_forces[spring]
        if force != 0:
            x, y = (
                np.float32(force * directions[spring, 0]),
                np.float32(force * directions[spring, 1]),
            )
            z = np.float32(force * directions[spring, 2])
            entry, stop = np.uint32(pointers[spring]), np.uint32(pointers[spring + 1])
            while entry < stop:
                node, weight = np.uint32(indices[entry]), data[entry]
                out[node, 0] += weight * x
                out[node, 1] += weight * y
                out[node, 2] += weight * z
                entry += np.uint32(1)
