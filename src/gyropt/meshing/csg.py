"""The intersection of a lattice with a part's own triangles, which keeps its faces and edges.

The lattice is instances of meshed cells. A cell inside the core stays an instance, and one outside
it is never meshed. Only the cells that the core's surface touches are cut, and they form the band.
"""

import math
from collections.abc import Iterator
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from gyropt.core import check_cancelled, group_indices, map_in_threads, report_progress
from gyropt.geometry import Part, Polyhedron, extract_mesh_arrays
from gyropt.meshing.band import Band, IntegerGrid
from gyropt.meshing.blocks import MeshBlock
from gyropt.meshing.corefinement import Corefinement, Side, compute_relative_windings
from gyropt.meshing.intersection import (
    FIRST,
    MAX_EDGE_LENGTH,
    IndexedSurface,
    Segments,
    compute_instance_windings,
    compute_windings,
    find_segments,
    find_touched_boxes,
)
from gyropt.meshing.mesh import EMPTY, BlockStore, Mesh
from gyropt.meshing.part_surface import PartSurface
from gyropt.meshing.pore_grid import PoreGrid
from gyropt.meshing.repair import quantize_vertices, split_repeated_edges
from gyropt.meshing.sampling import Sampling

_FACE_LENGTH = 10  # in samples: the part's faces are split, so that each piece has few holes
_MIN_STEP_MM = 1e-4  # to which new vertices are rounded
_MIN_ULPS_PER_STEP = 8  # float32 spacings in one such step
_PRECISION_STEP_COUNT = 5000  # per sample, in a 3MF: solid regions clip small triangles
_BATCH_TRIANGLE_COUNT = 100_000  # one thread's task, of about 20 ms
_PROBE_COUNT = 12  # vertices of a component, of which at least one is far from the lattice's faces


class _CutCells(NamedTuple):
    """The lattice of some cut cells, without the triangles that lie outside the core."""

    vertices: np.ndarray
    windings: np.ndarray
    seam_vertices: np.ndarray
    whole_triangles: np.ndarray
    cut_triangles: np.ndarray
    segments: Segments
    """Their first triangles index `cut_triangles`."""


_NO_TRIANGLES = np.empty((0, 3), np.int32)
_NO_CELLS = _CutCells(
    np.empty((0, 3), np.int64),
    np.empty(0, np.int8),
    np.empty(0, int),
    _NO_TRIANGLES,
    _NO_TRIANGLES,
    Segments(np.empty((0, 2), np.int32), np.empty((0, 2), np.int8)),
)


def cut_lattice(part: Part, sampling: Sampling) -> Mesh:
    """Return the mesh of (lattice ∩ core) ∪ frame, with its loose fragments and sealed voids."""
    pores = PoreGrid(part, sampling)
    grid, surface = _build_part_surface(pores)
    region = IndexedSurface.from_arrays(
        surface.vertices, np.vstack([surface.exposed, surface.interface])
    )
    corners = np.indices(grid.shape).reshape(3, -1).T.copy() * grid.cell_side
    windings = compute_windings(corners, region, FIRST).reshape(grid.shape)
    is_cut = find_touched_boxes(corners, grid.cell_side, region).reshape(grid.shape)
    is_cut |= (windings < 0) | (windings > 1)  # inside a surface that intersects itself

    store, block_ids = pores.mesh_cells(is_cut | (windings == 1), grid.units_per_sample)
    step_mm = _compute_step_mm(part)
    # No variable holds the cells, so that `_build_band` can free them.
    band = _build_band(
        _merge_cells(_cut_cells(store, np.where(is_cut, block_ids, EMPTY), grid, region), grid),
        surface,
        pores,
        grid,
        step_mm,
    )
    return Mesh(
        store,
        np.where(is_cut, EMPTY, block_ids),
        pores.block_starts,
        min(step_mm / 10, pores.spacing_mm / _PRECISION_STEP_COUNT),
        pores.spacing_mm,
        pores.origin_mm,
        band,
    )


def _compute_step_mm(part: Part) -> float:
    """Return the power of ten to which new vertices are rounded, so that a file can hold them."""
    min_step_mm = _MIN_ULPS_PER_STEP * float(np.spacing(np.float32(np.abs(part.bounds_mm).max())))
    return max(10.0 ** math.ceil(math.log10(min_step_mm)), _MIN_STEP_MM)


