from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt import InputError, Limits, OutOfReach, Shape, Target
from gyropt.core.errors import ConvergenceError
from gyropt.core.solid_scatter import OTHER_STRENGTH_SCATTER
from gyropt.optimization.rating import PartRating
from gyropt.physics.ideal import ideal_modulus_mpa
from gyropt.report.design import build_printable_lattice
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.convergence import solve_part
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.regions import PartRegions

FIN = Path(__file__).parents[1] / "simulation" / "parts" / "fin.stl"
FRAMED_CUBE = Shape(6, skin_mm=0.5)
FRAME_STIFFNESS_KN_MM = 114 * (6**2 - 5**2) / 6
FIXED_PROCESS = Limits(250, 1000, 0.09, 0.03)


@pytest.fixture(scope="module")
def design(new_lab):
    """A design whose first candidate is verified, and whose second is estimated."""
    target = Target(stiffness_kn_mm=290, min_load_kn=9)
    options = {"shape": FRAMED_CUBE, "rig_stiffness_n_mm": 150_000, "top": 2}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("gyropt.optimization.part_design.MAX_VERIFIED_LEAVES", 0)
        return gyropt.design("sheet", target, FIXED_PROCESS, using=new_lab, **options)


def solve_candidate(design, **options):
    """Solve the part that the selected candidate's file holds, with its predicted lattice."""
    part, row = build_printable_lattice(design).part, design.best
    lattice_type, density_pct = design.predictor.get_lattice_type(row), row["relative_density_pct"]
    material = PartMaterial(
        row["lattice_modulus_mpa"] / float(lattice_type.compute_ideal_modulus_mpa(density_pct)),
        row["yield_strength_mpa"] / float(lattice_type.compute_ideal_yield_mpa(density_pct)),
    )
    return solve_part(
        PartRegions(part, *build_load_cases(part.shape, ["compression"])), material, **options
    )


def test_verified_and_estimated_ratings_match_a_solve_of_the_exported_part(design):
    assert design.best["stiffness_kn_mm"] == pytest.approx(290, rel=0.02)
    assert design.best["yield_load_kn_low"] >= 9
    assert [not rating.responses for rating in design.ratings] == [False, True]
    for index, row in design.candidates.iterrows():
        response = solve_candidate(design.choose(index, verify=False), strength=True)
        assert row["stiffness_kn_mm"] == pytest.approx(
            response.results["stiffness_kn_mm"], rel=0.02
        )
        assert row["yield_load_kn"] == pytest.approx(response.results["yield_load_kn"], rel=0.04)


def test_selected_estimate_is_solved_to_convergence(design):
    assert design.candidates["solver"].iloc[1] == "estimated"
    selected = design.choose(1)
    best, response = selected.best, solve_candidate(selected)
    assert best["solver"] == response.method
    assert best["solver_error_pct"] < design.candidates["solver_error_pct"].iloc[1]
    assert best["stiffness_kn_mm"] == pytest.approx(response.results["stiffness_kn_mm"], rel=0.01)
    assert best["stiffness_kn_mm"] == pytest.approx(290, design.target.tolerance_pct / 100)
    assert selected.candidates.iloc[0].equals(design.candidates.iloc[0])


def test_sensitivity_includes_the_part_responses(design):
    table = design.sensitivity.set_index("case")
    assert table.loc["base", "stiffness_kn_mm"] == pytest.approx(design.best["stiffness_kn_mm"])
    denser_case = table.loc["density +1 point"]
    assert 0 < denser_case["stiffness_change_pct"] < denser_case["lattice_modulus_change_pct"]


@pytest.mark.slow
def test_thin_feature_that_prints_solid_is_rated():
    shape, limits = Shape(fill=FIN), Limits(250, 1000, 0.1, 0.03, None, 2)
    with pytest.raises(OutOfReach, match=r"too stiff.*too thin for the lattice"):
        gyropt.design("network", Target(stiffness_kn_mm=30), limits, shape=shape)
    design = gyropt.design("network", Target(stiffness_kn_mm=110), limits, shape=shape, top=1)
    resolved = solve_candidate(design, resolution=20)
    assert resolved.results["stiffness_kn_mm"] == pytest.approx(110, rel=0.04)


@pytest.fixture(scope="module")
def strong_frame_design():
    limits = Limits(250, 1000, 0.09, 0.03, pore_size_mm=(0.5, 0.8))
    shape = Shape((12, 10, 8), skin_mm=1.5)
    return gyropt.design(
        "network", Target(min_load_kn=15), limits, shape=shape, condition="HIP", top=1
    )


def test_frame_that_meets_the_target_gets_a_lattice_with_margin(strong_frame_design):
    assert any("meets the target alone" in note for note in strong_frame_design.notes)
    assert build_printable_lattice(strong_frame_design).least_wall_mm >= 0.25
    assert 0.52 < strong_frame_design.best["pore_size_mm"] < 0.78


def test_frame_strength_follows_the_condition_with_its_scatter(strong_frame_design):
    best, frame_mm2 = strong_frame_design.best, 12 * 10 - 9 * 7
    core_kn = best["yield_strength_mpa"] * 9 * 7 / 1000
    assert best["yield_load_kn"] == pytest.approx(0.87 * frame_mm2 + core_kn, rel=0.05)
    assert best["yield_load_kn_high"] > 1.1 * best["yield_load_kn"]


@pytest.mark.slow
def test_sealed_part_fails_the_powder_check():
    shape = Shape(12, skin_mm=1, plate_mm=1)
    design = gyropt.design("network", Target(6000), FIXED_PROCESS, shape=shape, top=1)
    assert "sealed-powder" in design.best["printability"]


