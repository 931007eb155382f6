import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

from gyropt import InputError, coupon, lattice
from gyropt.core.surface import SURFACES, evaluate_gyroid
from gyropt.geometry.ray_casting import cast_rays
from gyropt.meshing.sampling import (
    compute_min_resolution,
)
from gyropt.unit_cell.lattice_type import LatticeType


@st.composite
def draw_design(draw):
    architecture = draw(st.sampled_from(["sheet", "network"]))
    surface = draw(st.sampled_from(list(SURFACES)))
    lattice_type = LatticeType.from_names(architecture, surface)
    density = draw(st.floats(*lattice_type.density_limits_pct))
    resolution = compute_min_resolution(lattice_type.build_cell(density)) + draw(st.integers(0, 5))
    assume(resolution <= 22)
    return {
        "architecture": architecture,
        "surface": surface,
        "density_pct": density,
        "cell_mm": draw(st.floats(0.5, 8)),
        "resolution": resolution,
    }


def assert_fills_bounds(mesh, size_mm):
    assert mesh.bounds == pytest.approx(np.array([[0, 0, 0], size_mm]), abs=1e-5)
    for axis in range(3):
        assert np.any(mesh.face_normals[:, axis] == 1) and np.any(mesh.face_normals[:, axis] == -1)


@settings(max_examples=12)
@given(draw_design(), st.lists(st.integers(1, 2), min_size=3, max_size=3))
def test_box_of_whole_cells_has_designed_density(read_valid_mesh, design, cells):
    size_mm = design["cell_mm"] * np.array(cells)
    result = lattice(**design, size_mm=size_mm)
    mesh = read_valid_mesh(result.to_bytes("stl"))
    assert_fills_bounds(mesh, size_mm)
    assert 100 * mesh.volume / size_mm.prod() == pytest.approx(design["density_pct"], abs=0.025)
    assert result.relative_density_pct == pytest.approx(100 * mesh.volume / size_mm.prod(), 1e-4)
    assert result.surface_area_mm2 == pytest.approx(mesh.area, rel=1e-4)
    assert result.mass_g == pytest.approx(4.43e-3 * mesh.volume, rel=1e-4)
    assert result.triangles == len(mesh.faces)


@settings(max_examples=12)
@given(
    draw_design(), st.lists(st.floats(1.4, 2.2), min_size=3, max_size=3), st.sampled_from([0, 0.2])
)
def test_box_has_requested_size(read_valid_mesh, design, cells, plate):
    size_mm = design["cell_mm"] * np.array(cells)
    result = lattice(**design, size_mm=size_mm, plate_mm=plate * design["cell_mm"])
    assert_fills_bounds(read_valid_mesh(result.to_bytes("stl")), size_mm)


@settings(max_examples=12)
@given(draw_design(), st.floats(2, 2.6), st.floats(1, 1.6), st.sampled_from(["stl", "3mf"]))
def test_cylinder_has_requested_radius_and_reports_mesh_density(
    read_valid_mesh, design, diameter_cells, height_cells, file_format
):
    diameter, height = diameter_cells * design["cell_mm"], height_cells * design["cell_mm"]
    result = lattice(**design, cylinder_mm=(diameter, height))
    mesh = read_valid_mesh(result.to_bytes(file_format), file_format)
    radii = np.linalg.norm(mesh.vertices[:, :2] - diameter / 2, axis=1)
    assert radii.max() == pytest.approx(diameter / 2, rel=0.005)
    assert mesh.bounds[:, 2] == pytest.approx([0, height], abs=1e-4)
    density = 100 * mesh.volume / (np.pi / 4 * diameter**2 * height)
    assert result.relative_density_pct == pytest.approx(density, abs=0.01)


def test_vertex_error_converges_with_resolution(read_valid_mesh):
    errors = []
    for resolution in (28, 56):
        result = lattice("sheet", 30, cell_mm=3, size_mm=3, resolution=resolution)
        vertices = read_valid_mesh(result.to_bytes("stl")).vertices
        inner = vertices[np.all((vertices > 0) & (vertices < 3), axis=1)]
        errors.append(np.mean(np.abs(np.abs(evaluate_gyroid(*(2 * np.pi / 3 * inner.T))) - 0.464)))
    assert errors[1] < 0.003 and errors[1] < errors[0] / 2.5


@pytest.mark.parametrize("density", [6, 12])
def test_single_cell_compensates_for_removed_fragment(density):
    result = lattice("network", density, cell_mm=2, size_mm=2, resolution=48)
    assert result.specks_removed == 1
    assert result.relative_density_pct == pytest.approx(density, abs=0.02)


