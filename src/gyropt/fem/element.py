"""The eight-node trilinear brick element, integrated at 2×2×2 Gauss points.

Strains and stresses are in Voigt order (xx, yy, zz, yz, xz, xy), with engineering shear strains.
An element's 24 displacements are its corners' x components, then their y, then their z.
"""

import math
from itertools import product

import numpy as np

VOIGT = ((0, 0), (1, 1), (2, 2), (1, 2), (0, 2), (0, 1))
CORNERS = np.array(list(product((0, 1), repeat=3)))
GAUSS_POINTS = 0.5 + (CORNERS - 0.5) / np.sqrt(3)


class BrickElement:
    """The reference element of a uniform grid.

    Parameters
    ----------
    size : tuple of float
        The edge lengths along x, y and z.

    Attributes
    ----------
    B : ndarray, shape (8, 6, 24)
        The strain-displacement matrix at each Gauss point.
    """

    def __init__(self, size: tuple[float, ...] = (1.0, 1.0, 1.0)) -> None:
        self.size = np.array(size, float)
        self.volume = math.prod(size)
        self.B = np.array([self._build_strain_matrix(point) for point in GAUSS_POINTS])

    def compute_stiffness(self, C: np.ndarray) -> np.ndarray:
        """Return ∫ Bᵀ C B dV, shaped (24, 24)."""
        return self.volume * np.mean(self.B.mT @ C @ self.B, axis=0)

    def _build_strain_matrix(self, point: np.ndarray) -> np.ndarray:
        """Return B, shaped (6, 24), at an interior point of the unit cube."""
        factors = np.where(CORNERS, point, 1 - point)  # the 1-D shape functions
        gradients = (2 * CORNERS - 1) / self.size * factors.prod(axis=1, keepdims=True) / factors
        B = np.zeros((6, 3, 8))
        for component, (i, j) in enumerate(VOIGT):
            B[component, i] = gradients[:, j]
            B[component, j] = gradients[:, i]
        return B.reshape(6, 24)


def compute_affine_displacement(points: np.ndarray) -> np.ndarray:
    """Return the displacement of `points` under each unit strain, shaped (3, points, 6)."""
    displacement = np.zeros((3, len(points), 6))
    for component, (i, j) in enumerate(VOIGT):
        displacement[i, :, component] += points[:, j] / 2
        displacement[j, :, component] += points[:, i] / 2
    return displacement
