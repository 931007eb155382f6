"""The Gaussian posterior that device tests give for one property: stiffness or yield.

A part's response is its simulated one, times a factor for each material and a bias of the test:

    response = simulated × (w × lattice + (1 − w) × solid) × bias

where w is the elasticity to the lattice. A crosshead reads the stiffness in series with a fixture:

    1 / reading = seating / response + compliance × (contact area / reference area)^exponent
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_ndtr, logsumexp, ndtri_exp, softmax

from gyropt.core import ConvergenceError, Interval
from gyropt.models.log_normal import LogNormal

# All priors are assumed, for lack of published tests of devices whose geometry is known. Each
# standard deviation is of a logarithm.
_BIAS_SD = 0.03  # of the simulation, in every design alike
# Some tests are not what is simulated, as when a cage slips in its pockets. That bias must not be
# taken for the metal's, so each test may have this wider prior instead.
_WIDE_BIAS_SD, _WIDE_BIAS_PROBABILITY = 0.7, 0.1
_SEATING_SD = 0.1  # imperfect contact scales the part's own compliance
_AREA_EXPONENT, _AREA_EXPONENT_SD = -0.15, 0.15  # 0 for a load frame, −0.5 for indented blocks
_SOLVER_SD = 0.015  # of the part of a tested design's solver error that other designs lack
SOLID_BUILD_SD = 0.02  # of the solid metal, from build to build
_TEST_SD = 0.02  # from one test to the next, besides the lattice's scatter
# The tests weight these factors on all scatter, whose prior is log-normal.
_SCATTER_FACTORS, _SCATTER_FACTOR_SD = 2 ** np.arange(-2, 4.1, 0.25), 0.5

_MAX_ITERATIONS = 1000  # fits take 10 to 40
# Full steps oscillate if a reading is far from its prior. Aitken's rule damps them, within these.
_DAMPING_RANGE = 0.01, 0.8
_TOLERANCE = 1e-4  # on a step, in prior standard deviations
_BIAS, _SEATING, _COMPLIANCE, _EXPONENT = range(4)  # the unknowns of each test name


class DeviceInputs(NamedTuple):
    """Simulated devices. Each field has shape (rows,) unless it says otherwise."""

    simulated: np.ndarray
    elasticity: np.ndarray
    lattice_ratio: np.ndarray
    """The coupon model's median over the value that was simulated."""
    lattice_jacobian: np.ndarray
    """Shape (rows, weights): of the log of that median, by the coupon model's weights."""
    solid_ratio: np.ndarray
    """The prior median of the solid metal over the value that was simulated."""
    solid_indices: np.ndarray
    test_indices: np.ndarray
    """Of its test's name. −1 stands for a load case with no tests."""
    has_fixture: np.ndarray
    area_ratio: np.ndarray
    """The contact area over that of the tests with its name."""


class DevicePrior(NamedTuple):
    """What is known without the device tests."""

    weight_covariance: np.ndarray
    """Shape (weights, weights): the coupon model's posterior."""
    solid_sd: np.ndarray
    """Shape (solids,)."""
    lattice_build_sd: float
    lattice_specimen_sd: float


class _LinearizedReadings(NamedTuple):
    log_reading: np.ndarray  # (rows,)
    jacobian: np.ndarray  # (rows, unknowns)
    part_fraction: np.ndarray  # (rows,): of the reading's compliance
    lattice_fraction: np.ndarray  # (rows,): of the part's response


@dataclass(frozen=True, eq=False)
class DevicePosterior:
    """The joint posterior of the coupon model's weights, the solids and each test's unknowns.

    Attributes
    ----------
    mean, covariance
        Shapes (unknowns,) and (unknowns, unknowns). Weights and solids are offsets from the prior.
    scatter_factor
        On the prior scatter between builds and between specimens.
    is_biased
        For each test name, whether its readings are beyond what the materials can explain.
    compliances
        By the index of each test name with a fixture, the mean and standard deviation of the
        fixture's compliance before it is truncated at 0.
    """

    prior: DevicePrior
    mean: np.ndarray
    covariance: np.ndarray
    scatter_factor: float
    is_biased: tuple[bool, ...]
    compliances: dict[int, tuple[float, float]]

    def predict(self, inputs: DeviceInputs, solver_sd: float) -> LogNormal:
        """Return the distribution of one test of each row, from a new build."""
        model = _linearize(self.prior, inputs, self.mean)
        build_sd, specimen_sd = _compute_scatter(self.prior, model)
        variance = np.sum(model.jacobian @ self.covariance * model.jacobian, axis=1)
        variance += self.scatter_factor**2 * (build_sd**2 + specimen_sd**2)
        variance += (model.part_fraction * solver_sd) ** 2
        return LogNormal(np.exp(model.log_reading), np.sqrt(variance))

    def get_solid_factor(self, solid_index: int) -> LogNormal:
        """Return the distribution of the lab's solid metal, over its prior median."""
        index = len(self.prior.weight_covariance) + solid_index
        return LogNormal(np.exp(self.mean[index]), np.sqrt(self.covariance[index, index]))

    def get_bias(self, test_index: int) -> float:
        """Return the median factor by which that test exceeds the simulation."""
        return float(np.exp(self.mean[_index_tests(self.prior, self.mean)[test_index, _BIAS]]))

    def compute_fixture_stiffness(self, test_index: int) -> Interval[float]:
        """Return the stiffness of that test's fixture, at the tests' contact area."""
        mean, sd = self.compliances[test_index]

        def compute_quantile(probability: float) -> float:
            return float(1 / (mean - sd * ndtri_exp(log_ndtr(mean / sd) + np.log(probability))))

        return Interval.from_quantiles(compute_quantile(0.5), compute_quantile)


