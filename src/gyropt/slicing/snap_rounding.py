"""Snap rounding: the points at which to split edges, so that they meet only at grid points.

A pixel is the unit square around a grid point. It is hot if it contains a vertex or a crossing,
and every edge that passes through it is rerouted through its centre. No edge moves by more than
0.71 µm, and no new crossing arises. The arithmetic is exact, in 64-bit integers.
"""

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.edge_pairs import collect_rows, find_edge_pairs

MAX_EXTENT_MM = 1000  # a crossing takes the product of three lengths in µm, which must fit 63 bits
EDGE_SHIFT = 32


def find_splits(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the hot pixels along the edges of closed rings, as sorted rows of (key, x, y).

    A key is the edge's index shifted by `EDGE_SHIFT` bits, plus the distance along it. A row may
    repeat, or be an end of its edge.
    """
    pairs = find_edge_pairs(points, weights)
    splits = collect_rows(_find_hot_pixels, (points, pairs), (len(pairs), 3), np.int64)
    return splits.take(splits[:, 0].argsort(), axis=0)


@jit_kernel
def _find_hot_pixels(points: np.ndarray, pairs: np.ndarray, splits: np.ndarray) -> int:
    # Each crossing joins a linked list on one of its edges, as (x, y, next row). Row 0 is the end.
    crossings = np.empty((len(pairs) + 1, 3), np.int32)
    heads = np.zeros(len(points), np.int32)
    row = 0
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        adx, ady = points[a + 1, 0] - points[a, 0], points[a + 1, 1] - points[a, 1]
        bdx, bdy = points[b + 1, 0] - points[b, 0], points[b + 1, 1] - points[b, 1]
        dx, dy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
        scale = adx * bdy - ady * bdx
        sign = 1 if scale > 0 else -1
        scale *= sign
        along_a, along_b = sign * (dx * bdy - dy * bdx), sign * (dx * ady - dy * adx)
        if (min(along_a, along_b) > 0) & (max(along_a, along_b) < scale):
            row += 1
            crossings[row, 0] = points[a, 0] + (2 * adx * along_a + scale) // (2 * scale)
            crossings[row, 1] = points[a, 1] + (2 * ady * along_a + scale) // (2 * scale)
            crossings[row, 2], heads[a] = heads[a], row

    # An edge through a hot pixel is paired with the edge that owns it, since both boxes contain
    # its centre. Each vertex is owned by the edge that starts there.
    split_count = 0
    for side in range(2 * len(pairs) + len(points)):
        if side < 2 * len(pairs):
            owner, edge = pairs[side >> 1, side & 1], pairs[side >> 1, 1 - (side & 1)]
        else:
            owner = edge = side - 2 * len(pairs)
        if (not heads[owner]) & (0 <= owner - edge <= 1):  # only an end of this edge
            continue
        x0, y0, x1, y1 = points[edge, 0], points[edge, 1], points[edge + 1, 0], points[edge + 1, 1]
        x, y, row = points[owner, 0], points[owner, 1], heads[owner]
        while True:
            if _is_split_by_pixel(x1 - x0, y1 - y0, x - x0, y - y0):
                slot = min(split_count, len(splits) - 1)
                splits[slot, 0] = (edge << EDGE_SHIFT) + abs(x - x0) + abs(y - y0)
                splits[slot, 1], splits[slot, 2] = x, y
                split_count += 1
            if not row:
                break
            x, y, row = crossings[row, 0], crossings[row, 1], crossings[row, 2]
    return split_count


@jit_kernel(inline="always")
def _is_split_by_pixel(dx: int, dy: int, x: int, y: int) -> bool:
    """Return whether the edge from the origin to (dx, dy) passes the pixel (x, y) between its ends.

    A pixel includes its left and bottom sides, as rounding does.
    """
    cross = dx * y - dy * x
    is_on_line = 2 * abs(cross) < abs(dx) + abs(dy) + (cross * dy < 0)
    x_excess, y_excess = x * (x - dx), y * (y - dy)  # negative between the ends, and 0 at either
    is_end = ((x == 0) & (y == 0)) | ((x == dx) & (y == dy))
    return is_on_line & (max(x_excess, y_excess) <= 0) & (not is_end)
