"""The outline of the region in which weighted rings have a winding number of at least a threshold.

Union, intersection, difference and the clean-up of an offset are all this one operation. The rings
may cross, touch and overlap. They are snap-rounded into a planar graph, whose half-edges 2e and
2e + 1 are the two directions of edge e.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.polylines import NO_POLYLINES, Polylines
from gyropt.slicing.snap_rounding import EDGE_SHIFT, find_splits

_HASH_X, _HASH_Y = 1_640_531_527, 1_013_904_243  # odd, and without a pattern in their bits


class _PlanarGraph(NamedTuple):
    vertices: np.ndarray
    """Rows of x, y and the outgoing half-edge that is first counter-clockwise from −y."""
    half_edges: np.ndarray
    """Rows of the origin, the weight, the next half-edge counter-clockwise around the origin, and
    the winding number on the left."""


_FIRST = 2  # the columns of those two arrays
_ORIGIN, _WEIGHT, _NEXT, _WINDING = range(4)


def overlay_rings(operands: Sequence[tuple[Polylines, int]], min_winding: int = 1) -> Polylines:
    """Return the rings around the points whose weighted winding number is `min_winding` or more.

    Each operand is rings and their weight, and `min_winding` is positive. The result's rings are
    simple, do not cross, and have the region on their left. Slivers thinner than the grid's
    spacing are omitted.
    """
    points = np.concatenate([rings.points_um for rings, _ in operands])
    if not len(points):
        return NO_POLYLINES
    weights = np.concatenate([rings.build_weights(weight) for rings, weight in operands])
    graph = _build_graph(points, weights, find_splits(points, weights))
    is_boundary = _find_boundary(graph, min_winding)

    max_edge_count = len(graph.half_edges) // 2
    ring_points = np.empty((2 * max_edge_count, 2), np.int32)
    offsets = np.zeros(max_edge_count + 1, np.int64)
    ring_count = _trace_rings(*graph, is_boundary, ring_points, offsets)
    rings = Polylines(ring_points[: offsets[ring_count]].copy(), offsets[: ring_count + 1].copy())
    return rings.select(2 * np.abs(rings.areas_um2) > rings.lengths_um)


def _build_graph(points: np.ndarray, weights: np.ndarray, splits: np.ndarray) -> _PlanarGraph:
    max_count = len(points) + len(splits)
    vertices = np.empty((max_count, 3), np.int32)
    half_edges = np.empty((2 * max_count, 4), np.int32)
    hash_table = np.full(2 << max_count.bit_length(), -1, np.int32)
    vertex_count, half_edge_count = _insert_edges(
        points, weights, splits, hash_table, vertices, half_edges
    )
    return _PlanarGraph(vertices[:vertex_count], half_edges[:half_edge_count])


def _find_boundary(graph: _PlanarGraph, min_winding: int) -> np.ndarray:
    """Return the mask of the half-edges that have the region on their left only."""
    components, leftmost = np.full((2, len(graph.vertices)), -1, np.int32)
    leftmost = leftmost[: _propagate_windings(*graph, components, leftmost)]
    leftmost = leftmost[graph.vertices[leftmost, 1].argsort()]
    is_boundary = np.empty(len(graph.half_edges), bool)
    _classify_half_edges(*graph, components, leftmost, min_winding, is_boundary)
    return is_boundary


@jit_kernel
def _insert_edges(
    points: np.ndarray,
    weights: np.ndarray,
    splits: np.ndarray,
    hash_table: np.ndarray,
    vertices: np.ndarray,
    half_edges: np.ndarray,
) -> tuple[int, int]:
    """Fill the graph with the split edges. Coincident edges merge, and their weights add."""
    vertex_count = half_edge_count = i = split = 0
    previous, mask = -1, len(hash_table) - 1
    while i < len(points):
        weight = weights[i - 1]  # of the edge that arrives; the last weight is 0
        if split < len(splits) and splits[split, 0] >> EDGE_SHIFT == i - 1:
            x, y = splits[split, 1], splits[split, 2]
            split += 1
        else:
            x, y = points[i, 0], points[i, 1]
            i += 1
        slot = (x * _HASH_X + y * _HASH_Y) >> 10 & mask
        vertex = hash_table[slot]
        while vertex >= 0 and (vertices[vertex, 0] != x or vertices[vertex, 1] != y):
            slot = (slot + 1) & mask
            vertex = hash_table[slot]
        if vertex < 0:
            vertex = hash_table[slot] = vertex_count
            vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, _FIRST] = x, y, -1
            vertex_count += 1
        start, previous = previous, vertex
        if not weight or start == vertex:
            continue

        twin = vertices[vertex, _FIRST]
        while twin >= 0 and half_edges[twin ^ 1, _ORIGIN] != start:
            twin = half_edges[twin, _NEXT]
        if twin >= 0:
            half_edges[twin ^ 1, _WEIGHT] += weight
            half_edges[twin, _WEIGHT] -= weight
            continue
        for _ in range(2):  # each direction joins its origin's list, which is sorted by angle
            x, y = vertices[start, 0], vertices[start, 1]
            dx, dy = vertices[vertex, 0] - x, vertices[vertex, 1] - y
            before, after = -1, vertices[start, _FIRST]
            while after >= 0:
                other = half_edges[after ^ 1, _ORIGIN]
                if _is_clockwise_of(dx, dy, vertices[other, 0] - x, vertices[other, 1] - y):
                    break
                before, after = after, half_edges[after, _NEXT]
            if before < 0:
                vertices[start, _FIRST] = half_edge_count
            else:
                half_edges[before, _NEXT] = half_edge_count
            half_edges[half_edge_count, _ORIGIN] = start
            half_edges[half_edge_count, _WEIGHT] = weight
            half_edges[half_edge_count, _NEXT] = after
            half_edge_count += 1
            start, vertex, weight = vertex, start, -weight

    for half_edge in range(half_edge_count):  # close each list into a cycle
        if half_edges[half_edge, _NEXT] < 0:
            half_edges[half_edge, _NEXT] = vertices[half_edges[half_edge, _ORIGIN], _FIRST]
    return vertex_count, half_edge_count


@jit_kernel(inline="always")
def _is_clockwise_of(ax: int, ay: int, bx: int, by: int) -> bool:
    """Return whether a has the smaller angle, with both in the range (−90°, 270°]."""
    is_a_right, is_b_right = (ax > 0) | (ax == 0) & (ay > 0), (bx > 0) | (bx == 0) & (by > 0)
    return is_a_right if is_a_right != is_b_right else ax * by > ay * bx


@jit_kernel
def _propagate_windings(
    vertices: np.ndarray, half_edges: np.ndarray, components: np.ndarray, leftmost: np.ndarray
) -> int:
    """Set the winding numbers up to a constant in each connected component, and return their count.

    Also fill the component of each vertex, and each component's lowest leftmost vertex.
    """
    stack, component_count = np.empty(len(vertices), np.int32), 0
    for seed in range(len(vertices)):
        if components[seed] >= 0 or vertices[seed, _FIRST] < 0:
            continue
        components[seed], leftmost[component_count] = component_count, seed
        stack[0], depth = vertices[seed, _FIRST], 1
        half_edges[stack[0], _WINDING] = 0
        while depth:
            depth -= 1
            half_edge = entry = stack[depth]
            vertex, winding = half_edges[entry, _ORIGIN], half_edges[entry, _WINDING]
            dx = vertices[vertex, 0] - vertices[leftmost[component_count], 0]
            dy = vertices[vertex, 1] - vertices[leftmost[component_count], 1]
            if (dx < 0) | (dx == 0) & (dy < 0):
                leftmost[component_count] = vertex
            while True:
                twin = half_edge ^ 1
                if components[half_edges[twin, _ORIGIN]] < 0:
                    components[half_edges[twin, _ORIGIN]] = component_count
                    half_edges[twin, _WINDING] = winding + half_edges[twin, _WEIGHT]
                    stack[depth] = twin
                    depth += 1
                half_edge = half_edges[half_edge, _NEXT]
                if half_edge == entry:
                    break
                winding += half_edges[half_edge, _WEIGHT]
                half_edges[half_edge, _WINDING] = winding
        component_count += 1
    return component_count


@jit_kernel
def _classify_half_edges(
    vertices: np.ndarray,
    half_edges: np.ndarray,
    components: np.ndarray,
    leftmost: np.ndarray,
    min_winding: int,
    is_boundary: np.ndarray,
) -> None:
    """Find each component's constant by a ray to the left. `leftmost` is sorted by y."""
    constants = np.zeros(len(leftmost), np.int32)
    ray = 0  # moves with the edges, which are mostly in order along their rings
    for edge in range(0, len(half_edges), 2):
        a, b = half_edges[edge, _ORIGIN], half_edges[edge + 1, _ORIGIN]
        weight = half_edges[edge, _WEIGHT]
        if vertices[a, 1] > vertices[b, 1]:
            a, b, weight = b, a, -weight
        x, y = vertices[a, 0], vertices[a, 1]
        dx, dy = vertices[b, 0] - x, vertices[b, 1] - y
        while ray and vertices[leftmost[ray - 1], 1] >= y:
            ray -= 1
        while ray < len(leftmost) and vertices[leftmost[ray], 1] < y + dy:
            vertex = leftmost[ray]
            ray_x, ray_y = vertices[vertex, 0] - x, vertices[vertex, 1] - y
            constants[components[vertex]] -= weight * ((ray_y >= 0) & (dx * ray_y < dy * ray_x))
            ray += 1
    for component in range(len(leftmost)):  # the outside lies to the right of the first half-edge
        first = vertices[leftmost[component], _FIRST]
        constants[components[leftmost[component]]] -= half_edges[first ^ 1, _WINDING]
    for edge in range(0, len(half_edges), 2):
        threshold = min_winding - constants[components[half_edges[edge, _ORIGIN]]]
        is_left_inside = half_edges[edge, _WINDING] >= threshold
        is_right_inside = half_edges[edge + 1, _WINDING] >= threshold
        is_boundary[edge] = is_left_inside > is_right_inside
        is_boundary[edge + 1] = is_left_inside < is_right_inside


