"""The case table of a marching cubes with up to three clipping surfaces.

A cube is clipped in turn by the shape's boundary, by g = +t and by g = −t. Because a wall's two
faces are clipped separately, a wall may be thinner than the cube, and the edge where it meets the
boundary stays sharp. The cases are too many to tabulate, so each is computed on first use. This
module is purely topological: `blocks.py` computes the positions.

A *point* is a position in the cube's 3×3×3 half-grid, with index 9x + 3y + z: a corner, or the
crossing of the shape's boundary on an edge. A *vertex* is (p, p, SOLID) for a point itself, or
(p, q, ABOVE or BELOW) where a face of the lattice passes between points p and q.
"""

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise, product

import numpy as np

# A point's state: in the metal, at g > t, at g < −t, or outside the shape.
SOLID, ABOVE, BELOW, OUTSIDE = range(4)
STATE_BITS = 2
STATE_MASK = (1 << STATE_BITS) - 1
_CASE_CACHE_SIZE = 100_000  # about 20 MB; a curved part has a few thousand cases

type Vertex = tuple[int, int, int]
type Edge = tuple[Vertex, Vertex]
type Polygon = tuple[Vertex, ...]  # counter-clockwise, seen from outside the solid

POINT_POSITIONS = np.array(list(product(range(3), repeat=3)))
CORNER_POINTS = [p for p, position in enumerate(POINT_POSITIONS.tolist()) if position.count(1) == 0]
EDGE_POINTS = [p for p, position in enumerate(POINT_POSITIONS.tolist()) if position.count(1) == 1]
# The corners of the −x, +x, −y, +y, −z and +z faces.
_FACE_CORNERS = [
    [0, 2, 8, 6],
    [18, 24, 26, 20],
    [0, 18, 20, 2],
    [6, 8, 26, 24],
    [0, 6, 24, 18],
    [2, 20, 26, 8],
]
# For each point, one bit for each face that contains it.
_FACE_MASKS = [
    sum(1 << face for face in range(6) if position[face // 2] == 2 * (face % 2))
    for position in POINT_POSITIONS.tolist()
]
_POINT_VERTICES = [(p, p, SOLID) for p in CORNER_POINTS + EDGE_POINTS]
CLOSED_FACE_SHIFT = STATE_BITS * len(_POINT_VERTICES)


@lru_cache(maxsize=_CASE_CACHE_SIZE)
def triangulate_case(case: int) -> bytes:
    """Return a cube's triangles as nine bytes each: (p, q, side) for each of three vertices.

    `case` holds a two-bit state for each of CORNER_POINTS + EDGE_POINTS, then one bit for each
    face of the cube that lies on a closed face of its block.
    """
    vertices_by_state: list[list[Vertex]] = [[], [], [], []]
    for i, vertex in enumerate(_POINT_VERTICES):
        vertices_by_state[case >> STATE_BITS * i & STATE_MASK].append(vertex)
    _, above, below, outside = map(frozenset, vertices_by_state)

    faces, caps, split_caps = _clip_by_boundary(outside)
    # If the lattice crosses a face twice, a cap that meets the face twice could leave an edge in
    # it, and so could the neighbouring cube's cap. Triangular caps cannot.
    if caps != split_caps and any(
        _is_saddle(face, removed) for face in faces for removed in (above, below)
    ):
        caps = split_caps
    polygons = _clip_polyhedron(_clip_polyhedron(faces + caps, above, ABOVE), below, BELOW)
    closed = [face for i, face in enumerate(polygons[:6]) if case >> (CLOSED_FACE_SHIFT + i) & 1]
    return b"".join(map(_encode_fan, _select_fan_apexes(polygons[6:]) + closed))


@cache
def _clip_by_boundary(outside: frozenset[Vertex]) -> tuple[list[Polygon], ...]:
    """Return the six clipped faces, the caps, and the caps split to meet no face twice."""
    cube = [tuple((p, p, SOLID) for p in face) for face in _FACE_CORNERS]
    polygons = _clip_polyhedron(cube, outside, OUTSIDE)
    split_caps = []
    for cap in polygons[6:]:
        edge_masks = {_get_face_mask(u) & _get_face_mask(v) for u, v in _iter_edges(cap)}
        is_simple = len(edge_masks) == len(cap)
        split_caps += [cap] if is_simple else _triangulate_fan(*_select_fan_apexes([cap]))
    return polygons[:6], polygons[6:], split_caps


def _clip_polyhedron(
    polygons: list[Polygon], removed: frozenset[Vertex], state: int
) -> list[Polygon]:
    """Return the polygons without the `removed` vertices, followed by the caps that close them."""
    if not removed:
        return polygons
    result, successors = [], {}
    for polygon in polygons:
        clipped, cap_edges = _clip_polygon(polygon, removed.intersection(polygon), state)
        result.append(clipped)
        successors.update(cap_edges)
    while successors:
        cap = [min(successors)]
        while (vertex := successors.pop(cap[-1])) != cap[0]:
            cap.append(vertex)
        result.append(tuple(cap))
    return result


@cache
def _clip_polygon(
    polygon: Polygon, removed: frozenset[Vertex], state: int
) -> tuple[Polygon, dict[Vertex, Vertex]]:
    """Return the clipped polygon, and its new edges reversed, as a map from start to end.

    The result is always one polygon, so two cubes agree about the face between them.
    """
    clipped, entry_indices = [], []
    for u, v in _iter_edges(polygon):
        if u not in removed:
            clipped.append(u)
        elif v not in removed:
            entry_indices.append(len(clipped))
        if (u in removed) != (v in removed):
            p, q = min(u[0], v[0]), max(u[1], v[1])  # even if an earlier clip removed p or q
            midpoint = (p + q) // 2
            clipped.append((midpoint, midpoint, SOLID) if state == OUTSIDE else (p, q, state))
    return tuple(clipped), {clipped[i]: clipped[i - 1] for i in entry_indices}


def _select_fan_apexes(polygons: list[Polygon]) -> list[Polygon]:
    """Rotate each polygon so that no diagonal of its fan is used by this cube or a neighbour."""
    used_edges, rotated = set().union(*map(_iter_edges, polygons)), []
    for polygon in polygons:
        for _ in polygon:
            diagonals = _find_fan_diagonals(polygon)
            if diagonals is not None and used_edges.isdisjoint(diagonals):
                used_edges.update(diagonals)
                break
            polygon = polygon[1:] + polygon[:1]
        rotated.append(polygon)
    return rotated


@cache
def _find_fan_diagonals(polygon: Polygon) -> list[Edge] | None:
    """Return the fan's inner edges in both directions, or None if one lies in a cube face."""
    apex, opposite = polygon[0], polygon[2:-1]
    if any(_get_face_mask(apex) & _get_face_mask(v) for v in opposite):
        return None
    return [(apex, v) for v in opposite] + [(v, apex) for v in opposite]


def _triangulate_fan(polygon: Polygon) -> list[Polygon]:
    return [(polygon[0], u, v) for u, v in pairwise(polygon[1:])]


@cache
def _encode_fan(polygon: Polygon) -> bytes:
    triangles = _triangulate_fan(polygon)
    return bytes(value for triangle in triangles for vertex in triangle for value in vertex)


def _is_saddle(polygon: Polygon, removed: frozenset[Vertex]) -> bool:
    return sum((u in removed) != (v in removed) for u, v in _iter_edges(polygon)) > 2


def _iter_edges(polygon: Polygon) -> Iterator[Edge]:
    return pairwise(polygon + polygon[:1])


def _get_face_mask(vertex: Vertex) -> int:
    return _FACE_MASKS[vertex[0]] & _FACE_MASKS[vertex[1]]
