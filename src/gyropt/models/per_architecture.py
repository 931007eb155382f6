"""The base class of the paper's models: one regressor for each architecture, on complete rows.

Their only inputs are the six settings, so they cannot distinguish surfaces or alloys. They are
restricted to Ti-6Al-4V gyroids, and to the test modulus.
"""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    DENSITY,
    LAB,
    MATERIAL,
    PROPERTIES,
    SETTINGS,
    SURFACE,
    TI64,
    InputError,
)
from gyropt.models.base import Model, Targets
from gyropt.models.prediction import Prediction, compute_upper_bounds_mpa
from gyropt.tables import is_ti64_gyroid

SOLID_MPA = np.array([TI64.solid.modulus_mpa, TI64.solid.yield_strength_mpa])
"""The PROPERTIES of solid Ti-6Al-4V."""

_CHUNK_ROWS = 32_768  # bounds the memory of a large search
_RELATIVE_TOLERANCE = 1e-9  # values that differ by less are one value, typed in two units


@dataclass(frozen=True)
class Dataset:
    """One architecture's tests."""

    settings: np.ndarray  # (rows, input_columns)
    properties_mpa: np.ndarray  # (rows, PROPERTIES)
    labs: np.ndarray  # (rows,)
    builds: np.ndarray  # (rows,)

    def __len__(self) -> int:
        return len(self.settings)

    def __getitem__(self, rows: np.ndarray) -> Dataset:
        return Dataset(
            self.settings[rows], self.properties_mpa[rows], self.labs[rows], self.builds[rows]
        )

    def compute_key(self) -> Hashable:
        """Return a key that is equal for two datasets exactly if their fits are."""
        builds = pd.factorize(self.builds)[0].tobytes()
        return self.settings.tobytes(), self.properties_mpa.tobytes(), tuple(self.labs), builds


class Regressor(Protocol):
    """The fit to one architecture's `Dataset`."""

    def predict(self, settings: np.ndarray, labs: pd.Series) -> Prediction:
        """Return the unclipped prediction for `settings`, shape (rows, input_columns)."""


@dataclass(frozen=True)
class MinMaxScaler:
    """Maps each column's training range to ±1. A constant column maps any value to 0."""

    center: np.ndarray
    half_range: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray) -> Self:
        low, high = values.min(axis=0), values.max(axis=0)
        is_varying = high - low > _RELATIVE_TOLERANCE * high
        return cls((low + high) / 2, np.where(is_varying, (high - low) / 2, 0))

    def transform(self, values: np.ndarray) -> np.ndarray:
        return (values - self.center) / np.where(self.half_range, self.half_range, np.inf)

    def inverse_transform(self, scaled: np.ndarray) -> np.ndarray:
        return self.center + self.half_range * scaled


