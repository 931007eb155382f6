"""A body bounded by triangles, such as a user's part, and its conversion to and from manifold3d."""

import atexit
import math
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from manifold3d import Manifold, Mesh64

from gyropt.core import label_components
from gyropt.geometry.fields import GridField, SampledField, build_uniform_axes, unite_distances
from gyropt.geometry.primitives import Body, Box, Cylinder

if TYPE_CHECKING:
    from gyropt.geometry.box_tree import SegmentHits

MAX_END_SLOPE = math.radians(45)  # a top or bottom face is flatter; a steeper one is a side
PARALLEL_COSINE = 0.9  # two faces whose normals have a larger cosine count as parallel
_CHORD_TOLERANCE_MM = 0.001  # how far a cylinder's facets may lie inside it
_LAYER_STEP_MM = 0.125  # keeps a skin or a plate within 2 µm around a radius of 1 mm
_RAY_OFFSET_MM = 0.001  # a ray starts this far from its own face

# Stored outside the instances: a Manifold cannot be pickled, and warns if it is alive at exit.
_MANIFOLDS: WeakKeyDictionary[Polyhedron, Manifold] = WeakKeyDictionary()
atexit.register(_MANIFOLDS.clear)


class Polyhedron:
    """A closed triangle mesh with no self-intersection. It implements `Body`, and can be pickled.

    Attributes
    ----------
    vertices : ndarray, shape (vertices, 3)
    faces : ndarray of int, shape (triangles, 3)
    triangles : ndarray, shape (triangles, 3 corners, 3 axes)
    """

    def __init__(self, manifold: Manifold) -> None:
        _MANIFOLDS[self] = manifold
        self.vertices, self.faces = extract_mesh_arrays(manifold)
        self.triangles = self.vertices[self.faces]
        self.bounds_mm = get_bounds_mm(manifold)
        self.volume_mm3 = manifold.volume()
        corners = np.ascontiguousarray(self.triangles.T)
        self._triangle_min, self._triangle_max = corners.min(axis=1), corners.max(axis=1)

    @classmethod
    def from_body(cls, body: Body) -> Polyhedron:
        """Return the triangulation of a box or a cylinder, or `body` itself if it is one."""
        if isinstance(body, Box):
            return cls(Manifold.cube(body.size_mm))
        if isinstance(body, Cylinder):
            radius = body.diameter_mm / 2
            side_count = 4 * math.ceil(math.pi / 4 * math.sqrt(radius / (2 * _CHORD_TOLERANCE_MM)))
            cylinder = Manifold.cylinder(body.height_mm, radius, radius, side_count)
            return cls(cylinder.translate((radius, radius, 0)))
        assert isinstance(body, cls)
        return body

    @property
    def manifold(self) -> Manifold:
        if self not in _MANIFOLDS:
            _MANIFOLDS[self] = build_manifold(self.vertices, self.faces)
        return _MANIFOLDS[self]

    @cached_property
    def normals(self) -> np.ndarray:
        """Outward unit normals, shaped (triangle, 3). That of a degenerate triangle is zero."""
        normals = _cross_edges(self.triangles)
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        return normals / np.where(lengths > 0, lengths, 1)

    @property
    def max_cavity_mm3(self) -> float:
        """The volume of the largest cavity, whose shell faces inwards."""
        a, b, c = self.faces.T
        shells = label_components(len(self.vertices), np.append(a, a), np.append(b, c))[a]
        volumes_mm3 = np.bincount(shells, np.linalg.det(self.triangles - self.bounds_mm[0]) / 6)
        return float(-volumes_mm3.min(initial=0))

    def contains(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return whether each node of a grid is inside, by the winding number along rays."""
        signs = np.ones((len(x), len(y), len(z)), np.float32)
        return self._negate_inside([x, y, z], signs) < 0

    def intersect_segments(self, starts: np.ndarray, ends: np.ndarray) -> SegmentHits:
        """Return where segments, whose ends are shaped (segment, 3), meet the surface."""
        from gyropt.geometry.box_tree import BoxTree, intersect_segments

        return intersect_segments(
            BoxTree.from_triangles(self.triangles), self.triangles, starts, ends
        )

    def compute_distance_mm(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, max_distance_mm: float
    ) -> np.ndarray:
        """Return the signed distance on a grid, clipped to ±`max_distance_mm`."""
        from gyropt.geometry.distance import compute_triangle_distance

        frames = self._frames[self._select_triangles([x, y, z], max_distance_mm)]
        distance = compute_triangle_distance(frames, x, y, z, max_distance_mm)
        return self._negate_inside([x, y, z], distance)

    def build_solid_regions(self, skin_mm: float, plate_mm: float) -> GridField:
        """Return the region within `skin_mm` of the sides or `plate_mm` of the top and bottom."""
        from gyropt.geometry.distance import compute_triangle_distance

        x, y, z = axes = build_uniform_axes(self.bounds_mm, _LAYER_STEP_MM, margin=1.5)
        step_mm, is_outside = x[1] - x[0], ~self.contains(x, y, z)
        is_end = self._find_end_faces()
        is_side = ~is_end & self.normals.any(axis=1)
        layers = []
        for face_mask, thickness_mm in (is_side, skin_mm), (is_end, plate_mm):
            if thickness_mm:
                frames, max_depth_mm = self._frames[face_mask], thickness_mm + 4 * step_mm
                depth = compute_triangle_distance(frames, x, y, z, max_depth_mm)
                depth[is_outside & (depth < 2 * step_mm)] *= -1  # no kink at the face itself
                layers.append(depth - np.float32(thickness_mm))
        return SampledField(axes, unite_distances(*layers))

    @cached_property
    def _frames(self) -> np.ndarray:
        from gyropt.geometry.distance import compute_frames

        return compute_frames(self.triangles)

    def _negate_inside(self, axes: list[np.ndarray], values: np.ndarray) -> np.ndarray:
        """Negate a grid's `values` in place at the nodes inside, and return them."""
        from gyropt.geometry.distance import negate_inside

        # Rays follow the axis on which the grid spans most of the body, to meet few triangles.
        w = int(np.argmax([axis[-1] - axis[0] for axis in axes] / np.ptp(self.bounds_mm, axis=0)))
        ray_axes = [*axes[:w], np.array([-np.inf, axes[w][-1]]), *axes[w + 1 :]]
        negate_inside(self.triangles[self._select_triangles(ray_axes, 0)], axes, w, values)
        return values

    def _find_end_faces(self) -> np.ndarray:
        """Return the mask of the faces that a platen could reach: nearly level, and unoccluded."""
        is_end = np.abs(self.normals[:, 2]) > math.cos(MAX_END_SLOPE)
        height_mm = np.ptp(self.bounds_mm[:, 2])
        faces = np.flatnonzero(is_end)
        outward = np.outer(np.sign(self.normals[faces, 2]).repeat(3), [0, 0, 1])
        corners = self.triangles[faces]
        origins = ((corners + corners.mean(axis=1, keepdims=True)) / 2).reshape(-1, 3)
        hits = self.intersect_segments(
            origins + _RAY_OFFSET_MM * outward, origins + height_mm * outward
        )
        is_end[faces] = ~np.isin(np.arange(len(origins)), hits.segment).reshape(-1, 3).all(axis=1)
        return is_end

    def _select_triangles(self, axes: list[np.ndarray], margin_mm: float) -> np.ndarray:
        """Return the indices of the triangles whose boxes are within `margin_mm` of the grid's."""
        low, high = np.array([(axis[0], axis[-1]) for axis in axes]).T[..., None]
        is_near = (self._triangle_max >= low - margin_mm) & (self._triangle_min <= high + margin_mm)
        return np.flatnonzero(is_near.all(axis=0))


def build_manifold(vertices: np.ndarray, faces: np.ndarray) -> Manifold:
    return Manifold(
        Mesh64(np.ascontiguousarray(vertices, float), np.ascontiguousarray(faces, np.uint64))
    )


def extract_mesh_arrays(manifold: Manifold) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices, shaped (vertex, 3 axes), and the faces, shaped (triangle, 3 corners)."""
    mesh = manifold.to_mesh64()
    return np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, np.int32)


def get_bounds_mm(manifold: Manifold) -> np.ndarray:
    """Return the minimum and the maximum x, y and z, shaped (2, 3)."""
    return np.reshape(manifold.bounding_box(), (2, 3))


def compute_triangle_areas(triangles: np.ndarray) -> np.ndarray:
    """Return the areas of triangles shaped (triangle, 3 corners, 3 axes)."""
    return np.linalg.norm(_cross_edges(triangles), axis=1) / 2


def _cross_edges(triangles: np.ndarray) -> np.ndarray:
    return np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))
