"""The supports and loads of an exported part: linear springs and forces on its surface."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from gyropt.core import COMPRESSION
from gyropt.fem import (
    ElasticSystem,
    LoadCase,
    OctreeMesh,
    Springs,
    compute_rigid_motions,
)
from gyropt.simulation.loading import PENALTY, SurfacePoints
from gyropt.simulation.model import MeshSolution
from gyropt.simulation.surface_loads import Support
from gyropt.simulation.yield_search import compute_load_n

# Another solver cannot subtract the penalty springs' compliance, so they are this many times
# stiffer than gyropt's own. They then add about 0.1 % to it.
PENALTY_RATIO = 25
_SPRING_CLASSES_PER_OCTAVE = 2  # each distinct stiffness needs an element set of its own
_MAX_NAME_LENGTH = 22  # with a suffix, it is within the 32 characters of an Ansys component
_MIN_RESTRAINT = 1e-9  # relative; a rigid motion that the springs resist less is free
_TOLERANCE = 1e-5  # of the energy; stiff springs slow CG, which then underestimates its error


@dataclass(frozen=True, eq=False)
class Fixture:
    """A support or a load. A spring joins each of its points to it along each of `axes`."""

    name: str
    """A valid name of a set."""
    description: str
    type: Literal["support", "platen", "block", "traction"]
    points: SurfacePoints
    axes: tuple[int, ...]
    stiffness_n_mm: np.ndarray
    """Shape (points,)."""
    forces_n: np.ndarray | None = None
    """Shape (points, 3). A platen or a block takes their resultant."""
    center_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))

    def build_interpolation(self, mesh: OctreeMesh) -> sparse.csr_array:
        """Return the weights of the nodes at the points, shape (points, nodes)."""
        coordinates = mesh.grid.to_units(self.points.positions_mm)
        return mesh.build_interpolation(coordinates, self.points.leaves)

    def build_springs(self, mesh: OctreeMesh, sign: int = 1, **properties: float) -> list[Springs]:
        geometry = self.points.leaves, self.points.positions_mm
        return [
            Springs.from_points(
                mesh, *geometry, sign * np.eye(3)[axis], self.stiffness_n_mm, **properties
            )
            for axis in self.axes
        ]


def solve_fixtures(solution: MeshSolution, system: ElasticSystem) -> tuple[list[Fixture], float]:
    """Return the fixtures of `solution`, and the compliance in N·mm of `system` between them."""
    voxelization, points = solution.model.voxelization, solution.model.loading.points
    points, elements = points.select(points.gaps_mm == 0), solution.elements
    moduli_mpa = solution.sum_by_leaf(elements.fractions * elements.materials.modulus_mpa)
    moduli_mpa = (moduli_mpa / voxelization.fill)[points.leaves]
    penalties_n_mm = moduli_mpa * points.areas_mm2 / solution.mesh.sizes_mm[points.leaves]
    penalties_n_mm = _quantize(PENALTY_RATIO * PENALTY * penalties_n_mm)
    solve = _solve_platens if solution.model.conditions.mode == COMPRESSION else _solve_entries
    return solve(solution, system, points, penalties_n_mm)


def find_anchor_dofs(mesh: OctreeMesh, fixtures: list[Fixture], nodes: np.ndarray) -> np.ndarray:
    """Return the fewest degrees of freedom of `nodes` that hold every free rigid motion.

    Each is 3 × node + axis. Every connected piece of the mesh, and every block, is one body.
    """
    _, pieces = np.unique(mesh.label_components(), return_inverse=True)
    blocks = [fixture for fixture in fixtures if fixture.type == "block"]
    body_count, nodes_mm = pieces.max() + 1 + len(blocks), mesh.nodes_mm

    def build_motions(points_mm: np.ndarray, bodies: np.ndarray | int) -> np.ndarray:
        """Return shape (points, 3, 6 × bodies)."""
        arms = (points_mm - nodes_mm.mean(axis=0)) / np.ptp(nodes_mm, axis=0).max()
        motions = np.zeros((len(arms), 3, body_count, 6))
        motions[np.arange(len(arms)), :, bodies] = compute_rigid_motions(arms).transpose(1, 2, 0)
        return motions.reshape(len(arms), 3, -1)

    restraint = np.zeros((6 * body_count,) * 2)
    for fixture in fixtures:
        stretch = build_motions(fixture.points.positions_mm, pieces[fixture.points.leaves])
        if fixture in blocks:
            stretch -= build_motions(fixture.points.positions_mm, -1 - blocks.index(fixture))
        stretch = stretch[:, list(fixture.axes)].reshape(-1, len(restraint))
        restraint += stretch.T @ stretch / len(fixture.points.leaves)
    values, vectors = np.linalg.eigh(restraint)
    free = vectors[:, values <= _MIN_RESTRAINT * values[-1]]
    node_pieces = np.empty(mesh.node_count, int)
    node_pieces[mesh.corners] = pieces[:, None]
    motions = np.concatenate(build_motions(nodes_mm[nodes], node_pieces[nodes]) @ free)
    pivots = linalg.qr(motions.T, mode="r", pivoting=True)[1][: free.shape[1]]
    return 3 * nodes[pivots // 3] + pivots % 3


def _solve_platens(
    solution: MeshSolution, system: ElasticSystem, points: SurfacePoints, penalties_n_mm: np.ndarray
) -> tuple[list[Fixture], float]:
    """Return frictionless platens, with springs only where they press."""
    sides = points.entries == 0, points.entries == 1
    bottom, top = (
        Fixture(name, description, type_, points.select(is_on), (2,), penalties_n_mm[is_on])
        for is_on, (name, description, type_) in zip(sides, _PLATENS, strict=True)
    )
    springs = Springs.concatenate(
        [
            *bottom.build_springs(system.mesh, -1, travel_ratios=0.5, is_unilateral=True),
            *top.build_springs(system.mesh, travel_ratios=0.5, is_unilateral=True),
        ]
    )
    initial_mm = solution.elastic.displacement_mm
    equilibrium = system.solve(LoadCase(springs, travel_mm=1), initial_mm, _TOLERANCE)
    masks = np.split(equilibrium.spring_forces_n > 0, [len(bottom.stiffness_n_mm)])
    bottom, top = (
        replace(
            platen, points=platen.points.select(mask), stiffness_n_mm=platen.stiffness_n_mm[mask]
        )
        for platen, mask in zip((bottom, top), masks, strict=True)
    )
    load_n, areas_mm2 = solution.model.conditions.nominal_load_n, top.points.areas_mm2
    top = replace(
        top,
        forces_n=np.outer(areas_mm2 / areas_mm2.sum(), [0, 0, -load_n]),
        center_mm=np.average(top.points.positions_mm, axis=0, weights=areas_mm2),
    )
    return [bottom, top], load_n**2 / compute_load_n(equilibrium, equilibrium.displacement_mm)


_PLATENS: tuple[tuple[str, str, Literal["support", "platen"]], ...] = (
    ("BOTTOM_PLATEN", "a fixed, frictionless platen", "support"),
    ("TOP_PLATEN", "a frictionless platen that moves along z", "platen"),
)


def _solve_entries(
    solution: MeshSolution, system: ElasticSystem, points: SurfacePoints, penalties_n_mm: np.ndarray
) -> tuple[list[Fixture], float]:
    """Return a fixture for each support and load."""
    fixtures, groups, mesh, compliance_n_mm = [], [], system.mesh, 0.0
    forces_n = np.zeros((mesh.node_count, 3))
    for index, entry in enumerate(solution.model.conditions.entries):
        patch, selected = entry.patch, points.select(points.entries == index)
        if not len(selected.leaves):
            continue
        name = re.sub("[^A-Z0-9]+", "_", patch.name.upper())[:_MAX_NAME_LENGTH].rstrip("_")
        stiffness_n_mm = penalties_n_mm[points.entries == index]
        areas_mm2 = selected.areas_mm2 * patch.area_mm2 / selected.areas_mm2.sum()
        if isinstance(entry, Support):
            text = f"fixed along {', '.join('xyz'[axis] for axis in entry.axes)}"
            if entry.foundation_mpa_mm:
                text = f"an elastic bed of {entry.foundation_mpa_mm:g} MPa/mm"
                stiffness_n_mm = _quantize(entry.foundation_mpa_mm * areas_mm2)
            fixture = Fixture(name, text, "support", selected, entry.axes, stiffness_n_mm)
            groups += fixture.build_springs(mesh)
        else:
            if entry.is_rigid:  # the block spreads its load in proportion to its springs
                areas_mm2 = stiffness_n_mm * patch.area_mm2 / stiffness_n_mm.sum()
            loads_n = entry.distribute(selected.positions_mm, areas_mm2, selected.normals)
            fixture = Fixture(
                name, "nodal forces", "traction", selected, (), stiffness_n_mm, loads_n
            )
            if entry.is_rigid:
                fixture = replace(
                    fixture,
                    description="a bonded rigid block that is free to move and to turn",
                    type="block",
                    axes=(0, 1, 2),
                    center_mm=patch.center_mm,
                )
                groups += fixture.build_springs(mesh, bodies=index)
                compliance_n_mm += np.sum(loads_n**2 / stiffness_n_mm[:, None])
            forces_n += fixture.build_interpolation(mesh).T @ loads_n
        fixtures.append(fixture)

    load_case = LoadCase(Springs.concatenate(groups), forces_n=forces_n)
    load_case, settlement_mm = load_case.remove_rigid_response()
    displacement_mm, residual_n, *_ = system.solve(load_case, tolerance=_TOLERANCE)
    compliance_n_mm += np.sum(forces_n * settlement_mm)
    compliance_n_mm += np.sum((load_case.forces_n - residual_n) * displacement_mm, dtype=float)
    return fixtures, float(compliance_n_mm)


def _quantize(values: np.ndarray) -> np.ndarray:
    """Replace each value by the mean of its class, which keeps their sum."""
    classes = np.round(_SPRING_CLASSES_PER_OCTAVE * np.log2(values))
    _, indices, counts = np.unique(classes, return_inverse=True, return_counts=True)
    return (np.bincount(indices, values) / counts)[indices]
