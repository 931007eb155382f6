"""The lattice type: a surface, an architecture and an alloy, and all that follows from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import (
    ARCHITECTURE,
    GYROID,
    MATERIAL,
    SURFACE,
    TI64,
    Alloy,
    AlloyLike,
    Surface,
    group_rows,
    resolve_alloy,
    resolve_surface,
)
from gyropt.unit_cell.cell import UnitCell
from gyropt.unit_cell.ideal_curves import CubicConstants, IdealCurves, load_ideal_curves
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.sizes import SizeName, find_density_pct, interpolate_size

if TYPE_CHECKING:
    import pandas as pd

PRINTED_MODULUS_RATIO = 0.85
"""The lattice modulus divided by the ideal one, in a lab with no tests.

The few studies that measure it without the rig's compliance give about 0.8 at the drawn density,
since rough walls carry less than their mass suggests, and more where walls print thick.
docs/model.md lists them.
"""


@dataclass(frozen=True)
class LatticeType:
    """Everything that defines a lattice, apart from its density and its cell size.

    The `compute_*` methods take arrays that broadcast together, and pass NaN through. The first
    call for a custom surface measures or solves its cells; later calls use the cached tables.

    Parameters
    ----------
    architecture : {"sheet", "network"}
    surface : Surface
    alloy : Alloy

    Attributes
    ----------
    level_set : LevelSet
        The geometry, which is independent of the alloy.

    Raises
    ------
    InputError
        If `architecture` is neither "sheet" nor "network".
    """

    architecture: str
    surface: Surface = GYROID
    alloy: Alloy = TI64
    level_set: LevelSet = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "level_set", LevelSet(self.architecture, self.surface))

    @classmethod
    def from_names(
        cls, architecture: str, surface: Surface | str = GYROID, material: AlloyLike = TI64
    ) -> Self:
        """Return the type for the arguments of a public call, which may be names or objects."""
        return cls(architecture, resolve_surface(surface), resolve_alloy(material))

    def __str__(self) -> str:
        return str(self.level_set)

    @property
    def is_sheet(self) -> bool:
        return self.level_set.is_sheet

    @property
    def wall_exponent(self) -> int:
        """The n of density ∝ wall^n: 1 for a sheet's thickness, 2 for a strut's diameter."""
        return 1 if self.is_sheet else 2

    @property
    def density_limits_pct(self) -> tuple[float, float]:
        """The densities between which the solid and the pores are both connected."""
        return self.level_set.density_limits_pct

    @property
    def min_solved_density_pct(self) -> float:
        """The density below which the effective properties are extrapolated."""
        return self._curves.min_solved_density_pct

    def build_cell(self, density_pct: float) -> UnitCell:
        """Return the unit cell at one density, or raise if its solid is disconnected."""
        return UnitCell(self.level_set, density_pct)

    def compute_mean_wall_mm(self, density_pct: ArrayLike, cell_mm: ArrayLike) -> np.ndarray:
        """Return a sheet's wall averaged by area, or a network's strut averaged by volume."""
        return self._compute_size_mm("mean_wall", density_pct, cell_mm)

    def compute_min_wall_mm(self, density_pct: ArrayLike, cell_mm: ArrayLike) -> np.ndarray:
        """Return the thinnest wall or neck; 0 where the solid is disconnected."""
        return self._compute_size_mm("min_wall", density_pct, cell_mm)

    def compute_pore_mm(self, density_pct: ArrayLike, cell_mm: ArrayLike) -> np.ndarray:
        """Return the diameter of the widest sphere that fits in a pore."""
        return self._compute_size_mm("pore", density_pct, cell_mm)

    def compute_throat_mm(self, density_pct: ArrayLike, cell_mm: ArrayLike) -> np.ndarray:
        """Return the diameter of the widest sphere that can leave every pore; 0 if sealed."""
        return self._compute_size_mm("throat", density_pct, cell_mm)

    def find_density_for_wall(self, wall_mm: float, cell_mm: float) -> float:
        """Return the density in % whose mean wall is `wall_mm`, or raise if there is none."""
        return find_density_pct(self.level_set, "mean_wall", wall_mm, cell_mm)

    def find_density_for_pore(self, pore_mm: float, cell_mm: float) -> float:
        """Return the density in % whose pore size is `pore_mm`, or raise if there is none."""
        return find_density_pct(self.level_set, "pore", pore_mm, cell_mm)

    def compute_ideal_modulus_mpa(self, density_pct: ArrayLike) -> np.ndarray:
        """Return Young's modulus along an edge of the cell."""
        return self._curves.compute_modulus_mpa(self.alloy.solid, density_pct)

    def compute_ideal_yield_mpa(self, density_pct: ArrayLike) -> np.ndarray:
        """Return the 0.2 % offset strength in compression."""
        return self._curves.compute_yield_mpa(self.alloy.solid, density_pct)

    def compute_hardening_exponent(self, density_pct: ArrayLike) -> np.ndarray:
        """Return p in stress ∝ (plastic strain)^p, as yielding spreads through the walls."""
        return self._curves.compute_hardening_exponent(density_pct)

    def compute_cubic_constants(self, density_pct: ArrayLike) -> CubicConstants:
        """Return C11, C12 and C44 of the periodic lattice."""
        return self._curves.compute_cubic_constants(self.alloy.solid, density_pct)

    @property
    def _curves(self) -> IdealCurves:
        return load_ideal_curves(self.level_set)

    def _compute_size_mm(
        self, size: SizeName, density_pct: ArrayLike, cell_mm: ArrayLike
    ) -> np.ndarray:
        return interpolate_size(self.level_set, size, density_pct) * np.asarray(cell_mm, float)


def group_by_lattice_type(rows: pd.DataFrame) -> Iterator[tuple[LatticeType, np.ndarray]]:
    """Yield each lattice type in `rows`, with the indices of its rows.

    A surface or material is a name or an object. A missing one is the gyroid or Ti-6Al-4V.
    """
    columns = [ARCHITECTURE, SURFACE, MATERIAL]
    for (architecture, surface, material), indices in group_rows(rows, columns):
        yield LatticeType.from_names(architecture, surface or GYROID, material or TI64), indices
