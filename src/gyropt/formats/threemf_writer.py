"""A streaming 3MF writer.

Its vertex and triangle lines are formatted as NumPy arrays of bytes, which is many times faster
than formatting strings.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, BinaryIO, Protocol

import numpy as np

from gyropt import __version__
from gyropt.core import report_progress
from gyropt.formats.zip_writer import write_zip

METADATA_NAMESPACE = "urn:gyropt:settings"

_BATCH_ROW_COUNT = 16_000  # lines formatted at once; they fit in the CPU cache
_MAX_BYTES_PER_TRIANGLE = 100  # of XML, for a triangle and half a vertex
_ZIP64_THRESHOLD_BYTES = 2**31  # some build processors cannot read ZIP64, so avoid it below this
_DIGITS_PER_LOOKUP = 4
_PADDING = b"\0"  # left-pads a number to its column's width, and is removed from the finished lines
_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PACKAGE_PARTS = {
    "[Content_Types].xml": (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        '<Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        '<Default Extension="model" '
        'ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>'
    ),
    "_rels/.rels": (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        '<Relationship Id="model" Target="/3D/3dmodel.model" '
        'Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>'
    ),
}


class ChunkedMesh(Protocol):
    """An indexed triangle mesh that yields its arrays in chunks."""

    @property
    def triangle_count(self) -> int: ...

    @property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z, shaped (2, 3)."""

    @property
    def precision_mm(self) -> float:
        """The step to which the coordinates may be rounded."""

    def iter_vertices_mm(self) -> Iterable[np.ndarray]:
        """Yield every vertex once, in arrays shaped (vertex, 3)."""

    def iter_triangles(self) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        """Yield pairs (indices, triangles). `indices[triangles]` index the sequence of vertices."""


@dataclass(frozen=True)
class ModelObject:
    """A named object on the build plate. Several may share one mesh."""

    mesh: ChunkedMesh
    name: str = "lattice"
    metadata: Mapping[str, Any] = field(default_factory=dict)
    position_mm: Sequence[float] | None = None
    """The position of its lowest corner. With None, it moves only to enter the positive octant."""


def write_3mf(
    objects: Sequence[ModelObject], stream: BinaryIO, metadata: Mapping[str, Any] | None = None
) -> None:
    """Write a 3MF with one build item for each object.

    Each object is one closed mesh. Instanced components would be smaller, but other programs read
    them as open bodies.

    Parameters
    ----------
    objects : sequence of ModelObject
    stream : binary file
        New and seekable.
    metadata : mapping, optional
        The model's metadata, in the namespace `METADATA_NAMESPACE`. None values are omitted.
    """
    members: dict[str, Iterable[bytes]] = {
        name: [(_XML_DECLARATION + xml).encode()] for name, xml in _PACKAGE_PARTS.items()
    }
    members["3D/3dmodel.model"] = _encode_model(objects, metadata or {})
    max_size = _MAX_BYTES_PER_TRIANGLE * sum(obj.mesh.triangle_count for obj in objects)
    write_zip(members, stream, zip64=max_size > _ZIP64_THRESHOLD_BYTES)


