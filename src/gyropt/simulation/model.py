"""The stiffness and the yield load of a part on one mesh."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gyropt.core import CUSTOM
from gyropt.fem import YIELD_OFFSET, ElasticSystem, LoadCase, OctreeMesh
from gyropt.simulation.conditions import BoundaryConditions
from gyropt.simulation.loading import MeshLoading
from gyropt.simulation.materials import ElementBuilder, PartElements, PartMaterial
from gyropt.simulation.voxelization import Voxelization
from gyropt.simulation.yield_search import (
    TYPICAL_TANGENT_RATIO,
    LoadedState,
    YieldEstimate,
    YieldOffset,
    YieldStart,
    compute_load_n,
    solve_yield,
)

# Forces act through a spring this many times as stiff as the part. A softer one would let plastic
# flow run far on a small step, and a stiffer one is an outlier for the preconditioner.
ACTUATOR_RATIO = 4
MIN_POINT_FILL = 0.5  # the fields in an emptier leaf are not those of any material point
_OVERLOAD = 1e4  # times the elastic state, so that every element that bears load has yielded


class Settlement(NamedTuple):
    """The rigid motion of a part on its beds, per N of load. No `LoadedState` includes it."""

    travel_mm_n: float = 0.0
    displacement_mm_n: np.ndarray | float = 0.0


@dataclass(frozen=True, eq=False)
class MeshSolution:
    model: PartModel
    material: PartMaterial
    elements: PartElements
    load_case: LoadCase
    """Driven by a travel: of the platens, or of an actuator that applies the forces."""
    stiffness_n_mm: float
    elastic: LoadedState
    """At a travel of 1 mm, part of which the penalty springs and the actuator take up."""
    settlement: Settlement
    at_yield: LoadedState | None = None
    estimate: YieldEstimate | None = None
    """The yield load, if it was asked for. `at_yield` is within 1 % of it."""

    @property
    def values(self) -> np.ndarray:
        """The stiffness in N/mm and, if it was asked for, the yield load in N."""
        return np.array([self.stiffness_n_mm, *(self.estimate[:1] if self.estimate else ())])

    @property
    def results(self) -> dict[str, float]:
        """The values of this load case on this mesh, under their JSON keys."""
        return self.convert_values(self.values)

    @property
    def is_filled(self) -> np.ndarray:
        """Whether each leaf holds enough material for its fields to count."""
        fill = self.model.voxelization.fill
        return fill >= MIN_POINT_FILL * fill.max()

    @property
    def core_energy_fraction(self) -> float:
        """Of the strain energy, in the loaded state in which it is largest."""
        energies = (state.elements.energy_n_mm for state in self.states)
        return max(float(e @ self.elements.lattice_fractions / e.sum()) for e in energies)

    @property
    def mesh(self) -> OctreeMesh:
        return self.model.voxelization.mesh

    @property
    def states(self) -> list[LoadedState]:
        return [self.elastic, self.at_yield] if self.at_yield else [self.elastic]

    def convert_values(self, values: np.ndarray) -> dict[str, float]:
        """Return `values`, of this mesh or converged, as the results of the load case."""
        conditions = self.model.conditions
        results = conditions.convert_values(values)
        if conditions.mode == CUSTOM:
            displacement_mm = self.compute_displacement_mm(self.elastic)
            max_mm = np.linalg.norm(displacement_mm, axis=1)[
                self.mesh.corners[self.is_filled]
            ].max()
            # Like the travel, it loses the mesh's error and the compliance of the penalty springs.
            travel_mm = ACTUATOR_RATIO / (1 + ACTUATOR_RATIO)
            travel_mm += self.elastic.load_n * self.settlement.travel_mm_n
            scale = conditions.nominal_load_n / values[0] / travel_mm
            results["max_displacement_mm"] = float(scale * max_mm)
        return results

    def compute_displacement_mm(self, state: LoadedState) -> np.ndarray:
        """Return the nodal field with its settlement, less any motion that is left free."""
        conditions = self.model.conditions
        displacement_mm = state.displacement_mm + state.load_n * self.settlement.displacement_mm_n
        if conditions.mode != CUSTOM or not len(conditions.compute_free_motions(np.zeros((1, 3)))):
            return displacement_mm
        motions = conditions.compute_free_motions(self.mesh.nodes_mm)
        volumes_mm3 = self.model.voxelization.fill * self.mesh.sizes_mm**3
        weights = np.bincount(self.mesh.corners.ravel(), volumes_mm3.repeat(8))[:, None]
        gram = np.tensordot(weights * motions, motions, axes=([1, 2], [1, 2]))
        amplitudes = np.linalg.solve(gram, np.tensordot(motions, weights * displacement_mm))
        return displacement_mm - np.tensordot(amplitudes, motions, axes=1).astype(np.float32)

    def compute_loads_n(self, offsets: tuple[float, ...]) -> np.ndarray:
        """Return the loads whose permanent sets are these multiples of that at yield."""
        assert self.estimate
        system, start = self.model.build_system(self.elements), YieldStart(self.estimate)
        results = [
            solve_yield(system, self.load_case, self.elastic, offset, start)
            for offset in map(self.model.yield_offset.scale, offsets)
        ]
        return np.maximum.accumulate([estimate.load_n for _, estimate in results])

    def compute_inelastic_mm(self) -> np.ndarray:
        """Return the displacement at yield, less the elastic one under the same load."""
        assert self.at_yield
        scale = np.float32(self.at_yield.load_n / self.elastic.load_n)
        return self.at_yield.displacement_mm - scale * self.elastic.displacement_mm

    def compute_yield_ratios(self) -> np.ndarray:
        """Return the multiple of the elastic state at which each element has its top strength."""
        overloaded_mm = np.float32(_OVERLOAD) * self.elastic.displacement_mm
        return _OVERLOAD * self.elements.hexahedra.compute_state(overloaded_mm).secant

    def estimate_yield_load_n(self) -> float:
        """Return the load at which the elements that hold half of the energy have yielded."""
        ratios = self.compute_yield_ratios()
        order = np.argsort(ratios)
        energies = np.cumsum(self.elastic.elements.energy_n_mm[order], dtype=float)
        median = order[np.searchsorted(energies, energies[-1] / 2)]
        return float(ratios[median] * self.elastic.load_n)

    def sum_by_leaf(self, element_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.elements.hexahedra.leaves, element_values, len(self.mesh.keys))


class PartModel:
    """A voxelised part under its load case, which can be solved for any material."""

    def __init__(self, voxelization: Voxelization, *, has_uniform_penalty: bool = False) -> None:
        self._has_uniform_penalty = has_uniform_penalty
        self.conditions: BoundaryConditions = voxelization.regions.conditions
        self.loading = MeshLoading.from_voxelization(voxelization)
        self.voxelization = self.loading.voxelization
        self.builder = ElementBuilder(self.voxelization)
        self._system: ElasticSystem | None = None
        mesh = self.voxelization.mesh
        self._get_transfer = lru_cache(1)(lambda source: source.build_transfer(mesh.nodes_mm))

    @property
    def yield_offset(self) -> YieldOffset:
        """0.2 % of the height or, under a file's loads, of the longest side.

        A load may act across much less than that side. So a file's offset is at most the multiple
        of the elastic travel that 0.2 % is in a uniform bar of the metal.
        """
        if contact := self.conditions.contact:
            return YieldOffset(YIELD_OFFSET * contact.height_mm)
        solid = self.voxelization.regions.part.infill.lattice_type.alloy.solid
        length_mm = float(np.ptp(self.conditions.envelope.bounds_mm, axis=0).max())
        yield_strain = solid.yield_strength_mpa / solid.modulus_mpa
        return YieldOffset(length_mm, 1 / yield_strain).scale(YIELD_OFFSET)

    def solve(
        self,
        material: PartMaterial,
        *,
        strength: bool = False,
        previous: MeshSolution | None = None,
    ) -> MeshSolution:
        """Load the part elastically and, if `strength`, until it yields.

        A `previous` solution of a like part, on any mesh and of any material, is a warm start.
        """
        elements = self.builder.build_elements(material)
        system = self.build_system(elements)
        load_case = self.loading.build_load_case(elements, is_uniform=self._has_uniform_penalty)
        linear, initial = system.with_elements(system.elements.to_elastic()), None
        if previous:
            initial_mm = self._get_transfer(previous.mesh) @ previous.elastic.displacement_mm
            initial = replace(previous.elastic, displacement_mm=initial_mm)
        solve_elastic = _solve_platens if load_case.forces_n is None else _solve_forces
        solution = MeshSolution(
            self, material, elements, *solve_elastic(linear, load_case, initial)
        )
        return self.add_yield_point(solution, previous) if strength else solution

    def add_yield_point(
        self, solution: MeshSolution, previous: MeshSolution | None
    ) -> MeshSolution:
        """Return this model's elastic `solution` with its yield point, started from `previous`."""
        elements = self.builder.adapt_strengths(solution.elements, solution.elastic.displacement_mm)
        solution = replace(solution, elements=elements)
        if previous and (estimate := previous.estimate):
            if previous.material != solution.material:
                ratio = solution.estimate_yield_load_n() / previous.estimate_yield_load_n()
                estimate = estimate._replace(load_n=ratio * estimate.load_n)
            inelastic_mm = self._get_transfer(previous.mesh) @ previous.compute_inelastic_mm()
            start = YieldStart(estimate, inelastic_mm)
        else:
            start = YieldStart(
                YieldEstimate(solution.estimate_yield_load_n(), TYPICAL_TANGENT_RATIO)
            )
        system = self.build_system(solution.elements)
        at_yield, estimate = solve_yield(
            system, solution.load_case, solution.elastic, self.yield_offset, start
        )
        return replace(solution, at_yield=at_yield, estimate=estimate)

    def build_system(self, elements: PartElements) -> ElasticSystem:
        """Return the system of these elements. The mesh hierarchy is built only once."""
        build = self._system.with_elements if self._system else ElasticSystem
        self._system = build(elements.hexahedra)
        return self._system


