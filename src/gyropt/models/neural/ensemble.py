"""Ensembles of networks, with intervals calibrated on out-of-fold errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gyropt.core import INTERVAL_COVERAGE, PROPERTIES
from gyropt.models.neural.training import Layers, TrainedNetwork, compute_outputs
from gyropt.models.per_architecture import SOLID_MPA, Dataset, MinMaxScaler
from gyropt.models.prediction import Prediction

DEGREES_OF_FREEDOM = 4.0  # a network's errors on a few dozen rows have heavy tails
_FOLD_COUNT = 5
_MIN_TRAINING_ROWS = 2  # so that a scaler has a range
_MIN_FLOOR = 1e-6  # members that agree exactly must not divide an error by zero


@dataclass(frozen=True)
class Ensemble:
    """One or more networks that were trained on the same rows, from different seeds."""

    input_scaler: MinMaxScaler
    output_scaler: MinMaxScaler
    members: Sequence[TrainedNetwork]

    def predict(self, settings: np.ndarray, labs: pd.Series) -> Prediction:
        return Prediction(self.aggregate_members(settings)[0])

    def aggregate_members(self, settings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the members' median in MPa and their disagreement, each (rows, PROPERTIES).

        The disagreement is their mean absolute deviation from the median, divided by the median.
        """
        outputs_mpa = self._predict_mpa([member.layers for member in self.members], settings)
        median_mpa = np.median(outputs_mpa, axis=0)
        deviation_mpa = np.abs(outputs_mpa - median_mpa).mean(axis=0)
        return median_mpa, deviation_mpa / np.where(median_mpa > 0, median_mpa, np.nan)

    def predict_history_mpa(self, settings: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        """Return the first member's unclipped outputs, shape (epochs, rows, PROPERTIES)."""
        return self._predict_mpa([self.members[0].history[epoch] for epoch in epochs], settings)

    def _predict_mpa(self, networks: Sequence[Layers], settings: np.ndarray) -> np.ndarray:
        inputs = np.asfortranarray(self.input_scaler.transform(settings), np.float32)
        scaled = np.stack([compute_outputs(layers, inputs) for layers in networks])
        return self.output_scaler.inverse_transform(scaled) * SOLID_MPA


@dataclass(frozen=True)
class Calibration:
    """Maps the members' disagreement d to the scale of log errors: factor × log(1 + floor + d)."""

    floor: np.ndarray  # (PROPERTIES,)
    factor: np.ndarray  # (PROPERTIES,)

    @classmethod
    def from_folds(cls, folds: Sequence[tuple[Ensemble, Dataset]], group_count: int) -> Self:
        """Return the conformal calibration that covers a new group with probability 90 %.

        Each fold is an ensemble and its held-out tests. The groups are builds or labs.
        """
        probability = min(1, INTERVAL_COVERAGE * (group_count + 1) / group_count)
        outputs = [ensemble.aggregate_members(tests.settings) for ensemble, tests in folds]
        median_mpa, disagreement = map(np.vstack, zip(*outputs, strict=True))
        measured_mpa = np.vstack([tests.properties_mpa for _, tests in folds])
        floor, factor = np.full(len(PROPERTIES), np.nan), np.full(len(PROPERTIES), np.nan)
        for k in range(len(PROPERTIES)):
            is_valid = median_mpa[:, k] > 0
            if is_valid.any():
                floor[k] = np.median(disagreement[is_valid, k]) + _MIN_FLOOR
                errors = np.abs(np.log(measured_mpa[is_valid, k] / median_mpa[is_valid, k]))
                scores = errors / np.log1p(floor[k] + disagreement[is_valid, k])
                factor[k] = np.quantile(scores, probability, method="inverted_cdf")
        return cls(floor, factor / stdtrit(DEGREES_OF_FREEDOM, (1 + INTERVAL_COVERAGE) / 2))

    def compute_log_scale(self, disagreement: np.ndarray) -> np.ndarray:
        return self.factor * np.log1p(self.floor + disagreement)


@dataclass(frozen=True)
class CalibratedEnsemble:
    """An ensemble with one calibration for the `labs` of its training data, and one for others."""

    ensemble: Ensemble
    labs: list[str]
    known_lab_calibration: Calibration
    new_lab_calibration: Calibration

    def predict(self, settings: np.ndarray, labs: pd.Series) -> Prediction:
        median_mpa, disagreement = self.ensemble.aggregate_members(settings)
        known_scale = self.known_lab_calibration.compute_log_scale(disagreement)
        new_scale = self.new_lab_calibration.compute_log_scale(disagreement)
        is_known = labs.isin(self.labs).to_numpy()[:, None]
        log_scale = np.where(is_known, known_scale, np.fmax(known_scale, new_scale))
        return Prediction(median_mpa, log_scale, DEGREES_OF_FREEDOM)


def make_group_folds(groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the held-out masks of up to five folds that split no group and leave two rows."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    fold_indices = np.random.default_rng(seed).permutation(len(names))[codes] % _FOLD_COUNT
    masks = [fold_indices == index for index in range(_FOLD_COUNT)]
    return [mask for mask in masks if mask.any() and np.sum(~mask) >= _MIN_TRAINING_ROWS]
