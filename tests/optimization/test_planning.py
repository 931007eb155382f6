import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt import InputError, Limits, Target
from gyropt.core.alloy import TI64
from gyropt.core.columns import HATCH, LAYER, MODULUS, POWER, PROPERTIES, SETTINGS, SPEED, YIELD
from gyropt.optimization.planning import select_energy_gaps, select_i_optimal_rows


@pytest.mark.parametrize("strategy", ["learn", "energy-gaps"])
def test_plate_is_printable_and_diverse_with_one_layer_thickness(new_lab, strategy):
    limits = Limits(laser_power_w=(120, 250))
    rows = gyropt.plan("network", 8, limits, strategy=strategy, using=new_lab).candidates
    assert list(rows["specimen"]) == [f"S0{number}" for number in range(1, 9)]
    assert rows[LAYER].nunique() == 1
    assert rows[POWER].between(120, 250).all()
    assert not rows.duplicated(SETTINGS).any()
    assert not any(rows["printability"])


def test_target_strategy_selects_diverse_feasible_rows(new_lab):
    rows = gyropt.plan("sheet", 3, target=Target(test_modulus_mpa=4000), using=new_lab).candidates
    np.testing.assert_allclose(rows[MODULUS], 4000, rtol=0.1)
    log_settings = np.log(rows[SETTINGS].to_numpy())
    assert min(np.abs(log_settings[i] - log_settings[i - 1]).max() for i in range(3)) > 0.1


def test_greedy_selection_matches_direct_conditioning(new_lab):
    pool = gyropt.plan("sheet", 12, strategy="energy-gaps", using=new_lab).candidates
    jacobian, posterior, specimen_sd = new_lab.model.linearize(pool)
    jacobian = jacobian[:, :2]

    def compute_posterior_variance(indices):
        observed = np.vstack(jacobian[indices])
        noise = np.kron(
            np.ones((len(indices),) * 2), posterior.build_covariance[:2, :2]
        )  # one plate
        noise += np.diag(np.tile(specimen_sd[:2] ** 2, len(indices)))
        precision = np.linalg.inv(posterior.covariance) + observed.T @ np.linalg.solve(
            noise, observed
        )
        return np.einsum("npv,vw,npw", jacobian, np.linalg.inv(precision), jacobian)

    first, second = select_i_optimal_rows(new_lab.model, pool, pool, 2)
    assert first == min(range(12), key=lambda i: compute_posterior_variance([i]))
    assert second == min(
        set(range(12)) - {first}, key=lambda i: compute_posterior_variance([first, i])
    )


def test_widest_energy_gap_is_split_first():
    def build_rows(energies):
        return pd.DataFrame(
            {"architecture": "sheet", POWER: energies, SPEED: 1, HATCH: 1, LAYER: 1}
        )

    pool = [20, 30, 40, 60, 80, 160, 240, 320]
    indices = select_energy_gaps(build_rows(pool), build_rows([20, 80, 1280]), 3)
    assert [pool[index] for index in indices] in ([320, 40, 160], [320, 160, 40])


def test_fixed_settings_give_replicates_with_a_note(new_lab):
    plan = gyropt.plan("sheet", 3, Limits(200, 1000, 0.09, 0.03, 40, 3), using=new_lab)
    assert len(plan.candidates) == 3
    assert "repeated" in plan.notes[-1]


def test_target_with_another_strategy_is_an_input_error(new_lab):
    with pytest.raises(InputError, match="target strategy"):
        gyropt.plan("sheet", target=Target(4000), strategy="learn", using=new_lab)


def test_partly_filled_sheet_is_read_and_specimen_numbers_continue(new_lab, tmp_path):
    sheet = gyropt.save_plan(
        gyropt.plan("sheet", 3, using=new_lab), tmp_path, cells=5, slices=False
    )
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "builds.csv",
        *("plate.3mf", "plate.html"),
        "S01.3mf",
        "S02.3mf",
        "S03.3mf",
    }
    table = pd.read_csv(sheet)
    assert table[PROPERTIES].isna().all(axis=None)
    table.loc[0, PROPERTIES], table.loc[1, YIELD] = [4000, 200], 150
    table.to_csv(sheet, index=False)

    updated = gyropt.learn(sheet)
    assert (updated.lab, len(updated.lab_tests)) == ("builds", 2)
    assert list(gyropt.plan("sheet", 2, using=updated).candidates["specimen"]) == ["S04", "S05"]


