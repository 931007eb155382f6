"""Union of bodies that only touch.

CAD tessellates each body on its own, so faces that touch in the model lie slightly apart in the
files. Where one body faces another, its surface is offset across that gap and into the other.
"""

import numpy as np
from manifold3d import Manifold, OpType

from gyropt.geometry.polyhedron import PARALLEL_COSINE, Polyhedron, build_manifold, get_bounds_mm

MAX_GAP_MM = 0.1  # the width of a laser track, so a narrower gap could not be printed anyway
OVERLAP_MM = 0.002  # far above a file's rounding, and far below a printer's resolution
_GAP_SAFETY_FACTOR = 1.25  # the widest gap lies between the points at which it is probed
_SUBDIVISION_COUNT = 40  # across the body: large faces are split, so that only contacts move
_MAX_FUSED_BODY_COUNT = 20  # more bodies than this come from a mesh tool, and overlap already
_COPLANAR_RCOND = 0.02  # faces within about 15° of each other count as one plane
# The barycentric coordinates at which a triangle is probed: its centre, and near each corner.
_PROBE_WEIGHTS = np.vstack([np.full(3, 1 / 3), 0.02 + 0.94 * np.eye(3)])


def fuse_bodies(bodies: list[Manifold]) -> Manifold:
    """Return the union of `bodies`, with no gap left where two of them touch."""
    if len(bodies) > _MAX_FUSED_BODY_COUNT:
        return Manifold.batch_boolean(bodies, OpType.Add)
    union, *smaller_bodies = sorted(bodies, key=Manifold.volume, reverse=True)
    for body in smaller_bodies:
        union += close_gaps(body, union)[0]
    return union


def close_gaps(body: Manifold, other: Manifold) -> tuple[Manifold, float]:
    """Return `body` offset to overlap `other` wherever they touch, and the widest gap in mm."""
    size_mm = np.ptp(get_bounds_mm(body), axis=0).max()
    refined = Polyhedron(body.refine_to_length(max(size_mm / _SUBDIVISION_COUNT, 5 * MAX_GAP_MM)))
    gaps_mm, is_flush = _measure_gaps(refined, other)
    is_contact = np.isfinite(gaps_mm)
    if not (is_contact | is_flush).any():
        return body, 0.0
    gap_mm = max(gaps_mm.max(), 0.0)

    # At each vertex, solve normal · displacement = offset for the adjacent faces. Those that face
    # the other body move out. The rest move in, since coincident faces would unite into slivers.
    corners, normals = refined.faces.ravel(), refined.normals.repeat(3, axis=0)
    is_contact_corner = is_contact.repeat(3)
    contact_normals = _sum_by_vertex(corners, normals * is_contact_corner[:, None])[corners]
    min_projections = PARALLEL_COSINE * np.linalg.norm(contact_normals, axis=1)
    is_facing = np.sum(normals * contact_normals, axis=1) > min_projections
    offsets_mm = np.where(
        is_facing | is_contact_corner, _GAP_SAFETY_FACTOR * gap_mm + OVERLAP_MM, -OVERLAP_MM
    )
    moved = np.flatnonzero(np.bincount(refined.faces[is_contact | is_flush].ravel()))
    matrices = _sum_by_vertex(corners, normals[:, :, None] * normals[:, None, :])[moved]
    rhs = _sum_by_vertex(corners, normals * offsets_mm[:, None])[moved]
    vertices = refined.vertices.copy()
    vertices[moved] += np.matvec(np.linalg.pinv(matrices, _COPLANAR_RCOND, hermitian=True), rhs)
    return build_manifold(vertices, refined.faces).simplify(OVERLAP_MM / 20), float(gap_mm)


def _measure_gaps(body: Polyhedron, other: Manifold) -> tuple[np.ndarray, np.ndarray]:
    """Return each face's gap to an opposing face (−∞ if none), and whether one is flush with it."""
    gaps_mm, is_flush = np.full(len(body.faces), -np.inf), np.zeros(len(body.faces), bool)
    min_mm, max_mm = get_bounds_mm(other)
    probes = _PROBE_WEIGHTS @ body.triangles
    is_near = ((probes > min_mm - MAX_GAP_MM) & (probes < max_mm + MAX_GAP_MM)).all(axis=2)
    faces, probe_indices = np.nonzero(is_near & body.normals.any(axis=1, keepdims=True))
    origins, steps = probes[faces, probe_indices], MAX_GAP_MM * body.normals[faces]
    surface = Polyhedron(other)
    hits = surface.intersect_segments(origins - steps, origins + steps)
    faces, hit_gaps_mm = faces[hits.segment], (2 * hits.fraction - 1) * MAX_GAP_MM
    cosines = np.vecdot(body.normals[faces], surface.normals[hits.triangle])
    np.maximum.at(gaps_mm, faces, np.where(cosines < -PARALLEL_COSINE, hit_gaps_mm, -np.inf))
    is_flush[faces[(cosines > PARALLEL_COSINE) & (np.abs(hit_gaps_mm) < OVERLAP_MM / 2)]] = True
    return gaps_mm, is_flush


def _sum_by_vertex(vertex_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = [np.bincount(vertex_indices, column) for column in values.reshape(len(values), -1).T]
    return np.stack(sums, axis=1).reshape(-1, *values.shape[1:])
