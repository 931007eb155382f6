"""A part as octree leaves, each with its fractions of solid, of core and of lattice metal."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gyropt.core import group_indices
from gyropt.fem import (
    OctreeGrid,
    OctreeMesh,
    SizeField,
    compute_child_keys,
    is_member,
    pack_keys,
    unpack_keys,
)
from gyropt.simulation.regions import PartRegions, sample_field

BASE_LEVEL = 7  # of a grid's nominal voxel; refinement goes down to level 1
_SLICES_PER_LEAF = 8  # a slice this thin stands for a contact face
MIN_FILL = 0.003  # an emptier leaf adds work and no stiffness
# A voxel that a wall cuts smears the wall, which reads too stiff by O(h²). Raising its metal
# fraction to the power 1 + CUT_VOXEL_COEFFICIENT × h / cell size cancels most of that, and vanishes
# with h. The value is a fit to Richardson-extrapolated solves of four lattices with no correction.
CUT_VOXEL_COEFFICIENT = 5.3
MIN_BLOCK_CELLS = 0.35  # a smaller block of continuum would be indented by single resolved struts

Zone = Callable[[np.ndarray], np.ndarray]
"""From points, shape (points, 3), to whether the lattice is resolved there."""


class LeafFractions(NamedTuple):
    """Arrays of shape (leaves,)."""

    solid: np.ndarray
    core: np.ndarray
    """Pores included."""
    lattice: np.ndarray
    """What bears load in the core: its metal where it is resolved, and all of it elsewhere."""
    is_resolved: np.ndarray


@dataclass(frozen=True, eq=False)
class Voxelization:
    regions: PartRegions
    requested_voxel_mm: float
    sizes: SizeField
    grid: OctreeGrid
    keys: np.ndarray
    levels: np.ndarray
    fractions: LeafFractions

    @cached_property
    def mesh(self) -> OctreeMesh:
        return OctreeMesh(self.grid, self.keys, self.levels)

    @property
    def fill(self) -> np.ndarray:
        """The fraction of each leaf that bears load."""
        return self.fractions.solid + self.fractions.lattice

    @property
    def voxel_mm(self) -> float:
        """The size of the largest leaf with resolved lattice or, with none, of any leaf."""
        return float(self.grid.get_size_mm(BASE_LEVEL))

    @property
    def voxel_sides_mm(self) -> np.ndarray:
        return self.grid.unit_mm * 2**BASE_LEVEL

    @property
    def has_empty_core(self) -> bool:
        return bool(self.fractions.core.any() and not self.fractions.lattice.any())

    def has_solid_under(
        self, leaves: np.ndarray, points_mm: np.ndarray, normals: np.ndarray
    ) -> np.ndarray:
        """Return whether a thin slice of each leaf holds solid, just under its surface point."""
        has_solid, axes = np.zeros(len(leaves), bool), np.abs(normals).argmax(axis=1)
        for group, indices in group_indices(3 * self.levels[leaves].astype(int) + axes):
            level, axis = divmod(group, 3)
            slice_counts = np.where(np.arange(3) == axis, _SLICES_PER_LEAF, 1)
            grid = OctreeGrid(self.grid.origin_mm, self.grid.unit_mm / slice_counts)
            depths = grid.to_units(points_mm[indices])[:, axis]
            depths -= np.sign(normals[indices, axis]) * 2**level / 2
            coordinates = unpack_keys(self.keys[leaves[indices]])
            coordinates[:, axis] = depths.clip(0).astype(int) >> level << level
            keys, inverse = np.unique(pack_keys(coordinates), return_inverse=True)
            solid = self.regions.compute_fractions(grid, keys, level)[1]
            has_solid[indices] = solid[inverse] >= MIN_FILL
        return has_solid

    def select(self, is_kept: np.ndarray) -> Voxelization:
        fractions = LeafFractions(*(values[is_kept] for values in self.fractions))
        return replace(
            self, keys=self.keys[is_kept], levels=self.levels[is_kept], fractions=fractions
        )

    def remove_lattice(self) -> Voxelization:
        fractions = self.fractions._replace(lattice=np.zeros_like(self.fractions.lattice))
        return replace(self, fractions=fractions).select(fractions.solid >= MIN_FILL)

    def sample_density_pct(self, leaves: np.ndarray) -> np.ndarray:
        """Return the lattice's density at the centres of these sorted `leaves`."""
        field = self.regions.part.evaluate_density_pct
        return self.map_levels(lambda keys, n: sample_field(field, self.grid, keys, n), leaves)

    def map_levels(
        self, function: Callable[[np.ndarray, int], np.ndarray], leaves: np.ndarray
    ) -> np.ndarray:
        """Concatenate function(keys, level) over the levels of these sorted `leaves`."""
        levels = self.levels[leaves]
        present = np.unique(levels).tolist() or [BASE_LEVEL]
        return np.concatenate([function(self.keys[leaves[levels == n]], n) for n in present])


