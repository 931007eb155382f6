"""Relative density that varies with position: linear grades and arbitrary fields."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gyropt.core import InputError
from gyropt.geometry.fields import GridField, SampledField, build_uniform_axes
from gyropt.geometry.shape import Shape

type DensityFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""The density in % at x, y and z in mm, which are arrays of one shape."""

GRADES = ("x", "y", "z", "radius", "depth")
SAMPLE_COUNT = 64  # along a part's longest side: finer than any grade that a lattice can follow


@dataclass(frozen=True)
class DensityField:
    """A relative density in %, defined everywhere.

    Attributes
    ----------
    evaluate_pct : GridField
        Its values lie between the two `ends_pct`.
    ends_pct : (float, float)
        The first and the last density of a grade; the minimum and maximum of any other field.
    name : str
        One of `GRADES`, or "field".
    """

    evaluate_pct: GridField
    ends_pct: tuple[float, float]
    name: str

    def scale(self, factor: float) -> DensityField:
        """Return this field multiplied by `factor`."""
        first_pct, last_pct = (factor * end_pct for end_pct in self.ends_pct)
        return DensityField(
            lambda *axes: factor * self.evaluate_pct(*axes), (first_pct, last_pct), self.name
        )

    def compute_mean_pct(self, shape: Shape) -> float:
        """Return the mean over the shape's core."""
        x, y, z = [
            low + (high - low) * (np.arange(SAMPLE_COUNT) + 0.5) / SAMPLE_COUNT
            for low, high in shape.bounds_mm.T
        ]
        step_mm = min(shape.size_mm) / SAMPLE_COUNT
        weights = np.clip(0.5 - shape.evaluate_regions(x, y, z, step_mm).core_mm / step_mm, 0, 1)
        densities_pct = np.broadcast_to(self.evaluate_pct(x, y, z), weights.shape)
        return float(np.average(densities_pct, weights=weights))


def build_graded_field(
    shape: Shape, ends_pct: tuple[float, float], grade: str, depth_mm: float | None = None
) -> DensityField:
    """Return a linear grade along an axis, out from the z axis, or from the surface inwards.

    A grade by depth ends at `depth_mm`, or else at the deepest point.
    """
    if grade not in GRADES:
        raise InputError(f"A grade is one of {', '.join(GRADES)}, not {grade!r}.", field="grade")
    (first_pct, last_pct), origin_mm, size_mm = ends_pct, shape.bounds_mm[0], shape.size_mm
    relative_depth = _sample_relative_depth(shape, depth_mm) if grade == "depth" else None

    def evaluate_pct(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        relative = np.ix_(*((mm - origin_mm[i]) / size_mm[i] for i, mm in enumerate((x, y, z))))
        if relative_depth:
            fraction = relative_depth(x, y, z)
        elif grade == "radius":
            fraction = np.hypot(2 * relative[0] - 1, 2 * relative[1] - 1)
        else:
            fraction = relative[GRADES.index(grade)]
        return first_pct + fraction.clip(0, 1) * (last_pct - first_pct)

    return DensityField(evaluate_pct, ends_pct, grade)


def build_function_field(shape: Shape, function: DensityFunction) -> DensityField:
    """Return the field of a function, which may have any value or NaN outside the core."""

    def evaluate_grid(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        nodes = np.meshgrid(x, y, z, indexing="ij")
        return np.broadcast_to(np.asarray(function(*nodes), float), nodes[0].shape)

    return clip_to_core_range(shape, evaluate_grid)


def clip_to_core_range(shape: Shape, field: GridField) -> DensityField:
    """Return `field` clipped to its range in the core. NaN becomes the middle of that range."""
    min_pct, max_pct = compute_core_range(shape, field)

    def evaluate_pct(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.nan_to_num(field(x, y, z), nan=(min_pct + max_pct) / 2).clip(min_pct, max_pct)

    return DensityField(evaluate_pct, (min_pct, max_pct), "field")


def compute_core_range(shape: Shape, field: GridField) -> tuple[float, float]:
    """Return the minimum and the maximum of `field` within one sampling step of the core."""
    longest_mm = max(shape.size_mm)
    x, y, z = [
        np.linspace(low, high, int(SAMPLE_COUNT * (high - low) / longest_mm) + 2)
        for low, high in shape.bounds_mm.T
    ]
    step_mm = longest_mm / SAMPLE_COUNT
    envelope_mm, solid_mm = shape.evaluate_envelope_and_solid(x, y, z, 2 * step_mm)
    values = field(x, y, z)
    is_finite = np.isfinite(values)
    if (is_invalid := (envelope_mm < 0) & (solid_mm > 0) & ~is_finite).any():
        i, j, k = np.argwhere(is_invalid)[0]
        raise InputError(
            f"The field is not a number at ({x[i]:.3g}, {y[j]:.3g}, {z[k]:.3g}) mm.",
            "It must be finite everywhere in the core.",
            "field",
        )
    values = values[(envelope_mm <= step_mm) & (solid_mm > -step_mm) & is_finite]
    return round(float(values.min()), 4), round(float(values.max()), 4)


def _sample_relative_depth(shape: Shape, depth_mm: float | None) -> SampledField:
    """Return the depth under the surface, divided by `depth_mm` or else by the maximum depth."""
    if depth_mm is not None and not 0 < depth_mm < np.inf:
        raise InputError(
            f"The depth of a grade must be finite and above 0 mm, got {depth_mm:g}.",
            field="grade_depth_mm",
        )
    max_depth_mm = min(min(shape.size_mm) / 2, depth_mm or np.inf)
    x, y, z = axes = build_uniform_axes(shape.bounds_mm, max_depth_mm / 16, margin=1)
    depths_mm = -shape.envelope.compute_distance_mm(x, y, z, 1.25 * max_depth_mm)
    return SampledField(axes, depths_mm / (depth_mm or depths_mm.max()))
