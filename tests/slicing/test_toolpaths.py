import numpy as np
import pytest
import shapely
from hypothesis import given, strategies as st

from gyropt.slicing.hatches import build_hatches
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.machine import Machine
from gyropt.slicing.offset import offset_rings
from gyropt.slicing.overlay import overlay_rings
from gyropt.slicing.toolpaths import plan_toolpaths

LAYOUT = LayerLayout(range(1), min_y_um=-10_000, pitch_um=20_000)


def to_multilinestring(*groups):
    return shapely.MultiLineString([line for group in groups for line in group.to_list()])


@pytest.fixture(scope="session")
def plan_tracks(to_region):
    def plan_polygon(polygon, spot_mm=0.1, hatch_mm=0.08):
        return plan_toolpaths(to_region(polygon), LAYOUT, Machine(spot_mm), hatch_mm)

    return plan_polygon


@given(st.floats(0, 360), st.floats(0.03, 0.2))
def test_hatches_match_shapely_intersection(to_region, angle_deg, spacing_mm):
    washer = shapely.box(-2, -1, 2, 1).difference(shapely.box(-1, -0.5, 0.3, 0.2))
    rings = to_region(washer).rings
    hatches = build_hatches(rings, LAYOUT, 1000 * spacing_mm, np.array([angle_deg]))
    offsets = spacing_mm * (np.arange(-100, 100) + 0.5)
    raster = shapely.MultiLineString([[(-9, v), (9, v)] for v in offsets])
    expected = shapely.affinity.rotate(raster, angle_deg, (0, 0)).intersection(washer)
    if angle_deg % 90 > 1e-6:  # else a line may lie along an edge
        assert hatches.lengths_um.sum() == pytest.approx(1000 * expected.length, rel=1e-3)
    assert washer.buffer(0.001).covers(to_multilinestring(hatches))


@pytest.mark.parametrize("seed", range(8))
def test_offset_matches_shapely_buffer(to_region, to_geometry, seed):
    rng = np.random.default_rng(seed)
    discs = shapely.buffer(shapely.points(rng.uniform(0, 2, (30, 2))), rng.uniform(0.02, 0.4, 30))
    metal = shapely.union_all(discs[:20]) - shapely.union_all(discs[20:])
    distance_mm = rng.uniform(0.02, 0.15)
    inset = to_geometry(
        overlay_rings([(offset_rings(to_region(metal).rings, 1000 * distance_mm), 1)])
    )
    assert metal.buffer(0.002 - distance_mm).covers(inset)
    assert inset.covers(metal.buffer(-1.42 * distance_mm))  # the corner of a bevel
    assert inset.area == pytest.approx(metal.buffer(-distance_mm).area, abs=0.002 * metal.length)


def test_contour_is_inset_by_half_a_spot_and_hatches_alternate(plan_tracks):
    tracks = plan_tracks(shapely.box(0, 0, 2, 1), spot_mm=0.08, hatch_mm=0.1)
    assert to_multilinestring(tracks.contours).bounds == pytest.approx((0.04, 0.04, 1.96, 0.96))
    assert len(tracks.single_tracks) == 0
    assert tracks.hatches.points_um[:6, 0].tolist() == [1920, 80, 80, 1920, 1920, 80]


@given(st.floats(0.01, 0.095))
def test_thin_wall_has_one_track_on_its_centerline(plan_tracks, wall_mm):
    circle = shapely.Point(0, 0).buffer(1, quad_segs=32).exterior
    tracks = plan_tracks(circle.buffer(wall_mm / 2))
    assert (len(tracks.contours), len(tracks.single_tracks)) == (0, 1)
    assert tracks.lengths_mm[1] == pytest.approx(2 * np.pi, rel=0.01)
    assert to_multilinestring(tracks.single_tracks).hausdorff_distance(circle) < 0.005


def test_serrated_edge_gets_no_single_tracks(plan_tracks):
    teeth = [(0.02 * i, 1 + 0.03 * (i % 2)) for i in range(51)]
    assert len(plan_tracks(shapely.Polygon([(0, 0), *teeth, (1, 0)])).single_tracks) == 0


@pytest.mark.parametrize(
    "metal",
    [
        shapely.Point(0, 0).buffer(0.02),
        shapely.Polygon([(0, 0), (0.03, 0), (0, 0.01)]),
        shapely.Polygon([(0, 0), (3, 0), (0, 0.3)]),
        shapely.box(0, 0, 1, 1) | shapely.box(0, 0.5, 3, 0.53) | shapely.box(2, 0, 2.04, 1),
    ],
    ids=["dot", "triangle", "wedge", "fins"],
)
def test_tracks_cover_all_metal(plan_tracks, metal):
    tracks = plan_tracks(metal)
    lines = to_multilinestring(tracks.contours, tracks.single_tracks, tracks.hatches)
    assert metal.covers(lines)
    assert lines.buffer(0.1).covers(metal)


@pytest.mark.parametrize("wall_mm", [0.0999, 0.1, 0.1002, 0.1006, 0.1011, 0.102])
@pytest.mark.parametrize("angle_deg", [0, 31])
def test_wall_of_spot_width_is_covered_by_contour_or_single_track(plan_tracks, wall_mm, angle_deg):
    wall = shapely.box(0, 0, 3, wall_mm) | shapely.box(0, 0, 1, 1)
    wall = shapely.affinity.rotate(wall, angle_deg, (0, 0))
    tracks = plan_tracks(wall)
    assert (
        to_multilinestring(tracks.contours, tracks.single_tracks).buffer(0.1).covers(wall.exterior)
    )
