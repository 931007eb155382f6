"""The shape of a part, apart from the lattice that fills it."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gyropt.core import InputError
from gyropt.geometry.fields import GridField, unite_distances
from gyropt.geometry.primitives import Body, Box, Cylinder, Prism

if TYPE_CHECKING:
    from gyropt.geometry.polyhedron import Polyhedron

type Numbers = float | Sequence[float]
type FilePath = str | PathLike[str]

DEFAULT_MAX_DISTANCE_MM = 0.25
# A coupon is about this wide, in whole cells, and has enough of them to represent the lattice.
_COUPON_SIDE_MM, _MIN_COUPON_CELLS, _MAX_COUPON_CELLS = 10, 5, 8


class Regions(NamedTuple):
    """Signed distances in mm, negative inside, each shaped (x, y, z)."""

    envelope_mm: np.ndarray
    """The whole part, as if it had no pores."""
    solid_mm: np.ndarray
    """Frames, skin, plates and thin features."""
    core_mm: np.ndarray
    """The remainder, which the lattice fills."""


class Shape:
    """A core to fill with lattice, and the solid metal in and around it.

    Give exactly one of `size_mm`, `cylinder_mm` and `fill`. Files are read once, on construction.

    Parameters
    ----------
    size_mm : float or (float, float, float), optional
        The core is a cube or a box.
    cylinder_mm : (float, float), optional
        The core is a cylinder of this diameter and height.
    fill : path, optional
        The core is the solid in this STL, 3MF, OBJ, PLY or STEP file.
    fill_unit : str, optional
        The unit of the files that state none. The default is mm.
    frame : path or sequence of paths
        Bodies that stay solid, and are fused to the core.
    skin_mm, plate_mm : float
        The depth to which the part's sides, and its top and bottom faces, are solid.
    validate_core : callable, optional
        Called with a core before frames are fused to it, which takes seconds. It may raise.

    Attributes
    ----------
    core : Body
    frame : Polyhedron or None
        All the frames as one body.
    envelope : Body
        The core and the frames as one body.
    notes : list of str
        What was repaired or left out in reading the files.

    Raises
    ------
    InputError
        If a length is out of range, a file holds no closed solid of a plausible size, or the core
        and the frames do not form one body.
    """

    def __init__(
        self,
        size_mm: Numbers | None = None,
        *,
        cylinder_mm: Sequence[float] | None = None,
        fill: FilePath | None = None,
        fill_unit: str | None = None,
        frame: FilePath | Sequence[FilePath] = (),
        skin_mm: float = 0.0,
        plate_mm: float = 0.0,
        validate_core: Callable[[Body], None] | None = None,
    ) -> None:
        if sum(core is not None for core in (size_mm, cylinder_mm, fill)) != 1:
            raise InputError(
                "A part has one core.",
                "Give only one of a size, a cylinder and a file to fill.",
                ("size_mm", "cylinder_mm", "fill"),
            )
        for layer, thickness_mm in ("skin", skin_mm), ("plate", plate_mm):
            if not 0 <= thickness_mm < math.inf:
                raise InputError(
                    f"The {layer} thickness must be finite and 0 mm or more, got {thickness_mm:g}.",
                    field=f"{layer}_mm",
                )
        frame_paths = [Path(frame)] if isinstance(frame, str | PathLike) else [*map(Path, frame)]
        self.files = frame_paths if fill is None else [Path(fill), *frame_paths]
        self.skin_mm, self.plate_mm = skin_mm, plate_mm
        self.notes: list[str] = []

        self.core: Body
        self.frame: Polyhedron | None = None
        self.envelope: Body
        core = _build_prism(size_mm, cylinder_mm) if fill is None else Path(fill)
        if isinstance(core, Prism) and not frame_paths:
            if fill_unit:
                raise InputError(
                    f"A file's unit is given as {fill_unit!r}, but no file.", field="fill_unit"
                )
            self.core = self.envelope = core
        else:
            from gyropt.geometry.assembly import assemble_bodies

            bodies = assemble_bodies(core, frame_paths, fill_unit, self.notes, validate_core)
            self.core, self.frame, self.envelope = bodies

    @property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z, shaped (2, 3)."""
        return self.envelope.bounds_mm

    @property
    def size_mm(self) -> tuple[float, ...]:
        return tuple(np.ptp(self.bounds_mm, axis=0).tolist())

    @property
    def volume_mm3(self) -> float:
        return self.envelope.volume_mm3

    @cached_property
    def solid_regions(self) -> GridField | None:
        """The distance to the skin and the plates, within the envelope; None if there are none."""
        if not self.skin_mm and not self.plate_mm:
            return None
        return self.envelope.build_solid_regions(self.skin_mm, self.plate_mm)

    def simplify(self, tolerance_mm: float) -> Shape:
        """Return a copy with fewer triangles, for faster distances. It shares `solid_regions`."""
        from gyropt.geometry.polyhedron import Polyhedron

        def simplify_body(body: Body) -> Polyhedron:
            return Polyhedron(Polyhedron.from_body(body).manifold.simplify(tolerance_mm))

        shape = copy.copy(self)
        shape.solid_regions, shape.envelope = self.solid_regions, simplify_body(self.envelope)
        shape.frame = self.frame and simplify_body(self.frame)
        return shape

    def evaluate_regions(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        max_distance_mm: float = DEFAULT_MAX_DISTANCE_MM,
        solid_regions: GridField | None = None,
    ) -> Regions:
        """Return the regions on a grid, clipped to ±`max_distance_mm`.

        `solid_regions`, if given, replaces the shape's own.
        """
        envelope, solid = self.evaluate_envelope_and_solid(x, y, z, max_distance_mm, solid_regions)
        distances = envelope, np.maximum(envelope, solid), np.maximum(envelope, -solid)
        clipped = (distance.clip(-max_distance_mm, max_distance_mm) for distance in distances)
        return Regions(*(np.broadcast_to(values, (len(x), len(y), len(z))) for values in clipped))

    def evaluate_envelope_and_solid(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        max_distance_mm: float,
        solid_regions: GridField | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances to the envelope and to the solid metal, unclipped.

        Both broadcast to the grid, and the solid may extend beyond the envelope. `solid_regions`,
        if given, replaces the shape's own.
        """
        max_distance_mm = float(max_distance_mm)
        solids = [np.full((1, 1, 1), max_distance_mm, np.float32)]
        if self.frame:
            solids.append(self.frame.compute_distance_mm(x, y, z, max_distance_mm))
        if solid_regions := solid_regions or self.solid_regions:
            solids.append(solid_regions(x, y, z))
        return self.envelope.compute_distance_mm(x, y, z, max_distance_mm), unite_distances(*solids)


def compute_coupon_side_mm(cell_mm: float) -> float:
    """Return the side of the default test coupon, which is a whole number of cells."""
    cell_count = math.ceil(_COUPON_SIDE_MM / cell_mm)
    return cell_mm * min(max(cell_count, _MIN_COUPON_CELLS), _MAX_COUPON_CELLS)


def to_float_list(numbers: Numbers) -> list[float]:
    return np.array(numbers, float).ravel().tolist()


def _build_prism(size_mm: Numbers | None, cylinder_mm: Sequence[float] | None) -> Box | Cylinder:
    if size_mm is None:
        return Cylinder(*to_float_list(cylinder_mm if cylinder_mm is not None else ()))
    sides_mm = to_float_list(size_mm)
    return Box(tuple(sides_mm * 3 if len(sides_mm) == 1 else sides_mm))
