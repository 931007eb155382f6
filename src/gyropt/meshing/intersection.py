"""Exact intersection of two triangle surfaces whose coordinates are integers.

Every predicate is a determinant in 64-bit integers. Ties are broken by translating the first
surface by the infinitesimal vector (ε, ε², ε³), so the two are always in general position: a pair
of triangles meets in one segment or not at all, and no vertex lies on the other surface.
"""

from typing import NamedTuple

import numpy as np

from gyropt.core import jit_helper, jit_kernel
from gyropt.geometry import (
    BoxTree,
    cross_vectors,
    dot_vectors,
    get_vector,
    number_sets,
    query_tree,
    subtract_vectors,
    unite_sets,
)

MAX_EDGE_LENGTH = 2**19  # along each axis: a determinant is then under 6 × 2⁵⁸
FIRST, SECOND = 1, -1  # the sign of a surface's infinitesimal translation, relative to the other


class IndexedSurface(NamedTuple):
    """Triangles on an integer grid, with their bounding volume hierarchy."""

    vertices: np.ndarray
    """int64, shaped (vertex, 3)."""
    triangles: np.ndarray
    """int32, shaped (triangle, 3)."""
    boxes: np.ndarray
    leaf_triangles: np.ndarray

    @classmethod
    def from_arrays(cls, vertices: np.ndarray, triangles: np.ndarray) -> IndexedSurface:
        vertices = np.ascontiguousarray(vertices, np.int64)
        triangles = np.ascontiguousarray(triangles, np.int32)
        return cls(vertices, triangles, *BoxTree.from_triangles(vertices.take(triangles, axis=0)))


class Segments(NamedTuple):
    """The segments in which two surfaces meet.

    Each is directed so that, on the first surface, the inside of the second lies to its left.
    """

    triangles: np.ndarray
    """Shaped (segment, 2): a triangle of the first surface, and one of the second."""
    edges: np.ndarray
    """Shaped (segment, 2): the edge on which it starts, and that on which it ends. The first
    triangle's are 0 to 2, and the second's 3 to 5. Edge i runs from corner i to the next."""


def find_segments(first: IndexedSurface, origins: np.ndarray, second: IndexedSurface) -> Segments:
    """Intersect `second` with one instance of `first` at each of `origins`, shaped (instance, 3).

    The triangles of the instances are numbered consecutively.
    """
    rows = np.empty((len(origins) * len(first.triangles), 4), np.int32)
    while (count := _list_segments(first, origins, second, rows)) > len(rows):
        rows = np.empty((count, 4), np.int32)
    return Segments(rows[:count, :2].copy(), rows[:count, 2:].astype(np.int8))


def compute_windings(points: np.ndarray, surface: IndexedSurface, order: int) -> np.ndarray:
    """Return a closed surface's winding number at points of the `order` FIRST or SECOND."""
    windings = np.zeros(len(points), np.int8)
    _count_ray_crossings(np.ascontiguousarray(points, np.int64), surface, order, windings)
    return windings


def compute_instance_windings(
    first: IndexedSurface, origins: np.ndarray, second: IndexedSurface, segments: Segments
) -> np.ndarray:
    """Return the winding number of `second` at the vertices of `first`, shaped (instance, vertex).

    It is constant along an edge on which no segment ends, so one ray serves a whole region.
    """
    is_crossed = np.zeros((len(origins) * len(first.triangles), 6), bool)
    is_crossed[segments.triangles[:, :1], segments.edges] = True
    regions = np.arange(len(origins) * len(first.vertices), dtype=np.int32)
    roots = _label_regions(first.triangles, len(first.vertices), is_crossed, regions)
    instances, vertices = np.divmod(roots, len(first.vertices))
    windings = compute_windings(first.vertices[vertices] + origins[instances], second, FIRST)
    return windings[regions].reshape(len(origins), -1)


