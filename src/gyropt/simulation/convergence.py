"""The choice of a method for a part, and refinement until its result converges."""

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from gyropt.core import ConvergenceError, InputError, format_position
from gyropt.geometry import Part
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import MeshSolution
from gyropt.simulation.refinement import (
    LEAF_RATIO,
    SIZE_RATIO,
    build_resolved_model,
    compute_error_indicators,
    refine_homogenized,
    refine_resolved,
)
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.response import PartResponse
from gyropt.simulation.scale_separation import HomogenizationError, ResolvedZone

RESOLVED, HOMOGENIZED = METHODS = "resolved", "homogenised"
MIXED = "mixed"

TARGET_ERROR, MAX_ERROR = 0.025, 0.05
# Refinement goes on to the target while a stage takes seconds, and to the maximum error up to the
# limit, at which a stage takes about 6 GB. A homogenised leaf costs three times a resolved one.
QUICK_LEAVES = {HOMOGENIZED: 200_000, RESOLVED: 600_000}
MAX_LEAVES = {HOMOGENIZED: 4_000_000, RESOLVED: 12_000_000}
MAX_HOMOGENIZATION_ERROR = 0.03  # above it, the lattice is resolved by default
MIXED_REMAINING_ERROR = 0.025  # what the homogenised rest of a mixed model may contribute
MIN_MIXED_LEAVES = 1_000_000  # a smaller model is resolved throughout
MAX_OPTIONAL_LEAVES = 2_000_000  # resolving is not worth more if homogenised is within MAX_ERROR

# The coarsest grid that holds a lattice together: voxels along a cell, and across its thinnest wall
MIN_RESOLUTION = 11
MIN_WALL_VOXELS = {"sheet": 1.0, "network": 2.2}
_CUT_VOXEL_LAYER = 0.6  # the cut voxels add this thickness, in voxels, to each side of a wall
_SURFACE_DENSITY = {"sheet": 7.0, "network": 3.0}  # wall area per unit cell, within a quarter
# At this resolution the cut-voxel correction leaves this error, which refinement may not show.
_RESIDUAL_ERROR, _RESIDUAL_RESOLUTION = 0.02, 16
_MIN_ERRORS = 0.002, 0.01  # what the solver's tolerances leave of the stiffness and the yield load


class _Estimate(NamedTuple):
    values: np.ndarray
    """The stiffness in N/mm and, if it was asked for, the yield load in N."""
    error: float


def solve_part(
    regions: PartRegions,
    material: PartMaterial,
    *,
    method: str | None = None,
    resolution: int | None = None,
    strength: bool = False,
    on_step: Callable[[], None] = lambda: None,
) -> PartResponse:
    """Load a part on ever finer meshes, until the discretisation error is small.

    Parameters
    ----------
    method : {"resolved", "homogenised"}, optional
        By default the core is resolved wherever its homogenisation error would matter.
    resolution : int, optional
        The minimum number of voxels along a unit cell. Without a `method`, it implies "resolved".
    on_step : callable
        Called after each mesh. It may raise to stop.

    Raises
    ------
    ConvergenceError
        If the error cannot be brought within 5 % inside the size limits.
    """
    part, method = regions.part, method or (RESOLVED if resolution else None)
    max_voxel_mm = math.inf
    if method == HOMOGENIZED and resolution:
        max_voxel_mm = part.infill.cell_mm / resolution
        _validate_size(part.shape.volume_mm3 / max_voxel_mm**3, resolution, 1, HOMOGENIZED)
    stages = refine_homogenized(regions, material, strength, max_voxel_mm)
    coarse, solution = next(stages), next(stages)
    estimate = HomogenizationError.from_solution(solution)
    method, zone = (method, estimate.select_all()) if method else _choose_method(part, estimate)
    if method == HOMOGENIZED:
        stages = chain([coarse, solution], stages)
        solution, result = _refine(stages, _extrapolate, HOMOGENIZED, on_step)
        return PartResponse(solution, coarse, method, None, *result, estimate.total)
    solution, result = _solve_resolved(solution, zone, resolution, on_step)
    resolution = round(part.infill.cell_mm / solution.model.voxelization.voxel_mm)
    return PartResponse(solution, coarse, method, resolution, *result, zone.remaining_error)


