"""Isotropic elasticity and perfect von Mises plasticity, for a periodic cell.

Stresses are in units of the yield strength and strains in units of the yield strain, so that
Young's modulus is 1.
"""

import numpy as np

from gyropt.fem.element import BrickElement

# The three eigenspaces of a cubic stiffness, each with one modulus. The rows are orthonormal as
# tensors, so the five deviatoric components have the deviator's norm.
DILATATION = np.array([[1, 1, 1, 0, 0, 0]]) / np.sqrt(3)
DISTORTION = np.array([[1, 1, -2, 0, 0, 0], [1, -1, 0, 0, 0, 0]]) / np.sqrt([[6], [2]])
SHEAR = np.eye(6)[3:] / np.sqrt(2)
DEVIATOR = np.vstack([DISTORTION, SHEAR])
PROJECTIONS = np.array([mode.T @ mode for mode in (DILATATION, DISTORTION, SHEAR)])

YIELD_RADIUS = (2 / 3) ** 0.5  # the norm of the stress deviator under a uniaxial stress of 1
_MIN_ELASTIC_RETURN_FACTOR = 1 - 1e-6  # a larger factor differs from 1 by rounding only


def compute_isotropic_moduli(poisson: float) -> np.ndarray:
    """Return (3K, 2G, 2G) for a Young's modulus of 1."""
    return 1 / np.array([1 - 2 * poisson, 1 + poisson, 1 + poisson])


def build_stiffness_matrix(moduli: np.ndarray) -> np.ndarray:
    """Return C, shaped (6, 6), from the moduli of dilatation, distortion and shear."""
    return np.tensordot(moduli, PROJECTIONS, axes=1)


def compute_von_mises(stress: np.ndarray) -> np.ndarray:
    """Return the equivalent stress of stresses shaped (6, elements)."""
    xx, yy, zz, yz, xz, xy = stress
    normal = (xx - yy) ** 2 + (yy - zz) ** 2 + (zz - xx) ** 2
    return np.sqrt(normal / 2 + 3 * (yz**2 + xz**2 + xy**2))


class VonMisesPlasticity:
    """Perfect von Mises plasticity, integrated by radial return at the Gauss points.

    Deviators are shaped (5, 8 Gauss points, elements), and scaled so that their squared norm is
    twice the deviatoric energy density. In those units, stress equals elastic strain.
    """

    def __init__(self, element: BrickElement, poisson: float, element_count: int) -> None:
        dilatation, distortion, _ = compute_isotropic_moduli(poisson)
        self._radius = np.float32(YIELD_RADIUS / np.sqrt(distortion))
        B = np.sqrt(distortion) * (DEVIATOR @ element.B)
        self._B = B.transpose(1, 0, 2).reshape(-1, 24).astype(np.float32)
        self._weighted_BT = self._B.T * np.float32(element.volume / len(element.B))
        volumetric_stiffness = element.compute_stiffness(dilatation * PROJECTIONS[0])
        self._volumetric_stiffness = volumetric_stiffness.astype(np.float32)
        self._plastic_strain = np.zeros((5, 8, element_count), np.float32)  # last committed step
        self._trial_stress = np.zeros_like(self._plastic_strain)
        self._return_factor = np.ones((8, element_count), np.float32)  # stress / trial stress
        self._flow_factor = np.zeros_like(self._return_factor)  # 1 / |trial stress|², if plastic

    def compute_forces(self, batch: slice, u: np.ndarray) -> np.ndarray:
        """Return the element forces at displacements `u`, both shaped (24, elements).

        This updates the trial state of the elements in `batch`.
        """
        trial = (self._B @ u).reshape(5, 8, -1) - self._plastic_strain[..., batch]
        self._trial_stress[..., batch] = trial
        trial_norm = np.maximum(_compute_norm(trial), self._radius)
        factor = self._return_factor[:, batch] = self._radius / trial_norm
        self._flow_factor[:, batch] = (factor < _MIN_ELASTIC_RETURN_FACTOR) / trial_norm**2
        return self._integrate_stress(factor * trial, u)

    def apply_tangent(self, batch: slice, du: np.ndarray) -> np.ndarray:
        """Return the consistent tangent at the trial state times `du`, shaped (24, elements)."""
        trial, stress = self._trial_stress[..., batch], (self._B @ du).reshape(5, 8, -1)
        stress -= self._flow_factor[:, batch] * _ddot(trial, stress) * trial
        stress *= self._return_factor[:, batch]
        return self._integrate_stress(stress, du)

    def commit_step(self) -> None:
        """Add the trial state's plastic increment to the plastic strain."""
        self._plastic_strain += (1 - self._return_factor) * self._trial_stress

    def compute_equivalent_stress(self) -> np.ndarray:
        """Return each element's mean von Mises stress at the trial state."""
        stress_norm = self._return_factor * _compute_norm(self._trial_stress)
        return np.mean(stress_norm, axis=0) / self._radius

    def compute_equivalent_plastic_strain(self) -> np.ndarray:
        """Return each element's mean equivalent plastic strain at the last committed step."""
        return _compute_norm(self._plastic_strain).mean(axis=0) * self._radius

    def _integrate_stress(self, deviator: np.ndarray, u: np.ndarray) -> np.ndarray:
        """Return ∫ Bᵀ σ dV. The volumetric part of σ stays elastic."""
        deviatoric_forces = self._weighted_BT @ deviator.reshape(len(self._B), -1)
        return deviatoric_forces + self._volumetric_stiffness @ u


def _ddot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the double contraction a : b of two fields of deviators."""
    return np.einsum("cpe,cpe->pe", a, b)


def _compute_norm(deviator: np.ndarray) -> np.ndarray:
    return np.sqrt(_ddot(deviator, deviator))
