"""The rings around the negative values of a sampled field, in square tiles."""

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.simplification import simplify_rings_at_constant_area

_INSIDE, _VISITED = 1, 2


def trace_tiles(
    field: np.ndarray, origins: np.ndarray, size: int, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return simplified rings that have the negative values on their left.

    Each ring is closed along its tile's sides. Tiles that share a side's samples close along the
    same edges, in opposite directions, so those edges cancel in an overlay.

    Parameters
    ----------
    field : ndarray, shape (layers, x, y)
    origins : ndarray of int, shape (tiles, 3)
        The index of each tile's first sample.
    size : int
        A tile's side in sample spacings, which are the unit of `tolerance` and of the points.

    Returns
    -------
    points : ndarray, shape (points, 2)
        Relative to their tile's origin.
    offsets : ndarray, shape (rings + 1,)
    tile_offsets : ndarray, shape (tiles + 1,)
        The index of each tile's first ring.
    """
    max_ring_count = len(origins) * (size + 2) ** 2 // 2
    points, is_on_side = np.empty((5 * max_ring_count, 2)), np.empty(5 * max_ring_count, bool)
    offsets, tile_offsets = (
        np.empty(max_ring_count + 1, np.int64),
        np.zeros(len(origins) + 1, np.int64),
    )
    origins, field = np.ascontiguousarray(origins), np.ascontiguousarray(field, np.float32)
    _follow_contours(field, origins, size, points, is_on_side, offsets, tile_offsets)
    ring_count = tile_offsets[-1]
    point_count = offsets[ring_count]
    points, offsets = simplify_rings_at_constant_area(
        points[:point_count], offsets[: ring_count + 1], is_on_side[:point_count], tolerance
    )
    return points.clip(0, size), offsets, tile_offsets


@jit_kernel
def _follow_contours(
    field: np.ndarray,
    origins: np.ndarray,
    size: int,
    points: np.ndarray,
    is_on_side: np.ndarray,
    offsets: np.ndarray,
    tile_offsets: np.ndarray,
) -> None:
    states = np.zeros((size + 3, size + 3), np.int32)  # padded with outside nodes
    ring_count = point_count = offsets[0] = 0
    for tile in range(len(origins)):
        values = field[origins[tile, 0], origins[tile, 1] :, origins[tile, 2] :]
        for i in range(size + 1):
            for j in range(size + 1):
                states[i + 1, j + 1] = values[i, j] < 0
        for start_i in range(size + 1):
            for start_j in range(size + 1):
                if (states[start_i + 1, start_j + 1] != _INSIDE) | (
                    states[start_i + 1, start_j] > 0
                ):
                    continue
                # The contour passes between the inside node (i, j) and its neighbour at (di, dj).
                i, j, di, dj = start_i, start_j, 0, -1
                while True:
                    is_padding = min(i + di, j + dj) < 0 or max(i + di, j + dj) > size
                    fraction = 0.0
                    if not is_padding:
                        fraction = values[i, j] / (values[i, j] - values[i + di, j + dj])
                    x, y = i + fraction * di, j + fraction * dj
                    is_x_side, is_y_side = x == 0 or x == size, y == 0 or y == size
                    if not is_padding or (is_x_side and is_y_side):
                        points[point_count, 0], points[point_count, 1] = x, y
                        is_on_side[point_count] = is_x_side or is_y_side
                        point_count += 1
                    if dj == -1:
                        states[i + 1, j + 1] = _VISITED

                    ahead_i, ahead_j = i - dj, j + di
                    is_ahead_inside = states[ahead_i + 1, ahead_j + 1] > 0
                    is_diagonal_inside = states[ahead_i + di + 1, ahead_j + dj + 1] > 0
                    if is_diagonal_inside and not is_ahead_inside:  # a saddle: its mean decides
                        inside = values[i, j] + values[ahead_i + di, ahead_j + dj]
                        outside = values[ahead_i, ahead_j] + values[i + di, j + dj]
                        is_diagonal_inside = inside + outside < 0
                    if is_diagonal_inside:
                        i, j, di, dj = ahead_i + di, ahead_j + dj, dj, -di
                    elif is_ahead_inside:
                        i, j = ahead_i, ahead_j
                    else:
                        di, dj = -dj, di
                    if (i == start_i) & (j == start_j) & (dj == -1):
                        break
                first = offsets[ring_count]
                points[point_count, 0], points[point_count, 1] = points[first, 0], points[first, 1]
                is_on_side[point_count] = is_on_side[first]
                point_count += 1
                ring_count += 1
                offsets[ring_count] = point_count
        tile_offsets[tile + 1] = ring_count
