import numpy as np
import pytest

from gyropt import InputError, Solid, simulate
from gyropt.core.alloy import TI64
from gyropt.fem.element import BrickElement
from gyropt.fem.material import VonMisesPlasticity
from gyropt.fem.periodic import PeriodicCell
from gyropt.unit_cell.homogenization import solve_elastic_fields, solve_strength

RESIDUAL = r"\(residual \d\S*, tolerance \d\S*\)"


def make_column_voxels(width):
    voxels = np.zeros((6, 6, 6), bool)
    voxels[:width, :width] = True
    return voxels


@pytest.mark.parametrize("width", [6, 3])
@pytest.mark.parametrize("solid", [TI64.solid, Solid(70_000, 35, 0.33)])
def test_solid_cell_and_column_follow_the_elastic_plastic_curve(width, solid):
    voxels = make_column_voxels(width)
    strength, fields = solve_strength(PeriodicCell(voxels, solid.poisson), solid)
    solid_mpa = np.minimum(solid.modulus_mpa * strength.strain, solid.yield_strength_mpa)
    assert strength.stress_mpa == pytest.approx(voxels.mean() * solid_mpa, rel=1e-3)
    assert strength.yield_strength_mpa == pytest.approx(voxels.mean() * solid_mpa[-1], rel=1e-3)
    assert fields.von_mises_mpa == pytest.approx(voxels * solid.yield_strength_mpa, rel=1e-3)
    assert fields.plastic_strain == pytest.approx(voxels * 0.002, rel=0.01)


def test_column_stress_is_mean_stress_over_area_fraction():
    fields = solve_elastic_fields(
        PeriodicCell(make_column_voxels(3), TI64.solid.poisson), TI64.solid
    )
    assert fields.von_mises_mpa == pytest.approx(4 * make_column_voxels(3), rel=1e-3)
    assert fields.mean_strain[2] == pytest.approx(-4 / TI64.solid.modulus_mpa, rel=1e-3)


def test_tangent_matches_central_difference_of_forces():
    u, du = np.random.default_rng(0).normal(size=(2, 24, 5))
    u *= [0.01, 0.05, 3, 5, 10]  # two elastic elements and three plastic ones
    material, batch = VonMisesPlasticity(BrickElement(), 0.3, 5), slice(None)
    forward, backward = (material.compute_forces(batch, u + h * du) for h in (0.01, -0.01))
    material.compute_forces(batch, u)
    assert material.apply_tangent(batch, du) == pytest.approx((forward - backward) / 0.02, abs=1e-3)


def test_yield_point_matches_calculix_on_exported_job():
    strength = simulate("network", 40, resolution=12, strength=True).strength
    assert strength.yield_strain == pytest.approx(0.010582, rel=1e-3)
    assert strength.yield_strength_mpa == pytest.approx(121.08, rel=2e-3)


def test_offset_line_intersects_curve_at_yield_point():
    result = simulate("sheet", 35, resolution=20, strength=True)
    strength, modulus_mpa = result.strength, result.ideal_modulus_mpa
    offset_line_mpa = modulus_mpa * (strength.yield_strain - 0.002)
    assert strength.yield_strength_mpa == pytest.approx(offset_line_mpa, rel=1e-3)
    assert strength.stress_mpa[1] / strength.strain[1] == pytest.approx(modulus_mpa, rel=1e-3)
    assert np.all(np.diff(strength.stress_mpa) > 0)
    assert result.fields.von_mises_mpa.max() == pytest.approx(
        TI64.solid.yield_strength_mpa, rel=1e-4
    )


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("solvers.MAX_CG_ITERATIONS", rf"CG did not converge in 2 iterations {RESIDUAL}"),
        ("solvers.MAX_NEWTON_ITERATIONS", rf"Newton's .* not converge in 2 iterations {RESIDUAL}"),
        ("yielding.MAX_LOAD_STEPS", r"not converge in 2 load steps \(permanent strain .* 0\.\d+,"),
    ],
)
def test_convergence_error_names_iterations_residual_and_tolerance(monkeypatch, limit, message):
    monkeypatch.setattr(f"gyropt.fem.{limit}", 2)
    with pytest.raises(InputError, match=message) as raised:
        simulate("network", 40, resolution=12, strength=True)
    assert raised.value.fields == ("resolution", "density_pct")
