"""Consecutive layers laid out side by side along y, so that one call processes them all.

A small layer takes less time in the kernels than in the Python between them, which holds the GIL.
"""

from dataclasses import dataclass

import numpy as np

from gyropt.slicing.polylines import Polylines


@dataclass(frozen=True)
class LayerLayout:
    """Layer `indices[k]` lies in slot k: it is translated along y by k × `pitch_um`."""

    indices: range
    min_y_um: int
    """Of the first slot, which is `pitch_um` tall."""
    pitch_um: int

    def find_slots(self, lines: Polylines) -> np.ndarray:
        """Return the slot of each polyline."""
        return (lines.points_um[lines.offsets[:-1], 1] - np.int64(self.min_y_um)) // self.pitch_um

    def repeat_lines(self, lines: Polylines, slots: np.ndarray) -> Polylines:
        """Return a copy of `lines` in each of `slots`."""
        indices = np.tile(np.arange(len(lines)), len(slots))
        return lines.take(indices, slots.repeat(len(lines)) * self.pitch_um)

    def sort_lines(self, lines: Polylines) -> Polylines:
        """Return the polylines in order of their slots."""
        return lines.take(self.find_slots(lines).argsort(kind="stable"))

    def collect_lines(self, lines: Polylines) -> tuple[Polylines, np.ndarray]:
        """Return the polylines in the part's coordinates and by layer, and each layer's offset."""
        slots = self.find_slots(lines)
        order = slots.argsort(kind="stable")
        offsets = slots[order].searchsorted(np.arange(len(self.indices) + 1))
        return lines.take(order, -self.pitch_um * slots[order]), offsets

    def split_lines(self, lines: Polylines) -> list[Polylines]:
        """Return each layer's polylines, in the part's coordinates."""
        lines, offsets = self.collect_lines(lines)
        return [lines.take(indices) for indices in np.split(np.arange(len(lines)), offsets[1:-1])]