def measure_density_pct(mesh, is_in_region):
    """Return a region's density, from the winding numbers along vertical rays."""
    x, y = (np.linspace(*mesh.bounds[:, axis], 121)[1::2] for axis in range(2))
    z = np.linspace(*mesh.bounds[:, 2], 121)[1::2]
    hits = cast_rays(mesh.triangles.T, x, y)
    winding = np.zeros((60, 60, 61), int)
    np.add.at(winding, (hits.row, hits.column, np.searchsorted(z, hits.depth)), -hits.facing)
    return (
        100
        * winding.cumsum(axis=2)[..., :60][
            is_in_region(*np.meshgrid(x, y, z, indexing="ij"))
        ].mean()
    )


@pytest.mark.parametrize("grade", ["x", "y", "z"])
def test_density_is_graded_along_axis(read_valid_mesh, grade):
    result = lattice("sheet", (20, 60), cell_mm=2, size_mm=4, grade=grade, resolution=12)
    mesh, axis = read_valid_mesh(result.to_bytes("stl")), "xyz".index(grade)
    assert measure_density_pct(mesh, lambda *xyz: xyz[axis] < 2) == pytest.approx(30, abs=1)
    assert measure_density_pct(mesh, lambda *xyz: xyz[axis] > 2) == pytest.approx(50, abs=1)


def test_density_is_graded_along_radius(read_valid_mesh):
    result = lattice(
        "network", (20, 50), cell_mm=2, cylinder_mm=(12, 2), grade="radius", resolution=10
    )
    read_valid_mesh(result.to_bytes("stl"))
    assert result.relative_density_pct == pytest.approx(20 + 30 * 2 / 3, abs=1)


def test_plates_are_solid_and_within_part_height(read_valid_mesh):
    result = lattice("sheet", 30, cell_mm=2, size_mm=(4, 4, 5), plate_mm=0.5, resolution=12)
    mesh = read_valid_mesh(result.to_bytes("stl"))
    assert mesh.area_faces[mesh.triangles_center[:, 2] == 0].sum() == pytest.approx(16)
    assert mesh.area_faces[mesh.triangles_center[:, 2] == 5].sum() == pytest.approx(16)
    assert result.relative_density_pct == pytest.approx((100 + 4 * 30) / 5, abs=0.3)


def test_coupon_has_default_size_and_designed_density(read_valid_mesh):
    result = coupon("network", 46, 2.5)
    mesh = read_valid_mesh(result.to_bytes("stl"))
    assert mesh.extents == pytest.approx([12.5] * 3)
    assert 100 * mesh.volume / 12.5**3 == pytest.approx(46, abs=0.1)
    assert coupon("sheet", 30, 3, cells=2).size_mm == [6, 6, 6]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"wall_mm": 0.3}, "density_pct, wall_mm: Give one of"),
        ({"density_pct": (20, 30, 40)}, "two to grade"),
        ({"density_pct": (30, 99)}, "seals its pores"),
        ({"density_pct": 83.8, "surface": "diamond"}, "towards 50 %"),
        ({"grade": "x"}, "a value for each end"),
        ({"density_pct": (20, 40), "grade": "up"}, "x, y, z, radius"),
        ({"cell_mm": 0}, "0 mm is not a possible"),
        ({"size_mm": (4, 4)}, "one positive length or three"),
        ({"size_mm": -4}, "one positive length or three"),
        ({"size_mm": 1}, "too small"),
        ({"size_mm": 4, "cylinder_mm": (4, 4)}, "only one of"),
        ({"cylinder_mm": (4,)}, "diameter and height"),
        ({"fill_unit": "in"}, "but no file"),
        ({"plate_mm": 5}, "leave half a cell"),
        ({"plate_mm": 0.001}, "Thicken it"),
        ({"resolution": 4}, "from 8 to 128"),
        ({"size_mm": 60, "resolution": 32}, "resolution of 20 would fit"),
        ({"size_mm": 5000}, "1,000,000 cells"),
        ({"size_mm": (2, 2, 3000)}, "from the origin"),
    ],
)
def test_invalid_arguments_raise_with_fix(overrides, message):
    with pytest.raises(InputError, match=message):
        lattice(**{"architecture": "sheet", "density_pct": 30, "cell_mm": 2} | overrides)


def test_box_skin_has_requested_thickness():
    result = lattice("sheet", 35, cell_mm=2, size_mm=(5, 5, 2), skin_mm=0.5)
    assert result.volume_mm3 == pytest.approx(18 + 0.35 * 32, rel=1e-3)
