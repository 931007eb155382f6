"""Ideal stiffness and strength of a lattice against its density, from tabulated solves."""

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import GYROID, TI64, AlloyLike, Surface
from gyropt.unit_cell import LatticeType


def ideal_modulus_mpa(
    architecture: str,
    density_pct: ArrayLike,
    *,
    surface: Surface | str = GYROID,
    material: AlloyLike = TI64,
) -> np.ndarray:
    """Return Young's modulus of the lattice as drawn, along an edge of its cell.

    Parameters
    ----------
    architecture : {"sheet", "network"}
    density_pct : array_like
        Relative densities, from 1 to 100.
    surface : Surface or str
        The cells of a custom surface are solved on the first call.
    material : Alloy, str or path
        An alloy, its name, or a TOML file that describes it.

    Returns
    -------
    ndarray
        The modulus in MPa, shaped like `density_pct`.

    Raises
    ------
    InputError
        If the architecture, the surface or the material is unknown.
    """
    lattice_type = LatticeType.from_names(architecture, surface, material)
    return lattice_type.compute_ideal_modulus_mpa(density_pct)


def ideal_yield_mpa(
    architecture: str,
    density_pct: ArrayLike,
    *,
    surface: Surface | str = GYROID,
    material: AlloyLike = TI64,
) -> np.ndarray:
    """Return the 0.2 % offset strength of the lattice as drawn, in compression, in MPa.

    The parameters, the result's shape and the errors are those of `ideal_modulus_mpa`.
    """
    lattice_type = LatticeType.from_names(architecture, surface, material)
    return lattice_type.compute_ideal_yield_mpa(density_pct)
