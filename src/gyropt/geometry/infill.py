"""The periodic lattice that fills a part's core, as fields on a grid of axes in mm."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from gyropt.core import CELL, Surface, validate_value
from gyropt.geometry.density import DensityField
from gyropt.unit_cell import LatticeType, UnitCell

_DIFFERENCE_STEP = 1e-2  # in radians: large enough for single precision
# Of the mean |∇g|. At the field's extrema the gradient is zero, but the distance is finite.
_MIN_SLOPE_FRACTION = 0.5


@dataclass(frozen=True)
class Infill:
    """A lattice type with a cell size and a uniform or varying relative density.

    Its methods return arrays that broadcast to the grid (x, y, z). A cell has its lowest corner at
    `origin_mm`.
    """

    lattice_type: LatticeType
    density_pct: float | DensityField
    cell_mm: float

    def __post_init__(self) -> None:
        validate_value(CELL, self.cell_mm)
        self.cells  # noqa: B018  (each cell validates its density)

    @cached_property
    def cells(self) -> tuple[UnitCell, ...]:
        """The only cell, or the cells at the two ends of the density's range."""
        density = self.density_pct
        ends_pct = density.ends_pct if isinstance(density, DensityField) else [density]
        return tuple(map(self.lattice_type.build_cell, ends_pct))

    @property
    def min_wall_mm(self) -> float:
        """The thinnest wall or neck, at any density of the range."""
        return min(cell.min_wall for cell in self.cells) * self.cell_mm

    @property
    def throat_mm(self) -> float:
        """The narrowest throat, at any density of the range."""
        return min(cell.throat for cell in self.cells) * self.cell_mm

    def evaluate_density_pct(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        density = self.density_pct
        if isinstance(density, DensityField):
            return density.evaluate_pct(x, y, z)
        return np.full((1, 1, 1), density, float)

    def evaluate_level(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the level t of the local density."""
        return self.lattice_type.level_set.compute_level(self.evaluate_density_pct(x, y, z))

    def evaluate_field(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, origin_mm: np.ndarray
    ) -> np.ndarray:
        """Return the surface's field g, in single precision."""
        return self.lattice_type.surface.field(*self._to_angles([x, y, z], origin_mm))

    def compute_distance_mm(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        origin_mm: np.ndarray,
        approximate: bool = False,
    ) -> np.ndarray:
        """Return the first-order signed distance (g − t) / |∇g|, with |g| for a sheet.

        With `approximate`, |∇g| is its mean over the cell, which is faster and keeps the sign.
        """
        level_set, surface = self.lattice_type.level_set, self.lattice_type.surface
        X, Y, Z = self._to_angles([x, y, z], origin_mm)
        g = surface.field(X, Y, Z)
        slope: float | np.ndarray = _compute_mean_slope(surface)
        if not approximate:
            slope = _compute_slope(surface, X, Y, Z, g).clip(_MIN_SLOPE_FRACTION * slope)
        excess = level_set.transform_field(g) - self.evaluate_level(x, y, z).astype(np.float32)
        return excess * (float(self.cell_mm) / (2 * np.pi) / slope)

    def _to_angles(self, axes: list[np.ndarray], origin_mm: np.ndarray) -> tuple[np.ndarray, ...]:
        pairs = zip(axes, origin_mm, strict=True)
        phases = ((axis - start) / self.cell_mm % 1 for axis, start in pairs)
        return np.ix_(*((2 * np.pi * phase).astype(np.float32) for phase in phases))


def _compute_slope(
    surface: Surface, X: np.ndarray, Y: np.ndarray, Z: np.ndarray, g: np.ndarray
) -> np.ndarray:
    """Return |∇g| by forward differences."""
    h = _DIFFERENCE_STEP
    neighbors = (X + h, Y, Z), (X, Y + h, Z), (X, Y, Z + h)
    return np.sqrt(sum((surface.field(*angles) - g) ** 2 for angles in neighbors)) / h


@cache
def _compute_mean_slope(surface: Surface) -> float:
    X, Y, Z = np.ix_(*(np.arange(count) * 2 * np.pi / count for count in (11, 13, 17)))
    return float(_compute_slope(surface, X, Y, Z, surface.field(X, Y, Z)).mean())
