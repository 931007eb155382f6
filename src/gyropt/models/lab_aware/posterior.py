"""The posterior of the weights: a Laplace approximation with estimated variance components.

Each iteration takes a Gauss-Newton step for the weights, with a backtracking line search, and then
re-estimates the variances of specimens, builds and labs. The fit ends when both have converged.
"""

from dataclasses import dataclass, replace

import numpy as np

from gyropt.core import MEASURED_DENSITY, MODULUS, YIELD, ConvergenceError
from gyropt.models.lab_aware.labs import NEW
from gyropt.models.lab_aware.readings import MEASURED, RIG_LATENTS, compute_log_readings
from gyropt.models.lab_aware.ridge import NestedRidge
from gyropt.models.lab_aware.specimens import Specimens
from gyropt.models.lab_aware.terms import DesignMatrix

# Prior standard deviations of logarithms. Replicates from one plate agree to a few per cent.
_SPECIMEN_SD = {MODULUS: 0.03, YIELD: 0.04, MEASURED_DENSITY: 0.01}
_CROSSHEAD_SD = _SPECIMEN_SD | {MODULUS: 0.055}  # each specimen seats on the platens differently
# Another plate has other powder and gas flow. Each effect: its sd, and the readings that it shifts.
_BUILD_EFFECTS = [
    (0.05, [MODULUS, YIELD]),
    (0.02, [MODULUS]),
    (0.06, [YIELD]),
    (0.015, [MEASURED_DENSITY]),
]
_BUILD_SD = np.array([sd for sd, _ in _BUILD_EFFECTS])
_BUILD_LOADINGS = np.array(  # (MEASURED, effects)
    [[name in names for _, names in _BUILD_EFFECTS] for name in MEASURED], float
)
DEGREES_OF_FREEDOM = 5  # of Student's t; so few give an outlying specimen, build or lab low weight
_PRIOR_SAMPLE_SIZE = 3  # the prior standard deviations count as this many observations in a lab

MAX_ITERATIONS = 500  # fits take 10 to 40
_STEP_TOLERANCE = 0.1  # the largest change in a weight or a reading, in standard deviations
_VARIANCE_TOLERANCE = 0.03  # relative change in a standard deviation; none is known nearly so well
_MAX_STEP_FOR_VARIANCES = 6  # variances are re-estimated only after a step that is shorter
_UNDAMPED_UPDATES = 12  # later variance updates are damped increasingly, or they may oscillate
_MAX_BACKTRACKS = 20
_ARMIJO_CONSTANT = 0.7  # full steps can oscillate between a compliant lattice and a compliant rig


def get_specimen_sd(is_crosshead: np.ndarray) -> np.ndarray:
    """Return the prior standard deviations of specimens, shape (rows, MEASURED)."""
    direct_sd, crosshead_sd = (
        [sd[name] for name in MEASURED] for sd in (_SPECIMEN_SD, _CROSSHEAD_SD)
    )
    return np.where(is_crosshead[:, None], crosshead_sd, direct_sd)


