"""The design of a part whose lab has tested devices. The tests are simulated."""

from pathlib import Path

import pandas as pd
import pytest

import gyropt
from gyropt import InputError, Limits, Shape, Target
from gyropt.models.context import PredictionContext
from gyropt.models.devices.calibration import calibrate_devices, describe_unused_devices

DEVICES = pd.read_csv(Path(__file__).parents[1] / "tables" / "stored" / "format-3" / "devices.csv")
SHAPE = Shape(6, skin_mm=0.5)
TESTED_LIMITS = Limits(250, 1000, 0.09, 0.03, 43.5, 1.65)


@pytest.fixture(scope="module")
def design():
    """The design that was tested, for the lab that tested it."""
    options = {"using": gyropt.learn(DEVICES), "shape": SHAPE, "top": 1}
    return gyropt.design("sheet", Target(test_stiffness_kn_mm=50), TESTED_LIMITS, **options)


def test_later_coupons_leave_the_tested_design_as_it_read():
    coupons = DEVICES.iloc[:3, :9].assign(yield_strength_mpa=330, youngs_modulus_mpa=17_000)
    predictor = gyropt.learn([coupons.assign(strain_method="dic"), DEVICES[:3]])
    options = {"using": predictor, "shape": SHAPE, "top": 1}
    best = gyropt.design("sheet", Target(min_load_kn=1), TESTED_LIMITS, **options).best
    assert best["yield_load_kn"] == pytest.approx(DEVICES["yield_load_kn"].mean(), rel=0.04)


def test_tested_design_is_predicted_to_read_as_it_did(design):
    best = design.best
    for name in "test_stiffness_kn_mm", "yield_load_kn":
        assert best[name] == pytest.approx(DEVICES[name].mean(), rel=0.015)
        assert (
            best[f"{name}_low"] < DEVICES[name].min() < DEVICES[name].max() < best[f"{name}_high"]
        )
        assert best[f"{name}_high"] < 1.15 * best[name]
    assert best["stiffness_kn_mm"] == pytest.approx(290, rel=0.05)
    assert design.sensitivity["yield_load_kn"][0] == pytest.approx(best["yield_load_kn"])


def test_devices_leave_the_coupon_model_unchanged(design, new_lab):
    expected = new_lab.predict_table(design.candidates.assign(lab=None)).iloc[0]
    names = ["lattice_modulus_mpa", "yield_strength_mpa", "yield_strength_mpa_low"]
    assert list(design.best[names]) == pytest.approx(list(expected[names]))


def test_reference_identifies_the_part_and_states_the_simulated_materials(design):
    document = design.to_dict()
    reference, [solved] = document["part_reference"], document["load_cases"]
    assert reference["part_id"] == DEVICES["part_id"][0]
    assert reference["simulated_solid_yield_mpa"] == 970
    cells = reference["modes"]["compression"]
    assert cells["simulated_yield_load_kn"] == pytest.approx(solved["yield_load_kn"])
    assert cells["stiffness_elasticity"] == pytest.approx(
        1 - 209 / solved["stiffness_kn_mm"], abs=0.02
    )


@pytest.mark.parametrize("devices", [DEVICES[3:], DEVICES.assign(strain_method="dic")])
def test_test_stiffness_without_a_fixture_in_compression_raises(devices):
    with pytest.raises(InputError, match="stiffness is unknown for Ours"):
        gyropt.design(
            "sheet", Target(test_stiffness_kn_mm=50), using=gyropt.learn(devices), shape=SHAPE
        )


def test_solid_strength_is_learned_only_in_its_own_condition():
    devices = DEVICES[:3].assign(
        yield_elasticity=0.0, simulated_yield_load_kn=19.0, condition="as built"
    )
    predictor = gyropt.learn(devices)
    learned = calibrate_devices(predictor).get_contents()
    assert learned["solid_yield_mpa"] == pytest.approx(970 * 17.36 / 19, rel=0.05)
    context = PredictionContext(condition="HIP")
    other = calibrate_devices(predictor.with_context(context))
    assert 970 * other.strength_scatter.median == pytest.approx(870)
    assert "condition HIP" in other.describe()[1]


def test_devices_of_another_lab_are_named_and_unused():
    predictor = gyropt.learn(DEVICES, lab="du Plessis 2020")
    assert calibrate_devices(predictor) is None
    assert "Ours in Ti-6Al-4V are not used" in describe_unused_devices(predictor)[0]
