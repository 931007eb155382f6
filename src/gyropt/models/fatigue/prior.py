"""How S-N curves vary with the finish, the condition and the stress ratio, and between labs.

`prior.json` holds the constants for solid Ti-6Al-4V, which tools/fatigue_prior.py fits.
"""

import json
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gyropt.core import AS_BUILT, MACHINED, compute_amplitude_fraction
from gyropt.models.fatigue.likelihood import LEVEL, PARAMETER_COUNT
from gyropt.models.fatigue.posterior import EffectDesign, RandomEffect

PRIOR_PATH = Path(__file__).with_name("prior.json")
FEATURE_NAMES = ("constant", "machined", "other finish", "HIP", "HIP and finished", "untreated")
MIN_PUBLISHED_STRESS_RATIO = -3  # a lower ratio gets no further credit for its compressive mean

# Assumed. Walker's exponent is then within 0.25 of the fitted one for nine labs in ten.
_WALKER_EXPONENT_SD = 0.15
# Midway between R = -1 and 0.1, at which most of the published tests were run.
_CENTRAL_MEAN_STRESS_TERM = -0.4
_HIP = re.compile(r"(?<!no )(?<!not )(?<!non-)\bhip(p?ed)?(?![a-z])|isostatic", re.IGNORECASE)


class FatigueSeries(NamedTuple):
    """The specimens of a lab that share one S-N curve. `label` separates any that differ more."""

    finish: str
    condition: str | None
    label: Hashable = None

    @property
    def features(self) -> list[float]:
        """The value of each of FEATURE_NAMES."""
        is_finished, is_machined = self.finish != AS_BUILT, self.finish == MACHINED
        is_hip = bool(_HIP.search(self.condition or ""))
        is_other, is_untreated = is_finished and not is_machined, self.condition == AS_BUILT
        return [1, is_machined, is_other, is_hip, is_hip and is_finished, is_untreated]


@dataclass(frozen=True, eq=False)
class FatiguePrior:
    """The distribution of a curve's five parameters, for amplitudes in MPa.

    Attributes
    ----------
    coefficients : ndarray, shape (features, 5)
        The mean at a stress ratio of -1 is a series' features times these.
    walker_exponent : float
        γ in the fully reversed amplitude, maximum^(1 - γ) × amplitude^γ.
    lab_covariance, finished_covariance, series_covariance : ndarray, shape (5, 5)
        Of the effects that are shared by a lab's specimens, by those of them that are not as
        built (whose internal defects matter), and by one series.
    """

    coefficients: np.ndarray
    walker_exponent: float
    lab_covariance: np.ndarray
    finished_covariance: np.ndarray
    series_covariance: np.ndarray

    def build_design(
        self, series: Sequence[FatigueSeries], indices: np.ndarray, stress_ratios: np.ndarray
    ) -> EffectDesign:
        """Return the prior of one lab's rows. Row i is of `series[indices[i]]`."""
        features = np.array([item.features for item in series], float)
        mean_stress_terms = compute_mean_stress_term(stress_ratios)
        mean = (features @ self.coefficients)[indices]
        mean[:, LEVEL] += (1 - self.walker_exponent) * mean_stress_terms
        is_finished = np.array([item.finish != AS_BUILT for item in series])[indices]
        lab, finished, loading = np.linalg.cholesky(
            [self.lab_covariance, self.finished_covariance, self.series_covariance]
        )
        effects: dict[Hashable, RandomEffect] = {
            "lab": RandomEffect(lab),
            "finished": RandomEffect(finished, is_finished),
            "mean stress": make_level_effect(
                _WALKER_EXPONENT_SD, mean_stress_terms - _CENTRAL_MEAN_STRESS_TERM
            ),
        }
        effects |= {item: RandomEffect(loading, indices == i) for i, item in enumerate(series)}
        return EffectDesign(mean, effects)

    def to_json(self) -> str:
        """Return the text of `prior.json`."""
        members = (
            f'  "{field.name}": {np.round(getattr(self, field.name), 5).tolist()}'
            for field in fields(self)
        )
        return "{\n" + ",\n".join(members).replace("], [", "],\n    [") + "\n}\n"


@cache
def load_fatigue_prior() -> FatiguePrior:
    """Return the shipped prior of solid Ti-6Al-4V."""
    members = json.loads(PRIOR_PATH.read_bytes())
    walker_exponent = members.pop("walker_exponent")
    arrays = {name: np.array(value) for name, value in members.items()}
    return FatiguePrior(walker_exponent=walker_exponent, **arrays)


def compute_mean_stress_term(stress_ratios: np.ndarray) -> np.ndarray:
    """Return log(amplitude / maximum), in which Walker's rule is linear."""
    return np.log(compute_amplitude_fraction(np.maximum(stress_ratios, MIN_PUBLISHED_STRESS_RATIO)))


def make_level_effect(log_sd: float, weights: np.ndarray | float = 1.0) -> RandomEffect:
    """Return an effect that scales the strength at every life alike."""
    return RandomEffect(log_sd * np.eye(PARAMETER_COUNT)[:, [LEVEL]], weights)
