"""The broad phase of every test between edges: the pairs whose bounding boxes overlap."""

from collections.abc import Callable

import numpy as np

from gyropt.core import jit_kernel

# Edges are binned into horizontal strips 256 µm tall, about twice a contour's edge. Each strip is
# sorted into columns 32 µm wide, and swept along x.
_STRIP_BITS, _COLUMN_BITS = 8, 5
_TYPICAL_PAIRS_PER_EDGE = 6


def find_edge_pairs(points: np.ndarray, weights: np.ndarray, margin_um: int = 0) -> np.ndarray:
    """Return each pair of edges whose boxes lie within `margin_um`, shaped (pair, 2)."""
    capacity = _TYPICAL_PAIRS_PER_EDGE * len(points)
    return collect_rows(_sweep_strips, (points, weights, margin_um), (capacity, 2), np.int32)


def collect_rows(
    kernel: Callable[..., int], arguments: tuple, shape: tuple[int, int], dtype: type
) -> np.ndarray:
    """Return the rows that `kernel(*arguments, buffer)` writes, whose count is not known ahead.

    The kernel returns the count, and writes any rows past the buffer's end to its last row. It is
    run again with a larger buffer if `shape` was too small.
    """
    row_count, column_count = shape
    while True:
        buffer: np.ndarray = np.empty((row_count + 1, column_count), dtype)
        row_count = kernel(*arguments, buffer)
        if row_count < len(buffer):
            return buffer[:row_count]


@jit_kernel
def _sweep_strips(points: np.ndarray, weights: np.ndarray, margin: int, pairs: np.ndarray) -> int:
    if not len(points):
        return 0
    min_x, min_y, max_x, max_y = points[0, 0], points[0, 1], points[0, 0], points[0, 1]
    for i in range(len(points)):
        min_x, max_x = min(min_x, points[i, 0]), max(max_x, points[i, 0])
        min_y, max_y = min(min_y, points[i, 1]), max(max_y, points[i, 1])

    # Two counting sorts: by the column of each edge's left end, and then, stably, by strip.
    column_slots = np.zeros(((max_x - min_x) >> _COLUMN_BITS) + 2, np.int32)
    strip_slots = np.zeros(((max_y + margin - min_y) >> _STRIP_BITS) + 3, np.int32)
    for i in range(len(points) - 1):
        if weights[i]:
            y0, y1 = points[i, 1] - min_y, points[i + 1, 1] - min_y
            column_slots[((min(points[i, 0], points[i + 1, 0]) - min_x) >> _COLUMN_BITS) + 1] += 1
            strip_slots[(min(y0, y1) >> _STRIP_BITS) + 1] += 1
            strip_slots[((max(y0, y1) + margin) >> _STRIP_BITS) + 2] -= 1
    for column in range(1, len(column_slots)):
        column_slots[column] += column_slots[column - 1]
    edge_count = 0
    for strip in range(1, len(strip_slots)):
        edge_count += strip_slots[strip]
        strip_slots[strip] = strip_slots[strip - 1] + edge_count
    order = np.empty(column_slots[-1], np.int32)
    for i in range(len(points) - 1):
        if weights[i]:
            column = (min(points[i, 0], points[i + 1, 0]) - min_x) >> _COLUMN_BITS
            order[column_slots[column]] = i
            column_slots[column] += 1
    boxes = np.empty((strip_slots[-1], 5), np.int32)  # left, right, bottom, top and the edge
    for rank in range(len(order)):
        i = order[rank]
        x0, x1 = points[i, 0] - min_x, points[i + 1, 0] - min_x
        y0, y1 = points[i, 1] - min_y, points[i + 1, 1] - min_y
        bottom, top = min(y0, y1), max(y0, y1) + margin
        for strip in range(bottom >> _STRIP_BITS, (top >> _STRIP_BITS) + 1):
            slot = strip_slots[strip]
            strip_slots[strip] += 1
            boxes[slot, 0], boxes[slot, 1] = min(x0, x1), max(x0, x1) + margin
            boxes[slot, 2], boxes[slot, 3], boxes[slot, 4] = bottom, top, i

    pair_count, strip = 0, 0
    for a in range(len(boxes)):
        while a == strip_slots[strip]:  # each slot now marks the end of its strip
            strip += 1
        left, right, bottom, top = boxes[a, 0], boxes[a, 1], boxes[a, 2], boxes[a, 3]
        for b in range(a + 1, strip_slots[strip]):
            if boxes[b, 0] >> _COLUMN_BITS > right >> _COLUMN_BITS:
                break
            row, overlap_bottom = min(pair_count, len(pairs) - 1), max(bottom, boxes[b, 2])
            pairs[row, 0], pairs[row, 1] = boxes[a, 4], boxes[b, 4]
            pair_count += (  # without a branch, and only in the lowest strip that they share
                (overlap_bottom <= min(top, boxes[b, 3]))
                & (overlap_bottom >> _STRIP_BITS == strip)
                & (max(left, boxes[b, 0]) <= min(right, boxes[b, 1]))
            )
    return pair_count
