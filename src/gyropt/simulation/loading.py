"""Boundary conditions on one mesh: quadrature points, springs and nodal forces."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gyropt.core import COMPRESSION, InputError
from gyropt.fem import LoadCase, Springs
from gyropt.simulation.contact import MAX_CLOSURE_FRACTION, Contact
from gyropt.simulation.materials import PartElements
from gyropt.simulation.platens import compute_projected_areas_mm2
from gyropt.simulation.surface_loads import Load, Support
from gyropt.simulation.voxelization import Voxelization

# A penalty spring is as stiff as this many leaves side by side. Its compliance is subtracted from
# the result, and a stiffer one would only slow the smoother.
PENALTY = 4
# A load on resolved lattice bridges the pores: along the load, the walls within a tile of this many
# cells move as a linear field. Otherwise the flimsiest cut wall would set the part's strength.
LOAD_TILE_CELLS = 2
MIN_LOADED_FRACTION = 0.5  # of a load's area: if less joins a support, it is on a loose body


class NoLoadPathError(InputError):
    """No material joins the loads to the supports."""


class SurfacePoints(NamedTuple):
    """One quadrature point for each leaf that a platen's face or a patch crosses."""

    leaves: np.ndarray
    areas_mm2: np.ndarray
    positions_mm: np.ndarray
    normals: np.ndarray
    gaps_mm: np.ndarray
    entries: np.ndarray
    """The index of its face or, without platens, of its support or load."""

    def select(self, mask: np.ndarray) -> SurfacePoints:
        return SurfacePoints(*(column[mask] for column in self))


