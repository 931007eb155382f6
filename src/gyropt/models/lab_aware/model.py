"""The lab-aware model's implementation of the `Model` contract."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    DENSITY,
    LAB,
    LATTICE_MODULUS,
    MATERIAL,
    MEASURED_DENSITY,
    MODULUS,
    PRINTED_DENSITY,
    PROPERTIES,
    SETTINGS,
    SURFACE,
    YIELD,
    group_indices,
    group_rows,
)
from gyropt.models.base import Model, Targets, single_blas_thread
from gyropt.models.lab_aware.labs import NEW, LabEncoder
from gyropt.models.lab_aware.posterior import (
    DEGREES_OF_FREEDOM,
    LabPosterior,
    Posterior,
    get_specimen_sd,
)
from gyropt.models.lab_aware.readings import (
    MEASURED,
    READINGS,
    RIG_LATENTS,
    Latent,
    compute_log_readings,
    compute_softplus,
)
from gyropt.models.lab_aware.specimens import Specimens
from gyropt.models.lab_aware.terms import DesignMatrix
from gyropt.models.prediction import Prediction

# For each of READINGS, the index in MEASURED whose scatter it has. No test separates a lattice's
# own scatter from its test's, so the lattice modulus is given all of the test modulus's.
_SCATTER_INDICES = [
    MEASURED.index(MODULUS if name == LATTICE_MODULUS else name) for name in READINGS
]
_CHUNK_ROWS = 4096
_JACOBIAN_CHUNK_ROWS = 256  # so that their Jacobian stays in the processor's cache
_SOFT_LIMIT_WIDTH = 0.05  # relative; a median approaches its bound smoothly, and never stops rising

_LOG_DENSITY_GRID = np.linspace(0, np.log(100), 80)
_MIN_DENSITY_EXPONENT = 0.3  # enough to outweigh any decrease between the grid's points
_CORRECTED_LATENTS = [Latent.STIFFNESS, Latent.STRENGTH, Latent.CONTACT, Latent.SPRING]


@dataclass(eq=False)
class LabAware(Model):
    """Log properties as the ideal lattice's, plus shared trends, plus each lab's own terms.

    All lattices and properties are one fit. It uses every row that has a density and a reading, and
    it is deterministic, whatever the seed. A row with no lab, or with a lab that is not in the
    training tests, is predicted for a new lab.

    Attributes
    ----------
    encoder_ : LabEncoder
    posterior_ : Posterior
    """

    responses = tuple(PRINTED_DENSITY if name == MEASURED_DENSITY else name for name in READINGS)
    supports_labs = True
    supports_any_lattice = True
    is_monotonic = True

    @single_blas_thread
    def fit(self, X: pd.DataFrame, y: Targets) -> Self:
        targets = dict(zip(PROPERTIES, self.select_targets(y).T, strict=True))
        measured = X.assign(**targets).reindex(columns=MEASURED).to_numpy(float)
        is_usable = (measured > 0).any(axis=1) & (X[DENSITY] > 0).to_numpy()
        self.unused_rows_ = list(X.index[~is_usable])
        self.encoder_ = LabEncoder(X[is_usable])
        log_measured = np.log(np.where(measured > 0, measured, np.nan))[is_usable]
        self.posterior_ = Posterior(Specimens(X[is_usable], self.encoder_), log_measured)
        self._correction = _MonotonicCorrection(self.encoder_, self.posterior_)
        return self

    def predict_distribution(self, X: pd.DataFrame) -> Prediction:
        return self.predict_responses(X).select(PROPERTIES)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.predict_responses(X, with_intervals=False).select(PROPERTIES).median

    @single_blas_thread
    def predict_responses(self, X: pd.DataFrame, *, with_intervals: bool = True) -> Prediction:
        self.check_fitted()
        log_median, bounds = np.empty((2, len(X), len(READINGS)))
        covariance = np.empty((len(X) if with_intervals else 0, len(READINGS), len(READINGS)))
        for start in range(0, len(X), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            chunk = self._linearize_rows(X.iloc[rows] if len(X) > _CHUNK_ROWS else X)
            log_median[rows], bounds[rows] = chunk.log_median, chunk.solid_bounds
            if with_intervals:
                covariance[rows] = chunk.compute_covariance()
        # The rule of mixtures: no lattice exceeds its solid's property times its metal fraction.
        is_density = np.equal(READINGS, MEASURED_DENSITY)
        printed_pct = _apply_soft_limit(log_median[:, is_density], bounds[:, is_density])
        bounds *= np.where(is_density, 1, printed_pct / 100)
        median = _apply_soft_limit(log_median, bounds)
        if not with_intervals:
            return Prediction(median, names=self.responses, upper_bound=bounds)
        scale = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
        correlation = covariance / (scale[:, :, None] * scale[:, None, :])
        return Prediction(median, scale, DEGREES_OF_FREEDOM, correlation, self.responses, bounds)

    def linearize(self, X: pd.DataFrame) -> tuple[np.ndarray, LabPosterior, np.ndarray]:
        """Return the linear Gaussian model, which gives a test's information before it is run.

        Parameters
        ----------
        X : DataFrame
            Rows of one lab, build and strain method.

        Returns
        -------
        jacobian : ndarray, shape (rows, READINGS, weights)
            Of the log readings, with respect to the weights.
        posterior : LabPosterior
        specimen_sd : ndarray, shape (MEASURED,)
            The standard deviation of one specimen's log readings.
        """
        linearization = self._linearize_rows(X)
        [(posterior, _)] = linearization.groups
        jacobian = np.concatenate([chunk for _, _, chunk in linearization.iter_jacobians()])
        specimen_sd = get_specimen_sd(linearization.is_crosshead[:1])[0]
        return jacobian, posterior, posterior.specimen_scale * specimen_sd

    def _linearize_rows(self, rows: pd.DataFrame) -> _Linearization:
        specimens = Specimens(rows, self.encoder_)
        design, labs = DesignMatrix(specimens), specimens.groups.lab
        builds = self.encoder_.encode_builds(rows, labs)
        latent, rig_sd = np.empty((len(rows), len(Latent))), np.empty((len(rows), len(RIG_LATENTS)))
        build_effects, groups = np.empty((len(rows), len(READINGS))), []
        lab_and_build = (labs + 1) * (builds.max() + 2) + builds + 1
        for _, indices in group_indices(lab_and_build):
            posterior = self.posterior_.get_lab_posterior(labs[indices[0]], builds[indices[0]])
            weighted_loadings = posterior.weights[:, None] * design.loadings
            latent[indices] = design.features[indices] @ weighted_loadings
            build_effects[indices] = posterior.build_effect[_SCATTER_INDICES]
            rig_sd[indices] = posterior.rig_sd
            groups.append((posterior, indices))
        self._correction.add_to(latent, rows, specimens)
        log_readings, latent_jacobian = compute_log_readings(specimens, latent, rig_sd)
        bounds = {YIELD: specimens.max_strength_mpa, MEASURED_DENSITY: np.full(len(rows), 100)}
        return _Linearization(
            log_readings + build_effects,
            np.column_stack([bounds.get(name, specimens.max_modulus_mpa) for name in READINGS]),
            specimens.is_crosshead,
            design,
            latent_jacobian,
            groups,
        )


@dataclass(frozen=True)
class _Linearization:
    """The model's value and derivatives for some rows, at the posterior mode."""

    log_median: np.ndarray  # (rows, READINGS), before the soft limit
    solid_bounds: np.ndarray  # (rows, READINGS): the values of solid metal
    is_crosshead: np.ndarray  # (rows,)
    design: DesignMatrix
    latent_jacobian: np.ndarray  # (rows, READINGS, Latent)
    groups: list[tuple[LabPosterior, np.ndarray]]  # each posterior, and the indices of its rows

    def iter_jacobians(self) -> Iterator[tuple[LabPosterior, np.ndarray, np.ndarray]]:
        """Yield chunks of each group: its posterior, row indices and Jacobian by the weights."""
        for posterior, indices in self.groups:
            splits = range(_JACOBIAN_CHUNK_ROWS, len(indices), _JACOBIAN_CHUNK_ROWS)
            for chunk in np.split(indices, splits):
                jacobian = self.design.compute_jacobian(self.latent_jacobian[chunk], chunk)
                if posterior.build_jacobian.any():
                    jacobian += posterior.build_jacobian[_SCATTER_INDICES]
                yield posterior, chunk, jacobian

    def compute_covariance(self) -> np.ndarray:
        """Return the covariance of a new specimen's log readings, (rows, READINGS, READINGS)."""
        covariance = np.empty((len(self.log_median), len(READINGS), len(READINGS)))
        for posterior, indices, jacobian in self.iter_jacobians():
            product = jacobian.reshape(-1, jacobian.shape[-1]) @ posterior.covariance
            covariance[indices] = product.reshape(jacobian.shape) @ jacobian.mT
        for posterior, indices in self.groups:
            covariance[indices] += _compute_noise_covariance(posterior, self.is_crosshead[indices])
        return covariance


