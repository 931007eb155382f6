"""Convergence of the default model's fit over a range of labs."""

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt.models.lab_aware import posterior
from gyropt.models.registry import make_model
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa

PUBLISHED = gyropt.load_tests()
TARGETS = ["youngs_modulus_mpa", "yield_strength_mpa"]


def make_lab_tests(architecture, density_pct, modulus_ratio):
    return pd.DataFrame(
        {
            "lab": "ours",
            "architecture": architecture,
            "laser_power_w": 200,
            "scan_speed_mm_s": 1200,
            "hatch_spacing_mm": 0.1,
            "layer_thickness_mm": 0.03,
            "relative_density_pct": density_pct,
            "unit_cell_size_mm": 2.5,
            "youngs_modulus_mpa": modulus_ratio * ideal_modulus_mpa(architecture, density_pct),
            "yield_strength_mpa": ideal_yield_mpa(architecture, density_pct),
        }
    )


def fit_model(lab_tests):
    tests = pd.concat([PUBLISHED, lab_tests], ignore_index=True)
    return make_model("lab-aware").fit(tests, tests[TARGETS])


@pytest.mark.parametrize(
    ("test_count", "architecture", "modulus_ratio"),
    [
        (2, "sheet", 0.2),
        (2, "network", 1.6),
        (3, "sheet", 1.6),
        (3, "network", 0.2),
        (5, "sheet", 0.5),
        (5, "network", 1.0),
        (8, "sheet", 1.3),
        (8, "network", 0.35),
        (20, "sheet", 0.2),
        (20, "network", 1.6),
        (60, "sheet", 0.8),
        (60, "network", 0.5),
        (400, "sheet", 1.6),
        (400, "network", 0.2),
    ],
)
def test_fit_reproduces_consistent_lab_tests(test_count, architecture, modulus_ratio):
    rng = np.random.default_rng(test_count)
    truth = make_lab_tests(architecture, rng.uniform(20, 50, test_count), modulus_ratio)
    tests = truth.copy()
    tests[TARGETS] *= rng.lognormal(0, 0.02, (test_count, 2))
    # With few tests, the estimate shrinks towards the other labs' mean.
    np.testing.assert_allclose(
        fit_model(tests).predict(truth), truth[TARGETS], rtol=0.15 if test_count < 8 else 0.07
    )


def test_stiff_rig_prediction_matches_its_measurements():
    tests = make_lab_tests("network", np.tile([20.0, 30, 40, 50], 2), 1)
    tests[TARGETS[0]] = [2830, 6820, 12620, 21050, 2790, 7060, 12770, 21850]
    tests[TARGETS[1]] = [64.9, 115.9, 170.2, 227, 64.7, 116.3, 163.1, 231.6]
    assert fit_model(tests).predict(tests[3:4])[0, 0] == pytest.approx(21_450, rel=0.04)


def test_iteration_limit_raises_convergence_error(monkeypatch):
    monkeypatch.setattr(posterior, "MAX_ITERATIONS", 3)
    with pytest.raises(gyropt.InputError, match="did not converge in 3 iterations"):
        fit_model(make_lab_tests("sheet", [30.0, 40.0], 0.8))
