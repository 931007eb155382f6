import numpy as np
import pytest

from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.overlay import overlay_rings
from gyropt.slicing.tiles import FULL_MASK, TileGrid

LAYOUT = LayerLayout(range(1), min_y_um=-5000, pitch_um=10_000)


def trace_sublevel_sets(function, half_side_mm, *weighted_levels):
    """Trace `function` on 5 × 5 tiles of 16 spacings, and overlay the regions under each level."""
    bounds_mm = half_side_mm * np.array([[-1, -1, 0], [1, 1, 1]])
    grid = TileGrid.from_bounds(bounds_mm, 2 * half_side_mm / 5, resolution=16)
    operands = []
    for band in grid.split_bands(np.array([(0, i, j, FULL_MASK) for i, j in np.ndindex(5, 5)])):
        field = function(*np.ix_(*grid.to_axes_mm(band)))[None]
        operands += [(grid.trace_band(band, field - t, LAYOUT), w) for t, w in weighted_levels]
    return overlay_rings(operands)


def test_ring_thinner_than_sample_spacing_stays_connected_across_tiles():
    rings = trace_sublevel_sets(np.hypot, 1, (0.71, 1), (0.7, -1))
    assert sorted(np.sign(rings.areas_um2)) == [-1, 1]
    assert rings.areas_um2.sum() == pytest.approx(np.pi * (710**2 - 700**2), rel=0.03)


def test_simplification_preserves_area_of_small_disc():
    disc = trace_sublevel_sets(np.hypot, 0.25, (0.2, 1))
    assert len(disc) == 1
    assert len(disc.points_um) < 50  # plain chords would then lose over 0.25 %
    assert disc.areas_um2[0] == pytest.approx(np.pi * 200**2, rel=0.002)


@pytest.mark.parametrize(("level", "ring_count"), [(-0.002, 2), (0.002, 1)])
def test_saddle_between_samples_is_resolved_by_its_value(level, ring_count):
    rings = trace_sublevel_sets(lambda x, y: (x - 0.125) * (y - 0.125), 10, (level, 1))
    assert len(rings) == ring_count
