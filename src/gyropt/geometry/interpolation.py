"""Interpolation of values at scattered points, as a field over a part."""

import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import KDTree

from gyropt.core import InputError
from gyropt.geometry.density import SAMPLE_COUNT
from gyropt.geometry.fields import SampledField, build_uniform_axes

MAX_POINT_COUNT = 100_000  # more are averaged in bins, since triangulating them takes minutes
MIN_COVERAGE = 0.5  # of the part's length, along at least one axis that the points span
_MERGE_TOLERANCE_MM = 1e-5  # points this close are one
_NEIGHBOR_COUNT = 12  # of the points through which a plane is fitted, to extrapolate
_RANK_TOLERANCE = 1e-4  # of the points' largest singular value: they do not span a smaller one


def interpolate_points(
    positions_mm: np.ndarray, values: np.ndarray, bounds_mm: np.ndarray
) -> SampledField:
    """Return a field that is linear between the points, and near their values beyond them.

    Points that lie in a plane or on a line give a field that is constant across it.

    Parameters
    ----------
    positions_mm : ndarray, shape (points, 3)
    values : ndarray, shape (points,)
    bounds_mm : ndarray, shape (2, 3)
        The part's bounding box.

    Raises
    ------
    InputError
        If the points do not cover the part.
    """
    _validate_coverage(positions_mm, bounds_mm)
    if field := _match_regular_grid(positions_mm, values):
        return field

    size_mm = np.ptp(bounds_mm, axis=0)
    bin_mm = (size_mm.prod() / MAX_POINT_COUNT) ** (1 / 3)
    if len(values) > MAX_POINT_COUNT:
        # Outside the part the bins grow, since only the nearest points there matter.
        clipped_mm = positions_mm.clip(*bounds_mm)
        outside_mm = positions_mm - clipped_mm
        bins = (clipped_mm - bounds_mm[0]) / bin_mm + np.arcsinh(outside_mm / bin_mm)
    else:
        bins = positions_mm / _MERGE_TOLERANCE_MM
    labels = np.unique(np.rint(bins), axis=0, return_inverse=True)[1]
    *coordinates, values = (
        np.bincount(labels, column) / np.bincount(labels) for column in (*positions_mm.T, values)
    )
    axes = build_uniform_axes(bounds_mm, min(size_mm.max() / SAMPLE_COUNT, bin_mm))
    nodes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    node_values = _interpolate_linear(np.stack(coordinates, axis=1), values, nodes.reshape(-1, 3))
    return SampledField(axes, node_values.reshape(nodes.shape[:3]).astype(np.float32))


def _match_regular_grid(positions_mm: np.ndarray, values: np.ndarray) -> SampledField | None:
    """Return the values on their own grid, if the points fill one, as those of a scan do."""
    rounded = np.rint(positions_mm.T / _MERGE_TOLERANCE_MM)
    axes, indices = zip(*(np.unique(row, return_inverse=True) for row in rounded), strict=True)
    grid_shape = [len(axis) for axis in axes]
    if np.prod(grid_shape, dtype=float) != len(values):
        return None
    grid = np.full(grid_shape, np.nan, np.float32)
    grid[indices] = values
    if not np.isfinite(grid).all():
        return None
    return SampledField([_MERGE_TOLERANCE_MM * axis for axis in axes], grid)


def _interpolate_linear(points: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the values at `queries`, interpolated in the subspace that the points span."""
    center = points.mean(axis=0)
    _, singular_values, basis = np.linalg.svd(points - center, full_matrices=False)
    basis = basis[singular_values >= _RANK_TOLERANCE * singular_values[0]]
    points, queries = (points - center) @ basis.T, (queries - center) @ basis.T
    if len(basis) == 1:
        order = np.argsort(points[:, 0])
        return np.interp(queries[:, 0], points[order, 0], values[order])

    result = LinearNDInterpolator(points, values)(queries)
    is_outside = np.isnan(result)
    result[is_outside] = _extrapolate_linear(points, values, queries[is_outside])
    return result


def _extrapolate_linear(points: np.ndarray, values: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the least-squares plane of each query's neighbours, clipped to their values."""
    neighbors = KDTree(points).query(queries, min(_NEIGHBOR_COUNT, len(points)))[1]
    centroids, samples = points[neighbors].mean(axis=1), values[neighbors]
    slopes = np.linalg.pinv(points[neighbors] - centroids[:, None], rcond=0.05) @ samples[..., None]
    plane = samples.mean(axis=1) + np.sum(slopes[..., 0] * (queries - centroids), axis=1)
    return plane.clip(samples.min(axis=1), samples.max(axis=1))


def _validate_coverage(positions_mm: np.ndarray, bounds_mm: np.ndarray) -> None:
    """Raise for points in another unit or origin, which would give a nearly uniform lattice."""
    min_mm, max_mm = positions_mm.min(axis=0), positions_mm.max(axis=0)
    overlap_mm = np.minimum(max_mm, bounds_mm[1]) - np.maximum(min_mm, bounds_mm[0])
    coverage = (overlap_mm / np.ptp(bounds_mm, 0))[max_mm - min_mm > _MERGE_TOLERANCE_MM]
    if coverage.max(initial=0) < MIN_COVERAGE or coverage.min() <= 0:
        points, part = (
            " to ".join(f"({', '.join(f'{mm:.4g}' for mm in corner)})" for corner in corners)
            for corners in ((min_mm, max_mm), bounds_mm)
        )
        raise InputError(
            f"The field's points, from {points} mm, do not cover the part, from {part} mm.",
            "Give them in the part's own coordinates, and write their unit in the headers.",
            "field",
        )
