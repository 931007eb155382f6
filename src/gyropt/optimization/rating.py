"""The rating of a part: its simulated responses, as a surrogate and as converged solves.

The search reads a surrogate, which interpolates a few solves on a coarse mesh. Each candidate then
gets a solve of its own part, and the surrogate is scaled to pass through that result.
"""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from gyropt.core import (
    COMPRESSION,
    LATTICE_MODULUS,
    MODULUS_SCATTER,
    STIFFNESS,
    YIELD,
    Interval,
    run_concurrently,
)
from gyropt.geometry import (
    DensityField,
    FieldSource,
    Part,
    Polyhedron,
    Shape,
    build_part,
    load_density_field,
)
from gyropt.meshing import check_part_and_mesh
from gyropt.optimization.responses import CaseResults, SimulatedResponse, get_responses
from gyropt.optimization.surrogate import (
    Correction,
    ResponseCurve,
    StressCurve,
    StressKey,
    Surrogate,
)
from gyropt.physics import MIN_WALL_MM
from gyropt.simulation import (
    HOMOGENIZED,
    MIN_THICKNESS_CELLS,
    BoundaryConditions,
    CriticalStress,
    HomogenizationError,
    MeshSolution,
    NoLoadPathError,
    PartMaterial,
    PartModel,
    PartRegions,
    PartResponse,
    refine_homogenized,
    solve_critical_stress,
    solve_part,
    voxelize,
)
from gyropt.unit_cell import PRINTED_MODULUS_RATIO, LatticeType

ESTIMATED = "estimated"
TRANSFER_ERROR = 0.02  # of a coarse solve that is scaled by another candidate's converged one
_CELL_STEP_MM, _MIN_CELL_MM = 0.05, 0.5
_CURVE_DENSITIES_PCT = np.array([12.0, 30, 65])  # the curves are nearly linear between these
_REFERENCE_DENSITY_PCT = 35.0
_REFERENCE_CELL_FRACTION = 0.7  # of `PartRating.max_cell_mm`


class CoreLattice(NamedTuple):
    """A candidate's lattice and its median printed properties. The density is the core's mean."""

    lattice_type: LatticeType
    density_pct: float
    cell_mm: float
    modulus_mpa: float
    yield_mpa: float

    @property
    def geometry(self) -> tuple[LatticeType, float, float]:
        """The arguments of `PartRating.get_part`."""
        return self.lattice_type, self.density_pct, self.cell_mm

    @property
    def properties_mpa(self) -> dict[str, float]:
        return {LATTICE_MODULUS: self.modulus_mpa, YIELD: self.yield_mpa}


@dataclass(frozen=True, eq=False)
class CandidateRating:
    """A surrogate that passes through the solve of one candidate's part."""

    lattice: CoreLattice
    surrogate: Surrogate
    results: CaseResults
    """Converged or, if the candidate was only estimated, on the coarse mesh."""
    stresses: Mapping[BoundaryConditions, CriticalStress] = dataclasses.field(default_factory=dict)
    """Of each case that is cycled, if the candidate was verified."""

    @property
    def responses(self) -> dict[BoundaryConditions, PartResponse]:
        """The converged solve of each load case. It is empty if the candidate was estimated."""
        results = self.results.items()
        return {case: result for case, result in results if isinstance(result, PartResponse)}

    @property
    def method(self) -> str:
        methods = dict.fromkeys(response.method for response in self.responses.values())
        return ", ".join(methods) or ESTIMATED


class Grading(NamedTuple):
    """The user's field as densities of one lattice type, and its mean over the core."""

    field: DensityField
    mean_pct: float


