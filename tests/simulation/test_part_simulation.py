import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from gyropt import InputError, Shape, simulate_part
from gyropt.core.alloy import resolve_alloy
from gyropt.core.errors import ConvergenceError
from gyropt.geometry.part_factory import build_part
from gyropt.physics.ideal import ideal_modulus_mpa
from gyropt.simulation import convergence
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import YieldEstimate
from gyropt.simulation.refinement import refine_homogenized
from gyropt.simulation.regions import PartRegions
from gyropt.unit_cell.lattice_type import LatticeType

PARTS = Path(__file__).with_name("parts")
METHODS = "resolved", "homogenised"


def simulate_both_methods(architecture, density_pct, shape, **options):
    return [
        simulate_part(architecture, density_pct, shape=shape, cell_mm=2, method=method, **options)
        for method in METHODS
    ]


def solve(part, material=PartMaterial(), **options):  # noqa: B008
    regions = PartRegions(part, *build_load_cases(part.shape, ["compression"]))
    return convergence.solve_part(regions, material, **options)


@pytest.mark.parametrize("material", ["Ti-6Al-4V", "316L"])
def test_solid_block_is_exact(material):
    solid, shape = resolve_alloy(material).solid, Shape((2.1, 1.37, 3))
    for result in simulate_both_methods("sheet", 100, shape, material=material, strength=True):
        assert result.stiffness_kn_mm == pytest.approx(solid.modulus_mpa * 2.877 / 3e3, 1e-3)
        assert result.yield_load_kn == pytest.approx(solid.yield_strength_mpa * 2.877e-3, 5e-3)
        assert result.contact_area_mm2 == pytest.approx({"bottom": 2.877, "top": 2.877})
    document = json.loads(result.to_json())
    assert document["peak_stress_mpa_per_kn"] == pytest.approx(1000 / 2.877, 0.03)
    assert np.all(np.diff(document["curve"]["shortening_mm"]) > 0)


def test_solid_wedge_matches_springs_in_parallel(tmp_path):
    """Each column of a slender wedge is a spring: k = ∫ E b dx / h(x)."""
    corners = [(x, y, side * (3 + 0.05 * x)) for x in (0, 12) for y in (0, 3) for side in (-1, 1)]
    trimesh.convex.convex_hull(corners).export(tmp_path / "wedge.stl")
    result = simulate_part("network", 100, shape=Shape(fill=tmp_path / "wedge.stl"), cell_mm=2)
    assert result.stiffness_kn_mm == pytest.approx(114 * 3 / 0.1 * np.log(7.2 / 6), rel=0.01)
    assert result.to_dict()["height_mm"] == pytest.approx(6.6)


@pytest.mark.parametrize(
    ("architecture", "density_pct", "shape", "converged_kn_mm"),
    [
        ("network", 30, Shape(6), 46),
        ("sheet", 40, Shape(6), 107.5),
        ("network", 25, Shape((8, 6, 6), skin_mm=0.5), 286),
    ],
)
def test_both_methods_match_pyamg_on_fine_grids(architecture, density_pct, shape, converged_kn_mm):
    resolved, homogenized = simulate_both_methods(architecture, density_pct, shape)
    assert resolved.stiffness_kn_mm == pytest.approx(converged_kn_mm, rel=0.03)
    assert homogenized.stiffness_kn_mm == pytest.approx(converged_kn_mm, rel=0.03)
    assert homogenized.core_load_share_pct == pytest.approx(resolved.core_load_share_pct, abs=4)


@pytest.mark.slow
def test_methods_agree_on_a_graded_cylinder():
    shape = Shape(cylinder_mm=(6.5, 6))
    resolved, homogenized = simulate_both_methods("network", (25, 50), shape, strength=True)
    assert homogenized.stiffness_kn_mm == pytest.approx(resolved.stiffness_kn_mm, rel=0.07)
    assert homogenized.yield_load_kn == pytest.approx(resolved.yield_load_kn, rel=0.1)


@pytest.mark.parametrize("frame", ["web_frame_a", "web_frame_b"])
def test_web_thinner_than_a_voxel_adds_its_axial_stiffness(frame):
    shape = Shape(fill=PARTS / "web_core.stl", frame=PARTS / f"{frame}.stl")
    result = simulate_part("network", 15, shape=shape, cell_mm=2)
    assert result.stiffness_kn_mm == pytest.approx(88.3 + 114 * 0.3, rel=0.01)


