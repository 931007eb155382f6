"""The splitting of two surfaces along their intersection, from which any boolean is assembled.

Each piece of a triangle is kept as often as the other surface winds around it (after Smith and
Dodgson's robust boolean). The result is therefore closed even where the ordering of two nearby
points is wrong, or a surface intersects itself.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from gyropt.core import jit_helper, jit_kernel, map_in_threads
from gyropt.geometry import dot_vectors, get_vector, subtract_vectors
from gyropt.meshing.intersection import Segments, compute_normal, get_corners
from gyropt.meshing.triangulation import triangulate_polygons

_BATCH_SEGMENT_COUNT = 20_000  # one thread's task, of about 20 ms


class Side(IntEnum):
    """The part of a triangle to keep. The value is the factor of the winding number."""

    INSIDE = 1
    OUTSIDE = -1
    BOTH = 0
    """All of a triangle that no segment crosses, though some may end on its edges."""


class Corefinement:
    """Two surfaces, with a new vertex wherever an edge of one crosses a triangle of the other.

    Parameters
    ----------
    vertices : ndarray of int64, shape (vertex, 3)
    triangles : ndarray of int32, shape (triangle, 3)
        Those of both surfaces, which share no vertex.
    windings : ndarray of int8, shape (vertex,)
        The winding number of the other surface at each vertex.
    segments : Segments
        With indices into `triangles`.

    Attributes
    ----------
    positions : ndarray of float, shape (vertex + crossing, 3)
    """

    def __init__(
        self, vertices: np.ndarray, triangles: np.ndarray, windings: np.ndarray, segments: Segments
    ) -> None:
        self._triangles, self._windings = triangles, windings
        # Each end of a segment is a crossing, which it shares with the next segment of the curve.
        ends, fractions = (
            np.empty((segments.edges.size, 4), np.int32),
            np.empty(segments.edges.size),
        )
        _describe_ends(vertices, triangles, *segments, ends, fractions)
        order = np.argsort(ends[:, 0])
        end_points, self._crossings = np.empty(len(ends), np.int32), np.empty_like(ends)
        count = _sort_crossings(ends, fractions, order, windings, end_points, self._crossings)
        self._crossings = self._crossings[:count].copy()
        self._crossing_starts = _compute_group_starts(self._crossings[:, 0], len(vertices))

        first_ends = np.empty(count, int)
        first_ends[end_points - len(vertices)] = np.arange(len(ends))
        start, stop = (vertices.take(ends[first_ends, column], axis=0) for column in (0, 1))
        self.positions = np.vstack([vertices, start + fractions[first_ends, None] * (stop - start)])

        # The second surface has each segment reversed, so that the inside is on its left too.
        owners = segments.triangles.ravel()
        order = np.argsort(owners)
        self._segments = np.stack([end_points[order], end_points[order ^ 1]], axis=1)
        self._segment_starts = _compute_group_starts(owners, len(triangles))

    def iter_pieces(self, indices: range, side: Side) -> Iterator[np.ndarray]:
        """Yield the triangles, as indices into `positions`, that cover `side` of these ones."""

        def triangulate_batch(batch: slice) -> np.ndarray:
            triangles, segment_starts = self._triangles[batch], self._segment_starts[batch.start :]
            edge_starts = np.zeros(len(triangles) + 1, int)
            edges = np.empty((8 * _BATCH_SEGMENT_COUNT, 2), np.int32)
            crossings = self._windings, self._crossings, self._crossing_starts
            arguments = (
                triangles,
                int(side),
                *crossings,
                self._segments,
                segment_starts,
                edge_starts,
            )
            while (edge_count := _list_edges(*arguments, edges)) > len(edges):
                edges = np.empty((edge_count, 2), np.int32)
            return triangulate_polygons(self.positions, triangles, edges[:edge_count], edge_starts)

        work = self._segment_starts[indices.start : indices.stop] + np.arange(len(indices))
        starts = indices.start + np.flatnonzero(np.diff(work // _BATCH_SEGMENT_COUNT, prepend=-1))
        return map_in_threads(
            triangulate_batch, map(slice, starts, [*starts[1:], indices.stop], strict=False)
        )

    def extract_pieces(self, indices: range, side: Side) -> np.ndarray:
        """Return all the triangles of `iter_pieces`."""
        return np.vstack([np.empty((0, 3), np.int32), *self.iter_pieces(indices, side)])


def compute_relative_windings(
    triangles: np.ndarray, vertex_count: int, segments: Segments
) -> tuple[np.ndarray, np.ndarray]:
    """Return each vertex's component, and its winding number up to that component's constant.

    The vertices and `triangles` are the second surface's. The first one need not be closed.
    """
    segment_indices, is_end = np.nonzero(segments.edges >= 3)
    edges = 3 * segments.triangles[segment_indices, 1] + segments.edges[segment_indices, is_end] - 3
    steps = np.bincount(edges, 1 - 2 * is_end, triangles.size).astype(int)
    roots, windings = np.arange(vertex_count), np.zeros(vertex_count, int)
    _accumulate_steps(triangles, steps, roots, windings)
    return roots, windings


def _compute_group_starts(keys: np.ndarray, key_count: int) -> np.ndarray:
    """Return where each key's entries would start in sorted order, and then the entry count."""
    return np.cumulative_sum(np.bincount(keys, minlength=key_count), include_initial=True)


