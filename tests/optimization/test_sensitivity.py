import pytest

import gyropt
from gyropt import Limits, Target
from gyropt.core.columns import SETTINGS, SPEED, YIELD


def test_process_sensitivity_matches_a_prediction_at_5_pct_lower_speed(known_lab):
    design = gyropt.design("sheet", Target(test_modulus_mpa=6000), using=known_lab)
    settings = design.best[SETTINGS].to_dict() | {SPEED: 0.95 * design.best[SPEED]}
    expected_mpa = gyropt.predict(using=known_lab, architecture="sheet", **settings).rows[YIELD][0]
    row = design.sensitivity.set_index("case").loc["speed -5 %"]
    assert row[YIELD] == pytest.approx(expected_mpa)
    expected_change_pct = 100 * (expected_mpa / design.best[YIELD] - 1)
    assert row["yield_strength_change_pct"] == pytest.approx(expected_change_pct)


def test_fixed_process_gives_sensitivity_to_wall_offset(new_lab):
    design = gyropt.design("sheet", Target(9000), Limits(200, 1200, 0.14, 0.03), using=new_lab)
    change_pct = design.sensitivity.set_index("case")["lattice_modulus_change_pct"]
    wall_change_pct = 100 * 0.02 / design.best["wall_thickness_mm"]
    # A sheet's modulus grows with a power of its density between 1 and 1.5.
    assert wall_change_pct < change_pct["walls +0.02 mm"] < 1.5 * wall_change_pct
