"""Where the platens bear on a part. It follows from the triangles, and no grid enters it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from manifold3d import CrossSection, Manifold

from gyropt.core import InputError
from gyropt.geometry import Polyhedron, Shape
from gyropt.simulation.platens import (
    MAX_SLOPE_DEG,
    TOUCH_TOLERANCE_MM,
    HeightMap,
    Platen,
    compute_projected_areas_mm2,
    fit_platen,
)

RIGID = "rigid"
EMBEDDED = "embedded"
PLATEN_TYPES = RIGID, EMBEDDED
# A contact is seated once its area is at least this length times the area's growth per unit of
# depth. That flattens a sharp ridge by this length and a sharp point by twice it, about the
# rounding that a print has anyway, and leaves rims and flat tips alone.
SEATING_LENGTH_MM = 0.15
MAX_SEATING_MM = 0.5
MIN_REPORTED_SEATING_MM = 0.03  # less only evens out a mesh's facets
MIN_CONTACT_FRACTION = 0.005  # of the mean section; on less, a part would only be indented
EMBEDDING_DEPTH_MM = 2.0  # deeper than an implant's teeth
MAX_FLANK_DEG = 80  # a steeper face is a wall, along which bone slides
MAX_EMBEDDING_FRACTION = 0.25  # of the height, so that the two platens stay apart
MAX_CLOSURE_FRACTION = 0.02  # of the height: no platen travels farther before the part yields
MAX_PRESSED_ASPECT_RATIO = 3  # a taller part, such as a stem or a long bone, is rarely just pressed
LOAD_CASE_HINT = (
    "If the part is not pressed between platens in use, give it a load case: a .toml file of "
    "supports and loads."
)
_SEATING_STEP_MM = 0.002
_EMBEDDED_EDGES = 60  # along the part: triangles are cut to this size before they are classified


@dataclass(frozen=True, eq=False)
class ContactFace:
    """The top or the bottom contact. Triangles have shape (triangles, 3, 3)."""

    name: str
    normal_z: int
    platen: Platen
    """For the bottom face, that of the mirrored part."""
    seating_mm: float
    touching_mm: np.ndarray
    recessed_mm: np.ndarray
    """The triangles that the platen may reach as the part yields."""

    @property
    def area_mm2(self) -> float:
        """The area that is touched with no load, pores included, as seen along z."""
        return float(np.abs(compute_projected_areas_mm2(self.touching_mm)).sum())

    @property
    def mean_z_mm(self) -> float:
        areas_mm2 = np.abs(compute_projected_areas_mm2(self.touching_mm))
        return float(np.average(self.touching_mm[..., 2].mean(axis=1), weights=areas_mm2))

    def compute_gaps_mm(self, points_mm: np.ndarray) -> np.ndarray:
        return self.platen.compute_gaps_mm(points_mm * [1, 1, self.normal_z])


@dataclass(frozen=True, eq=False)
class Contact:
    """A part's two contact faces, and its bodies with the seated tips cut off."""

    platens: str
    bottom: ContactFace
    top: ContactFace
    envelope: Polyhedron
    frame: Polyhedron | None

    @classmethod
    def from_shape(cls, shape: Shape, platens: str = RIGID) -> Self:
        """Rest platens of this type on `shape`, or raise if it has no sound contact."""
        platens = parse_platens(platens)
        envelope, frame = Polyhedron.from_body(shape.envelope), shape.frame
        fitted = {side: fit_platen(_mirror(envelope.triangles, side)) for side in (-1, 1)}
        seated, cutters = {}, []
        for side, (platen, _) in fitted.items():
            depth_mm = 0.0
            if platens == RIGID:
                depth_mm = _find_seating_depth_mm(platen, _mirror(envelope.triangles, side))
            seated[side] = platen.lower(depth_mm), depth_mm
            if depth_mm:
                bounds_mm = np.sort(envelope.bounds_mm * [1, 1, side], axis=0)
                cutter = seated[side][0].to_half_space(bounds_mm)
                cutters.append(cutter if side > 0 else cutter.mirror((0, 0, 1)))
        if cutters:
            envelope, frame = _intersect(envelope, cutters), frame and _intersect(frame, cutters)

        faces = []
        for side, name in (-1, "bottom"), (1, "top"):
            platen, depth_mm = seated[side]
            if platens == RIGID:
                triangles = _classify_rigid(envelope, side, platen)
            else:
                triangles = _classify_embedded(envelope, side, *fitted[side])
            faces.append(ContactFace(name, side, platen, depth_mm, *triangles))
            _validate_face(faces[-1], shape, platens)
        return cls(platens, faces[0], faces[1], envelope, frame)

    @property
    def faces(self) -> tuple[ContactFace, ContactFace]:
        return self.bottom, self.top

    @property
    def areas_mm2(self) -> dict[str, float]:
        return {face.name: face.area_mm2 for face in self.faces}

    @property
    def mean_area_mm2(self) -> float:
        return (self.bottom.area_mm2 + self.top.area_mm2) / 2

    @property
    def notes(self) -> list[str]:
        notes, size_mm = [], np.ptp(self.envelope.bounds_mm, axis=0)
        if size_mm[2] > MAX_PRESSED_ASPECT_RATIO * size_mm[:2].max():
            notes.append(
                f"The part is {size_mm[2] / size_mm[:2].max():.1f} times as tall as it is wide, "
                f"and pressing it tests neither bending nor buckling. {LOAD_CASE_HINT}"
            )
        seated = [face for face in self.faces if face.seating_mm >= MIN_REPORTED_SEATING_MM]
        if not seated:
            return notes
        faces = " and ".join(
            f"the {face.name} by {face.seating_mm:.2g} mm to {face.area_mm2:.3g} mm²"
            for face in seated
        )
        return [
            *notes,
            f"Sharp tips are seated, which flattens {faces}. The results depend on that rule. For "
            "teeth that sink into bone, use embedded platens.",
        ]

    @property
    def height_mm(self) -> float:
        """The mean distance between the platens."""
        return self.top.mean_z_mm - self.bottom.mean_z_mm


