"""The shape of a rigid platen, from a part's triangles.

Everything here is written for the top platen. The bottom one is the top one of the mirrored part.
"""

import math
from dataclasses import dataclass

import numpy as np
from manifold3d import Manifold
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import ConvexHull, HalfspaceIntersection

from gyropt.core import jit_kernel
from gyropt.geometry import OVERLAP_MM, cast_rays

MAX_SLOPE_DEG = 30  # a steeper face is a side. The steepest spinal cages slope by half of this.
MAX_KINK_DEG = 15  # between the facets of a smooth surface: a circle of 24 segments
# Fusing a core to its frame sinks the faces beside the joint by up to twice `OVERLAP_MM`.
TOUCH_TOLERANCE_MM = 2.5 * OVERLAP_MM
MIN_DOME_FRACTION = 0.25  # of the platen's area: less curvature than this is a step or a fillet
_MIN_FACE_FRACTION = 0.5  # of the platen's area: a face that spans this much sets its tilt
_MIN_FACET_FRACTION = 1e-4  # of the footprint; a smaller facet is a sliver with a noisy normal
_RASTER_POINTS = 200  # along x and y, to measure the fractions above


@dataclass(frozen=True, eq=False)
class Platen:
    """A concave surface: the lowest of some planes z = a x + b y + c."""

    planes: np.ndarray
    """Shape (planes, 3): a, b and c."""

    def compute_gaps_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """Return how far under the platen each point is, along z."""
        flat_mm = np.ascontiguousarray(points_mm.reshape(-1, 3))
        return _compute_gaps(self.planes, flat_mm).reshape(points_mm.shape[:-1])

    def lower(self, depth_mm: float) -> Platen:
        return Platen(self.planes - [0, 0, depth_mm])

    def to_half_space(self, bounds_mm: np.ndarray) -> Manifold:
        """Return the solid under the platen, a little larger than `bounds_mm` elsewhere."""
        margin_mm = np.ptp(bounds_mm, axis=0).max()
        low_mm, high_mm = bounds_mm[0] - [1, 1, 4 * margin_mm], bounds_mm[1] + margin_mm
        a, b, c = self.planes.T
        inequalities = np.vstack(
            [
                np.column_stack([-a, -b, np.ones_like(c), -c]),
                np.column_stack([-np.eye(3), low_mm]),
                np.column_stack([np.eye(3), -high_mm]),
            ]
        )
        interior_mm = np.append(bounds_mm[:, :2].mean(axis=0), bounds_mm[0, 2] - 2 * margin_mm)
        return Manifold.hull_points(HalfspaceIntersection(inequalities, interior_mm).intersections)


@dataclass(frozen=True, eq=False)
class HeightMap:
    """The highest triangle over each point of a grid; -1 and -inf where there is none."""

    x_mm: np.ndarray
    y_mm: np.ndarray
    triangles: np.ndarray
    heights_mm: np.ndarray

    @classmethod
    def from_triangles(cls, triangles_mm: np.ndarray, bounds_mm: np.ndarray) -> HeightMap:
        fractions = (np.arange(_RASTER_POINTS) + 0.5) / _RASTER_POINTS
        x_mm, y_mm = (low + fractions * (high - low) for low, high in bounds_mm.T[:2])
        hits = cast_rays(triangles_mm.T, x_mm, y_mm)
        triangles = np.full((len(x_mm), len(y_mm)), -1)
        heights_mm = np.full(triangles.shape, -np.inf)
        np.maximum.at(heights_mm, (hits.row, hits.column), hits.depth)
        is_top = hits.depth == heights_mm[hits.row, hits.column]
        triangles[hits.row[is_top], hits.column[is_top]] = hits.triangle[is_top]
        return cls(x_mm, y_mm, triangles, heights_mm)

    def get_neighbor_heights_mm(self, points_mm: np.ndarray) -> np.ndarray:
        """Return the heights at the four grid points round each point, shape (4, points)."""
        i, j = (
            np.searchsorted(axis, along).clip(1, len(axis) - 1)
            for axis, along in zip((self.x_mm, self.y_mm), points_mm.T, strict=False)
        )
        return self.heights_mm[[i, i, i - 1, i - 1], [j, j - 1, j, j - 1]]


