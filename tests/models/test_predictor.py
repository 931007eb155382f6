"""Predictions by strain method, measured density, condition, build, surface and alloy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import gyropt
from gyropt.core.columns import DENSITY, LATTICE_MODULUS, MODULUS, SETTINGS, YIELD
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa

DATA_DIRECTORY = Path(__file__).parent / "data"
DEFAULT_SETTINGS = dict(zip(SETTINGS, [280, 1200, 0.14, 0.03, 30, 2.4], strict=True))
NEW_LAB_PREDICTOR = gyropt.learn()


def predict_row(predictor=NEW_LAB_PREDICTOR, architecture="sheet", **overrides):
    return gyropt.predict(
        using=predictor, architecture=architecture, **DEFAULT_SETTINGS | overrides
    ).rows.iloc[0]


def compute_interval_ratio(row, name):
    return row[f"{name}_high"] / row[f"{name}_low"]


def make_lab_tests(density_pct, modulus_ratio, yield_ratio, **columns):
    tests = pd.DataFrame(
        DEFAULT_SETTINGS | {"architecture": "sheet", DENSITY: density_pct} | columns
    )
    options = {"material": columns.get("material", "Ti-6Al-4V")}
    tests[MODULUS] = modulus_ratio * ideal_modulus_mpa("sheet", density_pct, **options)
    tests[YIELD] = yield_ratio * ideal_yield_mpa("sheet", density_pct, **options)
    return tests


@given(st.sampled_from(["sheet", "network"]), st.floats(5, 80), st.floats(1, 6))
def test_new_lab_modulus_is_below_ideal_and_its_interval_includes_ideal(
    architecture, density_pct, cell_mm
):
    row = predict_row(
        architecture=architecture, relative_density_pct=density_pct, unit_cell_size_mm=cell_mm
    )
    assert 0.7 < row[LATTICE_MODULUS] / row["ideal_modulus_mpa"] < 1
    assert row[f"{LATTICE_MODULUS}_high"] > row["ideal_modulus_mpa"]
    assert row[MODULUS] < row[LATTICE_MODULUS]


def test_corrected_strain_excludes_rig_compliance():
    row = predict_row(gyropt.learn(DATA_DIRECTORY / "prints_heavy.csv"))
    assert row[MODULUS] == row[LATTICE_MODULUS] == pytest.approx(17_000, rel=0.03)
    assert compute_interval_ratio(row, LATTICE_MODULUS) < 1.45


def test_strain_methods_and_conditions_of_one_lab_are_fitted_jointly():
    predictor = gyropt.learn(DATA_DIRECTORY / "mixed_lab.csv")
    relieved, hipped = (
        predict_row(predictor, condition="SR"),
        predict_row(predictor, condition="hip"),
    )
    assert relieved[LATTICE_MODULUS] == pytest.approx(15_500, rel=0.03)
    assert relieved[MODULUS] == pytest.approx(6_100, rel=0.03)
    assert [relieved[YIELD], hipped[YIELD]] == pytest.approx([203, 167], rel=0.02)
    assert relieved["printed_density_pct"] == pytest.approx(36, abs=0.3)
    assert relieved["printed_wall_mm"] == pytest.approx(
        1.2 * relieved["wall_thickness_mm"], rel=0.02
    )
    assert compute_interval_ratio(
        predict_row(predictor, condition="annealed"), YIELD
    ) > 1.2 * compute_interval_ratio(relieved, YIELD)
    with pytest.raises(gyropt.InputError, match="stress-relieved, HIP") as error_info:
        predict_row(predictor)
    assert error_info.value.field == "condition"


def test_table_cell_overrides_keyword():
    predictor = gyropt.learn(DATA_DIRECTORY / "mixed_lab.csv")
    table = pd.DataFrame(DEFAULT_SETTINGS | {"architecture": "sheet", "condition": ["HIP", None]})
    rows = gyropt.predict(table, using=predictor, condition="SR", strain_method="dic").rows
    assert list(rows["condition"]) == ["HIP", "stress-relieved"]
    np.testing.assert_allclose(rows[MODULUS], rows[LATTICE_MODULUS])


def test_replicates_give_wider_interval_than_separate_builds():
    tests = make_lab_tests([30.0] * 12, 0.8, np.random.default_rng(0).lognormal(0, 0.02, 12))
    unnamed, named, separate = (
        gyropt.learn(tests.assign(build=build)) for build in (None, "A", list("abcdefghijkl"))
    )
    assert compute_interval_ratio(predict_row(unnamed), YIELD) == pytest.approx(
        compute_interval_ratio(predict_row(named), YIELD)
    )
    assert compute_interval_ratio(predict_row(named), YIELD) > 1.2 * compute_interval_ratio(
        predict_row(separate), YIELD
    )
    assert compute_interval_ratio(predict_row(named), YIELD) > 1.2 * compute_interval_ratio(
        predict_row(named, build="A"), YIELD
    )


def test_strength_can_exceed_nominal_solid():
    predictor = gyropt.learn(make_lab_tests([60.0, 70, 80], 0.9, 2.1))
    expected_mpa = 2.1 * ideal_yield_mpa("sheet", 80)
    assert predict_row(predictor, relative_density_pct=80)[YIELD] == pytest.approx(
        expected_mpa, rel=0.06
    )
    assert expected_mpa > 970


def test_rig_and_wall_terms_transfer_to_another_surface():
    tests = make_lab_tests([20.0, 30, 45], 0.7, 1.5)
    tests[MODULUS] = 1 / (1 / tests[MODULUS] + 1 / 9000)
    predictor = gyropt.learn(tests)
    diamond = predict_row(predictor, surface="diamond")
    lattice_mpa = 0.7 * ideal_modulus_mpa("sheet", 30, surface="diamond")
    assert diamond[MODULUS] == pytest.approx(1 / (1 / lattice_mpa + 1 / 9000), rel=0.05)
    assert diamond[YIELD] == pytest.approx(
        1.5 * ideal_yield_mpa("sheet", 30, surface="diamond"), rel=0.05
    )
    assert compute_interval_ratio(diamond, YIELD) > 1.15 * compute_interval_ratio(
        predict_row(predictor), YIELD
    )


def test_untested_alloy_follows_ideal_curve_for_any_process():
    for power_w in (60, 280):
        steel = predict_row(material="316L", laser_power_w=power_w)
        assert steel[YIELD] == pytest.approx(
            ideal_yield_mpa("sheet", 30, material="316L"), rel=0.01
        )
        assert steel[LATTICE_MODULUS] == pytest.approx(0.85 * steel["ideal_modulus_mpa"], rel=0.01)
        assert (steel["rests_on_no_test"], steel["printability"]) == (
            True,
            ["melt pool not checked"],
        )
    assert compute_interval_ratio(steel, YIELD) > compute_interval_ratio(predict_row(), YIELD)


def test_tests_of_another_alloy_do_not_change_titanium():
    predictor = gyropt.learn(
        make_lab_tests([20.0, 30, 45], 0.6, 0.7, material="316L", strain_method="dic")
    )
    steel = predict_row(predictor)
    assert (steel["material"], steel["rests_on_no_test"]) == ("316L", False)
    assert steel[LATTICE_MODULUS] == pytest.approx(0.6 * steel["ideal_modulus_mpa"], rel=0.04)
    assert predict_row(predictor, material="Ti64")[YIELD] == pytest.approx(
        predict_row()[YIELD], rel=0.02
    )


def test_user_defined_alloy_is_fitted_and_designed_for(tmp_path):
    zinc = gyropt.Alloy("Zn", gyropt.Solid(90_000, 110, 0.25, 7.14))
    tests = make_lab_tests([20.0, 30, 45], 0.6, 0.1, strain_method="dic").assign(material="Zn")
    design = gyropt.design(
        "sheet", gyropt.Target(tests[MODULUS][1]), using=gyropt.learn(tests, material=zinc)
    )
    assert design.best[DENSITY] == pytest.approx(30, abs=1)
    assert design.best["material"] == "Zn"