def _solve_platens(
    system: ElasticSystem, load_case: LoadCase, initial: LoadedState | None
) -> tuple[LoadCase, float, LoadedState, Settlement]:
    """Solve for a load so small that no gap closes.

    Return the load case, the stiffness without the penalty's compliance, the elastic state and the
    settlement.
    """
    assert load_case.springs
    gaps_mm = np.where(load_case.springs.gaps_mm > 0, np.inf, 0)
    linear_case = replace(load_case, springs=replace(load_case.springs, gaps_mm=gaps_mm))
    equilibrium = system.solve(linear_case, initial.displacement_mm if initial else None)
    displacement = equilibrium.displacement_mm
    load_n = compute_load_n(equilibrium, displacement)
    spring_work = load_case.springs.compute_penalty_work(equilibrium.spring_forces_n)
    state = LoadedState(load_n, displacement, system.elements.compute_state(displacement))
    return load_case, load_n**2 / (load_n - spring_work), state, Settlement()


def _solve_forces(
    system: ElasticSystem, load_case: LoadCase, initial: LoadedState | None
) -> tuple[LoadCase, float, LoadedState, Settlement]:
    """Solve for a load of 1 N. Return what `_solve_platens` does, with an actuator added."""
    springs, forces_n, settlement = load_case.springs, load_case.forces_n, Settlement()
    assert springs
    assert forces_n is not None
    rigid_forces_n: np.ndarray | float = 0.0
    if not springs.is_penalty.all():
        load_case, rigid_mm_n = load_case.remove_rigid_response()
        settlement = Settlement(float(np.vdot(forces_n, rigid_mm_n)), rigid_mm_n)
        forces_n, rigid_forces_n = load_case.forces_n, springs.compute_forces_n(rigid_mm_n, 0)
    initial_mm = initial.displacement_mm / initial.load_n if initial else None
    equilibrium = system.solve(load_case, initial_mm)
    displacement, residual_n, spring_forces_n, _, _ = equilibrium
    compliance_mm_n = float(np.vdot(forces_n - residual_n, displacement))
    penalty_mm_n = springs.compute_penalty_work(spring_forces_n + rigid_forces_n)
    load_n = ACTUATOR_RATIO / (1 + ACTUATOR_RATIO) / compliance_mm_n
    displacement *= load_n
    return (
        replace(load_case, actuator_n_mm=ACTUATOR_RATIO / compliance_mm_n),
        1 / (compliance_mm_n + settlement.travel_mm_n - penalty_mm_n),
        LoadedState(load_n, displacement, system.elements.compute_state(displacement)),
        settlement,
    )