def test_plates_and_core_are_springs_in_series():
    result = simulate_part("network", 20, shape=Shape((10, 10, 30), plate_mm=1.2), cell_mm=0.5)
    core_kn_mm = ideal_modulus_mpa("network", 20) * 100 / 27.6e3
    # The plates keep the ends of the core from spreading, which stiffens it a little.
    assert 0.99 < result.stiffness_kn_mm / core_kn_mm < 1.04


@pytest.mark.parametrize(("load_ratio", "tangent_ratio"), [(20, 0.8), (0.05, 0.8), (20, 0.05)])
def test_yield_load_is_independent_of_a_poor_warm_start(load_ratio, tangent_ratio):
    part = build_part(LatticeType("network"), 30, cell_mm=1, shape=Shape((4, 4, 6), skin_mm=0.3))
    regions, material = (
        PartRegions(part, *build_load_cases(part.shape, ["compression"])),
        PartMaterial(),
    )
    cold = next(refine_homogenized(regions, material, strength=True))
    estimate = YieldEstimate(load_ratio * cold.estimate.load_n, tangent_ratio)
    warm = cold.model.solve(material, strength=True, previous=replace(cold, estimate=estimate))
    assert warm.values == pytest.approx(cold.values, rel=0.01)


def test_empty_core_leaves_the_skin():
    part = build_part(LatticeType("sheet"), 30, cell_mm=1, shape=Shape(20, skin_mm=1))
    frame = solve(part, PartMaterial(0), method="homogenised", strength=True)
    assert frame.results["stiffness_kn_mm"] == pytest.approx(114 * 76 / 20, rel=0.01)
    assert frame.results["yield_load_kn"] == pytest.approx(0.97 * 76, rel=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_lattice_scales_multiply_stiffness_and_yield_load(method):
    part = build_part(LatticeType("network"), 45, cell_mm=2, shape=Shape(4))
    ideal, printed = (
        solve(part, PartMaterial(*scales), method=method, resolution=11, strength=True)
        for scales in [(1, 1), (0.8, 0.6)]
    )
    assert printed.values / ideal.values == pytest.approx([0.8, 0.6], rel=0.02)


def test_teeth_limit_the_yield_load_unless_embedded():
    shape = Shape(fill=PARTS / "teeth_core.stl", frame=PARTS / "teeth_flat_frame.stl")
    rigid, embedded = (
        simulate_part("network", 30, shape=shape, cell_mm=2, platens=platens, strength=True)
        for platens in ("rigid", "embedded")
    )
    # Between the tips' squash load and Prandtl's load for a truncated wedge of this angle
    assert 18 * 0.97 < rigid.yield_load_kn < 1.75 * 18 * 0.97
    assert abs(rigid.to_dict()["peak_stress_position_mm"][2]) > 4.5
    assert embedded.yield_load_kn > 81 * 0.97  # the frame's section


@pytest.mark.slow
def test_shallow_recess_closes_before_yield(tmp_path):
    def simulate_pocket(depth_mm):
        cutter = trimesh.creation.box(bounds=[(1, 1, 10 - depth_mm), (9, 9, 11)])
        body = trimesh.creation.box(bounds=[(0, 0, 0), (10, 10, 10)]).difference(cutter)
        body.export(tmp_path / f"{depth_mm}.stl")
        shape = Shape(fill=tmp_path / f"{depth_mm}.stl")
        return simulate_part("network", 100, shape=shape, cell_mm=2, strength=True)

    shallow, deep = simulate_pocket(0.02), simulate_pocket(1)
    assert shallow.stiffness_kn_mm < 0.85 * 1140  # the rim alone, at first
    assert shallow.yield_load_kn == pytest.approx(97, rel=0.02)
    assert deep.yield_load_kn < 55


@pytest.mark.parametrize("seed", [0, 1, 8])
@pytest.mark.slow
def test_default_agrees_with_resolved_on_generated_parts(implant_parts, tmp_path, seed):
    part = implant_parts.generate_part(seed, tmp_path).build_part()
    default, resolved = solve(part), solve(part, resolution=17)
    assert default.results["stiffness_kn_mm"] == pytest.approx(
        resolved.results["stiffness_kn_mm"], rel=0.05
    )
    assert 0 < default.discretization_error <= 0.05


def test_default_method_follows_local_thickness(tmp_path):
    ring = trimesh.creation.annulus(r_min=2.5, r_max=4, height=6)
    ring.export(tmp_path / "ring.stl")
    thin, thick = Shape(fill=tmp_path / "ring.stl"), Shape(cylinder_mm=(8, 6))
    methods = [simulate_part("network", 40, shape=s, cell_mm=1.5).method for s in (thin, thick)]
    assert tuple(methods) == METHODS
    forced = simulate_part("network", 40, shape=thin, cell_mm=1.5, method="Homogenized")
    assert "under 3 cells across" in forced.notes[-1]


@pytest.mark.slow
def test_mixed_model_agrees_with_resolved(tmp_path, monkeypatch):
    """A porous layer on a solid plate is pressed through a boss near one end."""
    boss = trimesh.creation.box(bounds=[(1, 0, 3), (4, 4.5, 5)])
    boss.union(trimesh.creation.box(bounds=[(0, 0, 2), (18, 4.5, 4)])).export(tmp_path / "core.stl")
    trimesh.creation.box(bounds=[(0, 0, 0), (18, 4.5, 2)]).export(tmp_path / "frame.stl")
    shape = Shape(fill=tmp_path / "core.stl", frame=tmp_path / "frame.stl")
    part = build_part(LatticeType("network"), 40, cell_mm=1.5, shape=shape)
    resolved = solve(part, resolution=11)
    monkeypatch.setattr(convergence, "MIN_MIXED_LEAVES", 0)
    mixed = solve(part, strength=True)
    assert mixed.method == "mixed"
    assert mixed.results["stiffness_kn_mm"] == pytest.approx(
        resolved.results["stiffness_kn_mm"], rel=0.05
    )


def test_result_that_does_not_converge_names_the_feature(monkeypatch):
    monkeypatch.setitem(convergence.MAX_LEAVES, "homogenised", 1)
    monkeypatch.setattr(convergence, "MAX_ERROR", 1e-6)
    monkeypatch.setattr(convergence, "TARGET_ERROR", 1e-6)
    shape = Shape(fill=PARTS / "teeth_core.stl", frame=PARTS / "teeth_sharp_frame.stl")
    with pytest.raises(ConvergenceError, match=r"in the solid.* near \(.*, -?4\.\d\) mm"):
        simulate_part("network", 30, shape=shape, cell_mm=2)


def test_solver_that_does_not_converge_gives_no_number(monkeypatch):
    monkeypatch.setattr("gyropt.fem.system.MAX_ITERATIONS", 3)
    with pytest.raises(ConvergenceError, match="did not converge"):
        simulate_part("network", 30, shape=Shape(6), cell_mm=2)


def test_column_whose_struts_are_all_cut_bears_no_load():
    with pytest.raises(InputError, match="bears no load"):
        simulate_part("network", 15, shape=Shape((1, 1, 6)), cell_mm=2)


@pytest.mark.parametrize("resolution", [4, 250])
@pytest.mark.slow
def test_grid_error_names_a_resolution_that_works(resolution, monkeypatch):
    monkeypatch.setitem(convergence.MAX_LEAVES, "resolved", 200_000)
    options = {"shape": Shape(4), "cell_mm": 2}
    with pytest.raises(InputError) as error:
        simulate_part("network", 25, resolution=resolution, **options)
    suggested = int(re.search(r"resolution of (\d+)", error.value.fix)[1])
    result = simulate_part("network", 25, resolution=suggested, **options)
    assert result.to_dict()["resolution"] >= suggested


@pytest.mark.parametrize(
    ("options", "field", "cause"),
    [
        ({"shape": Shape(100), "method": "resolved"}, "method", "limit is 12 million"),
        ({"shape": Shape(100), "method": "homogenised", "resolution": 9}, "resolution", "limit"),
        ({"resolution": 2.5}, "resolution", "whole number"),
        ({"method": "fast"}, "method", "resolved or homogenised"),
        ({"platens": "soft"}, "platens", "rigid or embedded"),
    ],
)
def test_invalid_request_names_its_field(options, field, cause):
    with pytest.raises(InputError, match=cause) as error:
        simulate_part("network", 25, **{"shape": Shape(6), "cell_mm": 2} | options)
    assert error.value.field == field
