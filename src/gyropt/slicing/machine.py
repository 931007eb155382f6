"""The printer's parameters, and a closed-form build time for tables of candidates.

A layer is scanned as one contour pass, half a spot inside the metal, and then as hatches over the
metal more than one spot inside. The time therefore depends on two functions of an inward offset:
the area that remains, and its perimeter.
"""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    DENSITY,
    GYROID,
    HATCH,
    LAYER,
    SPEED,
    SURFACE,
    InputError,
    Surface,
    group_rows,
    resolve_surface,
)
from gyropt.unit_cell import LevelSet

if TYPE_CHECKING:
    import pandas as pd

# The columns that `estimate_build_time` returns.
BUILD_TIME, LASER_TIME = "build_time_s", "laser_time_s"
SCAN_LENGTH, CONTOUR_FRACTION = "scan_length_m", "contour_share_pct"

_SAMPLE_COUNTS = (41, 43, 47)  # unequal, so that the surface's symmetries repeat no sample
_LEVEL_BIN_COUNT = 40
_CONTOURS_PER_CELL = 2  # separate contours and single tracks in one layer, as in actual slices


@dataclass(frozen=True)
class Machine:
    """A printer with one laser. The defaults are round figures, not those of one model.

    Parameters
    ----------
    spot_mm : float
        The width of one track, from 0.01 to 1.
    recoat_s : float
        The time to spread a layer of powder, from 0 to 600.
    jump_ms : float
        The time to move from the end of one track to the start of the next, from 0 to 100.

    Raises
    ------
    InputError
        If a parameter is outside its range.
    """

    spot_mm: float = 0.1
    recoat_s: float = 10.0
    jump_ms: float = 0.5

    def __post_init__(self) -> None:
        for field, label, min_value, max_value, unit in (
            ("spot_mm", "The laser's spot", 0.01, 1, "mm"),
            ("recoat_s", "The time to recoat", 0, 600, "s"),
            ("jump_ms", "The time of a jump", 0, 100, "ms"),
        ):
            if not min_value <= (value := getattr(self, field)) <= max_value:
                raise InputError(
                    f"{label} must be {min_value:g} to {max_value:g} {unit}, not {value:g} {unit}.",
                    "Check it and its unit.",
                    field,
                )

    @property
    def beam_offset_mm(self) -> float:
        """The contour's inward offset, which puts the track's edge on the part's surface."""
        return self.spot_mm / 2

    @property
    def assumptions(self) -> str:
        """The build time's assumptions, as sentences for a report."""
        return (
            f"The build time assumes one laser, one contour pass {self.spot_mm:g} mm wide at the "
            f"scan speed, {self.jump_ms:g} ms for each jump and {self.recoat_s:g} s to recoat each "
            "layer. It leaves out supports, heating and cooling."
        )

    def compute_laser_time_s(self, length_mm: Any, track_count: Any, speed_mm_s: Any) -> Any:
        """Return the time to scan tracks of this total length. The arguments broadcast."""
        return length_mm / speed_mm_s + track_count * self.jump_ms / 1000


DEFAULT_MACHINE: Machine = Machine()


