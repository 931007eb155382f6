"""The preconditioner for a periodic cell: the exact inverse stiffness of a fully solid cell.

The stiffness of a solid periodic grid is translation-invariant, so the Fourier transform reduces it
to one 3×3 block for each wave vector. The CG iteration count then depends on the lattice's
geometry, and hardly on the resolution.
"""

import numpy as np
from numpy import fft

from gyropt.fem.material import compute_isotropic_moduli


class FftPreconditioner:
    """Maps nodal forces, shaped (3, nodes), to their displacements in a fully solid cell.

    Parameters
    ----------
    shape : tuple of int
        The grid: (n, n, n) for a whole cell, or (n/2, n, n) for half of a body-centred one.
    node_indices : ndarray, shape (nodes,)
        Each node's flat index in the grid.
    poisson : float
    """

    def __init__(self, shape: tuple[int, ...], node_indices: np.ndarray, poisson: float) -> None:
        self._shape, self._node_indices = shape, node_indices
        layer_count, n, _ = shape
        self._transform = _HartleyTransform(n) if n % 2 else _FourierTransform(layer_count, n)
        angles = [2 * np.pi * wavenumber / n for wavenumber in self._transform.wavenumbers]
        self._compliance = _compute_spectral_compliance(angles, poisson)

    def __call__(self, forces: np.ndarray) -> np.ndarray:
        grid, spectra = np.zeros(self._shape, np.float32), []
        for component, nodal_forces in enumerate(forces):
            grid.reshape(-1)[self._node_indices] = nodal_forces
            spectra.append(self._transform.apply_forward(grid, component))
        displacement = np.empty_like(forces)
        for component, row in enumerate(self._compliance):
            spectrum = row[0] * spectra[0]
            spectrum += row[1] * spectra[1]
            spectrum += row[2] * spectra[2]
            grid = self._transform.apply_inverse(spectrum, component)
            displacement[component] = grid.take(self._node_indices)
        return displacement


class _FourierTransform:
    """The real FFT of an even grid.

    Each call passes `norm`: without it, NumPy promotes float32 and is ten times slower.
    """

    def __init__(self, layer_count: int, n: int) -> None:
        kx, ky, kz = np.ix_(np.arange(layer_count), np.arange(n), np.arange(n // 2 + 1))
        # A body-centred field has only wave vectors with an even kx + ky + kz. Where ky + kz is
        # odd, a shift of kx by one makes the wave periodic over the half cell.
        kx_shift = (ky + kz) % 2 * (layer_count < n)
        self.wavenumbers = kx * (n // layer_count) + kx_shift, ky, kz
        self._n = n
        self._phase = np.exp(-2j * np.pi * kx * kx_shift / n).astype(np.complex64)

    def apply_forward(self, grid: np.ndarray, component: int) -> np.ndarray:
        spectrum = fft.rfft(grid, norm="ortho")
        fft.fft(spectrum, axis=1, norm="ortho", out=spectrum)
        spectrum *= self._phase
        return fft.fft(spectrum, axis=0, norm="ortho", out=spectrum)

    def apply_inverse(self, spectrum: np.ndarray, component: int) -> np.ndarray:
        fft.ifft(spectrum, axis=0, norm="ortho", out=spectrum)
        spectrum *= self._phase.conj()
        fft.ifft(spectrum, axis=1, norm="ortho", out=spectrum)
        return fft.irfft(spectrum, self._n, norm="ortho")


class _HartleyTransform:
    """Real matrix products for an odd grid, whose large prime factors slow the FFT.

    The basis is cos + sin, except along the axis of the vector's component, where it is cos − sin.
    Differentiation maps one to the other, so the spectral compliance equals the Fourier one. Each
    matrix is symmetric and its own inverse.
    """

    def __init__(self, n: int) -> None:
        k = np.arange(n)
        self.wavenumbers = np.ix_(k, k, k)
        angle = 2 * np.pi * np.outer(k, k) / n
        self._transverse, self._longitudinal = (
            ((np.cos(angle) + sign * np.sin(angle)) / n**0.5).astype(np.float32) for sign in (1, -1)
        )

    def apply_forward(self, grid: np.ndarray, component: int) -> np.ndarray:
        x, y, z = (
            self._longitudinal if axis == component else self._transverse for axis in range(3)
        )
        return (x @ (y @ (grid @ z)).reshape(len(grid), -1)).reshape(grid.shape)

    apply_inverse = apply_forward


def _compute_spectral_compliance(angles: list[np.ndarray], poisson: float) -> np.ndarray:
    """Return the inverse of a solid grid's stiffness at each wave vector, shaped (3, 3, ...)."""
    bulk_modulus, shear_modulus = (compute_isotropic_moduli(poisson)[:2] / [3, 2]).tolist()
    # The Fourier symbols of a linear element's ∫N'N', ∫N'N and ∫NN along each axis.
    laplace = [(2 - 2 * np.cos(angle)).astype(np.float32) for angle in angles]
    derivative = [np.sin(angle).astype(np.float32) for angle in angles]
    mass = [1 - symbol / 6 for symbol in laplace]

    def compute_symbol(i: int, j: int) -> np.ndarray:
        """Return the symbol of ∫ ∂ᵢN ∂ⱼN dV."""
        if i == j:
            return laplace[i] * mass[i - 1] * mass[i - 2]
        return derivative[i] * derivative[j] * mass[3 - i - j]

    stiffness = np.array([[compute_symbol(i, j) for j in range(3)] for i in range(3)])
    laplacian = np.trace(stiffness)
    stiffness *= bulk_modulus + shear_modulus / 3
    stiffness[range(3), range(3)] += shear_modulus * laplacian

    cofactors = np.array([np.cross(stiffness[i - 2], stiffness[i - 1], axis=0) for i in range(3)])
    determinant = np.sum(stiffness[0] * cofactors[0], axis=0)
    determinant[0, 0, 0] = np.inf  # projects out the rigid translation
    return cofactors / determinant
