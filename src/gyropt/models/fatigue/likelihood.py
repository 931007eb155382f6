"""One S-N curve, and the likelihood of failures and run-outs under it.

With x = log10(cycles / 1e6), the log of a specimen's strength at a life is normal about

    level - tail_slope x + steep_slope softplus(knee - x)

with a constant scatter. A specimen has failed by x if its strength there is below the amplitude,
so the life's distribution function is Φ(z), with z = (log amplitude - median) / scatter. Both
slopes are positive, so the curve always falls. With no steep branch this is Basquin's line with
log-normal lives.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

PARAMETER_NAMES = ("level", "log_steep_slope", "log_tail_slope", "knee", "log_scatter")
PARAMETER_COUNT = len(PARAMETER_NAMES)
LEVEL, LOG_STEEP_SLOPE, LOG_TAIL_SLOPE, KNEE, LOG_SCATTER = range(PARAMETER_COUNT)
REFERENCE_CYCLES = 1e6

_BEND_WIDTH_DECADES = 0.3  # a bend is complete within about a decade on each side
_PLATEAU_DECADES = -3.0  # under a thousand cycles the strength levels off at the static one
_LOG_SQRT_2PI = np.log(2 * np.pi) / 2


class FatigueObservations(NamedTuple):
    """Fatigue tests, as arrays of shape (tests,)."""

    log_amplitude: np.ndarray
    cycles: np.ndarray
    is_runout: np.ndarray


class CurvePoints(NamedTuple):
    """The median log strength, and its decrease per decade, with gradients of shape (..., 5)."""

    log_strength: np.ndarray
    gradient: np.ndarray
    slope: np.ndarray
    log_slope_gradient: np.ndarray


class LikelihoodTerms(NamedTuple):
    """The log-likelihood, with each test's derivatives by the parameters of its curve.

    Attributes
    ----------
    log_likelihood : float
        With the density of a failure taken per decade of life.
    gradient : ndarray, shape (tests, 5)
    factors : ndarray, shape (3, tests, 5)
        The outer products of these vectors sum to the Gauss-Newton information matrix.
    """

    log_likelihood: float
    gradient: np.ndarray
    factors: np.ndarray


def evaluate_curve(parameters: np.ndarray, cycles: np.ndarray | float) -> CurvePoints:
    """Evaluate curves with `parameters`, shape (..., 5), at `cycles`, which broadcast to (...)."""
    width, decades = _BEND_WIDTH_DECADES, np.log10(cycles / REFERENCE_CYCLES)
    steep, tail = np.exp(parameters[..., LOG_STEEP_SLOPE]), np.exp(parameters[..., LOG_TAIL_SLOPE])
    past_plateau = (decades - _PLATEAU_DECADES) / width
    clipped_decades = _PLATEAU_DECADES + width * np.logaddexp(0, past_plateau)
    before_knee = (parameters[..., KNEE] - clipped_decades) / width
    rise, steep_weight = steep * width * np.logaddexp(0, before_knee), expit(before_knee)
    local_steep = steep * steep_weight * expit(past_plateau)
    slope = tail + local_steep

    gradient, log_slope_gradient = np.zeros((2, *slope.shape, PARAMETER_COUNT))
    gradient[..., LEVEL] = 1
    gradient[..., LOG_STEEP_SLOPE] = rise
    gradient[..., LOG_TAIL_SLOPE] = -tail * decades
    gradient[..., KNEE] = steep * steep_weight
    log_slope_gradient[..., LOG_STEEP_SLOPE] = local_steep / slope
    log_slope_gradient[..., LOG_TAIL_SLOPE] = tail / slope
    log_slope_gradient[..., KNEE] = local_steep / slope * (1 - steep_weight) / width
    log_strength = parameters[..., LEVEL] - tail * decades + rise
    return CurvePoints(log_strength, gradient, slope, log_slope_gradient)


def compute_likelihood(
    parameters: np.ndarray, tests: FatigueObservations, slope_weights: np.ndarray
) -> LikelihoodTerms:
    """Return the likelihood of `tests`, each under its row of `parameters`, shape (tests, 5).

    A failure has the density φ(z) dz/dx. A run-out is right-censored, with probability Φ(-z).
    The slope in dz/dx has the power `slope_weights`, shape (tests,); 1 is the exact likelihood.
    """
    points, is_runout = evaluate_curve(parameters, tests.cycles), tests.is_runout
    scatter = np.exp(parameters[:, LOG_SCATTER])
    z = (tests.log_amplitude - points.log_strength) / scatter
    log_density, log_survival = -(z**2) / 2 - _LOG_SQRT_2PI, log_ndtr(-z)
    log_jacobian = slope_weights * np.log(points.slope) - parameters[:, LOG_SCATTER]
    terms = np.where(is_runout, log_survival, log_density + log_jacobian)

    z_gradient = -points.gradient / scatter[:, None]
    z_gradient[:, LOG_SCATTER] = -z
    slope_gradient = points.log_slope_gradient * ~is_runout[:, None]
    jacobian_gradient = slope_weights[:, None] * slope_gradient
    jacobian_gradient[~is_runout, LOG_SCATTER] = -1
    hazard = np.exp(log_density - log_survival)
    score = np.where(is_runout, hazard, z)
    curvature = np.where(is_runout, (hazard * (hazard - z)).clip(0, 1), 1)
    return LikelihoodTerms(
        float(terms.sum()),
        jacobian_gradient - score[:, None] * z_gradient,
        np.array(
            [
                np.sqrt(curvature)[:, None] * z_gradient,
                jacobian_gradient,
                np.sqrt(slope_weights * (1 - slope_weights))[:, None] * slope_gradient,
            ]
        ),
    )
