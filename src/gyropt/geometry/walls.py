"""The thinnest wall of a triangulated body.

A wall lies between two nearly parallel faces, and stays thin over some distance. The tip of a
tooth, the run-out of a thread and the edge of a chamfer are thin too, but thicker metal beside
them carries them, so they print as slightly rounded edges and are not walls.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gyropt.geometry.morphology import Components
from gyropt.geometry.polyhedron import PARALLEL_COSINE, Polyhedron, compute_triangle_areas

# Thin metal is supported if it thickens by SUPPORT_TAPER times a distance within that distance,
# which is the larger of SUPPORT_DISTANCE_MM and twice its thickness.
SUPPORT_DISTANCE_MM = 0.5  # the depth of an instrument's thread
SUPPORT_TAPER = 0.2  # 11°: sharper than any tooth, and blunter than a drafted wall
_GRID_STEPS = 14  # in that distance: a thickness then reads low by at most half of the taper
_SAMPLE_AREA_MM2 = 0.04  # several rays meet the smallest wall, which is 0.5 mm square
_MAX_SAMPLE_COUNT = 25_000  # by area, and again by triangle
_RAY_OFFSET_MM = 1e-4  # a ray starts this far from its own face


class Wall(NamedTuple):
    thickness_mm: float
    position_mm: tuple[float, ...]


@lru_cache(maxsize=4)
def find_thinnest_wall(body: Polyhedron, max_thickness_mm: float) -> Wall | None:
    """Return the thinnest wall, or None if there is none under `max_thickness_mm`."""
    thicknesses_mm, centers_mm = _measure_thicknesses(body, max_thickness_mm)
    is_unsupported = np.ones(len(centers_mm), bool)
    for index in np.argsort(thicknesses_mm):
        if is_unsupported[index]:
            is_unsupported &= ~_find_supported_samples(body, thicknesses_mm, centers_mm, index)
        if is_unsupported[index]:
            position_mm = tuple((centers_mm[index].round(2) + 0).tolist())
            return Wall(round(float(thicknesses_mm[index]), 4), position_mm)
    return None


def _sample_surface(body: Polyhedron) -> tuple[np.ndarray, np.ndarray]:
    """Return points and their normals: uniform by area, and the centroids, for small details."""
    triangles = body.triangles
    areas_mm2 = compute_triangle_areas(triangles)
    spacing_mm2 = max(_SAMPLE_AREA_MM2, areas_mm2.sum() / _MAX_SAMPLE_COUNT)
    by_area = areas_mm2.cumsum().searchsorted(np.arange(0, areas_mm2.sum(), spacing_mm2)[1:-1])
    weights = np.random.default_rng(0).dirichlet(np.ones(3), len(by_area))
    by_triangle = np.flatnonzero(areas_mm2)[:: len(triangles) // _MAX_SAMPLE_COUNT + 1]
    points = np.vstack([np.vecmat(weights, triangles[by_area]), triangles[by_triangle].mean(1)])
    return points, body.normals[np.append(by_area, by_triangle)]


def _measure_thicknesses(
    body: Polyhedron, max_thickness_mm: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the length and the midpoint of each inward ray that ends on a parallel face."""
    points, normals = _sample_surface(body)
    starts, ends = (points - depth_mm * normals for depth_mm in (_RAY_OFFSET_MM, max_thickness_mm))
    hits = body.intersect_segments(starts, ends)
    order = np.argsort(hits.fraction)
    rays, first_hits = np.unique(hits.segment[order], return_index=True)
    points, normals, first_hits = points[rays], normals[rays], order[first_hits]
    depths_mm = _RAY_OFFSET_MM + hits.fraction[first_hits] * (max_thickness_mm - _RAY_OFFSET_MM)
    is_parallel = np.vecdot(normals, body.normals[hits.triangle[first_hits]]) < -PARALLEL_COSINE
    thicknesses_mm = np.where(is_parallel, depths_mm, np.inf)
    is_thin = thicknesses_mm < max_thickness_mm
    thicknesses_mm = thicknesses_mm[is_thin]
    return thicknesses_mm, points[is_thin] - normals[is_thin] * thicknesses_mm[:, None] / 2


def _find_supported_samples(
    body: Polyhedron, thicknesses_mm: np.ndarray, centers_mm: np.ndarray, index: int
) -> np.ndarray:
    """Return the mask of the samples that the metal around sample `index` supports.

    It is conclusive for sample `index`; any other may still be supported from elsewhere.
    """
    radii_mm = np.maximum(SUPPORT_DISTANCE_MM, 2 * thicknesses_mm)
    min_depths_mm = (thicknesses_mm + SUPPORT_TAPER * radii_mm) / 2
    step_mm = radii_mm[index] / _GRID_STEPS
    offsets_mm = step_mm * np.arange(-_GRID_STEPS, _GRID_STEPS + 1)
    x, y, z = centers_mm[index, :, None] + offsets_mm
    depths_mm = -body.compute_distance_mm(x, y, z, min_depths_mm[index] + step_mm)

    # Metal across a gap gives no support.
    metal = Components(depths_mm > -step_mm / 2)
    labels = metal.to_grid(np.arange(1, len(metal.sizes) + 1))
    is_connected = labels == labels[_GRID_STEPS, _GRID_STEPS, _GRID_STEPS]
    nodes = np.argwhere(is_connected & (depths_mm > min_depths_mm[index]))
    is_supported = np.zeros(len(centers_mm), bool)
    if len(nodes):
        node = nodes[np.linalg.norm(offsets_mm[nodes], axis=1).argmin()]
        relative_mm = centers_mm - centers_mm[index]
        is_near = np.linalg.norm(relative_mm - offsets_mm[node], axis=1) <= radii_mm
        sample_nodes = np.rint(relative_mm / step_mm).astype(int) + _GRID_STEPS
        is_supported = is_near & (min_depths_mm < depths_mm[*node])
        is_supported &= is_connected[*sample_nodes.clip(0, 2 * _GRID_STEPS).T]
    return is_supported
