"""The strength of an endless lattice under any stress, relative to that along a cube axis.

A *direction* is a stress in energy coordinates: its dilatation, its three deviatoric normal
components and its three shears, scaled so that their squares are fractions of the strain energy.
A lattice that yielded at a fixed energy would be equally strong in every direction. Periodic cells
are 0.6 to 2 times as strong, and no quadratic criterion fits them, since they resist a shear that
stretches struts better than one that bends them. So the logarithm of that ratio is fitted by the
eleven quartic polynomials of the direction that have cubic symmetry.

The built-in surfaces' coefficients are shipped (tools/yield_surfaces.py); those of any other
surface are solved on first use.
"""

import csv
import math
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from gyropt.core import TI64
from gyropt.fem import YIELD_OFFSET, CellLoading, LoadStepping, solve_to_yield
from gyropt.unit_cell.cell import UnitCell
from gyropt.unit_cell.homogenization import solve_relative_stiffness
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.voxel_model import MIN_VOXELS_ACROSS, VoxelModel

TERM_COUNT = 11
AXIAL_STRESS = 0, 0, 1, 0, 0, 0
# In Voigt order: uniaxial, shear, hydrostatic and combined stresses
FITTED_STRESSES = (
    AXIAL_STRESS,
    (0, 0, 0, 0, 1, 0),
    (1, 0, -1, 0, 0, 0),
    (1, 1, 1, 0, 0, 0),
    (1, 1, 0, 0, 0, 0),
    (1, 1, 0, 0, 0, 1),
    (1, 1, 1, 1, 1, 1),
    (0.45, 0.45, 1, 0, 0, 0),
    (0, 0, 1, 0, 0.7, 0),
    (0, 0, 0, 1, 1, 0),
    (0, 0, 1, 0, 0, 0.7),
    (0, 0, 1, 0.5, 0.5, 0),
    (0.4, 0.4, 1, 0, 0.5, 0),
    (0, 0, 0, 1, 1, 1),
    (1, 0, -1, 0.5, 0, 0),
)
DENSITIES_PCT = 15, 35, 70  # of a custom surface
# Ratios on one grid need few voxels and steps: they change by about 4 % from 16 to 24 voxels.
MIN_RESOLUTION, MIN_DENSE_RESOLUTION, MAX_RESOLUTION, DENSE_PCT = 20, 16, 48, 70
_STEPPING = LoadStepping(steps_to_yield=5, steps_past_yield=0, tolerance=1e-4)
_RIDGE = 1e-3  # draws the coefficients that the fitted stresses barely determine towards 0
# Von Mises' criterion, within 1 % while under half of the energy is dilatation
_SOLID_COEFFICIENTS = 0.9, 0.5, 0.5, *[0.0] * (TERM_COUNT - 3)


def compute_directions(strains: np.ndarray, moduli: np.ndarray) -> np.ndarray:
    """Return unit vectors in energy coordinates, shape (7, ...), or 0 where the strain is 0.

    `strains` has shape (6, ...), and `moduli` (3, ...): C11 + 2 C12, C11 − C12 and C44.
    """
    dilatation, distortion, shear = np.sqrt(moduli)
    mean = strains[:3].mean(axis=0, keepdims=True)
    vectors = np.concatenate(
        [3**0.5 * dilatation * mean, distortion * (strains[:3] - mean), shear * strains[3:]]
    )
    return vectors / np.linalg.norm(vectors, axis=0).clip(1e-18)


def compute_strength_ratios(
    level_set: LevelSet, density_pct: ArrayLike, directions: np.ndarray, moduli: np.ndarray
) -> np.ndarray:
    """Return the strength along each direction, over that at the energy of axial yield.

    `directions` has shape (7, n), and `moduli` (3, n) or (3, 1); see `compute_directions`.
    """
    densities_pct, coefficients = _load_coefficients(level_set)
    axial = np.zeros((6, moduli.shape[1]))  # the strain under a stress along z
    axial[:3] = (1 / moduli[0] - 1 / moduli[1]) / 3
    axial[2] += 1 / moduli[1]
    terms = _compute_terms(directions) - _compute_terms(compute_directions(axial, moduli))
    log_ratios = np.zeros(directions.shape[1])
    for term, column, solid in zip(terms, coefficients.T, _SOLID_COEFFICIENTS, strict=True):
        log_ratios += term * np.interp(
            np.asarray(density_pct), [*densities_pct, 100], [*column, solid]
        )
    return np.exp(log_ratios)


