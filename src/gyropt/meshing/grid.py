"""The sampling grid of a part, partitioned into blocks of about one unit cell."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from gyropt.core import track_progress
from gyropt.geometry import Cylinder, Part
from gyropt.meshing.blocks import SOLID_LEVEL, VERTEX_MARGIN, BlockField
from gyropt.meshing.sampling import METAL_PHASE, Sampling, find_level_offset

_LEVEL_OFFSET_KNOT_COUNT = 4  # densities across a grade; the offset is small and varies slowly
_PLANE_TOLERANCE = 1e-3  # in samples: a node this near a flat face of the shape lies on it


@dataclass(frozen=True)
class LatticeGrid:
    """The samples of a part's lattice, and its level at each."""

    part: Part
    sampling: Sampling

    @property
    def spacing_mm(self) -> float:
        return self.part.infill.cell_mm / self.sampling.resolution

    @property
    def origin_mm(self) -> np.ndarray:
        return self.part.bounds_mm[0] - self.sampling.cell_origin * self.spacing_mm

    def to_axes_mm(self, planes: list[np.ndarray]) -> list[np.ndarray]:
        """Convert the coordinates along x, y and z from samples."""
        pairs = zip(self.origin_mm, planes, strict=True)
        return [origin_mm + samples * self.spacing_mm for origin_mm, samples in pairs]

    def evaluate_levels(self, axes_mm: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the level and the level offset, which broadcast to the grid of `axes_mm`."""
        infill = self.part.infill
        density_pct = infill.evaluate_density_pct(*axes_mm)
        level = infill.lattice_type.level_set.compute_level(density_pct)
        return level, np.interp(density_pct, *self._level_offset_knots)

    @cached_property
    def _level_offset_knots(self) -> tuple[list[float], list[float]]:
        """Densities that span the part's range, and the level offset at each."""
        knots_pct = np.linspace(*self.part.density_range_pct, _LEVEL_OFFSET_KNOT_COUNT)
        densities_pct = sorted({*knots_pct.tolist()})
        cells = map(self.part.infill.lattice_type.build_cell, densities_pct)
        return densities_pct, [find_level_offset(cell, self.sampling) for cell in cells]


@dataclass(frozen=True)
class BlockGrid(LatticeGrid):
    """The blocks of the metal of a box or a cylinder, clipped to it."""

    level_shift: float = 0.0
    """Added to the level of every block."""
    level_offset_shift: float = 0.0
    """Added to the level offset of every block."""

    @cached_property
    def planes(self) -> list[np.ndarray]:
        """The coordinates of the grid planes along x, y and z, in samples."""
        shape = self.part.shape
        extents = (np.array(shape.size_mm) / self.spacing_mm).round(9)  # whole cells stay exact
        depths = np.array([shape.skin_mm, shape.skin_mm, shape.plate_mm]) / self.spacing_mm
        depths += VERTEX_MARGIN * (depths > 0)  # a solid layer ends one margin before its plane
        return [
            _build_planes([0, depth, extent - depth, extent])
            for depth, extent in zip(depths, extents, strict=True)
        ]

    @cached_property
    def block_slices(self) -> list[list[slice]]:
        """Along each axis, each block's range of planes. Neighbours share one plane."""
        block_slices = []
        for planes in self.planes:
            ends = [*np.flatnonzero(planes[:-1] % self.sampling.resolution == 0), len(planes) - 1]
            block_slices.append([slice(start, end + 1) for start, end in pairwise(ends)])
        return block_slices

    @cached_property
    def block_starts(self) -> list[np.ndarray]:
        """Along each axis, each block's lowest coordinate, in samples."""
        return [
            planes[[block.start for block in blocks]]
            for planes, blocks in zip(self.planes, self.block_slices, strict=True)
        ]

    @property
    def shape(self) -> tuple[int, ...]:
        """The block count along each axis."""
        return tuple(map(len, self.block_slices))

    def iter_fields(self) -> Iterator[tuple[tuple[int, int, int], BlockField]]:
        """Yield the grid index and the field of each block that has a node inside the boundary."""
        columns = product(*map(enumerate, self.block_slices[:2]))
        for (i, x), (j, y) in track_progress("Meshing", columns, self.shape[0] * self.shape[1]):
            column = [self.planes[0][x], self.planes[1][y], self.planes[2]]
            column_mm = self.to_axes_mm(column)
            level, level_offset = self.evaluate_levels(column_mm)
            level, level_offset = level + self.level_shift, level_offset + self.level_offset_shift
            if self.part.solid_regions:
                level = np.where(self.part.solid_regions(*column_mm) < 0, SOLID_LEVEL, level)
            column_distance = self._compute_side_distance_mm(*column_mm[:2]) / self.spacing_mm
            for k, z in enumerate(self.block_slices[2]):
                if (distance := slice_column(column_distance, z)).min() >= 0:
                    continue
                planes = tuple(axis - axis[0] for axis in (*column[:2], column[2][z]))
                closed_faces = tuple(
                    index == end
                    for index, count in zip((i, j, k), self.shape, strict=True)
                    for end in (0, count - 1)
                )
                is_clipped = distance.max() >= 0
                field = self.sampling.build_field(
                    self.part.infill.cells[0],
                    METAL_PHASE,
                    planes,
                    closed_faces,
                    slice_column(level, z),
                    slice_column(level_offset, z),
                    np.broadcast_to(distance, [*map(len, planes)]).copy() if is_clipped else None,
                )
                yield (i, j, k), field

    def _compute_side_distance_mm(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the signed distance to a cylinder's side. A box's faces are the grid's own."""
        envelope = self.part.shape.envelope
        if not isinstance(envelope, Cylinder):
            return np.full((1, 1, 1), -np.inf)
        # The padding includes one node on each side, so that the diameter is exact.
        diameter_mm = envelope.diameter_mm
        padding_mm = np.hypot(diameter_mm, 1.02 * self.spacing_mm) / 2 - diameter_mm / 2
        return envelope.compute_side_distance_mm(x, y) - padding_mm


def _build_planes(required: list[float]) -> np.ndarray:
    """Return the `required` coordinates and the integers below the last of them.

    An integer within half a sample of a required plane is omitted, so that no layer of cubes is
    thin. A gap of more than one sample is then bisected.
    """
    integers = np.arange(np.ceil(required[-1]))
    planes = np.union1d(integers[np.abs(integers[:, None] - required).min(axis=1) >= 0.5], required)
    is_wide = np.diff(planes) > 1 + _PLANE_TOLERANCE
    return np.union1d(planes, (planes[:-1] + planes[1:])[is_wide] / 2)


def slice_column(values: np.ndarray, z: slice) -> np.ndarray:
    """Return one block's part of a column's values, shaped (1, 1, 1) if it is constant."""
    if values.size == 1:
        return values
    block = values if values.shape[-1] == 1 else values[..., z]
    return block[:1, :1, :1] if block.min() == block.max() else block