@dataclass(frozen=True, eq=False)
class MeshLoading:
    """The leaves of a part that bear load, and the points at which they are held and loaded."""

    voxelization: Voxelization
    points: SurfacePoints

    @classmethod
    def from_voxelization(cls, voxelization: Voxelization) -> Self:
        """Drop what no load passes through, such as fragments that the part's faces cut loose."""
        if len(voxelization.keys):
            points = _find_points(voxelization)
            is_loaded = _find_loaded_leaves(voxelization, points)
            if is_loaded.all():
                return cls(voxelization, points)
            if is_loaded.any():
                points = points.select(is_loaded[points.leaves])
                leaves = (np.cumsum(is_loaded) - 1)[points.leaves]
                return cls(voxelization.select(is_loaded), points._replace(leaves=leaves))
        ends = "part's top face to its bottom face"
        raise _build_load_path_error(ends if voxelization.regions.conditions.contact else None)

    def build_load_case(self, elements: PartElements, *, is_uniform: bool) -> LoadCase:
        """Return frictionless platens that approach by 1 mm, or the forces of a load of 1 N.

        A penalty is stiffer under smaller leaves, which gives the best stiffness but draws stress
        to them. If `is_uniform`, it is that of the largest leaves everywhere.
        """
        conditions, mesh = self.voxelization.regions.conditions, self.voxelization.mesh
        points, penalties_n_mm = self.points, self._compute_penalties_n_mm(elements, is_uniform)
        if conditions.mode == COMPRESSION:
            geometry = points.leaves, points.positions_mm, points.normals, penalties_n_mm
            platens = Springs.from_points(
                mesh, *geometry, gaps_mm=points.gaps_mm, travel_ratios=0.5, is_unilateral=True
            )
            return LoadCase(platens, travel_mm=1)

        springs, forces_n = [], np.zeros((mesh.node_count, 3), np.float32)
        for index, entry in enumerate(conditions.entries):
            is_selected = points.entries == index
            selected, stiffness_n_mm = points.select(is_selected), penalties_n_mm[is_selected]
            areas_mm2 = self._compute_bearing_areas_mm2(selected, entry.patch.area_mm2)
            if isinstance(entry, Support):
                if entry.foundation_mpa_mm:
                    stiffness_n_mm = entry.foundation_mpa_mm * areas_mm2
                properties = {"is_penalty": not entry.foundation_mpa_mm}
                springs += self._build_springs(selected, stiffness_n_mm, entry.axes, properties)
                continue
            if entry.is_rigid:  # the block spreads its load in proportion to its springs
                areas_mm2 = stiffness_n_mm * entry.patch.area_mm2 / stiffness_n_mm.sum()
                springs += self._build_springs(
                    selected, stiffness_n_mm, (0, 1, 2), {"bodies": index}
                )
            point_forces_n = entry.distribute(selected.positions_mm, areas_mm2, selected.normals)
            if not entry.is_rigid:
                first_body = (index + 1) * len(points.leaves)
                springs.append(
                    self._build_tiles(selected, stiffness_n_mm, point_forces_n, first_body)
                )
            weights = mesh.build_interpolation(
                mesh.grid.to_units(selected.positions_mm), selected.leaves
            )
            forces_n += weights.T @ point_forces_n / conditions.nominal_load_n
        return LoadCase(Springs.concatenate(springs), forces_n=forces_n)

    def _compute_penalties_n_mm(self, elements: PartElements, is_uniform: bool) -> np.ndarray:
        mesh, points, fractions = self.voxelization.mesh, self.points, self.voxelization.fractions
        moduli_mpa = elements.fractions * elements.materials.modulus_mpa
        moduli_mpa = np.bincount(elements.hexahedra.leaves, moduli_mpa)[points.leaves]
        moduli_mpa /= (fractions.solid + fractions.core)[points.leaves]
        sizes_mm = mesh.grid.get_size_mm(mesh.levels[points.leaves])
        sizes_mm = sizes_mm.max() if is_uniform else sizes_mm
        return PENALTY * moduli_mpa * np.minimum(points.areas_mm2 / sizes_mm, sizes_mm)

    def _compute_bearing_areas_mm2(self, points: SurfacePoints, total_mm2: float) -> np.ndarray:
        """Return the area that each point stands for. Resolved walls stand for their pores too."""
        voxelization, is_wall = self.voxelization, self._is_resolved_lattice(points)
        if not is_wall.any():
            return points.areas_mm2 * total_mm2 / points.areas_mm2.sum()
        leaves = points.leaves[is_wall]
        solid, core, lattice, _ = (values[leaves] for values in voxelization.fractions)
        density_pct = voxelization.sample_density_pct(leaves)
        areas_mm2 = points.areas_mm2.copy()
        areas_mm2[is_wall] *= (solid + 100 * lattice / density_pct) / (solid + core)
        areas_mm2[is_wall] *= (total_mm2 - areas_mm2[~is_wall].sum()) / areas_mm2[is_wall].sum()
        return areas_mm2

    def _is_resolved_lattice(self, points: SurfacePoints) -> np.ndarray:
        _, core, _, is_resolved = (values[points.leaves] for values in self.voxelization.fractions)
        return (
            is_resolved & (core > 0) & (self.voxelization.regions.part.density_range_pct[0] < 100)
        )

    def _build_springs(
        self,
        points: SurfacePoints,
        stiffness_n_mm: np.ndarray,
        axes: tuple[int, ...],
        properties: Mapping[str, int],
    ) -> list[Springs]:
        geometry = self.voxelization.mesh, points.leaves, points.positions_mm
        return [
            Springs.from_points(*geometry, np.eye(3)[axis], stiffness_n_mm, **properties)
            for axis in axes
        ]

    def _build_tiles(
        self,
        points: SurfacePoints,
        stiffness_n_mm: np.ndarray,
        forces_n: np.ndarray,
        first_body: int,
    ) -> Springs:
        """Return the springs that tie resolved walls to their tiles; see `LOAD_TILE_CELLS`."""
        tile_mm = LOAD_TILE_CELLS * self.voxelization.regions.part.infill.cell_mm
        offsets_mm = points.positions_mm - points.positions_mm.min(axis=0)
        spans_mm = offsets_mm.max(axis=0).clip(tile_mm)
        counts = np.round(spans_mm / tile_mm).astype(int)  # equal tiles, so none is a sliver
        keys = np.ravel_multi_index((offsets_mm / spans_mm * counts).astype(int).T, counts, "clip")
        _, tiles = np.unique(keys, return_inverse=True)
        moments = np.zeros((tiles.max() + 1, 3, 3))
        np.add.at(moments, tiles, forces_n[:, :, None] * forces_n[:, None])
        directions = np.linalg.eigh(moments).eigenvectors[tiles, :, -1]
        springs = Springs.from_points(
            self.voxelization.mesh,
            points.leaves,
            points.positions_mm,
            directions,
            stiffness_n_mm,
            bodies=first_body + tiles,
            is_affine=True,
        )
        return springs.select(self._is_resolved_lattice(points))


