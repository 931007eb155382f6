"""One new entry in `RESPONSES` is enough to design for a response."""

from dataclasses import replace

import numpy as np
import pytest

import gyropt
from gyropt import InputError, Limits, OutOfReach, Shape, Target
from gyropt.core.columns import LATTICE_MODULUS, SETTINGS, TEST_STIFFNESS, YIELD, Column, Role
from gyropt.optimization.design import find_candidates
from gyropt.optimization.part_design import build_part_rating
from gyropt.optimization.problem import DesignProblem
from gyropt.optimization.responses import RESPONSES, DerivedResponse, SimulatedResponse
from gyropt.optimization.target import Constraint
from gyropt.simulation.conditions import build_load_cases

FIXED_PROCESS = Limits(250, 1000, 0.09, 0.03)
SAFETY_FACTOR = 2


@pytest.fixture
def make_allowable_stress_problem(monkeypatch, known_lab):
    response = DerivedResponse(
        Column("allowable_stress_mpa", "allowable stress", Role.DERIVED, "MPa"),
        YIELD,
        lambda yield_mpa, safety_factor: yield_mpa / safety_factor,
        ("safety_factor",),
        min_keyword="min_allowable_mpa",
    )
    monkeypatch.setitem(RESPONSES, response.name, response)

    def make_problem(min_mpa):
        constraints = (Constraint("min_allowable_mpa", min_mpa),)
        parameters = {"safety_factor": SAFETY_FACTOR}
        return DesignProblem(
            known_lab, "sheet", "gyroid", FIXED_PROCESS, constraints, parameters=parameters
        )

    return make_problem


def test_new_derived_response_matches_the_equivalent_target(
    make_allowable_stress_problem, known_lab
):
    candidates, _ = find_candidates(make_allowable_stress_problem(75), 1)
    target = Target(min_yield_mpa=SAFETY_FACTOR * 75)
    expected = gyropt.design("sheet", target, FIXED_PROCESS, using=known_lab, top=1).best
    best = candidates.iloc[0]
    assert list(best[SETTINGS]) == list(expected[SETTINGS])
    assert best["probability"] == pytest.approx(expected["probability"], abs=0.002)
    for suffix in "", "_low", "_high":
        assert best[f"allowable_stress_mpa{suffix}"] == expected[YIELD + suffix] / SAFETY_FACTOR


def test_new_response_gets_a_feasible_remedy(make_allowable_stress_problem):
    problem = make_allowable_stress_problem(2000)
    with pytest.raises(OutOfReach, match="Aim at allowable stress at least") as error:
        find_candidates(problem, 1)
    [remedy] = error.value.remedies
    candidates, _ = find_candidates(problem.with_changes(remedy.changes), 1)
    assert candidates["allowable_stress_mpa_low"][0] >= remedy.changes["min_allowable_mpa"]


def test_derived_response_requires_its_parameters(make_allowable_stress_problem):
    with pytest.raises(InputError, match="depends on safety_factor"):
        replace(make_allowable_stress_problem(75), parameters={})


@pytest.mark.slow
def test_new_simulated_response_is_searched_verified_and_reported(monkeypatch, new_lab):
    shape, rig_kn_mm = Shape(6, skin_mm=0.1), 100
    response = SimulatedResponse(
        Column("axial_stiffness_kn_mm", "axial stiffness", Role.DERIVED, "kN/mm"),
        LATTICE_MODULUS,
        "compression",
        "stiffness_kn_mm",
        aim_keyword="axial_stiffness_kn_mm",
    )
    monkeypatch.setitem(RESPONSES, response.name, response)
    expected_kn_mm = 1 / (1 / 72 + 1 / rig_kn_mm)
    problem = DesignProblem(
        new_lab,
        "network",
        "gyroid",
        FIXED_PROCESS,
        (Constraint(response.name, 72), Constraint(TEST_STIFFNESS, expected_kn_mm)),
        build_part_rating(new_lab, FIXED_PROCESS, shape, build_load_cases(shape, ["compression"])),
        {"rig_stiffness_n_mm": 1000 * rig_kn_mm},
    )
    candidates, [rated] = find_candidates(problem, 1)
    best, [solved] = candidates.iloc[0], rated.rating.responses.values()
    assert solved.results["stiffness_kn_mm"] == pytest.approx(72, rel=0.03)
    assert best[TEST_STIFFNESS] == pytest.approx(expected_kn_mm, rel=0.02)
    interval = [best[response.name + suffix] for suffix in ("_low", "", "_high")]
    assert interval[1] == pytest.approx(72, rel=0.02)
    assert (np.diff(interval) > 0).all()
