"""Five baselines of the paper's Table 5. It gives no parameters, so these are scikit-learn's.

Each property has its own estimator, on min–max scaled inputs and standardised outputs.
"""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning

from gyropt.core import ConvergenceError, InputError
from gyropt.models.base import single_blas_thread
from gyropt.models.per_architecture import Dataset, MinMaxScaler, PerArchitectureModel
from gyropt.models.prediction import Prediction

_GRADIENT_TOLERANCE = 0.1  # changing any parameter by 10 % then gains under 1 % in likelihood


@dataclass(frozen=True)
class _ScaledRegressor:
    """A fitted estimator for each property, with the scaling of its inputs and outputs."""

    input_scaler: MinMaxScaler
    estimators: list[Any]
    mean_mpa: np.ndarray
    sd_mpa: np.ndarray

    @single_blas_thread
    def predict(self, settings: np.ndarray, labs: pd.Series) -> Prediction:
        inputs = self.input_scaler.transform(settings)
        standardized = np.column_stack([estimator.predict(inputs) for estimator in self.estimators])
        return Prediction(self.mean_mpa + self.sd_mpa * standardized)


@dataclass(frozen=True)
class _BinnedForest:
    """A tree ensemble, evaluated once for each bin between its thresholds, where it is constant."""

    forest: Any

    def fit(self, inputs: np.ndarray, output: np.ndarray) -> Self:
        self.forest.fit(inputs, output)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        trees = [estimator.tree_ for estimator in np.ravel(self.forest.estimators_)]
        features = np.concatenate([tree.feature for tree in trees])
        thresholds = np.concatenate([tree.threshold for tree in trees])
        bins = np.zeros(len(inputs), np.int64)
        for feature, values in enumerate(inputs.T.astype(np.float32)):  # scikit-learn's precision
            edges = np.unique(thresholds[features == feature])
            bins = pd.factorize(bins * (len(edges) + 1) + edges.searchsorted(values))[0]
        representatives = np.empty(bins.max() + 1, np.int64)
        representatives[bins] = np.arange(len(inputs))
        return self.forest.predict(inputs[representatives])[bins]


@dataclass(eq=False)
class Baseline(PerArchitectureModel):
    """A model that wraps a scikit-learn estimator."""

    @abstractmethod
    def _make_estimator(self) -> Any:
        """Return an unfitted scikit-learn regressor for one property."""

    @single_blas_thread
    def _fit_datasets(self, datasets: Sequence[Dataset]) -> list[_ScaledRegressor]:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return [self._fit_dataset(dataset) for dataset in datasets]

    def _fit_dataset(self, dataset: Dataset) -> _ScaledRegressor:
        scaler, y = MinMaxScaler.from_values(dataset.settings), dataset.properties_mpa
        mean_mpa, sd_mpa = y.mean(axis=0), np.where(np.ptp(y, axis=0), y.std(axis=0), 1)
        inputs, standardized = scaler.transform(dataset.settings), (y - mean_mpa) / sd_mpa
        estimators = [self._make_estimator().fit(inputs, column) for column in standardized.T]
        return _ScaledRegressor(scaler, estimators, mean_mpa, sd_mpa)


class Linear(Baseline):
    def _make_estimator(self) -> Any:
        from sklearn.linear_model import LinearRegression

        return LinearRegression()


class SupportVectors(Baseline):
    def _make_estimator(self) -> Any:
        from sklearn.svm import SVR

        return SVR(kernel="rbf")


class RandomForest(Baseline):
    def _make_estimator(self) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        return _BinnedForest(RandomForestRegressor(random_state=self.seed))


class GradientBoosting(Baseline):
    def _make_estimator(self) -> Any:
        from sklearn.ensemble import GradientBoostingRegressor

        return _BinnedForest(GradientBoostingRegressor(random_state=self.seed))


class GaussianProcess(Baseline):
    max_row_count: ClassVar[int] = 2_000  # the time of a fit is cubic in the rows

    def _make_estimator(self) -> Any:
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

        return GaussianProcessRegressor(
            ConstantKernel() * RBF() + WhiteKernel(), optimizer=_optimize_kernel
        )

    def _fit_dataset(self, dataset: Dataset) -> _ScaledRegressor:
        if len(dataset) > self.max_row_count:
            raise InputError(
                f"gaussian-process takes at most {self.max_row_count:,} tests of an architecture, "
                f"got {len(dataset):,}.",
                "Choose another model, or average the repeats.",
                "model",
            )
        with warnings.catch_warnings():
            # Raised when the noise converges to its lower bound, which is a valid fit.
            warnings.simplefilter("ignore", ConvergenceWarning)
            return super()._fit_dataset(dataset)


def _optimize_kernel(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], x0: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return the optimum and its loss, as scikit-learn's default does, but raise on failure."""
    result = minimize(loss, x0, method="L-BFGS-B", jac=True, bounds=bounds)
    # Rounding can fail a line search at the minimum, which the projected gradient then identifies.
    gradient_norm = np.abs(result.x - np.clip(result.x - result.jac, *bounds.T)).max()
    if not (result.success or gradient_norm < _GRADIENT_TOLERANCE):
        raise ConvergenceError(
            f"The fit of gaussian-process did not converge (projected gradient "
            f"{gradient_norm:.2g}, tolerance {_GRADIENT_TOLERANCE:g}).",
            "Choose another model.",
            "model",
        )
    return result.x, result.fun
