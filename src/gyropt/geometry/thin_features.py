"""The features of a shape that are too thin for its lattice, and so stay solid.

They are found on voxels. Lengths in the constants are in cells.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gyropt.core import InputError, run_in_threads
from gyropt.geometry.fields import SampledField
from gyropt.geometry.infill import Infill
from gyropt.geometry.morphology import (
    Components,
    apply_gaussian_filter,
    compute_squared_distance,
    dilate_mask,
    split_into_slabs,
)
from gyropt.geometry.shape import Shape
from gyropt.geometry.voxels import MIN_SECTION, ShapeVoxels, voxelize_at_step, voxelize_lattice

# A feature is thin if it lies this far from the centre of any sphere of diameter MIN_SECTION in
# the part. A square corner lies 0.43 from one, and is not thin.
MAX_PROTRUSION = 0.625
# The lattice is supported where the part fills this fraction of a Gaussian of this width. That is
# so in a rod 0.9 cells across; a thinner one holds a single thread of lattice at best.
MIN_BULK_FRACTION, BULK_SIGMA = 0.27, 0.55
MAX_SUPPORT_DISTANCE = 1.25  # farther from supported lattice is thin too: more than at any corner
ANCHOR_DEPTH = 0.2  # how far a solid feature extends into the lattice that holds it
_FIELD_MARGIN = 1.0  # the distance to the solid region is exact at least this far outside it


@dataclass(frozen=True)
class ThinFeature:
    """The bounding box of one feature."""

    center_mm: tuple[float, ...]
    size_mm: tuple[float, ...]

    def to_dict(self) -> dict[str, tuple[float, ...]]:
        return {"centre_mm": self.center_mm, "size_mm": self.size_mm}

    def __str__(self) -> str:
        size, center = (
            [f"{round(length, 1) + 0:g}" for length in vector]
            for vector in (self.size_mm, self.center_mm)
        )
        return (
            f"A feature of about {' × '.join(size)} mm at ({', '.join(center)}) is too thin for "
            "the lattice, and is kept as solid metal."
        )


def find_thin_features(
    shape: Shape, infill: Infill
) -> tuple[list[ThinFeature], SampledField | None]:
    """Return the features, and the distance to a region that ties them to the lattice."""
    lattice = voxelize_lattice(shape, infill)
    voxels, metal = lattice.shape, lattice.metal
    is_bulk, is_protruding = _classify_sections(voxels, infill.cell_mm)
    # From here on, lengths are in voxels.
    cell, is_core, is_solid = infill.cell_mm / voxels.step_mm, voxels.is_core, voxels.is_solid
    min_size = cell**3 * infill.cells[0].density_pct / 100  # the metal of one cell
    is_supported = metal.to_grid(_select_large(metal, min_size)) & (is_bulk | is_solid)
    is_thin = is_protruding | is_core & ~dilate_mask(is_supported, MAX_SUPPORT_DISTANCE * cell)
    # So is a small frame, which might lie over a pore.
    is_thin |= voxels.solids.to_grid(voxels.solids.sizes < min_size)
    if not is_thin.any():
        return [], None
    from scipy import ndimage

    # Each feature continues down to its root, but not along the part's own edges.
    radius = MIN_SECTION * cell / 2
    is_stem = (
        is_core & ~dilate_mask(is_bulk, radius) & dilate_mask(is_thin, MAX_SUPPORT_DISTANCE * cell)
    )
    is_root = ~is_bulk & dilate_mask(is_thin | is_stem, radius + 1)
    regions = Components(is_thin | is_core & is_root)
    is_feature = regions.count_overlap(is_thin) > 0
    labels = regions.to_grid(np.cumsum(is_feature, dtype=np.int32) * is_feature)
    features = [_measure_feature(voxels.axes, box) for box in ndimage.find_objects(labels)]
    return features, _compute_solid_region(voxels, cell, labels > 0, is_supported, min_size)


def release_voxels() -> None:
    """Free the voxels that successive checks share, which are up to 200 MB."""
    for function in _classify_sections, voxelize_lattice, voxelize_at_step:
        function.cache_clear()


@lru_cache(maxsize=2)
def _classify_sections(voxels: ShapeVoxels, cell_mm: float) -> tuple[np.ndarray, np.ndarray]:
    """Return where the part is thick enough to support a lattice, and where the core protrudes."""
    cell, envelope = cell_mm / voxels.step_mm, voxels.envelope_distance
    radius = MIN_SECTION * cell / 2
    is_thick = envelope <= 0.5 - radius
    if not is_thick.any():
        raise InputError(
            f"No section of the part is half as thick as a {cell_mm:g} mm cell, so a "
            "lattice would not hold together in it.",
            "Choose a smaller cell.",
            "cell_mm",
        )
    corner = 3**0.5 * (radius + 1)  # matters in the coarse voxels of a very large part
    max_protrusion = max(MAX_PROTRUSION * cell, corner)
    fraction = np.subtract(0.5, envelope)
    apply_gaussian_filter(fraction.clip(0, 1, out=fraction), BULK_SIGMA * cell)
    is_bulk = fraction >= min(MIN_BULK_FRACTION, float(fraction.max()) / 2)
    del fraction
    squared = compute_squared_distance(is_thick, max_protrusion + envelope.max().clip(0))
    is_protruding = voxels.is_core.copy()

    def classify_slab(slab: slice) -> None:
        distance = np.sqrt(squared[slab]) - envelope[slab].clip(0)
        is_bulk[slab] &= distance <= radius + 1
        is_protruding[slab] &= distance > max_protrusion

    run_in_threads(classify_slab, split_into_slabs(envelope.shape))
    return is_bulk, is_protruding


def _compute_solid_region(
    voxels: ShapeVoxels, cell: float, is_thin: np.ndarray, is_supported: np.ndarray, min_size: float
) -> SampledField:
    """Grow `is_thin` until the part is one component. If it never is, meshing raises."""
    from scipy import ndimage

    is_material = voxels.is_core | voxels.is_solid
    max_growth = 2 * MAX_SUPPORT_DISTANCE * cell
    squared = compute_squared_distance(is_thin, max_growth + (ANCHOR_DEPTH + _FIELD_MARGIN) * cell)
    for growth in np.arange(MIN_SECTION * cell / 2, max_growth).tolist():
        metal = Components(is_supported | is_material & (squared <= int(growth**2)))
        is_required = _select_large(metal, min_size) | (metal.count_overlap(is_thin) > 0)
        if np.count_nonzero(is_required) == 1:
            break
    distance_mm = voxels.step_mm * (np.sqrt(squared) - (growth + ANCHOR_DEPTH * cell))
    return SampledField(voxels.axes, ndimage.gaussian_filter(distance_mm, 1, output="f"))


def _select_large(components: Components, min_size: float) -> np.ndarray:
    """Return whether each component is the largest or has `min_size` voxels."""
    return components.sizes >= min(min_size, int(components.sizes.max(initial=0)))


def _measure_feature(axes: list[np.ndarray], box: tuple[slice, ...]) -> ThinFeature:
    low, high = np.array([axis[span][[0, -1]] for axis, span in zip(axes, box, strict=True)]).T
    center_mm, size_mm = np.round([(low + high) / 2, high - low], 2).tolist()
    return ThinFeature(tuple(center_mm), tuple(size_mm))
