"""Repairs that make a boolean's triangles a valid mesh in a file.

An STL connects triangles by their coordinates. No two vertices may therefore round to one position,
no triangle may round to a line, and no edge may have more than two triangles.
"""

from collections import defaultdict

import numpy as np

from gyropt.core import ConvergenceError, jit_kernel
from gyropt.geometry import dot_vectors, subtract_vectors
from gyropt.meshing.intersection import compute_normal, get_corners

_MIN_TRIANGLE_HEIGHT = 0.25  # in steps; float32 rounding cannot make a taller triangle degenerate
_MAX_ITERATIONS = 100  # each one repairs about half of the defects


def split_repeated_edges(
    vertices: np.ndarray, triangles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a mesh in which no directed edge repeats. New vertices follow the old ones.

    Of the triangles around such an edge, each pair after the first gets a midpoint of its own.
    """
    keys = triangles.astype(np.int64) << 32
    keys[:, :2] |= triangles[:, 1:]
    keys[:, 2] |= triangles[:, 0]
    keys = keys.ravel()
    keys.sort()
    repeated = keys[1:][keys[1:] == keys[:-1]]
    if not len(repeated):
        return vertices, triangles

    edges = np.unique(np.sort(np.divmod(repeated, 2**32), axis=0), axis=1).T
    is_affected = np.isin(triangles, edges, kind="table").sum(axis=1) > 1
    apexes: dict[tuple[int, int], list[int]] = defaultdict(list)  # of each directed edge

    def update_triangle(a: int, b: int, c: int, is_added: bool) -> None:
        for edge, apex in ((a, b), c), ((b, c), a), ((c, a), b):
            (apexes[edge].append if is_added else apexes[edge].remove)(apex)

    for triangle in triangles[is_affected].tolist():
        update_triangle(triangle[0], triangle[1], triangle[2], True)
    midpoints: list[np.ndarray] = []
    positions = {index: vertices[index] for index in edges.ravel().tolist()}
    for a, b in edges.tolist():
        while len(apexes[a, b]) > 1:
            middle = len(vertices) + len(midpoints)
            midpoints.append((positions[a] + positions[b]) / 2)
            # With one apex on both sides, the edge from the midpoint to it would repeat.
            c = apexes[a, b][0]
            d = next((apex for apex in apexes[b, a] if apex != c), c)
            for start, end, apex in (a, b, c), (b, a, d):
                update_triangle(start, end, apex, False)
                if c != d:  # otherwise, the two triangles cancel
                    update_triangle(start, middle, apex, True)
                    update_triangle(middle, end, apex, True)
    repaired = [(a, b, c) for (a, b), group in apexes.items() for c in group if a < min(b, c)]
    return (
        np.vstack([vertices, *midpoints]),
        np.vstack([triangles[~is_affected], np.array(repaired, np.int32).reshape(-1, 3)]),
    )


def quantize_vertices(vertices: np.ndarray, triangles: np.ndarray, fixed_count: int = 0) -> None:
    """Round `vertices` in place to integers that leave no duplicate and no degenerate triangle.

    The first `fixed_count` vertices are left as they are. Each defective one among the rest is
    perturbed at random, within the bounds of all, until no defect is left.
    """
    np.rint(vertices[fixed_count:], out=vertices[fixed_count:])
    is_used = np.zeros(len(vertices), bool)
    is_used[triangles] = True
    used = np.flatnonzero(is_used)
    coordinates = np.rint(vertices.take(used, axis=0).T, order="C")
    low, high = coordinates.min(axis=1), coordinates.max(axis=1)

    def compute_keys(columns: np.ndarray) -> np.ndarray:
        # Keys that wrap around may collide, which only moves a vertex needlessly.
        x, y, z = (columns - low[:, None]).astype(np.int64)
        return (x * int(high[1] - low[1] + 1) + y) * int(high[2] - low[2] + 1) + z

    keys = compute_keys(coordinates)
    sorted_keys = np.sort(keys)
    is_suspect = np.zeros(len(vertices), bool)
    is_suspect[used[_is_member(keys, sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]])]] = True
    is_suspect[triangles[_find_degenerate_triangles(vertices, triangles)]] = True
    is_suspect[:fixed_count] = False

    # Only the suspects move, so the iterations need only the triangles around them.
    suspects, occupied_keys = np.flatnonzero(is_suspect), np.sort(keys[~is_suspect[used]])
    a, b, c = is_suspect[triangles.T]
    triangles, rng = triangles[a | b | c], np.random.default_rng(0)
    for _ in range(_MAX_ITERATIONS):
        degenerate = triangles[_find_degenerate_triangles(vertices, triangles)]
        priorities = is_suspect[degenerate] + rng.random(degenerate.shape)
        corners = degenerate[np.arange(len(degenerate)), priorities.argmax(axis=1)]
        keys = compute_keys(vertices[suspects].T)
        is_unique = np.zeros(len(keys), bool)
        is_unique[np.unique(keys, return_index=True)[1]] = True
        defective = np.append(corners, suspects[~is_unique | _is_member(keys, occupied_keys)])
        if not len(defective):
            return
        perturbation = rng.integers(-1, 2, (len(defective), 3))
        vertices[defective] = (vertices[defective] + perturbation).clip(low, high)
    raise ConvergenceError(
        f"The mesh has triangles too small for a file to hold: {len(defective):,} vertices are "
        f"duplicate or degenerate after {_MAX_ITERATIONS} iterations of rounding.",
        "Move the part nearer to the origin, or choose another resolution.",
        "resolution",
    )


def _is_member(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    if not len(sorted_keys):
        return np.zeros(len(keys), bool)
    return sorted_keys.take(sorted_keys.searchsorted(keys), mode="clip") == keys


@jit_kernel
def _find_degenerate_triangles(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return a mask of the triangles that are too thin.

    Two fixed vertices may be less than a step apart, and the limit then scales with their distance.
    """
    is_degenerate = np.empty(len(triangles), np.bool_)
    for index in range(len(triangles)):
        corners = get_corners(vertices, triangles, index)
        min_squared, max_squared = 1.0, 0.0
        for corner in range(3):
            edge = subtract_vectors(corners[corner], corners[corner - 1])
            squared = dot_vectors(edge, edge)
            min_squared, max_squared = min(min_squared, squared), max(max_squared, squared)
        normal = compute_normal(corners)
        limit = _MIN_TRIANGLE_HEIGHT**2 * min_squared * max_squared
        is_degenerate[index] = dot_vectors(normal, normal) <= limit
    return is_degenerate
