"""The linear terms of the model, and their priors.

Each latent quantity of `readings` is a sum of terms. A term is a set of features times weights
that the fit estimates. Its `sd` is that of a logarithm, except for walls (mm) and the rig's roots.
Each feature function returns an array of shape (features, rows).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from gyropt.core import CELL, DENSITY, HATCH, LAYER, POWER, PROCESS, SPEED
from gyropt.models.lab_aware.labs import NEW
from gyropt.models.lab_aware.readings import RIG_MODULUS_MPA, Latent, compute_softplus
from gyropt.models.lab_aware.specimens import Specimens
from gyropt.physics import STABLE_KEYHOLE_NUMBER
from gyropt.unit_cell import PRINTED_MODULUS_RATIO

# A new lab has no mean cell size, and its intercept already holds most of that uncertainty.
_NEW_LAB_CELL_FACTOR = 0.4
_KEYHOLE_SOFTPLUS_WIDTH = 0.1  # the limit is known to about 10 %
# Radial bases span these ranges, each with this many overlapping Gaussians.
_DENSITY_RANGE_PCT, _ENERGY_RANGE_J_MM3, _GAUSSIAN_COUNT = (5, 100), (20, 320), 6


def make_intercept(specimens: Specimens) -> np.ndarray:
    return np.ones((1, len(specimens)))


def encode_lattice(specimens: Specimens) -> np.ndarray:
    return _encode_one_hot(specimens.groups.lattice, specimens.encoder.max_lattice_count)


def encode_condition(specimens: Specimens) -> np.ndarray:
    return _encode_one_hot(specimens.groups.condition, specimens.encoder.max_condition_count)


def encode_non_gyroid(specimens: Specimens) -> np.ndarray:
    return np.array([1 - specimens.is_gyroid])


def encode_alloy(specimens: Specimens) -> np.ndarray:
    return _encode_one_hot(specimens.groups.alloy, len(specimens.encoder.alloys))


def encode_alloy_geometry(specimens: Specimens) -> np.ndarray:
    """Return each alloy's trends with architecture, density in each one, and cell size."""
    is_sheet, deviations = specimens.is_sheet, specimens.global_deviations
    density = deviations[DENSITY]
    trends = [2 * is_sheet - 1, is_sheet * density, (1 - is_sheet) * density, deviations[CELL]]
    return np.vstack([encode_alloy(specimens) * trend for trend in trends])


def compute_relative_stiffness(specimens: Specimens) -> np.ndarray:
    return np.array([np.log(specimens.reference_modulus_mpa / RIG_MODULUS_MPA)])


def compute_lack_of_fusion(specimens: Specimens) -> np.ndarray:
    return np.array([-np.log(specimens.fused_fraction)])


def compute_keyhole_excess(specimens: Specimens) -> np.ndarray:
    log_ratio = np.log(specimens.keyhole_number / STABLE_KEYHOLE_NUMBER)
    return np.array([compute_softplus(log_ratio, _KEYHOLE_SOFTPLUS_WIDTH)])


def get_wall_mm(specimens: Specimens) -> np.ndarray:
    return np.array([specimens.wall_mm])


def get_density_deviation(specimens: Specimens) -> np.ndarray:
    return np.array([specimens.lab_deviations[DENSITY]])


def compute_density_basis(specimens: Specimens) -> np.ndarray:
    return _compute_radial_basis(specimens.log_settings[DENSITY], *_DENSITY_RANGE_PCT)


def compute_cell_deviation(specimens: Specimens) -> np.ndarray:
    factor = np.where(specimens.groups.lab == NEW, _NEW_LAB_CELL_FACTOR, 1)
    return np.array([specimens.lab_deviations[CELL] * factor])


def compute_known_lab_cell_deviation(specimens: Specimens) -> np.ndarray:
    return np.array([specimens.lab_deviations[CELL] * (specimens.groups.lab != NEW)])


def get_process_deviations(specimens: Specimens) -> np.ndarray:
    return np.array([specimens.lab_deviations[name] for name in PROCESS])


def compute_energy_deviation(specimens: Specimens) -> np.ndarray:
    return np.array([_compute_log_energy(specimens.lab_deviations)])


def compute_energy_basis(specimens: Specimens) -> np.ndarray:
    return _compute_radial_basis(_compute_log_energy(specimens.log_settings), *_ENERGY_RANGE_J_MM3)


def encode_unknown_settings(specimens: Specimens) -> np.ndarray:
    """Return the root of their count, so that each unknown setting adds an equal variance."""
    return np.array([np.sqrt(specimens.unknown_setting_count)])


def _encode_one_hot(indices: np.ndarray, known_count: int) -> np.ndarray:
    """Return a feature for each known value, and one for a new value."""
    return indices == np.arange(known_count + 1)[:, None]


def _compute_log_energy(logs: Mapping[str, np.ndarray]) -> np.ndarray:
    return logs[POWER] - logs[SPEED] - logs[HATCH] - logs[LAYER]


