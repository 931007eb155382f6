import numpy as np
import pytest
import shapely

from gyropt.slicing.overlay import overlay_rings
from gyropt.slicing.polylines import Polylines


def compute_winding(rings, points_um):
    """Return the winding number at each point, from the angles that the edges subtend."""
    rays = (rings.points_um @ [1, 1j]) - (points_um @ [1, 1j])[:, None]
    angles = np.angle(rays[:, 1:] / rays[:, :-1])
    return np.rint(angles @ rings.build_weights()[:-1] / (2 * np.pi))


def generate_rings(rng, side_um, step_um):
    corners = [step_um * rng.integers(side_um // step_um, size=(n, 2)) for n in (3, 4, 9)]
    return Polylines.from_list([(np.vstack([xy, xy[:1]]) - 300) / 1000 for xy in corners])


@pytest.mark.parametrize(
    ("side_um", "step_um"),
    [(12, 1), (60, 1), (3000, 1), (3000, 600), (1_000_000, 1)],
    ids=["few pixels", "near misses", "general", "coincident edges", "largest extent"],
)
def test_random_rings_give_valid_outline_of_winding_rule(side_um, step_um):
    rng = np.random.default_rng(side_um + step_um)
    for min_winding in [1, 2] * 20:
        operands = [(generate_rings(rng, side_um, step_um), weight) for weight in (2, -1)]
        result = overlay_rings(operands, min_winding)
        lines = [shapely.LineString(np.rint(1000 * ring)) for ring in result.to_list()]
        assert all(line.is_ring for line in lines)
        if lines:  # noding would add a point at a crossing, and drop a repeated edge
            noded = shapely.union_all(lines)
            assert noded.length == pytest.approx(result.lengths_um.sum())
            assert {*map(tuple, shapely.get_coordinates(noded))} == {*map(tuple, result.points_um)}

        points_um = rng.uniform(0, side_um, (200, 2)) - 300
        edges = shapely.MultiLineString(
            [1000 * r for rings, _ in operands for r in rings.to_list()]
        )
        points_um = points_um[shapely.distance(shapely.points(points_um), edges) > 1.5]
        winding = sum(weight * compute_winding(rings, points_um) for rings, weight in operands)
        assert (compute_winding(result, points_um) == (winding >= min_winding)).all()


def test_squares_that_touch_at_corners_stay_separate_and_enclose_no_hole(to_region):
    squares = [shapely.box(x, y, x + 1, y + 1) for x, y in [(1, 0), (0, 1), (2, 1), (1, 2)]]
    result = overlay_rings([(to_region(square).rings, 1) for square in squares])
    assert result.areas_um2.tolist() == [1e6] * 4


def test_shared_edges_cancel_and_leave_no_collinear_point(to_region):
    result = overlay_rings([(to_region(shapely.box(x, 0, x + 1, 1)).rings, 1) for x in range(3)])
    assert (result.point_counts.tolist(), result.areas_um2.tolist()) == ([5], [3e6])