@dataclass(eq=False)
class PerArchitectureModel(Model):
    """A model with an independent `Regressor` for each architecture.

    A subclass implements `_fit_datasets`.

    Parameters
    ----------
    clip : bool
        By default, a prediction outside 0 to the solid's value times the density becomes NaN. If
        true, it is clipped to 0 and the solid's value instead, so that a study can score it.

    Attributes
    ----------
    regressors_ : dict of str to Regressor
        For each architecture with at least `min_row_count` usable tests.
    row_counts_ : dict of str to int
        The number of usable tests of each architecture.
    """

    input_columns: ClassVar[Sequence[str]] = tuple(SETTINGS)
    min_row_count: ClassVar[int] = 5

    clip: bool = field(default=False, kw_only=True)

    @abstractmethod
    def _fit_datasets(self, datasets: Sequence[Dataset]) -> Sequence[Regressor]:
        """Return a regressor for each dataset, which must not depend on the other datasets."""

    def fit(self, X: pd.DataFrame, y: Targets) -> Self:
        self._fit_models([self], [(X, y)])
        return self

    def fit_batch(self, datasets: Sequence[tuple[pd.DataFrame, Targets]]) -> list[Self]:
        models = [replace(self) for _ in datasets]
        self._fit_models(models, datasets)
        return models

    def predict_distribution(self, X: pd.DataFrame) -> Prediction:
        self.check_fitted()
        _validate_lattice_types(X)
        result = self._allocate_prediction(len(X))
        bounds_mpa = np.broadcast_to(SOLID_MPA, result.median.shape)
        if not self.clip:
            density_pct = X[DENSITY].to_numpy(float)
            bounds_mpa = np.fmin(bounds_mpa, compute_upper_bounds_mpa(TI64, density_pct))
        for start in range(0, len(X), _CHUNK_ROWS):
            chunk = X.iloc[start : start + _CHUNK_ROWS]
            settings = chunk[list(self.input_columns)].to_numpy(float)
            is_complete = np.isfinite(settings).all(axis=1)
            codes, architectures = pd.factorize(chunk[ARCHITECTURE])
            for code, architecture in enumerate(architectures):
                regressor = self._get_regressor(architecture)
                if not len(indices := np.flatnonzero(is_complete & (codes == code))):
                    continue
                prediction = regressor.predict(settings[indices], _get_labs(chunk).iloc[indices])
                rows = start + indices
                result.median[rows] = self._apply_bounds(prediction.median, bounds_mpa[rows])
                if result.log_scale is not None:
                    result.log_scale[rows] = prediction.log_scale
        return replace(result, upper_bound=bounds_mpa)

    def _apply_bounds(self, values_mpa: np.ndarray, bounds_mpa: np.ndarray) -> np.ndarray:
        if self.clip:
            return np.clip(values_mpa, 0, bounds_mpa)
        return np.where((values_mpa > 0) & (values_mpa <= bounds_mpa), values_mpa, np.nan)

    def _allocate_prediction(self, row_count: int) -> Prediction:
        return Prediction(np.full((row_count, len(PROPERTIES)), np.nan))

    def _compute_build_indices(self, X: pd.DataFrame) -> np.ndarray:
        """Return each row's build. Only a model that holds rows out in `fit` needs true ones."""
        return np.arange(len(X))

    def _fit_models(
        self, models: Sequence[Self], tables: Sequence[tuple[pd.DataFrame, Targets]]
    ) -> None:
        """Fit each of `models` in place to its (X, y), with one call of `_fit_datasets`."""
        # Equal datasets are fitted once: holding out a lab that tested only one architecture
        # leaves the other's dataset unchanged.
        assignments, datasets = [], {}
        for model, (X, y) in zip(models, tables, strict=True):
            for architecture, dataset in model._reset_and_split(X, y).items():
                if len(dataset) >= self.min_row_count:
                    key = dataset.compute_key()
                    assignments.append((model, architecture, key))
                    datasets[key] = dataset
        regressors = dict(zip(datasets, self._fit_datasets(list(datasets.values())), strict=True))
        for model, architecture, key in assignments:
            model.regressors_[architecture] = regressors[key]

    def _reset_and_split(self, X: pd.DataFrame, y: Targets) -> dict[str, Dataset]:
        """Return the usable tests of each architecture, and reset the fitted attributes."""
        properties_mpa = self.select_targets(y)
        settings = X[list(self.input_columns)].to_numpy(float)
        labs, builds = _get_labs(X).to_numpy(), self._compute_build_indices(X)
        tests = Dataset(settings, properties_mpa, labs, builds)
        architectures = X[ARCHITECTURE].to_numpy(object)
        is_usable = (settings > 0).all(axis=1) & (properties_mpa > 0).all(axis=1)
        is_usable &= is_ti64_gyroid(X).to_numpy() & np.isin(architectures, ARCHITECTURES)
        datasets = {name: tests[is_usable & (architectures == name)] for name in ARCHITECTURES}
        self.unused_rows_ = list(X.index[~is_usable])
        self.row_counts_ = {name: len(dataset) for name, dataset in datasets.items()}
        self.regressors_: dict[str, Regressor] = {}
        return datasets

    def _get_regressor(self, architecture: str) -> Regressor:
        if architecture not in self.regressors_:
            raise InputError(
                f"This model fits each architecture separately, to at least {self.min_row_count} "
                "tests of Ti-6Al-4V gyroids with no empty cell, and has "
                f"{self.row_counts_.get(architecture, 0)} for {architecture}.",
                "Add tests, keep the bundled ones, or use the lab-aware model.",
                ("data", "model"),
            )
        return self.regressors_[architecture]


def _validate_lattice_types(X: pd.DataFrame) -> None:
    if not (is_supported := is_ti64_gyroid(X)).all():
        names = X[~is_supported].iloc[0].reindex([MATERIAL, SURFACE]).dropna()
        raise InputError(
            f"The paper's models support only Ti-6Al-4V gyroids, not {' '.join(map(str, names))}.",
            "Use the lab-aware model.",
            "model",
        )


def _get_labs(X: pd.DataFrame) -> pd.Series:
    return X[LAB] if LAB in X else pd.Series("", X.index)
