"""The fractions of core and of solid in octree cells, and the core's surface near them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from gyropt.core import COMPRESSION, group_indices, jit_kernel
from gyropt.fem import OctreeGrid, compute_ancestor_keys, pack_keys, unpack_keys
from gyropt.geometry import GridField, Part, Polyhedron, compute_volume_fractions
from gyropt.simulation.conditions import BoundaryConditions
from gyropt.simulation.surface_loads import Patch

MIN_FRACTION = 1e-4  # of a cell; less is the rounding of a boolean operation
# A skin, a plate and a thin feature are distance fields, which hold only near their surface. A
# larger cell takes its fraction from a table of voxels of this size.
SOLID_REGION_VOXEL_MM = 0.25
MAX_SOLID_REGION_VOXELS, MAX_SURFACE_VOXELS = 6_000_000, 500_000  # either takes under a second
SURFACE_VOXELS_PER_CELL = 3
MAX_THICKNESS_CELLS = 4  # the local thickness is measured up to this
MIN_COVER_FRACTION = 0.01  # of a voxel: the thinnest skin holds the ends of the lattice's walls
_TILE_LEVELS = 5  # a field is evaluated on tiles of 32³ cells


class SurfaceDensities(NamedTuple):
    """The core's surface area over its volume, in 1/mm, averaged over about a unit cell."""

    bare_sides: np.ndarray
    bonded_sides: np.ndarray
    ends: np.ndarray
    """The faces that bear on frictionless platens or rollers, or carry a distributed load."""
    bonded_ends: np.ndarray
    """The faces that are bonded to a rigid block or a fixed support."""
    thinness: np.ndarray
    """One over the core's local thickness: the largest sphere that fits in it nearby."""


@dataclass(frozen=True, eq=False)
class VolumeAverage:
    """Weighted means of voxel fields over any boxes, from a summed-volume table."""

    grid: OctreeGrid
    table: np.ndarray
    """Shape (x + 1, y + 1, z + 1, 1 + fields): sums of the weights, then of weight × field."""

    @classmethod
    def from_fields(cls, grid: OctreeGrid, weights: np.ndarray, fields: list[np.ndarray]) -> Self:
        table = np.zeros((*np.add(weights.shape, 1), 1 + len(fields)))
        table[1:, 1:, 1:] = np.stack([weights, *(weights * field for field in fields)], axis=-1)
        for axis in range(3):
            np.cumsum(table, axis, out=table)
        return cls(grid, table)

    def compute_means(self, centers_mm: np.ndarray, sides_mm: np.ndarray) -> np.ndarray:
        """Return shape (fields, boxes). A box is at least a voxel wide, and 0 if weightless."""
        half_sides = np.maximum(sides_mm / self.grid.unit_mm, 1) / 2
        centers = self.grid.to_units(centers_mm)
        sums = _sum_boxes(self.table, centers - half_sides, centers + half_sides).T
        return sums[1:] / np.maximum(sums[0], MIN_FRACTION) * (sums[0] > MIN_FRACTION)