@jit_kernel
def find_touched_boxes(corners: np.ndarray, side: int, surface: IndexedSurface) -> np.ndarray:
    """Return whether `surface` may meet each cube of this `side`, given its lowest corner."""
    is_touched = np.empty(len(corners), np.bool_)
    candidates = np.empty(len(surface.triangles), np.int64)
    for index in range(len(corners)):
        low = _to_floats(get_vector(corners, index))
        high = low[0] + side, low[1] + side, low[2] + side
        count = query_tree(surface.boxes, surface.leaf_triangles, low, high, high, candidates)
        is_touched[index] = count > 0
    return is_touched


@jit_helper
def get_corners(vertices: np.ndarray, triangles: np.ndarray, index: int) -> tuple:
    """Return the three corners of one triangle."""
    a, b, c = get_vector(triangles, index)
    return get_vector(vertices, a), get_vector(vertices, b), get_vector(vertices, c)


@jit_helper
def compute_normal(corners: tuple) -> tuple:
    """Return a normal that is twice as long as the triangle's area."""
    a, b, c = corners
    return cross_vectors(subtract_vectors(b, a), subtract_vectors(c, a))


@jit_helper
def _to_floats(vector: tuple) -> tuple:
    return float(vector[0]), float(vector[1]), float(vector[2])


@jit_helper
def _is_above(point: tuple, origin: tuple, normal: tuple, order: int) -> bool:
    """Return whether `point`, translated by `order` × (ε, ε², ε³), is above a plane."""
    height = dot_vectors(normal, subtract_vectors(point, origin))
    if height == 0:
        height = order * (normal[0] if normal[0] else normal[1] if normal[1] else normal[2])
    return height > 0


@jit_helper
def _classify_corners(corners: tuple, origin: tuple, normal: tuple, order: int) -> int:
    """Return one bit for each corner that is above a plane."""
    return (
        int(_is_above(corners[0], origin, normal, order))
        + 2 * _is_above(corners[1], origin, normal, order)
        + 4 * _is_above(corners[2], origin, normal, order)
    )


@jit_helper
def _is_right_handed(a: tuple, i: int, b: tuple, j: int) -> bool:
    """Return the sense in which edge `i` of triangle `a` passes edge `j` of triangle `b`."""
    a_edge, b_edge = subtract_vectors(a[(i + 1) % 3], a[i]), subtract_vectors(b[(j + 1) % 3], b[j])
    return _is_above(a[i], b[j], cross_vectors(a_edge, b_edge), np.int64(FIRST))


@jit_helper
def _find_crossing_edges(bits: int) -> tuple:
    """Return the edge that rises through a plane and the one that falls, from the corners' bits."""
    rising = falling = 0
    for edge in range(3):
        start, end = bits >> edge & 1, bits >> (edge + 1) % 3 & 1
        rising, falling = edge if end > start else rising, edge if end < start else falling
    return rising, falling


@jit_helper
def _intersect_triangles(a: tuple, b: tuple, b_normal: tuple) -> tuple:
    """Return the edges on which the segment of two triangles starts and ends, or −1 twice.

    Each triangle meets the line common to both planes in an interval: `a` from its rising edge to
    its falling one, and `b` in reverse. The sense in which two edges pass each other orders their
    ends, and the segment is the intervals' overlap.
    """
    a_bits = _classify_corners(a, b[0], b_normal, np.int64(FIRST))
    if a_bits % 7 == 0 and b_normal != (0, 0, 0):
        return -1, -1
    a_normal = compute_normal(a)
    b_bits = _classify_corners(b, a[0], a_normal, np.int64(SECOND))
    a_start, a_end = _find_crossing_edges(a_bits)
    b_end, b_start = _find_crossing_edges(b_bits)
    if a_bits % 7 and b_bits % 7:
        if not _is_right_handed(a, a_start, b, b_end) or _is_right_handed(a, a_end, b, b_start):
            return -1, -1
        return (
            a_start if _is_right_handed(a, a_start, b, b_start) else 3 + b_start,
            3 + b_end if _is_right_handed(a, a_end, b, b_end) else a_end,
        )
    # A degenerate triangle has no plane. Two of its edges may pierce the other at one point.
    if a_normal != (0, 0, 0) and b_normal != (0, 0, 0):
        return -1, -1
    a_count = b_count = 0
    for edge in range(3):
        a_count += _is_right_handed(a, a_start, b, edge)
        b_count += _is_right_handed(a, edge, b, b_start)
    if a_bits % 7 and a_count % 3 == 0:
        return a_start, a_end
    if b_bits % 7 and b_count % 3 == 0:
        return 3 + b_start, 3 + b_end
    return -1, -1


