"""A mesh that stores each distinct block once, and its connected components."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from gyropt.core import check_cancelled, expand_ranges, group_indices, label_components
from gyropt.meshing.blocks import ALL_FACES_CLOSED, BlockField, MeshBlock, mesh_block, open_faces
from gyropt.meshing.grid import BlockGrid

if TYPE_CHECKING:
    from gyropt.meshing.band import Band

EMPTY = -1  # the block ID of a grid position without triangles
_CLOSED_BLOCK_CACHE_SIZE = 32
_MAX_IN_MEMORY_BYTES = 32_000_000
_BATCH_INSTANCE_COUNT = 200  # whose seams are looked up in the band at once


class BlockStore:
    """An append-only list of blocks that spills to a temporary file, which bounds its memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=_MAX_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets: list[int] = []
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, block_id: int) -> MeshBlock:
        with self._lock:
            self._file.seek(self._offsets[block_id])
            return MeshBlock(*pickle.load(self._file))

    def add_block(self, block: MeshBlock) -> int:
        """Append `block`, and return its ID."""
        self._offsets.append(self._file.seek(0, os.SEEK_END))
        pickle.dump((block.vertices, block.triangles, block.seams), self._file, protocol=5)
        return len(self._offsets) - 1


@dataclass(frozen=True, eq=False)
class Mesh:
    """Closed triangle surfaces, as instances of blocks on a grid, and a band of cut cells.

    Attributes
    ----------
    store : BlockStore
        The distinct blocks.
    block_ids : ndarray of int, shape (nx, ny, nz)
        The block at each grid position, or EMPTY.
    block_starts : list of ndarray
        Along each axis, the lowest coordinate of each grid position, in samples.
    precision_mm : float
        Rounding the coordinates to this leaves no triangle degenerate.
    spacing_mm : float
        The length of one sample.
    origin_mm : ndarray, shape (3,)
    band : Band, optional
        The triangles that belong to no block. It owns the vertices that it shares with them.
    """

    store: BlockStore
    block_ids: np.ndarray
    block_starts: list[np.ndarray]
    precision_mm: float
    spacing_mm: float
    origin_mm: np.ndarray
    band: Band | None = None

    @classmethod
    def from_grid(cls, grid: BlockGrid, precision_mm: float) -> Mesh:
        """Mesh each distinct block of `grid`."""
        store, block_ids = BlockStore(), np.full(grid.shape, EMPTY)
        ids_by_key: dict[tuple, int] = {}
        closed_blocks: dict[bytes, MeshBlock] = {}
        for index, block_field in grid.iter_fields():
            key = block_field.compute_digest(), block_field.closed_faces
            if key not in ids_by_key:
                ids_by_key[key] = store.add_block(_mesh_block_cached(block_field, closed_blocks))
            block_ids[index] = ids_by_key[key]
        return cls(
            store, block_ids, grid.block_starts, precision_mm, grid.spacing_mm, grid.origin_mm
        )

    @cached_property
    def triangle_count(self) -> int:
        count = sum(len(block.triangles) * len(origins) for block, origins in self.iter_blocks())
        return count + (len(self.band.triangles) if self.band else 0)

    @cached_property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z, shaped (2, 3)."""
        if self.band:  # it holds the part's surface, which encloses every block
            columns = self.band.vertices_mm.T
            return np.array([[*map(np.min, columns)], [*map(np.max, columns)]])
        extremes_mm = [
            self.to_mm(np.array([[*map(extreme, block.vertices.T)]]), extreme(origins, axis=0))[0]
            for block, origins in self.iter_blocks()
            for extreme in (np.min, np.max)
        ]
        return np.array([np.min(extremes_mm, axis=0), np.max(extremes_mm, axis=0)])

    @cached_property
    def is_beside_band(self) -> np.ndarray:
        """Whether each grid position has a block that may share a vertex with the band."""
        is_near = np.pad(self.block_ids == EMPTY, 1)
        for axis in range(3):
            is_near |= np.roll(is_near, 1, axis) | np.roll(is_near, -1, axis)
        return is_near[1:-1, 1:-1, 1:-1] & (self.block_ids != EMPTY) & bool(self.band)

    def get_block_origins(self, indices: np.ndarray) -> np.ndarray:
        """Return the lowest corners, in samples, of grid positions shaped (..., 3)."""
        starts = enumerate(self.block_starts)
        return np.stack([values[indices[..., axis]] for axis, values in starts], -1)

    def to_mm(self, vertices: np.ndarray, block_origin: np.ndarray) -> np.ndarray:
        """Return the coordinates of one instance of a block's vertices, shaped (vertex, 3).

        The origin is added before scaling, so that both sides of a seam round identically.
        """
        samples = np.add(vertices.T, block_origin[:, None], order="C")
        return (samples * self.spacing_mm + self.origin_mm[:, None]).T

    def iter_blocks(self) -> Iterator[tuple[MeshBlock, np.ndarray]]:
        """Yield each distinct, non-empty block, with its instances' origins shaped (n, 3)."""
        indices = np.argwhere(self.block_ids != EMPTY)
        for block_id, group in group_indices(self.block_ids[tuple(indices.T)]):
            if len((block := self.store[block_id]).triangles):
                yield block, self.get_block_origins(indices[group])

    def iter_instances(self) -> Iterator[tuple[np.ndarray, np.ndarray, Iterator[np.ndarray]]]:
        """Yield each distinct block's triangles, unit normals and instances' vertices in mm."""
        if self.band:
            vertices_mm = self.band.vertices_mm.astype(np.float32)
            for triangles, normals in self.band.iter_batches():
                yield triangles, normals, iter([vertices_mm])
        for block, origins in self.iter_blocks():
            normals = (block.area_vectors / np.linalg.norm(block.area_vectors, axis=0)).T
            yield block.triangles, normals, map(partial(self.to_mm, block.vertices), origins)

    def iter_vertices_mm(self) -> Iterator[np.ndarray]:
        """Yield every vertex once: the band's, and then an array for each grid position."""
        if self.band:
            yield self.band.vertices_mm
        for index, block, is_new, _ in self._iter_positions():
            origin = self.get_block_origins(np.array(index))
            yield self.to_mm(block.vertices.compress(is_new, 0), origin)

    def iter_triangles(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each grid position's global vertex indices, and its triangles in local indices.

        The band comes first. The global indices follow the order of `iter_vertices_mm`.
        """
        vertex_count = 0
        if self.band:
            vertex_count = len(self.band.vertices_mm)
            yield np.arange(vertex_count, dtype=np.int32), self.band.triangles
        # The global indices on each upper seam, by its axis and the grid position beyond it.
        seam_indices: dict[tuple[int, ...], np.ndarray] = {}
        for (i, j, k), block, is_new, (shared, band_indices) in self._iter_positions():
            global_indices = np.cumsum(is_new, dtype=np.int32) + (vertex_count - 1)
            vertex_count += int(np.count_nonzero(is_new))
            for axis, seam in enumerate(block.seams[::2]):
                if (axis, i, j, k) in seam_indices:
                    global_indices[seam] = seam_indices.pop((axis, i, j, k))
            global_indices[shared] = band_indices
            for axis, seam in enumerate(block.seams[1::2]):
                neighbor = i + (axis == 0), j + (axis == 1), k + (axis == 2)
                seam_indices[axis, *neighbor] = global_indices[seam]
            yield global_indices, block.triangles

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the whole mesh: vertices in mm shaped (vertex, 3), and triangles (triangle, 3)."""
        triangles = [indices[local] for indices, local in self.iter_triangles()]
        return (
            np.vstack([np.empty((0, 3)), *self.iter_vertices_mm()]),
            np.vstack([np.empty((0, 3), np.int32), *triangles]),
        )

    def _iter_positions(self) -> Iterator[tuple[tuple[int, ...], MeshBlock, np.ndarray, tuple]]:
        """Yield each grid index, its block, and a mask of the vertices that it is first to use.

        The last item is the vertices that it shares with the band: its indices, and the band's.
        """
        loaded_id, nothing = EMPTY, np.empty(0, int)
        for index in map(tuple, np.argwhere(self.block_ids != EMPTY).tolist()):
            if self.block_ids[index] != loaded_id:
                block = self.store[loaded_id := self.block_ids[index]]
                seams, is_new = np.concatenate(block.seams), np.ones(len(block.vertices), bool)
                is_new[np.concatenate(block.seams[::2])] = False
            if self.band and self.is_beside_band[index]:
                samples = block.vertices[seams] + self.get_block_origins(np.array(index))
                points, band_indices = self.band.find_vertices(samples)
                is_own = is_new.copy()
                is_own[seams[points]] = False
                yield index, block, is_own, (seams[points], band_indices)
            elif len(block.triangles):
                yield index, block, is_new, (nothing, nothing)


def _mesh_block_cached(block_field: BlockField, closed_blocks: dict[bytes, MeshBlock]) -> MeshBlock:
    """Mesh a block. A repeated one is meshed once with all faces closed, and then opened."""
    if not block_field.is_repeated:
        return mesh_block(block_field)
    if (key := block_field.compute_digest()) not in closed_blocks:
        if len(closed_blocks) == _CLOSED_BLOCK_CACHE_SIZE:
            del closed_blocks[next(iter(closed_blocks))]
        closed_blocks[key] = mesh_block(replace(block_field, closed_faces=ALL_FACES_CLOSED))
    return open_faces(closed_blocks[key], block_field)


@dataclass(frozen=True)
class MainBody:
    """A mesh's largest closed shell, with the volumes of the fragments and voids removed."""

    mesh: Mesh
    volume_mm3: float
    area_mm2: float
    fragments_mm3: np.ndarray
    voids_mm3: np.ndarray


@dataclass(frozen=True)
class _BlockShells:
    """The connected components of one block's surface."""

    seam_labels: list[np.ndarray]
    """For each face, the shell of each vertex on its seam."""
    integrals: np.ndarray
    """Shaped (shell, 3): the area, the signed volume above z = 0, and the area projected on z."""

    @property
    def shell_count(self) -> int:
        return len(self.integrals)


_NO_SHELLS = _BlockShells([], np.empty((0, 3)))


def extract_main_body(mesh: Mesh) -> MainBody:
    """Return the shell of largest volume. Removing the other shells also fills the voids."""
    is_occupied = mesh.block_ids != EMPTY
    indices, block_ids = np.argwhere(is_occupied), mesh.block_ids[is_occupied]
    shells = [_NO_SHELLS] * len(mesh.store)  # a block that only cut cells use is not measured
    for block_id in np.flatnonzero(np.bincount(block_ids)).tolist():
        shells[block_id] = _measure_shells(mesh.store[block_id])
    counts = np.array([block.shell_count for block in shells], int)
    # Each shell of each instance is one node of a graph. An instance's nodes are consecutive.
    instances, rows = expand_ranges((np.cumsum(counts) - counts)[block_ids], counts[block_ids])
    first_nodes = np.zeros_like(mesh.block_ids)
    first_nodes[is_occupied] = np.cumsum(counts[block_ids]) - counts[block_ids]
    edges = _find_seam_edges(mesh.block_ids, first_nodes, shells)

    integrals = np.vstack([np.empty((0, 3)), *(block.integrals for block in shells)])
    area, local_volume, projected_area = integrals[rows].T
    volume = local_volume + projected_area * mesh.get_block_origins(indices)[instances, 2]
    areas_mm2, node_volumes_mm3 = area * mesh.spacing_mm**2, volume * mesh.spacing_mm**3
    if band := mesh.band:  # its shells are the last nodes
        band_labels, integrals = band.measure_shells(mesh.origin_mm[2])
        areas_mm2 = np.append(areas_mm2, integrals[:, 0])
        node_volumes_mm3 = np.append(node_volumes_mm3, integrals[:, 1])
        band_edges = _find_band_edges(mesh, band, first_nodes, shells, band_labels + len(instances))
        edges = np.hstack([edges, *band_edges])
    labels = label_components(len(areas_mm2), *edges)
    volumes_mm3 = np.bincount(labels, node_volumes_mm3, minlength=1)
    is_main = labels == volumes_mm3.argmax()
    if band:
        band = band.select_vertices(np.append(is_main[len(instances) :], False)[band_labels])

    new_block_ids = mesh.block_ids.copy()
    filtered_ids: dict[tuple[int, bytes], int] = {}
    for index in map(tuple, indices[np.unique(instances[~is_main[: len(instances)]])]):
        block_id = mesh.block_ids[index]
        shell_mask = is_main[first_nodes[index] : first_nodes[index] + counts[block_id]]
        if (key := (block_id, shell_mask.tobytes())) not in filtered_ids:
            block = mesh.store[block_id]
            triangle_mask = shell_mask[block.label_shells()[block.triangles[:, 0]]]
            filtered_ids[key] = mesh.store.add_block(block.select_triangles(triangle_mask))
        new_block_ids[index] = filtered_ids[key]

    removed_mm3 = np.delete(volumes_mm3, volumes_mm3.argmax())
    return MainBody(
        replace(mesh, block_ids=new_block_ids, band=band),
        volume_mm3=float(volumes_mm3.max()),
        area_mm2=float(areas_mm2[is_main].sum()),
        fragments_mm3=removed_mm3[removed_mm3 >= 0],
        voids_mm3=-removed_mm3[removed_mm3 < 0],
    )


def _measure_shells(block: MeshBlock) -> _BlockShells:
    check_cancelled()
    vertex_labels = block.label_shells()
    triangle_labels = vertex_labels[block.triangles[:, 0]]
    areas = np.linalg.norm(block.area_vectors, axis=0)
    integrands = areas, block.compute_signed_volumes(), block.area_vectors[2]
    integrals = np.stack([np.bincount(triangle_labels, values) for values in integrands], axis=1)
    return _BlockShells([vertex_labels[seam].astype(np.uint16) for seam in block.seams], integrals)


def _find_seam_edges(
    block_ids: np.ndarray, first_nodes: np.ndarray, shells: list[_BlockShells]
) -> np.ndarray:
    """Return the pairs of shell nodes that share a vertex across a seam, shaped (2, pair)."""
    edges = [np.empty((2, 0), int)]
    for axis in range(3):
        ids, nodes = np.moveaxis(block_ids, axis, 0), np.moveaxis(first_nodes, axis, 0)
        has_seam = (ids[:-1] != EMPTY) & (ids[1:] != EMPTY)
        node_offsets = np.array([nodes[:-1][has_seam], nodes[1:][has_seam]])
        for pair_key, group in group_indices(ids[:-1][has_seam] * len(shells) + ids[1:][has_seam]):
            lower, upper = (shells[block_id] for block_id in divmod(pair_key, len(shells)))
            adjacency = np.zeros((lower.shell_count, upper.shell_count), bool)
            adjacency[lower.seam_labels[2 * axis + 1], upper.seam_labels[2 * axis]] = True
            pairs = np.array(np.nonzero(adjacency))
            edges.append((node_offsets[:, group, None] + pairs[:, None]).reshape(2, -1))
    return np.concatenate(edges, axis=1)


def _find_band_edges(
    mesh: Mesh,
    band: Band,
    first_nodes: np.ndarray,
    shells: list[_BlockShells],
    band_nodes: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield pairs of a block's and the band's shell nodes that share a vertex, shaped (2, n)."""
    indices = np.argwhere(mesh.is_beside_band)
    for block_id, group in group_indices(mesh.block_ids[*indices.T]):
        block, labels = mesh.store[block_id], np.concatenate(shells[block_id].seam_labels)
        seams = block.vertices[np.concatenate(block.seams)]
        for batch in np.array_split(indices[group], len(group) // _BATCH_INSTANCE_COUNT + 1):
            check_cancelled()
            samples = mesh.get_block_origins(batch)[:, None] + seams
            points, band_vertices = band.find_vertices(samples.reshape(-1, 3))
            nodes = np.add.outer(first_nodes[*batch.T], labels).take(points)
            pairs = np.array([nodes, band_nodes[band_vertices]])
            yield pairs[:, np.diff(pairs, prepend=-1).any(axis=0)]  # without immediate repeats
