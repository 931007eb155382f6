"""The stress that sets a part's fatigue life: the elastic one, averaged over a critical volume.

The stress at a notch's root grows without bound as the mesh is refined, but its mean over a ball
converges. The lattice is always homogenised, since its fatigue tests give nominal stresses.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree

from gyropt.core import ConvergenceError, format_position
from gyropt.fem import SizeField, pack_keys
from gyropt.simulation.convergence import HOMOGENIZED, MAX_ERROR, TARGET_ERROR
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import MIN_POINT_FILL, MeshSolution
from gyropt.simulation.refinement import SIZE_RATIO, refine_homogenized
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.response import CORE, FRAME, PartResponse, PeakStress
from gyropt.simulation.scale_separation import HomogenizationError

# An assumption: about the depth of an as-built surface's valleys and defects, which the published
# curves already include. The lattice's radius is half of its cell.
SOLID_RADIUS_MM = 0.2
FIXTURE_DISTANCE_MM = 2 * SOLID_RADIUS_MM  # nearer to a rigid bond, the peak is the idealisation's
MIN_STAGES, QUICK_STAGES, MAX_STAGES = 3, 4, 6  # the last has about a million elements
_MAX_CENTERS = 3000  # the most stressed ones; a ball that holds none of them is not the worst
_FOCUS_FRACTION, _MAX_FOCI = 0.8, 6  # the balls within this of the worst one get finer leaves
_FOCUS_LEAVES, _GRADING_LEAVES = 2, 3  # along a ball's radius at first; of each size around it
_BALL_POINTS_ACROSS = 8


class AveragedStress(NamedTuple):
    """The worst balls of one region under the nominal load, in falling order of stress."""

    stress_mpa: np.ndarray
    centers_mm: np.ndarray
    radius_mm: float
    leaf_stress_mpa: np.ndarray
    """Shape (leaves,), before averaging; 0 outside the region."""

    @property
    def peak(self) -> PeakStress:
        return PeakStress(float(self.stress_mpa[0]), self.centers_mm[0])


@dataclass(frozen=True, eq=False)
class CriticalStress:
    """The averaged stress of the frame and of the core, each only if the part has it.

    The core's is the uniaxial stress that loads a lattice of the mean density as near to yield.
    """

    solution: MeshSolution
    regions: dict[str, AveragedStress]
    error: float = math.inf

    @classmethod
    def from_solution(cls, solution: MeshSolution) -> Self:
        """Average the elastic stress of a homogenised solution."""
        cell_mm = solution.model.voxelization.regions.part.infill.cell_mm
        regions = {
            region: _average(solution, *fields, SOLID_RADIUS_MM if region == FRAME else cell_mm / 2)
            for region, fields in _compute_leaf_stress(solution).items()
        }
        return cls(solution, regions)

    @property
    def peaks_mpa(self) -> dict[str, float]:
        return {region: stress.peak.von_mises_mpa for region, stress in self.regions.items()}

    @property
    def response(self) -> PartResponse:
        """The elastic fields, for a figure."""
        solution = self.solution
        return PartResponse(solution, solution, HOMOGENIZED, None, solution.values, self.error, 0)


def solve_critical_stress(
    regions: PartRegions,
    material: PartMaterial,
    on_step: Callable[[], None] = lambda: None,
    *,
    is_coarse: bool = False,
) -> CriticalStress:
    """Refine the mesh round the worst balls until their stress converges, or once if `is_coarse`.

    The error includes that of homogenising the core.

    Raises
    ------
    ConvergenceError
        If the stress still changes by over 5 % on the finest mesh.
    """
    get_stress, stage_numbers = cache(CriticalStress.from_solution), count()

    def build_focus(solution: MeshSolution) -> SizeField:
        leaf_count = _FOCUS_LEAVES * SIZE_RATIO ** (next(stage_numbers) / 2)
        return _build_focus(get_stress(solution), leaf_count)

    stages = map(get_stress, refine_homogenized(regions, material, False, focus=build_focus))
    current = next(stages)
    if is_coarse:
        return current
    for stage_count in range(2, MAX_STAGES + 1):
        on_step()
        previous, current = current, next(stages)
        changes = {
            region: abs(stress_mpa / previous.peaks_mpa.get(region, math.inf) - 1)
            for region, stress_mpa in current.peaks_mpa.items()
        }
        worst = max(changes, key=changes.__getitem__)
        max_error = TARGET_ERROR if stage_count < QUICK_STAGES else MAX_ERROR
        if stage_count >= MIN_STAGES and changes[worst] <= max_error:
            error = math.hypot(
                max(changes[worst], TARGET_ERROR),
                HomogenizationError.from_solution(current.solution).total,
            )
            return CriticalStress(current.solution, current.regions, error)
    raise ConvergenceError(
        f"The averaged stress in the {worst} near "
        f"{format_position(current.regions[worst].peak.position_mm)} did not converge: the last of "
        f"{MAX_STAGES} meshes changed it by {100 * changes[worst]:.1f} % (tolerance "
        f"{100 * MAX_ERROR:g} %).",
        "Thicken or blunt that feature.",
        "shape",
    )


def _compute_leaf_stress(solution: MeshSolution) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each region's stress under the nominal load and its volume fraction, by leaf."""
    elements, state, voxelization = solution.elements, solution.elastic, solution.model.voxelization
    part, leaves = voxelization.regions.part, elements.hexahedra.leaves
    areas_mm2 = elements.fractions * solution.mesh.sizes_mm[leaves] ** 2
    is_core = elements.materials.is_porous
    adapted = solution.model.builder.adapt_strengths(elements, state.displacement_mm)
    yield_ratios = replace(solution, elements=adapted).compute_yield_ratios()
    lattice_mpa = elements.materials.max_strength_mpa / yield_ratios
    if not part.is_uniform:
        density_pct = voxelization.sample_density_pct(np.arange(len(voxelization.keys)))[leaves]
        volumes_mm3 = is_core * areas_mm2 * solution.mesh.sizes_mm[leaves]
        compute_yield_mpa = part.infill.lattice_type.compute_ideal_yield_mpa
        mean_mpa = compute_yield_mpa(np.average(density_pct, weights=volumes_mm3))
        lattice_mpa *= mean_mpa / compute_yield_mpa(density_pct)
    scale, fields = solution.model.conditions.nominal_load_n / state.load_n, {}
    for region, is_inside, stress_mpa in (
        (FRAME, ~is_core, state.elements.von_mises_n / areas_mm2),
        (CORE, is_core, lattice_mpa),
    ):
        if is_inside.any():
            weights = is_inside * elements.fractions
            fractions = solution.sum_by_leaf(weights)
            sums = solution.sum_by_leaf(weights * stress_mpa)
            fields[region] = scale * sums / fractions.clip(np.finfo(float).tiny), fractions
    return fields


