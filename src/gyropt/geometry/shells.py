"""From a file's triangles to a solid: repair into closed shells, and the rule that fills them.

Shells may overlap, nest or face inwards. Messages call the file `name`, and each repair is appended
to `notes`.
"""

from typing import NamedTuple

import numpy as np
from manifold3d import Manifold, ManifoldError

from gyropt.core import InputError, group_indices, label_components
from gyropt.geometry.fusion import MAX_GAP_MM, fuse_bodies
from gyropt.geometry.polyhedron import (
    Polyhedron,
    build_manifold,
    compute_triangle_areas,
    get_bounds_mm,
)

MIN_BODY_MM3 = 0.01  # a smaller body, a few grains of powder across, is a scan's noise
# A scan lacks a few isolated triangles. A larger hole is a missing face, which cannot be inferred.
MAX_HOLE_COUNT = 100
MAX_HOLE_FRACTION, MAX_TOTAL_HOLE_FRACTION = 0.005, 0.02  # of the surface's area
MAX_INTERSECTING_FRACTION = 0.01  # of the area; more would count a real volume twice
_PROBE_COUNT, _PROBE_OFFSET_MM = 1000, 1e-5  # points just outside the surface, to measure that
_WELD_TOLERANCE_MM = 1e-6  # corners that round to the same multiple of this are one vertex
_ZERO_VOLUME_MM3 = 1e-12
_EXPORT_FIX = "Export it again as a solid, or repair it in a mesh editor."


class Shell(NamedTuple):
    """A closed surface: the volume that it encloses, and which way its faces point."""

    interior: Manifold
    is_outward: bool

    def __str__(self) -> str:
        center_mm = get_bounds_mm(self.interior).mean(axis=0).round(1) + 0
        position = ", ".join(f"{mm:g}" for mm in center_mm)
        return f"shell of {self.interior.volume():.3g} mm³ at ({position})"


def extract_shells(triangles_mm: np.ndarray, name: str, notes: list[str]) -> list[Shell]:
    """Return the closed shells of triangles shaped (triangle, 3 corners, 3 axes).

    Each shell takes the orientation of the majority of its triangles. Small holes are closed.
    """
    vertices, faces = _weld_vertices(triangles_mm)
    if np.linalg.matrix_rank(vertices - vertices[0], tol=_WELD_TOLERANCE_MM) < 3:
        raise InputError(f"{name} is flat, and encloses no volume.", _EXPORT_FIX)
    faces = np.where(_find_reversed_faces(faces)[:, None], faces[:, ::-1], faces)
    vertices, faces = _close_holes(vertices, faces, name, notes)
    try:
        shells = [
            _build_shell(vertices, faces[indices])
            for _, indices in group_indices(_label_shells(faces))
        ]
    except ManifoldError:
        raise InputError(f"{name} has faces that do not join up.", _EXPORT_FIX) from None
    shells = [shell for shell in shells if shell.interior.volume() > _ZERO_VOLUME_MM3]
    if not shells:
        raise InputError(f"{name} encloses no volume.", _EXPORT_FIX)
    _check_self_intersection(max(shells, key=lambda shell: shell.interior.num_tri()), name, notes)
    return shells


def infer_orientations(shells: list[Shell], name: str) -> list[Shell]:
    """Return the oriented shells of a format with no fill rule, where mirrored bodies face in.

    A shell that faces the opposite way to a larger body is a cavity if it lies within that body,
    and a body itself if it lies outside. If it is partly within, it could be either.
    """
    if len({shell.is_outward for shell in shells}) == 1:
        return [Shell(shell.interior, True) for shell in shells]
    bodies, oriented = {True: Manifold(), False: Manifold()}, []
    for shell in sorted(shells, key=lambda shell: -shell.interior.volume()):
        inside, outside = shell.interior.split(bodies[not shell.is_outward])
        if not (_is_negligible(inside) or _is_negligible(outside)):
            raise InputError(
                f"{name} has a {shell} that crosses the surface and faces the opposite way, so it "
                "could be a hole or a body.",
                "Subtract it or unite it in the CAD program, and export the result.",
            )
        is_body = outside.volume() > inside.volume()
        if is_body:
            bodies[shell.is_outward] += shell.interior
        oriented.append(Shell(shell.interior, is_body))
    return oriented


