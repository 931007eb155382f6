"""One unit cell: a level set at one relative density."""

from dataclasses import dataclass

import numpy as np

from gyropt.core import DENSITY, InputError
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.sizes import interpolate_size

_TIE_TOLERANCE = 1e-12  # field values this close are equal by symmetry


@dataclass(frozen=True)
class UnitCell:
    """A cell of unit edge whose solid is connected."""

    level_set: LevelSet
    density_pct: float

    def __post_init__(self) -> None:
        min_pct, _ = self.level_set.density_limits_pct
        if not min_pct <= self.density_pct <= 100:
            raise self._make_density_error(
                "falls apart" if self.density_pct < min_pct else "cannot exist"
            )

    @property
    def level(self) -> float:
        """The level t that gives this density."""
        return float(self.level_set.compute_level(self.density_pct))

    @property
    def min_wall(self) -> float:
        """The thinnest wall or neck, as a fraction of the edge."""
        return float(interpolate_size(self.level_set, "min_wall", self.density_pct))

    @property
    def throat(self) -> float:
        """The narrowest throat, as a fraction of the edge."""
        return float(interpolate_size(self.level_set, "throat", self.density_pct))

    def validate_open_pores(self) -> None:
        """Raise if the pores are sealed. A print needs open pores; a simulation does not."""
        if self.density_pct > self.level_set.density_limits_pct[1]:
            raise self._make_density_error("seals its pores")

    def voxelize(self, resolution: int) -> np.ndarray:
        """Return whether each voxel's centre is solid, shaped (n, n, n) and indexed [x, y, z].

        The level is adjusted to bring the voxels' density nearest to the cell's. Voxels that are
        equivalent under the surface's symmetry get the same value.
        """
        centers = 2 * np.pi * (np.arange(resolution) + 0.5) / resolution
        values = self.level_set.evaluate_grid(centers, centers, centers)
        levels = np.sort(values, axis=None)
        counts = np.flatnonzero(np.diff(levels, append=np.inf) > _TIE_TOLERANCE) + 1
        solid_count = counts[np.argmin(np.abs(100 * counts / values.size - self.density_pct))]
        return values <= levels[solid_count - 1]

    def _make_density_error(self, problem: str) -> InputError:
        min_pct, max_pct = self.level_set.density_limits_pct
        return InputError(
            f"A {self.level_set} {problem} at {self.density_pct:g} % density.",
            f"Choose {min_pct:g} to {max_pct:g} %.",
            DENSITY,
        )


def format_lattice_title(*cells: UnitCell) -> str:
    """Return a one-line title. A graded lattice passes the cell at each end of its range."""
    densities = " to ".join(f"{cell.density_pct:.4g}" for cell in cells)
    return f"{' '.join(str(cells[0].level_set).split())} at {densities} % density"