def parse_platens(name: str) -> str:
    if (platens := name.strip().lower()) not in PLATEN_TYPES:
        raise InputError(f"platens must be rigid or embedded, got {name!r}.", field="platens")
    return platens


def _mirror(triangles_mm: np.ndarray, normal_z: int) -> np.ndarray:
    """Turn the bottom to the top if `normal_z` is -1, keeping the triangles facing outward."""
    return triangles_mm[:, ::normal_z] * [1, 1, normal_z]


def _intersect(body: Polyhedron, cutters: list[Manifold]) -> Polyhedron:
    manifold = body.manifold
    for cutter in cutters:
        manifold ^= cutter
    return Polyhedron(manifold)


def _find_seating_depth_mm(platen: Platen, triangles_mm: np.ndarray) -> float:
    """Return the first depth at which the section is no longer sharp; see `SEATING_LENGTH_MM`."""
    gaps_mm = np.sort(platen.compute_gaps_mm(triangles_mm), axis=1)
    is_near = gaps_mm[:, 0] < MAX_SEATING_MM
    areas_mm2, gaps_mm = compute_projected_areas_mm2(triangles_mm[is_near]), gaps_mm[is_near]
    is_parallel = np.ptp(gaps_mm, axis=1) <= TOUCH_TOLERANCE_MM
    low, middle, high = gaps_mm[~is_parallel].T
    rising, falling = ((span * (high - low)).clip(1e-18) for span in (middle - low, high - middle))
    for depth_mm in np.arange(TOUCH_TOLERANCE_MM, MAX_SEATING_MM, _SEATING_STEP_MM):
        # The fraction of a triangle above the depth is quadratic on each side of its middle vertex.
        above, below = (depth_mm - low).clip(0), (high - depth_mm).clip(0)
        is_upper = depth_mm < middle
        fractions = np.where(is_upper, above**2 / rising, 1 - below**2 / falling)
        growth = 2 * np.where(is_upper, above / rising, below / falling)
        parallel_mm2 = areas_mm2[is_parallel] @ (gaps_mm[is_parallel, 2] <= depth_mm)
        sloping_mm2 = areas_mm2[~is_parallel]
        if parallel_mm2 + sloping_mm2 @ fractions >= SEATING_LENGTH_MM * (sloping_mm2 @ growth):
            return float(depth_mm) if depth_mm > TOUCH_TOLERANCE_MM else 0.0
    return MAX_SEATING_MM