def _average(
    solution: MeshSolution, stress_mpa: np.ndarray, fractions: np.ndarray, radius_mm: float
) -> AveragedStress:
    """Return the means over the region within `radius_mm` of its most stressed leaves."""
    mesh, conditions = solution.mesh, solution.model.conditions
    leaves = np.flatnonzero(fractions >= MIN_POINT_FILL * fractions.max())
    leaves = leaves[np.argsort(-stress_mpa[leaves])]
    centers_mm = mesh.centers_mm[leaves]
    if patches := conditions.held_patches:
        points_mm = np.vstack([patch.sample_points_mm(FIXTURE_DISTANCE_MM) for patch in patches])
        distances_mm, _ = KDTree(points_mm).query(
            centers_mm, distance_upper_bound=FIXTURE_DISTANCE_MM
        )
        centers_mm = centers_mm[np.isinf(distances_mm) | np.isfinite(distances_mm).all()]
    centers_mm = _thin_out(centers_mm, radius_mm / 2)[:_MAX_CENTERS]

    offsets = _list_ball_points(_BALL_POINTS_ACROSS / 2)
    points_mm = centers_mm[:, None] + offsets * 2 * radius_mm / _BALL_POINTS_ACROSS
    found = mesh.locate(points_mm.reshape(-1, 3)).reshape(len(centers_mm), -1)
    weights = fractions[found] * (found >= 0)
    means_mpa = np.vecdot(weights, stress_mpa[found]) / weights.sum(axis=1).clip(MIN_POINT_FILL)
    order = np.argsort(-means_mpa)
    return AveragedStress(means_mpa[order], centers_mm[order], radius_mm, stress_mpa)


def _build_focus(stress: CriticalStress, leaf_count: float) -> SizeField:
    """Return sizes with `leaf_count` leaves along the worst balls' radii, graded outwards."""
    sizes, max_size_mm = SizeField.empty(), stress.solution.model.voxelization.voxel_mm
    for stress_mpa, centers_mm, radius_mm, _ in stress.regions.values():
        is_near_worst = stress_mpa >= _FOCUS_FRACTION * stress_mpa[0]
        foci_mm = _thin_out(centers_mm[is_near_worst], 4 * radius_mm)[:_MAX_FOCI]
        size_mm = radius_mm / leaf_count
        while size_mm < max_size_mm:
            offsets_mm = size_mm * _list_ball_points(radius_mm / size_mm + _GRADING_LEAVES)
            points_mm = (foci_mm[:, None] + offsets_mm).reshape(-1, 3)
            sizes += SizeField(points_mm, np.full(len(points_mm), size_mm))
            size_mm *= 2
    return sizes


def _thin_out(points_mm: np.ndarray, spacing_mm: float) -> np.ndarray:
    """Return the first of the points in each cube of `spacing_mm`, in their order."""
    keys = pack_keys((points_mm - points_mm.min(axis=0)) / spacing_mm)
    return points_mm[np.sort(np.unique(keys, return_index=True)[1])]


def _list_ball_points(radius: float) -> np.ndarray:
    """Return the centres of the unit voxels within `radius` of a voxel's corner."""
    half_count = math.ceil(radius)
    points = np.indices((2 * half_count,) * 3).reshape(3, -1).T + 0.5 - half_count
    return points[np.linalg.norm(points, axis=1) <= radius]
