"""Encoders of the Common Layer Interface (CLI) slice format, version 2.0, binary and ASCII."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
import orjson

SLICE_FILE_SUFFIX = ".cli"
SLICE_UNIT_MM = 0.001  # every coordinate in a file is a whole number of micrometres
# A polyline's direction is 0 for clockwise, 1 for counter-clockwise, or this.
OPEN_DIRECTION = 2


class _Command(IntEnum):
    """The binary codes of the commands that take 32-bit numbers."""

    LAYER = 127
    POLYLINE = 130
    HATCHES = 132


class LayerEncoder(ABC):
    """Returns the bytes of each section of a slice file.

    A file is the header, then each layer's start followed by its geometry, then `footer`. Part IDs
    start at 1. `shift_mm` is a translation along x and y, which is rounded separately so that
    translated copies have identical shapes. Geometry is encoded for several layers at once, and
    layer k has the items from `layer_offsets[k]` up to `layer_offsets[k + 1]`.
    """

    footer: ClassVar[bytes] = b""
    _format_name: ClassVar[str]
    _coordinate_dtype: ClassVar[str]
    _geometry_start: ClassVar[bytes] = b""

    def encode_header(
        self, labels: Sequence[str], bounds_mm: np.ndarray, layer_count: int
    ) -> bytes:
        """Return the header for parts with these labels, within bounds shaped (2, 3)."""
        lines = [
            "$$HEADERSTART",
            f"$${self._format_name}",
            f"$$UNITS/{SLICE_UNIT_MM:f}",
            "$$VERSION/200",
            *(f"$$LABEL/{i},{_sanitize_label(label)}" for i, label in enumerate(labels, start=1)),
            "$$DIMENSION/" + ",".join(f"{mm:.3f}" for mm in bounds_mm.flat),
            f"$$LAYERS/{layer_count}",
            "$$HEADEREND",
        ]
        return "\n".join(lines).encode() + self._geometry_start

    @abstractmethod
    def encode_layer_start(self, z_mm: float) -> bytes:
        """Return the command that starts the layer whose top is at `z_mm`."""

    @abstractmethod
    def encode_laser_settings(self, power_w: float | None, speed_mm_s: float | None) -> bytes:
        """Return the commands that set the laser for the geometry after them."""

    def encode_polylines(
        self,
        part_id: int,
        points_um: np.ndarray,
        offsets: np.ndarray,
        directions: np.ndarray,
        layer_offsets: np.ndarray,
        shift_mm: Sequence[float],
    ) -> list[bytes]:
        """Return each layer's commands. Polyline i is `points_um[offsets[i] : offsets[i + 1]]`."""
        parameters = np.column_stack(
            [np.full(len(directions), part_id), directions, np.diff(offsets)]
        )
        coordinates = self._to_coordinates(points_um, shift_mm)
        return self._encode_commands(
            _Command.POLYLINE, parameters, coordinates, 2 * offsets, layer_offsets
        )

    def encode_hatches(
        self,
        part_id: int,
        ends_um: np.ndarray,
        layer_offsets: np.ndarray,
        shift_mm: Sequence[float],
    ) -> list[bytes]:
        """Return each layer's one command, if it has hatches. Their starts and ends alternate."""
        offsets, command_offsets = np.unique(layer_offsets, return_inverse=True)
        parameters = np.column_stack([np.full(len(offsets) - 1, part_id), np.diff(offsets)])
        coordinates = self._to_coordinates(ends_um, shift_mm)
        return self._encode_commands(
            _Command.HATCHES, parameters, coordinates, 4 * offsets, command_offsets
        )

    @abstractmethod
    def _encode_commands(
        self,
        command: _Command,
        parameters: np.ndarray,
        coordinates: np.ndarray,
        offsets: np.ndarray,
        layer_offsets: np.ndarray,
    ) -> list[bytes]:
        """Return a command for each row of `parameters`, with the coordinates between `offsets`."""

    def _to_coordinates(self, points_um: np.ndarray, shift_mm: Sequence[float]) -> np.ndarray:
        """Return integer points shaped (point, 2) as x, y, x, y and so on."""
        coordinates = points_um.astype(self._coordinate_dtype).ravel()
        for axis, mm in enumerate(shift_mm):
            coordinates[axis::2] += round(mm / SLICE_UNIT_MM)
        return coordinates


class BinaryLayerEncoder(LayerEncoder):
    """The binary format, which has no command for the laser's settings."""

    _format_name, _coordinate_dtype = "BINARY", "<f4"

    def encode_layer_start(self, z_mm: float) -> bytes:
        return struct.pack("<Hf", _Command.LAYER, z_mm / SLICE_UNIT_MM)

    def encode_laser_settings(self, power_w: float | None, speed_mm_s: float | None) -> bytes:
        return b""

    def _encode_commands(
        self,
        command: _Command,
        parameters: np.ndarray,
        coordinates: np.ndarray,
        offsets: np.ndarray,
        layer_offsets: np.ndarray,
    ) -> list[bytes]:
        # In 16-bit words, since that is the size of a command's code.
        headers = np.empty((len(parameters), 1 + 2 * parameters.shape[1]), "<u2")
        headers[:, 0], headers[:, 1:] = command, parameters.astype("<i4").view("<u2")
        header_indices = np.arange(headers.size).reshape(headers.shape) + 2 * offsets[:-1, None]
        words = np.empty(headers.size + 2 * len(coordinates), "<u2")
        is_coordinate = np.ones(len(words), bool)
        words[header_indices], is_coordinate[header_indices] = headers, False
        words[is_coordinate] = coordinates.view("<u2")
        bounds = headers.shape[1] * layer_offsets + 2 * offsets[layer_offsets]
        return [words[start:stop].tobytes() for start, stop in pairwise(bounds.tolist())]


class AsciiLayerEncoder(LayerEncoder):
    """The ASCII format, with the vendor extensions $$POWER and $$SPEED."""

    footer = b"$$GEOMETRYEND\n"
    _format_name, _coordinate_dtype, _geometry_start = "ASCII", "i", b"\n$$GEOMETRYSTART\n"

    def encode_layer_start(self, z_mm: float) -> bytes:
        return b"$$LAYER/%.9g\n" % (z_mm / SLICE_UNIT_MM)

    def encode_laser_settings(self, power_w: float | None, speed_mm_s: float | None) -> bytes:
        settings = (b"POWER", power_w), (b"SPEED", speed_mm_s)
        return b"".join(b"$$%s/%g\n" % (keyword, value) for keyword, value in settings if value)

    def _encode_commands(
        self,
        command: _Command,
        parameters: np.ndarray,
        coordinates: np.ndarray,
        offsets: np.ndarray,
        layer_offsets: np.ndarray,
    ) -> list[bytes]:
        template = b"$$%s/%s%%s\n" % (command.name.encode(), b"%d," * parameters.shape[1])
        # A JSON array is the same text in brackets, and orjson formats it ten times as fast.
        format_array = partial(orjson.dumps, option=orjson.OPT_SERIALIZE_NUMPY)
        rows = zip(parameters.tolist(), pairwise(offsets.tolist()), strict=True)
        lines = [template % (*row, format_array(coordinates[a:b])[1:-1]) for row, (a, b) in rows]
        return [b"".join(lines[start:stop]) for start, stop in pairwise(layer_offsets.tolist())]


def _sanitize_label(label: str) -> str:
    """Replace any character that could start a command or a comment, or end a parameter."""
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", label)
