import numpy as np
import pytest

from gyropt import Surface, simulate
from gyropt.core.columns import ARCHITECTURES
from gyropt.core.surface import SURFACES
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa
from gyropt.unit_cell import ideal_curves, ideal_table, sizes
from gyropt.unit_cell.lattice_type import LatticeType


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize(("curve", "solid"), [(ideal_modulus_mpa, 114_000), (ideal_yield_mpa, 970)])
def test_curve_rises_smoothly_to_the_solid(architecture, curve, solid):
    densities_pct = np.geomspace(1, 100, 400)
    values = curve(architecture, densities_pct)
    exponents = np.diff(np.log(values)) / np.diff(np.log(densities_pct))
    assert values[-1] == pytest.approx(solid)
    assert exponents.min() > 1  # the Voigt bound
    assert np.abs(np.diff(exponents)).max() < 0.25


@pytest.mark.parametrize(("architecture", "density_pct"), [("sheet", 44), ("network", 26)])
def test_interpolation_matches_the_solver_between_rows(architecture, density_pct):
    solved = simulate(architecture, density_pct, resolution=40, strength=True)
    arguments = architecture, solved.model.density_pct
    assert ideal_modulus_mpa(*arguments) == pytest.approx(solved.ideal_modulus_mpa, rel=0.03)
    assert ideal_yield_mpa(*arguments) == pytest.approx(
        solved.strength.yield_strength_mpa, rel=0.03
    )


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [
        ("sheet", [0.0316, 0.0696, 0.1165, 0.1744, 0.2475, 0.3577]),
        ("network", [0.0066, 0.0289, 0.0692, 0.1281, 0.2064, 0.3285]),
    ],
)
def test_table_matches_reference_solutions(architecture, expected):
    moduli_mpa = ideal_modulus_mpa(architecture, [10, 20, 30, 40, 50, 62])
    assert moduli_mpa / 114_000 == pytest.approx(expected, rel=0.03)


def test_network_yield_at_50_pct_matches_the_published_ratio():
    assert ideal_yield_mpa("network", 50) / 970 == pytest.approx(0.174, rel=0.1)


def test_nan_density_gives_nan_modulus():
    assert np.isnan(ideal_modulus_mpa("sheet", [np.nan, 30])).tolist() == [True, False]


@pytest.mark.parametrize("surface", ["diamond", "primitive", "iwp"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_other_surfaces_match_the_solver_in_another_alloy(surface, architecture):
    lattice_type = LatticeType.from_names(architecture, surface, "316L")
    solved = simulate(
        architecture, 45, surface=surface, material="316L", resolution=32, strength=True
    )
    density_pct = solved.model.density_pct
    modulus_mpa = lattice_type.compute_ideal_modulus_mpa(density_pct)
    yield_mpa = lattice_type.compute_ideal_yield_mpa(density_pct)
    constants_mpa = lattice_type.compute_cubic_constants(density_pct)
    c11, c12, c44 = solved.stiffness.matrix_mpa[[0, 0, 3], [0, 1, 3]]
    assert modulus_mpa == pytest.approx(solved.ideal_modulus_mpa, rel=0.05)
    assert yield_mpa == pytest.approx(solved.strength.yield_strength_mpa, rel=0.05)
    assert constants_mpa == pytest.approx((c11, c12, c44), abs=0.05 * c11)


def test_lower_yield_strain_raises_the_relative_yield():
    solved = simulate("network", 30, resolution=32, strength=True, material="316L")
    relative_yield = solved.to_row()["relative_yield"]
    assert relative_yield > 1.15 * ideal_yield_mpa("network", 30) / 970
    ideal_mpa = ideal_yield_mpa("network", 30, material="316L")
    assert ideal_mpa == pytest.approx(solved.strength.yield_strength_mpa, rel=0.04)


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_cubic_constants_are_stable_and_give_the_ideal_modulus(surface, architecture):
    densities_pct = np.geomspace(1, 100, 200)
    c11, c12, c44 = LatticeType.from_names(architecture, surface).compute_cubic_constants(
        densities_pct
    )
    assert min((c11 - c12).min(), (c11 + 2 * c12).min(), c44.min()) > 0
    modulus_mpa = ideal_modulus_mpa(architecture, densities_pct, surface=surface)
    assert (c11 - c12) * (c11 + 2 * c12) / (c11 + c12) == pytest.approx(modulus_mpa)
    assert np.all(np.diff(modulus_mpa) > 0)


@pytest.mark.slow
def test_custom_surface_is_solved_on_demand(monkeypatch):
    primitive = LatticeType.from_names("network", "primitive")
    size_table = sizes._load_table(primitive.level_set)
    monkeypatch.setattr(sizes, "_load_table", lambda level_set: size_table)  # measuring is slow
    monkeypatch.setattr(ideal_curves, "_ON_DEMAND_RESOLUTIONS", (16,))
    monkeypatch.setattr(ideal_table, "MIN_EXPONENT_RESOLUTION", 16)
    custom = Surface("gyroid", primitive.surface.field, pinch_level=1)  # a built-in's name
    expected_mpa = primitive.compute_ideal_modulus_mpa(65)
    assert ideal_modulus_mpa("network", 65, surface=custom) == pytest.approx(expected_mpa, rel=0.05)
