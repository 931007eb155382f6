"""Triangulation of many small planar polygons with holes, by ear clipping.

The triangles' boundary is always exactly the polygon's edges, so a surface stays closed. They
overlap only if the polygon is degenerate or intersects itself.
"""

import numpy as np

from gyropt.core import jit_helper, jit_kernel
from gyropt.geometry import get_vector
from gyropt.meshing.intersection import compute_normal, get_corners

# In grid units: above the rounding error of a position, and far below any printable length.
_TOLERANCE = 1e-4
_MIN_SCORE = 1e-6  # a lower one may be the rounding error of collinear nodes
_MIN_HOLE_AREA = 1.0  # a smaller loop's orientation may be rounding error, so it is only closed
# The columns of a node, which is one corner of a polygon.
_VERTEX, _NEXT, _PREVIOUS, _LOOP = range(4)
_X, _Y, _SCORE = range(3)
_OUTLINE, _UNVISITED, _CLIPPED = -1, -2, -3  # a node's loop; that of a hole is its rightmost node


def triangulate_polygons(
    positions: np.ndarray, parents: np.ndarray, edges: np.ndarray, edge_starts: np.ndarray
) -> np.ndarray:
    """Return the triangles of all the polygons, shaped (triangle, 3).

    Parameters
    ----------
    positions : ndarray of float, shape (vertex, 3)
    parents : ndarray of int32, shape (polygon, 3)
        For each polygon, a triangle with its plane and its orientation.
    edges : ndarray of int32, shape (edge, 2)
        Directed, with the interior to their left. Those of a polygon form loops, in any order.
    edge_starts : ndarray of int, shape (polygon + 1,)
        The first edge of each polygon, and the edge count.
    """
    triangles = np.empty((2 * len(edges), 3), np.int32)  # a hole adds two nodes, and has three
    max_node_count = 2 * np.diff(edge_starts).max(initial=0)
    nodes, values = np.empty((max_node_count, 4), np.int64), np.empty((max_node_count, 3))
    count = _triangulate_all(positions, parents, edges, edge_starts, nodes, values, triangles)
    return triangles[:count].copy()


@jit_kernel
def _triangulate_all(
    positions: np.ndarray,
    parents: np.ndarray,
    edges: np.ndarray,
    edge_starts: np.ndarray,
    nodes: np.ndarray,
    values: np.ndarray,
    triangles: np.ndarray,
) -> int:
    triangle_count = np.int64(0)
    for polygon in range(len(parents)):
        first, node_count = edge_starts[polygon], edge_starts[polygon + 1] - edge_starts[polygon]
        corners = get_corners(positions, parents, polygon)
        normal = compute_normal(corners)
        axis = 0 if abs(normal[0]) > abs(normal[1]) else 1
        axis = axis if abs(normal[axis]) > abs(normal[2]) else 2
        u, v = (axis + 1) % 3, (axis + 2) % 3
        if normal[axis] < 0:
            u, v = v, u
        for node in range(node_count):
            vertex = edges[first + node, 0]
            nodes[node, _VERTEX], nodes[node, _PREVIOUS], nodes[node, _LOOP] = (
                vertex,
                -1,
                _UNVISITED,
            )
            values[node, _X] = positions[vertex, u] - corners[0][u]
            values[node, _Y] = positions[vertex, v] - corners[0][v]
        for node in range(node_count):
            successor, end = 0, edges[first + node, 1]
            while nodes[successor, _VERTEX] != end or nodes[successor, _PREVIOUS] >= 0:
                successor += 1
                if successor == node_count:
                    raise AssertionError("The edges of a polygon do not form loops.")
            nodes[node, _NEXT], nodes[successor, _PREVIOUS] = successor, node

        for _ in range(_mark_holes(nodes, values, node_count)):
            node_count = _merge_rightmost_hole(nodes, values, node_count)
        for node in range(node_count):
            if nodes[node, _LOOP] != _CLIPPED:
                triangle_count = _clip_ears(nodes, values, node, triangles, triangle_count)
    return int(triangle_count)


@jit_helper
def _compute_turn(values: np.ndarray, a: int, b: int, c: int) -> float:
    """Return twice the signed area of three nodes, which is positive if c is left of ab."""
    x, y = values[a, _X], values[a, _Y]
    return (values[b, _X] - x) * (values[c, _Y] - y) - (values[b, _Y] - y) * (values[c, _X] - x)


@jit_helper
def _compute_squared_length(values: np.ndarray, a: int, b: int) -> float:
    return (values[a, _X] - values[b, _X]) ** 2 + (values[a, _Y] - values[b, _Y]) ** 2


@jit_helper
def _is_at_either_end(values: np.ndarray, node: int, a: int, b: int) -> bool:
    to_a, to_b = _compute_squared_length(values, node, a), _compute_squared_length(values, node, b)
    return min(to_a, to_b) < _TOLERANCE**2


@jit_helper
def _mark_holes(nodes: np.ndarray, values: np.ndarray, node_count: int) -> int:
    """Set each node's loop, and return the count of clockwise loops."""
    hole_count = 0
    for start in range(node_count):
        if nodes[start, _LOOP] != _UNVISITED:
            continue
        node, rightmost, area = start, start, 0.0
        while nodes[node, _LOOP] == _UNVISITED:
            nodes[node, _LOOP] = _OUTLINE
            area += _compute_turn(values, start, node, nodes[node, _NEXT]) / 2
            rightmost = node if values[node, _X] > values[rightmost, _X] else rightmost
            node = nodes[node, _NEXT]
        if area < -_MIN_HOLE_AREA:
            hole_count += 1
            while nodes[node, _LOOP] == _OUTLINE:
                nodes[node, _LOOP] = rightmost
                node = nodes[node, _NEXT]
    return hole_count


