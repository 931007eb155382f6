"""The distance from each node of a grid to the nearest of many triangles, and its sign."""

import numpy as np

from gyropt.core import jit_helper, jit_kernel

# A tile is evaluated directly, with SIMD over its nodes, once halving it costs more than it saves.
_LEAF_NODE_COUNT, _LEAF_PAIR_COUNT = 48, 1024
_TINY = 1e-30  # replaces the squared length of a degenerate edge
_MIN_SINE = 1e-10  # below this, the direction from a triangle's base to its apex is rounding error


def compute_triangle_distance(
    frames: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, max_distance: float
) -> np.ndarray:
    """Return the unsigned distance at each node, clipped to `max_distance`, shaped (x, y, z).

    `frames` are rows of the result of `compute_frames`.
    """
    distance = np.full((len(x), len(y), len(z)), max_distance, np.float32)
    if len(frames) and distance.size:
        axes = (np.array(axis, float) for axis in (x, y, z))
        _fill_distance(frames, *axes, float(max_distance), distance)
    return distance


def negate_inside(
    triangles: np.ndarray, axes: list[np.ndarray], ray_axis: int, values: np.ndarray
) -> None:
    """Negate C-ordered `values` on a grid, at the nodes where the winding number is not zero.

    `triangles`, shaped (triangle, 3 corners, 3 axes), include all that rays along `ray_axis` meet
    before they leave the grid.
    """
    order = (np.arange(1, 4) + ray_axis) % 3
    winding = np.zeros(values.shape, np.int8)
    strides = np.array(winding.strides)[order]
    corners = np.ascontiguousarray(triangles[..., order], float)
    _mark_crossings(corners, *(np.array(axes[i], float) for i in order), *strides, winding.ravel())
    _negate_by_winding(winding.reshape(-1, len(axes[ray_axis]), strides[2]), values.ravel())


def compute_frames(triangles: np.ndarray) -> np.ndarray:
    """Return each triangle in its own orthonormal frame (u, v, w), shaped (triangle, 17).

    `triangles` is shaped (triangle, 3 corners, 3 axes). In its frame, the corners are at (0, 0, 0),
    (base, 0, 0) and (apex_u, apex_v, 0), where the base is the longest edge. The columns are: the
    origin, the three axes, base, apex_u, apex_v, and the inverse squared lengths of the two other
    edges.
    """
    lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
    order = (lengths.argmax(axis=1) + np.arange(3)[:, None]) % 3
    origin, end, apex = triangles[np.arange(len(triangles)), order]
    base = lengths.max(axis=1, keepdims=True)
    u = np.where(base > 0, (end - origin) / base.clip(_TINY), (1, 0, 0))
    w = np.cross(u, apex - origin)
    apex_u = np.vecdot(u, apex - origin)[:, None]
    apex_v = np.linalg.norm(w, axis=1, keepdims=True)
    v = np.cross(np.where(apex_v > _MIN_SINE * base, w, np.eye(3)[np.abs(u).argmin(axis=1)]), u)
    v /= np.linalg.norm(v, axis=1, keepdims=True)
    inverses = [1 / (run**2 + apex_v**2 + _TINY) for run in (apex_u, apex_u - base)]
    return np.hstack([origin, u, v, np.cross(u, v), base, apex_u, apex_v, *inverses])


