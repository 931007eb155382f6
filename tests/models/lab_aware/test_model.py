import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.base import clone, is_regressor
from sklearn.model_selection import KFold, cross_val_score

from gyropt.core.columns import (
    CELL,
    DENSITY,
    HATCH,
    LAB,
    LAYER,
    MODULUS,
    POWER,
    PROCESS,
    PROPERTIES,
    SPEED,
    YIELD,
)
from gyropt.models.lab_aware.model import LabAware
from gyropt.models.lab_aware.readings import Latent, compute_log_readings
from gyropt.models.lab_aware.specimens import Specimens
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa
from gyropt.tables.published import load_published_tests

PUBLISHED = load_published_tests()
DEFAULTS = {LAB: "ours", "architecture": "sheet", POWER: 200, SPEED: 1000, HATCH: 0.1, LAYER: 0.03}


def make_rows(density_pct, **overrides):
    return pd.DataFrame(DEFAULTS | {DENSITY: np.array(density_pct, float), CELL: 3} | overrides)


def simulate_tests(density_pct, rig_mpa=8000, scatter=0.0, seed=0, **overrides):
    """Return tests of a lab at 0.7 of the ideal modulus, measured in series with a spring."""
    tests = make_rows(density_pct, **overrides)
    tests[MODULUS] = 1 / (1 / (0.7 * ideal_modulus_mpa("sheet", density_pct)) + 1 / rig_mpa)
    tests[YIELD] = 0.8 * ideal_yield_mpa("sheet", density_pct)
    tests[PROPERTIES] *= np.random.default_rng(seed).lognormal(0, scatter, (len(tests), 2))
    return tests


def fit_model(*tables):
    tests = pd.concat(tables, ignore_index=True)
    return LabAware().fit(tests, tests[PROPERTIES])


def compute_log_width(model, settings):
    low, high = model.predict_distribution(settings).interval_mpa()
    return np.log(high / low)


@pytest.fixture(scope="module")
def model():
    return fit_model(PUBLISHED)


def test_reading_jacobian_matches_finite_differences(model):
    table = make_rows([15, 30, 45, 60], strain_method=["crosshead", "dic"] * 2)
    specimens = Specimens(table, model.encoder_)
    latent = np.random.default_rng(1).normal(0.05, 0.1, (len(table), len(Latent)))
    differences = [
        compute_log_readings(specimens, latent + step)[0]
        - compute_log_readings(specimens, latent - step)[0]
        for step in 1e-6 * np.eye(len(Latent))
    ]
    np.testing.assert_allclose(
        compute_log_readings(specimens, latent)[1], np.dstack(differences) / 2e-6, atol=1e-6
    )


@pytest.mark.parametrize("rig_mpa", [3000, 15_000, 1e9])
def test_compliant_or_rigid_rig_extrapolates_within_12_pct(rig_mpa):
    model, truth = (
        fit_model(PUBLISHED, simulate_tests([15, 22, 30, 38, 45], rig_mpa)),
        simulate_tests([58], rig_mpa),
    )
    np.testing.assert_allclose(model.predict(truth), truth[PROPERTIES], rtol=0.12)


def test_intervals_cover_new_specimens_of_simulated_lab():
    is_covered = []
    for seed in range(8):
        density_pct = np.random.default_rng(seed).uniform(15, 55, 208)
        tests = simulate_tests(density_pct, scatter=0.1, seed=seed)
        low, high = fit_model(PUBLISHED, tests[:8]).predict_distribution(tests[8:]).interval_mpa()
        is_covered.append((low < tests[PROPERTIES][8:]) & (tests[PROPERTIES][8:] < high))
    assert 0.85 < np.mean(is_covered) < 0.96


def test_intervals_from_three_builds_of_five_cover_new_build():
    is_covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        builds = simulate_tests(rng.uniform(20, 45, 43), scatter=0.06, seed=seed)
        tests = builds.loc[np.repeat(range(3), 5)]
        tests[PROPERTIES] *= rng.lognormal(0, 0.01, (len(tests), 2))
        low, high = fit_model(PUBLISHED, tests).predict_distribution(builds[3:]).interval_mpa()
        is_covered.append((low < builds[PROPERTIES][3:]) & (builds[PROPERTIES][3:] < high))
    assert 0.87 < np.mean(is_covered) < 0.99


