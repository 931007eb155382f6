"""Leaf sizes for the next mesh, from the error indicators of the last one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gyropt.fem.element import CORNERS
from gyropt.fem.octree import (
    OctreeGrid,
    OctreeMesh,
    compute_ancestor_keys,
    pack_keys,
    sort_unique,
)

# A leaf's error falls as size^5 in a smooth field, and as size^2 at a contact's edge. Assuming the
# first would leave singularities too coarse.
_ERROR_EXPONENT = 4
_SPLIT_RATIO = np.sqrt(2)  # a leaf this much over its requested size is split: the nearest level
_MAX_REFINEMENT = 2 * _SPLIT_RATIO  # in one pass; 8 points in the old leaf then mark every new one
_MAX_COARSENING = 1.5
_BISECTION_STEPS = 24


@dataclass(frozen=True, eq=False)
class SizeField:
    """Requested leaf sizes at scattered points."""

    points_mm: np.ndarray
    sizes_mm: np.ndarray

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty((0, 3)), np.empty(0))

    @classmethod
    def from_indicators(
        cls, mesh: OctreeMesh, errors: np.ndarray, max_sizes_mm: np.ndarray, extra_leaves: float
    ) -> Self:
        """Return the sizes that equidistribute the error.

        Parameters
        ----------
        errors : ndarray, shape (leaves,)
            Each leaf's contribution to the discretisation error, in any unit.
        max_sizes_mm : ndarray, shape (leaves,)
            The size that the next mesh has there without refinement.
        extra_leaves : float
            About how many leaves refinement adds.
        """
        sizes_mm = mesh.sizes_mm
        min_ratios = sizes_mm / max_sizes_mm
        shape = (errors / errors.max()).clip(0) ** (1 / _ERROR_EXPONENT)

        def compute_ratios(scale: float) -> np.ndarray:
            return np.maximum(
                (scale * shape).clip(1 / _MAX_COARSENING, _MAX_REFINEMENT), min_ratios
            )

        target, low, high = np.sum(min_ratios**3) + extra_leaves, 0.1, 1e4
        for _ in range(_BISECTION_STEPS):
            scale = np.sqrt(low * high)
            ratios = compute_ratios(scale)
            low, high = (scale, high) if ratios**2 @ ratios < target else (low, scale)

        is_refined = ratios > _SPLIT_RATIO * min_ratios
        centers_mm, requested_mm = mesh.centers_mm, sizes_mm / ratios
        is_split = is_refined & (ratios > _SPLIT_RATIO)
        is_single = is_refined & ~is_split
        sides_mm = np.exp2(mesh.levels[is_split], dtype=float)[:, None] * mesh.grid.unit_mm
        octants_mm = centers_mm[is_split, None] + (CORNERS - 0.5) / 2 * sides_mm[:, None]
        return cls(
            np.vstack([centers_mm[is_single], octants_mm.reshape(-1, 3)]),
            np.append(requested_mm[is_single], requested_mm[is_split].repeat(len(CORNERS))),
        )

    def __add__(self, other: SizeField) -> SizeField:
        points_mm = np.vstack([self.points_mm, other.points_mm])
        return SizeField(points_mm, np.append(self.sizes_mm, other.sizes_mm))

    def find_split_keys(self, grid: OctreeGrid, level: int) -> np.ndarray:
        """Return the sorted keys of the cells at `level` that are too large."""
        points_mm = self.points_mm[_SPLIT_RATIO * self.sizes_mm < grid.get_size_mm(level)]
        keys = pack_keys(grid.to_units(points_mm).clip(0))
        return sort_unique(compute_ancestor_keys(keys, level))
