"""Basquin's line with log-normal lives, fitted by maximum likelihood: the model with no prior."""

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from gyropt.core import INTERVAL_COVERAGE, InputError
from gyropt.models.fatigue.curve import FatigueCurve
from gyropt.models.fatigue.likelihood import (
    LEVEL,
    LOG_SCATTER,
    LOG_STEEP_SLOPE,
    LOG_TAIL_SLOPE,
    PARAMETER_COUNT,
    REFERENCE_CYCLES,
    FatigueObservations,
)
from gyropt.models.fatigue.posterior import EffectDesign, RandomEffect, fit_posterior

_FLAT_SD = 1e3  # of each parameter's prior
_NO_STEEP_SLOPE = -50.0  # its logarithm
_LINE_PARAMETER_COUNT = 2
_MIN_LIFE_SCATTER_DECADES = 1e-6  # below this the likelihood has no maximum


def fit_basquin_line(tests: pd.DataFrame, observations: FatigueObservations) -> FatigueCurve:
    """Return the line through `observations`, those of `tests`, at their one stress ratio.

    Raises
    ------
    InputError
        If the failures do not determine a falling line and its scatter.
    """
    is_failure = ~observations.is_runout
    log_amplitudes = observations.log_amplitude[is_failure]
    decades = np.log10(observations.cycles[is_failure] / REFERENCE_CYCLES)
    degrees_of_freedom, level_count = len(decades) - _LINE_PARAMETER_COUNT, len({*log_amplitudes})
    fix = "Add tests, or use the published prior."
    if degrees_of_freedom < 1 or level_count < _LINE_PARAMETER_COUNT:
        raise InputError(
            "With no prior, a curve needs at least 3 failures at 2 levels, of the requested "
            f"specimens and stress ratio; got {len(decades)} at {level_count}.",
            fix,
            "bundled",
        )
    slope, intercept = np.polyfit(log_amplitudes, decades, 1)
    life_scatter = np.std(decades - intercept - slope * log_amplitudes)
    if slope >= 0 or life_scatter < _MIN_LIFE_SCATTER_DECADES:
        problem = "With no prior, the failures' lives must scatter about a line that falls."
        raise InputError(problem, fix, "bundled")

    start, free = np.zeros(PARAMETER_COUNT), [LEVEL, LOG_TAIL_SLOPE, LOG_SCATTER]
    start[free] = -intercept / slope, np.log(-1 / slope), np.log(-life_scatter / slope)
    start[LOG_STEEP_SLOPE] = _NO_STEEP_SLOPE
    effect = RandomEffect(_FLAT_SD * np.eye(PARAMETER_COUNT)[:, free])

    def build_design(stress_ratios: np.ndarray) -> EffectDesign:
        return EffectDesign(np.tile(start, (len(stress_ratios), 1)), {"line": effect})

    design = build_design(observations.cycles)
    posterior = fit_posterior(design, observations, is_maximum_likelihood=True)
    # Student's t and the unbiased variance, as for a least-squares line.
    probability = (1 + INTERVAL_COVERAGE) / 2
    sd_factor = stdtrit(degrees_of_freedom, probability) / ndtri(probability)
    sd_factor *= np.sqrt(len(decades) / degrees_of_freedom)
    residuals = posterior.compute_residuals(design, observations)
    return FatigueCurve(posterior, build_design, tests, residuals, sd_factor=sd_factor)
