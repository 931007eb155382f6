"""Readers of the polygon formats OBJ and PLY, and the triangulation of their polygons.

trimesh is not used. It misreads an OBJ's relative indices, cannot read a binary PLY that mixes
triangles with other polygons, and splits a concave polygon into a fan that covers its notch.
"""

import re
from typing import NamedTuple

import numpy as np
from manifold3d import triangulate

from gyropt.core import group_indices

MAX_WARP_MM = 0.01  # a polygon that is farther from its plane defines no unique surface
_AREA_TOLERANCE = 1e-3  # triangles that exceed their polygon's area by this fraction overlap


class PolygonMesh(NamedTuple):
    vertices: np.ndarray
    """Shaped (vertex, 3 axes)."""
    corner_counts: np.ndarray
    """The number of corners of each polygon."""
    indices: np.ndarray
    """The zero-based vertex of each corner of each polygon in turn."""


def triangulate_mesh(mesh: PolygonMesh, name: str, notes: list[str]) -> np.ndarray:
    """Return the triangles of a mesh in mm, shaped (triangle, 3 corners, 3 axes), in its order.

    Raises
    ------
    ValueError
        If an index or a coordinate is invalid, or a polygon intersects itself.
    """
    vertices, corner_counts, indices = mesh
    if ((indices < 0) | (indices >= len(vertices))).any():
        raise ValueError(f"a face refers to a vertex that is not among the {len(vertices)}")
    if not np.isfinite(vertices[indices]).all():
        raise ValueError("a coordinate is not a number")
    starts = np.cumsum(corner_counts) - corner_counts
    triangles, polygon_indices, warps_mm = [np.empty((0, 3, 3))], [np.empty(0, int)], [np.empty(0)]
    for corner_count, polygons in group_indices(corner_counts):
        corners = vertices[indices[starts[polygons, None] + np.arange(corner_count)]]
        if corner_count == 3:
            triangles.append(corners)
            polygon_indices.append(polygons)
        elif corner_count > 3:
            groups, warp_mm = _split_polygons(corners)
            triangles += [group.reshape(-1, 3, 3) for _, group in groups]
            polygon_indices += [polygons[rows].repeat(group.shape[1]) for rows, group in groups]
            warps_mm.append(warp_mm[warp_mm > MAX_WARP_MM])
    if len(warp_mm := np.hstack(warps_mm)):
        notes.append(
            f"{name} has polygons that are not planar ({len(warp_mm)}), so its surface is "
            f"uncertain by up to {warp_mm.max():.2g} mm. Export triangles to define it exactly."
        )
    # The order of the faces distinguishes bodies that share an edge, so it is preserved.
    return np.vstack(triangles)[np.argsort(np.hstack(polygon_indices), kind="stable")]


def _split_polygons(corners: np.ndarray) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """Triangulate polygons shaped (polygon, corner, 3 axes).

    Return pairs of rows and their triangles, shaped (row, triangle, 3 corners, 3 axes), and each
    polygon's largest distance from its mean plane.
    """
    centers = corners.mean(axis=1, keepdims=True)
    next_corners = np.roll(corners, -1, axis=1)
    sectors = np.cross(corners - centers, next_corners - centers)
    normals = sectors.sum(axis=1, keepdims=True)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True).clip(1e-300)
    warps_mm = np.abs(np.vecdot(corners - centers, normals)).max(axis=1)
    edges = next_corners - corners
    convexities = np.vecdot(np.cross(edges, np.roll(edges, -1, axis=1)), normals)
    is_convex = (convexities > 0).all(axis=1)

    fan = np.array([(0, i, i + 1) for i in range(1, corners.shape[1] - 1)])
    planar = np.flatnonzero(is_convex & (warps_mm <= MAX_WARP_MM))
    # A fan from the centre favours no diagonal, and gives a quadrilateral its bilinear volume.
    warped = np.flatnonzero(is_convex & (warps_mm > MAX_WARP_MM))
    center_fans = np.broadcast_arrays(corners[warped], next_corners[warped], centers[warped])
    groups = [(planar, corners[planar][:, fan]), (warped, np.stack(center_fans, axis=2))]
    for rows in np.flatnonzero(~is_convex)[:, None]:
        faces = _triangulate_concave(corners[rows[0]], normals[rows[0], 0])
        groups.append((rows, corners[rows][:, faces]))
    return groups, warps_mm


