"""Horizontal cross-sections of a box, a cylinder or a polyhedron."""

import math

import numpy as np

from gyropt.core import jit_kernel
from gyropt.formats import SLICE_UNIT_MM
from gyropt.geometry import Box, Cylinder, Polyhedron, Prism
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.polylines import Polylines, round_to_grid
from gyropt.slicing.simplification import simplify_polylines

# Removes the points on a flat face's diagonals. With the rounding of both bodies, it stays under
# the 2 µm by which a core overlaps its frame.
_COLLINEAR_TOLERANCE_UM = 0.25


def outline_prism(prism: Prism, inset_mm: float = 0.0) -> Polylines:
    """Return the ring that lies `inset_mm` inside the sides of a box or a cylinder."""
    if isinstance(prism, Box):
        low, (right, top) = inset_mm, np.subtract(prism.size_mm[:2], inset_mm)
        corners_mm = np.array([(low, low), (right, low), (right, top), (low, top)])
    else:
        assert isinstance(prism, Cylinder)
        center_mm, radius_mm = prism.diameter_mm / 2, prism.diameter_mm / 2 - inset_mm
        chord_count = 4 * math.ceil(math.pi / 2 / math.sqrt(8 * SLICE_UNIT_MM / radius_mm))
        angles = 2 * np.pi * np.arange(chord_count) / chord_count
        corners_mm = center_mm + radius_mm * np.column_stack([np.cos(angles), np.sin(angles)])
    return Polylines.from_list([np.vstack([corners_mm, corners_mm[:1]])])


class PolyhedronSections:
    """Slices a closed triangle mesh by walking from each cut triangle to the next."""

    def __init__(self, body: Polyhedron) -> None:
        self._corners_um = body.triangles.reshape(-1, 3) / SLICE_UNIT_MM
        heights_um = self._corners_um[:, 2].reshape(-1, 3)
        self._min_z_um, self._max_z_um = heights_um.min(axis=1), heights_um.max(axis=1)
        # Half-edge 3t + k starts at corner k of triangle t. Its twin runs the opposite way.
        start, end = body.faces.ravel(), np.roll(body.faces, -1, axis=1).ravel()
        self._twins = np.empty(len(start), np.int64)
        self._twins[np.lexsort([start, end])] = np.lexsort([end, start])

    def compute_rings(self, z_mm: np.ndarray, layout: LayerLayout) -> Polylines:
        """Return the sections at ascending heights, with the body on the left of each ring."""
        z_um = z_mm / SLICE_UNIT_MM
        triangles = ((self._min_z_um <= z_um[-1]) & (z_um[0] < self._max_z_um)).nonzero()[0]
        heights_um = z_um[:, None]
        is_cut = (self._min_z_um[triangles] <= heights_um) & (
            heights_um < self._max_z_um[triangles]
        )
        slots, columns = np.divmod(np.flatnonzero(is_cut), max(len(triangles), 1))
        points_um, offsets = np.empty((2 * len(slots), 2)), np.zeros(len(slots) + 1, np.int64)
        ring_count = _walk_triangles(
            self._corners_um,
            self._twins,
            z_um,
            layout.pitch_um,
            slots,
            triangles[columns],
            points_um,
            offsets,
        )
        points_um, offsets = simplify_polylines(
            points_um[: offsets[ring_count]], offsets[: ring_count + 1], _COLLINEAR_TOLERANCE_UM
        )
        return Polylines(round_to_grid(points_um), offsets)


@jit_kernel
def _walk_triangles(
    corners: np.ndarray,
    twins: np.ndarray,
    heights: np.ndarray,
    pitch: int,
    slots: np.ndarray,
    cut_triangles: np.ndarray,
    points: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill `points` and `offsets`, and return the count of rings. `slots` ascend."""
    visits = np.zeros(len(corners) // 3, np.int32)  # 1 + the last slot in which each was crossed
    ring_count = point_count = 0
    for seed in range(len(slots)):
        slot, triangle = slots[seed], cut_triangles[seed]
        if visits[triangle] > slot:
            continue
        while True:  # a ring leaves each triangle by the edge that rises through the plane
            low, high = 3 * triangle + 2, 3 * triangle
            while not corners[low, 2] <= heights[slot] < corners[high, 2]:
                low, high = high, high + 1
            fraction = (heights[slot] - corners[low, 2]) / (corners[high, 2] - corners[low, 2])
            for axis in range(2):
                run = corners[high, axis] - corners[low, axis]
                points[point_count, axis] = (
                    corners[low, axis] + fraction * run + axis * slot * pitch
                )
            point_count += 1
            if visits[triangle] > slot:
                break
            visits[triangle], triangle = slot + 1, twins[low] // 3
        ring_count += 1
        offsets[ring_count] = point_count
    return ring_count
