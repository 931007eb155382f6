from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.model_selection import KFold, train_test_split

from gyropt import InputError, Workers, load_tests
from gyropt.evaluation.cross_validation import compute_scores, cross_validate
from gyropt.evaluation.evaluation import relabel_pure_titanium
from gyropt.evaluation.protocols import make_kfold_folds, make_new_lab_folds, make_split_folds
from gyropt.models.base import Model
from gyropt.models.prediction import Prediction
from gyropt.models.registry import make_model

TESTS = relabel_pure_titanium(load_tests(all_materials=True))
GROUPS = [np.flatnonzero(TESTS["architecture"] == name) for name in ("network", "sheet")]


@dataclass(eq=False)
class LookupModel(Model):
    """Predicts only the rows that it was trained on."""

    def fit(self, X, y):
        self.targets_, self.unused_rows_ = pd.DataFrame(y, X.index), []
        return self

    def predict_distribution(self, X):
        return Prediction(self.targets_.reindex(X.index).to_numpy())


def test_split_matches_sklearn():
    parts = [train_test_split(rows, test_size=0.2, random_state=42) for rows in GROUPS]
    (fold,) = make_split_folds(TESTS)
    assert fold.train.tolist() == [row for train, _ in parts for row in train]
    assert fold.test.tolist() == [row for _, test in parts for row in test]


@pytest.mark.parametrize("seed", [0, 1])
def test_kfold_matches_sklearn(seed):
    for fold in make_kfold_folds(TESTS, seed=seed):
        splitter = KFold(5, shuffle=True, random_state=5 * seed + fold.repeat)
        expected = [rows[list(splitter.split(rows))[fold.index][1]] for rows in GROUPS]
        assert set(fold.test) == set(np.concatenate(expected))


def test_new_lab_fold_trains_only_on_revealed_specimens():
    folds = make_new_lab_folds(TESTS)
    for fold in folds:
        (lab,) = TESTS["lab"].iloc[fold.test].unique()
        assert (TESTS["lab"].iloc[fold.train] == lab).sum() == fold.revealed_count
    assert {fold.revealed_count for fold in folds} == {0, 1, 2, 3}
    assert sum(len(fold.test) for fold in folds if fold.revealed_count == 0) == 83


@pytest.mark.parametrize("protocol", [make_split_folds, make_kfold_folds, make_new_lab_folds])
def test_scored_rows_are_not_trained_on(protocol):
    predictions = cross_validate({"lookup": LookupModel()}, TESTS, protocol(TESTS)).predictions
    assert len(predictions) and predictions["predicted_mpa"].isna().all()


@pytest.mark.parametrize("protocol", [make_split_folds, make_kfold_folds, make_new_lab_folds])
def test_too_few_tests_raise(protocol):
    with pytest.raises(InputError, match="needs"):
        protocol(TESTS[:2])


def append_user_tests(**columns):
    """Return the published tests, then the user's: by default, one lab at one setting."""
    user_tests = pd.DataFrame({**TESTS.iloc[0], "lab": "mine", **columns})
    return pd.concat([TESTS, user_tests], ignore_index=True)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["A", "B", None]),
            st.sampled_from(["sheet", "network"]),
            st.sampled_from([20.0, 30.0, 40.0]),
        ),
        min_size=1,
        max_size=20,
    )
)
def test_no_build_is_in_both_train_and_test(rows):
    builds, architectures, densities = map(list, zip(*rows, strict=True))
    tests = append_user_tests(
        build=builds, architecture=architectures, relative_density_pct=densities
    )
    build_keys = [
        *range(83),
        *(build or (architecture, density) for build, architecture, density in rows),
    ]
    folds = make_kfold_folds(tests, repeats=1)
    assert sorted(row for fold in folds for row in fold.test) == list(range(len(tests)))
    for fold in [*folds, *make_split_folds(tests), *make_new_lab_folds(tests, repeats=1)]:
        assert len(fold.test)
        assert not {build_keys[row] for row in fold.train} & {build_keys[row] for row in fold.test}


def test_build_names_are_scoped_by_lab():
    tests = append_user_tests(lab=["one", "two"], build="1")
    assert any((83 in fold.test) != (84 in fold.test) for fold in make_kfold_folds(tests))


def test_revealed_specimens_come_from_different_builds():
    tests = append_user_tests(build=list("AAABBBCCC"))
    folds = [fold for fold in make_new_lab_folds(tests) if fold.test.min() >= 83]
    assert {(fold.revealed_count, len(fold.test)) for fold in folds} == {(0, 9), (1, 6), (2, 3)}
    assert all(np.sum(fold.train >= 83) == fold.revealed_count for fold in folds)


def test_few_builds_give_few_folds_and_one_build_raises():
    tests = append_user_tests(build=list("AAAAABBBCC"))[83:]
    assert sorted(len(fold.test) for fold in make_kfold_folds(tests, repeats=1)) == [2, 3, 5]
    with pytest.raises(InputError, match="two builds"):
        make_kfold_folds(tests[:5])


def test_model_inputs_include_context_and_exclude_targets():
    inputs = []

    class SpyModel(LookupModel):
        def fit(self, X, y):
            inputs.append(X)
            return super().fit(X, y)

        def predict_distribution(self, X):
            inputs.append(X)
            return super().predict_distribution(X)

    tests = TESTS.assign(condition="HIP", strain_method="dic", measured_density_pct=36.0)
    cross_validate({"spy": SpyModel()}, tests, make_split_folds(tests))
    assert [len(X) for X in inputs] == [66, 17]
    for X in inputs:
        assert (
            X[["condition", "strain_method", "measured_density_pct"]] == ["HIP", "dic", 36]
        ).all(axis=None)
        assert "youngs_modulus_mpa" not in X


def test_parallel_result_equals_serial():
    models, folds = {"power-law": make_model("power-law")}, make_kfold_folds(TESTS, repeats=2)
    serial, parallel = (
        cross_validate(models, TESTS, folds, Workers(jobs)).predictions for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(serial, parallel, check_exact=True)


def test_scores_match_analytic_values():
    predictions = pd.DataFrame(
        {
            "model": "m",
            "revealed": 0,
            "repeat": 0,
            "fold": [0, 0, 1, 1],
            "row": [7, 8, 7, 9],
            "measured_mpa": [100, 200, 50, 80],
            "predicted_mpa": [110, 130, 60, np.nan],
            "low_mpa": [90, 120, 40, np.nan],
            "high_mpa": [120, 150, 70, np.nan],
        }
    )
    assert compute_scores(predictions, by=["model"]).iloc[0].to_dict() == {
        "model": "m",
        "tests": 2,
        "predictions": 4,
        "unanswered": 1,
        "rmse_mpa": (50 + 10) / 2,
        "median_error_pct": 20,
        "mean_error_pct": pytest.approx((10 + 35 + 20) / 3),
        "coverage_pct": pytest.approx(200 / 3),
    }