class PartRating:
    """Cached simulations of one shape in its load cases, with any lattice in its core.

    Parameters
    ----------
    shape, cases
        The part, and the load cases in which it is rated.
    strength_scatter
        The yield strength of the solid metal, over the alloy's nominal one.
    field
        A grading of the core, which each candidate scales to its own mean density.
    cycled_cases
        Those of `cases` whose critical stress is needed, for fatigue.
    cell_bounds_mm, min_wall_mm
        The problem's limits on the unit cell size and the wall thickness.
    on_step
        Called before each solve.

    Attributes
    ----------
    max_cell_mm
        The largest cell that fits the core.
    surrogates
        The surrogate that the search uses for each lattice type.
    get_part, get_failed_checks
        Cached functions of a lattice type, a density and a cell size.
    """

    def __init__(
        self,
        shape: Shape,
        cases: Sequence[BoundaryConditions],
        strength_scatter: Interval[float],
        *,
        field: FieldSource | None = None,
        cycled_cases: Iterable[BoundaryConditions] = (),
        cell_bounds_mm: tuple[float, float] = (0, math.inf),
        min_wall_mm: float = MIN_WALL_MM,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.shape, self.field, self.strength_scatter = shape, field, strength_scatter
        self.cases, self._on_step = tuple(cases), on_step
        self.contact = next((case.contact for case in cases if case.contact), None)
        modes = {case.mode for case in cases}
        self.responses = [r for r in get_responses(SimulatedResponse) if r.mode in modes]
        self.max_cell_mm = _compute_max_cell_mm(shape)
        self._reference_cell_mm = float(
            np.clip(_REFERENCE_CELL_FRACTION * self.max_cell_mm, *cell_bounds_mm)
        )
        self.surrogates: dict[LatticeType, Surrogate] = {}
        self._coarse_surrogates: dict[tuple, Surrogate] = {}
        # Every later coarse solve of a case has its leaf sizes, and starts from its displacements.
        self._first_solutions: dict[BoundaryConditions, MeshSolution] = {}
        # By response: the last converged result over its coarse one.
        self._corrections: dict[str, Correction] = {}
        self._cycled_cases = tuple(cycled_cases)
        self._stress_corrections: dict[StressKey, Correction] = {}
        self.get_grading = cache(self._compute_grading)
        self.get_part = cache(self._build_part)
        self.get_failed_checks = cache(
            lambda *geometry: check_part_and_mesh(self.get_part(*geometry), min_wall_mm)
        )
        self._frame_stiffness_kn_mm: dict[tuple, float] = {}
        self._get_regions = cache(
            lambda case, *geometry: PartRegions(self.get_part(*geometry), case)
        )
        self._get_coarse_solution = cache(self._solve_coarse)

    def get_density_ratios(self, lattice_type: LatticeType) -> tuple[float, float]:
        """Return the core's minimum and maximum density, over its mean."""
        if not (grading := self.get_grading(lattice_type)):
            return 1, 1
        min_pct, max_pct = sorted(grading.field.ends_pct)
        return min_pct / grading.mean_pct, max_pct / grading.mean_pct

    def get_build_size(self, lattice_type: LatticeType) -> tuple[float, float, float]:
        """Return the volumes of core and of solid in mm³, and the height in mm."""
        solution = self._get_coarse_solution(
            self.cases[0], self.get_reference_lattice(lattice_type)
        )
        voxelization = solution.model.voxelization
        volumes_mm3, fractions = voxelization.mesh.sizes_mm**3, voxelization.fractions
        core_mm3, solid_mm3 = volumes_mm3 @ fractions.core, volumes_mm3 @ fractions.solid
        return float(core_mm3), float(solid_mm3), self.shape.size_mm[2]

    def get_reference_lattice(self, lattice_type: LatticeType) -> CoreLattice:
        """Return the typical lattice on which the search's first surrogate is built."""
        min_pct, max_pct = lattice_type.density_limits_pct
        min_ratio, max_ratio = self.get_density_ratios(lattice_type)
        density_pct = max(_REFERENCE_DENSITY_PCT, 1.2 * min_pct / min_ratio)
        density_pct = min(density_pct, 0.999 * max_pct / max_ratio)
        properties_mpa = map(float, _compute_typical_properties_mpa(lattice_type, density_pct))
        return CoreLattice(lattice_type, density_pct, self._reference_cell_mm, *properties_mpa)

    def get_surrogate(self, lattice_type: LatticeType) -> Surrogate:
        """Return the search's surrogate for `lattice_type`, which is built on first use."""
        if lattice_type not in self.surrogates:
            coarse = self._get_coarse_surrogate(self.get_reference_lattice(lattice_type))
            self.surrogates[lattice_type] = coarse.scale(self._corrections).scale_stresses(
                self._stress_corrections
            )
        return self.surrogates[lattice_type]

    def with_surrogate(self, lattice_type: LatticeType, surrogate: Surrogate) -> PartRating:
        """Return a copy that shares the cached solves, and searches with `surrogate`."""
        rating = copy.copy(self)
        rating.surrogates = {lattice_type: surrogate}
        return rating

    def verify_candidate(self, lattice: CoreLattice) -> CandidateRating:
        """Rate a candidate by the converged solver. Later estimates are scaled by its result."""
        material, coarse = self._build_material(lattice), self._solve_coarse_cases(lattice)

        def solve_case(case: BoundaryConditions) -> PartResponse:
            regions = self._get_regions(case, *lattice.geometry)
            return solve_part(regions, material, strength=True, on_step=self._on_step)

        converged, stresses = run_concurrently(
            [partial(self._map_cases, solve_case), partial(self._solve_stresses, lattice)]
        )
        for (case, region), curve in self._get_coarse_surrogate(lattice).stress_curves.items():
            if stress_mpa := stresses[case].peaks_mpa.get(region):
                factor = stress_mpa / float(curve.evaluate(lattice.modulus_mpa)[0])
                self._stress_corrections[case, region] = Correction(factor, stresses[case].error)
        for response in self.responses:
            case, value = response.find_worst_case(converged)
            result = converged[case]
            self._corrections[response.name] = Correction(
                value / response.find_worst_case(coarse)[1],
                math.hypot(result.discretization_error, result.homogenization_error),
            )
        rating = self._build_rating(lattice, converged, self._corrections)
        return dataclasses.replace(rating, stresses=stresses)

    def estimate_candidate(self, lattice: CoreLattice) -> CandidateRating:
        """Rate a candidate by a coarse solve of its own part, scaled like the last verified one."""
        coarse, corrections = self._solve_coarse_cases(lattice), {}
        errors = {case: HomogenizationError.from_solution(coarse[case]).total for case in coarse}
        for response in self.responses:
            (factor, error), (case, _) = (
                self._corrections[response.name],
                response.find_worst_case(coarse),
            )
            corrections[response.name] = Correction(
                factor, math.hypot(error, TRANSFER_ERROR, errors[case])
            )
        return self._build_rating(lattice, coarse, corrections)

    def solve_elastic(self, case: BoundaryConditions, lattice: CoreLattice) -> PartResponse:
        """Return a homogenised elastic solve, for a figure of the stress."""
        regions = self._get_regions(case, *lattice.geometry)
        return solve_part(regions, self._build_material(lattice), method=HOMOGENIZED)

    def get_frame_stiffness_kn_mm(self, lattice: CoreLattice) -> float | None:
        """Return the converged stiffness of the part's solid regions, if it is compressed."""
        if self.cases[0].mode != COMPRESSION:
            return None
        key = self._get_frame_key(lattice)
        if key not in self._frame_stiffness_kn_mm:
            self._frame_stiffness_kn_mm[key] = self._solve_frame_kn_mm(lattice)
        return self._frame_stiffness_kn_mm[key]

    def prefetch(self, first: CoreLattice, others: Sequence[CoreLattice]) -> None:
        """Solve what the candidates will need. It may run beside the first one's verification."""
        self.get_frame_stiffness_kn_mm(first)
        for lattice in others:
            for case in self.cases:
                self._get_coarse_solution(case, lattice)

    def _solve_frame_kn_mm(self, lattice: CoreLattice) -> float:
        regions = self._get_regions(self.cases[0], *lattice.geometry)
        with suppress(NoLoadPathError):
            material = PartMaterial(lattice_modulus_scale=0)
            response = solve_part(regions, material, method=HOMOGENIZED, on_step=self._on_step)
            return response.results[STIFFNESS]
        return 0.0

    def _get_frame_key(self, lattice: CoreLattice) -> tuple:
        """Return a key that lattices of one type share if their parts have the same solid."""
        return lattice.lattice_type, *self.get_part(*lattice.geometry).thin_features

    def _compute_grading(self, lattice_type: LatticeType) -> Grading | None:
        if self.field is None:
            return None
        field = load_density_field(self.field, self.shape, lattice_type)
        return Grading(field, field.compute_mean_pct(self.shape))

    def _build_part(self, lattice_type: LatticeType, density_pct: float, cell_mm: float) -> Part:
        field = None
        if grading := self.get_grading(lattice_type):
            field = grading.field.scale(density_pct / grading.mean_pct)
        return build_part(
            lattice_type,
            None if field else density_pct,
            cell_mm=cell_mm,
            shape=self.shape,
            field=field,
        )

    def _build_material(self, lattice: CoreLattice) -> PartMaterial:
        lattice_type, density_pct = lattice.lattice_type, lattice.density_pct
        return PartMaterial(
            float(lattice.modulus_mpa / lattice_type.compute_ideal_modulus_mpa(density_pct)),
            float(lattice.yield_mpa / lattice_type.compute_ideal_yield_mpa(density_pct)),
            self.strength_scatter.median,
        )

    def _map_cases[T](
        self, solve: Callable[[BoundaryConditions], T]
    ) -> dict[BoundaryConditions, T]:
        results = run_concurrently(partial(solve, case) for case in self.cases)
        return dict(zip(self.cases, results, strict=True))

    def _solve_coarse_cases(self, lattice: CoreLattice) -> dict[BoundaryConditions, MeshSolution]:
        return self._map_cases(lambda case: self._get_coarse_solution(case, lattice))

    def _solve_coarse(self, case: BoundaryConditions, lattice: CoreLattice) -> MeshSolution:
        self._on_step()
        regions, material = (
            self._get_regions(case, *lattice.geometry),
            self._build_material(lattice),
        )
        if (first := self._first_solutions.get(case)) is None:
            self._first_solutions[case] = next(refine_homogenized(regions, material, strength=True))
            return self._first_solutions[case]
        template = first.model.voxelization
        voxelization = voxelize(regions, template.requested_voxel_mm, template.sizes)
        return PartModel(voxelization).solve(material, strength=True, previous=first)

    def _get_coarse_surrogate(self, lattice: CoreLattice) -> Surrogate:
        """Return the coarse curves for this lattice type and frame, thin features included."""
        key = self._get_frame_key(lattice)
        if key not in self._coarse_surrogates:
            self._coarse_surrogates[key] = self._build_coarse_surrogate(lattice)
        return self._coarse_surrogates[key]

    def _build_coarse_surrogate(self, lattice: CoreLattice) -> Surrogate:
        """Solve the coarse mesh with an empty core, and with each of `_CURVE_DENSITIES_PCT`."""
        starts = self._solve_coarse_cases(lattice)
        min_pct, _ = lattice.lattice_type.density_limits_pct
        moduli_mpa, yields_mpa = _compute_typical_properties_mpa(
            lattice.lattice_type, min_pct + _CURVE_DENSITIES_PCT * (1 - min_pct / 100)
        )

        cores = [
            lattice._replace(modulus_mpa=modulus_mpa, yield_mpa=yield_mpa)
            for modulus_mpa, yield_mpa in zip(moduli_mpa, yields_mpa, strict=True)
        ]

        def solve_curve(case: BoundaryConditions) -> list[MeshSolution | None]:
            def solve_point(model: PartModel, core: CoreLattice) -> MeshSolution:
                self._on_step()
                return model.solve(self._build_material(core), strength=True, previous=starts[case])

            model, frame = starts[case].model, None
            with suppress(NoLoadPathError):
                frame = solve_point(PartModel(model.voxelization.remove_lattice()), lattice)
            return [frame, *(solve_point(model, core) for core in cores)]

        solutions = self._map_cases(solve_curve)
        frames, *points = (
            {case: point for case in self.cases if (point := solutions[case][index])}
            for index in range(1 + len(cores))
        )
        lattice_mpa = {LATTICE_MODULUS: np.append(0, moduli_mpa), YIELD: np.append(0, yields_mpa)}
        solid_scatter = {LATTICE_MODULUS: MODULUS_SCATTER, YIELD: self.strength_scatter}
        curves = {}
        for response in self.responses:
            name, values = response.lattice_property, [math.inf if response.is_decreasing else 0.0]
            if all(case in frames for case in self.cases if case.mode == response.mode):
                values = [response.find_worst_case(frames)[1]]
            values += [response.find_worst_case(point)[1] for point in points]
            curves[response.name] = ResponseCurve.from_points(
                name,
                lattice_mpa[name],
                np.array(values),
                solid_scatter[name],
                response.is_decreasing,
            )
        return Surrogate(curves, self._build_stress_curves(lattice, cores))

    def _build_stress_curves(
        self, lattice: CoreLattice, cores: Sequence[CoreLattice]
    ) -> dict[StressKey, StressCurve]:
        """Solve each cycled case for each of `cores`, on a coarse mesh of the part of `lattice`."""
        moduli_mpa, curves = np.array([core.modulus_mpa for core in cores]), {}
        for case, stress in self._solve_stresses(lattice, is_coarse=True).items():
            model, start = stress.solution.model, stress.solution
            solutions = (model.solve(self._build_material(core), previous=start) for core in cores)
            peaks_mpa = [CriticalStress.from_solution(solution).peaks_mpa for solution in solutions]
            for region in stress.regions:
                curves[case, region] = StressCurve(
                    moduli_mpa, np.array([p[region] for p in peaks_mpa])
                )
        return curves

    def _solve_stresses(
        self, lattice: CoreLattice, *, is_coarse: bool = False
    ) -> dict[BoundaryConditions, CriticalStress]:
        material = self._build_material(lattice)
        return {
            case: solve_critical_stress(
                self._get_regions(case, *lattice.geometry),
                material,
                self._on_step,
                is_coarse=is_coarse,
            )
            for case in self._cycled_cases
        }

    def _build_rating(
        self, lattice: CoreLattice, results: CaseResults, corrections: Mapping[str, Correction]
    ) -> CandidateRating:
        """Scale the surrogate to pass through the candidate's coarse solve times `corrections`."""
        surrogate, coarse = self._get_coarse_surrogate(lattice), self._solve_coarse_cases(lattice)
        medians, scales = surrogate.compute_medians(lattice.properties_mpa), {}
        for response in self.responses:
            factor, error = corrections[response.name]
            ratio = response.find_worst_case(coarse)[1] / float(medians[response.name])
            scales[response.name] = Correction(factor * ratio, error)
        return CandidateRating(
            lattice, surrogate.scale(scales).scale_stresses(self._stress_corrections), results
        )


def _compute_typical_properties_mpa(
    lattice_type: LatticeType, density_pct: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lattice modulus and the yield strength in a typical lab."""
    return (
        PRINTED_MODULUS_RATIO * lattice_type.compute_ideal_modulus_mpa(density_pct),
        lattice_type.compute_ideal_yield_mpa(density_pct),
    )


def _compute_max_cell_mm(shape: Shape) -> float:
    """Return the largest cell with three across the core's extent, and one across its thickness."""
    solid_mm = 2 * np.array([shape.skin_mm, shape.skin_mm, shape.plate_mm])
    extent_mm = np.minimum(np.ptp(shape.core.bounds_mm, axis=0), shape.size_mm - solid_mm).min()
    # Twice the volume over the area is the thickness of a layer, and a third of a cube's side.
    thickness_mm = (
        2 * shape.core.volume_mm3 / Polyhedron.from_body(shape.core).manifold.surface_area()
    )
    max_mm = min(extent_mm / MIN_THICKNESS_CELLS, thickness_mm)
    step_count = math.floor(round(max_mm / _CELL_STEP_MM, 2))
    return max(round(step_count * _CELL_STEP_MM, 6), _MIN_CELL_MM)