def solve_strength_ratios(
    cell: UnitCell, stresses: ArrayLike, resolution: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Load a periodic cell of Ti-6Al-4V to yield along each of `stresses`, shape (n, 6).

    Return the directions (7, n), the moduli (3, 1), and the strengths over that along the
    first stress at equal energy (n,).
    """
    solid, stresses = TI64.solid, np.array(stresses, float)
    with VoxelModel(cell, resolution, solid).open_mesh() as mesh:
        C = solve_relative_stiffness(mesh)
        compliance = np.linalg.inv(C)
        strains = compliance @ stresses.T
        stresses /= np.sqrt((stresses.T * strains).sum(axis=0) / compliance[2, 2])[:, None]
        offset = YIELD_OFFSET * solid.modulus_mpa / solid.yield_strength_mpa
        points = [solve_to_yield(CellLoading(mesh, s), offset, _STEPPING)[1] for s in stresses]
    moduli = np.array([[C[2, 2] + 2 * C[0, 2]], [C[2, 2] - C[0, 2]], [C[3, 3]]])
    ratios = np.array([point.stress / points[0].stress for point in points])
    return compute_directions(strains, moduli), moduli, ratios


def fit_coefficients(cell: UnitCell) -> np.ndarray:
    """Return the yield surface of one cell, shape (`TERM_COUNT`,)."""
    min_resolution = MIN_DENSE_RESOLUTION if cell.density_pct >= DENSE_PCT else MIN_RESOLUTION
    resolution = max(min_resolution, 4 * math.ceil(_compute_wall_resolution(cell) / 4))
    directions, _, ratios = solve_strength_ratios(cell, FITTED_STRESSES, resolution)
    terms = _compute_terms(directions)
    terms = terms - terms[:, :1]
    return np.linalg.solve(terms @ terms.T + _RIDGE * np.eye(TERM_COUNT), terms @ np.log(ratios))


def _compute_wall_resolution(cell: UnitCell) -> float:
    return MIN_VOXELS_ACROSS[cell.level_set.architecture] / max(cell.min_wall, 1e-9)


def _compute_terms(directions: np.ndarray) -> np.ndarray:
    """Return the quartic invariants of cubic symmetry, shape (`TERM_COUNT`, ...)."""
    p, d, t = directions[0], directions[1:4], directions[4:]
    p2, d2, t2 = p * p, d * d, t * t
    distortion, shear = d2.sum(axis=0), t2.sum(axis=0)
    return np.array(
        [
            p2 * p2,
            p2 * distortion,
            p2 * shear,
            distortion * distortion,
            distortion * shear,
            shear * shear,
            (t2 * t2).sum(axis=0),
            (d2 * t2).sum(axis=0),
            p * d.prod(axis=0),
            p * t.prod(axis=0),
            p * (d * t2).sum(axis=0),
        ]
    )


@cache
def _load_coefficients(level_set: LevelSet) -> tuple[np.ndarray, np.ndarray]:
    """Return the densities, and the coefficients at each, shape (densities, `TERM_COUNT`)."""
    if level_set.is_builtin:
        _, *rows = csv.reader((files(__package__) / "yield_surfaces.csv").read_text().splitlines())
        key = [level_set.surface.name, level_set.architecture]
        table = np.array([row[2:] for row in rows if row[:2] == key], float)
        return table[:, 0], table[:, 1:]
    cells = [
        UnitCell(level_set, pct) for pct in DENSITIES_PCT if pct > level_set.density_limits_pct[0]
    ]
    cells = [cell for cell in cells if _compute_wall_resolution(cell) <= MAX_RESOLUTION]
    coefficients = np.reshape([fit_coefficients(cell) for cell in cells], (-1, TERM_COUNT))
    return np.array([cell.density_pct for cell in cells]), coefficients
