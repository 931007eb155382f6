"""How a lattice in a part differs from an endless one, because the part's faces cut its cells.

Walls that end at a free side carry little load, while a platen holds the walls that it cuts level.
A prism with a section A, a perimeter P and a height H, all in cells, has

    property / ideal = exp(−lost_depth × P / A + platen_gain / H).

A side that is fused to solid holds its walls too, and adds gained_depth × P / A to the modulus.
tools/cut_cells.py fits these constants to resolved prisms, for the modulus and for the strength.

Between bonded blocks, block_gain replaces platen_gain. The shear modulus loses shear_excess_depth
more than Young's does: a gyroid network resists shear by stretching chains of struts, which a side
cuts. The strength follows the root of the modulus, and loses its own shear_excess_depth under a
shear on one cube plane, which falls to none for equal shears on two. tools/cut_cells_shear.py fits
these constants to twisted and sheared prisms.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from gyropt.core import GYROID
from gyropt.unit_cell import LatticeType


class FaceEffect(NamedTuple):
    lost_depth: np.ndarray  # in cells
    gained_depth: np.ndarray
    platen_gain: np.ndarray
    block_gain: np.ndarray
    shear_excess_depth: np.ndarray


def interpolate_face_effects(
    lattice_type: LatticeType, density_pct: np.ndarray
) -> tuple[FaceEffect, FaceEffect]:
    """Return the effects on the modulus and on the strength. A custom surface gets the gyroid's."""

    def interpolate(column: str) -> np.ndarray:
        if column == "yield_gained_depth":  # only the modulus is fitted beside a skin
            return np.zeros_like(density_pct)
        return _interpolate_column(lattice_type, density_pct, column)

    modulus, strength = (
        FaceEffect(*(interpolate(f"{quantity}_{name}") for name in FaceEffect._fields))
        for quantity in ("modulus", "yield")
    )
    return modulus, strength


def interpolate_shear_scatter(lattice_type: LatticeType, density_pct: np.ndarray) -> np.ndarray:
    """Return the worst relative miss of the corrections on the sheared and twisted prisms."""
    return np.maximum(
        _interpolate_column(lattice_type, density_pct, "modulus_shear_worst_miss"),
        _interpolate_column(lattice_type, density_pct, "yield_shear_worst_miss"),
    )


def _interpolate_column(
    lattice_type: LatticeType, density_pct: np.ndarray, column: str
) -> np.ndarray:
    name = lattice_type.surface.name if lattice_type.level_set.is_builtin else GYROID.name
    table = load_cut_cell_table()
    rows = table[(table["surface"] == name) & (table["architecture"] == lattice_type.architecture)]
    # A solid has no cells to cut.
    return np.interp(density_pct, [*rows["density_pct"], 100], [*rows[column], 0])


@cache
def load_cut_cell_table() -> np.ndarray:
    with (files(__package__) / "cut_cells.csv").open() as stream:
        return np.genfromtxt(stream, delimiter=",", names=True, dtype=None, encoding="utf-8")
