"""A bounding volume hierarchy over triangles, and its intersection with line segments."""

from typing import NamedTuple

import numpy as np

from gyropt.core import jit_helper, jit_kernel

_EMPTY_BOUND = 1e100  # beyond every coordinate
_EDGE_TOLERANCE = 1e-9  # in barycentric coordinates: no segment passes between two triangles


class BoxTree(NamedTuple):
    """A complete binary tree of boxes. Node 1 is the root, and n has children 2n and 2n + 1."""

    boxes: np.ndarray
    """Shaped (node, 6): the centre and the half-size, which is negative for an empty node."""
    leaf_triangles: np.ndarray
    """The triangle of each leaf. The leaves are the second half of the nodes."""

    @classmethod
    def from_triangles(cls, triangles: np.ndarray) -> BoxTree:
        """Build the tree of triangles shaped (triangle, 3 corners, 3 axes), by median splits."""
        leaf_count = 1 << (len(triangles) - 1).bit_length()
        a, b, c = np.asarray(triangles, float).swapaxes(0, 1)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        order = np.arange(len(triangles))
        _sort_by_medians(np.ascontiguousarray(low + high), order, leaf_count)
        # Leaf i has the triangles from i × n / leaf_count in that order: one or none.
        starts = np.arange(leaf_count + 1) * len(triangles) // leaf_count
        leaf_triangles = order[starts[:-1]]
        bounds = np.empty((2 * leaf_count, 6))  # the low corner, and the negated high one
        bounds[0], bounds[leaf_count:] = 0, np.hstack([low, -high]).take(leaf_triangles, axis=0)
        bounds[leaf_count:][np.diff(starts) == 0] = _EMPTY_BOUND
        for level in reversed(range(leaf_count.bit_length() - 1)):
            children = bounds[2 << level : 4 << level]
            np.minimum(children[::2], children[1::2], out=bounds[1 << level : 2 << level])
        low, high = bounds[:, :3] / 2, bounds[:, 3:] / -2
        return cls(np.hstack([high + low, high - low]), leaf_triangles)


class SegmentHits(NamedTuple):
    """Arrays with one entry for each intersection. A hit on an edge counts for both triangles."""

    segment: np.ndarray
    triangle: np.ndarray
    fraction: np.ndarray
    """The position along the segment, from 0 to 1."""


