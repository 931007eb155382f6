"""Gaussian random effects on the parameters of S-N curves, and their Laplace posterior."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gyropt.core import ConvergenceError
from gyropt.models.fatigue.likelihood import (
    LOG_SCATTER,
    PARAMETER_COUNT,
    FatigueObservations,
    LikelihoodTerms,
    compute_likelihood,
    evaluate_curve,
)

# A slope weight of 1 regresses life on stress, which was too steep on held-out papers. 0 regresses
# stress on life, which is too flat to extrapolate. 0.5 is their geometric mean.
_MIN_SLOPE_WEIGHT = 0.5
_MIN_LOG_AMPLITUDE_SD = 0.05  # levels that differ by less than specimens do show no slope
_MAX_ITERATION_COUNT = 500
_DECREMENT_TOLERANCE = 1e-8  # the squared length of a step, in posterior standard deviations
_MAX_PARAMETER_STEP = 1.0  # the curve is far from linear in a log slope or a knee beyond this
_MAX_HALVING_COUNT = 30
_ARMIJO_FRACTION = 0.25  # high enough to reject a step that only crosses to the opposite slope


class RandomEffect(NamedTuple):
    """Adds `weights[row] * loading @ w` to each row's parameters, where w is standard normal.

    `loading` has shape (5, size), and `weights` broadcasts to (rows,).
    """

    loading: np.ndarray
    weights: np.ndarray | float = 1.0


@dataclass(frozen=True, eq=False)
class EffectDesign:
    """The prior of each row's parameters: `mean`, shape (rows, 5), plus `effects`.

    Effects with equal keys in two designs are the same random variable.
    """

    mean: np.ndarray
    effects: Mapping[Hashable, RandomEffect]

    @cached_property
    def slices(self) -> dict[Hashable, slice]:
        """The position of each effect in the vector of latent variables."""
        ends = np.cumsum([0, *(effect.loading.shape[1] for effect in self.effects.values())])
        return dict(zip(self.effects, map(slice, ends[:-1], ends[1:], strict=True), strict=True))

    @cached_property
    def loadings(self) -> np.ndarray:
        """Shape (5, latents)."""
        return np.hstack([effect.loading for effect in self.effects.values()])

    @cached_property
    def weights(self) -> np.ndarray:
        """Shape (rows, latents)."""
        weights = np.empty((len(self.mean), self.loadings.shape[1]))
        for key, effect in self.effects.items():
            weights[:, self.slices[key]] = np.reshape(effect.weights, (-1, 1))
        return weights

    def compute_offsets(self, latents: np.ndarray) -> np.ndarray:
        """Return the sum of the effects, shape (rows, 5), for `latents`."""
        return (self.weights * latents) @ self.loadings.T

    def project_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """Convert derivatives by the parameters, (..., rows, 5), to (..., rows, latents)."""
        return (gradient @ self.loadings) * self.weights


class StrengthMoments(NamedTuple):
    """The mean and the variance of the median log strength, and the specimens' variance."""

    mean: np.ndarray
    median_variance: np.ndarray
    scatter_variance: np.ndarray


