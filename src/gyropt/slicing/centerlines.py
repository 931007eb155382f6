"""The medial axis of the walls that are too thin for a contour.

At points along each edge, a circle that is tangent there grows until it touches another edge. Its
centre lies on the medial axis. Both sides of a wall find the same centres, so only the side that
comes first keeps them.
"""

import math

import numpy as np

from gyropt.core import jit_kernel
from gyropt.slicing.edge_pairs import collect_rows, find_edge_pairs
from gyropt.slicing.polylines import Polylines, round_to_grid
from gyropt.slicing.simplification import simplify_polylines

# Of the angle between a circle's two contacts. Under 120°, it lies in a corner of over 60°, whose
# tip is within one spot of another track.
_MAX_CONTACT_COSINE = -0.5
_MIN_STEP_UM = 5.0  # circles are one radius apart, but no closer than this
_MAX_GAP_UM = 6.0  # between two circles that a track joins; it then stays within the metal
_MIN_LOOP_CIRCLE_COUNT = 8  # with fewer, the first and the last overlap even in a straight wall
_SIMPLIFY_TOLERANCE_UM = 3.0


def build_centerlines(rings: Polylines, max_radius_um: float) -> tuple[Polylines, np.ndarray]:
    """Return lines along the walls thinner than twice `max_radius_um`, and the ring of each."""
    points, weights = rings.points_um, rings.build_weights()
    pairs = find_edge_pairs(points, weights, math.ceil(2 * max_radius_um))
    edges, ranks = np.empty((len(points), 5)), np.empty(len(points), np.int64)
    _describe_edges(points, rings.offsets, edges, ranks)
    neighbors = _list_neighbors(edges, pairs)
    arguments = edges, rings.offsets, ranks, *neighbors, max_radius_um
    circles = collect_rows(_inscribe_circles, arguments, (4 * len(points), 4), np.float64)

    centers = np.empty((2 * len(circles), 2))
    offsets, ring_indices = np.zeros((2, len(circles) + 1), np.int64)
    line_count = _join_circles(circles, centers, offsets, ring_indices)
    centers, offsets = simplify_polylines(
        centers[: offsets[line_count]], offsets[: line_count + 1], _SIMPLIFY_TOLERANCE_UM
    )
    return Polylines(round_to_grid(centers), offsets), ring_indices[:line_count]


@jit_kernel
def _describe_edges(
    points: np.ndarray, offsets: np.ndarray, edges: np.ndarray, ranks: np.ndarray
) -> None:
    """Write each edge as its start, its unit direction and its length, and rank the edges.

    A ring's ranks start at its sharpest corner, which in a thin wall is an end. The edge that is
    first is stored in place of the rank of the ring's last point.
    """
    for ring in range(len(offsets) - 1):
        first, last = offsets[ring], offsets[ring + 1] - 1
        for i in range(first, last):
            dx, dy = points[i + 1, 0] - points[i, 0], points[i + 1, 1] - points[i, 1]
            length = math.sqrt(dx * dx + dy * dy)
            edges[i, 0], edges[i, 1] = points[i, 0], points[i, 1]
            edges[i, 2], edges[i, 3], edges[i, 4] = dx / length, dy / length, length
        min_cosine, sharpest, previous = 2.0, first, last - 1
        for i in range(first, last):
            cosine = edges[previous, 2] * edges[i, 2] + edges[previous, 3] * edges[i, 3]
            if cosine < min_cosine:
                min_cosine, sharpest = cosine, i
            previous = i
        for i in range(first, last):
            ranks[i] = first + i - sharpest + (last - first) * (i < sharpest)
        ranks[last] = sharpest


