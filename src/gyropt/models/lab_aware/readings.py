"""The observation model: from latent quantities to a specimen's properties and test readings.

    printed density  = drawn density × (1 + WALL / wall) ^ wall exponent
    lattice modulus  = ideal modulus at the density that LOADED_WALL gives × exp(STIFFNESS)
    yield strength   = ideal strength at that density × exp(STRENGTH)
    1 / test modulus = exp(SEATING² + CONTACT) / lattice modulus + SPRING² / RIG_MODULUS_MPA

The last line applies to crosshead readings; any other reads the lattice modulus. The load frame is
a spring in series, and platens that seat badly scale the reading by a factor. SPRING and SEATING
are square roots, so that a few rigs may be very compliant. A negative one contributes nothing.
"""

from enum import IntEnum

import numpy as np

from gyropt.core import DENSITY, LATTICE_MODULUS, MEASURED_DENSITY, MODULUS, YIELD
from gyropt.models.lab_aware.specimens import Specimens
from gyropt.unit_cell import compute_log_wall_growth


class Latent(IntEnum):
    """The columns of an array of latent quantities."""

    STIFFNESS = 0
    STRENGTH = 1
    WALL = 2  # printed minus drawn wall thickness, in mm
    LOADED_WALL = 3  # the part of that which carries load
    SPRING = 4
    SEATING = 5
    CONTACT = 6  # a logarithmic loss in the reading, of either sign


MEASURED = [MODULUS, YIELD, MEASURED_DENSITY]
READINGS = [*MEASURED, LATTICE_MODULUS]

RIG_LATENTS = [Latent.SPRING, Latent.SEATING]
RIG_MODULUS_MPA = 10_000.0  # a SPRING of 1 is a 150 kN/mm frame under a 15 mm cube
_RIG_SOFTPLUS_WIDTH = 0.1  # keeps a gradient at zero, so that a fit can leave a rigid rig

# Three-point Gauss-Hermite quadrature, and its tensor product over RIG_LATENTS.
_NODES, _WEIGHTS = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
_RIG_NODES = np.reshape(np.meshgrid(_NODES, _NODES), (len(RIG_LATENTS), -1))
_RIG_WEIGHTS = np.outer(_WEIGHTS, _WEIGHTS).ravel()


def compute_log_readings(
    specimens: Specimens, latent: np.ndarray, rig_sd: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the logarithms of READINGS, and their Jacobian with respect to `latent`.

    Parameters
    ----------
    specimens : Specimens
    latent : ndarray, shape (rows, Latent)
    rig_sd : ndarray, shape (rows, RIG_LATENTS), optional
        Where it is positive, no test has measured the rig, and the test modulus is averaged over a
        normal distribution of rigs with this standard deviation.

    Returns
    -------
    log_readings : ndarray, shape (rows, READINGS)
    jacobian : ndarray, shape (rows, READINGS, Latent)
    """
    log = np.empty((len(READINGS), len(specimens)))
    jacobian = np.zeros((len(READINGS), len(Latent), len(specimens)))
    test, strength, density, lattice = map(
        READINGS.index, (MODULUS, YIELD, MEASURED_DENSITY, LATTICE_MODULUS)
    )
    wall_exponent = specimens.wall_exponent

    growth, d_growth = compute_log_wall_growth(latent[:, Latent.WALL], specimens.wall_mm)
    log[density] = specimens.log_settings[DENSITY] + wall_exponent * growth
    jacobian[density, Latent.WALL] = wall_exponent * d_growth

    growth, d_growth = compute_log_wall_growth(latent[:, Latent.LOADED_WALL], specimens.wall_mm)
    for reading, offset, log_ideal, exponent in (
        (lattice, Latent.STIFFNESS, specimens.log_ideal_modulus, specimens.modulus_exponent),
        (strength, Latent.STRENGTH, specimens.log_ideal_yield, specimens.yield_exponent),
    ):
        log[reading] = log_ideal + latent[:, offset] + exponent * wall_exponent * growth
        jacobian[reading, offset] = 1
        jacobian[reading, Latent.LOADED_WALL] = exponent * wall_exponent * d_growth

    log_seated, rig = log[lattice] - latent[:, Latent.CONTACT], latent[:, RIG_LATENTS].T
    log[test], d_lattice, d_rig = _compute_crosshead_reading(log_seated, rig)
    if rig_sd is not None and len(rows := np.flatnonzero(rig_sd[:, 0])):
        node_rigs = rig[:, None, rows] + _RIG_NODES[:, :, None] * rig_sd[rows].T[:, None]
        node_logs, node_d_lattice, _ = _compute_crosshead_reading(log_seated[rows], node_rigs)
        log[test, rows], d_lattice[rows] = _RIG_WEIGHTS @ node_logs, _RIG_WEIGHTS @ node_d_lattice
        d_rig[:, rows] = (_RIG_WEIGHTS * _RIG_NODES) @ node_logs / rig_sd[rows].T
    is_crosshead = specimens.is_crosshead
    log[test] = np.where(is_crosshead, log[test], log[lattice])
    jacobian[test] = np.where(is_crosshead, d_lattice, 1) * jacobian[lattice]
    jacobian[test, RIG_LATENTS] = is_crosshead * d_rig
    jacobian[test, Latent.CONTACT] = is_crosshead * -d_lattice
    return log.T, jacobian.transpose(2, 0, 1)


def compute_softplus(x: np.ndarray, width: float) -> np.ndarray:
    """Return max(x, 0), smoothed over `width`."""
    return np.maximum(x, 0) + width * np.log1p(np.exp(-np.abs(x) / width))


def _compute_crosshead_reading(
    log_lattice: np.ndarray, rig: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log test modulus, and its derivatives by `log_lattice` and by each of `rig`."""
    roots = compute_softplus(rig, _RIG_SOFTPLUS_WIDTH)
    (spring, seating), d_squares = roots**2, roots * (1 + np.tanh(rig / _RIG_SOFTPLUS_WIDTH / 2))
    lattice_per_mpa, frame_per_mpa = np.exp(seating - log_lattice), spring / RIG_MODULUS_MPA
    test_mpa = 1 / (lattice_per_mpa + frame_per_mpa)
    d_lattice = test_mpa * lattice_per_mpa  # the lattice's fraction of the total compliance
    d_rig = -d_squares * np.array([test_mpa / RIG_MODULUS_MPA, d_lattice])
    return np.log(test_mpa), d_lattice, d_rig
