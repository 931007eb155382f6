"""The resolution and the level offset of a mesh, both calibrated on one unit cell.

The resolution bounds the facets' distance from the exact surface. The level offset then makes the
facets enclose the designed volume.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gyropt.core import ConvergenceError, InputError
from gyropt.meshing.blocks import ALL_FACES_CLOSED, BlockField, MeshBlock, mesh_block
from gyropt.meshing.remeshing import DIFFERENCE_STEP
from gyropt.unit_cell import LevelSet, UnitCell

METAL_PHASE = 0  # the other phases are the signs of the pore labyrinths
MIN_RESOLUTION, MAX_RESOLUTION = 8, 128
TOLERANCE_MM = 0.01  # a third of a powder particle's diameter
_TOLERANCE_WALL_FRACTION = 0.2  # so that a thin wall's two faces never intersect
_TOLERANCE_SAFETY_FACTOR = 0.97  # the maximum deviation lies between the measured points
_MAX_DEFAULT_RESOLUTION = 64
_TYPICAL_MAX_CURVATURE = 5  # of a face, in a cell of unit size
_MAX_SAG_WALL_FRACTION = 0.35  # with more sag, a wall's two faces could intersect
# The samples across a neck or a throat that preserve it. One along a cube's diagonal needs most.
_MIN_SAMPLES_ACROSS = {"gyroid": 1.25, "primitive": 1.5}
_DEFAULT_MIN_SAMPLES_ACROSS = 1.8
# The pores' grid starts this many samples before the part, so that the pores extend outside it and
# the grid planes miss the round coordinates of CAD faces.
_PORE_GRID_OFFSET = 1.37
_LEVEL_OFFSET_TOLERANCE_PCT = 0.002
_MAX_ROOT_ITERATIONS = 30  # false position needs about four
# The barycentric coordinates at which a triangle is measured: corners, edge midpoints, centroid.
_MEASURED_POINTS = np.vstack([np.eye(3), (1 - np.eye(3)) / 2, np.full(3, 1 / 3)])


@dataclass(frozen=True)
class Sampling:
    """The meshing parameters that all cells of a part share."""

    resolution: int
    """Samples along a unit cell."""
    is_remeshed: bool = True
    is_csg: bool = False
    """Whether the pores are meshed, to be subtracted from the part, instead of the metal."""

    @property
    def cell_origin(self) -> float:
        """The distance in samples from the grid's origin to the first cell's, along each axis."""
        return _PORE_GRID_OFFSET if self.is_csg else 0.0

    def get_phases(self, cell: UnitCell) -> tuple[int, ...]:
        """Return what is meshed: METAL_PHASE, or the pores at g > t (+1) and g < −t (−1)."""
        return cell.level_set.labyrinth_signs if self.is_csg else (METAL_PHASE,)

    def build_field(
        self,
        cell: UnitCell,
        phase: int,
        planes: tuple[np.ndarray, ...],
        closed_faces: tuple[bool, ...],
        level: np.ndarray,
        level_offset: np.ndarray,
        boundary_distance: np.ndarray | None = None,
    ) -> BlockField:
        """Return one phase's field on a block. `level` and `level_offset` are the metal's."""
        level_set, sign = cell.level_set, 1
        if phase != METAL_PHASE:
            # The labyrinth ±g > t is the network ∓g < −t.
            level_set, sign = LevelSet("network", level_set.surface), -phase
            level, level_offset = -level, -level_offset
        return BlockField(
            level_set,
            self.resolution,
            planes,
            closed_faces,
            level,
            level_offset,
            boundary_distance,
            sign,
            self.cell_origin,
            self.is_remeshed,
        )


def select_sampling(
    cells: tuple[UnitCell, ...], cell_mm: float, resolution: int | None, is_csg: bool
) -> Sampling:
    """Return the sampling at `resolution`, or else the coarsest that meets the tolerance.

    Raises
    ------
    InputError
        If `resolution`, or every allowed resolution, is too coarse for one of `cells`.
    """
    critical_cell = max(cells, key=compute_min_resolution)
    min_resolution = compute_min_resolution(critical_cell)
    label = f"{critical_cell.level_set} of {critical_cell.density_pct:.4g} %"
    if min_resolution > MAX_RESOLUTION:
        raise InputError(
            f"A {label} has necks or throats so narrow that it needs a resolution of "
            f"{min_resolution}, and the limit is {MAX_RESOLUTION}.",
            "Move the density 1 point towards 50 %.",
            "density_pct",
        )
    if resolution is None:
        default = max(find_default_resolution(cell, cell_mm, is_csg) for cell in cells)
        return Sampling(default, is_csg=is_csg)
    if resolution not in range(min_resolution, MAX_RESOLUTION + 1):
        raise InputError(
            f"A {label} needs a resolution from {min_resolution} to {MAX_RESOLUTION}, "
            f"not {resolution}.",
            field="resolution",
        )
    # At twice the resolution that the tolerance requires, plain marching cubes is accurate enough.
    is_remeshed = resolution < 2 * _compute_resolution_for_sag(TOLERANCE_MM / cell_mm)
    return Sampling(int(resolution), is_remeshed, is_csg)


def compute_min_resolution(cell: UnitCell) -> int:
    """Return the resolution below which a neck could break, a throat close or a wall invert."""
    # A sheet's two faces are clipped separately, so its walls need not span a sample.
    min_width = cell.throat if cell.level_set.is_sheet else min(cell.min_wall, cell.throat)
    min_samples = _MIN_SAMPLES_ACROSS.get(cell.level_set.surface.name, _DEFAULT_MIN_SAMPLES_ACROSS)
    sag_resolution = _compute_resolution_for_sag(_MAX_SAG_WALL_FRACTION * cell.min_wall)
    return max(math.ceil(max(min_samples / min_width, sag_resolution)), MIN_RESOLUTION)


@lru_cache(maxsize=256)
def find_default_resolution(cell: UnitCell, cell_mm: float, is_csg: bool = False) -> int:
    """Return the lowest resolution at which the measured deviation is within the tolerance."""
    tolerance = min(TOLERANCE_MM / cell_mm, _TOLERANCE_WALL_FRACTION * cell.min_wall)
    tolerance *= _TOLERANCE_SAFETY_FACTOR
    resolution = max(compute_min_resolution(cell), int(_compute_resolution_for_sag(tolerance)))
    while resolution < _MAX_DEFAULT_RESOLUTION:
        ratio = measure_deviation(cell, Sampling(resolution, is_csg=is_csg)) / tolerance
        if ratio <= 1:
            break
        # The deviation falls as 1/n², but not monotonically, so take a third of the implied step.
        estimate = int(resolution * ratio ** (1 / 6))
        resolution = min(max(estimate, resolution + 1), _MAX_DEFAULT_RESOLUTION)
    return resolution


@lru_cache(maxsize=16)
def mesh_unit_cell(
    cell: UnitCell, sampling: Sampling, level_offset: float
) -> list[tuple[BlockField, MeshBlock]]:
    """Return the field and the mesh of each phase of one cell, closed on all six faces."""
    planes = (np.arange(sampling.resolution + 1.0),) * 3
    levels = np.full((1, 1, 1), cell.level), np.full((1, 1, 1), level_offset)
    fields = [
        sampling.build_field(cell, phase, planes, ALL_FACES_CLOSED, *levels)
        for phase in sampling.get_phases(cell)
    ]
    return [(field, mesh_block(field)) for field in fields]


@lru_cache(maxsize=256)
def find_level_offset(cell: UnitCell, sampling: Sampling) -> float:
    """Return the level offset at which the cell's mesh has the designed density."""

    def compute_density_pct(level_offset: float) -> float:
        phases = mesh_unit_cell(cell, sampling, level_offset)
        volume = sum(block.compute_signed_volumes().sum() for _, block in phases)
        fraction = volume / sampling.resolution**3
        return 100 * (1 - fraction if sampling.is_csg else fraction)

    return solve_level_shift(cell, compute_density_pct, _LEVEL_OFFSET_TOLERANCE_PCT)


