"""The level set of a lattice: a network is the solid g ≤ t, and a sheet is the solid |g| ≤ t."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    COLUMNS,
    DENSITY,
    GYROID,
    SURFACES,
    InputError,
    Surface,
)

# Unequal counts and offsets keep the surface's symmetries from repeating the samples.
_SAMPLE_COUNTS = 67, 71, 73
_QUANTILE_COUNT = 2001


@dataclass(frozen=True)
class LevelSet:
    """The geometry of a lattice type, at every density and independent of the alloy.

    The solid is where ``transform_field(g) <= level``, for the field g of `surface`.
    """

    architecture: str
    surface: Surface = GYROID

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES:
            raise InputError(
                f"The architecture must be sheet or network, not {self.architecture!r}.",
                field=ARCHITECTURE,
            )

    def __str__(self) -> str:
        return f"{self.architecture} {self.surface}"

    @property
    def is_sheet(self) -> bool:
        return self.architecture == "sheet"

    @property
    def is_builtin(self) -> bool:
        """Whether the surface is one of `SURFACES`, whose tables are shipped."""
        return self.surface == SURFACES.get(self.surface.name)

    @property
    def labyrinth_signs(self) -> tuple[int, ...]:
        """The sign s of each pore labyrinth, which is the region s × g > level."""
        return (1, -1) if self.is_sheet else (1,)

    @property
    def density_limits_pct(self) -> tuple[float, float]:
        """The densities, to 0.1 %, between which the solid and the pores are both connected."""
        densities_pct, levels = _compute_quantiles(self)
        pinch_level = self.surface.pinch_level
        min_pct, max_pct = np.interp([-pinch_level, pinch_level], levels, densities_pct)
        return (
            max(math.ceil(10 * min_pct) / 10, COLUMNS[DENSITY].min_value),
            math.ceil(10 * max_pct - 1) / 10,
        )

    def transform_field(self, g: np.ndarray) -> np.ndarray:
        """Return the values to compare with the level: |g| for a sheet, g for a network."""
        return np.abs(g) if self.is_sheet else g

    def evaluate_grid(self, *axes: np.ndarray) -> np.ndarray:
        """Return the transformed field on the grid of three axes in radians, shaped (x, y, z)."""
        return self.transform_field(self.surface.field(*np.ix_(*axes)))

    def compute_level(self, density_pct: ArrayLike) -> np.ndarray:
        """Return the level t that gives each relative density."""
        return np.interp(np.asarray(density_pct, float), *_compute_quantiles(self))


@cache
def _compute_quantiles(level_set: LevelSet) -> tuple[np.ndarray, np.ndarray]:
    """Return densities in % and their levels, which are quantiles of the transformed field."""
    axes = [2 * np.pi * (np.arange(count) + count**0.5) / count for count in _SAMPLE_COUNTS]
    levels = np.sort(level_set.evaluate_grid(*axes), axis=None)
    ranks = np.linspace(0, levels.size - 1, _QUANTILE_COUNT).astype(int)
    return np.linspace(0, 100, ranks.size), levels[ranks]
