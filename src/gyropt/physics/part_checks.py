"""Printability checks of a whole part, on its fields and with no mesh."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from gyropt.core import InputError
from gyropt.geometry import Part, Prism, has_sealed_pores, validate_cohesion
from gyropt.physics.printability import MIN_THROAT_MM, MIN_WALL_MM, validate_min_wall

if TYPE_CHECKING:
    from gyropt.geometry import Connectivity

# A wall drawn at the limit passes, though facets and single precision thin it by up to this much.
WALL_TOLERANCE_MM = 0.001
# A box or a cylinder whose core is this many cells across is connected and drains.
MIN_SAFE_PRISM_CELLS = 2
_DENSITY_SAMPLE_COUNT = 32  # along each axis, to locate the thinnest wall of a graded lattice


@dataclass(frozen=True)
class ThinWall:
    """The thinnest wall of one category. `position_mm` is None if it is equally thin throughout."""

    name: str
    thickness_mm: float
    position_mm: tuple[float, ...] | None = None

    def __str__(self) -> str:
        position = "throughout"
        if self.position_mm:
            position = f"at ({', '.join(f'{round(mm, 1) + 0:g}' for mm in self.position_mm)})"
        return f"{self.name} is {self.thickness_mm:.3g} mm {position}"


def check_part(part: Part, min_wall_mm: float = MIN_WALL_MM) -> dict[str, str]:
    """Return the message of each check that the part fails, by the check's name.

    A failure is returned, never raised. `meshing.check_part_and_mesh` adds the limits of the mesh.

    - ``thin-wall``: a wall is under `min_wall_mm`.
    - ``trapped-powder``: a throat is so narrow that powder can jam in it.
    - ``sealed-powder``: pores have no path to the outside.
    - ``loose-lattice``: the lattice does not hold together as one body.

    Parameters
    ----------
    part : Part
    min_wall_mm : float
        The thinnest wall that prints as drawn.
    """
    failures: dict[str, str] = {}

    @contextmanager
    def record_failure(check: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            failures.setdefault(check, error.message)

    if walls := find_thin_walls(part, min_wall_mm):
        failures["thin-wall"] = (
            f"The thinnest {' and the thinnest '.join(map(str, walls))}. "
            f"Under {min_wall_mm:g} mm, it may not print as drawn."
        )
    if part.infill.throat_mm < MIN_THROAT_MM:
        failures["trapped-powder"] = (
            f"The narrowest throat is {part.infill.throat_mm:.3g} mm, and powder can jam in one "
            f"under {MIN_THROAT_MM:g} mm."
        )
    with record_failure("sealed-powder"):
        part.validate_powder_removal()
    with record_failure("loose-lattice"):
        if connectivity := _estimate_connectivity(part):
            main_mm3, loose_mm3, voids_mm3, min_opening_mm = connectivity
            if has_sealed_pores(part, main_mm3, voids_mm3):
                failures.setdefault(
                    "sealed-powder",
                    f"About {voids_mm3.sum():.3g} mm³ of pores have no opening of "
                    f"{min_opening_mm:.2g} mm or more, so their powder may not get out. "
                    f"{part.make_powder_error().fix}",
                )
            validate_cohesion(part, main_mm3, loose_mm3)
    return failures


def find_thin_walls(part: Part, min_wall_mm: float = MIN_WALL_MM) -> list[ThinWall]:
    """Return the thinnest wall of each category that is under `min_wall_mm`."""
    validate_min_wall(min_wall_mm)
    shape, walls = part.shape, []
    if part.infill.min_wall_mm < min_wall_mm:
        walls.append(ThinWall("lattice wall", part.infill.min_wall_mm, _locate_min_density(part)))
    limit_mm = min_wall_mm - WALL_TOLERANCE_MM
    for name, thickness_mm in ("skin", shape.skin_mm), ("plate", shape.plate_mm):
        if 0 < thickness_mm < limit_mm:
            walls.append(ThinWall(name, thickness_mm))
    if isinstance(shape.envelope, Prism) or limit_mm <= 0:
        return walls

    from gyropt.geometry import Polyhedron, find_thinnest_wall

    if shape.frame and (wall := find_thinnest_wall(shape.frame, limit_mm)):
        walls.append(ThinWall("wall of the frame", *wall))
        limit_mm = wall.thickness_mm - WALL_TOLERANCE_MM  # the envelope may have that wall too
    if _has_thin_features(part) and (
        wall := find_thinnest_wall(Polyhedron.from_body(shape.envelope), limit_mm)
    ):
        walls.append(ThinWall("solid feature", *wall))
    return walls


def _has_thin_features(part: Part) -> bool:
    try:
        return bool(part.thin_features)
    except InputError:  # the whole part is too thin for a lattice, which is another check
        return False


def _estimate_connectivity(part: Part) -> Connectivity | None:
    shape = part.shape
    core_mm = shape.size_mm - 2 * np.array([shape.skin_mm, shape.skin_mm, shape.plate_mm])
    is_wide = core_mm.min() >= MIN_SAFE_PRISM_CELLS * part.infill.cell_mm
    if isinstance(shape.envelope, Prism) and is_wide:  # so a coupon does not import Numba
        return None
    from gyropt.geometry import estimate_connectivity

    return estimate_connectivity(part)


def _locate_min_density(part: Part) -> tuple[float, ...] | None:
    if part.is_uniform:
        return None
    fractions = (np.arange(_DENSITY_SAMPLE_COUNT) + 0.5) / _DENSITY_SAMPLE_COUNT
    x, y, z = axes = [low + fractions * (high - low) for low, high in part.bounds_mm.T]
    density_pct = np.where(
        part.shape.evaluate_regions(x, y, z).core_mm < 0, part.evaluate_density_pct(x, y, z), 100
    )
    indices = np.unravel_index(density_pct.argmin(), density_pct.shape)
    return tuple(round(float(axis[i]), 2) for axis, i in zip(axes, indices, strict=True))
