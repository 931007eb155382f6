"""The laser's paths: contours, single tracks in thin walls, and hatches."""

from dataclasses import dataclass

import numpy as np

from gyropt.formats import SLICE_UNIT_MM
from gyropt.slicing.centerlines import build_centerlines
from gyropt.slicing.hatches import build_hatches
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.machine import Machine
from gyropt.slicing.offset import offset_rings
from gyropt.slicing.overlay import overlay_rings
from gyropt.slicing.polylines import NO_POLYLINES, Polylines
from gyropt.slicing.region import Region

HATCH_ROTATION_DEG = 67  # between layers; no direction repeats within 180 layers
_ROUNDING_MARGIN_UM = 1.1  # the grid can erase a contour whose two sides are twice this apart
_MIN_TRACK_LENGTH_UM = 1
_MAX_SPUR_LENGTH_OFFSETS = 0.8  # the contour melts a corner whose centre line is shorter than this
_MIDDLE_HALF = np.array([[0.75, 0.25], [0.25, 0.75]])  # of a chord, as weights of its two ends


@dataclass(frozen=True, eq=False)
class Toolpaths:
    """The tracks of one layer, or of a layout of several."""

    contours: Polylines
    """Closed rings, with the metal on their left."""
    single_tracks: Polylines = NO_POLYLINES
    hatches: Polylines = NO_POLYLINES
    """Lines of two points, in scan order."""

    @property
    def track_count(self) -> int:
        return len(self.contours) + len(self.single_tracks) + len(self.hatches)

    @property
    def lengths_mm(self) -> np.ndarray:
        """The total lengths of the contours, the single tracks and the hatches."""
        groups = self.contours, self.single_tracks, self.hatches
        return (
            np.array([lines.lengths_um.sum() if lines else 0 for lines in groups]) * SLICE_UNIT_MM
        )


def plan_toolpaths(
    metal: Region, layout: LayerLayout, machine: Machine, hatch_mm: float
) -> Toolpaths:
    """Return contours one beam offset inside `metal`, and hatches one more inside those.

    Where the metal is too thin for a contour, it gets a single track.
    """
    offset_um = machine.beam_offset_mm / SLICE_UNIT_MM
    contours = overlay_rings([(offset_rings(metal.rings, offset_um), 1)])
    interior, angles_deg = (
        offset_rings(contours, offset_um),
        np.array(layout.indices) * HATCH_ROTATION_DEG,
    )
    hatches = build_hatches(interior, layout, hatch_mm / SLICE_UNIT_MM, angles_deg)
    return Toolpaths(contours, _build_single_tracks(metal, contours, offset_um), hatches)


def _build_single_tracks(metal: Region, contours: Polylines, offset_um: float) -> Polylines:
    """Return the centre lines of thin walls, and a short line in each face that has no track."""
    lines, ring_indices = build_centerlines(metal.rings, offset_um + _ROUNDING_MARGIN_UM)
    faces = np.where(metal.is_metal[ring_indices], ring_indices, metal.parents[ring_indices])
    is_bare = metal.is_metal.copy()
    is_bare[metal.locate_points(Region(contours).probes_um)] = False
    max_spur_um = _MAX_SPUR_LENGTH_OFFSETS * offset_um
    is_long = lines.lengths_um > np.where(is_bare[faces], _MIN_TRACK_LENGTH_UM, max_spur_um)
    lines, is_bare[faces[is_long]] = lines.select(is_long), False
    if not is_bare.any():
        return lines
    chords_um = [_MIDDLE_HALF @ metal.find_chord_um(face) for face in is_bare.nonzero()[0]]
    dots = Polylines.from_counts(np.concatenate(chords_um), np.full(len(chords_um), 2))
    return lines + dots.select(dots.lengths_um > 0)