def _triangulate_concave(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Return the corner indices of the triangles, from the projection along `normal`."""
    offsets = corners - corners[0]
    axes = np.linalg.svd(normal[None] if normal.any() else offsets)[2]
    u, v = axes[1:] if normal.any() else axes[:2]
    outline = offsets @ np.column_stack([u, v if np.cross(u, v) @ normal >= 0 else -v])
    faces = np.array(triangulate([outline], allow_convex=False)).reshape(-1, 3)
    areas = np.linalg.det(outline[faces[:, 1:]] - outline[faces[:, :1]])
    if -areas.clip(max=0).sum() > _AREA_TOLERANCE * np.abs(areas).sum() + 1e-9:
        position = ", ".join(f"{mm:.4g}" for mm in corners[0])
        raise ValueError(f"the polygon that starts at ({position}) intersects itself")
    return faces


def read_obj(content: bytes) -> PolygonMesh:
    """Return all the file's faces as one mesh. Raise ValueError if a statement is invalid."""
    vertices: list[tuple[float, float, float]] = []
    corner_counts, indices = [], []
    text = re.sub(r"\\\r?\n", " ", content.decode("utf-8-sig", "replace"))
    for line in text.splitlines():
        keyword, *values = line.partition("#")[0].split() or [""]
        try:
            if keyword == "v":
                x, y, z = map(float, values[:3])
                vertices.append((x, y, z))
            elif keyword == "f":
                # A negative index counts back from the vertices that have been read so far.
                numbers = [int(value.partition("/")[0]) for value in values]
                indices += [n + len(vertices) if n < 0 else n - 1 for n in numbers]
                corner_counts.append(len(numbers))
        except ValueError:
            raise ValueError(f"the line {line[:60]!r} is not valid") from None
        if keyword == "surf":
            raise ValueError("it has free-form surfaces, and only polygons can be read")
    return PolygonMesh(
        np.reshape(vertices, (-1, 3)), np.array(corner_counts, int), np.array(indices, int)
    )


# The format's names that NumPy reads differently or not at all.
_TYPE_NAMES = {"char": "i1", "uchar": "u1", "int": "i4", "uint": "u4", "float": "f4"}
_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}


class _Property(NamedTuple):
    name: str
    value_type: np.dtype
    length_type: np.dtype | None
    """None unless the property is a list."""


def read_ply(content: bytes) -> PolygonMesh:
    """Return the file's faces. Raise ValueError or LookupError if it is invalid."""
    if not (header_end := re.search(rb"^end_header[ \t]*\r?\n", content, re.MULTILINE)):
        raise ValueError("it has no PLY header")
    encoding, elements = _parse_header(content[: header_end.start()].decode("latin-1"))
    body = content[header_end.end() :]
    if encoding == "ascii":  # read as a binary file in which every value is a double
        body = np.array(body.split(), float).tobytes()

    tables, offset = {}, 0
    for name, row_count, properties in elements:
        tables[name], offset = _read_element(body, offset, row_count, properties)
    if body[offset:].strip(b"\0\r\n "):
        raise ValueError("it has more data than its header declares")
    if "face" not in tables:
        raise ValueError("it has no faces")
    vertices = np.column_stack([tables["vertex"][axis][1] for axis in "xyz"]).astype(float)
    corner_counts, indices = tables["face"].get("vertex_index") or tables["face"]["vertex_indices"]
    return PolygonMesh(vertices, corner_counts, indices.astype(int))


def _parse_header(header: str) -> tuple[str, list[tuple[str, int, list[_Property]]]]:
    """Return the encoding, and the name, row count and properties of each element."""
    encoding = ""
    elements: list[tuple[str, int, list[_Property]]] = []

    def parse_type(name: str) -> np.dtype:
        if encoding == "ascii":
            return np.dtype(float)
        return np.dtype(_BYTE_ORDERS[encoding] + np.dtype(_TYPE_NAMES.get(name, name)).str[1:])

    for line in header.splitlines():
        match line.split():
            case ["format", name, _]:
                encoding = name
            case ["element", name, row_count]:
                elements.append((name, int(row_count), []))
            case ["property", "list", length, value, name]:
                elements[-1][2].append(_Property(name, parse_type(value), parse_type(length)))
            case ["property", value, name]:
                elements[-1][2].append(_Property(name, parse_type(value), None))
    return encoding, elements


def _read_element(
    body: bytes, offset: int, row_count: int, properties: list[_Property]
) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], int]:
    """Return each property's length in each row and its flat values, and the end offset.

    Consecutive rows whose lists have equal lengths are read as one structured array.
    """
    batches, batch_size = [], row_count
    while row_count > 0 and properties:
        row_type = _infer_row_type(body, offset, properties)
        available_count = (len(body) - offset) // row_type.itemsize
        if not available_count:
            raise ValueError("it has less data than its header declares")
        rows = np.frombuffer(body, row_type, min(batch_size, row_count, available_count), offset)
        for name in (f"{prop.name} length" for prop in properties if prop.length_type):
            rows = rows[: (rows[name] != rows[name][0]).argmax() or len(rows)]
        batches.append(rows)
        offset, row_count, batch_size = offset + rows.nbytes, row_count - len(rows), 8 * len(rows)
    row_counts = [len(rows) for rows in batches]
    return {
        name: (
            np.array([rows[name].shape[1] for rows in batches], int).repeat(row_counts),
            np.concatenate([np.empty(0), *(rows[name].ravel() for rows in batches)]),
        )
        for name, _, _ in properties
    }, offset


def _infer_row_type(body: bytes, offset: int, properties: list[_Property]) -> np.dtype:
    """Return the structured type of the row at `offset`."""
    fields: list[tuple] = []
    for name, value_type, length_type in properties:
        length = 1
        if length_type:
            if offset + length_type.itemsize > len(body):
                raise ValueError("it has less data than its header declares")
            length = int(np.frombuffer(body, length_type, 1, offset)[0])
            fields.append((f"{name} length", length_type))
            offset += length_type.itemsize
        fields.append((name, value_type, (length,)))
        offset += length * value_type.itemsize
    return np.dtype(fields)
