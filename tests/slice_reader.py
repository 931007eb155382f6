"""A reader of Common Layer Interface files that shares no code with the writer."""

import re
import struct
from dataclasses import dataclass, field

import numpy as np
import shapely


@dataclass
class Track:
    part: int
    track_type: str  # "outer", "hole", "open" or "hatches"
    points: np.ndarray
    power: float | None
    speed: float | None


@dataclass
class Layer:
    z: float
    tracks: list = field(default_factory=list)

    def get_points(self, *track_types, part=None):
        return [
            track.points
            for track in self.tracks
            if track.track_type in track_types and part in (None, track.part)
        ]

    def compute_area(self, part=None):
        rings = (ring.T for ring in self.get_points("outer", "hole", part=part))
        return sum(x[:-1] @ y[1:] - x[1:] @ y[:-1] for x, y in rings) / 2

    def build_region(self):
        return shapely.build_area(self.build_lines("outer", "hole"))

    def build_lines(self, *track_types):
        lines = self.get_points(*set(track_types) - {"hatches"})
        if "hatches" in track_types:
            for points in self.get_points("hatches"):
                lines += list(points.reshape(-1, 2, 2))
        return shapely.MultiLineString(lines)


@dataclass
class SliceFile:
    header: dict
    labels: dict
    layers: list


def parse_binary_commands(data):
    offset = 0

    def unpack_values(struct_format):
        nonlocal offset
        values = struct.unpack_from("<" + struct_format, data, offset)
        offset += struct.calcsize("<" + struct_format)
        return values

    while offset < len(data):
        [code] = unpack_values("H")
        integer, real = ("i", "f") if code in (127, 130, 132) else ("H", "h")
        if code in (127, 128):
            yield "LAYER", unpack_values("f" if code == 127 else "H")
        else:
            commands = {0: ("POLYLINE", 3, 2), 1: ("HATCHES", 2, 4)}
            keyword, parameter_count, item_size = commands[(code - 129) // 2]
            parameters = unpack_values(f"{parameter_count}{integer}")
            yield keyword, parameters + unpack_values(f"{item_size * parameters[-1]}{real}")


def parse_ascii_commands(data):
    prefix, start, *commands, end = (text.strip() for text in data.decode("ascii").split("$$"))
    assert (prefix, start, end) == ("", "GEOMETRYSTART", "GEOMETRYEND")
    for command in commands:
        keyword, values = command.split("/")
        yield keyword, np.array(values.split(","), float)


def read_slice_file(path):
    header_bytes, data = path.read_bytes().split(b"$$HEADEREND", 1)
    assert header_bytes.startswith(b"$$HEADERSTART")
    entries = re.findall(r"\$\$([A-Z]+)/?([^\r\n]*)", header_bytes.decode("ascii"))
    header = dict(entries)
    labels = dict(text.split(",") for keyword, text in entries if keyword == "LABEL")
    unit, layers, laser = float(header["UNITS"]), [], {"POWER": None, "SPEED": None}
    parse_commands = parse_binary_commands if "BINARY" in header else parse_ascii_commands
    for keyword, values in parse_commands(data):
        if keyword == "LAYER":
            layers.append(Layer(values[0] * unit))
        elif keyword in ("POLYLINE", "HATCHES"):
            if keyword == "POLYLINE":
                part, direction, point_count, *coordinates = values
                track_type = ("hole", "outer", "open")[int(direction)]
            else:
                part, hatch_count, *coordinates = values
                track_type, point_count = "hatches", 2 * hatch_count
            points = unit * np.reshape(coordinates, (int(point_count), 2))
            track = Track(int(part), track_type, points, laser["POWER"], laser["SPEED"])
            layers[-1].tracks.append(track)
        else:
            [laser[keyword]] = values
    return SliceFile(header, {int(part): label for part, label in labels.items()}, layers)
