import numpy as np
import pandas as pd
import pytest
from manifold3d import Manifold

from gyropt import InputError, Shape, lattice
from gyropt.geometry import interpolation
from gyropt.geometry.part_factory import build_part
from gyropt.physics.ideal import ideal_modulus_mpa
from gyropt.unit_cell.lattice_type import PRINTED_MODULUS_RATIO, LatticeType

BOX = Shape((8, 4, 4))
AXES = np.linspace(0, 8, 9), np.linspace(0, 4, 5), np.linspace(0, 4, 5)
CORNERS = pd.DataFrame(
    [(x, y, z) for x in (0, 8) for y in (0, 4) for z in (0, 4)], columns=["x", "y", "z"]
)


def evaluate_ramp(x, y, z):
    return 20 + 4 * x + y


def measure_error_pct(field, expected=evaluate_ramp):
    part = build_part(LatticeType("sheet"), cell_mm=2, shape=BOX, field=field)
    return np.abs(part.evaluate_density_pct(*AXES) - expected(*np.ix_(*AXES))).max()


def build_table(points):
    return pd.DataFrame(points, columns=["x", "y", "z"]).assign(
        density=lambda p: evaluate_ramp(**p)
    )


@pytest.mark.parametrize("architecture", ["sheet", "network"])
def test_every_cell_of_the_mesh_has_its_local_density(read_valid_mesh, to_manifold, architecture):
    # Constant over each cell along x, so that a cell's density is known whatever its phase.
    def evaluate_steps(x, y, z):
        return np.interp(x, [3.99, 4.01], [20, 55]) + 0 * y

    result = lattice(architecture, cell_mm=2, size_mm=(8, 2, 2), field=evaluate_steps)
    metal = to_manifold(read_valid_mesh(result.to_bytes("stl")))
    for x, expected in (1, 20), (5, 55):
        cell = Manifold.cube((2, 2, 2)).translate((x, 0, 0))
        assert (metal ^ cell).volume() / 0.08 == pytest.approx(expected, abs=0.2)
    assert result.grade == "field" and result.designed_density_pct == [20, 55]


def test_gridded_and_scattered_points_reproduce_a_ramp(monkeypatch):
    inside = np.random.default_rng(0).uniform(0, [8, 4, 4], (3000, 3))
    assert measure_error_pct(build_table(CORNERS)) < 1e-3
    assert measure_error_pct(build_table(np.vstack([CORNERS, inside[:50]]))) < 0.15
    assert measure_error_pct(build_table(inside)) < 1.5  # the corners lie beyond the points
    monkeypatch.setattr(interpolation, "MAX_POINT_COUNT", 2000)
    assert measure_error_pct(build_table(4 * inside - [12, 6, 6])) < 0.15


def test_planar_and_collinear_points_are_extruded():
    plane = build_table([(0, 0, 2), (8, 0, 2), (0, 4, 2), (8, 4, 2), (3, 1, 2)])
    assert measure_error_pct(plane) < 0.15
    line = build_table([(0, 0, 2), (3, 0, 2), (3, 0, 2), (8, 0, 2)])
    assert measure_error_pct(line, lambda x, y, z: evaluate_ramp(x, 0, 0)) < 0.15


def test_modulus_field_is_converted_to_density():
    field = CORNERS.assign(**{"modulus (GPa)": 8 + 2 * CORNERS.x})
    part = build_part(
        LatticeType.from_names("sheet", material="316L"), cell_mm=2, shape=BOX, field=field
    )
    ideal_mpa = ideal_modulus_mpa(
        "sheet", part.evaluate_density_pct(*AXES)[:, 0, 0], material="316L"
    )
    assert PRINTED_MODULUS_RATIO * ideal_mpa == pytest.approx(8000 + 2000 * AXES[0], rel=1e-3)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("x,y,z,density", "{x},{y},{z},{d}"),
        ("Scan 7\n\nX [mm];Y [mm];Z [mm];Relative density [%]", "{x},0;{y},0;{z},0;{d},0"),
        ("node\tz_m\ty_m\tx_m\tporosity", "1\t{z}e-3\t{y}e-3\t{x}e-3\t{p}"),
        ("Points:0,Points:1,Points:2,volume fraction", "{x},{y},{z},0.{d}"),
        ("x,y,z,density (%)", "{x} mm,{y} mm,{z} mm,{d}%"),
    ],
)
def test_field_file_dialects_are_read(tmp_path, header, row):
    rows = [row.format(x=x, y=y, z=z, d=d, p=100 - d) for x, y, z, d in build_table(CORNERS).values]
    (tmp_path / "field.csv").write_text("\n".join([header, *rows, ""]))
    assert measure_error_pct(tmp_path / "field.csv") < 1e-3


@pytest.mark.parametrize(
    ("field", "message"),
    [
        (CORNERS, "one value for each point"),
        (CORNERS.assign(density=30, modulus=3000), "one value for each point"),
        (CORNERS.set_axis(["a", "b", "c"], axis=1), "no header row"),
        (CORNERS.assign(density=[30] * 7 + [None]), "Row 9"),
        (CORNERS.assign(density=1.4), "no unit"),
        (CORNERS.assign(modulus=17), "no unit"),
        (CORNERS.assign(**{"density (g/cm3)": 1.4}), "cannot be in g/cm3"),
        (CORNERS.assign(modulus=110_000), "this lattice gives"),
        ((CORNERS / 1000).assign(density=30), "do not cover the part"),
        ((CORNERS + 50).assign(density=30), "do not cover the part"),
        (lambda x, y, z: 30 - 10 * x, "falls apart"),
        (lambda x, y, z: np.where(x > 4, np.nan, 30), "not a number"),
    ],
)
def test_invalid_field_raises(field, message):
    with pytest.raises(InputError, match=message) as raised:
        build_part(LatticeType("sheet"), cell_mm=2, shape=BOX, field=field)
    assert raised.value.field == "field"


@pytest.mark.parametrize(
    ("depth_mm", "expected"), [(None, [20, 30, 40, 60]), (1, [20, 40, 60, 60])]
)
def test_density_is_graded_by_depth(save_stl, depth_mm, expected):
    shape = Shape(fill=save_stl(Manifold.cube((8, 8, 4))))
    part = build_part(
        LatticeType("sheet"),
        (20, 60),
        cell_mm=2,
        shape=shape,
        grade="depth",
        grade_depth_mm=depth_mm,
    )
    axes = np.array([4.0]), np.array([4.0]), np.array([0, 0.5, 1, 2])
    assert part.evaluate_density_pct(*axes).ravel() == pytest.approx(expected, abs=0.1)
