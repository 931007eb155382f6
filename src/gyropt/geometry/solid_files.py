"""Reading of a solid from a mesh or CAD file, and validation of its unit by its size."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import numpy as np
from manifold3d import Manifold

from gyropt.core import InputError, get_unit_factor, read_input
from gyropt.formats import read_obj, read_ply, read_stl, triangulate_mesh
from gyropt.geometry.shells import Shell, apply_positive_fill, extract_shells, infer_orientations

FORMATS = ("stl", "3mf", "obj", "ply", "step", "stp")
FORMATS_WITH_UNIT = ("3mf", "step", "stp")
MAX_FILE_MB = 250
_STEP_TOLERANCE_MM, _STEP_TOLERANCE_RAD = 0.005, 0.3  # of a facet from the true surface
# Of the longest side. The lower limit is above any implant in metres read as mm, and below any
# printable stud. The upper one is above the longest nail, and below any coupon in µm read as mm.
LENGTH_RANGE_MM = 0.5, 600
STATED_LENGTH_RANGE_MM = 0.25, 2000  # with a stated unit: one laser track, and the largest printers
# Of a core's bounding box, unless the unit is stated. It is a cube of 2.7 mm, and also a box of
# 330 cm³ in inches read as mm, which is more than a hip stem or a cup needs.
MIN_CORE_BOX_MM3 = 20
_UNITS = "mm", "m", "in", "cm", "um"
_STDOUT_FD, _STDOUT_LOCK = 1, Lock()


def has_stated_unit(path: Path) -> bool:
    """Return whether the file's format records its unit of length."""
    return _get_file_format(path) in FORMATS_WITH_UNIT


def _get_file_format(path: Path) -> str:
    return path.suffix.lower().lstrip(".")