def test_single_outlier_changes_fit_by_under_6_pct():
    clean = simulate_tests(np.linspace(20, 50, 8), scatter=0.03)
    mistyped = clean.copy()
    mistyped.loc[4, YIELD] /= 10
    expected = fit_model(PUBLISHED, clean).predict(clean)
    np.testing.assert_allclose(fit_model(PUBLISHED, mistyped).predict(clean), expected, rtol=0.06)


def test_rows_with_one_property_or_no_process_are_used(model):
    tests = simulate_tests([25, 35, 45], rig_mpa=1e9).assign(**dict.fromkeys(PROCESS, np.nan))
    truth = tests[PROPERTIES].to_numpy(copy=True)
    tests.loc[0, MODULUS] = tests.loc[2, YIELD] = np.nan
    updated = fit_model(PUBLISHED, tests)
    assert updated.unused_rows_ == []
    np.testing.assert_allclose(updated.predict(tests), truth, rtol=0.15)
    assert not np.allclose(model.predict(tests), truth, rtol=0.3)


def test_low_modulus_alone_lowers_predicted_yield(model):
    tests = simulate_tests([12, 15, 18], rig_mpa=1e9).assign(**{YIELD: np.nan})
    tests[MODULUS] *= 0.25
    assert (
        fit_model(PUBLISHED, tests).predict(tests)[:, 1] < 0.9 * model.predict(tests)[:, 1]
    ).all()


def test_intervals_widen_for_new_lab_extrapolation_and_unknown_settings():
    model = fit_model(PUBLISHED, simulate_tests([25, 30, 35]))
    reference_width = compute_log_width(model, make_rows([30]))
    for changes in (
        {LAB: None},
        {POWER: 900},
        {CELL: 9},
        {"architecture": "network"},
        {POWER: np.nan},
    ):
        assert (compute_log_width(model, make_rows([30], **changes)) > reference_width).all(), (
            changes
        )
    assert (compute_log_width(model, make_rows([8])) > reference_width).all()


def test_predictions_increase_with_density_despite_decreasing_tests():
    decreasing = simulate_tests(np.linspace(15, 60, 30))
    decreasing[PROPERTIES] = decreasing[PROPERTIES].to_numpy()[::-1]
    predicted = fit_model(PUBLISHED, decreasing).predict(make_rows(np.linspace(2, 99, 300)))
    assert (np.diff(predicted, axis=0) > 0).all()


@given(
    lab=st.sampled_from([None, *PUBLISHED[LAB].unique()]),
    architecture=st.sampled_from(["sheet", "network"]),
    power=st.floats(5, 5000),
    speed=st.floats(10, 20_000),
    cell=st.floats(0.1, 100),
)
def test_predictions_are_positive_monotonic_and_bounded(
    model, lab, architecture, power, speed, cell
):
    overrides = {LAB: lab, "architecture": architecture, POWER: power, SPEED: speed, CELL: cell}
    prediction = model.predict_distribution(make_rows(np.linspace(1, 100, 60), **overrides))
    low, high = prediction.interval_mpa()
    assert (np.diff(prediction.median, axis=0) >= 0).all()
    assert ((low > 0) & (low < prediction.median) & (prediction.median <= high)).all()
    assert (high <= [114_000, 1_500]).all()


def test_fit_is_invariant_to_row_order(model):
    shuffled = PUBLISHED.sample(frac=1, random_state=0)
    np.testing.assert_allclose(
        fit_model(shuffled).predict(shuffled), model.predict(PUBLISHED)[shuffled.index]
    )


def test_model_implements_sklearn_regressor_protocol():
    assert is_regressor(LabAware())
    assert clone(LabAware(seed=3)).get_params() == {"seed": 3}
    folds = KFold(3, shuffle=True, random_state=0)
    assert cross_val_score(LabAware(), PUBLISHED, PUBLISHED[PROPERTIES], cv=folds).mean() > 0.6


def test_moduli_alone_do_not_widen_yield_interval(model):
    tests = simulate_tests([30, 40]).assign(**{YIELD: np.nan})
    assert (
        compute_log_width(fit_model(PUBLISHED, tests), tests)[:, 1]
        <= compute_log_width(model, tests)[:, 1]
    ).all()
