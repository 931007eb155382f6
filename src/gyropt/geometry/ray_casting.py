"""Intersections of a grid of parallel rays with a set of triangles, by scanline rasterisation."""

from typing import NamedTuple

import numpy as np

from gyropt.core import expand_ranges


class RayHits(NamedTuple):
    """Arrays with one entry for each intersection of a ray and a triangle."""

    row: np.ndarray
    column: np.ndarray
    depth: np.ndarray
    triangle: np.ndarray
    facing: np.ndarray
    """+1 where the triangle's normal points along the ray, and −1 where against it."""


def cast_rays(corners: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> RayHits:
    """Return the hits of rays along w, through every u in `rows` and v in `columns`.

    Both axes ascend, and `corners` is shaped (3 axes u v w, 3 corners, triangle). The test is
    watertight: a ray through a shared edge hits exactly one of its triangles, because both
    interpolate that edge from the same end.
    """
    order = np.argsort(corners[0], axis=0)
    low, middle, high = np.take_along_axis(corners, order[None], axis=1).swapaxes(0, 1)
    is_reversed = (order[1] - order[0]) % 3 == 2

    start, stop = np.searchsorted(rows, [low[0], high[0]])
    triangle, row = expand_ranges(start, stop - start)
    u, low, middle, high = rows[row], low[:, triangle], middle[:, triangle], high[:, triangle]
    v_long, w_long = _interpolate_edge(low, high, u)
    short_start, short_end = np.where(u < middle[0], [low, middle], [middle, high])
    v_short, w_short = _interpolate_edge(short_start, short_end, u)

    start, stop = np.searchsorted(columns, np.sort([v_long, v_short], axis=0))
    span, column = expand_ranges(start, stop - start)
    width = (v_long - v_short)[span]
    depth = w_short[span] + (columns[column] - v_short[span]) / width * (w_long - w_short)[span]
    triangle = triangle[span]
    facing = np.where((width > 0) ^ is_reversed[triangle], 1, -1)
    return RayHits(row[span], column, depth, triangle, facing)


def _interpolate_edge(start: np.ndarray, end: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Return v and w where each edge crosses u."""
    return start[1:] + (u - start[0]) / (end[0] - start[0]) * (end[1:] - start[1:])
