"""Ragged arrays of polylines on the slice file's grid of whole micrometres.

Kernels take polylines as two arrays: `points`, and one weight for each point. Edge i runs from
point i to point i + 1, and does not exist if its weight is 0.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gyropt.core import jit_kernel
from gyropt.formats import SLICE_UNIT_MM


@dataclass(frozen=True, eq=False)
class Polylines:
    """Polyline i is `points_um[offsets[i] : offsets[i + 1]]`. A ring repeats its first point."""

    points_um: np.ndarray
    """int32, shaped (point, 2)."""
    offsets: np.ndarray

    @classmethod
    def from_counts(cls, points_um: np.ndarray, point_counts: np.ndarray) -> Polylines:
        """Return polylines of these lengths, with their points rounded to the grid."""
        offsets = np.zeros(len(point_counts) + 1, np.int64)
        point_counts.cumsum(out=offsets[1:])
        return cls(round_to_grid(points_um), offsets)

    @classmethod
    def from_list(cls, lines_mm: list[np.ndarray]) -> Polylines:
        """Return polylines from arrays in mm, each shaped (point, 2)."""
        points_um = np.concatenate([np.empty((0, 2)), *lines_mm]) / SLICE_UNIT_MM
        return cls.from_counts(points_um, np.array([len(line) for line in lines_mm], np.int64))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __add__(self, other: Polylines) -> Polylines:
        return Polylines(
            np.concatenate((self.points_um, other.points_um)),
            np.concatenate((self.offsets[:-1], other.offsets + len(self.points_um))),
        )

    @property
    def point_counts(self) -> np.ndarray:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def areas_um2(self) -> np.ndarray:
        """Each ring's signed area, which is positive if it runs counter-clockwise."""
        return self._measures[0]

    @property
    def lengths_um(self) -> np.ndarray:
        return self._measures[1]

    def build_weights(self, weight: int = 1) -> np.ndarray:
        """Return `weight` for each point that starts an edge, and 0 for each polyline's last."""
        weights = np.full(len(self.points_um), weight, np.int32)
        weights[self.offsets[1:] - 1] = 0
        return weights

    def select(self, is_selected: np.ndarray) -> Polylines:
        """Return the polylines that a mask selects."""
        return self if is_selected.all() else self.take(is_selected.nonzero()[0])

    def take(self, indices: np.ndarray, y_shifts_um: np.ndarray | int = 0) -> Polylines:
        """Return the polylines at `indices`, each translated along y by its shift."""
        counts = self.point_counts[indices]
        lines = Polylines.from_counts(np.empty((counts.sum(), 2), np.int32), counts)
        shifts_um = np.full(len(indices), y_shifts_um, np.int64)
        _copy_points(
            self.points_um, self.offsets[indices], shifts_um, lines.offsets, lines.points_um
        )
        return lines

    def to_list(self) -> list[np.ndarray]:
        """Return each polyline's points in mm, shaped (point, 2)."""
        points_mm = self.points_um * SLICE_UNIT_MM
        return [points_mm[start:stop] for start, stop in pairwise(self.offsets)]

    @cached_property
    def _measures(self) -> np.ndarray:
        measures = np.empty((2, len(self)))
        _measure_polylines(self.points_um, self.offsets, measures)
        return measures


def round_to_grid(points_um: np.ndarray) -> np.ndarray:
    """Return coordinates as int32, without a copy if they are so already."""
    return points_um if points_um.dtype == np.int32 else np.rint(points_um).astype(np.int32)


@jit_kernel
def _copy_points(
    points: np.ndarray, starts: np.ndarray, shifts: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> None:
    for line in range(len(starts)):
        for i in range(offsets[line], offsets[line + 1]):
            source = starts[line] + i - offsets[line]
            out[i, 0], out[i, 1] = points[source, 0], points[source, 1] + shifts[line]


@jit_kernel
def _measure_polylines(points: np.ndarray, offsets: np.ndarray, measures: np.ndarray) -> None:
    for line in range(len(offsets) - 1):
        twice_area, length, base_x = 0, 0.0, points[offsets[line], 0]
        for i in range(offsets[line], offsets[line + 1] - 1):
            dx, dy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
            twice_area += (2 * (points[i, 0] - base_x) + dx) * dy
            length += math.sqrt(dx * dx + dy * dy)
        measures[0, line], measures[1, line] = twice_area / 2, length


NO_POLYLINES: Polylines = Polylines.from_list([])
