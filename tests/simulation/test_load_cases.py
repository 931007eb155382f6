"""Shear, torsion and load-case files against beam theory and an independent solver's values."""

import math

import numpy as np
import pytest

from gyropt import InputError, Shape, simulate_part
from gyropt.fem.adaptivity import SizeField
from gyropt.geometry.part_factory import build_part
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import PartModel
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.voxelization import voxelize
from gyropt.unit_cell.lattice_type import LatticeType

E_MPA, YIELD_MPA = 114_000, 970
G_MPA = E_MPA / 2 / 1.342


def build_bar_case(size_mm, support=(("fixed", "xyz"),), **load):
    x, y, z = size_mm
    return {
        "support": [{"box": [[0, 0, 0], [x, y, 0]], **dict(support)}],
        "load": [{"box": [[0, 0, z], [x, y, z]], **load}],
    }


def solve_on_grid(shape, load, voxel_mm, lattice=("sheet", 100), *, strength=False, zone=None):
    """Return the results on one uniform mesh, with no refinement."""
    part = build_part(LatticeType.from_names(lattice[0]), lattice[1], cell_mm=2, shape=shape)
    regions = PartRegions(part, *build_load_cases(shape, [load]))
    model = PartModel(voxelize(regions, voxel_mm, SizeField.empty(), zone))
    return model.solve(PartMaterial(), strength=strength).results


def resolve_everywhere(points_mm):
    return np.ones(len(points_mm), bool)


def test_solid_cube_matches_the_reference_in_shear_and_torsion():
    shear, torsion = simulate_part(
        "sheet", 100, shape=Shape(6), cell_mm=2, load=["shear", "Torsion "], strength=False
    ).simulations
    assert shear.stiffness_kn_mm == pytest.approx(283, rel=0.01)
    assert torsion.torsional_stiffness_nm_deg == pytest.approx(23.3, rel=0.01)
    assert (torsion.stiffness_kn_mm, torsion.yield_torque_nm) == (None, None)
    assert torsion.to_dict()["core_peak_stress_mpa_per_nm"] > 1000 / (0.208 * 6**3)


@pytest.mark.parametrize(
    ("lattice", "size_mm", "skin_mm", "expected"),
    [
        (("sheet", 40), (6, 6, 6), 0, (51.7, 4.59, 17.3)),
        (("network", 25), (8, 6, 6), 0.5, (114.4, 20.1, 55.7)),
    ],
)
def test_resolved_lattices_match_the_reference(lattice, size_mm, skin_mm, expected):
    shape, pushed = (
        Shape(size_mm, skin_mm=skin_mm),
        build_bar_case(size_mm, force_n=[1, 0, 0], rigid=True),
    )
    shear, torsion, lateral = (
        solve_on_grid(shape, load, 1 / 8, lattice, zone=resolve_everywhere)
        for load in ("shear", "torsion", pushed)
    )
    actual = shear["stiffness_kn_mm"], torsion["torsional_stiffness_nm_deg"]
    assert (*actual, 1e-3 / lateral["compliance_n_mm"]) == pytest.approx(expected, rel=0.05)


def test_slender_cantilever_matches_beam_theory():
    size_mm = width, depth, length = 5, 3, 120
    load = build_bar_case(size_mm, force_n=[0, 10, 0])
    result = simulate_part("sheet", 100, shape=Shape(size_mm), cell_mm=2, load=load)
    tip_mm = 10 * length**3 / (3 * E_MPA * width * depth**3 / 12)
    assert result.compliance_n_mm == pytest.approx(10 * tip_mm, rel=0.01)
    assert result.max_displacement_mm == pytest.approx(tip_mm, rel=0.01)
    first_yield = YIELD_MPA * width * depth**2 / 6 / (10 * length)
    assert first_yield < result.yield_factor < 1.3 * first_yield  # it collapses at 1.5
    assert result.response.find_peak_stress().position_mm[2] < 1
    curve = result.to_dict()["curve"]
    assert curve["load_factor"][4] == pytest.approx(result.yield_factor)


