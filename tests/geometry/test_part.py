from pathlib import Path

import numpy as np
import pytest

from gyropt import Shape
from gyropt.core.surface import evaluate_gyroid
from gyropt.geometry.part_factory import build_part
from gyropt.unit_cell.lattice_type import LatticeType

PARTS = Path(__file__).with_name("parts")


def build_voxel_axes(shape, step_mm):
    return [np.arange(low + step_mm / 2, high, step_mm) for low, high in shape.bounds_mm.T]


@pytest.mark.parametrize("approximate", [False, True])
def test_metal_is_the_gyroid_from_the_lowest_corner(approximate):
    part = build_part(
        LatticeType("sheet"), 30, cell_mm=3, shape=Shape(fill=PARTS / "cage_whole.stl")
    )
    x, y, z = np.linspace(7, 9, 23), np.linspace(-3, 3, 31), np.linspace(-4, 4, 37)
    corner = part.bounds_mm[0]
    g = evaluate_gyroid(
        *np.ix_(*(2 * np.pi / 3 * (a - c) for a, c in zip((x, y, z), corner, strict=True)))
    )
    is_clear = np.abs(np.abs(g) - 0.464) > 0.005
    assert np.array_equal(
        (part.compute_metal_distance_mm(x, y, z, approximate=approximate) < 0)[is_clear],
        (np.abs(g) < 0.464)[is_clear],
    )


def test_metal_is_a_distance_near_its_surface():
    part, axis = build_part(LatticeType("network"), 30, cell_mm=2), np.arange(2, 4, 0.04)
    distance = part.compute_metal_distance_mm(axis, axis, axis)
    slope = np.linalg.norm(np.gradient(distance, 0.04), axis=0)
    assert np.median(np.abs(slope[np.abs(distance) < 0.02] - 1)) < 0.03


def test_solid_and_core_partition_a_box_with_a_skin():
    shape = Shape((8, 6, 6), skin_mm=0.5)
    regions = build_part(LatticeType("network"), 25, cell_mm=2, shape=shape).evaluate_regions(
        *build_voxel_axes(shape, 0.25)
    )
    assert [np.sum(region < 0) / 64 for region in regions] == [288, 288 - 210, 210]


def test_layerwise_evaluation_matches_the_whole_grid(cage):
    part, (x, y, z) = (
        build_part(LatticeType("network"), 30, cell_mm=3, shape=cage),
        build_voxel_axes(cage, 0.4),
    )
    layers = [part.compute_metal_distance_mm(x, y, z[k : k + 1]) for k in range(len(z))]
    assert np.dstack(layers) == pytest.approx(part.compute_metal_distance_mm(x, y, z), abs=1e-6)
