"""The triangles of a part's core and frame, split where the two meet."""

from typing import NamedTuple

import numpy as np

from gyropt.meshing.corefinement import Corefinement, Side
from gyropt.meshing.intersection import (
    FIRST,
    SECOND,
    IndexedSurface,
    compute_windings,
    find_segments,
)


class PartSurface(NamedTuple):
    """Three sets of triangles, which share their vertices along the curves where all three meet.

    `exposed` and `interface` enclose the lattice's region, and face out of it. `exposed` and
    `solid` enclose the whole part.
    """

    vertices: np.ndarray
    exposed: np.ndarray
    """The core's surface outside the frame."""
    interface: np.ndarray
    """The frame's surface inside the core."""
    solid: np.ndarray
    """The frame's surface outside the core."""

    @classmethod
    def from_bodies(cls, core: IndexedSurface, frame: IndexedSurface | None = None) -> PartSurface:
        if frame is None:
            return cls(core.vertices, core.triangles, core.triangles[:0], core.triangles[:0])
        segments = find_segments(core, np.zeros((1, 3), np.int64), frame)
        segments.triangles[:, 1] += len(core.triangles)
        triangles = np.vstack([core.triangles, frame.triangles + len(core.vertices)])
        windings = np.append(
            compute_windings(core.vertices, frame, FIRST),
            compute_windings(frame.vertices, core, SECOND),
        )
        vertices = np.vstack([core.vertices, frame.vertices])
        pieces = Corefinement(vertices, triangles, windings, segments)
        frame_indices = range(len(core.triangles), len(triangles))
        return cls(
            np.rint(pieces.positions).astype(np.int64),
            pieces.extract_pieces(range(len(core.triangles)), Side.OUTSIDE),
            pieces.extract_pieces(frame_indices, Side.INSIDE)[:, ::-1],
            pieces.extract_pieces(frame_indices, Side.OUTSIDE),
        )
