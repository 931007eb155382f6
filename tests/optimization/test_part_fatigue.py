import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt import InputError, Limits, Shape, Target
from gyropt.models.log_normal import LogNormal
from gyropt.optimization.part_fatigue import FatigueLoad, PartFatigue
from gyropt.optimization.search import find_nearest_density
from gyropt.optimization.search_space import SearchSpace
from gyropt.report.part_figures import plot_fatigue_sections

LIMITS = Limits(250, 1000, 0.09, 0.03, unit_cell_size_mm=1.5, min_wall_mm=0.1)
TUBE = Shape(8, skin_mm=1)


@pytest.fixture(scope="module")
def design(new_lab):
    return gyropt.design(
        "sheet", Target(fatigue_load_kn=2.6), LIMITS, using=new_lab, shape=TUBE, top=1
    )


def test_lowest_of_two_loads_matches_sampling():
    loads = {
        "frame": LogNormal(np.array([3.0]), np.array([0.3])),
        "core": LogNormal(np.array([4.0]), np.array([0.7])),
    }
    samples = (
        np.random.default_rng(0).lognormal(np.log([3, 4]), [0.3, 0.7], (400_000, 2)).min(axis=1)
    )
    for probability in 0.05, 0.5, 0.95:
        expected = np.quantile(samples, probability)
        assert FatigueLoad(loads).compute_quantile(probability) == pytest.approx(
            [expected], rel=0.01
        )


def test_straight_tube_gives_back_the_solid_curve(design):
    """Frame and core share one strain, so the frame's stress follows from the stiffness."""
    [case], best = design.to_dict()["fatigue"], design.best
    [strength] = gyropt.fatigue(stress_ratio=10, cycles=5e6).to_dict()["strengths"]
    max_stress_mpa = strength["stress_amplitude_mpa"] / 0.45
    expected_kn = max_stress_mpa / 114_000 * 8 * best["stiffness_kn_mm"]
    assert case["region_loads"]["frame"] == pytest.approx(expected_kn, rel=0.04)
    assert (
        2.6
        <= best["fatigue_load_kn_low"]
        < best["fatigue_load_kn"]
        < min(case["region_loads"].values())
    )
    assert any("checked against no physical test" in note for note in design.notes)


def test_figure_shows_the_case_with_the_minimum_margin(design):
    case, load_factor, strengths_mpa = design.problem.fatigue.find_critical_case(
        design.fatigue_cases, design.target
    )
    assert (case.name, load_factor) == ("compression", 2.6)
    assert plot_fatigue_sections(
        design.ratings[0].stresses[case], load_factor, strengths_mpa
    ).startswith(b"\x89PNG")


def test_device_tests_calibrate_the_fatigue_load(design, new_lab):
    density_pct, true_kn = design.best["relative_density_pct"], 2 * design.best["fatigue_load_kn"]
    cycles = np.array([3e5, 6e5, 1e6, 2e6, 3e6, 4e6, 5e6, 5e6])
    tests = pd.DataFrame(
        {
            "cycles": cycles,
            "runout": cycles == 5e6,
            "max_load_kn": true_kn
            * (cycles / 5e6) ** -0.15
            * np.tile([1.04, 0.96], 4)
            * np.where(cycles == 5e6, 0.9, 1),
            "stress_ratio": 10,
            "relative_density_pct": density_pct,
        }
    )
    fatigue = PartFatigue.from_target(
        design.target,
        {},
        design.problem.part.cases,
        new_lab,
        gyropt.learn_fatigue(tests),
        None,
        None,
    )
    compute_quantiles = fatigue.predict_quantiles(design.ratings[0].surrogate, design.candidates)
    assert compute_quantiles(0.5)["fatigue_load_kn"] == pytest.approx([true_kn], rel=0.1)
    assert compute_quantiles(0.05)["fatigue_load_kn"] > 0.65 * true_kn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"min_load_kn": 3, "cycles": 1e6}, "cycles belongs to a fatigue load"),
        ({"fatigue_load_kn": 3, "stress_ratio": 1}, "static load"),
        ({"fatigue_load_kn": -3}, "must be a positive value"),
    ],
)
def test_invalid_fatigue_target_raises(arguments, message):
    with pytest.raises(InputError, match=message):
        Target(**arguments)


def test_density_correction_keeps_a_feasible_density_and_leaves_an_infeasible_one(design):
    space = SearchSpace(design.problem, design.ratings[0].lattice.lattice_type)
    row, name = design.rated_candidates[0].row, "relative_density_pct"
    ends = (row.assign(**{name: pct}) for pct in space.values[name][[0, -1]])
    lightest, densest = (find_nearest_density(space, end) for end in ends)
    assert lightest[name][0] == pytest.approx(design.best[name], abs=5)
    assert lightest[name][0] < densest[name][0]
    assert find_nearest_density(space, densest)[name][0] == densest[name][0]
