"""The interface of a solid body, and the two bodies with a closed form: box and cylinder."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gyropt.core import InputError
from gyropt.geometry.fields import GridField, unite_distances


class Body(Protocol):
    """A solid that can be evaluated as a signed distance field."""

    @property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z, shaped (2, 3)."""

    @property
    def volume_mm3(self) -> float: ...

    def compute_distance_mm(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, max_distance_mm: float
    ) -> np.ndarray:
        """Return the signed distance on a grid. It need be exact only up to `max_distance_mm`."""

    def build_solid_regions(self, skin_mm: float, plate_mm: float) -> GridField:
        """Return the region within `skin_mm` of the sides or `plate_mm` of the top and bottom."""


class Prism(ABC):
    """A body extruded along z, with the lowest corner of its bounding box at the origin."""

    size_mm: tuple[float, ...]

    @property
    def bounds_mm(self) -> np.ndarray:
        return np.array([(0, 0, 0), self.size_mm], float)

    @abstractmethod
    def compute_side_distance_mm(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the signed distance to the sides, shaped (x, y, 1)."""

    def compute_end_distance_mm(self, z: np.ndarray) -> np.ndarray:
        """Return the signed distance to the top and the bottom, shaped (1, 1, z)."""
        return _compute_interval_distance(z, self.size_mm[2])[None, None, :]

    def compute_distance_mm(
        self, x: np.ndarray, y: np.ndarray, z: np.ndarray, max_distance_mm: float
    ) -> np.ndarray:
        return np.maximum(self.compute_side_distance_mm(x, y), self.compute_end_distance_mm(z))

    def build_solid_regions(self, skin_mm: float, plate_mm: float) -> GridField:
        def evaluate_layers(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
            layers = [
                (self.compute_side_distance_mm(x, y), skin_mm),
                (self.compute_end_distance_mm(z), plate_mm),
            ]
            return unite_distances(
                *(-distance - thickness for distance, thickness in layers if thickness)
            )

        return evaluate_layers


@dataclass(frozen=True)
class Box(Prism):
    size_mm: tuple[float, ...]

    def __post_init__(self) -> None:
        _validate_lengths(self.size_mm, 3, "A box takes one positive length or three", "size_mm")

    @property
    def volume_mm3(self) -> float:
        return math.prod(self.size_mm)

    def compute_side_distance_mm(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x_distance = _compute_interval_distance(x, self.size_mm[0])
        y_distance = _compute_interval_distance(y, self.size_mm[1])
        return np.maximum.outer(x_distance, y_distance)[..., None]


class Cylinder(Prism):
    """A circular cylinder, from its diameter and its height."""

    def __init__(self, *lengths_mm: float) -> None:
        rule = "A cylinder takes a positive diameter and height"
        _validate_lengths(lengths_mm, 2, rule, "cylinder_mm")
        self.diameter_mm, self.height_mm = lengths_mm
        self.size_mm = self.diameter_mm, self.diameter_mm, self.height_mm

    @property
    def volume_mm3(self) -> float:
        return math.pi / 4 * self.diameter_mm**2 * self.height_mm

    def compute_side_distance_mm(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        radius = self.diameter_mm / 2
        return (np.hypot.outer(x - radius, y - radius) - radius).astype(np.float32)[..., None]


def _validate_lengths(lengths_mm: tuple[float, ...], count: int, rule: str, field: str) -> None:
    if len(lengths_mm) != count or not all(0 < length < math.inf for length in lengths_mm):
        given = " × ".join(f"{length:g}" for length in lengths_mm)
        raise InputError(f"{rule}, got {f'{given} mm' if given else 'none'}.", field=field)


def _compute_interval_distance(axis: np.ndarray, length: float) -> np.ndarray:
    """Return the signed distance to the interval from 0 to `length`."""
    return np.maximum(-axis, axis - length).astype(np.float32)
