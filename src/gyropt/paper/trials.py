"""The study's tests, and every model's held-out predictions of them under each protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    LAB,
    PROPERTIES,
    SETTINGS,
    SOURCE,
    InputError,
    ProgressCallback,
    Workers,
    format_names,
)
from gyropt.evaluation import (
    FOLD_COUNT,
    SEED_COUNT,
    Fold,
    cross_validate,
    make_kfold_folds,
    make_new_lab_folds,
    make_split_folds,
    relabel_pure_titanium,
)
from gyropt.models import MODEL_NAMES, NETWORK_NAMES, SOLID_MPA, PerArchitectureModel, make_model
from gyropt.tables import is_ti64_gyroid

ITERATION = "iteration"
ADDED = "added"
"""A column that is true for a row that only Iteration 2 trains on."""

MIN_TEST_COUNT = 8  # each fold then has five or more to train on
MAX_TEST_COUNT = 1_000  # the time of the Gaussian process is cubic in them
REPEAT_COUNT = 5


def select_study_tests(tests: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return the rows that every model can use, with the column ADDED. Extends `notes` in place."""
    tests = relabel_pure_titanium(tests)
    for mask, reason in (
        (is_ti64_gyroid(tests), "that are not Ti-6Al-4V gyroids, the only kind in the paper"),
        (tests[SETTINGS + PROPERTIES].notna().all(axis=1), "with an empty cell"),
    ):
        if len(sources := tests.loc[~mask, SOURCE]):
            notes.append(f"Left out rows {reason}: {format_names(sources.tolist())}.")
        tests = tests.loc[mask[tests.index]]
    for architecture, count in tests[ARCHITECTURE].value_counts().items():
        if count < MIN_TEST_COUNT:
            notes.append(f"Left out {architecture}, which has only {count} usable tests.")
            tests = tests[tests[ARCHITECTURE] != architecture]
    if tests.empty:
        problem = f"The study needs {MIN_TEST_COUNT} complete tests of one architecture."
        raise InputError(" ".join([*notes, problem]), "Add tests.", "data")
    if len(tests) > MAX_TEST_COUNT:
        raise InputError(
            f"The study takes at most {MAX_TEST_COUNT:,} tests, got {len(tests):,}.",
            "Average the repeats, or evaluate one model at a time.",
            "data",
        )
    tests = tests.reset_index(drop=True)
    return tests.assign(**{ADDED: _find_added_tests(tests, notes)})


def drop_added_tests(tests: pd.DataFrame, fold: Fold) -> Fold:
    """Return `fold` as Iteration 1 has it, without the added rows in its training set."""
    return replace(fold, train=fold.train[~tests[ADDED].to_numpy()[fold.train]])


def run_trials(
    tests: pd.DataFrame, seed: int, workers: Workers, progress: ProgressCallback | None
) -> pd.DataFrame:
    """Return `CrossValidation.predictions` of every model, with `protocol`, `iteration`, `added`.

    So that all models are scored on the same rows, `scored_mpa` replaces each invalid prediction
    with the nearest possible value: 0, or the solid's.
    """
    trials = list(_iter_trials(tests, seed))
    if not {"kfold", "split"} <= {trial.protocol for trial in trials}:
        raise InputError(
            "Holding a build out leaves too few tests to learn from: an architecture needs "
            f"{PerArchitectureModel.min_row_count}.",
            "Add builds.",
            "data",
        )
    predictions = pd.concat(workers.map(_Trial.fit_predict, trials, progress), ignore_index=True)
    return predictions.assign(**{ADDED: tests[ADDED].to_numpy()[predictions["row"]]})


