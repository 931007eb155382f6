"""The lattice's faces in whole cells that cover a part, before the part's surface cuts them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gyropt.core import map_in_threads, report_progress
from gyropt.meshing.blocks import BlockField, MeshBlock, mesh_block
from gyropt.meshing.grid import LatticeGrid, slice_column
from gyropt.meshing.mesh import EMPTY, BlockStore

_ALL_FACES_OPEN = (False,) * 6
# In samples. The distance to a solid region is clipped and rounded, so that cells on a flat one are
# equal. Only the nodes beside its boundary use more than the sign.
_MAX_SOLID_DISTANCE, _SOLID_DISTANCE_STEP = 2, 2**-10


@dataclass(frozen=True)
class PoreGrid(LatticeGrid):
    """The cells of a part's pores, which only its skin, plates and thin features clip."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The cell count along each axis."""
        extents = np.array(self.part.shape.size_mm) / self.spacing_mm + self.sampling.cell_origin
        return tuple(math.ceil((extent + 1) / self.sampling.resolution) for extent in extents)

    @property
    def block_starts(self) -> list[np.ndarray]:
        """Along each axis, each cell's lowest coordinate, in samples."""
        return [self.sampling.resolution * np.arange(count, dtype=float) for count in self.shape]

    def mesh_cells(
        self, is_needed: np.ndarray, units_per_sample: int
    ) -> tuple[BlockStore, np.ndarray]:
        """Return the distinct blocks of the cells in `is_needed`, and the ID of each cell's.

        The blocks face out of the metal, and their vertices are whole numbers of units.
        """
        store, block_ids = BlockStore(), np.full(self.shape, EMPTY)
        ids_by_digest: dict[bytes, int] = {}

        def iter_new_fields() -> Iterator[list[BlockField]]:
            for index, fields in self._iter_fields(is_needed):
                if (digest := fields[0].compute_digest()) not in ids_by_digest:
                    ids_by_digest[digest] = len(ids_by_digest)
                    yield fields
                block_ids[index] = ids_by_digest[digest]

        empty_ids = []
        for block in map_in_threads(partial(_mesh_phases, units_per_sample), iter_new_fields()):
            block_id = store.add_block(block)
            if not len(block.triangles):
                empty_ids.append(block_id)
        return store, np.where(np.isin(block_ids, empty_ids), EMPTY, block_ids)

    def _iter_fields(self, is_needed: np.ndarray) -> Iterator[tuple[tuple, list[BlockField]]]:
        """Yield an index of cells that have pores, and their field for each labyrinth."""
        resolution, solid_regions = self.sampling.resolution, self.part.solid_regions
        if self.part.is_uniform and not solid_regions:
            yield is_needed.nonzero(), self._build_fields(*self.evaluate_levels([np.zeros(1)] * 3))
            return
        completed_count, total_count = 0, int(is_needed.sum())
        for i, j in np.argwhere(is_needed.any(axis=2)).tolist():
            layers = np.flatnonzero(is_needed[i, j]).tolist()
            # The planes of the needed cells alone, each with both of its ends.
            planes = [
                np.unique(np.add.outer(resolution * np.array(cells), np.arange(resolution + 1)))
                for cells in ([i], [j], layers)
            ]
            column_mm = self.to_axes_mm(planes)
            level, level_offset = self.evaluate_levels(column_mm)
            distance = np.full((1, 1, 1), -_MAX_SOLID_DISTANCE)
            if solid_regions:
                steps = np.rint(solid_regions(*column_mm) / self.spacing_mm / _SOLID_DISTANCE_STEP)
                distance = (0 - _SOLID_DISTANCE_STEP * steps).clip(distance, -distance)
            starts = planes[2].searchsorted(resolution * np.array(layers)).tolist()
            for k, start in zip(layers, starts, strict=True):
                z = slice(start, start + resolution + 1)
                if (block_distance := slice_column(distance, z)).min() < 0:
                    levels = slice_column(level, z), slice_column(level_offset, z)
                    is_clipped = block_distance.max() >= 0
                    yield (
                        (i, j, k),
                        self._build_fields(*levels, block_distance if is_clipped else None),
                    )
                report_progress("Meshing", completed_count := completed_count + 1, total_count)

    def _build_fields(
        self, level: np.ndarray, level_offset: np.ndarray, distance: np.ndarray | None = None
    ) -> list[BlockField]:
        cell, planes = self.part.infill.cells[0], (np.arange(self.sampling.resolution + 1.0),) * 3
        if distance is not None:
            distance = np.broadcast_to(distance, [*map(len, planes)]).astype(float)
        return [
            self.sampling.build_field(
                cell, phase, planes, _ALL_FACES_OPEN, level, level_offset, distance
            )
            for phase in self.sampling.get_phases(cell)
        ]


def _mesh_phases(units_per_sample: int, fields: list[BlockField]) -> MeshBlock:
    """Return the faces of all the labyrinths as one block, reversed to face out of the metal."""
    blocks = [*map(mesh_block, fields)]
    offsets = np.cumsum([0, *(len(block.vertices) for block in blocks[:-1])], dtype=np.int32)
    pairs = list(zip(blocks, offsets, strict=True))
    vertices = np.vstack([block.vertices for block in blocks])
    return MeshBlock(
        np.rint(vertices * units_per_sample) / units_per_sample,
        np.vstack([block.triangles[:, ::-1] + offset for block, offset in pairs]),
        tuple(
            np.hstack([block.seams[face] + offset for block, offset in pairs]) for face in range(6)
        ),
    )
