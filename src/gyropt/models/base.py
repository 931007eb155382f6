"""The contract that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gyropt.core import PROPERTIES, InputError
from gyropt.models.prediction import Prediction

# On matrices this small, BLAS threads add only synchronisation cost, and change the last digits.
single_blas_thread: Any = ThreadpoolController().wrap(limits=1, user_api="blas")

type Targets = pd.DataFrame | np.ndarray


@dataclass(eq=False)
class Model(ABC):
    """A scikit-learn regressor from settings to properties.

    A subclass is a dataclass whose fields are its parameters. It implements `fit` and
    `predict_distribution`, and overrides the class attributes below to declare its capabilities.
    Callers test those attributes, never a model's name. The estimator protocol is implemented here
    and not inherited, because importing scikit-learn takes longer than a fit.

    Parameters
    ----------
    seed : int
        Seed of the model's random numbers, if it draws any.

    Attributes
    ----------
    target_columns : sequence of str
        The columns of `y` and of `predict`: by default, test modulus and yield strength in MPa.
    responses : sequence of str
        The columns of `predict_responses`: `target_columns`, and any that the model infers.
    supports_labs : bool
        Whether a prediction depends on the row's lab. Otherwise the model pools all labs.
    supports_any_lattice : bool
        Whether it predicts other lattices than Ti-6Al-4V gyroids.
    supports_ensemble : bool
        Whether it has the parameter `ensemble`.
    is_monotonic : bool
        Whether every prediction rises with density, so that bisection on density is valid.
    unused_rows_ : list
        After `fit`, the index labels of the rows of `X` that it could not use.
    """

    target_columns: ClassVar[Sequence[str]] = tuple(PROPERTIES)
    responses: ClassVar[Sequence[str]] = tuple(PROPERTIES)
    supports_labs: ClassVar[bool] = False
    supports_any_lattice: ClassVar[bool] = False
    supports_ensemble: ClassVar[bool] = False
    is_monotonic: ClassVar[bool] = False

    seed: int = 0
    if TYPE_CHECKING:
        unused_rows_: list = field(init=False)

    @abstractmethod
    def fit(self, X: pd.DataFrame, y: Targets) -> Self:
        """Fit the model to tests, set `unused_rows_` and return the model.

        Parameters
        ----------
        X : DataFrame
            One row for each test, with `architecture`, the six settings and any other
            `MODEL_INPUTS`. An unknown value is NaN.
        y : DataFrame or ndarray, shape (rows, target_columns)
            A DataFrame is read by column name and an array by position. An unknown value is NaN.

        Raises
        ------
        InputError
            If `y` lacks one of `target_columns`.
        """

    @abstractmethod
    def predict_distribution(self, X: pd.DataFrame) -> Prediction:
        """Return the predictive distribution of `target_columns` for each row of `X`."""

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Return the medians, shape (rows, target_columns). An invalid one is NaN."""
        return self.predict_distribution(X).median

    def predict_responses(self, X: pd.DataFrame, *, with_intervals: bool = True) -> Prediction:
        """Return the distribution of all `responses`. Without intervals it is faster."""
        if with_intervals:
            return self.predict_distribution(X)
        return Prediction(self.predict(X), names=self.target_columns)

    def fit_batch(self, datasets: Sequence[tuple[pd.DataFrame, Targets]]) -> list[Self]:
        """Return a fitted copy for each (X, y). Models that train faster in a batch override it."""
        return [replace(self).fit(X, y) for X, y in datasets]

    def score(self, X: pd.DataFrame, y: Targets) -> float:
        """Return the mean R² of the targets, over the rows with a measurement and a prediction."""
        from sklearn.metrics import r2_score

        pairs = np.stack([self.select_targets(y), self.predict(X)]).T  # (targets, rows, 2)
        finite_pairs = [target[np.isfinite(target).all(axis=1)] for target in pairs]
        scores = [r2_score(*target.T) for target in finite_pairs if len(target) > 1]
        return float(np.mean(scores)) if scores else np.nan

    @classmethod
    def can_predict(cls, response: str) -> bool:
        """Return whether the column `response` is one of the model's `responses`."""
        return response in cls.responses

    @classmethod
    def select_targets(cls, y: Targets) -> np.ndarray:
        """Return `y` with shape (rows, target_columns). Named columns are selected by name."""
        columns = list(cls.target_columns)
        if isinstance(y, pd.DataFrame) and list(y.columns) != list(range(y.shape[1])):
            if missing := [name for name in columns if name not in y]:
                raise InputError(
                    f"y has no column {' or '.join(missing)}, "
                    f"only {', '.join(map(str, y.columns))}.",
                    "Rename its columns, and fill an unknown property with NaN.",
                    "y",
                )
            y = y[columns].astype(float)
        targets = np.asarray(y, dtype=float)
        if targets.shape[1:] != (len(columns),):
            problem = f"y must have the columns {', '.join(columns)}, got shape {targets.shape}."
            raise InputError(problem, field="y")
        return targets

    def check_fitted(self) -> None:
        """Raise scikit-learn's `NotFittedError` if `fit` has not been called."""
        if not hasattr(self, "unused_rows_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {parameter.name: getattr(self, parameter.name) for parameter in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"{type(self).__name__} has no parameter {', '.join(unknown)}.")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        target_tags = TargetTags(required=True, multi_output=True, single_output=False)
        return Tags("regressor", target_tags, regressor_tags=RegressorTags())
