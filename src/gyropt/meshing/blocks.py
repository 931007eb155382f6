"""Marching cubes on one block of the grid, about a unit cell in size. Lengths are in samples."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from gyropt.core import expand_ranges, label_components
from gyropt.meshing.marching_cubes import (
    ABOVE,
    BELOW,
    CLOSED_FACE_SHIFT,
    CORNER_POINTS,
    EDGE_POINTS,
    OUTSIDE,
    POINT_POSITIONS,
    SOLID,
    STATE_BITS,
    STATE_MASK,
    triangulate_case,
)
from gyropt.meshing.remeshing import (
    compute_corner_normals,
    compute_vertex_offsets,
    flip_edges,
    merge_vertices,
)
from gyropt.unit_cell import LevelSet

# The minimum distance from a vertex to the ends of its edge, so that rounding merges no vertices.
VERTEX_MARGIN = 1 / 32
SOLID_LEVEL = 1e6  # a level so high that the metal extends to the next grid plane
ALL_FACES_CLOSED = (True,) * 6
_POINTS_PER_NODE = 4  # the node, and the boundary's crossings on its +x, +y and +z edges
_SIDE_COUNT = 3  # a vertex's side is SOLID, ABOVE or BELOW
# Times a state, this is the case of a cube whose eight corners all have that state.
_UNIFORM_CASE = sum(1 << STATE_BITS * corner for corner in range(8))


@dataclass(frozen=True)
class BlockField:
    """All the inputs of one block's mesh. The arrays broadcast to the block's nodes.

    The meshed region is that of `level_set`, for the field `sign` × g.
    """

    level_set: LevelSet
    resolution: int
    planes: tuple[np.ndarray, ...]
    """The coordinates of the grid planes along x, y and z."""
    closed_faces: tuple[bool, ...]
    """Whether each of the −x, +x, −y, +y, −z and +z faces is capped with triangles."""
    level: np.ndarray
    """The level t that classifies the nodes."""
    level_offset: np.ndarray
    """Added to t to position the vertices. The volume is continuous in this, but not in t."""
    boundary_distance: np.ndarray | None = None
    """The signed distance at each node to a boundary that clips the block, negative inside."""
    sign: int = 1
    cell_origin: float = 0.0
    """The coordinate at which a unit cell starts, along each axis."""
    is_remeshed: bool = False

    def evaluate(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return `sign` × g at coordinates that broadcast together."""
        radians_per_sample = 2 * np.pi / self.resolution
        angles = (radians_per_sample * (values - self.cell_origin) for values in (x, y, z))
        return self.sign * self.level_set.surface.field(*angles)

    @property
    def is_repeated(self) -> bool:
        """Whether the inputs are constant along an axis, so that neighbouring blocks share them."""
        distance = self.boundary_distance
        if distance is None:
            return 1 in self.level.shape
        return self.level.shape[2] == 1 and np.array_equal(distance[..., 0], distance[..., 1])

    def compute_digest(self) -> bytes:
        """Return a hash that is equal for blocks of one grid that differ only in `closed_faces`."""
        digest = hashlib.sha1(usedforsecurity=False)
        for array in (*self.planes, self.level, self.level_offset, self.boundary_distance):
            if array is not None:
                digest.update(str(array.shape).encode())
                digest.update(array.tobytes())
        return digest.digest()

    def compute_face_masks(self, vertices: np.ndarray) -> np.ndarray:
        """Return, for each vertex, one bit for each face of the block that contains it."""
        bounds = np.array([planes[[0, -1]] for planes in self.planes], vertices.dtype)
        return np.packbits((vertices[:, :, None] == bounds).reshape(-1, 6), 1, "little")[:, 0]