def _solve_resolved(
    homogenized: MeshSolution,
    zone: ResolvedZone,
    resolution: int | None,
    on_step: Callable[[], None],
) -> tuple[MeshSolution, _Estimate]:
    """Refine a model whose lattice is resolved in `zone`, starting from a homogenised solution."""
    part = homogenized.model.voxelization.regions.part
    first = _choose_first_resolution(part, zone, resolution)
    lattice_fraction = homogenized.core_energy_fraction * (part.density_range_pct[0] < 100)

    def add_residual(change: float, stage: int) -> float:
        ratio = _RESIDUAL_RESOLUTION / (first * SIZE_RATIO**stage)
        return math.hypot(change, lattice_fraction * _RESIDUAL_ERROR * ratio**2)

    def estimate_error(history: list[np.ndarray]) -> _Estimate:
        change = _compute_change(history, -1) if len(history) > 1 else math.inf
        return _Estimate(history[-1], add_residual(change, len(history) - 1))

    stages = refine_resolved(homogenized, first, zone)
    if zone.remaining_error and homogenized.estimate:
        # A mixed model is large, and plasticity takes three quarters of its time. So the next
        # stage is elastic at first, and twice its change stands for that of the yield load too.
        model, second = build_resolved_model(homogenized, first, zone), first * SIZE_RATIO
        elastic = model.solve(homogenized.material, previous=homogenized)
        on_step()
        stiffness_n_mm = next(refine_resolved(elastic, second, zone, 2)).stiffness_n_mm
        solution = model.add_yield_point(elastic, homogenized)
        assert solution.estimate
        error = add_residual(2 * (stiffness_n_mm / solution.stiffness_n_mm - 1), 0)
        if error <= MAX_ERROR:
            return solution, _Estimate(np.array([stiffness_n_mm, solution.estimate.load_n]), error)
        stages = chain([solution], refine_resolved(solution, second, zone, 2))
    return _refine(stages, estimate_error, RESOLVED, on_step, is_fixed=bool(resolution))


def parse_method(name: str) -> str:
    method = name.strip().lower().replace("ized", "ised")
    if method not in METHODS:
        raise InputError(f"method must be {' or '.join(METHODS)}, got {name!r}.", field="method")
    return method


def compute_min_resolution(part: Part) -> float:
    """Return the voxels along a unit cell with which a resolved solve starts."""
    is_solid = part.density_range_pct[0] >= 100
    return 1 if is_solid else max(MIN_RESOLUTION, _compute_wall_resolution(part))


def _compute_wall_resolution(part: Part) -> float:
    """Return the fewest voxels along a unit cell that hold the thinnest wall together."""
    return (
        MIN_WALL_VOXELS[part.infill.lattice_type.architecture]
        * part.infill.cell_mm
        / part.infill.min_wall_mm
    )


def _estimate_leaf_count(part: Part, zone: ResolvedZone, resolution: float) -> float:
    cut_fraction = (
        _CUT_VOXEL_LAYER * _SURFACE_DENSITY[part.infill.lattice_type.architecture] / resolution
    )
    fill = min(np.mean(part.density_range_pct) / 100 + cut_fraction, 1)
    return float(fill * zone.core_volume_mm3 * (resolution / part.infill.cell_mm) ** 3)


def _choose_method(part: Part, estimate: HomogenizationError) -> tuple[str, ResolvedZone]:
    whole, resolution = estimate.select_all(), SIZE_RATIO * compute_min_resolution(part)
    if estimate.total <= MAX_HOMOGENIZATION_ERROR:
        return HOMOGENIZED, whole
    if _estimate_leaf_count(part, whole, resolution) <= MIN_MIXED_LEAVES:
        return RESOLVED, whole
    zone = estimate.select_zone(MIXED_REMAINING_ERROR)
    leaf_count = _estimate_leaf_count(part, zone, resolution)
    if estimate.total <= MAX_ERROR and leaf_count > MAX_OPTIONAL_LEAVES:
        return HOMOGENIZED, whole
    if leaf_count > MAX_LEAVES[RESOLVED]:
        raise ConvergenceError(
            f"The core near {format_position(estimate.worst_position_mm)} is too thin, or too "
            f"unevenly loaded, to homogenise within {100 * MAX_ERROR:g} % (estimated error "
            f"{100 * estimate.total:.0f} %). Resolving it takes {leaf_count / 1e6:,.0f} million "
            f"elements, and the limit is {MAX_LEAVES[RESOLVED] / 1e6:g} million.",
            "Simulate a section of the part, or accept that error with the homogenised method.",
            ("method", "cell_mm"),
        )
    return (MIXED if zone.remaining_error else RESOLVED), zone