def estimate_build_time(
    rows: pd.DataFrame,
    core_mm3: float = 1000.0,
    solid_mm3: float = 0.0,
    height_mm: float = 10.0,
    *,
    surface: Surface | str = GYROID,
    machine: Machine = DEFAULT_MACHINE,
) -> pd.DataFrame:
    """Estimate the build of one part at each row's settings, without slicing it.

    The part is modelled as a square column of lattice beside one of solid metal. The default is a
    10 mm cube of lattice.

    Parameters
    ----------
    rows : DataFrame
        The architecture, density, cell size, hatch spacing, layer thickness and scan speed.
    core_mm3, solid_mm3 : float
        The volumes of the lattice-filled and the solid regions.
    height_mm : float
    surface : Surface or str
        The surface of the rows that name none.
    machine : Machine

    Returns
    -------
    DataFrame
        BUILD_TIME, LASER_TIME, SCAN_LENGTH and CONTOUR_FRACTION, with the index of `rows`. A
        missing setting gives NaN.
    """
    density, cell_mm = rows[DENSITY].to_numpy(float) / 100, rows[CELL].to_numpy(float)
    hatch_mm, layer_mm, speed_mm_s = rows[[HATCH, LAYER, SPEED]].to_numpy(float).T
    core_mm2, solid_mm2 = core_mm3 / height_mm, solid_mm3 / height_mm

    is_sheet, cell_perimeter = np.empty(len(rows), bool), np.empty(len(rows))
    for (architecture, name), indices in group_rows(rows, [ARCHITECTURE, SURFACE]):
        is_default = name in (None, "", str(surface))
        level_set = LevelSet(architecture, resolve_surface(surface if is_default else name))
        is_sheet[indices] = level_set.is_sheet
        cell_perimeter[indices] = np.interp(density[indices], *_tabulate_perimeter(level_set))

    # The mean layer's perimeter: the lattice's surface, and its cut faces at the core's sides.
    metal_mm2 = density * core_mm2
    perimeter_mm = cell_perimeter / cell_mm * core_mm2 + density * 4 * core_mm2**0.5

    def erode_layer(offset_mm: float) -> np.ndarray:
        """Return the fractions of the area and of the perimeter left by an inward offset."""
        offset = perimeter_mm * offset_mm / metal_mm2
        return np.where(is_sheet, _erode_sheet(offset), _erode_network(offset, density))

    _, contour_fraction = erode_layer(machine.beam_offset_mm)
    hatched_fraction, hatched_perimeter_fraction = erode_layer(machine.spot_mm)
    # Where a wall is too thin for a contour, one track replaces its two sides.
    single_track_fraction = is_sheet * (1 - contour_fraction) / 2
    contour_mm = perimeter_mm * (contour_fraction + single_track_fraction) + 4 * solid_mm2**0.5
    solid_side_mm = max(solid_mm2**0.5 - 2 * machine.spot_mm, 0)
    hatched_mm2 = hatched_fraction * metal_mm2 + solid_side_mm**2
    # Cauchy's formula: lines h apart cross a curve of length L at 2L/πh points, two to a hatch.
    hatched_perimeter_mm = hatched_perimeter_fraction * perimeter_mm + 4 * solid_side_mm
    hatch_count = hatched_perimeter_mm / (np.pi * hatch_mm)
    track_count = hatch_count + _CONTOURS_PER_CELL * core_mm2 / cell_mm**2

    layer_count = height_mm / layer_mm
    length_mm = layer_count * (contour_mm + hatched_mm2 / hatch_mm)
    laser_time_s = machine.compute_laser_time_s(length_mm, layer_count * track_count, speed_mm_s)
    return rows[[]].assign(
        **{
            BUILD_TIME: laser_time_s + layer_count * machine.recoat_s,
            LASER_TIME: laser_time_s,
            SCAN_LENGTH: length_mm / 1000,
            CONTOUR_FRACTION: 100 * (1 - hatched_mm2 / (metal_mm2 + solid_mm2)),
        }
    )


def _erode_sheet(offset: np.ndarray) -> np.ndarray:
    """Return the fractions of a sheet's area and perimeter that an inward offset d leaves.

    `offset` is d × perimeter / area. A wall of thickness t whose normal is θ from the vertical is
    t / sin θ wide in a layer. The normals are isotropic, and the wall vanishes beyond θ₀.
    """
    t_over_2d = np.pi / 4 / offset
    theta = np.arcsin(np.minimum(t_over_2d, 1))
    perimeter = (theta - np.sin(theta) * np.cos(theta)) / (np.pi / 2)
    return np.array([1 - np.cos(theta) - offset * perimeter, perimeter])


def _erode_network(offset: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Return the same fractions as `_erode_sheet` for a network, by Steiner's formula.

    The roundness is 1 for discs, and 0 at half density, where metal and pore are congruent.
    """
    roundness = 1 - 2 * density
    max_offset = 2 / (1 + np.sqrt(1 - roundness))  # at which no area is left
    clipped_offset = np.minimum(offset, max_offset)
    perimeter = np.where(offset < max_offset, 1 - roundness * offset / 2, 0)
    return np.array([1 - clipped_offset + roundness * clipped_offset**2 / 4, perimeter])


@cache
def _tabulate_perimeter(level_set: LevelSet) -> tuple[np.ndarray, np.ndarray]:
    """Return densities as fractions, and the mean perimeter of a unit cell's layer at each.

    By the coarea formula, the perimeter is d/dt of ∫ |∇g| below the level t, with ∇ in the plane.
    """
    field, step = level_set.surface.field, 1e-6
    X, Y, Z = np.ix_(*(2 * np.pi * (np.arange(n) + n**0.5) / n for n in _SAMPLE_COUNTS))
    g = field(X, Y, Z)
    difference = np.hypot(field(X + step, Y, Z) - g, field(X, Y + step, Z) - g)
    values = level_set.transform_field(g)
    counts, levels = np.histogram(values, _LEVEL_BIN_COUNT)
    gradient_sums, _ = np.histogram(values, levels, weights=2 * np.pi * difference / step)
    return (np.cumsum(counts) - counts / 2) / g.size, gradient_sums / g.size / np.diff(levels)
