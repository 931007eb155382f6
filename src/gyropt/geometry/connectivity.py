"""The loose fragments and sealed voids of a part: their limits, and an estimate on voxels.

A mesher or a slicer may drop small fragments and fill small voids. The limits here decide for both.
"""

from typing import NamedTuple

import numpy as np

from gyropt.core import InputError
from gyropt.geometry.part import Part

MAX_LOOSE_FRACTION = 0.25  # of the main body
MAX_SEALED_FRACTION = 0.05  # of the pores
MIN_VOXELS_PER_CELL = 5  # a coarser grid does not show which pores are connected
_MAX_VOID_CELLS = 2  # in cell volumes: a larger void is part of a labyrinth


class Connectivity(NamedTuple):
    """The volumes of the main body, of each loose fragment and of each sealed void."""

    main_mm3: float
    loose_mm3: np.ndarray
    voids_mm3: np.ndarray
    min_opening_mm: float
    """A narrower opening beside solid metal may be taken as closed."""


def compute_max_fragment_mm3(part: Part) -> float:
    """Return the largest fragment that may be dropped: one cell's metal, less in a small part."""
    volume_mm3 = min(part.infill.cell_mm**3, MAX_LOOSE_FRACTION * part.shape.volume_mm3)
    return volume_mm3 * part.density_range_pct[1] / 100


def compute_max_void_mm3(part: Part) -> float:
    """Return the largest sealed void that may be filled."""
    return _MAX_VOID_CELLS * part.infill.cell_mm**3


def validate_connectivity(
    part: Part, main_mm3: float, loose_mm3: np.ndarray, voids_mm3: np.ndarray
) -> None:
    """Raise if the loose fragments are too large to drop, or the sealed voids too large to fill."""
    validate_cohesion(part, main_mm3, loose_mm3)
    if has_sealed_pores(part, main_mm3, voids_mm3):
        raise part.make_powder_error()


def validate_cohesion(part: Part, main_mm3: float, loose_mm3: np.ndarray) -> None:
    """Raise if the fragments that are apart from the main body are too large to drop."""
    if (
        loose_mm3.max(initial=0) > compute_max_fragment_mm3(part)
        or loose_mm3.sum() >= MAX_LOOSE_FRACTION * main_mm3
    ):
        raise InputError(
            f"The lattice would not hold together: {loose_mm3.sum():.3g} mm³ of it lies apart "
            f"from its main body of {main_mm3:.3g} mm³.",
            "Choose a cell well under the part's thinnest section, or a higher density.",
            ("cell_mm", "density_pct"),
        )


def has_sealed_pores(part: Part, main_mm3: float, voids_mm3: np.ndarray) -> bool:
    """Return whether the sealed voids are too large to fill."""
    pores_mm3 = part.shape.volume_mm3 - main_mm3 + voids_mm3.sum()
    max_total_mm3 = max(MAX_SEALED_FRACTION * pores_mm3, part.infill.cell_mm**3)
    return bool(
        voids_mm3.sum() > max_total_mm3 or voids_mm3.max(initial=0) > compute_max_void_mm3(part)
    )


def estimate_connectivity(part: Part) -> Connectivity | None:
    """Return the part's connectivity on voxels, or None if it has too many cells to voxelise."""
    # These load Numba, which the limits above do not need.
    from gyropt.geometry.morphology import Components
    from gyropt.geometry.voxels import voxelize_lattice

    infill, thin_region = part.infill, part.thin_region
    lattice = voxelize_lattice(part.shape, infill)
    voxels, bodies, step_mm = lattice.shape, lattice.metal, lattice.shape.step_mm
    if infill.cell_mm / step_mm < MIN_VOXELS_PER_CELL:
        return None
    is_inside = voxels.envelope_distance <= 0
    is_solid = voxels.is_solid
    if thin_region:
        is_solid = is_solid | voxels.is_core & (thin_region(*voxels.axes) <= 0)
        bodies = Components(is_solid | bodies.to_grid(bodies.sizes > 0))

    # Throats are widened until the grid connects them, as walls are. Volumes are counted as drawn.
    is_metal = is_solid & is_inside
    # A sheet has two labyrinths. They are labelled apart, since a thin wall leaks on the grid.
    signs = infill.lattice_type.level_set.labyrinth_signs
    labyrinths = [~is_solid for _ in signs]
    for block, (x, y, z), distance_mm in lattice.blocks:
        is_metal[block] |= is_inside[block] & (distance_mm <= 0)
        field = infill.evaluate_field(x, y, z, part.bounds_mm[0]) if len(signs) > 1 else 1
        for sign, labyrinth in zip(signs, labyrinths, strict=True):
            is_pore = (distance_mm > -lattice.throat_offset_mm) & (sign * field > 0)
            labyrinth[block] &= is_pore | ~is_inside[block]

    *loose_counts, main_count = np.sort(bodies.count_overlap(is_metal))
    void_counts = []
    for labyrinth in labyrinths:
        spaces = Components(labyrinth, joins_corners=False)
        pore_counts = spaces.sizes - spaces.count_overlap(labyrinth & is_metal)
        void_counts.append(pore_counts[1:])  # the first component is the outside
    voxel_mm3 = step_mm**3
    return Connectivity(
        main_count * voxel_mm3,
        np.array(loose_counts) * voxel_mm3,
        np.hstack(void_counts) * voxel_mm3,
        2 * step_mm,
    )
