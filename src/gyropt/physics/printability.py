"""A screen for settings that will not print: three checks of the melt pool, two of the geometry."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    CONDITION,
    DENSITY,
    MEASURED_DENSITY,
    POWER,
    PROCESS,
    SPEED,
    SURFACE,
    YIELD,
    InputError,
    group_rows,
)
from gyropt.physics.melt_pool import (
    DEFAULT_LASER,
    STABLE_KEYHOLE_NUMBER,
    STABLE_SLENDERNESS,
    Laser,
    MeltPool,
)
from gyropt.unit_cell import group_by_lattice_type

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class PrintabilityCheck:
    """The settings that one check depends on, and how to change them to pass it."""

    settings: list[str]
    fix: str


MELT_CHECKS = {
    "lack-of-fusion": PrintabilityCheck(
        PROCESS, "raise the laser power, or lower the scan speed, hatch spacing or layer thickness"
    ),
    "keyhole": PrintabilityCheck([POWER, SPEED], "lower the laser power, or raise the scan speed"),
    "balling": PrintabilityCheck([POWER, SPEED], "lower the scan speed or the laser power"),
}
GEOMETRY_CHECKS = {
    "thin-wall": PrintabilityCheck(
        [DENSITY, CELL], "raise the unit cell size or the relative density"
    ),
    "trapped-powder": PrintabilityCheck(
        [DENSITY, CELL], "raise the unit cell size, or lower the relative density"
    ),
}
CHECKS = MELT_CHECKS | GEOMETRY_CHECKS
NOT_CHECKED = "melt pool not checked"
"""Listed with the failed checks for an alloy whose melting constants are unknown."""

MIN_WALL_MM = 0.2
MIN_THROAT_MM = 0.2  # grains of up to 45 µm can jam in an opening under four or five grains wide

# A build proves its settings if its strength, relative to the ideal one, is near the lab's best
# and not far below 1.
MIN_FRACTION_OF_BEST, MIN_FRACTION_OF_IDEAL = 0.8, 0.7
# From proven settings: the sum of the absolute log ratios of the four process settings.
MAX_PROVEN_DISTANCE = 0.05


def failed_checks(
    rows: pd.DataFrame,
    laser: Laser = DEFAULT_LASER,
    min_wall_mm: float = MIN_WALL_MM,
    proven: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return which printability checks each row of settings fails.

    Parameters
    ----------
    rows : DataFrame
        An architecture and the six settings, and optionally a surface and a material.
    laser : Laser
    min_wall_mm : float
        The thinnest wall that prints as drawn.
    proven : DataFrame, optional
        The tests of the lab that will print. Process settings at or very near those of one of its
        strong builds pass the melt checks, whatever the formulae give.

    Returns
    -------
    DataFrame of bool
        With the index of `rows`, and a column for each of `CHECKS`. A check that lacks a setting
        does not fail.

    Raises
    ------
    InputError
        If `min_wall_mm` is negative or not finite, or a row's lattice type is unknown.
    """
    proven_settings = None if proven is None else find_proven_settings(proven)
    return compute_margins(rows, laser, min_wall_mm, proven_settings) < 0


def compute_margins(
    rows: pd.DataFrame,
    laser: Laser = DEFAULT_LASER,
    min_wall_mm: float = MIN_WALL_MM,
    proven_settings: np.ndarray | None = None,
) -> pd.DataFrame:
    """Return the log of each row's safety factor in each check, or NaN if it is not checked.

    `proven_settings` is the result of `find_proven_settings`.
    """
    import pandas as pd

    validate_min_wall(min_wall_mm)
    process = np.column_stack([rows[column].to_numpy(float) for column in PROCESS])
    densities_pct, cells_mm = rows[DENSITY].to_numpy(float), rows[CELL].to_numpy(float)
    melt_factors = np.full((len(MELT_CHECKS), len(rows)), np.nan)
    geometry_factors = np.empty((len(GEOMETRY_CHECKS), len(rows)))
    with np.errstate(divide="ignore", invalid="ignore"):
        for lattice_type, indices in group_by_lattice_type(rows):
            density_pct, cell_mm = densities_pct[indices], cells_mm[indices]
            geometry_factors[:, indices] = [
                lattice_type.compute_min_wall_mm(density_pct, cell_mm) / min_wall_mm,
                lattice_type.compute_throat_mm(density_pct, cell_mm) / MIN_THROAT_MM,
            ]
            if melting := lattice_type.alloy.melting:
                power_w, speed_mm_s, hatch_mm, layer_mm = process[indices].T
                pool = MeltPool(power_w, speed_mm_s, laser, melting)
                melt_factors[:, indices] = [
                    1 / pool.compute_gap_number(hatch_mm, layer_mm),
                    STABLE_KEYHOLE_NUMBER / pool.keyhole_number,
                    STABLE_SLENDERNESS / pool.slenderness,
                ]
        if proven_settings is not None and len(proven_settings):
            failing = np.flatnonzero((melt_factors < 1).any(axis=0))
            exempt = failing[_is_near_proven(process[failing], proven_settings)]
            melt_factors[:, exempt] = np.maximum(melt_factors[:, exempt], 1)
        margins = np.log(np.vstack([melt_factors, geometry_factors]).T)
    return pd.DataFrame(margins, rows.index, list(CHECKS))


def find_proven_settings(tests: pd.DataFrame) -> np.ndarray:
    """Return the distinct process settings, shaped (n, 4), of one lab's strong builds.

    Strength is the criterion, since porosity lowers it and a compliant rig does not. Replicates
    count by their median, and each lattice in each condition is compared with its own best.
    """
    density_pct = tests.get(MEASURED_DENSITY, tests[DENSITY]).fillna(tests[DENSITY]).to_numpy(float)
    ratios = tests[YIELD].to_numpy(float, copy=True)
    for lattice_type, indices in group_by_lattice_type(tests):
        ratios[indices] /= lattice_type.compute_ideal_yield_mpa(density_pct[indices])
    table, proven = tests[PROCESS].assign(ratio=ratios), []
    for _, indices in group_rows(tests, [ARCHITECTURE, SURFACE, CONDITION]):
        medians = table.iloc[indices].groupby(PROCESS)["ratio"].median()
        min_ratio = max(MIN_FRACTION_OF_BEST * medians.max(), MIN_FRACTION_OF_IDEAL)
        proven += list(medians.index[medians >= min_ratio])
    return np.unique(np.reshape(proven, (-1, len(PROCESS))), axis=0)


def validate_min_wall(min_wall_mm: float) -> None:
    """Raise unless `min_wall_mm` is finite and not negative."""
    if not 0 <= min_wall_mm < math.inf:
        raise InputError(
            f"The minimum wall must be finite and 0 mm or more, got {min_wall_mm:g}.",
            field="min_wall_mm",
        )


def _is_near_proven(process: np.ndarray, proven_settings: np.ndarray) -> np.ndarray:
    """Return whether each row of `process` is within `MAX_PROVEN_DISTANCE` of a proven one."""
    order = np.argsort(process[:, 0])  # so that each proven row meets only rows of a similar power
    log_process, limit = np.log(process[order]), MAX_PROVEN_DISTANCE
    log_powers, is_near = log_process[:, 0].copy(), np.zeros(len(process), bool)
    for log_proven in np.log(proven_settings):
        window = slice(*np.searchsorted(log_powers, log_proven[0] + [-limit, limit]))
        is_near[order[window]] |= np.abs(log_process[window] - log_proven).sum(axis=1) <= limit
    return is_near
