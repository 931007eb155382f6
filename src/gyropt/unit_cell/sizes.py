"""Wall, pore and throat sizes against density, as fractions of the cell's edge.

They are interpolated in a table that `spheres` measures over the whole range of density. The table
of the built-in surfaces is shipped (tools/make_sizes.py); any other is measured on first use.
"""

import csv
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import InputError
from gyropt.unit_cell.level_set import LevelSet

type SizeName = Literal["mean_wall", "min_wall", "pore", "throat"]

_ON_DEMAND_ROW_COUNT = 11


def interpolate_size(level_set: LevelSet, size: SizeName, density_pct: ArrayLike) -> np.ndarray:
    """Return one size at each density.

    Outside the density limits a size keeps its last value, except that the minimum wall of a
    disconnected solid and the throat of sealed pores are 0.
    """
    table = _load_table(level_set)
    return np.interp(
        np.asarray(density_pct, float),
        table["density_pct"],
        table[size],
        left=0 if size == "min_wall" else None,
        right=0 if size == "throat" else None,
    )


def find_density_pct(
    level_set: LevelSet, size: Literal["mean_wall", "pore"], size_mm: float, cell_mm: float
) -> float:
    """Return the density at which `size` equals `size_mm`, or raise if there is none."""
    table = _load_table(level_set)
    order = np.argsort(table[size])
    sizes_mm = cell_mm * table[size][order]
    if not sizes_mm[0] <= size_mm <= sizes_mm[-1]:
        raise InputError(
            f"No {level_set} with a {cell_mm:g} mm cell has a "
            f"{size.replace('_', ' ')} of {size_mm:g} mm.",
            f"Choose between {sizes_mm[0]:.3g} and {sizes_mm[-1]:.3g} mm, or another cell.",
            "pore_mm" if size == "pore" else "wall_mm",
        )
    return float(np.interp(size_mm, sizes_mm, table["density_pct"][order]))


def compute_log_wall_growth(
    offset_mm: np.ndarray, wall_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return log(printed wall / drawn wall) under a wall offset, and its derivative by the offset.

    A negative offset thins the wall exponentially, since one track of metal always remains.
    """
    ratio = offset_mm / wall_mm
    gain = np.maximum(ratio, 0)
    return np.log1p(gain) + ratio - gain, 1 / (wall_mm * (1 + gain))


@cache
def _load_table(level_set: LevelSet) -> dict[str, np.ndarray]:
    if not level_set.is_builtin:
        from gyropt.unit_cell.spheres import measure_size_table  # SciPy is slow to import

        return measure_size_table(level_set, _ON_DEMAND_ROW_COUNT)
    header, *rows = csv.reader(files(__package__).joinpath("sizes.csv").read_text().splitlines())
    key = [level_set.surface.name, level_set.architecture]
    values = np.array([row[2:] for row in rows if row[:2] == key], float)
    return dict(zip(header[2:], values.T, strict=True))
