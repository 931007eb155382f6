from itertools import batched, pairwise, starmap

import numpy as np
import pytest
import shapely
from scipy import ndimage

from gyropt.slicing.connectivity import ComponentTracker, link_sections
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.polylines import NO_POLYLINES
from gyropt.slicing.region import Region
from gyropt.slicing.sections import Sections

MAX_SMALL_MM2 = 3.5


def track_layers(regions, batch_size):
    """Return the tracker, the island count of each layer, and the small faces' total area."""
    batches = [None]
    for indices in batched(range(len(regions)), batch_size, strict=False):
        layout, rings = LayerLayout(range(indices[0], indices[-1] + 1), -1000, 20_000), NO_POLYLINES
        for slot, index in enumerate(indices):
            rings += layout.repeat_lines(regions[index].rings, np.array([slot]))
        batches.append(Sections(layout, Region(rings)))
    tracker = ComponentTracker(MAX_SMALL_MM2, MAX_SMALL_MM2, True, len(regions))
    island_counts, small_mm2 = [], 0
    for linked, labels in tracker.label_sections(starmap(link_sections, pairwise(batches))):
        layout, region = linked.sections
        slots = layout.find_slots(region.rings)[linked.is_island]
        island_counts += np.bincount(slots, minlength=len(layout.indices)).tolist()
        small_mm2 += region.face_areas_mm2[tracker.is_small(labels)].sum()
    return tracker, island_counts, small_mm2


@pytest.mark.parametrize("batch_size", [1, 3, 20])
def test_hanging_strut_is_island_of_main_component(to_region, batch_size):
    post, hanging = shapely.box(0, 0, 1, 1), shapely.box(3, 0, 3.1, 0.1)
    layers = [post, post | hanging, post | hanging, shapely.box(0, 0, 4, 1)]
    tracker, island_counts, small_mm2 = track_layers([*map(to_region, layers)], batch_size)
    assert (island_counts, small_mm2) == ([0, 1, 0, 0], 0)
    assert tracker.list_sizes_mm2(is_metal=True) == pytest.approx([7.02])


@pytest.mark.parametrize("batch_size", [1, 3, 20])
@pytest.mark.parametrize("is_metal", [True, False], ids=["fragments", "voids"])
def test_component_sizes_match_voxel_labeling(to_region, batch_size, is_metal):
    """Random squares are the metal, or the holes in a block that has an open top and bottom."""
    is_square = np.random.default_rng(0).random((14, 9, 9)) < 0.1
    regions = []
    for layer in is_square:
        squares = shapely.union_all(
            [shapely.box(x, y, x + 1, y + 1) for x, y in np.argwhere(layer)]
        )
        squares = squares.buffer(0.001, join_style="mitre")  # joins those that meet at a corner
        regions.append(to_region(squares if is_metal else shapely.box(-1, -1, 10, 10) - squares))
    tracker, _, small_mm2 = track_layers(regions, batch_size)

    labels, count = ndimage.label(is_square, np.ones((3, 3, 3)))
    counted = np.setdiff1d(np.arange(1, count + 1), [] if is_metal else labels[[0, -1]])
    expected_mm2 = np.sort(np.bincount(labels.ravel())[counted])
    assert expected_mm2[0] < MAX_SMALL_MM2 < expected_mm2[-1]
    assert tracker.list_sizes_mm2(is_metal) == pytest.approx(expected_mm2, rel=0.01)
    assert small_mm2 == pytest.approx(expected_mm2[expected_mm2 < MAX_SMALL_MM2].sum(), rel=0.01)
