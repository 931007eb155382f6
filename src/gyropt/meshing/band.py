"""The triangles of the cells that a part's surface cuts, which no other cell shares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gyropt.core import jit_kernel
from gyropt.geometry import dot_vectors, number_sets, unite_sets
from gyropt.meshing.intersection import compute_normal, get_corners

_BATCH_TRIANGLE_COUNT = 20_000  # their arrays fit in the CPU cache


@dataclass(frozen=True)
class IntegerGrid:
    """Integer coordinates on a grid of cubic cells, with their origin at its lowest corner."""

    shape: tuple[int, ...]
    """The cell count along each axis."""
    resolution: int
    units_per_sample: int
    """A power of two, so that a coordinate in samples is exact in floating point."""

    @property
    def cell_side(self) -> int:
        return self.resolution * self.units_per_sample

    def to_units(self, samples: np.ndarray) -> np.ndarray:
        return np.rint(samples * self.units_per_sample).astype(np.int64)

    def compute_seam_keys(self, points: np.ndarray) -> np.ndarray:
        """Return a distinct integer for each point on a face of a cell, shaped (point, 3)."""
        coordinates = np.ascontiguousarray(points.T)
        cells = coordinates // self.cell_side  # several times as fast as np.divmod
        x, y, z = coordinates - cells * self.cell_side
        faces = np.ravel_multi_index((*cells, (x > 0) * (1 + (y > 0))), (*np.add(self.shape, 1), 3))
        u, v = np.where(x > 0, x, y), np.where((x > 0) & (y > 0), y, z)
        return (faces * self.cell_side + u) * self.cell_side + v


@dataclass(frozen=True, eq=False)
class Band:
    """An indexed mesh, which is open where it continues in the uncut cells.

    Attributes
    ----------
    vertices_mm : ndarray, shape (vertex, 3)
    triangles : ndarray of int32, shape (triangle, 3)
    grid : IntegerGrid
    seam_keys, seam_vertices : ndarray of int
        The ascending key of each vertex on a face of a cell, and its index.
    """

    vertices_mm: np.ndarray
    triangles: np.ndarray
    grid: IntegerGrid
    seam_keys: np.ndarray
    seam_vertices: np.ndarray

    def find_vertices(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the points that are vertices of the band, and those vertices.

        The points lie on faces of cells, and are shaped (point, 3).
        """
        keys = self.grid.compute_seam_keys(self.grid.to_units(samples))
        rows = self.seam_keys.searchsorted(keys)
        points = np.flatnonzero(rows < len(self.seam_keys))
        points = points[self.seam_keys[rows[points]] == keys[points]]
        return points, self.seam_vertices[rows[points]]

    def measure_shells(self, base_mm: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each vertex's connected component, and the components' integrals.

        Those are shaped (component, 2): the area in mm², and the signed volume above z = `base_mm`.
        A vertex of no triangle has the label −1.
        """
        labels = np.arange(len(self.vertices_mm), dtype=np.int32)
        integrals = _integrate_shells(self.vertices_mm, self.triangles, float(base_mm), labels)
        has_triangles = integrals[:, 0] > 0
        new_labels = np.where(has_triangles, np.cumsum(has_triangles, dtype=np.int32) - 1, -1)
        return new_labels[labels], integrals[has_triangles]

    def select_vertices(self, mask: np.ndarray) -> Band:
        """Return the band of the vertices in `mask`, which selects whole components."""
        new_indices, has_seam = np.cumsum(mask, dtype=np.int32) - 1, mask[self.seam_vertices]
        return replace(
            self,
            vertices_mm=self.vertices_mm.compress(mask, axis=0),
            triangles=new_indices[self.triangles.compress(mask[self.triangles[:, 0]], axis=0)],
            seam_keys=self.seam_keys[has_seam],
            seam_vertices=new_indices[self.seam_vertices[has_seam]],
        )

    def iter_batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the triangles in batches, each with its unit normals."""
        for start in range(0, len(self.triangles), _BATCH_TRIANGLE_COUNT):
            triangles = self.triangles[start : start + _BATCH_TRIANGLE_COUNT]
            normals = np.empty(triangles.shape, np.float32)
            _compute_unit_normals(self.vertices_mm, triangles, normals)
            yield triangles, normals


@jit_kernel
def _integrate_shells(
    vertices: np.ndarray, triangles: np.ndarray, base: float, labels: np.ndarray
) -> np.ndarray:
    for index in range(len(triangles)):
        for corner in 1, 2:
            unite_sets(labels, np.int64(triangles[index, 0]), np.int64(triangles[index, corner]))
    integrals = np.zeros((number_sets(labels), 2))
    for index in range(len(triangles)):
        a, b, c = corners = get_corners(vertices, triangles, index)
        normal, shell = compute_normal(corners), labels[triangles[index, 0]]
        integrals[shell, 0] += dot_vectors(normal, normal) ** 0.5 / 2
        integrals[shell, 1] += ((a[2] + b[2] + c[2]) / 3 - base) * normal[2] / 2
    return integrals


@jit_kernel
def _compute_unit_normals(vertices: np.ndarray, triangles: np.ndarray, normals: np.ndarray) -> None:
    for index in range(len(triangles)):
        normal = compute_normal(get_corners(vertices, triangles, index))
        scale = 1 / dot_vectors(normal, normal) ** 0.5
        for axis in range(3):
            normals[index, axis] = scale * normal[axis]