def test_twisted_bar_converges_at_second_order_to_saint_venant():
    """The difference of two lengths cancels the ends' restraint of warping."""
    expected_n_mm2 = 0.140577 * 4**4 * G_MPA

    def compute_error(voxel_mm):
        short, long = (
            solve_on_grid(Shape((4, 4, length)), "torsion", voxel_mm)["torsional_stiffness_nm_deg"]
            for length in (12, 24)
        )
        return abs(math.degrees(12_000 / (1 / long - 1 / short)) / expected_n_mm2 - 1)

    coarse, fine = compute_error(1), compute_error(0.5)
    assert math.log2(coarse / fine) == pytest.approx(2, abs=0.4)
    assert fine < 0.02


def test_round_bar_yields_at_the_closed_form_torque():
    """With an elastic core of radius c R, T = T_y (4 − c³) / 3 and θ = θ_y / c."""
    shear_mpa = YIELD_MPA / math.sqrt(3)
    cores = np.linspace(1, 0.3, 1000)
    ratios = (4 - cores**3) / 3
    expected = np.interp(0.002, (1 / cores - ratios) * shear_mpa / G_MPA, ratios)
    results = solve_on_grid(Shape(cylinder_mm=(6, 6)), "torsion", 0.25, strength=True)
    assert results["yield_torque_nm"] == pytest.approx(
        expected * shear_mpa * math.pi * 27 / 2e3, 0.03
    )


@pytest.mark.parametrize("foundation_mpa_mm", [0.01, 100, 1e4])
def test_bar_on_a_bed_is_two_springs_in_series(foundation_mpa_mm):
    support = {"foundation_mpa_mm": foundation_mpa_mm}
    load = build_bar_case((4, 4, 16), support, pressure_mpa=100)
    results = solve_on_grid(Shape((4, 4, 16)), load, 1, strength=True)
    travel_mm = 100 * (16 / E_MPA + 1 / foundation_mpa_mm)
    assert results["compliance_n_mm"] == pytest.approx(1600 * travel_mm, rel=0.01)
    assert results["max_displacement_mm"] == pytest.approx(travel_mm, rel=0.01)
    assert results["yield_factor"] == pytest.approx(YIELD_MPA / 100, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_compliance_is_quadratic_in_any_end_load(seed):
    """The parallelogram law holds only if the loads superpose on one symmetric stiffness."""
    a, b = np.random.default_rng(seed).normal(size=(2, 6)) * [100, 100, 100, 0.3, 0.3, 0.3]

    def solve_compliance(wrench):
        load = build_bar_case(
            (3, 2, 5), force_n=list(wrench[:3]), moment_nm=list(wrench[3:]), rigid=seed > 0
        )
        return solve_on_grid(Shape((3, 2, 5)), load, 0.5)["compliance_n_mm"]

    plus, minus, first, second = map(solve_compliance, (a + b, a - b, a, b))
    assert plus + minus == pytest.approx(2 * (first + second), rel=2e-3)


def test_pressure_on_resolved_lattice_matches_platens():
    shape, lattice = Shape(6), ("network", 30)
    load = build_bar_case((6, 6, 6), {"fixed": "z"}, pressure_mpa=1000 / 36)
    pressed, platens = (
        solve_on_grid(shape, case, 1 / 6, lattice, strength=True, zone=resolve_everywhere)
        for case in (load, "compression")
    )
    assert 1000 / pressed["compliance_n_mm"] == pytest.approx(platens["stiffness_kn_mm"], rel=0.08)
    assert pressed["yield_factor"] == pytest.approx(platens["yield_load_kn"], rel=0.1)


def test_shear_at_zero_degrees_is_bonded_compression():
    options = {"shape": Shape(6), "cell_mm": 2, "load": "shear", "strength": False}
    result = simulate_part("sheet", 100, load_angle_deg=0, **options)
    assert result.stiffness_kn_mm == pytest.approx(744, rel=0.01)
    with pytest.raises(InputError, match="from -90 to 90, got 120"):
        simulate_part("sheet", 100, load_angle_deg=120, **options)
