"""Simplification of polylines by the Douglas-Peucker algorithm, optionally at constant area."""

import math

import numpy as np

from gyropt.core import jit_kernel


def simplify_polylines(
    points: np.ndarray, offsets: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points that keep each polyline within `tolerance`, and their offsets."""
    is_fixed = np.zeros(len(points), bool)
    corners = _select_corners(points, offsets, is_fixed, tolerance)
    return points.take(corners, axis=0), corners.searchsorted(offsets)


def simplify_rings_at_constant_area(
    points: np.ndarray, offsets: np.ndarray, is_fixed: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return simplified rings and their offsets. Points that are `is_fixed` stay where they are.

    Chords always cut into a convex strut, and would make a fine network 1 to 2 % too light. The
    other corners therefore move to restore the area, which brings the error to 2/3 of `tolerance`.
    """
    corners = _select_corners(points, offsets, is_fixed, tolerance)
    corner_offsets, moved = corners.searchsorted(offsets), points.take(corners, axis=0)
    _restore_areas(points, is_fixed, corners, corner_offsets, tolerance, moved)
    return moved, corner_offsets


@jit_kernel
def _select_corners(
    points: np.ndarray, offsets: np.ndarray, is_fixed: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the ascending indices of the points to keep."""
    corners, stack = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    corner_count = 0
    for line in range(len(offsets) - 1):
        start, depth = offsets[line], 0
        for i in range(offsets[line + 1] - 1, start, -1):
            if is_fixed[i] or not depth:
                stack[depth] = i
                depth += 1
        corners[corner_count] = start
        corner_count += 1
        while depth:
            end = stack[depth - 1]
            dx, dy = points[end, 0] - points[start, 0], points[end, 1] - points[start, 1]
            inverse_square = 1 / max(dx * dx + dy * dy, 1e-18)
            # A chord's free ends restore its area. One must move twice as far as two would.
            limit = tolerance * (2 - is_fixed[start] - is_fixed[end]) / 2
            max_square, farthest = limit * limit, start
            for i in range(start + 1, end):
                x, y = points[i, 0] - points[start, 0], points[i, 1] - points[start, 1]
                along = min(max((x * dx + y * dy) * inverse_square, 0.0), 1.0)
                x, y = x - along * dx, y - along * dy
                if x * x + y * y > max_square:
                    max_square, farthest = x * x + y * y, i
            if farthest > start:
                stack[depth] = farthest
                depth += 1
            else:
                start = corners[corner_count] = end
                corner_count += 1
                depth -= 1
    return corners[:corner_count]


@jit_kernel
def _restore_areas(
    points: np.ndarray,
    is_fixed: np.ndarray,
    corners: np.ndarray,
    offsets: np.ndarray,
    max_distance: float,
    moved: np.ndarray,
) -> None:
    """Move each free corner normal to its base, by its fraction of its two chords' lost area."""
    losses = np.empty(len(corners))  # twice the area that each free end of a chord restores
    for ring in range(len(offsets) - 1):
        first, last = offsets[ring], offsets[ring + 1] - 1
        for k in range(first, last):
            start, end, loss = corners[k], corners[k + 1], 0.0
            x, y = points[start, 0], points[start, 1]
            for i in range(start + 1, end):
                loss += (points[i, 0] - x) * (points[i + 1, 1] - y)
                loss -= (points[i, 1] - y) * (points[i + 1, 0] - x)
            losses[k] = loss if is_fixed[start] or is_fixed[end] else loss / 2
        for k in range(first, last + 1):
            if not is_fixed[corners[k]]:
                incoming, outgoing = k - 1 if k > first else last - 1, k if k < last else first
                before, after = corners[incoming], corners[outgoing + 1]
                dx, dy = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
                base = max(math.sqrt(dx * dx + dy * dy), max_distance)
                distance = (losses[incoming] + losses[outgoing]) / base
                distance = min(max(distance, -max_distance), max_distance)
                moved[k, 0] += distance * dy / base
                moved[k, 1] -= distance * dx / base
