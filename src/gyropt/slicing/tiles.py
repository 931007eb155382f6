"""A square grid of tiles over a part, one for each column of cells, and the fields traced in it.

Only the tiles that hold lattice in a layer are traced, so the work follows the core's volume and
not its bounding box.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gyropt.core import expand_ranges, group_indices, jit_kernel
from gyropt.formats import SLICE_UNIT_MM
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.marching_squares import trace_tiles
from gyropt.slicing.polylines import Polylines

# Once their area is restored, chords with this sag lie within 2/3 of it. That leaves half of the
# 5 µm tolerance for the sampling and for the rounding to whole micrometres.
_SIMPLIFY_TOLERANCE_MM = 0.0035
_BAND_WIDTH = 3  # in tiles: wider bands sample more empty tiles, and narrower ones take more calls
# A tile's mask has a bit for each of 7 × 7 squares, at 7 × column + row.
_MASK_SIDE = 7
_COLUMN_BITS, FULL_MASK = 2**_MASK_SIDE - 1, 2 ** (_MASK_SIDE**2) - 1
_FIRST_ROW_BITS = FULL_MASK // _COLUMN_BITS


class TileBand(NamedTuple):
    """A few adjacent columns of tiles, and the grid of samples that covers them."""

    tiles: np.ndarray
    x_indices: np.ndarray
    y_indices: np.ndarray
    """Ascending sample indices. They skip the rows and columns without a tile."""


@dataclass(frozen=True, eq=False)
class TileGrid:
    """Tiles of `tile_mm`, each `resolution` sample spacings wide, from the corner `origin_mm`.

    An array of tiles is shaped (tile, 4). It holds each one's slot, its indices along x and y, and
    the mask of the squares in it whose lattice matters.
    """

    origin_mm: np.ndarray
    tile_mm: float
    resolution: int
    shape: tuple[int, int]

    @classmethod
    def from_bounds(cls, bounds_mm: np.ndarray, tile_mm: float, resolution: int) -> TileGrid:
        sides_mm = bounds_mm[1, :2] - bounds_mm[0, :2] - SLICE_UNIT_MM / 2
        x_count, y_count = (math.ceil(side_mm / tile_mm) for side_mm in sides_mm)
        return cls(bounds_mm[0], tile_mm, resolution, (x_count, y_count))

    @property
    def spacing_mm(self) -> float:
        return self.tile_mm / self.resolution

    def select_tiles(self, core: Polylines, frame: Polylines, layout: LayerLayout) -> np.ndarray:
        """Return the tiles that overlap `core` and do not lie wholly within `frame`."""
        is_core_cut, is_in_core = self._rasterize(core, layout)
        is_frame_cut, is_in_frame = self._rasterize(frame, layout)
        masks = (is_core_cut | is_in_core) & (is_frame_cut | ~is_in_frame)
        return np.column_stack([*masks.nonzero(), masks[masks != 0]])

    def split_bands(self, tiles: np.ndarray) -> Iterator[TileBand]:
        """Yield the tiles in groups, each with a grid of samples that they mostly fill."""
        for _, indices in group_indices(tiles[:, 1] // _BAND_WIDTH):
            yield TileBand(tiles[indices], *map(self._list_sample_indices, tiles[indices, 1:3].T))

    def to_axes_mm(self, band: TileBand) -> tuple[np.ndarray, np.ndarray]:
        """Return the x and the y of a band's samples."""
        x_mm, y_mm = self.origin_mm[:2]
        return x_mm + self.spacing_mm * band.x_indices, y_mm + self.spacing_mm * band.y_indices

    def trace_band(self, band: TileBand, field: np.ndarray, layout: LayerLayout) -> Polylines:
        """Return the rings around the negative values of a band's field, shaped (slot, x, y)."""
        slots, x_starts, y_starts = (band.tiles[:, :3] * (1, self.resolution, self.resolution)).T
        origins = np.column_stack(
            [slots, band.x_indices.searchsorted(x_starts), band.y_indices.searchsorted(y_starts)]
        )
        return self._trace_field(field, origins, np.arange(len(origins)), band.tiles, layout)

    def trace_periodic(
        self, field: np.ndarray, tiles: np.ndarray, layout: LayerLayout
    ) -> Polylines:
        """Trace one tile in each slot, as `trace_band` does, and copy it into all of `tiles`."""
        origins = np.arange(len(field))[:, None] * (1, 0, 0)
        return self._trace_field(field, origins, tiles[:, 0], tiles, layout)

    def _trace_field(
        self,
        field: np.ndarray,
        origins: np.ndarray,
        sources: np.ndarray,
        tiles: np.ndarray,
        layout: LayerLayout,
    ) -> Polylines:
        """Trace the field at `origins`, and give each of `tiles` the rings of its source."""
        tolerance = _SIMPLIFY_TOLERANCE_MM / self.spacing_mm
        points, offsets, tile_offsets = trace_tiles(field, origins, self.resolution, tolerance)
        tile_indices, ring_indices = expand_ranges(
            tile_offsets[sources], np.diff(tile_offsets)[sources]
        )
        points_um = np.empty((np.diff(offsets)[ring_indices].sum(), 2), np.int32)
        new_offsets = np.zeros(len(ring_indices) + 1, np.int64)
        x_um, y_um, spacing_um = np.append(self.origin_mm[:2], self.spacing_mm) / SLICE_UNIT_MM
        grid = x_um, y_um, spacing_um, self.resolution, layout.pitch_um
        ring_tiles = tiles.take(tile_indices, axis=0)
        count = _copy_rings_to_tiles(
            points, offsets, ring_indices, ring_tiles, grid, points_um, new_offsets
        )
        return Polylines(points_um[: new_offsets[count]], new_offsets[: count + 1])

    def _list_sample_indices(self, tile_indices: np.ndarray) -> np.ndarray:
        starts = np.unique(tile_indices) * self.resolution
        return np.unique(starts[:, None] + np.arange(self.resolution + 1))

    def _rasterize(self, rings: Polylines, layout: LayerLayout) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the squares that the rings cut, and of the others that they enclose."""
        slots = layout.find_slots(rings)
        points = rings.points_um - self.origin_mm[:2] / SLICE_UNIT_MM
        points[:, 1] -= (slots * layout.pitch_um).repeat(rings.point_counts)
        points *= _MASK_SIDE * SLICE_UNIT_MM / self.tile_mm
        is_cut, toggles = np.zeros((2, len(layout.indices), *self.shape), np.int64)
        _rasterize_rings(points, rings.offsets, slots, is_cut, toggles)
        return is_cut, np.bitwise_xor.accumulate(toggles, axis=2)


@jit_kernel
def _copy_rings_to_tiles(
    points: np.ndarray,
    offsets: np.ndarray,
    ring_indices: np.ndarray,
    tiles: np.ndarray,
    grid: tuple[float, float, float, int, int],
    out: np.ndarray,
    out_offsets: np.ndarray,
) -> int:
    """Copy each ring into its tile, and return the count of the rings that remain.

    A run of points whose bounding box misses the tile's mask becomes one chord. That changes the
    winding number only within the box.
    """
    origin_x, origin_y, spacing, resolution, pitch = grid
    scale, ring_count = _MASK_SIDE / (resolution + 1e-9), 0
    for ring in range(len(ring_indices)):
        first, last = offsets[ring_indices[ring]], offsets[ring_indices[ring] + 1] - 1
        count, mask = out_offsets[ring_count], tiles[ring, 3]
        left = right = bottom = top = 0
        for i in range(first, last + 1):
            column, row = (
                int(points[min(i + 1, last), 0] * scale),
                int(points[min(i + 1, last), 1] * scale),
            )
            left, right = min(left, column), max(right, column)
            bottom, top = min(bottom, row), max(top, row)
            columns = (2 << _MASK_SIDE * right) - (1 << _MASK_SIDE * left) & _FIRST_ROW_BITS
            if first < i < last and not mask & columns * ((2 << top) - (1 << bottom)):
                continue
            x, y = points[i, 0], points[i, 1]
            left, right = min(column, int(x * scale)), max(column, int(x * scale))
            bottom, top = min(row, int(y * scale)), max(row, int(y * scale))
            x, y = x + resolution * tiles[ring, 1], y + resolution * tiles[ring, 2]
            out[count, 0] = round(origin_x + spacing * x)
            out[count, 1] = round(origin_y + spacing * y) + pitch * tiles[ring, 0]
            count += 1
        if count - out_offsets[ring_count] > 3:
            ring_count += 1
            out_offsets[ring_count] = count
    return ring_count


@jit_kernel
def _rasterize_rings(
    points: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    is_cut: np.ndarray,
    toggles: np.ndarray,
) -> None:
    """Mark the squares that edges cut. An edge across a column's centre toggles those above it."""
    last_column, last_row = _MASK_SIDE * is_cut.shape[1] - 1, _MASK_SIDE * is_cut.shape[2] - 1
    for ring in range(len(slots)):
        for i in range(offsets[ring], offsets[ring + 1] - 1):
            is_forward = points[i + 1, 0] > points[i, 0]
            left, right = i + 1 - is_forward, i + is_forward
            x0, y0, x1, y1 = points[left, 0], points[left, 1], points[right, 0], points[right, 1]
            entry, stop = y0, min(int(x1), last_column) + 1
            for column in range(min(int(x0), last_column), stop):
                end = y1 if column + 1 == stop else y0 + (y1 - y0) * (column + 1 - x0) / (x1 - x0)
                low, high = min(int(min(entry, end)), last_row), min(int(max(entry, end)), last_row)
                tile_x, shift, entry = column // _MASK_SIDE, column % _MASK_SIDE * _MASK_SIDE, end
                for row in range(low, high + 1):
                    is_cut[slots[ring], tile_x, row // _MASK_SIDE] |= 1 << shift + row % _MASK_SIDE
                if x0 <= column + 0.5 < x1:
                    tile_y, below = low // _MASK_SIDE, (1 << low % _MASK_SIDE) - 1
                    toggles[slots[ring], tile_x, tile_y] ^= (_COLUMN_BITS ^ below) << shift
                    if tile_y + 1 < is_cut.shape[2]:
                        toggles[slots[ring], tile_x, tile_y + 1] ^= below << shift