def apply_positive_fill(shells: list[Shell], name: str, notes: list[str]) -> Manifold:
    """Return the points that lie in more outward shells than inward ones.

    This is the fill rule of 3MF (Core Specification, 4.1.1). Bodies that touch are fused. A shell
    that has no effect on the solid is named in `notes`.
    """
    bodies = [shell for shell in shells if shell.is_outward]
    voids = [shell for shell in shells if not shell.is_outward]
    # levels[n] is where the winding number exceeds n. Those above 0 matter only within voids.
    levels = [fuse_bodies([body.interior for body in bodies]) if bodies else Manifold()]
    overlaps: list[Manifold] = []
    for body in bodies:
        if any(_has_overlapping_bounds(body, void) for void in voids):
            raised = [body.interior, *(level ^ body.interior for level in overlaps)]
            pairs = zip([*overlaps, Manifold()], raised, strict=True)
            overlaps = [level for old, new in pairs if not (level := old + new).is_empty()]
    levels += overlaps[1:]

    unused = [void for void in voids if (void.interior ^ levels[0]).volume() < MIN_BODY_MM3]
    for void in voids:
        pairs = zip(levels, [*levels[1:], Manifold()], strict=True)
        levels = [(level - void.interior) + higher for level, higher in pairs]
    if levels[0].is_empty():
        return levels[0]
    for ineffective, consequence in (
        (unused, "faces inwards and lies in no body, so it is left out. If it is a body"),
        (
            _find_embedded_bodies(bodies, voids),
            "faces outwards inside another, so it is read as material. If it is a cavity",
        ),
    ):
        if large := [shell for shell in ineffective if shell.interior.volume() > MIN_BODY_MM3]:
            others = f" The same holds for {len(large) - 1} more." if len(large) > 1 else ""
            notes.append(f"In {name}, a {large[0]} {consequence}, reverse its faces.{others}")
    return levels[0]


def _find_embedded_bodies(bodies: list[Shell], voids: list[Shell]) -> list[Shell]:
    """Return the bodies that lie wholly in a larger one, and fill no void."""
    bodies = sorted(bodies, key=lambda shell: -shell.interior.volume())
    boxes = np.array([body.interior.bounding_box() for body in bodies]) * [-1, -1, -1, 1, 1, 1]
    embedded = []
    for index, body in enumerate(bodies):
        if body.interior.volume() <= MIN_BODY_MM3:
            break
        containers = np.flatnonzero((boxes[:index] >= boxes[index]).all(axis=1))
        if any(
            (body.interior - bodies[other].interior).volume() < MIN_BODY_MM3 for other in containers
        ) and all((body.interior ^ void.interior).volume() < MIN_BODY_MM3 for void in voids):
            embedded.append(body)
    return embedded


def _is_negligible(solid: Manifold) -> bool:
    """Return whether this is noise, or the film between the facets of two bodies that touch."""
    return solid.volume() < max(MIN_BODY_MM3, MAX_GAP_MM / 4 * solid.surface_area())


def _has_overlapping_bounds(first: Shell, second: Shell) -> bool:
    a, b = get_bounds_mm(first.interior), get_bounds_mm(second.interior)
    return bool((np.maximum(a[0], b[0]) < np.minimum(a[1], b[1])).all())


def _check_self_intersection(shell: Shell, name: str, notes: list[str]) -> None:
    """Raise if much of the surface lies inside the shell itself. Add a note if a little does."""
    body = Polyhedron(shell.interior)
    areas_mm2 = compute_triangle_areas(body.triangles).cumsum()
    faces = areas_mm2.searchsorted(np.linspace(0, areas_mm2[-1], _PROBE_COUNT + 2)[1:-1])
    probes = body.triangles[faces].mean(axis=1) + _PROBE_OFFSET_MM * body.normals[faces]
    is_inside = np.array(shell.interior.winding_number(probes)) != 0
    if is_inside.any():
        position = ", ".join(f"{mm:.3g}" for mm in probes[is_inside.argmax()].round(2) + 0)
        problem = f"The surface of {name} intersects itself, near ({position})."
        if is_inside.mean() > MAX_INTERSECTING_FRACTION:
            raise InputError(problem, _EXPORT_FIX)
        notes.append(problem)


