"""The inward offset of rings."""

import math

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.polylines import Polylines

_MITER_LIMIT = 1.2  # bevels a right angle close to where an arc would run, with far fewer points
_MAX_MITER_OVERRUN_UM = 1.5  # a narrower loop at a corner could be inverted by the rounding


def offset_rings(rings: Polylines, distance_um: float) -> Polylines:
    """Return rings whose winding number is positive more than `distance_um` inside `rings`.

    They cross themselves and each other wherever the region is too thin. `overlay_rings` resolves
    that.
    """
    points = np.empty((3 * len(rings.points_um), 2))
    point_counts = np.empty(len(rings), np.int64)
    point_count = _offset_corners(rings.points_um, rings.offsets, distance_um, points, point_counts)
    return Polylines.from_counts(points[:point_count], point_counts)


@jit_kernel
def _offset_corners(
    corners: np.ndarray,
    offsets: np.ndarray,
    distance: float,
    points: np.ndarray,
    point_counts: np.ndarray,
) -> int:
    """Write one to three points for each corner, and return their count."""
    count = 0
    for ring in range(len(offsets) - 1):
        first, last, ring_start = offsets[ring], offsets[ring + 1] - 1, count
        dx, dy = corners[last, 0] - corners[last - 1, 0], corners[last, 1] - corners[last - 1, 1]
        next_length = math.sqrt(dx * dx + dy * dy)
        bx, by = dx / next_length, dy / next_length
        for i in range(first, last):
            x, y, ax, ay, length = corners[i, 0], corners[i, 1], bx, by, next_length
            dx, dy = corners[i + 1, 0] - x, corners[i + 1, 1] - y
            next_length = math.sqrt(dx * dx + dy * dy)
            bx, by = dx / next_length, dy / next_length  # a arrives at the corner, and b leaves
            sine, one_plus_cosine = ax * by - ay * bx, 1 + ax * bx + ay * by
            if sine > 0:  # convex: the miter shortens both edges, by at most half
                max_trim = max(min(length, next_length) / 2, _MAX_MITER_OVERRUN_UM)
                is_mitered = distance * sine <= max_trim * one_plus_cosine
            else:
                is_mitered = one_plus_cosine >= 2 / _MITER_LIMIT**2
            if is_mitered:
                scale = distance / one_plus_cosine
                points[count, 0], points[count, 1] = x - scale * (ay + by), y + scale * (ax + bx)
                count += 1
                continue
            # A convex corner gets a loop through itself. A concave one gets a tangent to the arc.
            half_cosine = math.sqrt(max(one_plus_cosine, 0.0) / 2)
            extension = 0.0 if sine > 0 else math.sqrt(abs(1 - half_cosine) / (1 + half_cosine))
            points[count, 0] = x + distance * (extension * ax - ay)
            points[count, 1] = y + distance * (extension * ay + ax)
            points[count + 1, 0], points[count + 1, 1] = x, y
            count += 2 if sine > 0 else 1
            points[count, 0] = x - distance * (extension * bx + by)
            points[count, 1] = y - distance * (extension * by - bx)
            count += 1
        points[count, 0], points[count, 1] = points[ring_start, 0], points[ring_start, 1]
        count += 1
        point_counts[ring] = count - ring_start
    return count