@dataclass(frozen=True)
class MeshBlock:
    """One block's triangles. The surface is open where it continues in a neighbouring block."""

    vertices: np.ndarray
    triangles: np.ndarray
    seams: tuple[np.ndarray, ...] = (np.empty(0, int),) * 6
    """The vertex indices on each open face, in the same order as the neighbouring block's."""

    @cached_property
    def corners(self) -> np.ndarray:
        """The triangles' coordinates, shaped (3 axes, 3 corners, triangle)."""
        return np.take(self.vertices.T.astype(float), self.triangles.T, axis=1)

    @cached_property
    def area_vectors(self) -> np.ndarray:
        """Each triangle's area times its outward normal, shaped (3 axes, triangle)."""
        return compute_corner_normals(self.corners) / 2

    def compute_signed_volumes(self) -> np.ndarray:
        """Return the volume between each triangle and z = 0. A closed shell's sum to its volume."""
        return self.corners[2].mean(axis=0) * self.area_vectors[2]

    def label_shells(self) -> np.ndarray:
        """Return each vertex's connected component."""
        a, b, c = self.triangles.T
        return label_components(len(self.vertices), np.concatenate([a, a]), np.concatenate([b, c]))

    def select_triangles(self, mask: np.ndarray) -> MeshBlock:
        """Return a block of the triangles in `mask`, without unreferenced vertices."""
        triangles, is_used = self.triangles[mask], np.zeros(len(self.vertices), bool)
        is_used[triangles] = True
        new_indices = np.cumsum(is_used, dtype=np.int32) - 1
        seams = tuple(new_indices[seam[is_used[seam]]] for seam in self.seams)
        return MeshBlock(self.vertices[is_used], new_indices[triangles], seams)


def mesh_block(field: BlockField) -> MeshBlock:
    """Return the indexed triangle mesh of one block."""
    points = _BlockPoints(field)
    keys, triangles = _triangulate_block(points)
    start, edge, fraction, nominal_fraction = points.locate_vertices(keys)
    vertices = (start + fraction * edge).T
    if field.is_remeshed and len(triangles):
        # Remeshing decides on the nominal positions, so the level offset cannot alter the topology.
        nominal_vertices = (start + nominal_fraction * edge).T
        vertices, triangles = _remesh_block(
            points, keys, nominal_fraction, vertices, nominal_vertices, triangles
        )
    block = MeshBlock(vertices.astype(np.float32, "C"), triangles)
    return _attach_seams(block, field, field.compute_face_masks(block.vertices))


def open_faces(closed_block: MeshBlock, field: BlockField) -> MeshBlock:
    """Return a block that is closed on all six faces, with only `field.closed_faces` capped."""
    face_masks = field.compute_face_masks(closed_block.vertices)
    a, b, c = face_masks[closed_block.triangles.T]
    open_mask = sum(1 << face for face, is_closed in enumerate(field.closed_faces) if not is_closed)
    block = _attach_seams(closed_block, field, face_masks)
    return block.select_triangles(a & b & c & open_mask == 0)


def _attach_seams(block: MeshBlock, field: BlockField, face_masks: np.ndarray) -> MeshBlock:
    seams = tuple(
        np.empty(0, int) if is_closed else np.flatnonzero(face_masks & 1 << face)
        for face, is_closed in enumerate(field.closed_faces)
    )
    return MeshBlock(block.vertices, block.triangles, seams)


class _VertexKeys(NamedTuple):
    """For each vertex, the indices of the two points that it lies between, and its side."""

    p: np.ndarray
    q: np.ndarray
    side: np.ndarray


class _PointValues(NamedTuple):
    position: np.ndarray
    """Shaped (3 axes, point)."""
    g: np.ndarray
    level: np.ndarray
    level_offset: np.ndarray
    boundary_distance: np.ndarray


