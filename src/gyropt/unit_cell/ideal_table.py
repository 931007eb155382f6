"""The solves behind the ideal curves: one periodic cell at each of about a dozen densities."""

import math
from dataclasses import replace

import numpy as np

from gyropt.core import TI64, InputError, Solid
from gyropt.unit_cell.cell import UnitCell
from gyropt.unit_cell.homogenization import homogenize, tabulate_properties
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.voxel_model import VoxelModel, round_up_resolution

DENSITIES_PCT = (3, 5, 7.5, 10, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90, 95)
# Voxels across the thinnest wall or neck, at which the modulus is within about 3 % of its limit.
CONVERGED_VOXELS_ACROSS = {"sheet": 3.0, "network": 10.0}
MIN_RESOLUTION_FRACTION = 0.75  # of the converged resolution; a coarser solve gets no row
MIN_EXPONENT_RESOLUTION = 32
# A softer metal has flowed further at its 0.2 % offset, so its lattice is relatively stronger.
# This one has about the yield strain of 316L steel, the lowest of the built-in alloys.
SOFTNESS = 3.4
SOFT_SOLID = replace(TI64.solid, yield_strength_mpa=TI64.solid.yield_strength_mpa / SOFTNESS)


def solve_table(
    level_set: LevelSet,
    resolutions: tuple[int, ...],
    densities_pct: tuple[float, ...] = DENSITIES_PCT,
) -> dict[str, np.ndarray]:
    """Return the columns of a sweep in Ti-6Al-4V, and `hardening_exponent`.

    Each density is solved at the first of `resolutions` that is converged, or else at the last.
    """
    min_pct, _ = level_set.density_limits_pct
    rows = []
    for cell in (UnitCell(level_set, pct) for pct in densities_pct if pct > min_pct):
        converged = _compute_converged_resolution(cell)
        resolution = next((n for n in resolutions if n >= converged), resolutions[-1])
        if resolution >= MIN_RESOLUTION_FRACTION * converged:
            row = _solve_row(cell, resolution, TI64.solid)
            rows.append(row | {"hardening_exponent": _solve_hardening_exponent(cell)})
    if not rows:
        raise InputError(
            f"The walls of the surface {level_set.surface} are too thin to solve at a resolution "
            f"of {resolutions[-1]}.",
            field="surface",
        )
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}


def _solve_hardening_exponent(cell: UnitCell) -> float:
    """Return p in: relative yield ∝ (the solid's yield strain)^−p. A ratio needs no fine grid."""
    resolution = round_up_resolution(MIN_RESOLUTION_FRACTION * _compute_converged_resolution(cell))
    resolution = max(resolution, MIN_EXPONENT_RESOLUTION)
    hard, soft = (_solve_row(cell, resolution, solid) for solid in (TI64.solid, SOFT_SOLID))
    return math.log(soft["relative_yield"] / hard["relative_yield"], SOFTNESS)


def _compute_converged_resolution(cell: UnitCell) -> float:
    voxels_across = CONVERGED_VOXELS_ACROSS[cell.level_set.architecture]
    return voxels_across / cell.min_wall if cell.min_wall else math.inf


def _solve_row(cell: UnitCell, resolution: int, solid: Solid) -> dict[str, float]:
    model = VoxelModel(cell, resolution, solid)
    stiffness, strength, _ = homogenize(model, with_strength=True)
    return tabulate_properties(model, stiffness, strength)
