"""A unit cell on a voxel grid, validated against the grid's resolution."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from threadpoolctl import threadpool_limits

from gyropt.core import CELL, InputError, Solid, validate_value
from gyropt.fem import PeriodicCell
from gyropt.unit_cell.cell import UnitCell

MIN_RESOLUTION, MAX_RESOLUTION = 8, 256
MAX_POISSON = 0.45  # nearer to 0.5, trilinear elements lock and are too stiff
# In a thinner wall or neck, voxels begin to touch only at their edges.
MIN_VOXELS_ACROSS = {"sheet": 1.25, "network": 3}
COARSE_FACTOR = 2.2  # times that minimum: with fewer voxels, the staircase error is about 10 %
MAX_DENSITY_ERROR = 0.06  # relative; the error in the stiffness is then about 10 %
RESOLUTION_STEP = 8  # a multiple of it keeps the cell's symmetries, which make a solve fast


@dataclass(frozen=True)
class VoxelModel:
    """A unit cell of one metal, on a grid of `resolution`³ voxels that resolves its walls."""

    cell: UnitCell
    resolution: int
    solid: Solid
    cell_mm: float = 1.0

    def __post_init__(self) -> None:
        validate_value(CELL, self.cell_mm)
        validate_discretization(self.resolution, self.solid)
        if self.voxels_across < self._min_voxels_across:
            required = round_up_resolution(
                self.resolution * self._min_voxels_across / max(self.voxels_across, 1e-9)
            )
            is_refinable = required <= MAX_RESOLUTION
            raise InputError(
                f"At {self.cell.density_pct:g} % density the wall is too thin for the grid: it is "
                f"{self.voxels_across:.2f} voxels across, and needs {self._min_voxels_across:g}.",
                f"Use a resolution of {required} or more." if is_refinable else "Use more density.",
                "resolution" if is_refinable else "density_pct",
            )
        if abs(self.density_pct / self.cell.density_pct - 1) > MAX_DENSITY_ERROR:
            raise InputError(
                f"The grid is too coarse: its voxels fill {self.density_pct:.3g} % of the cell, "
                f"not {self.cell.density_pct:g} %.",
                f"Use a higher resolution than {self.resolution}.",
                "resolution",
            )

    @property
    def voxels_across(self) -> float:
        """The thinnest wall or neck, in voxels."""
        return self.cell.min_wall * self.resolution

    @property
    def is_coarse(self) -> bool:
        """Whether the staircase error may be 10 % or more."""
        is_thin = self.voxels_across < COARSE_FACTOR * self._min_voxels_across
        return is_thin and self.cell.density_pct < 100

    @cached_property
    def density_pct(self) -> float:
        """The percentage of the voxels that are solid."""
        return 100 * float(self.cell.voxelize(self.resolution).mean())

    @contextmanager
    def open_mesh(self) -> Iterator[PeriodicCell]:
        """Yield the periodic finite-element mesh, with BLAS limited to one thread."""
        with threadpool_limits(1):  # the matrices are small, so threads only add overhead
            yield PeriodicCell(self.cell.voxelize(self.resolution), self.solid.poisson)

    @property
    def _min_voxels_across(self) -> float:
        return MIN_VOXELS_ACROSS[self.cell.level_set.architecture]


def round_up_resolution(resolution: float) -> int:
    """Return the next multiple of `RESOLUTION_STEP`."""
    return RESOLUTION_STEP * math.ceil(resolution / RESOLUTION_STEP)


def validate_discretization(
    resolution: int | None, solid: Solid, min_resolution: int = MIN_RESOLUTION
) -> None:
    """Raise unless `resolution` is None or in range, and voxel elements can model `solid`."""
    if resolution is not None and not (
        isinstance(resolution, Integral) and min_resolution <= resolution <= MAX_RESOLUTION
    ):
        raise InputError(
            f"The resolution must be a whole number from {min_resolution} to "
            f"{MAX_RESOLUTION}, not {resolution}.",
            field="resolution",
        )
    if solid.poisson > MAX_POISSON:
        raise InputError(
            f"Voxel elements are too stiff at a Poisson's ratio of {solid.poisson:g}.",
            f"Choose {MAX_POISSON} or less.",
            "poisson",
        )
