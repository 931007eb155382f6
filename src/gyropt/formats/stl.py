"""The binary STL format."""

import struct
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from gyropt import __version__
from gyropt.core import report_progress

_HEADER = struct.Struct("<80sI")
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "V36"), ("attribute", "<u2")])


def read_stl(content: bytes) -> np.ndarray | None:
    """Return the triangles, shaped (triangle, 3 corners, 3 axes), or None if not a binary STL.

    trimesh reads these files too, but takes as long to import as a small part takes to mesh.
    Padding or text after the last triangle is ignored.

    Raises
    ------
    ValueError
        If the bytes after the declared triangles could be more triangles.
    """
    triangle_count = _HEADER.unpack(content[: _HEADER.size].ljust(_HEADER.size))[1]
    if not triangle_count:  # a writer that cannot seek leaves the count at zero
        triangle_count = (len(content) - _HEADER.size) // _FACET.itemsize
    end = _HEADER.size + triangle_count * _FACET.itemsize
    if len(content) < end:
        return None
    trailer, trailer_size = content[end:].strip(b"\0"), len(content) - end
    if trailer_size >= _FACET.itemsize and (b"\0" in trailer or not trailer.isascii()):
        raise ValueError(
            f"it has {trailer_size:,} more bytes than the {triangle_count:,} triangles it declares"
        )
    corners = np.frombuffer(content, _FACET, triangle_count, _HEADER.size)["corners"].copy()
    return corners.view("<f4").reshape(-1, 3, 3).astype(float)


def write_stl(
    blocks: Iterable[tuple[np.ndarray, np.ndarray, Iterable[np.ndarray]]],
    triangle_count: int,
    stream: BinaryIO,
) -> None:
    """Write a binary STL, with only one block in memory at a time.

    Parameters
    ----------
    blocks : iterable of (triangles, normals, instances)
        Vertex indices and unit normals, both shaped (triangle, 3), and the vertices in mm, shaped
        (vertex, 3), of each translated copy of the block.
    triangle_count : int
        The total over all copies, which the header declares.
    stream : binary file
    """
    stream.write(_HEADER.pack(f"gyropt {__version__}, millimetres".encode(), triangle_count))
    written_count = 0
    for triangles, normals, instances in blocks:
        facets = np.zeros(len(triangles), _FACET)
        facets["normal"] = normals
        for vertices_mm in instances:
            vertices = vertices_mm.astype("<f4", order="C", copy=False).view("V12")
            facets["corners"] = vertices.take(triangles).view("V36")[:, 0]
            stream.write(facets.data)
            written_count += len(facets)
            report_progress("Writing", written_count, triangle_count)
