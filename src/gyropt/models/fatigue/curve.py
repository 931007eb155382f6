"""A fitted S-N curve: the strength at a life, and the life at an amplitude."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gyropt.core import Interval
from gyropt.models.fatigue.likelihood import LOG_SCATTER, evaluate_curve
from gyropt.models.fatigue.posterior import EffectDesign, EffectPosterior
from gyropt.models.log_normal import LogNormal

MAX_LIFE_CYCLES = 1e10
"""A longer life is reported as infinite. No published test ran for a third of it."""
_LIFE_DECADES = np.linspace(0, np.log10(MAX_LIFE_CYCLES), 501)


class FatigueStrength(NamedTuple):
    """The amplitude that is endured by one new specimen, and by half of many specimens."""

    specimen: LogNormal
    median: LogNormal


class FatigueLife(NamedTuple):
    """The 90 % intervals of the cycles of one new specimen, and of the median of many."""

    specimen: Interval[np.ndarray]
    median: Interval[np.ndarray]


@dataclass(frozen=True, eq=False)
class FatigueCurve:
    """The S-N curve of one material or device in one lab.

    An amplitude is in MPa for a material, and in kN for a device.

    Attributes
    ----------
    posterior : EffectPosterior
    build_design : callable
        Returns the prior of this curve for an array of stress ratios, shape (rows,).
    tests : DataFrame
        The lab's tests that the curve was fitted to, including those of related curves.
    test_residuals : ndarray, shape (tests,)
        The log of each test's amplitude over its own curve's median strength at its life.
    shape : tuple of int
        () for one material, or (densities,) for a lattice at several densities.
    sd_factor : float
        Widens the intervals of a maximum-likelihood fit for its small sample.
    """

    posterior: EffectPosterior
    build_design: Callable[[np.ndarray], EffectDesign]
    tests: pd.DataFrame
    test_residuals: np.ndarray
    shape: tuple[int, ...] = ()
    sd_factor: float = 1.0

    def predict_strength(self, cycles: ArrayLike, stress_ratio: ArrayLike) -> FatigueStrength:
        """Return the amplitude at a life. The arguments and `shape` broadcast to (rows,)."""
        cycles, ratios, _ = np.broadcast_arrays(cycles, stress_ratio, np.empty(self.shape or 1))
        design = self.build_design(ratios.astype(float))
        mean, variance, scatter_variance = self.posterior.compute_moments(design, cycles)
        specimen, median = (
            LogNormal(np.exp(mean), self.sd_factor * np.sqrt(total))
            for total in (variance + scatter_variance, variance)
        )
        return FatigueStrength(specimen, median)

    def predict_life(self, amplitudes: ArrayLike, stress_ratio: float) -> FatigueLife:
        """Return the life at `amplitudes`, shape (rows,), for a curve whose `shape` is ().

        A quantile of the life is where the same quantile of the strength equals the amplitude.
        """

        def invert_interval(strength: LogNormal) -> Interval[np.ndarray]:
            low, median, high = strength.compute_interval()
            # Strength falls with life, so a lower bound holds at any shorter life too.
            low, high = np.maximum.accumulate(low[::-1])[::-1], np.minimum.accumulate(high)
            return Interval(low, median, high).map(
                lambda bound: _interpolate_life(np.log(bound), np.log(amplitudes))
            )

        strengths = self.predict_strength(10**_LIFE_DECADES, stress_ratio)
        return FatigueLife(*map(invert_interval, strengths))

    def sample_parameters(
        self, stress_ratio: float, count: int, random: np.random.Generator
    ) -> np.ndarray:
        """Return draws from the posterior, shape (count, 5), for a curve whose `shape` is ()."""
        design = self.build_design(np.array([stress_ratio], float))
        mean, covariance = self.posterior.select_latents(design)
        latents = random.multivariate_normal(mean, self.sd_factor**2 * covariance, count)
        return design.mean + design.compute_offsets(latents)


def sample_lives(
    parameters: np.ndarray, amplitudes: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Return the cycles of a new specimen of each curve at each amplitude, (curves, amplitudes)."""
    log_strengths = evaluate_curve(parameters[:, None], 10 ** _LIFE_DECADES[::5]).log_strength
    noise = random.standard_normal((len(parameters), len(amplitudes)))
    thresholds = np.log(amplitudes) - np.exp(parameters[:, [LOG_SCATTER]]) * noise
    return np.array(list(map(_interpolate_life, log_strengths, thresholds, strict=True)))


def _interpolate_life(log_strengths: np.ndarray, log_amplitudes: np.ndarray) -> np.ndarray:
    """Invert falling `log_strengths`, evenly spaced in log life from 1 to MAX_LIFE_CYCLES."""
    decades = np.linspace(0, _LIFE_DECADES[-1], len(log_strengths))
    return 10 ** np.interp(-log_amplitudes, -log_strengths, decades, right=np.inf)
