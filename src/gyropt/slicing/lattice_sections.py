"""The rings of a part's lattice in each layer, before the core's boundary cuts it."""

import math

import numpy as np

from gyropt.formats import SLICE_UNIT_MM
from gyropt.geometry import Infill
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.polylines import Polylines
from gyropt.slicing.tiles import FULL_MASK, TileGrid

# Two parts of the 5 µm by which a contour may miss the surface. Simplification takes the rest.
_SAMPLING_TOLERANCE_MM, _MAX_SURFACE_SHIFT_MM = 0.002, 0.0015
_MIN_SAMPLES_PER_CELL = 32  # with fewer, a small cell's volume has an error of over 0.1 %
_CURVATURE_SAMPLES_PER_CELL = 24
_MAX_BIASED_PERIOD = 128  # in layers: sections at more heights in a cell give its volume to 0.1 %


class LatticeSections:
    """The sections of a lattice whose first cell starts at the lowest corner of `bounds_mm`.

    Its level is shifted to add `deficit_pct` of density, as far as the tolerance allows. Where the
    density is constant in a layer, one cell is traced and repeated.

    Attributes
    ----------
    grid : TileGrid
        Its tiles are the lattice's cells.
    """

    def __init__(
        self, infill: Infill, bounds_mm: np.ndarray, layer_mm: float, deficit_pct: float
    ) -> None:
        self._infill, self._layer_mm = infill, layer_mm
        self.grid = TileGrid.from_bounds(bounds_mm, infill.cell_mm, _select_resolution(infill))
        # A sheet is the region under one level minus that under its negative. Its two faces are
        # traced separately, so a wall may be thinner than the sample spacing.
        self._signs = infill.lattice_type.level_set.labyrinth_signs
        self._level_shift = self._compute_level_shift(deficit_pct)

    def get_heights_mm(self, layout: LayerLayout) -> np.ndarray:
        """Return the z at the middle of each layer."""
        return self.grid.origin_mm[2] + (np.array(layout.indices) + 0.5) * self._layer_mm

    def compute_rings(self, tiles: np.ndarray, layout: LayerLayout) -> list[tuple[Polylines, int]]:
        """Return weighted rings whose winding number is 1 in the lattice within `tiles`."""
        grid, z_mm, operands = self.grid, self.get_heights_mm(layout), []
        cell_field = self._sample_cells(z_mm)
        for band in grid.split_bands(tiles):
            level = self._infill.evaluate_level(*grid.to_axes_mm(band), z_mm).transpose(2, 0, 1)
            level = level.astype(np.float32, order="C") + self._level_shift
            if level[0].size == 1:
                return self._trace_cells(cell_field, level, tiles, layout)
            g = cell_field.take(band.y_indices % grid.resolution, axis=2)
            g = g.take(band.x_indices % grid.resolution, axis=1)
            for sign in self._signs:
                operands.append((grid.trace_band(band, g - sign * level, layout), sign))
        return operands

    def _trace_cells(
        self, g: np.ndarray, level: np.ndarray, tiles: np.ndarray, layout: LayerLayout
    ) -> list[tuple[Polylines, int]]:
        trace_periodic = self.grid.trace_periodic
        return [(trace_periodic(g - sign * level, tiles, layout), sign) for sign in self._signs]

    def _sample_cells(self, z_mm: np.ndarray) -> np.ndarray:
        """Return the field over one tile, shaped (z, x, y), with exactly equal opposite sides."""
        resolution = self.grid.resolution
        axis_mm = self.grid.spacing_mm * (np.arange(-1, resolution + 2) % resolution)
        g = self._infill.evaluate_field(
            axis_mm, axis_mm, z_mm - self.grid.origin_mm[2], np.zeros(3)
        )
        # Between samples h apart, linear interpolation overestimates g by h²∇²g / 12 on average.
        center = g[1:-1, 1:-1]
        g = center - (g[2:, 1:-1] + g[:-2, 1:-1] + g[1:-1, 2:] + g[1:-1, :-2] - 4 * center) / 12
        return g.transpose(2, 0, 1)

    def _compute_level_shift(self, deficit_pct: float) -> float:
        """Return the change of level that gives the layers the designed volume."""
        infill = self._infill
        designed_pct = sliced_pct = np.mean([cell.density_pct for cell in infill.cells])
        # Sections at the same 20 or 40 heights in every cell miss its density by about 1 %.
        cell_counts = np.arange(1, _MAX_BIASED_PERIOD + 1) * self._layer_mm / infill.cell_mm
        periods = 1 + np.flatnonzero(np.abs(cell_counts - cell_counts.round()) < 1e-9)
        if len(periods) and len(infill.cells) == 1:
            layout = LayerLayout(range(periods[0]), min_y_um=0, pitch_um=0)  # only for their areas
            g, level = (
                self._sample_cells(self.get_heights_mm(layout)),
                np.array(infill.cells[0].level),
            )
            tiles = np.arange(periods[0])[:, None] * (1, 0, 0, 0) + (0, 0, 0, FULL_MASK)
            operands = self._trace_cells(g, level, tiles, layout)
            area_um2 = sum(sign * rings.areas_um2.sum() for rings, sign in operands) / periods[0]
            sliced_pct = 100 * area_um2 * (SLICE_UNIT_MM / infill.cell_mm) ** 2
        densities_pct = np.array([designed_pct + deficit_pct, sliced_pct])
        target_level, sliced_level = infill.lattice_type.level_set.compute_level(densities_pct)
        # |∇g| is about 1 per radian, or more.
        max_shift = _MAX_SURFACE_SHIFT_MM * 2 * np.pi / infill.cell_mm
        return float(np.clip(target_level - sliced_level, -max_shift, max_shift))


def _select_resolution(infill: Infill) -> int:
    """Return the samples along a cell at which the traced faces meet `_SAMPLING_TOLERANCE_MM`.

    At a spacing h, a face's error is about h² / 8 times the field's Hessian over its gradient.
    """
    n, cell_mm = _CURVATURE_SAMPLES_PER_CELL, infill.cell_mm
    axis_mm = cell_mm * (np.arange(-2, n + 2) + 0.3) / n
    g = infill.evaluate_field(axis_mm, axis_mm, axis_mm, np.zeros(3))
    gradient = np.gradient(g, cell_mm / n)
    hessian = [np.gradient(component, cell_mm / n) for component in gradient]
    interior = (slice(2, -2),) * 3
    hessian_norm = np.linalg.norm(hessian, axis=(0, 1))[interior].ravel()
    gradient_norm = np.linalg.norm(gradient, axis=0)[interior].ravel()

    # The ratio is largest at one end of the density's range, where the gradient is smallest.
    values = infill.lattice_type.level_set.transform_field(g)[interior].ravel()
    near_face = np.concatenate(
        [np.argsort(np.abs(values - cell.level))[: n**2] for cell in infill.cells]
    )
    curvature_per_mm = np.percentile(hessian_norm[near_face] / gradient_norm[near_face], 98)
    spacing_mm = math.sqrt(8 * _SAMPLING_TOLERANCE_MM / curvature_per_mm)
    return max(math.ceil(cell_mm / spacing_mm), _MIN_SAMPLES_PER_CELL)
