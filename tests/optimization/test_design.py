import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import gyropt
from gyropt import InputError, Limits, Target
from gyropt.core.columns import CELL, DENSITY, LATTICE_MODULUS, MODULUS, SETTINGS, YIELD
from gyropt.optimization.search_space import SETTING_STEPS


def fit_single_process_lab(**columns):
    tests = dict(zip(SETTINGS, [190, 1150, 0.1, 0.03, [25, 35, 45], 3], strict=True))
    results = {MODULUS: [7000, 11_000, 16_000], YIELD: [60, 90, 120]}
    labels = {"lab": "Ours", "architecture": "sheet"}
    return gyropt.learn(pd.DataFrame(labels | tests | results | columns))


@settings(max_examples=6)
@given(architecture=st.sampled_from(["sheet", "network"]), modulus_mpa=st.floats(4500, 8000))
def test_candidates_are_feasible_printable_diverse_and_in_the_tested_range(
    new_lab, architecture, modulus_mpa
):
    rows = gyropt.design(architecture, Target(modulus_mpa), using=new_lab).candidates
    assert len(rows) == 5
    assert rows["probability"].is_monotonic_decreasing
    assert rows[LATTICE_MODULUS][0] == pytest.approx(modulus_mpa, rel=0.02)
    np.testing.assert_allclose(rows[LATTICE_MODULUS], modulus_mpa, rtol=0.1)
    assert not rows["extrapolation"].any()
    assert not any(rows["printability"])
    step_counts = rows[SETTINGS] / pd.Series(SETTING_STEPS)
    np.testing.assert_allclose(step_counts, step_counts.round(), atol=1e-6)
    for first, second in itertools.combinations(rows[SETTINGS].to_numpy(), 2):
        assert np.abs(np.log(first / second)).max() > np.log(1.05)


def test_fixed_process_is_accepted_and_its_failed_check_reported(new_lab, known_lab):
    tested_process = Limits(200, 1200, 0.14, 0.03)
    design = gyropt.design("sheet", Target(9000), tested_process, using=known_lab)
    assert design.best["printability"] == []
    design = gyropt.design("sheet", Target(9000), tested_process, using=new_lab)
    assert design.best["printability"] == ["lack-of-fusion"]
    assert "used as given" in design.notes[-1]


def test_uncertainty_note_depends_on_the_lab_measurements(new_lab, known_lab):
    assert "lab is unknown" in gyropt.design("sheet", Target(9000), using=new_lab).notes[-1]
    assert "extensometer" in gyropt.design("sheet", Target(9000), using=known_lab).notes[-1]
    assert gyropt.design("sheet", Target(test_modulus_mpa=6000), using=known_lab).notes == ()


def test_overwrite_removes_a_stale_coupon(new_lab, tmp_path):
    solid = Limits(200, 1000, 0.09, 0.03, 100, 3)
    design = gyropt.design("sheet", Target(ideal_modulus_mpa=114_000), solid, using=new_lab)
    for name in ("coupon.3mf", "candidates.json"):
        (tmp_path / name).write_bytes(b"stale")
    with pytest.raises(InputError, match="overwrite"):
        gyropt.save_design(design, tmp_path)
    gyropt.save_design(design, tmp_path, overwrite=True)
    assert not (tmp_path / "coupon.3mf").exists()


def test_note_warns_of_a_surface_that_the_lab_has_not_tested():
    predictor = fit_single_process_lab(surface="diamond")
    for surface in ("gyroid", "diamond"):
        design = gyropt.design("sheet", Target(11_000), using=predictor, surface=surface, top=1)
        assert ("has not tested" in " ".join(design.notes)) == (surface == "gyroid")


def test_single_tested_process_counts_as_fixed_and_strain_method_carries_over():
    predictor = fit_single_process_lab(material="316L", strain_method="dic")
    assert gyropt.design("sheet", Target(11_000), using=predictor, top=1).has_fixed_process
    geometry = {DENSITY: 50, CELL: 3}
    rows = gyropt.predict(using=predictor, material="CoCrMo", architecture="sheet", **geometry).rows
    assert rows["strain_method"][0] == "dic"


def test_fractional_candidate_count_is_an_input_error():
    with pytest.raises(InputError, match=r"not 2\.5"):
        gyropt.design("sheet", Target(9000), top=2.5)