@jit_kernel
def _list_segments(
    first: IndexedSurface, origins: np.ndarray, second: IndexedSurface, rows: np.ndarray
) -> int:
    """Fill `rows` as far as it reaches with segments' triangles and edges. Return their count."""
    a_candidates = np.empty(len(first.triangles), np.int64)
    b_candidates = np.empty(len(second.triangles), np.int64)
    box, count = first.boxes[1], 0
    for instance in range(len(origins)):
        origin = get_vector(origins, instance)
        x, y, z = box[0] + origin[0], box[1] + origin[1], box[2] + origin[2]
        low, high = (x - box[3], y - box[4], z - box[5]), (x + box[3], y + box[4], z + box[5])
        b_count = query_tree(second.boxes, second.leaf_triangles, low, high, high, b_candidates)
        for b_index in b_candidates[:b_count]:
            p, q, r = get_corners(second.vertices, second.triangles, b_index)
            b = (
                subtract_vectors(p, origin),
                subtract_vectors(q, origin),
                subtract_vectors(r, origin),
            )
            b_normal, u, v, w = (
                compute_normal(b),
                _to_floats(b[0]),
                _to_floats(b[1]),
                _to_floats(b[2]),
            )
            for n in range(query_tree(first.boxes, first.leaf_triangles, u, v, w, a_candidates)):
                a = get_corners(first.vertices, first.triangles, a_candidates[n])
                start, end = _intersect_triangles(a, b, b_normal)
                if start < 0:
                    continue
                if count < len(rows):
                    rows[count, 0] = instance * len(first.triangles) + a_candidates[n]
                    rows[count, 1], rows[count, 2], rows[count, 3] = b_index, start, end
                count += 1
    return count


@jit_kernel
def _count_ray_crossings(
    points: np.ndarray, surface: IndexedSurface, order: int, windings: np.ndarray
) -> None:
    """Add the sign of each triangle that lies above a point, along z, to its winding number."""
    candidates = np.empty(len(surface.triangles), np.int64)
    top = surface.boxes[1, 2] + surface.boxes[1, 5]
    for index in range(len(points)):
        point = get_vector(points, index)
        start = _to_floats(point)
        end = start[0], start[1], max(top, start[2])
        for n in range(
            query_tree(surface.boxes, surface.leaf_triangles, start, end, end, candidates)
        ):
            corners = get_corners(surface.vertices, surface.triangles, candidates[n])
            left_count = 0
            for i in range(3):
                x, y, _ = subtract_vectors(corners[(i + 1) % 3], corners[i])
                left_count += _is_above(point, corners[i], (-y, x, 0), order)
            normal = compute_normal(corners)
            if normal[2] == 0 or left_count != (3 if normal[2] > 0 else 0):
                continue
            # The first test also keeps the determinant of a distant point from overflowing.
            if point[2] < min(corners[0][2], corners[1][2], corners[2][2]) or (
                _is_above(point, corners[0], normal, order) == (normal[2] < 0)
            ):
                windings[index] += 1 if normal[2] > 0 else -1


@jit_kernel
def _label_regions(
    triangles: np.ndarray, vertex_count: int, is_crossed: np.ndarray, regions: np.ndarray
) -> np.ndarray:
    """Label the instances' vertices that uncrossed edges connect. Return each region's first."""
    for instance in range(len(regions) // vertex_count):
        offset = instance * vertex_count
        for index in range(len(triangles)):
            for edge in range(3):
                if not is_crossed[instance * len(triangles) + index, edge]:
                    start, end = triangles[index, edge], triangles[index, (edge + 1) % 3]
                    unite_sets(regions, offset + start, offset + end)
    roots = np.empty(number_sets(regions), np.int64)
    for vertex in range(len(regions) - 1, -1, -1):
        roots[regions[vertex]] = vertex
    return roots
