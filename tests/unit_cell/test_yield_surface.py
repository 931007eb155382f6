import numpy as np
import pytest

from gyropt import Surface
from gyropt.unit_cell import sizes, yield_surface
from gyropt.unit_cell.lattice_type import LatticeType
from gyropt.unit_cell.yield_surface import (
    AXIAL_STRESS,
    compute_directions,
    compute_strength_ratios,
    solve_strength_ratios,
)

STRESSES = np.vstack([AXIAL_STRESS, np.random.default_rng(0).normal(size=(3, 6))])


def test_solid_cell_and_its_surface_follow_von_mises():
    cell = LatticeType.from_names("sheet").build_cell(100)
    directions, moduli, ratios = solve_strength_ratios(cell, STRESSES, 8)
    deviatoric_fractions = 1 - directions[0] ** 2
    expected = np.sqrt(deviatoric_fractions[0] / deviatoric_fractions)
    assert ratios == pytest.approx(expected, rel=2e-3)
    fitted = compute_strength_ratios(cell.level_set, 100, directions, moduli)
    assert fitted == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("surface", "density_pct"), [("gyroid", 45), ("diamond", 45)])
def test_surface_matches_a_cell_at_an_unfitted_density_and_stress(surface, density_pct):
    cell = LatticeType.from_names("network", surface).build_cell(density_pct)
    directions, moduli, expected = solve_strength_ratios(cell, [*STRESSES, [1, 1, 1, 0, 0, 0]], 16)
    actual = compute_strength_ratios(cell.level_set, density_pct, directions, moduli)
    assert actual == pytest.approx(expected, rel=0.1)


def test_surface_has_cubic_symmetry_and_is_one_along_an_axis():
    level_set = LatticeType.from_names("sheet", "iwp").level_set
    strains, moduli = np.random.default_rng(1).normal(size=(6, 50)), np.array([[3.0], [1], [0.7]])

    def compute_ratios(strains):
        return compute_strength_ratios(level_set, 25, compute_directions(strains, moduli), moduli)

    quarter_turn = strains[[1, 0, 2, 4, 3, 5]] * np.array([1, 1, 1, 1, -1, -1])[:, None]
    for equivalent in quarter_turn, strains[[1, 2, 0, 4, 5, 3]], -2 * strains:
        assert compute_ratios(equivalent) == pytest.approx(compute_ratios(strains))
    assert compute_ratios(np.array([[7.0], [-2], [-2], [0], [0], [0]])) == pytest.approx(1)


@pytest.mark.slow
def test_custom_surface_is_solved_on_demand(monkeypatch):
    builtin = LatticeType.from_names("network", "diamond")
    size_table = sizes._load_table(builtin.level_set)
    monkeypatch.setattr(sizes, "_load_table", lambda level_set: size_table)  # measuring is slow
    monkeypatch.setattr(yield_surface, "DENSITIES_PCT", (70,))
    custom = LatticeType("network", Surface("copy", builtin.surface.field, pinch_level=1))
    moduli = np.array([[3.0], [1], [0.7]])
    directions = compute_directions(STRESSES.T, moduli)
    actual, expected = (
        compute_strength_ratios(t.level_set, 70, directions, moduli) for t in (custom, builtin)
    )
    assert actual == pytest.approx(expected, rel=2e-3)