@dataclass(frozen=True, eq=False)
class EffectPosterior:
    """A normal distribution of the latent variables of `slices`. Any other keeps its prior."""

    slices: Mapping[Hashable, slice]
    mean: np.ndarray
    covariance: np.ndarray

    def select_latents(self, design: EffectDesign) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the covariance of the latent variables of `design`."""
        size = design.loadings.shape[1]
        indices = np.full(size, -1)
        for key in design.slices.keys() & self.slices.keys():
            indices[design.slices[key]] = np.r_[self.slices[key]]
        is_known, known = indices >= 0, indices[indices >= 0]
        mean, covariance = np.zeros(size), np.eye(size)
        mean[is_known] = self.mean[known]
        covariance[np.ix_(is_known, is_known)] = self.covariance[np.ix_(known, known)]
        return mean, covariance

    def compute_moments(self, design: EffectDesign, cycles: np.ndarray) -> StrengthMoments:
        """Return the moments for each row of `design` at its `cycles`, linearised at the mode."""
        mean, covariance = self.select_latents(design)
        parameters = design.mean + design.compute_offsets(mean)
        points = evaluate_curve(parameters, cycles)
        scatter_gradient = np.eye(PARAMETER_COUNT)[LOG_SCATTER]
        median_variance, log_scatter_variance = (
            ((projected @ covariance) * projected).sum(axis=1)
            for projected in map(design.project_gradient, (points.gradient, scatter_gradient))
        )
        scatter_variance = np.exp(2 * (parameters[:, LOG_SCATTER] + log_scatter_variance))
        return StrengthMoments(points.log_strength, median_variance, scatter_variance)

    def compute_residuals(self, design: EffectDesign, tests: FatigueObservations) -> np.ndarray:
        """Return each log amplitude minus the median log strength of its row of `design`."""
        return tests.log_amplitude - self.compute_moments(design, tests.cycles).mean


def fit_posterior(
    design: EffectDesign,
    tests: FatigueObservations,
    start: np.ndarray | None = None,
    *,
    is_maximum_likelihood: bool = False,
    tolerance: float = _DECREMENT_TOLERANCE,
) -> EffectPosterior:
    """Return the Laplace approximation of the posterior, by damped Gauss-Newton steps.

    Parameters
    ----------
    design
        One row for each of `tests`.
    start : ndarray, shape (latents,), optional
        The default is the prior's mean.
    is_maximum_likelihood
        True gives the joint mode under the exact likelihood. The default weights the slope, and
        allows for the degrees of freedom that the curve takes from the scatter, as REML does.
    tolerance
        On the Newton decrement.

    Raises
    ------
    ConvergenceError
        If the iteration does not reach its tolerance.
    """
    identity = np.eye(design.loadings.shape[1])
    slope_weights = (
        np.ones(len(design.mean)) if is_maximum_likelihood else compute_slope_weights(design, tests)
    )
    latents = np.zeros(len(identity)) if start is None else start

    def evaluate_terms(latents: np.ndarray) -> LikelihoodTerms:
        return compute_likelihood(
            design.mean + design.compute_offsets(latents), tests, slope_weights
        )

    terms, decrement = evaluate_terms(latents), np.inf
    leverages = np.zeros(len(design.mean))
    for iteration in range(_MAX_ITERATION_COUNT):
        factors = design.project_gradient(terms.factors).reshape(-1, len(identity))
        covariance = np.linalg.inv(identity + factors.T @ factors)
        if not is_maximum_likelihood:  # averaged with the last, or the two updates can oscillate
            update = compute_leverages(design, terms, covariance)
            leverages = (leverages + update) / 2 if iteration else update
        correction = leverages @ (design.weights * design.loadings[LOG_SCATTER])
        gradient = design.project_gradient(terms.gradient).sum(axis=0) + correction - latents
        step = covariance @ gradient
        if (decrement := gradient @ step) < tolerance:
            return EffectPosterior(design.slices, latents, covariance)
        step /= max(1, np.abs(design.compute_offsets(step)).max() / _MAX_PARAMETER_STEP)
        for _ in range(_MAX_HALVING_COUNT):
            trial = evaluate_terms(latents + step)
            gain = trial.log_likelihood - terms.log_likelihood
            gain += step @ (correction - latents - step / 2)
            if gain >= _ARMIJO_FRACTION * (gradient @ step):
                break
            step /= 2
        else:
            break
        latents, terms = latents + step, trial
    raise ConvergenceError(
        f"The S-N fit did not converge (Newton decrement {decrement:.1e}, tolerance "
        f"{tolerance:.0e}).",
        "Check the tests' stresses, lives and units.",
        "data",
    )


def compute_slope_weights(design: EffectDesign, tests: FatigueObservations) -> np.ndarray:
    """Return the power of the slope in each test's likelihood, shape (tests,).

    It rises to 1 as a curve's failures approach one level, where any less would flatten the curve.
    """
    curves = np.unique(design.weights, axis=0, return_inverse=True)[1]
    is_failure = ~tests.is_runout
    counts = np.bincount(curves, is_failure).clip(1)
    means = np.bincount(curves, is_failure * tests.log_amplitude) / counts
    deviations = is_failure * (tests.log_amplitude - means[curves])
    spreads = np.sqrt(np.bincount(curves, deviations**2) / counts)[curves]
    return np.interp(spreads, [0, _MIN_LOG_AMPLITUDE_SD], [1, _MIN_SLOPE_WEIGHT])


def compute_leverages(
    design: EffectDesign, terms: LikelihoodTerms, covariance: np.ndarray
) -> np.ndarray:
    """Return the degrees of freedom that the median curve takes from each test, shape (tests,)."""
    is_median_parameter = np.arange(PARAMETER_COUNT) != LOG_SCATTER
    projected = design.project_gradient(terms.factors[0] * is_median_parameter)
    return ((projected @ covariance) * projected).sum(axis=1).clip(max=1)