def _compute_radial_basis(log_x: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return overlapping Gaussians, whose sum with random weights is a smooth random curve."""
    centers, spacing = np.linspace(np.log(low), np.log(high), _GAUSSIAN_COUNT, retstep=True)
    return np.exp(-0.5 * ((log_x - centers[:, None]) / (0.75 * spacing)) ** 2)


@dataclass(frozen=True)
class Term:
    """A weight for each feature, with the prior Normal(mean, sd²).

    The weighted sum is added to each latent quantity in `loadings`, times its loading.
    """

    compute_features: Callable[[Specimens], np.ndarray]
    loadings: Mapping[Latent, float]
    sd: float
    mean: float = 0.0


STIFFNESS, STRENGTH = {Latent.STIFFNESS: 1.0}, {Latent.STRENGTH: 1.0}
INTEGRITY = STIFFNESS | STRENGTH  # missing or porous metal reduces both equally
THICKNESS = {Latent.WALL: 1.0, Latent.LOADED_WALL: 0.6}  # the rest is roughness and stuck powder
SPRING, SEATING, CONTACT = {Latent.SPRING: 1.0}, {Latent.SEATING: 1.0}, {Latent.CONTACT: 1.0}

# No shared term sets the lattice modulus: an unknown strain method confounds it with the rig.
SHARED_TERMS = [
    Term(encode_alloy, STRENGTH, 0.3),
    Term(encode_alloy_geometry, STRENGTH, 0.15),
    Term(compute_lack_of_fusion, INTEGRITY, 0.3, mean=-1),  # unfused metal carries no load
    Term(compute_keyhole_excess, STRENGTH, 1, mean=-0.5),
    # A lab keeps its coupon's size, so larger cells are fewer, and more of them lie at a face.
    Term(compute_known_lab_cell_deviation, {Latent.STRENGTH: -1, Latent.CONTACT: 1}, 0.3, mean=0.2),
    # Stiffer lattices are tested on larger frames, but lose more to uneven platens.
    Term(make_intercept, SPRING, 0.3, mean=1.4),
    Term(compute_relative_stiffness, SPRING, 0.1, mean=-0.15),
    Term(compute_relative_stiffness, SEATING, 0.1, mean=0.25),
]
LAB_TERMS = [
    # The metal. Strength varies most, since labs also define yield differently.
    Term(make_intercept, INTEGRITY, 0.12),
    Term(make_intercept, STIFFNESS, 0.12, mean=np.log(PRINTED_MODULUS_RATIO)),
    Term(make_intercept, STRENGTH, 0.3),
    Term(encode_condition, STRENGTH, 0.12),  # heat treatment hardly changes the modulus
    Term(encode_condition, STIFFNESS, 0.02),
    # The walls, which are off by about one powder particle, and by more under a wider melt pool.
    Term(make_intercept, THICKNESS, 0.04),
    Term(make_intercept, {Latent.LOADED_WALL: 1}, 0.015),
    Term(get_wall_mm, THICKNESS, 0.04),
    Term(compute_energy_deviation, THICKNESS, 0.03),
    # The rig. Higher loads seat the platens better.
    Term(make_intercept, SPRING, 0.7),
    Term(make_intercept, SEATING, 0.4, mean=0.5),
    Term(get_density_deviation, SPRING, 0.05, mean=-0.1),
    Term(get_density_deviation, CONTACT, 0.1),
    # Deviations from the ideal curves.
    Term(encode_lattice, INTEGRITY, 0.08),
    Term(encode_lattice, STRENGTH, 0.06),
    Term(encode_non_gyroid, INTEGRITY, 0.08),  # published tests validate only the gyroid's curves
    Term(get_density_deviation, INTEGRITY, 0.12),
    Term(get_density_deviation, STRENGTH, 0.08),
    Term(compute_density_basis, INTEGRITY, 0.06),
    Term(compute_cell_deviation, INTEGRITY, 0.3),
    # The process window.
    Term(get_process_deviations, INTEGRITY, 0.15),
    Term(compute_energy_deviation, STRENGTH, 0.1),  # cooling rate sets grain size, hence strength
    Term(compute_energy_basis, INTEGRITY, 0.05),
    Term(compute_lack_of_fusion, INTEGRITY, 0.4),  # spot size and contour scans move the threshold
    Term(encode_unknown_settings, INTEGRITY, 0.1),
]


class DesignMatrix:
    """The features of all terms for some specimens. The shared weights come first, then a lab's.

    Attributes
    ----------
    features : ndarray, shape (rows, weights)
    loadings : ndarray, shape (weights, Latent)
    prior_mean, prior_sd, is_intercept : ndarray, shape (weights,)
    shared_count : int
        The number of shared weights.
    """

    def __init__(self, specimens: Specimens) -> None:
        terms = SHARED_TERMS + LAB_TERMS
        functions = [term.compute_features for term in terms]
        features = {function: function(specimens) for function in set(functions)}
        self.features = np.vstack([features[function] for function in functions]).T
        weight_counts = [len(features[function]) for function in functions]
        self.shared_count = sum(weight_counts[: len(SHARED_TERMS)])

        def repeat_per_weight(term_values: list) -> np.ndarray:
            return np.repeat(term_values, weight_counts, axis=0)

        self.loadings = repeat_per_weight(
            [[term.loadings.get(latent, 0) for latent in Latent] for term in terms]
        )
        self.prior_mean = repeat_per_weight([term.mean for term in terms])
        self.prior_sd = repeat_per_weight([term.sd for term in terms])
        self.is_intercept = repeat_per_weight([item is make_intercept for item in functions])

    def compute_latent(self, weights: np.ndarray) -> np.ndarray:
        """Return the latent quantities, shape (rows, Latent), from `weights` (rows, weights)."""
        return (self.features * weights) @ self.loadings

    def compute_jacobian(
        self, latent_jacobian: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return the Jacobian of `rows` by the weights, shape (rows, readings, weights).

        `latent_jacobian` is that by the latent quantities, shape (rows, readings, Latent).
        """
        row_count, reading_count, latent_count = latent_jacobian.shape
        jacobian = latent_jacobian.reshape(-1, latent_count) @ self.loadings.T
        jacobian = jacobian.reshape(row_count, reading_count, -1)
        jacobian *= np.ascontiguousarray(self.features[rows])[:, None, :]
        return jacobian