def intersect_segments(
    tree: BoxTree, triangles: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> SegmentHits:
    """Return where segments, whose ends are shaped (segment, 3), meet the triangles of `tree`."""
    starts, ends = np.ascontiguousarray(starts, float), np.ascontiguousarray(ends, float)
    hits = np.empty((2 * len(starts), 3))
    while (hit_count := _list_segment_hits(*tree, triangles, starts, ends, hits)) > len(hits):
        hits = np.empty((hit_count, 3))
    segment, triangle, fraction = hits[:hit_count].T
    return SegmentHits(segment.astype(int), triangle.astype(int), fraction)


@jit_kernel
def _sort_by_medians(centers: np.ndarray, order: np.ndarray, leaf_count: int) -> None:
    """Permute `order`, so that each node's range of it is split across its longest axis."""
    node_count = 1
    while node_count < leaf_count:
        for node in range(node_count):
            first = node * len(order) // node_count
            last = (node + 1) * len(order) // node_count - 1
            median, axis, max_extent = (2 * node + 1) * len(order) // (2 * node_count), 0, 0.0
            for candidate in range(3):
                low, high = np.inf, -np.inf
                for n in range(first, last + 1):
                    value = centers[order[n], candidate]
                    low, high = min(low, value), max(high, value)
                if high - low > max_extent:
                    axis, max_extent = candidate, high - low
            while first < last:  # Hoare's selection
                pivot, i, j = centers[order[median], axis], first, last
                while i <= j:
                    while centers[order[i], axis] < pivot:
                        i += 1
                    while centers[order[j], axis] > pivot:
                        j -= 1
                    if i <= j:
                        order[i], order[j] = order[j], order[i]
                        i, j = i + 1, j - 1
                first, last = i if j < median else first, j if median < i else last
        node_count *= 2


@jit_helper
def query_tree(
    boxes: np.ndarray,
    leaf_triangles: np.ndarray,
    a: tuple,
    b: tuple,
    c: tuple,
    candidates: np.ndarray,
) -> int:
    """List in `candidates` the triangles that may meet the triangle abc, and return their count.

    Their boxes meet both its box and its plane. It may be degenerate, such as a segment.
    """
    low = min(a[0], b[0], c[0]), min(a[1], b[1], c[1]), min(a[2], b[2], c[2])
    high = max(a[0], b[0], c[0]), max(a[1], b[1], c[1]), max(a[2], b[2], c[2])
    nx, ny, nz = cross_vectors(subtract_vectors(b, a), subtract_vectors(c, a))
    slack = 1e-9 * (high[0] - low[0] + high[1] - low[1] + high[2] - low[2])  # for rounding errors
    node, count = 1, 0
    while True:
        x, y, z = boxes[node, 0], boxes[node, 1], boxes[node, 2]
        dx, dy, dz = boxes[node, 3] + slack, boxes[node, 4] + slack, boxes[node, 5] + slack
        height = (x - a[0]) * nx + (y - a[1]) * ny + (z - a[2]) * nz
        if (
            (x - dx <= high[0])
            & (x + dx >= low[0])
            & (y - dy <= high[1])
            & (y + dy >= low[1])
            & (z - dz <= high[2])
            & (z + dz >= low[2])
            & (abs(height) <= dx * abs(nx) + dy * abs(ny) + dz * abs(nz))
        ):
            if node < len(leaf_triangles):
                node *= 2
                continue
            candidates[count] = leaf_triangles[node - len(leaf_triangles)]
            count += 1
        while node & 1:
            node >>= 1
        if node == 0:
            return count
        node += 1


@jit_helper
def get_vector(rows: np.ndarray, index: int) -> tuple:
    """Return a row of an array shaped (row, 3) as a tuple, which stays in registers."""
    return rows[index, 0], rows[index, 1], rows[index, 2]


@jit_helper
def subtract_vectors(u: tuple, v: tuple) -> tuple:
    return u[0] - v[0], u[1] - v[1], u[2] - v[2]


@jit_helper
def cross_vectors(u: tuple, v: tuple) -> tuple:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]


@jit_helper
def dot_vectors(u: tuple, v: tuple) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@jit_kernel
def _list_segment_hits(
    boxes: np.ndarray,
    leaf_triangles: np.ndarray,
    triangles: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    hits: np.ndarray,
) -> int:
    """Fill `hits` as far as it reaches, by the Möller–Trumbore test. Return the full count."""
    candidates, hit_count = np.empty(len(triangles), np.int64), 0
    for segment in range(len(starts)):
        start, end = get_vector(starts, segment), get_vector(ends, segment)
        direction = subtract_vectors(end, start)
        for n in range(query_tree(boxes, leaf_triangles, start, end, end, candidates)):
            corners = triangles[candidates[n]]
            origin = get_vector(corners, 0)
            first = subtract_vectors(get_vector(corners, 1), origin)
            second = subtract_vectors(get_vector(corners, 2), origin)
            offset = subtract_vectors(start, origin)
            p, q = cross_vectors(direction, second), cross_vectors(offset, first)
            scale = 1 / dot_vectors(p, first)
            u, v = scale * dot_vectors(p, offset), scale * dot_vectors(q, direction)
            fraction = scale * dot_vectors(q, second)
            if 0 <= fraction <= 1 and min(u, v, 1 - u - v) >= -_EDGE_TOLERANCE:
                if hit_count < len(hits):
                    hits[hit_count, 0], hits[hit_count, 1] = segment, candidates[n]
                    hits[hit_count, 2] = fraction
                hit_count += 1
    return hit_count