def _build_part_surface(pores: PoreGrid) -> tuple[IntegerGrid, PartSurface]:
    """Return the finest grid on which the predicates cannot overflow, and the part on that grid."""
    shape, resolution = pores.part.shape, pores.sampling.resolution
    meshes, max_length = [], float(resolution)
    for body in filter(None, (Polyhedron.from_body(shape.core), shape.frame)):
        refined = body.manifold.refine_to_length(_FACE_LENGTH * pores.spacing_mm)
        vertices_mm, triangles = extract_mesh_arrays(refined)
        # The bounds omit the loose pieces that were left out, and those must stay on the grid.
        vertices = (vertices_mm.clip(*shape.bounds_mm) - pores.origin_mm) / pores.spacing_mm
        meshes.append((vertices, triangles))
        max_length = max(max_length, np.ptp(vertices[triangles.T], axis=0).max())
    grid = IntegerGrid(pores.shape, resolution, 2 ** int(math.log2(MAX_EDGE_LENGTH / max_length)))
    bodies = (IndexedSurface.from_arrays(grid.to_units(v), triangles) for v, triangles in meshes)
    return grid, PartSurface.from_bodies(*bodies)


def _cut_cells(
    store: BlockStore, block_ids: np.ndarray, grid: IntegerGrid, region: IndexedSurface
) -> list[_CutCells]:
    """Intersect each cell that has a block with the surface of `region`, in batches."""
    indices = np.argwhere(block_ids != EMPTY)

    def iter_batches() -> Iterator[tuple[MeshBlock, IndexedSurface, np.ndarray]]:
        completed_count = 0
        for block_id, group in group_indices(block_ids[*indices.T]):
            block = store[block_id]
            cell = IndexedSurface.from_arrays(grid.to_units(block.vertices), block.triangles)
            batch_count = math.ceil(len(group) * len(block.triangles) / _BATCH_TRIANGLE_COUNT)
            for batch in np.array_split(group, min(batch_count, len(group))):
                yield block, cell, np.ascontiguousarray(indices[batch]) * grid.cell_side
                report_progress(
                    "Cutting", completed_count := completed_count + len(batch), len(indices)
                )

    return list(map_in_threads(lambda batch: _cut_instances(*batch, region), iter_batches()))


def _cut_instances(
    block: MeshBlock, cell: IndexedSurface, origins: np.ndarray, region: IndexedSurface
) -> _CutCells:
    """Classify the triangles of one instance of `block` at each origin. `cell` is its surface."""
    segments = find_segments(cell, origins, region)
    windings = compute_instance_windings(cell, origins, region, segments)
    weights = windings.take(cell.triangles[:, 0], axis=1).ravel()
    is_cut = (weights < 0) | (weights > 1)
    is_cut[segments.triangles[:, 0]] = True
    segments.triangles[:, 0] = np.cumsum(is_cut, dtype=np.int32)[segments.triangles[:, 0]] - 1
    offsets = len(cell.vertices) * np.arange(len(origins), dtype=np.int32)
    triangles = np.add.outer(offsets, cell.triangles).reshape(-1, 3)
    cut, whole = (triangles.compress(mask, axis=0) for mask in (is_cut, (weights == 1) & ~is_cut))

    is_used, is_seam = windings.ravel() != 0, np.zeros(windings.shape, bool)
    is_used[cut], is_seam[:, np.concatenate(block.seams)] = True, True
    new_indices, used = np.cumsum(is_used, dtype=np.int32) - 1, np.flatnonzero(is_used)
    return _CutCells(
        (cell.vertices + origins[:, None]).reshape(-1, 3).take(used, axis=0),
        windings.take(used),
        np.flatnonzero(is_seam.take(used)),
        new_indices.take(whole),
        new_indices.take(cut),
        segments,
    )


