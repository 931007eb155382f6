"""Scalar fields on rectilinear grids, and the operations that compose them.

A field is a function of three ascending axes x, y and z, in mm. Its values broadcast to
(len(x), len(y), len(z)). A signed distance is negative inside.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

type GridField = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

MAX_NODE_COUNT = 12_000_000  # 48 MB, and a few seconds of work


def unite_distances(*distances_mm: np.ndarray) -> np.ndarray:
    """Return the signed distance to the union of several solids."""
    return reduce(np.minimum, distances_mm)


def unite_fields(*fields: GridField) -> GridField:
    """Return the field of the union of several signed distance fields."""
    return lambda x, y, z: unite_distances(*(field(x, y, z) for field in fields))


def limit_step_mm(bounds_mm: np.ndarray, step_mm: float) -> float:
    """Return `step_mm`, or the larger step at which the bounds hold `MAX_NODE_COUNT` nodes."""
    return max(step_mm, float(np.ptp(bounds_mm, axis=0).prod() / MAX_NODE_COUNT) ** (1 / 3))


def build_uniform_axes(
    bounds_mm: np.ndarray, step_mm: float, margin: float = 0
) -> list[np.ndarray]:
    """Return three axes that cover the bounds and `margin` steps on each side.

    Their common step is that of `limit_step_mm`.
    """
    size_mm = bounds_mm[1] - bounds_mm[0]
    step_mm = limit_step_mm(bounds_mm, step_mm)
    counts = np.ceil(size_mm / step_mm + 2 * margin - 1e-9).astype(int) + 1
    return [
        start_mm + step_mm * (np.arange(count) - margin)
        for start_mm, count in zip(bounds_mm[0], counts, strict=True)
    ]


@dataclass(frozen=True, eq=False)
class SampledField:
    """An expensive field, stored at the nodes of a grid.

    It is trilinear between the nodes, and so exact for the distance to a plane. Beyond them it is
    constant.
    """

    axes: list[np.ndarray]
    values: np.ndarray

    def __call__(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        positions = [  # as fractional node indices
            np.interp(requested, nodes, np.arange(len(nodes)))
            for requested, nodes in zip((x, y, z), self.axes, strict=True)
        ]
        window = [slice(int(position[0]), int(position[-1]) + 2) for position in positions]
        values = self.values[*window]
        for axis in (2, 1, 0):
            fraction, node = np.modf(positions[axis] - window[axis].start)
            low, high = (values.take(node.astype(int) + i, axis, mode="clip") for i in (0, 1))
            values = low + (high - low) * fraction.astype(np.float32).reshape(-1, *[1] * (2 - axis))
        return values
