"""The prior of solid Ti-6Al-4V, extended to what no published table covers.

Every constant here is an assumption, and not a fit.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

from gyropt.core import INTERVAL_COVERAGE, TI64, Alloy, Interval
from gyropt.models.fatigue.likelihood import LEVEL, PARAMETER_COUNT
from gyropt.models.fatigue.posterior import EffectDesign, RandomEffect
from gyropt.models.fatigue.prior import load_fatigue_prior, make_level_effect

# A solid in compression alone is rated as in tension, which no published test here checks.
_COMPRESSION_LOG_SD = 0.2
# With the solid's own spread, a lattice's interval then spans the published fractions of the
# static strength, from about 10 % to over 50 %.
_LATTICE_LOG_SD = 0.35
# Of the fraction's slope and curvature in log density: 25 % either way at twice the density.
_DENSITY_LOG_SDS = 0.3, 0.2
_CENTRAL_DENSITY_PCT = 35
_UNKNOWN_LEVEL_LOG_SD = 1.5  # so wide that the tests alone set the level


def extend_to_compression(design: EffectDesign, stress_ratios: np.ndarray) -> EffectDesign:
    """Return `design` with more uncertainty in the rows of a solid that is never in tension."""
    effect = make_level_effect(_COMPRESSION_LOG_SD, stress_ratios > 1)
    return EffectDesign(design.mean, {**design.effects, "compression": effect})


def extend_to_lattice(
    design: EffectDesign, density_pct: np.ndarray, static_strength_mpa: Interval[np.ndarray]
) -> EffectDesign:
    """Return `design` for lattices, which keep the solid's fraction of the static strength.

    The error of the static strength is one effect for all rows, so fatigue tests correct it.
    """
    low, median, high = static_strength_mpa
    static_log_sd = np.log(high / low) / (2 * ndtri((1 + INTERVAL_COVERAGE) / 2))
    log_density = np.log(density_pct / _CENTRAL_DENSITY_PCT)
    effects = {
        "lattice": make_level_effect(_LATTICE_LOG_SD),
        "static strength": make_level_effect(1, np.nan_to_num(static_log_sd)),
    } | {
        f"density^{power}": make_level_effect(log_sd, log_density**power)
        for power, log_sd in enumerate(_DENSITY_LOG_SDS, 1)
    }
    return _rescale(design, np.log(median / TI64.solid.yield_strength_mpa), effects)


def extend_to_alloy(design: EffectDesign, alloy: Alloy, *, is_lattice: bool) -> EffectDesign:
    """Return `design` for another alloy. A lattice's static strength already reflects it."""
    ratio = 1 if is_lattice else alloy.solid.yield_strength_mpa / TI64.solid.yield_strength_mpa
    return _rescale(design, np.log(ratio), {"alloy": make_level_effect(_UNKNOWN_LEVEL_LOG_SD)})


def extend_to_device(
    design: EffectDesign, log_kn_per_mpa: float, log_sd: float = _UNKNOWN_LEVEL_LOG_SD
) -> EffectDesign:
    """Return `design` for load amplitudes in kN, centred by `log_kn_per_mpa` within `log_sd`."""
    return _rescale(design, log_kn_per_mpa, {"device": make_level_effect(log_sd)})


def _rescale(
    design: EffectDesign, log_factor: np.ndarray | float, effects: dict[Any, RandomEffect]
) -> EffectDesign:
    """Scale the strength and add `effects`. The curve's shape gets twice a lab's variance."""
    mean = design.mean + np.multiply.outer(log_factor, np.eye(PARAMETER_COUNT)[LEVEL])
    shape_effect = RandomEffect(np.linalg.cholesky(load_fatigue_prior().lab_covariance))
    return EffectDesign(mean, {**design.effects, "shape": shape_effect, **effects})