def _find_points(voxelization: Voxelization) -> SurfacePoints:
    conditions, mesh, groups = voxelization.regions.conditions, voxelization.mesh, []
    if conditions.contact and conditions.mode == COMPRESSION:
        groups = _find_platen_points(voxelization, conditions.contact)
    for index, entry in enumerate(conditions.entries):
        surface = entry.patch.triangles_mm, entry.patch.normals, entry.patch.areas_mm2
        found = mesh.integrate_surface(*surface, voxelization.voxel_mm)
        groups.append(SurfacePoints(*found, np.zeros_like(found[1]), np.full_like(found[0], index)))
    points = SurfacePoints(*map(np.concatenate, zip(*groups, strict=True)))
    if voxelization.has_empty_core:
        return points.select(
            voxelization.has_solid_under(points.leaves, points.positions_mm, points.normals)
        )
    return points


def _find_platen_points(voxelization: Voxelization, contact: Contact) -> list[SurfacePoints]:
    groups = []
    for index, face in enumerate(contact.faces):
        for triangles_mm, is_recessed in (face.touching_mm, False), (face.recessed_mm, True):
            areas_mm2 = np.abs(compute_projected_areas_mm2(triangles_mm))
            found = voxelization.mesh.integrate_surface(
                triangles_mm, np.array([0, 0, face.normal_z]), areas_mm2, voxelization.voxel_mm
            )
            gaps_mm = face.compute_gaps_mm(found[2]) if is_recessed else np.zeros(len(found[0]))
            points = SurfacePoints(*found, gaps_mm, np.full_like(found[0], index))
            groups.append(points.select(gaps_mm <= MAX_CLOSURE_FRACTION * contact.height_mm))
    return groups


def _find_loaded_leaves(voxelization: Voxelization, points: SurfacePoints) -> np.ndarray:
    """Return whether each leaf is in a piece that is held, and joins two faces or entries."""
    entries, labels = voxelization.regions.conditions.entries, voxelization.mesh.label_components()
    points = points.select(points.gaps_mm == 0)
    pieces, point_pieces = np.unique(labels[points.leaves], return_inverse=True)
    touches = np.zeros((len(entries) or 2, len(pieces)), bool)
    touches[points.entries, point_pieces] = True
    is_kept = touches.sum(axis=0) >= 2
    if entries:
        is_support = np.array([isinstance(entry, Support) for entry in entries])
        is_block = np.array([isinstance(entry, Load) and entry.is_rigid for entry in entries])
        is_kept &= touches[is_support | is_block].any(axis=0)
        is_supported = is_kept & touches[is_support].any(axis=0)
        for index in np.flatnonzero(~is_support):
            areas_mm2 = points.areas_mm2 * (points.entries == index)
            min_mm2 = 0 if is_block[index] else MIN_LOADED_FRACTION * areas_mm2.sum()
            if areas_mm2 @ is_supported[point_pieces] <= min_mm2:
                raise _build_load_path_error(f"{entries[index].patch.name} to a support")
    return np.isin(labels, pieces[is_kept])


def _build_load_path_error(ends: str | None) -> NoLoadPathError:
    return NoLoadPathError(
        f"No metal joins the {ends or 'loads to the supports'}, so the part bears no load.",
        "Choose a smaller cell or a higher density, and check that the part is one piece.",
        ("cell_mm", "density_pct"),
    )