def format_digits(numbers: np.ndarray, min_width: int = 1) -> np.ndarray:
    """Return non-negative integers as ASCII bytes, shaped (..., digit).

    Each has leading zeros up to `min_width`, and then `_PADDING` up to the longest number's width.
    """
    width = max(len(str(numbers.max(initial=0))), min_width)
    groups = np.empty((*numbers.shape, -(-width // _DIGITS_PER_LOOKUP)), np.uint32)
    dividend, base = numbers, 10**_DIGITS_PER_LOOKUP
    for group in reversed(range(groups.shape[-1])):
        quotient = dividend // base
        groups[..., group] = _build_digit_table().take(dividend - quotient * base)
        dividend = quotient
    digits = groups.view(np.uint8)[..., -width:]
    for power in range(max(len(str(numbers.min(initial=10**9))), min_width), width):
        digits[..., -1 - power] *= numbers >= 10**power
    return digits


def view_as_fields(characters: np.ndarray) -> np.ndarray:
    """View the last axis as one opaque item, which NumPy copies in one operation."""
    return characters.view(f"V{characters.shape[-1]}")[..., 0]


def fill_template(template: bytes, *columns: np.ndarray) -> bytes:
    """Return `template` once for each row, with each % replaced by the next column's field."""
    *prefixes, suffix = template.split(b"%")
    pairs = list(zip(prefixes, columns, strict=True))
    blank_line = b"".join(prefix + bytes(column.itemsize) for prefix, column in pairs) + suffix
    buffer = np.frombuffer(bytearray(blank_line) * len(columns[0]), np.uint8)
    lines, end = buffer.reshape(-1, len(blank_line)), 0
    for prefix, column in pairs:
        end += len(prefix) + column.itemsize
        view_as_fields(lines[:, end - column.itemsize : end])[:] = column
    return lines.tobytes().replace(_PADDING, b"")


def _encode_model(objects: Sequence[ModelObject], metadata: Mapping[str, Any]) -> Iterator[bytes]:
    yield (
        f'{_XML_DECLARATION}<model unit="millimeter" xml:lang="en-GB" '
        f'xmlns:gyropt="{METADATA_NAMESPACE}" '
        'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">\n'
        f'<metadata name="Application">gyropt {__version__}</metadata>\n'
        f"{_format_metadata(metadata)}<resources>\n"
    ).encode()
    items = []
    for object_id, obj in enumerate(objects, start=1):
        object_metadata = dict(obj.metadata)
        decimals = max(math.ceil(-math.log10(obj.mesh.precision_mm) - 1e-9), 1)
        shift_mm = -obj.mesh.bounds_mm[0].round(decimals) + 0  # adding 0 turns −0 into 0
        if obj.position_mm is None:
            shift_mm, transform = shift_mm.clip(0), ""
            if shift_mm.any():
                object_metadata["moved_by_mm"] = shift_mm.tolist()
        else:
            translation = " ".join(f"{coordinate:.6f}" for coordinate in obj.position_mm)
            transform = f' transform="1 0 0 0 1 0 0 0 1 {translation}"'
        items.append(f'<item objectid="{object_id}"{transform}/>')
        yield f'<object id="{object_id}" name="{_format_value(obj.name)}" type="model">'.encode()
        if entries := _format_metadata(object_metadata):
            yield f"<metadatagroup>\n{entries}</metadatagroup>".encode()
        yield from _encode_mesh(obj.mesh, shift_mm, decimals)
        yield b"</object>\n"
    yield f"</resources><build>{''.join(items)}</build></model>\n".encode()


def _encode_mesh(mesh: ChunkedMesh, shift_mm: np.ndarray, decimals: int) -> Iterator[bytes]:
    # A closed mesh has about half as many vertices as triangles, and fewer if it has handles.
    written_count, line_count = 0, mesh.triangle_count * 3 // 2
    yield b"<mesh><vertices>\n"
    for vertices_mm in _batch_rows(mesh.iter_vertices_mm()):
        fixed_point = np.rint((vertices_mm.T + shift_mm[:, None]) * 10**decimals).astype(np.int64)
        coordinates = [format_digits(values.clip(0), decimals + 1) for values in fixed_point]
        # The integer part and the fractional part of each coordinate.
        columns = [part for digits in coordinates for part in np.split(digits, [-decimals], axis=1)]
        yield fill_template(b'<vertex x="%.%" y="%.%" z="%.%"/>\n', *map(view_as_fields, columns))
        written_count += len(vertices_mm)
        report_progress("Writing", written_count, line_count)
    yield b"</vertices><triangles>\n"
    written_count = line_count - mesh.triangle_count
    for indices, triangles in mesh.iter_triangles():
        fields = view_as_fields(format_digits(indices)).copy()
        for batch in _batch_rows([triangles]):
            yield fill_template(b'<triangle v1="%" v2="%" v3="%"/>\n', *fields.take(batch).T)
            written_count += len(batch)
            report_progress("Writing", written_count, line_count)
    yield b"</triangles></mesh>"


def _batch_rows(arrays: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the same rows in arrays of about `_BATCH_ROW_COUNT`."""
    pending: list[np.ndarray] = []
    for array in arrays:
        pending.append(array)
        if (row_count := sum(map(len, pending))) >= _BATCH_ROW_COUNT:
            yield from np.array_split(np.concatenate(pending), row_count // _BATCH_ROW_COUNT)
            pending = []
    if sum(map(len, pending)):
        yield np.concatenate(pending)


def _format_metadata(metadata: Mapping[str, Any]) -> str:
    """Return the <metadata> elements, with each key converted to a valid XML name."""
    entries = {
        re.sub(r"^(?=\d)|\W", "_", key, flags=re.ASCII): value for key, value in metadata.items()
    }
    return "".join(
        f'<metadata name="gyropt:{name}" preserve="1">{_format_value(value)}</metadata>\n'
        for name, value in entries.items()
        if value is not None
    )


def _format_value(value: Any) -> str:
    """Return escaped XML text. A list is separated by spaces."""
    if isinstance(value, list | tuple):
        return " ".join(map(_format_value, value))
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    return html.escape("".join(char if char.isprintable() else " " for char in text))


@cache
def _build_digit_table() -> np.ndarray:
    """Return the four ASCII digits of each integer below 10,000, packed in one uint32."""
    powers = 10 ** np.arange(_DIGITS_PER_LOOKUP)[::-1]
    digits = np.arange(10**_DIGITS_PER_LOOKUP)[:, None] // powers % 10
    return (digits + ord("0")).astype(np.uint8).view(np.uint32)[:, 0]