def _classify_rigid(
    envelope: Polyhedron, normal_z: int, platen: Platen
) -> tuple[np.ndarray, np.ndarray]:
    triangles_mm = envelope.triangles[normal_z * envelope.normals[:, 2] > 1e-6]
    mirrored_mm = triangles_mm * [1, 1, normal_z]
    gaps_mm = platen.compute_gaps_mm(mirrored_mm)
    center_gaps_mm = platen.compute_gaps_mm(mirrored_mm.mean(axis=1))
    is_touching = np.maximum(gaps_mm.max(axis=1), center_gaps_mm) <= TOUCH_TOLERANCE_MM
    is_near = gaps_mm.min(axis=1) <= MAX_CLOSURE_FRACTION * np.ptp(envelope.bounds_mm[:, 2])
    return triangles_mm[is_touching], triangles_mm[is_near & ~is_touching]


def _classify_embedded(
    envelope: Polyhedron, normal_z: int, platen: Platen, outline_mm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bone touches what is seen from it near the platen: gentle faces, and flanks between tips."""
    size_mm = np.ptp(envelope.bounds_mm, axis=0)
    refined = Polyhedron(envelope.manifold.refine_to_length(size_mm.max() / _EMBEDDED_EDGES))
    slopes = normal_z * refined.normals[:, 2]
    is_facing = slopes >= np.cos(np.radians(MAX_FLANK_DEG))
    triangles_mm, slopes = refined.triangles[is_facing], slopes[is_facing]
    centers_mm = triangles_mm.mean(axis=1) * [1, 1, normal_z]

    def get_heights_mm(surface_mm: np.ndarray) -> np.ndarray:
        height_map = HeightMap.from_triangles(surface_mm, envelope.bounds_mm)
        return height_map.get_neighbor_heights_mm(centers_mm).min(axis=0)

    depth_mm = min(EMBEDDING_DEPTH_MM, MAX_EMBEDDING_FRACTION * size_mm[2])
    lowest_top_mm = get_heights_mm(_mirror(envelope.triangles, normal_z))
    is_visible = centers_mm[:, 2] >= lowest_top_mm - SEATING_LENGTH_MM
    is_gentle = slopes >= np.cos(np.radians(MAX_SLOPE_DEG))
    is_between_tips = np.isfinite(get_heights_mm(outline_mm))
    gaps_mm = platen.compute_gaps_mm(centers_mm)
    is_near = (gaps_mm <= depth_mm) & is_visible
    is_inner = is_near & is_between_tips
    # The outer flanks of the outermost teeth are sunk as deep as the inner ones.
    is_flank = gaps_mm <= gaps_mm[is_inner].max(initial=-np.inf)
    return triangles_mm[is_near & (is_gentle | is_flank)], triangles_mm[:0]


def validate_balance(bottom: ContactFace, top: ContactFace) -> None:
    """Raise if no line along z crosses the convex outlines of both contacts."""
    lower, upper = (
        CrossSection.hull_points(face.touching_mm.reshape(-1, 3)[:, :2]) for face in (bottom, top)
    )
    if (lower ^ upper).is_empty():
        raise InputError(
            "The part's top and bottom contacts do not lie over each other, so it would tip over "
            "between frictionless platens.",
            LOAD_CASE_HINT,
            ("shape", "load"),
        )


def _validate_face(face: ContactFace, shape: Shape, platens: str) -> None:
    section_mm2 = shape.volume_mm3 / shape.size_mm[2]
    if face.area_mm2 >= MIN_CONTACT_FRACTION * section_mm2 and face.seating_mm < MAX_SEATING_MM:
        return
    vertices_mm = Polyhedron.from_body(shape.envelope).vertices
    x, y, z = vertices_mm[np.argmax(face.normal_z * vertices_mm[:, 2])]
    raise InputError(
        f"The part's {face.name} stands on a point or an edge at ({x:z.1f}, {y:z.1f}, {z:z.1f}) "
        f"mm. Seated by {face.seating_mm:.2g} mm, it touches the platen on {face.area_mm2:.2g} "
        f"mm², and a sound contact needs {MIN_CONTACT_FRACTION * section_mm2:.2g} mm² "
        f"({100 * MIN_CONTACT_FRACTION:g} % of the mean section).",
        f"Turn the part so that a face within {MAX_SLOPE_DEG}° of level meets each platen."
        + " For spikes that sink into bone, use embedded platens." * (platens == RIGID)
        + f" {LOAD_CASE_HINT}",
        ("shape", "platens", "load"),
    )
