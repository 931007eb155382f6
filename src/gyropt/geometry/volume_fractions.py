"""The exact fraction of each voxel that lies inside a closed triangle mesh.

By the divergence theorem, a voxel's volume is the sum over triangles of the signed projected area
in its column, weighted by how much of the voxel's height lies under the triangle. The result is
continuous in the vertices, so a face on a grid plane needs no special case.
"""

import numpy as np

from gyropt.core import jit_kernel

_MAX_VERTICES = 10  # of a triangle that is clipped by five planes, with room to spare
_ROUNDING = 1e-9  # a fraction this close to 0 or 1 is taken to be exactly that


def compute_volume_fractions(triangles: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """Return the fraction of each voxel that is inside a body.

    Parameters
    ----------
    triangles : ndarray, shape (triangles, 3, 3)
        The body's outward-facing surface, in units of voxels.
    voxels : ndarray of int, shape (voxels, 3)
        The lowest corner of each, sorted by x, then y, then z.
    """
    fractions = np.zeros(len(voxels))
    if len(voxels):
        x, y, z = np.ascontiguousarray(voxels.T, np.int64)
        starts = np.flatnonzero(np.diff(x, prepend=-1) | np.diff(y, prepend=-1))
        columns = x[starts], y[starts], np.append(starts, len(z))
        _accumulate_fractions(np.ascontiguousarray(triangles, float), *columns, z, fractions)
    fractions[fractions < _ROUNDING] = 0
    fractions[fractions > 1 - _ROUNDING] = 1
    return fractions.astype(np.float32)


@jit_kernel
def _accumulate_fractions(
    triangles: np.ndarray,
    column_x: np.ndarray,
    column_y: np.ndarray,
    starts: np.ndarray,
    z: np.ndarray,
    fractions: np.ndarray,
) -> None:
    buffers = np.empty((3, _MAX_VERTICES, 3))
    strip, piece, scratch = buffers[0], buffers[1], buffers[2]
    X, Y, Z, three = np.int64(0), np.int64(1), np.int64(2), np.int64(3)  # literals would recompile
    for index in range(len(triangles)):
        triangle = triangles[index]
        if _integrate_polygon(triangle, three, 0.0)[0] == 0:
            continue
        min_x, max_x = _compute_range(triangle, three, X)
        row = _bisect_right(column_x, X, len(column_x), min_x - 1)
        while row < len(column_x) and column_x[row] < max_x:
            x = column_x[row]
            row_stop = _bisect_right(column_x, row, len(column_x), float(x))
            strip_count = _clip_to_slab(triangle, three, X, x, scratch, strip)
            min_y, max_y = _compute_range(strip, strip_count, Y)
            column = _bisect_right(column_y, row, row_stop, min_y - 1)
            while column < row_stop and column_y[column] < max_y:
                count = _clip_to_slab(strip, strip_count, Y, column_y[column], scratch, piece)
                area, (min_z, max_z) = (
                    _integrate_polygon(piece, count, 0.0)[0],
                    _compute_range(piece, count, Z),
                )
                for voxel in range(starts[column], starts[column + 1]):
                    bottom = float(z[voxel])
                    if bottom + 1 <= min_z:
                        fractions[voxel] += area
                    elif bottom >= max_z:
                        break
                    else:
                        for level, sign in (bottom, 1.0), (bottom + 1, -1.0):
                            above = _clip_polygon(piece, count, Z, level, 1.0, scratch)
                            fractions[voxel] += sign * _integrate_polygon(scratch, above, level)[1]
                column += 1
            row = row_stop


@jit_kernel
def _bisect_right(values: np.ndarray, start: int, stop: int, limit: float) -> int:
    """Return the first index from `start` to `stop` whose sorted value is above `limit`."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (start, middle) if values[middle] > limit else (middle + 1, stop)
    return start


@jit_kernel
def _clip_to_slab(
    polygon: np.ndarray, count: int, axis: int, low: int, scratch: np.ndarray, out: np.ndarray
) -> int:
    count = _clip_polygon(polygon, count, axis, float(low), 1.0, scratch)
    return _clip_polygon(scratch, count, axis, low + 1.0, -1.0, out)


@jit_kernel
def _clip_polygon(
    polygon: np.ndarray, count: int, axis: int, limit: float, side: float, out: np.ndarray
) -> int:
    """Write the part of `polygon` where side × (coordinate − limit) ≥ 0; return its length."""
    written, previous = 0, count - 1
    for current in range(count):
        before = side * (polygon[previous, axis] - limit)
        after = side * (polygon[current, axis] - limit)
        if before * after < 0:
            t = before / (before - after)
            for k in range(3):
                out[written, k] = (1 - t) * polygon[previous, k] + t * polygon[current, k]
            written += 1
        if after >= 0:
            for k in range(3):
                out[written, k] = polygon[current, k]
            written += 1
        previous = current
    return written


@jit_kernel
def _integrate_polygon(polygon: np.ndarray, count: int, level: float) -> tuple[float, float]:
    """Return the signed area projected along z, and the integral of z − `level` over it."""
    area = moment = 0.0
    for i in range(1, count - 1):
        ax, ay = polygon[i, 0] - polygon[0, 0], polygon[i, 1] - polygon[0, 1]
        bx, by = polygon[i + 1, 0] - polygon[0, 0], polygon[i + 1, 1] - polygon[0, 1]
        fan_area = (ax * by - ay * bx) / 2
        area += fan_area
        moment += fan_area * ((polygon[0, 2] + polygon[i, 2] + polygon[i + 1, 2]) / 3 - level)
    return area, moment


@jit_kernel
def _compute_range(polygon: np.ndarray, count: int, axis: int) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for i in range(count):
        low, high = min(low, polygon[i, axis]), max(high, polygon[i, axis])
    return low, high