def fit_devices(
    prior: DevicePrior,
    inputs: DeviceInputs,
    measured: np.ndarray,
    build_indices: np.ndarray,
    design_indices: np.ndarray,
) -> DevicePosterior:
    """Return the posterior, by a Laplace approximation. Each array has shape (rows,).

    The prior of each bias is the one with the greater evidence, and the scatter's variance is its
    posterior mean.

    Raises
    ------
    ConvergenceError
        If the fit does not converge.
    """
    is_same_design = (design_indices[:, None] == design_indices) & (
        inputs.test_indices[:, None] == inputs.test_indices
    )
    fit = _DeviceFit(
        prior, inputs, measured, build_indices[:, None] == build_indices, is_same_design
    )
    choices = list(product((False, True), repeat=inputs.test_indices.max() + 1))
    log_weights = np.array([fit.compute_log_weights(is_biased) for is_biased in choices])
    best = int(np.argmax(logsumexp(log_weights, axis=1)))
    scatter_factor = float(np.sqrt(softmax(log_weights[best]) @ _SCATTER_FACTORS**2))
    return fit.solve(choices[best], scatter_factor)


@dataclass(frozen=True, eq=False)
class _DeviceFit:
    prior: DevicePrior
    inputs: DeviceInputs
    measured: np.ndarray
    is_same_build: np.ndarray  # (rows, rows)
    is_same_design: np.ndarray  # (rows, rows)

    def solve(self, is_biased: tuple[bool, ...], scatter_factor: float) -> DevicePosterior:
        """Return the posterior for these hyperparameters, by damped Gauss-Newton steps."""
        start = self._build_start(is_biased, scatter_factor)
        mean, prior_sd = start.mean, np.sqrt(start.covariance.diagonal())
        scale = np.where(prior_sd > 0, prior_sd, 1)
        damping, previous = _DAMPING_RANGE[1], None
        for _ in range(_MAX_ITERATIONS):
            posterior, _ = self._condition(start, mean)
            step = (posterior.mean - mean) / scale
            if np.abs(step).max() <= _TOLERANCE:
                return posterior
            if previous is not None:
                change = step - previous
                ratio = abs(previous @ change) / (change @ change)
                damping = float(np.clip(damping * ratio, *_DAMPING_RANGE))
            mean, previous = mean + damping * step * scale, step
        raise ConvergenceError(
            f"The fit to {len(self.measured)} device tests did not converge in {_MAX_ITERATIONS} "
            "iterations.",
            "Check that their results are in the units of their columns.",
        )

    def compute_log_weights(self, is_biased: tuple[bool, ...]) -> np.ndarray:
        """Return the unnormalised log posterior of `is_biased` with each of `_SCATTER_FACTORS`."""
        start, mean = self._build_start(is_biased, 1), self.solve(is_biased, 1).mean
        log_evidence = [
            self._condition(replace(start, scatter_factor=factor), mean)[1]
            for factor in _SCATTER_FACTORS
        ]
        log_odds = sum(is_biased) * np.log(_WIDE_BIAS_PROBABILITY / (1 - _WIDE_BIAS_PROBABILITY))
        return log_evidence + log_odds - (np.log(_SCATTER_FACTORS) / _SCATTER_FACTOR_SD) ** 2 / 2

    def _build_start(self, is_biased: tuple[bool, ...], scatter_factor: float) -> DevicePosterior:
        """Return the prior. That of a compliance is nearly flat from 0 to the tests' whole one."""
        means, sds, compliances = [], [], {}
        for index, is_wide in enumerate([*is_biased, False]):
            mask = (self.inputs.test_indices == index) & self.inputs.has_fixture
            total = float(np.mean(1 / self.measured[mask])) if mask.any() else 0.0
            if total:
                compliances[index] = total / 2, total
            means += [0, 0, total / 2, _AREA_EXPONENT]
            sds += [_WIDE_BIAS_SD if is_wide else _BIAS_SD, _SEATING_SD, total, _AREA_EXPONENT_SD]
        variances = np.diag(np.append(self.prior.solid_sd, sds) ** 2)
        covariance = block_diag(self.prior.weight_covariance, variances)
        mean = np.pad(means, (len(covariance) - len(means), 0))
        return DevicePosterior(self.prior, mean, covariance, scatter_factor, is_biased, compliances)

    def _condition(
        self, start: DevicePosterior, point: np.ndarray
    ) -> tuple[DevicePosterior, float]:
        """Return the posterior of the model that is linearised at `point`, and its log evidence."""
        model = _linearize(self.prior, self.inputs, point)
        build_sd, specimen_sd = _compute_scatter(self.prior, model)
        scatter = self.is_same_build * np.outer(build_sd, build_sd) + np.diag(specimen_sd**2)
        solver_sd = _SOLVER_SD * model.part_fraction
        cross = model.jacobian @ start.covariance
        total = cross @ model.jacobian.T + start.scatter_factor**2 * scatter
        total += self.is_same_design * np.outer(solver_sd, solver_sd)
        residual = np.log(self.measured) - model.log_reading + model.jacobian @ (point - start.mean)
        solved = np.linalg.solve(total, np.column_stack([residual, cross]))
        mean = start.mean + cross.T @ solved[:, 0]
        covariance = start.covariance - cross.T @ solved[:, 1:]
        log_evidence = -(residual @ solved[:, 0] + np.linalg.slogdet(total).logabsdet) / 2

        compliances = {}
        for test_index in start.compliances:  # match the moments of a truncation at 0
            index = _index_tests(self.prior, mean)[test_index, _COMPLIANCE]
            sd = np.sqrt(covariance[index, index])
            compliances[test_index], z = (float(mean[index]), float(sd)), mean[index] / sd
            hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            direction = covariance[index] / sd
            mean = mean + hazard * direction
            covariance = covariance - hazard * (hazard + z) * np.outer(direction, direction)
            log_evidence += log_ndtr(z)
        posterior = replace(start, mean=mean, covariance=covariance, compliances=compliances)
        return posterior, float(log_evidence)


