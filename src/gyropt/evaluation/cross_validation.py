"""Held-out predictions of models over folds, and their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gyropt.core import (
    ARCHITECTURE,
    LAB,
    MATERIAL,
    MODEL_INPUTS,
    PROPERTIES,
    SERIAL,
    SOURCE,
    SURFACE,
    Interval,
    ProgressCallback,
    Workers,
)
from gyropt.evaluation.protocols import FOLD_COUNT, Fold
from gyropt.models import Model, Prediction

_IDENTITY_COLUMNS = [SOURCE, LAB, ARCHITECTURE, SURFACE, MATERIAL]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The result of `cross_validate`.

    Attributes
    ----------
    predictions : DataFrame
        A row for each model, fold, scored test and measured property. The columns are `model`,
        `revealed`, `repeat`, `fold`, `row` (the test's label), `source`, `lab`, `architecture`,
        `surface`, `material`, `property`, `measured_mpa`, `predicted_mpa`, `low_mpa` and
        `high_mpa`. A prediction is NaN where the model has no valid one.
    unused_rows : dict of str to list
        For each model, the labels of the training rows that it could not use.
    """

    predictions: pd.DataFrame
    unused_rows: dict[str, list]


def cross_validate(
    models: Mapping[str, Model],
    tests: pd.DataFrame,
    folds: Sequence[Fold],
    workers: Workers = SERIAL,
    progress: ProgressCallback | None = None,
) -> CrossValidation:
    """Fit each model to each fold's training rows, and predict the fold's test rows.

    Parameters
    ----------
    models : mapping of str to Model
        Unfitted models by name. They are copied, not modified.
    tests : DataFrame
    folds : sequence of Fold
        Positional indices into `tests`.
    workers : Workers
    progress : callable, optional

    Returns
    -------
    CrossValidation
    """
    table = tests.reindex(columns=[SOURCE, *MODEL_INPUTS, *PROPERTIES])
    table.attrs = {}  # pandas would copy them at every step
    batches = [
        _FoldBatch(name, model, table, folds[start : start + FOLD_COUNT])
        for name, model in models.items()
        for start in range(0, len(folds), FOLD_COUNT)
    ]
    results = workers.map(_FoldBatch.fit_predict, batches, progress)
    unused_rows = {
        name: sorted({row for result in results for row in result.unused_rows.get(name, ())})
        for name in models
    }
    predictions = pd.concat([result.predictions for result in results], ignore_index=True)
    return CrossValidation(predictions, unused_rows)


def compute_scores(
    predictions: pd.DataFrame, by: Sequence[str] = ("model", "architecture", "property")
) -> pd.DataFrame:
    """Return one row of scores for each group of `CrossValidation.predictions`.

    `rmse_mpa` is the mean over folds of each fold's RMSE. Percentage errors are relative to the
    measurement. `coverage_pct` is the fraction of measurements inside their 90 % interval; NaN
    without intervals. Of the group's `predictions`, `unanswered` are invalid and enter no score.
    `tests` counts the distinct tests among the rest, since a protocol may score each many times.
    """
    rows = [
        dict(zip(by, key, strict=True)) | _score_group(group)
        for key, group in predictions.groupby(list(by), sort=False)
    ]
    return pd.DataFrame(rows)


def compute_error_pct(predictions: pd.DataFrame) -> pd.Series:
    """Return each absolute error, relative to the measurement."""
    measured_mpa = predictions["measured_mpa"]
    return 100 * (predictions["predicted_mpa"] - measured_mpa).abs() / measured_mpa


def get_interval_mpa(predictions: Any) -> Interval[Any]:
    """Return the predicted interval of `CrossValidation.predictions`, or of one of its rows."""
    return Interval(predictions["low_mpa"], predictions["predicted_mpa"], predictions["high_mpa"])


def _score_group(group: pd.DataFrame) -> dict[str, float]:
    valid = group[np.isfinite(group["predicted_mpa"])]
    error_mpa, error_pct = valid["predicted_mpa"] - valid["measured_mpa"], compute_error_pct(valid)
    fold_keys = [valid[column] for column in ("revealed", "repeat", "fold")]
    with_intervals = valid.dropna(subset=["low_mpa", "high_mpa"])
    is_covered = get_interval_mpa(with_intervals).contains(with_intervals["measured_mpa"])
    return {
        "tests": valid["row"].nunique(),
        "predictions": len(group),
        "unanswered": len(group) - len(valid),
        "rmse_mpa": np.sqrt((error_mpa**2).groupby(fold_keys).mean()).mean(),
        "median_error_pct": error_pct.median(),
        "mean_error_pct": error_pct.mean(),
        "coverage_pct": 100 * is_covered.mean(),
    }


@dataclass(frozen=True)
class _FoldBatch:
    """A few folds of one model: one task for a worker, and one training batch for networks."""

    name: str
    model: Model
    table: pd.DataFrame
    folds: Sequence[Fold]

    def fit_predict(self) -> CrossValidation:
        X, y = self.table[MODEL_INPUTS], self.table[PROPERTIES].to_numpy(float)
        datasets = [(X.iloc[fold.train], y[fold.train]) for fold in self.folds]
        with threadpool_limits(1):  # the order of a threaded sum would change the last digits
            models = self.model.fit_batch(datasets)
            predictions = [
                model.predict_distribution(X.iloc[fold.test])
                for fold, model in zip(self.folds, models, strict=True)
            ]
        unused_rows = [row for model in models for row in model.unused_rows_]
        table = self._tabulate_predictions(predictions).dropna(subset="measured_mpa")
        return CrossValidation(table, {self.name: unused_rows})

    def _tabulate_predictions(self, predictions: Sequence[Prediction]) -> pd.DataFrame:
        indices = np.concatenate([fold.test for fold in self.folds])
        row_folds = [fold for fold in self.folds for _ in range(len(fold.test) * len(PROPERTIES))]
        tests = self.table[_IDENTITY_COLUMNS].iloc[np.repeat(indices, len(PROPERTIES))]
        intervals = [prediction.compute_interval() for prediction in predictions]
        interval_mpa = Interval(*np.concatenate(intervals, axis=1)).map(np.ravel)
        return pd.DataFrame(
            {
                "model": self.name,
                "revealed": [fold.revealed_count for fold in row_folds],
                "repeat": [fold.repeat for fold in row_folds],
                "fold": [fold.index for fold in row_folds],
                "row": tests.index,
                **{name: column.to_numpy() for name, column in tests.items()},
                "property": PROPERTIES * len(indices),
                "measured_mpa": self.table[PROPERTIES].to_numpy(float)[indices].ravel(),
                "predicted_mpa": interval_mpa.median,
                "low_mpa": interval_mpa.low,
                "high_mpa": interval_mpa.high,
            }
        )
