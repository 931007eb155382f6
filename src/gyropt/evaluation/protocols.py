"""Protocols that split the tests into folds.

Specimens of one build share its random effects, so training on one would understate the error on
the others. No fold trains on a build that it scores. Each published test counts as a build.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gyropt.core import ARCHITECTURE, ARCHITECTURES, LAB, InputError
from gyropt.tables import compute_build_indices

FOLD_COUNT = 5
SPLIT_SEED = 42  # the one that reproduces the paper's error for linear regression
MAX_REVEALED = 3
SEED_COUNT = 2**32  # NumPy's RandomState and scikit-learn accept only smaller seeds

_MIN_SPLIT_TESTS = 3  # one to score, and two to train on


@dataclass(frozen=True)
class Fold:
    """The row indices to train on and to score.

    `index` counts the folds within one `repeat`. `train` has `revealed_count` rows of the scored
    lab under the new-lab protocol.
    """

    train: np.ndarray
    test: np.ndarray
    repeat: int = 0
    index: int = 0
    revealed_count: int = 0


def make_split_folds(tests: pd.DataFrame) -> list[Fold]:
    """Return one 80:20 fold: `train_test_split(random_state=42)` of each architecture's builds."""
    builds = compute_build_indices(tests)
    splits = [
        np.split(shuffled, [math.ceil(len(shuffled) / FOLD_COUNT)])
        for shuffled in _shuffle_builds(tests, builds, SPLIT_SEED, _MIN_SPLIT_TESTS)
    ]
    test, train = (_find_rows(builds, np.concatenate(side)) for side in zip(*splits, strict=True))
    return [Fold(train, test)]


def make_kfold_folds(tests: pd.DataFrame, repeats: int = 5, seed: int = 0) -> list[Fold]:
    """Return scikit-learn's `KFold(5, shuffle=True, random_state=s)` of each architecture's builds.

    Fold k of both architectures is held out together. Seed 0 takes s = 0 to `repeats` - 1, and
    each later seed takes the next `repeats` values. Fewer than five builds give fewer folds.
    """
    builds, folds = compute_build_indices(tests), []
    for repeat in range(repeats):
        repeat_seed = (seed * repeats + repeat) % SEED_COUNT
        groups = _shuffle_builds(tests, builds, repeat_seed, FOLD_COUNT)
        partitions = zip(*(np.array_split(group, FOLD_COUNT) for group in groups), strict=True)
        for index, test_builds in enumerate(partitions):
            is_scored = np.isin(builds, np.concatenate(test_builds))
            if is_scored.any():
                train, test = np.flatnonzero(~is_scored), np.flatnonzero(is_scored)
                folds.append(Fold(train, test, repeat, index))
    return folds


def make_new_lab_folds(tests: pd.DataFrame, repeats: int = 3, seed: int = 0) -> list[Fold]:
    """Return folds that hold out each lab but 0 to 3 of its specimens, drawn `repeats` times.

    Each revealed specimen is from a different build, whose other specimens are not used.
    """
    labs = tests[LAB].unique()
    if len(labs) < 2:
        raise InputError(
            f"The new-lab protocol needs at least 2 labs, got {len(labs)}.",
            "Use kfold, or the bundled tests too.",
            "protocol",
        )
    builds, folds, rng = compute_build_indices(tests), [], np.random.default_rng(seed)
    for index, lab in enumerate(labs):
        lab_rows, other_rows = np.flatnonzero(tests[LAB] == lab), np.flatnonzero(tests[LAB] != lab)
        folds.append(Fold(other_rows, lab_rows, 0, index))
        for repeat in range(repeats):
            shuffled = rng.permutation(lab_rows)
            one_per_build = shuffled[~pd.Index(builds[shuffled]).duplicated()]
            for count in range(1, min(MAX_REVEALED + 1, len(one_per_build))):
                revealed = one_per_build[:count]
                test = lab_rows[~np.isin(builds[lab_rows], builds[revealed])]
                folds.append(Fold(np.union1d(other_rows, revealed), test, repeat, index, count))
    return folds


def filter_scored_rows(folds: Iterable[Fold], mask: np.ndarray) -> list[Fold]:
    """Return `folds`, scoring only the rows in `mask`. A fold with none left is dropped."""
    filtered = (replace(fold, test=fold.test[mask[fold.test]]) for fold in folds)
    return [fold for fold in filtered if len(fold.test)]


@dataclass(frozen=True)
class Protocol:
    """The title and the one-sentence description of a protocol, for reports."""

    title: str
    description: str


DEFAULT_PROTOCOL, AGAINST = "kfold", "against"
PROTOCOLS = {
    "split": Protocol(
        "One fixed 80:20 split",
        "As in the paper, a model learns from four fifths of the tests and is scored on the other "
        "fifth alone, so luck plays a large part.",
    ),
    "kfold": Protocol(
        "Five-fold cross-validation, five times over",
        "Each fifth of the builds in turn is hidden and predicted from the rest, which shows what "
        "a lab with tests in the table can expect of its next build.",
    ),
    "new-lab": Protocol(
        "Each lab left out in turn, with some of its specimens revealed",
        f"Each lab in turn is hidden, except 0 to {MAX_REVEALED} of its specimens, which shows "
        "what a new lab can expect before and after its first tests.",
    ),
    AGAINST: Protocol(
        "Predictions against new builds",
        "A model learns from all the earlier tests, and is scored on the new builds that you give.",
    ),
}
FOLD_FACTORIES: dict[str, Callable[[pd.DataFrame, int], list[Fold]]] = {
    "split": lambda tests, seed: make_split_folds(tests),
    "kfold": lambda tests, seed: make_kfold_folds(tests, seed=seed),
    "new-lab": lambda tests, seed: make_new_lab_folds(tests, seed=seed),
}


def _shuffle_builds(
    tests: pd.DataFrame, builds: np.ndarray, seed: int, min_test_count: int
) -> list[np.ndarray]:
    """Return each architecture's builds, shuffled as scikit-learn would but without its import.

    A build of both architectures is assigned to that of its first row.
    """
    architectures = tests[ARCHITECTURE].to_numpy()
    first_rows = np.unique(builds, return_index=True)[1]
    groups = [np.flatnonzero(architectures[first_rows] == name) for name in ARCHITECTURES]
    test_count = max(np.sum(architectures == name) for name in ARCHITECTURES)
    if test_count < min_test_count:
        raise InputError(
            f"This protocol needs at least {min_test_count} tests of one architecture, "
            f"got {test_count}.",
            "Add tests, or use the bundled ones too.",
            "data",
        )
    if max(map(len, groups)) < 2:
        raise InputError(
            "This protocol needs two builds of one architecture or more, since specimens of one "
            "build are held out together. Where no build is named, equal settings count as one.",
            "Add builds, or use the bundled tests too.",
            "data",
        )
    return [group[np.random.RandomState(seed).permutation(len(group))] for group in groups]


def _find_rows(builds: np.ndarray, selected_builds: np.ndarray) -> np.ndarray:
    """Return the row indices of `selected_builds`, in their order."""
    return np.concatenate([np.flatnonzero(builds == build) for build in selected_builds])