@pytest.mark.slow
def test_modulus_field_keeps_its_contrast_and_pore_limits_in_each_architecture():
    points = [(x, y, z, 2000 + 250 * z) for x in (0, 16) for y in (0, 16) for z in (0, 16)]
    field = pd.DataFrame(points, columns=["x", "y", "z", "modulus_mpa"])
    limits = Limits(250, 1000, 0.09, 0.03, pore_size_mm=(0.4, 1.3))
    design = gyropt.design(None, Target(5000), limits, shape=Shape(16), field=field, top=3)
    assert "network" in set(design.candidates["architecture"])
    for index in range(len(design.candidates)):
        selected = design.choose(index, verify=False)
        lattice_type = design.predictor.get_lattice_type(selected.best)
        part = build_printable_lattice(selected).part
        low_mpa, high_mpa = lattice_type.compute_ideal_modulus_mpa(part.density_range_pct)
        assert high_mpa / low_mpa == pytest.approx(3, rel=0.15)
        pores_mm = lattice_type.compute_pore_mm(part.density_range_pct, part.infill.cell_mm)
        assert 0.4 <= pores_mm.min() < pores_mm.max() <= 1.3


def test_convergence_error_is_not_treated_as_infeasibility(monkeypatch):
    get_surrogate = PartRating.get_surrogate

    def fail_for_networks(rating, lattice_type):
        if lattice_type.architecture == "network":
            raise ConvergenceError("CG did not converge.")
        return get_surrogate(rating, lattice_type)

    monkeypatch.setattr(PartRating, "get_surrogate", fail_for_networks)
    with pytest.raises(ConvergenceError):
        gyropt.design(None, Target(6000), FIXED_PROCESS, shape=FRAMED_CUBE)


def test_measured_stiffness_is_the_part_and_the_rig_in_series(design):
    assert design.best["test_stiffness_kn_mm"] == pytest.approx(1 / (1 / 290 + 1 / 150), rel=0.01)


def test_output_directory_contains_the_part_and_its_sections(design, tmp_path):
    gyropt.save_design(design, tmp_path)
    assert {"part.3mf", "sections.png"} <= {path.name for path in tmp_path.iterdir()}
    assert "no substitute for testing" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_too_stiff_frame_error_gives_its_stiffness():
    with pytest.raises(OutOfReach, match="frame alone is too stiff") as error:
        gyropt.design("network", Target(stiffness_kn_mm=40), FIXED_PROCESS, shape=FRAMED_CUBE)
    reported_kn_mm = error.value.problem.split("empty core it has ")[1].split()[0]
    assert float(reported_kn_mm) == pytest.approx(FRAME_STIFFNESS_KN_MM, rel=0.03)


@pytest.mark.slow
def test_field_is_scaled_until_its_layers_in_series_meet_the_target():
    design = gyropt.design(
        "sheet",
        Target(stiffness_kn_mm=500),
        Limits(250, 1000, 0.09, 0.03, None, 2),
        shape=Shape((20, 20, 16)),
        field=lambda x, y, z: 20 + z / 1.6,
        top=2,
    )
    layers_pct = design.best["relative_density_pct"] * np.linspace(0.8, 1.2, 50)
    in_series_mpa = 1 / np.mean(1 / (0.85 * ideal_modulus_mpa("sheet", layers_pct)))
    assert in_series_mpa * 400 / 16 / 1000 == pytest.approx(500, rel=0.08)


def test_max_cell_fits_three_times_between_the_plates():
    shape = Shape((12, 12, 8), plate_mm=1)
    rating = PartRating(shape, build_load_cases(shape, ["compression"]), OTHER_STRENGTH_SCATTER)
    assert rating.max_cell_mm == 2


def test_several_loads_hold_together_and_one_governs(new_lab):
    bending = {
        "support": [{"box": [[0, 0, 0], [20, 20, 0]], "fixed": "xyz"}],
        "load": [{"box": [[0, 0, 20], [20, 20, 20]], "force_n": [1000, 0, 0], "rigid": True}],
    }
    target = Target(min_load_kn=10, min_torque_nm=150, load=bending, safety_factor=2)
    limits = replace(FIXED_PROCESS, unit_cell_size_mm=1.5, min_wall_mm=0.1)
    design = gyropt.design("sheet", target, limits, using=new_lab, shape=Shape(20), top=1)
    best = design.best
    assert best["governing_load"] == "torsion"
    assert best["yield_torque_nm_low"] == pytest.approx(150, rel=0.02)
    assert best["yield_load_kn_low"] > 10
    assert best["yield_factor_low"] > 2
    assert best["compliance_n_mm_low"] < best["compliance_n_mm"] < best["compliance_n_mm_high"]
    assert "shear_yield_load_kn" not in best
    _, torsion, custom = design.to_dict()["load_cases"]
    assert torsion["yield_torque_nm"] == pytest.approx(best["yield_torque_nm"], rel=0.025)
    assert custom["compliance_n_mm"] == pytest.approx(best["compliance_n_mm"], rel=0.025)


def test_safety_factor_needs_a_load_file():
    with pytest.raises(InputError, match="load-case file"):
        Target(min_load_kn=10, safety_factor=2)
    assert Target(load="gait.toml").list_load_cases() == ["gait.toml"]
    assert Target(load="gait.toml").safety_factor == 1


def test_stiffness_far_under_the_frame_points_to_the_test_stiffness(new_lab):
    options = {"using": new_lab, "shape": FRAMED_CUBE, "rig_stiffness_n_mm": 75_000, "top": 1}
    with pytest.raises(OutOfReach, match="aim at it as the test stiffness") as caught:
        gyropt.design("sheet", Target(stiffness_kn_mm=(10, 70)), FIXED_PROCESS, **options)
    assert caught.value.remedies[0].changes["test_stiffness_kn_mm"] == (10, 70)