class _BlockPoints:
    """A block's nodes and boundary crossings, with `_POINTS_PER_NODE` indices for each node."""

    def __init__(self, field: BlockField) -> None:
        self.field = field
        self.shape = nx, ny, nz = [len(planes) for planes in field.planes]
        self._strides = np.array([ny * nz, nz, 1])
        # The index of each half-grid point of a cube, relative to the cube's first point.
        self.offsets = _POINTS_PER_NODE * (POINT_POSITIONS // 2) @ self._strides
        self.offsets += (POINT_POSITIONS == 1) @ [1, 2, 3]

        # The remainder makes the field bitwise equal at the two ends of a cell.
        g = field.evaluate(*np.ix_(*(planes % field.resolution for planes in field.planes)))
        distance = -1.0 if field.boundary_distance is None else field.boundary_distance
        rows = [*np.ix_(*field.planes), g, field.level, field.level_offset, distance]
        self._node_values = np.empty((len(rows), nx, ny, nz))
        for row, values in enumerate(rows):
            self._node_values[row] = values
        self.states = np.zeros((nx, ny, nz, _POINTS_PER_NODE), np.uint8)
        self.states[..., 0] = self._classify_points(g, field.level)
        if field.boundary_distance is not None:
            is_inside = field.boundary_distance < 0
            self.states[..., 0][~is_inside] = OUTSIDE
            for axis in range(3):
                is_crossed = np.diff(is_inside, axis=axis, append=is_inside.take([-1], axis))
                indices = _POINTS_PER_NODE * np.flatnonzero(is_crossed) + 1 + axis
                crossings = self.interpolate_values(indices)
                self.states.flat[indices] = self._classify_points(crossings.g, crossings.level)

    def interpolate_values(self, indices: np.ndarray) -> _PointValues:
        """Return the values at these points. A crossing's are interpolated along its edge."""
        node_values = self._node_values.reshape(len(self._node_values), -1)
        nodes, slots = np.divmod(indices, _POINTS_PER_NODE)
        values = node_values.take(nodes, axis=1)
        if (distance := self.field.boundary_distance) is not None:
            crossings = np.flatnonzero(slots)
            next_nodes = nodes[crossings] + self._strides[slots[crossings] - 1]
            d0, d1 = distance.take(nodes[crossings]), distance.take(next_nodes)
            fraction = (d0 / (d0 - d1)).clip(VERTEX_MARGIN, 1 - VERTEX_MARGIN)
            start = values[:, crossings]
            values[:, crossings] = start + fraction * (node_values.take(next_nodes, axis=1) - start)
        return _PointValues(values[:3], *values[3:])

    def locate_vertices(self, keys: _VertexKeys) -> tuple[np.ndarray, ...]:
        """Return p's position, the vector to q, and two fractions of it at which g = ±t.

        The first fraction includes the level offset, and the second, nominal one does not.
        """
        p, q, side = keys
        start, end = self.interpolate_values(p), self.interpolate_values(q)
        edge = end.position - start.position
        margin = VERTEX_MARGIN / np.linalg.norm(edge, axis=0).clip(4 * VERTEX_MARGIN)
        # If both faces of a wall cross one edge, the farther needs a second margin for the nearer.
        opposite_side = ABOVE + BELOW - side
        min_fraction = margin * (1 + (self.states.take(p) == opposite_side))
        max_fraction = 1 - margin * (1 + (self.states.take(q) == opposite_side))

        def find_root(f0: np.ndarray, f1: np.ndarray) -> np.ndarray:
            return (f0 / np.where(f0 == f1, 1, f0 - f1)).clip(min_fraction, max_fraction)

        sign = np.where(side == BELOW, -1, 1)
        f0, f1 = (sign * values.g - values.level for values in (start, end))
        if self.field.is_remeshed:  # one more iteration of the root, on the exact field
            fraction = find_root(f0, f1)
            g = self.field.evaluate(*(start.position + fraction * edge) % self.field.resolution)
            correction = sign * (g - start.g - fraction * (end.g - start.g))
            f0, f1 = f0 + correction, f1 + correction
        fraction = find_root(f0 - start.level_offset, f1 - end.level_offset)
        return start.position, edge, fraction, find_root(f0, f1)

    def _classify_points(self, g: np.ndarray, level: np.ndarray) -> np.ndarray:
        """Return SOLID, ABOVE or BELOW for each point."""
        is_below = (g < -level) & self.field.level_set.is_sheet
        return (g > level) * np.uint8(ABOVE) + is_below * np.uint8(BELOW)


def _triangulate_block(points: _BlockPoints) -> tuple[_VertexKeys, np.ndarray]:
    """Return the block's distinct vertices, and its triangles as indices into them."""
    nodes, cases = _find_active_cubes(points)
    unique_cases, case_indices = np.unique(cases, return_inverse=True)
    tables = [triangulate_case(case) for case in unique_cases.tolist()]
    counts = np.array([len(table) // 9 for table in tables], int)
    cubes, rows = expand_ranges((np.cumsum(counts) - counts)[case_indices], counts[case_indices])
    # A vertex's key encodes its first point, the stride to its second point and its side. Cubes
    # that share a vertex so agree on its key, and a cube's keys are its case's plus a constant.
    p, q, side = np.frombuffer(b"".join(tables), np.uint8).reshape(-1, 3, 3).transpose(2, 0, 1)
    offsets = points.offsets
    strides, stride_indices = np.unique(offsets - offsets[:, None], return_inverse=True)
    keys_per_point = len(strides) * _SIDE_COUNT
    case_keys = offsets[p] * keys_per_point + stride_indices[p, q] * _SIDE_COUNT + side
    keys = case_keys.take(rows, axis=0) + (_POINTS_PER_NODE * keys_per_point * nodes)[cubes, None]
    keys, triangles = np.unique(keys, return_inverse=True)
    first, stride, sides = np.unravel_index(keys, (points.states.size, len(strides), _SIDE_COUNT))
    return _VertexKeys(first, first + strides[stride], sides), triangles.astype(np.int32)


def _find_active_cubes(points: _BlockPoints) -> tuple[np.ndarray, np.ndarray]:
    """Return the first node's index and the case of each cube that has triangles."""
    states: np.ndarray = points.states[..., 0].astype(np.uint16)
    states = states[:, :, :-1] | states[:, :, 1:] << STATE_BITS
    states = states[:, :-1] | states[:, 1:] << 2 * STATE_BITS
    states = states[:-1] | states[1:] << 4 * STATE_BITS
    closed_masks = np.zeros(states.shape, np.uint8)
    for face in np.flatnonzero(points.field.closed_faces).tolist():
        closed_masks.swapaxes(0, face // 2)[-(face % 2)] |= 1 << face
    is_uniform = states == _UNIFORM_CASE * (states & STATE_MASK)
    is_active = ~is_uniform | (states == _UNIFORM_CASE * SOLID) & (closed_masks > 0)

    nodes = np.arange(np.prod(points.shape)).reshape(points.shape)[:-1, :-1, :-1][is_active]
    cases = states[is_active] | closed_masks[is_active].astype(np.int64) << CLOSED_FACE_SHIFT
    if points.field.boundary_distance is not None:
        for i, point in enumerate(EDGE_POINTS, start=len(CORNER_POINTS)):
            edge_states = points.states.take(_POINTS_PER_NODE * nodes + points.offsets[point])
            cases |= edge_states.astype(np.int64) << STATE_BITS * i
    return nodes, cases


def _remesh_block(
    points: _BlockPoints,
    keys: _VertexKeys,
    fraction: np.ndarray,
    vertices: np.ndarray,
    nominal_vertices: np.ndarray,
    triangles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and triangles with the lattice's curved faces remeshed.

    Vertices on a seam, on the clipping boundary or on a solid region stay fixed.
    """
    field, (p, q, side) = points.field, keys
    start, end = points.interpolate_values(p), points.interpolate_values(q)
    is_on_lattice = (side != SOLID) & (np.maximum(start.level, end.level) < SOLID_LEVEL / 100)
    is_on_boundary = (p % _POINTS_PER_NODE > 0) & (q % _POINTS_PER_NODE > 0)
    boundary_masks = field.compute_face_masks(nominal_vertices)
    boundary_masks |= is_on_boundary.astype(np.uint8) << len(field.closed_faces)
    a, b, c = boundary_masks[triangles.T]
    is_curved = is_on_lattice[triangles].all(axis=1) & (a & b & c == 0)
    is_free = boundary_masks == 0
    is_free[triangles[~is_curved]] = False

    # A cluster is the vertices of one side that have the same nearest node.
    clusters = np.where(is_free, np.where(fraction < 0.5, p, q) * _SIDE_COUNT + side, -1)
    new_indices, curved = merge_vertices(nominal_vertices, triangles[is_curved], clusters)
    cluster_sizes = np.bincount(new_indices)

    def average_clusters(values: np.ndarray) -> np.ndarray:
        return np.bincount(new_indices, values) / cluster_sizes

    vertices = np.stack([*map(average_clusters, vertices.T)], axis=1)
    nominal_vertices = np.stack([*map(average_clusters, nominal_vertices.T)], axis=1)
    boundary_masks = average_clusters(boundary_masks).astype(np.uint8)
    curved = flip_edges(nominal_vertices, curved, boundary_masks, field.evaluate)

    level = np.where(side == BELOW, -1, 1) * (start.level + fraction * (end.level - start.level))
    d0, d1 = start.boundary_distance, end.boundary_distance
    depth = -(d0 + fraction * (d1 - d0))
    face_distances = np.minimum(vertices, [planes[-1] for planes in field.planes] - vertices)
    max_distance = reduce(np.minimum, [*face_distances.T, average_clusters(is_free * depth)]) / 2
    vertices += compute_vertex_offsets(
        nominal_vertices, curved, average_clusters(level), max_distance, field.evaluate
    )
    return vertices, np.vstack([curved, new_indices[triangles[~is_curved]]])