@dataclass(frozen=True)
class _VarianceFactors:
    """Factors on the prior variances of the members of one level: specimens, builds or labs.

    A lab has a factor for each component. A member's own factor gives the level its heavy tails.
    """

    member_labs: np.ndarray  # (members,)
    lab_factors: np.ndarray  # (labs, components)
    member_factors: np.ndarray  # (members,)

    @classmethod
    def from_prior(cls, member_labs: np.ndarray, component_count: int) -> _VarianceFactors:
        lab_factors = np.ones((member_labs.max() + 1, component_count))
        return cls(member_labs, lab_factors, np.ones(len(member_labs)))

    def compute_scale(self) -> np.ndarray:
        """Return the factor on each standard deviation, shape (members, components)."""
        return np.sqrt(self.lab_factors[self.member_labs] * self.member_factors[:, None])

    def interpolate_to(self, other: _VarianceFactors, fraction: float) -> _VarianceFactors:
        """Return the factors at `fraction` of the way to `other`, geometrically."""
        return _VarianceFactors(
            self.member_labs,
            self.lab_factors * (other.lab_factors / self.lab_factors) ** fraction,
            self.member_factors * (other.member_factors / self.member_factors) ** fraction,
        )

    def estimate_member_factors(self, z_scores: np.ndarray, dof: np.ndarray) -> _VarianceFactors:
        """Return these with new member factors, by MacKay's update.

        `z_scores` are in current standard deviations, and `dof` are their effective degrees of
        freedom. Both have shape (members, components).
        """
        squares = self.member_factors * (z_scores**2).sum(axis=1)
        factors = (DEGREES_OF_FREEDOM + squares) / (DEGREES_OF_FREEDOM + dof.sum(axis=1))
        return replace(self, member_factors=factors)

    def estimate_factors(self, z_scores: np.ndarray, dof: np.ndarray) -> _VarianceFactors:
        """Return new member and lab factors. The arguments are as in `estimate_member_factors`."""
        # Members go first, so that one mistyped value does not inflate its whole lab's variance.
        member_factors = self.estimate_member_factors(z_scores, dof).member_factors
        squares, counts = np.zeros((2, *self.lab_factors.shape))
        member_squares = (z_scores * self.compute_scale()) ** 2 / member_factors[:, None]
        np.add.at(squares, self.member_labs, member_squares)
        np.add.at(counts, self.member_labs, dof)
        lab_factors = (_PRIOR_SAMPLE_SIZE + squares) / (_PRIOR_SAMPLE_SIZE + counts)
        return _VarianceFactors(self.member_labs, lab_factors, member_factors)


@dataclass(frozen=True)
class LabPosterior:
    """The posterior that applies to one more specimen of one lab and build."""

    weights: np.ndarray  # (weights,): the shared ones, then the lab's
    covariance: np.ndarray  # (weights, weights)
    build_effect: np.ndarray  # (MEASURED,)
    build_jacobian: np.ndarray  # (MEASURED, weights): of that effect, by an error in the weights
    build_covariance: np.ndarray  # (MEASURED, MEASURED)
    specimen_scale: np.ndarray  # (MEASURED,): the factor on `get_specimen_sd`
    rig_sd: np.ndarray  # (RIG_LATENTS,): zeros if a test has measured the rig