@jit_kernel(fastmath=True)
def _fill_distance(
    frames: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    max_distance: float,
    distance: np.ndarray,
) -> None:
    """Bisect the grid recursively. Each tile keeps the triangles that may be nearest in it."""
    count = len(frames)
    candidates = np.empty(4 * count, np.int64)  # a stack: one list for each enclosing tile
    for t in range(count):
        candidates[t] = t
    center_distances = np.empty(count)
    leaf = np.zeros((4, _LEAF_PAIR_COUNT))  # x, y, z and the squared distance of each node
    tiles = [(0, len(x), 0, len(y), 0, len(z), 0, count)]
    while tiles:
        i0, i1, j0, j1, k0, k1, first, stop = tiles.pop()
        dx, dy, dz = x[i1 - 1] - x[i0], y[j1 - 1] - y[j0], z[k1 - 1] - z[k0]
        center = x[i0] + dx / 2, y[j0] + dy / 2, z[k0] + dz / 2
        radius = (dx * dx + dy * dy + dz * dz) ** 0.5 / 2
        nearest = max_distance * max_distance
        for n in range(first, stop):
            squared = _compute_squared_distance(_load_frame(frames, candidates[n]), *center)
            center_distances[n - first] = squared
            nearest = min(nearest, squared)
        if 2 * stop - first > len(candidates):
            candidates = np.concatenate((candidates, candidates))
        limit = (min(max_distance, nearest**0.5 + radius) + radius) ** 2 * (1 + 1e-12)
        end = stop
        for n in range(first, stop):
            candidates[end] = candidates[n]
            end += center_distances[n - first] <= limit
        if end == stop:
            continue

        node_count = (i1 - i0) * (j1 - j0) * (k1 - k0)
        if node_count <= _LEAF_NODE_COUNT or node_count * (end - stop) <= _LEAF_PAIR_COUNT:
            node = 0
            for i in range(i0, i1):
                for j in range(j0, j1):
                    for k in range(k0, k1):
                        leaf[0, node], leaf[1, node], leaf[2, node] = x[i], y[j], z[k]
                        leaf[3, node] = max_distance * max_distance
                        node += 1
            for n in range(stop, end):
                frame = _load_frame(frames, candidates[n])
                for node in range((node_count + 7) // 8 * 8):  # whole SIMD vectors
                    squared = _compute_squared_distance(
                        frame, leaf[0, node], leaf[1, node], leaf[2, node]
                    )
                    leaf[3, node] = min(leaf[3, node], squared)
            node = 0
            for i in range(i0, i1):
                for j in range(j0, j1):
                    for k in range(k0, k1):
                        distance[i, j, k] = leaf[3, node] ** 0.5
                        node += 1
        elif dx >= dy and dx >= dz and i1 - i0 > 1:
            tiles.append((i0, (i0 + i1) // 2, j0, j1, k0, k1, stop, end))
            tiles.append(((i0 + i1) // 2, i1, j0, j1, k0, k1, stop, end))
        elif dy >= dz and j1 - j0 > 1:
            tiles.append((i0, i1, j0, (j0 + j1) // 2, k0, k1, stop, end))
            tiles.append((i0, i1, (j0 + j1) // 2, j1, k0, k1, stop, end))
        else:
            tiles.append((i0, i1, j0, j1, k0, (k0 + k1) // 2, stop, end))
            tiles.append((i0, i1, j0, j1, (k0 + k1) // 2, k1, stop, end))


@jit_kernel(inline="always")
def _load_frame(frames: np.ndarray, t: int) -> tuple:
    """Return a row of `frames` as tuples, which stay in registers."""
    return (
        (frames[t, 0], frames[t, 1], frames[t, 2]),
        (frames[t, 3], frames[t, 4], frames[t, 5]),
        (frames[t, 6], frames[t, 7], frames[t, 8]),
        (frames[t, 9], frames[t, 10], frames[t, 11]),
        (frames[t, 12], frames[t, 13], frames[t, 14], frames[t, 15], frames[t, 16]),
    )


@jit_kernel(fastmath=True, forceinline=True)
def _compute_squared_distance(frame: tuple, x: float, y: float, z: float) -> float:
    """Return the squared distance from a point to a triangle, with no branch."""
    origin, axis_u, axis_v, axis_w, (base, apex_u, apex_v, left_inverse, right_inverse) = frame
    x, y, z = x - origin[0], y - origin[1], z - origin[2]
    u = x * axis_u[0] + y * axis_u[1] + z * axis_u[2]
    v = x * axis_v[0] + y * axis_v[1] + z * axis_v[2]
    w = x * axis_w[0] + y * axis_w[1] + z * axis_w[2]
    to_base = (u - min(max(u, 0.0), base)) ** 2 + v * v
    t = min(max((u * apex_u + v * apex_v) * left_inverse, 0.0), 1.0)
    to_left = (u - t * apex_u) ** 2 + (v - t * apex_v) ** 2
    right_u, right_run = u - base, apex_u - base
    t = min(max((right_u * right_run + v * apex_v) * right_inverse, 0.0), 1.0)
    to_right = (right_u - t * right_run) ** 2 + (v - t * apex_v) ** 2
    is_inside = (v > 0) & (u * apex_v > v * apex_u) & (right_u * apex_v < v * right_run)
    return w * w + (0.0 if is_inside else min(to_base, to_left, to_right))


@jit_kernel
def _mark_crossings(
    corners: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    w: np.ndarray,
    u_stride: int,
    v_stride: int,
    w_stride: int,
    winding: np.ndarray,
) -> None:
    """Add ±1 to the flattened grid `winding` at the first node after each crossing of a ray.

    Both triangles of an edge interpolate it from the same end, so a ray through it meets exactly
    one of them.
    """
    for t in range(len(corners)):
        low, high = 0, 0
        for corner in 1, 2:
            low = corner if corners[t, corner, 0] < corners[t, low, 0] else low
            high = corner if corners[t, corner, 0] > corners[t, high, 0] else high
        if low == high:
            continue
        middle = 3 - low - high
        first_row = _bisect_axis(u, corners[t, low, 0])
        for i in range(first_row, _bisect_axis(u, corners[t, high, 0])):
            start, end = (low, middle) if u[i] < corners[t, middle, 0] else (middle, high)
            v_long, w_long = _interpolate_edge(corners, t, low, high, u[i])
            v_short, w_short = _interpolate_edge(corners, t, start, end, u[i])
            facing = 1 if (v_long > v_short) == (middle == (low + 1) % 3) else -1
            first_column = _bisect_axis(v, min(v_long, v_short))
            for j in range(first_column, _bisect_axis(v, max(v_long, v_short))):
                depth = w_short + (v[j] - v_short) / (v_long - v_short) * (w_long - w_short)
                if depth <= w[-1]:
                    k = _bisect_axis(w, depth)
                    winding[i * u_stride + j * v_stride + k * w_stride] += facing


@jit_helper
def _interpolate_edge(corners: np.ndarray, t: int, start: int, end: int, u: float) -> tuple:
    """Return v and w where an edge of triangle `t` crosses u."""
    fraction = (u - corners[t, start, 0]) / (corners[t, end, 0] - corners[t, start, 0])
    return (
        corners[t, start, 1] + fraction * (corners[t, end, 1] - corners[t, start, 1]),
        corners[t, start, 2] + fraction * (corners[t, end, 2] - corners[t, start, 2]),
    )


@jit_helper
def _bisect_axis(axis: np.ndarray, value: float) -> int:
    """Return the index of the first node at or after `value`. np.searchsorted compiles slowly."""
    low, high = 0, len(axis)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if axis[middle] < value else (low, middle)
    return low


@jit_kernel
def _negate_by_winding(crossings: np.ndarray, values: np.ndarray) -> None:
    """Sum `crossings` along its middle axis, and negate the flat `values` where that is not 0."""
    outer_count, node_count, inner_count = crossings.shape
    for i in range(outer_count):
        if inner_count == 1:
            total = 0
            for k in range(node_count):
                total += crossings[i, k, 0]
                crossings[i, k, 0] = total
        else:
            for k in range(1, node_count):
                for j in range(inner_count):
                    crossings[i, k, j] += crossings[i, k - 1, j]
    winding = crossings.ravel()
    for node in range(len(values)):
        values[node] = -values[node] if winding[node] else values[node]