class PartRegions:
    """A part as it lies in its load case."""

    def __init__(self, part: Part, conditions: BoundaryConditions) -> None:
        self.part, self.conditions = part, conditions
        self.bounds_mm = conditions.envelope.bounds_mm
        self.patch_sizes = conditions.build_size_field()

    def fit_grid(self, voxel_mm: float, level: int = 0) -> tuple[OctreeGrid, np.ndarray]:
        """Return a grid whose cells at `level` fill the bounding box, and their counts."""
        size_mm = np.ptp(self.bounds_mm, axis=0)
        counts = np.maximum(np.round(size_mm / voxel_mm), 1).astype(int)
        return OctreeGrid(self.bounds_mm[0], size_mm / counts / 2**level), counts

    def compute_fractions(
        self, grid: OctreeGrid, keys: np.ndarray, level: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the fractions of core and of solid in the cells with these sorted `keys`."""
        envelope, frame = self._compute_body_fractions(grid, keys, level)
        core = envelope - frame
        if self.part.solid_regions:
            cells = np.flatnonzero(core > 0)
            if grid.get_size_mm(level) <= self._solid_region_voxel_mm:
                core[cells] = np.minimum(
                    core[cells], self._sample_open_fraction(grid, keys[cells], level)
                )
            else:
                boxes = grid.compute_centers_mm(keys[cells], level), grid.unit_mm * 2**level
                core[cells] *= 1 - self._solid_region_average.compute_means(*boxes)[0]
        solid = envelope - core
        return core * (core > MIN_FRACTION), solid * (solid > MIN_FRACTION)

    def compute_surface_densities(
        self, centers_mm: np.ndarray, sides_mm: np.ndarray
    ) -> SurfaceDensities:
        return SurfaceDensities(*self._surface_average.compute_means(centers_mm, sides_mm))

    def _compute_body_fractions(
        self, grid: OctreeGrid, keys: np.ndarray, level: int
    ) -> tuple[np.ndarray, np.ndarray]:
        voxels = unpack_keys(keys) >> level

        def compute(body: Polyhedron) -> np.ndarray:
            return compute_volume_fractions(grid.to_units(body.triangles) / 2**level, voxels)

        envelope, frame = compute(self.conditions.envelope), self.conditions.frame
        return envelope, np.minimum(compute(frame), envelope) if frame else np.zeros_like(envelope)

    def _sample_open_fraction(self, grid: OctreeGrid, keys: np.ndarray, level: int) -> np.ndarray:
        """Return the fraction of each cell that is outside the solid regions."""
        assert self.part.solid_regions
        distances_mm = sample_field(self.part.solid_regions, grid, keys, level)
        return np.clip(0.5 + distances_mm / grid.get_size_mm(level), 0, 1)

    def _list_voxels(self, voxel_mm: float) -> tuple[OctreeGrid, np.ndarray, np.ndarray]:
        grid, counts = self.fit_grid(voxel_mm)
        return grid, counts, pack_keys(np.indices(counts.tolist()).reshape(3, -1).T)

    def _limit_voxel_mm(self, voxel_mm: float, max_count: int) -> float:
        return max(voxel_mm, math.cbrt(np.ptp(self.bounds_mm, axis=0).prod() / max_count))

    @cached_property
    def _solid_region_voxel_mm(self) -> float:
        return self._limit_voxel_mm(SOLID_REGION_VOXEL_MM, MAX_SOLID_REGION_VOXELS)

    @cached_property
    def _solid_region_average(self) -> VolumeAverage:
        """The solid regions' fraction of whatever is not frame."""
        grid, counts, keys = self._list_voxels(self._solid_region_voxel_mm)
        envelope, frame = self._compute_body_fractions(grid, keys, 0)
        weights, solid = envelope - frame, np.zeros_like(envelope)
        cells = np.flatnonzero(weights > 0)
        solid[cells] = (1 - self._sample_open_fraction(grid, keys[cells], 0) / weights[cells]).clip(
            0
        )
        return VolumeAverage.from_fields(grid, weights.reshape(counts), [solid.reshape(counts)])

    @cached_property
    def _surface_average(self) -> VolumeAverage:
        cell_mm = self.part.infill.cell_mm
        voxel_mm = self._limit_voxel_mm(cell_mm / SURFACE_VOXELS_PER_CELL, MAX_SURFACE_VOXELS)
        grid, counts, keys = self._list_voxels(voxel_mm)
        core, solid = (np.pad(f.reshape(counts), 1) for f in self.compute_fractions(grid, keys, 0))

        def smooth(field: np.ndarray) -> np.ndarray:
            return ndimage.uniform_filter(field, SURFACE_VOXELS_PER_CELL, mode="constant")

        # Dividing before smoothing keeps each field's integral over the core equal to its area.
        coverage = smooth(core).clip(MIN_FRACTION)
        areas = self._classify_surface(grid, core, solid)
        fields = [smooth(area / coverage)[1:-1, 1:-1, 1:-1] for area in areas]
        depth_mm = ndimage.distance_transform_edt(core > 0.5, grid.unit_mm) - voxel_mm / 2
        window = 2 * round(MAX_THICKNESS_CELLS * cell_mm / 2 / voxel_mm) + 1
        thickness_mm = 2 * ndimage.maximum_filter(depth_mm, window)[1:-1, 1:-1, 1:-1] + voxel_mm / 2
        fields.append(1 / np.maximum(thickness_mm, voxel_mm))
        return VolumeAverage.from_fields(grid, core[1:-1, 1:-1, 1:-1], fields)

    def _classify_surface(
        self, grid: OctreeGrid, core: np.ndarray, solid: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Return the four areas of `SurfaceDensities`, from fractions padded by one voxel."""
        # Each difference between neighbours is shared by both.
        x, y, z = (
            (np.abs(core - np.roll(core, 1, axis)) + np.abs(core - np.roll(core, -1, axis)))
            / (2 * grid.unit_mm[axis])
            for axis in range(3)
        )
        area = np.sqrt(x**2 + y**2 + z**2).clip(1e-12)
        sides, ends = (x**2 + y**2) / area, z**2 / area
        if self.conditions.mode == COMPRESSION:
            is_bonded = ndimage.maximum_filter(solid, (3, 3, 1)) >= MIN_COVER_FRACTION
            return sides * ~is_bonded, sides * is_bonded, ends, np.zeros_like(ends)

        def compute_mask(patches: list[Patch]) -> np.ndarray:
            mask = np.zeros(core.shape, bool)
            for patch in patches:
                voxels = grid.to_units(patch.sample_points_mm(grid.unit_mm.min())).astype(int) + 1
                mask[tuple(voxels.clip(1, np.subtract(core.shape, 2)).T)] = True
            return mask | ndimage.binary_dilation(mask) & (core < 0.5)

        is_bonded = ndimage.maximum_filter(solid, 3) >= MIN_COVER_FRACTION
        sliding = self.conditions.sliding_patches
        is_held = compute_mask([p for p in self.conditions.held_patches if p not in sliding])
        is_sliding = compute_mask(sliding) & ~is_bonded & ~is_held
        bonded_ends = area * (is_held & ~is_bonded)
        if self.conditions.contact:  # solid between the core and a block acts as the block
            bonded_ends += ends * is_bonded
            bonded_sides = sides * is_bonded
        else:
            bonded_sides = area * is_bonded
        bare_sides = area * ~(is_bonded | is_held | is_sliding)
        return bare_sides, bonded_sides, area * is_sliding, bonded_ends


def sample_field(field: GridField, grid: OctreeGrid, keys: np.ndarray, level: int) -> np.ndarray:
    """Return a field that is defined on tensor grids at the centres of scattered cells."""
    values = np.empty(len(keys), np.float32)
    for _, cells in group_indices(compute_ancestor_keys(keys, level + _TILE_LEVELS)):
        voxels = unpack_keys(keys[cells]).T >> level
        first = voxels.min(axis=1, keepdims=True)
        axes = [
            origin + (np.arange(low, high + 1) + 0.5) * unit * 2**level
            for origin, unit, low, high in zip(
                grid.origin_mm, grid.unit_mm, first[:, 0], voxels.max(axis=1), strict=True
            )
        ]
        values[cells] = np.broadcast_to(field(*axes), list(map(len, axes)))[tuple(voxels - first)]
    return values


@jit_kernel(fastmath=True)
def _sum_boxes(table: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    """Along each axis, a box's sum is the interpolated table at its end less that at its start."""
    sums = np.zeros((len(lows), table.shape[3]))
    indices, weights = np.empty((3, 4), np.int64), np.empty((3, 4))
    for box in range(len(lows)):
        for axis in range(3):
            last = table.shape[axis] - 1
            for end, (position, sign) in enumerate(((lows[box, axis], -1), (highs[box, axis], 1))):
                clipped = min(max(position, 0.0), last)
                index = min(int(clipped), last - 1)
                indices[axis, 2 * end], indices[axis, 2 * end + 1] = index, index + 1
                weights[axis, 2 * end] = sign * (index + 1 - clipped)
                weights[axis, 2 * end + 1] = sign * (clipped - index)
        for i in range(4):
            for j in range(4):
                for k in range(4):
                    weight = weights[0, i] * weights[1, j] * weights[2, k]
                    x, y, z = indices[0, i], indices[1, j], indices[2, k]
                    for field in range(table.shape[3]):
                        sums[box, field] += weight * table[x, y, z, field]
    return sums