def _index_tests(prior: DevicePrior, unknowns: np.ndarray) -> np.ndarray:
    """Return the indices of each test name's unknowns, shape (names + 1, 4)."""
    start = len(prior.weight_covariance) + len(prior.solid_sd)
    return np.arange(start, len(unknowns)).reshape(-1, 4)


def _linearize(
    prior: DevicePrior, inputs: DeviceInputs, unknowns: np.ndarray
) -> _LinearizedReadings:
    weight_count = len(prior.weight_covariance)
    solid_indices = weight_count + inputs.solid_indices
    test_indices = _index_tests(prior, unknowns)[inputs.test_indices]
    log_bias, log_seating, compliance, exponent = unknowns[test_indices].T
    lattice = inputs.lattice_ratio * np.exp(inputs.lattice_jacobian @ unknowns[:weight_count])
    lattice *= inputs.elasticity
    solid = (1 - inputs.elasticity) * inputs.solid_ratio * np.exp(unknowns[solid_indices])
    part = np.exp(inputs.has_fixture * log_seating - log_bias) / (lattice + solid)
    part /= inputs.simulated
    area_factor = inputs.has_fixture * inputs.area_ratio**exponent
    total = part + compliance.clip(0) * area_factor
    part_fraction, lattice_fraction = part / total, lattice / (lattice + solid)

    rows, jacobian = np.arange(len(total)), np.zeros((len(total), len(unknowns)))
    lattice_elasticity = part_fraction * lattice_fraction
    jacobian[:, :weight_count] = lattice_elasticity[:, None] * inputs.lattice_jacobian
    jacobian[rows, solid_indices] = part_fraction - lattice_elasticity
    jacobian[rows, test_indices[:, _BIAS]] = part_fraction
    jacobian[rows, test_indices[:, _SEATING]] = -part_fraction * inputs.has_fixture
    jacobian[rows, test_indices[:, _COMPLIANCE]] = -area_factor / total
    jacobian[rows, test_indices[:, _EXPONENT]] = (part_fraction - 1) * np.log(inputs.area_ratio)
    return _LinearizedReadings(-np.log(total), jacobian, part_fraction, lattice_fraction)


def _compute_scatter(
    prior: DevicePrior, model: _LinearizedReadings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standard deviation of each log reading between builds, and within one."""
    lattice = model.part_fraction * model.lattice_fraction
    solid = model.part_fraction - lattice
    return (
        np.hypot(lattice * prior.lattice_build_sd, solid * SOLID_BUILD_SD),
        np.hypot(lattice * prior.lattice_specimen_sd, _TEST_SD),
    )
