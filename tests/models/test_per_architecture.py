from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score, train_test_split

from gyropt.core.columns import DENSITY, LAYER, POWER, PROPERTIES, SETTINGS, YIELD
from gyropt.core.errors import ConvergenceError, InputError
from gyropt.evaluation.evaluation import relabel_pure_titanium
from gyropt.models import baselines, per_architecture
from gyropt.models.baselines import GaussianProcess
from gyropt.models.per_architecture import SOLID_MPA
from gyropt.models.registry import BASELINE_NAMES, NETWORK_NAMES, make_model
from gyropt.tables.published import load_published_tests

TESTS = relabel_pure_titanium(load_published_tests())
SHEETS, NETWORKS = (TESTS[TESTS.architecture == name] for name in ("sheet", "network"))
for_each_model = pytest.mark.parametrize("name", NETWORK_NAMES + BASELINE_NAMES)


def fit_model(name, tests):
    return make_model(name).fit(tests, tests[PROPERTIES])


@cache
def get_fitted_model(name):
    return fit_model(name, TESTS)


def draw_settings(row_count):
    """Return random sheet settings within, and far outside, the tested ranges."""
    factors = np.random.default_rng(0).lognormal(0, 0.7, (row_count, 6))
    table = pd.DataFrame(SHEETS[SETTINGS].median().to_numpy() * factors, columns=SETTINGS)
    return table.assign(architecture="sheet", lab=None)


@for_each_model
def test_training_error_is_below_half_of_variance(name):
    predicted, measured = (
        np.nan_to_num(get_fitted_model(name).predict(NETWORKS)),
        NETWORKS[PROPERTIES].values,
    )
    assert (((predicted - measured) ** 2).mean(axis=0) < 0.5 * measured.var(axis=0)).all()


@for_each_model
def test_batch_fit_equals_single_fits_and_architectures_are_independent(name):
    tables = [(tests, tests[PROPERTIES].to_numpy()) for tests in (SHEETS[3:], SHEETS, SHEETS)]
    subset_model, *full_models = clone(make_model(name)).fit_batch(tables)
    for model in full_models:
        np.testing.assert_array_equal(model.predict(SHEETS), get_fitted_model(name).predict(SHEETS))
    assert not np.array_equal(
        subset_model.predict(SHEETS), full_models[0].predict(SHEETS), equal_nan=True
    )


@for_each_model
def test_prediction_is_within_bounds_or_nan(name):
    predicted = get_fitted_model(name).predict(draw_settings(500))
    assert (np.isnan(predicted) | ((predicted > 0) & (predicted <= SOLID_MPA))).all()
    assert np.isfinite(predicted).any()


@for_each_model
def test_constant_training_setting_has_no_effect(name):
    thicker = get_fitted_model(name).predict(SHEETS.assign(**{LAYER: 0.06}))
    np.testing.assert_array_equal(thicker, get_fitted_model(name).predict(SHEETS))


@pytest.mark.parametrize(
    ("name", "unused_rows"), [("snn", [0, 6]), ("svr", [0, 6]), ("power-law", [6])]
)
def test_incomplete_rows_are_reported_as_unused(name, unused_rows):
    incomplete = SHEETS.copy()
    incomplete.loc[0, POWER] = incomplete.loc[6, YIELD] = np.nan
    model = fit_model(name, incomplete)
    assert model.unused_rows_ == unused_rows
    expected = fit_model(name, SHEETS.drop(unused_rows)).predict(SHEETS[1:])
    np.testing.assert_array_equal(model.predict(incomplete)[1:], expected)
    assert np.isnan(model.predict(incomplete[:1])).all() == (0 in unused_rows)


@pytest.mark.parametrize("name", ["snn", "linear", "power-law"])
@pytest.mark.parametrize("lattice", [{"surface": "diamond"}, {"material": "316L"}])
def test_other_surface_or_alloy_is_unused_in_fit_and_raises_in_predict(name, lattice):
    unsupported = SHEETS[:6].assign(**lattice).set_axis(range(100, 106))
    model = fit_model(name, pd.concat([SHEETS, unsupported]))
    assert model.unused_rows_ == list(unsupported.index)
    np.testing.assert_array_equal(model.predict(SHEETS), get_fitted_model(name).predict(SHEETS))
    with pytest.raises(InputError, match=r"only Ti-6Al-4V gyroids, not .*(diamond|316L)"):
        model.predict(unsupported)


