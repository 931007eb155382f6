"""Measurement of a cell's sizes by the spheres inscribed in its solid and in its pores.

Lengths are fractions of the cell's edge, and points are shaped (point, 3).
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.stats import qmc

from gyropt.core import LevelSetFunction
from gyropt.unit_cell.level_set import LevelSet

# Symmetry puts the centres of pores and necks on multiples of 1/8, so this grid contains them.
_GRID_SIZE = 24
_NODES = np.indices([_GRID_SIZE] * 3).reshape(3, -1).T / _GRID_SIZE
_FACE_POINT_COUNT, _SOLID_POINT_COUNT = 8_000, 2_000
_DIFFERENCE_STEP = 1e-7
_MAX_NEWTON_STEP = 0.05  # keeps a point from jumping to another branch of the surface


class FeatureSizes(NamedTuple):
    """The mean and minimum wall or strut, the widest pore and the narrowest throat (diameters)."""

    mean_wall: float
    min_wall: float
    pore: float
    throat: float


def measure_size_table(level_set: LevelSet, row_count: int) -> dict[str, np.ndarray]:
    """Return the columns `density_pct` and those of `FeatureSizes`, between the density limits."""
    min_pct, max_pct = level_set.density_limits_pct
    # Necks and throats change fastest near the limits, so the rows are densest there.
    fractions = np.sin(np.linspace(0, np.pi / 2, row_count)) ** 2
    densities_pct = (min_pct + (max_pct - min_pct) * fractions).round(2)
    sizes = np.array([measure_sizes(level_set, density_pct) for density_pct in densities_pct])
    return {"density_pct": densities_pct, **dict(zip(FeatureSizes._fields, sizes.T, strict=True))}


def measure_sizes(level_set: LevelSet, density_pct: float) -> FeatureSizes:
    """Return the feature sizes at one density."""
    level = float(level_set.compute_level(density_pct))
    face_levels = [sign * level for sign in reversed(level_set.labyrinth_signs)]
    solid = _ImplicitSolid(level_set.surface.field, face_levels)
    g = solid.evaluate(_NODES).reshape([_GRID_SIZE] * 3)
    diameters = 2 * solid.compute_distance(_NODES).reshape(g.shape)
    if level_set.is_sheet:
        walls = _sample_wall_thickness(solid)
        mean_wall, min_wall = walls.mean(), walls.min()
    else:
        mean_wall = _sample_local_thickness(solid, density_pct).mean()
        min_wall = _find_percolation_diameter(diameters * (g <= level))
    labyrinths = [diameters * (sign * g > level) for sign in level_set.labyrinth_signs]
    return FeatureSizes(
        mean_wall=float(mean_wall),
        min_wall=float(min_wall),
        pore=float(np.max(labyrinths)),
        throat=min(map(_find_percolation_diameter, labyrinths)),
    )


class _ImplicitSolid:
    """The region of a unit cell under one level of g, or between two ascending levels."""

    def __init__(self, field: LevelSetFunction, face_levels: list[float]) -> None:
        self._field = field
        *_, self._min_level, self._max_level = -np.inf, *face_levels
        self.faces: dict[float, KDTree] = {}
        for level in face_levels:
            points = self.project(_sample_cell(_FACE_POINT_COUNT), level, step_count=20)
            points = points[np.abs(self.evaluate(points) - level) < 1e-9]
            self.faces[level] = KDTree(_wrap_points(points), leafsize=64, boxsize=1)

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        return self._field(*(2 * np.pi * points.T))

    def contains(self, points: np.ndarray) -> np.ndarray:
        g = self.evaluate(points)
        return (self._min_level < g) & (g < self._max_level)

    def compute_gradient(self, points: np.ndarray) -> np.ndarray:
        g = self.evaluate(points)
        differences = [self.evaluate(points + step) - g for step in _DIFFERENCE_STEP * np.eye(3)]
        return np.stack(differences, 1) / _DIFFERENCE_STEP

    def project(self, points: np.ndarray, level: float, step_count: int) -> np.ndarray:
        """Return the points moved on to g = `level` by Newton's method."""
        for _ in range(step_count):
            gradient = self.compute_gradient(points)
            step = (self.evaluate(points) - level) / np.sum(gradient**2, axis=1).clip(1e-18)
            points = points - (step[:, None] * gradient).clip(-_MAX_NEWTON_STEP, _MAX_NEWTON_STEP)
        return points

    def compute_face_offsets(self, points: np.ndarray, level: float) -> np.ndarray:
        """Return the shortest vector to each point from the face g = `level`."""
        face = self.faces[level]
        nearest = face.data[face.query(_wrap_points(points))[1]]
        normal = self.compute_gradient(nearest)
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        offset = (points - nearest + 0.5) % 1 - 0.5
        # The closest point lies between the samples: move along the tangent plane, then project.
        nearest = points - normal * np.sum(offset * normal, axis=1, keepdims=True)
        return _select_shortest([offset, points - self.project(nearest, level, step_count=2)])

    def compute_offsets(self, points: np.ndarray) -> np.ndarray:
        """Return the shortest vector to each point from any face."""
        return _select_shortest([self.compute_face_offsets(points, level) for level in self.faces])

    def compute_distance(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.compute_offsets(points), axis=1)


