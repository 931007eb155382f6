import itertools
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt import InputError, Limits, OutOfReach, Target
from gyropt.core.columns import CELL, DENSITY, MODULUS, POWER, SETTINGS, SPEED, YIELD
from gyropt.optimization.objective import CandidateEvaluation

MACHINE = {"hatch_spacing_mm": 0.09, "layer_thickness_mm": 0.03}


def predict_grid(predictor, **axes):
    grid = pd.DataFrame(itertools.product(*map(np.atleast_1d, axes.values())), columns=list(axes))
    return predictor.predict_table(grid.assign(lab=predictor.lab, architecture="sheet"))


def test_search_matches_the_optimum_of_an_exhaustive_grid(known_lab):
    fixed = MACHINE | {CELL: 3, SPEED: 1200}
    target = Target(test_modulus_mpa=6000, min_yield_mpa=170)
    design = gyropt.design("sheet", target, Limits(**fixed), using=known_lab)
    axes = {POWER: range(80, 361, 5), DENSITY: np.arange(40, 60, 0.2)}
    grid = predict_grid(known_lab, **fixed, **axes)
    evaluation = CandidateEvaluation(design.problem, design.problem.lattice_types[0], grid)
    max_probability = evaluation.compute_probability()[~grid["printability"].map(bool)].max()
    assert design.best["probability"] == pytest.approx(max_probability, rel=0.04)


def test_two_aims_are_both_met(known_lab):
    target = Target(test_modulus_mpa=5000, yield_strength_mpa=160)
    rows = gyropt.design("sheet", target, using=known_lab).candidates
    np.testing.assert_allclose(rows[[MODULUS, YIELD]] / [5000, 160], 1, atol=0.1)


def test_probability_is_joint_and_nan_without_uncertainty(new_lab):
    def compute_probability(target):
        limits = Limits(250, 1000, 0.09, 0.03, 30, 3)
        return gyropt.design("sheet", target, limits, using=new_lab).best["probability"]

    single_aim = compute_probability(Target(11_000))
    assert np.isnan(compute_probability(Target(ideal_modulus_mpa=13_000)))
    assert compute_probability(Target(11_000, min_yield_mpa=55)) < single_aim
    assert compute_probability(Target((8000, 15_000))) > single_aim


def test_non_monotonic_model_meets_a_feasible_target():
    predictor = gyropt.learn(model="gradient-boosting")
    limits = Limits(200, 1000, 0.09, 0.03, None, 4)
    best = gyropt.design("sheet", Target(test_modulus_mpa=9000), limits, using=predictor).best
    assert best[MODULUS] == pytest.approx(9000, rel=0.1)


def test_attainable_range_is_the_same_for_a_low_and_a_high_target(new_lab):
    ranges_mpa = []
    for modulus_mpa in (500, 100_000):
        with pytest.raises(OutOfReach) as error:
            gyropt.design("sheet", Target(modulus_mpa), Limits(200, 1000, **MACHINE), using=new_lab)
        match = re.search(r"allow lattice modulus (\S+) to (\S+)", error.value.problem)
        ranges_mpa.append([float(end.replace(",", "")) for end in match.groups()])
    assert ranges_mpa[0] == pytest.approx(ranges_mpa[1], rel=0.03)


def test_grid_search_returns_the_smallest_errors(known_lab):
    fixed = MACHINE | {DENSITY: 50, CELL: 3}
    axes = {POWER: range(80, 361, 5), SPEED: range(240, 2801, 5)}
    grid = predict_grid(known_lab, **fixed, **axes)
    expected = grid.loc[(grid[MODULUS] - 6000).abs().nsmallest(5).index]
    target = Target(test_modulus_mpa=6000)
    design = gyropt.design("sheet", target, Limits(**fixed), using=known_lab, rank="paper")
    np.testing.assert_array_equal(design.candidates[SETTINGS], expected[SETTINGS])


@pytest.mark.slow
def test_grid_search_memory_is_independent_of_grid_size():
    predictor, target = gyropt.learn(model="power-law"), Target(test_modulus_mpa=5000)
    peak_bytes = []
    for point_count in (150_000, 1_500_000):
        tracemalloc.start()
        gyropt.design("sheet", target, using=predictor, rank="paper", grid_points=point_count)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.5 * peak_bytes[0]


def test_coarse_grid_includes_the_ends_of_each_range(new_lab):
    limits = Limits(**MACHINE, relative_density_pct=(30.3, 47.7))
    target = Target(test_modulus_mpa=7000, tolerance_pct=60)
    design = gyropt.design("sheet", target, limits, using=new_lab, rank="paper", grid_points=16)
    assert design.best[DENSITY] == 47.7


def test_grid_search_respects_pore_limits(new_lab):
    def search_grid(pore_range_mm):
        limits = Limits(200, 1000, **MACHINE, pore_size_mm=pore_range_mm)
        target = Target(test_modulus_mpa=4000)
        return gyropt.design("sheet", target, limits, using=new_lab, rank="paper")

    assert search_grid((0.7, 0.8)).candidates["pore_size_mm"].between(0.7, 0.8).all()
    with pytest.raises(InputError, match="pore_size_mm"):
        search_grid((8, 9))