def _choose_first_resolution(part: Part, zone: ResolvedZone, resolution: int | None) -> float:
    """Return the first of two resolutions, one of which is `resolution` if that is given."""
    minimum = first = compute_min_resolution(part)
    if resolution and resolution < _compute_wall_resolution(part):
        raise InputError(
            f"The wall of {part.infill.min_wall_mm:.2g} mm is too thin for "
            f"resolution {resolution}.",
            f"Use a resolution of {math.ceil(minimum)} or more, or leave it out.",
            "resolution",
        )
    if resolution:
        is_second = resolution >= SIZE_RATIO * minimum
        first = resolution / SIZE_RATIO if is_second else max(resolution, minimum)
    second = SIZE_RATIO * first
    _validate_size(_estimate_leaf_count(part, zone, second), second, SIZE_RATIO * minimum, RESOLVED)
    return first


def _validate_size(leaf_count: float, resolution: float, minimum: float, method: str) -> None:
    if leaf_count <= MAX_LEAVES[method]:
        return
    maximum = math.floor(0.95 * resolution * math.cbrt(MAX_LEAVES[method] / leaf_count))
    raise InputError(
        f"At a resolution of {resolution:.0f}, the {method} part has {leaf_count / 1e6:,.1f} "
        f"million elements, and the limit is {MAX_LEAVES[method] / 1e6:g} million.",
        f"Use a resolution of {maximum}."
        if maximum >= minimum
        else "Leave the method and the resolution out.",
        "resolution" if maximum >= minimum else ("method", "resolution"),
    )


def _compute_change(history: list[np.ndarray], index: int) -> float:
    return float(np.abs(history[index] / history[index - 1] - 1).max())


def _extrapolate(history: list[np.ndarray]) -> _Estimate:
    """Extrapolate at second order, and bound the error by what first order would leave.

    The change before the last counts too, since two grids can agree by chance.
    """
    if len(history) < 3:
        return _Estimate(history[-1], math.inf)
    second_order, first_order = (1 / (SIZE_RATIO**order - 1) for order in (2, 1))
    change = max(_compute_change(history, -1), _compute_change(history, -2) / SIZE_RATIO**3)
    values = history[-1] + second_order * (history[-1] - history[-2])
    return _Estimate(values, (first_order - second_order) * change)


def _refine(
    stages: Iterator[MeshSolution],
    estimate_error: Callable[[list[np.ndarray]], _Estimate],
    method: str,
    on_step: Callable[[], None],
    *,
    is_fixed: bool = False,
) -> tuple[MeshSolution, _Estimate]:
    """Take stages until the error is small. If `is_fixed`, any error under the maximum is."""
    history = []
    for solution in stages:
        on_step()
        history.append(solution.values)
        values, error = estimate_error(history)
        next_leaves = LEAF_RATIO * len(solution.mesh.keys)
        is_quick = next_leaves <= QUICK_LEAVES[method] and not is_fixed
        if error <= (TARGET_ERROR if is_quick else MAX_ERROR):
            return solution, _Estimate(values, max(error, *_MIN_ERRORS[: len(values)]))
        if next_leaves > MAX_LEAVES[method] and math.isfinite(error):
            break
    raise ConvergenceError(
        f"The result did not converge: on {len(solution.mesh.keys) / 1e6:.2g} million elements its "
        f"error is still {100 * error:.1f} %, and must be under {100 * MAX_ERROR:g} %. Most of it "
        f"arises in {_describe_worst_feature(solution)}.",
        "Thicken or blunt that feature, or simulate a section of the part.",
        "shape",
    )


def _describe_worst_feature(solution: MeshSolution) -> str:
    leaf = int(compute_error_indicators(solution).argmax())
    solid, core, _, _ = solution.model.voxelization.fractions
    feature = "the solid" if solid[leaf] > core[leaf] else "the lattice"
    if leaf in (points := solution.model.loading.points).leaves:
        entries = solution.model.conditions.entries
        index = points.entries[points.leaves == leaf][0]
        feature += f" under {entries[index].patch.name if entries else 'a platen'}"
    return f"{feature} near {format_position(solution.mesh.centers_mm[leaf])}"
