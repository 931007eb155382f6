"""Vertex clustering, edge flips and vertex offsets, which improve a marching-cubes mesh.

Where the surface passes near a grid node, marching cubes leaves sliver triangles, which clustering
removes. A saddle surface has two asymptotic directions, so an edge that is flipped towards one of
them has little sag. The *sag* of an edge is the field's deviation from linearity at its midpoint.
"""

from collections.abc import Callable

import numpy as np

type ScalarField = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

DIFFERENCE_STEP = 0.01  # in samples, for the field's gradient by forward differences
_FLIP_ITERATIONS = 3  # each one only improves the mesh, and later ones change almost nothing
_MIN_FLIP_SAG_FRACTION = 0.3  # of the maximum sag; smaller sags do not limit the resolution
_OFFSET_ITERATIONS = 3
_MAX_OFFSET = 0.1  # in samples: small compared with the shortest edge after clustering
_MIN_NORMAL_COSINE = 0.5  # between two normals; a smaller value counts as a fold


def merge_vertices(
    vertices: np.ndarray, triangles: np.ndarray, clusters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Collapse each cluster to one vertex, unless that folds a triangle or pinches the surface.

    `clusters` holds a label for each vertex, or −1 for none. Return each vertex's new index, and
    the remaining triangles.
    """
    vertex_count, normals = len(vertices), _compute_normals(vertices, triangles)
    members = np.flatnonzero(clusters >= 0)
    _, first, labels = np.unique(clusters[members], return_index=True, return_inverse=True)
    representative = np.arange(vertex_count)
    representative[members] = members[first][labels]
    while True:
        sizes = np.bincount(representative, minlength=vertex_count)
        sums = [np.bincount(representative, values, vertex_count) for values in vertices.T]
        centroids = np.stack(sums, axis=1) / sizes.clip(1)[:, None]
        a, b, c = representative[triangles.T]
        is_kept = (a != b) & (b != c) & (c != a)
        remaining = np.stack([a, b, c], axis=1)[is_kept]

        # A valid merge of n vertices removes 2(n − 1) triangles, and duplicates no directed edge.
        removed_counts = np.bincount(np.where(b == c, b, a)[~is_kept], minlength=vertex_count)
        is_invalid = removed_counts != 2 * (sizes - 1)
        edges = np.sort(remaining.ravel() * vertex_count + remaining[:, [1, 2, 0]].ravel())
        is_invalid[np.ravel(np.divmod(edges[1:][edges[1:] == edges[:-1]], vertex_count))] = True
        is_changed = (sizes[remaining] > 1).any(axis=1)
        changed = remaining[is_changed]
        old_normals = normals[:, is_kept][:, is_changed]
        is_invalid[changed[~_is_aligned(old_normals, _compute_normals(centroids, changed))]] = True
        is_invalid &= sizes > 1
        if not is_invalid.any():
            new_indices = np.cumsum(sizes > 0, dtype=np.int32) - 1
            return new_indices[representative], new_indices[remaining]
        representative = np.where(
            is_invalid[representative], np.arange(vertex_count), representative
        )


def flip_edges(
    vertices: np.ndarray, triangles: np.ndarray, boundary_masks: np.ndarray, field: ScalarField
) -> np.ndarray:
    """Return the triangles after flipping each edge whose opposite diagonal has less sag.

    Two vertices that share a bit of `boundary_masks` are never connected, since the neighbouring
    block could connect them too.
    """
    points = vertices.T.astype(np.float32)
    g, vertex_count, triangles = field(*points), len(vertices), triangles.copy()

    def compute_sag(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs(field(*(points.take(a, 1) + points.take(b, 1)) / 2) - (g[a] + g[b]) / 2)

    def compute_edge_keys(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b).astype(np.int64) * vertex_count + np.maximum(a, b)

    for _ in range(_FLIP_ITERATIONS):
        # Pair the half-edges: `left` and `right` index the two of each interior edge.
        start, end, apex = (np.roll(triangles, -n, axis=1).ravel() for n in range(3))
        order = np.argsort(keys := compute_edge_keys(start, end))
        keys = keys[order]
        pairs = np.flatnonzero(keys[1:] == keys[:-1])
        left = np.minimum(order[pairs], order[pairs + 1])
        right = np.maximum(order[pairs], order[pairs + 1])
        sag = compute_sag(start[left], end[left])
        has_large_sag = sag > _MIN_FLIP_SAG_FRACTION * sag.max(initial=0)
        left, right = left[has_large_sag], right[has_large_sag]
        a, b, c, d = start[left], end[left], apex[left], apex[right]
        gain = sag[has_large_sag] - compute_sag(c, d)

        new_keys = compute_edge_keys(c, d)
        new_left, new_right = np.stack([a, d, c], 1), np.stack([b, c, d], 1)
        is_new = keys.take(np.searchsorted(keys, new_keys), mode="clip") != new_keys
        flips = np.flatnonzero((gain > 0) & is_new & (boundary_masks[c] & boundary_masks[d] == 0))
        normals = (_compute_normals(vertices, side[flips]) for side in (new_left, new_right))
        flips = flips[_is_aligned(*normals)]
        if not len(flips):
            break
        # Each triangle takes part in at most one flip: that with the largest gain.
        flips, max_ranks = (
            flips[np.argsort(gain[flips], kind="stable")],
            np.full(len(triangles), -1),
        )
        adjacent, ranks = np.stack([left[flips], right[flips]], axis=1) // 3, np.arange(len(flips))
        np.maximum.at(max_ranks, adjacent, ranks[:, None])
        flips = flips[(max_ranks[adjacent] == ranks[:, None]).all(axis=1)]
        flips = flips[np.unique(new_keys[flips], return_index=True)[1]]
        triangles[left[flips] // 3] = new_left[flips]
        triangles[right[flips] // 3] = new_right[flips]
    return triangles


def compute_vertex_offsets(
    vertices: np.ndarray,
    triangles: np.ndarray,
    level: np.ndarray,
    max_distance: np.ndarray,
    field: ScalarField,
) -> np.ndarray:
    """Return displacements along the gradient, shaped (vertex, 3), that minimise the peak error.

    After them, each vertex's edges deviate equally to both sides of the surface `field` = `level`.
    No displacement exceeds the vertex's `max_distance`.
    """
    points = vertices.T.astype(np.float32)
    a, b = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    a, b = a[a < b], b[a < b]  # each edge once; the boundary edges that this misses are fixed
    g = field(*points)
    steps = DIFFERENCE_STEP * np.eye(3, dtype=np.float32)
    gradient = np.array([field(*points + step[:, None]) - g for step in steps]) / DIFFERENCE_STEP
    midpoints = (points.take(a, 1) + points.take(b, 1)) / 2
    midpoint_error = field(*midpoints) - (level[a] + level[b]) / 2
    endpoints, delta_g = np.concatenate([a, b]), np.zeros(len(g))
    gradient_norm = np.linalg.norm(gradient, axis=0).clip(1e-6)
    max_delta_g = gradient_norm * max_distance.clip(0, _MAX_OFFSET)
    for _ in range(_OFFSET_ITERATIONS):
        max_error, min_error = g - level + delta_g, g - level + delta_g
        edge_error = np.tile(midpoint_error + (delta_g[a] + delta_g[b]) / 2, 2)
        np.maximum.at(max_error, endpoints, edge_error)
        np.minimum.at(min_error, endpoints, edge_error)
        delta_g = (delta_g - (max_error + min_error) / 2).clip(-max_delta_g, max_delta_g)
    return (delta_g * gradient / gradient_norm**2).T


def _compute_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return unnormalised normals, shaped (3 axes, triangle)."""
    return compute_corner_normals(vertices.T.take(triangles.T, axis=1))


def compute_corner_normals(corners: np.ndarray) -> np.ndarray:
    """Return normals twice as long as the areas, for corners shaped (3 axes, 3, triangle)."""
    (ux, vx), (uy, vy), (uz, vz) = corners[:, 1:] - corners[:, :1]
    return np.array([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx])


def _is_aligned(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return whether each pair of normals, shaped (3 axes, triangle), is free of a fold."""
    lengths = np.sqrt(np.sum(a * a, axis=0) * np.sum(b * b, axis=0))
    return np.sum(a * b, axis=0) > _MIN_NORMAL_COSINE * lengths
