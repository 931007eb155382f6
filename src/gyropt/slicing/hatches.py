"""Parallel scan lines, clipped to the points at which rings have a positive winding number."""

import math

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.edge_pairs import collect_rows
from gyropt.slicing.layout import LayerLayout
from gyropt.slicing.polylines import Polylines

_MIN_HATCH_LENGTH_UM = 5  # a shorter hatch would only be a dot on the contour
# A crossing is one integer that sorts into scan order. Its bits hold the slot, the line, the
# position along that line in steps, and whether it enters the region.
_SLOT_SHIFT, _LINE_SHIFT, _LINE_BIAS, _POSITION_BIAS, _STEPS_PER_UM = 56, 32, 2**23, 2**30, 64


def build_hatches(
    rings: Polylines, layout: LayerLayout, spacing_um: float, angles_deg: np.ndarray
) -> Polylines:
    """Return two-point lines in alternating directions, at each slot's angle from the x axis."""
    angles = np.radians(angles_deg)
    raster = np.column_stack([np.cos(angles), np.sin(angles)]), spacing_um, layout.pitch_um
    arguments = rings.points_um, rings.offsets, layout.find_slots(rings), *raster
    shape = 4 * len(rings.points_um), 1
    crossings = collect_rows(_find_crossings, arguments, shape, np.int64).ravel()
    crossings.sort()
    ends_um = np.empty((len(crossings), 2), np.int32)
    end_count = _pair_crossings(crossings, *raster, ends_um)
    return Polylines(ends_um[:end_count], np.arange(0, end_count + 1, 2))


@jit_kernel
def _find_crossings(
    points: np.ndarray,
    offsets: np.ndarray,
    slots: np.ndarray,
    directions: np.ndarray,
    spacing: float,
    pitch: int,
    crossings: np.ndarray,
) -> int:
    count, u1, v1 = 0, 0.0, 0.0  # u runs along the lines, and v across them. Line k is v = k.
    for ring in range(len(slots)):
        cosine, sine = directions[slots[ring], 0], directions[slots[ring], 1]
        for i in range(offsets[ring], offsets[ring + 1]):
            x, y, u0, v0 = points[i, 0], points[i, 1] - slots[ring] * pitch, u1, v1
            u1, v1 = x * cosine + y * sine, (y * cosine - x * sine) / spacing - 0.5
            if i == offsets[ring]:
                continue
            # An edge includes only its lower end, so every line leaves as often as it enters.
            for line in range(math.ceil(min(v0, v1)), math.ceil(max(v0, v1))):
                u, is_reversed = u0 + (line - v0) * (u1 - u0) / (v1 - v0), line & 1
                position = int(_POSITION_BIAS + _STEPS_PER_UM * u * (1 - 2 * is_reversed) + 0.5)
                key = (slots[ring] << _SLOT_SHIFT) + ((line + _LINE_BIAS) << _LINE_SHIFT)
                is_entering = (v1 < v0) ^ is_reversed
                crossings[min(count, len(crossings) - 1), 0] = key + 2 * position + is_entering
                count += 1
    return count


@jit_kernel
def _pair_crossings(
    crossings: np.ndarray, directions: np.ndarray, spacing: float, pitch: int, ends: np.ndarray
) -> int:
    """Write the start and the end of each hatch, and return the count of points."""
    count = winding = start_position = 0
    for i in range(len(crossings)):
        slot, is_entering = crossings[i] >> _SLOT_SHIFT, crossings[i] & 1
        winding += 2 * is_entering - 1
        if winding != is_entering:
            continue
        line = (crossings[i] >> _LINE_SHIFT & 2 * _LINE_BIAS - 1) - _LINE_BIAS
        position = (crossings[i] >> 1 & 2 * _POSITION_BIAS - 1) - _POSITION_BIAS
        u, v = position * (1 - 2 * (line & 1)) / _STEPS_PER_UM, (line + 0.5) * spacing
        cosine, sine = directions[slot, 0], directions[slot, 1]
        ends[count, 0] = round(u * cosine - v * sine)
        ends[count, 1] = round(u * sine + v * cosine) + slot * pitch
        is_short = position - start_position < _MIN_HATCH_LENGTH_UM * _STEPS_PER_UM
        count += 1 if is_entering or not is_short else -1
        start_position = position
    return count
