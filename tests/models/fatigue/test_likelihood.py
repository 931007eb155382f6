"""The S-N likelihood, and the fit with no prior, against independent results."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import gyropt
from gyropt.models.fatigue.likelihood import FatigueObservations, compute_likelihood

PARAMETERS = np.array([5.2, -0.4, -3, -0.6, -2.5])


def compute_log_likelihood(parameters, cycles, is_runout, slope_weight=1):
    tests = FatigueObservations(np.log([190.0]), np.array([cycles]), np.array([is_runout]))
    return compute_likelihood(parameters[None], tests, np.array([slope_weight]))


@pytest.mark.parametrize("is_runout", [False, True])
@pytest.mark.parametrize("cycles", [2e3, 2e5, 1e8])
def test_gradient_matches_finite_differences(cycles, is_runout):
    def compute_value(parameters):
        return compute_log_likelihood(parameters, cycles, is_runout, 0.5).log_likelihood

    [gradient] = compute_log_likelihood(PARAMETERS, cycles, is_runout, 0.5).gradient
    assert gradient == pytest.approx(optimize.approx_fprime(PARAMETERS, compute_value), abs=1e-4)


def test_failure_density_and_runout_probability_sum_to_one():
    decades = np.linspace(3, 7, 200)
    densities = [compute_log_likelihood(PARAMETERS, 10**x, False).log_likelihood for x in decades]
    survival = np.exp(compute_log_likelihood(PARAMETERS, 1e7, True).log_likelihood)
    assert survival > 0.01
    assert np.trapezoid(np.exp(densities), decades) + survival == pytest.approx(1, abs=1e-3)


def test_fit_with_no_prior_matches_censored_regression_of_life():
    random = np.random.default_rng(0)
    x = np.log(np.repeat([1.5, 1.2, 1, 0.9], 6))
    lives = np.minimum(np.exp(14 - 7 * x + 0.6 * random.standard_normal(len(x))), 2e6).round()
    is_runout = lives == 2e6

    def compute_loss(values):
        life = stats.norm(values[0] + values[1] * x, values[2])
        return -np.where(is_runout, life.logsf(np.log(lives)), life.logpdf(np.log(lives))).sum()

    intercept, slope, _ = optimize.minimize(compute_loss, [14, -7, 0.6], method="Nelder-Mead").x
    tests = {"stress_amplitude_mpa": 200 * np.exp(x), "cycles": lives, "runout": is_runout}
    analysis = gyropt.fatigue(
        pd.DataFrame(tests), stress_ratio=-1, cycles=[1e5, 1e7], bundled=False
    )
    expected_mpa = 200 * np.exp((np.log([1e5, 1e7]) - intercept) / slope)
    assert is_runout.sum() > 2
    assert analysis.strengths["stress_amplitude_mpa"].to_numpy() == pytest.approx(
        expected_mpa, 1e-4
    )