def count_surface_triangles(cell: UnitCell, sampling: Sampling) -> int:
    """Return one cell's triangle count, without the caps on its six faces."""
    return sum(int(_is_curved(*phase).sum()) for phase in mesh_unit_cell(cell, sampling, 0.0))


def measure_deviation(cell: UnitCell, sampling: Sampling) -> float:
    """Return the facets' maximum distance from the exact surface, relative to the cell size.

    The area-weighted mean distance is subtracted first, since the level offset removes it.
    """
    distances, areas = [], []
    steps = DIFFERENCE_STEP * np.eye(3, dtype=np.float32)
    for field, block in mesh_unit_cell(cell, sampling, 0.0):
        is_curved = _is_curved(field, block)
        points = (_MEASURED_POINTS @ block.corners[..., is_curved]).astype(np.float32)
        g = field.evaluate(*points)
        differences = [field.evaluate(*points + step[:, None, None]) - g for step in steps]
        gradient_norm = np.linalg.norm(differences, axis=0).mean(axis=0) / DIFFERENCE_STEP
        distances.append((field.level_set.transform_field(g) - field.level.item()) / gradient_norm)
        areas.append(np.linalg.norm(block.area_vectors[:, is_curved], axis=0))
    distance = np.hstack(distances)
    # The edge-midpoint rule integrates a quadratic exactly.
    distance -= np.average(distance[3:6].mean(axis=0), weights=np.hstack(areas))
    return float(np.abs(distance).max()) / sampling.resolution