def read_solid(path: Path, unit: str | None, notes: list[str]) -> Manifold:
    """Return the solid in a file, in mm, and append each repair to `notes`.

    `unit` is for the formats that state none.
    """
    file_format = _get_file_format(path)
    if file_format not in FORMATS:
        raise InputError(f"Cannot use {path}.", f"Save the part as one of: {', '.join(FORMATS)}.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (size_mb := path.stat().st_size / 1e6) > MAX_FILE_MB:
        raise InputError(
            f"{path} is {size_mb:,.0f} MB, over the limit of {MAX_FILE_MB} MB.",
            "Export it with a coarser tolerance.",
        )
    if (scale := get_unit_factor(unit or "mm", "mm")) is None:
        raise InputError(f"The unit must be mm, um, cm, m or in, not {unit!r}.", field="fill_unit")

    content = read_input(path)
    if file_format == "3mf":
        return _read_3mf(content, path.name, notes)
    fix = f"It may be cut short, or not really {file_format.upper()}: export it again."
    try:
        triangles_mm = _read_triangles(content, path, scale, notes)
    except InputError:
        raise
    except Exception as error:  # each of trimesh's readers fails in its own way
        cause = f": {error}" if type(error) is ValueError else ""
        raise InputError(f"Cannot read {path}{cause}.", fix) from error
    if not len(triangles_mm) or not np.isfinite(triangles_mm).all():
        raise InputError(f"{path} holds no usable triangles.", fix)
    return _build_solid(triangles_mm, path.name, notes)


def _build_solid(triangles_mm: np.ndarray, name: str, notes: list[str]) -> Manifold:
    shells = infer_orientations(extract_shells(triangles_mm, name, notes), name)
    return apply_positive_fill(shells, name, notes)


def _read_3mf(content: bytes, name: str, notes: list[str]) -> Manifold:
    from gyropt.formats import read_3mf

    def fill_shells(shells: list[Shell]) -> Manifold:
        solid = apply_positive_fill(shells, name, notes)
        if solid.is_empty():
            notes.append(f"{name} is inside out, and its faces were reversed.")
            shells = [Shell(shell.interior, not shell.is_outward) for shell in shells]
            return apply_positive_fill(shells, name, notes)
        return solid

    all_shells = []
    for item in read_3mf(content, name, notes):
        shells = [shell for mesh in item.solids for shell in extract_shells(mesh, name, notes)]
        if item.cutters:  # they cut their own item only
            body = fill_shells(shells)
            for cutter in item.cutters:
                body -= _build_solid(cutter, name, notes)
            shells = [Shell(body, True)]
        all_shells += shells
    return fill_shells(all_shells)


def _read_triangles(content: bytes, path: Path, scale: float, notes: list[str]) -> np.ndarray:
    """Return the triangles in mm. `scale` is the size of the file's unit, if it states none."""
    file_format = _get_file_format(path)
    if file_format in FORMATS_WITH_UNIT:
        return 1000 * _load_with_trimesh(_convert_step_to_glb(content, path), "glb")  # from metres
    if file_format != "stl":
        mesh = read_obj(content) if file_format == "obj" else read_ply(content)
        return triangulate_mesh(mesh._replace(vertices=scale * mesh.vertices), path.name, notes)
    if (triangles := read_stl(content)) is None:
        triangles = _load_with_trimesh(content, "stl")
        # trimesh skips a last solid that has no end, and regroups the corners of larger facets.
        if (facet_count := content.lower().count(b"endfacet")) and facet_count != len(triangles):
            raise ValueError(f"its {facet_count:,} facets give {len(triangles):,} triangles")
    return scale * triangles


def _load_with_trimesh(content: bytes, file_format: str) -> np.ndarray:
    import trimesh

    mesh = trimesh.load_mesh(io.BytesIO(content), file_format, process=False, skip_materials=True)
    return np.array(mesh.triangles)


def _convert_step_to_glb(content: bytes, path: Path) -> bytes:
    try:
        import cascadio
    except ImportError:
        raise InputError(
            f"Reading {path} needs the STEP extra.",
            "Install it with pip install 'gyropt[step]', or export the part as STL.",
        ) from None
    with _suppress_stdout():
        return cascadio.load(
            content, tol_linear=_STEP_TOLERANCE_MM, tol_angular=_STEP_TOLERANCE_RAD
        )


@contextmanager
def _suppress_stdout() -> Iterator[None]:
    """Redirect file descriptor 1 to the null device.

    OpenCASCADE prints a file's errors from C++, which would corrupt a command's JSON.
    """
    with _STDOUT_LOCK, Path(os.devnull).open("wb") as devnull:
        saved_fd = os.dup(_STDOUT_FD)
        os.dup2(devnull.fileno(), _STDOUT_FD)
        try:
            yield
        finally:
            os.dup2(saved_fd, _STDOUT_FD)
            os.close(saved_fd)


def validate_size(size_mm: np.ndarray, path: Path, unit: str | None, is_core: bool) -> None:
    """Raise if the three sides of a file's solid, as read in `unit`, are implausible."""

    def is_typical(sides_mm: np.ndarray) -> bool:
        is_large_enough = not is_core or sides_mm.prod() >= MIN_CORE_BOX_MM3
        return is_large_enough and LENGTH_RANGE_MM[0] <= sides_mm.max() <= LENGTH_RANGE_MM[1]

    is_unit_stated = has_stated_unit(path)
    is_possible = STATED_LENGTH_RANGE_MM[0] <= size_mm.max() <= STATED_LENGTH_RANGE_MM[1]
    if is_possible if unit or is_unit_stated else is_typical(size_mm):
        return
    problem = f"{path.name} measures {_format_size(size_mm)}, which is implausible for a part."
    if is_unit_stated:
        raise InputError(problem, "The unit that the file states may be wrong: export it again.")
    file_size = size_mm / (get_unit_factor(unit or "mm", "mm") or 1)
    sizes_mm = {name: file_size * (get_unit_factor(name, "mm") or 1) for name in _UNITS}
    interpretations = [
        f"in {name!r} it is {_format_size(sides_mm)}"
        for name, sides_mm in sizes_mm.items()
        if is_typical(sides_mm)
    ]
    fix = f"Give the file's unit{': ' if interpretations else ''}{'; '.join(interpretations)}."
    if is_possible:
        fix += " If that size is correct, give 'mm'."
    raise InputError(problem, fix, "fill_unit")


def _format_size(size_mm: np.ndarray) -> str:
    return " × ".join(f"{float(f'{side:.3g}'):g}" for side in size_mm) + " mm"