def test_sheet_with_results_is_not_overwritten(new_lab, tmp_path):
    plan = gyropt.plan("sheet", 1, using=new_lab)
    (tmp_path / "builds.csv").write_text("architecture,density,yield strength\nsheet,30,\n")
    sheet = gyropt.save_plan(plan, tmp_path, cells=5, slices=False, overwrite=True)
    pd.read_csv(sheet).assign(**{YIELD: 150}).to_csv(sheet, index=False)
    with pytest.raises(InputError, match="holds test results"):
        gyropt.save_plan(plan, tmp_path, cells=5, slices=False, overwrite=True)
    assert pd.read_csv(sheet)[YIELD][0] == 150


def test_plan_from_one_test_extrapolates_to_the_density_limits(new_lab):
    predictor = gyropt.learn(new_lab.tests[:1].drop(columns="source"), bundled=False)
    rows = gyropt.plan(
        "sheet", 3, Limits(relative_density_pct=(20, 60)), using=predictor
    ).candidates
    assert rows["relative_density_pct"].nunique() == 3


def test_second_plate_keeps_the_lab_of_the_first(tmp_path):
    sheets = []
    for directory in ("first", "second"):
        plan = gyropt.plan("sheet", 1, using=gyropt.learn(sheets))
        sheets.append(gyropt.save_plan(plan, tmp_path / directory, cells=5, slices=False))
        pd.read_csv(sheets[-1]).assign(**{YIELD: 150}).to_csv(sheets[-1], index=False)
    updated = gyropt.learn(sheets)
    assert (updated.lab, len(updated.lab_tests)) == ("builds", 2)


def test_crosshead_lab_gets_a_density_range_that_identifies_its_rig(new_lab):
    def plan_densities(method):
        plan = gyropt.plan("sheet", 3, target=Target(15_000), using=new_lab, strain_method=method)
        assert plan.candidates["lattice_modulus_mpa"][0] == pytest.approx(15_000, rel=0.03)
        assert ("extensometer" in plan.notes[-1]) == (method == "crosshead")
        return plan.candidates["relative_density_pct"]

    crosshead_pct, dic_pct = plan_densities("crosshead"), plan_densities("dic")
    assert crosshead_pct.max() > 2 * crosshead_pct.min()
    assert dic_pct.max() < 1.1 * dic_pct.min()


def test_replicates_are_named_specimens_of_one_build(new_lab):
    rows = gyropt.plan("sheet", 2, replicates=3, using=new_lab, condition="hipped").candidates
    assert list(rows.groupby(SETTINGS).size()) == [3, 3]
    assert (rows["specimen"].nunique(), *rows["build"].unique()) == (6, "B01")
    assert set(rows["condition"]) == {"HIP"}


def test_fixed_process_is_planned_despite_a_failed_check(new_lab):
    rows = gyropt.plan("sheet", 2, Limits(150, 1200, 0.14, 0.03), using=new_lab).candidates
    assert list(rows["printability"]) == [["lack-of-fusion"]] * 2


def test_densities_are_well_separated_if_all_other_settings_are_fixed(new_lab):
    limits = Limits(200, 1000, 0.09, 0.03, None, 3)
    densities = gyropt.plan("sheet", 5, limits, using=new_lab).candidates["relative_density_pct"]
    assert np.diff(np.log(np.sort(densities))).min() > 0.08


def test_coupon_file_names_a_custom_alloy(new_lab, tmp_path):
    alloy, limits = replace(TI64, name="Mine"), Limits(200, 1000, 0.09, 0.03, 30, 2)
    plan = gyropt.plan("network", 1, limits, using=new_lab, material=alloy)
    gyropt.save_plan(plan, tmp_path, cells=5, slices=False)
    assert b">Mine<" in zipfile.ZipFile(tmp_path / "S01.3mf").read("3D/3dmodel.model")