def solve_level_shift(
    cell: UnitCell, compute_density_pct: Callable[[float], float], tolerance_pct: float
) -> float:
    """Return the shift of the level or its offset at which a mesh has the cell's density.

    This is the Illinois variant of false position. SciPy's root finders take longer to import than
    a whole cube takes to mesh.

    Raises
    ------
    ConvergenceError
        If no shift brings `compute_density_pct(shift)` within `tolerance_pct` of the density.
    """
    residual = compute_density_pct(0.0) - cell.density_pct
    # To bracket the root, start with the change of level that the residual implies, and double it.
    step = cell.level - float(cell.level_set.compute_level(cell.density_pct + residual))
    shift, bracket_shift, bracket_residual = 0.0, 0.0, residual
    for _ in range(_MAX_ROOT_ITERATIONS):
        if abs(residual) < tolerance_pct:
            return shift
        if residual * bracket_residual > 0:
            new_shift, step = shift + step, 2 * step
        else:
            new_shift = shift - residual * (shift - bracket_shift) / (residual - bracket_residual)
        new_residual = compute_density_pct(new_shift) - cell.density_pct
        if new_residual * residual < 0:
            bracket_shift, bracket_residual = shift, residual
        else:
            bracket_residual /= 2
        shift, residual = new_shift, new_residual
    raise ConvergenceError(
        f"The mesh's density did not converge to {cell.density_pct:g} % in {_MAX_ROOT_ITERATIONS} "
        f"iterations (residual {abs(residual):.2g} points, tolerance {tolerance_pct:g}).",
        "Choose another resolution, or more cells.",
        "resolution",
    )


def _compute_resolution_for_sag(sag: float) -> float:
    """Return the n at which a chord of length 1/n has this sag, κ/8n², in a cell of unit size."""
    return math.sqrt(_TYPICAL_MAX_CURVATURE / 8 / sag)


def _is_curved(field: BlockField, block: MeshBlock) -> np.ndarray:
    """Return a mask of the triangles that lie in no face of the block."""
    a, b, c = field.compute_face_masks(block.vertices)[block.triangles.T]
    return a & b & c == 0
