"""Assembly of a core and its frames into one body."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from manifold3d import Manifold, OpType

from gyropt.core import InputError
from gyropt.geometry.fusion import MAX_GAP_MM, OVERLAP_MM, close_gaps, fuse_bodies
from gyropt.geometry.polyhedron import Polyhedron, get_bounds_mm
from gyropt.geometry.primitives import Body
from gyropt.geometry.shells import MIN_BODY_MM3
from gyropt.geometry.solid_files import has_stated_unit, read_solid, validate_size

# A scan has far more triangles than its shape needs, and each slows every later step.
_MAX_CORE_TRIANGLES, _SIMPLIFY_TOLERANCE_MM = 50_000, 0.002
_MAX_CAVITY_MM3 = 1.0  # a smaller cavity in a frame is a modelling flaw, and is filled
_GAP_SEARCH_MM = 1000


def assemble_bodies(
    core: Body | Path,
    frame_paths: list[Path],
    unit: str | None,
    notes: list[str],
    validate_core: Callable[[Body], None] | None,
) -> tuple[Polyhedron, Polyhedron | None, Polyhedron]:
    """Return the core, the union of the frames, and the envelope of both.

    `unit` is that of the files that state none. Each repair is appended to `notes`.
    """
    paths = [core, *frame_paths] if isinstance(core, Path) else frame_paths
    if unit and all(map(has_stated_unit, paths)):
        raise InputError(f"{paths[0]} states its own unit.", "Leave the unit out.", "fill_unit")
    if isinstance(core, Path):
        body = _read_body(core, unit, notes, "fill")
        if body.num_tri() > _MAX_CORE_TRIANGLES:
            body = body.simplify(_SIMPLIFY_TOLERANCE_MM)
    else:
        body = Polyhedron.from_body(core).manifold
    if not frame_paths:
        envelope = Polyhedron(_extract_single_body(body, notes, "fill"))
        return envelope, None, envelope

    if validate_core:
        validate_core(Polyhedron(body))
    frames = fuse_bodies([_read_body(path, unit, notes, "frame") for path in frame_paths])
    if (body - frames).volume() < MIN_BODY_MM3:
        raise InputError(
            "The frame covers the whole core, so nothing is left for the lattice.",
            "Give the solid bodies as frames, and the porous one as the core.",
            "frame",
        )
    frame = Polyhedron(frames)
    if (cavity_mm3 := frame.max_cavity_mm3) > _MAX_CAVITY_MM3:
        raise InputError(
            f"The frame seals a cavity of {cavity_mm3:.3g} mm³, so its powder cannot get out.",
            "Open the cavity, or fill it.",
            "frame",
        )
    body, gap_mm = close_gaps(body, frames)
    if gap_mm > OVERLAP_MM:
        notes.append(f"Closed gaps of up to {gap_mm:.2g} mm between the core and the frame.")
    return Polyhedron(body), frame, Polyhedron(_extract_single_body(body + frames, notes, "frame"))


def _read_body(path: Path, unit: str | None, notes: list[str], field: str) -> Manifold:
    """Return the validated solid in a file. An error that names no parameter gets `field`."""
    try:
        solid = read_solid(path, unit, notes)
        if solid.is_empty():
            raise InputError(f"{path} encloses no volume.", "Export it again as a solid.")
        validate_size(np.ptp(get_bounds_mm(solid), axis=0), path, unit, is_core=field == "fill")
    except InputError as error:
        raise InputError(error.problem, error.fix, error.fields or field) from error
    return solid


def _extract_single_body(solid: Manifold, notes: list[str], field: str) -> Manifold:
    """Return the largest component. Raise if another is larger than `MIN_BODY_MM3`."""
    main, *others = sorted(solid.decompose(), key=Manifold.volume, reverse=True)
    if others and others[0].volume() > MIN_BODY_MM3:
        gap_mm = main.min_gap(Manifold.batch_boolean(others, OpType.Add), _GAP_SEARCH_MM)
        if gap_mm < MAX_GAP_MM:
            detail, fix = "which meet only at an edge or a point", "Let them share a face."
        else:
            detail = f"the nearest {gap_mm:.3g} mm from the main one"
            fix = (
                "Export a core and its frames in the same coordinates and unit, and fill separate "
                "bodies one at a time."
            )
        raise InputError(f"The part is {len(others) + 1} separate bodies, {detail}.", fix, field)
    if others:
        notes.append(f"Left out {len(others)} loose pieces of under {MIN_BODY_MM3} mm³ each.")
    return main
