"""Ideal stiffness and strength against density, interpolated between solved cells.

The curves pass through the rows of a table of periodic cells in Ti-6Al-4V, and through the solid
at 100 %. Below the first row they continue as a power law. The tables of the built-in surfaces are
shipped (tools/ideal_tables.py); that of any other surface is solved on first use.
"""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import COLUMNS, DENSITY, TI64, Solid
from gyropt.unit_cell.level_set import LevelSet

_LOG_DENSITIES = np.linspace(np.log(COLUMNS[DENSITY].min_value / 100), 0, 2001)
_ON_DEMAND_RESOLUTIONS = (32, 48, 64)  # coarser than the shipped tables', to keep the solve short


class CubicConstants(NamedTuple):
    """The three constants of a stiffness with cubic symmetry, for engineering shear strains."""

    c11_mpa: np.ndarray
    c12_mpa: np.ndarray
    c44_mpa: np.ndarray


class IdealCurves:
    """The effective properties of one level set in any solid, for densities of 1 to 100 %."""

    def __init__(self, table: dict[str, np.ndarray]) -> None:
        self.min_solved_density_pct = float(table["relative_density_pct"][0])
        self._densities_pct = np.append(table["voxel_density_pct"], 100)
        self._hardening_exponents = np.append(table["hardening_exponent"], 0)
        E, nu = TI64.solid.modulus_mpa, TI64.solid.poisson
        ratios = {
            "modulus": table["relative_modulus"],
            "yield": table["relative_yield"],
            "bulk": table["bulk_modulus_mpa"] * 3 * (1 - 2 * nu) / E,
            "shear": table["shear_modulus_mpa"] * 2 * (1 + nu) / E,
        }
        log_densities = np.log(self._densities_pct / 100)
        self._log_ratios = {
            quantity: _interpolate_hermite(log_densities, np.log([*values, 1]), _LOG_DENSITIES)
            for quantity, values in ratios.items()
        }

    def compute_modulus_mpa(self, solid: Solid, density_pct: ArrayLike) -> np.ndarray:
        return solid.modulus_mpa * self._interpolate_ratio("modulus", density_pct)

    def compute_yield_mpa(self, solid: Solid, density_pct: ArrayLike) -> np.ndarray:
        ratio = self._interpolate_ratio("yield", density_pct)
        # A metal with a smaller yield strain has flowed further at the 0.2 % offset.
        softness = _compute_yield_strain(TI64.solid) / _compute_yield_strain(solid)
        if softness != 1:
            ratio = ratio * softness ** self.compute_hardening_exponent(density_pct)
            ratio = np.minimum(ratio, np.divide(density_pct, 100))  # all of the metal has yielded
        return solid.yield_strength_mpa * ratio

    def compute_hardening_exponent(self, density_pct: ArrayLike) -> np.ndarray:
        return np.interp(
            np.asarray(density_pct, float), self._densities_pct, self._hardening_exponents
        )

    def compute_cubic_constants(self, solid: Solid, density_pct: ArrayLike) -> CubicConstants:
        # Below the table the three keep their ratios: separate power laws would soon cross.
        solved_pct = np.maximum(density_pct, self.min_solved_density_pct)
        E, bulk, shear = (
            self._interpolate_ratio(quantity, solved_pct)
            for quantity in ("modulus", "bulk", "shear")
        )
        extrapolation = self._interpolate_ratio("modulus", density_pct) / E
        # Compliances for a solid of unit modulus. For a solid, this shift gives another Poisson's
        # ratio exactly. The root of the density extends it to lattices, within about 3 % of C11.
        nu = TI64.solid.poisson
        shift = (solid.poisson - nu) / np.sqrt(solved_pct / 100)
        dilatation = (1 - 2 * nu) / bulk - 2 * shift  # S11 + 2 S12
        distortion = (3 / E - dilatation) / 2  # S11 − S12
        s44 = 2 * (1 + nu) / shear + 2 * shift
        c11, c12 = (1 / dilatation + 2 / distortion) / 3, (1 / dilatation - 1 / distortion) / 3
        return CubicConstants(*(solid.modulus_mpa * extrapolation * c for c in (c11, c12, 1 / s44)))

    def _interpolate_ratio(self, quantity: str, density_pct: ArrayLike) -> np.ndarray:
        """Return the lattice's `quantity` divided by the solid's."""
        log_density = np.log(np.asarray(density_pct, float) / 100)
        return np.exp(np.interp(log_density, _LOG_DENSITIES, self._log_ratios[quantity]))


@cache
def load_ideal_curves(level_set: LevelSet) -> IdealCurves:
    """Return the curves from the shipped table, or from new solves for a custom surface."""
    if not level_set.is_builtin:
        from gyropt.unit_cell.ideal_table import solve_table  # the solver is slow to import

        return IdealCurves(solve_table(level_set, _ON_DEMAND_RESOLUTIONS))
    file_name = f"{level_set.surface}_{level_set.architecture}.csv"
    with (files(__package__) / "ideal_tables" / file_name).open() as stream:
        rows = np.genfromtxt(stream, delimiter=",", names=True)
    return IdealCurves({column: rows[column] for column in rows.dtype.names or ()})


def _compute_yield_strain(solid: Solid) -> float:
    return solid.yield_strength_mpa / solid.modulus_mpa


def _interpolate_hermite(x: np.ndarray, y: np.ndarray, x_new: np.ndarray) -> np.ndarray:
    """Return the cubic Hermite spline through (x, y) at `x_new`. It is linear below x[0].

    Importing SciPy's spline would slow every prediction.
    """
    slope = np.gradient(y, x)
    left = np.clip(np.searchsorted(x, x_new) - 1, 0, len(x) - 2)
    dx, dy = np.diff(x)[left], np.diff(y)[left]
    t = (x_new - x[left]) / dx
    cubic = (1 - t) * (dx * slope[left] - dy) - t * (dx * slope[left + 1] - dy)
    return y[left] + t * dy + np.where(t > 0, t * (1 - t) * cubic, 0)
