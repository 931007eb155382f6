"""A planar region: how its rings nest into faces, and which faces of two regions overlap."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gyropt.core import expand_ranges, jit_kernel
from gyropt.formats import SLICE_UNIT_MM
from gyropt.slicing.edge_pairs import find_edge_pairs
from gyropt.slicing.polylines import Polylines

EXTERIOR = -1
_CHAIN_LENGTH = 6  # in edges: two rings need only one contact, so most chains are never opened


@dataclass(frozen=True, eq=False)
class Region:
    """The metal of one layer, and the voids between it.

    Face i is the connected area just inside ring i: metal if the ring runs counter-clockwise, and
    otherwise a void. An array over the faces ends with the unbounded one, at index `EXTERIOR`.
    """

    rings: Polylines
    """They are simple, do not cross, and have the metal on their left."""

    @property
    def area_mm2(self) -> float:
        return float(self.rings.areas_um2.sum()) * SLICE_UNIT_MM**2

    @cached_property
    def is_metal(self) -> np.ndarray:
        """For each face, whether it is metal."""
        return np.concatenate((self.rings.areas_um2 > 0, [False]))

    @cached_property
    def parents(self) -> np.ndarray:
        """For each ring, the face just outside it."""
        return self.locate_points(self.probes_um, np.arange(len(self.rings)))

    @cached_property
    def probes_um(self) -> np.ndarray:
        """A point on each ring that lies on no other, shaped (ring, 2)."""
        points, starts = self.rings.points_um, self.rings.offsets[:-1]
        return (points.take(starts, axis=0) + points.take(starts + 1, axis=0)) / 2

    @cached_property
    def face_areas_mm2(self) -> np.ndarray:
        """The area of each face, without its holes. The exterior's is infinite."""
        areas_mm2 = np.concatenate((np.abs(self.rings.areas_um2) * SLICE_UNIT_MM**2, [np.inf]))
        np.subtract.at(areas_mm2, self.parents, areas_mm2[:-1].copy())
        return areas_mm2

    def locate_points(
        self, points_um: np.ndarray, ignored_rings: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the face that contains each point, without the ring that each one ignores."""
        faces = np.full(len(points_um), EXTERIOR)
        rings, order = self.rings, points_um[:, 1].argsort()
        _find_innermost_rings(
            rings.points_um,
            rings.offsets,
            rings.areas_um2,
            points_um.take(order, axis=0),
            order,
            faces.copy() if ignored_rings is None else ignored_rings,
            faces,
        )
        return faces

    def find_chord_um(self, face: int) -> np.ndarray:
        """Return a face's longest horizontal chord at its mid-height, shaped (2 ends, 2 axes)."""
        points, offsets = self.rings.points_um, self.rings.offsets
        rings = [
            points[offsets[ring] : offsets[ring + 1]].T
            for ring in (face, *(self.parents == face).nonzero()[0])
        ]
        chord_y = (rings[0][1].min() + rings[0][1].max()) / 2
        crossings = []
        for x, y in rings:
            is_above = y > chord_y
            for i in (is_above[1:] != is_above[:-1]).nonzero()[0]:
                crossings.append(x[i] + (chord_y - y[i]) * (x[i + 1] - x[i]) / (y[i + 1] - y[i]))
        crossings.sort()
        chords = zip(crossings[::2], crossings[1::2], strict=True)
        return np.array([(x, chord_y) for x in max(chords, key=lambda ends: ends[1] - ends[0])])


def find_overlaps(upper: Region, lower: Region) -> tuple[np.ndarray, np.ndarray]:
    """Return the faces of `upper` and of `lower` that touch, metal on metal or void on void.

    Two faces overlap if their rings meet, or if a ring of one lies within the other. A pair may
    occur more than once.
    """
    a, b = _find_touching_rings(upper.rings, lower.rings).T
    upper_hosts, lower_hosts = (
        upper.locate_points(lower.probes_um),
        lower.locate_points(upper.probes_um),
    )
    outside_a, outside_b = upper.parents[a], lower.parents[b]
    upper_faces = np.concatenate(
        (
            *(a, a, outside_a, outside_a),
            *(np.arange(len(upper.rings)), upper.parents, upper_hosts, upper_hosts, [EXTERIOR]),
        )
    )
    lower_faces = np.concatenate(
        (
            *(b, outside_b, b, outside_b),
            *(lower_hosts, lower_hosts, np.arange(len(lower.rings)), lower.parents, [EXTERIOR]),
        )
    )
    is_alike = upper.is_metal[upper_faces] == lower.is_metal[lower_faces]
    return upper_faces[is_alike], lower_faces[is_alike]


def _find_touching_rings(upper: Polylines, lower: Polylines) -> np.ndarray:
    """Return pairs of an upper and a lower ring that have a point in common, shaped (pair, 2)."""
    rings = upper + lower
    chain_counts = (rings.point_counts + _CHAIN_LENGTH - 2) // _CHAIN_LENGTH
    ring_indices, steps = expand_ranges(np.zeros_like(chain_counts), chain_counts)
    starts = rings.offsets[ring_indices] + _CHAIN_LENGTH * steps
    stops = np.minimum(starts + _CHAIN_LENGTH, rings.offsets[ring_indices + 1] - 1)
    chains = np.column_stack([starts, stops, ring_indices])
    boxes = Polylines(np.empty((2 * len(chains), 2), np.int32), 2 * np.arange(len(chains) + 1))
    _bound_chains(rings.points_um, chains, boxes.points_um)  # each box is given by its diagonal
    pairs = find_edge_pairs(boxes.points_um, boxes.build_weights())
    contacts = np.empty((len(pairs), 2), np.int64)
    return contacts[: _test_chains(rings.points_um, chains, pairs, len(upper), contacts)]


@jit_kernel
def _find_innermost_rings(
    points: np.ndarray,
    offsets: np.ndarray,
    areas: np.ndarray,
    queries: np.ndarray,
    query_indices: np.ndarray,
    ignored_rings: np.ndarray,
    faces: np.ndarray,
) -> None:
    """Count each ring's crossings of a ray to the left of each query. They are sorted by y."""
    is_inside = np.zeros(len(queries), np.int32)
    cursor = 0  # the count of the queries below the current point
    for ring in range(len(offsets) - 1):
        first, stop = len(queries), 0
        for i in range(offsets[ring], offsets[ring + 1]):
            x, y, previous = points[i, 0], points[i, 1], cursor
            while cursor < len(queries) and queries[cursor, 1] < y:
                cursor += 1
            while cursor and queries[cursor - 1, 1] >= y:
                cursor -= 1
            first, stop = min(first, cursor), max(stop, cursor)
            if i > offsets[ring]:
                dx, dy = x - points[i - 1, 0], y - points[i - 1, 1]
                for q in range(min(previous, cursor), max(previous, cursor)):
                    is_inside[q] ^= (dx * (queries[q, 1] - y) < dy * (queries[q, 0] - x)) == (
                        dy > 0
                    )
        for q in range(first, stop):
            if is_inside[q]:
                is_inside[q], index = 0, query_indices[q]
                is_innermost = faces[index] < 0 or abs(areas[ring]) < abs(areas[faces[index]])
                if is_innermost and ring != ignored_rings[index]:
                    faces[index] = ring


@jit_kernel
def _bound_chains(points: np.ndarray, chains: np.ndarray, corners: np.ndarray) -> None:
    for chain in range(len(chains)):
        for axis in range(2):
            low = high = points[chains[chain, 1], axis]
            for i in range(chains[chain, 0], chains[chain, 1]):
                low, high = min(low, points[i, axis]), max(high, points[i, axis])
            corners[2 * chain, axis], corners[2 * chain + 1, axis] = low, high


@jit_kernel
def _test_chains(
    points: np.ndarray,
    chains: np.ndarray,
    pairs: np.ndarray,
    upper_count: int,
    contacts: np.ndarray,
) -> int:
    """Write (upper ring, lower ring) where chains meet. The first `upper_count` rings are upper."""
    partners = np.zeros(len(chains), np.int32)  # each ring's last contact, to skip most repeats
    contact_count = 0
    for pair in range(len(pairs)):
        first, second = (
            min(pairs[pair, 0], pairs[pair, 1]) >> 1,
            max(pairs[pair, 0], pairs[pair, 1]) >> 1,
        )
        upper, lower = chains[first, 2], chains[second, 2]
        is_known = (partners[upper] == lower + 1) | (partners[lower] == upper + 1)
        if is_known | (upper >= upper_count) | (lower < upper_count):
            continue
        is_touching = False
        for a in range(chains[first, 0], chains[first, 1]):
            adx, ady = points[a + 1, 0] - points[a, 0], points[a + 1, 1] - points[a, 1]
            for b in range(chains[second, 0], chains[second, 1]):
                x0, y0 = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
                x1, y1 = points[b + 1, 0] - points[a, 0], points[b + 1, 1] - points[a, 1]
                side0, side1 = adx * y0 - ady * x0, adx * y1 - ady * x1
                if (min(side0, side1) > 0) | (max(side0, side1) < 0):
                    continue
                if side0 == side1:  # collinear: compare the projections
                    u0, u1 = adx * x0 + ady * y0, adx * x1 + ady * y1
                    is_touching |= (max(u0, u1) >= 0) & (min(u0, u1) <= adx * adx + ady * ady)
                else:
                    start_side = x0 * y1 - y0 * x1
                    end_side = start_side + side0 - side1
                    is_touching |= (min(start_side, end_side) <= 0) & (
                        max(start_side, end_side) >= 0
                    )
        if is_touching:
            partners[upper], partners[lower] = lower + 1, upper + 1
            contacts[contact_count, 0], contacts[contact_count, 1] = upper, lower - upper_count
            contact_count += 1
    return contact_count
