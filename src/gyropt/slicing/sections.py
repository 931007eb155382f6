"""Horizontal cross-sections of a part, at the mid-height of each layer.

The lattice, the core, the solid regions and the frame are each outlined separately, and combined in
one overlay. One field for all of them would round every corner where two meet.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gyropt.formats import SLICE_UNIT_MM
from gyropt.geometry import Part, Polyhedron, Prism
from gyropt.slicing.body_sections import PolyhedronSections, outline_prism
from gyropt.slicing.lattice_sections import LatticeSections
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.overlay import overlay_rings
from gyropt.slicing.polylines import NO_POLYLINES, Polylines
from gyropt.slicing.region import Region

# With the lattice's weight of 1, the winding number exceeds the core's weight in
# ((lattice ∪ solid) ∩ core) ∪ frame. The gaps allow for a traced winding number other than 0 or
# 1, where `TileGrid` has replaced points by chords outside the core or within the frame.
_SOLID_WEIGHT, _CORE_WEIGHT, _FRAME_WEIGHT = 2, 2**8, 2**10
_SLOT_MARGIN_MM = 2  # around a layer in a layout: more than any offset or search for a thin wall
_MAX_FACE_HEIGHT_COUNT = 6  # the heights with most horizontal area; the rest are negligible
_FACE_SAMPLE_COUNTS = 97, 101  # along x and y: primes, which avoid aliasing with the cells
_FACE_PROBE_MM = 0.004  # above and below a face: more than a file's rounding error


def count_layers(height_mm: float, layer_mm: float) -> int:
    """Return the number of layers whose mid-height is below `height_mm`."""
    return int(np.ceil(round(height_mm / layer_mm, 6) - 0.5))


class Sections(NamedTuple):
    """The metal of consecutive layers, with its rings in order of layer."""

    layout: LayerLayout
    region: Region


class PartSections:
    """The metal of each layer of a part. Several threads may compute sections at once."""

    def __init__(self, part: Part, layer_mm: float) -> None:
        self._shape = shape = part.shape
        deficit_pct = -100 * _estimate_rounding_gain_mm3(part, layer_mm) / shape.core.volume_mm3
        self._lattice = LatticeSections(part.infill, part.bounds_mm, layer_mm, deficit_pct)
        self._min_y_um = math.floor((part.bounds_mm[0, 1] - _SLOT_MARGIN_MM) / SLICE_UNIT_MM)
        tiled_mm = self._lattice.grid.shape[1] * part.infill.cell_mm
        self._pitch_um = math.ceil((tiled_mm + 2 * _SLOT_MARGIN_MM) / SLICE_UNIT_MM)
        self._frame = shape.frame and PolyhedronSections(shape.frame)
        if isinstance(shape.core, Polyhedron):
            self._core, self._solid_regions = PolyhedronSections(shape.core), part.solid_regions
        else:
            self._solid_regions = None  # a prism's skin and plates are outlined exactly

    def compute_sections(self, indices: range) -> Sections:
        """Return the metal of the layers with these zero-based indices."""
        layout = LayerLayout(indices, self._min_y_um, self._pitch_um)
        core, frame = self._outline_bodies(layout)
        operands = [(core, _CORE_WEIGHT), (frame, _FRAME_WEIGHT)]
        if len(tiles := self._lattice.grid.select_tiles(core, frame, layout)):
            operands += self._lattice.compute_rings(tiles, layout)
            operands += [(rings, _SOLID_WEIGHT) for rings in self._trace_solid(tiles, layout)]
        rings = overlay_rings(operands, min_winding=_CORE_WEIGHT + 1)
        return Sections(layout, Region(layout.sort_lines(rings)))

    def _outline_bodies(self, layout: LayerLayout) -> tuple[Polylines, Polylines]:
        """Return the rings of the core and of the frame, which for a prism is its skin or plate."""
        shape, z_mm = self._shape, self._lattice.get_heights_mm(layout)
        if not isinstance(shape.core, Prism):
            frame = self._frame.compute_rings(z_mm, layout) if self._frame else NO_POLYLINES
            return self._core.compute_rings(z_mm, layout), frame
        is_plate = np.minimum(z_mm, shape.size_mm[2] - z_mm) < shape.plate_mm
        core_slots, plate_slots = np.flatnonzero(~is_plate), np.flatnonzero(is_plate)
        outline, core = outline_prism(shape.core), outline_prism(shape.core, shape.skin_mm)
        frame = layout.repeat_lines(outline, plate_slots)
        if shape.skin_mm:
            skin = outline + Polylines(core.points_um[::-1], core.offsets)
            frame += layout.repeat_lines(skin, core_slots)
        return layout.repeat_lines(core, core_slots), frame

    def _trace_solid(self, tiles: np.ndarray, layout: LayerLayout) -> Iterator[Polylines]:
        """Yield the rings of a polyhedron's skin, plates and thin features within `tiles`."""
        grid, z_mm = self._lattice.grid, self._lattice.get_heights_mm(layout)
        if self._solid_regions:
            for band in grid.split_bands(tiles):
                distance_mm = self._solid_regions(*grid.to_axes_mm(band), z_mm)
                yield grid.trace_band(band, distance_mm.transpose(2, 0, 1), layout)


def _estimate_rounding_gain_mm3(part: Part, layer_mm: float) -> float:
    """Return the metal gained by rounding horizontal faces to whole layers; negative for a loss.

    Sloping faces gain as much as they lose.
    """
    min_mm, size_mm = part.bounds_mm[0], part.shape.size_mm
    x_mm, y_mm = (
        min_mm[axis] + (np.arange(count) + 0.5) * size_mm[axis] / count
        for axis, count in enumerate(_FACE_SAMPLE_COUNTS)
    )
    gain_mm3 = 0.0
    for height_mm in _find_face_heights_mm(part):
        z_mm = min_mm[2] + height_mm + np.array([-_FACE_PROBE_MM, _FACE_PROBE_MM])
        distance_mm = part.compute_metal_distance_mm(
            x_mm, y_mm, z_mm, _FACE_PROBE_MM, approximate=True
        )
        fraction_below, fraction_above = (distance_mm < 0).mean(axis=(0, 1))
        rounding_mm = count_layers(height_mm, layer_mm) * layer_mm - height_mm
        gain_mm3 += (fraction_below - fraction_above) * size_mm[0] * size_mm[1] * rounding_mm
    return gain_mm3


def _find_face_heights_mm(part: Part) -> np.ndarray:
    """Return the heights of the largest horizontal faces above the part's lowest point."""
    shape = part.shape
    heights_mm = np.array([0, shape.size_mm[2]])
    if not isinstance(shape.envelope, Prism):
        bodies: list[Any] = [body for body in (shape.envelope, shape.frame) if body]
        triangles = np.vstack([body.triangles for body in bodies]) - part.bounds_mm[0]
        horizontal = triangles[np.ptp(triangles[..., 2], axis=1) < _FACE_PROBE_MM / 10]
        heights_mm, labels = np.unique(horizontal[:, 0, 2].round(2), return_inverse=True)
        areas = np.abs(np.linalg.det(horizontal[:, 1:, :2] - horizontal[:, :1, :2]))
        heights_mm[labels] = horizontal[:, 0, 2]
        heights_mm = heights_mm[np.argsort(-np.bincount(labels, areas))[:_MAX_FACE_HEIGHT_COUNT]]
    return np.unique(np.add.outer(heights_mm, [-shape.plate_mm, 0, shape.plate_mm]).round(4))