@pytest.mark.parametrize("name", [*NETWORK_NAMES, *BASELINE_NAMES, "lab-ratio"])
def test_clone_keeps_parameters_and_is_unfitted(name):
    cloned = clone(get_fitted_model(name))
    assert cloned.get_params() == get_fitted_model(name).get_params()
    with pytest.raises(NotFittedError):
        cloned.predict(SHEETS)


@pytest.mark.parametrize("name", ["linear", "snn", "lab-ratio"])
def test_cross_val_score_is_finite_with_missing_targets(name):
    y = TESTS[PROPERTIES].copy()
    y.loc[::9, YIELD] = np.nan
    folds = KFold(3, shuffle=True, random_state=0)
    assert np.isfinite(
        cross_val_score(make_model(name), TESTS, y, cv=folds, error_score="raise")
    ).all()


def test_gaussian_process_raises_if_optimizer_stops_early(monkeypatch):
    monkeypatch.setattr(baselines, "minimize", partial(baselines.minimize, options={"maxiter": 1}))
    with pytest.raises(ConvergenceError):
        fit_model("gaussian-process", SHEETS)


def test_gaussian_process_fits_noise_free_tests():
    exact_mpa = SHEETS[[DENSITY]].to_numpy() * [100, 3]
    model = make_model("gaussian-process").fit(SHEETS, exact_mpa)
    np.testing.assert_allclose(model.predict(SHEETS), exact_mpa, rtol=1e-3)


@pytest.mark.parametrize("name", ["sae", "linear", "power-law"])
def test_architecture_with_too_few_tests_raises_only_in_predict(name):
    model = fit_model(name, pd.concat([SHEETS, NETWORKS[:2]]))
    assert model.predict(SHEETS).shape == (45, 2)
    with pytest.raises(InputError, match="has 2 for network"):
        model.predict(TESTS)
    with pytest.raises(InputError, match="has 0 for sheet"):
        fit_model(name, SHEETS[:0]).predict(SHEETS)


def test_predictions_are_independent_of_chunk_size(monkeypatch):
    model = make_model("snn", ensemble=3).fit(TESTS, TESTS[PROPERTIES])
    expected = model.predict_distribution(TESTS).interval_mpa()
    monkeypatch.setattr(per_architecture, "_CHUNK_ROWS", 7)
    np.testing.assert_array_equal(model.predict_distribution(TESTS).interval_mpa(), expected)


@pytest.mark.parametrize("name", ["random-forest", "gradient-boosting"])
def test_binned_forest_equals_direct_prediction(name):
    regressor = get_fitted_model(name).regressors_["sheet"]
    settings = pd.concat([draw_settings(3000), SHEETS])[SETTINGS].to_numpy()
    estimator, inputs = regressor.estimators[0], regressor.input_scaler.transform(settings)
    np.testing.assert_array_equal(estimator.predict(inputs), estimator.forest.predict(inputs))


def test_linear_regression_reproduces_published_rmse():
    training, validation = train_test_split(NETWORKS, test_size=0.2, random_state=42)
    errors = fit_model("linear", training).predict(validation) - validation[PROPERTIES].to_numpy()
    assert np.sqrt(np.mean(errors[:, 0] ** 2)) == pytest.approx(504.1, abs=0.05)


def test_power_law_recovers_exact_parameters():
    rho = SHEETS[[DENSITY]].to_numpy() / 100
    law = make_model("power-law").fit(SHEETS, [5e4, 800] * rho ** [2, 1.5]).regressors_["sheet"]
    np.testing.assert_allclose([law.coefficient_mpa, law.exponent], [[5e4, 800], [2, 1.5]])


@for_each_model
def test_identical_tests_are_reproduced(name):
    duplicates = SHEETS.iloc[[0] * 6]
    np.testing.assert_allclose(
        fit_model(name, duplicates).predict(duplicates), duplicates[PROPERTIES]
    )


def test_gaussian_process_rejects_too_many_tests(monkeypatch):
    monkeypatch.setattr(GaussianProcess, "max_row_count", 40)
    with pytest.raises(InputError, match="at most 40 tests"):
        fit_model("gaussian-process", SHEETS)