@jit_kernel
def _list_neighbors(edges: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the offsets and the indices of each edge's neighbours, or none if none faces it."""
    offsets, is_faced = np.zeros(len(edges) + 1, np.int32), np.zeros(len(edges), np.int32)
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        offsets[a] += 1
        offsets[b] += 1
        is_opposed = edges[a, 2] * edges[b, 2] + edges[a, 3] * edges[b, 3] < 0
        is_faced[a] |= is_opposed
        is_faced[b] |= is_opposed
    total = 0
    for edge in range(len(edges)):
        total += offsets[edge] * is_faced[edge]
        offsets[edge] = total
    offsets[-1], neighbors = total, np.empty(total, np.int32)
    for side in range(2 * len(pairs)):
        edge = pairs[side >> 1, side & 1]
        if is_faced[edge]:
            offsets[edge] -= 1
            neighbors[offsets[edge]] = pairs[side >> 1, 1 - (side & 1)]
    return offsets, neighbors


@jit_kernel
def _inscribe_circles(
    edges: np.ndarray,
    ring_offsets: np.ndarray,
    ranks: np.ndarray,
    neighbor_offsets: np.ndarray,
    neighbors: np.ndarray,
    max_radius: float,
    circles: np.ndarray,
) -> int:
    """Write rows of x, y, the radius and the ring, in order along each ring. Return their count."""
    count = 0
    for ring in range(len(ring_offsets) - 1):
        first, last, step = ring_offsets[ring], ring_offsets[ring + 1] - 1, max_radius
        for rank in range(last - first):
            edge = ranks[last] + rank
            edge -= (last - first) * (edge >= last)
            start, stop = neighbor_offsets[edge], neighbor_offsets[edge + 1]
            nx, ny, length = -edges[edge, 3], edges[edge, 2], edges[edge, 4]
            remaining = length if stop > start else 0.0
            while remaining > 0:
                width = remaining / math.ceil(remaining / step)
                along = length - remaining + width / 2
                remaining -= width
                x, y = edges[edge, 0] + along * ny, edges[edge, 1] - along * nx
                radius, cosine, contact = max_radius, 1.0, edge
                for slot in range(start, stop):
                    other = neighbors[slot]
                    dx, dy = edges[other, 0] - x, edges[other, 1] - y
                    tx, ty = edges[other, 2], edges[other, 3]
                    height, square = nx * dx + ny * dy, dx * dx + dy * dy
                    if square < 2 * radius * height:  # the circle holds the other edge's start
                        radius, contact = square / (2 * height), other
                        cosine = 1 - height / radius
                    distance, alignment = ty * dx - tx * dy, tx * ny - ty * nx
                    if 0 < distance < radius * (1 - alignment):  # it crosses that edge's line
                        tangent = distance / (1 - alignment)
                        foot = (tangent * nx - dx) * tx + (tangent * ny - dy) * ty
                        if 0 <= foot <= edges[other, 4]:
                            radius, cosine, contact = tangent, alignment, other
                step = max(radius, _MIN_STEP_UM)
                if cosine < _MAX_CONTACT_COSINE and ranks[edge] < ranks[contact]:
                    row = min(count, len(circles) - 1)
                    circles[row, 0], circles[row, 1] = x + radius * nx, y + radius * ny
                    circles[row, 2], circles[row, 3] = radius, ring
                    count += 1
    return count


@jit_kernel
def _join_circles(
    circles: np.ndarray, centers: np.ndarray, offsets: np.ndarray, ring_indices: np.ndarray
) -> int:
    """Join the centres of consecutive circles that overlap into lines, and return their count."""
    line_count = count = ring_start = 0
    for i in range(len(circles)):
        centers[count, 0], centers[count, 1] = circles[i, 0], circles[i, 1]
        count += 1
        is_last = i + 1 == len(circles) or circles[i + 1, 3] != circles[i, 3]
        j = ring_start if is_last else i + 1
        dx, dy = circles[j, 0] - circles[i, 0], circles[j, 1] - circles[i, 1]
        is_joined = math.sqrt(dx * dx + dy * dy) <= circles[i, 2] + circles[j, 2] + _MAX_GAP_UM
        if is_last:
            if is_joined and i + 1 - ring_start >= _MIN_LOOP_CIRCLE_COUNT:
                centers[count, 0], centers[count, 1] = circles[j, 0], circles[j, 1]
                count += 1
            ring_start = i + 1
        elif is_joined:
            continue
        if count - offsets[line_count] > 1:
            ring_indices[line_count] = circles[i, 3]
            line_count += 1
            offsets[line_count] = count
        count = offsets[line_count]
    return line_count