def compute_root_level(voxel_mm: float, cell_mm: float) -> int:
    """Return the level of the blocks that are either resolved at `voxel_mm` or homogenised."""
    return BASE_LEVEL + max(math.ceil(math.log2(MIN_BLOCK_CELLS * cell_mm / voxel_mm)), 0)


def voxelize(
    regions: PartRegions, voxel_mm: float, sizes: SizeField, zone: Zone | None = None
) -> Voxelization:
    """Subdivide a part from the top down.

    Parameters
    ----------
    voxel_mm : float
        The largest leaf or, with a `zone`, the largest that holds resolved lattice.
    sizes : SizeField
        Where leaves must be smaller.
    zone : callable, optional
        Where the lattice is resolved. By default it is homogenised everywhere.
    """
    grid, counts = regions.fit_grid(voxel_mm, BASE_LEVEL)
    root_level = compute_root_level(voxel_mm, regions.part.infill.cell_mm) if zone else BASE_LEVEL
    root_counts = -(-counts >> root_level - BASE_LEVEL)
    keys = pack_keys(np.indices(root_counts).reshape(3, -1).T << root_level)
    centers_mm = grid.compute_centers_mm(keys, root_level)
    is_resolved = zone(centers_mm) if zone else np.zeros(len(keys), bool)
    leaves, all_sizes = [], sizes + regions.patch_sizes
    for level in range(root_level, 0, -1):
        core, solid = regions.compute_fractions(grid, keys, level)
        is_lattice = is_resolved & (core > 0)
        lattice = core.copy()
        if level <= BASE_LEVEL:
            lattice[is_lattice] *= _sample_metal(regions, grid, keys[is_lattice], level)
        is_split = is_member(keys, all_sizes.find_split_keys(grid, level)) & (level > 1)
        if zone:
            is_split &= is_resolved | (solid > 0)
            is_split |= is_lattice & (level > BASE_LEVEL)
        is_split &= solid + lattice > 0
        is_leaf = ~is_split & (solid + lattice >= MIN_FILL)
        columns = keys, np.full(len(keys), level, np.int8), solid, core, lattice, is_resolved
        leaves.append([column[is_leaf] for column in columns])
        if not is_split.any():
            break
        children = compute_child_keys(keys[is_split], level).ravel()
        keys = np.sort(children)
        is_resolved = is_resolved[is_split]
        if is_resolved.any() and not is_resolved.all():
            is_resolved = is_resolved.repeat(8)[np.argsort(children)]
        else:
            is_resolved = is_resolved.repeat(8)
    keys, levels, *fractions = map(np.concatenate, zip(*reversed(leaves), strict=True))
    return Voxelization(regions, voxel_mm, sizes, grid, keys, levels, LeafFractions(*fractions))


def _sample_metal(
    regions: PartRegions, grid: OctreeGrid, keys: np.ndarray, level: int
) -> np.ndarray:
    """Return the weight of the endless lattice's metal in each cell."""
    part, size_mm = regions.part, float(grid.get_size_mm(level))

    def compute_fraction(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        distance_mm = part.infill.compute_distance_mm(x, y, z, part.bounds_mm[0])
        return np.where(part.evaluate_density_pct(x, y, z) < 100, 0.5 - distance_mm / size_mm, 1)

    power = 1 + CUT_VOXEL_COEFFICIENT * size_mm / part.infill.cell_mm
    return sample_field(compute_fraction, grid, keys, level).clip(0, 1) ** power
