"""A part as two bars side by side: its lattice and its solid, each elastic and perfectly plastic.

It carries a stored yield load over to the lattice that later coupons show. No elasticity can: a
lattice that is still elastic when the frame yields adds load by its modulus, not by its strength.
"""

import numpy as np

_OFFSET_STRAIN = 0.002


def compute_relative_yield_load(
    lattice_stiffness: np.ndarray,
    solid_stiffness: np.ndarray,
    lattice_yield_strain: np.ndarray,
    solid_yield_strain: np.ndarray,
) -> np.ndarray:
    """Return the load at the offset, in the unit of the stiffnesses. All have shape (rows,)."""
    total = lattice_stiffness + solid_stiffness
    strength = lattice_stiffness * lattice_yield_strain + solid_stiffness * solid_yield_strain
    with np.errstate(divide="ignore"):  # a bar that is absent never yields
        strains = [  # at the offset if only the lattice yields, if only the solid does, or both
            lattice_yield_strain + _OFFSET_STRAIN * total / lattice_stiffness,
            solid_yield_strain + _OFFSET_STRAIN * total / solid_stiffness,
            strength / total + _OFFSET_STRAIN,
        ]
    return total * (np.min(strains, axis=0) - _OFFSET_STRAIN)