def _sample_wall_thickness(sheet: _ImplicitSolid) -> np.ndarray:
    """Return a sheet's thickness at points that are uniform by area on its mid-surface."""
    # Points within a constant distance of g = 0 cover that surface uniformly.
    points = _sample_cell(50 * _SOLID_POINT_COUNT)
    slope = np.linalg.norm(sheet.compute_gradient(points), axis=1)
    is_near = np.abs(sheet.evaluate(points)) / slope < 0.005
    points = sheet.project(points[is_near], 0, step_count=3)
    offsets = [sheet.compute_face_offsets(points, level) for level in sheet.faces]
    return np.linalg.norm(offsets, axis=2).sum(axis=0)


def _sample_local_thickness(solid: _ImplicitSolid, density_pct: float) -> np.ndarray:
    """Return, at uniform points of the solid, the widest inscribed sphere that contains each."""
    points = _sample_cell(round(_SOLID_POINT_COUNT * 100 / density_pct))
    points = points[solid.contains(points)]
    # Bisect on how far a sphere that touches the nearest face can grow before it meets another.
    direction = solid.compute_offsets(points)
    depth = np.linalg.norm(direction, axis=1)
    direction /= depth[:, None]
    shift, step = np.zeros_like(depth), 3 * depth.max()
    for _ in range(11):
        step /= 2
        centers = points + (shift + step)[:, None] * direction
        is_inscribed = solid.compute_distance(centers) > 0.995 * (depth + shift + step)
        shift += step * (is_inscribed & solid.contains(centers))
    centers = np.vstack([points + shift[:, None] * direction, _NODES[solid.contains(_NODES)]])
    radii = solid.compute_distance(centers)
    thickness = 2 * radii[: len(points)]
    members = KDTree(points, boxsize=1).query_ball_point(_wrap_points(centers), radii)
    for indices, radius in zip(members, radii, strict=True):
        thickness[indices] = np.maximum(thickness[indices], 2 * radius)
    return thickness


def _find_percolation_diameter(diameters: np.ndarray) -> float:
    """Return the widest sphere that can pass from cell to cell, given the widest at each node."""
    tiled, thresholds = np.tile(diameters, (2, 2, 2)), np.unique(diameters)

    def is_blocked(diameter: float) -> bool:
        labels = ndimage.label(tiled >= diameter, np.ones((3, 3, 3)))[0]
        return not np.any((labels[:_GRID_SIZE] == labels[_GRID_SIZE:]) & (labels[_GRID_SIZE:] > 0))

    return float(thresholds[bisect_left(thresholds, True, key=is_blocked) - 1])


def _select_shortest(vectors: list[np.ndarray]) -> np.ndarray:
    """Return, row by row, the shortest of several arrays of vectors."""
    return np.choose(np.linalg.norm(vectors, axis=2, keepdims=True).argmin(axis=0), vectors)


def _sample_cell(point_count: int) -> np.ndarray:
    return qmc.Halton(3, seed=0).random(point_count)


def _wrap_points(points: np.ndarray) -> np.ndarray:
    return points % 1 % 1  # twice, because -1e-20 % 1 rounds to 1
