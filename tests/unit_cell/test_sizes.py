import numpy as np
import pytest
from scipy import ndimage

from gyropt import InputError
from gyropt.unit_cell.lattice_type import LatticeType
from gyropt.unit_cell.spheres import measure_sizes

SHEET, NETWORK = LatticeType("sheet"), LatticeType("network")
SIZE_METHODS = [
    LatticeType.compute_mean_wall_mm,
    LatticeType.compute_min_wall_mm,
    LatticeType.compute_pore_mm,
    LatticeType.compute_throat_mm,
]


@pytest.mark.parametrize(
    ("lattice_type", "density_pct"),
    [(SHEET, 45), (LatticeType.from_names("network", "diamond"), 33)],
    ids=str,
)
def test_shipped_table_matches_a_new_measurement(lattice_type, density_pct):
    shipped = [compute_size(lattice_type, density_pct, 1) for compute_size in SIZE_METHODS]
    assert shipped == pytest.approx(measure_sizes(lattice_type.level_set, density_pct), rel=0.01)


def test_thin_wall_is_the_volume_divided_by_the_gyroid_area():
    assert SHEET.compute_mean_wall_mm(5, 2) == pytest.approx(0.05 * 2 / 3.092, rel=0.01)


@pytest.mark.parametrize("density_pct", [10, 30, 62])
def test_min_wall_lies_on_the_body_diagonal(density_pct):
    # Along it g = 1.5 sin 2X, and it crosses the wall at right angles.
    expected = np.sqrt(3) * np.arcsin(SHEET.build_cell(density_pct).level / 1.5) / (2 * np.pi)
    assert SHEET.compute_min_wall_mm(density_pct, 1) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("lattice_type", "density_pct"), [(SHEET, 62), (NETWORK, 46)], ids=str)
def test_pore_size_matches_a_distance_transform(lattice_type, density_pct):
    is_pore = np.pad(~lattice_type.build_cell(density_pct).voxelize(48), 14, mode="wrap")
    radius = ndimage.distance_transform_edt(is_pore)[14:-14, 14:-14, 14:-14].max() / 48
    assert lattice_type.compute_pore_mm(density_pct, 1) == pytest.approx(2 * radius, abs=1 / 48)


@pytest.mark.parametrize("compute_size", SIZE_METHODS)
def test_arrays_broadcast_and_propagate_nan(compute_size):
    sizes_mm = compute_size(SHEET, [[1], [np.nan], [100]], [2, 4])
    assert np.isnan(sizes_mm).tolist() == [[False, False], [True, True], [False, False]]
    assert sizes_mm[0, 1] == 2 * sizes_mm[0, 0]


def test_sealed_throat_and_disconnected_neck_are_zero():
    assert SHEET.compute_throat_mm(98, 2) == NETWORK.compute_min_wall_mm(1.2, 2) == 0


@pytest.mark.parametrize("lattice_type", [SHEET, NETWORK], ids=str)
def test_density_round_trips_through_wall_and_pore(lattice_type):
    wall_mm = lattice_type.compute_mean_wall_mm(37, 2.5)
    pore_mm = lattice_type.compute_pore_mm(37, 2.5)
    assert lattice_type.find_density_for_wall(wall_mm, 2.5) == pytest.approx(37)
    assert lattice_type.find_density_for_pore(pore_mm, 2.5) == pytest.approx(37)
    with pytest.raises(InputError, match="Choose between"):
        lattice_type.find_density_for_pore(2.5, 2.5)