def fit_platen(triangles_mm: np.ndarray) -> tuple[Platen, np.ndarray]:
    """Rest a smooth surface on the highest points of a part.

    The platen is the smooth, gently sloping part of the convex hull round the highest point. If
    that bends only where it leaves one plane, as from a boss down to a shoulder, the platen is
    that plane.

    Returns
    -------
    platen : Platen
    outline_mm : ndarray, shape (facets, 3, 3)
        The hull's facets between the points that it rests on.
    """
    hull = ConvexHull(np.unique(triangles_mm.reshape(-1, 3), axis=0))
    facets_mm, normals = hull.points[hull.simplices], hull.equations[:, :3]
    areas_mm2 = np.abs(compute_projected_areas_mm2(facets_mm)) * (normals[:, 2] > 0)
    is_gentle = normals[:, 2] >= math.cos(math.radians(MAX_SLOPE_DEG)) - 1e-6
    is_highest = facets_mm[..., 2].max(axis=1) >= hull.max_bound[2] - TOUCH_TOLERANCE_MM
    if not (is_gentle & is_highest).any():  # a point or a ridge, on which a level platen seats
        return Platen(np.array([[0, 0, hull.max_bound[2]]])), facets_mm[:0]
    is_sliver = areas_mm2 < _MIN_FACET_FRACTION * areas_mm2.sum()
    seed = int(np.lexsort([normals[:, 2], ~is_sliver, is_gentle & is_highest])[-1])

    bounds_mm = np.array([hull.min_bound, hull.max_bound])
    part_map = HeightMap.from_triangles(triangles_mm, bounds_mm)
    hull_map = HeightMap.from_triangles(facets_mm, bounds_mm)
    is_covered = (part_map.triangles >= 0) & (hull_map.triangles >= 0)
    facets = hull_map.triangles[is_covered]
    # A face of the part lies in the hull if all of its triangle does, not just a strip of it.
    corners_mm, equations = triangles_mm[part_map.triangles[is_covered]], hull.equations[facets]
    depths_mm = -np.matvec(corners_mm, equations[:, :3]) - equations[:, 3:]
    is_touching = depths_mm.max(axis=1) <= TOUCH_TOLERANCE_MM
    touching_counts = np.bincount(facets[is_touching], minlength=len(normals))

    is_smooth = _grow_region(hull, seed, is_gentle, touching_counts > 0)
    planes = np.zeros_like(normals)
    planes[is_gentle] = -hull.equations[is_gentle][:, [0, 1, 3]] / normals[is_gentle, 2:]

    def find_vertices_on(facet: int) -> np.ndarray:
        return Platen(planes[[facet]]).compute_gaps_mm(facets_mm) <= TOUCH_TOLERANCE_MM

    total_mm2, largest_face = (
        areas_mm2[is_smooth].sum(),
        int(np.argmax(touching_counts * is_smooth)),
    )
    is_in_face = find_vertices_on(largest_face).all(axis=1)
    if is_smooth[largest_face] and areas_mm2[is_in_face].sum() >= _MIN_FACE_FRACTION * total_mm2:
        seed = largest_face
    is_on_plane = find_vertices_on(seed)
    is_in_plane = is_smooth & is_on_plane.all(axis=1)
    is_curved = is_smooth & ~is_in_plane & ((touching_counts > 0) | ~is_on_plane.any(axis=1))
    if areas_mm2[is_curved].sum() >= MIN_DOME_FRACTION * total_mm2:
        return Platen(np.unique(planes[is_smooth], axis=0)), facets_mm[is_smooth]
    return Platen(planes[[seed]]), facets_mm[is_in_plane]


def compute_projected_areas_mm2(triangles_mm: np.ndarray) -> np.ndarray:
    """Return each triangle's area as seen along z: negative if it faces down."""
    (ax, ay), (bx, by) = (triangles_mm[:, 1:, :2] - triangles_mm[:, :1, :2]).transpose(1, 2, 0)
    return (ax * by - ay * bx) / 2


def _grow_region(
    hull: ConvexHull, seed: int, is_gentle: np.ndarray, is_face: np.ndarray
) -> np.ndarray:
    """Return the gentle facets that `seed` reaches, crossing a kink only onto a face."""
    normals = hull.equations[:, :3]
    first, second = np.arange(len(normals)).repeat(3), hull.neighbors.ravel()
    is_flat = np.vecdot(normals[first], normals[second]) >= math.cos(math.radians(MAX_KINK_DEG))
    is_link = is_gentle[first] & is_gentle[second] & (is_flat | is_face[second])
    links = np.ones(is_link.sum()), (first[is_link], second[is_link])
    reached = breadth_first_order(sparse.csr_array(links, (len(normals),) * 2), seed)[0]
    return np.isin(np.arange(len(normals)), reached)


@jit_kernel(fastmath=True)
def _compute_gaps(planes: np.ndarray, points: np.ndarray) -> np.ndarray:
    gaps = np.empty(len(points))
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        height = planes[0, 0] * x + planes[0, 1] * y + planes[0, 2]
        for plane in range(1, len(planes)):
            height = min(height, planes[plane, 0] * x + planes[plane, 1] * y + planes[plane, 2])
        gaps[index] = height - z
    return gaps