class Posterior:
    """The joint posterior of all labs' weights and all builds' effects. The constructor fits it.

    Parameters
    ----------
    specimens : Specimens
    log_measured : ndarray, shape (rows, MEASURED)
        NaN where a reading is missing.

    Attributes
    ----------
    weights : ndarray, shape (labs, weights)
        The posterior mode. The shared weights are repeated in each row.

    Raises
    ------
    ConvergenceError
        If the fit does not converge in MAX_ITERATIONS.
    """

    def __init__(self, specimens: Specimens, log_measured: np.ndarray) -> None:
        encoder, self._specimens, self._design = (
            specimens.encoder,
            specimens,
            DesignMatrix(specimens),
        )
        self._log_measured, self._is_observed = log_measured, np.isfinite(log_measured)
        self._labs, self._builds = encoder.test_labs, encoder.test_builds
        self.weights = np.tile(self._design.prior_mean, (len(encoder), 1))
        self._effects = np.zeros((len(encoder.build_labs), len(_BUILD_SD)))
        # Weights whose features are all zero keep their prior, and are left out of the system.
        active = np.flatnonzero(self._design.features.any(axis=0))
        shared_count = np.searchsorted(active, self._design.shared_count)
        self._shared_columns, self._lab_columns = np.split(active, [shared_count])
        self._active_columns = np.r_[self._lab_columns, self._shared_columns]
        has_modulus = self._is_observed[:, MEASURED.index(MODULUS)]
        self._labs_with_measured_rig = set(self._labs[specimens.is_crosshead & has_modulus])
        self._cache: dict[tuple[int, int], LabPosterior] = {}
        if len(specimens):
            self._specimen_variance = _VarianceFactors.from_prior(self._labs, len(MEASURED))
            self._build_variance = _VarianceFactors.from_prior(encoder.build_labs, len(_BUILD_SD))
            self._lab_variance = _VarianceFactors.from_prior(np.arange(len(encoder)), 1)
            self._find_mode()

    def get_lab_posterior(self, lab: int, build: int = NEW) -> LabPosterior:
        """Return the marginal posterior for one lab and build, either of which may be NEW."""
        if (lab, build) not in self._cache:
            self._cache[lab, build] = self._compute_lab_posterior(lab, build)
        return self._cache[lab, build]

    def _compute_lab_posterior(self, lab: int, build: int) -> LabPosterior:
        design, active, shared = self._design, self._active_columns, self._shared_columns
        weights, sd = design.prior_mean.copy(), design.prior_sd
        covariance, build_sd, specimen_scale = np.eye(len(sd)), _BUILD_SD, np.ones(len(MEASURED))
        if lab != NEW:
            weights, sd = self.weights[lab], self._weight_sd[lab]
            covariance[np.ix_(active, active)] = self._ridge.compute_covariance(lab)
            build_sd = _BUILD_SD * np.sqrt(self._build_variance.lab_factors[lab])
            specimen_scale = np.sqrt(self._specimen_variance.lab_factors[lab])
        elif len(self.weights):
            weights[shared] = self.weights[0, shared]
            covariance[np.ix_(shared, shared)] = self._ridge.shared.covariance[0]
        covariance *= np.outer(sd, sd)

        loadings, effect = _BUILD_LOADINGS * build_sd, np.zeros(len(MEASURED))
        jacobian, build_covariance = np.zeros((len(MEASURED), len(sd))), loadings @ loadings.T
        if build != NEW:
            loadings, builds = _BUILD_LOADINGS * self._effect_sd[build], self._ridge.builds
            effect = _BUILD_LOADINGS @ self._effects[build]
            jacobian[:, active] = -loadings @ builds.coefficients[build, :, :-1] / sd[active]
            build_covariance = loadings @ builds.covariance[build] @ loadings.T

        rig_loadings = design.loadings[:, RIG_LATENTS].T * design.is_intercept
        rig_sd = np.sqrt(np.diag(rig_loadings @ covariance @ rig_loadings.T))
        rig_sd *= lab not in self._labs_with_measured_rig
        return LabPosterior(
            weights, covariance, effect, jacobian, build_covariance, specimen_scale, rig_sd
        )

    def _find_mode(self) -> None:
        self._update_standard_deviations()
        step_norm, variance_change, update_count = np.inf, np.inf, 0
        for _ in range(MAX_ITERATIONS):
            step_norm = self._take_gauss_newton_step()
            if step_norm < _STEP_TOLERANCE and variance_change < _VARIANCE_TOLERANCE:
                return
            if step_norm < _MAX_STEP_FOR_VARIANCES:
                update_count += 1
                relaxation = min(_UNDAMPED_UPDATES / update_count, 1) ** 2
                variance_change = self._update_variances(relaxation)
        raise ConvergenceError(
            f"The model's fit did not converge in {MAX_ITERATIONS} iterations (step "
            f"{step_norm:.2g}, tolerance {_STEP_TOLERANCE:g}; change in scatter "
            f"{variance_change:.2g}, tolerance {_VARIANCE_TOLERANCE:g}).",
            "Look for rows that contradict each other.",
        )

    def _take_gauss_newton_step(self) -> float:
        """Update the weights and effects. Return the full step's standardised max norm."""
        design, is_observed, labs = self._design, self._is_observed, self._labs
        residuals, latent_jacobian = self._compute_residuals(self.weights, self._effects)
        jacobian = design.compute_jacobian(latent_jacobian)
        deviations = self.weights - design.prior_mean
        # The unknowns of the linearised problem are the deviations from the prior mean.
        rhs = residuals + np.einsum("nrw,nw->nr", jacobian, deviations[labs])
        rhs += self._effects[self._builds] @ _BUILD_LOADINGS.T
        system = np.dstack(
            [
                _BUILD_LOADINGS * self._effect_sd[self._builds, None],
                (jacobian * self._weight_sd[labs, None])[:, :, self._active_columns],
                rhs,
            ]
        )
        self._ridge = ridge = NestedRidge(
            system[is_observed] / self._noise_sd[is_observed, None],
            self._builds[is_observed.nonzero()[0]],
            self._specimens.encoder.build_labs,
            len(_BUILD_SD),
            len(self._lab_columns),
        )
        solution = np.zeros_like(deviations)
        solution[:, self._lab_columns] = ridge.lab_weights
        solution[:, self._shared_columns] = ridge.shared_weights
        step = solution * self._weight_sd - deviations
        effect_step = ridge.effects * self._effect_sd - self._effects

        cost = self._compute_cost(residuals, self.weights, self._effects)
        predicted_decrease = cost - np.sum(ridge.shared.reduced**2)
        for step_length in 0.5 ** np.arange(_MAX_BACKTRACKS):
            trial = self.weights + step_length * step, self._effects + step_length * effect_step
            decrease = cost - self._compute_cost(self._compute_residuals(*trial)[0], *trial)
            if decrease >= _ARMIJO_CONSTANT * step_length * predicted_decrease:
                self.weights, self._effects = trial
                break

        reading_step = np.einsum("nrw,nw->nr", jacobian, step[labs])
        reading_step += effect_step[self._builds] @ _BUILD_LOADINGS.T
        return max(
            np.abs(step / self._weight_sd).max(),
            np.abs(reading_step / self._noise_sd)[is_observed].max(),
        )

    def _compute_residuals(
        self, weights: np.ndarray, effects: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return log(measured / predicted), 0 where missing, and the prediction's latent Jacobian.

        Their shapes are (rows, MEASURED) and (rows, MEASURED, Latent).
        """
        latent = self._design.compute_latent(weights[self._labs])
        log_readings, jacobian = compute_log_readings(self._specimens, latent)
        predicted = log_readings[:, : len(MEASURED)] + effects[self._builds] @ _BUILD_LOADINGS.T
        residuals = np.where(self._is_observed, self._log_measured - predicted, 0)
        return residuals, jacobian[:, : len(MEASURED)]

    def _compute_cost(
        self, residuals: np.ndarray, weights: np.ndarray, effects: np.ndarray
    ) -> float:
        """Return twice the negative log posterior, at the current variances."""
        prior = ((weights - self._design.prior_mean) / self._weight_sd) ** 2
        data = np.sum((residuals / self._noise_sd) ** 2) + np.sum((effects / self._effect_sd) ** 2)
        return data + prior[0, self._shared_columns].sum() + prior[:, self._lab_columns].sum()

    def _update_variances(self, relaxation: float) -> float:
        """Apply the fraction `relaxation` of the update. Return the largest change in a log sd."""
        ridge, is_intercept = self._ridge, self._design.is_intercept[self._lab_columns]
        residual_dof = np.zeros(self._is_observed.shape)
        residual_dof[self._is_observed] = 1 - ridge.leverage
        residual_z = self._compute_residuals(self.weights, self._effects)[0] / self._noise_sd
        weight_z = ((self.weights - self._design.prior_mean) / self._weight_sd)[
            :, self._lab_columns
        ]
        levels = self._specimen_variance, self._build_variance, self._lab_variance
        estimates = [
            self._specimen_variance.estimate_factors(residual_z, residual_dof),
            self._build_variance.estimate_factors(
                self._effects / self._effect_sd, 1 - ridge.effect_variances
            ),
            self._lab_variance.estimate_member_factors(
                weight_z[:, is_intercept], 1 - ridge.lab_weight_variances[:, is_intercept]
            ),
        ]
        self._specimen_variance, self._build_variance, self._lab_variance = (
            level.interpolate_to(estimate, relaxation)
            for level, estimate in zip(levels, estimates, strict=True)
        )
        old_sds = self._noise_sd, self._effect_sd, self._weight_sd
        self._update_standard_deviations()
        new_sds = self._noise_sd, self._effect_sd, self._weight_sd
        return max(
            np.abs(np.log(old / new)).max() for old, new in zip(old_sds, new_sds, strict=True)
        )

    def _update_standard_deviations(self) -> None:
        specimen_sd = get_specimen_sd(self._specimens.is_crosshead)
        self._noise_sd = specimen_sd * self._specimen_variance.compute_scale()
        self._effect_sd = _BUILD_SD * self._build_variance.compute_scale()
        self._weight_sd = np.tile(self._design.prior_sd, (len(self.weights), 1))
        intercepts = self._lab_columns[self._design.is_intercept[self._lab_columns]]
        self._weight_sd[:, intercepts] *= self._lab_variance.compute_scale()
