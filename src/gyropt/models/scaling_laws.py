"""Closed-form baselines that scale with density: a lab's ratio to ideal, and a power law."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gyropt.core import (
    ALLOYS,
    ARCHITECTURE,
    DENSITY,
    GYROID,
    LAB,
    MATERIAL,
    MODULUS,
    PROPERTIES,
    SURFACE,
    TI64,
    YIELD,
)
from gyropt.models.base import Model, Targets
from gyropt.models.per_architecture import Dataset, MinMaxScaler, PerArchitectureModel
from gyropt.models.prediction import Prediction, compute_upper_bounds_mpa
from gyropt.unit_cell import LatticeType

_IDEAL_CURVES = {
    MODULUS: LatticeType.compute_ideal_modulus_mpa,
    YIELD: LatticeType.compute_ideal_yield_mpa,
}


@dataclass(eq=False)
class LabRatio(Model):
    """Each property is the ideal curve times the lab's geometric mean of measured over ideal.

    A lab with no measurement of a property gets the mean of the other labs' ratios. This is what
    an engineer would do in a spreadsheet, so it is the baseline that the default model must beat.
    """

    supports_labs = True
    supports_any_lattice = True

    def fit(self, X: pd.DataFrame, y: Targets) -> Self:
        ratios = pd.DataFrame(self.select_targets(y) / _compute_ideal_mpa(X), X.index, PROPERTIES)
        log_ratios = np.log(ratios.where(ratios > 0))
        self.unused_rows_ = list(X.index[log_ratios.isna().all(axis=1)])
        self.log_ratios_ = log_ratios.groupby(_get_names(X, LAB)).mean()
        return self

    def predict_distribution(self, X: pd.DataFrame) -> Prediction:
        self.check_fitted()
        log_ratios = self.log_ratios_.reindex(_get_names(X, LAB)).fillna(self.log_ratios_.mean())
        median_mpa = _compute_ideal_mpa(X) * np.exp(log_ratios.to_numpy())
        materials = _get_names(X, MATERIAL, TI64.name)
        for name, alloy in ALLOYS.items():
            mask = materials == name
            bounds_mpa = compute_upper_bounds_mpa(alloy, X[DENSITY].to_numpy(float)[mask])
            median_mpa[mask] = np.minimum(median_mpa[mask], bounds_mpa)
        return Prediction(median_mpa)


@dataclass(frozen=True)
class PowerLawRegressor:
    """A and n in A·ρⁿ, each of shape (PROPERTIES,)."""

    coefficient_mpa: np.ndarray
    exponent: np.ndarray

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return the least-squares fit of the logarithms. A single density gives n = 0."""
        x, y = np.log(dataset.settings / 100), np.log(dataset.properties_mpa)
        dx, exponent = x - x.mean(), np.zeros(len(PROPERTIES))
        if MinMaxScaler.from_values(dataset.settings).half_range.any():
            exponent = (dx * y).sum(axis=0) / (dx**2).sum()
        return cls(np.exp(y.mean(axis=0) - exponent * x.mean()), exponent)

    def predict(self, settings: np.ndarray, labs: pd.Series) -> Prediction:
        """Return A·ρⁿ. The only column of `settings` is the density in %."""
        return Prediction(self.coefficient_mpa * (settings / 100) ** self.exponent)


@dataclass(eq=False)
class PowerLaw(PerArchitectureModel):
    """The paper's Eq. 5 and 6: each property is A·ρⁿ, independent of the process."""

    input_columns = (DENSITY,)
    min_row_count = 3

    def _fit_datasets(self, datasets: Sequence[Dataset]) -> list[PowerLawRegressor]:
        return [PowerLawRegressor.from_dataset(dataset) for dataset in datasets]


def _get_names(X: pd.DataFrame, column: str, default: str = "") -> np.ndarray:
    """Return the cells of `column`, with `default` for an empty cell or an absent column."""
    cells = X.reindex(columns=[column])[column].to_numpy(object)
    return np.where(pd.isna(cells), default, cells)


def _compute_ideal_mpa(X: pd.DataFrame) -> np.ndarray:
    """Return the ideal properties, shape (rows, PROPERTIES). NaN for a user-defined alloy."""
    ideal_mpa = np.full((len(X), len(PROPERTIES)), np.nan)
    density_pct = X[DENSITY].to_numpy(float)
    surfaces, materials = _get_names(X, SURFACE, GYROID.name), _get_names(X, MATERIAL, TI64.name)
    groups = X.groupby([X[ARCHITECTURE], surfaces, materials], observed=True)
    for (architecture, surface, material), rows in groups.indices.items():
        if material in ALLOYS:
            lattice_type = LatticeType.from_names(architecture, surface, material)
            for column, name in enumerate(PROPERTIES):
                ideal_mpa[rows, column] = _IDEAL_CURVES[name](lattice_type, density_pct[rows])
    return ideal_mpa
