from pathlib import Path

import pandas as pd
import pytest

import gyropt
from gyropt import Limits, Target
from gyropt.core.columns import CELL, DENSITY, HATCH, LATTICE_MODULUS, POWER, PROCESS

LAB_DIRECTORY = Path(__file__).parents[1] / "models" / "data"


def test_one_sided_limits_hold_with_a_modulus_range(new_lab):
    limits = Limits((None, 200), None, 0.09, 0.03, pore_size_mm=(None, 0.8))
    rows = gyropt.design(None, Target((15_000, 20_000)), limits, using=new_lab).candidates
    assert rows[LATTICE_MODULUS].between(15_000, 20_000).all()
    assert (rows[["pore_size_mm", POWER]] <= [0.8, 200]).all(axis=None)
    assert (rows["wall_thickness_mm"] >= 0.2).all()
    assert (rows[HATCH] == 0.09).all()


def test_lab_with_oversized_walls_gets_its_tested_settings():
    predictor = gyropt.learn(LAB_DIRECTORY / "prints_heavy.csv")
    best = gyropt.design(None, Target(17_000), using=predictor).best
    assert list(best[[*PROCESS, CELL]]) == [280, 1200, 0.14, 0.03, 2.4]
    assert best[DENSITY] == pytest.approx(30, abs=0.7)


def test_pore_limits_apply_as_printed_once_coupons_are_weighed():
    predictor = gyropt.learn(LAB_DIRECTORY / "mixed_lab.csv")
    limits = Limits(pore_size_mm=(0.5, 0.6))
    design = gyropt.design("sheet", Target(20_000), limits, using=predictor, condition="SR")
    assert design.candidates["printed_pore_mm"].between(0.5, 0.6).all()
    assert design.candidates["pore_size_mm"].max() > 0.6


def test_limits_extrapolate_only_if_the_tested_range_is_infeasible(new_lab):
    limits = Limits(relative_density_pct=(5, 70), laser_power_w=(20, 1000))
    inside = gyropt.design("network", Target(4000), limits, using=new_lab)
    outside = gyropt.design("network", Target(17_000), limits, using=new_lab)
    assert not inside.candidates["extrapolation"].any()
    assert outside.candidates["extrapolation"].all()
    assert "relative density" in outside.notes[0]


def test_no_architecture_extrapolates_while_another_is_feasible(new_lab):
    limits = Limits(relative_density_pct=(5, 70))
    rows = gyropt.design(None, Target(17_000), limits, using=new_lab, top=100).candidates
    assert not rows["extrapolation"].any()


@pytest.mark.parametrize("geometry", [{}, {DENSITY: 20, CELL: 2}], ids=["free", "fixed"])
def test_default_min_wall_behaves_like_a_nearby_value(new_lab, geometry):
    def find_candidates(**wall_limit):
        limits = Limits(250, 1000, 0.09, 0.03, **geometry, **wall_limit)
        return gyropt.design("sheet", Target((500, 20_000)), limits, using=new_lab).candidates

    default = find_candidates()
    pd.testing.assert_frame_equal(default, find_candidates(min_wall_mm=0.2 + 1e-9))
    assert ("thin-wall" in default["printability"][0]) == bool(geometry)
