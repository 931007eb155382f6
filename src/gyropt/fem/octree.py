"""A mesh of octree leaves: hexahedra whose sizes differ by powers of two. Void has no leaves.

Positions are integers in units of the smallest possible leaf, packed into one int64 key that sorts
by x, then y, then z. A leaf at `level` spans 2**level units from the corner that its key names.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from gyropt.core import jit_kernel
from gyropt.fem.element import CORNERS
from gyropt.fem.vectors import distribute_rows, multiply_rows

AXIS_BITS = 20
_AXIS_MASK = (1 << AXIS_BITS) - 1
_AXIS_STEPS = np.array([1 << 2 * AXIS_BITS, 1 << AXIS_BITS, 1])
_DIAGONAL_STEP = int(_AXIS_STEPS.sum())
_CORNER_STEPS = CORNERS @ _AXIS_STEPS


def pack_keys(coordinates: np.ndarray) -> np.ndarray:
    """Return the keys of integer coordinates, shape (n, 3)."""
    x, y, z = coordinates.astype(np.int64, copy=False).T
    return x << 2 * AXIS_BITS | y << AXIS_BITS | z


def unpack_keys(keys: np.ndarray) -> np.ndarray:
    """Return the integer coordinates of keys, shape (n, 3)."""
    return np.column_stack(
        [keys >> 2 * AXIS_BITS, keys >> AXIS_BITS & _AXIS_MASK, keys & _AXIS_MASK]
    )


def compute_ancestor_keys(keys: np.ndarray, level: int) -> np.ndarray:
    """Return the key of the cell at `level` that contains each key."""
    return keys & ~(((1 << level) - 1) * _DIAGONAL_STEP)


def compute_child_keys(keys: np.ndarray, level: int) -> np.ndarray:
    """Return the children of cells at `level`, shape (n, 8)."""
    return keys[:, None] + (_CORNER_STEPS << level - 1)


def sort_unique(keys: np.ndarray) -> np.ndarray:
    """Return the distinct keys in order. `np.unique` hashes them, which is ten times slower."""
    keys = np.sort(keys, axis=None)
    return keys[np.diff(keys, prepend=-1) != 0]


def is_member(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    """Return whether each of `keys` is in `sorted_keys`."""
    return np.append(sorted_keys, -1)[np.searchsorted(sorted_keys, keys)] == keys


@dataclass(frozen=True, eq=False)
class OctreeGrid:
    """The map between integer coordinates and millimetres."""

    origin_mm: np.ndarray
    unit_mm: np.ndarray
    """The sides of a cell at level 0, shape (3,)."""

    def get_size_mm(self, level: int | np.ndarray) -> np.ndarray:
        """Return the side of a cube with the volume of a cell at `level`."""
        return np.cbrt(self.unit_mm.prod()) * np.exp2(level, dtype=float)

    def to_units(self, points_mm: np.ndarray) -> np.ndarray:
        return (points_mm - self.origin_mm) / self.unit_mm

    def to_mm(self, coordinates: np.ndarray) -> np.ndarray:
        return self.origin_mm + coordinates * self.unit_mm

    def compute_centers_mm(self, keys: np.ndarray, level: int | np.ndarray) -> np.ndarray:
        return self.to_mm(unpack_keys(keys) + np.exp2(level, dtype=float)[..., None] / 2)


class OctreeMesh:
    """Leaves and their nodes. A nodal field has shape (nodes, 3).

    A node on a face or an edge of a larger leaf is a hanging node: its displacement is
    interpolated from that leaf's corners. Neighbours may differ by any number of levels.

    Parameters
    ----------
    keys, levels : ndarray, shape (leaves,)
        Sorted by level, then by key.
    """

    def __init__(self, grid: OctreeGrid, keys: np.ndarray, levels: np.ndarray) -> None:
        self.grid, self.keys, self.levels = grid, keys, levels.astype(np.int8)
        self._level_starts = np.searchsorted(levels, np.arange(AXIS_BITS + 1))
        node_keys = []
        for level, leaves in self._list_levels():
            level_nodes = keys[leaves]
            for step in _AXIS_STEPS << level:
                level_nodes = sort_unique(np.concatenate([level_nodes, level_nodes + step]))
            node_keys.append(level_nodes)
        self.node_keys = sort_unique(np.concatenate(node_keys))
        self.corners = np.empty((len(keys), 8), np.int32)
        """The nodes of each leaf, in the order of `CORNERS`."""
        for level, leaves in self._list_levels():
            for corner, step in enumerate(_CORNER_STEPS << level):
                self.corners[leaves, corner] = np.searchsorted(self.node_keys, keys[leaves] + step)

    @property
    def node_count(self) -> int:
        return len(self.node_keys)

    @property
    def sizes_mm(self) -> np.ndarray:
        return self.grid.get_size_mm(self.levels)

    @property
    def centers_mm(self) -> np.ndarray:
        return self.grid.compute_centers_mm(self.keys, self.levels)

    @property
    def nodes_mm(self) -> np.ndarray:
        return self.grid.to_mm(unpack_keys(self.node_keys))

    @cached_property
    def constraints(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The hanging nodes, and their weights on the other nodes, shape (hanging, nodes)."""
        hosts = _find_host_leaves(self.node_keys, self.keys, self._level_starts)
        hanging = np.flatnonzero(hosts >= 0)
        weights = self.build_interpolation(unpack_keys(self.node_keys[hanging]), hosts[hanging])
        is_free = sparse.diags_array(hosts < 0, dtype=np.float32)
        while (chained := weights[:, hanging]).nnz:  # a host's corner hangs on a larger leaf
            weights = weights @ is_free + chained @ weights
        return hanging, weights

    def expand(self, displacement: np.ndarray) -> np.ndarray:
        """Set the hanging nodes of `displacement` in place, and return it."""
        hanging, weights = self.constraints
        multiply_rows(weights, displacement, displacement, hanging, keep=0)
        return displacement

    def condense(self, forces: np.ndarray) -> np.ndarray:
        """Move `forces` from the hanging nodes to the others in place, and return them."""
        hanging, weights = self.constraints
        distribute_rows(weights, forces, forces, hanging)
        return forces

    def locate(self, points_mm: np.ndarray) -> np.ndarray:
        """Return the leaf that contains each point, or -1 in void."""
        return _locate_points(self.grid.to_units(points_mm), self.keys, self._level_starts)

    def build_transfer(self, points_mm: np.ndarray) -> sparse.csr_array:
        """Return trilinear weights, shape (points, nodes). Void takes the nearest leaf's value."""
        leaves = self.locate(points_mm)
        if (is_void := leaves < 0).any():
            tree = KDTree(self.centers_mm, balanced_tree=False, compact_nodes=False)
            leaves[is_void] = tree.query(points_mm[is_void])[1]
        return self.build_interpolation(self.grid.to_units(points_mm), leaves)

    def compute_layer_mask(self, z: int) -> np.ndarray:
        """Return whether each leaf spans the unit layer at the integer coordinate `z`."""
        return (self.keys & _AXIS_MASK) >> self.levels == np.int64(z) >> self.levels

    def build_interpolation(self, coordinates: np.ndarray, leaves: np.ndarray) -> sparse.csr_array:
        """Return trilinear weights, shape (points, nodes), for `coordinates` in these `leaves`."""
        arrays = _compute_trilinear_weights(
            np.ascontiguousarray(coordinates, float),
            leaves.astype(int),
            self.keys,
            self.levels,
            self.corners,
        )
        return sparse.csr_array(arrays, (len(leaves), self.node_count), copy=True)

    def integrate_surface(
        self,
        triangles_mm: np.ndarray,
        normals: np.ndarray,
        areas_mm2: np.ndarray,
        max_edge_mm: float,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Divide boundary triangles among the leaves under them.

        Parameters
        ----------
        triangles_mm : ndarray, shape (triangles, 3, 3)
        normals : ndarray, shape (triangles, 3) or (3,)
            Unit vectors that point out of the mesh.
        areas_mm2 : ndarray, shape (triangles,)
            What each triangle counts for, such as its area as seen along an axis.
        max_edge_mm : float
            The size of the leaves that border void inside a triangle.

        Returns
        -------
        leaves, areas_mm2, centroids_mm, mean_normals : ndarray
            One entry for each leaf that is touched.
        """
        max_edge = max_edge_mm / float(self.grid.get_size_mm(0))
        triangles = np.ascontiguousarray(self.grid.to_units(triangles_mm))
        normals = np.full((len(triangles), 3), normals, float)
        arrays = triangles, normals, np.ascontiguousarray(areas_mm2, float)
        sums = _integrate_surface(*arrays, max_edge, self.keys, self._level_starts)
        leaves = np.flatnonzero(sums[:, 0])
        areas_mm2, means = sums[leaves, 0], sums[leaves, 1:] / sums[leaves, :1]
        return leaves, areas_mm2, self.grid.to_mm(means[:, :3]), means[:, 3:]

    def label_components(self) -> np.ndarray:
        """Return a label for each leaf. Leaves that share a node have the same one."""
        hanging, weights = self.constraints
        links = np.repeat(hanging, np.diff(weights.indptr))
        roots = _label_components(self.corners, links, weights.indices.astype(int), self.node_count)
        return roots[self.corners[:, 0]]

    def coarsen(self) -> tuple[OctreeMesh, np.ndarray]:
        """Merge siblings wherever none is subdivided. Return the mesh, and each leaf's parent."""
        coarse_keys = np.empty_like(self.keys)
        subdivided = np.empty(0, np.int64)
        cells: dict[int, list[np.ndarray]] = {}
        for level in range(self.levels[0], self.levels[-1] + 1):
            leaves = slice(*self._level_starts[level : level + 2])
            keys, parents = self.keys[leaves], compute_ancestor_keys(self.keys[leaves], level + 1)
            blocked = sort_unique(compute_ancestor_keys(subdivided, level + 1))
            is_kept = is_member(parents, blocked)
            merged = sort_unique(parents[~is_kept])
            cells.setdefault(level, []).append(keys[is_kept])
            cells.setdefault(level + 1, []).append(merged)
            coarse_keys[leaves] = np.where(is_kept, keys, parents)
            subdivided = np.concatenate([blocked, merged])
        by_level = [np.sort(np.concatenate(keys)) for keys in cells.values()]
        keys = np.concatenate(by_level)
        coarse = OctreeMesh(self.grid, keys, np.repeat(list(cells), list(map(len, by_level))))
        order = np.argsort(keys, kind="stable")
        return coarse, order[np.searchsorted(keys[order], coarse_keys)]

    def _list_levels(self) -> list[tuple[int, slice]]:
        starts = self._level_starts.tolist()
        spans = [(level, slice(*starts[level : level + 2])) for level in range(AXIS_BITS)]
        return [(level, span) for level, span in spans if span.stop > span.start]


@jit_kernel
def _find_leaf(x: int, y: int, z: int, level: int, keys: np.ndarray, starts: np.ndarray) -> int:
    """Return the leaf at `level` that contains the unit cell (x, y, z), or -1."""
    low, stop = starts[level], starts[level + 1]
    if low == stop or min(x, y, z) < 0:
        return -1
    key = (x << 2 * AXIS_BITS | y << AXIS_BITS | z) & ~(((1 << level) - 1) * _DIAGONAL_STEP)
    count = stop - low
    while count > 1:
        half = count >> 1
        low += half * (keys[np.uint64(low + half)] <= key)
        count -= half
    return low if keys[low] == key else -1


@jit_kernel
def _locate(
    x: float, y: float, z: float, shift: tuple[float, ...], keys: np.ndarray, starts: np.ndarray
) -> tuple[int, int]:
    """Return the leaf at a point moved by `shift` leaf sizes, and its level; -1 in void."""
    for level in range(AXIS_BITS):
        if starts[level] < starts[level + 1]:
            size = 1 << level
            i, j = int(np.floor(x + shift[0] * size)), int(np.floor(y + shift[1] * size))
            leaf = _find_leaf(i, j, int(np.floor(z + shift[2] * size)), level, keys, starts)
            if leaf >= 0:
                return leaf, level
    return -1, -1


@jit_kernel
def _locate_points(points: np.ndarray, keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    leaves = np.empty(len(points), np.int64)
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        leaves[index] = _locate(x, y, z, (0.0, 0.0, 0.0), keys, starts)[0]
    return leaves


@jit_kernel
def _find_host_leaves(node_keys: np.ndarray, keys: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return the largest leaf that each node lies on without being its corner, or -1."""
    hosts = np.full(len(node_keys), -1, np.int64)
    for level in range(1, AXIS_BITS):
        if starts[level] == starts[level + 1]:
            continue
        mask = (1 << level) - 1
        for node in range(len(node_keys)):
            key = node_keys[node]
            x, y, z = key >> 2 * AXIS_BITS, key >> AXIS_BITS & _AXIS_MASK, key & _AXIS_MASK
            on_x, on_y, on_z = 1 - min(x & mask, 1), 1 - min(y & mask, 1), 1 - min(z & mask, 1)
            if not 0 < on_x + on_y + on_z < 3:
                continue
            for i in range(x - on_x, x + 1):
                for j in range(y - on_y, y + 1):
                    for k in range(z - on_z, z + 1):
                        leaf = _find_leaf(i, j, k, level, keys, starts)
                        if leaf >= 0:
                            hosts[node] = leaf
    return hosts


@jit_kernel
def _compute_trilinear_weights(
    points: np.ndarray,
    leaves: np.ndarray,
    keys: np.ndarray,
    levels: np.ndarray,
    corners: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the data, indices and row pointers of a CSR matrix."""
    data, indices = np.empty(8 * len(points), np.float32), np.empty(8 * len(points), np.int32)
    pointers, count = np.zeros(len(points) + 1, np.int32), 0
    for row, leaf in enumerate(leaves):
        key, scale = keys[leaf], 1 / (1 << np.int64(levels[leaf]))
        u = min(max((points[row, 0] - (key >> 2 * AXIS_BITS)) * scale, 0.0), 1.0)
        v = min(max((points[row, 1] - (key >> AXIS_BITS & _AXIS_MASK)) * scale, 0.0), 1.0)
        w = min(max((points[row, 2] - (key & _AXIS_MASK)) * scale, 0.0), 1.0)
        for corner in range(8):
            weight = (u if corner & 4 else 1 - u) * (v if corner & 2 else 1 - v)
            weight *= w if corner & 1 else 1 - w
            if weight > 0:
                data[count], indices[count] = weight, corners[leaf, corner]
                count += 1
        pointers[row + 1] = count
    return data[:count], indices[:count], pointers


# In leaf sizes. A face on a grid plane belongs to the leaf under it, and so does a face whose own
# leaf was dropped for holding almost no material.
_SURFACE_SHIFTS = 1e-6, 0.05
_MAX_EDGE_RATIO = 0.75  # of a sub-triangle's edge to the leaf's size, so that no leaf is skipped


@jit_kernel
def _integrate_surface(
    triangles: np.ndarray,
    normals: np.ndarray,
    areas: np.ndarray,
    max_edge: float,
    keys: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Bisect triangles to the size of the leaves. Return each leaf's Σ A (1, position, normal)."""
    sums = np.zeros((len(keys), 7))
    stack, stack_areas = np.empty((8 * AXIS_BITS, 3, 3)), np.empty(8 * AXIS_BITS)
    for triangle in range(len(triangles)):
        for i in range(9):
            stack[0, i // 3, i % 3] = triangles[triangle, i // 3, i % 3]
        nx, ny, nz = normals[triangle, 0], normals[triangle, 1], normals[triangle, 2]
        depth, stack_areas[0] = 1, areas[triangle]
        while depth:
            t = stack[depth - 1]
            x, y = (t[0, 0] + t[1, 0] + t[2, 0]) / 3, (t[0, 1] + t[1, 1] + t[2, 1]) / 3
            z = (t[0, 2] + t[1, 2] + t[2, 2]) / 3
            for shift in _SURFACE_SHIFTS:
                leaf, level = _locate(
                    x, y, z, (-shift * nx, -shift * ny, -shift * nz), keys, starts
                )
                if leaf >= 0:
                    break
            longest, first = 0.0, 0
            for i in range(3):
                j = (i + 1) % 3
                squared = (t[i, 0] - t[j, 0]) ** 2 + (t[i, 1] - t[j, 1]) ** 2
                squared += (t[i, 2] - t[j, 2]) ** 2
                if squared > longest:
                    longest, first = squared, i
            if longest**0.5 > _MAX_EDGE_RATIO * (max_edge if leaf < 0 else 1 << level):
                second = (first + 1) % 3
                for axis in range(3):
                    for i in range(3):
                        stack[depth, i, axis] = t[i, axis]
                    midpoint = (t[first, axis] + t[second, axis]) / 2
                    t[first, axis] = stack[depth, second, axis] = midpoint
                stack_areas[depth] = stack_areas[depth - 1] = stack_areas[depth - 1] / 2
                depth += 1
                continue
            depth -= 1
            if leaf >= 0:
                for index, moment in enumerate((1.0, x, y, z, nx, ny, nz)):
                    sums[leaf, index] += stack_areas[depth] * moment
    return sums


@jit_kernel
def _label_components(
    corners: np.ndarray, first: np.ndarray, second: np.ndarray, node_count: int
) -> np.ndarray:
    """Union-find over the corners of each leaf, and the links from `first` to `second`."""
    parents = np.arange(node_count)

    def find_root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    def join(a: Any, b: Any) -> None:
        a, b = find_root(a), find_root(b)
        parents[max(a, b)] = min(a, b)

    for leaf in range(len(corners)):
        for corner in range(1, 8):
            join(np.int64(corners[leaf, 0]), np.int64(corners[leaf, corner]))
    for link in range(len(first)):
        join(np.int64(first[link]), np.int64(second[link]))
    for node in range(node_count):  # a parent precedes its children
        parents[node] = parents[parents[node]]
    return parents