@jit_kernel
def _trace_rings(
    vertices: np.ndarray,
    half_edges: np.ndarray,
    is_boundary: np.ndarray,
    points: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Link the boundary into simple rings, clearing `is_boundary`, and return their count."""
    path = np.empty(len(vertices) + 2, np.int32)
    depths = np.zeros(len(vertices), np.int32)  # each vertex's index in `path`, which starts at 1
    is_junction = np.zeros(len(vertices), np.int32)
    ring_count = point_count = 0
    for seed in range(len(half_edges)):
        if not is_boundary[seed]:
            continue
        half_edge, depth = seed, 1
        path[1] = half_edges[seed, _ORIGIN]
        depths[path[1]] = 1
        while True:
            # Take the sharpest left turn, which keeps regions apart that only touch.
            twin = half_edge ^ 1
            vertex, candidate = half_edges[twin, _ORIGIN], half_edges[twin, _NEXT]
            exit_count = 0
            while candidate != twin:
                if is_boundary[candidate]:
                    half_edge = candidate
                    exit_count += 1
                candidate = half_edges[candidate, _NEXT]
            is_junction[vertex] |= exit_count > 1
            is_boundary[half_edge] = False

            depth += 1
            path[depth], start = vertex, depths[vertex]
            if not start:
                depths[vertex] = depth
                continue
            for k in range(start, depth):  # the path has closed a loop: emit it, and pop it
                a, b, c = path[k - 1 if k > start else depth - 1], path[k], path[k + 1]
                x, y = vertices[b, 0], vertices[b, 1]
                ax, ay = vertices[a, 0] - x, vertices[a, 1] - y
                if is_junction[b] or ax * (vertices[c, 1] - y) != ay * (vertices[c, 0] - x):
                    points[point_count, 0], points[point_count, 1] = x, y
                    point_count += 1
                depths[b] = 0
            first = offsets[ring_count]
            points[point_count, 0], points[point_count, 1] = points[first, 0], points[first, 1]
            point_count += 1
            ring_count += 1
            offsets[ring_count], depth = point_count, start
            if half_edge == seed:
                break
            depths[vertex] = start
    return ring_count