@jit_kernel
def _describe_ends(
    vertices: np.ndarray,
    triangles: np.ndarray,
    pairs: np.ndarray,
    edges: np.ndarray,
    ends: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Set each segment end's fraction along its edge, and its row of `ends`.

    A row is the edge's lower and higher vertex, the triangle that the edge crosses, and the step
    of the winding number there, from the lower vertex to the higher.
    """
    for index in range(len(ends)):
        segment, is_end = index // 2, index % 2
        surface, edge = edges[segment, is_end] // 3, edges[segment, is_end] % 3
        owner, crossed = pairs[segment, surface], np.int64(pairs[segment, 1 - surface])
        low, high = triangles[owner, edge], triangles[owner, (edge + 1) % 3]
        step = -1 if surface == is_end else 1
        if low > high:
            low, high, step = high, low, -step
        corners = get_corners(vertices, triangles, crossed)
        normal = compute_normal(corners)
        low_height = dot_vectors(normal, subtract_vectors(get_vector(vertices, low), corners[0]))
        high_height = dot_vectors(normal, subtract_vectors(get_vector(vertices, high), corners[0]))
        fractions[index] = low_height / (low_height - high_height)
        ends[index, 0], ends[index, 1], ends[index, 2], ends[index, 3] = low, high, crossed, step


@jit_kernel
def _sort_crossings(
    ends: np.ndarray,
    fractions: np.ndarray,
    order: np.ndarray,
    windings: np.ndarray,
    end_points: np.ndarray,
    crossings: np.ndarray,
) -> int:
    """List the distinct crossings in order along each edge, and return their count.

    `order` sorts `ends` by their lower vertex. A row of `crossings` is like one of `ends`, with the
    new vertex in place of the crossed triangle. `end_points` receives each end's new vertex.
    """
    for n in range(1, len(order)):  # an insertion sort, since a vertex has few crossings
        index, position = order[n], n
        low, high, crossed = get_vector(ends, index)
        while position and ends[order[position - 1], 0] == low:
            other = order[position - 1]
            if ends[other, 1] != high:
                is_sorted = ends[other, 1] < high
            elif fractions[other] != fractions[index]:
                is_sorted = fractions[other] < fractions[index]
            else:
                is_sorted = ends[other, 2] <= crossed
            if is_sorted:
                break
            order[position] = other
            position -= 1
        order[position] = index

    count = 0
    for n in range(len(order)):
        if n == 0 or get_vector(ends, order[n]) != get_vector(ends, order[n - 1]):
            for column in range(4):
                crossings[count, column] = ends[order[n], column]
            crossings[count, 2] = len(windings) + count
            count += 1
        end_points[order[n]] = len(windings) + count - 1

    # Crossings at one position may be in the wrong order. Entries and exits must alternate.
    winding = 0
    for n in range(count):
        low, high = crossings[n, 0], crossings[n, 1]
        if n == 0 or crossings[n - 1, 0] != low or crossings[n - 1, 1] != high:
            winding = windings[low]
        other = n
        while other < count and crossings[other, 0] == low and crossings[other, 1] == high:
            if (crossings[other, 3] > 0) == (winding <= 0):
                for column in 2, 3:
                    value = crossings[other, column]
                    crossings[other, column], crossings[n, column] = crossings[n, column], value
                break
            other += 1
        winding += crossings[n, 3]
    return count


@jit_kernel
def _list_edges(
    triangles: np.ndarray,
    side: int,
    windings: np.ndarray,
    crossings: np.ndarray,
    crossing_starts: np.ndarray,
    segments: np.ndarray,
    segment_starts: np.ndarray,
    edge_starts: np.ndarray,
    edges: np.ndarray,
) -> int:
    """Fill `edges` as far as it reaches with the outline of `side` of each triangle.

    Return the full count, and set `edge_starts` as `triangulate_polygons` takes it.
    """
    count = np.int64(0)
    for index in range(len(triangles)):
        for corner in range(3):
            a, b = triangles[index, corner], triangles[index, (corner + 1) % 3]
            start, high, direction = min(a, b), max(a, b), 1 if a < b else -1
            weight = side * windings[start] + (side != 1)
            for n in range(crossing_starts[start], crossing_starts[start + 1]):
                if crossings[n, 1] == high:
                    count = _append_edge(edges, count, start, crossings[n, 2], direction * weight)
                    start, weight = crossings[n, 2], weight + side * crossings[n, 3]
            count = _append_edge(edges, count, start, high, direction * weight)
        for n in range(segment_starts[index], segment_starts[index + 1]):
            count = _append_edge(edges, count, segments[n, 0], segments[n, 1], side)
        edge_starts[index + 1] = count
    return int(count)


@jit_helper
def _append_edge(edges: np.ndarray, count: int, start: int, end: int, weight: int) -> int:
    """Append an edge `weight` times, reversed if that is negative. Return the new count."""
    for index in range(count, min(count + abs(weight), len(edges))):
        edges[index, 0], edges[index, 1] = (start, end) if weight > 0 else (end, start)
    return count + abs(weight)


@jit_kernel
def _accumulate_steps(
    triangles: np.ndarray, steps: np.ndarray, parents: np.ndarray, offsets: np.ndarray
) -> None:
    """Set each vertex's root, and the sum of the edges' `steps` on a path from that root."""
    for edge in range(len(steps)):
        start, end = triangles[edge // 3, edge % 3], triangles[edge // 3, (edge + 1) % 3]
        start_root, start_offset = _find_root(parents, offsets, np.int64(start))
        end_root, end_offset = _find_root(parents, offsets, np.int64(end))
        offset = start_offset + steps[edge] - end_offset
        if start_root < end_root:
            parents[end_root], offsets[end_root] = start_root, offset
        elif end_root < start_root:
            parents[start_root], offsets[start_root] = end_root, -offset
    for vertex in range(len(parents)):
        parents[vertex], offsets[vertex] = _find_root(parents, offsets, vertex)


@jit_helper
def _find_root(parents: np.ndarray, offsets: np.ndarray, node: int) -> tuple:
    """Return a node's root and its offset from it, and halve the path to it."""
    total = 0
    while parents[node] != node:
        offsets[node] += offsets[parents[node]]
        parents[node] = parents[parents[node]]
        total, node = total + offsets[node], parents[node]
    return node, total