@dataclass(frozen=True)
class _Trial:
    """A few folds of one model, with one seed: one task for a worker."""

    tests: pd.DataFrame
    protocol: str
    iteration: int
    model_name: str
    seed: int
    folds: Sequence[Fold]

    def fit_predict(self) -> pd.DataFrame:
        model, folds = make_model(self.model_name, seed=self.seed), self.folds
        if isinstance(model, PerArchitectureModel):
            model.clip = True
            folds = [_drop_unscored_architectures(self.tests, fold) for fold in folds]
        rows = cross_validate({self.model_name: model}, self.tests, folds).predictions
        rows = rows.drop(columns="revealed")
        rows["scored_mpa"] = rows["predicted_mpa"].fillna(0)
        rows.loc[rows["scored_mpa"].isin([0, *SOLID_MPA]), "predicted_mpa"] = np.nan
        return rows.assign(protocol=self.protocol, **{ITERATION: self.iteration})


def _iter_trials(tests: pd.DataFrame, seed: int) -> Iterator[_Trial]:
    """Yield the trials. Each five folds have their own seed, to average over initial weights."""
    protocols = {
        "kfold": make_kfold_folds(tests, REPEAT_COUNT, seed),
        "new-lab": make_new_lab_folds(tests, repeats=0) if tests[LAB].nunique() > 1 else [],
        "split": make_split_folds(tests),
    }
    experiments = [(protocol, 2, MODEL_NAMES, folds) for protocol, folds in protocols.items()]
    if tests[ADDED].any():
        for protocol in ("kfold", "split"):
            folds = [drop_added_tests(tests, fold) for fold in protocols[protocol]]
            experiments.append((protocol, 1, NETWORK_NAMES, folds))
    for protocol, iteration, model_names, folds in experiments:
        folds = [_drop_untrainable_architectures(tests, fold) for fold in folds]
        folds = [fold for fold in folds if len(fold.test)]
        for name in model_names:
            for index, batch in enumerate(batched(folds, FOLD_COUNT, strict=False)):
                batch_seed = (REPEAT_COUNT * seed + index) % SEED_COUNT
                trial_seed = seed if protocol == "split" else batch_seed
                yield _Trial(tests, protocol, iteration, name, trial_seed, batch)


def _drop_untrainable_architectures(tests: pd.DataFrame, fold: Fold) -> Fold:
    """Return `fold`, scoring only the architectures with enough training rows."""
    architectures = tests[ARCHITECTURE].to_numpy()
    names, counts = np.unique(architectures[fold.train], return_counts=True)
    trainable = names[counts >= PerArchitectureModel.min_row_count]
    return replace(fold, test=fold.test[np.isin(architectures[fold.test], trainable)])


def _drop_unscored_architectures(tests: pd.DataFrame, fold: Fold) -> Fold:
    """Return `fold` without the training rows of any architecture that it does not score."""
    architectures = tests[ARCHITECTURE].to_numpy()
    is_scored = np.isin(architectures[fold.train], architectures[fold.test])
    return replace(fold, train=fold.train[is_scored])


def _find_added_tests(tests: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Return a mask of the rows not marked as iteration 1.

    It is false throughout an architecture whose marked rows cannot be trained and scored alone.
    """
    iterations = tests.reindex(columns=[ITERATION])[ITERATION]
    is_added = pd.to_numeric(iterations, errors="coerce") != 1
    (split,) = make_split_folds(tests)
    first_split = drop_added_tests(tests.assign(**{ADDED: is_added}), split)
    scored = _drop_untrainable_architectures(tests, first_split).test
    comparable = tests[ARCHITECTURE].iloc[scored[~is_added.to_numpy()[scored]]]
    is_added &= tests[ARCHITECTURE].isin(comparable)
    if unchanged := sorted(set(tests[ARCHITECTURE]) - set(tests.loc[is_added, ARCHITECTURE])):
        notes.append(
            f"Iterations 1 and 2 are the same for {' and '.join(unchanged)}. To compare them, put "
            f"1 in an `{ITERATION}` column for {MIN_TEST_COUNT} or more of the earlier tests, and "
            "2 for the later ones."
        )
    return is_added
