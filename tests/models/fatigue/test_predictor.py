"""The hierarchical fatigue model, on simulated labs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gyropt import InputError
from gyropt.core import ALLOYS, Interval
from gyropt.models.fatigue.learning import learn_fatigue
from gyropt.models.fatigue.predictor import FatigueLattice, FatigueMaterial

SOLID = FatigueMaterial()


@pytest.fixture(scope="module")
def predictor():
    amplitudes_mpa = {"stress_amplitude_mpa": [260, 200, 160, 140], "stress_ratio": 0.1}
    lives = {"cycles": [2e4, 7e4, 2e5, 9e5], "runout": False}
    return learn_fatigue(pd.DataFrame(amplitudes_mpa | lives))


def test_intervals_cover_specimens_of_curves_of_another_form(predictor):
    """Each lab follows Stromeyer's equation, with a log-normal strength."""
    random, is_covered = np.random.default_rng(0), []
    for _ in range(40):
        limit_mpa, exponent = 110 * random.lognormal(0, 0.25), random.uniform(0.4, 0.7)
        amplitudes_mpa = limit_mpa * random.uniform(1.2, 2.5, 14)
        excess = (amplitudes_mpa / limit_mpa / random.lognormal(0, 0.07, 14) - 1).clip(1e-3)
        cycles = (4e4 * excess ** (-1 / exponent)).clip(max=1e7)
        tests = predictor.coupons.assign(
            stress_amplitude_mpa=amplitudes_mpa[:4], cycles=cycles[:4], runout=cycles[:4] == 1e7
        )
        strength = replace(predictor, coupons=tests).predict_strength(SOLID, 0.1, cycles[4:])
        is_covered += list(strength.specimen.compute_interval().contains(amplitudes_mpa[4:]))
    assert 0.85 < np.mean(is_covered) < 0.97


def test_runout_raises_the_strength_more_than_a_failure(predictor):
    def predict_with(is_runout):
        row = predictor.coupons.tail(1).assign(cycles=5e6, runout=is_runout)
        tests = pd.concat([predictor.coupons, row])
        return replace(predictor, coupons=tests).predict_strength(SOLID, 0.1, 5e6).median.median

    unchanged = predictor.predict_strength(SOLID, 0.1, 5e6).median.median
    assert predict_with(True) > predict_with(False) > unchanged


def test_replicates_at_one_level_do_not_flatten_the_curve(predictor):
    cycles = 5e4 * np.random.default_rng(0).lognormal(0, 0.3, 20)
    tests = predictor.coupons.iloc[[1] * 20].assign(cycles=cycles)
    strength = replace(predictor, coupons=tests).predict_strength(SOLID, 0.1, [5e4, 5e6]).median
    assert strength.median[0] == pytest.approx(200, rel=0.03)
    assert strength.median[1] < 130
    assert strength.log_sd[1] > 0.15


def test_conversion_between_stress_ratios_widens_the_interval(predictor):
    median = predictor.predict_strength(SOLID, [0.1, -1, 0.5, 10], 2e5).median
    assert median.median[1] > median.median[0] > median.median[2]
    assert (median.log_sd[1:] > 1.3 * median.log_sd[0]).all()


def test_life_quantiles_invert_strength_quantiles(predictor):
    curve = predictor.fit_curve(SOLID)
    bounds_mpa = np.ravel(curve.predict_strength(1e5, 0.1).specimen.compute_interval())
    lives = curve.predict_life(bounds_mpa, 0.1).specimen
    assert np.diagonal(np.array(lives)) == pytest.approx(1e5, rel=2e-3)


def test_untested_lattice_is_a_wide_fraction_of_its_static_strength(predictor):
    static_mpa = np.array([50.0, 120, 250])
    lattice = FatigueLattice(
        "sheet", np.array([20, 35, 55]), Interval(*np.outer([0.8, 1, 1.25], static_mpa))
    )
    strength = predictor.predict_strength(FatigueMaterial(lattice=lattice), 10, 1e6).specimen
    low, median, high = np.array(strength.compute_interval()) / 0.45 / static_mpa
    assert median == pytest.approx(median[0])
    assert (low < 0.15).all() and (high > 0.5).all()


def test_other_alloy_needs_a_failure_and_then_follows_its_tests(predictor):
    material = FatigueMaterial(ALLOYS["AlSi10Mg"])
    with pytest.raises(InputError, match="No published fatigue test covers solid AlSi10Mg"):
        predictor.predict_strength(material, 0.1, 2e5)
    tests = predictor.coupons.assign(material="AlSi10Mg")
    tests["stress_amplitude_mpa"] /= 4
    strength = replace(predictor, coupons=tests).predict_strength(material, 0.1, 2e5)
    assert strength.median.median == pytest.approx(40, rel=0.08)
