"""A linear static job of a part, in the terms that every solver's input file shares.

Nodes and elements are indices from 0, and a degree of freedom is 3 × node + axis.
"""

import re
import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gyropt.fem import compute_resultant, compute_rigid_motions
from gyropt.simulation.export.fixtures import Fixture, find_anchor_dofs
from gyropt.simulation.export.material_table import MaterialTable

COMPLIANCE = "COMPLIANCE"
AXES = "XYZ"
_BRICK_CORNERS = [0, 4, 6, 2, 1, 5, 7, 3]  # round the bottom face, then round the top one
_MIN_WEIGHT = 1e-7  # in an interpolation; less is the rounding of a point on an element's face
_MIN_FORCE_RATIO = 1e-9  # of a load's largest component; less is rounding
_COMMENT_WIDTH = 96


class SpringSet(NamedTuple):
    name: str
    axis: int
    stiffness_n_mm: float
    nodes: np.ndarray
    """Shape (springs, 2)."""


class Equations(NamedTuple):
    """Each dependent degree of freedom is a weighted sum of independent ones."""

    description: str
    dependent_dofs: np.ndarray
    weights: sparse.sparray
    """Shape (equations, degrees of freedom)."""

    def list_terms(self) -> Iterator[list[tuple[int, int, float]]]:
        """Yield the node number, axis and coefficient of terms that sum to 0, dependent first."""
        weights = sparse.csr_array(self.weights)
        dofs, values = weights.indices.tolist(), (-weights.data).tolist()
        for dof, (start, stop) in zip(self.dependent_dofs, pairwise(weights.indptr), strict=True):
            terms = [(int(dof), 1.0), *zip(dofs[start:stop], values[start:stop], strict=True)]
            yield [(dof // 3 + 1, dof % 3, value) for dof, value in terms if value]


class PartJob:
    """The mesh, materials, constraints and loads of a part.

    Parameters
    ----------
    correction : float
        It multiplies every modulus and every spring's stiffness.
    paragraphs : tuple of str
        The text at the head of the file. Each fixture adds a paragraph.
    """

    def __init__(
        self,
        table: MaterialTable,
        fixtures: list[Fixture],
        correction: float = 1.0,
        paragraphs: tuple[str, ...] = (),
    ) -> None:
        self._mesh = mesh = table.solution.mesh
        self._correction, self.paragraphs = correction, list(paragraphs)
        self.nodes_mm, self.bricks = mesh.nodes_mm, mesh.corners[:, _BRICK_CORNERS]
        self.materials = [
            material._replace(stiffness_mpa=correction * material.stiffness_mpa)
            for material in table.materials
        ]
        self.element_sets = dict(table.leaf_sets)
        self.node_sets = {"PART_NODES": np.arange(mesh.node_count)}
        self.springs: list[SpringSet] = []
        self.restraints: dict[str, tuple[int, ...]] = {}
        """The axes along which each of these node sets is fixed."""
        self._forces_n: defaultdict[int, float] = defaultdict(float)
        self.reaction_sets: list[str] = []
        self.displacement_sets: list[str] = []

        hanging, weights = mesh.constraints
        is_independent = ~np.isin(np.arange(mesh.node_count), hanging)
        placement = sparse.eye_array(mesh.node_count, format="csc")[:, hanging]
        self._expansion = sparse.diags_array(is_independent, dtype=float) + placement @ weights
        text = "A hanging node follows the face or the edge of the larger element that it lies on."
        self.equations = [_tie_nodes(text, hanging, weights)] if len(hanging) else []
        for fixture in fixtures:
            self._add_fixture(fixture)
        nodes = np.unique(mesh.corners[table.solution.is_filled])
        self._add_anchors(find_anchor_dofs(mesh, fixtures, nodes[is_independent[nodes]]))
        self._add_compliance_node()

    def list_forces(self) -> list[tuple[int, int, float]]:
        """Return the node number, axis and force in N of each loaded degree of freedom."""
        return [(dof // 3 + 1, dof % 3, force) for dof, force in sorted(self._forces_n.items())]

    def _add_forces(self, dofs: np.ndarray, forces_n: np.ndarray) -> None:
        is_loaded = np.abs(forces_n) > _MIN_FORCE_RATIO * np.abs(forces_n).max()
        for dof, force_n in zip(dofs[is_loaded].tolist(), forces_n[is_loaded], strict=True):
            self._forces_n[dof] += force_n

    def _add_nodes(self, name: str, points_mm: np.ndarray) -> np.ndarray:
        self.node_sets[name] = len(self.nodes_mm) + np.arange(len(points_mm))
        self.nodes_mm = np.vstack([self.nodes_mm, points_mm])
        return self.node_sets[name]

    def _add_fixture(self, fixture: Fixture) -> None:
        name, points_mm = fixture.name, fixture.points.positions_mm
        self.element_sets[f"{name}_ELEMENTS"] = np.unique(fixture.points.leaves)
        weights = fixture.build_interpolation(self._mesh) @ self._expansion
        weights = weights * (weights > _MIN_WEIGHT)
        weights = sparse.diags_array(1 / weights.sum(axis=1)) @ weights
        text = f"{name}: {fixture.description}."
        if fixture.type == "traction":
            forces_n = weights.T @ fixture.forces_n
            self.node_sets[name] = np.flatnonzero(forces_n.any(axis=1))
            self._add_forces(np.arange(forces_n.size), forces_n.ravel())
            self.displacement_sets.append(name)
            self.paragraphs.append(f"{text} Their sum is {_format_vector(forces_n.sum(axis=0))} N.")
            return
        surface = self._add_nodes(f"{name}_SURFACE", points_mm)
        nodes = self._add_nodes(name, points_mm)
        description = f"Each node of {name}_SURFACE follows the element that it lies in."
        self.equations.append(_tie_nodes(description, surface, weights))
        for number, stiffness_n_mm in enumerate(np.unique(fixture.stiffness_n_mm), 1):
            pairs = np.column_stack([surface, nodes])[fixture.stiffness_n_mm == stiffness_n_mm]
            self.springs += [
                SpringSet(
                    f"{name}_K{AXES[axis]}{number}", axis, self._correction * stiffness_n_mm, pairs
                )
                for axis in fixture.axes
            ]
        self.reaction_sets.append(name)
        if fixture.type == "support":
            self.restraints[name] = 0, 1, 2
        else:
            text += self._add_control_nodes(fixture, nodes)
        self.paragraphs.append(text)

    def _add_control_nodes(self, fixture: Fixture, nodes: np.ndarray) -> str:
        """Tie `nodes` to a rigid motion, load it, and return a description of the load."""
        assert fixture.forces_n is not None
        name, arms_mm = fixture.name, fixture.points.positions_mm - fixture.center_mm
        resultant = compute_resultant(arms_mm, fixture.forces_n)
        names = [f"{name}_REF", f"{name}_ROT"]
        text = (
            f" The node {names[0]}, at {_format_vector(fixture.center_mm)} mm, has its "
            f"displacement and a force of {_format_vector(resultant[:3])} N."
        )
        if fixture.type == "platen":
            names, self.restraints[names[0]] = names[:1], (0, 1)
        else:
            text += (
                f" The displacements of the node {names[1]} are its rotations in radians, and the "
                f"forces on that node are its moment, {_format_vector(resultant[3:])} N mm."
            )
        dofs = _list_dofs(np.hstack([self._add_nodes(n, fixture.center_mm[None]) for n in names]))
        motions = compute_rigid_motions(arms_mm)[: len(dofs)].reshape(len(dofs), -1).T
        weights = sparse.hstack([sparse.csr_array((len(motions), dofs[0])), motions])
        self.equations.append(Equations(f"{name} is rigid.", _list_dofs(nodes), weights))
        self._add_forces(dofs, resultant[: len(dofs)])
        self.displacement_sets += names
        return text

    def _add_anchors(self, dofs: np.ndarray) -> None:
        for axis in np.unique(dofs % 3).tolist():
            name = f"ANCHOR_{AXES[axis]}"
            self.node_sets[name], self.restraints[name] = dofs[dofs % 3 == axis] // 3, (axis,)
        if len(dofs):
            self.paragraphs.append(
                "The ANCHOR sets hold the rigid motions that the supports leave free. They carry "
                "no load."
            )

    def _add_compliance_node(self) -> None:
        node = self._add_nodes(COMPLIANCE, self.nodes_mm.min(axis=0, keepdims=True))
        dofs, forces_n = list(self._forces_n), list(self._forces_n.values())
        weights = sparse.csr_array((forces_n, (np.zeros_like(dofs), dofs)))
        text = f"The x displacement of {COMPLIANCE} is the sum of force times displacement."
        self.equations.append(Equations(text, 3 * node, weights))
        self.restraints[COMPLIANCE] = 1, 2
        self.displacement_sets.append(COMPLIANCE)


def format_comment(prefix: str, *paragraphs: str) -> list[str]:
    """Return lines of printable ASCII that each start with `prefix`, whatever the text holds."""
    lines = []
    for paragraph in paragraphs:
        text = unicodedata.normalize("NFKD", paragraph.replace("°", " degrees"))
        text = re.sub(r"[^ -~]|\$", "?", text)  # $ separates commands in Ansys
        lines += [*textwrap.wrap(text, _COMMENT_WIDTH), ""]
    return [f"{prefix} {line}".rstrip() for line in lines[:-1]]


def _list_dofs(nodes: np.ndarray) -> np.ndarray:
    return (3 * nodes[:, None] + np.arange(3)).ravel()


def _tie_nodes(description: str, nodes: np.ndarray, weights: sparse.sparray) -> Equations:
    return Equations(description, _list_dofs(nodes), sparse.kron(weights, sparse.eye_array(3)))


def _format_vector(values: np.ndarray) -> str:
    return f"({', '.join(f'{value:z.6g}' for value in values.round(4))})"