@jit_helper
def _merge_rightmost_hole(nodes: np.ndarray, values: np.ndarray, node_count: int) -> int:
    """Bridge a hole to the nearest visible node of an outline. Return the new node count."""
    hole = target = -1
    for node in range(node_count):
        if nodes[node, _LOOP] == node and (hole < 0 or values[node, _X] > values[hole, _X]):
            hole = node
    min_length, is_target_visible = np.inf, False
    for node in range(node_count):
        length = _compute_squared_length(values, hole, node)
        if nodes[node, _LOOP] == _OUTLINE and (length < min_length or not is_target_visible):
            is_visible = _is_diagonal(nodes, values, node_count, hole, node)
            if is_visible or (length < min_length and not is_target_visible):
                target, min_length, is_target_visible = node, length, is_visible
    for node in range(node_count):
        if nodes[node, _LOOP] == hole:
            nodes[node, _LOOP] = _OUTLINE
    if target < 0:
        return node_count

    # The loop runs from the target to the hole, around it, and back through a copy of each.
    hole_copy, target_copy = node_count, node_count + 1
    for original, duplicate in (hole, hole_copy), (target, target_copy):
        nodes[duplicate, _VERTEX], nodes[duplicate, _LOOP] = nodes[original, _VERTEX], _OUTLINE
        values[duplicate, _X], values[duplicate, _Y] = values[original, _X], values[original, _Y]
    before, after = nodes[hole, _PREVIOUS], nodes[target, _NEXT]
    for a, b in (target, hole), (before, hole_copy), (hole_copy, target_copy), (target_copy, after):
        nodes[a, _NEXT], nodes[b, _PREVIOUS] = b, a
    return node_count + 2


@jit_helper
def _is_diagonal(nodes: np.ndarray, values: np.ndarray, node_count: int, a: int, b: int) -> bool:
    """Return whether the segment between two nodes lies inside the polygon."""
    for node, other in (a, b), (b, a):
        before, after = nodes[node, _PREVIOUS], nodes[node, _NEXT]
        left_count = int(_compute_turn(values, before, node, other) > 0)
        left_count += _compute_turn(values, node, after, other) > 0
        if left_count < (2 if _compute_turn(values, before, node, after) > 0 else 1):
            return False
    margin = _TOLERANCE * _compute_squared_length(values, a, b) ** 0.5
    for start in range(node_count):
        end = nodes[start, _NEXT]
        start_side, end_side = _compute_turn(values, a, b, start), _compute_turn(values, a, b, end)
        if min(start_side, end_side) > margin or max(start_side, end_side) < -margin:
            continue
        if _is_at_either_end(values, start, a, b) or _is_at_either_end(values, end, a, b):
            continue
        if _compute_turn(values, start, end, a) * _compute_turn(values, start, end, b) < 0:
            return False
    return True


@jit_helper
def _score_ear(nodes: np.ndarray, values: np.ndarray, tip: int) -> float:
    """Return the ear's aspect ratio, or its diagonal's relative clearance if that is smaller.

    The score is positive only for a valid ear, and infinite for one with an edge of no length.
    """
    before, after = nodes[tip, _PREVIOUS], nodes[tip, _NEXT]
    if _is_at_either_end(values, tip, before, after):
        return np.inf
    diagonal = _compute_squared_length(values, before, after)
    if diagonal < _TOLERANCE**2:
        return np.inf
    sides = (
        _compute_squared_length(values, before, tip),
        _compute_squared_length(values, tip, after),
    )
    score = _compute_turn(values, before, tip, after) / max(diagonal, sides[0], sides[1])
    if score <= 0:
        return score
    node = nodes[after, _NEXT]
    while node != before:
        clearance = _compute_turn(values, before, after, node)
        if (
            clearance < score * diagonal
            and _compute_turn(values, before, tip, node) > 0
            and _compute_turn(values, tip, after, node) > 0
            and not _is_at_either_end(values, node, before, after)
        ):
            score = clearance / diagonal
        node = nodes[node, _NEXT]
    return score


@jit_helper
def _clip_ears(
    nodes: np.ndarray, values: np.ndarray, start: int, triangles: np.ndarray, triangle_count: int
) -> int:
    """Append the triangles of the loop through `start`, best first. Return the new count."""
    length, node = 0, start
    while nodes[node, _LOOP] != _CLIPPED:
        nodes[node, _LOOP], values[node, _SCORE] = _CLIPPED, np.nan
        length, node = length + 1, nodes[node, _NEXT]
    for remaining in range(length, 2, -1):
        tip = node
        # A stored score can only be too low, so all are recomputed before an invalid ear is cut.
        for attempt in range(2 if remaining > 3 else 0):
            tip = node
            for _ in range(remaining):
                if attempt or np.isnan(values[node, _SCORE]):
                    values[node, _SCORE] = _score_ear(nodes, values, node)
                tip = node if values[node, _SCORE] > values[tip, _SCORE] else tip
                node = nodes[node, _NEXT]
            if values[tip, _SCORE] > _MIN_SCORE:
                break
        _, after, before = get_vector(nodes, tip)
        a, b, c = nodes[before, _VERTEX], nodes[tip, _VERTEX], nodes[after, _VERTEX]
        if a != b and b != c and c != a:
            triangles[triangle_count, 0], triangles[triangle_count, 1] = a, b
            triangles[triangle_count, 2] = c
            triangle_count += 1
        nodes[before, _NEXT], nodes[after, _PREVIOUS] = after, before
        values[before, _SCORE] = values[after, _SCORE] = np.nan
        node = after
    return triangle_count