class _MonotonicCorrection:
    """Offsets to the latent quantities that make a lab's properties rise with density.

    They are zero unless the lab's tests imply that a denser lattice is weaker. Density is nearly
    separable from the other settings, so one set of curves serves each lattice type of a lab.
    """

    def __init__(self, encoder: LabEncoder, posterior: Posterior) -> None:
        self._encoder, self._posterior = encoder, posterior
        self._curves: dict[tuple, np.ndarray] = {}

    def add_to(self, latent: np.ndarray, rows: pd.DataFrame, specimens: Specimens) -> None:
        """Add the offsets of `rows` to `latent`, shape (rows, Latent), in place."""
        labs = specimens.groups.lab
        if labs.max() == NEW:
            return
        groups = {
            tuple(key): indices
            for key, indices in group_rows(rows, [LAB, MATERIAL, SURFACE, ARCHITECTURE])
            if labs[indices[0]] != NEW
        }
        if uncached := [key for key in groups if key not in self._curves]:
            first_rows = np.array([groups[key][0] for key in uncached])
            curves = self._compute_curves(rows.iloc[first_rows], labs[first_rows])
            self._curves |= dict(zip(uncached, curves, strict=True))
        for key, indices in groups.items():
            log_density = specimens.log_settings[DENSITY][indices]
            for column, curve in zip(_CORRECTED_LATENTS, self._curves[key], strict=True):
                latent[indices, column] += np.interp(log_density, _LOG_DENSITY_GRID, curve)

    def _compute_curves(self, rows: pd.DataFrame, labs: np.ndarray) -> np.ndarray:
        """Return the offsets at each lab's mean settings, (rows, _CORRECTED_LATENTS, densities)."""
        repeats = np.repeat(np.arange(len(rows)), len(_LOG_DENSITY_GRID))
        log_means = dict(zip(SETTINGS, self._encoder.mean_log_settings[labs].T, strict=True))
        settings = {name: np.exp(values[repeats]) for name, values in log_means.items()}
        settings[DENSITY] = np.tile(np.exp(_LOG_DENSITY_GRID), len(rows))
        sweep = Specimens(rows.iloc[repeats].assign(**settings), self._encoder)
        latent = DesignMatrix(sweep).compute_latent(self._posterior.weights[labs[repeats]])
        log = dict(zip(READINGS, compute_log_readings(sweep, latent)[0].T, strict=True))
        log_seated = log[LATTICE_MODULUS] - latent[:, Latent.CONTACT]
        increasing = [log[LATTICE_MODULUS], log[YIELD], log_seated, -latent[:, Latent.SPRING]]
        min_slopes = np.array([_MIN_DENSITY_EXPONENT] * 3 + [0])
        min_increments = min_slopes[:, None, None] * np.diff(_LOG_DENSITY_GRID)
        increments = np.diff(np.reshape(increasing, (len(increasing), len(rows), -1)))
        deficits = np.maximum(min_increments - increments, 0)
        offsets = np.pad(deficits.cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])
        # Each offset is zero at the grid point nearest to the lab's mean density.
        origin = np.abs(_LOG_DENSITY_GRID - log_means[DENSITY][:, None]).argmin(axis=1)
        modulus, strength, seated, frame = offsets - offsets[:, np.arange(len(rows)), origin, None]
        return np.stack([modulus, strength, modulus - seated, -frame], axis=1)


def _apply_soft_limit(log_values: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """Return a smooth minimum of exp(`log_values`) and `limit`, which stays below `limit`."""
    return limit * np.exp(-compute_softplus(np.log(limit) - log_values, _SOFT_LIMIT_WIDTH))


def _compute_noise_covariance(posterior: LabPosterior, is_crosshead: np.ndarray) -> np.ndarray:
    """Return the covariance of a specimen about its lab's median, (rows, READINGS, READINGS)."""
    direct_sd, crosshead_sd = posterior.specimen_scale * get_specimen_sd(np.array([False, True]))
    measured = posterior.build_covariance + np.diag(direct_sd**2)
    lattice = measured[np.ix_(_SCATTER_INDICES, _SCATTER_INDICES)]
    rig = np.diag(np.pad(crosshead_sd**2 - direct_sd**2, (0, len(READINGS) - len(MEASURED))))
    return lattice + is_crosshead[:, None, None] * rig