def _merge_cells(batches: list[_CutCells], grid: IntegerGrid) -> _CutCells:
    """Concatenate `batches`, and weld their seam vertices, which it lists in the order of keys."""
    vertex_count = triangle_count = 0
    for batch in batches:
        for indices in batch.seam_vertices, batch.whole_triangles, batch.cut_triangles:
            indices += vertex_count
        batch.segments.triangles[:, 0] += triangle_count
        vertex_count += len(batch.vertices)
        triangle_count += len(batch.cut_triangles)
    *columns, segments = zip(_NO_CELLS, *batches, strict=True)
    vertices, windings, seam_vertices, whole, cut = map(np.concatenate, columns)
    keys = grid.compute_seam_keys(vertices.take(seam_vertices, axis=0))
    order = np.argsort(keys)
    seam_vertices, is_first = seam_vertices[order], np.diff(keys[order], prepend=-1) > 0
    welded = np.arange(vertex_count, dtype=np.int32)
    welded[seam_vertices] = seam_vertices[is_first][np.cumsum(is_first) - 1]
    return _CutCells(
        vertices,
        windings,
        seam_vertices[is_first],
        welded[whole],
        welded[cut],
        Segments(*map(np.concatenate, zip(*segments, strict=True))),
    )


def _build_band(
    cells: _CutCells, surface: PartSurface, pores: PoreGrid, grid: IntegerGrid, step_mm: float
) -> Band:
    """Join the cut cells to the pieces of the part's surface that bound metal."""
    fixed_count, seam_vertices, whole = (
        len(cells.vertices),
        cells.seam_vertices,
        cells.whole_triangles,
    )
    seam_keys = grid.compute_seam_keys(cells.vertices.take(seam_vertices, axis=0))
    vertices_mm, triangles = split_repeated_edges(*_split_triangles(cells, surface, pores, grid))
    del cells
    check_cancelled()
    vertices_mm /= grid.units_per_sample  # in place, and in the order of `Mesh.to_mm`
    vertices_mm *= pores.spacing_mm
    vertices_mm += pores.origin_mm
    steps = vertices_mm / step_mm
    quantize_vertices(steps, triangles, fixed_count)
    vertices_mm[fixed_count:] = steps[fixed_count:] * step_mm
    return Band(vertices_mm, np.vstack([whole, triangles]), grid, seam_keys, seam_vertices)


def _split_triangles(
    cells: _CutCells, surface: PartSurface, pores: PoreGrid, grid: IntegerGrid
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices in units, and the triangles of the metal other than the whole ones."""
    windings = _compute_metal_windings(surface, cells.segments, pores, grid)
    groups = [cells.cut_triangles, *(group + len(cells.vertices) for group in surface[1:])]
    cells.segments.triangles[:, 1] += len(cells.cut_triangles)
    pieces = Corefinement(
        np.vstack([cells.vertices, surface.vertices]),
        np.vstack(groups),
        np.append(cells.windings, windings),
        cells.segments,
    )
    bounds = np.cumsum([0, *map(len, groups)]).tolist()
    lattice, exposed, interface, solid = starmap(range, pairwise(bounds))
    triangles = [
        pieces.extract_pieces(lattice, Side.INSIDE),
        pieces.extract_pieces(exposed, Side.INSIDE),
        pieces.extract_pieces(interface, Side.OUTSIDE)[:, ::-1],  # the frame, where pores meet it
        pieces.extract_pieces(solid, Side.BOTH),
    ]
    return pieces.positions, np.vstack(triangles)


def _compute_metal_windings(
    surface: PartSurface, segments: Segments, pores: PoreGrid, grid: IntegerGrid
) -> np.ndarray:
    """Return the lattice's winding number at the part's vertices: 1 in metal, and 0 in pores."""
    triangles = np.vstack([surface.exposed, surface.interface])
    roots, windings = compute_relative_windings(triangles, len(surface.vertices), segments)
    vertices, part = np.flatnonzero(np.bincount(triangles.ravel())), pores.part
    for _, group in group_indices(roots[vertices]):
        component = vertices[group]
        if np.ptp(windings[component]) == 1:
            windings[component] -= windings[component].min()
            continue
        # No edge crosses the lattice, or the lattice folds over a vertex. The field decides.
        probes = component[:: math.ceil(len(component) / _PROBE_COUNT)]
        distances_mm = []
        for samples in surface.vertices[probes] / grid.units_per_sample:
            x, y, z = pores.to_axes_mm([*samples[:, None]])
            solid_mm = part.solid_regions(x, y, z).item() if part.solid_regions else np.inf
            lattice_mm = part.infill.compute_distance_mm(x, y, z, part.bounds_mm[0]).item()
            distances_mm.append(min(lattice_mm, solid_mm))
        farthest = np.abs(distances_mm).argmax()
        windings[component] += (distances_mm[farthest] < 0) - windings[probes[farthest]]
    return windings.astype(np.int8)
