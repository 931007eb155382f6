"""The fit to device tests, against importance sampling and on random tables."""

import numpy as np
import pytest

from gyropt.models.devices.posterior import DeviceInputs, DevicePrior, fit_devices

PRIOR = DevicePrior(np.array([[0.3**2]]), np.array([0.05]), 0.05, 0.03)


def make_inputs(simulated, elasticity, has_fixture, test_indices=0):
    ones = np.ones(len(simulated))
    return DeviceInputs(
        np.array(simulated, float),
        elasticity * ones,
        lattice_ratio=ones,
        lattice_jacobian=ones[:, None],
        solid_ratio=ones,
        solid_indices=np.zeros(len(ones), int),
        test_indices=test_indices * ones.astype(int),
        has_fixture=np.full(len(ones), has_fixture),
        area_ratio=ones,
    )


def fit_replicates(inputs, measured):
    indices = np.zeros(len(measured), int)
    return fit_devices(PRIOR, inputs, np.array(measured, float), indices, indices)


@pytest.mark.parametrize("reading", [30, 200, 290])
def test_fixture_interval_matches_importance_sampling(reading):
    posterior = fit_replicates(make_inputs([300], 0.5, True), [reading])
    rng, count, scatter = np.random.default_rng(0), 400_000, posterior.scatter_factor
    lattice = rng.lognormal(0, np.hypot(0.3, scatter * np.hypot(0.05, 0.03)), count)
    solid = rng.lognormal(0, np.hypot(0.05, scatter * 0.02), count)
    part = 150 * (lattice + solid) * rng.lognormal(0, np.linalg.norm([0.03, 0.1, 0.015]), count)
    fractions = rng.uniform(0, 1.5, count)
    residuals = np.log(reading / part + fractions) / (scatter * 0.02)
    weights = np.exp(-(residuals**2 + (fractions - 0.5) ** 2) / 2)
    expected = np.quantile(fractions, [0.95, 0.5, 0.05], weights=weights, method="inverted_cdf")
    actual = reading / np.array(posterior.compute_fixture_stiffness(0))
    assert actual == pytest.approx(expected, abs=0.04)


def test_scattered_replicates_widen_the_interval():
    inputs = make_inputs([100] * 3, 0.3, False)
    close, scattered = (
        fit_replicates(inputs, measured).predict(inputs, 0).log_sd[0]
        for measured in ([99, 100, 101], [80, 100, 125])
    )
    assert close < 0.05
    assert scattered > 0.1


def test_slipping_test_changes_neither_the_metal_nor_another_mode():
    inputs = make_inputs([100] * 4, 0.2, False, np.array([0, 0, 1, 1]))
    posterior = fit_replicates(inputs, [101, 99, 20, 21])
    assert posterior.is_biased == (False, True)
    assert posterior.get_solid_factor(0).median == pytest.approx(1, abs=0.03)
    assert posterior.predict(inputs, 0).median == pytest.approx([100, 100, 20.5, 20.5], rel=0.03)


@pytest.mark.parametrize("seed", range(30))
def test_fit_reproduces_any_consistent_readings(seed):
    rng = np.random.default_rng(seed)
    test_indices = np.repeat(range(1 + seed % 2), 3)
    simulated = 10 ** rng.uniform(0, 3, 2)[test_indices]
    inputs = make_inputs(simulated, rng.random(), seed % 3 > 0, test_indices)
    measured = simulated * 10 ** rng.uniform(-3 if seed % 3 else -1.4, 0.9, 2)[test_indices]
    measured *= rng.lognormal(0, 0.02, len(measured))
    predicted = fit_replicates(inputs, measured).predict(inputs, 0)
    assert predicted.median == pytest.approx(measured, rel=0.1)