def _weld_vertices(triangles_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct vertices, and the faces that have three different ones."""
    corners = triangles_mm.reshape(-1, 3)
    indices = np.zeros(len(corners), int)
    for coordinates in np.rint((corners - corners.min(axis=0)).T / _WELD_TOLERANCE_MM).astype(int):
        # One axis at a time, since integers sort several times as fast as rows.
        _, indices = np.unique(indices * (coordinates.max() + 1) + coordinates, return_inverse=True)
    vertices = np.empty((indices.max() + 1, 3))
    vertices[indices] = corners
    faces = indices.reshape(-1, 3)
    return vertices, faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _list_half_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each half-edge's start vertex, end vertex and edge index, three to a face."""
    starts, ends = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (faces.max(initial=0) + 1) + np.maximum(starts, ends)
    return starts, ends, np.unique(keys, return_inverse=True)[1]


def _find_reversed_faces(faces: np.ndarray) -> np.ndarray:
    """Return the mask of the faces that are wound against the majority of their shell."""
    face_count, (starts, _, edges) = len(faces), _list_half_edges(faces)
    order = np.argsort(edges, kind="stable")
    order = order[np.bincount(edges)[edges[order]] == 2]
    first, second = order[::2], order[1::2]
    # A graph of the faces' fronts and then their backs has two components for each shell.
    is_opposed = starts[first] == starts[second]
    node_count = 2 * face_count
    sources = np.concatenate([first // 3, first // 3 + face_count])
    targets = np.concatenate(
        [second // 3 + face_count * is_opposed, second // 3 + face_count * ~is_opposed]
    )
    front, back = label_components(node_count, sources, targets).reshape(2, -1)
    votes = np.bincount(front, minlength=node_count) + np.arange(node_count) / node_count  # no ties
    return votes[back] > votes[front]


def _close_holes(
    vertices: np.ndarray, faces: np.ndarray, name: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mesh with each hole closed by a fan from its centre, or raise if one is large."""
    starts, ends, edges = _list_half_edges(faces)
    is_boundary = np.bincount(edges)[edges] == 1
    if not is_boundary.any():
        return vertices, faces
    starts, ends = starts[is_boundary], ends[is_boundary]
    holes = np.unique(label_components(len(vertices), starts, ends)[starts], return_inverse=True)[1]
    sums = np.stack([np.bincount(holes, coordinates) for coordinates in vertices[starts].T], axis=1)
    fans = np.stack([ends, starts, len(vertices) + holes], axis=1)
    vertices = np.vstack([vertices, sums / np.bincount(holes)[:, None]])
    areas_mm2 = np.bincount(holes, compute_triangle_areas(vertices[fans]))
    fractions = areas_mm2 / compute_triangle_areas(vertices[faces]).sum()
    if (
        len(fractions) > MAX_HOLE_COUNT
        or fractions.max() > MAX_HOLE_FRACTION
        or fractions.sum() > MAX_TOTAL_HOLE_FRACTION
    ):
        raise InputError(
            f"{name} is not closed: {len(starts):,} edges border a hole, so it has no inside.",
            _EXPORT_FIX,
        )
    count = "1 small hole" if len(fractions) == 1 else f"{len(fractions)} small holes"
    notes.append(f"Closed {count} in {name}, of up to {areas_mm2.max():.2g} mm².")
    return vertices, np.vstack([faces, fans])


def _label_shells(faces: np.ndarray) -> np.ndarray:
    """Return each face's shell. Where bodies share an edge, its faces are paired in file order."""
    order = np.argsort(_list_half_edges(faces)[2], kind="stable")
    pairs = order[: len(order) // 2 * 2].reshape(-1, 2) // 3
    return label_components(len(faces), *pairs.T)


def _build_shell(vertices: np.ndarray, faces: np.ndarray) -> Shell:
    indices, faces = np.unique(faces, return_inverse=True)
    sign = np.sign(np.linalg.det((vertices[indices] - vertices[indices[0]])[faces]).sum())
    interior = build_manifold(vertices[indices], faces[:, ::-1] if sign < 0 else faces)
    return Shell(interior, bool(sign > 0))
